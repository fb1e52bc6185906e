use std::time::Duration;

use actix::{Actor, Context, Handler, Message, Recipient};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

/// Stands where an actor would, and hands its messages to ordinary async code.
///
/// Tests use it as the mock of any neighbour.
pub struct Probe<M>(UnboundedReceiver<M>);

struct Forward<M>(UnboundedSender<M>);

impl<M: Message<Result = ()> + Send + 'static> Probe<M> {
    pub fn start() -> (Recipient<M>, Self) {
        let (sender, receiver) = unbounded_channel();
        (Forward(sender).start().recipient(), Self(receiver))
    }

    /// The next message, or `None` once every copy of the recipient is gone.
    pub async fn recv(&mut self) -> Option<M> {
        self.0.recv().await
    }

    /// The next message that `pick` accepts, skipping the others.
    ///
    /// # Panics
    ///
    /// If none comes within a minute.
    pub async fn expect<T>(&mut self, mut pick: impl FnMut(M) -> Option<T>) -> T {
        let search = async {
            loop {
                if let Some(found) = pick(self.recv().await.expect("the sender stopped")) {
                    return found;
                }
            }
        };
        crate::time::timeout(Duration::from_secs(60), search).await.expect("no such message came")
    }
}

impl<M: 'static> Actor for Forward<M> {
    type Context = Context<Self>;
}

impl<M: Message<Result = ()> + 'static> Handler<M> for Forward<M> {
    type Result = ();

    fn handle(&mut self, message: M, _: &mut Context<Self>) {
        // Nobody listening is the same as a stopped actor.
        let _ = self.0.send(message);
    }
}
