use super::*;

#[test]
fn processes_share_the_members_ports() {
    use Sharing::*;
    for (first, second, result) in [
        (("0.0.0.0:5", Default), ("0.0.0.0:5", Default), Err(BindError::InUse)),
        (("0.0.0.0:5", Default), ("0.0.0.0:5", Reuse), Ok(5)),
        (("0.0.0.0:5", Default), ("127.0.0.1:5", Default), Ok(5)),
        (("0.0.0.0:5", Exclusive), ("0.0.0.0:5", Reuse), Err(BindError::Denied)),
        (("0.0.0.0:5", Exclusive), ("10.77.0.1:5", Default), Err(BindError::Denied)),
        (("0.0.0.0:5", Default), ("10.77.0.2:6", Default), Err(BindError::NotOurs)),
        (("0.0.0.0:5", Default), ("192.168.1.2:6", Default), Err(BindError::NotOurs)),
    ] {
        let mut rig = Rig::host(Rules::default());
        let (a, b) = (rig.process(), rig.process());
        rig.bind_as(a, Transport::Tcp, first.0, first.1).unwrap();
        assert_eq!(rig.bind_as(b, Transport::Tcp, second.0, second.1), result, "{second:?}");
        assert_eq!(rig.bind(b, Transport::Udp, "0.0.0.0:5"), 5);
    }
}

#[test]
fn ephemeral_ports_avoid_live_and_recently_closed_ones() {
    let mut rig = Rig::host(Rules::default());
    let (a, b) = (rig.process(), rig.process());
    rig.bind(a, Transport::Tcp, "0.0.0.0:49152");
    rig.bind(b, Transport::Tcp, "0.0.0.0:49153");
    rig.event(b, WireEvent::Closed(Ending::Lost));
    assert_eq!(rig.bind(a, Transport::Tcp, "0.0.0.0:0"), 49154);
    assert_eq!(rig.bind(a, Transport::Tcp, "0.0.0.0:49153"), 49153);
}

#[test]
fn the_server_is_ready_only_while_its_port_listens() {
    let mut rig = Rig::host(Rules { server_port: Some(8035), ..Rules::default() });
    assert_eq!(rig.room.status().phase, Phase::Forming);
    rig.friend(2);
    assert_eq!(rig.room.status().phase, Phase::Ready);
    let server = rig.process();
    rig.listen(server, "0.0.0.0:80");
    rig.listen(server, "127.0.0.1:8035");
    rig.bind(server, Transport::Tcp, "0.0.0.0:8035");
    assert_eq!((rig.room.status().phase, rig.room.status().server), (Phase::ServerStarting, None));
    rig.control(server, Control::Listen { socket: SocketId(3) });
    assert_eq!(rig.room.status().phase, Phase::Playable);
    assert!(rig.noticed(Notice::ServerReady(at("10.77.0.1:8035"))));
    rig.event(server, WireEvent::Closed(Ending::Lost));
    assert_eq!(rig.room.status().server, None);
}
