use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use signaling::store::Mailbox;
use tokio::task::LocalSet;
use url::Url;
use vln_protocol::time::sleep;
use vln_protocol::{PlayerId, RoomId};
use wasm_bindgen_futures::spawn_local;

use crate::Error;

pub(crate) enum Server {}

impl Server {
    pub(crate) async fn close(self) {}
}

pub(crate) enum RoomAccess {}

impl RoomAccess {
    pub(crate) fn admit(&self, _: PlayerId) -> Infallible {
        match *self {}
    }
}

/// The actors run among the page's microtasks, so none waits for a timer to get its turn.
pub(crate) fn spawn_member<F>(life: impl FnOnce() -> F + 'static) -> io::Result<()>
where
    F: Future<Output = ()> + 'static,
{
    spawn_local(async { LocalSet::new().run_until(life()).await });
    Ok(())
}

pub(crate) fn after(delay: Duration, act: impl FnOnce() + 'static) {
    spawn_local(async move {
        sleep(delay).await;
        act();
    });
}

pub(crate) async fn serve(
    _: SocketAddr,
    _: RoomId,
    _: PlayerId,
    _: bool,
) -> io::Result<(Url, Server, Arc<RoomAccess>)> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) async fn nostr(store: &Url) -> Result<Option<Arc<dyn Mailbox>>, Error> {
    if store.scheme().starts_with("http") { Ok(None) } else { Err(Error::NeedsProgram) }
}
