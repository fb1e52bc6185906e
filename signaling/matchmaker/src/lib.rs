//! Pairs players for a match, and chooses the route between them.
//!
//! A [`Lobby`] sends [`Visit`]s, and the [`Coordinator`] answers each with the player's whole
//! [`Standing`]. So either may be repeated or lost, and any instance of the server can answer.
//!
//! ```
//! use matchmaker::{Caller, Coordinator, Lobby, Manifest, Phase, Place, Request};
//! use vln_protocol::PlayerId;
//!
//! let (mut coordinator, mut lobby) = (Coordinator::default(), Lobby::new(7));
//! let guest = Caller { account: PlayerId([1; 16]), handle: None, origin: None };
//! lobby.ask(Request::Create(Manifest::default()));
//! coordinator.visit(std::time::Duration::ZERO, guest.clone(), lobby.visit(), &mut rand::rng());
//! lobby.handle_reply(coordinator.standing(guest.account, 7));
//! assert!(matches!(lobby.phase(), Phase::Waiting(Place::Hosting(_))));
//! ```
#![forbid(unsafe_code)]

mod chat;
mod code;
mod coordinator;
mod handle;
mod lobby;
mod manifest;
mod messages;
mod region;
pub mod routes;

pub use chat::Fight;
pub use code::{BadCode, Code};
pub use coordinator::{Caller, Coordinator, HOLD, TICKET};
pub use handle::{BadHandle, Handle};
pub use lobby::{Lobby, Phase};
pub use manifest::{Manifest, Part};
pub use messages::{Login, Match, Nonce, Place, Request, Stage, Standing, Trouble, Visit};
pub use region::{BadRegion, Region};
