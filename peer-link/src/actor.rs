//! The link actor.

use std::sync::Arc;

use actix::{
    Actor, ActorContext, ActorFutureExt, Addr, AsyncContext, Context, Handler, Recipient,
    SpawnHandle, WrapFuture,
};
use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::watch;
use vln_protocol::actor::Clock;
use vln_protocol::time::timeout;
use vln_protocol::{Carrier, Channel, FromLink, Route, ToLink};

use crate::{Health, Link, OPEN_TIMEOUT};

/// Whatever really carries a link's messages.
#[async_trait]
pub trait Transport: Send + Sync {
    /// Waits until messages can flow. `None` if they never will.
    async fn opened(&self) -> Option<Route>;

    /// The route now, which may differ from the first.
    async fn route(&self) -> Option<Route>;

    async fn carrier(&self) -> Carrier {
        Carrier::Sctp
    }

    /// See [`FromLink::Paced`].
    fn window(&self) -> Option<usize> {
        None
    }

    /// `None` once the channel has ended.
    async fn receive(&self, channel: Channel) -> Option<Bytes>;

    /// Waits while the channel's buffer is full. A failure shows as silence.
    async fn send(&self, channel: Channel, bytes: Bytes);

    /// Gives what was sent a moment to arrive, then closes.
    async fn close(&self);
}

/// Moves the link to this transport as soon as it opens. Until then the old one stays in use.
pub struct Replace(pub Arc<dyn Transport>);

/// Runs a [`Link`] over a [`Transport`], for the codec actor above it.
pub struct LinkActor {
    link: Link,
    current: Option<Arc<dyn Transport>>,
    /// A transport that has not opened yet, and the task that waits for it.
    next: Option<(Arc<dyn Transport>, SpawnHandle)>,
    first: Option<Arc<dyn Transport>>,
    /// Counts transports, so that a replaced one is no longer heard.
    generation: u64,
    codec: Recipient<FromLink>,
    sending: [Option<SpawnHandle>; 2],
    /// As last told to the codec.
    window: Option<usize>,
    closing: bool,
    clock: Clock,
    health: watch::Sender<Health>,
}

struct Heard {
    generation: u64,
    channel: Channel,
    bytes: Bytes,
}

vln_protocol::messages!(Heard, Replace);

impl LinkActor {
    pub fn new(transport: Arc<dyn Transport>, codec: Recipient<FromLink>) -> Self {
        let clock = Clock::default();
        Self {
            link: Link::new(clock.now()),
            current: None,
            next: None,
            first: Some(transport),
            generation: 0,
            codec,
            sending: [None; 2],
            window: None,
            closing: false,
            clock,
            health: watch::Sender::new(Health::Opening),
        }
    }

    /// The channel closes once the actor has stopped and its transport is closed.
    pub fn health(&self) -> watch::Receiver<Health> {
        self.health.subscribe()
    }

    fn await_opening(&mut self, transport: Arc<dyn Transport>, ctx: &mut Context<Self>) {
        self.abandon_next(ctx);
        let opening = transport.clone();
        let opened = async move { timeout(OPEN_TIMEOUT, opening.opened()).await.ok().flatten() };
        let task = ctx.spawn(opened.into_actor(self).map(|route, this, ctx| {
            match (this.next.take(), route) {
                (Some((transport, _)), Some(route)) => this.adopt(transport, route, ctx),
                (failed, _) => failed.into_iter().for_each(|(transport, _)| discard(transport)),
            }
            if this.current.is_none() {
                this.link.handle_closed();
            }
            this.flush(ctx);
        }));
        self.next = Some((transport, task));
    }

    fn abandon_next(&mut self, ctx: &mut Context<Self>) {
        if let Some((transport, task)) = self.next.take() {
            ctx.cancel_future(task);
            discard(transport);
        }
    }

    fn adopt(&mut self, transport: Arc<dyn Transport>, route: Route, ctx: &mut Context<Self>) {
        self.generation += 1;
        for channel in [Channel::Reliable, Channel::Unordered] {
            self.sending[channel as usize].take().map(|send| ctx.cancel_future(send));
            actix::spawn(listen(transport.clone(), self.generation, channel, ctx.address()));
        }
        self.current.replace(transport).into_iter().for_each(discard);
        self.link.handle_replaced(self.clock.now(), route);
    }

    fn flush(&mut self, ctx: &mut Context<Self>) {
        for channel in [Channel::Reliable, Channel::Unordered] {
            self.transmit(channel, ctx);
        }
        // Rounded, since it changes with every acknowledgement.
        let window = self.current.as_ref().and_then(|transport| transport.window());
        let window = window.map(|bytes| 1 << bytes.max(1).ilog2());
        if std::mem::replace(&mut self.window, window) != window {
            self.codec.do_send(FromLink::Paced(window));
        }
        while let Some(event) = self.link.poll_event() {
            if let FromLink::Probe(_) = event {
                self.check_route(ctx);
            }
            self.codec.do_send(event);
        }
        let health = self.link.health();
        self.health.send_if_modified(|old| std::mem::replace(old, health) != health);
        self.clock.wake_at(ctx, self.link.poll_timeout(), |this, ctx| {
            this.link.handle_timeout(this.clock.now());
            this.flush(ctx);
        });
        let waiting = self.sending[Channel::Reliable as usize].is_some()
            && self.link.poll_timeout().is_some();
        if self.link.is_finished() && !waiting && !std::mem::replace(&mut self.closing, true) {
            self.abandon_next(ctx);
            let transport = self.current.take();
            let closed = async move {
                if let Some(transport) = transport {
                    transport.close().await;
                }
            };
            ctx.spawn(closed.into_actor(self).map(|(), _, ctx| ctx.stop()));
        }
    }

    fn transmit(&mut self, channel: Channel, ctx: &mut Context<Self>) {
        let Some(transport) =
            self.current.as_ref().filter(|_| self.sending[channel as usize].is_none())
        else {
            return;
        };
        let Some(bytes) = self.link.poll_transmit(self.clock.now(), channel) else { return };
        let transport = transport.clone();
        let sent = async move { transport.send(channel, bytes).await };
        self.sending[channel as usize] =
            Some(ctx.spawn(sent.into_actor(self).map(move |(), this, ctx| {
                this.sending[channel as usize] = None;
                this.flush(ctx);
            })));
    }

    fn check_route(&mut self, ctx: &mut Context<Self>) {
        let (Some(transport), generation) = (self.current.clone(), self.generation) else { return };
        ctx.spawn(
            async move { (transport.route().await, transport.carrier().await) }
                .into_actor(self)
                .map(move |(route, carrier), this, _| {
                    if let Some(route) = route.filter(|_| generation == this.generation) {
                        this.codec.do_send(FromLink::Carrier(carrier));
                        this.link.handle_route(this.clock.now(), route);
                    }
                }),
        );
    }
}

fn discard(transport: Arc<dyn Transport>) {
    actix::spawn(async move { transport.close().await });
}

/// Waits for each message to be handled, since a mailbox does not bound memory.
///
/// The end of a transport is only silence: the peer may have moved to a new one a moment sooner.
async fn listen(
    transport: Arc<dyn Transport>,
    generation: u64,
    channel: Channel,
    link: Addr<LinkActor>,
) {
    while let Some(bytes) = transport.receive(channel).await {
        if link.send(Heard { generation, channel, bytes }).await.is_err() {
            return;
        }
    }
}

impl Actor for LinkActor {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        self.first.take().into_iter().for_each(|transport| self.await_opening(transport, ctx));
        self.flush(ctx);
    }
}

impl Handler<Replace> for LinkActor {
    type Result = ();

    fn handle(&mut self, Replace(transport): Replace, ctx: &mut Context<Self>) {
        if self.closing { discard(transport) } else { self.await_opening(transport, ctx) }
    }
}

impl Handler<Heard> for LinkActor {
    type Result = ();

    fn handle(&mut self, heard: Heard, ctx: &mut Context<Self>) {
        if heard.generation == self.generation {
            self.link.handle_message(self.clock.now(), heard.channel, heard.bytes);
            self.flush(ctx);
        }
    }
}

impl Handler<ToLink> for LinkActor {
    type Result = ();

    fn handle(&mut self, message: ToLink, ctx: &mut Context<Self>) {
        self.link.handle_codec(self.clock.now(), message);
        self.flush(ctx);
    }
}
