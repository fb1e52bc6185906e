//! The DLLs and injectors inside this program.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};
use winsock_handover::pe::{HEADERS_LEN, Headers, Unsuitable};
use winsock_handover::{dll_name, injector_name};

use crate::home::{Home, write_whole};

pub(crate) struct Parts {
    bits: u32,
    pub(crate) dll: &'static [u8],
    injector: &'static [u8],
}

static ALL: &[Parts] = include!(concat!(env!("OUT_DIR"), "/parts.rs"));

impl Parts {
    pub(crate) fn of_width(bits: u32) -> Result<&'static Self> {
        let parts = ALL.iter().find(|parts| parts.bits == bits);
        parts.with_context(|| format!("This vlan was built without its DLL for {bits}-bit programs. Build it with scripts/run."))
    }

    /// Puts every part on disk, since a game's child may have the other width, and returns the
    /// path of this one's injector.
    pub(crate) fn unpack(&self, home: &Home) -> Result<PathBuf> {
        let files = || {
            ALL.iter()
                .flat_map(|p| [(dll_name(p.bits), p.dll), (injector_name(p.bits), p.injector)])
        };
        // A folder for each build, so that an upgrade never replaces a DLL that a game has loaded.
        let hash =
            files().fold(Sha256::new(), |hash, (_, bytes)| hash.chain_update(bytes)).finalize();
        let folder = home.path().join("parts").join(HEXLOWER.encode(&hash[..4]));
        fs::create_dir_all(&folder)
            .with_context(|| format!("Cannot make the folder {folder:?}"))?;
        for (name, bytes) in files() {
            if fs::read(folder.join(&name)).ok().as_deref() != Some(bytes) {
                write_whole(&folder.join(name), bytes)?;
            }
        }
        Ok(folder.join(injector_name(self.bits)))
    }
}

/// Whether a program is 32-bit or 64-bit. `None` if the file cannot be read.
pub(crate) fn width_of(program: &Path) -> Option<Result<u32, Unsuitable>> {
    let mut headers = Vec::new();
    File::open(program).ok()?.take(HEADERS_LEN as u64).read_to_end(&mut headers).ok()?;
    Some(Headers::parse(&headers).map(|headers| headers.bits))
}
