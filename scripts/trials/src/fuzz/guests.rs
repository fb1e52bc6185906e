//! What a game or an emulator hands over.

use vln_protocol::{Subnet, WireEvent};
use wine_assembly_wire::{Generation, Wire};
use winsock_abi::{Call, Config, FlatMemory, Function, Guest, Library, Outcome, Process, Width};

use super::{PORT, honest_room, step, steps};

/// Guest memory is this many slots, each of which a step may fill and an argument may point at.
const SLOTS: u64 = 16;
const SLOT: u64 = 512;

const FILL: u8 = 32;

/// An argument is one byte: a small number, a slot, a socket, or one of these.
const SPECIAL: [u64; 32] = [
    0xffff,
    0x101,
    0x202,
    0x1001,
    0x1002,
    0x1005,
    0x1006,
    0x1007,
    0x1008,
    0x2004,
    0x4000,
    0x4007,
    0x80,
    1000,
    1256,
    512,
    628,
    0x8004_667e,
    0x4004_667f,
    0x4004_7307,
    0xc800_0006,
    0x4004_747f,
    0x4800_0016,
    0x9800_000c,
    0x7fff_ffff,
    0x8000_0000,
    0xffff_ffff,
    0xffff_ff7f,
    0xffff_fff0,
    u64::MAX,
    u64::MAX - 7,
    1 << 40,
];

/// A step fills a slot with words made like arguments, or with raw bytes; or calls a function.
pub(super) fn guest(input: &[u8]) {
    let ((mut net, mut echoes), mut memory) = (honest_room(), FlatMemory::default());
    let width = if input.first().is_some_and(|first| first & 16 == 16) {
        Width::Bits64
    } else {
        Width::Bits32
    };
    let (link, adapter) = net.room(0).attach_process().unwrap();
    let mut process = Process::new(Config { trace: true, ..Config::new(adapter, width) });
    let (base, mut sockets, mut parked) =
        (memory.put(&[0; (SLOTS * SLOT) as usize]), Vec::new(), [None; 4]);
    for (choice, bytes) in steps(input) {
        let value = |byte: &u8| match u64::from(*byte) {
            small @ ..128 => small,
            slot @ 128..192 => base + slot % SLOTS * SLOT,
            socket @ 192..224 => sockets.get(socket as usize % 8).copied().unwrap_or(0),
            special => SPECIAL[special as usize % 32],
        };
        let thread = usize::from(choice & 3);
        match bytes.split_first() {
            Some((slot, rest)) if choice & FILL != 0 => {
                let words: Vec<_> = rest
                    .iter()
                    .flat_map(|byte| {
                        value(byte).to_le_bytes().into_iter().take(width.bytes() as usize)
                    })
                    .collect();
                let _ = memory.write(
                    base + u64::from(*slot) % SLOTS * SLOT,
                    if choice & 1 == 0 { rest } else { &words },
                );
            }
            Some((index, args)) if let Some(function) = Function::by_index((*index).into()) => {
                let call = parked[thread].take().unwrap_or_else(|| {
                    Call::new(thread as u64, function, &args.iter().map(value).collect::<Vec<_>>())
                });
                match process.call(net.now, &mut memory, &call) {
                    Outcome::Returned { value: socket @ 0x5300_0000..0x5400_0000, .. } => {
                        sockets.push(socket)
                    }
                    Outcome::Returned { .. } => {}
                    Outcome::Parked { .. } => parked[thread] = Some(call),
                    Outcome::Callback { .. } => {
                        process.with(net.now, &mut memory, |marshaler, _, _| {
                            marshaler.finish_callback(call.thread, (choice >> 2 & 3).into())
                        });
                        parked[thread] = Some(call);
                    }
                }
            }
            _ => {
                parked[thread] = None;
                process.with(net.now, &mut memory, |marshaler, sockets, guest| {
                    marshaler.end_thread(sockets, guest, thread as u64)
                });
            }
        }
        for time in [choice, 0] {
            std::iter::from_fn(|| process.poll_frame())
                .for_each(|frame| net.tell(0, link, WireEvent::Frame(frame)));
            echoes.answer(&mut net, time);
            net.to_puppets
                .drain(..)
                .for_each(|frame| process.handle_frame(net.now, &mut memory, frame));
        }
        process.handle_timeout(net.now, &mut memory);
        while process.poll_effect().is_some() {}
        assert!(net.members[0].room.has_link(link), "a guest's calls got its process punished");
    }
}

pub(super) fn guest_seeds() -> Vec<Vec<u8>> {
    let call = |name, args: &[u8]| {
        step(
            0,
            &[&[Function::by_name(Library::Ws2_32, name).unwrap().index() as u8], args].concat(),
        )
    };
    let [high, low] = PORT.to_be_bytes();
    let start = [
        call("WSAStartup", &[226, 128]),
        step(FILL, &[1, 2, 0, high, low, 10, 77, 0, 2]),
        step(FILL | 1, &[3, 9, 130, 16, 192]),
    ]
    .concat();
    let connected = |kind| {
        [
            start.clone(),
            call("socket", &[2, kind]),
            call("connect", &[192, 129, 16]).repeat(2),
            call("send", &[192, 130, 9]),
        ]
        .concat()
    };
    let each = Function::all().map(|function| {
        [
            connected(1 + function.index() as u8 % 2),
            step(0, &[function.index() as u8, 192, 131, 1, 132, 133, 134]),
        ]
        .concat()
    });
    each.collect()
}

/// A step is a frame's type, ports, destination and payload; or raw bytes; or a read.
pub(super) fn emulator(input: &[u8]) {
    let (mut net, mut echoes) = honest_room();
    let generation = if input.first().is_some_and(|first| first & 1 == 1) {
        Generation::August2026
    } else {
        Generation::Later
    };
    let (link, adapter) = net.room(0).attach_gateway().unwrap();
    let mut wire = Wire::new(generation, Subnet::ROOM, adapter.address).unwrap();
    let own = wire.address().to_bits();
    for (choice, bytes) in steps(input) {
        match (choice >> 1 & 7, bytes.split_first_chunk()) {
            (0..4, Some((&[kind, port, to, to_port, times], payload))) => {
                let (payload, magic) =
                    (payload.repeat(times.into()), if kind > 9 { *b"DPL1" } else { *b"VLN1" });
                let [port, to] = [port.into(), own & !255 | u32::from(to)];
                let (third, fourth) = if kind > 9 { (to, port) } else { (port, to) };
                let header = [
                    u32::from_le_bytes(magic),
                    kind.into(),
                    own,
                    third,
                    fourth,
                    u32::from(PORT) + u32::from(to_port),
                    payload.len() as u32,
                ];
                wire.send(&[header.map(u32::to_le_bytes).as_flattened(), &payload].concat());
            }
            (4, _) => _ = wire.send(bytes),
            (5, _) => wire.handle_members(bytes.iter().map(|place| [10, 77, 0, *place].into())),
            _ => (0..=bytes.len()).for_each(|_| wire.commit()),
        }
        std::iter::from_fn(|| wire.poll_frame())
            .for_each(|frame| net.tell(0, link, WireEvent::Frame(frame)));
        echoes.answer(&mut net, choice);
        net.to_puppets.drain(..).for_each(|frame| wire.handle_frame(frame));
        assert!(net.members[0].room.has_link(link), "a guest's frames got its wire punished");
    }
    wire.handle_detached();
}

pub(super) fn emulator_seeds() -> Vec<Vec<u8>> {
    let talk = |choice| {
        [1, 3, 3, 8, 6, 10, 4, 5]
            .map(|kind| step(choice, &[kind, 9, 2, 0, 200, 1, 2, 3, 4]))
            .concat()
    };
    vec![talk(128), talk(129)]
}
