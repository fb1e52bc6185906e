//! Small frames over both channels of a faulty link, on virtual time.

use std::time::Duration;

use peer_link::memory::{End, Faults, MemoryLink};
use vln_protocol::{
    Frame, PlayerId, RoomId, Seat, StreamFrame, StreamId, Terms, ToWire, WireEvent,
};

const MS: Duration = Duration::from_millis(1);
const COUNT: u32 = 1000;

/// Sends a numbered frame every `pace`, and gives the delay of each as it is delivered.
fn delays(faults: Faults, seed: u64, pace: Duration, len: impl Fn(u32) -> usize) -> Vec<Duration> {
    let seat =
        |number| Seat { player: PlayerId([number; 16]), address: [10, 77, 0, number].into() };
    let terms = Terms { room: RoomId([7; 16]), epoch: 0, local: seat(1), remote: seat(2) };
    let frame = |number: u32| {
        let bytes = number.to_be_bytes().repeat(len(number) / 4).into();
        Frame::Stream(StreamId(2), StreamFrame::Data { bytes, mark: None, starved: false })
    };
    let sent_at = |number: u32| 1000 * MS + pace * number;
    let (mut link, mut sent, mut delays) =
        (MemoryLink::new(Duration::ZERO, terms, faults, seed), 0, Vec::new());
    for now in (0..).map(|tick| MS * tick).take_while(|now| *now < sent_at(COUNT) + 2000 * MS) {
        link.handle_timeout(now);
        if sent < COUNT && sent_at(sent) == now {
            link.send(now, End::Near, ToWire::Send(frame(sent)));
            sent += 1;
        }
        while let Some((_, event)) = link.poll_event() {
            if let WireEvent::Frame(delivered) = event {
                assert_eq!(delivered, frame(delays.len() as u32), "seed {seed}");
                delays.push(now - sent_at(delays.len() as u32));
            }
        }
    }
    delays
}

#[test]
fn loss_duplication_and_reordering_never_change_a_stream() {
    for seed in 0..8 {
        let faults = Faults {
            delay: 20 * MS,
            jitter: 30 * MS,
            loss: 0.2,
            duplication: 0.3,
            ..Faults::default()
        };
        let len = |number| if number % 97 == 0 { 4000 } else { 4 + number as usize % 300 };
        assert_eq!(delays(faults, seed, MS * (1 + seed as u32), len).len(), COUNT as usize);
    }
}

#[test]
fn a_lost_frame_rarely_waits_to_be_sent_again() {
    let delays =
        delays(Faults { delay: 20 * MS, loss: 0.05, ..Faults::default() }, 1, 16 * MS, |_| 64);
    assert_eq!(delays.len(), COUNT as usize);
    assert!(delays.iter().filter(|delay| **delay > 28 * MS).count() < 10);
}
