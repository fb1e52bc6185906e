//! What passes between a router, the codec and a link, whatever carries that link.

use std::time::Duration;

use bytes::Bytes;
use derive_more::Debug;

use crate::{Agreement, Channel, Frame, Goodbye, LinkError, Route};

/// Names one of a member's links, to a peer or to a process. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LinkId(pub u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WireEvent {
    Established(Agreement),
    Frame(Frame),
    /// Frames of this much [weight](Frame::weight) are off the link, so as much more may follow.
    Drained(usize),
    /// The link should have about this much weight that is not yet drained.
    Window(usize),
    /// The peer answers, over this route.
    Healthy {
        route: Route,
        rtt: Duration,
    },
    /// How many of each thousand of the peer's unordered messages have lately gone missing.
    Loss(u16),
    /// The peer has gone quiet. Streams wait for it; new ones are refused.
    Stalled,
    Closed(Ending),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The other side closed the link and said why.
    Goodbye(Goodbye),
    /// The other side broke the protocol.
    Fault(LinkError),
    /// No path to the other side was found.
    NoPath,
    /// The other side went away without a word.
    Lost,
}

impl Ending {
    /// The player left, or the host ended the room.
    pub fn is_orderly(self) -> bool {
        matches!(self, Self::Goodbye(Goodbye::Left | Goodbye::RoomClosed))
    }
}

/// From a router to whatever is at the end of one of its links.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ToWire {
    Send(Frame),
    Close(Goodbye),
}

/// From the codec to a link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ToLink {
    /// Once the link has taken the message, it reports a nonzero `receipt` as `Drained`.
    Send {
        channel: Channel,
        #[debug("{} bytes", bytes.len())]
        bytes: Bytes,
        receipt: usize,
    },
    /// The peer answered a `Probe`.
    Echo(u64),
    /// Answers `Replaced`. Reliable messages from before this belong to the old connection.
    Restart,
    /// Delivers what is queued, then closes.
    Close,
}

/// What a link's messages travel in, which decides what a spare copy is worth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Carrier {
    #[default]
    Sctp,
    Quic,
    /// SCTP, and TCP beneath it as far as a relay.
    TcpRelay,
}

/// From a link to the codec.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FromLink {
    Opened,
    /// A new connection has taken the old one's place.
    Replaced,
    Received(Channel, #[debug("{} bytes", _1.len())] Bytes),
    Carrier(Carrier),
    /// The link takes messages only as fast as its path carries them, and wants about this many
    /// bytes waiting. Without that, the codec keeps a window of its own.
    Paced(Option<usize>),
    /// Asks for a PING with this token.
    Probe(u64),
    /// News for the router, which the codec passes on.
    Report(WireEvent),
}
