//! Puts our own [`Window`] in charge of a QUIC connection.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use quinn::congestion::{Controller, ControllerFactory};
use quinn_proto::RttEstimator;
use vln_protocol::Window;

#[derive(Default)]
pub(super) struct Factory {
    pub(super) published: Arc<AtomicUsize>,
}

#[derive(Clone)]
struct Control {
    window: Window,
    published: Arc<AtomicUsize>,
    origin: Instant,
    /// The bytes in the current acknowledgement, and when the last of them were sent.
    acked: Option<(usize, Instant)>,
}

impl ControllerFactory for Factory {
    fn build(self: Arc<Self>, origin: Instant, _: u16) -> Box<dyn Controller> {
        let published = self.published.clone();
        let control = Control { window: Window::default(), published, origin, acked: None };
        control.publish();
        Box::new(control)
    }
}

impl Control {
    fn publish(&self) {
        self.published.store(self.window.bytes(), Ordering::Relaxed);
    }
}

impl Controller for Control {
    fn on_ack(&mut self, _: Instant, sent: Instant, bytes: u64, _: bool, _: &RttEstimator) {
        let (so_far, latest) = self.acked.unwrap_or((0, sent));
        self.acked = Some((so_far + bytes as usize, latest.max(sent)));
    }

    fn on_end_acks(&mut self, now: Instant, in_flight: u64, _: bool, _: Option<u64>) {
        if let Some((acked, sent)) = self.acked.take() {
            self.window.note_ack(now - self.origin, acked, acked + in_flight as usize, now - sent);
            self.publish();
        }
    }

    fn on_congestion_event(&mut self, _: Instant, _: Instant, _: bool, lost: u64) {
        // A router's ECN mark loses nothing, and stands for one dropped packet.
        self.window.note_loss(if lost == 0 { 1200 } else { lost as usize });
        self.publish();
    }

    fn on_mtu_update(&mut self, _: u16) {}

    fn window(&self) -> u64 {
        self.window.bytes() as u64
    }

    fn initial_window(&self) -> u64 {
        Window::default().bytes() as u64
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(self.clone())
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}
