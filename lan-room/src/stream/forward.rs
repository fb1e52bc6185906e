//! Moving a stream's bytes, credit and ending on, as far as the links allow.

use vln_protocol::{Frame, LinkId, ResetCode, StreamFrame};

use super::{LegKey, Side};
use crate::link::SMALL;
use crate::{Output, Room};

impl Room {
    /// Does everything that has become possible on one stream.
    pub(crate) fn advance(&mut self, stream: u64) {
        for side in [Side::Caller, Side::Callee] {
            if let Some(link) = self.schedule(LegKey { stream, side }) {
                self.serve(link);
            }
        }
        self.signal(stream);
    }

    /// Sends DATA on a link while it takes any, one frame for each stream in turn.
    pub(crate) fn serve(&mut self, id: LinkId) {
        while let Some(link) = self.links.get_mut(&id) {
            let mut is_small = |key: &LegKey| {
                self.streams
                    .get_mut(&key.stream)
                    .is_none_or(|stream| stream.legs(key.side).1.queue.len() <= SMALL)
            };
            let next = match (link.takes_data(), link.takes_small_data()) {
                (true, _) => Some(0),
                (false, true) => link.ready.iter().position(&mut is_small),
                (false, false) => None,
            };
            let Some(key) = next.and_then(|at| link.ready.remove(at)) else { return };
            let Some(stream) = self.streams.get_mut(&key.stream) else { continue };
            let (to, from) = stream.legs(key.side);
            to.scheduled = false;
            let credit = to.allowed.saturating_sub(from.queue.taken());
            let (bytes, mark) = from.queue.take(credit.min(link.piece() as u64) as usize);
            if !bytes.is_empty() {
                let data = StreamFrame::Data { starved: bytes.len() as u64 == credit, bytes, mark };
                let frame = Frame::Stream(to.id, data);
                link.in_flight += frame.weight();
                self.outputs.push_back(Output::Send(id, frame));
            }
            self.schedule(key);
            self.signal(key.stream);
        }
    }

    /// Queues a leg on its link if there are bytes and credit for it.
    fn schedule(&mut self, key: LegKey) -> Option<LinkId> {
        let (to, from) = self.streams.get_mut(&key.stream)?.legs(key.side);
        if to.reset.is_some() {
            from.queue.clear();
        }
        let link = to.link.filter(|_| !from.queue.is_empty() && to.allowed > from.queue.taken())?;
        if !std::mem::replace(&mut to.scheduled, true) {
            self.links.get_mut(&link)?.ready.push_back(key);
        }
        Some(link)
    }

    /// Sends the WINDOW, FIN and RST frames that are due, and frees a stream that is over.
    fn signal(&mut self, key: u64) {
        let Some(stream) = self.streams.get_mut(&key) else { return };
        let accepted = stream.accepted;
        for side in [Side::Caller, Side::Callee] {
            let (to, from) = stream.legs(side);
            let (Some(link), id, false) = (to.link, to.id, to.reset_sent) else { continue };
            let mut send =
                |frame| self.outputs.push_back(Output::Send(link, Frame::Stream(id, frame)));
            if let Some(limit) = accepted.then(|| to.top_up(from)).flatten() {
                send(StreamFrame::Window { limit });
            }
            // This side is stuck sending to a closed socket, so it will never read the rest.
            let stuck = accepted && !to.fin && to.received() == to.granted;
            if stuck && from.reset.is_some() && !from.queue.is_empty() {
                from.queue.clear();
                (from.fin, from.reset) = (false, Some(ResetCode::Aborted));
            }
            if !from.queue.is_empty() {
                continue;
            }
            if from.fin && to.reset.is_none() && !std::mem::replace(&mut to.fin_sent, true) {
                send(StreamFrame::Fin { length: from.queue.taken() });
            }
            if let Some(code) = from.reset.or(from.ending) {
                to.reset_sent = true;
                send(StreamFrame::Reset(code));
            }
        }
        // Each link gets its id and its memory back as soon as its own side is over.
        for leg in [&mut stream.caller, &mut stream.callee] {
            let over = leg.reset_sent && leg.reset.is_some() && leg.queue.is_empty();
            let Some(link) = leg.link.take_if(|_| over).and_then(|id| self.links.get_mut(&id))
            else {
                continue;
            };
            link.legs.remove(&leg.id);
            if let Some(peer) = &mut link.peer {
                peer.budget.close(leg.window);
            }
        }
        if stream.caller.link.is_none() && stream.callee.link.is_none() {
            self.streams.remove(&key);
        }
    }
}
