//! DirectPlay, DDE and ICMP frames, which only another such emulator understands.
//!
//! The emulator takes its wire for lossless, so they travel in a stream to each member, each after
//! its length in two bytes. Any other kind of member refuses that stream.

use std::net::{Ipv4Addr, SocketAddrV4};

use bytes::Buf;
use vln_protocol::{Frame, Open, ResetCode, StreamBuffer, StreamFrame, StreamId, Transport};

use crate::packet::{HEADER, Kind, MAX_PAYLOAD, Packet};
use crate::pipe::{Pipe, WINDOW};
use crate::{MAX_STREAMS, Unread, Wire};

/// The emulator has no SPX, so no guest can want this port.
pub(crate) const PORT: (Transport, u16) = (Transport::Spx, 0x5741);

/// These frames cannot be refused. A member who falls this far behind loses them, and the tunnel.
const MAX_UNSENT: usize = 1024 * 1024;

/// That of DDE in early builds.
const LEAST_HEADER: usize = 24;

/// Frames from one tunnel that wait for the guest.
const MAX_UNREAD: usize = 16;

/// It carries frames one way, from the side that dialled.
pub(crate) struct Tunnel {
    pub(crate) member: Ipv4Addr,
    dialled: bool,
    pipe: Pipe,
    unsent: StreamBuffer,
    unread_frames: usize,
}

/// Who a frame is for, if it is of a tunnelled kind and `source` is the sender that it names.
pub(crate) fn destination(frame: &[u8], source: Ipv4Addr) -> Option<Ipv4Addr> {
    let address = |at| frame.get(at..at + 4).map(|mut word| Ipv4Addr::from_bits(word.get_u32_le()));
    if !(LEAST_HEADER..=HEADER + MAX_PAYLOAD).contains(&frame.len()) || address(8)? != source {
        return None;
    }
    match &frame[..4] {
        b"DPL1" => address(12),
        b"DDE1" => Some(Ipv4Addr::BROADCAST),
        _ => Packet::parse(frame)
            .filter(|packet| packet.kind == Kind::Icmp)
            .map(|packet| *packet.destination.ip()),
    }
}

impl Wire {
    pub(crate) fn send_through_tunnels(&mut self, destination: Ipv4Addr, frame: &[u8]) {
        let members = match self.for_room(destination) {
            Some(Ipv4Addr::BROADCAST) => self.members.iter().copied().collect(),
            member => Vec::from_iter(member),
        };
        for member in members {
            let open =
                self.tunnels.iter().find(|(_, tunnel)| tunnel.dialled && tunnel.member == member);
            let id = open.map(|(id, _)| *id).unwrap_or_else(|| self.dial_tunnel(member));
            self.tunnels.entry(id).and_modify(|tunnel| {
                tunnel.unsent.push(&[&(frame.len() as u16).to_le_bytes(), frame].concat(), None);
            });
            self.advance_tunnel(id);
        }
    }

    pub(crate) fn accept_tunnel(&mut self, id: StreamId, open: &Open) -> Option<()> {
        (self.tunnels.len() < MAX_STREAMS).then(|| {
            let mut tunnel = Tunnel::new(*open.source.ip(), false, Pipe::new(id, open.credit));
            tunnel.pipe.accept(open.source.port(), &mut self.to_router);
            self.tunnels.insert(id, tunnel);
        })
    }

    pub(crate) fn handle_tunnel_frame(&mut self, id: StreamId, frame: StreamFrame) {
        self.tunnels.entry(id).and_modify(|tunnel| tunnel.pipe.handle(frame, &mut self.to_router));
        self.advance_tunnel(id);
    }

    pub(crate) fn tunnel_was_read(&mut self, id: StreamId) {
        self.tunnels
            .entry(id)
            .and_modify(|tunnel| tunnel.unread_frames = tunnel.unread_frames.saturating_sub(1));
        self.advance_tunnel(id);
    }

    fn dial_tunnel(&mut self, member: Ipv4Addr) -> StreamId {
        let (id, (transport, port)) = (self.new_stream(), PORT);
        let [source, destination] = [self.address, member].map(|ip| SocketAddrV4::new(ip, port));
        let open = Open { transport, source, destination, credit: WINDOW };
        self.to_router.push_back(Frame::Stream(id, StreamFrame::Open(open)));
        self.tunnels.insert(id, Tunnel::new(member, true, Pipe::new(id, 0)));
        id
    }

    fn advance_tunnel(&mut self, id: StreamId) {
        let Some(mut tunnel) = self.tunnels.remove(&id) else { return };
        while tunnel.pipe.credit() > 0 && !tunnel.unsent.is_empty() {
            let (bytes, _) = tunnel.unsent.take(tunnel.pipe.credit().min(MAX_PAYLOAD));
            tunnel.pipe.send(bytes, &mut self.to_router);
        }
        while tunnel.unread_frames < MAX_UNREAD
            && let Ok(prefix) = tunnel.pipe.unread.peek(2).try_into()
            && let len = 2 + usize::from(u16::from_le_bytes(prefix))
            && len <= tunnel.pipe.unread.len()
        {
            let bytes = tunnel.pipe.unread.take(len).0.split_off(2);
            let to = self.for_guest(tunnel.member).and_then(|source| destination(&bytes, source));
            if to
                .and_then(|to| self.for_room(to))
                .is_some_and(|to| to == self.address || to.is_broadcast())
            {
                tunnel.unread_frames += 1;
                self.to_guest.push_back(Unread { bytes, stream: Some(id) });
            }
        }
        tunnel.pipe.top_up(&mut self.to_router);
        if tunnel.unsent.len() > MAX_UNSENT {
            tunnel.pipe.reset(ResetCode::Aborted, &mut self.to_router);
        } else if tunnel.pipe.reset_heard.is_none() || tunnel.unread_frames > 0 {
            self.tunnels.insert(id, tunnel);
        }
    }
}

impl Tunnel {
    fn new(member: Ipv4Addr, dialled: bool, pipe: Pipe) -> Self {
        Self { member, dialled, pipe, unsent: StreamBuffer::default(), unread_frames: 0 }
    }
}
