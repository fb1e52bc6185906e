use std::ops::RangeInclusive;

use vln_protocol::{Datagram, Subnet};

use crate::Room;
use crate::ports::ephemeral;

/// What the host decides about a room.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rules {
    pub subnet: Subnet,
    /// Members, the host included. Everything between friends crosses the host's line.
    pub capacity: usize,
    /// Newcomers wait until they are accepted.
    pub approval: bool,
    /// The game server's port. Without one, any port that the host listens on counts.
    pub server_port: Option<u16>,
    /// The ports that members may reach on each other. Empty allows all.
    pub ports: Vec<RangeInclusive<u16>>,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            subnet: Subnet::ROOM,
            capacity: 16,
            approval: false,
            server_port: None,
            ports: Vec::new(),
        }
    }
}

impl Room {
    /// Sets [`Rules::ports`], for a friend who does not leave that to the host.
    pub fn limit_ports(&mut self, ports: Vec<RangeInclusive<u16>>) {
        self.rules.ports = ports;
    }
}

impl Rules {
    pub(crate) fn allows_port(&self, port: u16) -> bool {
        self.ports.is_empty() || self.ports.iter().any(|range| range.contains(&port))
    }

    /// A reply from an allowed port must be able to reach the asker's ephemeral one.
    pub(crate) fn allows_datagram(&self, datagram: &Datagram) -> bool {
        let (from, to) = (datagram.source.port(), datagram.destination.port());
        self.allows_port(to)
            || (self.allows_port(from) && ephemeral(datagram.transport).contains(&to))
    }
}
