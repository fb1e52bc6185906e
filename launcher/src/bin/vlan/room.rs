//! `vlan host`, `vlan join`, `vlan find` and `vlan rooms`.

use std::io::{IsTerminal, Read};

use anyhow::{Result, ensure};
use launcher::{Player, Store, words};
use signaling::Identity;
use signaling::posters::{Poster, PublicRoom};
use url::Url;
use vln_protocol::Ending;

use crate::app::App;
use crate::args::{Find, Host, Join};
use crate::enter::{self, Entered};
use crate::home::Home;
use crate::signals::listen_for_shutdown;
use crate::{page, say};

pub(crate) async fn host(home: &Home, args: Host) -> Result<()> {
    let may_open = !args.player.no_page;
    let (seat, notices) = enter::host(home, args).await?;
    let invite = seat.member.invite().await.ok_or(launcher::Error::Gone)?.to_link();
    let advice = match seat.about.is_public {
        true => "It is listed for anyone on the server to find, with this invite:",
        false => "Send this invite to your friends. It is a secret: anyone who has it can join.",
    };
    let reach = seat
        .about
        .reach
        .map(|reach| format!("{reach} For friends elsewhere, use --internet or --signal.\n"));
    let more = format!("{advice}\n\n{invite}\n\n{}", reach.unwrap_or_default());
    stay(home, (seat, notices), "Your room is open.", &more, may_open).await?;
    say!("You ended the room.");
    Ok(())
}

pub(crate) async fn join(home: &Home, mut args: Join) -> Result<()> {
    if args.invite == ["-"] {
        std::io::stdin().take(16 * 1024).read_to_string(&mut args.invite[0])?;
    }
    let first = match args.open {
        true => {
            "You joined the open network. See who is there with `vlan status`, and pick them with `vlan accept`."
        }
        false => "You joined the room.",
    };
    let may_open = !args.player.no_page;
    let entered = enter::join(home, args, |step| say!("{step}")).await?;
    report(stay(home, entered, first, "", may_open).await?)
}

pub(crate) async fn find(home: &Home, args: Find) -> Result<()> {
    let may_open = !args.player.no_page;
    let entered = crate::find::find(home, args, |step| say!("{step}")).await?;
    let more = "`vlan launch` starts the game with the address filled in.\n";
    report(stay(home, entered, "You have an opponent.", more, may_open).await?)
}

fn report(ending: Ending) -> Result<()> {
    ensure!(ending.is_orderly(), words::ending(ending));
    say!("{}", words::ending(ending));
    Ok(())
}

pub(crate) async fn list(home: &Home, url: Url) -> Result<()> {
    let rooms = public_rooms(home, url).await?;
    if rooms.is_empty() {
        say!("No public room is open.");
    }
    for Poster { invite, says: PublicRoom { title, game, host, members, capacity, approval } } in
        rooms
    {
        let game = game.map(|game| format!(" ({game})")).unwrap_or_default();
        let entry = if approval { "the host approves each player" } else { "open to all" };
        say!(
            "{title}{game}, hosted by {host}: {members} of {capacity}, {entry}\n    {}",
            invite.to_link()
        );
    }
    Ok(())
}

pub(crate) async fn public_rooms(home: &Home, url: Url) -> Result<Vec<Poster<PublicRoom>>> {
    let reader = Player::new(Identity::generate(&mut rand::rng()), "Reader".parse()?);
    Ok(Store::open(url, Player { accounts: home.accounts()?, ..reader })
        .await?
        .public_rooms()
        .await?)
}

/// Reports on the room until it ends.
async fn stay(
    home: &Home,
    (seat, notices): Entered,
    first: &str,
    more: &str,
    may_open: bool,
) -> Result<Ending> {
    let (app, interrupted) = (App::start(home.clone(), None).await?, listen_for_shutdown()?);
    let status = seat.member.status().await?;
    let own = status.members.iter().find(|member| member.address == status.address);
    let own = own.ok_or(launcher::Error::Gone)?;
    app.sit(&seat)?;
    let address = app.address.page(false);
    say!(
        "{first} You are {}, at {}.\n{more}Start a game with: vlan run GAME.exe",
        own.name,
        own.address
    );
    say!("Your page, for you alone, is at <{address}>");
    if may_open && std::io::stdout().is_terminal() {
        page::show(&address);
    }
    let staying = app.stay((seat, notices), |notice| say!("{notice}"));
    let leaving = async {
        interrupted.await;
        app.leave();
        std::future::pending().await
    };
    Ok(tokio::select! {
        ending = staying => ending,
        ending = leaving => ending,
    })
}
