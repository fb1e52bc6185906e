//! Real routers, links and socket tables, wired together on virtual time.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::Ipv4Addr;
use std::time::Duration;

use lan_room::{Notice, Output, Room, Rules};
use peer_link::memory::{End, Faults, MemoryLink};
use socket_switch::{Answer, Event, Request, Switch, Token};
use vln_protocol::local::Adapter;
use vln_protocol::{
    Ending, Frame, LinkId, Name, PlayerId, RoomId, Seat, Subnet, Terms, ToWire, WireEvent,
};

#[derive(Default)]
pub(crate) struct Net {
    pub(crate) now: Duration,
    pub(crate) members: Vec<Member>,
    pub(crate) processes: Vec<Process>,
    pub(crate) answers: VecDeque<(Token, Answer)>,
    /// What routers have sent on the links that the caller plays.
    pub(crate) to_puppets: VecDeque<Frame>,
    stirred: BTreeSet<Part>,
    timers: BTreeSet<(Duration, Part)>,
    tokens: u64,
}

pub(crate) struct Member {
    pub(crate) room: Room,
    pub(crate) address: Ipv4Addr,
    pub(crate) name: Name,
    pub(crate) host: usize,
    /// A friend's link, with its name at the host and here.
    pub(crate) line: Option<(MemoryLink, [LinkId; 2])>,
    far_ends: BTreeMap<LinkId, FarEnd>,
}

pub(crate) struct Process {
    pub(crate) member: usize,
    switch: Switch,
    link: LinkId,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Room(usize),
    Line(usize),
    Process(usize),
}

#[derive(Clone, Copy)]
enum FarEnd {
    Line(usize, End),
    Process(usize),
}

impl Net {
    pub(crate) fn host(&mut self, capacity: usize) -> usize {
        let name: Name = "Host".parse().unwrap();
        let room = Room::host(name.clone(), Rules { capacity, ..Rules::default() });
        self.add(room, Subnet::ROOM.host(), name, self.members.len())
    }

    /// A friend who is linked to nothing that is real.
    pub(crate) fn stray_friend(&mut self) -> (usize, LinkId) {
        let (address, name) = (Ipv4Addr::new(10, 77, 0, 3), "Friend".parse::<Name>().unwrap());
        let (room, link) = Room::join(Subnet::ROOM, address, name.clone());
        (self.add(room, address, name, self.members.len()), link)
    }

    pub(crate) fn join(
        &mut self,
        host: usize,
        player: u8,
        faults: Faults,
        seed: u64,
    ) -> Option<usize> {
        let (player, name) = (PlayerId([player; 16]), format!("p{player}").parse().unwrap());
        let admission = self.members[host].room.admit(self.now, player, name).ok()?;
        let (room, link) = Room::join(Subnet::ROOM, admission.address, admission.name.clone());
        let local = Seat { player: PlayerId([0; 16]), address: Subnet::ROOM.host() };
        let terms = Terms {
            room: RoomId([host as u8; 16]),
            epoch: admission.epoch,
            local,
            remote: Seat { player, address: admission.address },
        };
        let friend = self.add(room, admission.address, admission.name, host);
        self.members[friend].line =
            Some((MemoryLink::new(self.now, terms, faults, seed), [admission.link, link]));
        self.members[friend].far_ends.insert(link, FarEnd::Line(friend, End::Far));
        self.members[host].far_ends.insert(admission.link, FarEnd::Line(friend, End::Near));
        self.stirred.extend([Part::Room(host), Part::Line(friend)]);
        Some(friend)
    }

    pub(crate) fn attach(&mut self, member: usize) -> Option<usize> {
        let (link, adapter): (_, Adapter) = self.room(member).attach_process()?;
        self.members[member].far_ends.insert(link, FarEnd::Process(self.processes.len()));
        self.processes.push(Process { member, switch: Switch::new(adapter), link });
        Some(self.processes.len() - 1)
    }

    pub(crate) fn exit(&mut self, process: usize) {
        self.processes[process].switch.exit(self.now);
        self.drain(Part::Process(process));
        let Process { member, link, .. } = self.processes[process];
        self.tell(member, link, WireEvent::Closed(Ending::Lost));
    }

    /// The answer comes in [`answers`](Self::answers).
    pub(crate) fn submit(&mut self, process: usize, request: Request) -> Token {
        self.tokens += 1;
        let token = Token(self.tokens);
        self.answers.extend(
            self.processes[process]
                .switch
                .submit(self.now, token, request)
                .map(|answer| (token, answer)),
        );
        self.stirred.insert(Part::Process(process));
        token
    }

    /// For a request that waits for nothing but the router.
    pub(crate) fn call(&mut self, process: usize, request: Request) -> Answer {
        let token = self.submit(process, request);
        self.settle();
        let at = self.answers.iter().position(|(answered, _)| *answered == token);
        self.answers.remove(at.expect("a call that needs no network was left waiting")).unwrap().1
    }

    pub(crate) fn room(&mut self, member: usize) -> &mut Room {
        self.stirred.insert(Part::Room(member));
        &mut self.members[member].room
    }

    pub(crate) fn line(&mut self, friend: usize) -> Option<&mut MemoryLink> {
        self.stirred.insert(Part::Line(friend));
        self.members[friend].line.as_mut().map(|(line, _)| line)
    }

    pub(crate) fn tell(&mut self, member: usize, link: LinkId, event: WireEvent) {
        let now = self.now;
        self.room(member).handle(now, link, event);
    }

    pub(crate) fn run_for(&mut self, time: Duration) {
        let end = self.now + time;
        self.settle();
        while let Some((at, part)) = self.timers.first().copied().filter(|(at, _)| *at <= end) {
            self.timers.pop_first();
            self.now = self.now.max(at);
            if self.deadline(part).is_some_and(|deadline| deadline <= self.now) {
                match part {
                    Part::Room(member) => self.members[member].room.handle_timeout(self.now),
                    Part::Line(friend) => self.members[friend]
                        .line
                        .iter_mut()
                        .for_each(|(line, _)| line.handle_timeout(self.now)),
                    Part::Process(process) => {
                        self.processes[process].switch.handle_timeout(self.now)
                    }
                }
                assert!(
                    self.deadline(part).is_none_or(|next| next > self.now),
                    "a timer would spin"
                );
                self.stirred.insert(part);
                self.settle();
            }
        }
        self.now = end;
    }

    /// Moves all that can move without time passing.
    pub(crate) fn settle(&mut self) {
        for _ in 0..1_000_000 {
            let Some(part) = self.stirred.pop_first() else { return };
            self.drain(part);
            self.timers.extend(self.deadline(part).map(|at| (at, part)));
        }
        panic!("frames go round for ever");
    }

    fn add(&mut self, room: Room, address: Ipv4Addr, name: Name, host: usize) -> usize {
        self.members.push(Member {
            room,
            address,
            name,
            host,
            line: None,
            far_ends: BTreeMap::new(),
        });
        self.members.len() - 1
    }

    fn deadline(&self, part: Part) -> Option<Duration> {
        match part {
            Part::Room(member) => self.members[member].room.poll_timeout(),
            Part::Line(friend) => self.members[friend].line.as_ref()?.0.poll_timeout(),
            Part::Process(process) => self.processes[process].switch.poll_timeout(),
        }
    }

    fn drain(&mut self, part: Part) {
        match part {
            Part::Room(member) => {
                while let Some(output) = self.members[member].room.poll_output() {
                    match output {
                        Output::Send(link, frame) => {
                            self.deliver(member, link, ToWire::Send(frame))
                        }
                        Output::Close(link, reason) => {
                            self.deliver(member, link, ToWire::Close(reason))
                        }
                        Output::Notice(Notice::Ended(Ending::Fault(fault))) => panic!("{fault}"),
                        Output::Notice(_) => {}
                    }
                }
            }
            Part::Line(friend) => {
                while let Some((line, links)) = &mut self.members[friend].line
                    && let Some((end, event)) = line.poll_event()
                {
                    assert!(
                        !matches!(event, WireEvent::Closed(Ending::Fault(_))),
                        "an honest link failed: {event:?}"
                    );
                    let link = links[end as usize];
                    self.tell(
                        if end == End::Near { self.members[friend].host } else { friend },
                        link,
                        event,
                    );
                }
            }
            Part::Process(process) => {
                while let Some(frame) = self.processes[process].switch.poll_frame() {
                    let Process { member, link, .. } = self.processes[process];
                    self.tell(member, link, WireEvent::Frame(frame));
                }
                while let Some(event) = self.processes[process].switch.poll_event() {
                    if let Event::Completed(token, answer) = event {
                        self.answers.push_back((token, answer));
                    }
                }
            }
        }
    }

    fn deliver(&mut self, member: usize, link: LinkId, message: ToWire) {
        let (now, far_end) = (self.now, self.members[member].far_ends.get(&link).copied());
        assert!(
            far_end.is_none() || message != ToWire::Close(vln_protocol::Goodbye::Violation),
            "an honest party was punished"
        );
        match (far_end, message) {
            (Some(FarEnd::Line(friend, end)), message) => {
                self.line(friend).into_iter().for_each(|line| line.send(now, end, message.clone()))
            }
            (Some(FarEnd::Process(process)), message) => {
                self.stirred.insert(Part::Process(process));
                let ToWire::Send(frame) = message else {
                    return self.processes[process].switch.handle_detached(now);
                };
                self.tell(member, link, WireEvent::Drained(frame.weight()));
                self.processes[process].switch.handle_frame(now, frame);
            }
            (None, ToWire::Send(frame)) => {
                self.tell(member, link, WireEvent::Drained(frame.weight()));
                self.to_puppets.push_back(frame);
            }
            (None, ToWire::Close(_)) => {}
        }
    }
}
