//! The `vlan` program.

mod addresses;
mod app;
mod args;
mod control;
mod crash;
mod doctor;
mod enter;
mod find;
mod games;
mod home;
mod imports;
mod links;
mod log;
mod login;
mod page;
mod parts;
mod room;
mod run;
mod seat;
#[expect(unsafe_code, reason = "the environment and the command line belong to the system")]
mod secrets;
mod serve;
mod settings;
mod shim;
mod signals;
mod status;
mod text;
mod trace;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches};
use tracing::level_filters::LevelFilter;

use crate::args::{Args, Command};
use crate::control::{Action, Client};
use crate::home::Home;

/// Like `println!`, but a closed output does not end a room.
#[macro_export]
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write;
        let _ = writeln!(std::io::stdout(), $($text)*);
    }};
}

fn main() -> ExitCode {
    crash::end_on_panic();
    let matches = <Args as CommandFactory>::command().get_matches();
    let args = Args::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let (level, command) = (args.log, args.command());
    secrets::redact_command_line(&matches);
    #[expect(unsafe_code, reason = "the environment is shared with the C library")]
    // SAFETY: no other thread has started yet.
    unsafe {
        secrets::remove_from_environment();
    }
    run_command(level, command)
}

#[tokio::main(flavor = "current_thread")]
async fn run_command(level: Option<LevelFilter>, command: Command) -> ExitCode {
    let _log = log::start(
        level,
        matches!(
            command,
            Command::Open(_) | Command::Host(_) | Command::Join(_) | Command::Find(_)
        ),
    );
    dispatch(command).await.unwrap_or_else(|error| {
        // `eprintln!` would panic once the terminal has closed.
        let _ = writeln!(std::io::stderr(), "{error:#}");
        ExitCode::FAILURE
    })
}

async fn dispatch(command: Command) -> Result<ExitCode> {
    let client = || Client::connect(&Home::open()?);
    match command {
        Command::Run(args) => {
            let home = Home::open()?;
            let code = run::run(&home, home.ticket()?, args, |_| ()).await?;
            // Windows has codes that do not fit in a byte, and none of them may become success.
            return Ok(u8::try_from(code).map_or_else(|_| std::process::exit(code), ExitCode::from));
        }
        Command::Open(args) => page::open(&Home::open()?, args).await?,
        Command::Launch { game, server } => {
            client()?.act(Action::Launch { game, server }).await?;
            say!("Starting. If it fails, `vlan status` says why.");
        }
        Command::Games { add } => games::list(&Home::open()?, add)?,
        Command::Links { on } => links::register(on)?,
        Command::Completions { shell } => clap_complete::generate(
            shell,
            &mut <Args as CommandFactory>::command(),
            "vlan",
            &mut std::io::stdout(),
        ),
        Command::Doctor(args) => return doctor::doctor(&Home::open()?, args).await,
        Command::Login { server } => login::login(&Home::open()?, server).await?,
        Command::Rooms { signal } => room::list(&Home::open()?, signal).await?,
        Command::Accept { who } => {
            status::print_pick(&client()?.act(Action::Accept { who }).await?)
        }
        Command::Reject { name } => drop(client()?.act(Action::Reject { name }).await?),
        Command::Approval { on } => drop(client()?.act(Action::Approval { on }).await?),
        Command::Host(args) => room::host(&Home::open()?, args).await?,
        Command::Join(args) => room::join(&Home::open()?, args).await?,
        Command::Find(args) => room::find(&Home::open()?, args).await?,
        Command::Serve(args) => serve::serve(args).await?,
        Command::Shim(args) => shim::shim(&Home::open()?, &args)?,
        Command::Status { json } => status::print(&client()?.act(Action::Status).await?, json)?,
        Command::Leave => client()?.leave().await?,
        Command::Kick { name } => drop(client()?.act(Action::Kick { name }).await?),
        Command::Ban { name } => {
            status::print_new_invite(&client()?.act(Action::Ban { name }).await?)
        }
        Command::Unban { name } => {
            status::print_unbanned(&client()?.act(Action::Unban { name }).await?)
        }
        Command::Rotate => status::print_new_invite(&client()?.act(Action::Rotate).await?),
    }
    Ok(ExitCode::SUCCESS)
}
