//! Reliable frames that the peer may not have, kept for a new connection.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;

use crate::LinkError;
use crate::window::Window;

/// Several times what a link has in flight, so only a peer that never acknowledges gets here.
const MAX_COST: usize = 8 * 1024 * 1024;

/// What each frame is charged beyond its bytes.
const OVERHEAD: usize = 128;

#[derive(Debug, Default)]
pub(crate) struct Unacked {
    frames: VecDeque<Sent>,
    first_counter: u64,
    cost: usize,
    weight: usize,
    /// The weight that was acknowledged since this was last taken.
    pub(crate) drained: usize,
    pub(crate) window: Window,
}

#[derive(Debug)]
struct Sent {
    frame: Bytes,
    weight: usize,
    at: Duration,
}

impl Unacked {
    pub(crate) fn push(
        &mut self,
        now: Duration,
        frame: Bytes,
        weight: usize,
    ) -> Result<(), LinkError> {
        self.cost += frame.len() + OVERHEAD;
        self.weight += weight;
        self.frames.push_back(Sent { frame, weight, at: now });
        (self.cost <= MAX_COST).ok_or(LinkError::Acknowledgement)
    }

    pub(crate) fn acknowledge(&mut self, now: Duration, next: u64) -> Result<(), LinkError> {
        let (in_flight, mut last) = (self.weight, None);
        while self.first_counter < next {
            let sent = self.frames.pop_front().ok_or(LinkError::Acknowledgement)?;
            self.cost -= sent.frame.len() + OVERHEAD;
            self.weight -= sent.weight;
            self.first_counter += 1;
            last = Some(sent.at);
        }
        if let Some(at) = last {
            self.drained += in_flight - self.weight;
            self.window.note_ack(now, in_flight - self.weight, in_flight, now.saturating_sub(at));
        }
        Ok(())
    }

    /// The peer's transport can take frames far faster than the peer itself acknowledges them.
    pub(crate) fn is_half_full(&self) -> bool {
        self.cost > MAX_COST / 2
    }

    pub(crate) fn frames(&self) -> impl Iterator<Item = Bytes> {
        self.frames.iter().map(|sent| sent.frame.clone())
    }
}
