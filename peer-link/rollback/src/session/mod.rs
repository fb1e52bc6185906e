//! One side of a match.

mod engine;
mod outbox;
mod pace;
mod packet;
mod screening;
mod telemetry;

use std::collections::VecDeque;
use std::time::Duration;

use self::engine::Engine;
use self::packet::{Body, Hello, Packet, Status};
use self::telemetry::Meter;
pub use self::telemetry::Telemetry;
use crate::{Game, Replay, Setup};

/// Silence after which the other side is given up. It allows for a new connection.
const GRACE: Duration = Duration::from_secs(15);

/// Frames between two status packets, and the checksums that one holds at most.
const STATUS_INTERVAL: u32 = 6;
const MAX_CHECKSUMS: usize = 120;

/// Call [`tick`](Self::tick) 60 times a second, and drain [`poll_transmit`](Self::poll_transmit)
/// after it. Go on for a moment once it has ended, so that the other side learns that too.
pub struct Session<G: Game> {
    hello: Hello,
    tag: u64,
    state: State,
    engine: Engine<G>,
    meter: Meter,
    ticks: u32,
    heard: Duration,
    /// The other side has had our hello.
    is_greeted: bool,
    /// Frames whose checksums we have found equal, and those that the other side has.
    checked: usize,
    checked_there: usize,
    outgoing: VecDeque<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Greeting,
    Playing,
    /// Both sides have the same checksum for every frame.
    Over,
    Failed(Failure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("The other player's game is of another version.")]
    Incompatible,
    #[error("The two games went apart at frame {0}.")]
    Desync(usize),
    #[error("The other player has gone.")]
    Gone,
}

impl<G: Game> Session<G> {
    /// Both sides give the same `nonce`, which seeds the game and tells this match's packets from others.
    ///
    /// # Panics
    ///
    /// Unless `side` is 0 or 1.
    pub fn new(now: Duration, side: u8, nonce: [u8; 16], rules: u32) -> Self {
        let nonce = u128::from_le_bytes(nonce);
        let setup = Setup { seed: (nonce >> 64) as u64, rules };
        Self {
            hello: Hello { simulation: G::SIMULATION.into(), setup, side },
            tag: nonce as u64,
            state: State::Greeting,
            engine: Engine::new(setup, side.into()),
            meter: Meter::default(),
            ticks: 0,
            heard: now,
            is_greeted: false,
            checked: 0,
            checked_there: 0,
            outgoing: VecDeque::new(),
        }
    }

    /// Anything that is not a sound packet of this match is dropped.
    pub fn handle_packet(&mut self, now: Duration, bytes: &[u8]) {
        let Packet { number, body } = match Packet::read(self.tag, bytes) {
            Some(Ok(packet)) => packet,
            Some(Err(failure)) => return self.fail(failure),
            None => return,
        };
        self.heard = now;
        self.meter.note_packet(number);
        match (body, self.state) {
            (Body::Hello(theirs), State::Greeting) => {
                let agrees = theirs == Hello { side: 1 - self.hello.side, ..self.hello.clone() };
                self.state =
                    if agrees { State::Playing } else { State::Failed(Failure::Incompatible) };
            }
            (_, State::Greeting) | (Body::Hello(_), _) => {}
            (Body::Status(status), _) => self.handle_status(now, &status),
            (Body::Ggrs(message), _) => self.engine.handle_message(&message),
        }
    }

    /// One frame's worth of time, with what the player holds down.
    pub fn tick(&mut self, now: Duration, input: u32) {
        self.ticks = self.ticks.wrapping_add(1);
        if now >= self.heard + GRACE || self.engine.is_unheard() {
            self.fail(Failure::Gone);
        }
        if !self.is_greeted {
            self.send(Body::Hello(self.hello.clone()));
        }
        if matches!(self.state, State::Greeting | State::Failed(Failure::Incompatible)) {
            return;
        }
        let input = (self.state == State::Playing).then_some(input);
        for message in self.engine.tick(input, &mut self.meter.telemetry) {
            self.send(Body::Ggrs(message));
        }
        if self.state == State::Playing && self.engine.end().is_some_and(|end| self.checked >= end)
        {
            self.state = State::Over;
        }
        if self.ticks.is_multiple_of(STATUS_INTERVAL) {
            let unchecked =
                self.engine.confirmed().iter().skip(self.checked_there).take(MAX_CHECKSUMS);
            self.send(Body::Status(Status {
                stamp: self.meter.stamp(now),
                pace: self.engine.pace.ours,
                checked: self.checked as u32,
                first: self.checked_there as u32,
                checksums: unchecked.map(|(_, checksum)| *checksum).collect(),
            }));
        }
    }

    pub fn poll_transmit(&mut self) -> Option<Vec<u8>> {
        self.outgoing.pop_front()
    }

    pub fn state(&self) -> State {
        self.state
    }

    /// What to draw. It may rest on predictions.
    pub fn game(&self) -> &G {
        &self.engine.game
    }

    pub fn telemetry(&self) -> Telemetry {
        self.meter.telemetry
    }

    /// The frames for which both sides' inputs are known.
    pub fn replay(&self) -> Replay {
        Replay { frames: self.engine.confirmed().into(), ..Replay::new::<G>(self.hello.setup) }
    }

    fn handle_status(&mut self, now: Duration, status: &Status) {
        self.engine.pace.theirs = Some(status.pace);
        let ours = self.engine.confirmed();
        self.is_greeted = true;
        self.meter.note_stamp(now, status.stamp);
        self.checked_there = self.checked_there.max(status.checked as usize).min(ours.len());
        let Some(known) = self.checked.checked_sub(status.first as usize) else { return };
        for (theirs, (_, own)) in status.checksums.iter().skip(known).zip(&ours[self.checked..]) {
            if theirs != own {
                return self.fail(Failure::Desync(self.checked));
            }
            self.checked += 1;
        }
    }

    fn send(&mut self, body: Body) {
        self.outgoing.push_back(Packet { number: self.meter.next_number(), body }.write(self.tag));
    }

    fn fail(&mut self, failure: Failure) {
        if matches!(self.state, State::Greeting | State::Playing) {
            self.state = State::Failed(failure);
        }
    }
}
