//! Timers that any event can drive, since a hidden tab's `setTimeout` may be a minute late.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use gloo_timers::callback::Timeout;
pub use web_time::Instant;

/// A deadline, and a number to tell apart equal ones.
type Key = (Instant, u64);

#[derive(Default)]
struct Timers {
    waiting: BTreeMap<Key, Waker>,
    made: u64,
    armed: Option<(Instant, Timeout)>,
}

thread_local! {
    static TIMERS: RefCell<Timers> = RefCell::default();
}

pub struct Sleep(Key);

#[derive(Debug)]
pub struct Elapsed;

pub fn sleep(duration: Duration) -> Sleep {
    TIMERS.with_borrow_mut(|timers| {
        timers.made += 1;
        Sleep((Instant::now() + duration, timers.made))
    })
}

pub async fn timeout<T>(duration: Duration, work: impl Future<Output = T>) -> Result<T, Elapsed> {
    tokio::select! {
        biased;
        done = work => Ok(done),
        () = sleep(duration) => Err(Elapsed),
    }
}

/// Wakes whatever has slept long enough. Call it whenever a message arrives.
pub fn run_due() {
    let now = Instant::now();
    TIMERS.with_borrow_mut(|timers| {
        while let Some(due) = timers.waiting.first_entry().filter(|first| first.key().0 <= now) {
            due.remove().wake();
        }
        timers.armed.take_if(|(at, _)| *at <= now);
        timers.arm(now);
    });
}

impl Timers {
    fn arm(&mut self, now: Instant) {
        let Some(&(next, _)) = self.waiting.keys().next() else { return };
        if self.armed.as_ref().is_none_or(|(at, _)| next < *at) {
            let millis = (next - now).as_micros().div_ceil(1000).min(i32::MAX as u128) as u32;
            let fire = || {
                // The page's clock is coarse, and may not show the deadline yet.
                TIMERS.with_borrow_mut(|timers| timers.armed = None);
                run_due();
            };
            self.armed = Some((next, Timeout::new(millis, fire)));
        }
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let now = Instant::now();
        if self.0.0 <= now {
            return Poll::Ready(());
        }
        TIMERS.with_borrow_mut(|timers| {
            timers.waiting.insert(self.0, cx.waker().clone());
            timers.arm(now);
        });
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        drop(TIMERS.with_borrow_mut(|timers| timers.waiting.remove(&self.0)));
    }
}
