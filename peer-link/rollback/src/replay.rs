//! A match's inputs and checksums, and their file.

use vln_protocol::packed::{pack, unpack};

use crate::{Game, Inputs, Setup, checksum};

/// Over four hours. A match ends there.
pub const MAX_FRAMES: usize = 1_000_000;

const MAGIC: &[u8; 4] = b"VLRP";
const VERSION: u8 = 1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replay {
    pub simulation: String,
    pub setup: Setup,
    /// Each frame's inputs, and the checksum after them.
    pub frames: Vec<(Inputs, u32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadReplay {
    #[error("That is not a replay, or it is damaged.")]
    Damaged,
    #[error("That replay has format version {0}, from a newer vlan.")]
    Newer(u8),
    #[error("That replay is of another game, or another version of it.")]
    OtherGame,
    #[error("That replay goes differently here, from frame {0}.")]
    Differs(usize),
}

impl Replay {
    pub fn new<G: Game>(setup: Setup) -> Self {
        Self { simulation: G::SIMULATION.into(), setup, frames: Vec::new() }
    }

    /// Advances `game` by one frame, and keeps that frame.
    pub fn record(&mut self, game: &mut impl Game, inputs: Inputs) {
        game.advance(inputs);
        self.frames.push((inputs, checksum(game)));
    }

    /// Shows `watch` each frame, checks it against the record, and gives the last.
    pub fn play<G: Game>(&self, mut watch: impl FnMut(&G)) -> Result<G, BadReplay> {
        let mut game = (self.simulation == G::SIMULATION)
            .then(|| G::new(self.setup))
            .ok_or(BadReplay::OtherGame)?;
        for (frame, (inputs, expected)) in self.frames.iter().enumerate() {
            game.advance(*inputs);
            if checksum(&game) != *expected {
                return Err(BadReplay::Differs(frame));
            }
            watch(&game);
        }
        Ok(game)
    }

    /// `VLRP`, the version, the packed header after its length, then three words for each frame.
    pub fn to_stored(&self) -> Vec<u8> {
        let header = pack(&(&self.simulation, self.setup, self.frames.len() as u32));
        let mut stored =
            [MAGIC, &[VERSION][..], &(header.len() as u16).to_le_bytes(), &header].concat();
        stored.extend(
            self.frames.iter().flat_map(|&([a, b], sum)| [a, b, sum]).flat_map(u32::to_le_bytes),
        );
        stored
    }

    pub fn from_stored(stored: &[u8]) -> Result<Self, BadReplay> {
        match stored.strip_prefix(MAGIC).and_then(<[u8]>::split_first) {
            Some((&VERSION, rest)) => Self::read(rest).ok_or(BadReplay::Damaged),
            Some((&newer @ 2.., _)) => Err(BadReplay::Newer(newer)),
            _ => Err(BadReplay::Damaged),
        }
    }

    fn read(stored: &[u8]) -> Option<Self> {
        let (len, rest) = stored.split_first_chunk()?;
        let (header, rest) = rest.split_at_checked(u16::from_le_bytes(*len).into())?;
        let (simulation, setup, count): (String, Setup, u32) = unpack(header).ok()?;
        (count as usize <= MAX_FRAMES && rest.len() == count as usize * 12).then(|| {
            let words =
                rest.as_chunks().0.as_chunks().0.iter().map(|frame| frame.map(u32::from_le_bytes));
            Self { simulation, setup, frames: words.map(|[a, b, sum]| ([a, b], sum)).collect() }
        })
    }
}
