//! How two players who share only an invite agree on a link, through a store that neither trusts.
//!
//! The host's [`Door`] and the friend's [`Applicant`] exchange three sealed records: a join, an
//! offer or a refusal, and an answer. `docs/signaling.md` has the formats. Both are pure: the
//! calendar time comes from the store, and randomness from the caller.
//!
//! ```
//! use signaling::{Door, Identity, Invite};
//!
//! let rng = &mut rand::rng();
//! let door = Door::new(Identity::generate(rng), "https://lan.example/".parse()?, rng);
//! let pasted = format!("Come and play: <{}>.", door.invite().to_link());
//! assert_eq!(&pasted.parse::<Invite>()?, door.invite());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

#[cfg(feature = "actor")]
pub mod actor;
pub mod api;
mod applicant;
mod door;
mod envelope;
#[cfg(feature = "http")]
pub mod http;
mod identity;
mod invite;
mod keys;
mod letters;
#[cfg(all(feature = "nostr", not(target_family = "wasm")))]
pub mod nostr;
pub mod posters;
pub mod store;

pub use applicant::{Applicant, Reply};
pub use door::{Attempt, Door, DoorEvent, DoorOutput};
pub use envelope::{LIFETIME, Rejected};
pub use identity::{BadIdentity, Identity, PublicKey};
pub use invite::{BadInvite, Invite};
pub use keys::Secret;
pub use letters::{Grant, Purpose, Refusal};

/// Seconds since 1970, by the record store's clock. Players' own clocks are never compared.
pub type UnixTime = u64;
