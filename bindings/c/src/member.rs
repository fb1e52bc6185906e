//! Being in a room.

use std::ffi::c_char;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use futures_executor::block_on;
use launcher::{HostOptions, JoinOptions, Member, Notices, Player, Signal, words};
use signaling::Identity;

use crate::{clean_up, give_text, given, guard, optional_text, text};

/// One player's place in a room.
pub struct VlanMember {
    pub(crate) member: Member,
    notices: Mutex<Notices>,
}

#[repr(C)]
pub struct VlanPlayer {
    pub name: *const c_char,
    /// From vlan_new_identity(). With NULL, the player is a stranger each time.
    pub identity: *const c_char,
    /// Use only a relay, so that other players never learn this machine's address.
    pub relay_only: bool,
}

/// A new identity to keep. It is a secret, in the format of `identity.json`.
#[unsafe(no_mangle)]
pub extern "C" fn vlan_new_identity() -> *mut c_char {
    guard(null_mut(), || give_text(Identity::generate(&mut rand::rng()).to_stored()))
}

/// Opens a private room through the `vlan serve` at this URL, or with NULL for this network only.
///
/// It waits for the server to answer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vlan_host(
    player: Option<&VlanPlayer>,
    server: *const c_char,
) -> Option<Box<VlanMember>> {
    guard(None, || {
        // SAFETY: the caller's strings last for the call.
        let (player, server) = unsafe { (given(player)?.read()?, optional_text(server)?) };
        let mut options = HostOptions::new(player);
        if let Some(server) = server {
            options.signal = Signal::Server(server.parse().context("The server's URL is wrong")?);
        }
        Ok(VlanMember::new(block_on(Member::host(options))?))
    })
}

/// Waits until it is connected or refused. A host who approves each player may take ten minutes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vlan_join(
    player: Option<&VlanPlayer>,
    invite: *const c_char,
) -> Option<Box<VlanMember>> {
    guard(None, || {
        // SAFETY: the caller's strings last for the call.
        let (player, invite) = unsafe { (given(player)?.read()?, text(invite)?) };
        Ok(VlanMember::new(block_on(Member::join(JoinOptions::new(player, invite.parse()?)))?))
    })
}

/// The link to send to friends, which only the host has. It is a secret.
#[unsafe(no_mangle)]
pub extern "C" fn vlan_invite(member: Option<&VlanMember>) -> *mut c_char {
    guard(null_mut(), || {
        give_text(
            block_on(given(member)?.member.invite()).ok_or(launcher::Error::NotHost)?.to_link(),
        )
    })
}

/// The room in JSON, with `address` and `members` as in `vlan status --json`.
#[unsafe(no_mangle)]
pub extern "C" fn vlan_status(member: Option<&VlanMember>) -> *mut c_char {
    guard(null_mut(), || {
        give_text(serde_json::to_string(&block_on(given(member)?.member.status())?)?)
    })
}

/// The next sentence for the player, such as who has joined. NULL if there is none yet.
#[unsafe(no_mangle)]
pub extern "C" fn vlan_next_notice(member: Option<&VlanMember>) -> *mut c_char {
    guard(null_mut(), || {
        let notice =
            given(member)?.notices.lock().unwrap_or_else(PoisonError::into_inner).try_recv();
        notice.map_or(Ok(null_mut()), |notice| give_text(words::notice(&notice)))
    })
}

/// Removes a friend, given by name or by an `id` from vlan_status(). A ban also replaces the invite.
///
/// A name that matches several players is refused, and the error lists their ids.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vlan_remove(
    member: Option<&VlanMember>,
    name: *const c_char,
    ban: bool,
) -> bool {
    guard(false, || {
        // SAFETY: the caller's string lasts for the call.
        let name = unsafe { text(name) }?.parse()?;
        Ok(block_on(given(member)?.member.remove(name, ban)).map(|()| true)?)
    })
}

/// Lets a banned player, given by name or id, join again with the current invite.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vlan_unban(member: Option<&VlanMember>, name: *const c_char) -> bool {
    guard(false, || {
        // SAFETY: the caller's string lasts for the call.
        let name = unsafe { text(name) }?.parse()?;
        Ok(block_on(given(member)?.member.unban(name)).map(|()| true)?)
    })
}

/// Leaves, waits a few seconds at most for the last bytes to go, and frees the member. Takes NULL too.
///
/// Its processes lose their network, and must still be detached.
#[unsafe(no_mangle)]
pub extern "C" fn vlan_leave(member: Option<Box<VlanMember>>) {
    if let Some(VlanMember { member, .. }) = member.map(|boxed| *boxed) {
        clean_up(move || {
            member.leave();
            block_on(member.ended());
        });
    }
}

impl VlanMember {
    fn new((member, notices): (Member, Notices)) -> Option<Box<Self>> {
        Some(Box::new(Self { member, notices: notices.into() }))
    }
}

impl VlanPlayer {
    unsafe fn read(&self) -> Result<Player> {
        // SAFETY: the caller promises that the strings are valid.
        let (name, identity) = unsafe { (text(self.name)?, optional_text(self.identity)?) };
        let identity = identity
            .map_or_else(|| Ok(Identity::generate(&mut rand::rng())), Identity::from_stored)?;
        Ok(Player { relay_only: self.relay_only, ..Player::new(identity, name.parse()?) })
    }
}
