//! Where records are kept, and who is waiting for them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use serde_json::value::RawValue;
use tokio::sync::watch;
use vln_protocol::PlayerId;
use vln_protocol::sync::lock;

use crate::records::{Record, Records, Refused};
use crate::service::now;

#[async_trait]
pub(crate) trait Backend: Send + Sync {
    /// Also wakes the key's watchers, on every instance.
    async fn put(
        &self,
        owner: PlayerId,
        key: &str,
        value: Arc<RawValue>,
        public: bool,
    ) -> Result<(), Refused>;

    async fn get(&self, owner: PlayerId, key: &str) -> Result<Option<Record>, Refused>;

    async fn remove(&self, owner: PlayerId, key: &str) -> Result<(), Refused>;

    /// The public records past `since`, newest first, and the revision that they bring one to.
    async fn list(&self, key: &str, since: u64) -> Result<(Vec<Record>, u64), Refused>;
}

pub(crate) struct InMemory {
    records: Mutex<Records>,
    watchers: Arc<Watchers>,
}

impl InMemory {
    pub(crate) fn new(watchers: Arc<Watchers>) -> Self {
        Self { records: Records::new(now()).into(), watchers }
    }

    fn records(&self) -> MutexGuard<'_, Records> {
        let mut records = lock(&self.records);
        records.expire(now());
        records
    }
}

#[async_trait]
impl Backend for InMemory {
    async fn put(
        &self,
        owner: PlayerId,
        key: &str,
        value: Arc<RawValue>,
        public: bool,
    ) -> Result<(), Refused> {
        self.records().put(now(), owner, key, value, public)?;
        self.watchers.wake(key);
        Ok(())
    }

    async fn get(&self, owner: PlayerId, key: &str) -> Result<Option<Record>, Refused> {
        Ok(self.records().get(owner, key).cloned())
    }

    async fn remove(&self, owner: PlayerId, key: &str) -> Result<(), Refused> {
        self.records().remove(owner, key);
        Ok(())
    }

    async fn list(&self, key: &str, since: u64) -> Result<(Vec<Record>, u64), Refused> {
        let records = self.records();
        Ok((records.list(key, since), records.revision()))
    }
}

#[derive(Default)]
pub(crate) struct Watchers(Mutex<BTreeMap<String, watch::Sender<()>>>);

/// Forgets a key when its last watcher goes, even one whose request was abandoned.
pub(crate) struct Watch<'a> {
    watchers: &'a Watchers,
    key: &'a str,
    pub(crate) changes: watch::Receiver<()>,
}

impl Watchers {
    pub(crate) fn watch<'a>(&'a self, key: &'a str) -> Watch<'a> {
        Watch {
            watchers: self,
            key,
            changes: lock(&self.0).entry(key.into()).or_default().subscribe(),
        }
    }

    pub(crate) fn wake(&self, key: &str) {
        lock(&self.0).get(key).inspect(|watchers| watchers.send_replace(()));
    }

    pub(crate) fn wake_all(&self) {
        lock(&self.0).values().for_each(|watchers| watchers.send_replace(()));
    }

    pub(crate) fn keys(&self) -> usize {
        lock(&self.0).len()
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        let mut watched = lock(&self.watchers.0);
        // Replacing the receiver here, under the lock, keeps two last watchers from each seeing the other.
        self.changes = watch::channel(()).1;
        if watched.get(self.key).is_some_and(watch::Sender::is_closed) {
            watched.remove(self.key);
        }
    }
}
