//! What the page and the commands act on: a player who is at home, on the way in, or in a room.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lan_room::Notice;
use launcher::words;
use serde::Serialize;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use vln_protocol::sync::lock;
use vln_protocol::{Ending, Goodbye};

use crate::args::Open;
use crate::control::{self, Address};
use crate::enter::Entered;
use crate::home::{Home, NO_ROOM};
use crate::seat::Seat;

pub(crate) struct App {
    pub(crate) home: Home,
    pub(crate) address: Address,
    /// For rooms that the page enters. `vlan host` and `vlan join` end with their one room instead.
    pub(crate) defaults: Option<Open>,
    pub(crate) quit: Notify,
    state: Mutex<State>,
}

struct State {
    seat: Option<Arc<Seat>>,
    /// What runs on the page's behalf: signing in, or entering and then staying.
    errand: Option<AbortOnDropHandle<()>>,
    news: News,
    last_asked: Instant,
    /// From `vlan open INVITE`, until the page that it opened takes it.
    offered_invite: Option<String>,
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct News {
    /// What is under way.
    step: Option<String>,
    /// How the last errand ended.
    outcome: Option<String>,
    failed: bool,
    /// Tells an outcome from an equal one before it.
    serial: u32,
}

impl App {
    pub(crate) async fn start(home: Home, defaults: Option<Open>) -> Result<Arc<Self>> {
        let (listener, address) = control::listen().await?;
        let state = State {
            seat: None,
            errand: None,
            news: News::default(),
            last_asked: Instant::now(),
            offered_invite: None,
        };
        let app =
            Arc::new(Self { home, address, defaults, quit: Notify::new(), state: state.into() });
        control::serve(listener, app.clone());
        Ok(app)
    }

    pub(crate) fn seat(&self) -> Result<Arc<Seat>> {
        self.state().seat.clone().context(NO_ROOM)
    }

    pub(crate) fn news(&self) -> News {
        let mut state = self.state();
        state.last_asked = Instant::now();
        state.news.clone()
    }

    /// For how long there has been neither a room nor a page.
    pub(crate) fn unused_for(&self) -> Duration {
        let state = self.state();
        if state.seat.is_some() { Duration::ZERO } else { state.last_asked.elapsed() }
    }

    /// Sets the invite that waits for the page, and returns the previous one.
    pub(crate) fn replace_offered_invite(&self, invite: Option<String>) -> Option<String> {
        std::mem::replace(&mut self.state().offered_invite, invite)
    }

    pub(crate) fn tell(&self, step: &str) {
        self.state().news.step = Some(step.into());
    }

    /// Runs `work` apart from the request that asked for it, so that reloading the page loses nothing.
    pub(crate) fn start_errand(
        self: &Arc<Self>,
        step: &str,
        work: impl Future<Output = Result<String>> + Send + 'static,
    ) -> Result<()> {
        let (mut state, app) = (self.state(), self.clone());
        ensure!(self.defaults.is_some() && state.seat.is_none(), "You are already in a room.");
        ensure!(state.news.step.is_none(), "Wait for what is under way, or cancel it.");
        state.news = News { step: Some(step.into()), ..News::default() };
        state.errand = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let outcome = work.await.map_err(|error| format!("{error:#}"));
            let failed = outcome.is_err();
            app.state().news = News {
                step: None,
                outcome: Some(outcome.unwrap_or_else(|why| why)),
                failed,
                serial: rand::random(),
            };
        })));
        Ok(())
    }

    /// Stays in a room that the page entered, and says how that ended.
    pub(crate) async fn visit(&self, entered: Entered) -> Result<String> {
        let is_host = entered.0.about.is_host;
        self.sit(&entered.0)?;
        match self.stay(entered, |_| ()).await {
            Ending::Goodbye(Goodbye::RoomClosed) if is_host => Ok("You ended the room.".into()),
            ending if ending.is_orderly() => Ok(words::ending(ending)),
            ending => anyhow::bail!(words::ending(ending)),
        }
    }

    /// Lets games, commands and the page reach the seat.
    pub(crate) fn sit(&self, seat: &Arc<Seat>) -> Result<()> {
        seat.claim.publish(&seat.ticket, &serde_json::to_string(&self.address)?)?;
        self.state().seat = Some(seat.clone());
        Ok(())
    }

    pub(crate) async fn stay(&self, (seat, mut notices): Entered, print: fn(&str)) -> Ending {
        let listener = Arc::downgrade(&seat);
        // On a thread, because a terminal that is paused must not pause commands.
        let printer = tokio::task::spawn_blocking(move || {
            while let Some(notice) = notices.blocking_recv() {
                let text = words::notice(&notice);
                // The page has buttons for a request, and no use for the commands.
                if let Some(seat) =
                    listener.upgrade().filter(|_| !matches!(notice, Notice::Asked { .. }))
                {
                    seat.note(text.clone());
                }
                print(&text);
            }
        });
        let ending = seat.member.ended().await;
        self.state().seat = None;
        drop(seat);
        let _ = printer.await;
        ending
    }

    /// Leaves the room, or gives up what is under way.
    pub(crate) fn leave(&self) {
        let mut state = self.state();
        match &state.seat {
            Some(seat) => seat.member.leave(),
            None => (state.errand, state.news) = (None, News::default()),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}
