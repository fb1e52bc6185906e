//! The byte vectors of `docs/protocol.md`, and what the decoder refuses.

use std::assert_matches;
use std::time::Duration;

use bytes::Bytes;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use vln_protocol::limits::MAX_PAYLOAD;
use vln_protocol::local::{Control, FrameReader, FrameWriter};
use vln_protocol::*;

fn examples() -> Vec<(&'static str, Frame)> {
    let stream = |frame| Frame::Stream(StreamId(1), frame);
    let (source, destination) =
        ("10.77.0.2:49152".parse().unwrap(), "10.77.0.1:8035".parse().unwrap());
    let hello = Hello {
        oldest_version: 1,
        newest_version: 1,
        features: Features(3),
        room: RoomId([0xaa; 16]),
        epoch: 1,
        player: PlayerId([0xbb; 16]),
        address: [10, 77, 0, 2].into(),
        your_address: [10, 77, 0, 1].into(),
        max_payload: 16384,
        max_streams: 64,
    };
    let open = Open { transport: Transport::Tcp, source, destination, credit: 4096 };
    let member = Member {
        address: [10, 77, 0, 2].into(),
        name: "Maya".parse().unwrap(),
        route: Some(Route::Direct),
        rtt: Duration::from_millis(28),
        serving: None,
        activities: vec![Activity::Listening { transport: Transport::Tcp, port: 8035 }],
        card: Card::default(),
    };
    let (build, teams) = (0xc0ffee.try_into().ok(), 4.try_into().ok());
    let card = Card { title: None, game: "Doom".parse().ok(), build, teams, ready: true };
    let with_card = Member { card, activities: Vec::new(), ..member.clone() };
    let bytes = Bytes::from("hi");
    let part = Datagram { transport: Transport::Udp, packet_type: 0, source, destination, bytes };
    vec![
        ("HELLO", Frame::Hello(hello)),
        ("OPEN", stream(StreamFrame::Open(open))),
        ("OPEN_OK", stream(StreamFrame::OpenOk { source_port: 49152, credit: 4096 })),
        ("DATA", stream(StreamFrame::Data { bytes: "hi".into(), mark: None, starved: true })),
        ("WINDOW", stream(StreamFrame::Window { limit: 8192 })),
        ("FIN", stream(StreamFrame::Fin { length: 2 })),
        ("RST", stream(StreamFrame::Reset(ResetCode::Refused))),
        ("PING", Frame::Ping(7)),
        ("ACK", Frame::Ack(7)),
        ("PONG", Frame::Pong(7)),
        ("GOAWAY", Frame::GoAway(Goodbye::RoomClosed)),
        ("MEMBER", Frame::Member(member)),
        ("CARD", Frame::Member(with_card)),
        ("PIECE", Frame::Piece(Piece { id: 5, sent_ms: 1000, total: 2, index: 0, part })),
        ("SPARE", Frame::Spare(wire::encode(&Frame::Ping(7), 1))),
    ]
}

/// The hex on the lines of the specification that start with `name`.
fn documented(name: &str) -> Bytes {
    let hex: String = include_str!("../../docs/protocol.md")
        .lines()
        .filter_map(|line| line.strip_prefix(name)?.strip_prefix("  "))
        .flat_map(str::split_whitespace)
        .collect();
    data_encoding::HEXLOWER.decode(hex.as_bytes()).unwrap().into()
}

fn altered(name: &str, at: usize, value: u8) -> Malformed {
    let mut bytes = documented(name).to_vec();
    bytes[at] = value;
    wire::decode(bytes.into(), MAX_PAYLOAD).unwrap_err()
}

#[test]
fn every_documented_vector_is_emitted_and_parsed() {
    for (name, frame) in examples() {
        assert_eq!(wire::encode(&frame, 0), documented(name), "{name}");
        assert_eq!(wire::decode(documented(name), MAX_PAYLOAD).unwrap().1, frame);
    }
}

#[test]
fn each_field_is_checked() {
    assert_eq!(altered("PING", 0, b'X'), Malformed::Magic);
    assert_eq!(altered("PING", 4, 2), Malformed::Version(2));
    assert_eq!(altered("PING", 5, 99), Malformed::Type(99));
    assert_eq!(altered("PING", 7, 1), Malformed::Flags(1));
    assert_eq!(altered("DATA", 7, 6), Malformed::Flags(6));
    assert_eq!(altered("PING", 11, 1), Malformed::Field("stream id"));
    assert_eq!(altered("DATA", 11, 0), Malformed::Field("stream id"));
    assert_eq!(altered("PING", 15, 9), Malformed::Length);
    assert_eq!(altered("OPEN", 24, 23), Malformed::Field("transport"));
    assert_eq!(altered("MEMBER", 36, 0x1b), Malformed::Field("name"));
    assert_eq!(altered("PIECE", 33, 3), Malformed::Field("piece length"));
    assert_eq!(altered("PIECE", 34, 1), Malformed::Field("piece length"));
}

#[test]
fn an_oversize_frame_is_refused_from_its_header_alone() {
    let mut reader = FrameReader::default();
    reader.buffer().extend_from_slice(&documented("DATA")[..wire::HEADER_LEN]);
    reader.buffer()[12] = 0xff;
    assert_matches!(reader.pop(), Err(LinkError::Malformed(Malformed::TooLarge { .. })));
}

#[test]
fn a_local_link_survives_any_fragmentation() {
    let mut frames: Vec<_> = examples().into_iter().map(|(_, frame)| frame).collect();
    frames.push(Frame::Control(Control::Echo(9)));
    let mut writer = FrameWriter::default();
    frames.iter().for_each(|frame| writer.push(frame).unwrap());
    let bytes = writer.take();
    for size in 1..50 {
        let (mut reader, mut read) = (FrameReader::default(), Vec::new());
        for chunk in bytes.chunks(size) {
            reader.buffer().extend_from_slice(chunk);
            read.extend(std::iter::from_fn(|| reader.pop().unwrap()));
        }
        assert_eq!(read, frames);
    }
}

#[test]
fn debug_output_hides_payloads_and_the_room() {
    let text = format!("{:?}", examples());
    assert!(!text.contains("\"hi\"") && !text.contains("170"), "{text}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4000, ..Default::default() })]

    #[test]
    fn a_damaged_frame_is_refused_or_round_trips(
        example in prop::sample::select(examples()),
        edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
    ) {
        let mut bytes = wire::encode(&example.1, 0).to_vec();
        for (at, value) in edits {
            *at.get_mut(&mut bytes) = value;
        }
        if let Ok((_, frame)) = wire::decode(bytes.into(), MAX_PAYLOAD) {
            prop_assert_eq!(wire::decode(wire::encode(&frame, 0), MAX_PAYLOAD).unwrap().1, frame);
        }
    }
}
