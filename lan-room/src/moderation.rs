//! Accepting, rejecting, removing, banning and unbanning players.
//!
//! Each operation selects one player, by name or by [id](PlayerId::to_name). Names are reused, so a
//! name that matches several players selects none of them.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use vln_protocol::{Goodbye, Name, PlayerId};

use crate::{RequestState, Room};

const MAX_BANS: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ban {
    /// See [`PlayerId::to_name`].
    pub id: Name,
    pub name: Name,
}

/// A player whom a name may refer to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    pub player: PlayerId,
    pub name: Name,
    /// Distinguishes players of one name, such as "at 10.77.0.2" or "removed".
    pub description: String,
}

/// Each displays as a sentence for the player.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModerationError {
    #[error("Nobody of that name is there.")]
    NotFound,
    #[error("Nobody of that name is banned.")]
    NotBanned,
    /// Repeat the operation with the id of one candidate.
    #[error("Several players have that name. Give one of these ids instead:{}", format_candidates(.0))]
    Ambiguous(Vec<Candidate>),
    #[error("A room holds at most {MAX_BANS} bans. Unban a player first.")]
    TooManyBans,
}

impl Candidate {
    /// The one player whom `selector`, a name or an id, refers to.
    ///
    /// Of several entries for one player, the last that matches is used.
    pub fn select(candidates: Vec<Self>, selector: &Name) -> Result<Self, ModerationError> {
        let (id, name) = (PlayerId::from_name(selector), selector.folded());
        let is_match = |candidate: &Self| match id {
            Some(id) => candidate.player == id,
            None => candidate.name.folded() == name,
        };
        let mut matches = Vec::<Self>::new();
        for candidate in candidates.into_iter().filter(is_match) {
            matches.retain(|other| other.player != candidate.player);
            matches.push(candidate);
        }
        if matches.len() > 1 {
            return Err(ModerationError::Ambiguous(matches));
        }
        matches.pop().ok_or(ModerationError::NotFound)
    }

    fn new(player: PlayerId, name: &Name, description: &str) -> Self {
        Self { player, name: name.clone(), description: description.into() }
    }
}

impl Room {
    /// Accepts or rejects a waiting player. Asking to admit them again then gives the verdict.
    pub fn decide(
        &mut self,
        now: Duration,
        selector: &Name,
        accept: bool,
    ) -> Result<PlayerId, ModerationError> {
        let pending = self.list_requesters(|state| state == RequestState::Pending);
        let Candidate { player, name, .. } = Candidate::select(pending, selector)?;
        if accept {
            self.lobby.approve(player);
        } else {
            self.lobby.set_state(now, player, name, RequestState::Rejected);
        }
        Ok(player)
    }

    /// Closes a player's link and resets their streams. With `ban`, they cannot come back.
    ///
    /// A ban may be meant for a player who has gone, so its name is matched against those too. A
    /// kick considers them only if nobody in the room matches.
    pub fn remove(
        &mut self,
        now: Duration,
        selector: &Name,
        ban: bool,
    ) -> Result<PlayerId, ModerationError> {
        let Candidate { player, name, .. } = match Candidate::select(self.list_present(), selector)
        {
            Ok(present) if !ban => present,
            _ => self.select_known(selector)?,
        };
        if ban && !self.is_banned(player) {
            (self.bans.len() < MAX_BANS).ok_or(ModerationError::TooManyBans)?;
            self.bans.push((player, name.clone()));
        }
        self.lobby.set_state(now, player, name, RequestState::Removed);
        if let Some(link) = self.get_player_link(player) {
            self.close_link(now, link, Goodbye::Removed);
        }
        self.settle(now);
        Ok(player)
    }

    /// Lets a banned player ask to join again, as any newcomer does.
    pub fn unban(&mut self, selector: &Name) -> Result<PlayerId, ModerationError> {
        let player = match Candidate::select(self.list_banned(), selector) {
            Err(ModerationError::NotFound) => return Err(ModerationError::NotBanned),
            selected => selected?.player,
        };
        self.bans.retain(|(banned, _)| *banned != player);
        Ok(player)
    }

    pub(crate) fn is_banned(&self, player: PlayerId) -> bool {
        self.bans.iter().any(|(banned, _)| *banned == player)
    }

    /// Selects among all players whom the room remembers, and the banned only if no other matches.
    fn select_known(&self, selector: &Name) -> Result<Candidate, ModerationError> {
        let departed =
            self.seats.list_vacated().map(|seat| Candidate::new(seat.player, &seat.name, "left"));
        let known = departed.chain(self.list_requesters(|_| true)).chain(self.list_present());
        let unbanned = known.filter(|candidate| !self.is_banned(candidate.player));
        match Candidate::select(unbanned.collect(), selector) {
            Err(ModerationError::NotFound) => Candidate::select(self.list_banned(), selector),
            selected => selected,
        }
    }

    fn list_present(&self) -> Vec<Candidate> {
        let present = self.seats.taken().map(|(address, seat)| {
            Candidate::new(seat.player, &seat.name, &format!("in the room at {address}"))
        });
        present.collect()
    }

    fn list_requesters(&self, include: fn(RequestState) -> bool) -> Vec<Candidate> {
        let requests = self.lobby.requests().filter(move |(_, request)| include(request.state));
        requests
            .map(|(player, request)| {
                Candidate::new(player, &request.name, request.state.describe())
            })
            .collect()
    }

    fn list_banned(&self) -> Vec<Candidate> {
        self.bans.iter().map(|(player, name)| Candidate::new(*player, name, "banned")).collect()
    }
}

fn format_candidates(candidates: &[Candidate]) -> String {
    let format_line = |Candidate { player, name, description }: &Candidate| {
        format!("\n  {}  {name}, {description}", player.to_name())
    };
    candidates.iter().map(format_line).collect()
}
