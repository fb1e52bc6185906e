//! `sockaddr_in` and `sockaddr_ipx`.

use std::net::{Ipv4Addr, SocketAddrV4};

use socket_switch::Kind;

use crate::WsaError;
use crate::context::Context;
use crate::error::Result;

pub(crate) const AF_INET: u16 = 2;
pub(crate) const AF_IPX: u16 = 6;
pub(crate) const AF_INET6: u16 = 23;

/// The room's one IPX network. Any number is taken to mean it.
pub(crate) const IPX_NETWORK: [u8; 4] = [0, 0, 0, 1];

/// Stands for an IPX node that no member can have. It is outside every room.
const FOREIGN_NODE: Ipv4Addr = Ipv4Addr::new(0, 0, 0, 1);

/// The family and size of a kind of socket's addresses.
pub(crate) fn layout(kind: Kind) -> (u16, usize) {
    if kind.transport().is_internet() { (AF_INET, 16) } else { (AF_IPX, 14) }
}

pub(crate) fn ipx_node(address: Ipv4Addr) -> [u8; 6] {
    let [a, b, c, d] = address.octets();
    [0, 0, a, b, c, d]
}

pub(crate) fn sockaddr_in(address: SocketAddrV4) -> Vec<u8> {
    [&AF_INET.to_le_bytes()[..], &address.port().to_be_bytes(), &address.ip().octets(), &[0; 8]]
        .concat()
}

/// Where a call is to put an address and its length. Either pointer being null means nowhere.
#[derive(Clone, Copy)]
pub(crate) struct AddressOut {
    pointer: u64,
    length: u64,
    capacity: usize,
}

impl Context<'_> {
    pub(crate) fn read_address(
        &self,
        kind: Kind,
        pointer: u64,
        length: i32,
    ) -> Result<SocketAddrV4> {
        let (family, size) = layout(kind);
        (length >= size as i32).ok_or(WsaError::WSAEFAULT)?;
        let [f0, f1, p0, p1, a, b, c, d, e, f, g, h, s0, s1] = self.read(pointer)?;
        (u16::from_le_bytes([f0, f1]) == family).ok_or(WsaError::WSAEAFNOSUPPORT)?;
        let (ip, port) = match (family, [c, d, e, f, g, h]) {
            (AF_INET, _) => (Ipv4Addr::new(a, b, c, d), [p0, p1]),
            (_, [0, 0, node @ ..]) => (node.into(), [s0, s1]),
            (_, [0xff, 0xff, 0xff, 0xff, 0xff, 0xff]) => (Ipv4Addr::BROADCAST, [s0, s1]),
            _ => (FOREIGN_NODE, [s0, s1]),
        };
        Ok(SocketAddrV4::new(ip, u16::from_be_bytes(port)))
    }

    pub(crate) fn encode_address(&self, kind: Kind, address: SocketAddrV4) -> Vec<u8> {
        if kind.transport().is_internet() {
            return sockaddr_in(address);
        }
        // IPX has no wildcard: games learn their own node from `getsockname`.
        let ip = Some(*address.ip()).filter(|ip| !ip.is_unspecified());
        let node = ipx_node(ip.unwrap_or(self.state.config.adapter.address));
        [&AF_IPX.to_le_bytes()[..], &IPX_NETWORK, &node, &address.port().to_be_bytes()].concat()
    }

    /// Checks an address buffer before the call consumes anything.
    pub(crate) fn address_out(
        &self,
        kind: Kind,
        pointer: u64,
        length: u64,
    ) -> Result<Option<AddressOut>> {
        if pointer == 0 || length == 0 {
            return Ok(None);
        }
        let (capacity, size) = (self.read_u32(length)? as i32, layout(kind).1);
        (capacity >= size as i32).ok_or(WsaError::WSAEFAULT)?;
        self.check_writable(pointer, size)?;
        self.check_writable(length, 4)?;
        Ok(Some(AddressOut { pointer, length, capacity: capacity as usize }))
    }

    pub(crate) fn write_address(&mut self, out: Option<AddressOut>, address: &[u8]) -> Result<()> {
        let Some(out) = out else { return Ok(()) };
        let address = &address[..address.len().min(out.capacity)];
        self.write(out.pointer, address)?;
        self.write_u32(out.length, address.len() as u32)
    }
}
