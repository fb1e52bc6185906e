//! Host names. Only the member's router is ever asked, and it knows only the room.

use std::net::Ipv4Addr;

use socket_switch::Request;
use vln_protocol::local::{Host, HostQuery};

use super::convert::parse_classic;
use crate::WsaError;
use crate::context::Context;
use crate::error::Result;
use crate::flow::{Flow, Next, ZERO, attempt};

/// The longest name that DNS has.
const MAX_NAME: usize = 255;

/// `gethostname` and `GetHostNameW`
pub(crate) fn own_name(cx: &mut Context) -> Flow {
    let name = cx.state.config.adapter.host_name.clone();
    cx.write_text(cx.arg(0), cx.int(1).max(0) as usize, &name).and(ZERO)
}

pub(crate) fn by_name(cx: &mut Context, name: &str, next: impl Next<Result<Host>>) -> Flow {
    let config = &cx.state.config;
    let name = name.trim();
    let is = |other: &str| name.eq_ignore_ascii_case(other);
    if name.is_empty() || is(&config.adapter.host_name) {
        return by_address(cx, cx.state.config.adapter.address, next);
    }
    let computer = config.computer_name.as_deref().is_some_and(is).then(|| own_host(cx));
    let known = match parse_classic(name).filter(|_| name.contains('.')) {
        Some(address) => Ok(Host { name: address.to_string(), address }),
        None if is("localhost") => Ok(localhost(Ipv4Addr::LOCALHOST)),
        None if name.len() > MAX_NAME => Err(WsaError::WSAHOST_NOT_FOUND),
        // A member's name outranks this computer's.
        None => {
            let next = move |cx: &mut Context, found: Result<Host>| {
                next(cx, found.or_else(|e| computer.ok_or(e)))
            };
            return find(HostQuery::Name(name.into()), next);
        }
    };
    next(cx, known)
}

pub(crate) fn by_address(
    cx: &mut Context,
    address: Ipv4Addr,
    next: impl Next<Result<Host>>,
) -> Flow {
    if address.is_loopback() {
        next(cx, Ok(localhost(address)))
    } else if address == cx.state.config.adapter.address || address.is_unspecified() {
        next(cx, Ok(own_host(cx)))
    } else {
        find(HostQuery::Address(address), next)
    }
}

fn find(query: HostQuery, next: impl Next<Result<Host>>) -> Flow {
    attempt(Request::Find(query), |cx: &mut Context, found: Result<Option<Host>>| {
        next(cx, found.and_then(|found| found.ok_or(WsaError::WSAHOST_NOT_FOUND)))
    })
}

fn own_host(cx: &Context) -> Host {
    let adapter = &cx.state.config.adapter;
    Host { name: format!("{}.vlan", adapter.host_name), address: adapter.address }
}

fn localhost(address: Ipv4Addr) -> Host {
    Host { name: "localhost".into(), address }
}
