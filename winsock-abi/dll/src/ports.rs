//! The kernel functions that take a socket as a file: completion ports and cancelling.

use std::ffi::c_void;
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{
    ERROR_INVALID_PARAMETER, ERROR_NOT_FOUND, HANDLE, INVALID_HANDLE_VALUE, SetLastError,
};
use winsock_abi::{Marshaler, Sockets};

use crate::hooks::Wrapped;
use crate::runtime::Runtime;
use crate::win;

static CREATE_PORT: Wrapped = Wrapped::new(c"CreateIoCompletionPort");
static CANCEL: Wrapped = Wrapped::new(c"CancelIo");
static CANCEL_EX: Wrapped = Wrapped::new(c"CancelIoEx");
static SET_MODES: Wrapped = Wrapped::new(c"SetFileCompletionNotificationModes");

type CreatePort = unsafe extern "system" fn(HANDLE, HANDLE, usize, u32) -> HANDLE;
type Cancel = unsafe extern "system" fn(HANDLE) -> i32;
type CancelEx = unsafe extern "system" fn(HANDLE, usize) -> i32;
type SetModes = unsafe extern "system" fn(HANDLE, u8) -> i32;

const SKIP_PORT_ON_SUCCESS: u8 = 1;

pub(crate) fn wrappers() -> [(&'static Wrapped, *mut c_void); 4] {
    [
        (&CREATE_PORT, create_port as CreatePort as _),
        (&CANCEL, cancel as Cancel as _),
        (&CANCEL_EX, cancel_ex as CancelEx as _),
        (&SET_MODES, set_modes as SetModes as _),
    ]
}

/// Runs `act` if `handle` is one of our sockets.
fn on_socket<T>(
    handle: HANDLE,
    act: impl FnOnce(&mut Marshaler, &mut dyn Sockets, u64) -> T,
) -> Option<T> {
    let handle = handle.addr() as u64;
    Runtime::get()?.run(|process, now, guest| {
        process.with(now, guest, |marshaler, sockets, _| {
            marshaler.is_socket(handle).then(|| act(marshaler, sockets, handle))
        })
    })?
}

fn fail_unless(succeeded: bool, error: u32) -> bool {
    if !succeeded {
        // SAFETY: takes no pointers.
        unsafe { SetLastError(error) };
    }
    succeeded
}

unsafe extern "system" fn create_port(
    file: HANDLE,
    existing: HANDLE,
    key: usize,
    threads: u32,
) -> HANDLE {
    // SAFETY: the real function checks its handles.
    let create = |file, existing| unsafe {
        CREATE_PORT.original::<CreatePort>()(file, existing, key, threads)
    };
    if on_socket(file, |_, _, _| ()).is_none() {
        return create(file, existing);
    }
    let port = if existing.is_null() { create(INVALID_HANDLE_VALUE, null_mut()) } else { existing };
    let set = |marshaler: &mut Marshaler, _: &mut dyn Sockets, socket| {
        !port.is_null() && marshaler.set_completion_port(socket, port.addr() as u64, key as u64)
    };
    if fail_unless(on_socket(file, set) == Some(true), ERROR_INVALID_PARAMETER) {
        port
    } else {
        null_mut()
    }
}

unsafe extern "system" fn cancel(file: HANDLE) -> i32 {
    on_socket(file, |marshaler, sockets, socket| {
        marshaler.cancel_io(sockets, socket, Some(win::thread_id()), None)
    })
    // SAFETY: the caller's own argument.
    .map_or_else(|| unsafe { CANCEL.original::<Cancel>()(file) }, |_| 1)
}

unsafe extern "system" fn cancel_ex(file: HANDLE, overlapped: usize) -> i32 {
    let only = (overlapped != 0).then_some(overlapped as u64);
    on_socket(file, |marshaler, sockets, socket| marshaler.cancel_io(sockets, socket, None, only))
        .map_or_else(
            // SAFETY: the caller's own arguments.
            || unsafe { CANCEL_EX.original::<CancelEx>()(file, overlapped) },
            |found| fail_unless(found, ERROR_NOT_FOUND).into(),
        )
}

unsafe extern "system" fn set_modes(file: HANDLE, modes: u8) -> i32 {
    let skips = modes & SKIP_PORT_ON_SUCCESS != 0;
    on_socket(file, |marshaler, _, socket| skips.then(|| marshaler.skip_port_on_success(socket)))
        // SAFETY: the caller's own arguments.
        .map_or_else(|| unsafe { SET_MODES.original::<SetModes>()(file, modes) }, |_| 1)
}
