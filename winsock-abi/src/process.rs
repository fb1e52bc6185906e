//! A marshaler and its switch in one, for front ends that call without leaving their thread.

use std::net::SocketAddrV4;
use std::time::Duration;

use socket_switch::{Answer, Request, SocketId, Switch, Token};
use vln_protocol::{Frame, StreamId};

use crate::{Call, Config, Effect, Guest, Marshaler, Outcome, Sockets};

/// One guest process's Winsock.
///
/// After each call, first send every [`poll_frame`](Self::poll_frame) to the member's router, then
/// deliver every [`poll_effect`](Self::poll_effect), and only then let the guest go on.
pub struct Process {
    marshaler: Marshaler,
    switch: Switch,
}

struct AtHand<'a> {
    switch: &'a mut Switch,
    now: Duration,
}

impl Process {
    pub fn new(config: Config) -> Self {
        let switch = Switch::new(config.adapter.clone()).verbose(config.verbose);
        Self { marshaler: Marshaler::new(config), switch }
    }

    /// See [`Marshaler::call`].
    pub fn call(&mut self, now: Duration, guest: &mut dyn Guest, call: &Call) -> Outcome {
        self.with(now, guest, |marshaler, sockets, guest| marshaler.call(sockets, guest, call))
    }

    /// Reaches the marshaler's other operations.
    pub fn with<T>(
        &mut self,
        now: Duration,
        guest: &mut dyn Guest,
        act: impl FnOnce(&mut Marshaler, &mut dyn Sockets, &mut dyn Guest) -> T,
    ) -> T {
        let result = act(&mut self.marshaler, &mut AtHand { switch: &mut self.switch, now }, guest);
        self.deliver(now, guest);
        result
    }

    pub fn handle_frame(&mut self, now: Duration, guest: &mut dyn Guest, frame: Frame) {
        self.switch.handle_frame(now, frame);
        self.deliver(now, guest);
    }

    /// See [`Switch::handle_detached`].
    pub fn handle_detached(&mut self, now: Duration, guest: &mut dyn Guest) {
        self.switch.handle_detached(now);
        self.deliver(now, guest);
    }

    pub fn handle_timeout(&mut self, now: Duration, guest: &mut dyn Guest) {
        self.switch.handle_timeout(now);
        self.deliver(now, guest);
    }

    /// See [`Switch::exit`]. Parked calls wake, and fail if they are repeated.
    pub fn exit(&mut self, now: Duration, guest: &mut dyn Guest) {
        self.switch.exit(now);
        self.deliver(now, guest);
    }

    /// When [`handle_timeout`](Self::handle_timeout) is next due.
    pub fn poll_timeout(&self) -> Option<Duration> {
        self.switch.poll_timeout()
    }

    pub fn poll_frame(&mut self) -> Option<Frame> {
        self.switch.poll_frame()
    }

    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.marshaler.poll_effect()
    }

    fn deliver(&mut self, now: Duration, guest: &mut dyn Guest) {
        while let Some(event) = self.switch.poll_event() {
            self.marshaler.handle_event(
                &mut AtHand { switch: &mut self.switch, now },
                guest,
                event,
            );
        }
    }
}

impl Sockets for AtHand<'_> {
    fn submit(&mut self, token: Token, request: Request) -> Option<Answer> {
        self.switch.submit(self.now, token, request)
    }

    fn cancel(&mut self, token: Token) {
        self.switch.cancel(self.now, token);
    }

    fn deadline(&self, token: Token) -> Option<Duration> {
        self.switch.deadline(token)
    }

    fn is_blocked(&self, token: Token) -> bool {
        self.switch.is_blocked(token)
    }

    fn stream_of(&self, socket: SocketId) -> Option<(StreamId, SocketAddrV4)> {
        self.switch.stream_of(socket)
    }
}
