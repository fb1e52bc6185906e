//! This instance's copy of the coordinator.
//!
//! Instances that share a store apply one log in one order. So they agree on every pairing with no
//! leader and no lock, and any of them can die at any moment.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use matchmaker::{Caller, Coordinator, Standing, Trouble, Visit};
use rand::SeedableRng;
use rand_chacha::ChaCha20Rng;
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use vln_protocol::PlayerId;
use vln_protocol::sync::lock;

use super::shared_log::SharedLog;
use crate::backend::Watchers;
use crate::credentials::hex;
use crate::records::Refused;

const TICK: Duration = Duration::from_secs(1);

pub(super) struct Replica {
    pub(super) coordinator: Mutex<Coordinator>,
    watchers: Watchers,
    log: Option<SharedLog>,
    started: Instant,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Entry {
    Visit(Caller, Visit),
    Tick,
}

/// Every instance must draw the same codes and nonces for an entry.
pub(super) type Seeded = ([u8; 32], Entry);

impl Replica {
    pub(super) async fn start(
        store: Option<&str>,
        tasks: &mut JoinSet<io::Result<()>>,
    ) -> io::Result<Arc<Self>> {
        let log = match store {
            Some(url) => Some(SharedLog::connect(url).await?),
            None => None,
        };
        let replica = Arc::new(Self {
            coordinator: Mutex::default(),
            watchers: Watchers::default(),
            log,
            started: Instant::now(),
        });
        let running = replica.clone();
        tasks.spawn(async move {
            let ticking = async {
                loop {
                    sleep(TICK).await;
                    // A store that is down shows in the health check.
                    let _ = running.submit(Entry::Tick).await;
                }
            };
            match &running.log {
                Some(log) => tokio::select! { never = ticking => never, never = log.follow(&running) => never },
                None => ticking.await,
            }
        });
        Ok(replica)
    }

    /// Returns once this instance has applied the entry.
    pub(super) async fn submit(&self, entry: Entry) -> Result<(), Refused> {
        let seeded = (rand::random(), entry);
        let Some(log) = &self.log else {
            self.apply(self.started.elapsed(), seeded);
            return Ok(());
        };
        log.append(&seeded).await
    }

    pub(super) fn apply(&self, now: Duration, (seed, entry): Seeded) {
        let (mut coordinator, rng) = (lock(&self.coordinator), &mut ChaCha20Rng::from_seed(seed));
        match entry {
            Entry::Visit(caller, visit) => coordinator.visit(now, caller, visit, rng),
            Entry::Tick => coordinator.tick(now, rng),
        }
        while let Some(account) = coordinator.poll_changed() {
            self.watchers.wake(&hex(account));
        }
    }

    /// Fails while this instance catches up, since a player must never be told the past.
    pub(super) fn standing(
        &self,
        account: PlayerId,
        session: u32,
    ) -> Result<Result<Standing, Trouble>, Refused> {
        let coordinator = lock(&self.coordinator);
        let is_current = self.log.as_ref().is_none_or(SharedLog::is_current);
        is_current.then(|| coordinator.standing(account, session)).ok_or(Refused::Unavailable)
    }

    /// Waits until the player's standing is not the one that they have seen.
    pub(super) async fn news(&self, account: PlayerId, session: u32, seen: u64) {
        let key = hex(account);
        let mut watch = self.watchers.watch(&key);
        while matches!(self.standing(account, session), Ok(Ok(standing)) if standing.version == seen)
        {
            let _ = watch.changes.changed().await;
        }
    }
}
