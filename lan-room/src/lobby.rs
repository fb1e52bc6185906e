//! Players who wait to be accepted.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use vln_protocol::{Name, PlayerId};

use crate::{Notice, Refusal, Room};

/// How long a request lasts after the player last asked, and how long a rejection holds.
const REMEMBERED: Duration = Duration::from_secs(60);

const MAX_WAITING: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// See [`PlayerId::to_name`].
    pub id: Name,
    pub name: Name,
    pub state: RequestState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RequestState {
    Pending,
    /// Has an address, and is connecting.
    Admitted,
    Rejected,
    Removed,
}

impl RequestState {
    /// The state as the host reads it.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Pending => "waiting for your answer",
            Self::Admitted => "connecting",
            Self::Rejected => "rejected",
            Self::Removed => "removed",
        }
    }
}

impl Request {
    pub(crate) fn new(player: PlayerId, name: Name, state: RequestState) -> Self {
        Self { id: player.to_name(), name, state }
    }
}

#[derive(Default)]
pub(crate) struct Lobby {
    /// Each with the time at which it is forgotten.
    requests: BTreeMap<PlayerId, (Request, Duration)>,
    approved: BTreeSet<PlayerId>,
}

impl Lobby {
    pub(crate) fn requests(&self) -> impl Iterator<Item = (PlayerId, &Request)> {
        self.requests.iter().map(|(player, (request, _))| (*player, request))
    }

    pub(crate) fn waiting(&self) -> impl Iterator<Item = &Name> {
        let pending =
            self.requests.values().filter(|(request, _)| request.state == RequestState::Pending);
        pending.map(|(request, _)| &request.name)
    }

    pub(crate) fn approve(&mut self, player: PlayerId) {
        self.requests.remove(&player);
        self.approved.insert(player);
    }

    /// Withdraws any approval of `player`, and lists them in `state` until the request expires.
    pub(crate) fn set_state(
        &mut self,
        now: Duration,
        player: PlayerId,
        name: Name,
        state: RequestState,
    ) {
        self.approved.remove(&player);
        self.requests.insert(player, (Request::new(player, name, state), now + REMEMBERED));
    }

    pub(crate) fn next_expiry(&self) -> Option<Duration> {
        self.requests.values().map(|(_, expiry)| *expiry).min()
    }

    pub(crate) fn expire(&mut self, now: Duration) {
        self.requests.retain(|_, (_, expiry)| now < *expiry);
    }
}

impl Room {
    /// Whether a player gets in without waiting. Removing them ends that too.
    pub fn approve(&mut self, player: PlayerId, approved: bool) {
        if approved {
            self.lobby.approve(player)
        } else {
            self.lobby.approved.remove(&player);
        }
    }

    /// Affects later requests only. Those who are waiting go on waiting.
    pub fn set_approval(&mut self, approval: bool) {
        self.rules.approval = approval;
    }

    pub(crate) fn pass_lobby(
        &mut self,
        now: Duration,
        player: PlayerId,
        name: &Name,
    ) -> Result<(), Refusal> {
        match self.lobby.requests.get_mut(&player) {
            Some((Request { state: RequestState::Rejected, .. }, _)) => {
                return Err(Refusal::Rejected);
            }
            Some((Request { state: RequestState::Pending, .. }, expiry)) => {
                *expiry = now + REMEMBERED;
                return Err(Refusal::Pending);
            }
            _ => {}
        }
        if !self.rules.approval || self.lobby.approved.contains(&player) {
            self.lobby.approve(player);
            return Ok(());
        }
        if self.lobby.waiting().count() >= MAX_WAITING {
            return Err(Refusal::Busy);
        }
        let name = self.unique(name);
        self.lobby.set_state(now, player, name.clone(), RequestState::Pending);
        self.notify(Notice::Asked { name });
        Err(Refusal::Pending)
    }
}
