use std::sync::Arc;
use std::time::Duration;

use actix::{
    Actor, ActorContext, ActorFutureExt, AsyncContext, Context, Handler, Recipient, ResponseFuture,
    WrapFuture,
};
use vln_protocol::Name;
use vln_protocol::time::sleep;

use super::{Delivery, watch};
use crate::store::{Mailbox, StoreError};
use crate::{Applicant, Purpose, Reply, UnixTime};

/// How long an attempt waits for an offer or a refusal.
pub const PATIENCE: Duration = Duration::from_secs(15);

/// Runs an [`Applicant`] over a mailbox. It knocks as soon as it starts.
pub struct ApplicantActor {
    applicant: Applicant,
    name: Name,
    purpose: Purpose,
    mailbox: Arc<dyn Mailbox>,
    events: Recipient<ApplicantEvent>,
    now: UnixTime,
    replied: bool,
    /// Why the last read of the reply topic failed, if it did.
    watch_error: Option<StoreError>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum ApplicantEvent {
    Replied(Reply),
    NoReply,
    StoreFailed(StoreError),
}

/// The SDP that answers the offer.
pub struct Answer(pub String);

/// Stops the actor. It is answered once the store has replied.
pub struct Withdraw {
    /// Leave the record, because the player's next one will replace it.
    pub knocking_again: bool,
}

struct WatchFailed(StoreError);

vln_protocol::messages!(ApplicantEvent, Answer, WatchFailed, Withdraw);

impl ApplicantActor {
    pub fn new(
        applicant: Applicant,
        name: Name,
        purpose: Purpose,
        mailbox: Arc<dyn Mailbox>,
        events: Recipient<ApplicantEvent>,
    ) -> Self {
        Self {
            applicant,
            name,
            purpose,
            mailbox,
            events,
            now: 0,
            replied: false,
            watch_error: None,
        }
    }

    fn knock(&mut self, now: UnixTime, ctx: &mut Context<Self>) {
        self.post(self.applicant.join(now, self.name.clone(), self.purpose, &mut rand::rng()), ctx);
        let actor = ctx.address().downgrade();
        let watching = watch(
            self.mailbox.clone(),
            self.applicant.inbox(),
            actor.clone().recipient(),
            move |error| {
                actor.upgrade().inspect(|actor| actor.do_send(WatchFailed(error.clone())));
            },
        );
        ctx.spawn(watching.into_actor(self));
        ctx.spawn(sleep(PATIENCE).into_actor(self).map(|(), this, _| {
            if !this.replied {
                let error = this.watch_error.take();
                this.events
                    .do_send(error.map_or(ApplicantEvent::NoReply, ApplicantEvent::StoreFailed));
            }
        }));
    }

    /// It ends with the actor. Retried past an outage, it would displace the player's next record.
    fn post(&self, record: Vec<u8>, ctx: &mut Context<Self>) {
        let (mailbox, topic) = (self.mailbox.clone(), self.applicant.outbox());
        let posted = async move { mailbox.post(&topic, &record).await };
        ctx.spawn(posted.into_actor(self).map(|posted, this, _| {
            if let Err(error) = posted {
                tracing::warn!(event = "store.unavailable", %error);
                this.events.do_send(ApplicantEvent::StoreFailed(error));
            }
        }));
    }
}

impl Actor for ApplicantActor {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        let (mailbox, inbox) = (self.mailbox.clone(), self.applicant.inbox());
        let prepared = async move { mailbox.subscribe(&inbox).await.and(mailbox.now().await) };
        ctx.spawn(prepared.into_actor(self).map(|now, this, ctx| match now {
            Ok(now) => this.knock(now, ctx),
            Err(error) => this.events.do_send(ApplicantEvent::StoreFailed(error)),
        }));
    }
}

impl Handler<Delivery> for ApplicantActor {
    type Result = ();

    fn handle(&mut self, Delivery { now, records }: Delivery, _: &mut Context<Self>) {
        (self.now, self.watch_error) = (now, None);
        for record in records {
            match self.applicant.handle_record(now, &record.bytes) {
                Ok(reply) => {
                    self.replied |= reply != Reply::Pending;
                    self.events.do_send(ApplicantEvent::Replied(reply));
                }
                Err(reason) => tracing::debug!(event = "record.ignored", ?reason),
            }
        }
    }
}

impl Handler<WatchFailed> for ApplicantActor {
    type Result = ();

    fn handle(&mut self, WatchFailed(error): WatchFailed, _: &mut Context<Self>) {
        // A transient error may be over while the next long poll is still waiting.
        self.watch_error = Some(error).filter(|error| !error.is_passing());
    }
}

impl Handler<Answer> for ApplicantActor {
    type Result = ();

    fn handle(&mut self, Answer(sdp): Answer, ctx: &mut Context<Self>) {
        if let Some(record) = self.applicant.answer(self.now, &sdp, &mut rand::rng()) {
            self.post(record, ctx);
        }
    }
}

impl Handler<Withdraw> for ApplicantActor {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, withdraw: Withdraw, ctx: &mut Context<Self>) -> Self::Result {
        ctx.stop();
        let (mailbox, inbox, outbox) =
            (self.mailbox.clone(), self.applicant.inbox(), self.applicant.outbox());
        Box::pin(async move {
            mailbox.unsubscribe(&inbox).await;
            if !withdraw.knocking_again {
                // A record that stays behind is sealed, and expires.
                let _ = mailbox.remove(&outbox).await;
            }
        })
    }
}
