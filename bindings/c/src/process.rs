//! A guest's calls.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use anyhow::{Context, Result, bail, ensure};
use futures_executor::block_on;
use launcher::InlineProcess;
use winsock_abi::{Call, Effect, Function, Library, Outcome, Width};

use crate::guest::VlanGuest;
use crate::member::VlanMember;
use crate::{clean_up, given, guard, text};

/// One guest process's Winsock.
pub struct VlanProcess {
    process: InlineProcess,
    guest: VlanGuest,
}

#[repr(C)]
#[derive(Default)]
pub enum VlanState {
    /// Give the guest `value`, and pop `stack_bytes`.
    #[default]
    Returned,
    /// Run other threads, and repeat the very same call after VLAN_ACTION_WAKE for this one.
    Parked,
    /// Call the guest's function at `value` with `args`, then vlan_finish_callback(), then repeat.
    Callback,
}

#[repr(C)]
#[derive(Default)]
pub struct VlanOutcome {
    pub state: VlanState,
    /// While parked, it is the guest's blocking hook to keep calling, or zero.
    pub value: u64,
    pub stack_bytes: u32,
    /// Whether the thread's GetLastError() becomes `error`.
    pub sets_error: bool,
    pub error: u32,
    /// While parked, whether the thread may run its completion routines.
    pub alertable: bool,
    pub arg_count: usize,
    pub args: [u64; 8],
}

/// Each names what is in an effect's `args`.
#[repr(C)]
pub enum VlanAction {
    /// The thread whose parked call can go on.
    Wake,
    /// The event.
    SetEvent,
    /// The event.
    ResetEvent,
    /// Window, message, wParam, lParam.
    PostMessage,
    /// Thread, routine, error, bytes, OVERLAPPED. Run it in that thread's next alertable wait.
    QueueRoutine,
    /// Port, key, OVERLAPPED, status, bytes.
    PostCompletion,
}

#[repr(C)]
pub struct VlanEffect {
    pub action: VlanAction,
    pub args: [u64; 5],
}

/// The number of an import, such as ("WSOCK32.dll", 16). It holds until the program ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vlan_function_by_ordinal(library: *const c_char, ordinal: u16) -> i32 {
    // SAFETY: the caller's string lasts for the call.
    guard(-1, || find(unsafe { text(library) }?, |library| Function::by_ordinal(library, ordinal)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn vlan_function_by_name(library: *const c_char, name: *const c_char) -> i32 {
    guard(-1, || {
        // SAFETY: the caller's strings last for the call.
        let (library, name) = unsafe { (text(library)?, text(name)?) };
        find(library, |library| Function::by_name(library, name))
    })
}

/// `guest` is copied. Its `user` must last until vlan_detach().
#[unsafe(no_mangle)]
pub extern "C" fn vlan_attach(
    member: Option<&VlanMember>,
    guest: Option<&VlanGuest>,
) -> Option<Box<VlanProcess>> {
    guard(None, || {
        let (member, guest) =
            (&given(member)?.member, *given(guest.filter(|guest| guest.is_complete()))?);
        let width = match guest.bits {
            32 => Width::Bits32,
            64 => Width::Bits64,
            _ => bail!("A guest has 32 or 64 bits."),
        };
        let process = block_on(member.attach_inline(width, move || guest.wake()))?;
        Ok(Some(Box::new(VlanProcess { process, guest })))
    })
}

/// Makes a call for the guest thread with any number you like. It never waits. Then drain vlan_poll().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vlan_call(
    process: Option<&mut VlanProcess>,
    thread: u64,
    function: i32,
    args: *const u64,
    arg_count: usize,
    outcome: Option<&mut MaybeUninit<VlanOutcome>>,
) -> bool {
    guard(false, || {
        let function = numbered(function)?;
        ensure!(
            arg_count >= function.arity(),
            "{function:?} takes {} arguments.",
            function.arity()
        );
        ensure!(!args.is_null() || function.arity() == 0, "An argument is NULL.");
        // SAFETY: the caller's array has at least that many.
        let args: Vec<_> = (0..function.arity()).map(|at| unsafe { args.add(at).read() }).collect();
        given(process)?.call(Call::new(thread, function, &args), given(outcome)?)
    })
}

/// The same for a 32-bit stdcall, whose first argument is at `stack`: on entry, ESP + 4.
#[unsafe(no_mangle)]
pub extern "C" fn vlan_call_from_stack(
    process: Option<&mut VlanProcess>,
    thread: u64,
    function: i32,
    stack: u64,
    outcome: Option<&mut MaybeUninit<VlanOutcome>>,
) -> bool {
    guard(false, || {
        let process = given(process)?;
        let call = Call::from_stack(thread, numbered(function)?, &process.guest, stack);
        process.call(call.context("Cannot read the guest's stack")?, given(outcome)?)
    })
}

/// Gives the next thing to do in the guest's world, or false once there is none.
#[unsafe(no_mangle)]
pub extern "C" fn vlan_poll(
    process: Option<&mut VlanProcess>,
    effect: Option<&mut MaybeUninit<VlanEffect>>,
) -> bool {
    guard(false, || {
        let (VlanProcess { process, guest }, out) = (given(process)?, given(effect)?);
        let next = std::iter::from_fn(|| process.poll(guest)).find_map(convert);
        Ok(next.map(|effect| out.write(effect)).is_some())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn vlan_finish_callback(
    process: Option<&mut VlanProcess>,
    thread: u64,
    result: u64,
) -> bool {
    guard(false, || {
        let VlanProcess { process, guest } = given(process)?;
        process.finish_callback(guest, thread, result);
        Ok(true)
    })
}

/// Cancels what a guest thread that has ended was waiting for.
#[unsafe(no_mangle)]
pub extern "C" fn vlan_end_thread(process: Option<&mut VlanProcess>, thread: u64) -> bool {
    guard(false, || {
        let VlanProcess { process, guest } = given(process)?;
        process.end_thread(guest, thread);
        Ok(true)
    })
}

/// The guest's exit. Resets what it left open, and frees the process. No callback comes after it.
///
/// Takes NULL too.
#[unsafe(no_mangle)]
pub extern "C" fn vlan_detach(process: Option<Box<VlanProcess>>) {
    clean_up(|| drop(process));
}

impl VlanProcess {
    fn call(&mut self, call: Call, out: &mut MaybeUninit<VlanOutcome>) -> Result<bool> {
        let out = out.write(VlanOutcome {
            stack_bytes: call.function.stack_bytes() as u32,
            ..Default::default()
        });
        match self.process.call(&mut self.guest, &call) {
            Outcome::Returned { value, last_error } => {
                (out.value, out.sets_error, out.error) =
                    (value, last_error.is_some(), last_error.unwrap_or(0));
            }
            Outcome::Parked { alertable, blocking_hook, .. } => {
                (out.state, out.value, out.alertable) =
                    (VlanState::Parked, blocking_hook.unwrap_or(0), alertable);
            }
            Outcome::Callback { address, args } => {
                (out.state, out.value, out.arg_count) = (VlanState::Callback, address, args.len());
                out.args[..args.len()].copy_from_slice(&args);
            }
        }
        Ok(true)
    }
}

fn find(library: &str, within: impl FnOnce(Library) -> Option<Function>) -> Result<i32> {
    Ok(Library::by_name(library).and_then(within).context("vlan has no such function.")?.index()
        as i32)
}

fn numbered(function: i32) -> Result<Function> {
    usize::try_from(function)
        .ok()
        .and_then(Function::by_index)
        .context("No function has that number.")
}

fn convert(effect: Effect) -> Option<VlanEffect> {
    let (action, args) = match effect {
        Effect::Wake { thread, .. } => (VlanAction::Wake, [thread, 0, 0, 0, 0]),
        Effect::SetEvent(event) => (VlanAction::SetEvent, [event, 0, 0, 0, 0]),
        Effect::ResetEvent(event) => (VlanAction::ResetEvent, [event, 0, 0, 0, 0]),
        Effect::PostMessage { window, message, wparam, lparam } => {
            (VlanAction::PostMessage, [window, message.into(), wparam, lparam.into(), 0])
        }
        Effect::QueueRoutine { thread, routine, error, bytes, overlapped } => {
            (VlanAction::QueueRoutine, [thread, routine, error.into(), bytes.into(), overlapped])
        }
        Effect::PostCompletion { port, key, overlapped, status, bytes } => {
            (VlanAction::PostCompletion, [port, key, overlapped, status.into(), bytes.into()])
        }
        // A C guest makes no handles for sockets, and asks for no trace.
        Effect::CloseHandle(_) | Effect::Trace(_) => return None,
    };
    Some(VlanEffect { action, args })
}
