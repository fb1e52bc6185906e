//! Carrying a stream from one link to another.

mod forward;
mod leg;

use std::net::SocketAddrV4;
use std::time::Duration;

use vln_protocol::{Frame, LinkId, Open, ResetCode, StreamFrame, StreamId, Transport};

pub(crate) use self::leg::Leg;
use crate::{Notice, Room, Violation};

/// A game that retries in a loop gets one notice in this long.
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(5);

pub(crate) struct Stream {
    open: Open,
    accepted: bool,
    caller: Leg,
    callee: Leg,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Caller,
    Callee,
}

#[derive(Clone, Copy)]
pub(crate) struct LegKey {
    pub(crate) stream: u64,
    pub(crate) side: Side,
}

impl Stream {
    pub(crate) fn new(open: Open, caller: Leg, callee: Leg) -> Self {
        Self { open, accepted: false, caller, callee }
    }

    /// Both sides have been told all there is to tell.
    pub(crate) fn is_flushed(&self) -> bool {
        self.caller.reset_sent && self.callee.reset_sent
    }

    /// This end's address and the other's.
    pub(crate) fn ends(&self, side: Side) -> (Transport, SocketAddrV4, SocketAddrV4) {
        let Open { transport, source, destination, .. } = self.open;
        match side {
            Side::Caller => (transport, source, destination),
            Side::Callee => (transport, destination, source),
        }
    }

    /// The bytes that wait here to go out to `side`.
    pub(crate) fn waiting_for(&self, side: Side) -> usize {
        if side == Side::Caller { self.callee.queue.len() } else { self.caller.queue.len() }
    }

    /// The leg on `side`, then the other.
    fn legs(&mut self, side: Side) -> (&mut Leg, &mut Leg) {
        match side {
            Side::Caller => (&mut self.caller, &mut self.callee),
            Side::Callee => (&mut self.callee, &mut self.caller),
        }
    }
}

impl Room {
    pub(crate) fn handle_stream_frame(
        &mut self,
        now: Duration,
        link_id: LinkId,
        id: StreamId,
        frame: StreamFrame,
    ) -> Result<(), Violation> {
        let link = self.links.get_mut(&link_id).ok_or(Violation::UnknownStream)?;
        let LegKey { stream: key, side } = *link.legs.get(&id).ok_or(Violation::UnknownStream)?;
        let stream = self.streams.get_mut(&key).ok_or(Violation::UnknownStream)?;
        let (accepted, source_port) = (stream.accepted, stream.open.source.port());
        let (leg, other) = stream.legs(side);
        match frame {
            _ if leg.reset.is_some() => return Err(Violation::StreamState),
            StreamFrame::Reset(code) => {
                let first = other.reset.is_none();
                leg.reset = Some(code);
                other.queue.clear();
                if first && !accepted {
                    self.report_rejection(now, key, code);
                } else if first && code != ResetCode::Closed {
                    tracing::info!(event = "socket.reset", stream = key, ?side, ?code);
                }
            }
            // It crossed our RST.
            _ if leg.reset_sent => {}
            StreamFrame::OpenOk { credit, .. } if side == Side::Callee && !accepted => {
                leg.allow(credit);
                let frame = StreamFrame::OpenOk { source_port, credit: other.grant_first_window() };
                let answer = other.link.map(|link| (link, Frame::Stream(other.id, frame)));
                stream.accepted = true;
                let Open { source, destination, .. } = stream.open;
                tracing::info!(event = "socket.open.accepted", stream = key, %source, %destination);
                answer.into_iter().for_each(|(link, frame)| self.send(link, frame));
            }
            StreamFrame::Data { bytes, mark, starved } if accepted => {
                leg.push(&bytes, mark)?;
                let event =
                    if leg.is_process() { "socket.bytes.sent" } else { "socket.bytes.received" };
                tracing::trace!(
                    event,
                    stream = key,
                    ?side,
                    bytes = bytes.len(),
                    queued = leg.queue.len()
                );
                if let Some(peer) = link.peer.as_mut().filter(|_| starved) {
                    let consumed = leg.granted.saturating_sub(leg.window.into());
                    leg.window = peer.budget.widen(leg.window, consumed);
                }
            }
            StreamFrame::Window { limit } if accepted && limit >= leg.allowed => {
                leg.allowed = limit
            }
            StreamFrame::Fin { length } if accepted && !leg.fin && length == leg.received() => {
                leg.fin = true;
                tracing::debug!(event = "socket.fin", stream = key, ?side, length);
            }
            _ => return Err(Violation::StreamState),
        }
        self.advance(key);
        Ok(())
    }

    /// A leg's link is gone. What it had sent is still delivered, and then its stream is reset.
    pub(crate) fn sever(&mut self, key: LegKey) {
        let Some(stream) = self.streams.get_mut(&key.stream) else { return };
        let code = if stream.accepted { ResetCode::Aborted } else { ResetCode::Unreachable };
        let (leg, other) = stream.legs(key.side);
        if leg.reset.is_none() && other.reset.is_none() {
            tracing::info!(event = "socket.reset", stream = key.stream, side = ?key.side, ?code);
        }
        (leg.link, leg.reset_sent) = (None, true);
        leg.reset.get_or_insert(code);
        other.queue.clear();
        self.advance(key.stream);
    }

    /// Resets both directions of every stream after its queued bytes.
    ///
    /// Only a FIN that a program already sent is forwarded. One from the router would make a
    /// truncated transfer look complete.
    pub(crate) fn abort_streams(&mut self) {
        for stream in self.streams.values_mut() {
            let code = if stream.accepted { ResetCode::Aborted } else { ResetCode::Unreachable };
            for leg in [&mut stream.caller, &mut stream.callee] {
                leg.ending.get_or_insert(code);
            }
        }
        for key in self.streams.keys().copied().collect::<Vec<_>>() {
            self.advance(key);
        }
    }

    pub(crate) fn report_rejection(&mut self, now: Duration, key: u64, code: ResetCode) {
        let Open { transport, source, destination, .. } = self.streams[&key].open;
        tracing::info!(event = "socket.open.rejected", stream = key, %source, %destination, ?code);
        // A gateway's guests have no SPX. It is how gateways look for each other.
        let is_game = transport == Transport::Tcp || self.gateway.is_none();
        let ours_to_host =
            is_game && self.is_own(*source.ip()) && *destination.ip() == self.rules.subnet.host();
        let notice = match code {
            ResetCode::Refused if ours_to_host => Notice::ServerNotReady,
            ResetCode::TimedOut if ours_to_host => Notice::HostDidNotAnswer,
            _ => return,
        };
        let repeats =
            |(at, last): &(Duration, Notice)| *last == notice && now < *at + COMPLAINT_INTERVAL;
        if !self.last_complaint.as_ref().is_some_and(repeats) {
            self.last_complaint = Some((now, notice.clone()));
            self.notify(notice);
        }
    }
}
