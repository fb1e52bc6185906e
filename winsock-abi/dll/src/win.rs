//! Small Win32 helpers.

use std::ffi::CStr;
use std::io::Write;
use std::os::windows::io::{FromRawHandle, OwnedHandle};
use std::ptr::{null, null_mut, with_exposed_provenance_mut};
use std::time::Duration;

use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};
use windows_sys::Win32::System::Threading::{CreateEventW, GetCurrentThreadId, INFINITE};

#[link(name = "ntdll")]
unsafe extern "system" {
    safe fn RtlDllShutdownInProgress() -> u8;
}

/// A guest's pointer or handle.
pub(crate) fn pointer<T>(value: u64) -> *mut T {
    with_exposed_provenance_mut(value as usize)
}

pub(crate) fn thread_id() -> u64 {
    // SAFETY: takes no arguments.
    unsafe { GetCurrentThreadId() }.into()
}

/// The process is exiting, and its other threads were killed wherever they stood.
pub(crate) fn is_exiting() -> bool {
    RtlDllShutdownInProgress() != 0
}

pub(crate) fn new_event(manual_reset: bool) -> Option<OwnedHandle> {
    // SAFETY: every pointer is optional, and a new handle is ours alone.
    unsafe {
        let event = CreateEventW(null(), manual_reset.into(), 0, null());
        (!event.is_null()).then(|| OwnedHandle::from_raw_handle(event))
    }
}

/// Rounds up, so that a wait never ends before its deadline.
pub(crate) fn milliseconds(timeout: Option<Duration>) -> u32 {
    timeout.map_or(INFINITE, |timeout| {
        timeout.as_nanos().div_ceil(1_000_000).min((INFINITE - 1).into()) as u32
    })
}

/// Null if the module is not loaded. It is never loaded here.
pub(crate) fn module(name: &str) -> HMODULE {
    // SAFETY: the name is terminated.
    std::ffi::CString::new(name)
        .map_or(null_mut(), |name| unsafe { GetModuleHandleA(name.as_ptr().cast()) })
}

pub(crate) fn export(module: HMODULE, name: &CStr) -> Option<unsafe extern "system" fn() -> isize> {
    // SAFETY: the module is loaded, and the name is terminated.
    (!module.is_null()).then(|| unsafe { GetProcAddress(module, name.as_ptr().cast()) })?
}

pub(crate) fn complain(why: &str) {
    // A game need not have a standard error.
    let _ = writeln!(std::io::stderr(), "vlan: {why}");
}
