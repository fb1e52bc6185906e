//! Winsock as a guest sees it: names, ordinals, struct layouts and error codes.
//!
//! A front end (the DLL, or an emulator) looks a [`Function`] up, and makes a [`Call`] with the
//! guest's arguments and memory. The call returns, or parks with a wake token. After
//! [`Effect::Wake`] the front end repeats the very same call; repeating it sooner is harmless.
//! Window messages, events and completions come out as [`Effect`]s for the front end to deliver.
//!
//! ```
//! use std::time::Duration;
//! use vln_protocol::{Subnet, local::Adapter};
//! use winsock_abi::{Call, Config, FlatMemory, Function, Library, Outcome, Process, Width};
//!
//! let subnet = Subnet::ROOM;
//! let adapter = Adapter { address: subnet.host(), subnet, host_name: "me".into() };
//! let mut process = Process::new(Config::new(adapter, Width::Bits32));
//! let htons = Function::by_ordinal(Library::Wsock32, 9).unwrap();
//! let outcome = process.call(Duration::ZERO, &mut FlatMemory::default(), &Call::new(1, htons, &[8035]));
//! assert_eq!(outcome, Outcome::Returned { value: 0x631f, last_error: None });
//! ```
#![forbid(unsafe_code)]

#[cfg(feature = "actor")]
pub mod actor;
mod address;
mod calls;
mod context;
mod error;
mod exports;
mod flow;
mod function;
mod guest;
mod image;
mod interface;
mod marshaler;
mod overlapped;
mod process;
mod state;
mod trace;

pub use error::WsaError;
pub use function::{Function, Library, Support};
pub use guest::{Fault, FlatMemory, Guest, Width};
pub use interface::{Call, Config, Effect, MAX_ARGS, Outcome, Sockets};
pub use marshaler::Marshaler;
pub use process::Process;
pub use socket_switch::Token;
pub use trace::TraceRecord;
