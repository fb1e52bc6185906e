//! The emulator's frames as they are documented, against a router's.

use std::assert_matches;
use std::iter::from_fn;
use std::net::Ipv4Addr;

use vln_protocol::StreamFrame::{Data, Fin, Open, OpenOk, Reset, Window};
use vln_protocol::{Datagram, Frame, ResetCode, StreamFrame, StreamId, Subnet, Transport};
use wine_assembly_wire::Generation::{August2026, Later};
use wine_assembly_wire::{Generation, Wire};

const SYN: u32 = 1;
const SYNACK: u32 = 2;
const DATA: u32 = 3;
const FIN: u32 = 4;
const RST: u32 = 5;
const DGRAM: u32 = 6;
const GONE: u32 = 7;
const WINDOW: u32 = 8;

fn member(place: u8) -> Ipv4Addr {
    Ipv4Addr::new(10, 77, 0, place)
}

fn wire(generation: Generation, place: u8) -> Wire {
    Wire::new(generation, Subnet::ROOM, member(place)).unwrap()
}

fn words(header: [u32; 7], payload: &[u8]) -> Vec<u8> {
    [header.map(u32::to_le_bytes).as_flattened(), payload].concat()
}

/// From the guest's port 49152 to port 8035 of the room's host.
fn packet(wire: &Wire, kind: u32, payload: &[u8]) -> Vec<u8> {
    let own = wire.address().to_bits();
    words([0x314e_4c56, kind, own, 49152, own & !255 | 1, 8035, payload.len() as u32], payload)
}

fn send(wire: &mut Wire, kind: u32, payload: &[u8]) -> bool {
    wire.send(&packet(wire, kind, payload))
}

fn read(wire: &mut Wire) -> Vec<Vec<u8>> {
    from_fn(|| wire.peek().map(Vec::from).inspect(|_| wire.commit())).collect()
}

/// Each frame's type and payload length.
fn shapes(wire: &mut Wire) -> Vec<(u32, usize)> {
    read(wire).iter().map(|frame| (frame[4].into(), frame.len() - 28)).collect()
}

fn routed(wire: &mut Wire) -> Vec<StreamFrame> {
    from_fn(|| wire.poll_frame())
        .filter_map(|frame| if let Frame::Stream(_, frame) = frame { Some(frame) } else { None })
        .collect()
}

fn hear(wire: &mut Wire, frame: StreamFrame) {
    wire.handle_frame(Frame::Stream(StreamId(1), frame));
}

fn data(len: usize) -> StreamFrame {
    Data { bytes: vec![7; len].into(), mark: None, starved: false }
}

fn connected(generation: Generation, credit: u32) -> Wire {
    let mut wire = wire(generation, 2);
    send(&mut wire, SYN, &[]);
    routed(&mut wire);
    hear(&mut wire, OpenOk { source_port: 49152, credit });
    assert_eq!(shapes(&mut wire), [(SYNACK, 0)]);
    wire
}

fn hex(text: &str) -> Vec<u8> {
    data_encoding::HEXUPPER.decode(text.replace(' ', "").as_bytes()).unwrap()
}

#[test]
fn the_documented_syn_opens_a_stream_at_the_room_s_addresses() {
    let mut wire = wire(Later, 2);
    assert!(wire.send(&hex("564C4E31 01000000 0200000A 00C00000 0100000A 631F0000 00000000")));
    let [Open(open)] = routed(&mut wire)[..] else { panic!() };
    assert_eq!(format!("{} {}", open.source, open.destination), "10.77.0.2:49152 10.77.0.1:8035");
    hear(&mut wire, Reset(ResetCode::Refused));
    assert_eq!(
        read(&mut wire),
        [hex("564C4E31 05000000 0100000A 631F0000 0200000A 00C00000 00000000")]
    );
    assert_eq!(routed(&mut wire), [Reset(ResetCode::Closed)]);
}

#[test]
fn the_guest_decides_on_a_caller() {
    for (answer, expected) in
        [(SYNACK, OpenOk { source_port: 8035, credit: 65536 }), (RST, Reset(ResetCode::Refused))]
    {
        let mut wire = wire(August2026, 2);
        let [source, destination] =
            ["10.77.0.1:8035", "10.77.0.2:49152"].map(|end| end.parse().unwrap());
        let open = vln_protocol::Open { transport: Transport::Tcp, source, destination, credit: 9 };
        wire.handle_frame(Frame::Stream(StreamId(2), Open(open)));
        assert_eq!(shapes(&mut wire), [(SYN, 0)]);
        send(&mut wire, answer, &[]);
        assert_eq!(routed(&mut wire), [expected]);
    }
}

#[test]
fn a_close_without_shutdown_delivers_the_last_bytes_and_a_second_fin_is_harmless() {
    let mut wire = connected(August2026, 100);
    assert!(
        send(&mut wire, DATA, &[7; 60])
            && !send(&mut wire, DATA, &[7; 60])
            && send(&mut wire, RST, &[])
    );
    assert_eq!(routed(&mut wire), [data(60), Fin { length: 60 }, Reset(ResetCode::Closed)]);

    let mut wire = connected(August2026, 100);
    assert!(send(&mut wire, FIN, &[]) && send(&mut wire, FIN, &[]));
    assert_eq!(shapes(&mut wire), [(DATA, 0)]);
    hear(&mut wire, data(1));
    hear(&mut wire, Fin { length: 1 });
    assert_eq!(shapes(&mut wire), [(DATA, 1), (FIN, 0)]);
    assert_eq!(
        routed(&mut wire),
        [Fin { length: 0 }, Window { limit: 65537 }, Reset(ResetCode::Closed)]
    );
}

#[test]
fn the_later_generation_gets_and_gives_credit() {
    let mut wire = connected(Later, 20_000);
    (0..64).for_each(|_| assert!(send(&mut wire, DATA, &[7])));
    assert_eq!(read(&mut wire).concat()[28..], 4096_u32.to_le_bytes());
    send(&mut wire, DATA, &[7; 4096]);
    assert_eq!(read(&mut wire).concat()[28..], (20_000 - 64 - 16_384_u32).to_le_bytes());

    hear(&mut wire, data(17_000));
    hear(&mut wire, Reset(ResetCode::Aborted));
    wire.handle_members([member(1)]);
    wire.handle_members([]);
    assert_eq!(shapes(&mut wire), [(DATA, 4096); 4]);
    send(&mut wire, WINDOW, &4096_u32.to_le_bytes());
    assert_eq!(shapes(&mut wire), [(DATA, 616), (RST, 0), (GONE, 0)]);
}

#[test]
fn a_guest_that_waits_for_credit_learns_that_its_peer_has_closed() {
    for unread in [0, 20_000] {
        let mut wire = connected(Later, 16_384);
        (0..4).for_each(|_| assert!(send(&mut wire, DATA, &[7; 4096])));
        assert_eq!(shapes(&mut wire), []);
        [data(unread), Fin { length: unread as u64 }, Reset(ResetCode::Closed)]
            .into_iter()
            .for_each(|frame| hear(&mut wire, frame));
        assert!(shapes(&mut wire).contains(&(WINDOW, 4)) && send(&mut wire, DATA, &[7]));
        assert_eq!(shapes(&mut wire), [(RST, 0)]);
    }
}

#[test]
fn the_first_generation_is_paced_by_its_reading() {
    let mut wire = connected(August2026, 100);
    hear(&mut wire, data(20_000));
    assert_eq!((wire.pending(), routed(&mut wire)), (4, vec![Window { limit: 65536 + 16384 }]));
    assert_eq!(shapes(&mut wire).iter().map(|(_, len)| len).sum::<usize>(), 20_000);
}

#[test]
fn datagrams_and_departures_reach_only_the_later_generation() {
    for (generation, expected) in [(Later, vec![(DGRAM, 3), (GONE, 0)]), (August2026, vec![])] {
        let mut wire = wire(generation, 2);
        let [source, destination] =
            ["10.77.0.1:7", "10.77.0.255:7"].map(|end| end.parse().unwrap());
        for len in [3, 4097] {
            let bytes = vec![0; len].into();
            wire.handle_frame(Frame::Datagram(Datagram {
                transport: Transport::Ipx,
                packet_type: 4,
                source,
                destination,
                bytes,
            }));
        }
        wire.handle_members([member(1), member(2)]);
        wire.handle_members([member(2)]);
        assert_eq!(shapes(&mut wire), expected);
    }
}

#[test]
fn nothing_malformed_or_forged_leaves_the_guest() {
    let mut wire = wire(Later, 2);
    let good = packet(&wire, DGRAM, b"x");
    for at in [0, 4, 8, 14, 19, 24] {
        let mut bad = good.clone();
        bad[at] ^= 0x40;
        assert!(wire.send(&bad) && wire.send(&good[..at]));
    }
    assert!(send(&mut wire, GONE, &[]) && send(&mut wire, DGRAM, &[0; 4097]));
    assert_eq!(wire.poll_frame(), None);
    wire.send(&good);
    assert_matches!(wire.poll_frame(), Some(Frame::Datagram(_)));
}

#[test]
fn directplay_crosses_whole_and_only_in_its_sender_s_name() {
    let (mut alice, mut bob) = (wire(Later, 1), wire(Later, 2));
    alice.handle_members([member(1), member(2)]);
    let frame =
        |magic, from: u32, to| words([magic, 7, 0x0a00_0000 + from, to, 0, 0, 4096], &[7; 4096]);
    let (direct_play, dde) = (frame(0x314c_5044, 1, 0x0a00_0002), frame(0x3145_4444, 1, 0));
    (0..100).for_each(|_| assert!(alice.send(&direct_play)));
    alice.send(&dde);
    let carry = |from: &mut Wire, to: &mut Wire, id| {
        routed(from)
            .into_iter()
            .for_each(|frame| to.handle_frame(Frame::Stream(StreamId(id), frame)))
    };
    let mut heard = Vec::new();
    for _ in 0..20 {
        carry(&mut alice, &mut bob, 2);
        heard.extend(read(&mut bob));
        carry(&mut bob, &mut alice, 1);
    }
    assert!(heard == [vec![direct_play; 100], vec![dde]].concat());

    for forged in
        [frame(0x314c_5044, 3, u32::MAX), packet(&alice, GONE, &[]), packet(&alice, SYN, &[])]
    {
        let bytes = [&(forged.len() as u16).to_le_bytes()[..], &forged].concat().into();
        bob.handle_frame(Frame::Stream(StreamId(2), Data { bytes, mark: None, starved: false }));
    }
    assert_eq!(bob.peek(), None);
}

/// Whether a call from the host's port `number` is refused.
fn is_refused(wire: &mut Wire, number: u16, (transport, port): (Transport, u16)) -> bool {
    let [source, destination] = [(1, number), (2, port)]
        .map(|(place, port)| std::net::SocketAddrV4::new(member(place), port));
    let open = vln_protocol::Open { transport, source, destination, credit: 9 };
    wire.handle_frame(Frame::Stream(StreamId(2 * u32::from(number)), Open(open)));
    routed(wire) == [Reset(ResetCode::Refused)]
}

#[test]
fn the_emulator_s_network_has_254_addresses() {
    let fits = |place| Wire::new(Later, Subnet::OPEN, member(place)).is_some();
    assert_eq!([fits(254), fits(255)], [true, false]);
}

#[test]
fn a_guest_has_128_connections_and_128_tunnels() {
    let mut wire = wire(Later, 2);
    for (first, port) in [(1, (Transport::Tcp, 80)), (201, (Transport::Spx, 0x5741))] {
        assert!((first..first + 128).all(|number| !is_refused(&mut wire, number, port)));
        assert!(is_refused(&mut wire, first + 128, port));
    }
    read(&mut wire);
    send(&mut wire, SYN, &[]);
    assert_eq!(shapes(&mut wire), [(RST, 0)]);
}

#[test]
fn unread_frames_stop_datagrams_at_1024_and_callers_at_4096() {
    let mut wire = wire(Later, 2);
    let [source, destination] = ["10.77.0.1:7", "10.77.0.2:7"].map(|end| end.parse().unwrap());
    let (transport, bytes) = (Transport::Udp, "x".into());
    let datagram = Datagram { transport, packet_type: 0, source, destination, bytes };
    (0..1025).for_each(|_| wire.handle_frame(Frame::Datagram(datagram.clone())));
    assert_eq!(wire.pending(), 1024);
    // With no connection, each draws a reset.
    (1024..4095).for_each(|_| assert!(send(&mut wire, DATA, &[7])));
    assert_eq!(
        [1, 2].map(|number| is_refused(&mut wire, number, (Transport::Tcp, 80))),
        [false, true]
    );
}

#[test]
fn a_tunnel_that_is_1_mib_behind_is_reset() {
    let mut wire = wire(Later, 2);
    // With its header and its length, 4 KiB.
    let frame = words([0x314c_5044, 7, 0x0a00_0002, 0x0a00_0001, 0, 0, 4066], &[7; 4066]);
    (0..256).for_each(|_| assert!(wire.send(&frame)));
    assert_matches!(routed(&mut wire)[..], [Open(_)]);
    wire.send(&frame[..28]);
    assert_eq!(routed(&mut wire), [Reset(ResetCode::Aborted)]);
}
