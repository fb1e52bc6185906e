//! The router's state, its inputs and its life from start to close.

use std::collections::{BTreeMap, VecDeque};
use std::net::Ipv4Addr;
use std::time::Duration;

use vln_protocol::local::Adapter;
use vln_protocol::{
    Card, Ending, Frame, Goodbye, LinkId, Member, Name, PlayerId, StreamFrame, Subnet, WireEvent,
};

use crate::activity::Recent;
use crate::admission::Seats;
use crate::link::Link;
use crate::lobby::Lobby;
use crate::ports::Ports;
use crate::rates::Rates;
use crate::roster::{Roster, host_label};
use crate::stream::Stream;
use crate::{Notice, Output, Rules, Violation};

pub const MAX_PROCESSES: usize = 64;

/// How long a closing room goes on delivering what games have already sent.
const LINGER: Duration = Duration::from_secs(2);

/// One member's router. Drain [`poll_output`](Self::poll_output) after each call.
pub struct Room {
    pub(crate) role: Role,
    pub(crate) rules: Rules,
    pub(crate) lobby: Lobby,
    pub(crate) address: Ipv4Addr,
    pub(crate) links: BTreeMap<LinkId, Link>,
    pub(crate) peers: BTreeMap<Ipv4Addr, LinkId>,
    pub(crate) streams: BTreeMap<u64, Stream>,
    pub(crate) ports: Ports,
    pub(crate) own_rates: Rates,
    /// The process that has every port which no other has.
    pub(crate) gateway: Option<LinkId>,
    pub(crate) roster: Roster,
    pub(crate) seats: Seats,
    /// Oldest first.
    pub(crate) bans: Vec<(PlayerId, Name)>,
    pub(crate) recent: Recent,
    pub(crate) card: Card,
    pub(crate) outputs: VecDeque<Output>,
    pub(crate) closing: Option<Closing>,
    /// Roster changes wait until then, so that a busy member cannot flood the others.
    pub(crate) next_announcement: Duration,
    pub(crate) last_complaint: Option<(Duration, Notice)>,
    pub(crate) last_stream: u64,
    last_link: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Host,
    /// Reaches everyone through the host.
    Friend {
        was_connected: bool,
    },
    /// On a network with no host, where links are between pairs and nothing is forwarded.
    Equal,
}

#[derive(Clone, Copy)]
pub(crate) struct Closing {
    pub(crate) ending: Ending,
    /// `None` once the room has ended.
    deadline: Option<Duration>,
}

impl Room {
    pub fn host(name: Name, rules: Rules) -> Self {
        tracing::info!(event = "room.created", subnet = %rules.subnet, capacity = rules.capacity);
        Self::new(Role::Host, rules.subnet.host(), name, rules)
    }

    /// A friend's router, and its link to the host.
    pub fn join(subnet: Subnet, address: Ipv4Addr, name: Name) -> (Self, LinkId) {
        let mut room = Self::new(
            Role::Friend { was_connected: false },
            address,
            name,
            Rules { subnet, ..Rules::default() },
        );
        let link = room.add_link(Link::to_peer(subnet.host(), true));
        (room, link)
    }

    /// A member of an open network, at an address that it has claimed.
    pub fn open(address: Ipv4Addr, name: Name) -> Self {
        Self::new(
            Role::Equal,
            address,
            name,
            Rules { subnet: Subnet::OPEN, approval: true, capacity: 64, ..Rules::default() },
        )
    }

    /// Gives a friend a new link to the host, in place of any that it has.
    pub fn reconnect(&mut self, now: Duration) -> Option<LinkId> {
        let host = self.rules.subnet.host();
        if let Some(&old) = self.peers.get(&host) {
            self.outputs.push_back(Output::Close(old, Goodbye::Replaced));
            self.drop_link(now, old, Ending::Lost);
        }
        (self.is_friend() && self.closing.is_none())
            .then(|| self.add_link(Link::to_peer(host, true)))
    }

    /// Whether a peer or a process already knows this member by its address.
    pub fn is_settled(&self) -> bool {
        !self.links.is_empty()
    }

    /// Takes another address on an open network, unless the member is settled.
    pub fn move_to(&mut self, address: Ipv4Addr) -> bool {
        let free_to_move = self.role == Role::Equal && !self.is_settled();
        if free_to_move {
            (self.roster, self.address) = (Roster::new(address, self.own().name.clone()), address);
        }
        free_to_move
    }

    fn new(role: Role, address: Ipv4Addr, name: Name, rules: Rules) -> Self {
        Self {
            role,
            lobby: Lobby::default(),
            rules,
            address,
            links: BTreeMap::new(),
            peers: BTreeMap::new(),
            streams: BTreeMap::new(),
            ports: Ports::default(),
            own_rates: Rates::default(),
            gateway: None,
            roster: Roster::new(address, name),
            seats: Seats::default(),
            bans: Vec::new(),
            recent: Recent::default(),
            card: Card::default(),
            outputs: VecDeque::new(),
            closing: None,
            next_announcement: Duration::ZERO,
            last_complaint: None,
            last_stream: 0,
            last_link: 0,
        }
    }

    /// A link for one more process, unless there are [`MAX_PROCESSES`] or the room is closing.
    pub fn attach_process(&mut self) -> Option<(LinkId, Adapter)> {
        if self.closing.is_some() || self.process_count() >= MAX_PROCESSES {
            return None;
        }
        let host_name = host_label(self.own());
        let adapter = Adapter { address: self.address, subnet: self.rules.subnet, host_name };
        let link = self.add_link(Link::to_process());
        self.refresh_own_entry();
        Some((link, adapter))
    }

    /// Like [`attach_process`](Self::attach_process), for an emulator that never says which ports it
    /// uses. It may send from any, and gets what no other process has bound. There is only one.
    pub fn attach_gateway(&mut self) -> Option<(LinkId, Adapter)> {
        let (link, adapter) = self.gateway.is_none().then(|| self.attach_process())??;
        self.gateway = Some(link);
        self.ports.skip_ahead();
        Some((link, adapter))
    }

    pub fn has_link(&self, link: LinkId) -> bool {
        self.links.contains_key(&link)
    }

    pub fn handle(&mut self, now: Duration, link: LinkId, event: WireEvent) {
        let Some(state) = self.links.get_mut(&link) else { return };
        match event {
            WireEvent::Frame(frame) => {
                if let Err(violation) = self.handle_frame(now, link, frame) {
                    self.punish(now, link, violation);
                }
            }
            WireEvent::Drained(bytes) => {
                state.in_flight = state.in_flight.saturating_sub(bytes);
                self.serve(link);
            }
            WireEvent::Window(bytes) => {
                state.window = Some(bytes);
                self.serve(link);
            }
            WireEvent::Established(agreement) => self.handle_established(link, agreement),
            WireEvent::Healthy { route, rtt } => self.handle_healthy(link, route, rtt),
            WireEvent::Loss(loss) => state.peer.iter_mut().for_each(|peer| peer.loss = loss),
            WireEvent::Stalled => self.handle_stalled(link),
            WireEvent::Closed(ending) => self.drop_link(now, link, ending),
        }
        self.settle(now);
    }

    /// Leaves the room, which for the host closes it. [`Notice::Ended`] follows.
    pub fn leave(&mut self, now: Duration) {
        self.end(now, Ending::Goodbye(self.farewell()));
    }

    /// Like [`leave`](Self::leave), with the ending given.
    pub fn end(&mut self, now: Duration, ending: Ending) {
        self.begin_closing(now, ending);
        self.settle(now);
    }

    pub fn poll_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    /// When [`handle_timeout`](Self::handle_timeout) is next due.
    pub fn poll_timeout(&self) -> Option<Duration> {
        if let Some(closing) = self.closing {
            return closing.deadline;
        }
        let announcement = (!self.roster.changed.is_empty()).then_some(self.next_announcement);
        announcement
            .into_iter()
            .chain(self.recent.next_expiry())
            .chain(self.lobby.next_expiry())
            .min()
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        self.recent.expire(now);
        self.lobby.expire(now);
        self.refresh_own_entry();
        self.settle(now);
    }

    pub(crate) fn is_host(&self) -> bool {
        self.role == Role::Host
    }

    pub(crate) fn is_friend(&self) -> bool {
        matches!(self.role, Role::Friend { .. })
    }

    /// The peer through which `member` is reached.
    pub(crate) fn via(&self, member: Ipv4Addr) -> Ipv4Addr {
        if self.is_friend() { self.rules.subnet.host() } else { member }
    }

    pub(crate) fn own(&self) -> &Member {
        &self.roster.members[&self.address]
    }

    pub(crate) fn process_count(&self) -> usize {
        self.links.len() - self.peers.len()
    }

    pub(crate) fn send(&mut self, link: LinkId, frame: Frame) {
        self.outputs.push_back(Output::Send(link, frame));
    }

    pub(crate) fn notify(&mut self, notice: Notice) {
        self.outputs.push_back(Output::Notice(notice));
    }

    pub(crate) fn add_link(&mut self, link: Link) -> LinkId {
        self.last_link += 1;
        let id = LinkId(self.last_link);
        self.peers.extend(link.peer.as_ref().map(|peer| (peer.address, id)));
        self.links.insert(id, link);
        id
    }

    pub(crate) fn drop_link(&mut self, now: Duration, id: LinkId, ending: Ending) {
        let Some(link) = self.links.remove(&id) else { return };
        link.legs.into_values().for_each(|leg| self.sever(leg));
        match link.peer {
            Some(peer) => self.handle_peer_gone(now, peer.address, ending),
            None => {
                self.gateway.take_if(|gateway| *gateway == id);
                for socket in self.ports.sockets_of(id).collect::<Vec<_>>() {
                    self.ports.release(now, id, socket);
                }
                self.refresh_own_entry();
            }
        }
    }

    pub(crate) fn begin_closing(&mut self, now: Duration, ending: Ending) {
        if self.closing.is_none() {
            self.closing = Some(Closing { ending, deadline: Some(now + LINGER) });
            self.abort_streams();
        }
    }

    /// Does what is due after any input.
    pub(crate) fn settle(&mut self, now: Duration) {
        let Some(Closing { ending, deadline }) = self.closing else { return self.announce(now) };
        let Some(deadline) = deadline else { return };
        if now < deadline && !self.streams.values().all(Stream::is_flushed) {
            return;
        }
        self.closing = Some(Closing { ending, deadline: None });
        let reason = self.farewell();
        let links = std::mem::take(&mut self.links).into_keys();
        self.outputs.extend(links.map(|link| Output::Close(link, reason)));
        self.peers.clear();
        self.streams.clear();
        tracing::info!(event = "room.closed", ?ending);
        self.notify(Notice::Ended(ending));
    }

    fn farewell(&self) -> Goodbye {
        if self.is_host() { Goodbye::RoomClosed } else { Goodbye::Left }
    }

    fn handle_frame(&mut self, now: Duration, link: LinkId, frame: Frame) -> Result<(), Violation> {
        if self.closing.is_some() && !matches!(frame, Frame::Stream(_, StreamFrame::Window { .. }))
        {
            return Ok(());
        }
        let peer = self.links[&link].peer.as_ref().map(|peer| (peer.address, peer.established));
        match (frame, peer) {
            (_, Some((_, false))) => Err(Violation::UnexpectedFrame),
            (Frame::Stream(id, StreamFrame::Open(open)), _) => {
                self.handle_open(now, link, id, open)
            }
            (Frame::Stream(id, frame), _) => self.handle_stream_frame(now, link, id, frame),
            (Frame::Datagram(datagram), _) => self.handle_datagram(now, link, datagram),
            (Frame::Member(member), Some((from, _))) => self.handle_member(from, member),
            (Frame::Control(control), None) => self.handle_control(now, link, control),
            _ => Err(Violation::UnexpectedFrame),
        }
    }

    fn punish(&mut self, now: Duration, link: LinkId, violation: Violation) {
        tracing::warn!(event = "link.violation", link = link.0, ?violation);
        let address = self.links[&link].peer.as_ref().map(|peer| peer.address);
        if let Some(member) = address.and_then(|address| self.roster.members.get(&address)) {
            self.notify(Notice::Dropped { name: member.name.clone(), violation });
        }
        self.close_link(now, link, Goodbye::Violation);
    }
}
