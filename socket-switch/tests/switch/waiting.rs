use vln_protocol::ResetCode;

use super::*;

fn poll(socket: SocketId, timeout: Option<Duration>) -> Request {
    Request::Poll { interests: vec![(socket, Readiness::READ)], timeout }
}

fn notified(rig: &mut Rig) -> Vec<Events> {
    let events = std::iter::from_fn(|| rig.switch.poll_event());
    events
        .map(|e| if let Event::Notified(_, happened) = e { happened.events } else { panic!() })
        .collect()
}

#[test]
fn a_parked_call_is_silent_until_it_can_finish() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 9);
    assert_eq!(rig.on(socket, receive(1)), None);
    assert_eq!(rig.on(socket, receive(9)), None);
    rig.stream(StreamFrame::Window { limit: 99 });
    assert_eq!((rig.completed(), rig.switch.poll_timeout()), (None, None));
    rig.stream(data("abc"));
    assert_eq!((rig.completed(), rig.completed()), (got("a"), got("bc")));
}

#[test]
fn polls_and_receives_honour_their_timeouts() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 9);
    assert_eq!(rig.submit(poll(socket, Some(Duration::from_secs(2)))), None);
    rig.on(socket, Operation::Set(Setting::ReceiveTimeout, 500));
    assert_eq!(rig.on(socket, receive(1)), None);
    rig.skip_to_deadline();
    assert_eq!((rig.now.as_millis(), rig.completed()), (500, Some(Err(Error::TimedOut))));
    rig.skip_to_deadline();
    let nothing = Reply::Ready(vec![Readiness::empty()]);
    assert_eq!((rig.now.as_millis(), rig.completed()), (2000, Some(Ok(nothing))));
}

#[test]
fn closing_a_socket_wakes_its_waiters() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 9);
    rig.on(socket, receive(1));
    rig.submit(poll(socket, None));
    assert_eq!(rig.on(socket, Operation::Close), DONE);
    assert_eq!(rig.completed(), Some(Err(Error::Interrupted)));
    assert_eq!(rig.completed(), Some(Ok(Reply::Ready(vec![Readiness::CLOSED]))));
}

#[test]
fn exit_cancels_waiters_and_resets_open_streams() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 9);
    let listener = rig.bound(Kind::Tcp, "0.0.0.0:80");
    rig.on(listener, Operation::Listen { backlog: 1 });
    rig.on(listener, Operation::Accept);
    rig.on(socket, receive(1));
    rig.submit(poll(socket, Some(Duration::from_secs(1))));
    rig.switch.exit(rig.now);
    assert_eq!(
        std::iter::from_fn(|| rig.completed()).collect::<Vec<_>>(),
        vec![Err(Error::Interrupted); 3]
    );
    assert_eq!(rig.stream_frames(), [StreamFrame::Reset(ResetCode::Aborted)]);
    assert_eq!(rig.switch.poll_timeout(), None);
}

#[test]
fn losing_the_member_resets_streams_and_fails_new_work() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 9);
    let other = rig.open(Kind::Tcp);
    rig.on(other, Operation::Bind(at("0.0.0.0:1")));
    rig.on(socket, receive(1));
    rig.switch.handle_detached(rig.now);
    assert_eq!(rig.completed(), Some(Err(Error::NetworkDown)));
    assert_eq!(rig.completed(), Some(Err(Error::Reset)));
    assert_eq!(rig.on(other, Operation::Connect(at("10.77.0.1:1"))), Some(Err(Error::Unreachable)));
}

#[test]
fn a_posted_read_is_rearmed_by_receiving() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 1);
    rig.on(socket, Operation::Subscribe(Events::all(), Style::Post));
    assert_eq!(notified(&mut rig), [Events::WRITE]);
    rig.stream(data("a"));
    rig.stream(data("b"));
    assert_eq!(notified(&mut rig), [Events::READ]);
    rig.on(socket, receive(1));
    assert_eq!(notified(&mut rig), [Events::READ]);
    rig.on(socket, receive(1));
    rig.stream(StreamFrame::Window { limit: 2 });
    assert_eq!(notified(&mut rig), []);
    rig.on(socket, send("abc"));
    rig.stream(StreamFrame::Window { limit: 9 });
    rig.stream(StreamFrame::Fin { length: 2 });
    assert_eq!(notified(&mut rig), [Events::WRITE, Events::CLOSE]);
}

#[test]
fn signalled_events_pile_up_until_taken() {
    let (mut rig, socket) = Rig::connected(Kind::Tcp, 1);
    rig.stream(data("a"));
    rig.on(socket, Operation::Subscribe(Events::READ | Events::CONNECT, Style::Signal));
    assert_eq!(notified(&mut rig).len(), 1);
    for events in [Events::READ | Events::CONNECT, Events::empty()] {
        let happened = Happened { events, ..Happened::default() };
        assert_eq!(rig.on(socket, Operation::TakeEvents), Some(Ok(Reply::Happened(happened))));
    }
    assert_eq!(rig.on(socket, Operation::Set(Setting::NonBlocking, 0)), Some(Err(Error::Invalid)));
}
