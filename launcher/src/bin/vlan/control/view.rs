//! What the control API shows.

use std::path::PathBuf;

use anyhow::Result;
use lan_room::{Details, Status};
use launcher::words;
use serde::{Deserialize, Serialize};
use signaling::posters::Presence;
use url::Url;
use vln_protocol::Name;

use crate::app::{App, News};
use crate::games::{Library, Profile, Teams};
use crate::seat::{About, Progress, Seat};
use crate::settings::{Place, Privacy};

/// A room, as `vlan status --json` prints it.
#[derive(Serialize, Deserialize)]
pub(crate) struct View {
    /// For the host only.
    pub(crate) invite: Option<String>,
    /// The others on the open network, or after `Accept` the one who was picked.
    pub(crate) nearby: Vec<Presence>,
    pub(crate) warnings: Vec<String>,
    #[serde(flatten)]
    pub(crate) status: Status,
}

/// Everything that the page shows. `page/api.js` has the same shapes.
#[derive(Serialize)]
pub(super) struct Screen {
    name: Name,
    game: Option<Name>,
    place: Place,
    server: Option<Url>,
    privacy: Privacy,
    games: Vec<Choice>,
    problems: Vec<String>,
    profiles_folder: String,
    news: News,
    /// The program is `vlan host` or `vlan join`.
    ends_with_room: bool,
    room: Option<Room>,
}

#[derive(Serialize)]
struct Choice {
    name: Name,
    program: String,
    folder: Option<PathBuf>,
    /// It has a server apart from the game itself.
    has_server: bool,
    teams: Option<Teams>,
}

#[derive(Serialize)]
struct Room {
    #[serde(flatten)]
    view: View,
    about: About,
    progress: Progress,
    details: Details,
    /// In words, for each of the members.
    doing: Vec<Vec<String>>,
}

impl View {
    pub(super) async fn of(seat: &Seat, nearby: Vec<Presence>) -> Result<Self> {
        let (invite, status) = (seat.member.invite().await, seat.member.status().await?);
        let warnings = words::warnings(&status).into_iter().chain(seat.failure()).collect();
        Ok(Self { invite: invite.map(|invite| invite.to_link()), nearby, warnings, status })
    }
}

impl Screen {
    pub(super) async fn of(app: &App) -> Self {
        let Library { profiles, problems, .. } = Library::load(&app.home);
        let settings = app.home.settings().unwrap_or_default();
        Self {
            room: Room::of(app).await.ok(),
            news: app.news(),
            ends_with_room: app.defaults.is_none(),
            name: settings.usual_name(),
            game: settings.game,
            place: settings.place,
            server: settings.server,
            privacy: settings.privacy,
            games: profiles.into_iter().map(Choice::from).collect(),
            problems,
            profiles_folder: app.home.profiles().display().to_string(),
        }
    }
}

impl From<Profile> for Choice {
    fn from(Profile { name, folder, client, server, .. }: Profile) -> Self {
        let has_server = server.as_ref().is_some_and(|server| !server.plays);
        Self {
            name,
            program: client.program.0,
            folder,
            has_server,
            teams: server.and_then(|server| server.teams),
        }
    }
}

impl Room {
    async fn of(app: &App) -> Result<Self> {
        let seat = app.seat()?;
        let view = View::of(&seat, seat.nearby(false).await).await?;
        let members = view.status.members.iter();
        let doing =
            members.map(|member| member.activities.iter().map(words::activity).collect()).collect();
        let details = seat.member.details().await?;
        Ok(Self { view, about: seat.about.clone(), progress: seat.progress(), details, doing })
    }
}
