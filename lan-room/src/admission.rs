//! Who gets in, and at which address.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::Duration;

use vln_protocol::{Ending, Goodbye, LinkId, Name, PlayerId};

use crate::Room;
use crate::link::Link;
use crate::room::Role;

/// A place in the room, held until its link closes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Admission {
    pub link: LinkId,
    pub address: Ipv4Addr,
    /// The name asked for, with a number if it was taken.
    pub name: Name,
    /// Advances whenever a member goes, so signaling from before cannot bring the link back.
    pub epoch: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the room is full")]
    Full,
    #[error("the player is banned")]
    Banned,
    /// Ask again within a minute to stay in the queue.
    #[error("the player waits to be accepted")]
    Pending,
    #[error("the player was rejected")]
    Rejected,
    #[error("too many players are waiting")]
    Busy,
    #[error("the player claims an address that is in use here")]
    AddressTaken,
    #[error("this member admits nobody")]
    Closed,
}

/// Every address given out in the room's life.
#[derive(Default)]
pub(crate) struct Seats {
    by_address: BTreeMap<Ipv4Addr, Seat>,
    epoch: u32,
}

pub(crate) struct Seat {
    pub(crate) player: PlayerId,
    pub(crate) name: Name,
    /// The epoch in which the player went, if they did.
    vacated: Option<u32>,
}

impl Seats {
    pub(crate) fn name_at(&self, address: Ipv4Addr) -> Option<&Name> {
        self.by_address.get(&address).map(|seat| &seat.name)
    }

    pub(crate) fn get_player(&self, address: Ipv4Addr) -> Option<PlayerId> {
        self.by_address.get(&address).map(|seat| seat.player)
    }

    pub(crate) fn list_vacated(&self) -> impl Iterator<Item = &Seat> {
        self.by_address.values().filter(|seat| seat.vacated.is_some())
    }

    pub(crate) fn vacate(&mut self, address: Ipv4Addr) {
        if let Some(seat) = self.by_address.get_mut(&address) {
            seat.vacated = Some(self.epoch);
            self.epoch += 1;
        }
    }

    pub(crate) fn taken(&self) -> impl Iterator<Item = (Ipv4Addr, &Seat)> {
        let all = self.by_address.iter().map(|(address, seat)| (*address, seat));
        all.filter(|(_, seat)| seat.vacated.is_none())
    }

    fn address_of(&self, player: PlayerId) -> Option<Ipv4Addr> {
        self.by_address.iter().find(|(_, seat)| seat.player == player).map(|(address, _)| *address)
    }

    /// A never-used address; failing that, the one whose player went first.
    fn free_address(&self, mut all: impl Iterator<Item = Ipv4Addr>) -> Option<Ipv4Addr> {
        all.find(|address| !self.by_address.contains_key(address)).or_else(|| {
            let vacated = self.by_address.iter().filter_map(|(a, seat)| Some((seat.vacated?, *a)));
            vacated.min().map(|(_, address)| address)
        })
    }
}

impl Room {
    /// Gives a player an address and a link. A player who comes back gets the same address.
    pub fn admit(
        &mut self,
        now: Duration,
        player: PlayerId,
        name: Name,
    ) -> Result<Admission, Refusal> {
        let address = self
            .seats
            .address_of(player)
            .or_else(|| self.seats.free_address(self.rules.subnet.friends()));
        if !self.is_host() {
            return Err(Refusal::Closed);
        }
        self.seat(now, player, name, address.ok_or(Refusal::Full)?, false)
    }

    /// Links to a player of an open network, at the address that they claim.
    ///
    /// `dialled` says that this member picked them, which is as good as accepting them.
    pub fn meet(
        &mut self,
        now: Duration,
        player: PlayerId,
        name: Name,
        address: Ipv4Addr,
        dialled: bool,
    ) -> Result<Admission, Refusal> {
        if self.role != Role::Equal {
            return Err(Refusal::Closed);
        }
        let held = self.seats.taken().any(|(at, seat)| at == address && seat.player != player);
        if held
            || address == self.address
            || !self.rules.subnet.friends().any(|valid| valid == address)
        {
            return Err(Refusal::AddressTaken);
        }
        if dialled {
            self.lobby.approve(player);
        }
        self.seat(now, player, name, address, dialled)
    }

    fn seat(
        &mut self,
        now: Duration,
        player: PlayerId,
        name: Name,
        address: Ipv4Addr,
        dialled: bool,
    ) -> Result<Admission, Refusal> {
        if self.closing.is_some() {
            return Err(Refusal::Closed);
        }
        if self.is_banned(player) {
            return Err(Refusal::Banned);
        }
        if self.seats.taken().filter(|(_, seat)| seat.player != player).count() + 1
            >= self.rules.capacity
        {
            return Err(Refusal::Full);
        }
        self.pass_lobby(now, player, &name)?;
        if let Some(old) = self.get_player_link(player) {
            self.close_link(now, old, Goodbye::Replaced);
        }
        let name = self.unique(&name);
        self.seats.by_address.retain(|_, seat| seat.player != player);
        self.seats.by_address.insert(address, Seat { player, name: name.clone(), vacated: None });
        let link = self.add_link(Link::to_peer(address, dialled));
        tracing::info!(event = "peer.admitted", peer = %address);
        self.settle(now);
        Ok(Admission { link, address, name, epoch: self.seats.epoch })
    }

    pub(crate) fn get_player_link(&self, player: PlayerId) -> Option<LinkId> {
        self.peers.get(&self.seats.address_of(player)?).copied()
    }

    pub(crate) fn close_link(&mut self, now: Duration, link: LinkId, reason: Goodbye) {
        self.outputs.push_back(crate::Output::Close(link, reason));
        self.drop_link(now, link, Ending::Goodbye(reason));
    }

    pub(crate) fn unique(&self, name: &Name) -> Name {
        let mut taken: BTreeSet<_> =
            self.seats.taken().map(|(_, seat)| seat.name.folded()).collect();
        taken.extend(["host".into(), "localhost".into(), self.own().name.folded()]);
        taken.extend(self.lobby.waiting().map(Name::folded));
        let numbered = (2..).map(|number| name.numbered(number));
        let mut candidates = std::iter::once(name.clone()).chain(numbered);
        // A name in the form of an id could not be selected, and could pass for another player's id.
        candidates
            .find(|name| !taken.contains(&name.folded()) && PlayerId::from_name(name).is_none())
            .expect("numbers outlast members")
    }
}
