//! `vlan status`.

use anyhow::Result;
use lan_room::Status;
use launcher::words;
use vln_protocol::{Route, Subnet};

use crate::control::View;
use crate::say;

pub(crate) fn print(view: &View, json: bool) -> Result<()> {
    if json {
        say!("{}", serde_json::to_string(view)?);
        return Ok(());
    }
    let members = &view.status.members;
    let width =
        members.iter().map(|member| member.name.as_str().chars().count()).max().unwrap_or(0);
    for member in members {
        let route = match member.route {
            Route::Local => "you".into(),
            _ if member.stalled => "not answering".into(),
            Route::Direct => format!("direct, {:.0} ms", member.rtt_ms),
            Route::Relayed => format!("relayed, {:.0} ms", member.rtt_ms),
        };
        say!("{:width$}  {:11}  {route}", member.name, member.address);
        member.activities.iter().for_each(|activity| say!("    {}", words::activity(activity)));
    }
    let Status { requests, bans, .. } = &view.status;
    for request in requests.iter().filter(|request| bans.iter().all(|ban| ban.id != request.id)) {
        say!("{:width$}  {:11}  {}", request.name, "", request.state.describe());
    }
    bans.iter().for_each(|ban| say!("{:width$}  {:11}  banned", ban.name, ""));
    for other in view
        .nearby
        .iter()
        .filter(|other| members.iter().all(|member| member.address != other.address))
    {
        say!("{:width$}  {:11}  on the open network", other.name, other.address);
    }
    match view.status.server {
        // The open network has no host, and so no server of its own.
        None if members.iter().all(|member| member.address != Subnet::OPEN.host()) => {}
        Some(server) => say!("\nGame server is ready at {server}."),
        None => say!("\nGame server is not ready."),
    }
    view.warnings.iter().for_each(|warning| say!("{warning}"));
    view.invite.iter().for_each(|invite| say!("Invite (a secret): {invite}"));
    Ok(())
}

pub(crate) fn print_pick(view: &View) {
    view.nearby
        .iter()
        .for_each(|picked| say!("Asked {}. You are linked once they accept you.", picked.name));
}

pub(crate) fn print_unbanned(view: &View) {
    view.invite.iter().for_each(|invite| {
        say!("The ban is lifted. To join again, they need the current invite:\n\n{invite}")
    });
}

pub(crate) fn print_new_invite(view: &View) {
    view.invite
        .iter()
        .for_each(|invite| say!("The old invite no longer works. The new one is:\n\n{invite}"));
}
