//! Puts the guests of the Wine-Assembly emulator in a room.
//!
//! That emulator keeps its own socket table, and hands frames of its own kind to a host object. A
//! [`Wire`] is that object on one side, and a router's gateway on the other.
//!
//! ```
//! use vln_protocol::Subnet;
//! use wine_assembly_wire::{Generation, Wire};
//!
//! let wire = Wire::new(Generation::Later, Subnet::ROOM, "10.77.0.2".parse()?).unwrap();
//! assert_eq!(wire.address().to_string(), "10.0.0.2");
//! # Ok::<(), std::net::AddrParseError>(())
//! ```
#![forbid(unsafe_code)]

mod packet;
mod pipe;
mod sockets;
mod tunnels;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::{Ipv4Addr, SocketAddrV4};

use bytes::Bytes;
use vln_protocol::{
    Datagram, Frame, Open, ResetCode, Scope, StreamFrame, StreamId, Subnet, Transport,
};

use crate::packet::{Kind, MAX_PAYLOAD, Packet};
use crate::sockets::Connection;
use crate::tunnels::Tunnel;

/// With this many frames unread, datagrams are dropped; and with this many, callers are refused.
const MAX_UNREAD_DATAGRAMS: usize = 1024;
const MAX_UNREAD: usize = 4096;

/// Connections, and apart from them tunnels. It is twice what the emulator's table holds.
const MAX_STREAMS: usize = 128;

/// No frame tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    /// 10.77.0.0/24, with streams only and no flow control.
    August2026,
    /// 10.0.0.0/24, with datagrams and credit.
    Later,
}

/// Drain [`poll_frame`](Self::poll_frame) after each call.
pub struct Wire {
    generation: Generation,
    subnet: Subnet,
    /// As the room knows it.
    address: Ipv4Addr,
    /// What the guest's datagrams are to other members. Its frames do not say.
    pub datagrams: Transport,
    members: BTreeSet<Ipv4Addr>,
    /// Those of whose leaving the guest has yet to hear.
    departed: BTreeSet<Ipv4Addr>,
    connections: BTreeMap<StreamId, Connection>,
    tunnels: BTreeMap<StreamId, Tunnel>,
    next_stream: StreamId,
    to_guest: VecDeque<Unread>,
    to_router: VecDeque<Frame>,
}

struct Unread {
    bytes: Bytes,
    /// The stream that may send more once the guest has taken this.
    stream: Option<StreamId>,
}

impl Wire {
    /// `None` if `address` is beyond the 254 that the emulator's network has.
    pub fn new(generation: Generation, subnet: Subnet, address: Ipv4Addr) -> Option<Self> {
        let wire = Self {
            generation,
            subnet,
            address,
            datagrams: Transport::Udp,
            members: BTreeSet::new(),
            departed: BTreeSet::new(),
            connections: BTreeMap::new(),
            tunnels: BTreeMap::new(),
            next_stream: StreamId(1),
            to_guest: VecDeque::new(),
            to_router: VecDeque::new(),
        };
        wire.for_guest(address).map(|_| wire)
    }

    /// The address to give the emulator.
    pub fn address(&self) -> Ipv4Addr {
        self.for_guest(self.address).expect("`new` has checked it")
    }

    /// Takes a frame from the guest. `false` asks it to send that one again later.
    pub fn send(&mut self, bytes: &[u8]) -> bool {
        if let Some(destination) = tunnels::destination(bytes, self.address()) {
            self.send_through_tunnels(destination, bytes);
            return true;
        }
        let Some(packet) = Packet::parse(bytes) else { return true };
        match packet.kind {
            Kind::Datagram => self.send_datagram(&packet),
            Kind::Gone | Kind::Icmp => {}
            _ => return self.send_on_connection(&packet),
        }
        true
    }

    /// The next frame for the guest. It stays the same until [`commit`](Self::commit).
    pub fn peek(&self) -> Option<&[u8]> {
        self.to_guest.front().map(|unread| &unread.bytes[..])
    }

    pub fn commit(&mut self) {
        if let Some(Unread { bytes, stream: Some(stream) }) = self.to_guest.pop_front() {
            self.connection_was_read(stream, bytes.len().saturating_sub(packet::HEADER));
            self.tunnel_was_read(stream);
        }
        self.announce_departures();
    }

    /// How many frames wait for the guest.
    pub fn pending(&self) -> usize {
        self.to_guest.len()
    }

    pub fn handle_frame(&mut self, frame: Frame) {
        match frame {
            Frame::Datagram(datagram) => self.handle_datagram(&datagram),
            Frame::Stream(id, StreamFrame::Open(open)) => {
                let refusal = Frame::Stream(id, StreamFrame::Reset(ResetCode::Refused));
                self.accept(id, &open).unwrap_or_else(|| self.to_router.push_back(refusal));
            }
            Frame::Stream(id, frame) if self.tunnels.contains_key(&id) => {
                self.handle_tunnel_frame(id, frame)
            }
            Frame::Stream(id, frame) => self.handle_connection_frame(id, frame),
            _ => {}
        }
        self.announce_departures();
    }

    /// Says who is in the room now, by their addresses there.
    pub fn handle_members(&mut self, members: impl IntoIterator<Item = Ipv4Addr>) {
        let is_other =
            |member: &Ipv4Addr| *member != self.address && self.for_guest(*member).is_some();
        let now = members.into_iter().filter(is_other).collect();
        self.departed.append(&mut self.members);
        self.members = now;
        self.departed.retain(|member| !self.members.contains(member));
        self.announce_departures();
    }

    /// The member is gone, and every connection with it.
    pub fn handle_detached(&mut self) {
        for id in self.connections.keys().chain(self.tunnels.keys()).copied().collect::<Vec<_>>() {
            self.handle_frame(Frame::Stream(id, StreamFrame::Reset(ResetCode::Unreachable)));
        }
        self.handle_members([]);
    }

    /// The next frame for the member's router.
    pub fn poll_frame(&mut self) -> Option<Frame> {
        self.to_router.pop_front()
    }

    /// The emulator aborts a leaver's connections, so it is told only after their last bytes.
    fn announce_departures(&mut self) {
        for member in std::mem::take(&mut self.departed) {
            let Some(gone) =
                self.for_guest(member).filter(|_| self.generation == Generation::Later)
            else {
                continue;
            };
            if self.connections.values().any(|connection| *connection.remote.ip() == gone)
                || self.tunnels.values().any(|tunnel| tunnel.member == member)
                || self.is_backed_up()
            {
                self.departed.insert(member);
                continue;
            }
            let [source, destination] = [gone, self.address()].map(|ip| SocketAddrV4::new(ip, 0));
            self.deliver(Packet { kind: Kind::Gone, source, destination, payload: &[] }, None);
        }
    }

    fn accept(&mut self, id: StreamId, open: &Open) -> Option<()> {
        let source = self.for_guest(*open.source.ip()).filter(|_| !self.is_backed_up())?;
        match (open.transport, open.destination.port()) {
            (Transport::Tcp, _) => self.accept_connection(id, open, source),
            tunnels::PORT => self.accept_tunnel(id, open),
            _ => None,
        }
    }

    fn send_datagram(&mut self, packet: &Packet) {
        let Some(destination) = self.for_room(*packet.destination.ip()) else { return };
        if *packet.source.ip() == self.address() {
            self.to_router.push_back(Frame::Datagram(Datagram {
                transport: self.datagrams,
                packet_type: 0,
                source: SocketAddrV4::new(self.address, packet.source.port()),
                destination: SocketAddrV4::new(destination, packet.destination.port()),
                bytes: Bytes::copy_from_slice(packet.payload),
            }));
        }
    }

    fn handle_datagram(&mut self, datagram: &Datagram) {
        let Datagram { source, destination, bytes, .. } = datagram;
        let to = match self.subnet.scope(*destination.ip()) {
            Scope::Member => self.address(),
            Scope::Broadcast => Ipv4Addr::BROADCAST,
            _ => return,
        };
        // The first generation would answer with a reset.
        let wanted = self.generation == Generation::Later
            && bytes.len() <= MAX_PAYLOAD
            && self.to_guest.len() < MAX_UNREAD_DATAGRAMS;
        if let Some(from) = self.for_guest(*source.ip()).filter(|_| wanted) {
            let (source, destination) =
                (SocketAddrV4::new(from, source.port()), SocketAddrV4::new(to, destination.port()));
            self.deliver(
                Packet { kind: Kind::Datagram, source, destination, payload: bytes },
                None,
            );
        }
    }

    fn deliver(&mut self, packet: Packet, stream: Option<StreamId>) {
        self.to_guest.push_back(Unread { bytes: packet.to_bytes(), stream });
    }

    fn is_backed_up(&self) -> bool {
        self.to_guest.len() >= MAX_UNREAD
    }

    fn new_stream(&mut self) -> StreamId {
        self.next_stream
            .take_free(|id| self.connections.contains_key(id) || self.tunnels.contains_key(id))
    }

    fn guest_network(&self) -> u32 {
        match self.generation {
            Generation::August2026 => Ipv4Addr::new(10, 77, 0, 0).to_bits(),
            Generation::Later => Ipv4Addr::new(10, 0, 0, 0).to_bits(),
        }
    }

    /// A member has the same place in the emulator's network as in the room's.
    fn for_guest(&self, member: Ipv4Addr) -> Option<Ipv4Addr> {
        let place = member.to_bits().wrapping_sub(self.subnet.network().to_bits());
        (1..255).contains(&place).then(|| Ipv4Addr::from_bits(self.guest_network() + place))
    }

    fn for_room(&self, address: Ipv4Addr) -> Option<Ipv4Addr> {
        match address.to_bits().wrapping_sub(self.guest_network()) {
            place @ 1..255 => Some(Ipv4Addr::from_bits(self.subnet.network().to_bits() + place)),
            place => (place == 255 || address.is_broadcast()).then_some(Ipv4Addr::BROADCAST),
        }
    }
}
