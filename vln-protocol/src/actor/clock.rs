use std::time::Duration;

use actix::fut::wrap_future;
use actix::{Actor, ActorFutureExt, AsyncContext, Context, SpawnHandle};

use crate::time::{Instant, sleep};

/// An actor's source of `now` for its core, with the one timer that the core asks for.
#[derive(Debug)]
pub struct Clock {
    origin: Instant,
    armed: Option<(Duration, SpawnHandle)>,
}

impl Default for Clock {
    fn default() -> Self {
        Self { origin: Instant::now(), armed: None }
    }
}

impl Clock {
    pub fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    pub fn cancel<A: Actor<Context = Context<A>>>(&mut self, ctx: &mut Context<A>) {
        self.armed.take().map(|(_, timer)| ctx.cancel_future(timer));
    }

    /// Makes sure that `wake` runs by `deadline`. It may also run early, which cores ignore.
    pub fn wake_at<A: Actor<Context = Context<A>>>(
        &mut self,
        ctx: &mut Context<A>,
        deadline: Option<Duration>,
        wake: fn(&mut A, &mut Context<A>),
    ) {
        let Some(deadline) = deadline else { return };
        let now = self.now();
        if self.armed.is_some_and(|(at, _)| now < at && at <= deadline) {
            return;
        }
        self.cancel(ctx);
        let timer = wrap_future(sleep(deadline.saturating_sub(now)))
            .map(move |(), actor, ctx| wake(actor, ctx));
        self.armed = Some((deadline, ctx.spawn(timer)));
    }
}
