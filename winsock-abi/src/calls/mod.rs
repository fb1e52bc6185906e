//! The calls themselves. Each reads its arguments by position, as Microsoft's reference lists them.

pub(crate) mod accept;
pub(crate) mod adapters;
pub(crate) mod addrinfo;
mod buffers;
mod catalog;
pub(crate) mod convert;
pub(crate) mod events;
pub(crate) mod hosts;
pub(crate) mod ioctl;
pub(crate) mod lookup;
pub(crate) mod open;
pub(crate) mod options;
pub(crate) mod protocols;
pub(crate) mod receive;
pub(crate) mod select;
pub(crate) mod send;
pub(crate) mod sockets;
pub(crate) mod startup;
