//! Finding a call by name or ordinal.

use std::fmt;

use crate::context::Context;
use crate::exports::EXPORTS;
use crate::flow::Flow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    Ws2_32,
    Wsock32,
    Mswsock,
    Iphlpapi,
    Dnsapi,
}

impl Library {
    /// Those that others forward to come first.
    pub const ALL: [Self; 5] =
        [Self::Ws2_32, Self::Mswsock, Self::Wsock32, Self::Iphlpapi, Self::Dnsapi];

    pub fn file_name(self) -> &'static str {
        match self {
            Self::Ws2_32 => "ws2_32.dll",
            Self::Wsock32 => "wsock32.dll",
            Self::Mswsock => "mswsock.dll",
            Self::Iphlpapi => "iphlpapi.dll",
            Self::Dnsapi => "dnsapi.dll",
        }
    }

    /// Ignores letter case, and whether `.dll` is there.
    pub fn by_name(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let name = name.trim_end_matches(".dll");
        Self::ALL.into_iter().find(|library| library.file_name().trim_end_matches(".dll") == name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Virtual,
    /// Involves no socket, so a front end that has the real function may leave it alone.
    Pure,
    /// Fails with its documented error, and shows in the member's status.
    Unsupported,
}

/// One export, as a row of the table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Function(usize);

pub(crate) struct Export {
    pub(crate) name: &'static str,
    pub(crate) libraries: &'static [Library],
    /// In ws2_32, or in wsock32 for what only it has. Zero if not fixed.
    pub(crate) ordinal: u16,
    /// One letter for each argument; see `trace.rs`.
    pub(crate) signature: &'static str,
    pub(crate) convention: Convention,
    pub(crate) support: Support,
    pub(crate) handler: fn(&mut Context) -> Flow,
}

/// How a function reports failure, and what it does to the thread's last error.
#[derive(Clone, Copy)]
pub(crate) struct Convention {
    pub(crate) failure: Failure,
    pub(crate) needs_startup: bool,
    pub(crate) clears_error: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Failure {
    MinusOne,
    Zero,
    /// Returns the error code itself.
    Code,
}

impl Function {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..EXPORTS.len()).map(Self)
    }

    pub fn by_name(library: Library, name: &str) -> Option<Self> {
        Self::all().find(|f| f.libraries().contains(&library) && f.name() == name)
    }

    pub fn by_ordinal(library: Library, ordinal: u16) -> Option<Self> {
        Self::all().find(|function| function.ordinal(library) == Some(ordinal))
    }

    /// The inverse of [`index`](Self::index).
    pub fn by_index(index: usize) -> Option<Self> {
        (index < EXPORTS.len()).then_some(Self(index))
    }

    /// A small number for front ends to keep in their thunks. It may change between versions.
    pub fn index(self) -> usize {
        self.0
    }

    pub fn name(self) -> &'static str {
        self.export().name
    }

    /// Empty for a function that is only handed out by `WSAIoctl`.
    pub fn libraries(self) -> &'static [Library] {
        self.export().libraries
    }

    pub fn ordinal(self, library: Library) -> Option<u16> {
        match (library, self.export().ordinal) {
            _ if !self.libraries().contains(&library) => None,
            (Library::Mswsock | Library::Iphlpapi | Library::Dnsapi, _) | (_, 0) => None,
            // The two DLLs number `ioctlsocket`, `inet_addr` and `inet_ntoa` differently.
            (Library::Wsock32, 10) => Some(12),
            (Library::Wsock32, ordinal @ (11 | 12)) => Some(ordinal - 1),
            (_, ordinal) => Some(ordinal),
        }
    }

    pub fn arity(self) -> usize {
        self.export().signature.len()
    }

    /// What a 32-bit stdcall pops.
    pub fn stack_bytes(self) -> usize {
        4 * self.arity()
    }

    pub fn support(self) -> Support {
        self.export().support
    }

    /// What the function returns when it fails with `error`.
    pub fn failure(self, error: crate::WsaError) -> u64 {
        match self.export().convention.failure {
            Failure::MinusOne => u64::MAX,
            Failure::Zero => 0,
            Failure::Code => error.0.into(),
        }
    }

    pub(crate) fn export(self) -> &'static Export {
        &EXPORTS[self.0]
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
