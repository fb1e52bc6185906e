//! The `vln/1` wire protocol, as specified in `docs/protocol.md`.
//!
//! [`wire`] turns one [`Frame`] into bytes and back. A [`Session`] adds what a link between two
//! members needs: the HELLO exchange, counters and datagram pieces. [`local`] is the link between
//! a game's process and its member. Nothing here reads a clock: `now` is always the time since an
//! origin that the caller picks.
//!
//! ```
//! use vln_protocol::{Frame, wire};
//!
//! let bytes = wire::encode(&Frame::Ping(7), 0);
//! let (header, frame) = wire::decode(bytes, vln_protocol::limits::MAX_PAYLOAD)?;
//! assert_eq!((header.counter, frame), (0, Frame::Ping(7)));
//! # Ok::<(), vln_protocol::Malformed>(())
//! ```
#![forbid(unsafe_code)]

#[cfg(feature = "actor")]
pub mod actor;
mod address;
mod buffer;
mod codec;
mod counter;
mod error;
mod frame;
pub mod limits;
mod link;
pub mod local;
mod loss;
mod name;
pub mod packed;
mod pieces;
mod session;
mod spares;
pub mod sync;
#[cfg(feature = "time")]
pub mod time;
mod unacked;
mod window;
pub mod wire;

pub use address::{Scope, Subnet, Transport};
pub use buffer::StreamBuffer;
pub use codec::{Codec, CodecOutput};
pub use error::{LinkError, Malformed, Mismatch};
pub use frame::{
    Activity, Card, Datagram, Features, Frame, Goodbye, Hello, Mark, Member, Open, Piece, PlayerId,
    ResetCode, RoomId, Route, StreamFrame, StreamId,
};
pub use link::{Carrier, Ending, FromLink, LinkId, ToLink, ToWire, WireEvent};
pub use name::{BadName, Name};
pub use session::{Agreement, Channel, Seat, Session, SessionEvent, Terms};
pub use window::Window;
