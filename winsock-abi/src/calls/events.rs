//! Network events as window messages or as a signalled event object.

use socket_switch::{Events, Happened, Operation, SocketId, Style};

use crate::context::Context;
use crate::flow::{Flow, ZERO, give, on};
use crate::state::{Sink, State, Target};
use crate::{Effect, WsaError};

/// `FD_QOS` and the other later events are accepted. In a room they never happen.
const FD_ALL_EVENTS: u32 = 0x3ff;

/// `WSAAsyncSelect`
pub(crate) fn async_select(cx: &mut Context) -> Flow {
    select(cx, cx.uint(3), Sink::Window { window: cx.arg(1), message: cx.uint(2) })
}

/// `WSAEventSelect`
pub(crate) fn event_select(cx: &mut Context) -> Flow {
    select(cx, cx.uint(2), Sink::Event(cx.arg(1)))
}

fn select(cx: &mut Context, events: u32, sink: Sink) -> Flow {
    cx.socket(0)?;
    (events & !FD_ALL_EVENTS == 0 && (events == 0 || cx.arg(1) != 0)).ok_or(WsaError::WSAEINVAL)?;
    subscribe(cx, cx.arg(0), Events::from_bits_truncate(events as u8), sink, 0)
}

/// Sends a socket's `events` to `sink`, then returns `result`.
pub(crate) fn subscribe(
    cx: &mut Context,
    handle: u64,
    events: Events,
    sink: Sink,
    result: u64,
) -> Flow {
    let id = cx.entry(handle)?.id;
    match events.is_empty() {
        true => cx.state.targets.remove(&id),
        false => cx.state.targets.insert(id, Target { handle, events, sink }),
    };
    let style = if let Sink::Event(_) = sink { Style::Signal } else { Style::Post };
    on(id, Operation::Subscribe(events, style), move |_: &mut Context, ()| give(result))
}

/// `WSAEnumNetworkEvents`
pub(crate) fn enumerate(cx: &mut Context) -> Flow {
    let socket = cx.socket(0)?;
    cx.check_writable(cx.arg(2), 44)?;
    if cx.arg(1) != 0 {
        cx.emit(Effect::ResetEvent(cx.arg(1)));
    }
    on(socket.id, Operation::TakeEvents, |cx: &mut Context, happened: Happened| {
        cx.write_u32(cx.arg(2), happened.events.bits().into())?;
        for event in happened.events {
            let slot = cx.arg(2) + 4 + 4 * u64::from(event.bits().trailing_zeros());
            cx.write_u32(slot, error_of(event, &happened))?;
        }
        ZERO
    })
}

pub(crate) fn deliver(state: &mut State, socket: SocketId, happened: Happened) {
    let Some(target) = state.targets.get(&socket) else { return };
    state.effects.push_back(match target.sink {
        Sink::Event(event) => Effect::SetEvent(event),
        Sink::Window { window, message } => {
            let lparam =
                error_of(happened.events, &happened) << 16 | u32::from(happened.events.bits());
            Effect::PostMessage { window, message, wparam: target.handle, lparam }
        }
    });
}

fn error_of(event: Events, happened: &Happened) -> u32 {
    let error = match event {
        Events::CONNECT => happened.connect_error.map(WsaError::from),
        // Windows reports a reset this way here, although `recv` says `WSAECONNRESET`.
        Events::CLOSE => happened.close_error.map(|_| WsaError::WSAECONNABORTED),
        _ => None,
    };
    error.map_or(0, |error| error.0)
}
