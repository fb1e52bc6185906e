//! Frames from a peer, and from a game's process.

use std::net::SocketAddrV4;

use bytes::{Bytes, BytesMut};
use vln_protocol::limits::MAX_PAYLOAD;
use vln_protocol::local::{Control, FrameReader, HostQuery, Sharing, SocketId, Welcome};
use vln_protocol::packed::unpack;
use vln_protocol::{
    Channel, Codec, CodecOutput, Datagram, Features, Frame, FromLink, Open, PlayerId, RoomId, Seat,
    Session, StreamFrame, StreamId, Subnet, Terms, ToWire, Transport, WireEvent, wire,
};

use super::{Echoes, PORT, honest_room, step, steps};
use crate::net::Net;

/// A step's bytes are a frame's kind, flags, stream and payload. The rest of its header is made right.
fn frame_of(bytes: &[u8], counter: u64) -> Option<Bytes> {
    let (&[kind, flags, stream], payload) = bytes.split_first_chunk()?;
    let head =
        [*b"VLN1", [1, kind, 0, flags], [0, 0, 0, stream], (payload.len() as u32).to_be_bytes()];
    Some([head.as_flattened(), &counter.to_be_bytes(), payload].concat().into())
}

/// As a friend at 10.77.0.3, or with an odd first byte as the host of one.
pub(super) fn frames(input: &[u8]) {
    for bytes in [Some(Bytes::copy_from_slice(input)), frame_of(input, 0)].into_iter().flatten() {
        if let Ok((header, frame)) = wire::decode(bytes, MAX_PAYLOAD) {
            assert_eq!(
                wire::decode(wire::encode(&frame, header.counter), MAX_PAYLOAD)
                    .map(|(_, again)| again),
                Ok(frame)
            );
        }
    }
    let seat =
        |place: u8| Seat { player: PlayerId([place; 16]), address: [10, 77, 0, place].into() };
    let (mut net, mut echoes) = honest_room();
    let (member, link, local, remote) = if input.first().is_some_and(|first| first & 1 == 1) {
        (net, echoes) = (Net::default(), Echoes::default());
        let (friend, link) = net.stray_friend();
        echoes.start(&mut net, friend);
        (friend, link, seat(3), seat(1))
    } else {
        let now = net.now;
        (
            0,
            net.room(0).admit(now, seat(3).player, "Rogue".parse().unwrap()).unwrap().link,
            seat(1),
            seat(3),
        )
    };
    let terms = Terms { room: RoomId([0; 16]), epoch: 0, local, remote };
    let mut codec = Codec::new(Session::new(terms, Features::ALL));
    let (_, hello) = Session::new(Terms { local: remote, remote: local, ..terms }, Features::ALL)
        .poll_transmit()
        .unwrap();
    codec.handle_link(net.now, FromLink::Received(Channel::Reliable, hello));
    codec.handle_link(
        net.now,
        FromLink::Report(WireEvent::Healthy { route: vln_protocol::Route::Direct, rtt: net.now }),
    );
    let mut counters = [1, 0];
    for (choice, bytes) in steps(input) {
        let channel = [Channel::Reliable, Channel::Unordered][usize::from(choice >> 1 & 1)];
        let message = frame_of(bytes, counters[channel as usize])
            .map(|frame| FromLink::Received(channel, frame));
        counters[channel as usize] += u64::from(message.is_some());
        codec.handle_link(net.now, message.unwrap_or(FromLink::Replaced));
        codec.handle_timeout(net.now);
        while let Some(output) = codec.poll_output() {
            match output {
                CodecOutput::Router(WireEvent::Closed(_)) => {
                    net.tell(member, link, WireEvent::Closed(vln_protocol::Ending::Lost))
                }
                CodecOutput::Router(event) => net.tell(member, link, event),
                CodecOutput::Link(_) => {}
            }
        }
        echoes.answer(&mut net, choice);
        net.to_puppets
            .drain(..)
            .for_each(|frame| codec.handle_router(net.now, ToWire::Send(frame)));
    }
    net.members.iter().for_each(|member| drop((member.room.status(), member.room.details())));
}

/// As a process of the host's.
pub(super) fn local_link(input: &[u8]) {
    let _ = unpack::<Welcome>(input);
    let mut raw = FrameReader::default();
    raw.buffer().extend_from_slice(input);
    while let Ok(Some(_)) = raw.pop() {}

    let ((mut net, mut echoes), mut reader) = (honest_room(), FrameReader::default());
    let (link, _) = net.room(0).attach_process().unwrap();
    for (counter, (choice, bytes)) in (0..).zip(steps(input)) {
        for half in frame_of(bytes, counter).unwrap_or_default().chunks(1 + usize::from(choice)) {
            reader.buffer().extend_from_slice(half);
            match reader.pop() {
                Ok(frame) => {
                    frame.into_iter().for_each(|frame| net.tell(0, link, WireEvent::Frame(frame)))
                }
                Err(_) => return,
            }
        }
        echoes.answer(&mut net, choice);
    }
    net.tell(0, link, WireEvent::Closed(vln_protocol::Ending::Lost));
    echoes.answer(&mut net, u8::MAX);
}

/// The manual's vectors, and a whole conversation from each place.
pub(super) fn seeds() -> Vec<Vec<u8>> {
    let short = |choice, frame: &[u8]| {
        step(choice, &[&[frame[5], frame[7], frame[11]], &frame[24..]].concat())
    };
    let vectors =
        include_str!("../../../../docs/protocol.md").split("564c4e31").skip(1).filter_map(|text| {
            let digits: String = text
                .split_whitespace()
                .filter(|word| !word.starts_with(char::is_uppercase))
                .map_while(|word| word.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(word))
                .collect();
            let frame =
                [&b"VLN1"[..], &data_encoding::HEXLOWER.decode(digits.as_bytes()).ok()?].concat();
            (frame.len() >= 24).then(|| [short(0, &frame), short(2, &frame)])
        });
    let talk = |choice: u8, from: u8, to: u8, id| {
        let [source, destination] = [(from, 9), (to, PORT)]
            .map(|(place, port)| SocketAddrV4::new([10, 77, 0, place].into(), port));
        let bind = |transport| Control::Bind {
            socket: SocketId(transport as u64),
            transport,
            address: source,
            sharing: Sharing::Default,
        };
        let local = [
            bind(Transport::Tcp),
            bind(Transport::Udp),
            Control::Find { request: 1, query: HostQuery::Address(Subnet::ROOM.host()) },
        ]
        .map(Frame::Control);
        let stream = [
            StreamFrame::Open(Open {
                transport: Transport::Tcp,
                source,
                destination,
                credit: 9000,
            }),
            StreamFrame::Data { bytes: "hello".into(), mark: None, starved: true },
            StreamFrame::Window { limit: 9999 },
            StreamFrame::Fin { length: 5 },
        ];
        let datagram = Datagram {
            transport: Transport::Udp,
            packet_type: 0,
            source,
            destination,
            bytes: "hi".into(),
        };
        let piece =
            vln_protocol::Piece { id: 1, sent_ms: 0, total: 2, index: 0, part: datagram.clone() };
        let is_local = from == 1 && to == 2;
        let frames = local
            .into_iter()
            .filter(|_| is_local)
            .chain(stream.map(|frame| Frame::Stream(StreamId(id), frame)));
        let last = if is_local { Frame::Datagram(datagram) } else { Frame::Piece(piece) };
        let encoded = frames.map(|frame| (choice, frame)).chain([(choice | 2, last)]).flat_map(
            |(choice, frame)| {
                let mut bytes = BytesMut::new();
                wire::encode_into(&frame, 0, &mut bytes);
                short(choice, &bytes)
            },
        );
        encoded.collect::<Vec<_>>()
    };
    [talk(128, 3, 1, 1), talk(128, 3, 2, 1), talk(129, 1, 3, 2), talk(128, 1, 2, 1)]
        .into_iter()
        .chain(vectors.flatten())
        .collect()
}
