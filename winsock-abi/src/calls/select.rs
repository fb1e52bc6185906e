//! Waiting for any of several sockets.

use std::collections::BTreeSet;
use std::time::Duration;

use socket_switch::{Readiness, Request};
use vln_protocol::limits::PROCESS_SOCKETS;

use crate::WsaError;
use crate::context::Context;
use crate::error::Result;
use crate::flow::{Flow, ask, give};

/// Entries in one `fd_set` or one `WSAPoll`, repeats included.
const MAX_ENTRIES: u32 = 4 * PROCESS_SOCKETS as u32;

/// What makes a socket ready in the read, write and exception sets.
const INTERESTS: [Readiness; 3] = [
    Readiness::READ.union(Readiness::HANGUP),
    Readiness::WRITE,
    Readiness::URGENT.union(Readiness::CONNECT_FAILED),
];

const POLLERR: u16 = 0x001;
const POLLHUP: u16 = 0x002;
const POLLNVAL: u16 = 0x004;
const POLLWRNORM: u16 = 0x010;
const POLLRDNORM: u16 = 0x100;
const POLLRDBAND: u16 = 0x200;

const POLL_EVENTS: [(Readiness, u16); 7] = [
    (Readiness::READ, POLLRDNORM),
    (Readiness::URGENT, POLLRDBAND),
    (Readiness::WRITE, POLLWRNORM),
    (Readiness::HANGUP, POLLHUP),
    (Readiness::RESET, POLLERR),
    (Readiness::CONNECT_FAILED, POLLERR | POLLHUP | POLLWRNORM),
    (Readiness::CLOSED, POLLNVAL),
];

/// `select`
pub(crate) fn select(cx: &mut Context) -> Flow {
    let (mut entries, mut interests) = (Vec::new(), Vec::new());
    for (set, interest) in INTERESTS.into_iter().enumerate() {
        for handle in read_set(cx, cx.arg(1 + set))? {
            interests.push((cx.entry(handle)?.id, interest));
            entries.push((set, handle));
        }
    }
    (!interests.is_empty()).ok_or(WsaError::WSAEINVAL)?;
    let timeout = read_timeval(cx, cx.arg(4))?;
    ask(Request::Poll { interests, timeout }, move |cx: &mut Context, ready: Vec<Readiness>| {
        let closed_meanwhile = ready.contains(&Readiness::CLOSED);
        // A socket closed during the wait counts as readable, and as nothing else.
        let is_ready =
            |set, ready: Readiness| !ready.is_empty() && (set == 0 || ready != Readiness::CLOSED);
        let mut all = entries
            .into_iter()
            .zip(ready)
            .filter(|((set, _), ready)| is_ready(*set, *ready))
            .peekable();
        let none_ready = all.peek().is_none();
        let count = write_sets(cx, all.map(|(entry, _)| entry).collect())?;
        (!(none_ready && closed_meanwhile)).ok_or(WsaError::WSAENOTSOCK)?;
        give(count)
    })
}

/// Rewrites the three sets, which may be one and the same, with each socket at most once in each.
fn write_sets(cx: &mut Context, ready: Vec<(usize, u64)>) -> Result<u32> {
    let (pointers, mut total) = ([cx.arg(1), cx.arg(2), cx.arg(3)], 0);
    for (index, &pointer) in pointers.iter().enumerate() {
        if pointer == 0 || pointers[..index].contains(&pointer) {
            continue;
        }
        let mut seen = BTreeSet::new();
        let in_set =
            ready.iter().filter(|(set, handle)| pointers[*set] == pointer && seen.insert(*handle));
        let mut count = 0;
        for (_, handle) in in_set {
            count += 1;
            cx.write_pointer(pointer + u64::from(count) * cx.pointer_size(), *handle)?;
        }
        cx.write_u32(pointer, count)?;
        total += count;
    }
    Ok(total)
}

/// The sockets in an `fd_set`. A null one is empty.
pub(crate) fn read_set(cx: &Context, set: u64) -> Result<Vec<u64>> {
    let count = if set == 0 { 0 } else { cx.read_u32(set)? };
    (count <= MAX_ENTRIES).ok_or(WsaError::WSAEINVAL)?;
    (1..=u64::from(count))
        .map(|index| cx.read_pointer(set.wrapping_add(index * cx.pointer_size())))
        .collect()
}

pub(crate) fn read_timeval(cx: &Context, pointer: u64) -> Result<Option<Duration>> {
    if pointer == 0 {
        return Ok(None);
    }
    let (seconds, micros) = (cx.read_u32(pointer)? as i32, cx.read_u32(pointer + 4)? as i32);
    let total = u64::try_from(i64::from(seconds) * 1_000_000 + i64::from(micros));
    total.map(|micros| Some(Duration::from_micros(micros))).or(Err(WsaError::WSAEINVAL))
}

/// `__WSAFDIsSet`
pub(crate) fn is_set(cx: &mut Context) -> Flow {
    give(read_set(cx, cx.arg(1)).is_ok_and(|set| set.contains(&cx.arg(0))))
}

/// `WSAPoll`
pub(crate) fn poll(cx: &mut Context) -> Flow {
    let (array, count, size) = (cx.arg(0), cx.uint(1), cx.pointer_size());
    (1..=MAX_ENTRIES).contains(&count).ok_or(WsaError::WSAEINVAL)?;
    cx.check_writable(array, count as usize * 2 * size as usize)?;
    let (mut outputs, mut interests, mut invalid, mut malformed) =
        (Vec::new(), Vec::new(), Vec::new(), false);
    for at in (0..u64::from(count)).map(|index| array + index * 2 * size) {
        let (handle, wanted) = (cx.read_pointer(at)?, u16::from_le_bytes(cx.read(at + size)?));
        let ignored = (handle as i32) < 0;
        malformed |= !ignored && wanted & !(POLLRDNORM | POLLRDBAND | POLLWRNORM) != 0;
        cx.write(at + size + 2, &[0, 0])?;
        let Ok(socket) = cx.entry(handle) else {
            invalid.push(at + size + 2);
            continue;
        };
        let asked =
            POLL_EVENTS.iter().filter(|(_, events)| events & (wanted | POLLERR | POLLHUP) != 0);
        interests.push((socket.id, asked.map(|(ready, _)| *ready).collect()));
        outputs.push(at + size + 2);
    }
    (!malformed || interests.is_empty()).ok_or(WsaError::WSAEINVAL)?;
    invalid.into_iter().try_for_each(|at| cx.write(at, &POLLNVAL.to_le_bytes()))?;
    (!interests.is_empty()).ok_or(WsaError::WSAENOTSOCK)?;

    let timeout = u64::try_from(cx.int(2)).ok().map(Duration::from_millis);
    ask(Request::Poll { interests, timeout }, move |cx: &mut Context, ready: Vec<Readiness>| {
        for (at, ready) in outputs.into_iter().zip(&ready) {
            let happened = POLL_EVENTS.iter().filter(|(flag, _)| ready.contains(*flag));
            cx.write(at, &happened.fold(0, |all, (_, events)| all | events).to_le_bytes())?;
        }
        give(ready.iter().filter(|ready| !ready.is_empty()).count() as u64)
    })
}
