//! The record of one socket.

use std::collections::VecDeque;
use std::net::SocketAddrV4;
use std::time::Duration;

use vln_protocol::StreamId;
use vln_protocol::local::SocketId;

use crate::datagram::Mailbox;
use crate::notify::Notifier;
use crate::stream::Stream;
use crate::{Description, Error, Events, Kind, Options, Readiness, Setting};

pub(crate) struct Socket {
    pub(crate) kind: Kind,
    pub(crate) options: Options,
    pub(crate) binding: Binding,
    pub(crate) state: State,
    pub(crate) notifier: Notifier,
    pub(crate) receive_shut: bool,
    pub(crate) send_shut: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binding {
    Unbound,
    Asking(SocketAddrV4),
    /// The router said no, and the call that asked has yet to hear it.
    Refused(Error),
    Bound(SocketAddrV4),
    /// An accepted connection, on its listener's port.
    Borrowed,
}

pub(crate) enum State {
    /// A stream socket that is neither listening nor connected.
    Idle {
        failure: Option<Failure>,
    },
    Listening {
        backlog: usize,
        callers: VecDeque<SocketId>,
    },
    Connecting {
        path: Path,
        deadline: Duration,
    },
    Connected(Stream),
    Datagram(Mailbox),
}

#[derive(Clone, Copy)]
pub(crate) struct Failure {
    pub(crate) error: Error,
    /// A blocking connect returned the error, so `SO_ERROR` does not repeat it.
    pub(crate) returned: bool,
}

/// The two ends of a connection, and its name on the link to the router.
#[derive(Clone, Copy)]
pub(crate) struct Path {
    pub(crate) id: StreamId,
    pub(crate) local: SocketAddrV4,
    pub(crate) remote: SocketAddrV4,
    /// The other end is in this very process.
    pub(crate) inward: bool,
}

impl Socket {
    pub(crate) fn new(kind: Kind) -> Self {
        Self {
            kind,
            options: Options::default(),
            binding: Binding::Unbound,
            state: match kind.max_datagram() {
                Some(_) => State::Datagram(Mailbox::default()),
                None => State::Idle { failure: None },
            },
            notifier: Notifier::default(),
            receive_shut: false,
            send_shut: false,
        }
    }

    pub(crate) fn bound(&self) -> Option<SocketAddrV4> {
        match self.binding {
            Binding::Bound(address) => Some(address),
            _ => None,
        }
    }

    pub(crate) fn readiness(&self) -> Readiness {
        let mut ready = Readiness::empty();
        match &self.state {
            State::Idle { failure } => ready.set(Readiness::CONNECT_FAILED, failure.is_some()),
            State::Listening { callers, .. } => ready.set(Readiness::READ, !callers.is_empty()),
            State::Connecting { .. } => {}
            State::Connected(stream) => ready = stream.readiness(self.urgent_inline()),
            State::Datagram(mailbox) => {
                ready = Readiness::WRITE;
                ready.set(Readiness::READ, !mailbox.is_empty());
            }
        }
        ready
    }

    /// The events whose cause holds at this moment.
    pub(crate) fn true_events(&self) -> Events {
        let ready = self.readiness();
        let listening = matches!(self.state, State::Listening { .. });
        let mut events = Events::empty();
        events.set(
            if listening { Events::ACCEPT } else { Events::READ },
            ready.contains(Readiness::READ),
        );
        events.set(Events::URGENT, ready.contains(Readiness::URGENT));
        events.set(Events::WRITE, ready.contains(Readiness::WRITE));
        events.set(Events::CLOSE, ready.contains(Readiness::HANGUP));
        events
    }

    pub(crate) fn describe(&self, now: Duration) -> Description {
        let mut description = Description {
            options: self.options,
            local: self.bound(),
            remote: None,
            listening: false,
            connected_for: None,
            available: 0,
            urgent_waiting: false,
            error: None,
        };
        match &self.state {
            State::Idle { failure } => {
                description.error = failure.filter(|f| !f.returned).map(|f| f.error);
            }
            State::Listening { .. } => description.listening = true,
            State::Connecting { path, .. } => description.local = Some(path.local),
            State::Connected(stream) => {
                description.local = Some(stream.path.local);
                description.remote = Some(stream.path.remote);
                description.connected_for = Some(now - stream.since);
                description.available = stream.available(self.urgent_inline());
                description.urgent_waiting = stream.has_urgent();
            }
            State::Datagram(mailbox) => {
                description.local = mailbox.peer.map(|peer| peer.local).or(description.local);
                description.remote = mailbox.peer.map(|peer| peer.remote);
                description.available = mailbox.available();
            }
        }
        description
    }

    pub(crate) fn urgent_inline(&self) -> bool {
        self.options.is_on(Setting::UrgentInline)
    }
}
