//! Routing datagrams. One that has nowhere to go vanishes, as on a real network.

use std::collections::BTreeSet;
use std::time::Duration;

use vln_protocol::{Activity, Datagram, Frame, LinkId, Scope};

use crate::{Room, Violation};

impl Room {
    pub(crate) fn handle_datagram(
        &mut self,
        now: Duration,
        from: LinkId,
        datagram: Datagram,
    ) -> Result<(), Violation> {
        let Datagram { transport, source, destination, .. } = datagram;
        let scope = self.check_path(from, transport, source, *destination.ip())?;
        let is_friend = self.is_friend();
        let Some(link) = self.links.get_mut(&from) else { return Ok(()) };
        let from_peer = link.peer.is_some();
        // The host speaks for the whole room, and has already limited each of its friends.
        let from_host = is_friend && from_peer;
        if from_peer && !from_host && scope.is_group() && link.rates.is_flooding(now) {
            return Err(Violation::Flood);
        }
        if !from_host && !link.rates.allow(now, scope.is_group()) {
            return Ok(());
        }
        let may_cross = self.rules.allows_datagram(&datagram) && !source.ip().is_loopback();
        let mut targets = BTreeSet::new();
        if (scope.is_group() || self.is_own(*destination.ip())) && (may_cross || !from_peer) {
            let hearers = self.ports.hearers(self.rules.subnet, transport, destination);
            let count = if scope.is_group() { hearers.len() } else { 1 };
            targets.extend(hearers.iter().take(count).map(|binding| binding.process));
            if scope.is_group() || hearers.is_empty() {
                targets.extend(self.gateway_for(from, source));
            }
            let is_sender = |b: &crate::ports::Binding| {
                b.process == from && source.port() == destination.port()
            };
            if scope == Scope::Broadcast && !from_peer && hearers.iter().all(is_sender) {
                self.note(now, Activity::Broadcasting { transport, port: destination.port() });
            }
        }
        let may_cross = may_cross && (self.is_host() || !from_peer);
        // Peers charge us for all of our processes together.
        if may_cross && scope.is_group() && (self.is_host() || self.own_rates.allow(now, true)) {
            let others = self.peers.values().filter(|id| **id != from);
            targets.extend(others.filter(|id| self.links[id].is_reachable_peer()));
        } else if may_cross && !scope.is_group() && !self.is_own(*destination.ip()) {
            targets.extend(self.next_hop(*destination.ip()));
        }
        targets.into_iter().for_each(|link| self.send(link, Frame::Datagram(datagram.clone())));
        Ok(())
    }
}
