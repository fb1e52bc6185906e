//! What an address means inside a room.

use std::fmt;
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

/// A protocol that games speak. Each has its own ports.
///
/// IPX and SPX use the member's room address as their node and a port as their socket number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Tcp,
    Udp,
    Spx,
    Ipx,
}

impl Transport {
    pub fn is_stream(self) -> bool {
        matches!(self, Self::Tcp | Self::Spx)
    }

    pub fn is_internet(self) -> bool {
        matches!(self, Self::Tcp | Self::Udp)
    }
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tcp => "TCP",
            Self::Udp => "UDP",
            Self::Spx => "SPX",
            Self::Ipx => "IPX",
        })
    }
}

/// The addresses of one room: a private IPv4 network between /16 and /24.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "(Ipv4Addr, u8)", into = "(Ipv4Addr, u8)")]
pub struct Subnet {
    network: Ipv4Addr,
    prefix: u8,
}

/// Who an address stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The member's own processes.
    Loopback,
    /// One member of the room, present or not.
    Member,
    Broadcast,
    Multicast,
    /// Nobody: the game cannot reach it.
    Outside,
}

impl Scope {
    pub fn is_group(self) -> bool {
        matches!(self, Self::Broadcast | Self::Multicast)
    }
}

impl Subnet {
    /// 10.77.0.0/24.
    pub const ROOM: Self = Self { network: Ipv4Addr::new(10, 77, 0, 0), prefix: 24 };

    /// 10.77.0.0/16, for a network where addresses are claimed at random.
    pub const OPEN: Self = Self { prefix: 16, ..Self::ROOM };

    /// Returns `None` unless `network/prefix` is private, aligned, and between /16 and /24.
    pub fn new(network: Ipv4Addr, prefix: u8) -> Option<Self> {
        let subnet = Self { network, prefix };
        ((16..=24).contains(&prefix) && network.is_private() && network & subnet.mask() == network)
            .then_some(subnet)
    }

    pub fn network(self) -> Ipv4Addr {
        self.network
    }

    pub fn prefix(self) -> u8 {
        self.prefix
    }

    pub fn mask(self) -> Ipv4Addr {
        Ipv4Addr::from_bits(u32::MAX << (32 - self.prefix))
    }

    pub fn broadcast(self) -> Ipv4Addr {
        self.network | !self.mask()
    }

    /// The address of the room's host.
    pub fn host(self) -> Ipv4Addr {
        Ipv4Addr::from_bits(self.network.to_bits() + 1)
    }

    /// Every address that a friend may hold. None ends in 0, 1 or 255, which games misread.
    pub fn friends(self) -> impl Iterator<Item = Ipv4Addr> {
        (self.network.to_bits()..self.broadcast().to_bits())
            .map(Ipv4Addr::from_bits)
            .filter(|address| (2..=254).contains(&address.octets()[3]))
    }

    /// Whether a socket bound to `bound` hears what its member receives for `destination`.
    pub fn reaches(self, destination: Ipv4Addr, bound: Ipv4Addr) -> bool {
        bound.is_unspecified()
            || bound == destination
            || (self.scope(destination).is_group() && !bound.is_loopback())
    }

    pub fn scope(self, address: Ipv4Addr) -> Scope {
        if address.is_loopback() {
            Scope::Loopback
        } else if address.is_broadcast() || address == self.broadcast() {
            Scope::Broadcast
        } else if address.is_multicast() {
            Scope::Multicast
        } else if address & self.mask() == self.network && address != self.network {
            Scope::Member
        } else {
            Scope::Outside
        }
    }
}

impl fmt::Display for Subnet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.network, self.prefix)
    }
}

impl TryFrom<(Ipv4Addr, u8)> for Subnet {
    type Error = &'static str;

    fn try_from((network, prefix): (Ipv4Addr, u8)) -> Result<Self, Self::Error> {
        Self::new(network, prefix).ok_or("a subnet is a private network between /16 and /24")
    }
}

impl From<Subnet> for (Ipv4Addr, u8) {
    fn from(subnet: Subnet) -> Self {
        (subnet.network, subnet.prefix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_fall_into_scopes() {
        for (address, scope) in [
            ("10.77.0.1", Scope::Member),
            ("10.77.0.254", Scope::Member),
            ("10.77.0.0", Scope::Outside),
            ("10.77.1.1", Scope::Outside),
            ("192.168.1.1", Scope::Outside),
            ("0.0.0.0", Scope::Outside),
            ("10.77.0.255", Scope::Broadcast),
            ("255.255.255.255", Scope::Broadcast),
            ("239.1.2.3", Scope::Multicast),
            ("127.0.0.9", Scope::Loopback),
        ] {
            assert_eq!(Subnet::ROOM.scope(address.parse().unwrap()), scope, "{address}");
        }
    }

    #[test]
    fn a_subnet_is_private_and_aligned() {
        assert_eq!(Subnet::ROOM.friends().count(), 253);
        assert_eq!(Subnet::new([10, 77, 0, 0].into(), 16).unwrap().friends().count(), 253 * 256);
        for (network, prefix) in [([8, 8, 8, 0], 24), ([10, 0, 0, 1], 24), ([10, 0, 0, 0], 0)] {
            assert_eq!(Subnet::new(network.into(), prefix), None);
        }
    }
}
