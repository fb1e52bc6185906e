use vln_protocol::Datagram;

use super::*;

fn datagram(from: &str, to: &str, len: usize) -> Frame {
    let (source, destination, bytes) = (at(from), at(to), vec![1; len].into());
    Frame::Datagram(Datagram {
        transport: Transport::Udp,
        packet_type: 0,
        source,
        destination,
        bytes,
    })
}

fn send_to(to: &str, len: usize) -> Operation {
    Operation::Send(Send { bytes: vec![1; len].into(), to: Some(at(to)), ..Send::default() })
}

fn drain(rig: &mut Rig, socket: SocketId, max: usize) -> Vec<Received> {
    let next = || rig.submit(Request::On(socket, receive(max), Wait::Never))?.ok()?.try_into().ok();
    std::iter::from_fn(next).collect()
}

#[test]
fn sends_are_checked_for_size_scope_and_permission() {
    let mut rig = Rig::new();
    let socket = rig.bound(Kind::Udp, "0.0.0.0:5");
    assert_eq!(rig.on(socket, send_to("10.77.0.9:1", 65_508)), Some(Err(Error::TooLarge)));
    assert_eq!(rig.on(socket, send_to("10.77.0.255:1", 1)), Some(Err(Error::Denied)));
    assert_eq!(rig.on(socket, send_to("10.77.0.9:1", 65_507)), Some(Ok(Reply::Sent(65_507))));
    assert_eq!(rig.frames(), [datagram("10.77.0.2:5", "10.77.0.9:1", 65_507)]);
    assert_eq!(rig.on(socket, send_to("8.8.8.8:53", 1)), Some(Err(Error::Unreachable)));
}

#[test]
fn a_send_to_the_same_process_returns_once_it_has_arrived() {
    let mut rig = Rig::new();
    let socket = rig.bound(Kind::Udp, "0.0.0.0:5");
    assert_eq!(rig.on(socket, send_to("127.0.0.1:5", 3)), None);
    rig.frames().into_iter().for_each(|frame| rig.hear(frame));
    assert_eq!(rig.completed(), Some(Ok(Reply::Sent(3))));
    assert_eq!(drain(&mut rig, socket, 9)[0].from, Some(at("127.0.0.1:5")));
}

#[test]
fn a_short_buffer_truncates_one_datagram() {
    let mut rig = Rig::new();
    let socket = rig.bound(Kind::Udp, "0.0.0.0:5");
    [5, 0, 2].into_iter().for_each(|len| rig.hear(datagram("10.77.0.3:1", "10.77.0.2:5", len)));
    let seen: Vec<_> =
        drain(&mut rig, socket, 3).iter().map(|r| (r.bytes.len(), r.truncated)).collect();
    assert_eq!(seen, [(3, true), (0, false), (2, false)]);
}

#[test]
fn each_socket_hears_only_its_audience() {
    let mut rig = Rig::new();
    let [plain, joined, connected] = [(); 3].map(|()| rig.bound(Kind::Udp, "0.0.0.0:5"));
    let confined = rig.bound(Kind::Udp, "127.0.0.1:5");
    rig.on(joined, Operation::JoinGroup([239, 0, 0, 1].into()));
    rig.on(connected, Operation::Connect(at("10.77.0.4:1")));
    for to in ["10.77.0.2:5", "255.255.255.255:5", "239.0.0.1:5", "10.77.0.2:6"] {
        rig.hear(datagram("10.77.0.3:1", to, 1));
    }
    let counts =
        [plain, joined, connected, confined].map(|socket| drain(&mut rig, socket, 9).len());
    assert_eq!(counts, [2, 2, 0, 0]);
}

#[test]
fn an_unread_socket_fills_up_alone() {
    let mut rig = Rig::new();
    let (unread, other) = (rig.bound(Kind::Udp, "0.0.0.0:5"), rig.bound(Kind::Udp, "0.0.0.0:6"));
    (0..5000).for_each(|_| rig.hear(datagram("10.77.0.3:1", "10.77.0.2:5", 0)));
    rig.hear(datagram("10.77.0.3:1", "10.77.0.2:6", 65_507));
    assert_eq!((drain(&mut rig, unread, 1).len(), drain(&mut rig, other, 1).len()), (4096, 1));
}

#[test]
fn connecting_forgets_what_others_have_sent() {
    let mut rig = Rig::new();
    let socket = rig.bound(Kind::Udp, "0.0.0.0:5");
    rig.hear(datagram("10.77.0.8:1", "10.77.0.2:5", 3));
    rig.hear(datagram("10.77.0.9:1", "10.77.0.2:5", 4));
    rig.on(socket, Operation::Connect(at("10.77.0.9:1")));
    assert_eq!((rig.describe(socket).available, drain(&mut rig, socket, 9).len()), (4, 1));
}

#[test]
fn ipx_needs_no_permission_to_broadcast() {
    let mut rig = Rig::new();
    let socket = rig.bound(Kind::Ipx, "0.0.0.0:5");
    assert_eq!(rig.on(socket, send_to("255.255.255.255:1", 1)), Some(Ok(Reply::Sent(1))));
}
