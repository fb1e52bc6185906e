use std::assert_matches;

use super::*;

#[test]
fn a_friend_that_breaks_a_rule_is_dropped() {
    let fin = |length| StreamFrame::Fin { length };
    let cases = [
        (vec![(3, open("10.77.0.3:9", "10.77.0.1:80"))], Violation::ForgedSource),
        (vec![(3, open("127.0.0.1:9", "10.77.0.1:80"))], Violation::ForgedSource),
        (vec![(3, open("10.77.0.2:9", "127.0.0.1:80"))], Violation::Destination),
        (vec![(3, open("10.77.0.2:9", "192.168.1.1:80"))], Violation::Destination),
        (vec![(3, open("10.77.0.2:9", "10.77.0.255:80"))], Violation::Destination),
        (vec![(1, open("10.77.0.2:9", "10.77.0.1:80"))], Violation::StreamId),
        (vec![(4, open("10.77.0.2:9", "10.77.0.1:80"))], Violation::StreamId),
        (vec![(2, data(1))], Violation::UnknownStream),
        (vec![(1, data(16_384)), (1, data(1))], Violation::Credit),
        (vec![(1, ACCEPT)], Violation::StreamState),
        (vec![(1, fin(0)), (1, data(1))], Violation::StreamState),
        (vec![(1, fin(5))], Violation::StreamState),
        (vec![(1, StreamFrame::Window { limit: 1 })], Violation::StreamState),
        (vec![(1, StreamFrame::Reset(ResetCode::Closed)), (1, data(1))], Violation::StreamState),
        (vec![(3, open("10.77.0.2:9", "10.77.0.1:80")), (3, data(1))], Violation::StreamState),
        (
            (1..200).map(|n| (2 * n + 1, open("10.77.0.2:9", "10.77.0.1:1"))).collect(),
            Violation::Flood,
        ),
    ];
    for (frames, violation) in cases {
        let (mut rig, server, friend) = Rig::serving();
        rig.dial(friend, server, 1);
        frames.iter().for_each(|(id, frame)| rig.stream(friend, *id, frame.clone()));
        assert_eq!(rig.violation(friend), Some(violation), "{:?}", frames[0]);
        assert!(rig.outputs.contains(&Output::Close(friend, Goodbye::Violation)));
        assert_matches!(rig.stream_frames(server).last(), Some(StreamFrame::Reset(_)));
    }
}

#[test]
fn a_peer_cannot_speak_as_a_process() {
    let (mut rig, _, friend) = Rig::serving();
    rig.control(friend, Control::Release { socket: SocketId(1) });
    assert_eq!(rig.violation(friend), Some(Violation::UnexpectedFrame));
}

#[test]
fn a_friend_forwards_nothing_and_hides_its_loopback() {
    for (from, to) in [
        ("10.77.0.1:9", "10.77.0.3:80"),
        ("10.77.0.1:9", "127.0.0.1:80"),
        ("10.77.0.2:9", "10.77.0.2:80"),
        ("8.8.8.8:9", "10.77.0.2:80"),
    ] {
        let (mut rig, host) = Rig::joined();
        let game = rig.process();
        rig.listen(game, "0.0.0.0:80");
        rig.stream(host, 2, open(from, to));
        assert!(!rig.room.has_link(host), "{from} to {to}");
        assert_eq!(rig.frames(game), []);
    }
}

#[test]
fn a_process_sends_only_from_its_own_ports() {
    let (mut rig, _, friend) = Rig::serving();
    let other = rig.process();
    rig.stream(other, 1, open("10.77.0.1:80", "10.77.0.2:5"));
    assert!(!rig.room.has_link(other));
    assert_eq!(rig.stream_frames(friend), []);
}

#[test]
fn the_port_policy_binds_peers_but_not_the_hosts_own_processes() {
    let mut rig = Rig::host(Rules { ports: vec![8035..=8035; 1], ..Rules::default() });
    let (server, friend) = (rig.process(), rig.friend(2));
    rig.listen(server, "0.0.0.0:80");
    rig.stream(friend, 1, open("10.77.0.2:9", "10.77.0.1:80"));
    assert_eq!(rig.stream_frames(friend), [StreamFrame::Reset(ResetCode::Refused)]);
    rig.stream(server, 1, open("127.0.0.1:80", "127.0.0.1:80"));
    assert_matches!(rig.stream_frames(server)[..], [StreamFrame::Open(_)]);
}
