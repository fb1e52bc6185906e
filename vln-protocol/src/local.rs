//! The link between a game's process and its member.
//!
//! It carries the same frames as any link, plus [`Control`] messages, over two loopback TCP
//! connections, one each way. With a single connection, a frame reaching a process that has just
//! exited would make its kernel reset the connection and discard what the process sent last.

use std::net::{Ipv4Addr, SocketAddrV4};

use bytes::{Bytes, BytesMut};
use serde::{Deserialize, Serialize};

use crate::counter::Counter;
use crate::limits::MAX_DATAGRAM;
use crate::wire::{self, HEADER_LEN, Header};
use crate::{Frame, LinkError, Name, Subnet, Transport};

/// Both ends ship in one program, so any change to this module may raise it.
pub const VERSION: u16 = 1;

/// A whole datagram with its addresses.
const MAX_PAYLOAD: usize = MAX_DATAGRAM + 32;

/// The secret that lets a process attach to a member.
pub type Token = [u8; 32];

/// Names a socket within its process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SocketId(pub u64);

/// The first bytes on each of the two connections.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Knock {
    pub version: u16,
    pub token: Token,
    /// Zero on the connection that will carry frames to the process. On the other, the
    /// [`Welcome::ticket`] that the first one got.
    pub ticket: u32,
}

impl Knock {
    pub const LEN: usize = 38;

    pub fn to_bytes(self) -> Vec<u8> {
        [&self.version.to_be_bytes()[..], &self.ticket.to_be_bytes(), &self.token].concat()
    }

    pub fn from_bytes(bytes: &[u8; Self::LEN]) -> Self {
        let [a, b, c, d, e, f, token @ ..] = *bytes;
        Self {
            version: u16::from_be_bytes([a, b]),
            ticket: u32::from_be_bytes([c, d, e, f]),
            token,
        }
    }
}

/// The member's answer to the first [`Knock`], packed, after its length as one byte.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Welcome {
    pub ticket: u32,
    pub adapter: Adapter,
    /// Whether the member logs the process's sockets and waits.
    pub verbose: bool,
}

/// The one network adapter that a game sees.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Adapter {
    pub address: Ipv4Addr,
    pub subnet: Subnet,
    /// ASCII, without `.vlan`.
    pub host_name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Control {
    /// Asks for a port, or for any free one with port 0. Answered by `Bound`.
    Bind {
        socket: SocketId,
        transport: Transport,
        address: SocketAddrV4,
        sharing: Sharing,
    },
    Bound {
        socket: SocketId,
        port: Result<u16, BindError>,
    },
    Listen {
        socket: SocketId,
    },
    Release {
        socket: SocketId,
    },
    /// Answered by `Found`.
    Find {
        request: u64,
        query: HostQuery,
    },
    Found {
        request: u64,
        host: Option<Host>,
    },
    /// Comes back once everything sent before it has been routed.
    Echo(u64),
    Observed(Observation),
}

/// Whether other sockets may bind the same port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sharing {
    Default,
    /// `SO_REUSEADDR`
    Reuse,
    /// `SO_EXCLUSIVEADDRUSE`
    Exclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BindError {
    InUse,
    /// Another socket holds the port exclusively.
    Denied,
    /// The address is not this member's.
    NotOurs,
    NoPortLeft,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostQuery {
    Name(String),
    Address(Ipv4Addr),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    /// ASCII, such as `maya.vlan`.
    pub name: String,
    pub address: Ipv4Addr,
}

/// Something that only the process can see, for its member's log and status.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Observation {
    Created { socket: SocketId, transport: Transport },
    WaitStarted { token: u64 },
    WaitCompleted { token: u64, micros: u64 },
    DialledOutside { transport: Transport, destination: SocketAddrV4 },
    Unsupported { call: String },
    Started { program: Name },
}

/// Turns frames into the bytes of one direction of a local link.
#[derive(Debug, Default)]
pub struct FrameWriter {
    counter: Counter,
    pending: BytesMut,
}

impl FrameWriter {
    pub fn push(&mut self, frame: &Frame) -> Result<(), LinkError> {
        wire::encode_into(frame, self.counter.take()?, &mut self.pending);
        Ok(())
    }

    /// The bytes that [`take`](Self::take) would give.
    pub fn len(&self) -> usize {
        self.pending.len()
    }

    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    /// Everything pushed since the last call.
    pub fn take(&mut self) -> Bytes {
        self.pending.split().freeze()
    }
}

/// Turns the bytes of one direction of a local link into frames.
#[derive(Debug, Default)]
pub struct FrameReader {
    counter: Counter,
    pending: BytesMut,
}

impl FrameReader {
    /// Where to append the bytes that arrive.
    pub fn buffer(&mut self) -> &mut BytesMut {
        &mut self.pending
    }

    /// The next frame, if all of it has arrived.
    pub fn pop(&mut self) -> Result<Option<Frame>, LinkError> {
        if self.pending.len() < HEADER_LEN {
            return Ok(None);
        }
        let header = Header::parse(&self.pending, MAX_PAYLOAD)?;
        if self.pending.len() < header.frame_len() {
            return Ok(None);
        }
        self.counter.expect(header.counter)?;
        let bytes = self.pending.split_to(header.frame_len()).freeze();
        Ok(Some(wire::decode(bytes, MAX_PAYLOAD)?.1))
    }
}
