use std::sync::Arc;

use actix::{
    Actor, ActorFutureExt, AsyncContext, Context, Handler, Message, MessageResult, Recipient,
    WrapFuture,
};
use vln_protocol::PlayerId;
use vln_protocol::time::Instant;

use super::{Delivery, watch};
use crate::store::Mailbox;
use crate::{Attempt, Door, DoorEvent, DoorOutput, Grant, Invite, Refusal, UnixTime};

/// Runs a [`Door`] over a mailbox.
pub struct DoorActor {
    door: Door,
    mailbox: Arc<dyn Mailbox>,
    events: Recipient<DoorEvent>,
    /// The store's time at the last delivery, and ours.
    delivered: (UnixTime, Instant),
}

pub enum DoorCommand {
    Offer { attempt: Attempt, grant: Grant, sdp: String },
    Refuse(Attempt, Refusal),
    Hold(Attempt),
    Revoke { player: PlayerId, ban: bool },
    Unban(PlayerId),
    Rotate,
}

pub struct GetInvite;

vln_protocol::messages!(DoorCommand, DoorEvent);

impl Message for GetInvite {
    type Result = Invite;
}

impl DoorActor {
    pub fn new(door: Door, mailbox: Arc<dyn Mailbox>, events: Recipient<DoorEvent>) -> Self {
        Self { door, mailbox, events, delivered: (0, Instant::now()) }
    }

    fn get_store_time(&self) -> UnixTime {
        self.delivered.0 + self.delivered.1.elapsed().as_secs()
    }

    fn flush(&mut self, ctx: &mut Context<Self>) {
        while let Some(output) = self.door.poll_output() {
            let (topic, record) = match output {
                DoorOutput::Post(topic, record) => (topic, Some(record)),
                DoorOutput::Remove(topic) => (topic, None),
                DoorOutput::Event(event) => {
                    self.events.do_send(event);
                    continue;
                }
            };
            let mailbox = self.mailbox.clone();
            let write = async move {
                let result = match record {
                    Some(record) => mailbox.post(&topic, &record).await,
                    None => mailbox.remove(&topic).await,
                };
                (topic, result)
            };
            ctx.spawn(write.into_actor(self).map(|(topic, result), this, ctx| {
                if let Err(error) = result {
                    tracing::warn!(event = "store.unavailable", %error);
                    let now = this.get_store_time();
                    this.door.handle_post_error(now, &topic, error, &mut rand::rng());
                    this.flush(ctx);
                }
            }));
        }
    }
}

impl Actor for DoorActor {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        let watching = watch(
            self.mailbox.clone(),
            self.door.inbox(),
            ctx.address().downgrade().recipient(),
            |_| (),
        );
        ctx.spawn(watching.into_actor(self));
    }
}

impl Handler<Delivery> for DoorActor {
    type Result = ();

    fn handle(&mut self, Delivery { now, records }: Delivery, ctx: &mut Context<Self>) {
        self.delivered = (now, Instant::now());
        self.door.handle_timeout(now);
        for record in records {
            if let Err(reason) = self.door.handle_record(now, &record, &mut rand::rng()) {
                tracing::debug!(event = "record.ignored", ?reason);
            }
        }
        self.flush(ctx);
    }
}

impl Handler<DoorCommand> for DoorActor {
    type Result = ();

    fn handle(&mut self, command: DoorCommand, ctx: &mut Context<Self>) {
        let (now, rng) = (self.get_store_time(), &mut rand::rng());
        match command {
            DoorCommand::Offer { attempt, grant, sdp } => {
                self.door.offer(now, &attempt, grant, sdp, rng)
            }
            DoorCommand::Refuse(attempt, refusal) => self.door.refuse(now, &attempt, refusal, rng),
            DoorCommand::Hold(attempt) => self.door.hold(now, &attempt, rng),
            DoorCommand::Revoke { player, ban } => self.door.revoke(player, ban),
            DoorCommand::Unban(player) => self.door.unban(player),
            DoorCommand::Rotate => self.door.rotate(rng),
        }
        self.flush(ctx);
    }
}

impl Handler<GetInvite> for DoorActor {
    type Result = MessageResult<GetInvite>;

    fn handle(&mut self, _: GetInvite, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.door.invite().clone())
    }
}
