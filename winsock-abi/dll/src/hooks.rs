//! Overwriting the start of system functions.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering};

use minhook::MinHook;
use vln_protocol::sync::lock;
use windows_sys::Win32::NetworkManagement::Dns::DnsFree;
use windows_sys::Win32::NetworkManagement::IpHelper::GetNumberOfInterfaces;
use windows_sys::Win32::Networking::WinSock::{TransmitFile, WSACreateEvent};
use winsock_abi::{Function, Library, Support};

use crate::{children, entries, ports, threads, win};

/// A kernel function that we wrap, and the way to the real one.
pub(crate) struct Wrapped {
    name: &'static CStr,
    original: AtomicPtr<c_void>,
}

impl Wrapped {
    pub(crate) const fn new(name: &'static CStr) -> Self {
        Self { name, original: AtomicPtr::new(std::ptr::null_mut()) }
    }

    /// # Safety
    ///
    /// `F` must be the function's pointer type, and the caller its wrapper.
    pub(crate) unsafe fn original<F: Copy>(&self) -> F {
        // SAFETY: a wrapper runs only once `install` has stored the original.
        unsafe { std::mem::transmute_copy(&self.original.load(Ordering::Acquire)) }
    }
}

/// Redirects every library that is loaded and not yet redirected.
///
/// A `wsock32.dll` that the system loads later needs nothing: it calls `ws2_32.dll`.
pub(crate) fn install() -> Result<(), String> {
    static DONE: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());
    let mut done = lock(&DONE);
    // Importing these has the loader bring in ws2_32, mswsock, iphlpapi and dnsapi before us.
    std::hint::black_box([
        WSACreateEvent as *const (),
        TransmitFile as _,
        GetNumberOfInterfaces as _,
        DnsFree as _,
    ]);

    let mut hook = |target: *mut c_void, ours: *mut c_void, name: &CStr| {
        // Forwarded exports share an address, and a shim's exports are already ours.
        if target == ours || !done.insert(target.addr()) {
            return Ok(None);
        }
        // SAFETY: `ours` has the signature of the function that `name` stands for.
        let created = unsafe { MinHook::create_hook(target, ours) };
        created.map(Some).map_err(|status| format!("cannot redirect {name:?}: {status:?}"))
    };
    for library in Library::ALL {
        let module = win::module(library.file_name());
        let exported = Function::all()
            .filter(|f| f.libraries().contains(&library) && f.support() != Support::Pure);
        for function in exported {
            let name = CString::new(function.name()).map_err(|error| error.to_string())?;
            if let Some(target) = win::export(module, &name) {
                hook(target as _, entries::address(function), &name)?;
            }
        }
    }
    for (wrapped, ours) in
        [children::wrapper(), threads::wrapper()].into_iter().chain(ports::wrappers())
    {
        let mut exports = ["kernelbase.dll", "kernel32.dll"]
            .into_iter()
            .map(|dll| win::export(win::module(dll), wrapped.name));
        let target =
            exports.find_map(|export| export).ok_or(format!("cannot find {:?}", wrapped.name))?;
        if let Some(original) = hook(target as _, ours, wrapped.name)? {
            wrapped.original.store(original, Ordering::Release);
        }
    }
    // SAFETY: every hook was created above, and this DLL is pinned.
    unsafe { MinHook::enable_all_hooks() }
        .map_err(|status| format!("cannot redirect Winsock: {status:?}"))
}
