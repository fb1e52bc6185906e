//! Which way a connection goes, from the browser's statistics.

use js_sys::{Map, Reflect};
use vln_protocol::{Carrier, Route};
use wasm_bindgen::JsValue;

pub(super) fn path(report: &Map) -> Option<(Route, Carrier)> {
    let field = |entry: &JsValue, name: &str| Reflect::get(entry, &name.into()).unwrap_or_default();
    // Chromium's transport names the pair in use. Firefox marks the pair itself.
    let pair = report.values().into_iter().flatten().find_map(|entry| {
        let named = report.get(&field(&entry, "selectedCandidatePairId"));
        named
            .is_object()
            .then_some(named)
            .or(field(&entry, "selected").is_truthy().then_some(entry))
    })?;
    let [local, remote] =
        ["localCandidateId", "remoteCandidateId"].map(|end| report.get(&field(&pair, end)));
    let is_relay = |end| field(end, "candidateType") == "relay";
    Some(match field(&local, "relayProtocol").as_string().as_deref() {
        Some("tcp" | "tls") => (Route::Relayed, Carrier::TcpRelay),
        None if !is_relay(&local) && !is_relay(&remote) => (Route::Direct, Carrier::Sctp),
        _ => (Route::Relayed, Carrier::Sctp),
    })
}
