//! A record store over HTTP: `vlan serve`, or Berrry.
//!
//! Both have the same data routes. Ours logs a player in by key and holds a request until there is
//! news. Berrry needs an account and must be polled.

mod accounts;
pub(crate) mod client;

use std::time::{Duration, SystemTime};

pub use accounts::{AccountToken, Accounts, BadToken};
use async_trait::async_trait;
pub use client::{client_for, is_loopback};
use data_encoding::BASE64;
use reqwest::header::COOKIE;
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Mutex, watch};
use url::Url;

use self::client::{Reply, ServerClock, TIMEOUT, hedge, send, send_once};
use crate::api::{Challenge, Login, REVISION_HEADER, Relay, Session};
use crate::store::{Cursor, Directory, Mailbox, Record, StoreError, Topic};
use crate::{Identity, LIFETIME, UnixTime};

/// Below the half minute after which proxies and home routers drop a silent connection.
const LONG_POLL: Duration = Duration::from_secs(25);

const POLL: Duration = Duration::from_secs(1);

const RECONNECT_INTERVAL: Duration = Duration::from_millis(500);

pub struct HttpStore {
    base: Url,
    client: watch::Sender<Client>,
    identity: Identity,
    account: Option<AccountToken>,
    host_token: Option<String>,
    session: Mutex<Option<String>>,
    clock: ServerClock,
}

/// Other fields are never read. Berrry puts an e-mail address there.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    user_id: u64,
    updated_at: String,
    value: Value,
}

impl HttpStore {
    /// Logs in with the account for `base`'s origin if there is one, and otherwise by key.
    pub fn new(base: Url, identity: Identity, accounts: &Accounts) -> Result<Self, StoreError> {
        Ok(Self {
            client: watch::Sender::new(client_for(&base)?),
            account: accounts.get(&base).cloned(),
            base,
            identity,
            host_token: None,
            session: None.into(),
            clock: ServerClock::default(),
        })
    }

    pub fn with_host_token(self, host_token: Option<String>) -> Self {
        Self { host_token, ..self }
    }

    /// The server's STUN and TURN addresses for the room behind `door`, with fresh credentials.
    pub async fn relays(&self, door: &Topic) -> Result<Vec<Relay>, StoreError> {
        if self.account.is_some() {
            return Ok(Vec::new());
        }
        self.logged_in(|| self.get("api/relays").query(&[("room", &door.0)])).await?.json()
    }

    /// Posts to another route of `vlan serve`, which may hold the request for `wait`.
    pub async fn call<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
        wait: Duration,
    ) -> Result<T, StoreError> {
        let request = || self.request(Method::POST, path).json(body).timeout(wait + TIMEOUT);
        match self.logged_in(request).await?.json() {
            // These routes give no reason, and have no other.
            Err(StoreError::Status(403)) => Err(StoreError::NeedsHostToken),
            result => result,
        }
    }

    /// Fails unless the store knows who we are.
    pub async fn check_login(&self) -> Result<(), StoreError> {
        let reply = self.logged_in(|| self.get("api/auth/user")).await?;
        let user: Value = reply.json().map_err(|error| self.explain_login_error(error))?;
        user["id"].as_u64().map(drop).ok_or(StoreError::Garbled)
    }

    async fn logged_in(&self, request: impl Fn() -> RequestBuilder) -> Result<Reply, StoreError> {
        if let Some(AccountToken(token)) = &self.account {
            // It is not known which of the two Berrry reads.
            let signed = || match token.as_str() {
                "" => request(),
                token => request().bearer_auth(token).header(COOKIE, format!("app_token={token}")),
            };
            let reply = send(&self.clock, signed).await?;
            return if reply.status == StatusCode::UNAUTHORIZED {
                Err(StoreError::NeedsAccount)
            } else {
                Ok(reply)
            };
        }
        let session = self.session(None).await?;
        let reply = send(&self.clock, || request().bearer_auth(&session)).await?;
        if reply.status != StatusCode::UNAUTHORIZED {
            return Ok(reply);
        }
        // Sessions expire, and a restarted server has forgotten them.
        let session = self.session(Some(session)).await?;
        send(&self.clock, || request().bearer_auth(&session)).await
    }

    async fn session(&self, refused: Option<String>) -> Result<String, StoreError> {
        let mut session = self.session.lock().await;
        if let Some(token) = session.clone().filter(|token| Some(token) != refused.as_ref()) {
            return Ok(token);
        }
        let reply = send(&self.clock, || self.get("api/auth/challenge")).await?;
        let Challenge { challenge } = match reply.json() {
            Ok(challenge) => challenge,
            Err(_) if self.is_record_store().await => return Err(StoreError::NeedsAccount),
            Err(error) => return Err(self.explain_login_error(error)),
        };
        let login = Login {
            host_token: self.host_token.clone(),
            ..Login::new(&self.identity, &self.base, challenge)
        };
        let Session { token } =
            send(&self.clock, || self.request(Method::POST, "api/auth/key").json(&login))
                .await?
                .json()?;
        Ok(session.insert(token).clone())
    }

    /// Whether the list route answers, which on Berrry needs no login.
    async fn is_record_store(&self) -> bool {
        let reply = send(&self.clock, || self.rows(&Topic("vln-probe".into()))).await;
        reply.and_then(Reply::json::<Vec<Row>>).is_ok()
    }

    /// Reinterprets the failure of a login's first request, where HTTP 404 and 401 mean a wrong address.
    fn explain_login_error(&self, error: StoreError) -> StoreError {
        match error {
            StoreError::Status(404) => StoreError::NotFound(self.base.path().into()),
            StoreError::Login => StoreError::Status(401),
            other => other,
        }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.borrow().request(method, self.url(path)).timeout(TIMEOUT)
    }

    /// A cache in front of Berrry has served stale lists, and one user's login to others.
    fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path).query(&[("_", rand::random::<u64>())])
    }

    fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.base.as_str().trim_end_matches('/'))
    }

    fn rows(&self, topic: &Topic) -> RequestBuilder {
        self.get(&format!("api/public-data/users/{}", topic.0))
    }

    /// The rows written within `fresh`. Berrry keeps old ones for ever.
    async fn fresh_rows(&self, topic: &Topic, fresh: Duration) -> Result<Vec<Record>, StoreError> {
        let rows: Vec<Row> = send(&self.clock, || self.rows(topic)).await?.json()?;
        let now = self.clock.now().ok_or(StoreError::Garbled)?;
        Ok(rows
            .iter()
            .filter(|row| row.updated().is_some_and(|at| now <= at + fresh))
            .filter_map(Row::record)
            .collect())
    }

    async fn long_poll(
        &self,
        topic: &Topic,
        cursor: Cursor,
    ) -> Result<(Vec<Record>, Cursor), StoreError> {
        let query = [("since", cursor.0), ("wait", LONG_POLL.as_secs())];
        let reply =
            self.logged_in(|| self.rows(topic).query(&query).timeout(LONG_POLL + TIMEOUT)).await?;
        let revision =
            reply.headers.get(REVISION_HEADER).and_then(|value| value.to_str().ok()?.parse().ok());
        let rows: Vec<Row> = reply.json()?;
        Ok((
            rows.iter().filter_map(Row::record).collect(),
            Cursor(revision.ok_or(StoreError::Garbled)?),
        ))
    }
}

#[async_trait]
impl Mailbox for HttpStore {
    async fn now(&self) -> Result<UnixTime, StoreError> {
        match (self.clock.now(), &self.account) {
            (Some(_), _) => {}
            (None, Some(_)) => self.check_login().await?,
            (None, None) => drop(self.session(None).await?),
        }
        self.clock.unix_time().ok_or(StoreError::Garbled)
    }

    async fn post(&self, topic: &Topic, record: &[u8]) -> Result<(), StoreError> {
        // Never PUT: it fails for a record that has expired or was never written.
        let (path, value) = (
            format!("api/data/{}?visibility=public", topic.0),
            json!({ "vln": BASE64.encode(record) }),
        );
        self.logged_in(|| self.request(Method::POST, &path).json(&value)).await?.success().map(drop)
    }

    async fn remove(&self, topic: &Topic) -> Result<(), StoreError> {
        let reply = self
            .logged_in(|| self.request(Method::DELETE, &format!("api/data/{}", topic.0)))
            .await?;
        if reply.status == StatusCode::NOT_FOUND { Ok(()) } else { reply.success().map(drop) }
    }

    async fn watch(
        &self,
        topic: &Topic,
        cursor: Cursor,
    ) -> Result<(Vec<Record>, Cursor), StoreError> {
        if self.account.is_some() {
            vln_protocol::time::sleep(if cursor == Cursor::default() {
                Duration::ZERO
            } else {
                POLL
            })
            .await;
            return Ok((self.fresh_rows(topic, Duration::from_secs(LIFETIME)).await?, Cursor(1)));
        }
        let mut clients = self.client.subscribe();
        tokio::select! {
            news = self.long_poll(topic, cursor) => news,
            _ = clients.changed() => Ok((Vec::new(), cursor)),
        }
    }

    async fn reconnect(&self) {
        let fresh = hedge(RECONNECT_INTERVAL, || async {
            let client = client_for(&self.base).ok()?;
            let request = client
                .get(self.url("api/auth/user"))
                .query(&[("_", rand::random::<u64>())])
                .timeout(TIMEOUT);
            send_once(&self.clock, request).await.ok().map(|_| client)
        });
        self.client.send_replace(fresh.await);
    }
}

#[async_trait]
impl Directory for HttpStore {
    async fn advertise(&self, topic: &Topic, entry: &[u8]) -> Result<(), StoreError> {
        self.post(topic, entry).await
    }

    async fn withdraw(&self, topic: &Topic) -> Result<(), StoreError> {
        self.remove(topic).await
    }

    async fn list(&self, topic: &Topic, fresh: Duration) -> Result<Vec<Vec<u8>>, StoreError> {
        Ok(self.fresh_rows(topic, fresh).await?.into_iter().map(|record| record.bytes).collect())
    }
}

impl Row {
    fn updated(&self) -> Option<SystemTime> {
        humantime::parse_rfc3339_weak(&self.updated_at).ok()
    }

    fn record(&self) -> Option<Record> {
        Some(Record {
            bytes: BASE64.decode(self.value["vln"].as_str()?.as_bytes()).ok()?,
            account: Some(self.user_id),
        })
    }
}
