//! The HTTP routes, as `docs/signaling.md` lists them.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::extract::{DefaultBodyLimit, FromRequestParts, Path, Query, State};
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, DATE};
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router, middleware};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use signaling::api::{Challenge, Login, REVISION_HEADER, Relay, Session};
use tower_http::cors::{Any, CorsLayer};
use tower_http::services::ServeDir;
use vln_protocol::PlayerId;

use crate::credentials::{Player, hex};
use crate::places::Origin;
use crate::records::{MAX_VALUE, Record, Refused, check_key};
use crate::service::{Service, now};

const MAX_WAIT: u64 = 30;

const FRONT_PAGE: &str =
    "This is a vlan server. To follow an invite, run: vlan join \"THE WHOLE LINK\"\n";

type Shared = State<Arc<Service>>;
type Result<T> = std::result::Result<T, Refused>;

pub(crate) fn router(service: Arc<Service>) -> Router {
    // Any page may ask, since no login rests on a cookie.
    let from_pages = CorsLayer::new()
        .allow_origin(Any)
        .allow_methods(Any)
        .allow_headers([AUTHORIZATION, CONTENT_TYPE])
        .expose_headers([DATE, HeaderName::from_static(REVISION_HEADER)])
        .max_age(Duration::from_secs(3600));
    let mut front = match &service.config.page {
        Some(folder) => Router::new().fallback_service(ServeDir::new(folder).precompressed_br()),
        None => Router::new().route("/", get(FRONT_PAGE)),
    };
    let mut api = Router::new()
        .route("/api/auth/challenge", get(challenge))
        .route("/api/auth/key", post(log_in))
        .route("/api/auth/user", get(user))
        .route("/api/data/{key}", post(create).delete(delete))
        .route("/api/public-data/users/{key}", get(list))
        .route("/api/relays", get(relays));
    // A single-room server has only the routes that joining needs.
    if service.config.single_room.is_none() {
        api = api
            .route("/api/data/{key}", get(read).put(update))
            .route("/api/public-data/{user}/{key}", get(read_public));
        #[cfg(feature = "versus")]
        {
            api = api.merge(crate::versus::routes());
        }
        front = front.route("/health", get(health)).route(
            "/metrics",
            get(async |State(service): Shared| service.metrics.render(service.watchers.keys())),
        );
    }
    api.layer(from_pages)
        .merge(front)
        .layer(DefaultBodyLimit::max(MAX_VALUE))
        .layer(middleware::map_response_with_state(service.clone(), finish))
        .with_state(service)
}

async fn finish(State(service): Shared, mut response: Response) -> Response {
    service.metrics.requests.add(1);
    service.metrics.refusals.add((!response.status().is_success()).into());
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

impl FromRequestParts<Arc<Service>> for Player {
    type Rejection = StatusCode;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &Arc<Service>,
    ) -> std::result::Result<Self, StatusCode> {
        let token = parts
            .headers
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        token
            .and_then(|token| service.credentials.player(now(), token))
            .ok_or(StatusCode::UNAUTHORIZED)
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Key => StatusCode::BAD_REQUEST,
            Self::Full => StatusCode::TOO_MANY_REQUESTS,
            Self::NotOpen | Self::SingleRoom => StatusCode::FORBIDDEN,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, self.to_string()).into_response()
    }
}

/// The API's user ids are numbers that JavaScript can hold. Records are kept by the whole player id.
fn user_id(player: PlayerId) -> u64 {
    (u128::from_be_bytes(player.0) >> (128 - 53)) as u64
}

async fn health(State(service): Shared) -> Result<&'static str> {
    // A store that has become a replica can still be read.
    service.backend.remove(PlayerId([0; 16]), "/health").await.map(|()| "ok\n")
}

async fn challenge(State(service): Shared) -> Json<Challenge> {
    Json(Challenge { challenge: service.credentials.challenge(now()) })
}

async fn log_in(
    State(service): Shared,
    Extension(origin): Extension<Origin>,
    Json(login): Json<Login>,
) -> Result<Response> {
    origin.0.map_or(Ok(()), |ip| service.logins.check_key(&ip)).or(Err(Refused::Full))?;
    let token =
        service.credentials.log_in(now(), &login).inspect(|_| service.metrics.logins.add(1));
    Ok(token.map(|token| Json(Session { token })).ok_or(StatusCode::UNAUTHORIZED).into_response())
}

async fn user(player: Player) -> Json<Value> {
    let name = hex(player.id);
    Json(json!({ "id": user_id(player.id), "username": name, "display_name": name }))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    room: String,
    visibility: String,
    since: u64,
    wait: u64,
}

async fn relays(
    State(service): Shared,
    player: Player,
    Extension(source): Extension<IpAddr>,
    Query(options): Query<Options>,
) -> Result<Json<Vec<Relay>>> {
    service.check_room_access(|room| room.authorize_relay(player.id, &options.room, source))?;
    service.relays(player, &options.room).await.map(Json)
}

async fn create(
    State(service): Shared,
    player: Player,
    Path(key): Path<String>,
    Query(options): Query<Options>,
    Json(value): Json<Arc<RawValue>>,
) -> Result<Json<Arc<RawValue>>> {
    service
        .write(player, &key, value.clone(), options.visibility == "public")
        .await
        .map(|()| Json(value))
}

async fn update(
    State(service): Shared,
    player: Player,
    Path(key): Path<String>,
    Json(value): Json<Arc<RawValue>>,
) -> Result<Response> {
    let Some(old) = service.backend.get(player.id, &key).await? else {
        return Ok(bare_value(None));
    };
    service
        .write(player, &key, value.clone(), old.public)
        .await
        .map(|()| Json(value).into_response())
}

async fn read(State(service): Shared, player: Player, Path(key): Path<String>) -> Result<Response> {
    check_key(&key)?;
    service.backend.get(player.id, &key).await.map(bare_value)
}

async fn read_public(
    State(service): Shared,
    Path((user, key)): Path<(u64, String)>,
) -> Result<Response> {
    let (records, _) = service.wait_for(&key, 0, Duration::ZERO).await?;
    Ok(bare_value(records.into_iter().find(|record| user_id(record.owner) == user)))
}

fn bare_value(record: Option<Record>) -> Response {
    record.map(|record| Json(record.value)).ok_or(StatusCode::NOT_FOUND).into_response()
}

async fn delete(
    State(service): Shared,
    player: Player,
    Path(key): Path<String>,
) -> Result<Json<Value>> {
    check_key(&key)?;
    service.check_room_access(|room| room.may_write(player.id, &key))?;
    service.backend.remove(player.id, &key).await.map(|()| Json(json!({ "success": true })))
}

async fn list(
    State(service): Shared,
    player: std::result::Result<Player, StatusCode>,
    Path(key): Path<String>,
    Query(options): Query<Options>,
) -> Result<Response> {
    match (options.wait, player) {
        (0, _) => {}
        (_, Ok(player)) => service.keep_open(player, &key).await?,
        (_, Err(unauthorized)) => return Ok(unauthorized.into_response()),
    }
    service.check_room_access(|room| room.may_list(player.ok().map(|player| player.id), &key))?;
    let (records, revision) = service
        .wait_for(&key, options.since, Duration::from_secs(options.wait.min(MAX_WAIT)))
        .await?;
    let row = |record: &Record| {
        let updated = humantime::format_rfc3339_millis(
            SystemTime::UNIX_EPOCH + Duration::from_secs(record.updated),
        );
        json!({ "userId": user_id(record.owner), "updatedAt": updated.to_string(), "value": record.value })
    };
    Ok((
        [(REVISION_HEADER, revision.to_string())],
        Json(records.iter().map(row).collect::<Vec<_>>()),
    )
        .into_response())
}

#[cfg(test)]
mod tests {
    use tokio::task::JoinSet;
    use tokio::time::Instant;

    use super::*;
    use crate::{Config, Reach};

    async fn service() -> Arc<Service> {
        let config = Config::new("127.0.0.1:1".parse().unwrap(), Reach::OwnAllocations);
        let config = Config { urls: vec!["http://127.0.0.1:1".parse().unwrap()], ..config };
        Service::start(config.clone(), config.listen, &mut JoinSet::new()).await.unwrap()
    }

    #[tokio::test]
    async fn one_public_address_has_300_logins_at_once() {
        let service = service().await;
        let is_heard = async |last| {
            let text = r#"{"origin":"","challenge":"","public_key":"","signature":""}"#;
            let origin = Extension(Origin(Some([203, 0, 113, last].into())));
            let login = Json(serde_json::from_str(text).unwrap());
            let reply = log_in(State(service.clone()), origin, login).await.into_response();
            reply.status() != StatusCode::TOO_MANY_REQUESTS
        };
        let mut heard = 0;
        while heard < 1000 && is_heard(1).await {
            heard += 1;
        }
        // The limiter has its own clock, and allows one more for each second that this took.
        assert!((300..360).contains(&heard) && is_heard(2).await, "{heard}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_poll_ends_after_30_seconds() {
        let (service, start) = (service().await, Instant::now());
        let player = Player { id: PlayerId([1; 16]), may_host: true };
        let options = Query(Options { wait: 31, ..Options::default() });
        let reply = list(State(service), Ok(player), Path("k".into()), options).await.unwrap();
        assert_eq!((reply.status(), start.elapsed().as_secs()), (StatusCode::OK, 30));
    }
}
