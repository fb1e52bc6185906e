//! The emulator's frames: seven little-endian words, then the payload.

use std::net::SocketAddrV4;

use bytes::{Buf, Bytes};

pub(crate) const HEADER: usize = 28;
pub(crate) const MAX_PAYLOAD: usize = 4096;

const MAGIC: u32 = u32::from_le_bytes(*b"VLN1");

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Syn = 1,
    SynAck,
    Data,
    Fin,
    Rst,
    Datagram,
    Gone,
    Window,
    Icmp,
}

pub(crate) struct Packet<'a> {
    pub(crate) kind: Kind,
    pub(crate) source: SocketAddrV4,
    pub(crate) destination: SocketAddrV4,
    pub(crate) payload: &'a [u8],
}

impl<'a> Packet<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        use Kind::*;
        let (mut header, payload) = bytes.split_at_checked(HEADER)?;
        let [magic, kind, from, from_port, to, to_port, len] =
            [(); 7].map(|()| header.get_u32_le());
        let kinds = [Syn, SynAck, Data, Fin, Rst, Datagram, Gone, Window, Icmp];
        let is_whole =
            magic == MAGIC && len as usize == payload.len() && payload.len() <= MAX_PAYLOAD;
        Some(Self {
            kind: kinds.into_iter().find(|known| is_whole && *known as u32 == kind)?,
            source: SocketAddrV4::new(from.into(), from_port.try_into().ok()?),
            destination: SocketAddrV4::new(to.into(), to_port.try_into().ok()?),
            payload,
        })
    }

    pub(crate) fn to_bytes(&self) -> Bytes {
        let [[from, from_port], [to, to_port]] =
            [self.source, self.destination].map(|end| [end.ip().to_bits(), end.port().into()]);
        let header =
            [MAGIC, self.kind as u32, from, from_port, to, to_port, self.payload.len() as u32];
        [header.map(u32::to_le_bytes).as_flattened(), self.payload].concat().into()
    }
}
