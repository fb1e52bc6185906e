//! The player's place in a room, with the game that they play there.

use std::collections::VecDeque;
use std::num::NonZeroU8;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use launcher::Member;
use serde::Serialize;
use signaling::posters::Presence;
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;
use vln_protocol::sync::lock;
use vln_protocol::{Card, Name, Subnet};
use winsock_handover::Ticket;

use crate::args::Wine;
use crate::games::Game;
use crate::games::launch::Launch;
use crate::home::{Claim, Home};

const MAX_NOTICES: usize = 50;

/// The page asks far more often than a store should be asked.
const NEARBY_AGE: Duration = Duration::from_secs(4);

/// The rest of the status is worth having even when the store is away.
const NEARBY_PATIENCE: Duration = Duration::from_millis(2500);

/// Dropping it ends the programs that it launched.
pub(crate) struct Seat {
    pub(crate) member: Member,
    pub(crate) ticket: Ticket,
    pub(crate) about: About,
    pub(crate) claim: Claim,
    home: Home,
    wine: Wine,
    state: Mutex<State>,
}

/// What was settled on entering.
#[derive(Clone, Default, Serialize)]
pub(crate) struct About {
    pub(crate) is_host: bool,
    pub(crate) is_public: bool,
    pub(crate) is_open_network: bool,
    /// The room's ports are those of the game that it was opened for.
    pub(crate) is_tailored: bool,
    /// Where the invite works, unless that is everywhere.
    pub(crate) reach: Option<&'static str>,
    /// The host's part of its card.
    #[serde(skip)]
    pub(crate) card: Card,
}

#[derive(Serialize)]
pub(crate) struct Progress {
    game: Option<Name>,
    playing: bool,
    serving: bool,
    /// Numbered, oldest first.
    notices: VecDeque<(u64, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Client,
    Server,
}

#[derive(Default)]
struct State {
    game: Option<Game>,
    running: [Option<AbortOnDropHandle<()>>; 2],
    notices: VecDeque<(u64, String)>,
    failure: Option<String>,
    nearby: Option<(Instant, Vec<Presence>)>,
}

impl State {
    fn note(&mut self, notice: String) {
        let notices = &mut self.notices;
        notices.push_back((notices.back().map_or(1, |(number, _)| number + 1), notice));
        notices.retain_back(MAX_NOTICES);
    }
}

impl Seat {
    pub(crate) async fn new(
        home: &Home,
        claim: Claim,
        member: Member,
        about: About,
        wine: Wine,
    ) -> Result<Arc<Self>> {
        member.set_card(about.card.clone());
        let ticket = ticket(&member).await?;
        Ok(Arc::new(Self {
            member,
            ticket,
            about,
            claim,
            home: home.clone(),
            wine,
            state: Mutex::default(),
        }))
    }

    pub(crate) fn choose(&self, game: Game) -> Result<()> {
        let mut state = self.state();
        let same = state.game.as_ref().is_some_and(|old| old.profile.name == game.profile.name);
        ensure!(
            same || state.running.iter().all(Option::is_none),
            "Stop the game that is running first."
        );
        let is_free = !self.about.is_tailored || state.game.is_none();
        ensure!(same || is_free, "This room is set up for its game. Open a new room for another.");
        (state.game, state.failure) = (Some(game), None);
        self.show_card(&state);
        Ok(())
    }

    /// Chooses the room's game, and for the host starts its server if that is a program apart.
    pub(crate) async fn set_up(self: &Arc<Self>, game: Game) -> Result<()> {
        let serves =
            self.about.is_host && game.profile.server.as_ref().is_some_and(|server| !server.plays);
        self.choose(game)?;
        if serves { self.start_server().await } else { Ok(()) }
    }

    /// Starts the player's own game.
    pub(crate) async fn launch(self: &Arc<Self>) -> Result<()> {
        let game = self.game()?;
        let serves =
            self.about.is_host && game.profile.server.as_ref().is_some_and(|server| server.plays);
        let launch = match (serves, self.about.is_open_network) {
            (true, _) => self.server(&game).await,
            // With no host there is no address to fill in, so players meet in the game's own menus.
            (false, true) => game.plain(&self.home),
            (false, false) => game.client(&self.home, &self.wine, Subnet::ROOM.host()).await,
        };
        self.start(Role::Client, launch?)
    }

    pub(crate) async fn start_server(self: &Arc<Self>) -> Result<()> {
        ensure!(self.about.is_host, launcher::Error::NotHost);
        self.start(Role::Server, self.server(&self.game()?).await?)
    }

    pub(crate) fn stop(&self, server: bool) {
        self.finish(if server { Role::Server } else { Role::Client }, None);
    }

    pub(crate) fn note(&self, notice: String) {
        self.state().note(notice);
    }

    pub(crate) fn fail(&self, why: String) {
        self.state().failure = Some(why);
    }

    /// Why the last program stopped, if not of its own accord.
    pub(crate) fn failure(&self) -> Option<String> {
        self.state().failure.clone()
    }

    pub(crate) fn progress(&self) -> Progress {
        let state = self.state();
        let [playing, serving] = state.running.each_ref().map(Option::is_some);
        let game = state.game.as_ref().map(|game| game.profile.name.clone());
        Progress { game, playing, serving, notices: state.notices.clone() }
    }

    pub(crate) async fn nearby(&self, fresh: bool) -> Vec<Presence> {
        let known = self.state().nearby.clone();
        if let Some((_, nearby)) = known.filter(|(at, _)| !fresh && at.elapsed() < NEARBY_AGE) {
            return nearby;
        }
        let asked = timeout(NEARBY_PATIENCE, self.member.nearby()).await;
        let nearby = asked.ok().and_then(Result::ok).unwrap_or_default();
        self.state().nearby.insert((Instant::now(), nearby)).1.clone()
    }

    fn game(&self) -> Result<Game> {
        self.state().game.clone().context("Choose a game first.")
    }

    async fn server(&self, game: &Game) -> Result<Launch> {
        game.server(&self.home, &self.wine, Subnet::ROOM.host(), self.teams(game)).await
    }

    fn teams(&self, game: &Game) -> Option<NonZeroU8> {
        let range = game.profile.server.as_ref()?.teams.as_ref().filter(|_| self.about.is_host)?;
        Some(self.about.card.teams.unwrap_or(range.least).min(range.most).max(range.least))
    }

    fn start(self: &Arc<Self>, role: Role, launch: Launch) -> Result<()> {
        let mut state = self.state();
        ensure!(state.running[role as usize].is_none(), "It is already running.");
        let (seat, running) =
            (Arc::downgrade(self), launch.run(self.ticket.clone(), self.wine.clone()));
        let task = tokio::spawn(async move {
            let failure = running.await.err().map(|error| format!("{error:#}"));
            seat.upgrade().inspect(|seat| seat.finish(role, failure));
        });
        (state.running[role as usize], state.failure) = (Some(AbortOnDropHandle::new(task)), None);
        self.show_card(&state);
        Ok(())
    }

    fn finish(&self, role: Role, failure: Option<String>) {
        let mut state = self.state();
        (state.running[role as usize], state.failure) = (None, failure.or(state.failure.take()));
        self.show_card(&state);
    }

    fn show_card(&self, state: &State) {
        let Some(game) = &state.game else { return };
        self.member.set_card(Card {
            title: self.about.card.title.clone(),
            game: Some(game.profile.name.clone()),
            build: game.build,
            teams: self.teams(game),
            ready: state.running[Role::Client as usize].is_some(),
        });
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

/// What a game needs to attach to `member`.
pub(crate) async fn ticket(member: &Member) -> Result<Ticket> {
    let token = rand::random();
    Ok(Ticket {
        port: member.open_game_port(token).await?.0,
        token,
        lifeline_port: None,
        trace: false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_50_notices_are_kept() {
        let mut state = State::default();
        (1..=51).for_each(|number| state.note(number.to_string()));
        assert!(state.notices.into_iter().eq((2..=51).map(|number| (number, number.to_string()))));
    }
}
