//! Messages that a transport has not taken yet.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;

/// What each message is charged beyond its bytes.
const OVERHEAD: usize = 64;

#[derive(Default)]
pub(crate) struct Backlog {
    queue: VecDeque<Waiting>,
    cost: usize,
}

pub(crate) struct Waiting {
    pub(crate) bytes: Bytes,
    pub(crate) receipt: usize,
    pub(crate) since: Duration,
}

impl Backlog {
    pub(crate) fn cost(&self) -> usize {
        self.cost
    }

    pub(crate) fn push(&mut self, waiting: Waiting) {
        self.cost += waiting.bytes.len() + OVERHEAD;
        self.queue.push_back(waiting);
    }

    pub(crate) fn pop(&mut self) -> Option<Waiting> {
        self.queue.pop_front().inspect(|waiting| self.cost -= waiting.bytes.len() + OVERHEAD)
    }
}
