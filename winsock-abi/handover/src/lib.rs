//! What `vlan run`, its injector and its DLL pass to each other.
//!
//! The injector makes a game's connections to its member and lends their handles to the game's
//! process. So the DLL never needs the Winsock that it replaces, and nothing in the game's
//! environment or folder matters. `docs/redirection.md` has the whole sequence.
//!
//! ```
//! use winsock_handover::Ticket;
//!
//! let ticket = Ticket { port: 4000, token: [7; 32], lifeline_port: None, trace: false };
//! assert!(Ticket::from_text(&ticket.to_text()) == Some(ticket));
//! ```
#![forbid(unsafe_code)]

pub mod pe;

use data_encoding::HEXLOWER;
use serde::{Deserialize, Serialize};
use vln_protocol::local::{Token, Welcome};
use vln_protocol::packed::{pack, unpack};

/// The environment variable in which the DLL gives an injector its [`Ticket`].
pub const TICKET_VARIABLE: &str = "VLAN_TICKET";

/// The environment variables in which a player may give `vlan` a secret. No game may have them.
pub const SECRET_VARIABLES: [&str; 4] =
    ["VLAN_HOST_TOKEN", "VLAN_OIDC_TOKEN", "VLAN_STORE", "VLAN_TURN_SECRET"];

/// The injector's exit code when it could not redirect a program, as `env` and `timeout` use it.
pub const NOT_REDIRECTED: u8 = 125;

/// The DLL's export that redirects every library loaded so far. Games import it to load the DLL.
pub const REDIRECT_EXPORT: &std::ffi::CStr = c"vlan_redirect";

/// The room for a packed [`Handover`], which lies just before the game's new import table.
pub const HANDOVER_SPACE: usize = 8192;

pub fn dll_name(bits: u32) -> String {
    format!("vlan{bits}.dll")
}

pub fn injector_name(bits: u32) -> String {
    format!("vlan-inject{bits}.exe")
}

/// What it takes to attach a process to a member. It is a secret.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub port: u16,
    pub token: Token,
    /// Where `vlan run` listens. The process ends when that connection does.
    pub lifeline_port: Option<u16>,
    pub trace: bool,
}

impl Ticket {
    pub fn to_text(&self) -> String {
        HEXLOWER.encode(&pack(self))
    }

    pub fn from_text(text: &str) -> Option<Self> {
        unpack(&HEXLOWER.decode(text.trim().as_bytes()).ok()?).ok()
    }
}

/// What the injector leaves in the game's memory for the DLL. Handles are the game's own.
#[derive(Clone, Serialize, Deserialize)]
pub struct Handover {
    pub welcome: Welcome,
    pub from_member: Lent,
    pub to_member: Lent,
    pub lifeline: Option<Lent>,
    /// An event to set once the game is redirected.
    pub ready: Option<u64>,
    /// For the game's children.
    pub ticket: Ticket,
    pub injector: String,
    /// Offsets in the game's headers and the bytes that were there, since some games check them.
    pub restore: Vec<pe::Patch>,
}

/// A connection, as handles in the game's process.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Lent {
    pub socket: u64,
    /// Under Wine, the same as a file: quicker, but its reads cannot time out.
    pub file: Option<u64>,
}

const HANDOVER_MAGIC: &[u8; 8] = b"vlanhand";

impl Handover {
    /// Exactly [`HANDOVER_SPACE`] bytes, or `None` if a path is too long to fit.
    pub fn to_block(&self) -> Option<Vec<u8>> {
        let packed = pack(self);
        let mut block =
            [&HANDOVER_MAGIC[..], &(packed.len() as u16).to_le_bytes(), &packed].concat();
        (block.len() <= HANDOVER_SPACE).then(|| {
            block.resize(HANDOVER_SPACE, 0);
            block
        })
    }

    pub fn from_block(block: &[u8]) -> Option<Self> {
        let (len, rest) = block.strip_prefix(HANDOVER_MAGIC)?.split_first_chunk()?;
        unpack(rest.get(..u16::from_le_bytes(*len).into())?).ok()
    }
}

/// Appended to a copy of the DLL that `vlan shim` places, to say where its member is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShimNote {
    pub injector: String,
    pub ticket_file: String,
}

/// The file beside a shim in which it says why a game got no network.
pub const SHIM_REPORT: &str = "vlan-shim.txt";

/// Marks a shim of any version as ours to replace or remove, so it must never change.
const SHIM_MARK: &[u8] = b"\0placed by vlan shim\0";

impl ShimNote {
    pub fn appended_to(&self, dll: &[u8]) -> Vec<u8> {
        let packed = pack(self);
        [dll, &packed, &(packed.len() as u32).to_le_bytes(), SHIM_MARK].concat()
    }

    pub fn is_shim(file: &[u8]) -> bool {
        file.ends_with(SHIM_MARK)
    }

    pub fn of(file: &[u8]) -> Option<Self> {
        let (rest, len) = file.strip_suffix(SHIM_MARK)?.split_last_chunk()?;
        unpack(&rest[rest.len().checked_sub(u32::from_le_bytes(*len) as usize)?..]).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shim_is_told_from_other_files() {
        let note = ShimNote { injector: "é.exe".into(), ticket_file: "t".into() };
        let shim = note.appended_to(b"MZ");
        assert_eq!(ShimNote::of(&shim), Some(note));
        assert!(ShimNote::is_shim(&shim) && !ShimNote::is_shim(b"MZ"));
    }
}
