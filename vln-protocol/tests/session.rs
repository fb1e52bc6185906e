//! Two sessions back to back, and the codec actor between mocks.

use std::time::Duration;

use actix::Actor;
use bytes::Bytes;
use vln_protocol::actor::{CodecActor, FromWire, Probe};
use vln_protocol::*;

const NOW: Duration = Duration::ZERO;
const HOST: Seat =
    Seat { player: PlayerId([1; 16]), address: std::net::Ipv4Addr::new(10, 77, 0, 1) };
const FRIEND: Seat =
    Seat { player: PlayerId([2; 16]), address: std::net::Ipv4Addr::new(10, 77, 0, 2) };
const AT_HOST: Terms = Terms { room: RoomId([7; 16]), epoch: 3, local: HOST, remote: FRIEND };
const AT_FRIEND: Terms = Terms { local: FRIEND, remote: HOST, ..AT_HOST };

fn transmits(session: &mut Session) -> Vec<(Channel, Bytes)> {
    std::iter::from_fn(|| session.poll_transmit()).collect()
}

fn deliver(
    to: &mut Session,
    now: Duration,
    all: Vec<(Channel, Bytes)>,
) -> Result<Vec<Frame>, LinkError> {
    all.into_iter().try_for_each(|(channel, bytes)| to.receive(now, channel, bytes))?;
    let frame = |event| if let SessionEvent::Frame(frame) = event { Some(frame) } else { None };
    Ok(std::iter::from_fn(|| to.poll_event()).filter_map(frame).collect())
}

fn established() -> (Session, Session) {
    let mut host = Session::new(AT_HOST, Features::ALL);
    let mut friend = Session::new(AT_FRIEND, Features::ALL);
    deliver(&mut host, NOW, transmits(&mut friend)).unwrap();
    deliver(&mut friend, NOW, transmits(&mut host)).unwrap();
    (host, friend)
}

fn hello(edit: impl FnOnce(&mut Hello)) -> Bytes {
    let bytes = Session::new(AT_FRIEND, Features::ALL).poll_transmit().unwrap().1;
    let Ok((_, Frame::Hello(mut hello))) = wire::decode(bytes, 999) else { panic!() };
    edit(&mut hello);
    wire::encode(&Frame::Hello(hello), 0)
}

fn datagram(len: usize) -> Frame {
    Frame::Datagram(Datagram {
        transport: Transport::Udp,
        packet_type: 0,
        source: "10.77.0.2:1".parse().unwrap(),
        destination: "10.77.0.1:2".parse().unwrap(),
        bytes: (0..len).map(|i| (i % 251) as u8).collect(),
    })
}

#[test]
fn a_hello_that_contradicts_signaling_is_refused() {
    let refusal = |edit: fn(&mut Hello)| {
        Session::new(AT_HOST, Features::ALL)
            .receive(NOW, Channel::Reliable, hello(edit))
            .unwrap_err()
    };
    assert_eq!(refusal(|h| h.room = RoomId([8; 16])), Mismatch::Room.into());
    assert_eq!(refusal(|h| h.epoch = 2), Mismatch::Epoch.into());
    assert_eq!(refusal(|h| h.address = [10, 77, 0, 3].into()), Mismatch::Address.into());
    assert_eq!(refusal(|h| h.your_address = [10, 77, 0, 3].into()), Mismatch::Address.into());
    assert_eq!(refusal(|h| h.player = PlayerId([9; 16])), Mismatch::Player.into());
    assert_eq!(
        refusal(|h| (h.oldest_version, h.newest_version) = (2, 4)),
        LinkError::Incompatible { oldest: 2, newest: 4 }
    );
}

#[test]
fn a_newer_peer_is_met_on_common_ground() {
    let mut host = Session::new(AT_HOST, Features::ALL);
    let mut newer = hello(|h| {
        (h.newest_version, h.features, h.max_payload, h.max_streams) = (9, Features(!6), 4096, 999);
    })
    .to_vec();
    newer.extend([1, 2, 3]);
    newer[15] += 3;
    host.receive(NOW, Channel::Reliable, newer.into()).unwrap();
    let agreed = Agreement { features: Features::DATAGRAMS, max_payload: 4096, max_streams: 64 };
    assert_eq!(host.poll_event(), Some(SessionEvent::Established(agreed)));

    let data = StreamFrame::Data { bytes: vec![0; 4097].into(), mark: None, starved: false };
    let oversize = wire::encode(&Frame::Stream(StreamId(1), data), 1);
    assert_eq!(
        host.receive(NOW, Channel::Reliable, oversize),
        Err(Malformed::TooLarge { declared: 4097, limit: 4096 }.into())
    );
}

#[test]
fn a_reused_or_skipped_counter_is_fatal() {
    for got in [0, 2] {
        let ping = wire::encode(&Frame::Ping(0), got);
        let result = established().0.receive(NOW, Channel::Reliable, ping);
        assert_eq!(result, Err(LinkError::Counter { expected: 1, got }));
    }
}

#[test]
fn frames_out_of_place_are_fatal() {
    let before_hello = wire::encode(&Frame::Ping(0), 0);
    let result = Session::new(AT_HOST, Features::ALL).receive(NOW, Channel::Reliable, before_hello);
    assert_eq!(result, Err(LinkError::OutOfPlace));
    for (channel, frame) in [
        (Channel::Reliable, Frame::Control(local::Control::Echo(1))),
        (Channel::Reliable, datagram(1)),
        (Channel::Unordered, Frame::Ping(0)),
    ] {
        let result = established().0.receive(NOW, channel, wire::encode(&frame, 1));
        assert_eq!(result, Err(LinkError::OutOfPlace));
    }
}

#[test]
fn datagrams_survive_reordering_and_arrive_once() {
    let (mut host, mut friend) = established();
    for len in [0, 1, 1100, 1101, 2200, 65_507] {
        friend.send(NOW, &datagram(len)).unwrap();
        let mut pieces = transmits(&mut friend);
        assert!(pieces.iter().all(|(on, bytes)| *on == Channel::Unordered && bytes.len() <= 1160));
        pieces.reverse();
        pieces.extend(pieces.clone());
        assert_eq!(deliver(&mut host, NOW, pieces), Ok(vec![datagram(len)]));
    }
}

#[test]
fn a_datagram_that_sat_in_a_queue_is_dropped() {
    let (mut host, mut friend) = established();
    let mut arrives = |sent_ms: u64, delay_ms: u64| {
        friend.send(Duration::from_millis(sent_ms), &datagram(1)).unwrap();
        let on_hosts_clock = Duration::from_millis(3_600_000 + sent_ms + delay_ms);
        !deliver(&mut host, on_hosts_clock, transmits(&mut friend)).unwrap().is_empty()
    };
    assert!(arrives(0, 20) && arrives(100, 900));
    assert!(!arrives(200, 1500));
    assert!(arrives(2000, 20));
}

#[test]
fn a_datagram_may_overtake_hello() {
    let mut host = Session::new(AT_HOST, Features::ALL);
    let mut friend = Session::new(AT_FRIEND, Features::ALL);
    deliver(&mut friend, NOW, transmits(&mut host)).unwrap();
    friend.send(NOW, &datagram(5)).unwrap();
    let reversed = transmits(&mut friend).into_iter().rev().collect();
    assert_eq!(deliver(&mut host, NOW, reversed), Ok(vec![datagram(5)]));
}

#[test]
fn a_spare_copy_that_comes_first_replaces_the_original() {
    let (mut host, mut friend) = established();
    (1..=3).for_each(|token| friend.send(NOW, &Frame::Ping(token)).unwrap());
    let originals = transmits(&mut friend);
    let copies = [&originals[0].1[..], &originals[1].1].concat();
    friend.send(NOW, &Frame::Spare(copies.into())).unwrap();
    let early = deliver(&mut host, NOW, transmits(&mut friend));
    assert_eq!(early, Ok(vec![Frame::Ping(1), Frame::Ping(2)]));
    assert_eq!(deliver(&mut host, NOW, originals), Ok(vec![Frame::Ping(3)]));
}

#[test]
fn a_new_connection_repeats_exactly_what_was_not_acknowledged() {
    let (mut host, mut friend) = established();
    friend.send(NOW, &Frame::Ping(1)).unwrap();
    deliver(&mut host, NOW, transmits(&mut friend)).unwrap();
    deliver(&mut friend, NOW, transmits(&mut host)).unwrap();
    (2..=4).for_each(|token| friend.send(NOW, &Frame::Pong(token)).unwrap());
    let before_the_outage = transmits(&mut friend)[..1].to_vec();
    assert_eq!(deliver(&mut host, NOW, before_the_outage), Ok(vec![Frame::Pong(2)]));

    host.resume().unwrap();
    friend.resume().unwrap();
    let repeated = transmits(&mut friend);
    assert_eq!(repeated.len(), 3);
    assert_eq!(deliver(&mut host, NOW, repeated), Ok(vec![Frame::Pong(3), Frame::Pong(4)]));

    host.resume().unwrap();
    let past_a_gap = host.receive(NOW, Channel::Reliable, wire::encode(&Frame::Pong(9), 6));
    assert_eq!(past_a_gap, Err(LinkError::Counter { expected: 5, got: 6 }));
}

#[test]
fn a_peer_must_acknowledge_and_only_what_was_sent() {
    let early = established().0.receive(NOW, Channel::Unordered, wire::encode(&Frame::Ack(2), 0));
    assert_eq!(early, Err(LinkError::Acknowledgement));
    let mut host = established().0;
    assert_eq!(
        (0..99_999).try_for_each(|_| host.send(NOW, &Frame::Pong(0))),
        Err(LinkError::Acknowledgement)
    );
}

#[test]
fn the_codec_answers_pings_and_closes_on_a_fault() {
    actix::System::new().block_on(async {
        let (router, mut heard) = Probe::<FromWire>::start();
        let (link, mut sent) = Probe::<ToLink>::start();
        let codec =
            CodecActor::new(Session::new(AT_HOST, Features::ALL), LinkId(4), router, link).start();
        let ping = wire::encode(&Frame::Ping(6), 1);
        codec.do_send(FromLink::Opened);
        for bytes in [hello(|_| ()), ping.clone(), ping] {
            codec.do_send(FromLink::Received(Channel::Reliable, bytes));
        }
        let mut frames = Vec::new();
        while let Some(ToLink::Send { bytes, .. }) = sent.recv().await {
            frames.push(wire::decode(bytes, 999).unwrap().1);
        }
        assert_eq!(frames[1..], [Frame::Ack(2), Frame::Pong(6), Frame::GoAway(Goodbye::Violation)]);
        assert_eq!(heard.recv().await.unwrap().event, WireEvent::Established(Agreement::FULL));
        assert_eq!(heard.recv().await.unwrap().event, WireEvent::Window(16_384));
        let fault = Ending::Fault(LinkError::Counter { expected: 2, got: 1 });
        assert_eq!(
            heard.recv().await,
            Some(FromWire { link: LinkId(4), event: WireEvent::Closed(fault) })
        );
    });
}

#[test]
fn a_paced_link_holds_back_tiny_frames_that_its_peer_is_slow_to_acknowledge() {
    let mut codec = Codec::new(established().0);
    codec.handle_link(NOW, FromLink::Paced(Some(4096)));
    let byte = StreamFrame::Data { bytes: "x".into(), mark: None, starved: false };
    let drains_at_once = |_: &usize| {
        codec.handle_router(NOW, ToWire::Send(Frame::Stream(StreamId(2), byte.clone())));
        let last = std::iter::from_fn(|| codec.poll_output()).last();
        matches!(last, Some(CodecOutput::Link(ToLink::Send { receipt: 64, .. })))
    };
    let sent = (0..100_000).take_while(drains_at_once).count();
    assert!(sent > 10_000 && !codec.is_closed(), "{sent}");
}
