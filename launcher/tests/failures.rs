//! A store that lies, and a part that panics.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use launcher::{Error, HostOptions, JoinOptions, Member, Player, Signal};
use signaling::http::HttpStore;
use signaling::store::{Cursor, Mailbox, Record, StoreError, Topic};
use signaling::{Identity, UnixTime};
use signaling_server::{Config, Reach, Server};
use vln_protocol::Ending;

/// Brings each record twice, among damaged, cut, swollen and empty copies of it.
struct Liar {
    store: HttpStore,
    panics: AtomicBool,
}

#[async_trait]
impl Mailbox for Liar {
    async fn now(&self) -> Result<UnixTime, StoreError> {
        self.store.now().await
    }

    async fn post(&self, topic: &Topic, record: &[u8]) -> Result<(), StoreError> {
        self.store.post(topic, record).await
    }

    async fn remove(&self, _: &Topic) -> Result<(), StoreError> {
        Ok(())
    }

    async fn watch(&self, topic: &Topic, _: Cursor) -> Result<(Vec<Record>, Cursor), StoreError> {
        let (records, _) = self.store.watch(topic, Cursor::default()).await?;
        assert!(!self.panics.load(Ordering::Relaxed), "on purpose");
        let lies = records.into_iter().flat_map(|Record { bytes, .. }| {
            let damaged = |at: usize| [&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat();
            [
                damaged(0),
                damaged(9),
                damaged(bytes.len() - 1),
                bytes[1..].into(),
                bytes.repeat(99),
                Vec::new(),
                bytes.clone(),
                bytes,
            ]
        });
        Ok((lies.map(|bytes| Record { bytes, account: Some(1) }).collect(), Cursor(u64::MAX)))
    }
}

fn player(server: &Server, name: &str) -> (Player, Arc<Liar>) {
    let identity = Identity::generate(&mut rand::rng());
    let store =
        HttpStore::new(server.url().clone(), identity.clone(), &Default::default()).unwrap();
    let liar = Arc::new(Liar { store, panics: false.into() });
    (Player { mailbox: Some(liar.clone()), ..Player::new(identity, name.parse().unwrap()) }, liar)
}

async fn room() -> (Server, [Member; 2], Arc<Liar>) {
    let server = Server::start(Config::new("127.0.0.1:0".parse().unwrap(), Reach::OwnAllocations))
        .await
        .unwrap();
    let (alice, liar) = player(&server, "Alice");
    let (alice, _) = Member::host(HostOptions {
        signal: Signal::Server(server.url().clone()),
        ..HostOptions::new(alice)
    })
    .await
    .unwrap();
    let (bob, _) =
        Member::join(JoinOptions::new(player(&server, "Боб 鮑").0, alice.invite().await.unwrap()))
            .await
            .unwrap();
    (server, [alice, bob], liar)
}

#[tokio::test]
async fn a_store_that_lies_admits_one_friend_once() {
    let (_server, [alice, bob], _) = room().await;
    let (sockets, listener) =
        (bob.sockets().await.unwrap(), alice.sockets().await.unwrap().listen(7).await.unwrap());
    let _stream = sockets.connect("10.77.0.1:7".parse().unwrap()).await.unwrap();
    assert_eq!(listener.accept().await.unwrap().1.ip().to_string(), "10.77.0.2");
    let status = alice.status().await.unwrap();
    assert_eq!(status.members.len() + status.requests.len(), 2);
}

#[tokio::test]
async fn a_panic_in_an_actor_ends_its_member_and_every_wait() {
    let (_server, [alice, _bob], liar) = room().await;
    let listener = alice.sockets().await.unwrap().listen(7).await.unwrap();
    liar.panics.store(true, Ordering::Relaxed);
    assert_eq!(alice.ended().await, Ending::Lost);
    assert!(listener.accept().await.is_err() && matches!(alice.status().await, Err(Error::Gone)));
}
