//! What stands between a router and a link to a peer.

use std::collections::VecDeque;
use std::time::Duration;

use crate::{
    Ending, Frame, FromLink, Goodbye, LinkError, Session, SessionEvent, ToLink, ToWire, WireEvent,
};

/// Runs a [`Session`], answers the frames that concern only the link, and closes it on a fault.
#[derive(Debug)]
pub struct Codec {
    session: Session,
    closed: bool,
    /// As last reported.
    window: usize,
    outputs: VecDeque<CodecOutput>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CodecOutput {
    Link(ToLink),
    Router(WireEvent),
}

impl Codec {
    pub fn new(session: Session) -> Self {
        Self { session, closed: false, window: 0, outputs: VecDeque::new() }
    }

    pub fn handle_router(&mut self, now: Duration, message: ToWire) {
        match message {
            _ if self.closed => {}
            ToWire::Close(reason) => self.say_goodbye(now, reason),
            ToWire::Send(frame) => {
                self.send(now, &frame).unwrap_or_else(|error| self.fail(now, error))
            }
        }
    }

    pub fn handle_link(&mut self, now: Duration, message: FromLink) {
        if !self.closed {
            self.receive(now, message).unwrap_or_else(|error| self.fail(now, error));
        }
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        self.session.poll_timeout().filter(|_| !self.closed)
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        if !self.closed {
            self.session.handle_timeout(now).unwrap_or_else(|error| self.fail(now, error));
            self.transmit(0);
        }
    }

    pub fn poll_output(&mut self) -> Option<CodecOutput> {
        self.outputs.pop_front()
    }

    /// Nothing will follow the outputs that are already queued.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    fn receive(&mut self, now: Duration, message: FromLink) -> Result<(), LinkError> {
        match message {
            FromLink::Opened => {}
            FromLink::Replaced => {
                self.tell_link(ToLink::Restart);
                self.session.resume()?;
            }
            FromLink::Probe(token) => self.send(now, &Frame::Ping(token))?,
            FromLink::Carrier(carrier) => self.session.spares.carrier = carrier,
            FromLink::Paced(window) => self.session.paced = window,
            FromLink::Report(event) => {
                if let WireEvent::Healthy { rtt, .. } = event {
                    self.session.spares.note_rtt(rtt);
                    self.session.loss.news().inspect(|loss| self.report(WireEvent::Loss(*loss)));
                }
                self.report(event)
            }
            FromLink::Received(channel, bytes) => self.session.receive(now, channel, bytes)?,
        }
        while let Some(event) = self.session.poll_event().filter(|_| !self.closed) {
            match event {
                SessionEvent::Established(agreement) => {
                    self.report(WireEvent::Established(agreement));
                }
                SessionEvent::Frame(Frame::Ping(token)) => self.send(now, &Frame::Pong(token))?,
                SessionEvent::Frame(Frame::Pong(token)) => self.tell_link(ToLink::Echo(token)),
                SessionEvent::Frame(Frame::GoAway(reason)) => {
                    self.tell_link(ToLink::Close);
                    self.report(WireEvent::Closed(Ending::Goodbye(reason)));
                }
                SessionEvent::Frame(frame) => self.report(WireEvent::Frame(frame)),
            }
        }
        self.report_progress();
        self.transmit(0);
        Ok(())
    }

    fn report_progress(&mut self) {
        let own = self.session.awaits_acks().then(|| self.session.unacked.window.bytes());
        let Some(window) = self.session.paced.or(own).filter(|_| !self.closed) else { return };
        if std::mem::replace(&mut self.window, window) != window {
            self.report(WireEvent::Window(window));
        }
        if let drained @ 1.. = std::mem::take(&mut self.session.unacked.drained) {
            self.report(WireEvent::Drained(drained));
        }
    }

    fn send(&mut self, now: Duration, frame: &Frame) -> Result<(), LinkError> {
        let receipt = if self.session.awaits_acks() { 0 } else { frame.weight() };
        self.session.send(now, frame)?;
        self.transmit(receipt);
        Ok(())
    }

    fn transmit(&mut self, mut receipt: usize) {
        while let Some((channel, bytes)) = self.session.poll_transmit() {
            self.tell_link(ToLink::Send { channel, bytes, receipt: std::mem::take(&mut receipt) });
        }
    }

    fn fail(&mut self, now: Duration, error: LinkError) {
        let incompatible = matches!(error, LinkError::Incompatible { .. });
        self.say_goodbye(
            now,
            if incompatible { Goodbye::Incompatible } else { Goodbye::Violation },
        );
        self.report(WireEvent::Closed(Ending::Fault(error)));
    }

    fn say_goodbye(&mut self, now: Duration, reason: Goodbye) {
        // With the counter used up there is no way left to say why.
        let _ = self.send(now, &Frame::GoAway(reason));
        self.tell_link(ToLink::Close);
        self.closed = true;
    }

    fn tell_link(&mut self, message: ToLink) {
        self.outputs.push_back(CodecOutput::Link(message));
    }

    fn report(&mut self, event: WireEvent) {
        self.closed |= matches!(event, WireEvent::Closed(_));
        self.outputs.push_back(CodecOutput::Router(event));
    }
}
