//! One call by the game, from its entry point to its return.

use std::time::Duration;

use windows_sys::Win32::Foundation::{GetLastError, SetLastError};
use winsock_abi::{Call, Function, MAX_ARGS, Outcome, WsaError};

use crate::runtime::Runtime;
use crate::{attach, win};

/// How often a blocked call runs the game's blocking hook.
const HOOK_INTERVAL: Duration = Duration::from_millis(10);

pub(crate) fn dispatch(index: usize, args: &[usize]) -> usize {
    // SAFETY: takes no arguments. Our own system calls must not disturb what the game will read.
    let error_before = unsafe { GetLastError() };
    let function = Function::by_index(index).expect("entry points are made from the same table");
    let args: [u64; MAX_ARGS] = std::array::from_fn(|at| args.get(at).map_or(0, |arg| *arg as u64));
    let call = Call { thread: win::thread_id(), function, args };
    let (value, last_error) =
        attach::runtime().and_then(|runtime| run(runtime, &call)).unwrap_or_else(|| {
            let error = if function.name() == "WSAStartup" {
                WsaError::WSASYSNOTREADY
            } else {
                WsaError::WSAENETDOWN
            };
            (function.failure(error), Some(error.0))
        });
    // SAFETY: takes no pointers.
    unsafe { SetLastError(last_error.unwrap_or(error_before)) };
    value as usize
}

fn run(runtime: &Runtime, call: &Call) -> Option<(u64, Option<u32>)> {
    loop {
        match runtime.run(|process, now, guest| process.call(now, guest, call))? {
            Outcome::Returned { value, last_error } => return Some((value, last_error)),
            Outcome::Parked { .. } if win::is_exiting() => return None,
            Outcome::Parked { deadline, alertable, blocking_hook, .. } => {
                let timeout = deadline.map(|deadline| deadline.saturating_sub(runtime.now()));
                runtime.wait(
                    timeout.into_iter().chain(blocking_hook.map(|_| HOOK_INTERVAL)).min(),
                    alertable,
                )?;
                if deadline.is_some_and(|deadline| deadline <= runtime.now()) {
                    runtime.run(|process, now, guest| process.handle_timeout(now, guest))?;
                } else if let Some(hook) = blocking_hook {
                    call_back(hook, &[]);
                }
            }
            Outcome::Callback { address, args } => {
                let result = call_back(address, &args);
                runtime.run(|process, now, guest| {
                    process.with(now, guest, |marshaler, _, _| {
                        marshaler.finish_callback(call.thread, result)
                    });
                })?;
            }
        }
    }
}

/// Calls a blocking hook, or the condition function of `WSAAccept`.
fn call_back(address: u64, args: &[u64]) -> u64 {
    type W = usize;
    let address = win::pointer::<()>(address);
    // SAFETY: the game gave this address as a function with this many arguments.
    let result = unsafe {
        match args.iter().map(|arg| *arg as W).collect::<Vec<_>>()[..] {
            [a, b, c, d, e, f, g, h] => std::mem::transmute::<
                *mut (),
                extern "system" fn(W, W, W, W, W, W, W, W) -> u32,
            >(address)(a, b, c, d, e, f, g, h),
            _ => std::mem::transmute::<*mut (), extern "system" fn() -> u32>(address)(),
        }
    };
    result.into()
}
