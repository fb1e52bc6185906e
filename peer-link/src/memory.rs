//! Both ends of a link in memory, on virtual time, with faults drawn from a seed.
//!
//! Each end runs the real [`Codec`] and [`Link`]; only the wire between them is made up.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use vln_protocol::{
    Channel, Codec, CodecOutput, Features, Frame, Route, Session, StreamFrame, StreamId, Terms,
    ToWire, WireEvent,
};

use crate::Link;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Near,
    Far,
}

/// What goes wrong on a [`MemoryLink`]. By default nothing does.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    /// Splits every DATA frame into pieces of 1 to this many bytes.
    pub split: Option<usize>,
    /// One way.
    pub delay: Duration,
    /// Extra delay, up to this. It reorders the unordered channel and bunches the reliable one.
    pub jitter: Duration,
    /// A lost reliable message arrives a round trip late, and holds up those behind it.
    pub loss: f64,
    /// The chance that an unordered message arrives twice.
    pub duplication: f64,
    /// Bytes a second each way, which brings back-pressure.
    pub bandwidth: Option<u32>,
    /// Holds WINDOW frames back for this long, so that senders run out of credit.
    pub credit_delay: Duration,
    /// Nothing arrives in this time. Reliable messages wait for its end.
    pub outage: Option<std::ops::Range<Duration>>,
    pub cut: Option<Cut>,
}

/// When the link breaks for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    At(Duration),
    /// As the first FIN is about to arrive.
    BeforeFin,
    /// As soon as the first FIN has arrived.
    AfterFin,
}

pub struct MemoryLink {
    pub faults: Faults,
    sides: [Side; 2],
    rng: ChaCha8Rng,
    sent: u64,
    events: VecDeque<(End, WireEvent)>,
}

struct Side {
    codec: Codec,
    link: Link,
    /// Messages on their way to this side, by arrival and then by order of sending.
    arriving: BTreeMap<(Duration, u64), (Channel, Bytes)>,
    last_reliable_arrival: Duration,
    busy_until: Option<Duration>,
    held_credit: VecDeque<(Duration, StreamId, StreamFrame)>,
}

impl MemoryLink {
    /// `terms` are the near end's.
    pub fn new(now: Duration, terms: Terms, faults: Faults, seed: u64) -> Self {
        let mirrored = Terms { local: terms.remote, remote: terms.local, ..terms };
        let sides = [terms, mirrored].map(|terms| {
            let mut link = Link::new(now);
            link.handle_route(now, Route::Direct);
            Side {
                codec: Codec::new(Session::new(terms, Features::ALL)),
                link,
                arriving: BTreeMap::new(),
                last_reliable_arrival: now,
                busy_until: None,
                held_credit: VecDeque::new(),
            }
        });
        let mut link = Self {
            faults,
            sides,
            rng: ChaCha8Rng::seed_from_u64(seed),
            sent: 0,
            events: VecDeque::new(),
        };
        link.handle_timeout(now);
        link
    }

    /// Takes what the router at `end` has for its peer.
    pub fn send(&mut self, now: Duration, end: End, message: ToWire) {
        let side = &mut self.sides[end as usize];
        match (message, self.faults.split) {
            (
                ToWire::Send(Frame::Stream(id, StreamFrame::Data { mut bytes, mark, starved })),
                Some(most),
            ) => {
                while !bytes.is_empty() {
                    let piece = bytes.split_to(self.rng.random_range(1..=most).min(bytes.len()));
                    let (mark, starved) =
                        if bytes.is_empty() { (mark, starved) } else { (None, false) };
                    let data = StreamFrame::Data { bytes: piece, mark, starved };
                    side.codec.handle_router(now, ToWire::Send(Frame::Stream(id, data)));
                }
            }
            (ToWire::Send(Frame::Stream(id, window @ StreamFrame::Window { .. })), _) => {
                side.held_credit.push_back((now + self.faults.credit_delay, id, window));
            }
            (message, _) => {
                if let ToWire::Send(Frame::Stream(id, StreamFrame::Reset(_))) = message {
                    side.held_credit.retain(|(_, held, _)| *held != id);
                }
                side.codec.handle_router(now, message);
            }
        }
        self.handle_timeout(now);
    }

    /// Gives both ends a new connection. Whatever was on its way over the old one is lost.
    pub fn replace(&mut self, now: Duration) {
        for side in &mut self.sides {
            side.arriving.clear();
            side.last_reliable_arrival = now;
            side.link.handle_replaced(now, Route::Direct);
        }
        self.handle_timeout(now);
    }

    /// The next event, and the end whose router is to hear it.
    pub fn poll_event(&mut self) -> Option<(End, WireEvent)> {
        self.events.pop_front()
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        let cut =
            self.faults.cut.and_then(|cut| if let Cut::At(at) = cut { Some(at) } else { None });
        let per_side = self.sides.iter().flat_map(|side| {
            let arrival = side.arriving.first_key_value().map(|((at, _), _)| *at);
            [
                arrival,
                side.busy_until,
                side.held_credit.front().map(|held| held.0),
                side.link.poll_timeout(),
                side.codec.poll_timeout(),
            ]
        });
        per_side.chain([cut]).flatten().min()
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        if matches!(self.faults.cut, Some(Cut::At(at)) if at <= now) {
            self.cut();
        }
        while self.step(now, End::Near) | self.step(now, End::Far) {}
    }

    /// Moves one side on by one message at most. Returns whether anything happened.
    fn step(&mut self, now: Duration, end: End) -> bool {
        let side = &mut self.sides[end as usize];
        side.link.handle_timeout(now);
        side.codec.handle_timeout(now);
        side.busy_until.take_if(|until| *until <= now);
        while let Some((_, id, window)) = side.held_credit.pop_front_if(|held| held.0 <= now) {
            side.codec.handle_router(now, ToWire::Send(Frame::Stream(id, window)));
        }
        let arrived = side
            .arriving
            .first_entry()
            .filter(|first| first.key().0 <= now)
            .map(|first| first.remove());
        let mut progressed =
            arrived.map(|(channel, bytes)| side.link.handle_message(now, channel, bytes)).is_some();
        while let Some(event) = side.link.poll_event() {
            side.codec.handle_link(now, event);
        }
        while let Some(output) = self.sides[end as usize].codec.poll_output() {
            progressed = true;
            match output {
                CodecOutput::Link(message) => {
                    self.sides[end as usize].link.handle_codec(now, message)
                }
                CodecOutput::Router(event) => self.deliver(end, event),
            }
        }
        for channel in [Channel::Unordered, Channel::Reliable] {
            let side = &mut self.sides[end as usize];
            if let Some(bytes) =
                side.busy_until.is_none().then(|| side.link.poll_transmit(now, channel)).flatten()
            {
                progressed = true;
                self.transmit(now, end, channel, bytes);
            }
        }
        progressed
    }

    fn deliver(&mut self, end: End, event: WireEvent) {
        let cut = self.faults.cut.filter(|_| {
            matches!(event, WireEvent::Frame(Frame::Stream(_, StreamFrame::Fin { .. })))
        });
        if cut != Some(Cut::BeforeFin) {
            self.events.push_back((end, event));
        }
        if matches!(cut, Some(Cut::BeforeFin | Cut::AfterFin)) {
            self.cut();
        }
    }

    fn cut(&mut self) {
        self.faults.cut = None;
        self.sides.iter_mut().for_each(|side| side.link.handle_closed());
    }

    fn transmit(&mut self, now: Duration, from: End, channel: Channel, bytes: Bytes) {
        let faults = &self.faults;
        let busy =
            faults.bandwidth.map(|rate| now + Duration::from_secs(bytes.len() as u64) / rate);
        self.sides[from as usize].busy_until = busy;
        let to = &mut self.sides[1 - from as usize];
        let copies = 1 + usize::from(
            channel == Channel::Unordered && self.rng.random_bool(faults.duplication),
        );
        for _ in 0..copies {
            let mut at =
                busy.unwrap_or(now) + faults.delay + faults.jitter.mul_f64(self.rng.random());
            let lost = self.rng.random_bool(faults.loss);
            let outage = faults.outage.as_ref().filter(|outage| outage.contains(&at));
            if channel == Channel::Reliable {
                at = outage.map_or(at, |outage| outage.end)
                    + if lost { 2 * faults.delay } else { Duration::ZERO };
                at = at.max(to.last_reliable_arrival);
                to.last_reliable_arrival = at;
            } else if lost || outage.is_some() {
                continue;
            }
            self.sent += 1;
            to.arriving.insert((at, self.sent), (channel, bytes.clone()));
        }
    }
}
