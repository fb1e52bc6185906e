//! A room with a link and a record store of our own, both in memory. It opens no socket.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use launcher::{HostOptions, JoinOptions, Member, Player, Signal};
use peer_link::actor::Transport;
use peer_link::connection::{Connection, Connector, Error};
use signaling::store::{Cursor, Mailbox, Record, StoreError, Topic};
use signaling::{Identity, UnixTime};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{SetOnce, mpsc, watch};
use vln_protocol::{Channel, Route};

/// Keeps every record, in order. It sees nothing but sealed bytes.
#[derive(Default)]
struct Board(watch::Sender<Vec<(Topic, Vec<u8>)>>);

#[async_trait]
impl Mailbox for Board {
    /// The players need only agree on the time.
    async fn now(&self) -> Result<UnixTime, StoreError> {
        Ok(0)
    }

    async fn post(&self, topic: &Topic, record: &[u8]) -> Result<(), StoreError> {
        self.0.send_modify(|all| all.push((topic.clone(), record.into())));
        Ok(())
    }

    /// A store may keep a record, since each expires by itself.
    async fn remove(&self, _: &Topic) -> Result<(), StoreError> {
        Ok(())
    }

    async fn watch(
        &self,
        topic: &Topic,
        Cursor(seen): Cursor,
    ) -> Result<(Vec<Record>, Cursor), StoreError> {
        let mut changes = self.0.subscribe();
        let all =
            changes.wait_for(|all| all.len() as u64 > seen).await.or(Err(StoreError::Busy))?;
        let new = all[seen as usize..].iter().filter(|(under, _)| under == topic);
        let records = new.map(|(_, bytes)| Record { bytes: bytes.clone(), account: None });
        Ok((records.collect(), Cursor(all.len() as u64)))
    }
}

type Inlets = [mpsc::Sender<Bytes>; 2];

/// Where each end waits for the other, under a random name that only the sealed description holds.
#[derive(Clone, Default)]
struct Switchboard(Arc<Mutex<BTreeMap<String, Inlets>>>);

struct Cable {
    board: Switchboard,
    name: String,
    incoming: [tokio::sync::Mutex<mpsc::Receiver<Bytes>>; 2],
    outgoing: SetOnce<Inlets>,
}

#[async_trait]
impl Connector for Switchboard {
    async fn connect(&self) -> Result<Arc<dyn Connection>, Error> {
        let [(reliable, first), (unordered, second)] = [(); 2].map(|()| mpsc::channel(16));
        let name = rand::random::<u128>().to_string();
        self.0.lock().or(Err(Error::Setup))?.insert(name.clone(), [reliable, unordered]);
        let incoming = [first.into(), second.into()];
        Ok(Arc::new(Cable { board: self.clone(), name, incoming, outgoing: SetOnce::new() }))
    }
}

#[async_trait]
impl Connection for Cable {
    async fn offer(&self) -> Result<String, Error> {
        Ok(self.name.clone())
    }

    async fn answer(&self, offer: String) -> Result<String, Error> {
        self.accept(offer).await?;
        self.offer().await
    }

    async fn accept(&self, answer: String) -> Result<(), Error> {
        let inlets = self.board.0.lock().or(Err(Error::Setup))?.remove(&answer);
        self.outgoing.set(inlets.ok_or(Error::Description)?).or(Err(Error::Description))
    }
}

#[async_trait]
impl Transport for Cable {
    async fn opened(&self) -> Option<Route> {
        self.outgoing.wait().await;
        self.route().await
    }

    async fn route(&self) -> Option<Route> {
        Some(Route::Direct)
    }

    async fn receive(&self, channel: Channel) -> Option<Bytes> {
        self.incoming[channel as usize].lock().await.recv().await
    }

    async fn send(&self, channel: Channel, bytes: Bytes) {
        let _ = self.outgoing.wait().await[channel as usize].send(bytes).await;
    }

    /// What was sent is already with the other end.
    async fn close(&self) {}
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (board, cables) = (Arc::new(Board::default()), Arc::new(Switchboard::default()));
    let player = |name| Player {
        mailbox: Some(board.clone()),
        connector: Some(cables.clone()),
        ..Player::new(Identity::generate(&mut rand::rng()), name)
    };
    // With a mailbox of our own, this address only labels the invite.
    let signal = Signal::Server("https://board.invalid/".parse()?);
    let options = HostOptions { signal, ..HostOptions::new(player("Alice".parse()?)) };
    let (alice, _) = Member::host(options).await?;
    let invite = alice.invite().await.context("the room closed")?;
    let (bob, _) = Member::join(JoinOptions::new(player("Bob".parse()?), invite)).await?;

    let listener = alice.sockets().await?.listen(8035).await?;
    let mut stream = bob.sockets().await?.connect("10.77.0.1:8035".parse()?).await?;
    stream.write_u32(42).await?;
    let (mut accepted, from) = listener.accept().await?;
    ensure!(accepted.read_u32().await? == 42);
    println!("Alice heard {from} over a cable in memory.");
    Ok(())
}
