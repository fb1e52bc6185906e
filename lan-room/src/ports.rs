//! Which of a member's processes owns which port.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;
use std::ops::RangeInclusive;
use std::time::Duration;

use vln_protocol::local::{BindError, Sharing, SocketId};
use vln_protocol::{LinkId, Subnet, Transport};

pub(crate) fn ephemeral(transport: Transport) -> RangeInclusive<u16> {
    if transport.is_internet() { 49152..=65535 } else { 0x4000..=0x7fff }
}

/// How long a released port is avoided, so that late datagrams do not reach its next owner.
const QUARANTINE: Duration = Duration::from_secs(30);

type Port = (Transport, u16);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Binding {
    pub(crate) process: LinkId,
    pub(crate) socket: SocketId,
    pub(crate) transport: Transport,
    pub(crate) address: SocketAddrV4,
    pub(crate) sharing: Sharing,
    /// A stream socket called `listen`, or a datagram socket chose its own port.
    pub(crate) listening: bool,
}

#[derive(Default)]
pub(crate) struct Ports {
    bindings: BTreeMap<Port, Vec<Binding>>,
    sockets: BTreeMap<(LinkId, SocketId), Port>,
    released: BTreeMap<Port, Duration>,
    cursor: u16,
}

impl Ports {
    pub(crate) fn bind(&mut self, now: Duration, mut new: Binding) -> Result<u16, BindError> {
        if new.address.port() == 0 {
            new.address.set_port(self.free_port(now, new.transport).ok_or(BindError::NoPortLeft)?);
        }
        let port = (new.transport, new.address.port());
        self.on(port).try_for_each(|old| coexist(old, &new))?;
        self.bindings.entry(port).or_default().push(new);
        self.sockets.insert((new.process, new.socket), port);
        Ok(port.1)
    }

    pub(crate) fn listen(&mut self, process: LinkId, socket: SocketId) -> Option<Binding> {
        let bindings = self.bindings.get_mut(self.sockets.get(&(process, socket))?)?;
        let binding = bindings.iter_mut().find(|b| (b.process, b.socket) == (process, socket))?;
        binding.listening = true;
        Some(*binding)
    }

    pub(crate) fn release(&mut self, now: Duration, process: LinkId, socket: SocketId) {
        let Some(port) = self.sockets.remove(&(process, socket)) else { return };
        let bindings = self.bindings.entry(port).or_default();
        bindings.retain(|b| (b.process, b.socket) != (process, socket));
        if bindings.is_empty() {
            self.bindings.remove(&port);
            self.released.insert(port, now);
        }
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Binding> {
        self.bindings.values().flatten()
    }

    pub(crate) fn sockets_of(&self, process: LinkId) -> impl Iterator<Item = SocketId> {
        let all = (process, SocketId(0))..=(process, SocketId(u64::MAX));
        self.sockets.range(all).map(|((_, socket), _)| *socket)
    }

    pub(crate) fn owns(&self, process: LinkId, transport: Transport, port: u16) -> bool {
        self.on((transport, port)).any(|binding| binding.process == process)
    }

    /// The sockets that hear `destination`: listeners first, then those bound to exactly it.
    pub(crate) fn hearers(
        &self,
        subnet: Subnet,
        transport: Transport,
        destination: SocketAddrV4,
    ) -> Vec<Binding> {
        let on_port = self.on((transport, destination.port())).copied();
        let mut found: Vec<_> =
            on_port.filter(|b| subnet.reaches(*destination.ip(), *b.address.ip())).collect();
        found.sort_by_key(|b| (!b.listening, b.address.ip().is_unspecified()));
        found
    }

    /// The ports that other members could reach.
    pub(crate) fn listening(&self) -> impl Iterator<Item = Port> {
        let visible = |b: &Binding| b.listening && !b.address.ip().is_loopback();
        self.bindings.iter().filter(move |(_, all)| all.iter().any(visible)).map(|(port, _)| *port)
    }

    fn on(&self, port: Port) -> impl Iterator<Item = &Binding> {
        self.bindings.get(&port).into_iter().flatten()
    }

    /// A gateway's guest counts its own ports up from the start of the range, and tells nobody.
    pub(crate) fn skip_ahead(&mut self) {
        self.cursor = ephemeral(Transport::Udp).len() as u16 / 2;
    }

    /// The next port that is neither bound nor recently released; failing that, any unbound one.
    fn free_port(&mut self, now: Duration, transport: Transport) -> Option<u16> {
        let range = ephemeral(transport);
        let (first, count) = (*range.start(), range.len() as u16);
        let unbound = (0..count)
            .map(|step| first + (self.cursor + step) % count)
            .filter(|port| !self.bindings.contains_key(&(transport, *port)));
        let rested = |port: &u16| {
            self.released.get(&(transport, *port)).is_none_or(|at| now - *at >= QUARANTINE)
        };
        let port = unbound.clone().find(rested).or_else(|| unbound.clone().next())?;
        self.cursor = (port - first + 1) % count;
        Some(port)
    }
}

/// Windows' rules for a second socket on a port.
fn coexist(old: &Binding, new: &Binding) -> Result<(), BindError> {
    let (old_ip, new_ip) = (old.address.ip(), new.address.ip());
    let exclusive = old.sharing == Sharing::Exclusive;
    match new.sharing {
        _ if old_ip != new_ip && exclusive && old_ip.is_unspecified() => Err(BindError::Denied),
        _ if old_ip != new_ip => Ok(()),
        Sharing::Reuse if exclusive => Err(BindError::Denied),
        Sharing::Reuse => Ok(()),
        Sharing::Default | Sharing::Exclusive => Err(BindError::InUse),
    }
}
