//! Binding, listening, accepting and connecting.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use vln_protocol::limits::SOCKET_WINDOW;
use vln_protocol::local::{Control, SocketId};
use vln_protocol::{Frame, Open, ResetCode, StreamFrame, StreamId};

use crate::parking::{Attempt, Progress, Stop};
use crate::socket::{Binding, Failure, Path, State};
use crate::stream::Stream;
use crate::{Accepted, Error, Events, Reply, Switch};

/// As long as Windows waits for an answer to its SYNs.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(21);

pub const MAX_BACKLOG: i32 = 16;

const ANYWHERE: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0);

impl Switch {
    pub(crate) fn bind(&mut self, id: SocketId, to: SocketAddrV4, progress: &Progress) -> Attempt {
        if !progress.started && self.socket(id)?.binding != Binding::Unbound {
            return Err(Error::Invalid.into());
        }
        self.bind_if_needed(id, to).map(|_| Reply::Done)
    }

    /// The socket's address, once the router has given it one.
    pub(crate) fn bound_address(&mut self, id: SocketId) -> Result<SocketAddrV4, Stop> {
        self.bind_if_needed(id, ANYWHERE)
    }

    fn bind_if_needed(
        &mut self,
        id: SocketId,
        address: SocketAddrV4,
    ) -> Result<SocketAddrV4, Stop> {
        let socket = self.sockets.get_mut(&id).ok_or(Error::NotSocket)?;
        match socket.binding {
            Binding::Bound(address) => Ok(address),
            Binding::Borrowed => Err(Error::Invalid.into()),
            Binding::Refused(error) => {
                socket.binding = Binding::Unbound;
                Err(error.into())
            }
            _ if self.detached => Err(Error::NetworkDown.into()),
            Binding::Asking(_) => Err(Stop::Routing),
            Binding::Unbound => {
                let (transport, sharing) = (socket.kind.transport(), socket.options.sharing());
                socket.binding = Binding::Asking(address);
                self.out.control(Control::Bind { socket: id, transport, address, sharing });
                Err(Stop::Routing)
            }
        }
    }

    pub(crate) fn listen(&mut self, id: SocketId, backlog: i32) -> Result<(), Error> {
        let socket = self.socket(id)?;
        match socket.state {
            State::Datagram(_) => return Err(Error::NotSupported),
            State::Connecting { .. } | State::Connected(_) => return Err(Error::AlreadyConnected),
            State::Idle { .. } if socket.bound().is_none() => return Err(Error::Invalid),
            State::Listening { .. } => {}
            State::Idle { .. } => {
                let backlog = backlog.clamp(1, MAX_BACKLOG) as usize;
                socket.state = State::Listening { backlog, callers: VecDeque::new() };
                self.out.control(Control::Listen { socket: id });
            }
        }
        Ok(())
    }

    pub(crate) fn accept(&mut self, id: SocketId, take: bool) -> Attempt {
        let options = self.socket(id)?.options;
        let child = self.next_caller(id, take)?.ok_or(Stop::Blocked)?;
        let socket = self.socket(child)?;
        socket.options = options;
        let State::Connected(stream) = &socket.state else {
            unreachable!("a backlog holds connected sockets")
        };
        let Path { local, remote, .. } = stream.path;
        Ok(Reply::Accepted(Accepted { socket: child, local, remote }))
    }

    pub(crate) fn reject(&mut self, id: SocketId) -> Result<(), Error> {
        let child = self.next_caller(id, true)?.ok_or(Error::WouldBlock)?;
        self.close(child, true);
        Ok(())
    }

    fn next_caller(&mut self, id: SocketId, take: bool) -> Result<Option<SocketId>, Error> {
        let listener = self.socket(id)?;
        match &mut listener.state {
            State::Listening { callers, .. } if take => {
                listener.notifier.rearm(Events::ACCEPT);
                Ok(callers.pop_front())
            }
            State::Listening { callers, .. } => Ok(callers.front().copied()),
            State::Datagram(_) => Err(Error::NotSupported),
            _ => Err(Error::Invalid),
        }
    }

    pub(crate) fn connect(
        &mut self,
        now: Duration,
        id: SocketId,
        remote: SocketAddrV4,
        progress: &mut Progress,
    ) -> Attempt {
        let socket = self.socket(id)?;
        match (&mut socket.state, progress.dialled) {
            (State::Connected(_), true) => return Ok(Reply::Done),
            (State::Connecting { .. }, true) => return Err(Stop::Blocked),
            (State::Idle { failure: Some(failure) }, true) => {
                failure.returned = true;
                return Err(failure.error.into());
            }
            (State::Connected(_), false) => return Err(Error::AlreadyConnected.into()),
            (State::Connecting { .. }, false) => return Err(Error::AlreadyConnecting.into()),
            (State::Idle { .. }, _) => {}
            (State::Listening { .. } | State::Datagram(_), _) => return Err(Error::Invalid.into()),
        }
        let (transport, bound) = (socket.kind.transport(), socket.bound());
        if self.check_route(transport, bound, remote)?.is_group() || remote.port() == 0 {
            return Err(Error::AddressNotAvailable.into());
        }
        let bound = self.bound_address(id)?;
        let local = self.source(bound, remote);
        let inward = !self.hearers(transport, remote).is_empty();
        let path = Path { id: self.new_stream_id(), local, remote, inward };
        self.socket(id)?.state = State::Connecting { path, deadline: now + CONNECT_TIMEOUT };
        self.streams.insert(path.id, id);
        let open = Open { transport, source: local, destination: remote, credit: SOCKET_WINDOW };
        self.out.stream(&path, StreamFrame::Open(open));
        progress.dialled = true;
        Err(Stop::Blocked)
    }

    pub(crate) fn handle_open(&mut self, now: Duration, id: StreamId, open: &Open) {
        let answer = match self.enqueue_caller(now, id, open) {
            Some(()) => {
                StreamFrame::OpenOk { source_port: open.source.port(), credit: SOCKET_WINDOW }
            }
            None => StreamFrame::Reset(ResetCode::Refused),
        };
        self.out.push(Frame::Stream(id, answer));
    }

    fn enqueue_caller(&mut self, now: Duration, id: StreamId, open: &Open) -> Option<()> {
        let hearers = self.hearers(open.transport, open.destination);
        let (listener, has_room) =
            hearers.into_iter().find_map(|id| match &self.sockets[&id].state {
                State::Listening { backlog, callers } => Some((id, callers.len() < *backlog)),
                _ => None,
            })?;
        has_room.then_some(())?;
        let (kind, options) = (self.sockets[&listener].kind, self.sockets[&listener].options);
        let inward = !self.hearers(open.transport, open.source).is_empty();
        let path = Path { id, local: open.destination, remote: open.source, inward };
        let child = self.insert(kind).ok()?;
        let socket = self.socket(child).ok()?;
        (socket.options, socket.binding) = (options, Binding::Borrowed);
        socket.state = State::Connected(Stream::new(now, path, open.credit));
        socket.notifier.raise(Events::WRITE);
        self.streams.insert(id, child);
        self.touched.extend([child, listener]);

        let listener = self.socket(listener).ok()?;
        if let State::Listening { callers, .. } = &mut listener.state {
            callers.push_back(child);
        }
        listener.notifier.raise(Events::ACCEPT);
        Some(())
    }

    /// Ends a pending connect, and tells the router with `code`.
    pub(crate) fn fail_connect(&mut self, id: SocketId, error: Error, code: ResetCode) {
        let Some(socket) = self.sockets.get_mut(&id) else { return };
        let State::Connecting { path, .. } = socket.state else { return };
        socket.state = State::Idle { failure: Some(Failure { error, returned: false }) };
        socket.notifier.connect_error = Some(error);
        socket.notifier.raise(Events::CONNECT);
        self.streams.remove(&path.id);
        self.out.push(Frame::Stream(path.id, StreamFrame::Reset(code)));
        self.touched.push(id);
    }

    pub(crate) fn connect_deadlines(&self) -> impl Iterator<Item = (SocketId, Duration)> {
        self.sockets.iter().filter_map(|(id, socket)| match socket.state {
            State::Connecting { deadline, .. } => Some((*id, deadline)),
            _ => None,
        })
    }

    pub(crate) fn expire_connects(&mut self, now: Duration) {
        let late: Vec<_> = self.connect_deadlines().filter(|(_, at)| *at <= now).collect();
        for (id, _) in late {
            self.fail_connect(id, Error::TimedOut, ResetCode::TimedOut);
        }
    }
}
