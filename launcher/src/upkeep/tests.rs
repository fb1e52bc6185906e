//! How long a friend goes on knocking, on virtual time.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use lan_room::Room;
use signaling::store::{Cursor, Mailbox, Record, StoreError, Topic};
use signaling::{Door, DoorEvent, DoorOutput, Identity, UnixTime};
use vln_protocol::Subnet;
use vln_protocol::time::Instant;

use super::*;
use crate::{Player, Store};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Host {
    Undecided,
    Silent,
    BehindABusyStore,
}

/// A store, and the host's door behind it.
struct Porch {
    host: Host,
    door: Mutex<Door>,
    replies: Mutex<BTreeMap<Topic, Record>>,
    knocks: AtomicUsize,
    start: Instant,
}

#[async_trait]
impl Mailbox for Porch {
    async fn now(&self) -> Result<UnixTime, StoreError> {
        Ok(self.start.elapsed().as_secs())
    }

    async fn post(&self, _: &Topic, record: &[u8]) -> Result<(), StoreError> {
        let (now, record) = (self.now().await?, Record { bytes: record.into(), account: None });
        let (mut door, rng) = (self.door.lock().unwrap(), &mut rand::rng());
        self.knocks.fetch_add(1, Ordering::Relaxed);
        door.handle_record(now, &record, rng).unwrap();
        while let Some(output) = door.poll_output() {
            match (output, self.host) {
                (_, Host::BehindABusyStore) => return Err(StoreError::Busy),
                (DoorOutput::Event(DoorEvent::Knocked { attempt, .. }), Host::Undecided) => {
                    door.hold(now, &attempt, rng)
                }
                (DoorOutput::Post(topic, bytes), _) => {
                    self.replies.lock().unwrap().insert(topic, Record { bytes, account: None });
                }
                _ => {}
            }
        }
        Ok(())
    }

    async fn remove(&self, _: &Topic) -> Result<(), StoreError> {
        Ok(())
    }

    async fn watch(&self, topic: &Topic, at: Cursor) -> Result<(Vec<Record>, Cursor), StoreError> {
        sleep(Duration::from_secs(1)).await;
        Ok((self.replies.lock().unwrap().remove(topic).into_iter().collect(), at))
    }
}

/// Gives the knocks that `give_up` made, and the seconds that it took.
fn count(host: Host, give_up: impl AsyncFn(&Upkeep)) -> (usize, u64) {
    actix::System::new().block_on(async {
        tokio::time::pause();
        let (identity, url) = (Identity::generate(&mut rand::rng()), "http://127.0.0.1:1/");
        let door = Door::new(identity.clone(), url.parse().unwrap(), &mut rand::rng());
        let (invite, (replies, knocks)) = (door.invite().clone(), Default::default());
        let porch =
            Arc::new(Porch { host, door: door.into(), replies, knocks, start: Instant::now() });
        let player = Player::new(identity, "Bob".parse().unwrap());
        let (room, _) = Room::join(Subnet::ROOM, [10, 77, 0, 2].into(), player.name.clone());
        let player = Player { mailbox: Some(porch.clone()), ..player };
        let store = Rc::new(Store::open(invite.store.clone(), player).await.unwrap());
        let busy = tokio::sync::mpsc::channel(1).0.downgrade();
        let (hub, _notices) = Hub::start(store.clone(), room, busy);
        give_up(&Upkeep { hub, caller: Caller::new(store, invite), neighbour: None }).await;
        (porch.knocks.load(Ordering::Relaxed), porch.start.elapsed().as_secs())
    })
}

#[test]
fn a_wait_for_approval_ends_after_40_knocks() {
    let join = async |upkeep: &Upkeep| {
        assert!(matches!(upkeep.caller.call(Purpose::Join, || ()).await, Err(Error::NoAnswer)));
    };
    assert_eq!(count(Host::Undecided, join), (40, 600));
}

#[test]
fn rejoining_ends_after_8_knocks_or_ten_minutes() {
    let rejoin =
        async |upkeep: &Upkeep| assert_eq!(upkeep.rejoin().await.err(), Some(Ending::Lost));
    assert_eq!(count(Host::Silent, rejoin), (8, 120));
    assert_eq!(count(Host::BehindABusyStore, rejoin).1, 600);
}
