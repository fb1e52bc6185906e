//! UDP and IPX sockets.

use std::collections::{BTreeSet, VecDeque};
use std::net::{Ipv4Addr, SocketAddrV4};

use bytes::Bytes;
use vln_protocol::local::SocketId;
use vln_protocol::{Datagram, Frame, Scope};

use crate::parking::{Attempt, Stop};
use crate::socket::{Socket, State};
use crate::{Error, Events, Kind, Receive, Received, Reply, Send, Setting, Style, Switch};

/// The range to which a socket's receive buffer is clamped. Old games ask for 8 KiB, and then
/// overflow it at sign-on because a room delivers in bursts where a modem did not.
const MIN_QUEUE: usize = 256 * 1024;
const MAX_QUEUE: usize = 4 * 1024 * 1024;
const MAX_PROCESS_QUEUE: usize = 32 * 1024 * 1024;

/// What each queued datagram is charged beyond its bytes, so that empty ones are bounded too.
const OVERHEAD: usize = 64;

const MAX_GROUPS: usize = 64;

#[derive(Default)]
pub(crate) struct Mailbox {
    pub(crate) peer: Option<Peer>,
    queue: VecDeque<Received>,
    bytes: usize,
    groups: BTreeSet<Ipv4Addr>,
}

#[derive(Clone, Copy)]
pub(crate) struct Peer {
    pub(crate) local: SocketAddrV4,
    pub(crate) remote: SocketAddrV4,
}

impl Mailbox {
    pub(crate) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub(crate) fn available(&self) -> usize {
        // Games that poll this count would never collect an empty datagram, nor those behind it.
        self.bytes.max(self.queue.len().min(1))
    }

    pub(crate) fn cost(&self) -> usize {
        self.bytes + self.queue.len() * OVERHEAD
    }

    pub(crate) fn join(&mut self, group: Ipv4Addr) -> Result<(), Error> {
        if self.groups.len() >= MAX_GROUPS {
            return Err(Error::Exhausted);
        }
        let joined = group.is_multicast() && self.groups.insert(group);
        joined.ok_or(Error::AddressNotAvailable)
    }

    pub(crate) fn leave(&mut self, group: Ipv4Addr) -> Result<(), Error> {
        self.groups.remove(&group).ok_or(Error::AddressNotAvailable)
    }
}

impl Socket {
    pub(crate) fn mailbox(&mut self) -> Result<&mut Mailbox, Error> {
        match &mut self.state {
            State::Datagram(mailbox) => Ok(mailbox),
            _ => Err(Error::NotSupported),
        }
    }

    fn wants(&self, datagram: &Datagram, scope: Scope, from_own_member: bool) -> bool {
        let (State::Datagram(mailbox), options) = (&self.state, &self.options) else {
            return false;
        };
        let in_audience = match scope {
            Scope::Broadcast => options.is_on(Setting::ReceiveBroadcast),
            Scope::Multicast => {
                mailbox.groups.contains(datagram.destination.ip())
                    && (options.is_on(Setting::MulticastLoop) || !from_own_member)
            }
            _ => true,
        };
        in_audience
            && !self.receive_shut
            && mailbox.peer.is_none_or(|peer| peer.remote == datagram.source)
            && (!options.is_on(Setting::Filtering)
                || options[Setting::FilterType] == datagram.packet_type.into())
    }
}

impl Switch {
    pub(crate) fn connect_datagrams(&mut self, id: SocketId, remote: SocketAddrV4) -> Attempt {
        let local = self.datagram_source(id, remote)?;
        let socket = self.sockets.get_mut(&id).ok_or(Error::NotSocket)?;
        let mailbox = socket.mailbox()?;
        self.queued_datagram_bytes -= mailbox.cost();
        mailbox.queue.retain(|received| received.from == Some(remote));
        (mailbox.peer, mailbox.bytes) = (
            Some(Peer { local, remote }),
            mailbox.queue.iter().map(|received| received.bytes.len()).sum(),
        );
        self.queued_datagram_bytes += mailbox.cost();
        // Windows posts no message for this.
        if socket.notifier.style == Style::Signal {
            socket.notifier.raise(Events::CONNECT);
        }
        Ok(Reply::Done)
    }

    pub(crate) fn send_datagram(&mut self, id: SocketId, send: &Send) -> Attempt {
        let socket = self.socket(id)?;
        let (kind, options) = (socket.kind, socket.options);
        let peer = socket.mailbox()?.peer.map(|peer| peer.remote);
        let destination = send.to.or(peer).ok_or(Error::NotConnected)?;
        if send.urgent {
            return Err(Error::NotSupported.into());
        }
        if Some(send.bytes.len()) > kind.max_datagram() {
            return Err(Error::TooLarge.into());
        }
        let mut source = self.datagram_source(id, destination)?;
        if destination.ip().is_multicast() && options[Setting::MulticastTtl] == 0 {
            source.set_ip(Ipv4Addr::LOCALHOST);
        }
        let transport = kind.transport();
        self.out.inward |= !self.hearers(transport, destination).is_empty();
        self.out.push(Frame::Datagram(Datagram {
            transport,
            packet_type: send.packet_type.unwrap_or(options[Setting::PacketType] as u8),
            source,
            destination,
            bytes: send.bytes.clone(),
        }));
        Ok(Reply::Sent(send.bytes.len()))
    }

    fn datagram_source(&mut self, id: SocketId, to: SocketAddrV4) -> Result<SocketAddrV4, Stop> {
        let socket = self.socket(id)?;
        let may_broadcast = socket.options.is_on(Setting::Broadcast) || socket.kind == Kind::Ipx;
        let (transport, bound) = (socket.kind.transport(), socket.bound());
        if self.check_route(transport, bound, to)? == Scope::Broadcast && !may_broadcast {
            return Err(Error::Denied.into());
        }
        let bound = self.bound_address(id)?;
        Ok(self.source(bound, to))
    }

    pub(crate) fn receive_datagram(&mut self, id: SocketId, receive: &Receive) -> Attempt {
        let socket = self.sockets.get_mut(&id).ok_or(Error::NotSocket)?;
        if receive.urgent || receive.fill {
            return Err(Error::NotSupported.into());
        }
        socket.bound().ok_or(Error::Invalid)?;
        let mailbox = socket.mailbox()?;
        let mut received = mailbox.queue.front().ok_or(Stop::Blocked)?.clone();
        if !receive.peek {
            mailbox.queue.pop_front();
            mailbox.bytes -= received.bytes.len();
            self.queued_datagram_bytes -= received.bytes.len() + OVERHEAD;
        }
        received.truncated = received.bytes.len() > receive.max;
        received.bytes.truncate(receive.max);
        Ok(Reply::Received(received))
    }

    pub(crate) fn handle_datagram(&mut self, datagram: &Datagram) {
        let scope = self.adapter.subnet.scope(*datagram.destination.ip());
        let source = *datagram.source.ip();
        let from_own_member = source == self.adapter.address || source.is_loopback();
        let mut hearers = self.hearers(datagram.transport, datagram.destination);
        hearers.retain(|id| self.sockets[id].wants(datagram, scope, from_own_member));
        if !scope.is_group() {
            hearers.truncate(1);
        }
        // A copy, so that one unread datagram does not pin the whole buffer it arrived in.
        let bytes = Bytes::copy_from_slice(&datagram.bytes);
        let cost = bytes.len() + OVERHEAD;
        for id in hearers {
            let Some(socket) = self.sockets.get_mut(&id) else { continue };
            let State::Datagram(mailbox) = &mut socket.state else { continue };
            let capacity =
                (socket.options[Setting::ReceiveBuffer] as usize).clamp(MIN_QUEUE, MAX_QUEUE);
            if mailbox.cost() + cost > capacity
                || self.queued_datagram_bytes + cost > MAX_PROCESS_QUEUE
            {
                continue;
            }
            mailbox.queue.push_back(Received {
                bytes: bytes.clone(),
                from: Some(datagram.source),
                truncated: false,
                packet_type: datagram.packet_type,
                broadcast: scope == Scope::Broadcast,
            });
            mailbox.bytes += bytes.len();
            self.queued_datagram_bytes += cost;
            socket.notifier.raise(Events::READ);
            self.touched.push(id);
        }
    }
}
