//! One frame to bytes and back.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::limits::{MAX_ACTIVITIES, MAX_DATAGRAM, MAX_PAYLOAD, MIN_PAYLOAD, PIECE};
use crate::{
    Activity, Card, Datagram, Features, Frame, Goodbye, Hello, Malformed, Mark, Member, Name, Open,
    Piece, PlayerId, ResetCode, RoomId, Route, StreamFrame, StreamId, Transport, packed,
};

pub const MAGIC: [u8; 4] = *b"VLN1";
pub const VERSION: u8 = 1;
pub const HEADER_LEN: usize = 24;

/// The values of the header's type field.
pub mod kind {
    pub const HELLO: u8 = 1;
    pub const OPEN: u8 = 2;
    pub const OPEN_OK: u8 = 3;
    pub const DATA: u8 = 4;
    pub const WINDOW: u8 = 5;
    pub const FIN: u8 = 6;
    pub const RST: u8 = 7;
    pub const PING: u8 = 8;
    pub const PONG: u8 = 9;
    pub const GOAWAY: u8 = 10;
    pub const MEMBER: u8 = 11;
    pub const PIECE: u8 = 12;
    pub const SPARE: u8 = 13;
    pub const ACK: u8 = 14;
    pub const DATAGRAM: u8 = 128;
    pub const CONTROL: u8 = 129;
}

const STARVED: u16 = 1;
const URGENT: u16 = 2;
const END: u16 = 4;
const RETRY: u8 = 1;

/// Marks a card in MEMBER. No kind of activity has this value.
const CARD: u8 = 5;

/// Winsock's family, socket type and protocol for each transport.
const TRANSPORTS: [(Transport, [u8; 4]); 4] = [
    (Transport::Tcp, [2, 1, 0, 6]),
    (Transport::Udp, [2, 2, 0, 17]),
    (Transport::Spx, [6, 5, 0x04, 0xe8]),
    (Transport::Ipx, [6, 2, 0x03, 0xe8]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub kind: u8,
    pub flags: u16,
    pub stream: u32,
    pub payload_len: usize,
    pub counter: u64,
}

impl Header {
    /// Reads the header at the start of `bytes`, refusing a payload above `max_payload`.
    pub fn parse(mut bytes: &[u8], max_payload: usize) -> Result<Self, Malformed> {
        if array(&mut bytes)? != MAGIC {
            return Err(Malformed::Magic);
        }
        let (version, kind) = (bytes.try_get_u8()?, bytes.try_get_u8()?);
        if version != VERSION {
            return Err(Malformed::Version(version));
        }
        let (flags, stream) = (bytes.try_get_u16()?, bytes.try_get_u32()?);
        let (declared, counter) = (bytes.try_get_u32()?, bytes.try_get_u64()?);
        if declared as usize > max_payload {
            return Err(Malformed::TooLarge { declared, limit: max_payload });
        }
        Ok(Self { kind, flags, stream, payload_len: declared as usize, counter })
    }

    pub fn frame_len(&self) -> usize {
        HEADER_LEN + self.payload_len
    }
}

pub fn encode(frame: &Frame, counter: u64) -> Bytes {
    let payload = match frame {
        Frame::Stream(_, StreamFrame::Data { bytes, .. }) | Frame::Spare(bytes) => bytes.len(),
        Frame::Piece(piece) => 32 + piece.part.bytes.len(),
        _ => 64,
    };
    let mut out = BytesMut::with_capacity(HEADER_LEN + payload);
    encode_into(frame, counter, &mut out);
    out.freeze()
}

/// Appends one frame to `out`.
pub fn encode_into(frame: &Frame, counter: u64, out: &mut BytesMut) {
    let start = out.len();
    out.put_bytes(0, HEADER_LEN);
    let (kind, flags, stream) = match frame {
        Frame::Stream(id, frame) => {
            let (kind, flags) = put_stream_frame(frame, out);
            (kind, flags, id.0)
        }
        frame => (put_link_frame(frame, out), 0, 0),
    };
    let payload_len = (out.len() - start - HEADER_LEN) as u32;
    let mut header = &mut out[start..];
    header.put_slice(&MAGIC);
    header.put_slice(&[VERSION, kind]);
    header.put_u16(flags);
    header.put_u32(stream);
    header.put_u32(payload_len);
    header.put_u64(counter);
}

/// Decodes exactly one frame. Payload bytes are shared with `bytes`, not copied.
pub fn decode(mut bytes: Bytes, max_payload: usize) -> Result<(Header, Frame), Malformed> {
    let header = Header::parse(&bytes, max_payload)?;
    if bytes.len() != header.frame_len() {
        return Err(Malformed::Length);
    }
    bytes.advance(HEADER_LEN);
    if header.flags != 0 && header.kind != kind::DATA {
        return Err(Malformed::Flags(header.flags));
    }
    let frame = match ((kind::OPEN..=kind::RST).contains(&header.kind), header.stream) {
        (true, id @ 1..) => Frame::Stream(StreamId(id), get_stream_frame(&header, &mut bytes)?),
        (false, 0) => get_link_frame(header.kind, &mut bytes)?,
        _ => return Err(Malformed::Field("stream id")),
    };
    if bytes.has_remaining() { Err(Malformed::Length) } else { Ok((header, frame)) }
}

fn put_stream_frame(frame: &StreamFrame, out: &mut BytesMut) -> (u8, u16) {
    let kind = match frame {
        StreamFrame::Open(open) => {
            put_path(open.transport, open.source, open.destination, out);
            out.put_u32(open.credit);
            kind::OPEN
        }
        StreamFrame::OpenOk { source_port, credit } => {
            out.put_u16(*source_port);
            out.put_u32(*credit);
            kind::OPEN_OK
        }
        StreamFrame::Data { bytes, mark, starved } => {
            out.put_slice(bytes);
            let mark = mark.map_or(0, |mark| if mark == Mark::Urgent { URGENT } else { END });
            return (kind::DATA, mark | if *starved { STARVED } else { 0 });
        }
        StreamFrame::Window { limit } => {
            out.put_u64(*limit);
            kind::WINDOW
        }
        StreamFrame::Fin { length } => {
            out.put_u64(*length);
            kind::FIN
        }
        StreamFrame::Reset(code) => {
            out.put_u16(*code as u16);
            kind::RST
        }
    };
    (kind, 0)
}

fn get_stream_frame(header: &Header, bytes: &mut Bytes) -> Result<StreamFrame, Malformed> {
    Ok(match header.kind {
        kind::OPEN => {
            let (transport, source, destination) = get_path(bytes)?;
            require(transport.is_stream(), "transport")?;
            StreamFrame::Open(Open { transport, source, destination, credit: bytes.try_get_u32()? })
        }
        kind::OPEN_OK => {
            StreamFrame::OpenOk { source_port: bytes.try_get_u16()?, credit: bytes.try_get_u32()? }
        }
        kind::DATA => {
            require((1..=MAX_PAYLOAD).contains(&bytes.len()), "DATA length")?;
            let mark = match header.flags & !STARVED {
                0 => None,
                URGENT => Some(Mark::Urgent),
                END => Some(Mark::End),
                _ => return Err(Malformed::Flags(header.flags)),
            };
            StreamFrame::Data { bytes: rest(bytes), mark, starved: header.flags & STARVED != 0 }
        }
        kind::WINDOW => StreamFrame::Window { limit: bytes.try_get_u64()? },
        kind::FIN => StreamFrame::Fin { length: bytes.try_get_u64()? },
        _ => StreamFrame::Reset(match bytes.try_get_u16()? {
            0 => ResetCode::Closed,
            2 => ResetCode::Refused,
            3 => ResetCode::Unreachable,
            4 => ResetCode::TimedOut,
            5 => ResetCode::TooManyStreams,
            // A later version's reasons still end the stream.
            _ => ResetCode::Aborted,
        }),
    })
}

fn put_link_frame(frame: &Frame, out: &mut BytesMut) -> u8 {
    match frame {
        Frame::Hello(hello) => {
            out.put_slice(&[hello.oldest_version, hello.newest_version]);
            out.put_u32(hello.features.0);
            out.put_slice(&hello.room.0);
            out.put_u32(hello.epoch);
            out.put_slice(&hello.player.0);
            out.put_u32(hello.address.to_bits());
            out.put_u32(hello.your_address.to_bits());
            out.put_u32(hello.max_payload);
            out.put_u16(hello.max_streams);
            kind::HELLO
        }
        Frame::Ping(token) => {
            out.put_u64(*token);
            kind::PING
        }
        Frame::Pong(token) => {
            out.put_u64(*token);
            kind::PONG
        }
        Frame::Ack(next) => {
            out.put_u64(*next);
            kind::ACK
        }
        Frame::GoAway(reason) => {
            out.put_slice(&[*reason as u8, if reason.may_retry() { RETRY } else { 0 }]);
            kind::GOAWAY
        }
        Frame::Member(member) => {
            out.put_u32(member.address.to_bits());
            out.put_u8(member.route.map_or(0, |route| route as u8));
            out.put_u32(member.rtt.as_micros().try_into().unwrap_or(u32::MAX));
            out.put_u16(member.serving.unwrap_or(0));
            put_name(&member.name, out);
            if member.card != Card::default() {
                put_card(&member.card, out);
            }
            member.activities.iter().for_each(|activity| put_activity(activity, out));
            kind::MEMBER
        }
        Frame::Piece(piece) => {
            out.put_u32(piece.id);
            out.put_u32(piece.sent_ms);
            out.put_u16(piece.total);
            out.put_u8(piece.index);
            put_datagram(&piece.part, out);
            kind::PIECE
        }
        Frame::Spare(frames) => {
            out.put_slice(frames);
            kind::SPARE
        }
        Frame::Datagram(datagram) => {
            put_datagram(datagram, out);
            kind::DATAGRAM
        }
        Frame::Control(control) => {
            out.put_slice(&packed::pack(control));
            kind::CONTROL
        }
        Frame::Stream(..) => unreachable!("`encode_into` handles stream frames"),
    }
}

fn get_link_frame(kind: u8, bytes: &mut Bytes) -> Result<Frame, Malformed> {
    Ok(match kind {
        kind::HELLO => Frame::Hello(get_hello(bytes)?),
        kind::PING => Frame::Ping(bytes.try_get_u64()?),
        kind::PONG => Frame::Pong(bytes.try_get_u64()?),
        kind::ACK => Frame::Ack(bytes.try_get_u64()?),
        kind::GOAWAY => Frame::GoAway(match array(bytes)? {
            [1, _] => Goodbye::RoomClosed,
            [2, _] => Goodbye::Removed,
            [4, _] => Goodbye::Incompatible,
            [5, _] => Goodbye::Replaced,
            // For a later version's reasons, the retry bit says all that matters.
            [3, _] | [6..=255, RETRY] => Goodbye::Violation,
            _ => Goodbye::Left,
        }),
        kind::MEMBER => Frame::Member(get_member(bytes)?),
        kind::PIECE => {
            let (id, sent_ms) = (bytes.try_get_u32()?, bytes.try_get_u32()?);
            let (total, index) = (bytes.try_get_u16()?, bytes.try_get_u8()?);
            let part = get_datagram(bytes)?;
            let left = usize::from(total).checked_sub(usize::from(index) * PIECE);
            let fits = left.is_some_and(|left| left.min(PIECE) == part.bytes.len());
            let needed = index == 0 || !part.bytes.is_empty();
            require(fits && needed && usize::from(total) <= MAX_DATAGRAM, "piece length")?;
            Frame::Piece(Piece { id, sent_ms, total, index, part })
        }
        kind::SPARE => Frame::Spare(rest(bytes)),
        kind::DATAGRAM => Frame::Datagram(get_datagram(bytes)?),
        kind::CONTROL => {
            Frame::Control(packed::unpack(&rest(bytes)).or(Err(Malformed::Field("message")))?)
        }
        other => return Err(Malformed::Type(other)),
    })
}

fn get_hello(bytes: &mut Bytes) -> Result<Hello, Malformed> {
    let hello = Hello {
        oldest_version: bytes.try_get_u8()?,
        newest_version: bytes.try_get_u8()?,
        features: Features(bytes.try_get_u32()?),
        room: RoomId(array(bytes)?),
        epoch: bytes.try_get_u32()?,
        player: PlayerId(array(bytes)?),
        address: array(bytes)?.into(),
        your_address: array(bytes)?.into(),
        max_payload: bytes.try_get_u32()?,
        max_streams: bytes.try_get_u16()?,
    };
    // Later features append their fields here.
    bytes.clear();
    require(hello.max_payload as usize >= MIN_PAYLOAD && hello.max_streams > 0, "limit")?;
    Ok(hello)
}

fn get_member(bytes: &mut Bytes) -> Result<Member, Malformed> {
    let address = Ipv4Addr::from(array(bytes)?);
    let route = match bytes.try_get_u8()? {
        0 => None,
        1 => Some(Route::Local),
        2 => Some(Route::Direct),
        3 => Some(Route::Relayed),
        _ => return Err(Malformed::Field("route")),
    };
    let rtt = Duration::from_micros(bytes.try_get_u32()?.into());
    let serving = Some(bytes.try_get_u16()?).filter(|&port| port != 0);
    let (name, mut activities) = (get_name(bytes)?, Vec::new());
    let card = if bytes.first() == Some(&CARD) { get_card(bytes)? } else { Card::default() };
    while bytes.has_remaining() {
        require(activities.len() < MAX_ACTIVITIES, "number of activities")?;
        activities.push(get_activity(bytes)?);
    }
    Ok(Member { address, route, rtt, serving, name, activities, card })
}

fn put_card(card: &Card, out: &mut BytesMut) {
    out.put_slice(&[CARD, card.ready.into(), card.teams.map_or(0, u8::from)]);
    out.put_u32(card.build.map_or(0, u32::from));
    for name in [&card.game, &card.title] {
        match name {
            Some(name) => put_name(name, out),
            None => out.put_u8(0),
        }
    }
}

fn get_card(bytes: &mut Bytes) -> Result<Card, Malformed> {
    let [_, ready, teams] = array(bytes)?;
    let (teams, build) = (teams.try_into().ok(), bytes.try_get_u32()?.try_into().ok());
    let mut name = || match bytes.first() {
        Some(0) => Ok(array::<1>(bytes).map(|_| None)?),
        _ => get_name(bytes).map(Some),
    };
    Ok(Card { game: name()?, title: name()?, build, teams, ready: ready != 0 })
}

fn put_activity(activity: &Activity, out: &mut BytesMut) {
    let (kind, transport, port) = match activity {
        Activity::Listening { transport, port } => (1, transport, port),
        Activity::Broadcasting { transport, port } => (2, transport, port),
        Activity::DiallingOutside { transport, port } => (3, transport, port),
        Activity::Unsupported { call } => {
            out.put_u8(4);
            return put_name(call, out);
        }
    };
    out.put_u8(kind);
    put_transport(*transport, out);
    out.put_u16(*port);
}

fn get_activity(bytes: &mut Bytes) -> Result<Activity, Malformed> {
    let kind = bytes.try_get_u8()?;
    if kind == 4 {
        return Ok(Activity::Unsupported { call: get_name(bytes)? });
    }
    let (transport, port) = (get_transport(bytes)?, bytes.try_get_u16()?);
    match kind {
        1 => Ok(Activity::Listening { transport, port }),
        2 => Ok(Activity::Broadcasting { transport, port }),
        3 => Ok(Activity::DiallingOutside { transport, port }),
        _ => Err(Malformed::Field("activity")),
    }
}

fn put_name(name: &Name, out: &mut BytesMut) {
    out.put_u8(name.as_str().len() as u8);
    out.put_slice(name.as_str().as_bytes());
}

fn get_name(bytes: &mut Bytes) -> Result<Name, Malformed> {
    let len = bytes.try_get_u8()?.into();
    let text = str::from_utf8(bytes.get(..len).ok_or(Malformed::Length)?);
    let name = text.ok().and_then(|text| text.parse().ok()).ok_or(Malformed::Field("name"))?;
    bytes.advance(len);
    Ok(name)
}

fn put_transport(transport: Transport, out: &mut BytesMut) {
    let (_, code) = TRANSPORTS.iter().find(|(t, _)| *t == transport).expect("all are listed");
    out.put_slice(code);
}

fn get_transport(bytes: &mut Bytes) -> Result<Transport, Malformed> {
    let code = array(bytes)?;
    let found = TRANSPORTS.iter().find(|(_, c)| *c == code);
    found.map(|(transport, _)| *transport).ok_or(Malformed::Field("transport"))
}

fn put_datagram(datagram: &Datagram, out: &mut BytesMut) {
    put_path(datagram.transport, datagram.source, datagram.destination, out);
    out.put_u8(datagram.packet_type);
    out.put_slice(&datagram.bytes);
}

fn get_datagram(bytes: &mut Bytes) -> Result<Datagram, Malformed> {
    let (transport, source, destination) = get_path(bytes)?;
    let packet_type = bytes.try_get_u8()?;
    require(!transport.is_stream(), "transport")?;
    require(bytes.len() <= MAX_DATAGRAM, "datagram length")?;
    Ok(Datagram { transport, packet_type, source, destination, bytes: rest(bytes) })
}

fn put_path(transport: Transport, from: SocketAddrV4, to: SocketAddrV4, out: &mut BytesMut) {
    put_transport(transport, out);
    for end in [from, to] {
        out.put_u32(end.ip().to_bits());
        out.put_u16(end.port());
    }
}

fn get_path(bytes: &mut Bytes) -> Result<(Transport, SocketAddrV4, SocketAddrV4), Malformed> {
    let transport = get_transport(bytes)?;
    let mut end =
        || Ok::<_, Malformed>(SocketAddrV4::new(array(bytes)?.into(), bytes.try_get_u16()?));
    Ok((transport, end()?, end()?))
}

fn array<const N: usize>(bytes: &mut impl Buf) -> Result<[u8; N], Malformed> {
    let mut array = [0; N];
    bytes.try_copy_to_slice(&mut array)?;
    Ok(array)
}

fn rest(bytes: &mut Bytes) -> Bytes {
    std::mem::take(bytes)
}

fn require(holds: bool, field: &'static str) -> Result<(), Malformed> {
    holds.ok_or(Malformed::Field(field))
}

impl From<bytes::TryGetError> for Malformed {
    fn from(_: bytes::TryGetError) -> Self {
        Self::Length
    }
}
