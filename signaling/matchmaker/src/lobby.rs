//! One player's side of matchmaking.

use std::collections::VecDeque;

use crate::{Match, Place, Request, Stage, Standing, Trouble, Visit};

/// Sends each request until it is confirmed, and says what the player should see.
#[derive(Clone, Debug)]
pub struct Lobby {
    session: u32,
    standing: Standing,
    unconfirmed: VecDeque<Request>,
    /// The match whose link is up. It goes on whatever becomes of the server.
    playing: Option<Match>,
    failure: Option<Trouble>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Phase<'a> {
    Idle,
    /// For the server, or in this place for an opponent.
    Waiting(&'a Place),
    /// Answer with [`Request::Accept`] or [`Request::Leave`].
    Matched(&'a Match),
    Connecting(&'a Match),
    Playing(&'a Match),
    Error(Trouble),
}

impl Lobby {
    /// `session` should be random.
    pub fn new(session: u32) -> Self {
        Self {
            session,
            standing: Standing::default(),
            unconfirmed: VecDeque::new(),
            playing: None,
            failure: None,
        }
    }

    pub fn ask(&mut self, request: Request) {
        if request == Request::Leave {
            self.playing = None;
        }
        self.failure.take_if(|failure| *failure != Trouble::Replaced);
        self.unconfirmed.push_back(request);
    }

    /// What to send now. One request at a time keeps a visit small.
    pub fn visit(&self) -> Visit {
        let requests = self.unconfirmed.front().cloned().into_iter().collect();
        Visit {
            session: self.session,
            seen: self.standing.version,
            after: self.standing.applied,
            requests,
        }
    }

    pub fn handle_reply(&mut self, reply: Result<Standing, Trouble>) {
        let standing = match reply {
            Ok(standing) => standing,
            Err(trouble) => return self.failure = Some(trouble),
        };
        let confirmed = standing.applied.saturating_sub(self.standing.applied) as usize;
        self.unconfirmed.drain(..confirmed.min(self.unconfirmed.len()));
        self.failure.take_if(|failure| *failure != Trouble::NoLink);
        if let (Some(playing), Place::Matched(current)) = (&mut self.playing, &standing.place)
            && playing.id == current.id
        {
            *playing = current.clone();
        }
        self.standing = standing;
    }

    pub fn handle_linked(&mut self, linked: Match) {
        self.playing = Some(linked);
    }

    pub fn handle_link_failed(&mut self) {
        self.ask(Request::Leave);
        self.failure = Some(Trouble::NoLink);
    }

    pub fn standing(&self) -> &Standing {
        &self.standing
    }

    /// Whether the server still knows of the match that is being played.
    pub fn can_rematch(&self) -> bool {
        matches!((&self.standing.place, &self.playing), (Place::Matched(known), Some(playing)) if known.id == playing.id)
    }

    /// Whether the server has dealt with every request.
    pub fn is_settled(&self) -> bool {
        self.unconfirmed.is_empty()
    }

    pub fn phase(&self) -> Phase<'_> {
        if let Some(playing) = &self.playing {
            return Phase::Playing(playing);
        }
        let is_leaving = self.unconfirmed.contains(&Request::Leave);
        match (self.failure, &self.standing.place) {
            (Some(failure), _) => Phase::Error(failure),
            _ if self.unconfirmed.back() == Some(&Request::Leave) => Phase::Idle,
            _ if is_leaving => Phase::Waiting(&Place::Idle),
            (_, Place::Matched(found)) if found.stage == Stage::Proposed => Phase::Matched(found),
            (_, Place::Matched(found)) => Phase::Connecting(found),
            (_, Place::Idle) if self.is_settled() => {
                self.standing.trouble.map_or(Phase::Idle, Phase::Error)
            }
            (_, place) => Phase::Waiting(place),
        }
    }
}
