//! What the tasks on a member's thread share, and the links that they start.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Addr, AsyncContext, Recipient};
use lan_room::actor::{Plug, Router};
use lan_room::{Notice, Room};
use peer_link::Health;
use peer_link::actor::LinkActor;
use peer_link::connection::Connection;
use signaling::Grant;
use tokio::sync::mpsc::WeakSender;
use tokio::sync::{Notify, watch};
use vln_protocol::actor::{CodecActor, Probe};
use vln_protocol::time::{sleep, timeout};
use vln_protocol::{Features, LinkId, PlayerId, Session, Terms};

use crate::Store;

/// Whatever holds an upgraded copy keeps the member's thread alive while it says goodbye.
pub(crate) type Busy = WeakSender<()>;

/// The least time between two writes of a poster. Berrry may allow only 30 writes a minute.
const POSTER_PAUSE: Duration = Duration::from_secs(3);

pub(crate) struct Hub {
    pub(crate) store: Rc<Store>,
    pub(crate) router: Addr<Router>,
    pub(crate) notify: Recipient<Notice>,
    pub(crate) busy: Busy,
    /// Something that a poster shows may have changed.
    pub(crate) changed: Notify,
    pub(crate) ended: watch::Sender<bool>,
    wires: RefCell<BTreeMap<PlayerId, Wire>>,
    reconnecting: Cell<bool>,
}

/// A link to one peer, which can outlive several connections.
#[derive(Clone)]
pub(crate) struct Wire {
    pub(crate) actor: Addr<LinkActor>,
    pub(crate) health: watch::Receiver<Health>,
    pub(crate) grant: Grant,
}

impl Hub {
    pub(crate) fn start(store: Rc<Store>, room: Room, busy: Busy) -> (Rc<Self>, Probe<Notice>) {
        let (notify, notices) = Probe::start();
        let router = Router::new(room, Recipient::clone(&notify)).start();
        let hub = Self {
            store,
            router,
            notify,
            busy,
            changed: Notify::new(),
            ended: watch::Sender::new(false),
            wires: RefCell::default(),
            reconnecting: Cell::new(false),
        };
        (Rc::new(hub), notices)
    }

    pub(crate) fn player(&self) -> PlayerId {
        self.store.player.identity.player()
    }

    pub(crate) fn wire_to(&self, peer: PlayerId) -> Option<Wire> {
        let alive = |wire: &Wire| !matches!(*wire.health.borrow(), Health::Lost | Health::Closed);
        self.wires.borrow_mut().retain(|_, wire| alive(wire));
        self.wires.borrow().get(&peer).cloned()
    }

    /// Joins the router, a codec and a connection into one link.
    pub(crate) fn plug(
        &self,
        id: LinkId,
        terms: Terms,
        grant: Grant,
        connection: Arc<dyn Connection>,
    ) -> Wire {
        let (peer, mut wire) = (terms.remote.player, None);
        let codec = CodecActor::create(|ctx| {
            let link = LinkActor::new(connection, ctx.address().recipient());
            let (health, actor) = (link.health(), link.start());
            wire = Some(Wire { actor: actor.clone(), health, grant });
            CodecActor::new(
                Session::new(terms, Features::ALL),
                id,
                self.router.clone().recipient(),
                actor.recipient(),
            )
        });
        self.router.do_send(Plug(id, codec.recipient()));
        let wire = wire.expect("`create` runs its closure at once");
        let (mut health, busy) = (wire.health.clone(), self.busy.upgrade());
        actix::spawn(async move {
            while health.changed().await.is_ok() {}
            drop(busy);
        });
        self.wire_to(peer);
        self.wires.borrow_mut().insert(peer, wire.clone());
        wire
    }

    /// A stall may mean that our own address changed, and the peer's knock must still reach us.
    pub(crate) async fn reopen_store_on_stalls(
        self: Rc<Self>,
        mut health: watch::Receiver<Health>,
    ) {
        while health.changed().await.is_ok() {
            if *health.borrow() == Health::Stalled && !self.reconnecting.replace(true) {
                self.store.mailbox.reconnect().await;
                self.reconnecting.set(false);
            }
        }
    }

    /// Calls `refresh` after each change and at least every 15 s. Takes the poster down at the end.
    pub(crate) async fn keep_poster(
        &self,
        topic: &signaling::store::Topic,
        refresh: impl AsyncFn() -> Result<(), crate::Error>,
    ) {
        let (_busy, mut ended) = (self.busy.upgrade(), self.ended.subscribe());
        let refreshing = async {
            loop {
                sleep(POSTER_PAUSE).await;
                let _ =
                    timeout(signaling::posters::REFRESH - POSTER_PAUSE, self.changed.notified())
                        .await;
                refresh()
                    .await
                    .unwrap_or_else(|error| tracing::warn!(event = "store.unavailable", %error));
            }
        };
        tokio::select! {
            () = refreshing => {}
            _ = ended.wait_for(|ended| *ended) => self.store.take_down(topic).await,
        }
    }
}
