//! Wires vlan's actors into a [`Member`] of a room.
//!
//! A member runs on a thread of its own, so it can be used from any async runtime. In a browser it
//! runs among the page's tasks.
//!
//! ```
//! use launcher::{HostOptions, JoinOptions, Member, Player, Signal};
//! use signaling::Identity;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let player = |name| Player::new(Identity::generate(&mut rand::rng()), name);
//! let mut options = HostOptions::new(player("Alice".parse()?));
//! options.signal = Signal::Embedded("127.0.0.1:0".parse()?);
//! let (alice, _notices) = Member::host(options).await?;
//!
//! let invite = alice.invite().await.unwrap();
//! let (bob, _notices) = Member::join(JoinOptions::new(player("Bob".parse()?), invite)).await?;
//! assert_eq!(bob.status().await?.address.to_string(), "10.77.0.2");
//! # Ok(())
//! # }
//! ```
#![forbid(unsafe_code)]

mod caller;
mod error;
#[cfg(not(target_family = "wasm"))]
mod game_port;
mod guest;
mod hosting;
mod hub;
mod inline;
mod joining;
mod member;
pub mod net;
mod open;
mod options;
mod platform;
mod reception;
mod store;
mod tether;
mod thread;
mod upkeep;
#[cfg(feature = "versus")]
pub mod versus;
pub mod words;

pub use error::Error;
#[cfg(not(target_family = "wasm"))]
pub use game_port::GamePort;
pub use guest::GuestProcess;
pub use inline::InlineProcess;
pub use member::{Member, Notices};
pub use options::{HostOptions, JoinOptions, Listing, OpenOptions, Player, Signal};
pub use store::Store;
pub use tether::{Arrivals, Tether};

/// Whether processes should report their sockets and waits.
fn is_verbose() -> bool {
    tracing::enabled!(tracing::Level::DEBUG)
}
