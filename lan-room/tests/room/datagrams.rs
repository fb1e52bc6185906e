use super::*;

fn datagram(from: &str, to: &str) -> WireEvent {
    let (source, destination, bytes) = (at(from), at(to), "x".into());
    WireEvent::Frame(Frame::Datagram(Datagram {
        transport: Transport::Udp,
        packet_type: 0,
        source,
        destination,
        bytes,
    }))
}

/// A host with two processes on UDP port 5, and two friends.
fn party(rules: Rules) -> (Rig, [LinkId; 4]) {
    let mut rig = Rig::host(rules);
    let links = [rig.process(), rig.process(), rig.friend(2), rig.friend(3)];
    for process in &links[..2] {
        rig.bind_as(*process, Transport::Udp, "0.0.0.0:5", Sharing::Reuse).unwrap();
    }
    (rig, links)
}

fn counts(rig: &mut Rig, links: [LinkId; 4]) -> [usize; 4] {
    links.map(|link| rig.frames(link).iter().filter(|f| matches!(f, Frame::Datagram(_))).count())
}

#[test]
fn each_destination_reaches_its_audience_once() {
    let (mut rig, links) = party(Rules::default());
    for (sender, from, to, expected) in [
        (2, "10.77.0.2:5", "10.77.0.1:5", [1, 0, 0, 0]),
        (2, "10.77.0.2:5", "10.77.0.3:5", [0, 0, 0, 1]),
        (2, "10.77.0.2:5", "10.77.0.9:5", [0, 0, 0, 0]),
        (2, "10.77.0.2:5", "10.77.0.1:6", [0, 0, 0, 0]),
        (2, "10.77.0.2:5", "255.255.255.255:5", [1, 1, 0, 1]),
        (0, "10.77.0.1:5", "10.77.0.255:5", [1, 1, 1, 1]),
        (0, "127.0.0.1:5", "239.0.0.1:5", [1, 1, 0, 0]),
    ] {
        rig.event(links[sender], datagram(from, to));
        assert_eq!(counts(&mut rig, links), expected, "{to}");
    }
    rig.event(links[2], datagram("10.77.0.3:5", "10.77.0.1:5"));
    assert_eq!(rig.violation(links[2]), Some(Violation::ForgedSource));
}

#[test]
fn the_port_policy_lets_replies_through() {
    let (mut rig, links) = party(Rules { ports: vec![7..=7; 1], ..Rules::default() });
    for (from, to, expected) in [(9, 7, 1), (7, 50_000, 1), (7, 5, 0), (9, 50_000, 0)] {
        rig.event(links[2], datagram(&format!("10.77.0.2:{from}"), &format!("10.77.0.3:{to}")));
        assert_eq!(counts(&mut rig, links)[3], expected, "{from} to {to}");
    }
}

#[test]
fn broadcasts_are_limited_by_the_second() {
    let (mut rig, links) = party(Rules::default());
    for _ in 0..2 {
        (0..2100).for_each(|_| rig.event(links[2], datagram("10.77.0.2:5", "10.77.0.255:6")));
        assert_eq!(counts(&mut rig, links)[3], 2000);
        rig.now += Duration::from_secs(1);
    }
}

#[test]
fn a_friend_who_is_80_000_broadcasts_ahead_is_dropped_but_no_game() {
    let (mut rig, [game, _, friend, _]) = party(Rules::default());
    for _ in 0..80_000 {
        rig.event(game, datagram("10.77.0.1:5", "10.77.0.255:6"));
        rig.event(friend, datagram("10.77.0.2:5", "10.77.0.255:6"));
    }
    assert_eq!(rig.violation(friend), None);
    rig.event(game, datagram("10.77.0.1:5", "10.77.0.255:6"));
    rig.event(friend, datagram("10.77.0.2:5", "10.77.0.255:6"));
    assert!(rig.violation(friend) == Some(Violation::Flood) && rig.room.has_link(game));
}

#[test]
fn a_friend_holds_all_of_its_games_together_to_the_rate() {
    let (mut rig, host) = Rig::joined();
    let games = [rig.process(), rig.process(), rig.process()];
    for game in games {
        rig.bind_as(game, Transport::Udp, "0.0.0.0:5", Sharing::Reuse).unwrap();
    }
    for game in games {
        (0..2000).for_each(|_| rig.event(game, datagram("10.77.0.2:5", "10.77.0.255:5")));
    }
    assert_eq!(counts(&mut rig, [host, games[0], games[1], games[2]]), [2000, 6000, 6000, 6000]);
}

#[test]
fn a_broadcast_is_reported_until_somebody_listens() {
    let (mut rig, links) = party(Rules::default());
    let (transport, port) = (Transport::Udp, 6);
    let reported = |rig: &Rig| {
        rig.room.status().members[0]
            .activities
            .contains(&Activity::Broadcasting { transport, port })
    };
    rig.event(links[0], datagram("10.77.0.1:5", "10.77.0.255:6"));
    assert!(reported(&rig));
    let listening = Member {
        address: [10, 77, 0, 2].into(),
        name: "ignored".parse().unwrap(),
        route: None,
        rtt: Duration::ZERO,
        serving: None,
        activities: vec![Activity::Listening { transport, port }],
        card: Card::default(),
    };
    rig.event(links[2], WireEvent::Frame(Frame::Member(listening)));
    assert!(!reported(&rig));
    assert_eq!(rig.room.status().members[1].name.as_str(), "p2");
}
