//! `vlan shim`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use winsock_handover::pe::Unsuitable;
use winsock_handover::{SHIM_REPORT, ShimNote};

use crate::args::Shim;
use crate::home::{Home, write_whole};
use crate::imports::{Modules, WSOCK32, WinsockUse};
use crate::parts::{Parts, width_of};
use crate::say;
use crate::text::file_name;

struct Program {
    path: PathBuf,
    bits: Result<u32, Unsuitable>,
    usage: WinsockUse,
}

pub(crate) fn shim(home: &Home, args: &Shim) -> Result<()> {
    let path = std::path::absolute(&args.path)?;
    let program = Some(path.as_path()).filter(|path| path.is_file());
    let folder = program.and_then(Path::parent).unwrap_or(&path);
    let entries =
        fs::read_dir(folder).with_context(|| format!("Cannot open the folder {folder:?}"))?;
    let files =
        entries.map(|entry| entry.map(|entry| entry.path())).collect::<Result<Vec<_>, _>>()?;
    // Windows and Wine ignore letter case, so WSOCK32.DLL is in the way too.
    let existing: Vec<_> = files
        .iter()
        .filter(|file| file.file_name().is_some_and(|name| name.eq_ignore_ascii_case(WSOCK32)))
        .collect();
    for file in &existing {
        let is_ours = fs::read(file).is_ok_and(|bytes| ShimNote::is_shim(&bytes));
        ensure!(is_ours, "{file:?} is not vlan's, so it was left alone.");
    }
    if args.remove {
        ensure!(!existing.is_empty(), "There is no shim in {folder:?}.");
        existing.iter().try_for_each(fs::remove_file)?;
        // The shim writes this only when it has no room to attach to.
        let _ = fs::remove_file(folder.join(SHIM_REPORT));
        say!("Removed the shim.");
        return Ok(());
    }
    let programs = inspect_programs(&files, program)?;
    let bits =
        check_coverage(&programs, program, args.bits.as_deref().map(str::parse).transpose()?)?;
    let parts = Parts::of_width(bits)?;
    let note = ShimNote {
        injector: windows_path(&parts.unpack(home)?)?,
        ticket_file: windows_path(&home.ticket_path())?,
    };
    write_whole(
        existing.first().map_or(&folder.join(WSOCK32), |file| file),
        &note.appended_to(parts.dll),
    )?;
    let (covered, others): (Vec<_>, Vec<_>) =
        programs.iter().partition(|it| it.bits == Ok(bits) && it.usage == WinsockUse::Wsock32);
    say!(
        "Placed {WSOCK32} for {}, which will see only your room, and no network without one.",
        format_names(&covered, ", ")
    );
    if !others.is_empty() {
        let reasons: String = others.iter().map(|it| it.explain_exclusion()).collect();
        say!("It does not apply to these. Start them with `vlan run`:{reasons}");
    }
    if !cfg!(windows) {
        say!("Start the game with WINEDLLOVERRIDES=wsock32=n,b, or Wine will ignore it.");
    }
    Ok(())
}

/// Returns the width of the game, and fails unless the game would load a shim of that width.
///
/// The game is `program`, or else a program of `bits`. With neither it could be any, so none may
/// bypass the shim.
fn check_coverage(programs: &[Program], program: Option<&Path>, bits: Option<u32>) -> Result<u32> {
    let candidates: Vec<_> = programs
        .iter()
        .filter(|it| it.is_selected(program))
        .filter(|it| bits.is_none_or(|bits| it.bits == Ok(bits)))
        .collect();
    ensure!(!candidates.is_empty(), "There is no such Windows program in that folder.");
    let (covered, others): (Vec<&Program>, Vec<_>) =
        candidates.iter().partition(|it| it.bits.is_ok() && it.usage == WinsockUse::Wsock32);
    let format_reasons = || others.iter().map(|it| it.explain_exclusion()).collect::<String>();
    ensure!(
        !covered.is_empty(),
        "No shim was placed, because the game would not load it:{}\nStart it with `vlan run` instead.",
        format_reasons()
    );
    ensure!(
        bits.is_some() || !others.iter().any(|it| matches!(it.usage, WinsockUse::Ws2_32(_))),
        "No shim was placed, because not every program in that folder would load it:{}\nIf the game is one of \
         these, start it with `vlan run`. If it is {}, give its path to `vlan shim`.",
        format_reasons(),
        format_names(&covered, " or ")
    );
    match Vec::from_iter(covered.iter().flat_map(|it| it.bits).collect::<BTreeSet<_>>())[..] {
        [bits] => Ok(bits),
        _ => bail!("That folder holds both 32-bit and 64-bit programs. Choose with --bits."),
    }
}

fn inspect_programs(files: &[PathBuf], program: Option<&Path>) -> Result<Vec<Program>> {
    let modules = Modules::read(files)?;
    let mut programs: Vec<_> = files
        .iter()
        .filter(|file| file.extension().is_some_and(|ext| ext.eq_ignore_ascii_case("exe")))
        .filter_map(|path| {
            let (bits, usage) = (width_of(path)?, modules.classify_program(path));
            Some(Program { path: path.clone(), bits, usage })
        })
        .collect();
    // A game with no Winsock of its own has its network code in a DLL that it loads later.
    let candidates: Vec<_> = programs.iter_mut().filter(|it| it.is_selected(program)).collect();
    if candidates.iter().all(|candidate| candidate.usage == WinsockUse::NotFound) {
        let usage = modules.classify_plugins();
        candidates.into_iter().for_each(|candidate| candidate.usage = usage.clone());
    }
    programs.sort_by(|left, right| left.path.cmp(&right.path));
    Ok(programs)
}

impl Program {
    /// With no `program`, every one is.
    fn is_selected(&self, program: Option<&Path>) -> bool {
        program.is_none_or(|path| {
            file_name(path).to_lowercase() == file_name(&self.path).to_lowercase()
        })
    }

    /// A line that says why this program would not load the shim.
    fn explain_exclusion(&self) -> String {
        let name = file_name(&self.path);
        let reason = match (self.bits, &self.usage) {
            (Err(unsuitable), _) => unsuitable.to_string(),
            (Ok(bits), WinsockUse::Wsock32) => format!("it is a {bits}-bit program"),
            (_, WinsockUse::NotFound) => format!("it does not import {WSOCK32}"),
            (_, WinsockUse::Ws2_32(file)) => {
                let route =
                    if *file == name { String::new() } else { format!(" through {file:?}") };
                format!(
                    "it uses ws2_32.dll{route} and does not import {WSOCK32}, so it would be on your real network"
                )
            }
        };
        format!("\n  {name:?}: {reason}")
    }
}

fn format_names(programs: &[&Program], separator: &str) -> String {
    let names = programs.iter().map(|program| format!("{:?}", file_name(&program.path)));
    names.collect::<Vec<_>>().join(separator)
}

fn windows_path(path: &Path) -> Result<String> {
    let text = path.to_str().with_context(|| format!("Windows programs cannot open {path:?}."))?;
    Ok(if cfg!(windows) { text.into() } else { format!(r"\\?\unix{}", text.replace('/', r"\")) })
}
