//! Requests that cannot finish at once.

use std::time::Duration;

use vln_protocol::local::{Control, Observation, SocketId};

use crate::socket::State;
use crate::waiting::Line;
use crate::{Answer, Error, Event, Operation, Reply, Request, Setting, Switch, Token, Wait};

/// Parked requests in one process. Servers with overlapped I/O keep a few for each socket.
const MAX_PARKED: usize = 8192;

/// Bytes in parked sends. A 32-bit game has little address space to spare.
const MAX_UNSENT: usize = 128 * 1024 * 1024;

pub(crate) struct Call {
    pub(crate) request: Request,
    pub(crate) progress: Progress,
    /// The answer, held back until the router has echoed.
    pub(crate) held: Option<Answer>,
    echoed: bool,
    pub(crate) deadline: Option<Duration>,
    blocked_since: Option<Duration>,
}

/// What earlier attempts at a request have already done.
#[derive(Default)]
pub(crate) struct Progress {
    pub(crate) started: bool,
    pub(crate) dialled: bool,
    pub(crate) sent: usize,
    pub(crate) collected: Vec<u8>,
    /// Time is up, so this attempt is the last.
    pub(crate) expired: bool,
}

/// Why an attempt gave no reply.
pub(crate) enum Stop {
    Failed(Error),
    /// It needs the other side, so a non-blocking call fails.
    Blocked,
    /// It needs the router, which is quick, so even a non-blocking call waits.
    Routing,
}

pub(crate) type Attempt = Result<Reply, Stop>;

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Call {
    pub(crate) fn unsent(&self) -> usize {
        if let Request::On(_, Operation::Send(send), _) = &self.request {
            send.bytes.len()
        } else {
            0
        }
    }

    /// Bytes that already moved outrank an error, which the next call will meet again.
    fn cut_short(&mut self, error: Error) -> Answer {
        match std::mem::take(&mut self.progress) {
            Progress { sent: sent @ 1.., .. } => Ok(Reply::Sent(sent)),
            Progress { collected, .. } if !collected.is_empty() => {
                Ok(Reply::Received(crate::Received {
                    bytes: collected.into(),
                    ..Default::default()
                }))
            }
            _ => Err(error),
        }
    }
}

impl Switch {
    /// Runs a request. `None` means that it parked, and [`Event::Completed`] will follow.
    pub fn submit(&mut self, now: Duration, token: Token, request: Request) -> Option<Answer> {
        let progress = Progress::default();
        let call = Call {
            request,
            progress,
            held: None,
            echoed: false,
            deadline: None,
            blocked_since: None,
        };
        if let Request::On(socket, ..) = call.request {
            self.touched.push(socket);
        }
        let answer = self.advance(now, token, call);
        self.settle(now);
        answer
    }

    /// Ends a parked request with [`Error::Interrupted`], or with what it has done so far.
    pub fn cancel(&mut self, now: Duration, token: Token) {
        if let Some(mut call) = self.parked.remove(token) {
            let answer = call.held.take().unwrap_or_else(|| call.cut_short(Error::Interrupted));
            self.complete(now, token, &call, answer);
        }
    }

    /// Whether a parked request waits for the network, and not just a moment for the router.
    pub fn is_blocked(&self, token: Token) -> bool {
        self.parked
            .get(token)
            .is_some_and(|call| call.blocked_since.is_some() && call.held.is_none())
    }

    /// When the parked request will end at the latest.
    pub fn deadline(&self, token: Token) -> Option<Duration> {
        let call = self.parked.get(token)?;
        let Request::On(socket, Operation::Connect(_), _) = call.request else {
            return call.deadline;
        };
        match self.sockets.get(&socket)?.state {
            State::Connecting { deadline, .. } => Some(deadline),
            _ => None,
        }
    }

    /// When [`handle_timeout`](Self::handle_timeout) is next due.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let calls = self.parked.deadlines().map(|(_, deadline)| deadline);
        calls.chain(self.connect_deadlines().map(|(_, deadline)| deadline)).min()
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        self.expire_connects(now);
        let late: Vec<_> = self.parked.deadlines().filter(|(_, at)| *at <= now).collect();
        late.into_iter().for_each(|(token, _)| self.retry(now, token));
        self.settle(now);
    }

    /// Lets parked requests use what has changed, then tells subscribers what is left.
    pub(crate) fn settle(&mut self, now: Duration) {
        while let Some(id) = self.touched.pop() {
            self.serve_waiters(now, id);
            self.finish_if_shut(id);
            self.release_stream_bytes(id);
            if let Some(socket) = self.sockets.get_mut(&id) {
                let notify = |happened| self.events.push_back(Event::Notified(id, happened));
                socket.notifier.announce(socket.true_events(), notify);
            }
        }
    }

    /// Releases a held answer. A connect takes two trips: its OPEN, then our own listener's reply.
    pub(crate) fn handle_echo(&mut self, now: Duration, token: Token) {
        let Some(mut call) = self.parked.remove(token) else { return };
        let connects = matches!(call.request, Request::On(_, Operation::Connect(_), _));
        let goes_again = connects && !std::mem::replace(&mut call.echoed, true);
        self.parked.insert(token, call);
        if goes_again {
            self.out.control(Control::Echo(token.0));
        } else {
            self.cancel(now, token);
        }
    }

    pub(crate) fn is_sending(&self, socket: SocketId) -> bool {
        self.parked.next(socket, Line::Send, Token(0)).is_some()
    }

    pub(crate) fn retry(&mut self, now: Duration, token: Token) {
        if let Some(call) = self.parked.remove(token)
            && let Some(answer) = self.advance(now, token, call)
        {
            self.events.push_back(Event::Completed(token, answer));
        }
    }

    /// Oldest first. Those behind a request that is still blocked would be blocked too.
    fn serve_waiters(&mut self, now: Duration, socket: SocketId) {
        if self.parked.len() == 0 {
            return;
        }
        let mut due: Vec<_> = self.parked.foremost(socket).collect();
        while let Some(at) = (0..due.len()).min_by_key(|at| due[*at]) {
            let token = due.swap_remove(at);
            let line = match self.parked.get(token).map(|call| &call.request) {
                Some(Request::On(_, operation, _)) => Some(Line::of(operation)),
                _ => None,
            };
            self.retry(now, token);
            if let Some(line) = line.filter(|line| *line == Line::Other || !self.is_blocked(token))
            {
                let behind = token.0.checked_add(1).map(Token);
                due.extend(behind.and_then(|from| self.parked.next(socket, line, from)));
            }
        }
    }

    pub(crate) fn complete(&mut self, now: Duration, token: Token, call: &Call, answer: Answer) {
        self.observe_wait_end(now, token, call);
        self.events.push_back(Event::Completed(token, answer));
    }

    /// Makes one attempt, then answers or parks.
    fn advance(&mut self, now: Duration, token: Token, mut call: Call) -> Option<Answer> {
        self.out.inward = false;
        call.progress.expired = call.deadline.is_some_and(|deadline| deadline <= now);
        let answer = match self.attempt(now, token, &mut call.request, &mut call.progress) {
            Ok(reply) => Some(Ok(reply)),
            Err(Stop::Failed(Error::NotSocket)) if call.progress.started => {
                Some(call.cut_short(Error::Interrupted))
            }
            Err(Stop::Failed(error)) => Some(call.cut_short(error)),
            Err(Stop::Routing) => None,
            Err(Stop::Blocked) => {
                self.block(now, token, &mut call).err().map(|e| call.cut_short(e))
            }
        };
        match answer {
            // On Windows, what a process sends to itself has arrived when the call returns.
            Some(answer) if self.out.inward && !self.detached => {
                self.out.control(Control::Echo(token.0));
                (call.held, call.deadline) = (Some(answer), None);
            }
            Some(answer) => {
                self.observe_wait_end(now, token, &call);
                return Some(answer);
            }
            None => call.progress.started = true,
        }
        self.parked.insert(token, call);
        None
    }

    /// Decides whether a blocked call may wait, and until when.
    fn block(&mut self, now: Duration, token: Token, call: &mut Call) -> Result<(), Error> {
        if call.blocked_since.is_some() {
            return if call.progress.expired { Err(Error::TimedOut) } else { Ok(()) };
        }
        let timeout = match &call.request {
            Request::Poll { timeout, .. } => *timeout,
            Request::On(_, _, Wait::Never) => return Err(Error::WouldBlock),
            Request::On(socket, operation, Wait::AsConfigured) => {
                let options = &self.socket(*socket)?.options;
                match operation {
                    _ if options.is_on(Setting::NonBlocking) => return Err(Error::WouldBlock),
                    Operation::Send(_) => options.timeout(Setting::SendTimeout),
                    Operation::Receive(_) => options.timeout(Setting::ReceiveTimeout),
                    _ => None,
                }
            }
            _ => None,
        };
        let is_too_much = call.unsent() > 0 && self.parked.unsent() + call.unsent() > MAX_UNSENT;
        if self.parked.len() >= MAX_PARKED || is_too_much {
            return Err(Error::Exhausted);
        }
        call.deadline = timeout.and_then(|timeout| now.checked_add(timeout));
        call.blocked_since = Some(now);
        self.events.extend(call.progress.started.then_some(Event::Blocked(token)));
        self.observe(Observation::WaitStarted { token: token.0 });
        Ok(())
    }

    fn observe_wait_end(&mut self, now: Duration, token: Token, call: &Call) {
        if let Some(since) = call.blocked_since {
            let micros = (now - since).as_micros() as u64;
            self.observe(Observation::WaitCompleted { token: token.0, micros });
        }
    }
}
