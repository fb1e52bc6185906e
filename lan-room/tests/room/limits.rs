use super::*;

#[test]
fn a_member_takes_64_processes() {
    let mut rig = Rig::host(Rules::default());
    let links: Vec<_> = (0..64).map(|_| rig.process()).collect();
    assert!(rig.room.attach_process().is_none());
    rig.event(links[0], WireEvent::Closed(Ending::Lost));
    assert!(rig.room.attach_process().is_some());
}

#[test]
fn a_room_holds_16_members_and_the_open_network_64() {
    let mut rig = Rig::host(Rules::default());
    (2..=16).for_each(|player| assert!(rig.admit(player, "x").is_ok()));
    assert_eq!(rig.admit(17, "x"), Err(Refusal::Full));

    let mut room = Room::open([10, 77, 9, 1].into(), "Alice".parse().unwrap());
    let mut meet = |player| {
        let (name, address) = ("x".parse().unwrap(), [10, 77, 9, player].into());
        room.meet(Duration::ZERO, PlayerId([player; 16]), name, address, true).err()
    };
    (2..=64).for_each(|player| assert_eq!(meet(player), None));
    assert_eq!(meet(65), Some(Refusal::Full));
}

#[test]
fn a_friend_sends_50_000_datagrams_a_second() {
    let mut rig = Rig::host(Rules::default());
    let (bob, carol) = (rig.friend(2), rig.friend(3));
    let frame = Frame::Datagram(Datagram {
        transport: Transport::Udp,
        packet_type: 0,
        source: at("10.77.0.2:5"),
        destination: at("10.77.0.3:5"),
        bytes: "x".into(),
    });
    for (sent, passed) in [(50_001, 50_000), (51, 50)] {
        (0..sent).for_each(|_| rig.event(bob, WireEvent::Frame(frame.clone())));
        assert_eq!(rig.frames(carol).iter().filter(|heard| **heard == frame).count(), passed);
        rig.now += Duration::from_millis(1);
    }
}

#[test]
fn the_window_of_a_stream_that_is_read_stops_at_672_kib() {
    let (mut rig, server, friend) = Rig::serving();
    rig.stream(friend, 1, open("10.77.0.2:9", "10.77.0.1:80"));
    // The server takes a whole window at once, so the router holds no credit back for a lump.
    rig.stream(server, 2, StreamFrame::OpenOk { source_port: 9, credit: 1 << 20 });
    let (mut sent, mut read, mut limit) = (0, 0, 16_384);
    for is_read in [[true; 12].as_slice(), &[false]].concat() {
        let end = limit;
        while sent < end {
            let len = (end - sent).min(16_384);
            sent += len;
            let bytes = vec![0; len as usize].into();
            rig.stream(friend, 1, StreamFrame::Data { bytes, mark: None, starved: sent == end });
        }
        if is_read {
            read = sent;
            rig.stream(server, 2, StreamFrame::Window { limit: read + (1 << 20) });
        }
        let taken = rig.frames(server).iter().map(Frame::weight).sum();
        rig.event(server, WireEvent::Drained(taken));
        if let Some(StreamFrame::Window { limit: raised }) = rig.stream_frames(friend).pop() {
            limit = raised;
        }
    }
    assert_eq!((sent - read, limit), (672 * 1024, sent));
    rig.stream(friend, 1, data(1));
    assert_eq!(rig.violation(friend), Some(Violation::Credit));
}
