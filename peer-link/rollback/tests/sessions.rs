//! Two real sessions over a seeded bad wire, on virtual time.

use std::collections::BTreeMap;
use std::iter::from_fn;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rollback::{BadReplay, Failure, Game, Inputs, Replay, Session, Setup, State, checksum};

/// Remembers every input, lasts `rules` frames, and goes wrong at frame `FAULT`.
#[derive(Clone, serde::Serialize)]
struct Hash<const FAULT: u32 = { u32::MAX }> {
    value: u64,
    frame: u32,
    frames: u32,
}

impl<const FAULT: u32> Game for Hash<FAULT> {
    const SIMULATION: &str = "hash/1";

    fn new(setup: Setup) -> Self {
        Self { value: setup.seed, frame: 0, frames: setup.rules }
    }

    fn advance(&mut self, [a, b]: Inputs) {
        self.value = self.value.wrapping_mul(31).wrapping_add(u64::from(a) << 32 | u64::from(b))
            ^ u64::from(self.frame == FAULT);
        self.frame += 1;
    }

    fn is_over(&self) -> bool {
        self.frame >= self.frames
    }
}

struct Pair<G: Game = Hash> {
    first: Session<Hash>,
    second: Session<G>,
    /// By arrival: for which side, and what.
    wire: BTreeMap<(Duration, u64), (usize, Vec<u8>)>,
    one_way_ms: u64,
    /// For packets to each side.
    blocked: [bool; 2],
    burst: [u8; 2],
    inputs: Inputs,
    now: Duration,
    rng: ChaCha8Rng,
}

impl<G: Game> Pair<G> {
    fn new(seed: u64, frames: u32, one_way_ms: u64) -> Self {
        let (now, nonce) = (Duration::ZERO, [seed as u8; 16]);
        let (first, second) =
            (Session::new(now, 0, nonce, frames), Session::new(now, 1, nonce, frames));
        let (wire, blocked, burst, inputs) = Default::default();
        Self {
            first,
            second,
            wire,
            one_way_ms,
            blocked,
            burst,
            inputs,
            now,
            rng: ChaCha8Rng::seed_from_u64(seed),
        }
    }

    /// Each way has 20 ms of jitter, and loses 5 % in bursts of three.
    fn run(&mut self, ticks: u32) {
        for _ in 0..ticks {
            self.now += Duration::from_secs(1) / 60;
            while let Some(due) = self.wire.first_entry().filter(|first| first.key().0 <= self.now)
            {
                match due.remove_entry() {
                    ((at, _), (0, packet)) => self.first.handle_packet(at, &packet),
                    ((at, _), (_, packet)) => self.second.handle_packet(at, &packet),
                }
            }
            self.inputs = self
                .inputs
                .map(|held| if self.rng.random_ratio(1, 8) { self.rng.random() } else { held });
            self.first.tick(self.now, self.inputs[0]);
            self.second.tick(self.now, self.inputs[1]);
            let to_second = from_fn(|| self.first.poll_transmit()).map(|packet| (1, packet));
            for (to, packet) in
                to_second.chain(from_fn(|| self.second.poll_transmit()).map(|packet| (0, packet)))
            {
                self.burst[to] = self.burst[to]
                    .saturating_sub(1)
                    .max(3 * u8::from(self.rng.random_ratio(1, 58)));
                let delay =
                    Duration::from_millis(self.one_way_ms - 20 + self.rng.random_range(0..=40));
                if self.burst[to] == 0 && !self.blocked[to] {
                    self.wire.insert((self.now + delay, self.rng.random()), (to, packet));
                }
            }
        }
    }

    fn states(&self) -> [State; 2] {
        [self.first.state(), self.second.state()]
    }

    fn assert_same_match(&self, frames: usize) {
        assert_eq!(
            self.states(),
            [State::Over; 2],
            "{} ms: {:?}",
            self.one_way_ms,
            [self.first.telemetry(), self.second.telemetry()]
        );
        let replay = Replay::from_stored(&self.first.replay().to_stored()).unwrap();
        assert!(replay == self.second.replay() && replay.frames.len() == frames);
        let last = checksum(&replay.play(|_: &Hash| ()).unwrap());
        assert_eq!([checksum(self.first.game()), checksum(self.second.game())], [last; 2]);
    }
}

#[test]
fn a_hundred_thousand_frames_between_regions() {
    let mut pair: Pair = Pair::new(1, 100_000, 90);
    pair.run(50_000);
    let seen = pair.first.telemetry();
    assert!(
        (165.0..195.0).contains(&seen.rtt_ms)
            && (8.0..30.0).contains(&seen.jitter_ms)
            && (0.01..0.1).contains(&seen.loss),
        "{seen}"
    );
    pair.run(52_000);
    pair.assert_same_match(100_000);
    let seen = pair.first.telemetry();
    println!("{seen}");
    assert!(
        seen.rollbacks > 5000 && (2.0..8.0).contains(&seen.mean_depth()) && seen.stalls < 1000,
        "{seen}"
    );
}

#[test]
fn a_desync_is_reported_at_its_frame_on_both_sides() {
    let mut pair = Pair::<Hash<1234>>::new(2, 2000, 40);
    pair.run(1400);
    assert_eq!(pair.states(), [State::Failed(Failure::Desync(1234)); 2]);
    assert_eq!(pair.second.replay().play(|_: &Hash| ()).err(), Some(BadReplay::Differs(1234)));
}

fn recovers_from(blocked: [bool; 2]) {
    for seed in 0..20 {
        let mut pair: Pair = Pair::new(seed, 300, 40 + 5 * seed);
        pair.run(200);
        pair.blocked = blocked;
        pair.run(600);
        assert!(pair.first.telemetry().stalls > 400 && pair.second.telemetry().stalls > 400);
        pair.blocked = [false; 2];
        pair.run(400);
        pair.assert_same_match(300);
    }
}

#[test]
fn fault_a_stalled_peer_goes_on_sending() {
    recovers_from([true, true]);
}

#[test]
fn fault_one_way_loss_leaves_no_input_uncorrected() {
    recovers_from([true, false]);
    recovers_from([false, true]);
}

#[test]
fn a_side_that_is_ahead_lets_the_other_catch_up() {
    for seed in 0..20 {
        let mut pair: Pair = Pair::new(seed, 9999, 20 + 3 * seed);
        pair.run(200);
        // The first side's clock is a twentieth fast.
        for _ in 0..30 {
            pair.run(20);
            pair.first.tick(pair.now, 0);
        }
        pair.run(100);
        let [first, second] = [&pair.first, &pair.second].map(|side| side.telemetry().frames);
        assert!(first.abs_diff(second) <= 2, "seed {seed}: {first} and {second}");
    }
}

#[test]
fn the_machines_clock_changes_nothing() {
    let play = |pause: Duration| {
        let mut pair: Pair = Pair::new(7, 600, 90);
        // While GGRS synchronizes, in play, in a stall, and after it.
        for (ticks, is_blocked) in [(20, false), (200, false), (60, true), (20, true), (600, false)]
        {
            pair.blocked = [is_blocked; 2];
            pair.run(ticks);
            std::thread::sleep(pause);
        }
        pair.assert_same_match(600);
        (pair.first.telemetry(), pair.second.telemetry(), checksum(pair.first.game()))
    };
    // Each timer of GGRS takes 200 ms.
    assert_eq!(play(Duration::ZERO), play(Duration::from_millis(210)));
}

#[test]
fn another_version_other_rules_and_silence_each_end_it() {
    let mut pair: Pair = Pair::new(4, 100, 40);
    pair.second = Session::new(pair.now, 1, [4; 16], 101);
    pair.run(20);
    assert_eq!(pair.states(), [State::Failed(Failure::Incompatible); 2]);

    let mut pair: Pair = Pair::new(4, 100, 40);
    pair.second.tick(pair.now, 0);
    assert_eq!(pair.second.poll_transmit().unwrap(), b"\x01\x04\x04\x04\x04\x04\x04\x04\x04\x01\x00\x06hash/1\xfd\x04\x04\x04\x04\x04\x04\x04\x04\x64\x01");
    pair.first.handle_packet(pair.now, b"\x02\x04\x04\x04\x04\x04\x04\x04\x04");
    pair.blocked = [true; 2];
    pair.run(901);
    assert_eq!(pair.states(), [Failure::Incompatible, Failure::Gone].map(State::Failed));
}

#[test]
fn no_damaged_packet_makes_ggrs_panic() {
    let mut reached = 0;
    for seed in 0..300 {
        let mut pair: Pair = Pair::new(seed, 9999, 20);
        for _ in 0..150 {
            pair.run(1);
            for (_, packet) in
                pair.wire.values_mut().filter(|_| pair.now.as_millis() > u128::from(seed * 2))
            {
                let at = pair.rng.random_range(9..4 * packet.len());
                packet.get_mut(at).into_iter().for_each(|byte| {
                    *byte = pair.rng.random::<u8>() >> pair.rng.random_range(0..8)
                });
            }
        }
        reached += pair.first.telemetry().frames;
    }
    assert!(reached > 3000, "the damage must not stop every match before it starts");
}

#[test]
fn a_version_1_replay_opens_and_a_cut_one_does_not() {
    let stored = b"VLRP\x01\x0a\x00\x06hash/1\x07\x09\x01\x01\0\0\0\x02\0\0\0\x03\0\0\0";
    let replay = Replay::from_stored(stored).unwrap();
    assert_eq!(
        replay,
        Replay { frames: vec![([1, 2], 3)], ..Replay::new::<Hash>(Setup { seed: 7, rules: 9 }) }
    );
    assert_eq!(replay.to_stored(), stored);
    assert!(
        (0..stored.len()).all(|len| Replay::from_stored(&stored[..len]) == Err(BadReplay::Damaged))
    );
    assert_eq!(Replay::from_stored(b"VLRP\x02"), Err(BadReplay::Newer(2)));
}

#[test]
fn a_side_predicts_8_frames_and_bears_15_seconds_of_silence() {
    let mut pair: Pair = Pair::new(5, 9999, 20);
    pair.run(100);
    pair.blocked = [true; 2];
    pair.run(60);
    assert_eq!(pair.first.telemetry().frames as usize - pair.first.replay().frames.len(), 8);

    let mut session = Session::<Hash>::new(Duration::ZERO, 0, [5; 16], 9);
    for (ms, state) in [(14_999, State::Greeting), (15_000, State::Failed(Failure::Gone))] {
        session.tick(Duration::from_millis(ms), 0);
        assert_eq!(session.state(), state);
    }
}

#[test]
fn a_packet_of_over_1100_bytes_is_not_read() {
    let mut session = Session::<Hash>::new(Duration::ZERO, 0, [2; 16], 9);
    // This match's tag under another version, which ends the match once it is read.
    for (len, state) in [(1101, State::Greeting), (1100, State::Failed(Failure::Incompatible))] {
        session.handle_packet(Duration::ZERO, &vec![2; len]);
        assert_eq!(session.state(), state);
    }
}

#[test]
fn a_replay_holds_a_million_frames() {
    let open = |count: u32| {
        let (header, frames) =
            (b"VLRP\x01\x0e\x00\x06hash/1\x07\x09\xfc", vec![0; 12 * count as usize]);
        Replay::from_stored(&[&header[..], &count.to_le_bytes(), &frames].concat())
            .map(|replay| replay.frames.len())
    };
    assert_eq!([open(1_000_000), open(1_000_001)], [Ok(1_000_000), Err(BadReplay::Damaged)]);
}

#[test]
#[ignore = "`scripts/test limits` runs it, since it is slow"]
fn a_match_ends_at_a_million_frames() {
    let mut pair: Pair = Pair::new(6, u32::MAX, 20);
    pair.run(1_005_000);
    pair.assert_same_match(1_000_000);
}
