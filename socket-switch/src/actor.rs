//! The socket provider actor.

use actix::{Actor, ActorContext, Context, Handler, Recipient};
use vln_protocol::ToWire;
use vln_protocol::actor::{Clock, FromWire};
use vln_protocol::{Ending, Frame, Goodbye, LinkId, WireEvent};

use crate::{Event, Request, Switch, Token};

/// From a process to its sockets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ToSockets {
    /// Always answered by [`Event::Completed`], even if it did not have to wait.
    Submit(Token, Request),
    Cancel(Token),
    Exit,
}

vln_protocol::messages!(ToSockets, Event);

/// Runs a [`Switch`] for a process that lives in the same program as its router.
pub struct SocketProvider {
    switch: Switch,
    link: LinkId,
    router: Recipient<FromWire>,
    process: Recipient<Event>,
    clock: Clock,
}

impl SocketProvider {
    pub fn new(
        switch: Switch,
        link: LinkId,
        router: Recipient<FromWire>,
        process: Recipient<Event>,
    ) -> Self {
        Self { switch, link, router, process, clock: Clock::default() }
    }

    fn flush(&mut self, ctx: &mut Context<Self>) {
        while let Some(frame) = self.switch.poll_frame() {
            self.report(WireEvent::Frame(frame));
        }
        while let Some(event) = self.switch.poll_event() {
            self.process.do_send(event);
        }
        self.clock.wake_at(ctx, self.switch.poll_timeout(), |this, ctx| {
            this.switch.handle_timeout(this.clock.now());
            this.flush(ctx);
        });
    }

    fn report(&self, event: WireEvent) {
        self.router.do_send(FromWire { link: self.link, event });
    }

    fn handle_frame(&mut self, frame: Frame) {
        if frame.weight() > 0 {
            self.report(WireEvent::Drained(frame.weight()));
        }
        self.switch.handle_frame(self.clock.now(), frame);
    }
}

impl Actor for SocketProvider {
    type Context = Context<Self>;
}

impl Handler<ToSockets> for SocketProvider {
    type Result = ();

    fn handle(&mut self, message: ToSockets, ctx: &mut Context<Self>) {
        let now = self.clock.now();
        match message {
            ToSockets::Submit(token, request) => {
                if let Some(answer) = self.switch.submit(now, token, request) {
                    self.process.do_send(Event::Completed(token, answer));
                }
            }
            ToSockets::Cancel(token) => self.switch.cancel(now, token),
            ToSockets::Exit => {
                self.switch.exit(now);
                self.flush(ctx);
                self.report(WireEvent::Closed(Ending::Goodbye(Goodbye::Left)));
                return ctx.stop();
            }
        }
        self.flush(ctx);
    }
}

impl Handler<ToWire> for SocketProvider {
    type Result = ();

    fn handle(&mut self, message: ToWire, ctx: &mut Context<Self>) {
        match message {
            ToWire::Send(frame) => self.handle_frame(frame),
            ToWire::Close(_) => self.switch.handle_detached(self.clock.now()),
        }
        self.flush(ctx);
    }
}
