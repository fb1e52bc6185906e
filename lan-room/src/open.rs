//! Where a frame may come from and go to, and opening streams.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use vln_protocol::{Frame, LinkId, Open, ResetCode, Scope, StreamFrame, StreamId, Transport};

use crate::stream::{Leg, LegKey, Side, Stream};
use crate::{Room, Violation};

impl Room {
    /// Checks that `link` may send from `source` to `destination`, and says who the latter is.
    pub(crate) fn check_path(
        &self,
        link: LinkId,
        transport: Transport,
        source: SocketAddrV4,
        destination: Ipv4Addr,
    ) -> Result<Scope, Violation> {
        let (subnet, from) = (self.rules.subnet, *source.ip());
        let scope = subnet.scope(destination);
        let (genuine, routable) = match &self.links[&link].peer {
            None => (
                (from == self.address || from.is_loopback())
                    && (self.gateway == Some(link)
                        || self.ports.owns(link, transport, source.port())),
                // What comes from loopback never leaves the member, not even its multicast.
                scope != Scope::Outside && !(from.is_loopback() && scope == Scope::Member),
            ),
            Some(peer) if self.is_host() => (
                from == peer.address,
                scope.is_group() || (scope == Scope::Member && destination != from),
            ),
            Some(peer) if !self.is_friend() => {
                (from == peer.address, scope.is_group() || destination == self.address)
            }
            // The host has checked its friends. The roster may lag behind their first frames.
            Some(_) => (
                subnet.scope(from) == Scope::Member && from != self.address,
                scope.is_group() || destination == self.address,
            ),
        };
        match (genuine, routable) {
            (false, _) => Err(Violation::ForgedSource),
            (_, false) => Err(Violation::Destination),
            _ => Ok(scope),
        }
    }

    pub(crate) fn is_own(&self, address: Ipv4Addr) -> bool {
        address == self.address || address.is_loopback()
    }

    /// The gateway has a loopback of its own, and never gets its own frames.
    pub(crate) fn gateway_for(&self, from: LinkId, source: SocketAddrV4) -> Option<LinkId> {
        self.gateway.filter(|gateway| *gateway != from && !source.ip().is_loopback())
    }

    /// The link that leads to another member, if it is up.
    pub(crate) fn next_hop(&self, member: Ipv4Addr) -> Option<LinkId> {
        self.peers
            .get(&self.via(member))
            .copied()
            .filter(|link| self.links[link].is_reachable_peer())
    }

    pub(crate) fn handle_open(
        &mut self,
        now: Duration,
        from: LinkId,
        id: StreamId,
        open: Open,
    ) -> Result<(), Violation> {
        let Open { transport, source, destination, credit } = open;
        let link = &self.links[&from];
        if !link.may_open(id) {
            return Err(Violation::StreamId);
        }
        // Both sides may open at once, so the limit is first met with refusals.
        if link.legs.len() >= 2 * link.max_streams() {
            return Err(Violation::Flood);
        }
        if self.check_path(from, transport, source, *destination.ip())?.is_group() {
            return Err(Violation::Destination);
        }
        self.last_stream += 1;
        let stream = self.last_stream;
        tracing::debug!(event = "socket.open.requested", stream, %source, %destination);

        let target = self.choose_target(from, &open);
        let mut caller =
            self.add_leg(from, Some(id), LegKey { stream, side: Side::Caller }, target.is_ok());
        caller.allow(credit);
        let callee = match target {
            Ok(to) => {
                let mut leg = self.add_leg(to, None, LegKey { stream, side: Side::Callee }, true);
                let open = Open { credit: leg.grant_first_window(), ..open };
                self.send(to, Frame::Stream(leg.id, StreamFrame::Open(open)));
                leg
            }
            Err(code) => Leg::refusing(code),
        };
        self.streams.insert(stream, Stream::new(open, caller, callee));
        if let Err(code) = target {
            self.report_rejection(now, stream, code);
        }
        self.advance(stream);
        Ok(())
    }

    fn choose_target(&self, from: LinkId, open: &Open) -> Result<LinkId, ResetCode> {
        let (caller, destination) = (&self.links[&from], open.destination);
        let local = self.is_own(*destination.ip());
        if (caller.peer.is_some() || !local) && !self.rules.allows_port(destination.port()) {
            return Err(ResetCode::Refused);
        }
        let target = if local {
            // A socket that is only bound may be about to listen, so its process decides.
            let hearers = self.ports.hearers(self.rules.subnet, open.transport, destination);
            let owner = hearers.first().map(|binding| binding.process);
            owner.or(self.gateway_for(from, open.source)).ok_or(ResetCode::Refused)?
        } else {
            self.next_hop(*destination.ip()).ok_or(ResetCode::Unreachable)?
        };
        if caller.is_full() || self.links[&target].is_full() {
            return Err(ResetCode::TooManyStreams);
        }
        Ok(target)
    }

    fn add_leg(&mut self, on: LinkId, id: Option<StreamId>, key: LegKey, funded: bool) -> Leg {
        let link = self.links.get_mut(&on).expect("the caller has just looked the link up");
        let id = id.unwrap_or_else(|| link.new_stream_id());
        link.legs.insert(id, key);
        Leg::new(on, id, link.peer.is_none(), if funded { link.open_window() } else { 0 })
    }
}
