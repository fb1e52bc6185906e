//! The link to the router of a process that runs on its caller's thread.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use actix::{Actor, ActorContext, Addr, Context, Handler, Recipient};
use lan_room::actor::{Plug, Router};
use vln_protocol::actor::{Clock, FromWire};
use vln_protocol::local::Adapter;
use vln_protocol::sync::lock;
use vln_protocol::{Ending, Frame, Goodbye, LinkId, ToWire, WireEvent};

/// Datagrams that wait for either thread. More are dropped. Credit bounds everything else.
const MAX_DATAGRAM_BYTES: usize = 4 * 1024 * 1024;
const DATAGRAM_OVERHEAD: usize = 128;

pub(crate) type Wake = Box<dyn Fn() + Send>;

/// Exchanges `vln/1` frames with a member's router, as a process does. No call blocks.
///
/// Dropping it resets its streams. That waits for a `wake` that is running, and none comes after.
pub struct Tether {
    pub adapter: Adapter,
    shared: Arc<Shared>,
    link: LinkId,
    router: Recipient<FromWire>,
    courier: Addr<Courier>,
    is_detached: bool,
}

/// What has come since the last look.
#[derive(Default)]
pub struct Arrivals {
    pub frames: Vec<Frame>,
    /// The member is gone. It is said once.
    pub detached: bool,
    datagram_bytes: usize,
}

struct Shared {
    inbox: Mutex<Arrivals>,
    /// Datagram bytes that were sent since the member's thread last ran.
    unrouted: AtomicUsize,
    /// Apart from the inbox, so that `wake` may take a lock which the emulator holds while it calls.
    wake: Mutex<Option<Wake>>,
}

/// The process's presence on the member's thread.
struct Courier {
    shared: Arc<Shared>,
    clock: Clock,
}

struct CaughtUp;
struct WakeIn(Duration);

vln_protocol::messages!(CaughtUp, WakeIn);

impl Tether {
    pub(crate) fn start(
        router: Addr<Router>,
        (link, adapter): (LinkId, Adapter),
        wake: Wake,
    ) -> Self {
        let (inbox, unrouted) = Default::default();
        let shared = Arc::new(Shared { inbox, unrouted, wake: Some(wake).into() });
        let courier = Courier { shared: shared.clone(), clock: Clock::default() }.start();
        router.do_send(Plug(link, courier.clone().recipient()));
        Self { adapter, shared, link, router: router.recipient(), courier, is_detached: false }
    }

    pub fn send(&self, frame: Frame) {
        if let cost @ 1.. = datagram_cost(&frame) {
            match self.shared.unrouted.fetch_add(cost, Ordering::Relaxed) {
                0 => self.courier.do_send(CaughtUp),
                MAX_DATAGRAM_BYTES.. => return,
                _ => {}
            }
        }
        self.report(WireEvent::Frame(frame));
    }

    pub fn receive(&mut self) -> Arrivals {
        let arrivals = std::mem::take(&mut *lock(&self.shared.inbox));
        if let drained @ 1.. = arrivals.frames.iter().map(Frame::weight).sum() {
            self.report(WireEvent::Drained(drained));
        }
        self.is_detached |= arrivals.detached;
        arrivals
    }

    /// Replaces the last such request, which has passed or is later.
    pub(crate) fn wake_in(&self, delay: Duration) {
        if !self.is_detached {
            return self.courier.do_send(WakeIn(delay));
        }
        // The member's thread is gone, but a `select` must still time out.
        let shared = self.shared.clone();
        crate::platform::after(delay, move || shared.wake());
    }

    /// Straight to the router, so that leaving the room cannot overtake a guest's last bytes.
    fn report(&self, event: WireEvent) {
        self.router.do_send(FromWire { link: self.link, event });
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        *lock(&self.shared.wake) = None;
        self.report(WireEvent::Closed(Ending::Goodbye(Goodbye::Left)));
    }
}

fn datagram_cost(frame: &Frame) -> usize {
    if let Frame::Datagram(datagram) = frame { datagram.bytes.len() + DATAGRAM_OVERHEAD } else { 0 }
}

impl Arrivals {
    /// Whether it was empty, so that the emulator has to be told.
    fn push(&mut self, frame: Frame) -> bool {
        let cost = datagram_cost(&frame);
        if cost > 0 && self.datagram_bytes >= MAX_DATAGRAM_BYTES {
            return false;
        }
        self.datagram_bytes += cost;
        self.frames.push(frame);
        self.frames.len() == 1
    }
}

impl Shared {
    fn wake(&self) {
        lock(&self.wake).as_ref().inspect(|wake| wake());
    }
}

impl Actor for Courier {
    type Context = Context<Self>;
}

/// The member's thread may end with nothing said.
impl Drop for Courier {
    fn drop(&mut self) {
        lock(&self.shared.inbox).detached = true;
        self.shared.wake();
    }
}

impl Handler<ToWire> for Courier {
    type Result = ();

    fn handle(&mut self, message: ToWire, ctx: &mut Context<Self>) {
        let ToWire::Send(frame) = message else { return ctx.stop() };
        let is_news = lock(&self.shared.inbox).push(frame);
        if is_news {
            self.shared.wake();
        }
    }
}

impl Handler<CaughtUp> for Courier {
    type Result = ();

    fn handle(&mut self, _: CaughtUp, _: &mut Context<Self>) {
        self.shared.unrouted.store(0, Ordering::Relaxed);
    }
}

impl Handler<WakeIn> for Courier {
    type Result = ();

    fn handle(&mut self, WakeIn(delay): WakeIn, ctx: &mut Context<Self>) {
        self.clock.cancel(ctx);
        self.clock.wake_at(ctx, Some(self.clock.now() + delay), |this, _| this.shared.wake());
    }
}
