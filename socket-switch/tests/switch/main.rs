//! One switch, with the test playing its router.

mod actor;
mod connecting;
mod datagrams;
mod limits;
mod streams;
mod waiting;

use std::net::SocketAddrV4;
use std::time::Duration;

use socket_switch::*;
use vln_protocol::local::{Adapter, Control};
use vln_protocol::{Frame, Open, StreamFrame, StreamId, Subnet, Transport};

struct Rig {
    switch: Switch,
    now: Duration,
    token: Token,
}

fn at(text: &str) -> SocketAddrV4 {
    text.parse().unwrap()
}

fn adapter() -> Adapter {
    Adapter { address: [10, 77, 0, 2].into(), subnet: Subnet::ROOM, host_name: "bob".into() }
}

fn data(bytes: &'static str) -> StreamFrame {
    StreamFrame::Data { bytes: bytes.into(), mark: None, starved: false }
}

fn send(bytes: impl Into<bytes::Bytes>) -> Operation {
    Operation::Send(Send { bytes: bytes.into(), ..Send::default() })
}

fn receive(max: usize) -> Operation {
    Operation::Receive(Receive { max, ..Receive::default() })
}

fn got(bytes: &'static str) -> Option<Answer> {
    Some(Ok(Reply::Received(Received { bytes: bytes.into(), ..Received::default() })))
}

const DONE: Option<Answer> = Some(Ok(Reply::Done));

impl Rig {
    fn new() -> Self {
        Self { switch: Switch::new(adapter()), now: Duration::ZERO, token: Token(0) }
    }

    fn submit(&mut self, request: Request) -> Option<Answer> {
        self.token.0 += 1;
        self.switch.submit(self.now, self.token, request)
    }

    fn on(&mut self, socket: SocketId, operation: Operation) -> Option<Answer> {
        self.submit(Request::On(socket, operation, Wait::AsConfigured))
    }

    fn open(&mut self, kind: Kind) -> SocketId {
        self.submit(Request::Open(kind)).unwrap().unwrap().try_into().unwrap()
    }

    fn bound(&mut self, kind: Kind, address: &str) -> SocketId {
        let socket = self.open(kind);
        assert_eq!(self.on(socket, Operation::Bind(at(address))), None);
        self.hear(Frame::Control(Control::Bound { socket, port: Ok(at(address).port()) }));
        assert_eq!(self.completed(), DONE);
        self.frames();
        socket
    }

    /// A socket whose OPEN has gone out as stream 1.
    fn connecting(&mut self, kind: Kind, blocking: bool) -> SocketId {
        let socket = self.bound(kind, "0.0.0.0:5000");
        self.on(socket, Operation::Set(Setting::NonBlocking, (!blocking).into()));
        let answer = self.on(socket, Operation::Connect(at("10.77.0.1:8035")));
        assert_eq!(answer, (!blocking).then_some(Err(Error::WouldBlock)));
        self.frames();
        socket
    }

    fn connected(kind: Kind, credit: u32) -> (Self, SocketId) {
        let mut rig = Self::new();
        let socket = rig.connecting(kind, true);
        rig.stream(StreamFrame::OpenOk { source_port: 5000, credit });
        assert_eq!(rig.completed(), DONE);
        (rig, socket)
    }

    fn call(&mut self, id: u32, destination: &str) -> StreamFrame {
        let (source, destination) = (at("10.77.0.3:7"), at(destination));
        let open = Open { transport: Transport::Tcp, source, destination, credit: 9 };
        self.frames();
        self.hear(Frame::Stream(StreamId(id), StreamFrame::Open(open)));
        self.stream_frames().remove(0)
    }

    fn hear(&mut self, frame: Frame) {
        self.switch.handle_frame(self.now, frame);
    }

    fn stream(&mut self, frame: StreamFrame) {
        self.hear(Frame::Stream(StreamId(1), frame));
    }

    fn frames(&mut self) -> Vec<Frame> {
        std::iter::from_fn(|| self.switch.poll_frame()).collect()
    }

    fn stream_frames(&mut self) -> Vec<StreamFrame> {
        let of_stream =
            |frame| if let Frame::Stream(_, frame) = frame { Some(frame) } else { None };
        self.frames().into_iter().filter_map(of_stream).collect()
    }

    fn completed(&mut self) -> Option<Answer> {
        match self.switch.poll_event()? {
            Event::Completed(_, answer) => Some(answer),
            Event::Blocked(_) => self.completed(),
            other => panic!("{other:?}"),
        }
    }

    fn readiness(&mut self, socket: SocketId) -> Readiness {
        let interests = vec![(socket, Readiness::all())];
        let reply = self.submit(Request::Poll { interests, timeout: Some(Duration::ZERO) });
        Vec::try_from(reply.unwrap().unwrap()).unwrap()[0]
    }

    fn describe(&mut self, socket: SocketId) -> Box<Description> {
        self.on(socket, Operation::Describe).unwrap().unwrap().try_into().unwrap()
    }

    fn skip_to_deadline(&mut self) {
        self.now = self.switch.poll_timeout().unwrap();
        self.switch.handle_timeout(self.now);
    }
}
