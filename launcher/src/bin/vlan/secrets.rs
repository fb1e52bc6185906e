//! Keeping invites and tokens out of the process list and out of child processes.

use std::ffi::OsStr;

use clap::{ArgMatches, CommandFactory};
use winsock_handover::SECRET_VARIABLES;

use crate::args::Args;

/// Removes our secrets, so that no game, Wine process or browser inherits them.
///
/// # Safety
///
/// No other thread may be running.
pub(crate) unsafe fn remove_from_environment() {
    for name in SECRET_VARIABLES {
        // SAFETY: the caller promises that nothing reads the environment meanwhile.
        unsafe { std::env::remove_var(name) };
    }
}

/// Overwrites the secret arguments in the command line that other processes can read.
///
/// `std::env::args` gives the redacted arguments from then on.
pub(crate) fn redact_command_line(matches: &ArgMatches) {
    let secrets = list_secret_values(matches);
    if !secrets.is_empty() {
        let arguments = std::env::args_os().map(|argument| redact_argument(&argument, &secrets));
        // Where the system forbids it, the command still works as it was typed.
        let _ = overwrite_command_line(&arguments.collect::<Vec<_>>());
    }
}

fn list_secret_values(matches: &ArgMatches) -> Vec<&OsStr> {
    let definition = <Args as CommandFactory>::command();
    let Some((name, matches)) = matches.subcommand() else { return Vec::new() };
    let options = definition.find_subcommand(name).into_iter().flat_map(|it| it.get_arguments());
    options
        .filter(|option| option.is_hide_env_values_set() || option.get_id() == "invite")
        .filter_map(|option| matches.get_raw(option.get_id().as_str()))
        .flatten()
        .collect()
}

/// The bytes of `argument`, with asterisks for a secret that is all of it or follows `--option=`.
fn redact_argument(argument: &OsStr, secrets: &[&OsStr]) -> Vec<u8> {
    let bytes = argument.as_encoded_bytes();
    let prefixes =
        secrets.iter().filter_map(|secret| bytes.strip_suffix(secret.as_encoded_bytes()));
    let prefix = prefixes.filter(|prefix| prefix.is_empty() || prefix.ends_with(b"=")).min();
    let mut redacted = prefix.unwrap_or(bytes).to_vec();
    redacted.resize(bytes.len(), b'*');
    redacted
}

#[cfg(target_os = "linux")]
fn overwrite_command_line(arguments: &[Vec<u8>]) -> anyhow::Result<()> {
    use std::os::unix::fs::FileExt;

    use anyhow::Context;

    let end = procfs::process::Process::myself()?.stat()?.arg_end.context("no arg_end")?;
    let mut bytes = arguments.join(&0);
    bytes.push(0);
    // Counted from the end, since a dynamic loader that was run by name precedes our arguments.
    let memory = std::fs::File::options().write(true).open("/proc/self/mem")?;
    Ok(memory.write_all_at(&bytes, end.checked_sub(bytes.len() as u64).context("no arg_end")?)?)
}

#[cfg(windows)]
fn overwrite_command_line(arguments: &[Vec<u8>]) -> anyhow::Result<()> {
    use windows_sys::Win32::System::Environment::GetCommandLineW;

    let text = String::from_utf8_lossy(&arguments.join(&b' ')).into_owned();
    let mut replacement = text.encode_utf16();
    // SAFETY: this is the terminated, writable buffer in the process's own parameter block. Only
    // the units before the terminator are written, and nothing holds a reference to them.
    unsafe {
        let mut unit = GetCommandLineW().cast_mut();
        while unit.read() != 0 {
            unit.write(replacement.next().unwrap_or(b' '.into()));
            unit = unit.add(1);
        }
    }
    Ok(())
}

#[cfg(not(any(target_os = "linux", windows)))]
fn overwrite_command_line(_: &[Vec<u8>]) -> anyhow::Result<()> {
    anyhow::bail!("this system's command line cannot be rewritten")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_secret_option_has_its_variable_removed() {
        let definition = <Args as CommandFactory>::command();
        let options = definition.get_subcommands().flat_map(|command| command.get_arguments());
        let secret = options.filter(|option| option.is_hide_env_values_set());
        let variables: BTreeSet<_> = secret.filter_map(|option| option.get_env()).collect();
        assert_eq!(variables, SECRET_VARIABLES.map(OsStr::new).into());
    }

    #[test]
    fn only_secret_values_are_redacted() {
        for (command_line, expected) in [
            ("vlan join http://a/#room=1 x --name Bob", "vlan join **************** * --name Bob"),
            ("vlan open -- vlan:é", "vlan open -- *******"),
            ("vlan host --host-token=a=b --title b", "vlan host --host-token=*** --title b"),
            ("vlan find --game Doom --oidc-token om", "vlan find --game Doom --oidc-token **"),
            (
                "vlan serve --listen [::1]:1 --store redis://:p@h --turn-secret s",
                "vlan serve --listen [::1]:1 --store ************ --turn-secret *",
            ),
        ] {
            let arguments = command_line.split(' ').map(OsStr::new);
            let matches = <Args as CommandFactory>::command().get_matches_from(arguments.clone());
            let secrets = list_secret_values(&matches);
            let redacted: Vec<_> = arguments.map(|it| redact_argument(it, &secrets)).collect();
            assert_eq!(String::from_utf8(redacted.join(&b' ')).unwrap(), expected);
        }
    }
}
