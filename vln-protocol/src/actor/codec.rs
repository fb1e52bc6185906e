use actix::{Actor, ActorContext, Context, Handler, Recipient};

use super::{Clock, FromWire};
use crate::{Codec, CodecOutput, FromLink, LinkId, Session, ToLink, ToWire};

/// Runs a [`Codec`] between a router and one link. It stops when the link closes.
pub struct CodecActor {
    codec: Codec,
    id: LinkId,
    router: Recipient<FromWire>,
    link: Recipient<ToLink>,
    clock: Clock,
}

impl CodecActor {
    pub fn new(
        session: Session,
        id: LinkId,
        router: Recipient<FromWire>,
        link: Recipient<ToLink>,
    ) -> Self {
        Self { codec: Codec::new(session), id, router, link, clock: Clock::default() }
    }

    fn flush(&mut self, ctx: &mut Context<Self>) {
        while let Some(output) = self.codec.poll_output() {
            match output {
                CodecOutput::Link(message) => self.link.do_send(message),
                CodecOutput::Router(event) => {
                    self.router.do_send(FromWire { link: self.id, event })
                }
            }
        }
        self.clock.wake_at(ctx, self.codec.poll_timeout(), |this, ctx| {
            this.codec.handle_timeout(this.clock.now());
            this.flush(ctx);
        });
        if self.codec.is_closed() {
            ctx.stop();
        }
    }
}

impl Actor for CodecActor {
    type Context = Context<Self>;
}

impl Handler<FromLink> for CodecActor {
    type Result = ();

    fn handle(&mut self, message: FromLink, ctx: &mut Context<Self>) {
        self.codec.handle_link(self.clock.now(), message);
        self.flush(ctx);
    }
}

impl Handler<ToWire> for CodecActor {
    type Result = ();

    fn handle(&mut self, message: ToWire, ctx: &mut Context<Self>) {
        self.codec.handle_router(self.clock.now(), message);
        self.flush(ctx);
    }
}
