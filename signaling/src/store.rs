//! What signaling needs of a record store.

use std::time::Duration;

use async_trait::async_trait;

use crate::UnixTime;

/// A name under which each player can keep one public record.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic(pub String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub bytes: Vec<u8>,
    /// The store's number for the writer, where it has one.
    pub account: Option<u64>,
}

/// How far a topic has been read. The default is its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor(pub u64);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// Worth trying again.
    #[error("the server cannot be reached ({0})")]
    Unreachable(String),
    /// Worth trying again, later.
    #[error("the server is busy or full")]
    Busy,
    #[error(
        "the server refused the login; its operator may have to give it this address with --url"
    )]
    Login,
    #[error("it needs an account; sign in on the page, or with `vlan login` and its address")]
    NeedsAccount,
    #[error("it needs its operator's token for hosting; give it with --host-token")]
    NeedsHostToken,
    #[error("the server refused a record as too large")]
    TooLarge,
    #[error("the server's reply is not that of a record store")]
    Garbled,
    #[error(
        "it is inside a player's `vlan host`, and serves only that player's room. An invite that names it is for a room that has ended"
    )]
    SingleRoom,
    /// The address, with this path, leads to an HTTP server but to no record store.
    #[error("{}", describe_missing_store(.0))]
    NotFound(String),
    /// An HTTP status that has no variant of its own. From 500 on it is worth trying again.
    #[error("the server answered with HTTP status {}{}", .0, get_status_advice(*.0))]
    Status(u16),
    /// With the store's own reason, which is short and has no control characters.
    #[error("the server refused a record ({0})")]
    Rejected(String),
}

fn describe_missing_store(path: &str) -> String {
    let advice = match path {
        "/" => "check its host name and port".into(),
        path => format!("check the path {path}, or leave it out"),
    };
    format!("no vlan server or Berrry app was found at that address (HTTP 404); {advice}")
}

fn get_status_advice(status: u16) -> &'static str {
    match status {
        300..400 => {
            ", a redirect, which vlan does not follow; give the final address, such as its https:// form"
        }
        _ => "",
    }
}

impl StoreError {
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Busy | Self::Status(500..))
    }
}

/// Carries records from one player to another. It may repeat, delay or invent them.
#[async_trait]
pub trait Mailbox: Send + Sync {
    /// The time by which letters expire.
    async fn now(&self) -> Result<UnixTime, StoreError>;

    /// Replaces this player's record under `topic`.
    async fn post(&self, topic: &Topic, record: &[u8]) -> Result<(), StoreError>;

    async fn remove(&self, topic: &Topic) -> Result<(), StoreError>;

    /// Waits a while for records past `cursor`. It may return none.
    async fn watch(
        &self,
        topic: &Topic,
        cursor: Cursor,
    ) -> Result<(Vec<Record>, Cursor), StoreError>;

    /// Where records are not kept, `watch` gets only those that are posted after this.
    async fn subscribe(&self, _topic: &Topic) -> Result<(), StoreError> {
        Ok(())
    }

    async fn unsubscribe(&self, _topic: &Topic) {}

    /// Returns once the store answers over a new connection, which watches then move to.
    ///
    /// After an outage or a change of address, the old ones would hang until they time out.
    async fn reconnect(&self) {}
}

/// Lets players list who has said something lately.
#[async_trait]
pub trait Directory: Send + Sync {
    /// Replaces this player's entry, and makes it fresh.
    async fn advertise(&self, topic: &Topic, entry: &[u8]) -> Result<(), StoreError>;

    async fn withdraw(&self, topic: &Topic) -> Result<(), StoreError>;

    /// The entries written within `fresh`, by the store's clock, newest first.
    async fn list(&self, topic: &Topic, fresh: Duration) -> Result<Vec<Vec<u8>>, StoreError>;
}
