//! The `getXbyY` calls, each of which also has an asynchronous form.

use vln_protocol::local::Host;

use super::catalog::{PROTOCOLS, Service};
use super::hosts;
use crate::address::AF_INET;
use crate::context::Context;
use crate::error::Result;
use crate::flow::{Flow, Then, ZERO, give};
use crate::image::Image;
use crate::state::Scratch;
use crate::{Effect, WsaError};

/// Asynchronous look-ups under way.
const MAX_PENDING: usize = 1024;

type Deliver = Then<Result<Image>>;

/// A look-up whose own arguments start at a given position.
#[derive(Clone, Copy)]
pub(crate) struct Lookup(Scratch, fn(&mut Context, usize, Deliver) -> Flow);

pub(crate) const HOST_BY_NAME: Lookup = Lookup(Scratch::Host, |cx, at, deliver| {
    let name = cx.optional_text(cx.arg(at))?.unwrap_or_default();
    hosts::by_name(cx, &name, |cx: &mut Context, host| deliver(cx, host_entry(cx, host)))
});

pub(crate) const HOST_BY_ADDRESS: Lookup = Lookup(Scratch::Host, |cx, at, deliver| {
    (cx.int(at + 2) == AF_INET.into()).ok_or(WsaError::WSAEAFNOSUPPORT)?;
    (cx.int(at + 1) >= 4).ok_or(WsaError::WSAEFAULT)?;
    let address = cx.read::<4>(cx.arg(at))?.into();
    hosts::by_address(cx, address, |cx: &mut Context, host| deliver(cx, host_entry(cx, host)))
});

pub(crate) const PROTOCOL_BY_NAME: Lookup = Lookup(Scratch::Protocol, |cx, at, deliver| {
    let name = cx.read_text(cx.arg(at))?;
    deliver(cx, protocol_entry(cx, |_, known| known.eq_ignore_ascii_case(&name)))
});

pub(crate) const PROTOCOL_BY_NUMBER: Lookup = Lookup(Scratch::Protocol, |cx, at, deliver| {
    deliver(cx, protocol_entry(cx, |number, _| i32::from(number) == cx.int(at)))
});

pub(crate) const SERVICE_BY_NAME: Lookup = Lookup(Scratch::Service, |cx, at, deliver| {
    let (name, protocol) = (cx.read_text(cx.arg(at))?, cx.optional_text(cx.arg(at + 1))?);
    deliver(cx, service_entry(cx, Service::by_name(&name, protocol.as_deref())))
});

pub(crate) const SERVICE_BY_PORT: Lookup = Lookup(Scratch::Service, |cx, at, deliver| {
    let (port, protocol) = ((cx.uint(at) as u16).swap_bytes(), cx.optional_text(cx.arg(at + 1))?);
    deliver(cx, service_entry(cx, Service::by_port(port, protocol.as_deref())))
});

/// Returns the entry in the thread's own buffer.
pub(crate) fn now(cx: &mut Context, Lookup(scratch, look): Lookup) -> Flow {
    look(cx, 0, Box::new(move |cx, entry| give(cx.lend(scratch, &entry?)?)))
}

/// Returns a handle, and posts a message once the entry is in the guest's buffer.
pub(crate) fn later(cx: &mut Context, Lookup(_, look): Lookup) -> Flow {
    (cx.state.lookups.len() < MAX_PENDING).ok_or(WsaError::WSAENOBUFS)?;
    cx.state.last_lookup = cx.state.last_lookup % 0xffff + 1;
    let handle = cx.state.last_lookup;
    cx.state.lookups.insert(handle);
    match look(cx, 2, Box::new(move |cx, entry| post(cx, handle, entry))) {
        Ok(step) => cx.spawn(0, Ok(step)),
        Err(error) => drop(post(cx, handle, Err(error))),
    }
    give(handle)
}

/// `WSACancelAsyncRequest`
pub(crate) fn cancel(cx: &mut Context) -> Flow {
    cx.state.lookups.remove(&cx.arg(0)).ok_or(WsaError::WSAEINVAL).and(ZERO)
}

fn post(cx: &mut Context, handle: u64, entry: Result<Image>) -> Flow {
    if !cx.state.lookups.remove(&handle) {
        return ZERO;
    }
    let arity = cx.call.function.arity();
    let (buffer, capacity) = (cx.arg(arity - 2), cx.int(arity - 1).max(0) as usize);
    let size = entry.as_ref().map_or(0, Image::len);
    let stored = entry.and_then(|entry| {
        (size <= capacity).ok_or(WsaError::WSAENOBUFS)?;
        cx.write(buffer, &entry.placed_at(buffer))
    });
    let lparam = stored.err().map_or(0, |error| error.0) << 16 | size as u32;
    cx.emit(Effect::PostMessage { window: cx.arg(0), message: cx.uint(1), wparam: handle, lparam });
    ZERO
}

/// A `hostent`.
fn host_entry(cx: &Context, host: Result<Host>) -> Result<Image> {
    let (host, mut image) = (host?, cx.image());
    let (name, aliases) = (image.slot(), image.slot());
    let addresses = image.u16(AF_INET).u16(4).slot();
    // Games that read past the first address rely on the name coming last, as on Windows.
    image
        .list(aliases, &[])
        .list(addresses, &[&host.address.octets()])
        .aim(name)
        .text(&host.name, false);
    Ok(image)
}

/// A `protoent`.
fn protocol_entry(cx: &Context, wanted: impl Fn(u16, &str) -> bool) -> Result<Image> {
    let found = PROTOCOLS.iter().find(|(number, name, _)| wanted(*number, name));
    let (&(number, name, alias), mut image) = (found.ok_or(WsaError::WSANO_DATA)?, cx.image());
    let (name_slot, aliases) = (image.slot(), image.slot());
    image
        .u16(number)
        .list(aliases, &[format!("{alias}\0").as_bytes()])
        .aim(name_slot)
        .text(name, false);
    Ok(image)
}

/// A `servent`, whose last two fields swap places on 64-bit Windows.
fn service_entry(cx: &Context, service: Option<Service>) -> Result<Image> {
    let (service, mut image) = (service.ok_or(WsaError::WSANO_DATA)?, cx.image());
    let (name, aliases, port) = (image.slot(), image.slot(), service.port.swap_bytes());
    let protocol = if cx.pointer_size() == 4 { image.u16(port).slot() } else { image.slot() };
    let others: Vec<_> = service.names[1..].iter().map(|name| format!("{name}\0")).collect();
    image.u16(port).list(aliases, &others.iter().map(String::as_bytes).collect::<Vec<_>>());
    image.aim(name).text(service.names[0], false).aim(protocol).text(service.protocol, false);
    Ok(image)
}
