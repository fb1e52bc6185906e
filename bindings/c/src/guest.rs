//! A guest's memory, behind the emulator's callbacks.

use std::ffi::c_void;

use winsock_abi::{Fault, Guest};

/// What vlan needs of a guest. Every callback is required, and is given `user`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VlanGuest {
    pub user: *mut c_void,
    /// 32 or 64.
    pub bits: u32,
    /// These three give false for a bad address. The guest's call then fails with WSAEFAULT.
    pub read: Option<
        unsafe extern "C" fn(user: *mut c_void, address: u64, into: *mut u8, len: usize) -> bool,
    >,
    pub write: Option<
        unsafe extern "C" fn(user: *mut c_void, address: u64, bytes: *const u8, len: usize) -> bool,
    >,
    pub is_writable:
        Option<unsafe extern "C" fn(user: *mut c_void, address: u64, len: usize) -> bool>,
    /// Guest memory aligned to 8 bytes, for results such as gethostbyname's. Zero if there is none.
    pub allocate: Option<unsafe extern "C" fn(user: *mut c_void, len: usize) -> u64>,
    pub release: Option<unsafe extern "C" fn(user: *mut c_void, address: u64)>,
    /// Asks you to drain vlan_poll() soon. It must return at once, and not call vlan.
    pub wake: Option<unsafe extern "C" fn(user: *mut c_void)>,
}

// SAFETY: only `wake` is called from another thread, as the header says.
unsafe impl Send for VlanGuest {}

impl VlanGuest {
    pub(crate) fn is_complete(&self) -> bool {
        let memory = self.read.is_some() && self.write.is_some() && self.is_writable.is_some();
        memory && self.allocate.is_some() && self.release.is_some() && self.wake.is_some()
    }

    pub(crate) fn wake(&self) {
        // SAFETY: the emulator keeps `user` valid until the process is detached.
        self.wake.inspect(|wake| unsafe { wake(self.user) });
    }
}

fn checked(done: Option<bool>) -> Result<(), Fault> {
    done.filter(|done| *done).map(drop).ok_or(Fault)
}

impl Guest for VlanGuest {
    fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Fault> {
        // SAFETY: the length is the slice's.
        checked(
            self.read
                .map(|read| unsafe { read(self.user, address, into.as_mut_ptr(), into.len()) }),
        )
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        // SAFETY: the length is the slice's.
        checked(
            self.write
                .map(|write| unsafe { write(self.user, address, bytes.as_ptr(), bytes.len()) }),
        )
    }

    fn check_writable(&self, address: u64, len: usize) -> Result<(), Fault> {
        // SAFETY: it takes no pointer of ours.
        checked(self.is_writable.map(|check| unsafe { check(self.user, address, len) }))
    }

    fn allocate(&mut self, len: usize) -> Option<u64> {
        // SAFETY: it takes no pointer of ours.
        self.allocate
            .map(|allocate| unsafe { allocate(self.user, len) })
            .filter(|address| *address != 0)
    }

    fn free(&mut self, address: u64) {
        // SAFETY: it takes no pointer of ours.
        self.release.inspect(|release| unsafe { release(self.user, address) });
    }
}
