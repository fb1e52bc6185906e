use std::assert_matches;

use vln_protocol::ResetCode;
use vln_protocol::local::BindError;

use super::*;

#[test]
fn connect_asks_the_router_for_a_port_then_opens() {
    let mut rig = Rig::new();
    let socket = rig.open(Kind::Tcp);
    assert_eq!(rig.on(socket, Operation::Connect(at("10.77.0.1:8035"))), None);
    assert_matches!(
        rig.frames()[..],
        [Frame::Control(Control::Bind { address, .. })] if address.port() == 0
    );
    rig.hear(Frame::Control(Control::Bound { socket, port: Ok(49152) }));
    let [StreamFrame::Open(open)] = rig.stream_frames()[..] else { panic!() };
    assert_eq!((open.source, open.destination), (at("10.77.0.2:49152"), at("10.77.0.1:8035")));
    assert_eq!(rig.completed(), None);
}

#[test]
fn a_refused_bind_leaves_the_socket_usable() {
    let mut rig = Rig::new();
    let socket = rig.open(Kind::Tcp);
    rig.on(socket, Operation::Bind(at("0.0.0.0:80")));
    rig.hear(Frame::Control(Control::Bound { socket, port: Err(BindError::InUse) }));
    assert_eq!(rig.completed(), Some(Err(Error::AddressInUse)));
    assert_eq!(rig.on(socket, Operation::Bind(at("0.0.0.0:81"))), None);
}

#[test]
fn each_refusal_has_its_error() {
    for (code, error) in [
        (ResetCode::Refused, Error::Refused),
        (ResetCode::Unreachable, Error::Unreachable),
        (ResetCode::TooManyStreams, Error::Exhausted),
    ] {
        let mut rig = Rig::new();
        rig.connecting(Kind::Tcp, true);
        rig.stream(StreamFrame::Reset(code));
        assert_eq!(rig.completed(), Some(Err(error)));
        assert_eq!(rig.stream_frames(), [StreamFrame::Reset(ResetCode::Closed)]);
    }
}

#[test]
fn an_unanswered_connect_times_out() {
    let mut rig = Rig::new();
    rig.connecting(Kind::Tcp, true);
    assert_eq!(rig.switch.deadline(rig.token), Some(CONNECT_TIMEOUT));
    rig.skip_to_deadline();
    assert_eq!(rig.completed(), Some(Err(Error::TimedOut)));
    assert_eq!(rig.stream_frames(), [StreamFrame::Reset(ResetCode::TimedOut)]);
}

#[test]
fn a_non_blocking_connect_reports_through_readiness() {
    let mut rig = Rig::new();
    let socket = rig.connecting(Kind::Tcp, false);
    let again = Operation::Connect(at("10.77.0.1:8035"));
    assert_eq!(rig.on(socket, again.clone()), Some(Err(Error::AlreadyConnecting)));
    assert_eq!(rig.readiness(socket), Readiness::empty());
    rig.skip_to_deadline();
    assert_eq!(rig.readiness(socket), Readiness::CONNECT_FAILED);
    assert_eq!(rig.describe(socket).error, Some(Error::TimedOut));

    assert_eq!(rig.on(socket, again.clone()), Some(Err(Error::WouldBlock)));
    rig.hear(Frame::Stream(StreamId(3), StreamFrame::OpenOk { source_port: 5000, credit: 1 }));
    assert_eq!(rig.readiness(socket), Readiness::WRITE);
    assert_eq!(rig.on(socket, again), Some(Err(Error::AlreadyConnected)));
}

#[test]
fn nothing_outside_the_room_can_be_dialled() {
    let mut rig = Rig::new();
    let (socket, confined) = (rig.open(Kind::Tcp), rig.bound(Kind::Tcp, "127.0.0.1:9"));
    for (socket, address, error) in [
        (socket, "192.168.1.1:80", Error::Unreachable),
        (socket, "10.77.1.1:80", Error::Unreachable),
        (socket, "10.77.0.255:80", Error::AddressNotAvailable),
        (socket, "0.0.0.0:80", Error::AddressNotAvailable),
        (confined, "10.77.0.1:80", Error::Unreachable),
    ] {
        assert_eq!(rig.on(socket, Operation::Connect(at(address))), Some(Err(error)), "{address}");
    }
    assert_eq!(rig.stream_frames(), []);
}

#[test]
fn the_backlog_is_clamped() {
    for (asked, held) in [(-1, 1), (0, 1), (5, 5), (i32::MAX, 16)] {
        let mut rig = Rig::new();
        let listener = rig.bound(Kind::Tcp, "0.0.0.0:80");
        assert_eq!(rig.call(99, "10.77.0.2:80"), StreamFrame::Reset(ResetCode::Refused));
        rig.on(listener, Operation::Listen { backlog: asked });
        let answers = (1..40).map(|n| rig.call(2 * n, "10.77.0.2:80"));
        assert_eq!(answers.filter(|a| matches!(a, StreamFrame::OpenOk { .. })).count(), held);

        rig.on(listener, Operation::Close);
        assert_eq!(rig.stream_frames(), vec![StreamFrame::Reset(ResetCode::Aborted); held]);
    }
}

#[test]
fn bytes_that_came_before_accept_are_kept() {
    let mut rig = Rig::new();
    let listener = rig.bound(Kind::Tcp, "0.0.0.0:80");
    rig.on(listener, Operation::Listen { backlog: 1 });
    rig.call(2, "10.77.0.2:80");
    rig.hear(Frame::Stream(StreamId(2), data("early")));
    assert_eq!(rig.readiness(listener), Readiness::READ);
    let Some(Ok(Reply::Accepted(child))) = rig.on(listener, Operation::Accept) else { panic!() };
    assert_eq!(child.remote, at("10.77.0.3:7"));
    assert_eq!(rig.on(child.socket, receive(9)), got("early"));
    assert_eq!(rig.readiness(listener), Readiness::empty());
}

#[test]
fn illegal_calls_fail_by_state() {
    let mut rig = Rig::new();
    let (fresh, udp) = (rig.open(Kind::Tcp), rig.open(Kind::Udp));
    let bound = rig.bound(Kind::Tcp, "0.0.0.0:80");
    for (socket, operation, error) in [
        (fresh, Operation::Listen { backlog: 1 }, Error::Invalid),
        (fresh, Operation::Accept, Error::Invalid),
        (fresh, send("x"), Error::NotConnected),
        (fresh, receive(1), Error::NotConnected),
        (fresh, Operation::Shutdown { receive: true, send: true }, Error::NotConnected),
        (bound, Operation::Bind(at("0.0.0.0:81")), Error::Invalid),
        (udp, Operation::Listen { backlog: 1 }, Error::NotSupported),
        (udp, receive(1), Error::Invalid),
        (SocketId(99), Operation::Close, Error::NotSocket),
    ] {
        assert_eq!(rig.on(socket, operation.clone()), Some(Err(error)), "{operation:?}");
    }
}

#[test]
fn the_table_has_a_limit() {
    let mut rig = Rig::new();
    let last = (0..1024).map(|_| rig.open(Kind::Tcp)).max().unwrap();
    assert_eq!(rig.submit(Request::Open(Kind::Tcp)), Some(Err(Error::TooManySockets)));
    rig.on(last, Operation::Close);
    assert_ne!(rig.open(Kind::Tcp), last);
}
