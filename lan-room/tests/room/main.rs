//! One router, with the test playing its peers and processes.

mod datagrams;
mod isolation;
mod limits;
mod lobby;
mod membership;
mod moderation;
mod ports;
mod streams;

use std::net::SocketAddrV4;
use std::time::Duration;

use lan_room::*;
use vln_protocol::local::{BindError, Control, Sharing, SocketId};
use vln_protocol::*;

struct Rig {
    room: Room,
    now: Duration,
    outputs: Vec<Output>,
    sockets: u64,
}

fn at(text: &str) -> SocketAddrV4 {
    text.parse().unwrap()
}

fn open(from: &str, to: &str) -> StreamFrame {
    StreamFrame::Open(Open {
        transport: Transport::Tcp,
        source: at(from),
        destination: at(to),
        credit: 1 << 18,
    })
}

fn data(len: usize) -> StreamFrame {
    StreamFrame::Data { bytes: vec![7; len].into(), mark: None, starved: false }
}

const ACCEPT: StreamFrame = StreamFrame::OpenOk { source_port: 9, credit: 1 << 18 };

impl Rig {
    fn new(room: Room) -> Self {
        Self { room, now: Duration::ZERO, outputs: Vec::new(), sockets: 0 }
    }

    fn host(rules: Rules) -> Self {
        Self::new(Room::host("Alice".parse().unwrap(), rules))
    }

    /// A host whose process listens on port 80, and a friend at 10.77.0.2.
    fn serving() -> (Self, LinkId, LinkId) {
        let mut rig = Self::host(Rules::default());
        let (server, friend) = (rig.process(), rig.friend(2));
        rig.listen(server, "0.0.0.0:80");
        rig.outputs.clear();
        (rig, server, friend)
    }

    fn joined() -> (Self, LinkId) {
        let (room, host) = Room::join(Subnet::ROOM, [10, 77, 0, 2].into(), "Bob".parse().unwrap());
        let mut rig = Self::new(room);
        rig.connect(host);
        (rig, host)
    }

    fn admit(&mut self, player: u8, name: &str) -> Result<Admission, Refusal> {
        self.room.admit(self.now, PlayerId([player; 16]), name.parse().unwrap())
    }

    fn friend(&mut self, player: u8) -> LinkId {
        let link = self.admit(player, &format!("p{player}")).unwrap().link;
        self.connect(link);
        link
    }

    fn connect(&mut self, link: LinkId) {
        self.event(link, WireEvent::Established(Agreement::FULL));
        self.event(
            link,
            WireEvent::Healthy { route: Route::Direct, rtt: Duration::from_millis(20) },
        );
    }

    fn process(&mut self) -> LinkId {
        self.room.attach_process().unwrap().0
    }

    fn bind_as(
        &mut self,
        link: LinkId,
        transport: Transport,
        address: &str,
        sharing: Sharing,
    ) -> Result<u16, BindError> {
        self.sockets += 1;
        let socket = SocketId(self.sockets);
        self.control(link, Control::Bind { socket, transport, address: at(address), sharing });
        let Some(Frame::Control(Control::Bound { port, .. })) = self.frames(link).pop() else {
            panic!()
        };
        port
    }

    fn bind(&mut self, link: LinkId, transport: Transport, address: &str) -> u16 {
        self.bind_as(link, transport, address, Sharing::Default).unwrap()
    }

    fn listen(&mut self, link: LinkId, address: &str) {
        self.bind(link, Transport::Tcp, address);
        self.control(link, Control::Listen { socket: SocketId(self.sockets) });
    }

    /// Opens stream `id` from the friend to port 80, where it is `id + 1`. Returns its credit.
    fn dial(&mut self, friend: LinkId, server: LinkId, id: u32) -> u32 {
        self.stream(friend, id, open("10.77.0.2:9", "10.77.0.1:80"));
        self.stream(server, id + 1, ACCEPT);
        self.frames(server);
        let [StreamFrame::OpenOk { credit, .. }] = self.stream_frames(friend)[..] else { panic!() };
        credit
    }

    fn event(&mut self, link: LinkId, event: WireEvent) {
        self.room.handle(self.now, link, event);
        self.collect();
    }

    fn collect(&mut self) {
        self.outputs.extend(std::iter::from_fn(|| self.room.poll_output()));
    }

    fn control(&mut self, link: LinkId, control: Control) {
        self.event(link, WireEvent::Frame(Frame::Control(control)));
    }

    fn stream(&mut self, link: LinkId, id: u32, frame: StreamFrame) {
        self.event(link, WireEvent::Frame(Frame::Stream(StreamId(id), frame)));
    }

    fn frames(&mut self, link: LinkId) -> Vec<Frame> {
        self.collect();
        let sent = self.outputs.extract_if(.., |o| matches!(o, Output::Send(to, _) if *to == link));
        sent.map(|o| if let Output::Send(_, frame) = o { frame } else { unreachable!() }).collect()
    }

    fn stream_frames(&mut self, link: LinkId) -> Vec<StreamFrame> {
        let of_stream =
            |frame| if let Frame::Stream(_, frame) = frame { Some(frame) } else { None };
        self.frames(link).into_iter().filter_map(of_stream).collect()
    }

    fn noticed(&mut self, notice: Notice) -> bool {
        self.collect();
        self.outputs.contains(&Output::Notice(notice))
    }

    fn violation(&self, link: LinkId) -> Option<Violation> {
        self.outputs.iter().find_map(|output| match output {
            Output::Notice(Notice::Dropped { violation, .. }) if !self.room.has_link(link) => {
                Some(*violation)
            }
            _ => None,
        })
    }

    fn skip_to_deadline(&mut self) {
        self.now = self.room.poll_timeout().unwrap();
        self.room.handle_timeout(self.now);
    }
}
