//! `ioctlsocket` and `WSAIoctl`.

use std::net::{Ipv4Addr, SocketAddrV4};

use socket_switch::{Description, Kind, Operation, Setting};
use vln_protocol::Scope;

use crate::address::sockaddr_in;
use crate::context::Context;
use crate::error::Result;
use crate::flow::{Flow, Next, ZERO, on};
use crate::image::Image;
use crate::overlapped::{Overlapped, Transfer};
use crate::state::Entry;
use crate::{Function, WsaError};

const FIONBIO: u32 = 0x8004_667e;
const FIONREAD: u32 = 0x4004_667f;
const SIOCATMARK: u32 = 0x4004_7307;
const SIO_GET_INTERFACE_LIST: u32 = 0x4004_747f;
const SIO_GET_BROADCAST_ADDRESS: u32 = 0x4800_0005;
const SIO_ADDRESS_LIST_QUERY: u32 = 0x4800_0016;
const SIO_KEEPALIVE_VALS: u32 = 0x9800_0004;
const SIO_UDP_CONNRESET: u32 = 0x9800_000c;
const SIO_UDP_NETRESET: u32 = 0x9800_000f;
const SIO_GET_EXTENSION_FUNCTION_POINTER: u32 = 0xc800_0006;
const SIO_ROUTING_INTERFACE_QUERY: u32 = 0xc800_0014;

const IFF_UP: u32 = 1;
const IFF_BROADCAST: u32 = 2;
const IFF_LOOPBACK: u32 = 4;
const IFF_MULTICAST: u32 = 16;

/// The first field of each extension's GUID, which tells them apart.
const EXTENSIONS: [(u32, &str); 3] =
    [(0xb536_7df1, "AcceptEx"), (0xb536_7df2, "GetAcceptExSockaddrs"), (0x25a2_07b9, "ConnectEx")];

/// `ioctlsocket`
pub(crate) fn ioctlsocket(cx: &mut Context) -> Flow {
    let socket = cx.socket(0)?;
    match cx.uint(1) {
        FIONBIO => set(cx, socket, Setting::NonBlocking, cx.arg(2), |_: &mut Context, ()| ZERO),
        FIONREAD | SIOCATMARK => {
            query(socket, |cx: &mut Context, value| cx.write_u32(cx.arg(2), value).and(ZERO))
        }
        code => cx.unsupported(format!("ioctl {code:#x}"), WsaError::WSAEINVAL),
    }
}

/// `WSAIoctl`. What it stores as the returned size on failure differs by code, as on Windows.
pub(crate) fn wsa_ioctl(cx: &mut Context) -> Flow {
    let socket = cx.socket(0)?;
    let (input, input_len, output_len, returned) =
        (cx.arg(2), cx.uint(3), cx.uint(5) as usize, cx.arg(6));
    cx.check_writable(returned, 4)?;
    let overlapped = Overlapped::read(cx, socket, cx.arg(7), cx.arg(8))?;
    let (adapter, mut image) = (cx.state.config.adapter.clone(), cx.image());
    let done = move |cx: &mut Context, ()| answer(cx, overlapped, &cx.image());
    match cx.uint(1) {
        FIONBIO => {
            cx.write_u32(returned, 0)?;
            (input_len >= 4).ok_or(WsaError::WSAEFAULT)?;
            return set(cx, socket, Setting::NonBlocking, input, done);
        }
        FIONREAD | SIOCATMARK => {
            return query(socket, move |cx: &mut Context, value| {
                answer(cx, overlapped, cx.image().u32s(&[value]))
            });
        }
        SIO_KEEPALIVE_VALS => {
            match overlapped {
                Some(overlapped) => overlapped.mark_pending(cx)?,
                None => cx.write_u32(returned, 0)?,
            }
            (input_len >= 12).ok_or(WsaError::WSAEFAULT)?;
            return set(cx, socket, Setting::KeepAlive, input, move |cx: &mut Context, ()| {
                match overlapped {
                    // Windows sets the size only where a completion routine is given.
                    Some(overlapped) if cx.arg(8) == 0 => {
                        overlapped.complete_at_once(cx, Transfer::of(0)).and(ZERO)
                    }
                    _ => done(cx, ()),
                }
            });
        }
        // Games turn these reports off, and a room never makes them.
        SIO_UDP_CONNRESET | SIO_UDP_NETRESET => {
            (socket.kind == Kind::Udp).ok_or(WsaError::WSAEINVAL)?
        }
        SIO_GET_INTERFACE_LIST => return interface_list(cx, overlapped),
        SIO_ADDRESS_LIST_QUERY => {
            let address = cx.encode_address(socket.kind, SocketAddrV4::new(adapter.address, 0));
            let slot = image.u32s(&[1]).slot();
            image.u32s(&[address.len() as u32]).aim(slot).bytes(&address);
            let headless = (1..4).contains(&output_len);
            cx.write_u32(returned, if headless { 0 } else { image.len() as u32 })?;
            (!headless).ok_or(WsaError::WSAEINVAL)?;
        }
        SIO_GET_BROADCAST_ADDRESS => {
            image.bytes(&sockaddr_in(SocketAddrV4::new(Ipv4Addr::BROADCAST, 0)));
        }
        SIO_ROUTING_INTERFACE_QUERY => {
            let to = *cx.read_address(Kind::Udp, input, input_len as i32)?.ip();
            let loopback = adapter.subnet.scope(to) == Scope::Loopback;
            image.bytes(&sockaddr_in(SocketAddrV4::new(
                if loopback { Ipv4Addr::LOCALHOST } else { adapter.address },
                0,
            )));
        }
        SIO_GET_EXTENSION_FUNCTION_POINTER => {
            (input_len >= 16).ok_or(WsaError::WSAEFAULT)?;
            let guid = cx.read_u32(input)?;
            let name = EXTENSIONS.iter().find(|(first, _)| *first == guid).map(|(_, name)| *name);
            let function = Function::all().find(|function| Some(function.name()) == name);
            match function.and_then(|function| cx.guest.entry_point(function)) {
                Some(address) => image.word(address),
                None => return cx.unsupported(format!("extension {guid:#x}"), WsaError::WSAEINVAL),
            };
        }
        code => return cx.unsupported(format!("ioctl {code:#x}"), WsaError::WSAEOPNOTSUPP),
    }
    answer(cx, overlapped, &image)
}

fn set(cx: &Context, socket: Entry, setting: Setting, value: u64, next: impl Next<()>) -> Flow {
    on(socket.id, Operation::Set(setting, (cx.read_u32(value)? != 0).into()), next)
}

fn query(socket: Entry, next: impl Next<u32>) -> Flow {
    on(socket.id, Operation::Describe, |cx: &mut Context, socket: Box<Description>| {
        // Windows answers "at the mark" whenever no urgent byte waits.
        let value = if cx.uint(1) == FIONREAD {
            socket.available as u32
        } else {
            (!socket.urgent_waiting).into()
        };
        next(cx, value)
    })
}

fn answer(cx: &mut Context, overlapped: Option<Overlapped>, output: &Image) -> Flow {
    write_output(cx, output)?;
    cx.write_u32(cx.arg(6), output.len() as u32)?;
    overlapped
        .map_or(Ok(()), |overlapped| overlapped.complete_at_once(cx, Transfer::of(0)))
        .and(ZERO)
}

fn write_output(cx: &mut Context, output: &Image) -> Result<()> {
    (output.len() <= cx.uint(5) as usize).ok_or(WsaError::WSAEFAULT)?;
    cx.write(cx.arg(4), &output.placed_at(cx.arg(4)))
}

/// The room's adapter comes first, since games take the first one that suits them.
fn interface_list(cx: &mut Context, overlapped: Option<Overlapped>) -> Flow {
    let (adapter, mut image) = (&cx.state.config.adapter, cx.image());
    let room = [adapter.address, adapter.subnet.broadcast(), adapter.subnet.mask()].map(Some);
    let loopback = [Some(Ipv4Addr::LOCALHOST), None, Some(Ipv4Addr::new(255, 0, 0, 0))];
    for (flags, addresses) in [(IFF_BROADCAST, room), (IFF_LOOPBACK, loopback)] {
        image.u32s(&[IFF_UP | IFF_MULTICAST | flags]);
        for address in addresses {
            let end = image.len() + 24;
            let address = address.map(|ip| sockaddr_in(SocketAddrV4::new(ip, 0)));
            image.bytes(&address.unwrap_or_default()).zeros_until(end);
        }
    }
    let written = write_output(cx, &image).map(|()| image.len());
    let Some(overlapped) = overlapped else {
        cx.write_u32(cx.arg(6), written.unwrap_or(0) as u32)?;
        return written.and(ZERO);
    };
    overlapped.complete(cx, written.map_or_else(Transfer::failed, Transfer::of))?;
    Err(WsaError::WSA_IO_PENDING)
}
