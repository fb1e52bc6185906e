//! Wine-Assembly's host object.

use std::cell::RefCell;
use std::net::Ipv4Addr;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use js_sys::{Function, Uint8Array};
use launcher::{Member, Tether};
use serde::Deserialize;
use tokio::sync::{Notify, watch};
use vln_protocol::Transport;
use wasm_bindgen::prelude::*;
use wine_assembly_wire::{Generation, Wire};

use crate::options::{callback, read};
use crate::{Result, soon};

/// `free` takes the guest off the network.
#[wasm_bindgen]
pub struct WineAssemblyWire(Rc<RefCell<Ends>>);

struct Ends {
    wire: Wire,
    tether: Tether,
    is_detached: bool,
    arrived: Arc<Notify>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    generation: String,
    datagrams: Option<Transport>,
}

#[wasm_bindgen]
impl WineAssemblyWire {
    pub(crate) async fn attach(
        member: &Member,
        options: &JsValue,
        mut members: watch::Receiver<Vec<Ipv4Addr>>,
    ) -> Result<Self> {
        let Options { generation, datagrams } = read(options)?;
        let generation = match generation.as_str() {
            "2026-08" => Generation::August2026,
            "later" => Generation::Later,
            _ => return Err(JsError::new("The generation is \"2026-08\" or \"later\".")),
        };
        if datagrams.is_some_and(Transport::is_stream) {
            return Err(JsError::new("Datagrams are \"udp\" or \"ipx\"."));
        }
        let arrived = Arc::new(Notify::new());
        let wake = arrived.clone();
        let tether = member.attach_gateway(move || wake.notify_one()).await?;
        let mut wire = Wire::new(generation, tether.adapter.subnet, tether.adapter.address)
            .ok_or_else(|| {
                JsError::new("The emulator's network has no place for this member's address.")
            })?;
        wire.datagrams = datagrams.unwrap_or(wire.datagrams);
        wire.handle_members(members.borrow_and_update().iter().copied());
        let ends = Rc::new(RefCell::new(Ends {
            wire,
            tether,
            is_detached: false,
            arrived: arrived.clone(),
        }));
        wasm_bindgen_futures::spawn_local(feed(
            Rc::downgrade(&ends),
            arrived,
            members,
            callback(options, "onDeliver"),
        ));
        Ok(Self(ends))
    }

    /// The guest's own address.
    #[wasm_bindgen(getter)]
    pub fn address(&self) -> String {
        self.0.borrow().wire.address().to_string()
    }

    /// How many frames wait for the guest.
    #[wasm_bindgen(getter)]
    pub fn pending(&self) -> usize {
        self.0.borrow().wire.pending()
    }

    pub fn send(&self, frame: &[u8]) -> bool {
        self.0.borrow_mut().act(|wire| wire.send(frame))
    }

    #[wasm_bindgen(unchecked_return_type = "Uint8Array | null")]
    pub fn peek(&self) -> JsValue {
        self.0.borrow().wire.peek().map_or(JsValue::NULL, |frame| Uint8Array::from(frame).into())
    }

    pub fn commit(&self) {
        self.0.borrow_mut().act(Wire::commit);
    }
}

/// Runs whether or not the guest does, so that callers are answered and credit flows.
async fn feed(
    ends: Weak<RefCell<Ends>>,
    arrived: Arc<Notify>,
    mut members: watch::Receiver<Vec<Ipv4Addr>>,
    on_deliver: Function,
) {
    loop {
        tokio::select! {
            () = arrived.notified() => {}
            Ok(()) = members.changed() => {}
        }
        let Some(ends) = ends.upgrade() else { return };
        let ends = &mut *ends.borrow_mut();
        let arrivals = ends.tether.receive();
        ends.is_detached = arrivals.detached;
        ends.act(|wire| {
            arrivals.frames.into_iter().for_each(|frame| wire.handle_frame(frame));
            wire.handle_members(members.borrow_and_update().iter().copied());
        });
        if ends.wire.pending() > 0 {
            soon(&on_deliver);
        }
        if ends.is_detached {
            return;
        }
    }
}

/// Ends [`feed`], which holds the page's callback.
impl Drop for Ends {
    fn drop(&mut self) {
        self.arrived.notify_one();
    }
}

impl Ends {
    fn act<T>(&mut self, act: impl FnOnce(&mut Wire) -> T) -> T {
        let result = act(&mut self.wire);
        if self.is_detached {
            self.wire.handle_detached();
        }
        while let Some(frame) = self.wire.poll_frame() {
            self.tether.send(frame);
        }
        result
    }
}
