use std::assert_matches;

use super::*;

fn reset(code: ResetCode) -> StreamFrame {
    StreamFrame::Reset(code)
}

#[test]
fn the_host_maps_ids_between_two_friends() {
    let (mut rig, _, bob) = Rig::serving();
    let carol = rig.friend(3);
    rig.outputs.clear();
    rig.stream(bob, 41, open("10.77.0.2:9", "10.77.0.3:80"));
    let [Frame::Stream(StreamId(2), StreamFrame::Open(opened))] = rig.frames(carol)[..] else {
        panic!()
    };
    assert_eq!(opened.source, at("10.77.0.2:9"));
    rig.stream(carol, 2, ACCEPT);
    rig.stream(carol, 2, data(3));
    assert_eq!(rig.frames(bob)[1], Frame::Stream(StreamId(41), data(3)));
}

#[test]
fn opens_are_refused_with_their_reason() {
    let (mut rig, server, friend) = Rig::serving();
    rig.listen(server, "127.0.0.1:81");
    rig.admit(3, "not yet connected").unwrap();
    for (id, to, code) in [
        (1, "10.77.0.1:79", ResetCode::Refused),
        (3, "10.77.0.1:81", ResetCode::Refused),
        (5, "10.77.0.3:80", ResetCode::Unreachable),
        (7, "10.77.0.4:80", ResetCode::Unreachable),
    ] {
        rig.stream(friend, id, open("10.77.0.2:9", to));
        assert_eq!(rig.stream_frames(friend), [reset(code)], "{to}");
    }
    assert_eq!(rig.frames(server), []);
}

#[test]
fn a_friend_hears_why_its_game_cannot_connect() {
    let (mut rig, host) = Rig::joined();
    let game = rig.process();
    rig.bind(game, Transport::Tcp, "0.0.0.0:9");
    rig.stream(game, 1, open("10.77.0.2:9", "10.77.0.1:8035"));
    rig.stream(host, 1, reset(ResetCode::Refused));
    assert_eq!(rig.stream_frames(game), [reset(ResetCode::Refused)]);
    assert!(rig.noticed(Notice::ServerNotReady));

    rig.stream(game, 3, open("10.77.0.2:9", "10.77.0.1:8035"));
    rig.stream(game, 3, reset(ResetCode::TimedOut));
    assert!(rig.noticed(Notice::HostDidNotAnswer));

    rig.event(host, WireEvent::Stalled);
    rig.stream(game, 5, open("10.77.0.2:9", "10.77.0.1:8035"));
    assert_eq!(rig.stream_frames(game), [reset(ResetCode::Unreachable)]);
    assert!(rig.noticed(Notice::Reconnecting));
}

#[test]
fn unread_sockets_stay_within_the_peers_window_and_starve_nobody() {
    let (mut rig, server, friend) = Rig::serving();
    let mut totals = Vec::new();
    for id in (1..128).step_by(2) {
        let (mut sent, mut limit) = (0, u64::from(rig.dial(friend, server, id)));
        while sent < limit {
            let len = (limit - sent).min(16_384);
            sent += len;
            let bytes = vec![0; len as usize].into();
            rig.stream(friend, id, StreamFrame::Data { bytes, mark: None, starved: sent == limit });
            if let [StreamFrame::Window { limit: raised }] = rig.stream_frames(friend)[..] {
                limit = raised;
            }
        }
        totals.push(sent);
    }
    assert_eq!(totals[0], 256 * 1024);
    assert!(totals.iter().all(|total| (4096..=256 * 1024).contains(total)), "{totals:?}");
    assert!(totals.iter().sum::<u64>() <= 1024 * 1024);

    rig.stream(server, 128, StreamFrame::Window { limit: (1 << 18) + 2048 });
    assert_matches!(rig.stream_frames(friend)[..], [StreamFrame::Window { .. }]);
    rig.stream(friend, 129, open("10.77.0.2:9", "10.77.0.1:80"));
    assert_eq!(rig.stream_frames(friend), [reset(ResetCode::TooManyStreams)]);
}

#[test]
fn a_finished_stream_gives_back_its_id_and_its_window() {
    let (mut rig, server, friend) = Rig::serving();
    for round in 0..200 {
        rig.stream(friend, 1, open("10.77.0.2:9", "10.77.0.1:80"));
        rig.stream(server, 2 + 2 * round, ACCEPT);
        rig.stream(friend, 1, reset(ResetCode::Closed));
        rig.stream(server, 2 + 2 * round, reset(ResetCode::Closed));
        let accepted = StreamFrame::OpenOk { source_port: 9, credit: 16_384 };
        assert_eq!(rig.stream_frames(friend), [accepted, reset(ResetCode::Closed)]);
    }
}

#[test]
fn a_small_message_passes_a_bulk_stream_on_a_busy_link() {
    let (mut rig, server, friend) = Rig::serving();
    rig.dial(friend, server, 1);
    rig.dial(friend, server, 3);
    (0..16).for_each(|_| rig.stream(server, 2, data(16_384)));
    rig.stream(server, 4, data(5));
    assert_eq!(rig.frames(friend).len(), 4);
    rig.event(friend, WireEvent::Drained(32_768));
    assert_eq!(rig.frames(friend)[1], Frame::Stream(StreamId(3), data(5)));
}

#[test]
fn a_full_window_holds_back_bulk_but_not_a_small_message() {
    let (mut rig, server, friend) = Rig::serving();
    rig.dial(friend, server, 1);
    rig.dial(friend, server, 3);
    rig.event(friend, WireEvent::Window(16_384));
    (0..4).for_each(|_| rig.stream(server, 2, data(16_384)));
    rig.stream(server, 4, data(5));
    let sizes: Vec<_> = rig.frames(friend).iter().map(Frame::weight).collect();
    assert_eq!(sizes, [&[2048; 8][..], &[64]].concat());
}

#[test]
fn bytes_outlive_the_process_that_sent_them() {
    let (mut rig, server, friend) = Rig::serving();
    rig.dial(friend, server, 1);
    (0..8).for_each(|_| rig.stream(server, 2, data(16_384)));
    rig.event(server, WireEvent::Closed(Ending::Lost));
    rig.event(friend, WireEvent::Drained(65_536));
    let mut expected = vec![data(16_384); 8];
    expected.push(reset(ResetCode::Aborted));
    assert_eq!(rig.stream_frames(friend), expected);
}

#[test]
fn a_sender_stuck_on_a_closed_socket_is_reset() {
    let (mut rig, server, friend) = Rig::serving();
    let credit = rig.dial(friend, server, 1);
    (0..8).for_each(|_| rig.stream(server, 2, data(16_384)));
    rig.stream(server, 2, StreamFrame::Fin { length: 8 * 16_384 });
    rig.stream(server, 2, reset(ResetCode::Closed));
    rig.frames(friend);
    rig.stream(friend, 1, data(credit as usize));
    assert_eq!(rig.stream_frames(friend), [reset(ResetCode::Aborted)]);
}

#[test]
fn a_lost_link_resets_its_streams() {
    let (mut rig, server, friend) = Rig::serving();
    rig.dial(friend, server, 1);
    rig.event(friend, WireEvent::Stalled);
    assert_eq!(rig.frames(server), []);
    rig.event(friend, WireEvent::Closed(Ending::Lost));
    assert_eq!(rig.stream_frames(server), [reset(ResetCode::Aborted)]);
}

#[test]
fn closing_the_room_forwards_a_fin_only_from_the_program_and_after_every_byte() {
    let (fin, aborted) = (StreamFrame::Fin { length: 5 * 16_384 }, reset(ResetCode::Aborted));
    let close = vec![fin.clone(), reset(ResetCode::Closed)];
    for (program_frames, is_drained, expected) in [
        (vec![], true, vec![data(16_384), aborted.clone()]),
        (vec![fin.clone()], true, vec![data(16_384), fin.clone(), aborted]),
        (close.clone(), true, [&[data(16_384)], &close[..]].concat()),
        (close, false, vec![]),
        (vec![], false, vec![]),
    ] {
        let (mut rig, server, friend) = Rig::serving();
        rig.dial(friend, server, 1);
        (0..5).for_each(|_| rig.stream(server, 2, data(16_384)));
        program_frames.into_iter().for_each(|frame| rig.stream(server, 2, frame));
        rig.frames(friend);
        rig.room.leave(rig.now);
        assert_eq!(rig.room.status().phase, Phase::Closed);
        if is_drained {
            rig.event(friend, WireEvent::Drained(65_536));
        } else {
            rig.skip_to_deadline();
        }
        assert_eq!(rig.stream_frames(friend), expected);
        assert!(rig.outputs.contains(&Output::Close(friend, Goodbye::RoomClosed)));
        assert!(rig.noticed(Notice::Ended(Ending::Goodbye(Goodbye::RoomClosed))));
    }
}

#[test]
fn closing_the_room_resets_an_upload_to_the_hosts_own_program() {
    let (mut rig, server, friend) = Rig::serving();
    rig.dial(friend, server, 1);
    rig.stream(friend, 1, data(100));
    rig.room.leave(rig.now);
    assert_eq!(rig.stream_frames(server), [data(100), reset(ResetCode::Aborted)]);
}
