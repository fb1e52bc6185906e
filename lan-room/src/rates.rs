//! How many datagrams one sender may send.

use std::time::Duration;

const SECOND: Duration = Duration::from_secs(1);

/// Datagrams a second from one friend or process, with a burst of as many.
const DATAGRAM_RATE: u32 = 50_000;

/// Of those, broadcast and multicast, which the host multiplies.
const GROUP_RATE: u32 = 2_000;

/// A member holds its games to [`GROUP_RATE`], so only a rogue goes on sending this many.
const FLOOD_RATE: u32 = 2 * GROUP_RATE;

/// Worth more broadcasts than an honest member can have sent during the longest outage.
const FLOOD_BURST: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct Rates {
    all: Bucket,
    group: Bucket,
    offered: Bucket,
}

/// The time by which what was let through is paid for.
#[derive(Default)]
struct Bucket(Duration);

impl Rates {
    pub(crate) fn allow(&mut self, now: Duration, is_group: bool) -> bool {
        (!is_group || self.group.spend(now, GROUP_RATE, SECOND))
            && self.all.spend(now, DATAGRAM_RATE, SECOND)
    }

    /// Counts a broadcast or multicast, whether or not it is allowed.
    pub(crate) fn is_flooding(&mut self, now: Duration) -> bool {
        !self.offered.spend(now, FLOOD_RATE, FLOOD_BURST)
    }
}

impl Bucket {
    fn spend(&mut self, now: Duration, rate: u32, burst: Duration) -> bool {
        let next = self.0.max(now) + SECOND / rate;
        let allowed = next <= now + burst;
        if allowed {
            self.0 = next;
        }
        allowed
    }
}
