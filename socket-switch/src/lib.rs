//! One process's sockets: the table, buffers, readiness and deadlines.
//!
//! A [`Switch`] takes [`Request`]s from the process and frames from its member's router. A request
//! either finishes at once or parks under the caller's [`Token`]. The switch finishes a parked
//! request by itself when a frame or a deadline allows, so nobody polls.
//!
//! ```
//! use std::time::Duration;
//! use socket_switch::{Kind, Reply, Request, Switch, Token};
//! use vln_protocol::{Subnet, local::Adapter};
//!
//! let subnet = Subnet::ROOM;
//! let mut switch = Switch::new(Adapter { address: subnet.host(), subnet, host_name: "me".into() });
//! let opened = switch.submit(Duration::ZERO, Token(1), Request::Open(Kind::Tcp));
//! assert!(matches!(opened, Some(Ok(Reply::Socket(_)))));
//! ```
#![forbid(unsafe_code)]

#[cfg(feature = "actor")]
pub mod actor;
mod connect;
mod datagram;
mod error;
mod inbound;
mod notify;
mod operate;
mod options;
mod parking;
mod request;
mod socket;
mod stream;
mod switch;
mod waiting;

pub use connect::{CONNECT_TIMEOUT, MAX_BACKLOG};
pub use error::Error;
pub use notify::{Events, Style};
pub use options::{Options, Setting};
pub use request::{
    Accepted, Answer, Description, Event, Happened, Kind, Operation, Readiness, Receive, Received,
    Reply, Request, Send, Token, Wait,
};
pub use switch::Switch;
pub use vln_protocol::local::SocketId;
