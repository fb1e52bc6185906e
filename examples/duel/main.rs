//! A two-player game with rollback, for a terminal: `cargo run --example duel`.
//!
//! With `--server` it also finds opponents. When its input is no terminal, it reads the same
//! commands as lines, and the computer steers.

mod arena;
mod console;
mod menu;
mod offline;
mod online;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use launcher::Player;
use launcher::versus::Client;
use matchmaker::{Login, Region};
use signaling::Identity;

use crate::console::Console;

#[derive(Parser)]
#[command(about = "Light cycles for two, with rollback")]
struct Args {
    /// A `vlan serve`, to find opponents on
    #[arg(long, value_name = "URL")]
    server: Option<url::Url>,

    /// Where you are: us-west, us-east, eu-west or eu-central
    #[arg(long, default_value_t)]
    region: Region,

    /// Play with no handle, by room code only
    #[arg(long)]
    guest: bool,

    /// Your OpenID Connect token, for a server that needs one
    #[arg(long, env = "VLAN_OIDC_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    oidc_token: Option<String>,

    /// Never show your address to an opponent
    #[arg(long)]
    relay_only: bool,

    /// Play for this many frames, and not until three wins
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    frames: u32,

    /// For your identity and replays [default: `duel` in your data folder]
    #[arg(long, value_name = "FOLDER")]
    home: Option<PathBuf>,
}

struct App {
    args: Args,
    home: PathBuf,
    console: Console,
    last_replay: Option<PathBuf>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    let home = args
        .home
        .clone()
        .or_else(|| Some(dirs::data_local_dir()?.join("duel")))
        .context("Give a --home.")?;
    fs::create_dir_all(&home)?;
    let login = match &args.oidc_token {
        _ if args.guest => Login::Guest,
        Some(token) => Login::Token(token.trim().into()),
        None => Login::Key,
    };
    let player =
        Player { relay_only: args.relay_only, ..Player::new(identity(&home)?, "Rider".parse()?) };
    let client = match args.server.clone() {
        Some(server) => Some(Client::connect(server, player, login).await?),
        None => None,
    };
    App { args, home, console: Console::open()?, last_replay: None }.run(client.as_ref()).await
}

fn identity(home: &Path) -> Result<Identity> {
    let path = home.join("identity.json");
    if !path.exists() {
        let mut file = tempfile::NamedTempFile::new_in(home)?;
        file.write_all(Identity::generate(&mut rand::rng()).to_stored().as_bytes())?;
        file.persist_noclobber(&path)?;
    }
    Identity::from_stored(&fs::read_to_string(&path)?)
        .with_context(|| format!("Cannot use {path:?}"))
}
