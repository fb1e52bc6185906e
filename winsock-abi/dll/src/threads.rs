//! Surviving `TerminateThread`, which old games use to stop a thread that is blocked in Winsock.

use std::ffi::c_void;

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::Threading::{GetThreadId, WaitForSingleObject};

use crate::hooks::Wrapped;
use crate::runtime::Runtime;
use crate::win;

static TERMINATE_THREAD: Wrapped = Wrapped::new(c"TerminateThread");

type TerminateThread = unsafe extern "system" fn(HANDLE, u32) -> i32;

/// Milliseconds for the thread to stop, which happens after the call returns.
const DYING: u32 = 1000;

pub(crate) fn wrapper() -> (&'static Wrapped, *mut c_void) {
    (&TERMINATE_THREAD, terminate_thread as TerminateThread as _)
}

unsafe extern "system" fn terminate_thread(handle: HANDLE, code: u32) -> i32 {
    // SAFETY: the caller's own arguments go to the function that it meant to call.
    let terminate = || unsafe { TERMINATE_THREAD.original::<TerminateThread>()(handle, code) };
    // SAFETY: a bad handle only makes it return zero.
    let thread = u64::from(unsafe { GetThreadId(handle) });
    let Some(runtime) = Runtime::get().filter(|_| thread != win::thread_id()) else {
        return terminate();
    };
    // While we hold the lock, the thread cannot die holding it.
    let terminated = runtime.run(|_, _, _| {
        let terminated = terminate();
        if terminated != 0 {
            // SAFETY: the handle has just been accepted as a thread's.
            unsafe { WaitForSingleObject(handle, DYING) };
        }
        terminated
    });
    let terminated = terminated.unwrap_or_else(terminate);
    if terminated != 0 {
        runtime.end_thread(thread);
    }
    terminated
}
