//! Members for the benchmark and the tests: what `work.c` does, crowds, and a rogue. Each sample is
//! printed on a line.

mod crowd;
mod parts;
mod queue;
mod rogue;
mod room;
mod stock;
mod work;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, Subcommand};
use signaling::Invite;
use url::Url;

use crate::work::Work;

#[derive(Parser)]
struct Args {
    #[command(subcommand)]
    command: Command,
    #[arg(long, global = true, default_value = "1", value_parser = |text: &str| text.parse().map(Duration::from_secs_f64))]
    seconds: Duration,
}

#[derive(Subcommand)]
enum Command {
    /// Opens a room, prints its invite, and serves.
    Host {
        signal: Url,
    },
    /// Joins, and serves as a friend.
    Friend {
        invite: Invite,
    },
    /// Joins, and works against the member at `address`.
    Join {
        invite: Invite,
        address: std::net::Ipv4Addr,
        work: Work,
    },
    /// Fifteen friends and their host each broadcast 30 datagrams a second.
    Crowd {
        signal: Url,
    },
    /// Answers each offer that appears in `folder`, and serves.
    StockServe {
        folder: PathBuf,
        stun: String,
    },
    Stock {
        folder: PathBuf,
        stun: String,
        work: Work,
    },
    /// Encodes and decodes DATA frames of this size.
    Codec {
        bytes: usize,
    },
    /// This many players ask the matchmaker for a match.
    Queue {
        server: Url,
        count: u32,
    },
    /// Joins a room on this machine, and misbehaves.
    Rogue {
        invite: Invite,
        offence: rogue::Offence,
    },
    /// Opens this many rooms, prints an invite, and keeps them open.
    Rooms {
        signal: Url,
        count: usize,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let Args { command, seconds } = Args::parse();
    match command {
        Command::Host { signal } => room::serve(&room::host(signal).await?).await,
        Command::Friend { invite } => room::serve(&room::join(invite).await?).await,
        Command::Join { invite, address, work } => room::work(invite, address, work, seconds).await,
        Command::Crowd { signal } => crowd::run(signal, seconds).await,
        Command::StockServe { folder, stun } => stock::serve(&folder, &stun).await,
        Command::Stock { folder, stun, work } => {
            let (stream, _connection) = stock::dial(&folder, &stun).await?;
            work::run(work, vec![stream], seconds).await
        }
        Command::Codec { bytes } => parts::codec(bytes, seconds),
        Command::Queue { server, count } => queue::run(server, count).await,
        Command::Rogue { invite, offence } => rogue::run(invite, offence, seconds).await,
        Command::Rooms { signal, count } => parts::rooms(signal, count).await,
    }
}
