//! The guest's memory.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use vln_protocol::sync::lock;

use crate::Function;

/// The size of the guest's pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Bits32 = 4,
    Bits64 = 8,
}

impl Width {
    pub fn bytes(self) -> u64 {
        self as u64
    }

    /// `value` as a register of this width holds it.
    pub(crate) fn truncate(self, value: u64) -> u64 {
        if self == Self::Bits32 { value & 0xffff_ffff } else { value }
    }
}

/// An address that the guest cannot read or write. The call fails with `WSAEFAULT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad guest address")]
pub struct Fault;

/// What a call needs from the process that makes it. No range passed here is empty or at null.
pub trait Guest {
    fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Fault>;

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault>;

    /// Asked before bytes leave a socket, so that a bad buffer loses none.
    fn check_writable(&self, address: u64, len: usize) -> Result<(), Fault>;

    /// Guest memory, aligned to 8 bytes, for results such as `gethostbyname`'s.
    fn allocate(&mut self, len: usize) -> Option<u64>;

    fn free(&mut self, address: u64);

    /// A manual-reset event to serve as a new socket's handle, where the guest has real handles.
    ///
    /// Without one, sockets are numbered from `0x53000000`, apart from other kinds of handle.
    fn create_handle(&mut self) -> Option<u64> {
        None
    }

    /// An address at which the guest can call `function`, for `AcceptEx` and `ConnectEx`.
    fn entry_point(&self, _function: Function) -> Option<u64> {
        None
    }
}

/// Guest memory for front ends that have none: one growing block, in which nothing is reused.
#[derive(Debug, Default)]
pub struct FlatMemory(Vec<u8>);

impl FlatMemory {
    const BASE: u64 = 0x1_0000;

    /// Copies `bytes` into new memory, and returns their address.
    pub fn put(&mut self, bytes: &[u8]) -> u64 {
        let start = self.0.len().next_multiple_of(8);
        self.0.resize(start, 0);
        self.0.extend_from_slice(bytes);
        Self::BASE + start as u64
    }

    pub fn get(&self, address: u64, len: usize) -> Result<&[u8], Fault> {
        Ok(&self.0[self.range(address, len)?])
    }

    fn range(&self, address: u64, len: usize) -> Result<Range<usize>, Fault> {
        let start = address.checked_sub(Self::BASE).and_then(|at| usize::try_from(at).ok());
        let range = start.and_then(|start| Some(start..start.checked_add(len)?));
        range.filter(|range| range.end <= self.0.len()).ok_or(Fault)
    }
}

impl Guest for FlatMemory {
    fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Fault> {
        self.get(address, into.len()).map(|bytes| into.copy_from_slice(bytes))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.range(address, bytes.len()).map(|range| self.0[range].copy_from_slice(bytes))
    }

    fn check_writable(&self, address: u64, len: usize) -> Result<(), Fault> {
        self.range(address, len).map(drop)
    }

    fn allocate(&mut self, len: usize) -> Option<u64> {
        Some(self.put(&vec![0; len]))
    }

    fn free(&mut self, _address: u64) {}
}

/// Memory that a front end shares with the marshaler's actor.
impl<G: Guest> Guest for Arc<Mutex<G>> {
    fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Fault> {
        lock(self).read(address, into)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        lock(self).write(address, bytes)
    }

    fn check_writable(&self, address: u64, len: usize) -> Result<(), Fault> {
        lock(self).check_writable(address, len)
    }

    fn allocate(&mut self, len: usize) -> Option<u64> {
        lock(self).allocate(len)
    }

    fn free(&mut self, address: u64) {
        lock(self).free(address);
    }

    fn create_handle(&mut self) -> Option<u64> {
        lock(self).create_handle()
    }

    fn entry_point(&self, function: Function) -> Option<u64> {
        lock(self).entry_point(function)
    }
}
