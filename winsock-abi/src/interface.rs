//! What passes between a front end, the marshaler and the sockets.

use std::net::SocketAddrV4;
use std::time::Duration;

use socket_switch::{Answer, Request, SocketId, Token};
use vln_protocol::StreamId;
use vln_protocol::local::Adapter;

use crate::{Fault, Function, Guest, TraceRecord, Width};

/// The most arguments that any [`Function`] takes.
pub const MAX_ARGS: usize = 12;

#[derive(Clone, Debug)]
pub struct Config {
    pub adapter: Adapter,
    pub width: Width,
    /// What the guest's `GetCurrentProcessId` returns.
    pub process_id: u32,
    /// What the guest's `GetComputerName` returns. It resolves to the adapter's address.
    pub computer_name: Option<String>,
    /// Emit [`Effect::Trace`] for every call.
    pub trace: bool,
    /// Report each socket and wait to the member's log.
    pub verbose: bool,
}

impl Config {
    pub fn new(adapter: Adapter, width: Width) -> Self {
        Self { adapter, width, process_id: 0, computer_name: None, trace: false, verbose: false }
    }
}

/// One call by one guest thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    pub thread: u64,
    pub function: Function,
    pub args: [u64; MAX_ARGS],
}

impl Call {
    /// Arguments beyond `args` are zero.
    pub fn new(thread: u64, function: Function, args: &[u64]) -> Self {
        Self { thread, function, args: std::array::from_fn(|i| args.get(i).copied().unwrap_or(0)) }
    }

    /// Reads a 32-bit stdcall's arguments, the first of which is at `arguments`.
    ///
    /// On return the front end pops [`Function::stack_bytes`].
    pub fn from_stack(
        thread: u64,
        function: Function,
        guest: &dyn Guest,
        arguments: u64,
    ) -> Result<Self, Fault> {
        let mut stack = [[0; 4]; MAX_ARGS];
        if function.arity() > 0 {
            guest.read(arguments, stack[..function.arity()].as_flattened_mut())?;
        }
        Ok(Self { thread, function, args: stack.map(|word| u32::from_le_bytes(word).into()) })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// `last_error` is the new value for the thread's `GetLastError`, if the call changes it.
    Returned { value: u64, last_error: Option<u32> },
    /// Repeat the call after [`Effect::Wake`] with this token, which comes by `deadline`.
    ///
    /// Only an `alertable` wait may run the guest's APCs, since to the guest any other call is
    /// not waiting at all. Keep calling its `blocking_hook`, if there is one.
    Parked { token: Token, deadline: Option<Duration>, alertable: bool, blocking_hook: Option<u64> },
    /// Call this guest function, pass its result to `finish_callback`, and repeat the call.
    Callback { address: u64, args: Vec<u64> },
}

/// Something that the front end must do in the guest's world, in the order given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Wake {
        thread: u64,
        token: Token,
    },
    SetEvent(u64),
    ResetEvent(u64),
    PostMessage {
        window: u64,
        message: u32,
        wparam: u64,
        lparam: u32,
    },
    /// Run `routine(error, bytes, overlapped, 0)` in the thread's next alertable wait.
    QueueRoutine {
        thread: u64,
        routine: u64,
        error: u32,
        bytes: u32,
        overlapped: u64,
    },
    PostCompletion {
        port: u64,
        key: u64,
        overlapped: u64,
        status: u32,
        bytes: u32,
    },
    /// A handle from [`Guest::create_handle`] is no longer needed.
    CloseHandle(u64),
    Trace(Box<TraceRecord>),
}

/// The sockets behind a marshaler: a switch at hand, or the mailbox of its actor.
pub trait Sockets {
    /// `None` means that the answer will come as an event.
    fn submit(&mut self, token: Token, request: Request) -> Option<Answer>;

    /// The request's answer still comes as an event.
    fn cancel(&mut self, token: Token);

    fn deadline(&self, _token: Token) -> Option<Duration> {
        None
    }

    /// Whether a parked request waits for the network, and not just a moment for the router.
    fn is_blocked(&self, _token: Token) -> bool {
        true
    }

    fn stream_of(&self, _socket: SocketId) -> Option<(StreamId, SocketAddrV4)> {
        None
    }
}
