//! A connected byte stream.

use std::time::Duration;

use vln_protocol::limits::{MAX_PAYLOAD, MIN_WINDOW, SOCKET_WINDOW};
use vln_protocol::local::SocketId;
use vln_protocol::{Frame, Mark, ResetCode, StreamBuffer, StreamFrame};

use crate::parking::{Attempt, Progress, Stop};
use crate::socket::{Path, State};
use crate::switch::Outbox;
use crate::{Error, Events, Kind, Readiness, Receive, Received, Reply, Send, Switch};

/// Credit goes back in lumps, so that a game reading byte by byte stays in its process. The lump
/// is below the smallest window, or a sender could wait for credit that never goes back.
const CREDIT_LUMP: u64 = MIN_WINDOW as u64 / 2;

/// Unread urgent bytes. Further ones stay in the stream, where credit bounds them.
const MAX_URGENT: usize = 1024;

pub(crate) struct Stream {
    pub(crate) path: Path,
    pub(crate) since: Duration,
    inbox: StreamBuffer,
    urgent: StreamBuffer,
    /// The consumed bytes that the router knows of.
    reported: u64,
    /// The start of a message that is waited for counts as consumed, or its rest might have no credit.
    awaited: u64,
    sent: u64,
    send_limit: u64,
    /// The credit at which the socket counts as writable. Games follow `select` with a blocking
    /// send, and expect it not to block.
    low_water: u64,
    /// A send came up short, so new credit is news to a subscriber.
    starved: bool,
    fin_sent: bool,
    fin_received: bool,
    reset_sent: bool,
    reset_received: bool,
    sent_past_close: bool,
}

impl Stream {
    pub(crate) fn new(since: Duration, path: Path, credit: u32) -> Self {
        Self {
            path,
            since,
            inbox: StreamBuffer::default(),
            urgent: StreamBuffer::default(),
            reported: 0,
            awaited: 0,
            sent: 0,
            send_limit: credit.into(),
            low_water: (u64::from(credit) / 4).max(1),
            starved: false,
            fin_sent: false,
            fin_received: false,
            reset_sent: false,
            reset_received: false,
            sent_past_close: false,
        }
    }

    pub(crate) fn has_urgent(&self) -> bool {
        !self.urgent.is_empty()
    }

    pub(crate) fn available(&self, urgent_inline: bool) -> usize {
        self.inbox.len() + if urgent_inline { self.urgent.len() } else { 0 }
    }

    /// The stream ended before the other side had finished it.
    pub(crate) fn is_broken(&self) -> bool {
        self.reset_received && !self.fin_received
    }

    fn is_writable(&self) -> bool {
        self.send_limit.saturating_sub(self.sent) >= self.low_water
    }

    /// A new subscriber is owed the news that the socket has become writable.
    pub(crate) fn expect_credit(&mut self) {
        self.starved |= !self.is_writable();
    }

    pub(crate) fn readiness(&self, urgent_inline: bool) -> Readiness {
        let mut ready = Readiness::empty();
        ready.set(Readiness::READ, self.available(urgent_inline) > 0);
        ready.set(Readiness::URGENT, self.has_urgent() && !urgent_inline);
        ready.set(Readiness::WRITE, self.is_writable() || self.reset_received);
        ready.set(Readiness::HANGUP, self.fin_received || self.reset_received);
        ready.set(Readiness::RESET, self.is_broken());
        ready
    }

    /// Takes in a frame from the router, and returns the events that it causes.
    pub(crate) fn handle(&mut self, frame: StreamFrame, urgent_inline: bool) -> Events {
        let was_open = !self.fin_received && !self.reset_received;
        match frame {
            StreamFrame::Data { bytes, mark: Some(Mark::Urgent), .. }
                if !urgent_inline && self.urgent.len() < MAX_URGENT =>
            {
                let (before, urgent) = bytes.split_at(bytes.len().saturating_sub(1));
                self.inbox.push(before, None);
                self.urgent.push(urgent, None);
                return Events::URGENT
                    | if before.is_empty() { Events::empty() } else { Events::READ };
            }
            StreamFrame::Data { bytes, mark, .. } => {
                self.inbox.push(&bytes, mark);
                return Events::READ;
            }
            StreamFrame::Window { limit } => {
                self.send_limit = limit;
                let news = self.is_writable() && std::mem::take(&mut self.starved);
                return if news { Events::WRITE } else { Events::empty() };
            }
            StreamFrame::Fin { .. } => self.fin_received = true,
            StreamFrame::Reset(_) => self.reset_received = true,
            StreamFrame::Open(_) | StreamFrame::OpenOk { .. } => return Events::empty(),
        }
        if was_open { Events::CLOSE } else { Events::empty() }
    }

    pub(crate) fn finish(&mut self, out: &mut Outbox) {
        if !self.reset_received && !std::mem::replace(&mut self.fin_sent, true) {
            out.stream(&self.path, StreamFrame::Fin { length: self.sent });
        }
    }

    pub(crate) fn close(mut self, abort: bool, out: &mut Outbox) {
        if self.reset_sent {
            return;
        }
        // As in TCP, closing on unread bytes is an abort: the sender must learn that they were lost.
        if abort || !self.inbox.is_empty() {
            return out.stream(&self.path, StreamFrame::Reset(ResetCode::Aborted));
        }
        self.finish(out);
        out.stream(&self.path, StreamFrame::Reset(ResetCode::Closed));
    }

    fn send(
        &mut self,
        send: &mut Send,
        messages: bool,
        sent: &mut usize,
        out: &mut Outbox,
    ) -> Attempt {
        if self.reset_received {
            // TCP learns of an orderly close only from a send that follows it. Games rely on that
            // one succeeding, and go on to read the other side's last words.
            self.sent += send.bytes.len() as u64;
            let is_last = self.inbox.is_empty() || self.sent >= self.send_limit;
            let unaware = self.fin_received
                && *sent == 0
                && !std::mem::replace(&mut self.sent_past_close, is_last);
            return if unaware {
                Ok(Reply::Sent(send.bytes.len()))
            } else {
                Err(Error::Reset.into())
            };
        }
        while !send.bytes.is_empty() {
            let credit = self.send_limit.saturating_sub(self.sent).min(MAX_PAYLOAD as u64) as usize;
            if credit == 0 {
                self.starved = true;
                return Err(Stop::Blocked);
            }
            let bytes = send.bytes.split_to(credit.min(send.bytes.len()));
            let mark = match send.bytes.is_empty() && !send.partial {
                true if send.urgent => Some(Mark::Urgent),
                true if messages => Some(Mark::End),
                _ => None,
            };
            self.sent += bytes.len() as u64;
            *sent += bytes.len();
            out.stream(&self.path, StreamFrame::Data { bytes, mark, starved: false });
        }
        Ok(Reply::Sent(*sent))
    }

    /// Collects bytes until `max`, the end of a message, or the end of the stream.
    fn collect(&mut self, max: usize, collected: &mut Vec<u8>) -> Attempt {
        let mut complete = false;
        while !complete && collected.len() < max && !self.inbox.is_empty() {
            let (bytes, mark) = self.inbox.take(max - collected.len());
            collected.extend_from_slice(&bytes);
            complete = mark == Some(Mark::End);
        }
        if !complete && collected.len() < max {
            self.wait_for_more()?;
        }
        Ok(Reply::Received(Received {
            bytes: std::mem::take(collected).into(),
            ..Default::default()
        }))
    }

    /// `Ok` means that the stream has ended in good order.
    fn wait_for_more(&self) -> Result<(), Stop> {
        match (self.fin_received, self.reset_received) {
            (true, _) => Ok(()),
            (false, true) => Err(Error::Reset.into()),
            (false, false) => Err(Stop::Blocked),
        }
    }
}

impl Switch {
    pub(crate) fn send_stream(
        &mut self,
        id: SocketId,
        send: &mut Send,
        progress: &mut Progress,
    ) -> Attempt {
        let socket = self.sockets.get_mut(&id).ok_or(Error::NotSocket)?;
        let State::Connected(stream) = &mut socket.state else {
            return Err(Error::NotConnected.into());
        };
        stream.send(send, socket.kind == Kind::SpxMessages, &mut progress.sent, &mut self.out)
    }

    pub(crate) fn receive_stream(
        &mut self,
        id: SocketId,
        receive: &Receive,
        progress: &mut Progress,
    ) -> Attempt {
        let socket = self.socket(id)?;
        let (inline, messages) = (socket.urgent_inline(), socket.kind == Kind::SpxMessages);
        let State::Connected(stream) = &mut socket.state else {
            return Err(Error::NotConnected.into());
        };
        if receive.urgent && inline {
            return Err(Error::Invalid.into());
        }
        if receive.fill {
            return stream.collect(receive.max, &mut progress.collected);
        }
        let from_urgent = receive.urgent || (inline && stream.has_urgent());
        let queue = if from_urgent { &stream.urgent } else { &stream.inbox };
        let whole = queue.has_mark() || queue.len() >= receive.max;
        if queue.is_empty() || (messages && !whole && !stream.reset_received) {
            stream.awaited = stream.inbox.taken() + stream.inbox.len() as u64;
            stream.wait_for_more()?;
        }
        let queue = if from_urgent { &mut stream.urgent } else { &mut stream.inbox };
        let (bytes, mark) = match receive.peek {
            true => (queue.peek(receive.max).to_vec().into(), Some(Mark::End)),
            false => queue.take(receive.max),
        };
        let truncated = messages && mark.is_none() && !bytes.is_empty();
        Ok(Reply::Received(Received { bytes, truncated, ..Default::default() }))
    }

    /// Returns credit for what was read, and answers the router's RST once nothing is unread.
    pub(crate) fn release_stream_bytes(&mut self, id: SocketId) {
        let Some(socket) = self.sockets.get_mut(&id) else { return };
        let State::Connected(stream) = &mut socket.state else { return };
        if socket.receive_shut {
            stream.inbox.clear();
        }
        let consumed = stream.inbox.taken().max(stream.awaited)
            + stream.urgent.taken()
            + stream.urgent.len() as u64;
        let frame = if stream.reset_sent {
            return;
        } else if stream.reset_received && stream.inbox.is_empty() {
            stream.reset_sent = true;
            self.streams.remove(&stream.path.id);
            StreamFrame::Reset(ResetCode::Closed)
        } else if consumed - stream.reported >= CREDIT_LUMP && !stream.reset_received {
            stream.reported = consumed;
            StreamFrame::Window { limit: consumed + u64::from(SOCKET_WINDOW) }
        } else {
            return;
        };
        self.out.push(Frame::Stream(stream.path.id, frame));
    }
}
