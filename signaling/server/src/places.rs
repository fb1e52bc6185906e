//! How many connections the server holds, and for whom.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, Mutex};

use vln_protocol::sync::lock;

const MAX_CONNECTIONS: usize = 30_000;

/// A campus has many players behind one address, and a host has a relay connection for each friend.
const MAX_PER_ADDRESS: usize = 1024;

/// Who a connection's limits are charged to. `None` for a proxy of the operator's own.
#[derive(Clone, Copy)]
pub(crate) struct Origin(pub(crate) Option<IpAddr>);

/// Each [`Place`] shares the counts, so the number of sharers is that of the connections.
#[derive(Default)]
pub(crate) struct Places(Arc<Mutex<BTreeMap<IpAddr, usize>>>);

/// Held for as long as its connection.
pub(crate) struct Place {
    pub(crate) origin: Origin,
    counts: Arc<Mutex<BTreeMap<IpAddr, usize>>>,
}

impl Origin {
    fn of(peer: IpAddr) -> Self {
        Self(match peer.to_canonical() {
            IpAddr::V4(ip) => (!ip.is_private() && !ip.is_loopback()).then_some(ip.into()),
            IpAddr::V6(ip) if ip.is_loopback() || ip.is_unique_local() => None,
            // One home has a whole /64.
            IpAddr::V6(ip) => Some(Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into()),
        })
    }
}

impl Places {
    pub(crate) fn take(&self, peer: IpAddr) -> Option<Place> {
        let place = Place { origin: Origin::of(peer), counts: self.0.clone() };
        let count = |ip| *lock(&self.0).entry(ip).and_modify(|count| *count += 1).or_insert(1);
        let (own, all) = (place.origin.0.map_or(0, count), Arc::strong_count(&self.0) - 1);
        (own <= MAX_PER_ADDRESS && all <= MAX_CONNECTIONS).then_some(place)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut counts = lock(&self.counts);
        if let Some((ip, count @ 2..)) = self.origin.0.and_then(|ip| counts.remove_entry(&ip)) {
            counts.insert(ip, count - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn there_are_30_000_places_and_1024_for_one_home() {
        let places = Places::default();
        let take = |peer: &str, count| -> Vec<_> {
            (0..count).filter_map(|_| places.take(peer.parse().unwrap())).collect()
        };
        let peers = ["203.0.113.9", "::ffff:203.0.113.9", "2001:db8::1", "2001:db8::2"];
        let homes = peers.map(|peer| take(peer, 1025));
        assert_eq!(homes.each_ref().map(Vec::len), [1024, 0, 1024, 0]);
        assert_eq!(take("10.0.0.1", 30_000).len(), 30_000 - 2048);
        drop(homes);
        assert!(lock(&places.0).is_empty());
        assert_eq!(take("10.0.0.1", 30_001).len(), 30_000);
    }
}
