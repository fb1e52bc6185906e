//! A call as a chain of steps, so that it can stop at any request and go on later.

use socket_switch::{Operation, Reply, Request, SocketId, Wait};

use crate::WsaError;
use crate::context::Context;
use crate::error::Result;

pub(crate) type Flow = Result<Step>;

pub(crate) type Then<T> = Box<dyn FnOnce(&mut Context, T) -> Flow + Send>;

pub(crate) enum Step {
    Return(u64),
    Ask(Request, Then<Result<Reply>>),
    /// Calls a function of the guest's.
    Callback {
        address: u64,
        args: Vec<u64>,
        then: Then<u64>,
    },
    /// Waits until the operation with this `OVERLAPPED` has completed.
    Join(u64, Then<()>),
}

/// Something that follows a step.
pub(crate) trait Next<T>: FnOnce(&mut Context, T) -> Flow + Send + 'static {}

impl<T, F: FnOnce(&mut Context, T) -> Flow + Send + 'static> Next<T> for F {}

pub(crate) const ZERO: Flow = Ok(Step::Return(0));
pub(crate) const TRUE: Flow = Ok(Step::Return(1));

pub(crate) fn give(value: impl Into<u64>) -> Flow {
    Ok(Step::Return(value.into()))
}

/// Makes a request, and goes on whether or not it succeeds.
pub(crate) fn attempt<T: TryFrom<Reply>>(request: Request, next: impl Next<Result<T>>) -> Flow {
    let typed = |reply: Reply| T::try_from(reply).or(Err(WsaError::WSAENETDOWN));
    Ok(Step::Ask(request, Box::new(move |cx, answer| next(cx, answer.and_then(typed)))))
}

/// Makes a request, and goes on if it succeeds.
pub(crate) fn ask<T: TryFrom<Reply>>(request: Request, next: impl Next<T>) -> Flow {
    attempt(request, |cx: &mut Context, answer: Result<T>| next(cx, answer?))
}

/// Runs an operation as the socket is configured, and goes on if it succeeds.
pub(crate) fn on<T: TryFrom<Reply>>(
    socket: SocketId,
    operation: Operation,
    next: impl Next<T>,
) -> Flow {
    ask(Request::On(socket, operation, Wait::AsConfigured), next)
}

/// Runs an operation that gives nothing, and returns zero.
pub(crate) fn finish(socket: SocketId, operation: Operation) -> Flow {
    on(socket, operation, |_: &mut Context, ()| ZERO)
}
