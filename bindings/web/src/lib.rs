//! A [`launcher::Member`] for JavaScript. The actors are the same as in a program.
#![cfg(target_family = "wasm")]
#![expect(unreachable_pub, reason = "wasm-bindgen exports what is `pub`")]

mod guest;
mod member;
mod options;
mod sockets;
mod wire;

use js_sys::{Function, Uint8Array};
use serde::Serialize;
use wasm_bindgen::prelude::*;

type Result<T> = std::result::Result<T, JsError>;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = include_str!("types.d.ts");

#[wasm_bindgen]
extern "C" {
    /// The page's callbacks run through this, so that they may call back in and may throw.
    #[wasm_bindgen(js_name = queueMicrotask)]
    fn soon(callback: &Function);

    #[wasm_bindgen(js_namespace = console, js_name = error)]
    fn log_error(text: &str);
}

#[wasm_bindgen(start, private)]
fn start() {
    // A panic would otherwise show only as "unreachable".
    std::panic::set_hook(Box::new(|panic| log_error(&format!("vlan has stopped: {panic}"))));
}

fn plain(value: &impl Serialize) -> JsValue {
    value.serialize(&serde_wasm_bindgen::Serializer::json_compatible()).unwrap_or_default()
}

/// wasm-bindgen itself would turn a string into zeros.
fn copy(bytes: &JsValue) -> Result<Vec<u8>> {
    Ok(bytes
        .dyn_ref::<Uint8Array>()
        .ok_or_else(|| JsError::new("Bytes must be a Uint8Array."))?
        .to_vec())
}
