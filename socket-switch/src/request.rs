//! What a process can ask of its sockets, and what it gets back.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use bytes::Bytes;
use derive_more::{Debug, TryInto};
use vln_protocol::Transport;
use vln_protocol::limits::MAX_DATAGRAM;
use vln_protocol::local::{Host, HostQuery, SocketId};

use crate::{Error, Events, Options, Setting, Style};

/// The caller's name for a request, unique among those that are parked. Lower ones go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Token(pub u64);

pub type Answer = Result<Reply, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Tcp,
    Udp,
    Ipx,
    SpxStream,
    /// SPX that keeps the boundaries between sends.
    SpxMessages,
}

impl Kind {
    pub fn transport(self) -> Transport {
        match self {
            Self::Tcp => Transport::Tcp,
            Self::Udp => Transport::Udp,
            Self::Ipx => Transport::Ipx,
            Self::SpxStream | Self::SpxMessages => Transport::Spx,
        }
    }

    /// The largest datagram, for kinds that carry datagrams.
    pub fn max_datagram(self) -> Option<usize> {
        match self {
            Self::Udp => Some(MAX_DATAGRAM),
            // Games size their buffers by this, and no IPX network carried more.
            Self::Ipx => Some(8192),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// Gives [`Reply::Socket`].
    Open(Kind),
    On(SocketId, Operation, Wait),
    /// Gives [`Reply::Ready`], one entry for each interest, once any is not empty or time is up.
    Poll {
        interests: Vec<(SocketId, Readiness)>,
        timeout: Option<Duration>,
    },
    /// Gives [`Reply::Host`].
    Find(HostQuery),
    /// Tells the member that the process used a call that has no implementation.
    ReportUnsupported(String),
}

/// What to do when an operation has to wait for the network.
///
/// Any operation may still park briefly for the member's router, as `bind` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// Follow the socket's blocking mode and timeouts.
    AsConfigured,
    Never,
    Forever,
}

/// Each gives [`Reply::Done`] unless it says otherwise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operation {
    Close,
    Bind(SocketAddrV4),
    Listen {
        backlog: i32,
    },
    /// Gives [`Reply::Accepted`].
    Accept,
    /// Like `Accept`, but leaves the connection in the backlog.
    NextCaller,
    /// Resets the connection at the head of the backlog.
    Reject,
    Connect(SocketAddrV4),
    /// Makes a connected datagram socket hear everyone again.
    Disconnect,
    /// Gives [`Reply::Sent`].
    Send(Send),
    /// Gives [`Reply::Received`].
    Receive(Receive),
    Shutdown {
        receive: bool,
        send: bool,
    },
    /// Gives [`Reply::Description`].
    Describe,
    Set(Setting, u32),
    JoinGroup(Ipv4Addr),
    LeaveGroup(Ipv4Addr),
    /// Replaces the socket's subscription, and makes it non-blocking.
    Subscribe(Events, Style),
    /// Gives [`Reply::Happened`], and forgets those events.
    TakeEvents,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Send {
    #[debug("{} bytes", bytes.len())]
    pub bytes: Bytes,
    /// Streams ignore it.
    pub to: Option<SocketAddrV4>,
    pub urgent: bool,
    /// The bytes are not yet the end of their SPX message.
    pub partial: bool,
    /// Overrides [`Setting::PacketType`].
    pub packet_type: Option<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Receive {
    pub max: usize,
    pub peek: bool,
    pub urgent: bool,
    /// Waits for all `max` bytes, or for the stream's end.
    pub fill: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, TryInto)]
pub enum Reply {
    Done,
    Socket(SocketId),
    Accepted(Accepted),
    Sent(usize),
    Received(Received),
    Description(Box<Description>),
    Ready(Vec<Readiness>),
    Happened(Happened),
    Host(Option<Host>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accepted {
    pub socket: SocketId,
    pub local: SocketAddrV4,
    pub remote: SocketAddrV4,
}

/// From a stream, no bytes for a nonzero `max` mean its end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Received {
    #[debug("{} bytes", bytes.len())]
    pub bytes: Bytes,
    /// Set for datagrams only.
    pub from: Option<SocketAddrV4>,
    /// A datagram's rest was lost, or an SPX message's rest is still to be read.
    pub truncated: bool,
    pub packet_type: u8,
    pub broadcast: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    pub options: Options,
    pub local: Option<SocketAddrV4>,
    pub remote: Option<SocketAddrV4>,
    pub listening: bool,
    pub connected_for: Option<Duration>,
    /// Bytes that could be received without waiting.
    pub available: usize,
    pub urgent_waiting: bool,
    /// Why the last non-blocking connect failed.
    pub error: Option<Error>,
}

bitflags::bitflags! {
    /// Conditions that stay true until something consumes them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Readiness: u8 {
        /// Bytes, a datagram or a connection wait.
        const READ = 1;
        const URGENT = 1 << 1;
        /// A send would not wait.
        const WRITE = 1 << 2;
        /// The other side will send no more.
        const HANGUP = 1 << 3;
        const RESET = 1 << 4;
        const CONNECT_FAILED = 1 << 5;
        /// The socket no longer exists. Reported whatever the interest.
        const CLOSED = 1 << 6;
    }
}

/// Network events, with the errors that connecting and closing ended in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Happened {
    pub events: Events,
    pub connect_error: Option<Error>,
    pub close_error: Option<Error>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A parked request has finished.
    Completed(Token, Answer),
    /// A request that was parked for the router now waits for the network, maybe with a deadline.
    Blocked(Token),
    /// For [`Style::Signal`], events wait to be taken. For [`Style::Post`], this one happened.
    Notified(SocketId, Happened),
}
