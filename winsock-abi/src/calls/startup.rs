//! State of the process and its threads.

use crate::context::Context;
use crate::flow::{Flow, ZERO, give};
use crate::{Function, Library, Width, WsaError};

const NEWEST: [u8; 2] = [2, 2];

/// `WSAStartup`
pub(crate) fn startup(cx: &mut Context) -> Flow {
    let asked = (cx.arg(0) as u16).to_le_bytes();
    let version = match asked {
        [1, minor] => [1, minor.min(1)],
        [2, minor] => [2, minor.min(2)],
        _ => NEWEST,
    };
    // Winsock 1 games refuse to start if these are zero. Winsock 2 retired them.
    let (max_sockets, max_datagram) = if asked[0] == 1 { (32_767, 65_467) } else { (0, 0) };
    let (mut limits, mut texts) = (cx.image(), cx.image());
    limits.u16(max_sockets).u16(max_datagram);
    texts.text_array("WinSock 2.0", false, 257).text_array("Running", false, 129);
    let (limits_at, texts_at) =
        if cx.state.config.width == Width::Bits32 { (390, 4) } else { (4, 16) };

    let data = cx.arg(1);
    let written = cx.write(data, &[version, NEWEST].concat()).and_then(|()| {
        cx.write(data + limits_at, &limits.placed_at(0))?;
        cx.write(data + texts_at, &texts.placed_at(0))
    });
    (asked[0] != 0).ok_or(WsaError::WSAVERNOTSUPPORTED)?;
    written?;
    cx.state.is_winsock_1 &= asked[0] == 1;
    cx.state.startups = cx.state.startups.saturating_add(1);
    ZERO
}

/// `WSACleanup`
pub(crate) fn cleanup(cx: &mut Context) -> Flow {
    cx.state.startups -= 1;
    if cx.state.startups == 0 {
        cx.state.lookups.clear();
        while let Some(&entry) = cx.state.handles.values().next() {
            let closing = super::sockets::release(cx, entry);
            cx.spawn(0, closing);
        }
    }
    ZERO
}

/// `WSAGetLastError`
pub(crate) fn last_error(cx: &mut Context) -> Flow {
    give(cx.state.thread(cx.call.thread).last_error)
}

/// `WSASetLastError`
pub(crate) fn set_last_error(cx: &mut Context) -> Flow {
    let error = cx.uint(0);
    let thread = cx.state.thread(cx.call.thread);
    (thread.last_error, thread.error_set) = (error, true);
    ZERO
}

/// `WSASetBlockingHook`
pub(crate) fn set_blocking_hook(cx: &mut Context) -> Flow {
    let hook = cx.arg(0);
    (hook != 0).ok_or(WsaError::WSAEFAULT)?;
    // The first "previous hook" must not be null, and games may call it or set it again.
    // `WSAIsBlocking` has a hook's signature and does nothing.
    let stand_in = Function::by_name(Library::Ws2_32, "WSAIsBlocking");
    let default = stand_in.and_then(|function| cx.guest.entry_point(function)).unwrap_or(hook);
    let thread = cx.state.thread(cx.call.thread);
    give(thread.blocking_hook.replace(hook).unwrap_or(default))
}

/// `WSAUnhookBlockingHook`
pub(crate) fn unhook_blocking_hook(cx: &mut Context) -> Flow {
    cx.state.thread(cx.call.thread).blocking_hook = None;
    ZERO
}

/// `WSAIsBlocking`
pub(crate) fn is_blocking(cx: &mut Context) -> Flow {
    give(!cx.state.thread(cx.call.thread).suspended.is_empty())
}

/// `WSACancelBlockingCall`
pub(crate) fn cancel_blocking_call(cx: &mut Context) -> Flow {
    let blocked = cx.state.thread(cx.call.thread).suspended.last().ok_or(WsaError::WSAEINVAL)?;
    let token = blocked.token;
    cx.state.cancelled.push(token);
    ZERO
}
