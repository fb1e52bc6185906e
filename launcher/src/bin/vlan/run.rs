//! `vlan run`.
//!
//! Each redirected process holds a connection to this one, its lifeline. It ends itself when that
//! closes, so nothing outlives us however we end. We in turn stay until the last lifeline closes,
//! so a game that its own launcher starts and leaves keeps running.

use std::io::Write;
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use encoding_rs::Encoding;
use subtle::ConstantTimeEq;
use tempfile::{NamedTempFile, TempPath};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{Child, Command};
use tokio::task::JoinSet;
use vln_protocol::local::Token;
use winsock_handover::{NOT_REDIRECTED, Ticket};

use crate::args::{Run, Wine};
use crate::home::Home;
use crate::parts::{Parts, width_of};
use crate::trace::Tracer;

const HANDSHAKE: Duration = Duration::from_secs(2);

/// The first start in a new Wine prefix can take a minute.
pub(crate) const CODE_PAGE_TIMEOUT: Duration = Duration::from_secs(120);

/// Connections at once, counting strangers' that have not timed out yet.
const MAX_LIFELINES: usize = 4 * lan_room::MAX_PROCESSES;

/// Gives the exit code. Without `adjust`, the program has our folder and streams.
pub(crate) async fn run(
    home: &Home,
    ticket: Ticket,
    args: Run,
    adjust: impl FnOnce(&mut Command),
) -> Result<i32> {
    let program = Path::new(&args.command[0]);
    let is_script = program
        .extension()
        .is_some_and(|ext| ext.eq_ignore_ascii_case("bat") || ext.eq_ignore_ascii_case("cmd"));
    // A name that is no file here is left for Windows to find.
    let bits = width_of(program).filter(|_| !is_script).unwrap_or(Ok(32));
    let injector =
        Parts::of_width(bits.with_context(|| format!("Cannot run {program:?}"))?)?.unpack(home)?;

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let ticket = Ticket {
        lifeline_port: Some(listener.local_addr()?.port()),
        trace: args.trace.is_some(),
        ..ticket
    };
    // Under Wine a variable would stay in the Unix environment of the game and of `wineserver`.
    let ticket_file = write_ticket_file(&injector, &ticket)?;
    let mut command = create_injector_command(&injector, &args.wine);
    command.arg("run").args(ticket_file.file_name()).args(&args.command);
    adjust(&mut command);
    let mut child = spawn_injector(command, &args.wine)?;

    let (tracer, _flush) = Tracer::start(args.trace.unwrap_or_default());
    let (mut lifelines, mut status) = (JoinSet::new(), None);
    loop {
        tokio::select! {
            biased;
            // A failure to accept must not end the games that are running.
            accepted = listener.accept(), if lifelines.len() < MAX_LIFELINES => match accepted {
                Ok((stream, _)) => drop(lifelines.spawn(hold(stream, ticket.token, tracer.clone()))),
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            },
            exited = child.wait(), if status.is_none() => status = Some(exited?),
            Some(_) = lifelines.join_next() => {}
        }
        if let Some(status) = status.filter(|_| lifelines.is_empty()) {
            return Ok(status.code().unwrap_or(NOT_REDIRECTED.into()));
        }
    }
}

/// The encoding of the text that Windows programs read and write through the ANSI functions.
///
/// Wine derives it from the locale, so only a program that runs there can tell. `bits` is the
/// game's width, which may be the only one that this Wine runs.
pub(crate) async fn query_ansi_encoding(
    home: &Home,
    wine: &Wine,
    bits: u32,
) -> Result<&'static Encoding> {
    let mut command = create_injector_command(&Parts::of_width(bits)?.unpack(home)?, wine);
    command.arg("code-page").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    command.kill_on_drop(true);
    let (mut child, mut line) = (spawn_injector(command, wine)?, String::new());
    // One line, not end of file: Wine's services inherit the pipe and outlive the injector.
    let mut output = BufReader::new(child.stdout.take().expect("it is piped").take(16));
    let result = tokio::time::timeout(CODE_PAGE_TIMEOUT, output.read_line(&mut line)).await;
    result.context("Wine did not start in time")??;
    let number = line.trim().parse().context("Cannot query the code page. Run `vlan doctor`")?;
    codepage::to_encoding(number).with_context(|| format!("Code page {number} is not supported."))
}

fn create_injector_command(injector: &Path, wine: &Wine) -> Command {
    let mut command = Command::new(if cfg!(windows) { injector } else { &wine.path });
    command.args((!cfg!(windows)).then_some(injector));
    command
}

/// Consumes `command`, which holds the write ends of any pipes.
fn spawn_injector(mut command: Command, wine: &Wine) -> Result<Child> {
    command.spawn().with_context(|| format!("Cannot start {:?}. Is Wine installed?", wine.path))
}

/// Writes a file beside `injector` that only its owner can read. Dropping the path deletes it.
fn write_ticket_file(injector: &Path, ticket: &Ticket) -> Result<TempPath> {
    let directory = injector.parent().expect("it is inside the home");
    let write = || {
        let mut file = NamedTempFile::with_prefix_in("ticket-", directory)?;
        file.write_all(ticket.to_text().as_bytes()).map(|()| file.into_temp_path())
    };
    write().with_context(|| format!("Cannot write in {directory:?}"))
}

async fn hold(stream: TcpStream, token: Token, tracer: Tracer) -> Option<()> {
    let (mut stream, mut given) = (BufReader::new(stream), Token::default());
    tokio::time::timeout(HANDSHAKE, stream.read_exact(&mut given)).await.ok()?.ok()?;
    bool::from(given.ct_eq(&token)).then_some(())?;
    tracer.print_all(stream).await
}
