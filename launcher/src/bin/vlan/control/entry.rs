//! The page's forms, turned into what `vlan host` and `vlan join` would have been given.

use std::net::Ipv4Addr;
use std::num::NonZeroU8;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use lan_room::Rules;
use matchmaker::Region;
use serde::{Deserialize, Serialize};
use vln_protocol::Name;

use super::action::bad_server;
use crate::addresses::{login_url, server_url};
use crate::app::App;
use crate::args::{Find, Host, Join, Player, Store};
use crate::games::Game;
use crate::settings::{Place, Privacy};
use crate::{enter, find};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Party {
    #[serde(flatten)]
    who: Who,
    title: String,
    game: Option<Name>,
    teams: Option<NonZeroU8>,
    place: Place,
    public: bool,
    approval: bool,
    host_token: String,
}

/// With no invite, it is to the server's open network.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Visit {
    #[serde(flatten)]
    who: Who,
    invite: Option<String>,
    channel: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Search {
    #[serde(flatten)]
    who: Who,
    game: Option<Name>,
    region: Region,
    host_token: String,
    oidc_token: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Who {
    name: String,
    server: String,
    relay_only: bool,
    show_email: bool,
}

/// Only the changed choice is sent, so that a stale tab cannot revert another.
#[derive(Serialize, Deserialize)]
pub(crate) struct PrivacyUpdate {
    relay_only: Option<bool>,
    show_email: Option<bool>,
    public: Option<bool>,
    approval: Option<bool>,
}

impl PrivacyUpdate {
    pub(super) fn apply(self, privacy: &mut Privacy) {
        *privacy = Privacy {
            relay_only: self.relay_only.unwrap_or(privacy.relay_only),
            show_email: self.show_email.unwrap_or(privacy.show_email),
            public: self.public.unwrap_or(privacy.public),
            approval: self.approval.unwrap_or(privacy.approval),
        };
    }
}

impl Party {
    pub(super) fn open(self, app: &Arc<App>) -> Result<()> {
        let signal = match self.place {
            Place::Network | Place::Internet => None,
            Place::Server => Some(server_url(&self.who.server).map_err(bad_server)?),
            Place::Berrry => Some(login_url(&self.who.server).map_err(bad_server)?),
        };
        ensure!(signal.is_some() || !self.public, "A public room needs a server to list it.");
        let title: Name =
            self.title.parse().map_err(|why| anyhow!("Check the room's name: {why}."))?;
        self.game.as_ref().map(|game| Game::open(&app.home, game)).transpose()?;
        let (player, mut store) = self.who.remember(app, signal)?;
        app.home.change_settings(|settings| {
            (settings.place, settings.game) = (self.place, self.game.clone())
        })?;
        store.internet = self.place == Place::Internet;
        store.services.host_token = given(&self.host_token).or(store.services.host_token);
        let args = Host {
            player,
            store,
            listen: (Ipv4Addr::UNSPECIFIED, 0).into(),
            public: self.public.then(|| title.clone()),
            title: Some(title),
            game: self.game,
            teams: self.teams,
            no_approval: !self.approval,
            capacity: Rules::default().capacity,
            server_port: None,
            ports: Vec::new(),
        };
        let visitor = app.clone();
        app.start_errand("Opening your room…", async move {
            visitor.visit(enter::host(&visitor.home, args).await?).await
        })
    }
}

impl Visit {
    pub(super) fn start(self, app: &Arc<App>) -> Result<()> {
        self.invite.as_deref().map(str::parse::<signaling::Invite>).transpose()?;
        let open = self.invite.is_none();
        let signal = open.then(|| server_url(&self.who.server).map_err(bad_server)).transpose()?;
        let (player, store) = self.who.remember(app, signal)?;
        let args = Join {
            invite: self.invite.into_iter().collect(),
            open,
            channel: given(&self.channel),
            store,
            player,
        };
        let (visitor, teller) = (app.clone(), app.clone());
        app.start_errand("Connecting…", async move {
            let home = &visitor.home;
            let entered = enter::join(home, args, move |step| teller.tell(step)).await?;
            // It is the player's own last choice. What the host plays never selects anything here.
            if let Some(name) = home.settings()?.game
                && let Err(error) = Game::open(home, &name).and_then(|game| entered.0.choose(game))
            {
                entered.0.fail(format!("{error:#}"));
            }
            visitor.visit(entered).await
        })
    }
}

impl Search {
    pub(super) fn start(self, app: &Arc<App>) -> Result<()> {
        let game = self.game.context("Choose the game that you want an opponent for.")?;
        let (player, mut store) =
            self.who.remember(app, Some(server_url(&self.who.server).map_err(bad_server)?))?;
        store.services.host_token = given(&self.host_token).or(store.services.host_token);
        let args =
            Find { game, region: self.region, oidc_token: given(&self.oidc_token), store, player };
        let visitor = app.clone();
        app.start_errand("Connecting…", async move {
            visitor.visit(find::find(&visitor.home, args, |step| visitor.tell(step)).await?).await
        })
    }
}

impl Who {
    fn remember(&self, app: &App, signal: Option<url::Url>) -> Result<(Player, Store)> {
        let defaults = app.defaults.clone().context("You are already in a room.")?;
        let name: Name = self.name.parse().map_err(|why| anyhow!("Check your name: {why}."))?;
        app.home.change_settings(|settings| {
            (settings.name, settings.server) =
                (Some(name.clone()), signal.clone().or(settings.server.take()));
        })?;
        let Self { relay_only, show_email, .. } = *self;
        let player = Player {
            name: Some(name),
            relay_only,
            // The stored choice can still hide the address, if another tab has just changed it.
            show_address: false,
            map_port: false,
            show_email,
            no_page: true,
            wine: defaults.wine,
        };
        Ok((player, Store { signal, internet: false, services: defaults.services }))
    }
}

fn given(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
