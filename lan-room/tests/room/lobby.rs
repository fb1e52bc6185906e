use std::assert_matches;

use super::*;

fn states(rig: &Rig) -> Vec<(String, RequestState)> {
    rig.room
        .status()
        .requests
        .into_iter()
        .map(|request| (request.name.to_string(), request.state))
        .collect()
}

fn decide(rig: &mut Rig, name: &str, accept: bool) -> bool {
    rig.room.decide(rig.now, &name.parse().unwrap(), accept).is_ok()
}

#[test]
fn a_request_goes_through_every_state() {
    use RequestState::*;
    let mut rig = Rig::host(Rules { approval: true, ..Rules::default() });
    assert_eq!(
        [2, 3].map(|player| rig.admit(player, "Bob")),
        [Err(Refusal::Pending), Err(Refusal::Pending)]
    );
    assert_eq!(states(&rig), [("Bob".into(), Pending), ("Bob-2".into(), Pending)]);
    assert!(
        decide(&mut rig, "bob", true)
            && decide(&mut rig, "bob-2", false)
            && !decide(&mut rig, "bob-2", true)
    );

    assert_eq!(rig.admit(3, "Bob"), Err(Refusal::Rejected));
    let admission = rig.admit(2, "Bob").unwrap();
    assert_eq!(
        admission.address.to_string(),
        "10.77.0.2",
        "nobody who only waited took an address"
    );
    assert_eq!(states(&rig), [("Bob-2".into(), Rejected), ("Bob".into(), Admitted)]);
    rig.connect(admission.link);
    assert!(rig.admit(2, "Bob").is_ok(), "a member comes back without asking");

    rig.room.remove(rig.now, &admission.name, false).unwrap();
    assert_eq!(states(&rig)[0], ("Bob".into(), Removed));
    assert_eq!(rig.admit(2, "Bob"), Err(Refusal::Pending));
    rig.skip_to_deadline();
    assert_eq!(states(&rig), []);
}

#[test]
fn a_player_who_has_gone_can_be_banned_and_an_approval_withdrawn() {
    let mut rig = Rig::host(Rules { approval: true, ..Rules::default() });
    let player = vln_protocol::PlayerId([2; 16]);
    rig.room.approve(player, true);
    let name = rig.admit(2, "Bob").unwrap().name;
    assert_eq!(
        [false, true].map(|ban| rig.room.remove(rig.now, &name, ban)),
        [Ok(player), Ok(player)]
    );
    assert_eq!(rig.admit(2, "Bob"), Err(Refusal::Banned));
    for approved in [true, false] {
        rig.room.approve(vln_protocol::PlayerId([3; 16]), approved);
    }
    assert_eq!(rig.admit(3, "Carol"), Err(Refusal::Pending));
}

#[test]
fn the_switch_leaves_those_who_wait_and_the_queue_has_a_limit() {
    let mut rig = Rig::host(Rules { approval: true, ..Rules::default() });
    (0..32).for_each(|player| assert_eq!(rig.admit(player, "x"), Err(Refusal::Pending)));
    assert_eq!(rig.admit(32, "x"), Err(Refusal::Busy));
    rig.room.set_approval(false);
    assert_eq!(rig.admit(0, "x"), Err(Refusal::Pending));
    assert!(rig.admit(32, "x").is_ok());
}

#[test]
fn on_an_open_network_nothing_is_forwarded_and_a_peer_keeps_its_address() {
    let mut rig = Rig::new(Room::open([10, 77, 5, 5].into(), "Alice".parse().unwrap()));
    let meet = |rig: &mut Rig, player, last, dialled| {
        let met = rig.room.meet(
            rig.now,
            PlayerId([player; 16]),
            "x".parse().unwrap(),
            [10, 77, 9, last].into(),
            dialled,
        );
        met.map(|admission| admission.link).inspect(|link| rig.connect(*link))
    };
    assert_eq!(meet(&mut rig, 2, 2, false), Err(Refusal::Pending));
    assert!(rig.room.move_to([10, 77, 6, 6].into()));
    let (bob, carol) = (meet(&mut rig, 2, 2, true).unwrap(), meet(&mut rig, 3, 3, true).unwrap());
    assert_eq!([2, 255].map(|last| meet(&mut rig, 4, last, true)), [Err(Refusal::AddressTaken); 2]);
    assert!(!rig.room.move_to([10, 77, 7, 7].into()));

    let (source, destination) = (at("10.77.9.2:5"), at("10.77.255.255:5"));
    let broadcast = Datagram {
        transport: Transport::Udp,
        packet_type: 0,
        source,
        destination,
        bytes: "x".into(),
    };
    rig.event(bob, WireEvent::Frame(Frame::Datagram(broadcast)));
    rig.stream(bob, 2, open("10.77.9.2:9", "10.77.9.3:80"));
    assert_eq!(rig.violation(bob), Some(Violation::Destination));
    assert_matches!(
        &rig.frames(carol)[..],
        [Frame::Member(only)] if only.name.as_str() == "Alice"
    );
}

#[test]
fn a_friend_outlives_its_link_and_takes_a_new_one() {
    let (mut rig, link) = Rig::joined();
    let mut host = Rig::host(Rules::default());
    let at_host = host.friend(2);
    host.frames(at_host).into_iter().for_each(|frame| rig.event(link, WireEvent::Frame(frame)));
    let game = rig.process();
    rig.event(link, WireEvent::Closed(Ending::Lost));
    assert!(rig.noticed(Notice::Lost) && rig.room.has_link(game));

    let link = rig.room.reconnect(rig.now).unwrap();
    rig.connect(link);
    rig.bind(game, Transport::Tcp, "0.0.0.0:9");
    rig.stream(game, 1, open("10.77.0.2:9", "10.77.0.1:80"));
    assert_matches!(rig.stream_frames(link)[..], [StreamFrame::Open(_)]);
}
