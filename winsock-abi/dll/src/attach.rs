//! Getting the link to the member: left by the injector, or fetched by a shim.

use std::ffi::{OsString, c_char, c_int};
use std::os::windows::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr::null;
use std::sync::{Mutex, OnceLock};

use vln_protocol::sync::lock;
use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleFileNameW,
    GetModuleHandleExW, GetModuleHandleW,
};
use windows_sys::Win32::System::Memory::{PAGE_READWRITE, VirtualProtect};
use windows_sys::Win32::System::Threading::SetEvent;
use winsock_abi::Guest;
use winsock_handover::pe::{HEADERS_LEN, Headers, Patch};
use winsock_handover::{
    HANDOVER_SPACE, Handover, REDIRECT_EXPORT, SECRET_VARIABLES, SHIM_REPORT, ShimNote, dll_name,
};

use crate::memory::OwnMemory;
use crate::runtime::Runtime;
use crate::{children, hooks, win};

/// This DLL's file, if it is a shim.
static SHIM: OnceLock<PathBuf> = OnceLock::new();

pub(crate) fn on_load(mut module: HMODULE) -> Result<(), String> {
    let flags = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
    // SAFETY: `module` is an address in this DLL. Winsock will jump into it, so it must stay.
    unsafe { GetModuleHandleExW(flags, module.cast(), &mut module) };
    let injected = win::module(&dll_name(usize::BITS));
    if injected == module {
        return take_handover();
    }
    if let Some(redirect) = win::export(injected, REDIRECT_EXPORT) {
        // SAFETY: it is `vlan_redirect` of the injected DLL, which then takes over this shim.
        return (unsafe { redirect() } as i32 != 0).ok_or("the shim was not redirected".into());
    }
    let mut path = vec![0; 32_768];
    // SAFETY: the buffer has the stated room.
    let len = unsafe { GetModuleFileNameW(module, path.as_mut_ptr(), path.len() as u32) };
    SHIM.get_or_init(|| OsString::from_wide(&path[..len as usize]).into());
    remove_secret_variables();
    hooks::install()
}

/// A shim's game inherits its environment from another launcher, where the player may have set them.
fn remove_secret_variables() {
    unsafe extern "C" {
        fn _putenv(assignment: *const c_char) -> c_int;
    }
    for name in SECRET_VARIABLES {
        // SAFETY: the string is terminated, and is copied. An empty value removes the variable
        // from the process and from the copy in `msvcrt.dll`, which may already be initialized.
        unsafe { _putenv(format!("{name}=\0").as_ptr().cast()) };
    }
}

/// The process's runtime. A shim attaches here, on the game's first call, outside `DllMain`.
pub(crate) fn runtime() -> Option<&'static Runtime> {
    static LAST_COMPLAINT: Mutex<String> = Mutex::new(String::new());
    Runtime::get().or_else(|| {
        let shim = SHIM.get()?;
        let mut last = lock(&LAST_COMPLAINT);
        if Runtime::get().is_none()
            && let Err(why) = borrow_link(shim).and_then(Runtime::start)
            && *last != why
        {
            win::complain(&why);
            // The launcher that started the game may show no output, and the folder may be read-only.
            let _ = std::fs::write(shim.with_file_name(SHIM_REPORT), format!("{why}\r\n"));
            *last = why;
        }
        Runtime::get()
    })
}

fn take_handover() -> Result<(), String> {
    // SAFETY: null names the program itself.
    let base = unsafe { GetModuleHandleW(null()) }.expose_provenance() as u64;
    let read = |address, len| {
        let mut bytes = vec![0; len];
        OwnMemory.read(address, &mut bytes).ok().map(|()| bytes)
    };
    let handover = read(base, HEADERS_LEN)
        .and_then(|headers| Some(Headers::parse(&headers).ok()?.imports()))
        .and_then(|imports| read(base + u64::from(imports) - HANDOVER_SPACE as u64, HANDOVER_SPACE))
        .and_then(|block| Handover::from_block(&block))
        .ok_or("this DLL is loaded by `vlan run`")?;
    handover.restore.iter().for_each(|patch| restore(base, patch));
    let ready = handover.ready;
    Runtime::start(handover)?;
    hooks::install()?;
    if let Some(ready) = ready {
        // SAFETY: the injector lent us this event.
        unsafe { SetEvent(win::pointer(ready)) };
    }
    Ok(())
}

fn restore(base: u64, patch: &Patch) {
    let (at, mut old) = (win::pointer::<[u8; 8]>(base + patch.offset as u64), 0);
    // SAFETY: these are the program's own header bytes, and the loader is done with them.
    unsafe {
        if VirtualProtect(at.cast(), 8, PAGE_READWRITE, &mut old) != 0 {
            at.write(patch.bytes);
            VirtualProtect(at.cast(), 8, old, &mut old);
        }
    }
}

fn borrow_link(shim: &PathBuf) -> Result<Handover, String> {
    let note = std::fs::read(shim).ok().and_then(|file| ShimNote::of(&file));
    let note = note.ok_or("this shim is damaged; run `vlan shim` again")?;
    let no_room =
        "the game has no network, because you are not in a room; run `vlan host` or `vlan join`";
    let ticket = std::fs::read_to_string(&note.ticket_file).or(Err(no_room))?;
    let mut block = vec![0u8; HANDOVER_SPACE];
    let args = [
        "lend".into(),
        std::process::id().to_string(),
        block.as_mut_ptr().expose_provenance().to_string(),
    ];
    match children::run_injector(&note.injector, &ticket, &args) {
        Ok(true) => Handover::from_block(&block)
            .ok_or("this shim is outdated; run `vlan shim` again".into()),
        Ok(false) => Err(no_room.into()),
        Err(error) => Err(format!("{error}; run `vlan shim` again")),
    }
}
