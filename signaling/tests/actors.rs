//! Each signaling actor against a mock mailbox.

use std::future::pending;
use std::sync::Arc;

use actix::Actor;
use async_trait::async_trait;
use signaling::actor::{
    ApplicantActor, ApplicantEvent, DoorActor, DoorCommand, PATIENCE, Withdraw,
};
use signaling::store::{Cursor, Mailbox, Record, StoreError, Topic};
use signaling::*;
use tokio::sync::oneshot;
use vln_protocol::actor::Probe;

const NOW: UnixTime = 1_800_000_000;

mockall::mock! {
    Store {}

    #[async_trait]
    impl Mailbox for Store {
        async fn now(&self) -> Result<UnixTime, StoreError>;
        async fn post(&self, topic: &Topic, record: &[u8]) -> Result<(), StoreError>;
        async fn remove(&self, topic: &Topic) -> Result<(), StoreError>;
        async fn watch(&self, topic: &Topic, cursor: Cursor) -> Result<(Vec<Record>, Cursor), StoreError>;
    }
}

fn record(bytes: &[u8]) -> Record {
    Record { bytes: bytes.into(), account: None }
}

fn parties() -> (Door, Applicant, MockStore) {
    let rng = &mut rand::rng();
    let door = Door::new(Identity::generate(rng), "http://127.0.0.1/".parse().unwrap(), rng);
    let applicant = Applicant::new(door.invite().clone(), Identity::generate(rng), None, rng);
    let mut store = MockStore::new();
    store.expect_now().return_const(Ok(NOW));
    (door, applicant, store)
}

#[test]
fn the_door_outlasts_a_store_outage_and_posts_its_refusal() {
    actix::System::new().block_on(async {
        tokio::time::pause();
        let (door, mut applicant, mut store) = parties();
        let join = applicant.join(NOW, "Bob".parse().unwrap(), Purpose::Join, &mut rand::rng());
        let (inbox, (posted, mut posts)) =
            (applicant.inbox(), tokio::sync::mpsc::unbounded_channel());
        store.expect_watch().times(3).return_const(Err(StoreError::Busy));
        store.expect_watch().return_const(Ok((vec![record(b"junk"), record(&join)], Cursor(1))));
        store
            .expect_post()
            .once()
            .withf(move |topic, _| *topic == inbox)
            .returning(move |_, record| posted.send(record.to_vec()).or(Err(StoreError::Busy)));
        let (events, mut heard) = Probe::<DoorEvent>::start();
        let door = DoorActor::new(door, Arc::new(store), events).start();
        let Some(DoorEvent::Knocked { attempt, .. }) = heard.recv().await else { panic!() };
        door.do_send(DoorCommand::Refuse(attempt, Refusal::Full));
        assert_eq!(
            applicant.handle_record(NOW, &posts.recv().await.unwrap()),
            Ok(Reply::Refused(Refusal::Full))
        );
    });
}

#[test]
fn an_applicant_gives_up_on_a_silent_host_and_cleans_up() {
    actix::System::new().block_on(async {
        tokio::time::pause();
        let (_, applicant, mut store) = parties();
        let (removed, mut removals) = tokio::sync::mpsc::unbounded_channel();
        store.expect_post().once().return_const(Ok(()));
        store.expect_watch().return_const(Ok((vec![record(b"junk")], Cursor(1))));
        store
            .expect_remove()
            .returning(move |topic| removed.send(topic.clone()).or(Err(StoreError::Busy)));
        let (outbox, (events, mut heard)) = (applicant.outbox(), Probe::<ApplicantEvent>::start());
        let actor = ApplicantActor::new(
            applicant,
            "Bob".parse().unwrap(),
            Purpose::Join,
            Arc::new(store),
            events,
        )
        .start();
        assert_eq!(heard.recv().await, Some(ApplicantEvent::NoReply));
        actor.send(Withdraw { knocking_again: false }).await.unwrap();
        assert_eq!(removals.try_recv(), Ok(outbox));
    });
}

#[test]
fn a_reply_topic_that_cannot_be_read_is_not_taken_for_a_silent_host() {
    actix::System::new().block_on(async {
        tokio::time::pause();
        let (_, applicant, mut store) = parties();
        store.expect_post().once().return_const(Ok(()));
        store.expect_watch().return_const(Err(StoreError::Status(403)));
        let (name, (recipient, mut events)) = ("Bob".parse().unwrap(), Probe::start());
        let _actor =
            ApplicantActor::new(applicant, name, Purpose::Join, Arc::new(store), recipient).start();
        assert_eq!(events.recv().await, Some(ApplicantEvent::StoreFailed(StoreError::Status(403))));
    });
}

/// A store behind a dead line. Each post holds the sender for as long as it keeps trying.
struct Unreachable(tokio::sync::mpsc::UnboundedSender<oneshot::Receiver<()>>);

#[async_trait]
impl Mailbox for Unreachable {
    async fn now(&self) -> Result<UnixTime, StoreError> {
        Ok(NOW)
    }

    async fn post(&self, _: &Topic, _: &[u8]) -> Result<(), StoreError> {
        let (_trying, given_up) = oneshot::channel();
        self.0.send(given_up).unwrap();
        pending().await
    }

    async fn remove(&self, _: &Topic) -> Result<(), StoreError> {
        pending().await
    }

    async fn watch(&self, _: &Topic, _: Cursor) -> Result<(Vec<Record>, Cursor), StoreError> {
        pending().await
    }
}

#[test]
fn a_withdrawn_knock_stops_trying_so_that_it_cannot_displace_the_next() {
    actix::System::new().block_on(async {
        tokio::time::pause();
        let ((_, applicant, _), (events, _heard)) = (parties(), Probe::<ApplicantEvent>::start());
        let (posting, mut posts) = tokio::sync::mpsc::unbounded_channel();
        let (name, store) = ("Bob".parse().unwrap(), Arc::new(Unreachable(posting)));
        let actor = ApplicantActor::new(applicant, name, Purpose::Join, store, events).start();
        let given_up = posts.recv().await.unwrap();
        actor.do_send(Withdraw { knocking_again: true });
        assert!(tokio::time::timeout(PATIENCE, given_up).await.is_ok());
    });
}
