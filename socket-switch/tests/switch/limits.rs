use vln_protocol::Datagram;

use super::*;

#[test]
fn a_process_has_8192_waiting_operations() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 9);
    let first = rig.token.0 + 1;
    (0..8192).for_each(|_| assert_eq!(rig.on(socket, receive(1)), None));
    assert_eq!(rig.on(socket, receive(1)), Some(Err(Error::Exhausted)));
    for token in first..first + 8192 {
        rig.stream(data("x"));
        let served = Event::Completed(Token(token), got("x").unwrap());
        assert_eq!([rig.switch.poll_event(), rig.switch.poll_event()], [Some(served), None]);
    }
}

#[test]
fn waiting_sends_hold_128_mib() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 0);
    let mebibyte = send(vec![0; 1 << 20]);
    (0..128).for_each(|_| assert_eq!(rig.on(socket, mebibyte.clone()), None));
    assert_eq!(rig.on(socket, send("x")), Some(Err(Error::Exhausted)));
}

#[test]
fn an_ipx_datagram_holds_8192_bytes() {
    let mut rig = Rig::new();
    let socket = rig.bound(Kind::Ipx, "0.0.0.0:5");
    rig.on(socket, Operation::Connect(at("10.77.0.9:1")));
    assert_eq!(rig.on(socket, send(vec![0; 8192])), Some(Ok(Reply::Sent(8192))));
    assert_eq!(rig.on(socket, send(vec![0; 8193])), Some(Err(Error::TooLarge)));
}

#[test]
fn unread_datagrams_stop_at_4_mib_a_socket_and_32_mib_a_process() {
    // Each is charged 64 bytes more.
    const LEN: usize = 32 * 1024 - 64;
    let mut rig = Rig::new();
    let held = [1, 2, 3, 4, 5, 6, 7, 8, 9].map(|port| {
        let socket = rig.bound(Kind::Udp, &format!("0.0.0.0:{port}"));
        rig.on(socket, Operation::Set(Setting::ReceiveBuffer, 8 << 20));
        let frame = Frame::Datagram(Datagram {
            transport: Transport::Udp,
            packet_type: 0,
            source: at("10.77.0.3:1"),
            destination: at(&format!("10.77.0.2:{port}")),
            bytes: vec![0; LEN].into(),
        });
        (0..129).for_each(|_| rig.hear(frame.clone()));
        rig.describe(socket).available / LEN
    });
    assert_eq!(held, [128, 128, 128, 128, 128, 128, 128, 128, 0]);
}

#[test]
fn a_socket_joins_64_groups() {
    let mut rig = Rig::new();
    let socket = rig.bound(Kind::Udp, "0.0.0.0:5");
    let mut join = |last| rig.on(socket, Operation::JoinGroup([239, 0, 0, last].into()));
    (1..=64).for_each(|last| assert_eq!(join(last), DONE));
    assert_eq!(join(65), Some(Err(Error::Exhausted)));
}
