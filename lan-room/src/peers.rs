//! Peers coming and going, and keeping every member's roster in step.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use vln_protocol::{Agreement, Ending, Frame, LinkId, Member, Route, Scope};

use crate::link::Peer;
use crate::room::Role;
use crate::roster::entry;
use crate::{Notice, Room, Violation};

const ANNOUNCEMENT_INTERVAL: Duration = Duration::from_millis(250);

/// A round trip that moves by less than a quarter, plus this, is not worth telling everyone.
const RTT_NOISE: Duration = Duration::from_millis(2);

impl Room {
    pub(crate) fn handle_established(&mut self, id: LinkId, agreement: Agreement) {
        let Some(link) = self.links.get_mut(&id) else { return };
        let Some(peer) = &mut link.peer else { return };
        (peer.established, link.agreement) = (true, agreement);
        let members: Vec<_> =
            self.roster.members.values().filter(|m| self.speaks_for(m)).cloned().collect();
        members.into_iter().for_each(|member| self.send(id, Frame::Member(member)));
    }

    pub(crate) fn handle_healthy(&mut self, id: LinkId, route: Route, rtt: Duration) {
        let Some(peer) = self.peer_mut(id).filter(|peer| peer.established) else { return };
        let (address, was_stalled) = (peer.address, std::mem::take(&mut peer.stalled));
        let rerouted = peer.health.replace((route, rtt)).is_none_or(|(old, _)| old != route);
        if rerouted {
            let relayed = route == Route::Relayed;
            let event = if relayed { "peer.transport.relayed" } else { "peer.transport.direct" };
            tracing::info!(event, peer = %address, rtt_us = rtt.as_micros() as u64);
        }
        if let Role::Friend { was_connected } = &mut self.role {
            *was_connected = true;
            if rerouted || was_stalled {
                self.notify(Notice::Connected { route, rtt });
            }
        } else if self.roster.members.contains_key(&address) {
            self.roster.update(address, |member| {
                member.route = Some(route);
                if member.rtt.abs_diff(rtt) > member.rtt / 4 + RTT_NOISE {
                    member.rtt = rtt;
                }
            });
        } else if let Some(name) = self.seats.name_at(address).cloned() {
            let member = entry(address, name.clone(), route, rtt);
            self.roster.members.insert(address, member.clone());
            self.tell_peers(&member);
            self.notify(Notice::Joined { name, address, route, rtt });
        }
    }

    pub(crate) fn handle_stalled(&mut self, id: LinkId) {
        let Some(peer) = self.peer_mut(id) else { return };
        peer.stalled = true;
        tracing::info!(event = "peer.transport.stalled", peer = %peer.address);
        if self.is_friend() {
            self.notify(Notice::Reconnecting);
        }
    }

    pub(crate) fn handle_peer_gone(&mut self, now: Duration, address: Ipv4Addr, ending: Ending) {
        tracing::info!(event = "peer.transport.closed", peer = %address, ?ending);
        self.peers.remove(&address);
        if let Role::Friend { was_connected } = self.role {
            if !was_connected || !matches!(ending, Ending::Lost | Ending::NoPath) {
                return self.begin_closing(now, ending);
            }
            if self.roster.members.len() > 1 {
                self.roster.members.retain(|member, _| *member == self.address);
                self.notify(Notice::Lost);
            }
            return;
        }
        self.seats.vacate(address);
        if let Some(member) = self.roster.members.remove(&address) {
            self.tell_peers(&Member { route: None, ..member.clone() });
        }
        if let Some(name) = self.seats.name_at(address).cloned() {
            self.notify(Notice::Left { name, ending: Some(ending) });
        }
    }

    pub(crate) fn handle_member(&mut self, from: Ipv4Addr, new: Member) -> Result<(), Violation> {
        if !self.is_friend() {
            if new.address != from {
                return Err(Violation::ForgedSource);
            }
            self.roster.update(from, |member| {
                (member.activities, member.card) = (new.activities, new.card)
            });
        } else if self.rules.subnet.scope(new.address) != Scope::Member {
            return Err(Violation::Destination);
        } else if new.address != self.address {
            self.learn(new);
        }
        Ok(())
    }

    /// Sends the roster's changes, at most a few times a second.
    pub(crate) fn announce(&mut self, now: Duration) {
        if self.roster.changed.is_empty() || now < self.next_announcement {
            return;
        }
        self.next_announcement = now + ANNOUNCEMENT_INTERVAL;
        for address in std::mem::take(&mut self.roster.changed) {
            if let Some(member) = self.roster.members.get(&address).cloned() {
                self.tell_peers(&member);
            }
        }
    }

    pub(crate) fn notify_server(&mut self, before: Option<u16>, now: Option<u16>) {
        let host = self.rules.subnet.host();
        match now {
            _ if before == now || self.closing.is_some() => {}
            Some(port) => self.notify(Notice::ServerReady(SocketAddrV4::new(host, port))),
            None => self.notify(Notice::ServerNotReady),
        }
    }

    fn learn(&mut self, new: Member) {
        let Member { address, rtt, serving, .. } = new;
        let name = new.name.clone();
        let Some(route) = new.route else {
            if self.roster.members.remove(&address).is_some() {
                self.notify(Notice::Left { name, ending: None });
            }
            return;
        };
        let old = self.roster.members.insert(address, new);
        if address == self.rules.subnet.host() {
            self.notify_server(old.and_then(|old| old.serving), serving);
        } else if old.is_none() {
            self.notify(Notice::Joined { name, address, route, rtt });
        }
    }

    fn speaks_for(&self, member: &Member) -> bool {
        self.is_host() || member.address == self.address
    }

    fn tell_peers(&mut self, member: &Member) {
        if !self.speaks_for(member) {
            return;
        }
        let established = |id: &LinkId| self.links[id].peer.as_ref().is_some_and(|p| p.established);
        for link in self.peers.values().copied().filter(established).collect::<Vec<_>>() {
            self.send(link, Frame::Member(member.clone()));
        }
    }

    fn peer_mut(&mut self, id: LinkId) -> Option<&mut Peer> {
        self.links.get_mut(&id)?.peer.as_mut()
    }
}
