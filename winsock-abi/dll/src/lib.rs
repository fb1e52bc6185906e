//! Runs vlan's sockets inside a Windows game.
//!
//! The DLL overwrites the start of every function in Winsock that could reach a socket or a name,
//! so it makes no difference how or when the game finds them. It holds no rule of its own: it
//! moves calls, frames and effects in and out of a `winsock_abi::Process`.
#![cfg(windows)]
#![expect(unsafe_code, reason = "this crate is the Win32 boundary")]

mod attach;
mod children;
mod dispatch;
mod effects;
mod hooks;
mod memory;
mod pipe;
mod ports;
mod runtime;
mod threads;
mod win;

mod entries {
    use std::ffi::c_void;

    use winsock_abi::Function;

    use crate::dispatch::dispatch;

    include!(concat!(env!("OUT_DIR"), "/entries.rs"));
}

use std::ffi::c_void;

use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::SystemServices::{DLL_PROCESS_ATTACH, DLL_THREAD_DETACH};

/// Runs under the loader's lock, before the game's own DLLs. It loads nothing and waits for
/// nothing. Returning false stops the game from starting.
#[unsafe(no_mangle)]
extern "system" fn DllMain(module: HMODULE, reason: u32, _: *mut c_void) -> i32 {
    match reason {
        DLL_PROCESS_ATTACH => {
            return attach::on_load(module).inspect_err(|why| win::complain(why)).is_ok().into();
        }
        DLL_THREAD_DETACH => runtime::Runtime::get()
            .into_iter()
            .for_each(|runtime| runtime.end_thread(win::thread_id())),
        _ => {}
    }
    1
}

/// See [`winsock_handover::REDIRECT_EXPORT`].
#[unsafe(no_mangle)]
extern "system" fn vlan_redirect() -> i32 {
    hooks::install().inspect_err(|why| win::complain(why)).is_ok().into()
}
