//! The codec actor, and what every layer's actor needs.
//!
//! A router sends [`ToWire`] and hears [`FromWire`]. For a peer, the [`CodecActor`] stands between
//! those and a link's [`ToLink`] and [`FromLink`].

mod clock;
mod codec;
mod probe;

pub use clock::Clock;
pub use codec::CodecActor;
pub use probe::Probe;

use crate::{FromLink, LinkId, ToLink, ToWire, WireEvent};

/// To a router, about one of its links.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FromWire {
    pub link: LinkId,
    pub event: WireEvent,
}

/// Makes actix messages, without a reply, of the listed types.
#[macro_export]
macro_rules! messages {
    ($($message:ty),+) => {
        $(impl ::actix::Message for $message {
            type Result = ();
        })+
    };
}

messages!(FromWire, ToWire, FromLink, ToLink);
