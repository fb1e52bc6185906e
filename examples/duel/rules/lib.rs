//! Two light cycles leave walls behind them. Each can jump a wall every few seconds.

use rollback::{Game, Inputs, Setup};
use serde::Serialize;

pub const WIDTH: i8 = 62;
pub const HEIGHT: i8 = 36;

/// An input is at most one of these, with or without [`JUMP`].
pub const UP: u32 = 1;
pub const RIGHT: u32 = 2;
pub const DOWN: u32 = 3;
pub const LEFT: u32 = 4;
pub const JUMP: u32 = 8;

/// Frames between two moves.
pub const STEP: u32 = 4;

const WINS: u8 = 3;

/// In moves: a jump, the wait for the next, and the pauses before and after a round.
const AIRBORNE: u8 = 4;
const RECHARGE: u8 = 45;
const PAUSE: u8 = 20;

type Cell = (i8, i8);

#[derive(Clone, Serialize)]
pub struct Duel {
    pub cycles: [Cycle; 2],
    pub scores: [u8; 2],
    pub frame: u32,
    /// With no rules, the first to three wins. Otherwise the game lasts this many frames.
    length: u32,
    chance: u64,
    pause: u8,
}

#[derive(Clone, Default, Serialize)]
pub struct Cycle {
    pub at: Cell,
    pub has_crashed: bool,
    /// Moves until it can jump again.
    pub recharge: u8,
    heading: u32,
    wish: u32,
    /// A bit for each cell of each row.
    wall: Vec<u64>,
}

impl Game for Duel {
    const SIMULATION: &str = "duel/1";

    fn new(setup: Setup) -> Self {
        let (cycles, scores) = Default::default();
        let mut duel =
            Self { cycles, scores, frame: 0, length: setup.rules, chance: setup.seed, pause: 0 };
        duel.start_round();
        duel
    }

    fn advance(&mut self, inputs: Inputs) {
        if self.is_over() {
            return;
        }
        self.frame += 1;
        for (cycle, input) in self.cycles.iter_mut().zip(inputs) {
            cycle.wish = if input == 0 { cycle.wish } else { input };
        }
        if self.frame.is_multiple_of(STEP) {
            self.step();
        }
    }

    fn is_over(&self) -> bool {
        if self.length == 0 {
            self.scores.contains(&WINS) && self.pause == 0
        } else {
            self.frame >= self.length
        }
    }
}

impl Duel {
    /// What a decent player would press.
    pub fn advice(&self, side: usize) -> u32 {
        let cycle = &self.cycles[side];
        let room = |heading| {
            std::iter::successors(Some(ahead(cycle.at, heading)), |at| Some(ahead(*at, heading)))
                .take(12)
                .take_while(|at| self.is_free(*at))
                .count()
        };
        let whim = (self.chance ^ u64::from(self.frame / STEP + 97 * side as u32))
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            >> 58;
        let headings = [0, 1, 2, 3]
            .map(|turn| (turn + whim as u32) % 4 + 1)
            .into_iter()
            .filter(|heading| !is_reverse(*heading, cycle.heading));
        match headings.max_by_key(|heading| room(*heading)) {
            _ if room(cycle.heading) > 1 && whim > 3 => 0,
            Some(best) if room(best) > 1 => best,
            best => best.unwrap_or(0) | JUMP,
        }
    }

    fn start_round(&mut self) {
        self.chance = self
            .chance
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        let row = 6 + ((self.chance >> 33) % (HEIGHT as u64 - 12)) as i8;
        let starts = [((10, row), RIGHT), ((WIDTH - 11, HEIGHT - 1 - row), LEFT)];
        self.cycles = starts.map(|(at, heading)| Cycle {
            at,
            heading,
            wall: vec![0; HEIGHT as usize],
            ..Cycle::default()
        });
        self.pause = PAUSE;
    }

    fn step(&mut self) {
        if self.pause > 0 {
            return self.pause -= 1;
        }
        if self.cycles.iter().any(|cycle| cycle.has_crashed) {
            return self.start_round();
        }
        self.cycles.iter_mut().for_each(Cycle::ride);
        let [first, second] = &self.cycles;
        let crashed = [(first, second), (second, first)].map(|(cycle, other)| {
            let hits = !self.is_free(cycle.at) || (cycle.at == other.at && !other.is_airborne());
            !is_inside(cycle.at) || (hits && !cycle.is_airborne())
        });
        for side in 0..2 {
            self.cycles[side].has_crashed = crashed[side];
            self.scores[side] =
                self.scores[side].saturating_add((crashed[1 - side] && !crashed[side]).into());
        }
        self.pause = if crashed.contains(&true) { PAUSE } else { 0 };
    }

    fn is_free(&self, cell: Cell) -> bool {
        is_inside(cell) && !self.cycles.iter().any(|cycle| cycle.has_wall(cell))
    }
}

impl Cycle {
    pub fn has_wall(&self, (x, y): Cell) -> bool {
        is_inside((x, y)) && self.wall[y as usize] >> x & 1 == 1
    }

    pub fn is_airborne(&self) -> bool {
        self.recharge > RECHARGE
    }

    fn ride(&mut self) {
        if !self.is_airborne() {
            self.wall[self.at.1 as usize] |= 1 << self.at.0;
        }
        let wish = std::mem::take(&mut self.wish);
        if let heading @ UP..=LEFT = wish & !JUMP
            && !is_reverse(heading, self.heading)
        {
            self.heading = heading;
        }
        self.recharge = if wish & JUMP != 0 && self.recharge == 0 {
            RECHARGE + AIRBORNE
        } else {
            self.recharge.saturating_sub(1)
        };
        self.at = ahead(self.at, self.heading);
    }
}

fn ahead((x, y): Cell, heading: u32) -> Cell {
    [(x, y - 1), (x + 1, y), (x, y + 1), (x - 1, y)][heading as usize - 1]
}

fn is_reverse(heading: u32, of: u32) -> bool {
    heading.abs_diff(of) == 2
}

fn is_inside((x, y): Cell) -> bool {
    (0..WIDTH).contains(&x) && (0..HEIGHT).contains(&y)
}

/// Plays a replay, checking each frame, and gives the last checksum.
#[cfg(target_family = "wasm")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn play(stored: &[u8]) -> Result<u32, wasm_bindgen::JsError> {
    Ok(rollback::checksum(&rollback::Replay::from_stored(stored)?.play(|_: &Duel| ())?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_released_replay_still_plays() {
        let replay = rollback::Replay::from_stored(include_bytes!("released.replay")).unwrap();
        assert!(replay.play(|_: &Duel| ()).unwrap().scores.contains(&WINS));
    }

    #[test]
    fn a_wall_ends_a_round_unless_it_is_jumped() {
        for (input, scores) in [(0, [0, 1]), (JUMP, [0, 0])] {
            let mut duel = Duel { pause: 0, ..Duel::new(Setup::default()) };
            duel.cycles[1].wall.fill(1 << 12);
            (0..8 * STEP).for_each(|_| duel.advance([input, 0]));
            assert_eq!(duel.scores, scores);
        }
    }
}
