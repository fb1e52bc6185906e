//! Between matches: commands, and what the lobby says.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use duel_rules::Duel;
use launcher::versus::{self, Client, Meeting};
use matchmaker::{Fight, Lobby, Manifest, Phase, Place, Request};
use rollback::Game;

use crate::App;

const HELP: &str =
    "train · find · create · VS XXXX-XXXX · fight @handle · leave · replay [FILE] · quit";

enum Next {
    Train,
    Replay(String),
    Play(Box<Meeting>),
    Quit,
}

impl App {
    pub(crate) async fn run(mut self, client: Option<&Client>) -> Result<()> {
        self.console.say(HELP);
        loop {
            let next = tokio::select! {
                next = self.talk(client) => next,
                Some(meeting) = async { Some(meet(client?).await) } => meeting.map(|meeting| Next::Play(meeting.into())),
            };
            let outcome = match (next, client) {
                (Ok(Next::Play(meeting)), Some(client)) => self.play(client, *meeting).await,
                (Ok(Next::Train), _) => self.train().await,
                (Ok(Next::Replay(file)), _) => self.watch(&file).await,
                (Ok(_), _) => break,
                (Err(error), _) => Err(error),
            };
            outcome.unwrap_or_else(|error| self.console.say(format!("{error:#}")));
        }
        if let Some(client) = client {
            client.ask(Request::Leave);
            let mut lobby = client.lobby();
            drop(
                tokio::time::timeout(Duration::from_secs(1), lobby.wait_for(Lobby::is_settled))
                    .await,
            );
        }
        Ok(())
    }

    async fn talk(&mut self, client: Option<&Client>) -> Result<Next> {
        let (mut lobby, mut said) = (client.map(Client::lobby), Vec::new());
        loop {
            let news = lobby
                .as_mut()
                .map(|lobby| describe(&lobby.borrow_and_update()))
                .unwrap_or_default();
            news.iter()
                .filter(|line| !said.contains(*line))
                .for_each(|line| self.console.say(line));
            said = news;
            let line = tokio::select! {
                line = self.console.line() => line,
                Some(_) = async { Some(lobby.as_mut()?.changed().await) } => continue,
            };
            let (word, rest) = line.split_once(' ').unwrap_or((&line, ""));
            let next = match word.to_lowercase().as_str() {
                "quit" => return Ok(Next::Quit),
                "train" => Next::Train,
                "replay" => Next::Replay(rest.trim().into()),
                _ => {
                    self.ask(client, &line).unwrap_or_else(|error| self.console.say(error));
                    continue;
                }
            };
            client.inspect(|client| client.ask(Request::Leave));
            return Ok(next);
        }
    }

    fn ask(&self, client: Option<&Client>, line: &str) -> Result<()> {
        let client = client
            .context("You can train, replay or quit. For more, start the game with --server.")?;
        let manifest = Manifest {
            protocol: "rollback/1".into(),
            build: env!("CARGO_PKG_VERSION").into(),
            simulation: Duel::SIMULATION.into(),
            rules: self.args.frames.to_string(),
            content: "arena".into(),
        };
        let challenger = || {
            client
                .lobby()
                .borrow()
                .standing()
                .challengers
                .first()
                .cloned()
                .context("Nobody has challenged you.")
        };
        client.ask(match (Fight::parse(line).transpose()?, line.to_lowercase().as_str()) {
            (Some(Fight::Challenge(handle)), _) => Request::Challenge(handle, manifest),
            (Some(Fight::Accept), _) => Request::AcceptChallenge(challenger()?, manifest),
            (Some(Fight::Decline), _) => Request::DeclineChallenge(challenger()?),
            (_, "find") => Request::Find(manifest, self.args.region),
            (_, "create") => Request::Create(manifest),
            (_, "leave" | "n" | "no") => Request::Leave,
            (_, "y" | "yes") => {
                client.accept();
                return Ok(());
            }
            (_, code) if code.starts_with("vs") || code.contains('-') => {
                Request::Join(code.parse()?, manifest)
            }
            _ => bail!(HELP),
        });
        Ok(())
    }
}

async fn meet(client: &Client) -> Result<Meeting> {
    loop {
        drop(client.lobby().wait_for(|lobby| matches!(lobby.phase(), Phase::Connecting(_))).await);
        match client.meet(lan_room::Rules { capacity: 2, ..Default::default() }).await {
            // The lobby tells of these.
            Err(versus::Error::Trouble(_) | versus::Error::Idle) => {}
            meeting => return Ok(meeting?),
        }
    }
}

fn describe(lobby: &Lobby) -> Vec<String> {
    let standing = lobby.standing();
    let who = standing.handle.as_ref().map_or("a guest".into(), ToString::to_string);
    let phase = match lobby.phase() {
        Phase::Waiting(Place::Queued) => Some("Looking for an opponent…".into()),
        Phase::Waiting(Place::Hosting(code)) => {
            Some(format!("Your room is {code}. Give that to a friend."))
        }
        Phase::Waiting(Place::Challenging(handle)) => {
            Some(format!("You have challenged {handle}."))
        }
        Phase::Matched(found) if found.ready[usize::from(found.side & 1)] => {
            Some("Waiting for them to accept…".into())
        }
        Phase::Matched(found) => Some(format!(
            "Play against {}? y or n",
            found.opponent.as_ref().map_or("a guest".into(), ToString::to_string)
        )),
        Phase::Connecting(_) => Some("Measuring the routes between you…".into()),
        Phase::Error(trouble) => Some(trouble.to_string()),
        Phase::Idle | Phase::Waiting(_) | Phase::Playing(_) => None,
    };
    let setback = standing
        .trouble
        .filter(|_| standing.place != Place::Idle)
        .map(|trouble| trouble.to_string());
    let challenge = standing
        .challengers
        .first()
        .map(|from| format!("{from} challenges you: fight accept, or fight decline."));
    [(standing.version > 0).then(|| format!("You are {who}.")), setback, phase, challenge]
        .into_iter()
        .flatten()
        .collect()
}
