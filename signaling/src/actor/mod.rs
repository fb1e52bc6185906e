//! The signaling actors: one for a host, one for a friend who is joining.

mod applicant;
mod delivery;
mod door;

use std::sync::Arc;
use std::time::Duration;

use actix::WeakRecipient;
pub use applicant::{Answer, ApplicantActor, ApplicantEvent, PATIENCE, Withdraw};
use backon::{ExponentialBuilder, Retryable};
pub use door::{DoorActor, DoorCommand, GetInvite};
use vln_protocol::time::sleep;

use self::delivery::{Delivery, deliver};
use crate::store::{Cursor, Mailbox, StoreError, Topic};

/// So that a store which answers at once cannot make us spin.
const MIN_WATCH: Duration = Duration::from_millis(20);

/// Watches for as long as the actor lives. Losing the store only pauses it.
///
/// `on_error` is called for each failure, before the retry.
async fn watch(
    mailbox: Arc<dyn Mailbox>,
    topic: Topic,
    actor: WeakRecipient<Delivery>,
    on_error: impl Fn(&StoreError),
) {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(250))
        .with_max_delay(Duration::from_secs(4))
        .without_max_times();
    let mut cursor = Cursor::default();
    loop {
        let pause = sleep(MIN_WATCH);
        let once = || async {
            Ok::<_, StoreError>((mailbox.watch(&topic, cursor).await?, mailbox.now().await?))
        };
        let warn = |error: &_, _| {
            tracing::warn!(event = "store.unavailable", %error);
            on_error(error);
        };
        let Ok(((records, next), now)) = once.retry(backoff).sleep(sleep).notify(warn).await else {
            return;
        };
        cursor = next;
        if deliver(&actor, now, records).await.is_none() {
            return;
        }
        pause.await;
    }
}
