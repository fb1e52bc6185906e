//! Opening or joining a room, from the command line or from the page.

use std::sync::Arc;

use anyhow::{Result, ensure};
use lan_room::Rules;
use launcher::{HostOptions, JoinOptions, Listing, Member, Notices, OpenOptions, Player, Signal};
use signaling::http::is_loopback;
use vln_protocol::Card;

use crate::args::{self, Host, Join};
use crate::games::{Game, Library};
use crate::home::{Claim, Home};
use crate::seat::{About, Seat};

pub(crate) type Entered = (Arc<Seat>, Notices);

pub(crate) async fn host(home: &Home, args: Host) -> Result<Entered> {
    let (claim, url) = (home.claim()?, args.store.url()?);
    // Any other name is only a label.
    let is_known = |name: &_| Library::load(home).is_configured(name);
    let game =
        args.game.clone().filter(is_known).map(|name| Game::open(home, &name)).transpose()?;
    let server = game.as_ref().and_then(|game| game.profile.server.clone());
    if let Some((teams, range)) =
        args.teams.zip(server.as_ref().and_then(|server| server.teams.as_ref()))
    {
        let (least, most) = (range.least, range.most);
        ensure!((least..=most).contains(&teams), "That game takes {least} to {most} teams.");
    }
    let (for_game, is_tailored) = rules_for(game.as_ref());
    let rules = Rules {
        capacity: args.capacity,
        server_port: args.server_port.or(for_game.server_port),
        ports: if args.ports.is_empty() { for_game.ports } else { args.ports },
        approval: args.public.is_some() && !args.no_approval,
        ..Rules::default()
    };
    let (wine, is_embedded, is_public) =
        (args.player.wine.clone(), url.is_none(), args.public.is_some());
    let title = args.title.or(args.public.clone());
    let card = Card { title, game: args.game.clone(), teams: args.teams, ..Card::default() };
    let (member, notices) = Member::host(HostOptions {
        player: player(home, &claim, args.player, args.store)?,
        signal: url.map_or(Signal::Embedded(args.listen), Signal::Server),
        listing: args.public.map(|title| Listing { title, game: args.game }),
        rules,
    })
    .await?;
    let invite = member.invite().await.ok_or(launcher::Error::Gone)?;
    let reach = match (is_loopback(&invite.store), is_embedded) {
        (true, _) => Some("This invite works on this computer only."),
        (false, true) => Some("This invite works on this network only."),
        (false, false) => None,
    };
    let about =
        About { is_host: true, is_public, is_open_network: false, is_tailored, reach, card };
    let seat = Seat::new(home, claim, member, about, wine).await?;
    if let Some(game) = game {
        seat.set_up(game).await?;
    }
    Ok((seat, notices))
}

/// Also says whether those differ from any other game's.
pub(crate) fn rules_for(game: Option<&Game>) -> (Rules, bool) {
    let rules = Rules {
        server_port: game.and_then(|game| Some(game.profile.server.as_ref()?.port?.get())),
        ports: game
            .iter()
            .flat_map(|game| &game.profile.ports)
            .map(|ports| ports.0.clone())
            .collect(),
        ..Rules::default()
    };
    let is_tailored = rules != Rules::default();
    (rules, is_tailored)
}

/// `tell` hears of each step that takes time.
pub(crate) async fn join(
    home: &Home,
    args: Join,
    tell: impl Fn(&str) + Clone + Send + 'static,
) -> Result<Entered> {
    let (claim, open) = (home.claim()?, args.store.signal.clone().filter(|_| args.open));
    let wine = args.player.wine.clone();
    let player = player(home, &claim, args.player, args.store)?;
    let (member, notices) = match open {
        Some(store) => {
            let channel =
                args.channel.and_then(|path| path.rsplit(['/', '\\']).next().map(Into::into));
            Member::join_open(OpenOptions { player, store, channel }).await?
        }
        None => {
            let invite = args.invite.join(" ").parse()?;
            tell("Asking the host to let you in…");
            let on_pending = Box::new(move || tell(launcher::words::PENDING));
            Member::join(JoinOptions { player, invite, on_pending }).await?
        }
    };
    let about = About { is_open_network: args.open, ..About::default() };
    Ok((Seat::new(home, claim, member, about, wine).await?, notices))
}

pub(crate) fn player(
    home: &Home,
    claim: &Claim,
    player: args::Player,
    store: args::Store,
) -> Result<Player> {
    let args::Player { name, relay_only, show_address, map_port, show_email, .. } = player;
    // Unreadable settings are an error here, since they may say to hide the address.
    let relay_only = relay_only || (!show_address && home.settings()?.privacy.relay_only);
    let name = name.unwrap_or_else(|| home.settings().unwrap_or_default().usual_name());
    let (identity, accounts, args::Services { stun, host_token, .. }) =
        (claim.identity()?, home.accounts()?, store.services);
    Ok(Player {
        relay_only,
        map_port,
        stun,
        accounts,
        show_email,
        host_token,
        ..Player::new(identity, name)
    })
}
