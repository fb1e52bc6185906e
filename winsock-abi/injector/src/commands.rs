use std::ffi::{OsStr, OsString};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf, absolute};
use std::process::{Child, Command};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use windows_sys::Win32::System::Threading::CREATE_SUSPENDED;
use winsock_handover::pe::{DESCRIPTOR_LEN, HEADERS_LEN, Headers};
use winsock_handover::{
    HANDOVER_SPACE, Handover, REDIRECT_EXPORT, TICKET_VARIABLE, Ticket, dll_name, injector_name,
};

use crate::handshake::connect;
use crate::loader_path::{get_ansi_code_page, loader_path};
use crate::target::{Event, Target};

/// DLLs that one program imports directly.
const MAX_IMPORTS: usize = 4096;

pub(crate) fn run() -> Result<i32> {
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    let number = |index: usize| args.get(index).and_then(|arg| arg.to_str()?.parse::<u64>().ok());
    let get_inherited_ticket = || parse_ticket(&env::var(TICKET_VARIABLE).unwrap_or_default());
    match (args.first().and_then(|arg| arg.to_str()), number(1), number(2)) {
        (Some("run"), ..) if args.len() > 2 => {
            return start(&take_ticket_file(&args[1])?, Path::new(&args[2]), &args[3..]);
        }
        (Some("attach"), Some(pid), ready) => attach(&get_inherited_ticket()?, pid as u32, ready)?,
        (Some("lend"), Some(pid), Some(address)) => {
            let (ticket, target) = (get_inherited_ticket()?, Target::open(pid as u32)?);
            target.write(address as usize, &block(&handover(&ticket, &target)?)?)?;
        }
        (Some("code-page"), ..) => println!("{}", get_ansi_code_page()),
        _ => bail!("unknown arguments"),
    }
    Ok(0)
}

/// Reads and deletes the ticket in the file `name`, which is beside this program.
fn take_ticket_file(name: &OsStr) -> Result<Ticket> {
    let path = beside(name)?;
    let text = fs::read_to_string(&path).with_context(|| format!("cannot read {path:?}"))?;
    // `vlan run` also deletes it when it ends.
    let _ = fs::remove_file(path);
    parse_ticket(&text)
}

fn parse_ticket(text: &str) -> Result<Ticket> {
    Ticket::from_text(text).context("this program is a part of `vlan run`")
}

fn start(ticket: &Ticket, program: &Path, args: &[OsString]) -> Result<i32> {
    // Games find their files from a full Windows path in their command line.
    let path = if program.is_file() { absolute(program)? } else { program.into() };
    let mut command = Command::new(path);
    command.args(args).creation_flags(CREATE_SUSPENDED);
    let mut game = command.spawn().with_context(|| format!("cannot start {program:?}"))?;
    if let Err(error) = redirect_and_resume(ticket, &game) {
        game.kill()?;
        return Err(error.context(format!("{program:?} was not started")));
    }
    Ok(game.wait()?.code().unwrap_or(1))
}

fn redirect_and_resume(ticket: &Ticket, game: &Child) -> Result<()> {
    let (target, ready) = (Target::open(game.id())?, Event::new()?);
    attach(ticket, game.id(), Some(target.lend(ready.handle())?))?;
    target.resume()?;
    ensure!(target.outlives(&ready), "it, or a DLL that it needs, could not be loaded");
    Ok(())
}

fn attach(ticket: &Ticket, pid: u32, ready: Option<u64>) -> Result<()> {
    let target = Target::open(pid)?;
    // Only a process of the same width can read its memory's layout.
    let bits = target.bits()?;
    if bits != usize::BITS {
        let mut other = Command::new(beside(injector_name(bits))?);
        other.args(["attach".into(), pid.to_string()]).args(ready.map(|ready| ready.to_string()));
        other.env(TICKET_VARIABLE, ticket.to_text());
        let status =
            other.status().with_context(|| format!("cannot redirect {bits}-bit programs"))?;
        ensure!(status.success(), "it could not be redirected");
        return Ok(());
    }
    let base = target.image_base()?;
    let header_bytes = target.read(base, HEADERS_LEN)?;
    let headers = Headers::parse(&header_bytes)?;
    let old = descriptors(&target, base, headers.imports() as usize)?;
    let dll = loader_path(&beside(dll_name(bits))?)?;

    let table = |at| headers.import_table(at, &dll, REDIRECT_EXPORT.to_bytes(), &old);
    let memory = target
        .allocate_after(base + headers.image_len() as usize, HANDOVER_SPACE + table(0).len())?;
    let at = u32::try_from(memory + HANDOVER_SPACE - base)?;
    let patches = headers.patches(at, old.len());
    let restore = patches.iter().map(|patch| headers.original(patch)).collect();
    let handover = Handover { ready, restore, ..handover(ticket, &target)? };
    target.write(memory, &[block(&handover)?, table(at)].concat())?;
    patches.iter().try_for_each(|patch| target.overwrite(base + patch.offset, &patch.bytes))
}

/// The program's import descriptors, without their terminator. Packers lie about their size.
fn descriptors(target: &Target, base: usize, offset: usize) -> Result<Vec<u8>> {
    let mut all = Vec::new();
    for index in (0..MAX_IMPORTS).take_while(|_| offset != 0) {
        let descriptor = target.read(base + offset + index * DESCRIPTOR_LEN, DESCRIPTOR_LEN)?;
        let (name, addresses) = (&descriptor[12..16], &descriptor[16..]);
        if name == [0; 4] || addresses == [0; 4] {
            break;
        }
        all.extend(descriptor);
    }
    Ok(all)
}

fn handover(ticket: &Ticket, target: &Target) -> Result<Handover> {
    let link = connect(ticket).context("the room is no longer running")?;
    Ok(Handover {
        from_member: target.lend_socket(&link.from_member)?,
        to_member: target.lend_socket(&link.to_member)?,
        lifeline: link.lifeline.as_ref().map(|socket| target.lend_socket(socket)).transpose()?,
        welcome: link.welcome,
        ready: None,
        ticket: ticket.clone(),
        injector: env::current_exe()?
            .to_str()
            .context("vlan's folder has an unusable name")?
            .into(),
        restore: Vec::new(),
    })
}

fn block(handover: &Handover) -> Result<Vec<u8>> {
    handover.to_block().context("the path of vlan's folder is too long")
}

fn beside(name: impl AsRef<OsStr>) -> Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name(name))
}
