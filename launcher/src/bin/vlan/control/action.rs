//! What can be asked of the control API.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use lan_room::ModerationError;
use launcher::Member;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, to_value};
use signaling::posters::{Poster, Presence};
use vln_protocol::Name;

use super::entry::{Party, PrivacyUpdate, Search, Visit};
use super::view::{Screen, View};
use crate::addresses::{login_url, server_url};
use crate::app::App;
use crate::games::{self, Game, browse};
use crate::{links, log, login, room, text};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "action")]
pub(crate) enum Action {
    // These need a room, and give its `View`. The page names a player by id.
    Status,
    Rotate,
    Kick {
        name: Name,
    },
    Ban {
        name: Name,
    },
    Unban {
        name: Name,
    },
    Accept {
        who: String,
    },
    Reject {
        name: Name,
    },
    Approval {
        on: bool,
    },
    Launch {
        game: Option<Name>,
        server: bool,
    },
    Stop {
        server: bool,
    },

    /// Gives everything that the page shows.
    Screen,
    Host(Party),
    Join(Visit),
    Find(Search),
    /// Also gives up joining or signing in.
    Leave,
    Quit,
    Rooms {
        server: String,
    },
    /// With no token, it gives the page at which to sign in, and waits for that.
    SignIn {
        server: String,
        token: Option<String>,
    },
    Browse {
        folder: Option<String>,
    },
    Pick {
        program: String,
        /// The game that the page has selected, which is kept if the program is one of its own.
        selected: Option<Name>,
    },
    /// Stores the choices that are given, and leaves the others.
    SetPrivacy(PrivacyUpdate),
    /// Keeps an invite for the page that is about to open.
    OfferInvite {
        invite: String,
    },
    TakeInvite,
    Choose {
        game: Name,
    },
    /// Makes this program the one that opens `vlan:` links.
    TakeLinks,
    /// Gives what a bug report needs.
    Report,
}

impl Action {
    pub(super) async fn perform(self, app: &Arc<App>) -> Result<Value> {
        let home = &app.home;
        match self {
            Self::Screen => return Ok(to_value(Screen::of(app).await)?),
            Self::Host(party) => party.open(app)?,
            Self::Join(visit) => visit.start(app)?,
            Self::Find(search) => search.start(app)?,
            Self::Leave => app.leave(),
            Self::Quit => (app.leave(), app.quit.notify_one()).1,
            Self::Rooms { server } => {
                let rooms =
                    room::public_rooms(home, server_url(&server).map_err(bad_server)?).await?;
                let listed =
                    |Poster { invite, says }| json!({ "invite": invite.to_link(), "room": says });
                return Ok(rooms.into_iter().map(listed).collect());
            }
            Self::SignIn { server, token } => {
                let (home, server) = (home.clone(), login_url(&server).map_err(bad_server)?);
                if let Some(token) = token {
                    return Ok(login::finish(&home, server, &token).await?.into());
                }
                let (page, token) = login::begin(&home, &server).await?;
                let signed_in = async move { login::finish(&home, server, &token.await?).await };
                app.start_errand("Waiting for you to sign in…", signed_in)?;
                return Ok(page.as_str().into());
            }
            Self::Browse { folder } => {
                let folder = folder.as_deref().filter(|folder| !folder.trim().is_empty());
                return Ok(to_value(browse::list(folder.map(text::path))?)?);
            }
            Self::Pick { program, selected } => {
                choose(app, games::pick(home, text::path(&program), selected.as_ref())?)?
            }
            Self::SetPrivacy(update) => {
                home.change_settings(|settings| update.apply(&mut settings.privacy))?
            }
            Self::OfferInvite { invite } => drop(app.replace_offered_invite(Some(invite))),
            Self::TakeInvite => return Ok(app.replace_offered_invite(None).into()),
            Self::Choose { game } => choose(app, game)?,
            Self::TakeLinks => links::register(true)?,
            Self::Report => return Ok(log::report().into()),
            in_room => return Ok(to_value(in_room.perform_in_room(app).await?)?),
        }
        Ok(Value::Null)
    }

    async fn perform_in_room(self, app: &App) -> Result<View> {
        let (seat, mut nearby) = (app.seat()?, Vec::new());
        let member = &seat.member;
        match self {
            Self::Accept { who } => nearby.extend(accept(member, who).await?),
            Self::Reject { name } => member.decide(name, false).await?,
            Self::Approval { on } => member.set_approval(on).await?,
            Self::Rotate => member.rotate().await?,
            Self::Kick { name } => member.remove(name, false).await?,
            Self::Ban { name } => member.remove(name, true).await?,
            Self::Unban { name } => member.unban(name).await?,
            Self::Launch { game, server } => {
                game.map(|game| choose(app, game)).transpose()?;
                if server { seat.start_server().await? } else { seat.launch().await? }
            }
            Self::Stop { server } => seat.stop(server),
            _ => nearby = seat.nearby(true).await,
        }
        View::of(&seat, nearby).await
    }
}

fn choose(app: &App, name: Name) -> Result<()> {
    if let Ok(seat) = app.seat() {
        seat.choose(Game::open(&app.home, &name)?)?;
    }
    app.home.change_settings(|settings| settings.game = Some(name))
}

/// Lets in a player who waits, or else picks one from the open network.
async fn accept(member: &Member, who: String) -> Result<Option<Presence>, launcher::Error> {
    if let (Ok(name), Err(_)) = (who.parse(), who.trim().parse::<Ipv4Addr>()) {
        match member.decide(name, true).await {
            Err(launcher::Error::Moderation(ModerationError::NotFound)) => {}
            decided => return decided.map(|()| None),
        }
    }
    member.pick(who).await.map(Some)
}

pub(super) fn bad_server(why: String) -> anyhow::Error {
    anyhow!("Check the server's address: {why}.")
}
