//! Sending.

use socket_switch::{Operation, Request, Send, Wait};
use vln_protocol::limits::SOCKET_WINDOW;

use super::buffers::Buffers;
use crate::WsaError;
use crate::context::Context;
use crate::error::Result;
use crate::flow::{Flow, Next, ZERO, attempt, give};
use crate::overlapped::{Overlapped, Transfer};
use crate::state::Entry;

pub(crate) const MSG_OOB: u32 = 1;
const MSG_DONTROUTE: u32 = 4;
pub(crate) const MSG_PARTIAL: u32 = 0x8000;

/// Copied from the guest at a time: all that a socket can take, and more than any datagram.
const CHUNK: usize = SOCKET_WINDOW as usize;

/// `send` and `sendto`
pub(crate) fn send(cx: &mut Context) -> Flow {
    let socket = cx.socket(0)?;
    let buffers = Buffers::single(cx.arg(1), cx.int(2))?;
    let how = describe(cx, socket, cx.uint(3), cx.arg(4), cx.int(5))?;
    let job = Chunks { socket, buffers, how, wait: Wait::AsConfigured };
    job.send(cx, 0, |_: &mut Context, sent: usize| give(sent as u64))
}

/// `WSASend` and `WSASendTo`
pub(crate) fn wsa_send(cx: &mut Context, addressed: bool) -> Flow {
    let socket = cx.socket(0)?;
    let (to, to_len, last) = if addressed { (cx.arg(5), cx.int(6), 7) } else { (0, 0, 5) };
    let overlapped = Overlapped::read(cx, socket, cx.arg(last), cx.arg(last + 1))?;
    if overlapped.is_none() {
        cx.check_writable(cx.arg(3), 4)?;
    }
    let buffers = Buffers::read(cx, cx.arg(1), cx.uint(2))?;
    let how = describe(cx, socket, cx.uint(4), to, to_len)?;
    let returned = move |cx: &mut Context, sent: usize| {
        if cx.arg(3) != 0 {
            cx.write_u32(cx.arg(3), sent as u32)?;
        }
        overlapped
            .map_or(Ok(()), |overlapped| overlapped.complete_at_once(cx, Transfer::of(sent)))?;
        ZERO
    };
    let Some(overlapped) = overlapped.filter(|_| socket.overlapped) else {
        let wait = if overlapped.is_some() { Wait::Forever } else { Wait::AsConfigured };
        return Chunks { socket, buffers, how, wait }.send(cx, 0, returned);
    };
    // All in one request, or two overlapped sends could interleave.
    let mut send = Send { bytes: buffers.gather_all(cx)?, ..how };
    let request = Request::On(socket.id, Operation::Send(send.clone()), Wait::Never);
    attempt(request, move |cx: &mut Context, sent: Result<usize>| {
        let sent = match sent {
            Ok(sent) if sent == send.bytes.len() => return returned(cx, sent),
            Err(WsaError::WSAEWOULDBLOCK) => 0,
            sent => sent?,
        };
        send.bytes = send.bytes.slice(sent..);
        overlapped.continue_with(cx, send_rest(socket, send, sent, overlapped))
    })
}

/// Sends all of `send`, then completes `overlapped`.
pub(crate) fn send_rest(socket: Entry, send: Send, already: usize, overlapped: Overlapped) -> Flow {
    let len = send.bytes.len();
    let request = Request::On(socket.id, Operation::Send(send), Wait::Forever);
    attempt(request, move |cx: &mut Context, sent: Result<usize>| {
        let transfer = match sent {
            Ok(sent) if sent == len => Transfer::of(already + sent),
            Ok(_) if cx.entry(socket.handle).is_ok() => Transfer::failed(WsaError::WSAECONNRESET),
            Ok(_) => Transfer::failed(WsaError::WSA_OPERATION_ABORTED),
            Err(error) => Transfer::failed(error),
        };
        overlapped.complete(cx, transfer)
    })
}

/// Everything about a send but its bytes.
fn describe(cx: &Context, socket: Entry, flags: u32, to: u64, to_len: i32) -> Result<Send> {
    (flags & !(MSG_OOB | MSG_DONTROUTE | MSG_PARTIAL) == 0).ok_or(WsaError::WSAEOPNOTSUPP)?;
    let mut send =
        Send { urgent: flags & MSG_OOB != 0, partial: flags & MSG_PARTIAL != 0, ..Send::default() };
    if to != 0 && !socket.kind.transport().is_stream() {
        send.to = Some(cx.read_address(socket.kind, to, to_len)?);
        if socket.extended_address && to_len > 14 {
            send.packet_type = Some(cx.read::<1>(to + 14)?[0]);
        }
    }
    Ok(send)
}

/// A send that the guest waits for, so its buffers can be read a piece at a time.
struct Chunks {
    socket: Entry,
    buffers: Buffers,
    how: Send,
    wait: Wait,
}

impl Chunks {
    fn send(self, cx: &mut Context, done: usize, returned: impl Next<usize>) -> Flow {
        let bytes = match self.buffers.gather(cx, done, CHUNK) {
            Err(_) if done > 0 => return returned(cx, done),
            bytes => bytes?,
        };
        let (len, is_last) = (bytes.len(), done + bytes.len() == self.buffers.len());
        let send = Send { bytes, partial: self.how.partial || !is_last, ..self.how };
        let request = Request::On(self.socket.id, Operation::Send(send), self.wait);
        attempt(request, move |cx: &mut Context, sent: Result<usize>| match sent {
            Ok(sent) if sent == len && !is_last => self.send(cx, done + sent, returned),
            Err(_) if done > 0 => returned(cx, done),
            sent => returned(cx, done + sent?),
        })
    }
}
