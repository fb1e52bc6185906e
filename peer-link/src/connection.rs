//! How two members set up a transport, whatever kind it is.

use std::sync::Arc;

use async_trait::async_trait;

use crate::actor::Transport;

/// A transport that opens once its two ends have exchanged descriptions.
///
/// Signaling seals each description and proves who wrote it. The transport must let only that
/// writer be the other end, since frames carry no proof of their own.
#[async_trait]
pub trait Connection: Transport {
    async fn offer(&self) -> Result<String, Error>;

    async fn answer(&self, offer: String) -> Result<String, Error>;

    async fn accept(&self, answer: String) -> Result<(), Error>;
}

/// Makes one end of a connection, for each try at reaching a peer.
#[async_trait]
pub trait Connector: Send + Sync {
    async fn connect(&self) -> Result<Arc<dyn Connection>, Error>;
}

/// It has no details, since those could quote a description.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("no network connection could be opened")]
    Setup,
    #[error("the other side's description of its connection is unusable")]
    Description,
}
