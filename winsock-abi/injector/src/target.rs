//! Win32 calls on another process.

use std::io;
use std::net::TcpStream;
use std::os::windows::io::{AsRawHandle, AsRawSocket, FromRawHandle, OwnedHandle};
use std::ptr::{null, null_mut, without_provenance};

use anyhow::{Context, Result, ensure};
use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::{
    DUPLICATE_SAME_ACCESS, DuplicateHandle, HANDLE, WAIT_OBJECT_0,
};
use windows_sys::Win32::System::Diagnostics::Debug::{ReadProcessMemory, WriteProcessMemory};
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_RESERVE, PAGE_READWRITE, VirtualAllocEx, VirtualProtectEx,
};
use windows_sys::Win32::System::Threading::{
    CreateEventW, GetCurrentProcess, INFINITE, IsWow64Process, OpenProcess, PROCESS_ALL_ACCESS,
    PROCESS_BASIC_INFORMATION, WaitForMultipleObjects,
};
use winsock_handover::Lent;

use crate::wine;

#[link(name = "ntdll")]
unsafe extern "system" {
    fn NtResumeProcess(process: HANDLE) -> i32;
}

const ALLOCATION_STEP: usize = 0x1_0000;

pub(crate) struct Target(OwnedHandle);

pub(crate) struct Event(OwnedHandle);

impl Event {
    pub(crate) fn new() -> Result<Self> {
        // SAFETY: every pointer is optional.
        own(unsafe { CreateEventW(null(), 1, 0, null()) }).map(Self)
    }

    pub(crate) fn handle(&self) -> HANDLE {
        self.0.as_raw_handle()
    }
}

impl Target {
    pub(crate) fn open(pid: u32) -> Result<Self> {
        // SAFETY: takes no pointers.
        own(unsafe { OpenProcess(PROCESS_ALL_ACCESS, 0, pid) }).map(Self)
    }

    pub(crate) fn bits(&self) -> Result<u32> {
        let (mut ours, mut theirs) = (0, 0);
        // SAFETY: both handles are open, and both results are ours to write.
        check(unsafe {
            IsWow64Process(GetCurrentProcess(), &mut ours)
                & IsWow64Process(self.handle(), &mut theirs)
        })?;
        let windows_is_64_bit = usize::BITS == 64 || ours != 0;
        Ok(if windows_is_64_bit && theirs == 0 { 64 } else { 32 })
    }

    pub(crate) fn image_base(&self) -> Result<usize> {
        let (mut info, size) = (PROCESS_BASIC_INFORMATION::default(), size_of::<usize>());
        let len = size_of_val(&info) as u32;
        // SAFETY: `info` is the structure of this class, and `len` its size.
        let status = unsafe {
            NtQueryInformationProcess(
                self.handle(),
                ProcessBasicInformation,
                (&raw mut info).cast(),
                len,
                null_mut(),
            )
        };
        ensure!(status >= 0, "cannot inspect the process: status {status:#x}");
        // The base is the third word of the process's environment block.
        let word = self.read(info.PebBaseAddress.addr() + 2 * size, size)?;
        Ok(usize::from_le_bytes(word.as_slice().try_into()?))
    }

    pub(crate) fn read(&self, address: usize, len: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0u8; len];
        let (from, to) = (without_provenance(address), bytes.as_mut_ptr().cast());
        // SAFETY: `bytes` has room for `len`; the other address is checked by the kernel.
        check(unsafe { ReadProcessMemory(self.handle(), from, to, len, null_mut()) })?;
        Ok(bytes)
    }

    pub(crate) fn write(&self, address: usize, bytes: &[u8]) -> Result<()> {
        let (to, from) = (without_provenance(address), bytes.as_ptr().cast());
        // SAFETY: as in `read`.
        check(unsafe { WriteProcessMemory(self.handle(), to, from, bytes.len(), null_mut()) })
    }

    /// Writes to read-only memory, and leaves it read-only.
    pub(crate) fn overwrite(&self, address: usize, bytes: &[u8]) -> Result<()> {
        let protect = |protection| {
            let mut old = 0;
            // SAFETY: the address is in the other process, and `old` is ours to write.
            check(unsafe {
                VirtualProtectEx(
                    self.handle(),
                    without_provenance(address),
                    bytes.len(),
                    protection,
                    &mut old,
                )
            })
            .map(|()| old)
        };
        let old = protect(PAGE_READWRITE)?;
        self.write(address, bytes)?;
        protect(old).map(drop)
    }

    /// Memory close enough above `address` for a 32-bit offset to reach.
    pub(crate) fn allocate_after(&self, address: usize, len: usize) -> Result<usize> {
        let first = address.next_multiple_of(ALLOCATION_STEP);
        (first..first.saturating_add(1 << 30))
            .step_by(ALLOCATION_STEP)
            .map(|at| {
                // SAFETY: the address is in the other process, and only a wish.
                unsafe {
                    VirtualAllocEx(
                        self.handle(),
                        without_provenance(at),
                        len,
                        MEM_RESERVE | MEM_COMMIT,
                        PAGE_READWRITE,
                    )
                }
                .addr()
            })
            .find(|memory| *memory != 0)
            .context("the process has no free memory near its program")
    }

    /// The value of a copy of `handle` in the other process.
    pub(crate) fn lend(&self, handle: HANDLE) -> Result<u64> {
        let mut theirs = null_mut();
        // SAFETY: `theirs` is ours to write; the kernel checks the handles.
        check(unsafe {
            DuplicateHandle(
                GetCurrentProcess(),
                handle,
                self.handle(),
                &mut theirs,
                0,
                0,
                DUPLICATE_SAME_ACCESS,
            )
        })?;
        Ok(theirs.addr() as u64)
    }

    pub(crate) fn lend_socket(&self, socket: &TcpStream) -> Result<Lent> {
        let file = wine::as_file(socket).map(|file| self.lend(file.as_raw_handle())).transpose()?;
        let socket =
            self.lend(std::ptr::without_provenance_mut(socket.as_raw_socket() as usize))?;
        Ok(Lent { socket, file })
    }

    pub(crate) fn resume(&self) -> Result<()> {
        // SAFETY: the handle is open.
        let status = unsafe { NtResumeProcess(self.handle()) };
        ensure!(status >= 0, "cannot resume the process: status {status:#x}");
        Ok(())
    }

    /// Waits, and says whether `event` was set before the process ended.
    pub(crate) fn outlives(&self, event: &Event) -> bool {
        let handles = [event.handle(), self.handle()];
        // SAFETY: both handles are open, and the count is the array's.
        unsafe { WaitForMultipleObjects(2, handles.as_ptr(), 0, INFINITE) == WAIT_OBJECT_0 }
    }

    fn handle(&self) -> HANDLE {
        self.0.as_raw_handle()
    }
}

fn own(handle: HANDLE) -> Result<OwnedHandle> {
    check((!handle.is_null()).into())?;
    // SAFETY: the caller has just been given this handle, and nothing else has it.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

fn check(succeeded: i32) -> Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error().into()) } else { Ok(()) }
}
