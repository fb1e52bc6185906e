//! Running calls: starting, suspending, repeating and finishing them.

use std::collections::BTreeMap;

use socket_switch::{Answer, Event, Reply, Token};

use crate::calls::events;
use crate::context::Context;
use crate::error::Result;
use crate::flow::{Flow, Step, Then};

use crate::state::{Awaited, CompletionPort, Job, State, Suspended};
use crate::trace::Tracing;
use crate::{Call, Config, Effect, Guest, Outcome, Sockets, WsaError};

/// Calls that may wait beneath each other on one thread.
const MAX_DEPTH: usize = 16;

/// Winsock for one process, over any [`Sockets`]. Drain [`poll_effect`](Self::poll_effect) after
/// each call.
pub struct Marshaler {
    state: State,
    jobs: BTreeMap<Token, (Job, Then<Result<Reply>>)>,
    last_token: u64,
}

impl Marshaler {
    pub fn new(config: Config) -> Self {
        Self { state: State::new(config), jobs: BTreeMap::new(), last_token: 0 }
    }

    /// Starts a call, or goes on with it if this is a repeat.
    pub fn call(
        &mut self,
        sockets: &mut dyn Sockets,
        guest: &mut dyn Guest,
        call: &Call,
    ) -> Outcome {
        let thread = self.state.thread(call.thread);
        let depth = thread.suspended.len();
        let repeated = thread.suspended.pop_if(|suspended| suspended.call == *call);
        let mut cx = Context { state: &mut self.state, guest, call };
        let (tracing, flow) = match repeated {
            Some(Suspended { on: Awaited::Nothing(then), tracing, .. }) => {
                (tracing, then(&mut cx, ()))
            }
            Some(waiting) => return self.suspend(sockets, waiting),
            None => {
                let tracing = cx.state.config.trace.then(|| Tracing::start(&cx, sockets));
                let export = call.function.export();
                let flow = if export.convention.needs_startup && cx.state.startups == 0 {
                    Err(WsaError::WSANOTINITIALISED)
                } else if depth >= MAX_DEPTH {
                    Err(WsaError::WSAEINPROGRESS)
                } else {
                    (export.handler)(&mut cx)
                };
                (tracing, flow)
            }
        };
        let outcome = match self.drive(sockets, guest, call, flow) {
            Stopped::At(token, on) => {
                self.suspend(sockets, Suspended { call: *call, tracing, token, on })
            }
            Stopped::End(result) => {
                if let Some(tracing) = tracing {
                    let cx = Context { state: &mut self.state, guest, call };
                    let record = tracing.finish(&cx, sockets, result);
                    self.state.effects.push_back(Effect::Trace(record));
                }
                self.returned(call, result)
            }
        };
        self.run_leftovers(sockets, guest);
        outcome
    }

    /// Hands over the result of an [`Outcome::Callback`].
    pub fn finish_callback(&mut self, thread: u64, result: u64) {
        let suspended = &mut self.state.thread(thread).suspended;
        if let Some(call) = suspended.pop_if(|call| matches!(call.on, Awaited::Callback { .. }))
            && let Awaited::Callback { then, .. } = call.on
        {
            let on = Awaited::Nothing(Box::new(move |cx, ()| then(cx, result)));
            suspended.push(Suspended { on, ..call });
        }
    }

    pub fn handle_event(&mut self, sockets: &mut dyn Sockets, guest: &mut dyn Guest, event: Event) {
        match event {
            Event::Notified(socket, happened) => events::deliver(&mut self.state, socket, happened),
            // The repeat finds the call alertable, and runs the blocking hook.
            Event::Blocked(token) => {
                self.wake(|call| call.token == token && matches!(call.on, Awaited::Answer(_)), None)
            }
            Event::Completed(token, answer) => match self.jobs.remove(&token) {
                Some((job, then)) => {
                    let mut cx = Context { state: &mut self.state, guest, call: &job.call };
                    let flow = then(&mut cx, answer.map_err(WsaError::from));
                    self.state.spawned.push_back((job, flow));
                }
                None => self.wake(|call| call.token == token, Some(answer)),
            },
        }
        self.run_leftovers(sockets, guest);
    }

    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.state.effects.pop_front()
    }

    /// Frees what a thread held, and cancels what would have written to its stack.
    pub fn end_thread(&mut self, sockets: &mut dyn Sockets, guest: &mut dyn Guest, id: u64) {
        let Some(thread) = self.state.threads.remove(&id) else { return };
        thread.suspended.iter().for_each(|call| sockets.cancel(call.token));
        thread.scratch.into_values().for_each(|(address, _)| guest.free(address));
        // As on Windows, I/O that reports to a completion port outlives its thread.
        let has_port = |handle| self.state.handles.get(&handle).is_some_and(|e| e.port.is_some());
        for (token, (job, _)) in &self.jobs {
            if job.call.thread == id && job.overlapped != 0 && !has_port(job.call.args[0]) {
                sockets.cancel(*token);
            }
        }
    }

    pub fn is_socket(&self, handle: u64) -> bool {
        self.state.handles.contains_key(&handle)
    }

    /// `CreateIoCompletionPort` on a socket. Fails if the socket already has a port.
    pub fn set_completion_port(&mut self, handle: u64, port: u64, key: u64) -> bool {
        let entry = self.state.handles.get_mut(&handle).filter(|entry| entry.port.is_none());
        entry.map(|entry| entry.port = Some(CompletionPort { port, key })).is_some()
    }

    /// `FILE_SKIP_COMPLETION_PORT_ON_SUCCESS` on a socket.
    pub fn skip_port_on_success(&mut self, handle: u64) {
        self.state.handles.entry(handle).and_modify(|entry| entry.skip_port_on_success = true);
    }

    /// `CancelIo` and `CancelIoEx` on a socket. Returns whether anything matched.
    pub fn cancel_io(
        &mut self,
        sockets: &mut dyn Sockets,
        handle: u64,
        thread: Option<u64>,
        overlapped: Option<u64>,
    ) -> bool {
        let matching = self.jobs.iter().filter(|(_, (job, _))| {
            job.overlapped != 0
                && job.call.args[0] == handle
                && thread.is_none_or(|thread| thread == job.call.thread)
                && overlapped.is_none_or(|overlapped| overlapped == job.overlapped)
        });
        matching.map(|(token, _)| sockets.cancel(*token)).count() > 0
    }

    /// Runs steps until one has to wait.
    fn drive(
        &mut self,
        sockets: &mut dyn Sockets,
        guest: &mut dyn Guest,
        call: &Call,
        mut flow: Flow,
    ) -> Stopped {
        loop {
            self.last_token += 1;
            let token = Token(self.last_token);
            let mut cx = Context { state: &mut self.state, guest, call };
            flow = match flow {
                Err(error) => return Stopped::End(Err(error)),
                Ok(Step::Return(value)) => return Stopped::End(Ok(value)),
                Ok(Step::Ask(request, then)) => match sockets.submit(token, request) {
                    Some(answer) => then(&mut cx, answer.map_err(WsaError::from)),
                    None => return Stopped::At(token, Awaited::Answer(then)),
                },
                Ok(Step::Callback { address, args, then }) => {
                    return Stopped::At(token, Awaited::Callback { address, args, then });
                }
                Ok(Step::Join(overlapped, then)) => {
                    if self.jobs.values().any(|(job, _)| job.overlapped == overlapped) {
                        return Stopped::At(token, Awaited::Overlapped(overlapped, then));
                    }
                    then(&mut cx, ())
                }
            };
        }
    }

    fn run_leftovers(&mut self, sockets: &mut dyn Sockets, guest: &mut dyn Guest) {
        while let Some((job, flow)) = self.state.spawned.pop_front() {
            if let Stopped::At(token, Awaited::Answer(then)) =
                self.drive(sockets, guest, &job.call, flow)
            {
                self.jobs.insert(token, (job, then));
            }
        }
        self.state.cancelled.drain(..).for_each(|token| sockets.cancel(token));
        while let Some(done) = self.state.completed.pop() {
            self.wake(|call| matches!(call.on, Awaited::Overlapped(on, _) if on == done), None);
        }
    }

    fn wake(&mut self, matches: impl Fn(&Suspended) -> bool, mut answer: Option<Answer>) {
        let all = self.state.threads.values_mut().flat_map(|thread| &mut thread.suspended);
        for call in all.filter(|call| matches(call)) {
            let placeholder = Awaited::Nothing(Box::new(|_, ()| Err(WsaError::WSAEINTR)));
            call.on = match (std::mem::replace(&mut call.on, placeholder), answer.take()) {
                (Awaited::Answer(then), Some(answer)) => {
                    Awaited::Nothing(Box::new(|cx, ()| then(cx, answer.map_err(WsaError::from))))
                }
                (Awaited::Overlapped(_, then), None) => Awaited::Nothing(then),
                (other, _) => other,
            };
            self.state
                .effects
                .push_back(Effect::Wake { thread: call.call.thread, token: call.token });
        }
    }

    fn suspend(&mut self, sockets: &dyn Sockets, call: Suspended) -> Outcome {
        let thread = self.state.thread(call.call.thread);
        let alertable = sockets.is_blocked(call.token);
        let outcome = match &call.on {
            Awaited::Callback { address, args, .. } => {
                Outcome::Callback { address: *address, args: args.clone() }
            }
            _ => Outcome::Parked {
                token: call.token,
                deadline: sockets.deadline(call.token),
                alertable,
                // A call made by the hook itself does not run it again.
                blocking_hook: thread
                    .blocking_hook
                    .filter(|_| alertable && thread.suspended.is_empty()),
            },
        };
        thread.suspended.push(call);
        outcome
    }

    fn returned(&mut self, call: &Call, result: Result<u64>) -> Outcome {
        let (convention, width) = (call.function.export().convention, self.state.config.width);
        let thread = self.state.thread(call.thread);
        let set = std::mem::take(&mut thread.error_set).then_some(thread.last_error);
        let (value, last_error) = match result {
            Ok(value) => (value, set.or(convention.clears_error.then_some(0))),
            Err(error) => (call.function.failure(error), Some(error.0)),
        };
        thread.last_error = last_error.unwrap_or(thread.last_error);
        Outcome::Returned { value: width.truncate(value), last_error }
    }
}

enum Stopped {
    End(Result<u64>),
    At(Token, Awaited),
}
