//! Two processes join one room over real WebRTC on loopback, and exchange a checked byte stream.
//!
//! Each plays a 32-bit game that imports WSOCK32 by ordinal. The friend sends a megabyte in ragged
//! pieces; the host echoes it in other ragged pieces; the friend checks every byte.

use std::process::Stdio;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use launcher::{GuestProcess, HostOptions, JoinOptions, Member, Player, Signal};
use rand::RngExt;
use signaling::Identity;
use tokio::io::AsyncWriteExt;
use winsock_abi::{Call, FlatMemory, Function, Guest, Library, Outcome, Width};

const TOTAL: usize = 1 << 20;
const LARGEST_PIECE: usize = 5_000;

/// `sockaddr_in` for 10.77.0.1:8035.
const SERVER: [u8; 16] = [2, 0, 0x1f, 0x63, 10, 77, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0];

const ACCEPT: u16 = 1;
const BIND: u16 = 2;
const CLOSESOCKET: u16 = 3;
const CONNECT: u16 = 4;
const LISTEN: u16 = 13;
const RECV: u16 = 16;
const SEND: u16 = 19;
const SHUTDOWN: u16 = 22;
const SOCKET: u16 = 23;
const WSA_STARTUP: u16 = 115;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let identity = Identity::generate(&mut rand::rng());
    if std::env::args().nth(1).as_deref() == Some("friend") {
        friend(identity).await
    } else {
        host(identity).await
    }
}

async fn host(identity: Identity) -> Result<()> {
    let signal = Signal::Embedded("127.0.0.1:0".parse()?);
    let (member, _) = Member::host(HostOptions {
        signal,
        ..HostOptions::new(Player::new(identity, "Alice".parse()?))
    })
    .await?;
    let game = Game::start(&member).await?;
    let listener = game.call(SOCKET, &[2, 1, 0]).await?;
    game.call(BIND, &[listener, game.put(&SERVER), 16]).await?;
    game.call(LISTEN, &[listener, 1]).await?;

    // The invite is a secret, and other users can read a command line.
    let mut friend = tokio::process::Command::new(std::env::current_exe()?);
    let mut friend = friend.arg("friend").stdin(Stdio::piped()).kill_on_drop(true).spawn()?;
    let invite = member.invite().await.context("the room has no invite")?.to_link();
    friend.stdin.take().context("no pipe")?.write_all(invite.as_bytes()).await?;

    let echo = async {
        let (socket, buffer) =
            (game.call(ACCEPT, &[listener, 0, 0]).await?, game.put(&[0; LARGEST_PIECE]));
        while let len @ 1.. = game.call(RECV, &[socket, buffer, piece() as u64, 0]).await? {
            game.call(SEND, &[socket, buffer, len, 0]).await?;
        }
        game.call(CLOSESOCKET, &[socket]).await
    };
    let finished = async {
        ensure!(friend.wait().await?.success(), "the friend failed");
        Ok(())
    };
    tokio::try_join!(echo, finished)?;
    println!("host   (process {}): echoed the stream", std::process::id());
    Ok(())
}

async fn friend(identity: Identity) -> Result<()> {
    let invite = std::io::read_to_string(std::io::stdin())?.parse()?;
    let (member, _) =
        Member::join(JoinOptions::new(Player::new(identity, "Bob".parse()?), invite)).await?;
    let game = Game::start(&member).await?;
    let socket = game.call(SOCKET, &[2, 1, 0]).await?;
    game.call(CONNECT, &[socket, game.put(&SERVER), 16]).await?;

    let expected: Vec<u8> = rand::random_iter().take(TOTAL).collect();
    let (outgoing, incoming) = (game.put(&expected), game.put(&vec![0; TOTAL + LARGEST_PIECE]));
    let sending = async {
        let mut sent = 0;
        while sent < TOTAL as u64 {
            sent += game
                .call(
                    SEND,
                    &[socket, outgoing + sent, piece().min(TOTAL - sent as usize) as u64, 0],
                )
                .await?;
        }
        game.call(SHUTDOWN, &[socket, 1]).await
    };
    let receiving = async {
        let mut received = 0;
        while let len @ 1.. =
            game.call_on(2, RECV, &[socket, incoming + received, piece() as u64, 0]).await?
        {
            received += len;
        }
        Ok(received)
    };
    let mut echoed = vec![0; tokio::try_join!(sending, receiving)?.1 as usize];
    game.memory.read(incoming, &mut echoed)?;
    ensure!(echoed == expected, "the stream came back changed");

    let route = member.status().await?.members[0].route;
    println!(
        "friend (process {}): {TOTAL} bytes came back intact; route {route:?}",
        std::process::id()
    );
    member.leave();
    member.ended().await;
    Ok(())
}

fn piece() -> usize {
    rand::rng().random_range(1..=LARGEST_PIECE)
}

struct Game {
    process: GuestProcess,
    memory: Arc<Mutex<FlatMemory>>,
}

impl Game {
    async fn start(member: &Member) -> Result<Self> {
        let memory = Arc::<Mutex<FlatMemory>>::default();
        let game = Self { process: member.attach(memory.clone(), Width::Bits32).await?, memory };
        game.call(WSA_STARTUP, &[0x0101, game.put(&[0; 400])]).await?;
        Ok(game)
    }

    fn put(&self, bytes: &[u8]) -> u64 {
        self.memory.lock().expect("no holder panics").put(bytes)
    }

    async fn call(&self, ordinal: u16, args: &[u64]) -> Result<u64> {
        self.call_on(1, ordinal, args).await
    }

    async fn call_on(&self, thread: u64, ordinal: u16, args: &[u64]) -> Result<u64> {
        let function =
            Function::by_ordinal(Library::Wsock32, ordinal).context("no such ordinal")?;
        match self.process.call(Call::new(thread, function, args)).await? {
            Outcome::Returned { value, last_error: None | Some(0) } => Ok(value),
            other => bail!("{function:?} gave {other:?}"),
        }
    }
}
