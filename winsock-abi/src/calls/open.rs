//! Making sockets.

use socket_switch::{Kind, Operation, Request, Setting, SocketId};
use vln_protocol::limits::PROCESS_SOCKETS;

use super::protocols::{
    INFO_FAMILY, INFO_PROTOCOL, INFO_RESERVED, INFO_TYPE, NSPROTO_IPX, PROTOCOLS, Protocol,
};
use crate::WsaError;
use crate::context::Context;
use crate::error::Result;
use crate::flow::{Flow, ZERO, ask, give, on};

const FROM_PROTOCOL_INFO: i32 = -1;
const WSA_FLAG_OVERLAPPED: u32 = 1;

/// `socket`
pub(crate) fn socket(cx: &mut Context) -> Flow {
    let overlapped = cx.state.thread(cx.call.thread).open_type == 0;
    open(cx, [cx.int(0), cx.int(1), cx.int(2)], overlapped)
}

/// `WSASocket`
pub(crate) fn wsa_socket(cx: &mut Context) -> Flow {
    let (info, overlapped) = (cx.arg(3), cx.uint(5) & WSA_FLAG_OVERLAPPED != 0);
    let mut triple = [cx.int(0), cx.int(1), cx.int(2)];
    if info == 0 {
        return open(cx, triple, overlapped);
    }
    if let handle @ 1.. = cx.read_u32(info.saturating_add(INFO_RESERVED))? {
        let original = cx.entry(handle.into()).or(Err(WsaError::WSAEINVAL))?;
        (cx.state.handles.len() < 2 * PROCESS_SOCKETS).ok_or(WsaError::WSAEMFILE)?;
        return give(cx.new_handle(original.id, original.kind, original.overlapped));
    }
    for (value, offset) in triple.iter_mut().zip([INFO_FAMILY, INFO_TYPE, INFO_PROTOCOL]) {
        if matches!(*value, 0 | FROM_PROTOCOL_INFO) {
            *value = cx.read_u32(info + offset)? as i32;
        }
    }
    open(cx, triple, overlapped)
}

/// `WSADuplicateSocket`. A socket's table is in its process, so it cannot move to another.
pub(crate) fn duplicate(cx: &mut Context) -> Flow {
    let socket = cx.socket(0)?;
    if cx.uint(1) != cx.state.config.process_id {
        return cx.unsupported("WSADuplicateSocket".into(), WsaError::WSAEINVAL);
    }
    let mut image = cx.image();
    Protocol::of(socket.kind).describe(&mut image, cx.is_wide(), socket.handle as u32);
    cx.write(cx.arg(2), &image.placed_at(0))?;
    ZERO
}

fn open(cx: &mut Context, [family, socket_type, number]: [i32; 3], overlapped: bool) -> Flow {
    let kind = match choose(family, socket_type, number) {
        Ok(kind) => kind,
        Err(error) => {
            return cx.unsupported(format!("socket({family}, {socket_type}, {number})"), error);
        }
    };
    ask(Request::Open(kind), move |cx: &mut Context, id: SocketId| {
        let handle = cx.new_handle(id, kind, overlapped);
        if kind != Kind::Ipx || number <= NSPROTO_IPX {
            return give(handle);
        }
        let packet_type = Operation::Set(Setting::PacketType, (number - NSPROTO_IPX) as u32);
        on(id, packet_type, move |_: &mut Context, ()| give(handle))
    })
}

/// Zero leaves a choice open.
fn choose(family: i32, socket_type: i32, number: i32) -> Result<Kind> {
    (family != 0 || number != 0).ok_or(WsaError::WSAEINVAL)?;
    let in_family = || PROTOCOLS.iter().filter(|p| family == 0 || p.family() == family);
    let has_type = |p: &Protocol| socket_type == 0 || p.socket_type == socket_type;
    let has_number =
        |p: &Protocol| number == 0 || (p.number..=p.number + p.further_numbers()).contains(&number);
    in_family().next().is_some().ok_or(WsaError::WSAEAFNOSUPPORT)?;
    in_family().any(has_type).ok_or(WsaError::WSAESOCKTNOSUPPORT)?;
    in_family().any(has_number).ok_or(WsaError::WSAEPROTONOSUPPORT)?;
    let found = in_family().find(|p| has_type(p) && has_number(p));
    found.map(|protocol| protocol.kind).ok_or(WsaError::WSAEPROTOTYPE)
}
