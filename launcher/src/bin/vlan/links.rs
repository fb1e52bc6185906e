//! Having the system open `vlan:` links with this program. It needs no administrator.

use anyhow::{Context, Result};

pub(crate) fn register(on: bool) -> Result<()> {
    let program = std::env::current_exe()?;
    let program = program.to_str().context("vlan's own path has an unusable name.")?;
    set(on.then_some(program)).context("Cannot change which program opens vlan: links")
}

#[cfg(windows)]
fn set(program: Option<&str>) -> Result<()> {
    const KEY: &str = r"Software\Classes\vlan";
    let key = windows_registry::CURRENT_USER.create(KEY)?;
    let Some(program) = program else {
        return Ok(windows_registry::CURRENT_USER.remove_tree(KEY)?);
    };
    key.set_string("", "URL:vlan invite")?;
    key.set_string("URL Protocol", "")?;
    // After `--`, a quote in a link cannot add an option.
    Ok(key.create(r"shell\open\command")?.set_string("", format!(r#""{program}" open -- "%1""#))?)
}

#[cfg(not(windows))]
fn set(program: Option<&str>) -> Result<()> {
    const NAME: &str = "vlan.desktop";
    let folder = dirs::data_dir().context("there is no home folder")?.join("applications");
    let Some(program) = program else { return Ok(std::fs::remove_file(folder.join(NAME))?) };
    anyhow::ensure!(
        !program.contains(|c: char| c.is_control() || "\"`$\\%".contains(c)),
        "move vlan to a plainer path"
    );
    // xdg-open takes the command's first word for the program, whatever quotes are round it.
    let entry = include_str!("../../../packaging/vlan.desktop")
        .replace("Exec=vlan", &format!("Exec=env \"{program}\""));
    std::fs::create_dir_all(&folder)?;
    crate::home::write_whole(&folder.join(NAME), entry.as_bytes())?;
    let mut choose = std::process::Command::new("xdg-mime");
    let chosen = choose.args(["default", NAME, "x-scheme-handler/vlan"]).status();
    chosen
        .ok()
        .filter(|status| status.success())
        .map(drop)
        .context("xdg-mime failed; install xdg-utils")
}
