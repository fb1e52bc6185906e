use std::assert_matches;

use vln_protocol::{Mark, ResetCode};

use super::*;

#[test]
fn reads_are_partial_and_peeks_span_arrivals() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 9);
    rig.stream(data("ab"));
    rig.stream(data("cd"));
    let peek = Operation::Receive(Receive { max: 3, peek: true, ..Receive::default() });
    assert_eq!(rig.on(socket, peek), got("abc"));
    assert_eq!(rig.describe(socket).available, 4);
    assert_eq!(rig.on(socket, receive(1)), got("a"));
    assert_eq!(rig.readiness(socket), Readiness::READ | Readiness::WRITE);
    assert_eq!(rig.on(socket, receive(9)), got("bcd"));
    assert_eq!(rig.frames(), [], "small reads stay in the process");
}

#[test]
fn a_blocking_send_takes_all_of_its_bytes_within_its_credit() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 20_000);
    let sizes = |rig: &mut Rig| rig.frames().iter().map(Frame::weight).collect::<Vec<_>>();
    assert_eq!(rig.on(socket, send(vec![7; 30_000])), None);
    assert_eq!(sizes(&mut rig), [16_384, 3_616]);
    rig.stream(StreamFrame::Window { limit: 25_000 });
    assert_eq!((sizes(&mut rig), rig.completed()), (vec![5_000], None));
    rig.stream(StreamFrame::Window { limit: 99_000 });
    assert_eq!((sizes(&mut rig), rig.completed()), (vec![5_000], Some(Ok(Reply::Sent(30_000)))));
}

#[test]
fn a_non_blocking_send_reports_exactly_what_it_took() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 3);
    rig.on(socket, Operation::Set(Setting::NonBlocking, 1));
    assert_eq!(rig.on(socket, send("abcde")), Some(Ok(Reply::Sent(3))));
    assert_eq!(rig.on(socket, send("de")), Some(Err(Error::WouldBlock)));
    assert_eq!(rig.on(socket, receive(1)), Some(Err(Error::WouldBlock)));
    assert_eq!(
        (rig.stream_frames(), rig.readiness(socket)),
        (vec![data("abc")], Readiness::empty())
    );
}

#[test]
fn a_socket_is_writable_only_with_room_for_a_fair_send() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 4000);
    rig.on(socket, send(vec![0; 3000]));
    assert_eq!(rig.readiness(socket), Readiness::WRITE);
    rig.on(socket, send("x"));
    assert_eq!(rig.readiness(socket), Readiness::empty());
}

#[test]
fn reading_returns_credit() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 0);
    rig.stream(StreamFrame::Data { bytes: vec![0; 4000].into(), mark: None, starved: false });
    assert_eq!(rig.frames(), []);
    rig.on(socket, receive(3000));
    assert_eq!(rig.stream_frames(), [StreamFrame::Window { limit: 3000 + 256 * 1024 }]);
}

#[test]
fn the_end_of_a_stream_differs_from_a_reset() {
    for fin in [true, false] {
        let (mut rig, socket) = Rig::connected(Kind::Tcp, 9);
        rig.stream(data("last"));
        if fin {
            rig.stream(StreamFrame::Fin { length: 4 });
        }
        rig.stream(StreamFrame::Reset(ResetCode::Aborted));
        assert_eq!(rig.frames(), [], "the answer waits until the bytes are read");
        assert_eq!(rig.on(socket, receive(9)), got("last"));
        assert_eq!(
            rig.on(socket, send("x")),
            Some(if fin { Ok(Reply::Sent(1)) } else { Err(Error::Reset) })
        );
        assert_eq!(rig.on(socket, send("x")), Some(Err(Error::Reset)));
        assert_eq!(rig.on(socket, receive(9)), if fin { got("") } else { Some(Err(Error::Reset)) });
        rig.on(socket, Operation::Close);
        assert_eq!(rig.stream_frames(), [StreamFrame::Reset(ResetCode::Closed)]);
    }
}

#[test]
fn a_half_closed_stream_still_receives() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 9);
    rig.on(socket, send("ab"));
    rig.on(socket, Operation::Shutdown { receive: false, send: true });
    assert_eq!(rig.on(socket, send("c")), Some(Err(Error::ShutDown)));
    rig.stream(data("reply"));
    assert_eq!(rig.on(socket, receive(9)), got("reply"));
    rig.on(socket, Operation::Close);
    let closed = StreamFrame::Reset(ResetCode::Closed);
    assert_eq!(rig.stream_frames(), [data("ab"), StreamFrame::Fin { length: 2 }, closed]);
}

#[test]
fn closing_aborts_on_unread_bytes_or_a_zero_linger() {
    for unread in [true, false] {
        let (mut rig, socket) = Rig::connected(Kind::Tcp, 9);
        if unread {
            rig.stream(data("x"));
        } else {
            rig.on(socket, Operation::Set(Setting::Linger, 1));
        }
        rig.on(socket, Operation::Close);
        assert_eq!(rig.stream_frames(), [StreamFrame::Reset(ResetCode::Aborted)]);
    }
}

#[test]
fn a_filling_receive_keeps_what_it_has_when_the_stream_breaks() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 9);
    let fill = Operation::Receive(Receive { max: 4, fill: true, ..Receive::default() });
    assert_eq!(rig.on(socket, fill.clone()), None);
    rig.stream(data("ab"));
    rig.stream(data("cde"));
    assert_eq!(rig.completed(), got("abcd"));
    assert_eq!(rig.on(socket, fill), None);
    rig.stream(StreamFrame::Reset(ResetCode::Aborted));
    assert_eq!(rig.completed(), got("e"));
}

#[test]
fn an_urgent_byte_leaves_the_stream() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 9);
    rig.stream(StreamFrame::Data { bytes: "ab!".into(), mark: Some(Mark::Urgent), starved: false });
    assert!(rig.readiness(socket).contains(Readiness::URGENT));
    assert_eq!(rig.on(socket, receive(9)), got("ab"));
    let urgent = Operation::Receive(Receive { max: 9, urgent: true, ..Receive::default() });
    assert_eq!(rig.on(socket, urgent), got("!"));
}

#[test]
fn spx_messages_keep_their_boundaries() {
    let (mut rig, socket) = Rig::connected(Kind::SpxMessages, 9);
    let end = |bytes: &'static str| StreamFrame::Data {
        bytes: bytes.into(),
        mark: Some(Mark::End),
        starved: false,
    };
    rig.on(socket, send("out"));
    assert_eq!(rig.stream_frames(), [end("out")]);
    rig.stream(data("a"));
    assert_eq!(rig.on(socket, receive(9)), None);
    rig.stream(end("b"));
    rig.stream(end("c"));
    assert_eq!((rig.completed(), rig.on(socket, receive(9))), (got("ab"), got("c")));

    rig.stream(StreamFrame::Data { bytes: vec![0; 4096].into(), mark: None, starved: true });
    assert_eq!(rig.on(socket, receive(9999)), None);
    assert_matches!(rig.stream_frames()[..], [StreamFrame::Window { .. }]);
    rig.stream(end("z"));
    assert_matches!(rig.completed(), Some(Ok(Reply::Received(got))) if got.bytes.len() == 4097);
}

#[test]
fn an_ending_never_passes_off_part_of_a_waiting_send_as_the_whole() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 2);
    assert_eq!(rig.on(socket, send("abcd")), None);
    assert_eq!(rig.on(socket, Operation::Shutdown { receive: false, send: true }), DONE);
    rig.stream(StreamFrame::Window { limit: 9 });
    assert_eq!(rig.stream_frames(), [data("ab"), data("cd"), StreamFrame::Fin { length: 4 }]);

    let (mut rig, socket) = Rig::connected(Kind::Tcp, 2);
    assert_eq!(rig.on(socket, send("abcd")), None);
    rig.on(socket, Operation::Close);
    assert_eq!(rig.stream_frames(), [data("ab"), StreamFrame::Reset(ResetCode::Aborted)]);
}

#[test]
fn a_game_that_only_sends_learns_that_the_other_side_has_closed() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 4);
    for frame in
        [data("bye"), StreamFrame::Fin { length: 3 }, StreamFrame::Reset(ResetCode::Closed)]
    {
        rig.stream(frame);
    }
    let answers = [(); 3].map(|()| rig.on(socket, send("ab")).unwrap());
    assert_eq!(answers, [Ok(Reply::Sent(2)), Ok(Reply::Sent(2)), Err(Error::Reset)]);
}

#[test]
fn subscribing_to_a_full_socket_brings_the_news_of_room() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 4);
    rig.on(socket, send("abcd"));
    rig.on(socket, Operation::Subscribe(Events::WRITE, Style::Post));
    assert_eq!(rig.switch.poll_event(), None);
    rig.stream(StreamFrame::Window { limit: 9 });
    let happened = Happened { events: Events::WRITE, ..Happened::default() };
    assert_eq!(rig.switch.poll_event(), Some(Event::Notified(socket, happened)));
}
