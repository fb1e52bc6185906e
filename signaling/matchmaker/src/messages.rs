//! What passes between a lobby and the coordinator.

use derive_more::Debug;
use serde::{Deserialize, Serialize};

use crate::routes::{Route, Sample};
use crate::{Code, Handle, Manifest, Part, Region};

/// Random, new for each round, and known only to the match's two players.
pub type Nonce = [u8; 16];

/// Who a player wants to be. The server decides the handle.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Login {
    Guest,
    /// The player's key. A server that has an OpenID provider takes it for a guest.
    #[default]
    Key,
    /// An OpenID Connect token.
    Token(#[debug(skip)] String),
}

/// A heartbeat, with the requests that no [`Standing`] has yet confirmed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Visit {
    /// Random, for one run of the player's program.
    pub session: u32,
    /// The version of the last standing, or zero.
    pub seen: u64,
    /// How many of the session's requests come before these.
    pub after: u32,
    pub requests: Vec<Request>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Find(Manifest, Region),
    Create(Manifest),
    Join(Code, Manifest),
    Challenge(Handle, Manifest),
    AcceptChallenge(Handle, Manifest),
    DeclineChallenge(Handle),
    /// Stops waiting, declines a proposal, or leaves a match.
    Leave,
    Accept(Nonce),
    /// For the other player alone.
    Signal(Nonce, #[debug(skip)] String),
    Report(Nonce, Vec<Sample>),
    Rematch(Nonce),
}

/// All that the coordinator has to tell one player.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub version: u64,
    /// How many of the session's requests have been dealt with.
    pub applied: u32,
    /// A guest has none.
    pub handle: Option<Handle>,
    pub place: Place,
    /// Why the last request failed, or the last match ended.
    pub trouble: Option<Trouble>,
    /// Oldest first.
    pub challengers: Vec<Handle>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    #[default]
    Idle,
    Queued,
    Hosting(Code),
    Challenging(Handle),
    Matched(Match),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Match {
    /// It stays the same through rematches.
    pub id: u64,
    #[debug(skip)]
    pub nonce: Nonce,
    /// Side 0 makes the offers and hosts the room.
    pub side: u8,
    pub opponent: Option<Handle>,
    pub stage: Stage,
    /// Who has accepted, reported or asked for a rematch, as the stage needs, by side.
    pub ready: [bool; 2],
    /// What the opponent has sent in this stage.
    #[debug(skip)]
    pub signals: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Proposed,
    Probing,
    Routed(Route),
}

/// Each displays as a sentence for the player.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    #[error("Guests can only create and join rooms by code. Sign in for more.")]
    Guest,
    #[error("The server did not accept your sign-in. It may have expired.")]
    Login,
    #[error("Your games cannot play together: they differ in their {0}.")]
    Differs(Part),
    #[error("No room has that code. It may have ended.")]
    NoSuchRoom,
    #[error("Too many wrong codes. Try again in a minute.")]
    TooManyTries,
    #[error("That challenge is no longer open.")]
    NoSuchChallenge,
    #[error("You cannot play against yourself.")]
    Yourself,
    #[error("The other player declined.")]
    Declined,
    #[error("The other player left.")]
    Left,
    #[error("Nobody answered in time.")]
    Unanswered,
    #[error("You did not answer in time.")]
    TooSlow,
    #[error("No connection between you is good enough for a match.")]
    NoRoute,
    #[error("The connection to the other player failed.")]
    NoLink,
    #[error("That request is too large.")]
    TooLarge,
    #[error("The server is full. Try again in a minute.")]
    Full,
    #[error("The server was out of reach for too long.")]
    Away,
    #[error("You signed in again from somewhere else.")]
    Replaced,
}
