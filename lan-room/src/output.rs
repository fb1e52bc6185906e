use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use vln_protocol::{Ending, Frame, Goodbye, LinkId, Name, Route};

use crate::Violation;

/// What a [`Room`](crate::Room) asks of its caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    Send(LinkId, Frame),
    /// The room has forgotten this link.
    Close(LinkId, Goodbye),
    Notice(Notice),
}

/// Something that the player should hear.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// This friend's link to the host is up, or is back after `Reconnecting`.
    Connected {
        route: Route,
        rtt: Duration,
    },
    Reconnecting,
    /// The link to the host is gone, and its streams with it. The room waits for a new link.
    Lost,
    /// Someone waits to be accepted or rejected.
    Asked {
        name: Name,
    },
    /// A player whom this one picked on an open network said no, or could not be asked.
    NotMet {
        name: Name,
        declined: bool,
    },
    /// The record store refused a message for this player, so no link can be made.
    SignalingFailed {
        name: Name,
        /// The store's error, as a clause.
        cause: String,
    },
    /// Another player on an open network had the better claim, so this is the member's address now.
    Moved(Ipv4Addr),
    Joined {
        name: Name,
        address: Ipv4Addr,
        route: Route,
        rtt: Duration,
    },
    /// Only the host knows the ending.
    Left {
        name: Name,
        ending: Option<Ending>,
    },
    Dropped {
        name: Name,
        violation: Violation,
    },
    ServerReady(SocketAddrV4),
    /// The host's server stopped listening, or refused a game of ours.
    ServerNotReady,
    HostDidNotAnswer,
    /// The last output of a room.
    Ended(Ending),
}
