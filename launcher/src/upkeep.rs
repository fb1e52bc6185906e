//! Keeping up a link that we dialled: a direct path if there is one, and a way back after an outage.

use std::net::Ipv4Addr;
use std::rc::Rc;
use std::time::Duration;

use lan_room::actor::{GetStatus, Meet, Reconnect};
use peer_link::Health;
use peer_link::actor::Replace;
use signaling::posters::Presence;
use signaling::store::StoreError;
use signaling::{Purpose, Refusal};
use vln_protocol::time::{sleep, timeout};
use vln_protocol::{Ending, Goodbye, LinkId, Route, Seat, Terms};

use crate::Error;
use crate::caller::{Call, Caller};
use crate::hub::{Hub, Wire};

/// How long a link stays on a relay before one try at a direct path.
const RELAYED: Duration = Duration::from_secs(3);

/// How long a new connection gets to open before the next try.
const OPENING: Duration = Duration::from_secs(8);

/// Between knocks that fail at once. A door takes 20 from one player in two minutes.
const RESUME_PAUSE: Duration = Duration::from_secs(2);
const REJOIN_PAUSE: Duration = Duration::from_secs(10);

/// Rejoining stops after this long, or after this many knocks with no answer or no path.
const REJOINING: Duration = Duration::from_secs(600);
const MAX_REJOINS: usize = 8;

pub(crate) struct Upkeep {
    pub(crate) hub: Rc<Hub>,
    pub(crate) caller: Caller,
    /// On an open network, whom we dialled. Otherwise the peer is the host.
    pub(crate) neighbour: Option<Presence>,
}

impl Upkeep {
    /// Makes a link of a call, in place of any that we have to that peer.
    pub(crate) async fn link(&self, call: Call) -> Result<Wire, Error> {
        let router = &self.hub.router;
        // Games know the member by its address, so it cannot take another.
        if router.send(GetStatus).await?.address != call.grant.address {
            return Err(Refusal::Full.into());
        }
        let (id, address) = match self.neighbour.clone() {
            None => (router.send(Reconnect).await?.ok_or(Error::Gone)?, call.grant.subnet.host()),
            Some(Presence { name, address, .. }) => {
                let meet = Meet { player: self.caller.invite.host, name, address, dialled: true };
                (router.send(meet).await?.map_err(Error::NotMet)?.link, address)
            }
        };
        Ok(self.plug(id, address, call))
    }

    pub(crate) fn plug(
        &self,
        id: LinkId,
        peer: Ipv4Addr,
        Call { grant, connection }: Call,
    ) -> Wire {
        let invite = &self.caller.invite;
        let local = Seat { player: self.hub.player(), address: grant.address };
        let remote = Seat { player: invite.host, address: peer };
        self.hub.plug(
            id,
            Terms { room: invite.room, epoch: grant.epoch, local, remote },
            grant,
            connection,
        )
    }

    /// Waits while a new link opens, and fails if the store is why it cannot.
    pub(crate) async fn wait_until_open(&self, wire: Wire) -> Result<Wire, Error> {
        let mut health = wire.health.clone();
        let mut is_lost = async || {
            let health = health.wait_for(|health| *health != Health::Opening).await;
            health.is_ok_and(|health| *health == Health::Lost)
        };
        let error = tokio::select! {
            _ = is_lost() => return Ok(wire),
            Some(error) = self.caller.wait_for_store_error() => error,
        };
        // A request with no response may still have stored the answer.
        let is_fatal = !matches!(error, StoreError::Unreachable(_)) || is_lost().await;
        if is_fatal { Err(Error::AnswerNotSent(error)) } else { Ok(wire) }
    }

    /// Returns `None` once the link is closed on purpose, or else why it cannot be had again.
    pub(crate) async fn run(&self, mut wire: Wire) -> Option<Ending> {
        let mut was_up = false;
        loop {
            let health = *wire.health.borrow_and_update();
            let mut changes = wire.health.clone();
            let outcome = match health {
                Health::Closed => return None,
                Health::Lost if !was_up => return Some(Ending::NoPath),
                Health::Lost => self.rejoin().await.map(Some),
                Health::Opening => changes.changed().await.ok().map(|()| Ok(None))?,
                Health::Up(route) => {
                    was_up = true;
                    self.caller.hang_up().await;
                    tokio::select! {
                        changed = changes.changed() => changed.ok().map(|()| Ok(None))?,
                        () = self.go_direct(&wire), if route == Route::Relayed => changes.changed().await.ok().map(|()| Ok(None))?,
                    }
                }
                Health::Stalled => tokio::select! {
                    changed = changes.changed() => changed.ok().map(|()| Ok(None))?,
                    call = self.resume(&wire) => match call {
                        Ok(call) => self.link(call).await.map(Some).or(Err(Ending::Lost)),
                        Err(ending) => Err(ending),
                    },
                },
            };
            match outcome {
                Ok(new) => wire = new.unwrap_or(wire),
                Err(ending) => return Some(ending),
            }
        }
    }

    async fn go_direct(&self, wire: &Wire) {
        if self.hub.store.player.relay_only {
            return;
        }
        sleep(RELAYED).await;
        if let Ok(call) =
            self.caller.call(Purpose::GoDirect { epoch: wire.grant.epoch }, || ()).await
        {
            wire.actor.do_send(Replace(call.connection));
            sleep(OPENING).await;
        }
        self.caller.hang_up().await;
    }

    /// Feeds new connections to a stalled link. Returns only if the peer has given that link up.
    async fn resume(&self, wire: &Wire) -> Result<Call, Ending> {
        loop {
            match self.call_again(Purpose::Resume { epoch: wire.grant.epoch }, RESUME_PAUSE).await?
            {
                Some(call) if call.grant.epoch == wire.grant.epoch => {
                    wire.actor.do_send(Replace(call.connection));
                    sleep(OPENING).await;
                }
                Some(call) => return Ok(call),
                None => {}
            }
        }
    }

    async fn rejoin(&self) -> Result<Wire, Ending> {
        timeout(REJOINING, self.knock_until_linked()).await.unwrap_or(Err(Ending::Lost))
    }

    async fn knock_until_linked(&self) -> Result<Wire, Ending> {
        for _ in 0..MAX_REJOINS {
            let Some(call) = self.call_again(Purpose::Join, REJOIN_PAUSE).await? else { continue };
            let mut wire = self.link(call).await.or(Err(Ending::Lost))?;
            let opened = wire
                .health
                .wait_for(|health| *health != Health::Opening)
                .await
                .is_ok_and(|health| *health != Health::Lost);
            if opened {
                return Ok(wire);
            }
        }
        Err(Ending::Lost)
    }

    /// Knocks until there is an offer, a final refusal, or silence, which is `None`.
    async fn call_again(&self, purpose: Purpose, pause: Duration) -> Result<Option<Call>, Ending> {
        loop {
            self.hub.store.mailbox.reconnect().await;
            // On an open network, a knock counts only with a current poster.
            self.hub.changed.notify_one();
            match self.caller.call(purpose, || ()).await {
                Ok(call) => return Ok(Some(call)),
                Err(Error::NoAnswer) => return Ok(None),
                Err(Error::Refused(Refusal::InviteInvalid | Refusal::Denied)) => {
                    return Err(Ending::Goodbye(Goodbye::Removed));
                }
                Err(Error::Refused(Refusal::Closed)) => {
                    return Err(Ending::Goodbye(Goodbye::RoomClosed));
                }
                Err(error) => tracing::info!(event = "peer.rejoin.failed", %error),
            }
            sleep(pause).await;
        }
    }
}

#[cfg(test)]
mod tests;
