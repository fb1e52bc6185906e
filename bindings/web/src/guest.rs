//! An emulator's guest, and its calls.

use js_sys::Function as Callback;
use launcher::{InlineProcess, Member};
use serde::Serialize;
use wasm_bindgen::prelude::*;
use winsock_abi::{Call, Effect, Fault, Function, Library, Outcome, Width};

use crate::{Result, plain, soon};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "Guest")]
    pub type Guest;

    #[wasm_bindgen(method, catch, js_name = read)]
    fn read_into(this: &Guest, address: u32, into: &mut [u8])
    -> std::result::Result<bool, JsValue>;

    #[wasm_bindgen(method, catch, js_name = write)]
    fn write_from(this: &Guest, address: u32, bytes: &[u8]) -> std::result::Result<bool, JsValue>;

    #[wasm_bindgen(method, catch, js_name = isWritable)]
    fn is_writable(this: &Guest, address: u32, length: usize)
    -> std::result::Result<bool, JsValue>;

    #[wasm_bindgen(method, catch, js_name = allocate)]
    fn allocate_bytes(this: &Guest, length: usize) -> std::result::Result<u32, JsValue>;

    #[wasm_bindgen(method, catch, js_name = free)]
    fn free_bytes(this: &Guest, address: u32) -> std::result::Result<(), JsValue>;
}

/// One guest's Winsock. No call waits. `free` is the guest's exit, which resets what it left open.
#[wasm_bindgen]
pub struct Process {
    process: InlineProcess,
    guest: Guest,
}

#[derive(Serialize)]
#[serde(tag = "state", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum PlainOutcome {
    Returned { value: u32, error: Option<u32>, stack_bytes: u32 },
    Parked { alertable: bool, blocking_hook: Option<u64> },
    Callback { address: u64, args: Vec<u64> },
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
enum PlainEffect {
    Wake { thread: u64 },
    SetEvent { event: u64 },
    ResetEvent { event: u64 },
    PostMessage { window: u64, message: u32, wparam: u64, lparam: u32 },
    QueueRoutine { thread: u64, routine: u64, error: u32, bytes: u32, overlapped: u64 },
}

/// The number of an import, such as `("WSOCK32.dll", 16)` or `("ws2_32", "recv")`, if vlan has it.
#[wasm_bindgen(js_name = findFunction)]
pub fn find_function(
    library: &str,
    #[wasm_bindgen(unchecked_param_type = "string | number", js_name = nameOrOrdinal)]
    import: &JsValue,
) -> Option<usize> {
    let library = Library::by_name(library)?;
    let function = match import.as_f64() {
        Some(ordinal) => Function::by_ordinal(library, crate::sockets::port(ordinal).ok()?),
        None => Function::by_name(library, &import.as_string()?),
    };
    function.map(Function::index)
}

#[wasm_bindgen]
impl Process {
    pub(crate) async fn attach(member: &Member, guest: Guest) -> Result<Self> {
        let wake: Callback = crate::options::callback(&guest, "wake").bind0(&guest);
        Ok(Self { process: member.attach_inline(Width::Bits32, move || soon(&wake)).await?, guest })
    }

    /// Makes a stdcall whose first argument is at `stack`: on entry, ESP + 4. Then drain `poll`.
    #[wasm_bindgen(unchecked_return_type = "Outcome")]
    pub fn call(&mut self, thread: u32, import: usize, stack: u32) -> Result<JsValue> {
        let function = Function::by_index(import)
            .ok_or_else(|| JsError::new("No function has that number."))?;
        let call = Call::from_stack(thread.into(), function, &self.guest, stack.into())?;
        Ok(plain(&match self.process.call(&mut self.guest, &call) {
            Outcome::Returned { value, last_error } => PlainOutcome::Returned {
                value: value as u32,
                error: last_error,
                stack_bytes: function.stack_bytes() as u32,
            },
            Outcome::Parked { alertable, blocking_hook, .. } => {
                PlainOutcome::Parked { alertable, blocking_hook }
            }
            Outcome::Callback { address, args } => PlainOutcome::Callback { address, args },
        }))
    }

    /// The next thing to do in the guest's world.
    #[wasm_bindgen(unchecked_return_type = "Effect | undefined")]
    pub fn poll(&mut self) -> JsValue {
        let next = std::iter::from_fn(|| self.process.poll(&mut self.guest)).find_map(convert);
        next.map_or(JsValue::UNDEFINED, |effect| plain(&effect))
    }

    #[wasm_bindgen(js_name = finishCallback)]
    pub fn finish_callback(&mut self, thread: u32, result: u32) {
        self.process.finish_callback(&mut self.guest, thread.into(), result.into());
    }

    /// Cancels what a guest thread that has ended was waiting for.
    #[wasm_bindgen(js_name = endThread)]
    pub fn end_thread(&mut self, thread: u32) {
        self.process.end_thread(&mut self.guest, thread.into());
    }
}

fn convert(effect: Effect) -> Option<PlainEffect> {
    Some(match effect {
        Effect::Wake { thread, .. } => PlainEffect::Wake { thread },
        Effect::SetEvent(event) => PlainEffect::SetEvent { event },
        Effect::ResetEvent(event) => PlainEffect::ResetEvent { event },
        Effect::PostMessage { window, message, wparam, lparam } => {
            PlainEffect::PostMessage { window, message, wparam, lparam }
        }
        Effect::QueueRoutine { thread, routine, error, bytes, overlapped } => {
            PlainEffect::QueueRoutine { thread, routine, error, bytes, overlapped }
        }
        // Such a guest's sockets have no handles to tie to a port or to close, and it asks for no trace.
        Effect::PostCompletion { .. } | Effect::CloseHandle(_) | Effect::Trace(_) => return None,
    })
}

impl winsock_abi::Guest for Guest {
    fn read(&self, address: u64, into: &mut [u8]) -> std::result::Result<(), Fault> {
        access(address, |address| self.read_into(address, into))
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> std::result::Result<(), Fault> {
        access(address, |address| self.write_from(address, bytes))
    }

    fn check_writable(&self, address: u64, len: usize) -> std::result::Result<(), Fault> {
        access(address, |address| self.is_writable(address, len))
    }

    fn allocate(&mut self, len: usize) -> Option<u64> {
        self.allocate_bytes(len).ok().filter(|address| *address != 0).map(u64::from)
    }

    fn free(&mut self, address: u64) {
        let _ = self.free_bytes(address as u32);
    }
}

fn access(
    address: u64,
    act: impl FnOnce(u32) -> std::result::Result<bool, JsValue>,
) -> std::result::Result<(), Fault> {
    address.try_into().is_ok_and(|address| act(address).unwrap_or(false)).ok_or(Fault)
}
