//! Overlapped operations, and the three ways in which they complete.

use crate::context::Context;
use crate::error::Result;
use crate::flow::{Flow, Step, TRUE};
use crate::state::Entry;
use crate::{Effect, WsaError};

const STATUS_PENDING: u32 = 0x103;

/// The `NTSTATUS` that Windows leaves in an `OVERLAPPED` for each error. The first is the default.
const STATUSES: [(WsaError, u32); 12] = [
    (WsaError::WSAEINVAL, 0xc000_000d),
    (WsaError::WSAEMSGSIZE, 0x8000_0005),
    (WsaError::WSAEFAULT, 0xc000_0023),
    (WsaError::WSAEACCES, 0xc000_0022),
    (WsaError::WSAENOBUFS, 0xc000_009a),
    (WsaError::WSAESHUTDOWN, 0xc000_00b0),
    (WsaError::WSAETIMEDOUT, 0xc000_00b5),
    (WsaError::WSA_OPERATION_ABORTED, 0xc000_0120),
    (WsaError::WSAENOTCONN, 0xc000_0140),
    (WsaError::WSAECONNRESET, 0xc000_020d),
    (WsaError::WSAECONNREFUSED, 0xc000_0236),
    (WsaError::WSAENETUNREACH, 0xc000_023c),
];

/// A guest's `OVERLAPPED`, with everything needed to complete it after its socket has closed.
#[derive(Clone, Copy)]
pub(crate) struct Overlapped {
    pointer: u64,
    event: u64,
    routine: u64,
    socket: Entry,
}

/// How an operation ended. A truncated datagram has both bytes and an error.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub(crate) bytes: u32,
    pub(crate) error: Option<WsaError>,
}

impl Transfer {
    pub(crate) fn of(bytes: usize) -> Self {
        Self { bytes: bytes as u32, error: None }
    }

    pub(crate) fn failed(error: WsaError) -> Self {
        let error =
            if error == WsaError::WSAEINTR { WsaError::WSA_OPERATION_ABORTED } else { error };
        Self { bytes: 0, error: Some(error) }
    }

    pub(crate) fn result(self) -> Result<u32> {
        self.error.map_or(Ok(self.bytes), Err)
    }
}

impl Overlapped {
    /// `None` if `pointer` is null, which makes the call an ordinary one.
    pub(crate) fn read(
        cx: &Context,
        socket: Entry,
        pointer: u64,
        routine: u64,
    ) -> Result<Option<Self>> {
        if pointer == 0 {
            return Ok(None);
        }
        (routine == 0 || socket.port.is_none()).ok_or(WsaError::WSAEINVAL)?;
        let event_offset = 2 * cx.pointer_size() + 8;
        cx.check_writable(pointer, event_offset as usize)?;
        Ok(Some(Self { pointer, event: cx.read_pointer(pointer + event_offset)?, routine, socket }))
    }

    pub(crate) fn mark_pending(self, cx: &mut Context) -> Result<()> {
        self.signalled(cx).into_iter().for_each(|event| cx.emit(Effect::ResetEvent(event)));
        cx.write_pointer(self.pointer, STATUS_PENDING.into())
    }

    /// Leaves the rest of the operation to `flow`, which must end in [`complete`](Self::complete).
    pub(crate) fn continue_with(self, cx: &mut Context, flow: Flow) -> Flow {
        self.mark_pending(cx)?;
        cx.spawn(self.pointer, flow);
        Err(WsaError::WSA_IO_PENDING)
    }

    /// Completes an operation whose call is about to return its result.
    pub(crate) fn complete_at_once(mut self, cx: &mut Context, transfer: Transfer) -> Result<()> {
        if self.socket.skip_port_on_success && transfer.error.is_none() {
            self.socket.port = None;
        }
        self.complete(cx, transfer).map(drop)
    }

    pub(crate) fn complete(self, cx: &mut Context, Transfer { bytes, error }: Transfer) -> Flow {
        let known = |error| STATUSES.iter().find(|(e, _)| *e == error).unwrap_or(&STATUSES[0]).1;
        let (status, overlapped) = (error.map_or(0, known), self.pointer);
        cx.state.completed.push(overlapped);
        // The count goes first, because other threads poll the status.
        cx.write_pointer(overlapped + cx.pointer_size(), bytes.into())?;
        cx.write_pointer(overlapped, status.into())?;
        self.signalled(cx).into_iter().for_each(|event| cx.emit(Effect::SetEvent(event)));
        if self.routine != 0 {
            let (thread, routine, error) = (cx.call.thread, self.routine, error.map_or(0, |e| e.0));
            cx.emit(Effect::QueueRoutine { thread, routine, error, bytes, overlapped });
        // The low bit of the event asks to keep this completion from the port.
        } else if let Some(port) = self.socket.port.filter(|_| self.event & 1 == 0) {
            cx.emit(Effect::PostCompletion {
                port: port.port,
                key: port.key,
                overlapped,
                status,
                bytes,
            });
        }
        TRUE
    }

    /// Without an event of its own, an operation signals the socket's handle.
    fn signalled(&self, cx: &Context) -> Option<u64> {
        match self.event & !1 {
            _ if self.routine != 0 => None,
            0 => {
                let still_open =
                    cx.entry(self.socket.handle).is_ok_and(|now| now.id == self.socket.id);
                (self.socket.is_event && still_open && self.socket.port.is_none())
                    .then_some(self.socket.handle)
            }
            event => Some(event),
        }
    }
}

/// `WSAGetOverlappedResult`
pub(crate) fn result(cx: &mut Context) -> Flow {
    fn report(cx: &mut Context) -> Flow {
        let status = cx.read_u32(cx.arg(1))?;
        (status != STATUS_PENDING).ok_or(WsaError::WSA_IO_INCOMPLETE)?;
        cx.write_u32(cx.arg(2), cx.read_u32(cx.arg(1) + cx.pointer_size())?)?;
        cx.write_u32(cx.arg(4), 0)?;
        let error = STATUSES.iter().find(|(_, s)| *s == status).unwrap_or(&STATUSES[0]).0;
        if status == 0 { TRUE } else { Err(error) }
    }
    cx.socket(0)?;
    (cx.arg(1) != 0).ok_or(WsaError::WSA_INVALID_PARAMETER)?;
    match cx.int(3) {
        0 => report(cx),
        _ => Ok(Step::Join(cx.arg(1), Box::new(|cx, ()| report(cx)))),
    }
}
