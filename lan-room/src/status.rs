//! The room as one member sees it.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use vln_protocol::{Activity, Card, Member, Name, PlayerId, Route};

use crate::roster::host_label;
use crate::{Ban, Request, RequestState, Room};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub address: Ipv4Addr,
    pub is_host: bool,
    pub phase: Phase,
    /// The host's game server, while it really listens.
    pub server: Option<SocketAddrV4>,
    /// This member and everyone who is connected, by address.
    pub members: Vec<MemberStatus>,
    /// Whether newcomers wait to be accepted.
    pub approval: bool,
    /// Those who have lately asked to come in and are not connected.
    pub requests: Vec<Request>,
    pub bans: Vec<Ban>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemberStatus {
    /// For a player whom this member admitted. See [`PlayerId::to_name`].
    pub id: Option<Name>,
    pub name: Name,
    pub host_name: String,
    pub address: Ipv4Addr,
    /// Between two friends, relayed if either one's link to the host is.
    pub route: Route,
    pub rtt_ms: f64,
    /// The link has gone quiet, and may come back.
    pub stalled: bool,
    pub activities: Vec<Activity>,
    pub card: Card,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// No other member is connected.
    Forming,
    Ready,
    /// The host runs a program that does not listen yet.
    ServerStarting,
    Playable,
    Closed,
    Error,
}

impl Room {
    pub fn status(&self) -> Status {
        let host = self.rules.subnet.host();
        let members: Vec<_> =
            self.roster.members.values().filter_map(|m| self.describe(m)).collect();
        let port = self.roster.members.get(&host).and_then(|host| host.serving);
        let phase = match self.closing.map(|closing| closing.ending) {
            Some(ending) if ending.is_orderly() => Phase::Closed,
            Some(_) => Phase::Error,
            None if port.is_some() => Phase::Playable,
            None if self.is_host() && self.process_count() > 0 => Phase::ServerStarting,
            None if members.len() > 1 => Phase::Ready,
            None => Phase::Forming,
        };
        let server = port.map(|port| SocketAddrV4::new(host, port));
        let connecting =
            self.seats.taken().filter(|(address, _)| !self.roster.members.contains_key(address));
        let admitted = connecting
            .map(|(_, seat)| Request::new(seat.player, seat.name.clone(), RequestState::Admitted));
        let requests = self.lobby.requests().map(|(_, request)| request.clone()).chain(admitted);
        let bans =
            self.bans.iter().map(|(player, name)| Ban { id: player.to_name(), name: name.clone() });
        Status {
            address: self.address,
            is_host: self.is_host(),
            phase,
            server,
            members,
            approval: self.rules.approval,
            requests: requests.collect(),
            bans: bans.collect(),
        }
    }

    fn describe(&self, member: &Member) -> Option<MemberStatus> {
        let (mut route, mut rtt, mut stalled) = (Route::Local, Duration::ZERO, false);
        if member.address != self.address {
            let via = self.via(member.address);
            let peer = self.links.get(self.peers.get(&via)?)?.peer.as_ref()?;
            ((route, rtt), stalled) = (peer.health?, peer.stalled);
            if via != member.address {
                route = member.route.filter(|far| *far == Route::Relayed).unwrap_or(route);
                rtt += member.rtt;
            }
        }
        let activities = member.activities.iter().filter(|a| !self.is_heard(member, a)).cloned();
        Some(MemberStatus {
            id: self.seats.get_player(member.address).map(PlayerId::to_name),
            name: member.name.clone(),
            host_name: format!("{}.vlan", host_label(member)),
            address: member.address,
            route,
            rtt_ms: rtt.as_micros() as f64 / 1000.0,
            stalled,
            activities: activities.collect(),
            card: member.card.clone(),
        })
    }

    /// Whether `activity` is a broadcast that another member listens to, and so no trouble.
    fn is_heard(&self, sender: &Member, activity: &Activity) -> bool {
        let Activity::Broadcasting { transport, port } = *activity else { return false };
        let mut others = self.roster.members.values().filter(|m| m.address != sender.address);
        others.any(|other| other.activities.contains(&Activity::Listening { transport, port }))
    }
}
