//! The stored records and their limits.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::value::RawValue;
use signaling::UnixTime;
use signaling::api::{NEEDS_HOST_TOKEN, SINGLE_ROOM, is_for_letters};
use vln_protocol::PlayerId;

/// Above a sealed description in base64.
pub(crate) const MAX_VALUE: usize = 20 * 1024;

const MAX_KEY: usize = 64;

/// A host holds one for each friend who is joining.
pub(crate) const MAX_PER_PLAYER: usize = 640;

/// Past this, a letter takes the oldest one's place, so that a full door still takes a knock.
pub(crate) const MAX_PER_KEY: usize = 640;

const MAX_BYTES: usize = 256 * 1024 * 1024;

/// What each record is charged beyond its value.
const OVERHEAD: usize = 512;

/// Seconds after its last write at which a record goes. Letters expire sooner.
pub(crate) const LIFETIME: u64 = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refused {
    #[error("a key is 1 to {MAX_KEY} letters, digits and -_.:")]
    Key,

    #[error("too many records or requests")]
    Full,
    #[error("{NEEDS_HOST_TOKEN}")]
    NotOpen,
    #[error("{SINGLE_ROOM}")]
    SingleRoom,
    #[error("the server's store is unavailable")]
    Unavailable,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(crate) struct Record {
    pub(crate) owner: PlayerId,
    pub(crate) value: Arc<RawValue>,
    pub(crate) public: bool,
    pub(crate) updated: UnixTime,
    #[serde(skip)]
    pub(crate) revision: u64,
}

pub(crate) struct Records {
    by_key: BTreeMap<String, BTreeMap<PlayerId, Record>>,
    /// In the order of writing, which is the order of expiry.
    by_revision: BTreeMap<u64, (String, PlayerId)>,
    counts: BTreeMap<PlayerId, usize>,
    bytes: usize,
    revision: u64,
}

impl Records {
    pub(crate) fn new(now: UnixTime) -> Self {
        let revision = first_revision(now);
        Self {
            by_key: BTreeMap::new(),
            by_revision: BTreeMap::new(),
            counts: BTreeMap::new(),
            bytes: 0,
            revision,
        }
    }

    pub(crate) fn revision(&self) -> u64 {
        self.revision
    }

    pub(crate) fn put(
        &mut self,
        now: UnixTime,
        owner: PlayerId,
        key: &str,
        value: Arc<RawValue>,
        public: bool,
    ) -> Result<(), Refused> {
        let replaced = self.replaced_by(owner, key)?;
        if self.bytes - replaced.map_or(0, |old| cost(&old.value)) + cost(&value) > MAX_BYTES {
            return Err(Refused::Full);
        }
        replaced.map(|old| old.owner).into_iter().for_each(|old| self.remove(old, key));
        self.revision += 1;
        self.bytes += cost(&value);
        *self.counts.entry(owner).or_default() += 1;
        self.by_revision.insert(self.revision, (key.into(), owner));
        let record = Record { owner, value, public, updated: now, revision: self.revision };
        self.by_key.entry(key.into()).or_default().insert(owner, record);
        Ok(())
    }

    pub(crate) fn get(&self, owner: PlayerId, key: &str) -> Option<&Record> {
        self.by_key.get(key)?.get(&owner)
    }

    pub(crate) fn remove(&mut self, owner: PlayerId, key: &str) {
        let Some(all) = self.by_key.get_mut(key) else { return };
        let Some(record) = all.remove(&owner) else { return };
        if all.is_empty() {
            self.by_key.remove(key);
        }
        self.by_revision.remove(&record.revision);
        self.bytes -= cost(&record.value);
        if let Some(count @ 2..) = self.counts.remove(&owner) {
            self.counts.insert(owner, count - 1);
        }
    }

    /// The public records under `key` that are newer than `since`, newest first.
    pub(crate) fn list(&self, key: &str, since: u64) -> Vec<Record> {
        let all = self.by_key.get(key).into_iter().flat_map(BTreeMap::values);
        listed(all.filter(|record| record.revision > since).cloned())
    }

    pub(crate) fn expire(&mut self, now: UnixTime) {
        while let Some((key, owner)) = self.by_revision.values().next().cloned()
            && self.get(owner, &key).is_some_and(|record| record.updated + LIFETIME <= now)
        {
            self.remove(owner, &key);
        }
    }

    /// The record that has to go if `owner` writes under `key`.
    fn replaced_by(&self, owner: PlayerId, key: &str) -> Result<Option<&Record>, Refused> {
        if let own @ Some(_) = self.get(owner, key) {
            return Ok(own);
        }
        let full_key = self.by_key.get(key).filter(|all| all.len() >= MAX_PER_KEY);
        if self.counts.get(&owner).is_some_and(|count| *count >= MAX_PER_PLAYER)
            || (full_key.is_some() && !is_for_letters(key))
        {
            return Err(Refused::Full);
        }
        Ok(full_key.and_then(|all| all.values().min_by_key(|record| record.revision)))
    }
}

/// Revisions start from the time, so a watcher's cursor is still behind after a restart.
pub(crate) fn first_revision(now: UnixTime) -> u64 {
    now << 20
}

/// The server's own keys start with a slash, which this keeps players from using.
pub(crate) fn check_key(key: &str) -> Result<(), Refused> {
    let plain = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte));
    (plain && (1..=MAX_KEY).contains(&key.len())).ok_or(Refused::Key)
}

fn cost(value: &RawValue) -> usize {
    value.get().len() + OVERHEAD
}

/// The public ones, newest first.
pub(crate) fn listed(records: impl Iterator<Item = Record>) -> Vec<Record> {
    let mut found: Vec<_> = records.filter(|record| record.public).collect();
    found.sort_by_key(|record| std::cmp::Reverse(record.revision));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(
        records: &mut Records,
        now: UnixTime,
        owner: usize,
        key: &str,
        len: usize,
    ) -> Result<(), Refused> {
        let value = RawValue::from_string("1".repeat(len)).unwrap();
        records.put(now, PlayerId((owner as u128).to_be_bytes()), key, value.into(), true)
    }

    #[test]
    fn each_limit_refuses_just_past_its_value() {
        let records = &mut Records::new(0);
        assert_eq!([check_key("/a"), check_key(&"a".repeat(MAX_KEY + 1))], [Err(Refused::Key); 2]);
        (0..MAX_PER_KEY).for_each(|owner| put(records, 0, owner, "k", 1).unwrap());
        assert_eq!(put(records, 0, MAX_PER_KEY, "k", 1), Err(Refused::Full));
        (1..MAX_PER_PLAYER).for_each(|key| put(records, 0, 0, &key.to_string(), 1).unwrap());
        assert_eq!(put(records, 0, 0, "more", 1), Err(Refused::Full));
        assert_eq!(put(records, 0, 0, "k", MAX_VALUE), Ok(()));
    }

    #[test]
    fn records_expire_from_their_last_write_and_leave_nothing() {
        let records = &mut Records::new(0);
        for (now, owner) in [(0, 1), (0, 2), (10, 1)] {
            put(records, now, owner, "k", 1).unwrap();
        }
        records.expire(LIFETIME);
        assert_eq!(records.list("k", 0).iter().map(|r| r.updated).collect::<Vec<_>>(), [10]);
        records.expire(LIFETIME + 10);
        assert_eq!((records.bytes, records.by_key.len(), records.counts.len()), (0, 0, 0));
    }

    #[test]
    fn all_records_together_take_256_mib() {
        let records = &mut Records::new(0);
        // Shared, so that the test itself stays small.
        let value: Arc<RawValue> =
            RawValue::from_string("1".repeat(16 * 1024 - OVERHEAD)).unwrap().into();
        for number in 0..16 * 1024_u128 {
            let (owner, key) = (PlayerId((number / 128).to_be_bytes()), (number % 128).to_string());
            records.put(0, owner, &key, value.clone(), true).unwrap();
        }
        assert_eq!(put(records, 0, 0, "0", value.get().len() + 1), Err(Refused::Full));
        assert_eq!(put(records, 0, 0, "0", value.get().len()), Ok(()));
    }
}
