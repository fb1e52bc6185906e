//! The table, and the ways in and out of it.

use std::collections::{BTreeMap, VecDeque};
use std::net::{Ipv4Addr, SocketAddrV4};

use vln_protocol::limits::PROCESS_SOCKETS;
use vln_protocol::local::{Adapter, Control, Observation, SocketId};
use vln_protocol::{Frame, Scope, StreamFrame, StreamId, Transport};

use crate::socket::{Path, Socket, State};
use crate::stream::Stream;
use crate::waiting::Waiting;
use crate::{Error, Event, Kind};

/// One process's sockets.
///
/// After each call, drain [`poll_frame`](Self::poll_frame) and [`poll_event`](Self::poll_event).
/// Write the frames before telling the process that its send is done.
pub struct Switch {
    pub(crate) adapter: Adapter,
    pub(crate) sockets: BTreeMap<SocketId, Socket>,
    pub(crate) streams: BTreeMap<StreamId, SocketId>,
    pub(crate) parked: Waiting,
    /// Sockets whose waiters and subscribers need another look.
    pub(crate) touched: Vec<SocketId>,
    pub(crate) out: Outbox,
    pub(crate) events: VecDeque<Event>,
    pub(crate) queued_datagram_bytes: usize,
    pub(crate) detached: bool,
    pub(crate) verbose: bool,
    last_socket: u64,
    next_stream: StreamId,
    last_outside: Option<SocketAddrV4>,
}

/// Frames on their way to the router.
#[derive(Default)]
pub(crate) struct Outbox {
    frames: VecDeque<Frame>,
    /// One of them will come back to this process.
    pub(crate) inward: bool,
}

impl Outbox {
    pub(crate) fn push(&mut self, frame: Frame) {
        self.frames.push_back(frame);
    }

    pub(crate) fn control(&mut self, control: Control) {
        self.push(Frame::Control(control));
    }

    pub(crate) fn stream(&mut self, path: &Path, frame: StreamFrame) {
        self.inward |= path.inward;
        self.push(Frame::Stream(path.id, frame));
    }
}

impl Switch {
    pub fn new(adapter: Adapter) -> Self {
        Self {
            adapter,
            sockets: BTreeMap::new(),
            streams: BTreeMap::new(),
            parked: Waiting::default(),
            touched: Vec::new(),
            out: Outbox::default(),
            events: VecDeque::new(),
            queued_datagram_bytes: 0,
            detached: false,
            verbose: false,
            last_socket: 0,
            next_stream: StreamId(1),
            last_outside: None,
        }
    }

    /// Also tells the member of each new socket and each wait, for its log.
    pub fn verbose(self, verbose: bool) -> Self {
        Self { verbose, ..self }
    }

    /// The next frame for the member's router.
    pub fn poll_frame(&mut self) -> Option<Frame> {
        self.out.frames.pop_front()
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// A connected socket's stream on the link to the router, and its other end. For tracing.
    pub fn stream_of(&self, id: SocketId) -> Option<(StreamId, SocketAddrV4)> {
        match &self.sockets.get(&id)?.state {
            State::Connecting { path, .. } | State::Connected(Stream { path, .. }) => {
                Some((path.id, path.remote))
            }
            _ => None,
        }
    }

    pub(crate) fn insert(&mut self, kind: Kind) -> Result<SocketId, Error> {
        if self.sockets.len() >= PROCESS_SOCKETS {
            return Err(Error::TooManySockets);
        }
        self.last_socket += 1;
        let socket = SocketId(self.last_socket);
        self.sockets.insert(socket, Socket::new(kind));
        self.observe(Observation::Created { socket, transport: kind.transport() });
        Ok(socket)
    }

    pub(crate) fn socket(&mut self, id: SocketId) -> Result<&mut Socket, Error> {
        self.sockets.get_mut(&id).ok_or(Error::NotSocket)
    }

    pub(crate) fn new_stream_id(&mut self) -> StreamId {
        self.next_stream.take_free(|id| self.streams.contains_key(id))
    }

    pub(crate) fn observe(&mut self, observation: Observation) {
        if self.verbose {
            self.out.control(Control::Observed(observation));
        }
    }

    /// Refuses a destination that a socket bound to `bound` cannot reach.
    pub(crate) fn check_route(
        &mut self,
        transport: Transport,
        bound: Option<SocketAddrV4>,
        destination: SocketAddrV4,
    ) -> Result<Scope, Error> {
        if destination.ip().is_unspecified() {
            return Err(Error::AddressNotAvailable);
        }
        let scope = self.adapter.subnet.scope(*destination.ip());
        // A game that retries in a loop is reported once.
        if scope == Scope::Outside && self.last_outside.replace(destination) != Some(destination) {
            let observation = Observation::DialledOutside { transport, destination };
            self.out.control(Control::Observed(observation));
        }
        let confined = bound.is_some_and(|bound| bound.ip().is_loopback());
        if self.detached || scope == Scope::Outside || (confined && scope != Scope::Loopback) {
            return Err(Error::Unreachable);
        }
        Ok(scope)
    }

    /// The address that `destination` sees a socket bound to `bound` as.
    pub(crate) fn source(&self, bound: SocketAddrV4, destination: SocketAddrV4) -> SocketAddrV4 {
        match (bound.ip().is_unspecified(), destination.ip().is_loopback()) {
            (false, _) => bound,
            (true, true) => SocketAddrV4::new(Ipv4Addr::LOCALHOST, bound.port()),
            (true, false) => SocketAddrV4::new(self.adapter.address, bound.port()),
        }
    }

    /// This process's sockets that hear `destination`, those bound to exactly that address first.
    pub(crate) fn hearers(&self, transport: Transport, destination: SocketAddrV4) -> Vec<SocketId> {
        let (ip, subnet) = (*destination.ip(), self.adapter.subnet);
        if subnet.scope(ip) == Scope::Member && ip != self.adapter.address {
            return Vec::new();
        }
        let mut found: Vec<_> = (self.sockets.iter())
            .filter(|(_, socket)| socket.kind.transport() == transport)
            .filter_map(|(id, socket)| Some((socket.bound()?, *id)))
            .filter(|(bound, _)| bound.port() == destination.port())
            .filter(|(bound, _)| subnet.reaches(ip, *bound.ip()))
            .collect();
        found.sort_by_key(|(bound, _)| bound.ip().is_unspecified());
        found.into_iter().map(|(_, id)| id).collect()
    }
}
