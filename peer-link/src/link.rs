//! One end of a link: its queues, its round trip, and when to give up on the peer.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use vln_protocol::{Channel, Ending, FromLink, Route, ToLink, WireEvent};

use crate::backlog::{Backlog, Waiting};

/// Time for signaling and for finding a path.
pub const OPEN_TIMEOUT: Duration = Duration::from_secs(20);

/// Silence after which new streams are refused and the player is told.
pub const STALL: Duration = Duration::from_secs(4);

/// Silence after which the link is lost: an outage of 30 s, and time to make a new connection.
pub const GIVE_UP: Duration = Duration::from_secs(36);

const PROBE_INTERVAL: Duration = Duration::from_secs(1);

/// Time for the last frames to leave a closing link.
const LINGER: Duration = Duration::from_secs(1);

/// The router limits DATA itself. Only a peer that provokes answers and reads none gets this far.
const MAX_RELIABLE: usize = 4 * 1024 * 1024;

/// Unordered messages beyond this size or age are dropped, oldest first.
const MAX_UNORDERED: usize = 1024 * 1024;
const STALE: Duration = Duration::from_millis(500);

/// The link's core. Drain [`poll_event`](Self::poll_event) after each call, and take from
/// [`poll_transmit`](Self::poll_transmit) whenever the transport has room.
pub struct Link {
    state: State,
    reliable: Backlog,
    unordered: Backlog,
    /// Replacements that the codec has yet to answer.
    restarts_due: u32,
    route: Route,
    rtt: Option<Duration>,
    /// The token of the first probe made for the transport in use.
    first_probe: u64,
    events: VecDeque<FromLink>,
}

/// For whoever can find the link a better connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Opening,
    Up(Route),
    Stalled,
    /// It ended without either side meaning it to.
    Lost,
    Closed,
}

#[derive(Clone, Copy)]
enum State {
    Opening { deadline: Duration },
    Open { heard: Duration, next_probe: Duration, stalled: bool },
    Closing { deadline: Duration },
    Closed,
    Lost,
}

impl Link {
    pub fn new(now: Duration) -> Self {
        Self {
            state: State::Opening { deadline: now + OPEN_TIMEOUT },
            reliable: Backlog::default(),
            unordered: Backlog::default(),
            restarts_due: 0,
            route: Route::Direct,
            rtt: None,
            first_probe: 0,
            events: VecDeque::new(),
        }
    }

    /// The transport is up, or has changed its path.
    pub fn handle_route(&mut self, now: Duration, route: Route) {
        self.route = route;
        if let State::Opening { .. } = self.state {
            self.state = State::Open { heard: now, next_probe: now, stalled: false };
            self.events.push_back(FromLink::Opened);
            self.handle_timeout(now);
        }
    }

    pub fn handle_message(&mut self, now: Duration, channel: Channel, bytes: Bytes) {
        if let State::Open { heard, .. } = &mut self.state {
            *heard = now;
            self.events.push_back(FromLink::Received(channel, bytes));
        }
    }

    /// A new transport is up in place of the old one, whose messages must no longer be passed in.
    pub fn handle_replaced(&mut self, now: Duration, route: Route) {
        let State::Open { heard, next_probe, .. } = &mut self.state else {
            return self.handle_route(now, route);
        };
        (*heard, *next_probe, self.route, self.rtt) = (now, now, route, None);
        self.first_probe = token_at(now);
        self.restarts_due += 1;
        while self.poll_transmit(now, Channel::Reliable).is_some() {}
        self.events.push_back(FromLink::Replaced);
        self.handle_timeout(now);
    }

    /// The link cannot go on.
    pub fn handle_closed(&mut self) {
        let ending = match self.state {
            State::Opening { .. } => Ending::NoPath,
            State::Open { .. } => Ending::Lost,
            State::Closing { .. } => return self.state = State::Closed,
            State::Closed | State::Lost => return,
        };
        self.state = State::Lost;
        self.report(WireEvent::Closed(ending));
    }

    pub fn health(&self) -> Health {
        match self.state {
            State::Opening { .. } => Health::Opening,
            State::Open { stalled: true, .. } => Health::Stalled,
            State::Open { .. } => Health::Up(self.route),
            State::Closing { .. } | State::Closed => Health::Closed,
            State::Lost => Health::Lost,
        }
    }

    pub fn handle_codec(&mut self, now: Duration, message: ToLink) {
        match (message, self.state) {
            (_, State::Closed | State::Lost) => {}
            (ToLink::Restart, _) => self.restarts_due = self.restarts_due.saturating_sub(1),
            // The codec will send it again, in its place.
            (ToLink::Send { channel: Channel::Reliable, receipt, .. }, _)
                if self.restarts_due > 0 =>
            {
                self.report(WireEvent::Drained(receipt));
            }
            (ToLink::Send { channel: Channel::Reliable, bytes, receipt }, _) => {
                self.reliable.push(Waiting { bytes, receipt, since: now });
                if self.reliable.cost() > MAX_RELIABLE {
                    self.handle_closed();
                }
            }
            (ToLink::Send { channel: Channel::Unordered, bytes, receipt }, _) => {
                self.unordered.push(Waiting { bytes, receipt, since: now });
                while self.unordered.cost() > MAX_UNORDERED {
                    self.unordered.pop();
                }
            }
            // It was sent again after an outage, and says nothing of the new path.
            (ToLink::Echo(token), _) if token < self.first_probe => {}
            (ToLink::Echo(token), _) => self.measure(now, token),
            (ToLink::Close, State::Open { .. }) => {
                self.state = State::Closing { deadline: now + LINGER }
            }
            (ToLink::Close, _) => self.state = State::Closed,
        }
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        match &mut self.state {
            State::Opening { deadline } | State::Closing { deadline } if *deadline <= now => {
                self.handle_closed()
            }
            State::Open { heard, .. } if *heard + GIVE_UP <= now => self.handle_closed(),
            State::Open { heard, next_probe, stalled } => {
                if *next_probe <= now {
                    *next_probe = now + PROBE_INTERVAL;
                    self.events.push_back(FromLink::Probe(token_at(now)));
                }
                if *heard + STALL <= now && !std::mem::replace(stalled, true) {
                    self.report(WireEvent::Stalled);
                }
            }
            _ => {}
        }
    }

    /// When [`handle_timeout`](Self::handle_timeout) is next due.
    pub fn poll_timeout(&self) -> Option<Duration> {
        match self.state {
            State::Opening { deadline } | State::Closing { deadline } => Some(deadline),
            State::Open { next_probe, .. } => Some(next_probe),
            State::Closed | State::Lost => None,
        }
    }

    pub fn poll_event(&mut self) -> Option<FromLink> {
        self.events.pop_front()
    }

    pub fn poll_transmit(&mut self, now: Duration, channel: Channel) -> Option<Bytes> {
        let waiting = match (self.state, channel) {
            (State::Opening { .. } | State::Closed | State::Lost, _) => None,
            (_, Channel::Reliable) => self.reliable.pop(),
            (_, Channel::Unordered) => std::iter::from_fn(|| self.unordered.pop())
                .find(|waiting| now - waiting.since <= STALE),
        }?;
        if waiting.receipt > 0 {
            self.report(WireEvent::Drained(waiting.receipt));
        }
        Some(waiting.bytes)
    }

    /// The transport should finish sending what it has taken, and close.
    pub fn is_finished(&self) -> bool {
        match self.state {
            State::Closing { .. } => self.reliable.cost() == 0,
            state => matches!(state, State::Closed | State::Lost),
        }
    }

    fn measure(&mut self, now: Duration, token: u64) {
        let State::Open { stalled, .. } = &mut self.state else { return };
        let Some(sample) = now.checked_sub(Duration::from_micros(token)) else { return };
        *stalled = false;
        // A probe that sat out an outage measures the outage, not the path.
        let rtt = match self.rtt {
            Some(rtt) if sample > rtt + PROBE_INTERVAL => rtt + rtt / 8,
            Some(rtt) => (rtt * 3 + sample) / 4,
            None => sample,
        };
        self.rtt = Some(rtt);
        self.report(WireEvent::Healthy { route: self.route, rtt });
    }

    fn report(&mut self, event: WireEvent) {
        self.events.push_back(FromLink::Report(event));
    }
}

fn token_at(now: Duration) -> u64 {
    now.as_micros() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open() -> Link {
        let mut link = Link::new(Duration::ZERO);
        link.handle_route(Duration::ZERO, Route::Relayed);
        link
    }

    fn reports(link: &mut Link) -> Vec<WireEvent> {
        let report = |event| if let FromLink::Report(event) = event { Some(event) } else { None };
        std::iter::from_fn(|| link.poll_event()).filter_map(report).collect()
    }

    fn send(link: &mut Link, channel: Channel, len: usize) {
        link.handle_codec(
            Duration::ZERO,
            ToLink::Send { channel, bytes: vec![0; len].into(), receipt: 0 },
        );
    }

    #[test]
    fn silence_stalls_the_link_and_then_loses_it() {
        let (mut link, mut seen) = (open(), Vec::new());
        while let Some(now) = link.poll_timeout() {
            link.handle_timeout(now);
            seen.extend(reports(&mut link).into_iter().map(|event| (now, event)));
        }
        assert_eq!(seen, [(STALL, WireEvent::Stalled), (GIVE_UP, WireEvent::Closed(Ending::Lost))]);
    }

    #[test]
    fn an_echo_gives_the_round_trip_unless_it_is_from_the_future() {
        let (mut link, rtt) = (open(), Duration::from_millis(40));
        link.handle_codec(rtt, ToLink::Echo(u64::MAX));
        link.handle_codec(rtt, ToLink::Echo(0));
        assert_eq!(reports(&mut link), [WireEvent::Healthy { route: Route::Relayed, rtt }]);
    }

    #[test]
    fn the_round_trip_of_a_new_transport_leaves_out_the_outage() {
        let (mut link, outage, rtt) = (open(), Duration::from_secs(15), Duration::from_millis(40));
        link.handle_replaced(outage, Route::Direct);
        link.handle_codec(outage + rtt, ToLink::Echo(0));
        link.handle_codec(outage + rtt, ToLink::Echo(token_at(outage)));
        assert_eq!(reports(&mut link), [WireEvent::Healthy { route: Route::Direct, rtt }]);
    }

    #[test]
    fn unordered_messages_are_bounded_in_size_and_age() {
        let mut link = open();
        (0..2000).for_each(|_| send(&mut link, Channel::Unordered, 960));
        assert_eq!(
            std::iter::from_fn(|| link.poll_transmit(STALE, Channel::Unordered)).count(),
            1024
        );
        send(&mut link, Channel::Unordered, 1);
        assert_eq!(link.poll_transmit(2 * STALE, Channel::Unordered), None);
    }

    #[test]
    fn a_peer_that_never_reads_loses_its_link() {
        let mut link = open();
        (0..50_000).for_each(|_| send(&mut link, Channel::Reliable, 32));
        assert_eq!(reports(&mut link), [WireEvent::Closed(Ending::Lost)]);
    }
}
