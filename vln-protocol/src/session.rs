//! One link between two members: HELLO, counters, and which frame goes on which channel.

use std::collections::VecDeque;
use std::net::Ipv4Addr;
use std::time::Duration;

use bytes::Bytes;

use crate::counter::{Counter, ReplayWindow};
use crate::limits::{MAX_PAYLOAD, PEER_STREAMS};
use crate::loss::Loss;
use crate::spares::Spares;
use crate::unacked::Unacked;
use crate::wire::{self, Header, VERSION, kind};
use crate::{Features, Frame, Hello, LinkError, Malformed, Mismatch, PlayerId, RoomId, pieces};

/// Unordered messages kept while the HELLO that they overtook is still on its way.
const MAX_EARLY: usize = 64;

/// Delivered bytes after which an ACK goes out. One also answers each PING.
const ACK_EVERY: usize = 2 * 1024;

/// On a paced link an ACK only frees memory.
const PACED_ACK_EVERY: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Reliable,
    Unordered,
}

/// What signaling settled about a link. The other side's HELLO must say the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terms {
    pub room: RoomId,
    pub epoch: u32,
    pub local: Seat,
    pub remote: Seat,
}

/// A player and the address they hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat {
    pub player: PlayerId,
    pub address: Ipv4Addr,
}

/// What both HELLOs allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Agreement {
    pub features: Features,
    pub max_payload: usize,
    pub max_streams: u16,
}

impl Agreement {
    /// What two ends of this version agree on.
    pub const FULL: Self =
        Self { features: Features::ALL, max_payload: MAX_PAYLOAD, max_streams: PEER_STREAMS };
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SessionEvent {
    Established(Agreement),
    Frame(Frame),
}

/// The codec's core. After any error, close the link.
#[derive(Debug)]
pub struct Session {
    terms: Terms,
    offered: Features,
    agreement: Option<Agreement>,
    sent_reliable: Counter,
    sent_unordered: Counter,
    received_reliable: Counter,
    /// Runs ahead of `received_reliable` when spare copies arrive first.
    delivered: Counter,
    received_unordered: ReplayWindow,
    pub(crate) loss: Loss,
    pub(crate) unacked: Unacked,
    pub(crate) spares: Spares,
    /// See [`FromLink::Paced`](crate::FromLink::Paced).
    pub(crate) paced: Option<usize>,
    owed_ack: usize,
    /// The connection is new, so the peer starts again from the last frame that it knows we have.
    rewinding: bool,
    joiner: pieces::Joiner,
    early: Vec<Bytes>,
    transmits: VecDeque<(Channel, Bytes)>,
    events: VecDeque<SessionEvent>,
}

impl Session {
    /// Starts a session whose first transmit is its HELLO.
    pub fn new(terms: Terms, offered: Features) -> Self {
        let mut session = Self {
            terms,
            offered,
            agreement: None,
            sent_reliable: Counter::default(),
            sent_unordered: Counter::default(),
            received_reliable: Counter::default(),
            delivered: Counter::default(),
            received_unordered: ReplayWindow::default(),
            loss: Loss::default(),
            unacked: Unacked::default(),
            spares: Spares::default(),
            paced: None,
            owed_ack: 0,
            rewinding: false,
            joiner: pieces::Joiner::default(),
            early: Vec::new(),
            transmits: VecDeque::new(),
            events: VecDeque::new(),
        };
        let hello = Frame::Hello(Hello {
            oldest_version: VERSION,
            newest_version: VERSION,
            features: offered,
            room: terms.room,
            epoch: terms.epoch,
            player: terms.local.player,
            address: terms.local.address,
            your_address: terms.remote.address,
            max_payload: MAX_PAYLOAD as u32,
            max_streams: PEER_STREAMS,
        });
        session.transmit(Duration::ZERO, Channel::Reliable, &hello).expect("the counter is new");
        session
    }

    /// Queues a frame for [`poll_transmit`](Self::poll_transmit).
    ///
    /// A datagram or spare copy that the peer has not agreed to is dropped, as a network may.
    pub fn send(&mut self, now: Duration, frame: &Frame) -> Result<(), LinkError> {
        match frame {
            Frame::Datagram(datagram) if self.uses(Features::DATAGRAMS) => {
                pieces::cut(now, self.sent_unordered.peek() as u32, datagram).try_for_each(
                    |piece| self.transmit(now, Channel::Unordered, &Frame::Piece(piece)),
                )
            }
            Frame::Spare(_) if self.uses(Features::SPARE_COPIES) => {
                self.transmit(now, Channel::Unordered, frame)
            }
            Frame::Datagram(_) | Frame::Spare(_) => Ok(()),
            Frame::Hello(_) | Frame::Piece(_) | Frame::Ack(_) | Frame::Control(_) => {
                Err(LinkError::OutOfPlace)
            }
            _ => {
                self.transmit(now, Channel::Reliable, frame)?;
                if let Some((_, bytes)) =
                    self.transmits.back().filter(|_| self.uses(Features::SPARE_COPIES))
                {
                    self.spares.note_sent(now, bytes);
                }
                Ok(())
            }
        }
    }

    /// When [`handle_timeout`](Self::handle_timeout) next has spare copies to queue.
    pub fn poll_timeout(&self) -> Option<Duration> {
        self.spares.due()
    }

    pub fn handle_timeout(&mut self, now: Duration) -> Result<(), LinkError> {
        self.spares.take(now).map_or(Ok(()), |frames| self.send(now, &Frame::Spare(frames)))
    }

    /// Takes in one message of the link; what it yields is in [`poll_event`](Self::poll_event).
    pub fn receive(&mut self, now: Duration, on: Channel, bytes: Bytes) -> Result<(), LinkError> {
        let header = Header::parse(&bytes, self.max_payload())?;
        if on == Channel::Unordered {
            return self.receive_unordered(now, &header, bytes);
        }
        if std::mem::take(&mut self.rewinding) {
            self.received_reliable = Counter::at(header.counter.min(self.delivered.peek()));
        }
        self.received_reliable.expect(header.counter)?;
        self.deliver(now, &header, bytes)
    }

    /// Goes on over a new connection, by queueing again whatever the peer may have missed.
    pub fn resume(&mut self) -> Result<(), LinkError> {
        if !self.keeps_frames() {
            return Err(LinkError::OutOfPlace);
        }
        (self.rewinding, self.unacked.window) = (true, Default::default());
        self.transmits = self.unacked.frames().map(|bytes| (Channel::Reliable, bytes)).collect();
        Ok(())
    }

    pub fn poll_transmit(&mut self) -> Option<(Channel, Bytes)> {
        self.transmits.pop_front()
    }

    pub fn poll_event(&mut self) -> Option<SessionEvent> {
        self.events.pop_front()
    }

    fn transmit(&mut self, now: Duration, on: Channel, frame: &Frame) -> Result<(), LinkError> {
        let counter = match on {
            Channel::Reliable => self.sent_reliable.take()?,
            Channel::Unordered => self.sent_unordered.take()?,
        };
        let bytes = wire::encode(frame, counter);
        if on == Channel::Reliable && self.keeps_frames() {
            let weight = if self.awaits_acks() { frame.weight() } else { 0 };
            self.unacked.push(now, bytes.clone(), weight)?;
        }
        self.transmits.push_back((on, bytes));
        Ok(())
    }

    fn receive_unordered(
        &mut self,
        now: Duration,
        header: &Header,
        bytes: Bytes,
    ) -> Result<(), LinkError> {
        if self.agreement.is_none() {
            if self.early.len() < MAX_EARLY {
                self.early.push(bytes);
            }
            return Ok(());
        }
        if header.counter == u64::MAX {
            return Err(LinkError::CounterExhausted);
        }
        if !self.received_unordered.admit(header.counter) {
            return Ok(());
        }
        self.loss.note(header.counter);
        match wire::decode(bytes, self.max_payload())?.1 {
            Frame::Piece(piece) if self.uses(Features::DATAGRAMS) => {
                let whole = self.joiner.add(now, piece).map(Frame::Datagram);
                self.events.extend(whole.map(SessionEvent::Frame));
            }
            Frame::Ack(next) if self.uses(Features::RESUMING) => {
                self.unacked.acknowledge(now, next)?
            }
            Frame::Spare(mut frames) if self.uses(Features::SPARE_COPIES) => {
                while !frames.is_empty() {
                    let header = Header::parse(&frames, self.max_payload())?;
                    if header.frame_len() > frames.len() {
                        return Err(Malformed::Length.into());
                    }
                    self.deliver(now, &header, frames.split_to(header.frame_len()))?;
                }
            }
            _ => return Err(LinkError::OutOfPlace),
        }
        Ok(())
    }

    /// Delivers a reliable frame if it is the next one, whichever channel brought it.
    fn deliver(&mut self, now: Duration, header: &Header, bytes: Bytes) -> Result<(), LinkError> {
        if header.counter != self.delivered.peek() {
            return Ok(());
        }
        self.delivered.take()?;
        if matches!(
            header.kind,
            kind::PIECE | kind::SPARE | kind::ACK | kind::DATAGRAM | kind::CONTROL
        ) {
            return Err(LinkError::OutOfPlace);
        }
        self.owed_ack += bytes.len();
        let every = if self.paced.is_some() { PACED_ACK_EVERY } else { ACK_EVERY };
        if (self.owed_ack >= every || header.kind == kind::PING) && self.uses(Features::RESUMING) {
            self.owed_ack = 0;
            self.transmit(now, Channel::Unordered, &Frame::Ack(self.delivered.peek()))?;
        }
        match (wire::decode(bytes, self.max_payload())?.1, self.agreement) {
            (Frame::Hello(hello), None) => self.establish(now, &hello),
            (Frame::Hello(_), Some(_)) | (_, None) => Err(LinkError::OutOfPlace),
            (frame, Some(_)) => {
                self.events.push_back(SessionEvent::Frame(frame));
                Ok(())
            }
        }
    }

    fn establish(&mut self, now: Duration, hello: &Hello) -> Result<(), LinkError> {
        let (oldest, newest) = (hello.oldest_version, hello.newest_version);
        if !(oldest..=newest).contains(&VERSION) {
            return Err(LinkError::Incompatible { oldest, newest });
        }
        let Terms { room, epoch, local, remote } = self.terms;
        for (agrees, mismatch) in [
            (hello.room == room, Mismatch::Room),
            (hello.epoch == epoch, Mismatch::Epoch),
            (hello.address == remote.address, Mismatch::Address),
            (hello.your_address == local.address, Mismatch::Address),
            (hello.player == remote.player, Mismatch::Player),
        ] {
            if !agrees {
                return Err(mismatch.into());
            }
        }
        let agreement = Agreement {
            features: Features(hello.features.0 & self.offered.0),
            max_payload: MAX_PAYLOAD.min(hello.max_payload as usize),
            max_streams: PEER_STREAMS.min(hello.max_streams),
        };
        self.agreement = Some(agreement);
        self.events.push_back(SessionEvent::Established(agreement));
        std::mem::take(&mut self.early)
            .into_iter()
            .try_for_each(|bytes| self.receive(now, Channel::Unordered, bytes))
    }

    /// Frames count as drained only once the peer has acknowledged them.
    pub(crate) fn awaits_acks(&self) -> bool {
        (self.paced.is_none() || self.unacked.is_half_full()) && self.uses(Features::RESUMING)
    }

    fn keeps_frames(&self) -> bool {
        self.agreement.is_none() || self.uses(Features::RESUMING)
    }

    fn uses(&self, feature: Features) -> bool {
        self.agreement.is_some_and(|agreement| agreement.features.contains(feature))
    }

    fn max_payload(&self) -> usize {
        self.agreement.map_or(MAX_PAYLOAD, |agreement| agreement.max_payload)
    }
}
