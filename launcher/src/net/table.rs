//! A [`Switch`] behind a lock, so that a call which need not wait stays on its caller's thread.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll};

use actix::{Actor, Addr, Handler, Recipient};
use futures_util::FutureExt;
use lan_room::actor::{AttachProcess, Plug, Router};
use socket_switch::{
    Answer, Error, Event, Operation, Readiness, Request, SocketId, Switch, Token, Wait,
};
use tokio::sync::oneshot;
use vln_protocol::actor::{Clock, FromWire};
use vln_protocol::sync::lock;
use vln_protocol::{Ending, Goodbye, LinkId, ToWire, WireEvent};

use super::Sockets;

pub(super) struct Table {
    state: Mutex<State>,
    link: LinkId,
    router: Recipient<FromWire>,
    feeder: Addr<Feeder>,
}

struct State {
    switch: Switch,
    clock: Clock,
    last_token: u64,
    parked: BTreeMap<Token, oneshot::Sender<Answer>>,
    /// The member is gone. A game would wait on as on a dead network, but here every wait fails.
    detached: bool,
}

pub(super) enum Answering {
    Done(Option<Answer>),
    Parked(oneshot::Receiver<Answer>),
}

/// Brings the router's frames and the time, on the member's thread.
struct Feeder(Weak<Table>);

struct WatchDeadlines;

vln_protocol::messages!(WatchDeadlines);

impl Sockets {
    pub(crate) async fn start(router: Addr<Router>) -> Result<Self, crate::Error> {
        let (link, adapter) = router.send(AttachProcess).await?.ok_or(crate::Error::NoPlace)?;
        let switch = Switch::new(adapter).verbose(crate::is_verbose());
        let state = State {
            switch,
            clock: Clock::default(),
            last_token: 0,
            parked: BTreeMap::new(),
            detached: false,
        };
        let table = Arc::new_cyclic(|table| Table {
            state: state.into(),
            link,
            router: router.clone().recipient(),
            feeder: Feeder(table.clone()).start(),
        });
        router.do_send(Plug(link, table.feeder.clone().recipient()));
        Ok(Self(table))
    }
}

impl Table {
    pub(super) fn submit(&self, request: Request) -> Answering {
        self.with(|state| state.submit(request))
    }

    /// Never waits, not even for the router to pass on what the process sent to itself.
    pub(super) fn try_now(&self, socket: SocketId, operation: Operation) -> Answer {
        let answering = self.with(|state| {
            let answering = state.submit(Request::On(socket, operation, Wait::Never));
            state.switch.cancel(state.clock.now(), Token(state.last_token));
            answering
        });
        answering.now_or_never().expect("cancelling answers a request")
    }

    pub(super) fn ready(&self, socket: SocketId, interest: Readiness) -> Answering {
        self.with(|state| {
            // A loop that gives up waiting again and again must not fill the table.
            for (token, _) in state.parked.extract_if(.., |_, waiter| waiter.is_closed()) {
                state.switch.cancel(state.clock.now(), token);
            }
            state.submit(Request::Poll { interests: vec![(socket, interest)], timeout: None })
        })
    }

    pub(super) fn watch_deadlines(&self) {
        self.feeder.do_send(WatchDeadlines);
    }

    /// Frames leave under the lock, which keeps them in order.
    fn with<T>(&self, act: impl FnOnce(&mut State) -> T) -> T {
        let state = &mut *lock(&self.state);
        let result = act(state);
        while let Some(frame) = state.switch.poll_frame() {
            self.report(WireEvent::Frame(frame));
        }
        while let Some(event) = state.switch.poll_event() {
            if let Event::Completed(token, answer) = event
                && let Some(waiter) = state.parked.remove(&token)
            {
                let _ = waiter.send(answer);
            }
        }
        if state.detached {
            state.parked.clear();
        }
        result
    }

    fn report(&self, event: WireEvent) {
        self.router.do_send(FromWire { link: self.link, event });
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        self.report(WireEvent::Closed(Ending::Goodbye(Goodbye::Left)));
    }
}

impl State {
    fn submit(&mut self, request: Request) -> Answering {
        self.last_token += 1;
        let token = Token(self.last_token);
        if let Some(answer) = self.switch.submit(self.clock.now(), token, request) {
            return Answering::Done(Some(answer));
        }
        let (waiter, answer) = oneshot::channel();
        self.parked.insert(token, waiter);
        Answering::Parked(answer)
    }
}

impl Future for Answering {
    type Output = Answer;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Answer> {
        match self.get_mut() {
            Self::Done(answer) => answer.take().map_or(Poll::Pending, Poll::Ready),
            Self::Parked(answer) => {
                answer.poll_unpin(cx).map(|answer| answer.unwrap_or(Err(Error::NetworkDown)))
            }
        }
    }
}

impl Feeder {
    fn with(&self, act: impl FnOnce(&mut State)) {
        self.0.upgrade().inspect(|table| table.with(act));
    }

    fn detach(&self) {
        self.with(|state| {
            state.switch.handle_detached(state.clock.now());
            state.detached = true;
        });
    }

    fn tick(&mut self, ctx: &mut actix::Context<Self>) {
        self.with(|State { switch, clock, .. }| {
            switch.handle_timeout(clock.now());
            clock.wake_at(ctx, switch.poll_timeout(), Self::tick);
        });
    }
}

/// The member's thread may end with nothing said.
impl Drop for Feeder {
    fn drop(&mut self) {
        self.detach();
    }
}

impl Actor for Feeder {
    type Context = actix::Context<Self>;
}

impl Handler<WatchDeadlines> for Feeder {
    type Result = ();

    fn handle(&mut self, _: WatchDeadlines, ctx: &mut Self::Context) {
        self.tick(ctx);
    }
}

impl Handler<ToWire> for Feeder {
    type Result = ();

    fn handle(&mut self, message: ToWire, _: &mut Self::Context) {
        let (ToWire::Send(frame), Some(table)) = (message, self.0.upgrade()) else {
            return self.detach();
        };
        let weight = frame.weight();
        table.with(|state| state.switch.handle_frame(state.clock.now(), frame));
        if weight > 0 {
            table.report(WireEvent::Drained(weight));
        }
    }
}
