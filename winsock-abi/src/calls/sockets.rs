//! Binding, connecting, naming and closing.

use std::net::SocketAddrV4;

use socket_switch::{Description, Operation, Request, Send, Wait};

use super::buffers::Buffers;
use super::send::send_rest;
use crate::context::Context;
use crate::error::Result;
use crate::flow::{Flow, ZERO, attempt, finish, on};
use crate::overlapped::{Overlapped, Transfer};
use crate::state::Entry;
use crate::{Effect, WsaError};

/// `bind`
pub(crate) fn bind(cx: &mut Context) -> Flow {
    let socket = cx.socket(0)?;
    finish(socket.id, Operation::Bind(cx.read_address(socket.kind, cx.arg(1), cx.int(2))?))
}

/// `listen`
pub(crate) fn listen(cx: &mut Context) -> Flow {
    finish(cx.socket(0)?.id, Operation::Listen { backlog: cx.int(1) })
}

/// `connect` and `WSAConnect`
pub(crate) fn connect(cx: &mut Context) -> Flow {
    let socket = cx.socket(0)?;
    let is_stream = socket.kind.transport().is_stream();
    let operation = match cx.read_address(socket.kind, cx.arg(1), cx.int(2)) {
        Ok(to) if !is_stream && to.ip().is_unspecified() => Operation::Disconnect,
        Err(WsaError::WSAEAFNOSUPPORT) if !is_stream && cx.read(cx.arg(1))? == [0, 0] => {
            Operation::Disconnect
        }
        to => Operation::Connect(to?),
    };
    attempt(
        Request::On(socket.id, operation, Wait::AsConfigured),
        |cx: &mut Context, connected: Result<()>| match connected {
            Err(WsaError::WSAEALREADY) if cx.state.is_winsock_1 => Err(WsaError::WSAEINVAL),
            connected => connected.and(ZERO),
        },
    )
}

/// `ConnectEx`
pub(crate) fn connect_ex(cx: &mut Context) -> Flow {
    let socket = cx.socket(0)?;
    let to = cx.read_address(socket.kind, cx.arg(1), cx.int(2))?;
    let overlapped = Overlapped::read(cx, socket, cx.arg(6), 0)?.ok_or(WsaError::WSAEINVAL)?;
    let first = Buffers::single(cx.arg(3), if cx.arg(3) == 0 { 0 } else { cx.int(4) })?;
    let send = Send { bytes: first.gather_all(cx)?, ..Send::default() };
    let connecting = Request::On(socket.id, Operation::Connect(to), Wait::Forever);
    let flow =
        attempt(connecting, move |cx: &mut Context, connected: Result<()>| match connected {
            Ok(()) => send_rest(socket, send, 0, overlapped),
            Err(error) => overlapped.complete(cx, Transfer::failed(error)),
        });
    overlapped.continue_with(cx, flow)
}

/// `shutdown`
pub(crate) fn shutdown(cx: &mut Context) -> Flow {
    cx.socket(0)?;
    let how = cx.uint(1);
    (how <= 2).ok_or(WsaError::WSAEINVAL)?;
    shut(cx, how != 1, how != 0)
}

pub(crate) fn shut(cx: &mut Context, receive: bool, send: bool) -> Flow {
    finish(cx.socket(0)?.id, Operation::Shutdown { receive, send })
}

/// `closesocket`
pub(crate) fn close(cx: &mut Context) -> Flow {
    let socket = cx.socket(0)?;
    release(cx, socket)
}

/// Forgets a handle, and closes its socket unless a duplicate still has it.
pub(crate) fn release(cx: &mut Context, socket: Entry) -> Flow {
    cx.state.handles.remove(&socket.handle);
    if socket.is_event {
        cx.emit(Effect::CloseHandle(socket.handle));
    }
    if cx.state.handles.values().any(|other| other.id == socket.id) {
        return ZERO;
    }
    cx.state.targets.remove(&socket.id);
    finish(socket.id, Operation::Close)
}

/// `getsockname`
pub(crate) fn own_name(cx: &mut Context) -> Flow {
    name(cx, |description| description.local.ok_or(WsaError::WSAEINVAL))
}

/// `getpeername`
pub(crate) fn peer_name(cx: &mut Context) -> Flow {
    name(cx, |description| description.remote.ok_or(WsaError::WSAENOTCONN))
}

fn name(cx: &mut Context, pick: fn(&Description) -> Result<SocketAddrV4>) -> Flow {
    let socket = cx.socket(0)?;
    on(socket.id, Operation::Describe, move |cx: &mut Context, description: Box<Description>| {
        let address = cx.encode_address(socket.kind, pick(&description)?);
        let out = cx.address_out(socket.kind, cx.arg(1), cx.arg(2))?;
        cx.write_address(Some(out.ok_or(WsaError::WSAEFAULT)?), &address)?;
        ZERO
    })
}
