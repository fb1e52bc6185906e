//! The marshaler actor.

use std::collections::BTreeMap;

use actix::{Actor, Context, Handler, Message, Recipient, ResponseFuture};
use socket_switch::actor::ToSockets;
use socket_switch::{Answer, Event, Request, Token};
use tokio::sync::oneshot;

use crate::{Call, Effect, Guest, Marshaler, Outcome, Sockets};

/// Runs a [`Marshaler`] in front of a socket provider actor.
///
/// A [`Call`] sent here is answered when it returns or needs a callback, never with
/// [`Outcome::Parked`]. Stopping the actor is the process's exit.
pub struct MarshalerActor {
    marshaler: Marshaler,
    guest: Box<dyn Guest>,
    sockets: Mailed,
    effects: Recipient<Effect>,
    parked: BTreeMap<Token, (Call, oneshot::Sender<Outcome>)>,
}

/// See [`Marshaler::finish_callback`].
pub struct FinishCallback {
    pub thread: u64,
    pub result: u64,
}

/// Ends the process. Calls that are still parked are answered with `None`.
pub struct Exit;

struct Mailed(Recipient<ToSockets>);

impl MarshalerActor {
    pub fn new(
        marshaler: Marshaler,
        guest: impl Guest + 'static,
        sockets: Recipient<ToSockets>,
        effects: Recipient<Effect>,
    ) -> Self {
        Self {
            marshaler,
            guest: Box::new(guest),
            sockets: Mailed(sockets),
            effects,
            parked: BTreeMap::new(),
        }
    }

    fn run(&mut self, call: Call, caller: oneshot::Sender<Outcome>) {
        match self.marshaler.call(&mut self.sockets, &mut *self.guest, &call) {
            Outcome::Parked { token, .. } => drop(self.parked.insert(token, (call, caller))),
            outcome => drop(caller.send(outcome)),
        }
    }

    fn flush(&mut self) {
        while let Some(effect) = self.marshaler.poll_effect() {
            match effect {
                Effect::Wake { token, .. } => {
                    if let Some((call, caller)) = self.parked.remove(&token) {
                        self.run(call, caller);
                    }
                }
                effect => self.effects.do_send(effect),
            }
        }
    }
}

impl Actor for MarshalerActor {
    type Context = Context<Self>;

    fn stopped(&mut self, _: &mut Context<Self>) {
        self.sockets.0.do_send(ToSockets::Exit);
    }
}

impl Sockets for Mailed {
    fn submit(&mut self, token: Token, request: Request) -> Option<Answer> {
        self.0.do_send(ToSockets::Submit(token, request));
        None
    }

    fn cancel(&mut self, token: Token) {
        self.0.do_send(ToSockets::Cancel(token));
    }
}

impl Message for Call {
    type Result = Option<Outcome>;
}

vln_protocol::messages!(FinishCallback, Exit, Effect);

impl Handler<Call> for MarshalerActor {
    type Result = ResponseFuture<Option<Outcome>>;

    fn handle(&mut self, call: Call, _: &mut Context<Self>) -> Self::Result {
        let (caller, outcome) = oneshot::channel();
        self.run(call, caller);
        self.flush();
        Box::pin(async { outcome.await.ok() })
    }
}

impl Handler<FinishCallback> for MarshalerActor {
    type Result = ();

    fn handle(&mut self, message: FinishCallback, _: &mut Context<Self>) {
        self.marshaler.finish_callback(message.thread, message.result);
    }
}

impl Handler<Exit> for MarshalerActor {
    type Result = ();

    fn handle(&mut self, _: Exit, ctx: &mut Context<Self>) {
        actix::ActorContext::stop(ctx);
    }
}

impl Handler<Event> for MarshalerActor {
    type Result = ();

    fn handle(&mut self, event: Event, _: &mut Context<Self>) {
        self.marshaler.handle_event(&mut self.sockets, &mut *self.guest, event);
        self.flush();
    }
}
