//! One side of a stream: its two directions on one link.

use vln_protocol::{LinkId, Mark, ResetCode, StreamBuffer, StreamId};

use crate::Violation;

/// Credit that waits to go back is window that goes unused.
const MAX_LUMP: u64 = 64 * 1024;

pub(crate) struct Leg {
    /// `None` once the link is gone, or if there never was one.
    pub(crate) link: Option<LinkId>,
    pub(crate) id: StreamId,
    is_process: bool,

    /// Bytes from this side, waiting for the other side's credit.
    pub(super) queue: StreamBuffer,
    pub(super) window: u32,
    pub(super) granted: u64,
    pub(super) fin: bool,
    pub(super) reset: Option<ResetCode>,
    /// The room is closing, and ends this direction as if this side had sent the code.
    pub(super) ending: Option<ResetCode>,

    /// How many bytes in all this side will take.
    pub(super) allowed: u64,
    first_allowed: u64,
    pub(super) fin_sent: bool,
    pub(super) reset_sent: bool,
    /// It is in its link's queue of legs with bytes to send.
    pub(super) scheduled: bool,
}

impl Leg {
    pub(crate) fn new(link: LinkId, id: StreamId, is_process: bool, window: u32) -> Self {
        Self {
            link: Some(link),
            id,
            is_process,
            window,
            reset: None,
            reset_sent: false,
            ..Self::refusing(ResetCode::Closed)
        }
    }

    /// The far side of a stream that the router itself refuses.
    pub(crate) fn refusing(code: ResetCode) -> Self {
        Self {
            link: None,
            id: StreamId(0),
            is_process: false,
            queue: StreamBuffer::default(),
            window: 0,
            granted: 0,
            fin: false,
            reset: Some(code),
            ending: None,
            allowed: 0,
            first_allowed: 0,
            fin_sent: false,
            reset_sent: true,
            scheduled: false,
        }
    }

    pub(crate) fn allow(&mut self, first_credit: u32) {
        self.first_allowed = first_credit.into();
        self.allowed = self.first_allowed;
    }

    pub(crate) fn grant_first_window(&mut self) -> u32 {
        self.granted = self.window.into();
        self.window
    }

    pub(super) fn is_process(&self) -> bool {
        self.is_process
    }

    pub(super) fn received(&self) -> u64 {
        self.queue.taken() + self.queue.len() as u64
    }

    pub(super) fn push(&mut self, bytes: &[u8], mark: Option<Mark>) -> Result<(), Violation> {
        if self.fin {
            return Err(Violation::StreamState);
        }
        if self.received() + bytes.len() as u64 > self.granted {
            return Err(Violation::Credit);
        }
        self.queue.push(bytes, mark);
        Ok(())
    }

    /// Raises this side's limit if enough has left the member's memory, and returns the new one.
    pub(super) fn top_up(&mut self, to: &Leg) -> Option<u64> {
        // A process holds bytes until the game reads them, and returns exactly that much credit.
        let held_until = if to.is_process { to.allowed - to.first_allowed } else { u64::MAX };
        let limit = self.queue.taken().min(held_until) + u64::from(self.window);
        let lump = u64::from(self.window / 4).clamp(1, MAX_LUMP);
        let worthwhile = limit.saturating_sub(self.granted) >= lump;
        (worthwhile && !self.fin && self.reset.is_none() && to.reset.is_none()).then(|| {
            self.granted = limit;
            limit
        })
    }
}
