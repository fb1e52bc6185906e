//! One member's router: membership, addresses, which process owns a port, and every check that
//! stands between a peer's frames and a game's sockets.
//!
//! A [`Room`] has links to peers and to its own processes. It ends each stream on one link and
//! continues it on another, queueing only bytes for which it gave credit.
//!
//! ```
//! use std::time::Duration;
//! use lan_room::{Room, Rules};
//! use vln_protocol::PlayerId;
//!
//! let mut room = Room::host("Alice".parse()?, Rules::default());
//! let admission = room.admit(Duration::ZERO, PlayerId([1; 16]), "Bob".parse()?)?;
//! assert_eq!(admission.address.to_string(), "10.77.0.2");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod activity;
#[cfg(feature = "actor")]
pub mod actor;
mod admission;
mod budget;
mod control;
mod datagrams;
mod details;
mod link;
mod lobby;
mod moderation;
mod open;
mod output;
mod peers;
mod ports;
mod rates;
mod room;
mod roster;
mod rules;
mod status;
mod stream;
mod violation;

pub use admission::{Admission, Refusal};
pub use details::{Details, LinkDetails, ProcessDetails, SocketDetails};
pub use lobby::{Request, RequestState};
pub use moderation::{Ban, Candidate, ModerationError};
pub use output::{Notice, Output};
pub use room::{MAX_PROCESSES, Room};
pub use rules::Rules;
pub use status::{MemberStatus, Phase, Status};
pub use violation::Violation;
