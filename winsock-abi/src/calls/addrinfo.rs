//! `getaddrinfo` and `getnameinfo`.

use std::net::{Ipv4Addr, SocketAddrV4};

use socket_switch::Kind;
use vln_protocol::local::Host;

use super::catalog::Service;
use super::hosts;
use crate::WsaError;
use crate::address::{AF_INET, AF_INET6, sockaddr_in};
use crate::context::Context;
use crate::error::Result;
use crate::flow::{Flow, ZERO};

const AI_PASSIVE: u32 = 1;
const AI_CANONNAME: u32 = 2;
const AI_NUMERICHOST: u32 = 4;

const NI_NOFQDN: u32 = 1;
const NI_NUMERICHOST: u32 = 2;
const NI_NAMEREQD: u32 = 4;
const NI_NUMERICSERV: u32 = 8;
const NI_DGRAM: u32 = 16;

/// `getaddrinfo` and `GetAddrInfoW`
pub(crate) fn addresses(cx: &mut Context) -> Flow {
    cx.write_pointer(cx.arg(3), 0)?;
    let (node, service) = (cx.optional_text(cx.arg(0))?, cx.optional_text(cx.arg(1))?);
    let hint = |index: u64| {
        if cx.arg(2) == 0 { Ok(0) } else { cx.read_u32(cx.arg(2).wrapping_add(4 * index)) }
    };
    let (flags, family, socket_type, protocol) = (hint(0)?, hint(1)?, hint(2)?, hint(3)?);
    (family != AF_INET6.into() && (node.is_some() || service.is_some()))
        .ok_or(WsaError::WSAHOST_NOT_FOUND)?;
    (family == 0 || family == AF_INET.into()).ok_or(WsaError::WSAEAFNOSUPPORT)?;
    (socket_type <= 2).ok_or(WsaError::WSAESOCKTNOSUPPORT)?;
    let port = match service.as_deref().map(str::trim) {
        None | Some("") => 0,
        Some(service) => {
            let protocol = [None, Some("tcp"), Some("udp")][socket_type as usize];
            let named = || Service::by_name(service, protocol).map(|service| service.port);
            service.parse().ok().or_else(named).ok_or(WsaError::WSATYPE_NOT_FOUND)?
        }
    };
    let found = move |cx: &mut Context, host: Result<Host>| {
        let (host, mut image) = (host?, cx.image());
        image.u32s(&[0, AF_INET.into(), socket_type, protocol]).word(16);
        let (name, address) = (image.slot(), image.slot());
        image.word(0).aim(address).bytes(&sockaddr_in(SocketAddrV4::new(host.address, port)));
        if flags & AI_CANONNAME != 0 {
            image.aim(name).text(&host.name, cx.is_wide());
        }
        let list = cx.guest.allocate(image.len()).ok_or(WsaError::WSA_NOT_ENOUGH_MEMORY)?;
        cx.state.address_lists.insert(list);
        cx.write(list, &image.placed_at(list))?;
        cx.write_pointer(cx.arg(3), list).and(ZERO)
    };
    let numeric = match node {
        Some(node) if flags & AI_NUMERICHOST == 0 => return hosts::by_name(cx, &node, found),
        Some(node) => node.parse().or(Err(WsaError::WSAHOST_NOT_FOUND))?,
        None if flags & AI_PASSIVE != 0 => Ipv4Addr::UNSPECIFIED,
        None => Ipv4Addr::LOCALHOST,
    };
    found(cx, Ok(Host { name: numeric.to_string(), address: numeric }))
}

/// `freeaddrinfo` and `FreeAddrInfoW`
pub(crate) fn free(cx: &mut Context) -> Flow {
    if cx.state.address_lists.remove(&cx.arg(0)) {
        cx.guest.free(cx.arg(0));
    }
    ZERO
}

/// `getnameinfo` and `GetNameInfoW`
pub(crate) fn names(cx: &mut Context) -> Flow {
    let (address, flags) = (cx.read_address(Kind::Udp, cx.arg(0), cx.int(1))?, cx.uint(6));
    if cx.arg(4) != 0 && cx.uint(5) != 0 {
        let protocol = if flags & NI_DGRAM != 0 { "udp" } else { "tcp" };
        let known = Service::by_port(address.port(), Some(protocol))
            .filter(|_| flags & NI_NUMERICSERV == 0);
        let service = known.map_or(address.port().to_string(), |service| service.names[0].into());
        cx.write_text(cx.arg(4), cx.uint(5) as usize, &service)?;
    }
    let found = move |cx: &mut Context, host: Result<Host>| {
        let name = match host {
            Ok(host) if flags & NI_NOFQDN != 0 => host.name.trim_end_matches(".vlan").into(),
            Ok(host) => host.name,
            Err(error) if flags & NI_NAMEREQD != 0 => return Err(error),
            Err(_) => address.ip().to_string(),
        };
        cx.write_text(cx.arg(2), cx.uint(3) as usize, &name).and(ZERO)
    };
    match flags & NI_NUMERICHOST {
        _ if cx.arg(2) == 0 || cx.uint(3) == 0 => ZERO,
        0 => hosts::by_address(cx, *address.ip(), found),
        _ => found(cx, Err(WsaError::WSAHOST_NOT_FOUND)),
    }
}
