//! A store that fails at one step of a join. The error names that failure.

use std::assert_matches;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use lan_room::Notice;
use launcher::{Error, HostOptions, JoinOptions, Member, Notices, Player, Signal};
use signaling::http::HttpStore;
use signaling::store::{Cursor, Mailbox, Record, StoreError, Topic};
use signaling::{Identity, Refusal, UnixTime};
use signaling_server::{Config, Reach, Server};

enum Fault {
    None,
    /// The post of this index fails, and stores nothing.
    RejectPost(usize, StoreError),
    /// The post of this index is stored, and its response is lost.
    LoseResponse(usize),
}

struct FaultyStore {
    store: HttpStore,
    fault: Fault,
    post_count: AtomicUsize,
}

#[async_trait]
impl Mailbox for FaultyStore {
    async fn now(&self) -> Result<UnixTime, StoreError> {
        self.store.now().await
    }

    async fn post(&self, topic: &Topic, record: &[u8]) -> Result<(), StoreError> {
        let index = self.post_count.fetch_add(1, Ordering::Relaxed);
        match &self.fault {
            Fault::RejectPost(faulty, error) if *faulty == index => Err(error.clone()),
            Fault::LoseResponse(faulty) if *faulty == index => self
                .store
                .post(topic, record)
                .await
                .and(Err(StoreError::Unreachable("reset".into()))),
            _ => self.store.post(topic, record).await,
        }
    }

    async fn remove(&self, topic: &Topic) -> Result<(), StoreError> {
        self.store.remove(topic).await
    }

    async fn watch(
        &self,
        topic: &Topic,
        cursor: Cursor,
    ) -> Result<(Vec<Record>, Cursor), StoreError> {
        self.store.watch(topic, cursor).await
    }
}

/// Returns the error of the join, and the host with its notices.
async fn try_join(host_fault: Fault, client_fault: Fault) -> (Option<Error>, (Member, Notices)) {
    let config = Config::new("127.0.0.1:0".parse().unwrap(), Reach::OwnAllocations);
    let server = Server::start(config).await.unwrap();
    let create_player = |name: &str, fault| {
        let identity = Identity::generate(&mut rand::rng());
        let store = HttpStore::new(server.url().clone(), identity.clone(), &Default::default());
        let mailbox = Arc::new(FaultyStore { store: store.unwrap(), fault, post_count: 0.into() });
        Player { mailbox: Some(mailbox), ..Player::new(identity, name.parse().unwrap()) }
    };
    let signal = Signal::Server(server.url().clone());
    let options = HostOptions { signal, ..HostOptions::new(create_player("Alice", host_fault)) };
    let host = Member::host(options).await.unwrap();
    let options =
        JoinOptions::new(create_player("Bob", client_fault), host.0.invite().await.unwrap());
    (Member::join(options).await.err(), host)
}

#[tokio::test]
async fn a_rejected_answer_fails_the_join_with_the_stores_error() {
    for expected in [StoreError::TooLarge, StoreError::Busy, StoreError::Status(400)] {
        let (error, _host) = try_join(Fault::None, Fault::RejectPost(1, expected.clone())).await;
        assert_matches!(error, Some(Error::AnswerNotSent(actual)) if actual == expected);
    }
}

#[tokio::test]
async fn a_rejected_offer_is_reported_to_both_players() {
    let (error, (_host, mut notices)) =
        try_join(Fault::RejectPost(0, StoreError::TooLarge), Fault::None).await;
    assert_matches!(error, Some(Error::Refused(Refusal::OfferRejected)));
    let (name, cause) = ("Bob".parse().unwrap(), StoreError::TooLarge.to_string());
    assert_eq!(notices.recv().await, Some(Notice::SignalingFailed { name, cause }));
}

#[tokio::test]
async fn a_lost_response_to_a_stored_offer_or_answer_does_no_harm() {
    assert_matches!(try_join(Fault::LoseResponse(0), Fault::LoseResponse(1)).await.0, None);
}
