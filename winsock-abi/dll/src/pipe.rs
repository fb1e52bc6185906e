//! A connection that the injector lent us, used as a file so that no Winsock call is needed.

use std::fs::File;
use std::io::{Read, Write};
use std::mem::ManuallyDrop;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{
    ERROR_IO_PENDING, ERROR_OPERATION_ABORTED, GetLastError, HANDLE,
};
use windows_sys::Win32::Storage::FileSystem::{ReadFile, WriteFile};
use windows_sys::Win32::System::IO::{GetOverlappedResult, OVERLAPPED};
use winsock_handover::Lent;

use crate::win::{new_event, pointer};

const READ_SIZE: usize = 256 * 1024;

pub(crate) struct Closed;

/// One direction of a connection. The kernel may be using its heap memory, so a `Pipe` with a read
/// under way must never be dropped.
pub(crate) struct Pipe {
    socket: u64,
    file: Option<ManuallyDrop<File>>,
    done: OwnedHandle,
    overlapped: Box<OVERLAPPED>,
    buffer: Vec<u8>,
    reading: bool,
}

// SAFETY: the raw pointers in `OVERLAPPED` are handles, which belong to no thread.
unsafe impl Send for Pipe {}

impl Pipe {
    pub(crate) fn new(Lent { socket, file }: Lent) -> Result<Self, String> {
        let done = new_event(true).ok_or("out of handles")?;
        let overlapped =
            Box::new(OVERLAPPED { hEvent: done.as_raw_handle(), ..Default::default() });
        // SAFETY: the injector lent us this handle, and it is never closed.
        let file =
            file.map(|file| ManuallyDrop::new(unsafe { File::from_raw_handle(pointer(file)) }));
        Ok(Self { socket, file, done, overlapped, buffer: Vec::new(), reading: false })
    }

    pub(crate) fn write(&mut self, mut bytes: &[u8]) -> Result<(), Closed> {
        if let Some(file) = &mut self.file {
            return file.write_all(bytes).or(Err(Closed));
        }
        while !bytes.is_empty() {
            let len = bytes.len().min(1 << 20) as u32;
            // SAFETY: `bytes` outlives the write, which `finish` waits for.
            started(unsafe {
                WriteFile(
                    pointer(self.socket),
                    bytes.as_ptr(),
                    len,
                    null_mut(),
                    &mut *self.overlapped,
                )
            })?;
            bytes = &bytes[self.finish().or(Err(Closed))?..];
        }
        Ok(())
    }

    /// Makes sure that a read is under way, and returns the event that it will set.
    pub(crate) fn start_read(&mut self) -> Result<HANDLE, Closed> {
        if !self.reading {
            self.buffer.resize(READ_SIZE, 0);
            let buffer = self.buffer.as_mut_ptr();
            // SAFETY: the buffer and the `OVERLAPPED` stay in place and untouched until `read`.
            started(unsafe {
                ReadFile(
                    pointer(self.socket),
                    buffer,
                    READ_SIZE as u32,
                    null_mut(),
                    &mut *self.overlapped,
                )
            })?;
            self.reading = true;
        }
        Ok(self.done.as_raw_handle())
    }

    /// Waits for bytes. None come if the thread that started the read has ended.
    pub(crate) fn read(&mut self) -> Result<&[u8], Closed> {
        if let Some(file) = self.file.as_mut().filter(|_| !self.reading) {
            self.buffer.resize(READ_SIZE, 0);
            let len = file.read(&mut self.buffer).ok().filter(|len| *len > 0).ok_or(Closed)?;
            return Ok(&self.buffer[..len]);
        }
        self.start_read()?;
        self.reading = false;
        match self.finish() {
            Ok(len @ 1..) => Ok(&self.buffer[..len]),
            Err(ERROR_OPERATION_ABORTED) => Ok(&[]),
            _ => Err(Closed),
        }
    }

    fn finish(&mut self) -> Result<usize, u32> {
        let mut len = 0;
        // SAFETY: this `OVERLAPPED` belongs to the operation just started on this handle.
        unsafe {
            match GetOverlappedResult(pointer(self.socket), &*self.overlapped, &mut len, 1) {
                0 => Err(GetLastError()),
                _ => Ok(len as usize),
            }
        }
    }
}

fn started(result: i32) -> Result<(), Closed> {
    // SAFETY: takes no arguments.
    (result != 0 || unsafe { GetLastError() } == ERROR_IO_PENDING).ok_or(Closed)
}
