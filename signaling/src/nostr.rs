//! A mailbox over public Nostr relays.
//!
//! Records are ephemeral events under a throwaway key, so a relay stores nothing and learns no
//! identity. It works while any one relay does.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use data_encoding::BASE64;
use futures_util::StreamExt;
use futures_util::future::{join_all, select_ok};
use futures_util::stream::FuturesUnordered;
use nostr_sdk::pool::relay::Error as RelayError;
use nostr_sdk::prelude::{
    Client, EventBuilder, Filter, Keys, Kind, RelayOptions, RelayPoolNotification, SubscriptionId,
    Tag, Timestamp,
};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;
use url::Url;

use crate::UnixTime;
use crate::http::client::{ServerClock, TIMEOUT, client_for, hedge, send_once};
use crate::store::{Cursor, Mailbox, Record, StoreError, Topic};

pub const MAX_RELAYS: usize = 8;

/// A relay's reason for a refusal is truncated to this length before it is shown.
const MAX_REASON_CHARS: usize = 100;

const PREFIX: &str = "vlan://nostr/";

/// In the range that NIP-01 tells relays not to store.
const KIND: Kind = Kind::Custom(27_760);

/// Records that wait under one topic. Older ones are dropped.
const MAX_WAITING: usize = 256;

const WATCH: Duration = Duration::from_secs(25);
const RECONNECT_INTERVAL: Duration = Duration::from_secs(2);

/// The address that stands for `relays` in an invite.
pub fn store_url(relays: &[Url]) -> Option<Url> {
    let url = format!("{PREFIX}{}", relays.iter().map(Url::as_str).collect::<Vec<_>>().join(","))
        .parse()
        .ok()?;
    (relays_of(&url)? == relays).then_some(url)
}

/// `None` unless `store` is such an address, with one to [`MAX_RELAYS`] relays.
pub fn relays_of(store: &Url) -> Option<Vec<Url>> {
    let relay = |text| Url::parse(text).ok().filter(|url| matches!(url.scheme(), "ws" | "wss"));
    let relays: Vec<_> =
        store.as_str().strip_prefix(PREFIX)?.split(',').map(relay).collect::<Option<_>>()?;
    (relays.len() <= MAX_RELAYS).then_some(relays)
}

pub struct NostrStore {
    relays: Vec<Url>,
    keys: Keys,
    client: Mutex<Connection>,
    inboxes: Arc<watch::Sender<Inboxes>>,
    clock: ServerClock,
}

#[derive(Default)]
struct Inboxes {
    by_topic: BTreeMap<String, VecDeque<(u64, Record)>>,
    received: u64,
}

/// A client that disconnects when it is dropped.
struct Connection(Client);

impl NostrStore {
    pub async fn connect(relays: Vec<Url>) -> Result<Self, StoreError> {
        let (clock, inboxes) = (ServerClock::default(), Arc::new(watch::Sender::default()));
        read_clock(&clock, &relays).await?;
        let client = Connection::open(&relays, inboxes.clone()).await.ok_or_else(no_relay)?;
        Ok(Self { relays, keys: Keys::generate(), client: client.into(), inboxes, clock })
    }
}

/// Nostr has no clock, but its relays are web servers. They also refuse events from a wrong one.
async fn read_clock(clock: &ServerClock, relays: &[Url]) -> Result<(), StoreError> {
    let ask = relays.iter().map(|relay| {
        Box::pin(async move {
            let url: Url =
                relay.as_str().replacen("ws", "http", 1).parse().or(Err(StoreError::Garbled))?;
            let request = client_for(&url)?
                .get(url)
                .header("accept", "application/nostr+json")
                .timeout(TIMEOUT);
            send_once(clock, request).await?;
            clock.now().ok_or(StoreError::Garbled)
        })
    });
    if relays.is_empty() { Err(no_relay()) } else { select_ok(ask).await.map(drop) }
}

fn no_relay() -> StoreError {
    StoreError::Unreachable("no Nostr relay answers".into())
}

fn convert_send_error(error: RelayError) -> StoreError {
    let RelayError::RelayMessage(reason) = error else { return no_relay() };
    let printable = reason.chars().filter(|c| c.is_ascii_graphic() || *c == ' ');
    StoreError::Rejected(printable.take(MAX_REASON_CHARS).collect())
}

impl Connection {
    /// Returns as soon as one relay is connected. The others keep trying.
    async fn open(relays: &[Url], inboxes: Arc<watch::Sender<Inboxes>>) -> Option<Self> {
        let connection = Self(Client::new(Keys::generate()));
        for relay in relays {
            connection.0.pool().add_relay(relay.as_str(), RelayOptions::new()).await.ok()?;
        }
        let mut notifications = connection.0.notifications();
        tokio::spawn(async move {
            loop {
                match notifications.recv().await {
                    Ok(RelayPoolNotification::Event { subscription_id, event, .. }) => {
                        inboxes.send_modify(|inboxes| {
                            inboxes.add(subscription_id.as_str(), &event.content)
                        });
                    }
                    Ok(RelayPoolNotification::Shutdown) | Err(RecvError::Closed) => return,
                    _ => {}
                }
            }
        });
        connection.0.connect().await;
        let connected = connection.0.relays().await.into_values().map(|relay| {
            Box::pin(async move {
                relay.wait_for_connection(TIMEOUT).await;
                relay.is_connected().ok_or(())
            })
        });
        select_ok(connected).await.ok().map(|_| connection)
    }

    async fn subscribe(&self, topic: &str) -> Result<(), StoreError> {
        let filter = Filter::new().kind(KIND).hashtag(topic);
        self.0
            .subscribe_with_id(SubscriptionId::new(topic), filter, None)
            .await
            .map(drop)
            .or(Err(no_relay()))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let client = self.0.clone();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { client.shutdown().await });
        }
    }
}

impl Inboxes {
    fn add(&mut self, topic: &str, content: &str) {
        let (Some(inbox), Ok(bytes)) =
            (self.by_topic.get_mut(topic), BASE64.decode(content.as_bytes()))
        else {
            return;
        };
        self.received += 1;
        inbox.push_back((self.received, Record { bytes, account: None }));
        inbox.retain_back(MAX_WAITING);
    }

    fn after(&self, topic: &Topic, cursor: Cursor) -> Vec<Record> {
        let all = self.by_topic.get(&topic.0).into_iter().flatten();
        all.filter(|(number, _)| *number > cursor.0).map(|(_, record)| record.clone()).collect()
    }
}

#[async_trait]
impl Mailbox for NostrStore {
    async fn now(&self) -> Result<UnixTime, StoreError> {
        if self.clock.has_slept() {
            read_clock(&self.clock, &self.relays).await?;
        }
        self.clock.unix_time().ok_or(StoreError::Garbled)
    }

    async fn post(&self, topic: &Topic, record: &[u8]) -> Result<(), StoreError> {
        let event = EventBuilder::new(KIND, BASE64.encode(record)).tag(Tag::hashtag(&topic.0));
        let event =
            event.custom_created_at(Timestamp::from(self.now().await?)).sign_with_keys(&self.keys);
        let event = event.or(Err(StoreError::Garbled))?;
        let relays = self.client.lock().await.0.relays().await;
        // Every relay gets it, even a slow one, since the other side may be reading only that.
        let sends = relays.into_values().map(|relay| {
            let event = event.clone();
            let sending = tokio::spawn(async move {
                relay.wait_for_connection(TIMEOUT).await;
                relay.is_connected().ok_or_else(no_relay)?;
                relay.send_event(&event).await.map_err(convert_send_error)
            });
            async { sending.await.unwrap_or_else(|_| Err(no_relay())) }
        });
        let (mut sends, mut failure) = (sends.collect::<FuturesUnordered<_>>(), no_relay());
        while let Some(result) = sends.next().await {
            match result {
                Ok(_) => return Ok(()),
                Err(error @ StoreError::Rejected(_)) => failure = error,
                Err(_) => {}
            }
        }
        Err(failure)
    }

    /// Nothing was stored.
    async fn remove(&self, _topic: &Topic) -> Result<(), StoreError> {
        Ok(())
    }

    async fn watch(
        &self,
        topic: &Topic,
        cursor: Cursor,
    ) -> Result<(Vec<Record>, Cursor), StoreError> {
        let mut inboxes = self.inboxes.subscribe();
        let news = inboxes.wait_for(|inboxes| !inboxes.after(topic, cursor).is_empty());
        if timeout(WATCH, news).await.is_err() {
            // A relay may close a subscription at any time, and the library then forgets it.
            self.client.lock().await.subscribe(&topic.0).await?;
        }
        let inboxes = inboxes.borrow();
        Ok((inboxes.after(topic, cursor), Cursor(inboxes.received)))
    }

    async fn subscribe(&self, topic: &Topic) -> Result<(), StoreError> {
        self.inboxes
            .send_modify(|inboxes| _ = inboxes.by_topic.entry(topic.0.clone()).or_default());
        self.client.lock().await.subscribe(&topic.0).await
    }

    async fn unsubscribe(&self, topic: &Topic) {
        self.inboxes.send_modify(|inboxes| drop(inboxes.by_topic.remove(&topic.0)));
        self.client.lock().await.0.unsubscribe(&SubscriptionId::new(&topic.0)).await;
    }

    async fn reconnect(&self) {
        let fresh =
            hedge(RECONNECT_INTERVAL, || Connection::open(&self.relays, self.inboxes.clone()))
                .await;
        let mut client = self.client.lock().await;
        let topics: Vec<_> = self.inboxes.borrow().by_topic.keys().cloned().collect();
        join_all(topics.iter().map(|topic| fresh.subscribe(topic))).await;
        *client = fresh;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relays_travel_in_an_invite() {
        let relays =
            ["wss://relay.example/path", "ws://203.0.113.1:7000"].map(|url| url.parse().unwrap());
        let rng = &mut rand::rng();
        let door =
            crate::Door::new(crate::Identity::generate(rng), store_url(&relays).unwrap(), rng);
        let invite: crate::Invite = door.invite().to_link().parse().unwrap();
        assert_eq!(relays_of(&invite.store).unwrap(), relays);
        assert_eq!(
            [
                store_url(&[]),
                store_url(&["file:///etc".parse().unwrap()]),
                store_url(&vec![relays[0].clone(); 9])
            ],
            [None, None, None]
        );
    }
}
