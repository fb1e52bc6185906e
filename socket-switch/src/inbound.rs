//! Frames from the member's router, which has already checked everything that came from peers.

use std::net::SocketAddrV4;
use std::time::Duration;

use vln_protocol::local::{BindError, Control, SocketId};
use vln_protocol::{Frame, ResetCode, StreamFrame, StreamId};

use crate::socket::{Binding, State};
use crate::stream::Stream;
use crate::{Error, Events, Reply, Request, Switch, Token};

impl Switch {
    pub fn handle_frame(&mut self, now: Duration, frame: Frame) {
        match frame {
            Frame::Stream(id, StreamFrame::Open(open)) => self.handle_open(now, id, &open),
            Frame::Stream(id, frame) => self.handle_stream_frame(now, id, frame),
            Frame::Datagram(datagram) => self.handle_datagram(&datagram),
            Frame::Control(Control::Bound { socket, port }) => self.handle_bound(socket, port),
            Frame::Control(Control::Found { request, host }) => {
                if let Some(call) = self.parked.remove(Token(request)) {
                    self.complete(now, Token(request), &call, Ok(Reply::Host(host)));
                }
            }
            Frame::Control(Control::Echo(token)) => self.handle_echo(now, Token(token)),
            _ => {}
        }
        self.settle(now);
    }

    /// The link to the member is gone for good: streams reset, and nothing new can be reached.
    pub fn handle_detached(&mut self, now: Duration) {
        self.detached = true;
        for id in self.streams.keys().copied().collect::<Vec<_>>() {
            self.handle_stream_frame(now, id, StreamFrame::Reset(ResetCode::Unreachable));
        }
        for token in self.parked.matching(|call| call.held.is_some()) {
            self.cancel(now, token);
        }
        for token in self.parked.matching(|call| matches!(call.request, Request::Find(_))) {
            self.retry(now, token);
        }
        self.touched.extend(self.sockets.keys());
        self.settle(now);
    }

    fn handle_stream_frame(&mut self, now: Duration, stream: StreamId, frame: StreamFrame) {
        let Some(&id) = self.streams.get(&stream) else { return };
        let Some(socket) = self.sockets.get_mut(&id) else { return };
        let urgent_inline = socket.urgent_inline();
        self.touched.push(id);
        match (&mut socket.state, frame) {
            (State::Connecting { path, .. }, StreamFrame::OpenOk { credit, .. }) => {
                socket.state = State::Connected(Stream::new(now, *path, credit));
                socket.notifier.connect_error = None;
                socket.notifier.raise(Events::CONNECT | Events::WRITE);
            }
            (State::Connecting { .. }, StreamFrame::Reset(code)) => {
                self.fail_connect(id, Error::of_refusal(code), ResetCode::Closed);
            }
            (State::Connected(stream), frame) => {
                socket.notifier.raise(stream.handle(frame, urgent_inline));
                socket.notifier.close_error = stream.is_broken().then_some(Error::Reset);
            }
            _ => {}
        }
    }

    fn handle_bound(&mut self, id: SocketId, port: Result<u16, BindError>) {
        let Some(socket) = self.sockets.get_mut(&id) else { return };
        let Binding::Asking(asked) = socket.binding else { return };
        socket.binding = match port {
            Ok(port) => Binding::Bound(SocketAddrV4::new(*asked.ip(), port)),
            Err(error) => Binding::Refused(error.into()),
        };
        if port.is_ok() && matches!(socket.state, State::Datagram(_)) {
            socket.notifier.raise(Events::WRITE);
        }
        self.touched.push(id);
    }
}
