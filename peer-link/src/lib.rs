//! Links between members.
//!
//! A link carries opaque messages on a reliable and an unordered channel, and watches its peer's
//! health. [`Link`] is the rules. The `actor` feature runs it over any `Transport`, `webrtc` adds
//! the real one, and [`memory`] runs two ends on virtual time.
//!
//! ```
//! use peer_link::{Health, Link, OPEN_TIMEOUT};
//!
//! let mut link = Link::new(std::time::Duration::ZERO);
//! assert_eq!(link.poll_timeout(), Some(OPEN_TIMEOUT));
//! link.handle_timeout(OPEN_TIMEOUT);
//! assert_eq!(link.health(), Health::Lost);
//! ```
#![forbid(unsafe_code)]

#[cfg(feature = "actor")]
pub mod actor;
mod backlog;
#[cfg(feature = "actor")]
pub mod connection;
mod link;
pub mod memory;
#[cfg(all(feature = "webrtc", not(target_family = "wasm")))]
mod quic;
#[cfg(feature = "webrtc")]
pub mod webrtc;

pub use link::{GIVE_UP, Health, Link, OPEN_TIMEOUT, STALL};
