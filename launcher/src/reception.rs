//! Answering knocks: for a host, and for a player on an open network.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::Duration;

use actix::{Actor, Addr};
use lan_room::actor::{Admit, GetStatus};
use lan_room::{Admission, Notice};
use peer_link::actor::Replace;
use peer_link::connection::Connection;
use signaling::actor::{DoorActor, DoorCommand};
use signaling::store::Topic;
use signaling::{Attempt, Door, DoorEvent, Grant, Purpose, Refusal};
use vln_protocol::actor::{FromWire, Probe};
use vln_protocol::time::Instant;
use vln_protocol::{Ending, Name, PlayerId, RoomId, Seat, Subnet, Terms, WireEvent};

use crate::Error;
use crate::hub::Hub;
use crate::open::Neighbourhood;
use crate::platform::RoomAccess;
use crate::store::Paths;

/// A waiting player knocks again well within this, so an older knock has nobody behind it.
const HELD: Duration = Duration::from_secs(30);

pub(crate) struct Reception {
    hub: Rc<Hub>,
    pub(crate) door: Addr<DoorActor>,
    inbox: Topic,
    room: RoomId,
    subnet: Subnet,
    pub(crate) neighbourhood: Option<Rc<Neighbourhood>>,
    /// Who may use the embedded server, if the room has one.
    server_access: Option<Arc<RoomAccess>>,
    /// Connections that wait for their answer. Their link actors own them, and give up in time.
    offered: RefCell<BTreeMap<Attempt, Weak<dyn Connection>>>,
    /// The latest knock of each player who waits for a decision.
    held: RefCell<BTreeMap<PlayerId, (Knock, Instant)>>,
}

#[derive(Clone)]
struct Knock {
    attempt: Attempt,
    player: PlayerId,
    name: Name,
    purpose: Purpose,
}

impl Reception {
    pub(crate) async fn open(
        hub: Rc<Hub>,
        door: Door,
        subnet: Subnet,
        neighbourhood: Option<Rc<Neighbourhood>>,
        server_access: Option<Arc<RoomAccess>>,
    ) -> Result<Rc<Self>, Error> {
        let (store, inbox, room) = (&hub.store, door.inbox(), door.invite().room);
        // No invite is given out for a server that does not work.
        store.settings(&inbox, &store.player.stun, Paths::Any).await?;
        store.mailbox.subscribe(&inbox).await?;
        let (knock, mut events) = Probe::start();
        let door = DoorActor::new(door, store.mailbox.clone(), knock).start();
        let (offered, held) = Default::default();
        let reception = Rc::new(Self {
            hub,
            door,
            inbox,
            room,
            subnet,
            neighbourhood,
            server_access,
            offered,
            held,
        });
        let serving = reception.clone();
        actix::spawn(async move {
            while let Some(event) = events.recv().await {
                actix::spawn(serving.clone().handle(event));
            }
        });
        Ok(reception)
    }

    /// Gives a waiting player the verdict, without waiting for their next knock.
    pub(crate) async fn decided(&self, player: PlayerId) {
        let held = self.held.borrow_mut().remove(&player);
        if let Some((knock, _)) = held.filter(|(_, since)| since.elapsed() < HELD) {
            self.answer(knock).await;
        }
    }

    async fn handle(self: Rc<Self>, event: DoorEvent) {
        match event {
            DoorEvent::Knocked { attempt, player, name, purpose } => {
                self.answer(Knock { attempt, player, name, purpose }).await
            }
            DoorEvent::OfferRejected { name, error } => {
                self.hub.notify.do_send(Notice::SignalingFailed { name, cause: error.to_string() })
            }
            DoorEvent::Answered { attempt, sdp } => {
                let connection =
                    self.offered.borrow_mut().remove(&attempt).and_then(|weak| weak.upgrade());
                if let Some(connection) = connection
                    && let Err(error) = connection.accept(sdp).await
                {
                    tracing::warn!(event = "peer.answer.unusable", %error);
                }
            }
        }
    }

    async fn answer(&self, knock: Knock) {
        let attempt = knock.attempt.clone();
        self.door.do_send(
            self.reply(knock).await.unwrap_or_else(|refusal| DoorCommand::Refuse(attempt, refusal)),
        );
    }

    async fn reply(&self, knock: Knock) -> Result<DoorCommand, Refusal> {
        let wire = |epoch| self.hub.wire_to(knock.player).filter(|wire| wire.grant.epoch == epoch);
        let (wire, paths) = match knock.purpose {
            Purpose::Join => (None, Paths::Any),
            Purpose::Resume { epoch } => (wire(epoch), Paths::Any),
            Purpose::GoDirect { .. } if self.hub.store.player.relay_only => {
                return Err(Refusal::Failed);
            }
            Purpose::GoDirect { epoch } => {
                (Some(wire(epoch).ok_or(Refusal::Failed)?), Paths::DirectOnly)
            }
        };
        let Some(wire) = wire else { return self.admit(knock).await };
        let (connection, sdp) = self.offer(&knock.attempt, paths).await?;
        wire.actor.do_send(Replace(connection));
        Ok(DoorCommand::Offer { attempt: knock.attempt, grant: wire.grant, sdp })
    }

    async fn admit(&self, knock: Knock) -> Result<DoorCommand, Refusal> {
        let Self { hub, subnet, room, .. } = self;
        let admitted = match &self.neighbourhood {
            Some(neighbourhood) => neighbourhood.receive(knock.player).await?,
            None => hub
                .router
                .send(Admit(knock.player, knock.name.clone()))
                .await
                .or(Err(Refusal::Closed))?,
        };
        let Admission { link, address, name, epoch } = match admitted {
            Ok(admission) => admission,
            Err(lan_room::Refusal::Pending) => return Ok(self.hold(knock)),
            Err(lan_room::Refusal::Full) => return Err(Refusal::Full),
            Err(lan_room::Refusal::Banned | lan_room::Refusal::Rejected) => {
                return Err(Refusal::Denied);
            }
            Err(lan_room::Refusal::Busy) => return Err(Refusal::Busy),
            Err(lan_room::Refusal::AddressTaken) => return Err(Refusal::Failed),
            Err(lan_room::Refusal::Closed) => return Err(Refusal::Closed),
        };
        let own = hub.router.send(GetStatus).await.or(Err(Refusal::Closed))?.address;
        let (connection, sdp) = self.offer(&knock.attempt, Paths::Any).await.inspect_err(|_| {
            hub.router.do_send(FromWire { link, event: WireEvent::Closed(Ending::NoPath) });
        })?;
        let (local, remote) =
            (Seat { player: hub.player(), address: own }, Seat { player: knock.player, address });
        let grant =
            Grant { subnet: *subnet, address, name, epoch, stun: hub.store.player.stun.clone() };
        let wire =
            hub.plug(link, Terms { room: *room, epoch, local, remote }, grant.clone(), connection);
        // The permit lasts until the link has closed, so that a relayed GOAWAY still arrives.
        let permit = self.server_access.as_ref().map(|access| access.admit(knock.player));
        let monitor = hub.clone().reopen_store_on_stalls(wire.health);
        actix::spawn(async move {
            let _permit = permit;
            monitor.await;
        });
        Ok(DoorCommand::Offer { attempt: knock.attempt, grant, sdp })
    }

    fn hold(&self, knock: Knock) -> DoorCommand {
        let mut held = self.held.borrow_mut();
        held.retain(|_, (_, since)| since.elapsed() < HELD);
        held.insert(knock.player, (knock.clone(), Instant::now()));
        DoorCommand::Hold(knock.attempt)
    }

    async fn offer(
        &self,
        attempt: &Attempt,
        paths: Paths,
    ) -> Result<(Arc<dyn Connection>, String), Refusal> {
        let store = &self.hub.store;
        let made = async {
            let connection = store.connection(&self.inbox, &store.player.stun, paths).await?;
            let sdp = connection.offer().await?;
            Ok((connection, sdp))
        };
        let (connection, sdp) = made.await.map_err(|error: Error| {
            tracing::warn!(event = "peer.offer.failed", %error);
            Refusal::Failed
        })?;
        let mut offered = self.offered.borrow_mut();
        offered.retain(|_, connection| connection.strong_count() > 0);
        offered.insert(attempt.clone(), Arc::downgrade(&connection));
        Ok((connection, sdp))
    }
}
