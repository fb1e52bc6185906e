//! Handing records to an actor without holding up the games on its thread.

use std::time::Duration;

use actix::WeakRecipient;
use vln_protocol::time::{Instant, sleep};

use crate::UnixTime;
use crate::store::Record;

/// Checking and answering a knock takes about a millisecond. So the thread rests after each record
/// that was costly, and not refused at a glance.
const COSTLY: Duration = Duration::from_micros(200);
const REST: Duration = Duration::from_millis(1);

/// A hidden tab's timers are slow. So an ordinary batch needs none, and a large one stops resting.
const AT_ONCE: usize = 4;
const MAX_DELAY: Duration = Duration::from_secs(2);

/// What a watched topic brought, and the store's time.
pub(super) struct Delivery {
    pub(super) now: UnixTime,
    pub(super) records: Vec<Record>,
}

vln_protocol::messages!(Delivery);

/// With no records, it still gives the time. `None` if the actor has gone.
pub(super) async fn deliver(
    actor: &WeakRecipient<Delivery>,
    now: UnixTime,
    records: Vec<Record>,
) -> Option<()> {
    let (arrived, mut left, mut count) = (Instant::now(), records.into_iter(), AT_ONCE);
    loop {
        let (began, records) = (Instant::now(), left.by_ref().take(count).collect());
        actor.upgrade()?.send(Delivery { now, records }).await.ok()?;
        if left.len() == 0 {
            return Some(());
        }
        if began.elapsed() > COSTLY && arrived.elapsed() < MAX_DELAY {
            sleep(REST).await;
        }
        count = 1;
    }
}

#[cfg(test)]
mod tests {
    use actix::{Actor, Context, Handler, ResponseFuture};
    use vln_protocol::actor::Probe;

    use super::*;

    /// Takes this long over each delivery.
    struct Busy(Duration);

    impl Actor for Busy {
        type Context = Context<Self>;
    }

    impl Handler<Delivery> for Busy {
        type Result = ResponseFuture<()>;

        fn handle(&mut self, _: Delivery, _: &mut Context<Self>) -> Self::Result {
            Box::pin(sleep(self.0))
        }
    }

    #[test]
    fn costly_records_are_followed_by_rests_for_2_seconds() {
        let runtime = || {
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()
        };
        actix::System::with_tokio_rt(|| runtime().unwrap()).block_on(async {
            for (cost_ms, parts, rests) in [(0, 100, 0), (1, 100, 99), (1, 3000, 1000)] {
                let actor = Busy(Duration::from_millis(cost_ms)).start().recipient();
                let records = vec![Record { bytes: vec![], account: None }; AT_ONCE - 1 + parts];
                let began = Instant::now();
                deliver(&actor.downgrade(), 9, records).await.unwrap();
                assert_eq!(began.elapsed().as_millis() as u64, cost_ms * parts as u64 + rests);
            }
        });
    }

    #[test]
    fn a_batch_arrives_whole_and_in_order_and_its_tail_one_record_at_a_time() {
        actix::System::new().block_on(async {
            for (size, parts) in [(0, &[0][..]), (4, &[4]), (7, &[4, 1, 1, 1])] {
                let (actor, mut probe) = Probe::start();
                let sent: Vec<_> =
                    (0..size).map(|byte| Record { bytes: vec![byte], account: None }).collect();
                deliver(&actor.downgrade(), 9, sent.clone()).await.unwrap();
                drop(actor);
                let mut received = Vec::new();
                while let Some(Delivery { now: 9, records }) = probe.recv().await {
                    received.push(records);
                }
                assert_eq!(received.iter().map(Vec::len).collect::<Vec<_>>(), parts);
                assert_eq!(received.concat(), sent);
            }
        });
    }
}
