//! Rollback for two players, on GGRS.
//!
//! A `Session` takes packets and inputs, and gives packets. It never touches a socket. Without the
//! `session` feature there are only replays.
//!
//! ```
//! use rollback::{Game, Inputs, Replay, Setup};
//!
//! #[derive(Clone, serde::Serialize)]
//! struct Sum(u32);
//!
//! impl Game for Sum {
//!     const SIMULATION: &str = "sum/1";
//!     fn new(_: Setup) -> Self { Self(0) }
//!     fn advance(&mut self, [a, b]: Inputs) { self.0 += a + b }
//!     fn is_over(&self) -> bool { self.0 > 9 }
//! }
//!
//! let (mut game, mut replay) = (Sum(0), Replay::new::<Sum>(Setup::default()));
//! replay.record(&mut game, [3, 4]);
//! assert_eq!(Replay::from_stored(&replay.to_stored())?.play(|_: &Sum| ())?.0, 7);
//! # Ok::<(), rollback::BadReplay>(())
//! ```
#![forbid(unsafe_code)]

mod replay;
#[cfg(feature = "session")]
mod session;

pub use replay::{BadReplay, MAX_FRAMES, Replay};
use serde::{Deserialize, Serialize};
#[cfg(feature = "session")]
pub use session::{Failure, Session, State, Telemetry};

pub const FRAMES_A_SECOND: u32 = 60;

/// What each side holds down in one frame.
pub type Inputs = [u32; 2];

/// A simulation that depends on nothing but its setup and inputs. It serializes all of its state.
pub trait Game: Clone + Serialize + 'static {
    /// A name that changes whenever the same inputs could give another result.
    const SIMULATION: &str;

    fn new(setup: Setup) -> Self;

    /// A session does not call it on a game that is over.
    fn advance(&mut self, inputs: Inputs);

    fn is_over(&self) -> bool;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setup {
    pub seed: u64,
    /// Whatever the game lets players choose.
    pub rules: u32,
}

/// The same on every kind of machine.
pub fn checksum(game: &impl Game) -> u32 {
    crc32fast::hash(&vln_protocol::packed::pack(game))
}
