//! Delivering the marshaler's effects. Nothing here waits, or runs the game's code.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::os::windows::io::{AsRawHandle, OwnedHandle};

use vln_protocol::packed::pack;
use windows_sys::Win32::Foundation::{
    CloseHandle, HANDLE, HANDLE_FLAG_PROTECT_FROM_CLOSE, SetHandleInformation,
};
use windows_sys::Win32::System::Threading::{
    OpenThread, QueueUserAPC, ResetEvent, SetEvent, THREAD_SET_CONTEXT,
};
use windows_sys::Win32::UI::WindowsAndMessaging::PostMessageW;
use winsock_abi::Effect;

use crate::pipe::Pipe;
use crate::win::{new_event, pointer};

// `PostQueuedCompletionStatus` cannot carry a failure.
#[link(name = "ntdll")]
unsafe extern "system" {
    fn NtSetIoCompletion(
        port: HANDLE,
        key: usize,
        overlapped: usize,
        status: u32,
        bytes: usize,
    ) -> i32;
}

pub(crate) struct Effects {
    wakers: BTreeMap<u64, OwnedHandle>,
    lifeline: Option<Pipe>,
}

struct Routine {
    address: u64,
    error: u32,
    bytes: u32,
    overlapped: u64,
}

impl Effects {
    pub(crate) fn new(lifeline: Option<Pipe>) -> Self {
        Self { wakers: BTreeMap::new(), lifeline }
    }

    /// The event that wakes `thread`, open until that thread ends.
    pub(crate) fn waker(&mut self, thread: u64) -> Option<HANDLE> {
        if let Entry::Vacant(entry) = self.wakers.entry(thread) {
            entry.insert(new_event(false)?);
        }
        Some(self.wakers[&thread].as_raw_handle())
    }

    pub(crate) fn end_thread(&mut self, thread: u64) {
        self.wakers.remove(&thread);
    }

    pub(crate) fn deliver(&mut self, effect: Effect) {
        // SAFETY: these calls take handles, which the kernel checks, and no pointers. A failure
        // means that the game closed a handle that it asked us to use, and Windows ignores that too.
        unsafe {
            match effect {
                Effect::Wake { thread, .. } => {
                    self.waker(thread).into_iter().for_each(|waker| _ = SetEvent(waker))
                }
                Effect::SetEvent(event) => drop(SetEvent(pointer(event))),
                Effect::ResetEvent(event) => drop(ResetEvent(pointer(event))),
                Effect::PostMessage { window, message, wparam, lparam } => {
                    PostMessageW(
                        pointer(window),
                        message,
                        wparam as usize,
                        lparam as usize as isize,
                    );
                }
                Effect::PostCompletion { port, key, overlapped, status, bytes } => {
                    NtSetIoCompletion(
                        pointer(port),
                        key as usize,
                        overlapped as usize,
                        status,
                        bytes as usize,
                    );
                }
                Effect::CloseHandle(handle) => {
                    SetHandleInformation(pointer(handle), HANDLE_FLAG_PROTECT_FROM_CLOSE, 0);
                    CloseHandle(pointer(handle));
                }
                Effect::QueueRoutine { thread, routine, error, bytes, overlapped } => {
                    queue(thread, Routine { address: routine, error, bytes, overlapped });
                }
                // `vlan run` always reads, and drops what its own output is too slow for.
                Effect::Trace(record) => {
                    let packed = pack(&record);
                    let framed = [&(packed.len() as u32).to_be_bytes()[..], &packed].concat();
                    let _ = self.lifeline.as_mut().map(|lifeline| lifeline.write(&framed));
                }
            }
        }
    }
}

fn queue(thread: u64, routine: Routine) {
    unsafe extern "system" fn run(routine: usize) {
        // SAFETY: this is the box from `queue`, and the game gave its address as such a function.
        unsafe {
            let Routine { address, error, bytes, overlapped } =
                *Box::from_raw(pointer(routine as u64));
            let call: extern "system" fn(u32, u32, usize, u32) =
                std::mem::transmute(pointer::<()>(address));
            call(error, bytes, overlapped as usize, 0);
        }
    }
    let routine = Box::into_raw(Box::new(routine));
    // SAFETY: the box goes to exactly one of `run` and `drop`.
    unsafe {
        let thread = OpenThread(THREAD_SET_CONTEXT, 0, thread as u32);
        if thread.is_null() || QueueUserAPC(Some(run), thread, routine.expose_provenance()) == 0 {
            drop(Box::from_raw(routine));
        }
        if !thread.is_null() {
            CloseHandle(thread);
        }
    }
}
