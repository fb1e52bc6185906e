//! One attempt at each kind of request.

use std::time::Duration;

use vln_protocol::local::{Control, Observation, SocketId};
use vln_protocol::{Frame, ResetCode, StreamFrame};

use crate::parking::{Attempt, Progress, Stop};
use crate::socket::{Binding, Socket, State};
use crate::{Error, Events, Operation, Readiness, Reply, Request, Setting, Switch, Token};

impl Switch {
    /// The process is gone: cancels its waiters and resets every connection that it left open.
    pub fn exit(&mut self, now: Duration) {
        for token in self.parked.matching(|_| true) {
            self.cancel(now, token);
        }
        while let Some((&id, _)) = self.sockets.first_key_value() {
            self.close(id, true);
        }
        self.touched.clear();
    }

    pub(crate) fn attempt(
        &mut self,
        now: Duration,
        token: Token,
        request: &mut Request,
        progress: &mut Progress,
    ) -> Attempt {
        match request {
            Request::Open(kind) => Ok(Reply::Socket(self.insert(*kind)?)),
            Request::On(id, operation, _) => self.operate(now, *id, operation, progress),
            Request::Poll { interests, timeout } => {
                let ready: Vec<_> = interests.iter().map(|&(id, i)| self.ready(id, i)).collect();
                let over = progress.expired || *timeout == Some(Duration::ZERO);
                if over || ready.iter().any(|ready| !ready.is_empty()) {
                    Ok(Reply::Ready(ready))
                } else {
                    Err(Stop::Blocked)
                }
            }
            Request::Find(_) if self.detached => Err(Error::NetworkDown.into()),
            Request::Find(query) => {
                self.out.control(Control::Find { request: token.0, query: query.clone() });
                Err(Stop::Routing)
            }
            Request::ReportUnsupported(call) => {
                let call = std::mem::take(call);
                self.out.control(Control::Observed(Observation::Unsupported { call }));
                Ok(Reply::Done)
            }
        }
    }

    fn operate(
        &mut self,
        now: Duration,
        id: SocketId,
        operation: &mut Operation,
        progress: &mut Progress,
    ) -> Attempt {
        let socket = self.socket(id)?;
        let is_stream = socket.kind.transport().is_stream();
        match operation {
            Operation::Bind(address) => return self.bind(id, *address, progress),
            Operation::Accept => return self.accept(id, true),
            Operation::NextCaller => return self.accept(id, false),
            Operation::Connect(to) if is_stream => return self.connect(now, id, *to, progress),
            Operation::Connect(to) => return self.connect_datagrams(id, *to),
            Operation::Send(_) if socket.send_shut && !progress.started => {
                return Err(Error::ShutDown.into());
            }
            Operation::Send(send) if is_stream => return self.send_stream(id, send, progress),
            Operation::Send(send) => return self.send_datagram(id, send),
            // A receive that was already waiting still gets what comes.
            Operation::Receive(_) if socket.receive_shut && !progress.started => {
                return Err(Error::ShutDown.into());
            }
            Operation::Receive(receive) => {
                socket.notifier.rearm(if receive.urgent { Events::URGENT } else { Events::READ });
                return match is_stream {
                    true => self.receive_stream(id, receive, progress),
                    false => self.receive_datagram(id, receive),
                };
            }
            Operation::Describe => return Ok(Reply::Description(socket.describe(now).into())),
            Operation::TakeEvents => return Ok(Reply::Happened(socket.notifier.take())),
            // An orderly end would pass off the part that went out as the whole.
            Operation::Close => self.close(id, self.is_sending(id)),
            Operation::Listen { backlog } => self.listen(id, *backlog)?,
            Operation::Reject => self.reject(id)?,
            Operation::Disconnect => socket.mailbox()?.peer = None,
            Operation::Shutdown { receive, send } => self.shut_down(id, *receive, *send)?,
            Operation::Set(setting, value) => socket.set(*setting, *value)?,
            Operation::JoinGroup(group) => socket.mailbox()?.join(*group)?,
            Operation::LeaveGroup(group) => socket.mailbox()?.leave(*group)?,
            Operation::Subscribe(events, style) => {
                socket.options[Setting::NonBlocking] = 1;
                if let State::Connected(stream) = &mut socket.state {
                    stream.expect_credit();
                }
                socket.notifier.subscribe(*events, *style, socket.true_events());
            }
        }
        Ok(Reply::Done)
    }

    fn ready(&self, id: SocketId, interest: Readiness) -> Readiness {
        self.sockets.get(&id).map_or(Readiness::CLOSED, |socket| socket.readiness() & interest)
    }

    fn shut_down(&mut self, id: SocketId, receive: bool, send: bool) -> Result<(), Error> {
        let socket = self.sockets.get_mut(&id).ok_or(Error::NotSocket)?;
        if !matches!(socket.state, State::Connected(_) | State::Datagram(_)) {
            return Err(Error::NotConnected);
        }
        socket.receive_shut |= receive;
        socket.send_shut |= send;
        self.finish_if_shut(id);
        Ok(())
    }

    /// The FIN follows the sends that were already waiting.
    pub(crate) fn finish_if_shut(&mut self, id: SocketId) {
        if self.sockets.get(&id).is_some_and(|socket| socket.send_shut)
            && !self.is_sending(id)
            && let Some(Socket { state: State::Connected(stream), .. }) = self.sockets.get_mut(&id)
        {
            stream.finish(&mut self.out);
        }
    }

    pub(crate) fn close(&mut self, id: SocketId, abort: bool) {
        let Some(socket) = self.sockets.remove(&id) else { return };
        match socket.state {
            State::Idle { .. } => {}
            State::Listening { callers, .. } => {
                callers.into_iter().for_each(|c| self.close(c, true))
            }
            State::Connecting { path, .. } => {
                self.streams.remove(&path.id);
                self.out.push(Frame::Stream(path.id, StreamFrame::Reset(ResetCode::Aborted)));
            }
            State::Connected(stream) => {
                self.streams.remove(&stream.path.id);
                stream.close(abort || socket.options.closes_abortively(), &mut self.out);
            }
            State::Datagram(mailbox) => self.queued_datagram_bytes -= mailbox.cost(),
        }
        if matches!(socket.binding, Binding::Asking(_) | Binding::Bound(_)) {
            self.out.control(Control::Release { socket: id });
        }
    }
}

impl Socket {
    fn set(&mut self, setting: Setting, value: u32) -> Result<(), Error> {
        let conflicts = match (setting, value) {
            (Setting::NonBlocking, 0) => self.notifier.is_subscribed(),
            (Setting::ReuseAddress, 1..) => self.options.is_on(Setting::ExclusiveAddress),
            (Setting::ExclusiveAddress, 1..) => self.options.is_on(Setting::ReuseAddress),
            _ => false,
        };
        if conflicts {
            return Err(Error::Invalid);
        }
        self.options[setting] = value;
        Ok(())
    }
}
