//! One peer's share of this member's memory.

use vln_protocol::limits::{MIN_WINDOW, PEER_STREAMS, PEER_WINDOW, SOCKET_WINDOW};

/// What is left of the peer's window once every possible stream has its minimum.
const POOL: u32 = PEER_WINDOW - PEER_STREAMS as u32 * MIN_WINDOW;

/// About what TCP sends before its first acknowledgement.
const FIRST_WINDOW: u32 = 16 * 1024;

/// Credit that an idle stream holds is lost to the others, so one stream leaves them this much.
const WIDEST: u32 = POOL - 96 * 1024;

/// Credit cannot be taken back, so windows start small and grow only for streams that fill them.
#[derive(Debug)]
pub(crate) struct Budget {
    free: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Self { free: POOL }
    }
}

impl Budget {
    pub(crate) fn open(&mut self) -> u32 {
        let window = if self.free > POOL / 2 { FIRST_WINDOW } else { MIN_WINDOW };
        self.free -= window - MIN_WINDOW;
        window
    }

    /// Takes at most half of what is free, so that the next busy stream finds some too.
    /// Only a stream whose reader has `consumed` as much goes beyond a socket's usual window.
    pub(crate) fn widen(&mut self, window: u32, consumed: u64) -> u32 {
        let most = consumed.clamp(SOCKET_WINDOW.into(), WIDEST.into()) as u32;
        let extra = (window * 4).min(most).saturating_sub(window).min(self.free / 2);
        self.free -= extra;
        window + extra
    }

    pub(crate) fn close(&mut self, window: u32) {
        self.free += window.saturating_sub(MIN_WINDOW);
    }
}
