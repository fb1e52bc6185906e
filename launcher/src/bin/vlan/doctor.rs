//! `vlan doctor`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use launcher::{HostOptions, Member, Player, Signal, Store};
use signaling::Identity;
use tokio::process::Command;
use url::Url;

use crate::args::{Doctor, Run, Wine};
use crate::home::Home;
use crate::{run, say, seat};

pub(crate) async fn doctor(home: &Home, args: Doctor) -> Result<ExitCode> {
    let mut player = Player::new(Identity::generate(&mut rand::rng()), "Doctor".parse()?);
    let mut healthy = cfg!(windows) || report("Wine", wine(&args.wine.path).await);
    healthy &= report("DLL", dll(home, player.clone(), args.wine).await);
    (player.accounts, player.stun) = (home.accounts()?, args.store.services.stun.clone());
    player.host_token = args.store.services.host_token.clone();
    match args.store.url()? {
        Some(url) => healthy &= network(url, player).await,
        None => say!("Add --signal or --internet to check the server, UDP and the relay too."),
    }
    Ok(if healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn report(part: &str, outcome: Result<String>) -> bool {
    match &outcome {
        Ok(detail) => say!("ok      {part:6}  {detail}"),
        Err(error) => say!("FAILED  {part:6}  {error:#}"),
    }
    outcome.is_ok()
}

async fn wine(wine: &Path) -> Result<String> {
    let output = Command::new(wine).arg("--version").output().await;
    let output = output.ok().filter(|output| output.status.success());
    let version = output.context("Install Wine, or name it with --wine.")?.stdout;
    Ok(String::from_utf8_lossy(&version).trim().escape_debug().to_string())
}

/// Really starts a program, in a room that exists for that alone.
async fn dll(home: &Home, player: Player, wine: Wine) -> Result<String> {
    let signal = Signal::Embedded(([127, 0, 0, 1], 0).into());
    let (member, _) = Member::host(HostOptions { signal, ..HostOptions::new(player) }).await?;
    let command = ["cmd", "/c", "exit"].map(Into::into).into();
    let code =
        run::run(home, seat::ticket(&member).await?, Run { trace: None, wine, command }, |_| ())
            .await?;
    ensure!(code == 0, "A test program could not be redirected.");
    Ok("A test program was redirected.".into())
}

async fn network(url: Url, player: Player) -> bool {
    let surveyed = async { Store::open(url, player).await?.survey().await }.await;
    let found = surveyed.as_ref().ok().copied();
    report("Server", surveyed.map(|_| "It answers.".into()).map_err(Into::into));
    let Some(found) = found else { return false };
    let lines = [
        (
            "UDP",
            found.public,
            "Direct connections can be tried.",
            "No answer, so you can play only through a relay. Allow UDP in the firewall.",
        ),
        (
            "Relay",
            found.relay,
            "It can carry games that find no direct path.",
            "None, so strict networks cannot connect. A `vlan serve` server has one.",
        ),
    ];
    for (part, works, good, bad) in lines {
        say!(
            "{:6}  {part:6}  {}",
            if works { "ok" } else { "absent" },
            if works { good } else { bad }
        );
    }
    found.public || found.relay
}
