//! Matchmaking's routes, as `docs/versus.md` lists them.

mod oidc;
mod replica;
mod shared_log;

use std::collections::BTreeSet;
use std::io;
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Extension, Json, Router};
use data_encoding::BASE32_NOPAD;
use governor::DefaultKeyedRateLimiter as Limiter;
use matchmaker::{Caller, HOLD, Handle, Login, Region, Standing, Trouble, Visit};
use serde_json::value::to_raw_value;
use signaling::api::Relay;
use tokio::task::JoinSet;
use vln_protocol::PlayerId;
use vln_protocol::packed::pack;

pub use self::oidc::Oidc;
use self::oidc::Provider;
use self::replica::{Entry, Replica};
use crate::Config;
use crate::credentials::{Claim, Player, SESSION};
use crate::places::Origin;
use crate::records::Refused;
use crate::service::{Service, now, quota};

/// Where instances list their regions and relays.
const REGIONS: &str = "/regions";

/// An address may add 64 KiB a second to the log, and each visit counts for this much more. That
/// is the heartbeats of a thousand players.
const VISIT_COST: u32 = 256;

/// Requests in one visit. A lobby sends one.
const MAX_REQUESTS: usize = 4;

#[derive(Clone, Default)]
pub struct Matchmaking {
    /// Where this instance's relay is.
    pub region: Option<Region>,
    /// With it, a key alone makes a player a guest.
    pub oidc: Option<Oidc>,
}

pub(crate) struct Versus {
    region: Option<Region>,
    provider: Option<Provider>,
    replica: Arc<Replica>,
    bytes: Limiter<IpAddr>,
}

type Reply<T> = Result<Json<Result<T, Trouble>>, StatusCode>;

impl Versus {
    pub(crate) async fn start(
        config: &Config,
        tasks: &mut JoinSet<io::Result<()>>,
    ) -> io::Result<Option<Self>> {
        let Some(Matchmaking { region, oidc }) = config.matchmaking.clone() else {
            return Ok(None);
        };
        let provider = oidc.map(Provider::new).transpose()?;
        Ok(Some(Self {
            region,
            provider,
            bytes: Limiter::keyed(quota(64 * 1024, 1024 * 1024)),
            replica: Replica::start(config.store.as_deref(), tasks).await?,
        }))
    }

    /// A match is a room, so it takes the right to open one.
    fn of(service: &Service, player: Player) -> Result<&Self, StatusCode> {
        let versus = service.versus.as_ref().ok_or(StatusCode::NOT_FOUND)?;
        service.writes.check_key(&player.id).or(Err(StatusCode::TOO_MANY_REQUESTS))?;
        player.may_host.then_some(versus).ok_or(StatusCode::FORBIDDEN)
    }
}

pub(crate) fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/api/versus/login", post(log_in))
        .route("/api/versus/visit", post(visit))
        .route("/api/versus/relays", post(relays))
}

pub(crate) async fn keep_house(service: &Service, instance: PlayerId) {
    let Some(versus) = &service.versus else { return };
    versus.bytes.retain_recent();
    if let Ok(relay) = to_raw_value(&(versus.region, service.own_relay())) {
        // A store that is down shows in the health check.
        let _ = service.backend.put(instance, REGIONS, relay.into(), true).await;
    }
}

/// Gives a pass, so that a token's signature is checked once and not at each heartbeat.
async fn log_in(
    State(service): State<Arc<Service>>,
    player: Player,
    Json(login): Json<Login>,
) -> Reply<String> {
    let (account, handle) = match (login, &Versus::of(&service, player)?.provider) {
        (Login::Guest, _) | (Login::Key, Some(_)) => (player.id, None),
        (Login::Key, None) => (player.id, key_handle(player.id)),
        (Login::Token(token), Some(provider))
            if let Some(found) = provider.verify(&token).await.map_err(unavailable)? =>
        {
            found
        }
        (Login::Token(_), _) => return Ok(Json(Err(Trouble::Login))),
    };
    Ok(Json(Ok(service
        .credentials
        .issue(now() + SESSION, Claim::Pass(player.id, account, handle)))))
}

async fn visit(
    State(service): State<Arc<Service>>,
    player: Player,
    Extension(Origin(origin)): Extension<Origin>,
    Json((pass, mut visit)): Json<(String, Visit)>,
) -> Reply<Standing> {
    let Versus { replica, bytes, .. } = Versus::of(&service, player)?;
    let caller = match service.credentials.check(now(), &pass) {
        Some(Claim::Pass(key, account, handle)) if key == player.id => {
            Caller { account, handle, origin }
        }
        _ => return Ok(Json(Err(Trouble::Login))),
    };
    let (account, session, seen) = (caller.account, visit.session, visit.seen);
    visit.requests.truncate(MAX_REQUESTS);
    let cost = NonZeroU32::MIN.saturating_add(VISIT_COST + pack(&visit).len() as u32);
    if origin.is_some_and(|origin| !matches!(bytes.check_key_n(&origin, cost), Ok(Ok(())))) {
        return Err(StatusCode::TOO_MANY_REQUESTS);
    }
    replica.submit(Entry::Visit(caller, visit)).await.map_err(unavailable)?;
    let _ = tokio::time::timeout(
        HOLD,
        service.stopping.run_until_cancelled(replica.news(account, session, seen)),
    )
    .await;
    replica.standing(account, session).map(Json).map_err(unavailable)
}

/// One for each region. Two instances of a region may differ, since both reach the Internet.
async fn relays(
    State(service): State<Arc<Service>>,
    player: Player,
) -> Result<Json<Vec<(Option<Region>, Relay)>>, StatusCode> {
    let own = (Versus::of(&service, player)?.region, service.own_relay());
    let (all, mut seen) = (
        [own].into_iter().chain(service.announced(REGIONS).await.map_err(unavailable)?),
        BTreeSet::new(),
    );
    let one_each = all.filter(|(region, _)| seen.insert(*region));
    Ok(Json(
        one_each.map(|(region, urls)| (region, service.with_credentials(player, urls))).collect(),
    ))
}

/// Eighty bits of the key's hash, so that nobody can make a key for another's handle.
fn key_handle(player: PlayerId) -> Option<Handle> {
    BASE32_NOPAD.encode(&player.0[..10]).parse().ok()
}

fn unavailable(_: Refused) -> StatusCode {
    StatusCode::SERVICE_UNAVAILABLE
}
