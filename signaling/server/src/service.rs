//! The server's rules that hold whichever backend it has.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use governor::{DefaultKeyedRateLimiter as Limiter, Quota};
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use signaling::UnixTime;
use signaling::api::Relay;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use vln_protocol::PlayerId;

use crate::backend::{Backend, InMemory, Watchers};
use crate::credentials::{Credentials, Player, relay_password, relay_username};
use crate::metrics::Metrics;
use crate::records::{Record, Refused, check_key};
use crate::shared_backend::Shared;
use crate::{Config, RoomAccess};

/// Where instances list their relays, so that a join outlives the instance that it began on.
const RELAYS: &str = "/relays";
const RELAY_HEARTBEAT: Duration = Duration::from_secs(10);
const RELAYS_OFFERED: usize = 2;

pub(crate) struct Service {
    pub(crate) config: Config,
    pub(crate) public: SocketAddr,
    pub(crate) credentials: Credentials,
    pub(crate) backend: Box<dyn Backend>,
    pub(crate) watchers: Arc<Watchers>,
    pub(crate) metrics: Metrics,
    pub(crate) stopping: CancellationToken,
    pub(crate) requests: TaskTracker,
    pub(crate) relay_bytes: Limiter<PlayerId>,
    /// A key costs nothing, so new ones are limited by address.
    pub(crate) logins: Limiter<IpAddr>,
    pub(crate) writes: Limiter<PlayerId>,
    #[cfg(feature = "versus")]
    pub(crate) versus: Option<crate::versus::Versus>,
}

#[expect(clippy::disallowed_methods, reason = "this is the shell that passes time in")]
pub(crate) fn now() -> UnixTime {
    SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).map_or(0, |time| time.as_secs())
}

pub(crate) fn quota(per_second: u32, burst: u32) -> Quota {
    let positive = |number| NonZeroU32::new(number).unwrap_or(NonZeroU32::MIN);
    Quota::per_second(positive(per_second)).allow_burst(positive(burst))
}

impl Service {
    pub(crate) async fn start(
        config: Config,
        public: SocketAddr,
        tasks: &mut JoinSet<io::Result<()>>,
    ) -> io::Result<Arc<Self>> {
        let watchers = Arc::<Watchers>::default();
        let (backend, secret): (Box<dyn Backend>, _) = match &config.store {
            Some(url) => Shared::connect(url, watchers.clone(), tasks)
                .await
                .map(|(shared, secret)| (Box::new(shared) as _, secret))?,
            None => (Box::new(InMemory::new(watchers.clone())), rand::random()),
        };
        let origins = config.urls.iter().map(|url| url.origin().ascii_serialization()).collect();
        let service = Arc::new(Self {
            credentials: Credentials::new(secret, origins, config.host_token.clone()),
            relay_bytes: Limiter::keyed(quota(
                config.relay_rate.get(),
                config.relay_rate.get().max(64 * 1024),
            )),
            logins: Limiter::keyed(quota(1, 300)),
            writes: Limiter::keyed(quota(20, 700)),
            #[cfg(feature = "versus")]
            versus: crate::versus::Versus::start(&config, tasks).await?,
            metrics: Metrics::default(),
            stopping: CancellationToken::new(),
            requests: TaskTracker::new(),
            config,
            public,
            backend,
            watchers,
        });
        tasks.spawn(service.clone().keep_house());
        Ok(service)
    }

    pub(crate) async fn write(
        &self,
        player: Player,
        key: &str,
        value: Arc<RawValue>,
        public: bool,
    ) -> Result<(), Refused> {
        self.check_room_access(|room| room.may_write(player.id, key))?;
        self.writes.check_key(&player.id).or(Err(Refused::Full))?;
        self.check_open(player, key).await?;
        self.backend.put(player.id, key, value, public).await
    }

    /// Applies `is_allowed` if this is a single-room server.
    pub(crate) fn check_room_access(
        &self,
        is_allowed: impl FnOnce(&RoomAccess) -> bool,
    ) -> Result<(), Refused> {
        self.config.single_room.as_deref().is_none_or(is_allowed).ok_or(Refused::SingleRoom)
    }

    /// Records past `since`, as soon as there are any, and the revision that they bring one to.
    pub(crate) async fn wait_for(
        &self,
        key: &str,
        since: u64,
        patience: Duration,
    ) -> Result<(Vec<Record>, u64), Refused> {
        check_key(key)?;
        let (mut watch, deadline) =
            (self.watchers.watch(key), tokio::time::Instant::now() + patience);
        loop {
            let found = self.backend.list(key, since).await?;
            tokio::select! {
                biased;
                () = std::future::ready(()), if !found.0.is_empty() || patience.is_zero() => return Ok(found),
                () = tokio::time::sleep_until(deadline) => return Ok(found),
                () = self.stopping.cancelled() => return Ok(found),
                _ = watch.changes.changed() => {}
            }
        }
    }

    /// Where hosting needs a token, a room is open while a player who has it watches its key.
    pub(crate) async fn keep_open(&self, player: Player, key: &str) -> Result<(), Refused> {
        if player.may_host && self.credentials.restricts_hosting() {
            check_key(key)?;
            self.backend
                .put(player.id, &open_mark(key), RawValue::TRUE.to_owned().into(), true)
                .await?;
        }
        Ok(())
    }

    pub(crate) async fn relays(&self, player: Player, room: &str) -> Result<Vec<Relay>, Refused> {
        self.keep_open(player, room).await?;
        self.check_open(player, room).await?;
        let own = self.own_relay();
        let others = self
            .announced(RELAYS)
            .await?
            .filter(|urls| *urls != own && self.config.external_relay.is_none());
        let offered = std::iter::once(own.clone()).chain(others).take(RELAYS_OFFERED);
        Ok(offered.map(|urls| self.with_credentials(player, urls)).collect())
    }

    pub(crate) fn with_credentials(&self, player: Player, urls: Vec<String>) -> Relay {
        let (username, external) =
            (relay_username(now(), player.id), self.config.external_relay.as_ref());
        let secret =
            external.map_or(self.credentials.relay_secret(), |external| external.secret.as_bytes());
        Relay { urls, credential: relay_password(secret, &username), username }
    }

    /// What the instances that are alive have written under `key`.
    pub(crate) async fn announced<T: DeserializeOwned>(
        &self,
        key: &str,
    ) -> Result<impl Iterator<Item = T>, Refused> {
        let listed = self.backend.list(key, 0).await?.0.into_iter();
        let alive = listed.filter(|record| now() < record.updated + 3 * RELAY_HEARTBEAT.as_secs());
        Ok(alive.filter_map(|record| serde_json::from_str(record.value.get()).ok()))
    }

    async fn check_open(&self, player: Player, key: &str) -> Result<(), Refused> {
        check_key(key)?;
        let open = player.may_host || !self.backend.list(&open_mark(key), 0).await?.0.is_empty();
        open.ok_or(Refused::NotOpen)
    }

    pub(crate) fn own_relay(&self) -> Vec<String> {
        if let Some(external) = &self.config.external_relay {
            return [format!("stun:{}", self.public)]
                .into_iter()
                .chain(external.urls.clone())
                .collect();
        }
        let (public, name) = (self.public, self.config.urls[0].host_str().unwrap_or_default());
        let stream = match self.config.tls {
            Some(_) => format!("turns:{name}:{}?transport=tcp", public.port()),
            None => format!("turn:{public}?transport=tcp"),
        };
        vec![format!("stun:{public}"), format!("turn:{public}?transport=udp"), stream]
    }

    async fn keep_house(self: Arc<Self>) -> io::Result<()> {
        let (instance, relay): (_, Arc<RawValue>) =
            (PlayerId(rand::random()), to_raw_value(&self.own_relay())?.into());
        loop {
            // A store that is down shows in the health check.
            let _ = self.backend.put(instance, RELAYS, relay.clone(), true).await;
            #[cfg(feature = "versus")]
            crate::versus::keep_house(&self, instance).await;
            self.logins.retain_recent();
            self.writes.retain_recent();
            self.relay_bytes.retain_recent();
            tokio::time::sleep(RELAY_HEARTBEAT).await;
        }
    }
}

fn open_mark(key: &str) -> String {
    format!("/open/{key}")
}
