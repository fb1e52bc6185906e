//! Frames as values. `Debug` shows the length of a payload, never its bytes.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::num::{NonZeroU8, NonZeroU32};
use std::time::Duration;

use bytes::Bytes;
use derive_more::Debug;
use serde::{Deserialize, Serialize};

use crate::local::Control;
use crate::{Name, Transport};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    Hello(Hello),
    Stream(StreamId, StreamFrame),
    Ping(u64),
    Pong(u64),
    GoAway(Goodbye),
    /// From the host, the state of any member. From a friend, its own activities and card.
    Member(Member),
    /// A whole datagram. Between members it travels as pieces.
    Datagram(Datagram),
    Piece(Piece),
    /// Encoded reliable frames, sent again on the unordered channel.
    Spare(#[debug("{} bytes", _0.len())] Bytes),
    /// Every reliable frame before this counter has been delivered.
    Ack(u64),
    /// Only between a process and its member.
    Control(Control),
}

impl Frame {
    /// What the frame counts against a link's back-pressure: its stream bytes, but never so few
    /// that a window of tiny frames would take much more memory than one of full ones.
    pub fn weight(&self) -> usize {
        match self {
            Self::Stream(_, StreamFrame::Data { bytes, .. }) => bytes.len().max(64),
            _ => 0,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StreamFrame {
    Open(Open),
    /// The connection is in the listener's backlog.
    OpenOk {
        source_port: u16,
        credit: u32,
    },
    /// `starved` says that these bytes used the last of the sender's credit.
    Data {
        #[debug("{} bytes", bytes.len())]
        bytes: Bytes,
        mark: Option<Mark>,
        starved: bool,
    },
    /// The sender may go on until it has sent `limit` bytes in all.
    Window {
        limit: u64,
    },
    /// No more bytes follow; there were `length` in all.
    Fin {
        length: u64,
    },
    /// The sender is done with the stream. Each side sends exactly one, which frees the id.
    Reset(ResetCode),
}

/// Names a stream on one link. The side that dialled the link opens odd ids, the other even.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StreamId(pub u32);

impl StreamId {
    /// Gives the first free id from this one on, and moves past it.
    pub fn take_free(&mut self, is_in_use: impl Fn(&Self) -> bool) -> Self {
        while is_in_use(self) {
            *self = self.next();
        }
        std::mem::replace(self, self.next())
    }

    /// The next id of the same side.
    pub fn next(self) -> Self {
        match self.0.wrapping_add(2) {
            0 => Self(2),
            id => Self(id),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Open {
    pub transport: Transport,
    pub source: SocketAddrV4,
    pub destination: SocketAddrV4,
    /// Bytes that the listener's side may send.
    pub credit: u32,
}

/// What is special about the last byte of a DATA frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// It is TCP urgent data.
    Urgent,
    /// It ends an SPX message.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ResetCode {
    /// An orderly `closesocket`, or the answer to the other side's RST.
    Closed = 0,
    Aborted = 1,
    Refused = 2,
    Unreachable = 3,
    TimedOut = 4,
    TooManyStreams = 5,
}

/// Why a link is closing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goodbye {
    Left = 0,
    RoomClosed = 1,
    Removed = 2,
    Violation = 3,
    Incompatible = 4,
    /// The same player joined again over another link.
    Replaced = 5,
}

impl Goodbye {
    /// Whether joining again could help.
    pub fn may_retry(self) -> bool {
        self == Self::Violation
    }
}

/// A room's random name. Only those who were invited know it, so `Debug` hides it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RoomId(#[debug(skip)] pub [u8; 16]);

/// The start of the hash of a player's identity key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PlayerId(pub [u8; 16]);

impl PlayerId {
    /// The id as 32 hexadecimal digits, which is accepted wherever a player is selected by name.
    pub fn to_name(self) -> Name {
        format!("{:032x}", u128::from_be_bytes(self.0)).parse().expect("a name has 32 characters")
    }

    /// `None` unless `name` is exactly 32 hexadecimal digits.
    pub fn from_name(name: &Name) -> Option<Self> {
        let text = name.as_str();
        let is_id = text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        u128::from_str_radix(text, 16).ok().filter(|_| is_id).map(|id| Self(id.to_be_bytes()))
    }
}

/// Optional parts of the protocol. A link uses those that both HELLOs name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features(pub u32);

impl Features {
    pub const DATAGRAMS: Self = Self(1);
    pub const SPARE_COPIES: Self = Self(2);
    pub const RESUMING: Self = Self(4);
    pub const ALL: Self = Self(Self::DATAGRAMS.0 | Self::SPARE_COPIES.0 | Self::RESUMING.0);

    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hello {
    pub oldest_version: u8,
    pub newest_version: u8,
    pub features: Features,
    pub room: RoomId,
    pub epoch: u32,
    pub player: PlayerId,
    pub address: Ipv4Addr,
    /// The address that the sender takes the receiver to have.
    pub your_address: Ipv4Addr,
    pub max_payload: u32,
    pub max_streams: u16,
}

/// How a member is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Route {
    Local = 1,
    Direct = 2,
    Relayed = 3,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub address: Ipv4Addr,
    pub name: Name,
    /// How the host reaches the member; `None` once the member is gone.
    pub route: Option<Route>,
    pub rtt: Duration,
    /// The port of the member's game server, while it listens.
    pub serving: Option<u16>,
    /// At most [`MAX_ACTIVITIES`](crate::limits::MAX_ACTIVITIES).
    pub activities: Vec<Activity>,
    pub card: Card,
}

/// What a member says about its game. It is only ever shown, and chooses nothing for anyone else.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    /// The room's name, on the host's card.
    pub title: Option<Name>,
    pub game: Option<Name>,
    /// From a hash of the game's program, to notice different builds.
    pub build: Option<NonZeroU32>,
    /// How many players the host's server waits for.
    pub teams: Option<NonZeroU8>,
    /// The member's own game is running.
    pub ready: bool,
}

/// Something that a member's games do, which helps to tell why players cannot meet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind")]
pub enum Activity {
    Listening {
        transport: Transport,
        port: u16,
    },
    /// To a port where nobody listens, as far as the reporter can tell.
    Broadcasting {
        transport: Transport,
        port: u16,
    },
    DiallingOutside {
        transport: Transport,
        port: u16,
    },
    Unsupported {
        call: Name,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Datagram {
    pub transport: Transport,
    /// The IPX packet type; zero for UDP.
    pub packet_type: u8,
    pub source: SocketAddrV4,
    pub destination: SocketAddrV4,
    #[debug("{} bytes", bytes.len())]
    pub bytes: Bytes,
}

/// One packet's worth of a datagram.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    /// Shared by the pieces of one datagram.
    pub id: u32,
    /// The sender's clock in milliseconds, from any origin.
    pub sent_ms: u32,
    pub total: u16,
    pub index: u8,
    /// The datagram's addresses, with this piece's bytes.
    pub part: Datagram,
}
