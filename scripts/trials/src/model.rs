//! What a LAN promises, with no frames, credit or timers: counts of bytes, and who is cut off.

use std::collections::BTreeSet;
use std::net::SocketAddrV4;

use vln_protocol::limits::{PEER_WINDOW, SOCKET_WINDOW};

/// The sender's own buffer, and a window at the host and at the receiver.
const MAX_IN_FLIGHT: u64 = SOCKET_WINDOW as u64 + 2 * PEER_WINDOW as u64;

/// One TCP connection. End 0 dialled.
pub(crate) struct Connection {
    pub(crate) number: usize,
    pub(crate) destination: SocketAddrV4,
    pub(crate) processes: [Option<usize>; 2],
    /// By the end that sends.
    pub(crate) flows: [Flow; 2],
    /// An end has closed it early, or given up on it. That excuses a reset, but no wrong byte.
    pub(crate) is_abandoned: bool,
}

#[derive(Default)]
pub(crate) struct Flow {
    pub(crate) sent: u64,
    /// In a send that has yet to return.
    pub(crate) offered: u64,
    pub(crate) received: u64,
    pub(crate) is_finished: bool,
    pub(crate) has_ended: bool,
    /// What had been sent when one end's member was kicked.
    pub(crate) cut_at: Option<u64>,
}

pub(crate) struct Datagram {
    pub(crate) member: usize,
    pub(crate) source: SocketAddrV4,
    pub(crate) destination: SocketAddrV4,
    pub(crate) len: usize,
    pub(crate) heard_by: BTreeSet<usize>,
}

/// No two flows or datagrams have the same bytes, and none repeats itself.
pub(crate) fn pattern(name: usize, offset: u64, len: usize) -> Vec<u8> {
    let key = (name as u64 + 1) << 36;
    (offset..)
        .take(len)
        .map(|at| ((key ^ at).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8)
        .collect()
}

impl Connection {
    pub(crate) fn offer(&mut self, end: usize, len: usize) -> Vec<u8> {
        self.flows[end].offered = len as u64;
        pattern(2 * self.number + end, self.flows[end].sent, len)
    }

    pub(crate) fn note_sent(&mut self, end: usize, len: usize) {
        let flow = &mut self.flows[end];
        (flow.sent, flow.offered) = (flow.sent + len as u64, 0);
        assert!(
            flow.sent <= flow.received + MAX_IN_FLIGHT || self.is_abandoned,
            "a sender ran past every window"
        );
    }

    /// No bytes mean the stream's end.
    pub(crate) fn note_received(&mut self, end: usize, bytes: &[u8]) {
        let flow = &mut self.flows[1 - end];
        assert!(
            bytes == pattern(2 * self.number + 1 - end, flow.received, bytes.len()),
            "wrong bytes on connection {}",
            self.number
        );
        flow.received += bytes.len() as u64;
        assert!(flow.received <= flow.sent + flow.offered, "bytes came that were never sent");
        assert!(flow.cut_at.is_none_or(|cut| flow.received <= cut), "bytes outlived a kick");
        if bytes.is_empty() {
            assert!(
                flow.is_finished && flow.received == flow.sent,
                "connection {} ended early",
                self.number
            );
            flow.has_ended = true;
        }
    }
}
