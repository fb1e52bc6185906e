//! What the marshaler remembers about a process between calls.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use socket_switch::{Kind, SocketId, Token};

use crate::flow::{Flow, Then};
use crate::trace::Tracing;
use crate::{Call, Config, Effect};

pub(crate) struct State {
    pub(crate) config: Config,
    pub(crate) startups: u32,
    /// No `WSAStartup` has asked for version 2.
    pub(crate) is_winsock_1: bool,
    pub(crate) handles: BTreeMap<u64, Entry>,
    pub(crate) last_handle: u32,
    pub(crate) targets: BTreeMap<SocketId, Target>,
    pub(crate) threads: BTreeMap<u64, Thread>,

    pub(crate) address_lists: BTreeSet<u64>,
    pub(crate) lookups: BTreeSet<u64>,
    pub(crate) last_lookup: u64,
    pub(crate) effects: VecDeque<Effect>,
    /// Work that a step has left for the marshaler, which alone can reach the sockets.
    pub(crate) spawned: VecDeque<(Job, Flow)>,
    pub(crate) cancelled: Vec<Token>,
    pub(crate) completed: Vec<u64>,
}

/// What a guest's `SOCKET` stands for.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) handle: u64,
    /// The handle is an event that the guest's front end made.
    pub(crate) is_event: bool,
    pub(crate) id: SocketId,
    pub(crate) kind: Kind,
    pub(crate) overlapped: bool,
    pub(crate) port: Option<CompletionPort>,
    pub(crate) skip_port_on_success: bool,
    pub(crate) extended_address: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct CompletionPort {
    pub(crate) port: u64,
    pub(crate) key: u64,
}

/// Where a socket's network events go.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub(crate) handle: u64,
    pub(crate) events: socket_switch::Events,
    pub(crate) sink: Sink,
}

#[derive(Clone, Copy)]
pub(crate) enum Sink {
    Event(u64),
    Window { window: u64, message: u32 },
}

#[derive(Default)]
pub(crate) struct Thread {
    pub(crate) last_error: u32,
    /// A `WSASetLastError` that has yet to be passed to the front end.
    pub(crate) error_set: bool,
    pub(crate) blocking_hook: Option<u64>,
    /// `SO_OPENTYPE`: nonzero makes `socket` give sockets without overlapped I/O.
    pub(crate) open_type: u32,
    /// Address and size of each buffer that Winsock lends this thread.
    pub(crate) scratch: BTreeMap<Scratch, (u64, usize)>,
    /// A hook, callback or APC can make a call while another waits beneath it.
    pub(crate) suspended: Vec<Suspended>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scratch {
    Text,
    Host,
    Protocol,
    Service,
    Caller,
}

pub(crate) struct Suspended {
    pub(crate) call: Call,
    pub(crate) tracing: Option<Box<Tracing>>,
    pub(crate) token: Token,
    pub(crate) on: Awaited,
}

pub(crate) enum Awaited {
    Answer(Then<crate::error::Result<socket_switch::Reply>>),
    Callback {
        address: u64,
        args: Vec<u64>,
        then: Then<u64>,
    },
    Overlapped(u64, Then<()>),
    /// What it waited for has come. The rest runs when the guest repeats the call.
    Nothing(Then<()>),
}

/// The part of a call that goes on after the call has returned.
#[derive(Clone, Copy)]
pub(crate) struct Job {
    pub(crate) call: Call,
    /// Zero for an asynchronous look-up.
    pub(crate) overlapped: u64,
}

impl State {
    pub(crate) fn new(config: Config) -> Self {
        Self {
            config,
            startups: 0,
            is_winsock_1: true,
            handles: BTreeMap::new(),
            last_handle: 0,
            targets: BTreeMap::new(),
            threads: BTreeMap::new(),

            address_lists: BTreeSet::new(),
            lookups: BTreeSet::new(),
            last_lookup: 0,
            effects: VecDeque::new(),
            spawned: VecDeque::new(),
            cancelled: Vec::new(),
            completed: Vec::new(),
        }
    }

    pub(crate) fn thread(&mut self, id: u64) -> &mut Thread {
        self.threads.entry(id).or_default()
    }
}
