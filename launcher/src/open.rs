//! The open network: everyone is listed, and two players link once each has picked the other.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::rc::Rc;
use std::time::Duration;

use lan_room::actor::{Approve, GetStatus, IsSettled, Meet, MoveTo};
use lan_room::{Admission, Candidate, ModerationError, Notice, Room};
use signaling::posters::{Poster, Presence, claim_address, must_move, open_network};
use signaling::store::{StoreError, Topic};
use signaling::{Door, Invite, Purpose, Refusal};
use tokio::task::AbortHandle;
use vln_protocol::time::timeout;
use vln_protocol::{Name, PlayerId, Subnet};

use crate::caller::Caller;
use crate::hub::{Busy, Hub};
use crate::reception::Reception;
use crate::thread::Running;
use crate::upkeep::Upkeep;
use crate::{Error, OpenOptions, Store};

/// Each claim is a random one of 65,000 addresses, so a second is already rare.
const MAX_CLAIMS: usize = 8;

/// A pick fails after this, so that it cannot take effect when the player has given up on it.
const LOOK_UP: Duration = Duration::from_secs(6);

pub(crate) struct Neighbourhood {
    hub: Rc<Hub>,
    topic: Topic,
    invite: Invite,
    /// Those whom we have picked, and who have not answered yet.
    dialling: RefCell<BTreeMap<PlayerId, AbortHandle>>,
}

pub(crate) async fn start(options: OpenOptions, busy: Busy) -> Result<Running, Error> {
    let OpenOptions { player, store: url, channel } = options;
    let (name, topic) = (player.name.clone(), open_network(channel.as_deref()));
    let door = Door::new(player.identity.clone(), url.clone(), &mut rand::rng());
    let store = Rc::new(Store::open(url, player).await?);
    let address = free_address(&store.posters(&topic).await?)?;
    let (hub, notices) = Hub::start(store, Room::open(address, name), busy);
    let near = Rc::new(Neighbourhood {
        hub: hub.clone(),
        topic,
        invite: door.invite().clone(),
        dialling: RefCell::default(),
    });
    let reception =
        Reception::open(hub.clone(), door, Subnet::OPEN, Some(near.clone()), None).await?;
    near.claim().await?;
    actix::spawn(
        async move { near.hub.keep_poster(&near.topic, async || near.claim().await).await },
    );
    Ok(Running::new(hub, Some(reception), notices))
}

fn free_address(others: &[Poster<Presence>]) -> Result<Ipv4Addr, Error> {
    claim_address(others, &mut rand::rng()).ok_or(Refusal::Full.into())
}

fn list_candidates(advertisements: &[Poster<Presence>]) -> Vec<Candidate> {
    let convert = |Poster { invite, says }: &Poster<Presence>| Candidate {
        player: invite.host,
        name: says.name.clone(),
        description: format!("at {}", says.address),
    };
    advertisements.iter().map(convert).collect()
}

impl Neighbourhood {
    pub(crate) async fn others(&self) -> Result<Vec<Poster<Presence>>, Error> {
        let mut all = self.hub.store.posters(&self.topic).await?;
        all.retain(|poster| poster.invite.host != self.hub.player());
        Ok(all)
    }

    /// Fails if several listed players have `name`, since accepting one reveals our address.
    pub(crate) async fn check_unambiguous(&self, name: &Name) -> Result<(), Error> {
        if PlayerId::from_name(name).is_some() {
            return Ok(());
        }
        match Candidate::select(list_candidates(&self.list_others().await?), name) {
            Err(ModerationError::NotFound) | Ok(_) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    async fn list_others(&self) -> Result<Vec<Poster<Presence>>, Error> {
        timeout(LOOK_UP, self.others()).await.or(Err(StoreError::Busy))?
    }

    async fn find_player(&self, selector: &str) -> Result<Poster<Presence>, Error> {
        let mut matches = self.list_others().await?;
        // An address is never read as a name, or anyone could take a name that looks like one.
        if let Ok(address) = selector.trim().parse::<Ipv4Addr>() {
            matches.retain(|poster| poster.says.address == address);
        } else {
            let name = selector.parse().or(Err(ModerationError::NotFound))?;
            let player = Candidate::select(list_candidates(&matches), &name)?.player;
            matches.retain(|poster| poster.invite.host == player);
            matches.truncate(1);
        }
        if matches.len() > 1 {
            return Err(ModerationError::Ambiguous(list_candidates(&matches)).into());
        }
        Ok(matches.pop().ok_or(ModerationError::NotFound)?)
    }

    /// Sends a join request to the player with this name, id or address. A notice tells the outcome.
    pub(crate) async fn pick(self: Rc<Self>, who: &str) -> Result<Presence, Error> {
        let Poster { invite, says } = self.find_player(who).await?;
        let peer = invite.host;
        if self.hub.wire_to(peer).is_none() && !self.dialling.borrow().contains_key(&peer) {
            self.hub.router.send(Approve(peer, true)).await?;
            let task = actix::spawn(self.clone().dial(invite, says.clone()));
            self.dialling.borrow_mut().insert(peer, task.abort_handle());
        }
        Ok(says)
    }

    /// Answers a knock, under the name and address that the player's own poster shows.
    pub(crate) async fn receive(
        &self,
        player: PlayerId,
    ) -> Result<Result<Admission, lan_room::Refusal>, Refusal> {
        let others = self.others().await.or(Err(Refusal::Failed))?;
        let poster = others.into_iter().find(|poster| poster.invite.host == player);
        let Presence { name, address, .. } = poster.ok_or(Refusal::Failed)?.says;
        // When two pick each other at once, the knock of the lower id is the one that counts.
        if self.hub.player() < player && self.dialling.borrow().contains_key(&player) {
            return Ok(Err(lan_room::Refusal::Pending));
        }
        self.dialling.borrow_mut().remove(&player).inspect(|task| task.abort());
        self.hub
            .router
            .send(Meet { player, name, address, dialled: false })
            .await
            .or(Err(Refusal::Closed))
    }

    async fn dial(self: Rc<Self>, invite: Invite, neighbour: Presence) {
        let (peer, name, hub) = (invite.host, neighbour.name.clone(), self.hub.clone());
        let upkeep = Upkeep {
            caller: Caller::new(hub.store.clone(), invite),
            hub,
            neighbour: Some(neighbour),
        };
        let linked =
            async { upkeep.link(upkeep.caller.call(Purpose::Join, || ()).await?).await }.await;
        self.dialling.borrow_mut().remove(&peer);
        match async { upkeep.wait_until_open(linked?).await }.await {
            Ok(wire) => drop(upkeep.run(wire).await),
            Err(error) => {
                // A pick is consent to a link now, not at any time that they choose.
                self.hub.router.do_send(Approve(peer, false));
                let declined = matches!(error, Error::Refused(Refusal::Denied));
                self.hub.notify.do_send(match error {
                    Error::Store(error) | Error::AnswerNotSent(error) => {
                        Notice::SignalingFailed { name, cause: error.to_string() }
                    }
                    _ => Notice::NotMet { name, declined },
                });
            }
        }
        upkeep.caller.hang_up().await;
    }

    /// Writes our presence and reads everyone's back, moving while another has the better claim.
    async fn claim(&self) -> Result<(), Error> {
        let Hub { router, store, notify, .. } = &*self.hub;
        for _ in 0..MAX_CLAIMS {
            let (address, settled) =
                (router.send(GetStatus).await?.address, router.send(IsSettled).await?);
            let says = Presence { name: store.player.name.clone(), address, settled };
            store
                .put_up(&self.topic, Poster { invite: self.invite.clone(), says: says.clone() })
                .await?;
            let others = self.others().await?;
            if !must_move(self.hub.player(), &says, &others) {
                return Ok(());
            }
            let address = free_address(&others)?;
            if router.send(MoveTo(address)).await? {
                notify.do_send(Notice::Moved(address));
            }
        }
        Err(Refusal::Full.into())
    }
}
