//! Counts for the operator. None of them is about any one player.

use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Default)]
pub(crate) struct Metrics {
    pub(crate) requests: Count,
    pub(crate) refusals: Count,
    pub(crate) logins: Count,
    pub(crate) allocations: Count,
    pub(crate) relayed_bytes: Count,
    pub(crate) dropped_bytes: Count,
}

#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    pub(crate) fn add(&self, amount: usize) {
        self.0.fetch_add(amount as u64, Ordering::Relaxed);
    }

    pub(crate) fn set(&self, value: usize) {
        self.0.store(value as u64, Ordering::Relaxed);
    }
}

impl Metrics {
    /// In Prometheus's text format.
    pub(crate) fn render(&self, watched_keys: usize) -> String {
        let read = |count: &Count| count.0.load(Ordering::Relaxed);
        [
            ("requests_total", "counter", read(&self.requests)),
            ("refusals_total", "counter", read(&self.refusals)),
            ("logins_total", "counter", read(&self.logins)),
            ("watched_keys", "gauge", watched_keys as u64),
            ("relay_allocations", "gauge", read(&self.allocations)),
            ("relay_bytes_total", "counter", read(&self.relayed_bytes)),
            ("relay_dropped_bytes_total", "counter", read(&self.dropped_bytes)),
        ]
        .map(|(name, kind, value)| format!("# TYPE vlan_{name} {kind}\nvlan_{name} {value}\n"))
        .concat()
    }
}
