//! The game's memory, which is also ours.

use std::os::windows::io::IntoRawHandle;

use windows_sys::Win32::Foundation::{HANDLE_FLAG_PROTECT_FROM_CLOSE, SetHandleInformation};
use windows_sys::Win32::System::Memory::{
    GetProcessHeap, HeapAlloc, HeapFree, IsBadReadPtr, IsBadWritePtr,
};
use winsock_abi::{Fault, Function, Guest};

use crate::entries;
use crate::win::{new_event, pointer};

/// Pointers are probed as Winsock probes them. A game that frees a buffer while a call is using it
/// crashes, as it may on Windows.
pub(crate) struct OwnMemory;

impl Guest for OwnMemory {
    fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Fault> {
        // SAFETY: the probe catches its own faults, and the copy is of the range that it passed.
        unsafe {
            (IsBadReadPtr(pointer(address), into.len()) == 0).ok_or(Fault)?;
            into.as_mut_ptr().copy_from(pointer(address), into.len());
        }
        Ok(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.check_writable(address, bytes.len())?;
        // SAFETY: the range has just been probed, and the game asked for it to be written.
        unsafe { pointer::<u8>(address).copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn check_writable(&self, address: u64, len: usize) -> Result<(), Fault> {
        // SAFETY: the probe catches its own faults.
        (unsafe { IsBadWritePtr(pointer(address), len) } == 0).ok_or(Fault)
    }

    fn allocate(&mut self, len: usize) -> Option<u64> {
        // SAFETY: the process's heap always exists.
        let block = unsafe { HeapAlloc(GetProcessHeap(), 0, len) };
        (!block.is_null()).then(|| block.expose_provenance() as u64)
    }

    fn free(&mut self, address: u64) {
        // SAFETY: the marshaler frees only what it allocated, once.
        unsafe { HeapFree(GetProcessHeap(), 0, pointer(address)) };
    }

    fn create_handle(&mut self) -> Option<u64> {
        let event = new_event(true)?.into_raw_handle();
        // SAFETY: the handle is open. Were the game to close it, its number could go to another
        // object, which `closesocket` would then close.
        unsafe {
            SetHandleInformation(
                event,
                HANDLE_FLAG_PROTECT_FROM_CLOSE,
                HANDLE_FLAG_PROTECT_FROM_CLOSE,
            )
        };
        Some(event.addr() as u64)
    }

    fn entry_point(&self, function: Function) -> Option<u64> {
        Some(entries::address(function).expose_provenance() as u64)
    }
}
