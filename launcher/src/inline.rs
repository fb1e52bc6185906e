//! A guest whose Winsock runs on its emulator's own thread, as a game's does in the DLL.

use std::time::Duration;

use actix::Addr;
use lan_room::actor::{AttachProcess, Router};
use vln_protocol::actor::Clock;
use winsock_abi::{Call, Config, Effect, Guest, Outcome, Process, Width};

use crate::tether::Wake;
use crate::{Arrivals, Error, Tether};

/// One guest's Winsock. No call blocks, and guest memory is touched only during a call.
///
/// Dropping it is the guest's exit, which resets what it left open. It waits for a `wake` that
/// is running, so hold no lock that `wake` takes. None comes after that.
pub struct InlineProcess {
    process: Process,
    tether: Tether,
    clock: Clock,
    /// The deadline at which the tether wakes the emulator.
    armed: Option<Duration>,
}

impl InlineProcess {
    pub(crate) async fn start(
        router: Addr<Router>,
        width: Width,
        wake: Wake,
    ) -> Result<Self, Error> {
        let place = router.send(AttachProcess).await?.ok_or(Error::NoPlace)?;
        let tether = Tether::start(router, place, wake);
        let config =
            Config { verbose: crate::is_verbose(), ..Config::new(tether.adapter.clone(), width) };
        Ok(Self { process: Process::new(config), tether, clock: Clock::default(), armed: None })
    }

    /// Starts a call, or goes on with one that had parked. Drain [`poll`](Self::poll) after it.
    pub fn call(&mut self, guest: &mut dyn Guest, call: &Call) -> Outcome {
        self.act(guest, |process, now, guest| process.call(now, guest, call))
    }

    /// The next thing to do in the guest's world, such as repeating a parked call.
    pub fn poll(&mut self, guest: &mut dyn Guest) -> Option<Effect> {
        self.act(guest, |_, _, _| ());
        self.process.poll_effect()
    }

    /// Hands over the result of an [`Outcome::Callback`], before repeating the call.
    pub fn finish_callback(&mut self, guest: &mut dyn Guest, thread: u64, result: u64) {
        self.act(guest, |process, now, guest| {
            process.with(now, guest, |marshaler, _, _| marshaler.finish_callback(thread, result))
        });
    }

    /// Cancels what a guest thread that has ended was waiting for.
    pub fn end_thread(&mut self, guest: &mut dyn Guest, thread: u64) {
        self.act(guest, |process, now, guest| {
            process.with(now, guest, |marshaler, sockets, guest| {
                marshaler.end_thread(sockets, guest, thread)
            });
        });
    }

    fn act<T>(
        &mut self,
        guest: &mut dyn Guest,
        act: impl FnOnce(&mut Process, Duration, &mut dyn Guest) -> T,
    ) -> T {
        let now = self.clock.now();
        self.catch_up(now, guest);
        let result = act(&mut self.process, now, guest);
        while let Some(frame) = self.process.poll_frame() {
            self.tether.send(frame);
        }
        if let Some(deadline) =
            self.process.poll_timeout().filter(|next| self.armed.is_none_or(|armed| *next < armed))
        {
            self.armed = Some(deadline);
            self.tether.wake_in(deadline.saturating_sub(now));
        }
        result
    }

    /// Takes in what has arrived and what is due.
    fn catch_up(&mut self, now: Duration, guest: &mut dyn Guest) {
        let Arrivals { frames, detached, .. } = self.tether.receive();
        frames.into_iter().for_each(|frame| self.process.handle_frame(now, guest, frame));
        if detached {
            self.process.handle_detached(now, guest);
            self.armed = None;
        }
        if self.armed.take_if(|armed| *armed <= now).is_some() {
            self.process.handle_timeout(now, guest);
        }
    }
}
