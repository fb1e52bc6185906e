//! Knocking at a door, and answering the offer that comes back.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Addr};
use peer_link::connection::Connection;
use signaling::actor::{Answer, ApplicantActor, ApplicantEvent, Withdraw};
use signaling::store::StoreError;
use signaling::{Applicant, Grant, Invite, Purpose, Reply, Secret};
use vln_protocol::actor::Probe;
use vln_protocol::time::timeout;

use crate::store::Paths;
use crate::{Error, Store};

/// Knocks that the host may leave undecided: ten minutes' worth.
const MAX_PENDING: usize = 40;

const HANG_UP: Duration = Duration::from_secs(2);

pub(crate) struct Caller {
    store: Rc<Store>,
    pub(crate) invite: Invite,
    rejoin: Cell<Option<Secret>>,
    /// The attempt whose record is in the store.
    current: Cell<Option<Addr<ApplicantActor>>>,
    /// The remaining events of the last attempt that answered an offer.
    answer_events: Cell<Option<Probe<ApplicantEvent>>>,
}

/// A connection that opens once the other side has read our answer.
pub(crate) struct Call {
    pub(crate) grant: Grant,
    pub(crate) connection: Arc<dyn Connection>,
}

impl Drop for Caller {
    fn drop(&mut self) {
        self.current
            .take()
            .inspect(|applicant| applicant.do_send(Withdraw { knocking_again: false }));
    }
}

impl Caller {
    pub(crate) fn new(store: Rc<Store>, invite: Invite) -> Self {
        let (rejoin, current, answer_events) = Default::default();
        Self { store, invite, rejoin, current, answer_events }
    }

    /// Goes on knocking while the host has yet to decide.
    pub(crate) async fn call(
        &self,
        purpose: Purpose,
        on_pending: impl FnOnce(),
    ) -> Result<Call, Error> {
        let mut on_pending = Some(on_pending);
        for _ in 0..MAX_PENDING {
            if let Some(call) = self.attempt(purpose, &mut on_pending).await? {
                return Ok(call);
            }
        }
        Err(Error::NoAnswer)
    }

    /// Completes with `Some` if posting the last call's answer fails.
    pub(crate) async fn wait_for_store_error(&self) -> Option<StoreError> {
        let mut events = self.answer_events.take()?;
        loop {
            if let ApplicantEvent::StoreFailed(error) = events.recv().await? {
                return Some(error);
            }
        }
    }

    /// Removes our record, once the other side has no more use for it.
    pub(crate) async fn hang_up(&self) {
        if let Some(applicant) = self.current.take() {
            let _ = timeout(HANG_UP, applicant.send(Withdraw { knocking_again: false })).await;
        }
    }

    async fn attempt(
        &self,
        purpose: Purpose,
        on_pending: &mut Option<impl FnOnce()>,
    ) -> Result<Option<Call>, Error> {
        let (store, player) = (&self.store, &self.store.player);
        let applicant = Applicant::new(
            self.invite.clone(),
            player.identity.clone(),
            self.rejoin.get(),
            &mut rand::rng(),
        );
        let (door, (reply, mut events)) = (applicant.outbox(), Probe::start());
        let applicant = ApplicantActor::new(
            applicant,
            player.name.clone(),
            purpose,
            store.mailbox.clone(),
            reply,
        )
        .start();
        if let Some(previous) = self.current.replace(Some(applicant.clone())) {
            previous.do_send(Withdraw { knocking_again: true });
        }
        let mut pending = false;
        let (grant, rejoin, offer) = loop {
            match events.recv().await {
                Some(ApplicantEvent::Replied(Reply::Offer { grant, rejoin, sdp })) => {
                    break (grant, rejoin, sdp);
                }
                Some(ApplicantEvent::Replied(Reply::Pending)) => pending = true,
                Some(ApplicantEvent::Replied(Reply::Refused(refusal))) => {
                    return Err(refusal.into());
                }
                Some(ApplicantEvent::StoreFailed(error)) => return Err(error.into()),
                Some(ApplicantEvent::NoReply) if pending => return Ok(None),
                Some(ApplicantEvent::NoReply) | None => return Err(Error::NoAnswer),
            }
            on_pending.take().into_iter().for_each(|tell| tell());
        };
        self.rejoin.set(Some(rejoin));
        let paths =
            if let Purpose::GoDirect { .. } = purpose { Paths::DirectOnly } else { Paths::Any };
        let connection = store.connection(&door, &grant.stun, paths).await?;
        applicant.do_send(Answer(connection.answer(offer).await?));
        self.answer_events.set(Some(events));
        Ok(Some(Call { grant, connection }))
    }
}
