//! Finding an opponent for an old game.

use anyhow::{Context, Result};
use lan_room::Rules;
use launcher::versus::{Client, Meeting};
use matchmaker::{Login, Manifest, Phase, Request};

use crate::args::Find;
use crate::enter::{self, Entered};
use crate::games::Game;
use crate::home::Home;
use crate::seat::{About, Seat};

/// `tell` hears of each step.
pub(crate) async fn find(home: &Home, args: Find, tell: impl Fn(&str)) -> Result<Entered> {
    let server = args
        .store
        .signal
        .clone()
        .context("Name a `vlan serve` server to look on, with --signal.")?;
    let (claim, game, wine) =
        (home.claim()?, Game::open(home, &args.game)?, args.player.wine.clone());
    let player = enter::player(home, &claim, args.player, args.store)?;
    let client =
        Client::connect(server, player, args.oidc_token.map_or(Login::Key, Login::Token)).await?;
    let manifest = Manifest {
        protocol: "vln/1".into(),
        build: game.build.map(|build| format!("{build:08x}")).unwrap_or_default(),
        content: game.profile.name.folded(),
        ..Manifest::default()
    };
    client.ask(Request::Find(manifest, args.region));

    let (rules, is_tailored) = enter::rules_for(Some(&game));
    let Meeting { member, notices, side, .. } = tokio::select! {
        meeting = client.meet(Rules { capacity: 2, ..rules }) => meeting?,
        never = accept_and_narrate(&client, tell) => never,
    };
    let about = About { is_host: side == 0, is_tailored, ..About::default() };
    let seat = Seat::new(home, claim, member, about, wine).await?;
    seat.set_up(game).await?;
    Ok((seat, notices))
}

async fn accept_and_narrate<T>(client: &Client, tell: impl Fn(&str)) -> T {
    let (mut lobby, mut said) = (client.lobby(), String::new());
    loop {
        let now = lobby.borrow_and_update().clone();
        let step = match now.phase() {
            Phase::Waiting(_) => {
                let why =
                    now.standing().trouble.map(|trouble| format!("{trouble} ")).unwrap_or_default();
                format!("{why}Looking for an opponent with the same build…")
            }
            Phase::Matched(_) => {
                client.accept();
                "Found one. Measuring the connection…".into()
            }
            _ => said.clone(),
        };
        if std::mem::replace(&mut said, step) != said {
            tell(&said);
        }
        let _ = lobby.changed().await;
    }
}
