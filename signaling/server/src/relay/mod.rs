//! STUN and TURN: sockets round the `rtc` crate's pure server.

mod policy;
mod streams;

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};

use bytes::BytesMut;
use rtc::crypto::default_provider;
use rtc::shared::{TransportContext, TransportProtocol};
use rtc::stun::error_code::{CODE_INSUFFICIENT_CAPACITY, CODE_UNAUTHORIZED};
use rtc::turn::server::{AllocationId, Event, Server, ServerConfig};
use tokio::net::UdpSocket;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep_until};
use vln_protocol::PlayerId;
use vln_protocol::sync::lock;

pub use self::policy::Reach;
use self::policy::{ANY_PORT, Policy};
pub(crate) use self::streams::Streams;
use crate::service::{Service, now};

/// WebRTC keeps its packets well under this.
const MAX_PACKET: usize = 2048;

/// A host holds one for each friend, each of its network interfaces, and both UDP and TCP.
const MAX_PER_PLAYER: usize = 512;
const MAX_ALLOCATIONS: usize = 8192;

/// Inputs that may wait for the server's loop.
const INBOX: usize = 1024;

/// The library knows only UDP. Stream clients appear to it on a listener of this port.
const STREAM_PORT: u16 = 0;

/// The message type with which a STUN binding request starts (RFC 8489, section 5).
const BINDING_REQUEST: [u8; 2] = [0x00, 0x01];

enum Input {
    FromPeer(AllocationId, SocketAddr, Vec<u8>),
    Connected(SocketAddr, mpsc::Sender<BytesMut>),
    FromStream(SocketAddr, BytesMut),
    Disconnected(SocketAddr),
}

struct Allocation {
    player: PlayerId,
    socket: Arc<UdpSocket>,
    port: u16,
    reader: AbortHandle,
}

struct StreamClient {
    outgoing: mpsc::Sender<BytesMut>,
    allocation: Option<AllocationId>,
}

struct Relay {
    server: Server,
    policy: Arc<Policy>,
    service: Arc<Service>,
    listener: UdpSocket,
    address: SocketAddr,
    #[expect(
        clippy::disallowed_types,
        reason = "the library's ids have no order, and this is never walked"
    )]
    allocations: std::collections::HashMap<AllocationId, Allocation>,
    by_port: BTreeMap<u16, AllocationId>,
    streams: BTreeMap<SocketAddr, StreamClient>,
    readers: JoinSet<()>,
    inputs: mpsc::Sender<Input>,
}

pub(crate) fn start(
    listener: UdpSocket,
    service: Arc<Service>,
    tasks: &mut JoinSet<io::Result<()>>,
) -> io::Result<Streams> {
    let crypto = default_provider().map_err(io::Error::other)?;
    let policy = Arc::new(Policy {
        secret: service.credentials.relay_secret().into(),
        crypto: crypto.clone(),
        public_ip: service.public.ip(),
        reach: service.config.reach,
        ports: Mutex::default(),
        latest: Mutex::default(),
    });
    let config = ServerConfig {
        realm: "vlan".into(),
        max_allocations: MAX_ALLOCATIONS,
        max_allocations_per_user: MAX_PER_PLAYER,
        max_replay_entries: 4 * MAX_ALLOCATIONS,
        ..ServerConfig::default()
    };
    let (inputs, inbox) = mpsc::channel(INBOX);
    let relay = Relay {
        server: Server::new(config, policy.clone(), crypto, clock()).map_err(io::Error::other)?,
        address: listener.local_addr()?,
        allocations: Default::default(),
        by_port: BTreeMap::new(),
        streams: BTreeMap::new(),
        readers: JoinSet::new(),
        inputs: inputs.clone(),
        policy,
        service,
        listener,
    };
    tasks.spawn(relay.run(inbox));
    Ok(Streams(inputs))
}

// The library's errors are about single packets, which anyone can send, so all are ignored.
impl Relay {
    async fn run(mut self, mut inbox: mpsc::Receiver<Input>) -> io::Result<()> {
        let mut packet = [0; MAX_PACKET];
        loop {
            let deadline = self.server.poll_timeout().map(Instant::from_std);
            tokio::select! {
                received = self.listener.recv_from(&mut packet) => if let Ok((len, client)) = received {
                    self.handle_client(self.address.port(), canonical(client), &packet[..len]);
                },
                Some(input) = inbox.recv() => self.handle_input(input),
                () = async { sleep_until(deadline.unwrap_or_else(Instant::now)).await }, if deadline.is_some() => {
                    drop(self.server.handle_timeout(clock()));
                }
            }
            while let Some(event) = self.server.poll_event() {
                self.act(event).await;
            }
        }
    }

    fn handle_client(&mut self, port: u16, peer_addr: SocketAddr, packet: &[u8]) {
        if packet.starts_with(&BINDING_REQUEST) && !self.may_use_stun(peer_addr.ip()) {
            return;
        }
        let any = if peer_addr.is_ipv4() {
            Ipv4Addr::UNSPECIFIED.into()
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        let local_addr = SocketAddr::new(any, port);
        let transport = TransportContext {
            local_addr,
            peer_addr,
            transport_protocol: TransportProtocol::UDP,
            ecn: None,
        };
        drop(self.server.handle_datagram(clock(), transport, packet));
    }

    fn may_use_stun(&self, source: IpAddr) -> bool {
        self.service.check_room_access(|room| room.is_member_address(source)).is_ok()
    }

    fn may_relay(&self, player: PlayerId) -> bool {
        self.service.check_room_access(|room| room.is_member(player)).is_ok()
    }

    fn handle_input(&mut self, input: Input) {
        match input {
            Input::FromPeer(id, peer, data) => {
                if self.charge(id, data.len()).is_some() {
                    drop(self.server.handle_peer_data(clock(), id, peer, &data));
                }
            }
            Input::Connected(client, outgoing) => {
                drop(self.streams.insert(client, StreamClient { outgoing, allocation: None }))
            }
            Input::FromStream(client, packet) => self.handle_client(STREAM_PORT, client, &packet),
            Input::Disconnected(client) => {
                let allocation = self.streams.remove(&client).and_then(|client| client.allocation);
                allocation.into_iter().for_each(|id| self.server.close_allocation(id));
            }
        }
    }

    async fn act(&mut self, event: Event) {
        match event {
            Event::SendToClient { transport, data }
                if transport.local_addr.port() == STREAM_PORT =>
            {
                drop(
                    self.streams
                        .get(&transport.peer_addr)
                        .map(|client| client.outgoing.try_send(data)),
                );
            }
            Event::SendToClient { transport, data } => {
                drop(self.listener.send_to(&data, transport.peer_addr).await)
            }
            Event::SendToPeer { allocation_id, peer, data } => {
                if let Some(allocation) =
                    self.charge(allocation_id, data.len()).filter(|_| peer.port() != ANY_PORT)
                {
                    // A NAT in front of this machine may not bring back what is sent to its own address.
                    let own = self
                        .by_port
                        .get(&peer.port())
                        .filter(|_| peer.ip() == self.policy.public_ip);
                    match own.copied() {
                        Some(id) => self.handle_input(Input::FromPeer(
                            id,
                            SocketAddr::new(peer.ip(), allocation.port),
                            data.to_vec(),
                        )),
                        None => drop(allocation.socket.send_to(&data, peer).await),
                    }
                }
            }
            Event::AllocateRelay { allocation_id: id, client, .. } => {
                let address = match self.policy.allocating_player(now()) {
                    Some(player) if self.may_relay(player) => {
                        self.allocate(id, player).await.or(Err(CODE_INSUFFICIENT_CAPACITY))
                    }
                    _ => Err(CODE_UNAUTHORIZED),
                };
                if let Some(stream) = self
                    .streams
                    .get_mut(&client.peer_addr)
                    .filter(|_| client.local_addr.port() == STREAM_PORT)
                {
                    stream.allocation = Some(id);
                }
                if self.server.complete_allocate(clock(), id, address).is_err() {
                    self.release(id);
                }
            }
            Event::ReleaseRelay { allocation_id } => self.release(allocation_id),
            _ => {}
        }
    }

    /// The allocation, if its player may still use the relay and their quota covers these bytes.
    fn charge(&self, id: AllocationId, len: usize) -> Option<&Allocation> {
        let (allocation, metrics) = (self.allocations.get(&id)?, &self.service.metrics);
        let cost = NonZeroU32::MIN.saturating_add(len as u32);
        let allowed = self.may_relay(allocation.player)
            && matches!(self.service.relay_bytes.check_key_n(&allocation.player, cost), Ok(Ok(())));
        if allowed { &metrics.relayed_bytes } else { &metrics.dropped_bytes }.add(len);
        allowed.then_some(allocation)
    }

    async fn allocate(&mut self, id: AllocationId, player: PlayerId) -> io::Result<SocketAddr> {
        let socket = Arc::new(UdpSocket::bind((self.address.ip(), 0)).await?);
        let (port, reading, inputs) =
            (socket.local_addr()?.port(), socket.clone(), self.inputs.clone());
        let reader = self.readers.spawn(async move {
            let mut packet = [0; MAX_PACKET];
            while !inputs.is_closed() {
                if let Ok((len, peer)) = reading.recv_from(&mut packet).await {
                    let _ = inputs
                        .send(Input::FromPeer(id, canonical(peer), packet[..len].to_vec()))
                        .await;
                }
            }
        });
        lock(&self.policy.ports).insert(port);
        self.by_port.insert(port, id);
        self.allocations.insert(id, Allocation { player, socket, port, reader });
        self.service.metrics.allocations.set(self.allocations.len());
        Ok(SocketAddr::new(self.policy.public_ip, port))
    }

    fn release(&mut self, id: AllocationId) {
        if let Some(allocation) = self.allocations.remove(&id) {
            lock(&self.policy.ports).remove(&allocation.port);
            self.by_port.remove(&allocation.port);
            allocation.reader.abort();
        }
        self.service.metrics.allocations.set(self.allocations.len());
        while self.readers.try_join_next().is_some() {}
    }
}

/// A dual-stack socket shows IPv4 addresses as IPv6 ones, which ICE would never pair.
pub(crate) fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

fn clock() -> std::time::Instant {
    Instant::now().into_std()
}
