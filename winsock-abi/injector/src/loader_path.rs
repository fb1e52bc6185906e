//! A path as an import table can name it: in the system's legacy code page.

use std::os::windows::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, ensure};
use windows_sys::Win32::Globalization::{CP_ACP, GetACP, MultiByteToWideChar, WideCharToMultiByte};
use windows_sys::Win32::Storage::FileSystem::GetShortPathNameW;

const ROOM: usize = 1024;

pub(crate) fn get_ansi_code_page() -> u32 {
    // SAFETY: takes no arguments.
    unsafe { GetACP() }
}

pub(crate) fn loader_path(path: &Path) -> Result<Vec<u8>> {
    ensure!(path.is_file(), "cannot find {path:?}");
    let long: Vec<u16> = path.as_os_str().encode_wide().collect();
    // The short form comes second, because Wine can give two folders the same one.
    narrow(&long).or_else(|| narrow(&short(&long)?)).with_context(|| {
        format!("Windows cannot load {path:?}; set VLAN_HOME to a folder with a plainer name")
    })
}

fn short(long: &[u16]) -> Option<Vec<u16>> {
    let (long, mut short) = ([long, &[0]].concat(), [0; ROOM]);
    // SAFETY: `long` is terminated, and `short` has the stated room.
    let len = unsafe { GetShortPathNameW(long.as_ptr(), short.as_mut_ptr(), ROOM as u32) } as usize;
    (1..ROOM).contains(&len).then(|| short[..len].to_vec())
}

/// `None` if the code page cannot spell it.
fn narrow(wide: &[u16]) -> Option<Vec<u8>> {
    let (mut narrow, mut back, room) = ([0; ROOM], [0; ROOM], ROOM as i32);
    // SAFETY: each length is that of its buffer, or of the part that was just filled.
    let (len, back_len) = unsafe {
        let (from, to) = (wide.as_ptr(), narrow.as_mut_ptr());
        let len =
            WideCharToMultiByte(CP_ACP, 0, from, wide.len() as i32, to, room, null(), null_mut());
        (len, MultiByteToWideChar(CP_ACP, 0, to, len, back.as_mut_ptr(), room))
    };
    (back[..back_len as usize] == *wide).then(|| narrow[..len as usize].to_vec())
}
