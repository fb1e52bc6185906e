//! Taking connections from a backlog.

use socket_switch::{Accepted, Operation, Receive, Received, Request, Wait};

use super::events;
use crate::WsaError;
use crate::address::{AddressOut, layout};
use crate::context::Context;
use crate::error::Result;
use crate::flow::{Flow, Step, ZERO, attempt, give, on};
use crate::overlapped::{Overlapped, Transfer};
use crate::state::{Entry, Scratch};

const CF_ACCEPT: u32 = 0;
const CF_REJECT: u32 = 1;
const CF_DEFER: u32 = 2;

/// `accept` and `WSAAccept`
pub(crate) fn accept(cx: &mut Context) -> Flow {
    let listener = cx.socket(0)?;
    let out = cx.address_out(listener.kind, cx.arg(1), cx.arg(2))?;
    if cx.arg(3) == 0 {
        return take(listener, out);
    }
    on(listener.id, Operation::NextCaller, move |cx: &mut Context, caller: Accepted| {
        let args = condition_args(cx, listener, caller)?;
        let decide = move |_: &mut Context, verdict: u64| match verdict as u32 {
            CF_ACCEPT => take(listener, out),
            CF_REJECT => on(listener.id, Operation::Reject, |_: &mut Context, ()| {
                Err(WsaError::WSAECONNREFUSED)
            }),
            CF_DEFER => Err(WsaError::WSATRY_AGAIN),
            _ => Err(WsaError::WSAEINVAL),
        };
        Ok(Step::Callback { address: cx.arg(3), args, then: Box::new(decide) })
    })
}

fn take(listener: Entry, out: Option<AddressOut>) -> Flow {
    on(listener.id, Operation::Accept, move |cx: &mut Context, accepted: Accepted| {
        let handle = cx.new_handle(accepted.socket, listener.kind, listener.overlapped);
        cx.write_address(out, &cx.encode_address(listener.kind, accepted.remote))?;
        match cx.state.targets.get(&listener.id).copied() {
            Some(target) => events::subscribe(cx, handle, target.events, target.sink, handle),
            None => give(handle),
        }
    })
}

/// Lends the condition function a `WSABUF` for each end's address, an empty one, and a group.
fn condition_args(cx: &mut Context, listener: Entry, caller: Accepted) -> Result<Vec<u64>> {
    let mut image = cx.image();
    let ends = [caller.remote, caller.local].map(|end| cx.encode_address(listener.kind, end));
    let slots = ends.each_ref().map(|end| image.u32s(&[end.len() as u32]).slot());
    image.word(0).word(0).word(0);
    for (slot, end) in slots.into_iter().zip(&ends) {
        image.aim(slot).bytes(end);
    }
    let (base, size) = (cx.lend(Scratch::Caller, &image)?, 2 * cx.pointer_size());
    Ok(vec![base, 0, 0, 0, base + size, base + 2 * size, base + 3 * size, cx.arg(4)])
}

/// `AcceptEx`
pub(crate) fn accept_ex(cx: &mut Context) -> Flow {
    let (listener, vessel) = (cx.socket(0)?, cx.socket(1)?);
    let overlapped =
        Overlapped::read(cx, listener, cx.arg(7), 0)?.ok_or(WsaError::WSA_INVALID_PARAMETER)?;
    let (data, local, remote) = (cx.uint(3) as usize, cx.uint(4) as usize, cx.uint(5) as usize);
    let room = 4 + layout(listener.kind).1;
    (vessel.kind == listener.kind && vessel.id != listener.id).ok_or(WsaError::WSAEINVAL)?;
    (remote >= room && (local == 0 || local >= room)).ok_or(WsaError::WSAEFAULT)?;
    cx.check_writable(cx.arg(2), data.saturating_add(local).saturating_add(remote))?;

    let accepting = Request::On(listener.id, Operation::Accept, Wait::Forever);
    let flow =
        attempt(accepting, move |cx: &mut Context, accepted: Result<Accepted>| {
            match accepted.and_then(|accepted| move_into(cx, vessel, accepted)) {
                Err(error) => overlapped.complete(cx, Transfer::failed(error)),
                Ok(_) if data == 0 => overlapped.complete(cx, Transfer::of(0)),
                Ok(accepted) => {
                    let receive = Operation::Receive(Receive { max: data, ..Receive::default() });
                    let receiving = Request::On(accepted.socket, receive, Wait::Forever);
                    attempt(receiving, move |cx: &mut Context, first: Result<Received>| {
                        let stored = first.and_then(|first| {
                            cx.write(cx.arg(2), &first.bytes).map(|()| first.bytes.len())
                        });
                        overlapped.complete(cx, stored.map_or_else(Transfer::failed, Transfer::of))
                    })
                }
            }
        });
    overlapped.continue_with(cx, flow)
}

/// Makes the handle that the guest prepared stand for the new connection.
fn move_into(cx: &mut Context, vessel: Entry, accepted: Accepted) -> Result<Accepted> {
    let entry = cx.state.handles.get_mut(&vessel.handle).filter(|entry| entry.id == vessel.id);
    let still_open = entry.map(|entry| entry.id = accepted.socket).is_some();
    let spare = if still_open { vessel.id } else { accepted.socket };
    cx.spawn(0, crate::flow::finish(spare, Operation::Close));
    still_open.ok_or(WsaError::WSA_OPERATION_ABORTED)?;
    for (at, end) in address_blocks(cx, 2).into_iter().zip([accepted.local, accepted.remote]) {
        let address = cx.encode_address(vessel.kind, end);
        if let Some(at) = at {
            cx.write(at, &[&(address.len() as u32).to_le_bytes()[..], &address].concat())?;
        }
    }
    Ok(accepted)
}

/// Where the local and the remote address go, each after its length. Argument `first` is the buffer.
fn address_blocks(cx: &Context, first: usize) -> [Option<u64>; 2] {
    let local = cx.arg(first).wrapping_add(cx.uint(first + 1).into());
    let local_len = cx.uint(first + 2);
    [(local_len != 0).then_some(local), Some(local.wrapping_add(local_len.into()))]
}

/// `GetAcceptExSockaddrs`
pub(crate) fn accepted_addresses(cx: &mut Context) -> Flow {
    for (block, out) in address_blocks(cx, 0).into_iter().zip([4, 6]) {
        if let Some(at) = block {
            cx.write_u32(cx.arg(out + 1), cx.read_u32(at)?)?;
            cx.write_pointer(cx.arg(out), at + 4)?;
        }
    }
    ZERO
}
