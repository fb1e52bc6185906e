use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::{Arc, Once};
use std::time::Duration;

use actix::System;
use signaling::nostr::{NostrStore, relays_of};
use signaling::store::Mailbox;
use signaling_server::{Config, Reach};
pub(crate) use signaling_server::{RoomAccess, Server};
use tokio::sync::Notify;
use url::Url;
use vln_protocol::{PlayerId, RoomId};

use crate::Error;

thread_local! {
    static PANICKED: Rc<Notify> = Rc::default();
}

/// Runs `life` where it can start actors. They end with it, or with a panic in any of them.
pub(crate) fn spawn_member<F>(life: impl FnOnce() -> F + Send + 'static) -> io::Result<()>
where
    F: Future<Output = ()> + 'static,
{
    let thread = std::thread::Builder::new().name("vlan member".into());
    let until_a_panic = async || {
        let panicked = PANICKED.with(Rc::clone);
        tokio::select! {
            () = life() => {}
            () = panicked.notified() => {}
        }
    };
    notice_panics();
    thread.spawn(|| System::new().block_on(until_a_panic())).map(drop)
}

/// The runtime would catch an actor's panic and go on without that actor, for ever.
fn notice_panics() {
    static HOOKED: Once = Once::new();
    HOOKED.call_once(|| {
        let earlier = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            let _ = PANICKED.try_with(|panicked| panicked.notify_one());
            earlier(panic);
        }));
    });
}

pub(crate) fn after(delay: Duration, act: impl FnOnce() + Send + 'static) {
    std::thread::spawn(move || {
        std::thread::sleep(delay);
        act();
    });
}

/// Starts a server for `room` alone.
pub(crate) async fn serve(
    listen: SocketAddr,
    room: RoomId,
    host: PlayerId,
    is_listed: bool,
) -> io::Result<(Url, Server, Arc<RoomAccess>)> {
    let access = Arc::new(RoomAccess::new(room, host, is_listed));
    let config =
        Config { single_room: Some(access.clone()), ..Config::new(listen, Reach::OwnAllocations) };
    let server = Server::start(config).await?;
    Ok((server.url().clone(), server, access))
}

/// `None` unless `store` names Nostr relays.
pub(crate) async fn nostr(store: &Url) -> Result<Option<Arc<dyn Mailbox>>, Error> {
    let Some(relays) = relays_of(store) else { return Ok(None) };
    Ok(Some(Arc::new(NostrStore::connect(relays).await?)))
}
