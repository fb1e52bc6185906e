//! Receiving.

use socket_switch::{Operation, Receive, Received, Request, Wait};
use vln_protocol::limits::SOCKET_WINDOW;

use super::buffers::{Buffers, MAX_HELD};
use super::send::{MSG_OOB, MSG_PARTIAL};
use crate::WsaError;
use crate::address::AddressOut;
use crate::context::Context;
use crate::error::Result;
use crate::flow::{Flow, Next, ZERO, attempt, give};
use crate::overlapped::{Overlapped, Transfer};
use crate::state::{Entry, Sink};

const MSG_PEEK: u32 = 2;
const MSG_WAITALL: u32 = 8;

/// A receive whose buffers have been checked, so that no byte is lost to a bad pointer.
#[derive(Clone)]
struct Plan {
    socket: Entry,
    buffers: Buffers,
    from: Option<AddressOut>,
    receive: Receive,
}

/// `recv` and `recvfrom`
pub(crate) fn recv(cx: &mut Context) -> Flow {
    let socket = cx.socket(0)?;
    let buffers = Buffers::single(cx.arg(1), cx.int(2));
    match buffers
        .and_then(|buffers| Plan::new(cx, socket, buffers, cx.uint(3), [cx.arg(4), cx.arg(5)]))
    {
        Err(error) => fail_and_rearm(cx, socket, error),
        Ok(plan) => plan
            .run(Wait::AsConfigured, |_: &mut Context, got: Result<(Transfer, bool)>| {
                give(got?.0.result()?)
            }),
    }
}

/// `WSARecvEx`, which reports a truncated message in its flags instead of failing.
pub(crate) fn recv_ex(cx: &mut Context) -> Flow {
    let (socket, buffers) = (cx.socket(0)?, Buffers::single(cx.arg(1), cx.int(2))?);
    // The flags are only ever written.
    cx.check_writable(cx.arg(3), 4)?;
    let plan = Plan::new(cx, socket, buffers, 0, [0, 0])?;
    plan.run(Wait::AsConfigured, |cx: &mut Context, got: Result<(Transfer, bool)>| {
        let (transfer, truncated) = got?;
        cx.write_u32(cx.arg(3), if truncated { MSG_PARTIAL } else { 0 })?;
        give(transfer.bytes)
    })
}

/// `WSARecv` and `WSARecvFrom`
pub(crate) fn wsa_recv(cx: &mut Context, addressed: bool) -> Flow {
    let socket = cx.socket(0)?;
    let (from, last) = if addressed { ([cx.arg(5), cx.arg(6)], 7) } else { ([0, 0], 5) };
    let buffers = Buffers::read(cx, cx.arg(1), cx.uint(2))?;
    let overlapped = Overlapped::read(cx, socket, cx.arg(last), cx.arg(last + 1))?;
    if overlapped.is_none() || cx.arg(3) != 0 {
        cx.check_writable(cx.arg(3), 4)?;
    }
    cx.check_writable(cx.arg(4), 4)?;
    let plan = Plan::new(cx, socket, buffers, cx.read_u32(cx.arg(4))?, from)?;
    let returned = move |cx: &mut Context, got: Result<(Transfer, bool)>| {
        let (mut transfer, truncated) = got?;
        // The rest of an SPX message is still there, which this call can say in its flags.
        transfer.error.take_if(|_| socket.kind.transport().is_stream());
        if cx.arg(3) != 0 {
            cx.write_u32(cx.arg(3), transfer.bytes)?;
        }
        cx.write_u32(
            cx.arg(4),
            if truncated && transfer.error.is_none() { MSG_PARTIAL } else { 0 },
        )?;
        overlapped.map_or(Ok(()), |overlapped| overlapped.complete_at_once(cx, transfer))?;
        transfer.result().and(ZERO)
    };
    let Some(overlapped) = overlapped.filter(|_| socket.overlapped) else {
        return plan
            .run(if overlapped.is_some() { Wait::Forever } else { Wait::AsConfigured }, returned);
    };
    let later = move |cx: &mut Context, plan: Plan| {
        let flow =
            plan.run(Wait::Forever, move |cx: &mut Context, got: Result<(Transfer, bool)>| {
                overlapped.complete(cx, got.map_or_else(Transfer::failed, |(transfer, _)| transfer))
            });
        overlapped.continue_with(cx, flow)
    };
    if plan.receive.fill {
        return later(cx, plan);
    }
    plan.clone().run(
        Wait::Never,
        move |cx: &mut Context, got: Result<(Transfer, bool)>| match got {
            Err(WsaError::WSAEWOULDBLOCK) => later(cx, plan),
            got => returned(cx, got),
        },
    )
}

/// Even a `recv` with bad arguments re-arms the `FD_READ` message, though not the event.
fn fail_and_rearm(cx: &Context, socket: Entry, error: WsaError) -> Flow {
    let target = cx.state.targets.get(&socket.id);
    target.is_some_and(|target| matches!(target.sink, Sink::Window { .. })).ok_or(error)?;
    let nothing = Operation::Receive(Receive { peek: true, ..Receive::default() });
    attempt(
        Request::On(socket.id, nothing, Wait::Never),
        move |_: &mut Context, _: Result<Received>| Err(error),
    )
}

impl Plan {
    fn new(
        cx: &Context,
        socket: Entry,
        buffers: Buffers,
        flags: u32,
        from: [u64; 2],
    ) -> Result<Self> {
        let known = MSG_OOB | MSG_PEEK | MSG_WAITALL | MSG_PARTIAL;
        let fill = flags & MSG_WAITALL != 0;
        (flags & !known == 0 && (!fill || flags == MSG_WAITALL)).ok_or(WsaError::WSAEOPNOTSUPP)?;
        (!fill || buffers.len() <= MAX_HELD).ok_or(WsaError::WSAENOBUFS)?;
        let most = socket.kind.max_datagram().unwrap_or(SOCKET_WINDOW as usize);
        let max = if fill { buffers.len() } else { buffers.len().min(most) };
        buffers.check_writable(cx, max)?;
        let from = match socket.kind.transport().is_stream() {
            true => None,
            false => cx.address_out(socket.kind, from[0], from[1])?,
        };
        let receive =
            Receive { max, peek: flags & MSG_PEEK != 0, urgent: flags & MSG_OOB != 0, fill };
        Ok(Self { socket, buffers, from, receive })
    }

    /// Receives into the guest's buffers. `next` also learns whether the message was cut.
    fn run(self, wait: Wait, next: impl Next<Result<(Transfer, bool)>>) -> Flow {
        let request = Request::On(self.socket.id, Operation::Receive(self.receive), wait);
        attempt(request, move |cx: &mut Context, received: Result<Received>| {
            let stored = received.and_then(|received| self.store(cx, &received));
            next(cx, stored)
        })
    }

    fn store(&self, cx: &mut Context, received: &Received) -> Result<(Transfer, bool)> {
        self.buffers.scatter(cx, &received.bytes)?;
        let mut transfer = Transfer::of(received.bytes.len());
        if let Some(sender) = received.from {
            let mut address = cx.encode_address(self.socket.kind, sender);
            if self.socket.extended_address {
                let from_here = *sender.ip() == cx.state.config.adapter.address;
                address.extend([
                    received.packet_type,
                    u8::from(received.broadcast) | u8::from(from_here) << 1,
                ]);
            }
            cx.write_address(self.from, &address)?;
        }
        transfer.error = received.truncated.then_some(WsaError::WSAEMSGSIZE);
        Ok((transfer, received.truncated))
    }
}
