//! What the router keeps about each of its links.

use std::collections::{BTreeMap, VecDeque};
use std::net::Ipv4Addr;
use std::time::Duration;

use vln_protocol::limits::{PROCESS_SOCKETS, SOCKET_WINDOW};
use vln_protocol::{Agreement, Name, Route, StreamId};

use crate::budget::Budget;
use crate::rates::Rates;
use crate::stream::LegKey;

/// Undrained DATA on a link that names no window of its own. What waits beyond this stays in the
/// streams' queues, where a small message can pass a bulk transfer.
const PEER_IN_FLIGHT: usize = 64 * 1024;
const PROCESS_IN_FLIGHT: usize = 1024 * 1024;

/// A stream with no more than this waiting may run this far past its link's window.
pub(crate) const SMALL: usize = 1024;
const SMALL_EXTRA: usize = 16 * 1024;

/// Above what gets spare copies, so that bulk never passes for a thin stream.
const LEAST_PIECE: usize = 2048;

pub(crate) struct Link {
    /// `None` for one of this member's processes.
    pub(crate) peer: Option<Peer>,
    /// What a process says that it is.
    pub(crate) program: Option<Name>,
    pub(crate) legs: BTreeMap<StreamId, LegKey>,
    /// Legs with bytes to go out on this link, served in turn.
    pub(crate) ready: VecDeque<LegKey>,
    pub(crate) in_flight: usize,
    pub(crate) window: Option<usize>,
    pub(crate) rates: Rates,
    pub(crate) agreement: Agreement,
    next_id: StreamId,
}

pub(crate) struct Peer {
    pub(crate) address: Ipv4Addr,
    pub(crate) established: bool,
    pub(crate) stalled: bool,
    pub(crate) health: Option<(Route, Duration)>,
    /// In thousandths.
    pub(crate) loss: u16,
    pub(crate) budget: Budget,
}

impl Link {
    pub(crate) fn to_process() -> Self {
        Self::new(None, StreamId(2))
    }

    /// `dialled` says that this member made the link, and so opens the odd streams.
    pub(crate) fn to_peer(address: Ipv4Addr, dialled: bool) -> Self {
        let budget = Budget::default();
        let peer =
            Peer { address, established: false, stalled: false, health: None, loss: 0, budget };
        Self::new(Some(peer), StreamId(if dialled { 1 } else { 2 }))
    }

    fn new(peer: Option<Peer>, next_id: StreamId) -> Self {
        Self {
            peer,
            program: None,
            legs: BTreeMap::new(),
            ready: VecDeque::new(),
            in_flight: 0,
            window: None,
            rates: Rates::default(),
            agreement: Agreement::FULL,
            next_id,
        }
    }

    pub(crate) fn new_stream_id(&mut self) -> StreamId {
        self.next_id.take_free(|id| self.legs.contains_key(id))
    }

    pub(crate) fn may_open(&self, id: StreamId) -> bool {
        id.0 % 2 != self.next_id.0 % 2 && !self.legs.contains_key(&id)
    }

    pub(crate) fn max_streams(&self) -> usize {
        // A process's closed sockets count until the other side has answered.
        if self.peer.is_some() { self.agreement.max_streams.into() } else { 2 * PROCESS_SOCKETS }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.legs.len() >= self.max_streams()
    }

    pub(crate) fn takes_data(&self) -> bool {
        let default = if self.peer.is_some() { PEER_IN_FLIGHT } else { PROCESS_IN_FLIGHT };
        self.in_flight < self.window.unwrap_or(default)
    }

    pub(crate) fn takes_small_data(&self) -> bool {
        self.window.is_some_and(|window| self.in_flight < window + self.piece() + SMALL_EXTRA)
    }

    /// On a narrow line, a full frame would by itself hold up a small message for too long.
    pub(crate) fn piece(&self) -> usize {
        self.window
            .map_or(usize::MAX, |window| LEAST_PIECE.max(window / 8))
            .min(self.agreement.max_payload)
    }

    pub(crate) fn is_reachable_peer(&self) -> bool {
        self.peer.as_ref().is_some_and(|peer| peer.established && !peer.stalled)
    }

    /// The first window of a new stream from this link. A process's is its send buffer.
    pub(crate) fn open_window(&mut self) -> u32 {
        self.peer.as_mut().map_or(SOCKET_WINDOW, |peer| peer.budget.open())
    }
}
