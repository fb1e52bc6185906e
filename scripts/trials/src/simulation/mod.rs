//! Two rooms of honest members do random things, and every answer is held against the model.

mod check;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use peer_link::memory::Faults;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use socket_switch::{
    Kind, Operation, Receive, Reply, Request, Send, Setting, SocketId, Token, Wait,
};
use vln_protocol::limits::{MAX_DATAGRAM, PEER_WINDOW};

use crate::model::{Connection, Datagram, pattern};
use crate::net::Net;

/// Each process of a member listens on a port of its own, for streams and datagrams.
const PORTS: [u16; 2] = [7000, 7001];

const SECOND: Duration = Duration::from_secs(1);

/// How much of everything a run came to, so that one which did nothing cannot pass unseen.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally(pub BTreeMap<&'static str, u64>);

/// # Panics
///
/// At the first broken promise, after printing the seed.
pub fn run(seed: u64, operations: u64, friends: u8) -> Tally {
    let mut world = World {
        net: Net::default(),
        rng: ChaCha8Rng::seed_from_u64(seed),
        seed,
        state: State::default(),
    };
    for size in [friends, 2] {
        let host = world.net.host(usize::from(size) + 1);
        world.state.seats.push(Seat { player: 0, member: host, processes: [None; 2] });
        (1..=size).for_each(|player| {
            world.state.seats.push(Seat { player, member: host, processes: [None; 2] })
        });
    }
    (0..world.state.seats.len()).for_each(|seat| world.arrive(seat));
    world.wait(2 * SECOND);
    world.count("members at the start", world.net.members[0].room.status().members.len());
    (0..operations).for_each(|_| world.act());
    world.wind_down();
    std::mem::take(&mut world.state.tally)
}

struct World {
    net: Net,
    rng: ChaCha8Rng,
    seed: u64,
    state: State,
}

#[derive(Default)]
struct State {
    seats: Vec<Seat>,
    sockets: Vec<Socket>,
    connections: Vec<Connection>,
    /// By room and source.
    dialled: BTreeMap<(usize, SocketAddrV4), usize>,
    datagrams: Vec<Datagram>,
    waiting: BTreeMap<Token, Waiter>,
    /// Members who are kicked, with how many datagrams there were by then; or are cut off for good.
    gone: BTreeMap<usize, Option<usize>>,
    exited: BTreeSet<usize>,
    tally: Tally,
}

#[derive(Clone, Copy)]
struct Seat {
    player: u8,
    member: usize,
    /// Each with its datagram socket.
    processes: [Option<(usize, SocketId)>; 2],
}

/// One end of a connection.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Socket {
    process: usize,
    id: SocketId,
    connection: usize,
    end: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Waiter {
    Accept(usize, SocketId),
    Datagram(usize, SocketId, u16),
    Connect(Socket),
    Send(Socket),
    Receive(Socket),
    Other,
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("Failed with seed {}, at {:?}.", self.seed, self.net.now);
        }
    }
}

impl World {
    fn act(&mut self) {
        let seat = self.rng.random_range(0..self.state.seats.len());
        let (slot, socket) =
            (self.rng.random_range(0..2), self.state.sockets.choose(&mut self.rng).copied());
        match (self.rng.random_range(0..10_000), socket) {
            (0..3000, Some(socket)) => self.send(socket),
            (3000..7000, Some(socket)) => self.receive(socket),
            (7000..7150, Some(socket)) => self.finish(socket),
            (7150..7400, Some(socket)) => self.close(socket),
            (7400..7600, _) => self.dial(seat, slot),
            (7600..8600, _) => self.send_datagram(seat, slot),
            (8600..8610, _) => self.restart(seat, slot),
            (8610..8616, _) => self.kick(seat),
            (8616..8640, _) => self.trouble(seat),
            (8640..8700, _) => self.arrive(seat),
            (8700..8710, _) => self.check_unread(seat),
            (8710..8713, _) => self.wait(5 * SECOND),
            _ => {
                let time = Duration::from_micros(self.rng.random_range(0..8000));
                self.wait(time);
            }
        }
        self.wait(Duration::ZERO);
        self.count("operations", 1);
    }

    /// Fills a seat that is empty, or whose member has gone.
    fn arrive(&mut self, at: usize) {
        let Seat { player, member, processes } = self.state.seats[at];
        let host = self.net.members[member].host;
        if player != 0 && (member == host || self.state.gone.contains_key(&member)) {
            let millis = |most| Duration::from_millis(self.rng.random_range(0..most));
            let [delay, jitter, credit_delay] = [60, 30, 20].map(millis);
            let faults = Faults {
                loss: *[0.0, 0.02, 0.1].choose(&mut self.rng).unwrap(),
                duplication: 0.05,
                bandwidth: self.rng.random_ratio(1, 4).then_some(2_000_000),
                split: self.rng.random_ratio(1, 8).then_some(3000),
                delay,
                jitter,
                credit_delay,
                ..Faults::default()
            };
            let Some(friend) = self.net.join(host, player, faults, self.rng.random()) else {
                return;
            };
            processes.into_iter().flatten().for_each(|(process, _)| self.exit(process));
            self.state.seats[at] = Seat { player, member: friend, processes: [None; 2] };
            self.count("joins", 1);
        }
        (0..2)
            .filter(|slot| self.state.seats[at].processes[*slot].is_none())
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|slot| self.start(at, slot));
    }

    fn start(&mut self, seat: usize, slot: usize) {
        let Some(process) = self.net.attach(self.state.seats[seat].member) else { return };
        let [Some(listener), Some(udp)] =
            [Kind::Tcp, Kind::Udp].map(|kind| self.bind(process, kind, PORTS[slot]))
        else {
            panic!("a process that has exited kept its port");
        };
        let now = |socket, operation| Request::On(socket, operation, Wait::Never);
        self.net.call(process, now(listener, Operation::Listen { backlog: 5 })).unwrap();
        self.net.call(process, now(udp, Operation::Set(Setting::Broadcast, 1))).unwrap();
        self.state.seats[seat].processes[slot] = Some((process, udp));
        self.await_more(Waiter::Accept(process, listener));
        self.await_more(Waiter::Datagram(process, udp, PORTS[slot]));
    }

    fn restart(&mut self, seat: usize, slot: usize) {
        self.state.seats[seat].processes[slot]
            .take()
            .into_iter()
            .for_each(|(process, _)| self.exit(process));
        self.start(seat, slot);
    }

    fn exit(&mut self, process: usize) {
        self.state.exited.insert(process);
        self.state.sockets.retain(|socket| socket.process != process);
        for connection in &mut self.state.connections {
            (0..2)
                .filter(|end| connection.processes[*end] == Some(process))
                .for_each(|end| connection.flows[end].is_finished = true);
        }
        self.net.exit(process);
        self.wait(Duration::ZERO);
        self.count("exits", 1);
    }

    fn kick(&mut self, seat: usize) {
        let member = self.state.seats[seat].member;
        let (host, name, now) =
            (self.net.members[member].host, self.net.members[member].name.clone(), self.net.now);
        if member == host || self.net.room(host).remove(now, &name, false).is_err() {
            return;
        }
        self.state.gone.insert(member, Some(self.state.datagrams.len()));
        for connection in &mut self.state.connections {
            let [caller, callee] = connection.processes.map(|process| {
                process.is_some_and(|process| self.net.processes[process].member == member)
            });
            if caller != callee && connection.processes[1].is_some() {
                connection
                    .flows
                    .iter_mut()
                    .for_each(|flow| _ = flow.cut_at.get_or_insert(flow.sent + flow.offered));
            }
        }
        self.count("kicks", 1);
    }

    /// An outage that must do no harm, one that is too long, or a new connection.
    fn trouble(&mut self, seat: usize) {
        let (member, now, kind) =
            (self.state.seats[seat].member, self.net.now, self.rng.random_range(0..8));
        let length = if kind == 0 {
            3600 * SECOND
        } else {
            SECOND.mul_f64(self.rng.random_range(0.0..30.0))
        };
        let is_quiet =
            |faults: &Faults| faults.outage.as_ref().is_none_or(|last| last.end + 3 * SECOND < now);
        let Some(line) = self.net.line(member).filter(|line| is_quiet(&line.faults)) else {
            return;
        };
        if kind > 2 {
            line.replace(now);
            return self.count("new connections", 1);
        }
        line.faults.outage = Some(now..now + length);
        if kind == 0 {
            self.state.gone.entry(member).or_default();
        }
        self.count("outages", 1);
    }

    fn dial(&mut self, seat: usize, slot: usize) {
        let Some((process, _)) = self.state.seats[seat].processes[slot] else { return };
        // A member who comes back would pick the same ports, and the model tells callers by theirs.
        let (destination, connection) = (self.somewhere(), self.state.connections.len());
        let port = 10_000 + (connection % 50_000) as u16;
        let Some(id) = self.bind(process, Kind::Tcp, port) else { return };
        let member = &self.net.members[self.net.processes[process].member];
        self.state
            .dialled
            .insert((member.host, SocketAddrV4::new(member.address, port)), connection);
        self.state.connections.push(Connection {
            number: connection,
            destination,
            processes: [Some(process), None],
            flows: Default::default(),
            is_abandoned: false,
        });
        let socket = Socket { process, id, connection, end: 0 };
        self.begin(
            Waiter::Connect(socket),
            process,
            id,
            Operation::Connect(destination),
            Wait::Forever,
        );
    }

    fn send(&mut self, socket: Socket) {
        let connection = &mut self.state.connections[socket.connection];
        if connection.flows[socket.end].offered == 0 && !connection.flows[socket.end].is_finished {
            let (len, wait) = (
                size(&mut self.rng, 400_000),
                *[Wait::Never, Wait::Forever].choose(&mut self.rng).unwrap(),
            );
            let send = Send { bytes: connection.offer(socket.end, len).into(), ..Send::default() };
            self.begin(
                Waiter::Send(socket),
                socket.process,
                socket.id,
                Operation::Send(send),
                wait,
            );
        }
    }

    fn receive(&mut self, socket: Socket) {
        if !self.state.waiting.values().any(|waiter| *waiter == Waiter::Receive(socket)) {
            let receive = Receive { max: size(&mut self.rng, 400_000), ..Receive::default() };
            self.begin(
                Waiter::Receive(socket),
                socket.process,
                socket.id,
                Operation::Receive(receive),
                Wait::Forever,
            );
        }
    }

    fn finish(&mut self, socket: Socket) {
        let flow = &mut self.state.connections[socket.connection].flows[socket.end];
        if flow.offered == 0 && !std::mem::replace(&mut flow.is_finished, true) {
            self.begin(
                Waiter::Other,
                socket.process,
                socket.id,
                Operation::Shutdown { receive: false, send: true },
                Wait::Never,
            );
        }
    }

    fn close(&mut self, socket: Socket) {
        let connection = &mut self.state.connections[socket.connection];
        connection.is_abandoned |=
            !connection.flows[1 - socket.end].has_ended || connection.flows[socket.end].offered > 0;
        connection.flows[socket.end].is_finished = true;
        self.state.sockets.retain(|other| *other != socket);
        self.begin(Waiter::Other, socket.process, socket.id, Operation::Close, Wait::Never);
    }

    fn send_datagram(&mut self, seat: usize, slot: usize) {
        let Seat { member, processes, .. } = self.state.seats[seat];
        let Some((process, udp)) = processes[slot] else { return };
        let (number, len, mut destination) =
            (self.state.datagrams.len(), size(&mut self.rng, MAX_DATAGRAM - 4), self.somewhere());
        if self.rng.random_ratio(1, self.state.seats.len() as u32) {
            destination.set_ip(Ipv4Addr::BROADCAST);
        }
        let source = SocketAddrV4::new(self.net.members[member].address, PORTS[slot]);
        self.state.datagrams.push(Datagram {
            member,
            source,
            destination,
            len,
            heard_by: Default::default(),
        });
        let bytes = [&(number as u32).to_le_bytes()[..], &pattern(number, 0, len)].concat().into();
        self.begin(
            Waiter::Other,
            process,
            udp,
            Operation::Send(Send { bytes, to: Some(destination), ..Send::default() }),
            Wait::Never,
        );
    }

    /// What a friend's sockets hold from other members all came over one link.
    fn check_unread(&mut self, seat: usize) {
        let (Seat { player, member, .. }, mut unread) = (self.state.seats[seat], 0);
        for socket in self.state.sockets.clone() {
            if self.net.processes[socket.process].member == member
                && let Ok(Reply::Description(found)) = self
                    .net
                    .call(socket.process, Request::On(socket.id, Operation::Describe, Wait::Never))
                && found
                    .remote
                    .is_some_and(|remote| *remote.ip() != self.net.members[member].address)
            {
                unread += found.available;
            }
        }
        assert!(player == 0 || unread <= PEER_WINDOW as usize, "{unread} bytes lie unread");
    }

    /// Every stream that nothing has harmed must now come to its proper end, and then nothing be left.
    fn wind_down(&mut self) {
        for _ in 0..3000 {
            for socket in self.state.sockets.clone() {
                self.finish(socket);
                if self.state.connections[socket.connection].flows[1 - socket.end].has_ended {
                    if self.state.connections[socket.connection].flows[socket.end].offered == 0 {
                        self.close(socket);
                    }
                } else {
                    self.receive(socket);
                }
            }
            self.wait(SECOND / 10);
            if self
                .state
                .waiting
                .values()
                .all(|waiter| matches!(waiter, Waiter::Accept(..) | Waiter::Datagram(..)))
                && self.state.sockets.is_empty()
            {
                break;
            }
        }
        assert!(
            self.state.sockets.is_empty(),
            "connection {} never ends",
            self.state.sockets[0].connection
        );
        let unharmed: Vec<_> = self
            .state
            .connections
            .iter()
            .filter(|connection| !self.is_harmed(connection))
            .collect();
        assert!(
            unharmed.iter().flat_map(|connection| &connection.flows).all(|flow| flow.has_ended)
        );
        self.count("whole connections", unharmed.len());
        self.state
            .seats
            .clone()
            .iter()
            .flat_map(|seat| seat.processes)
            .flatten()
            .for_each(|(process, _)| self.exit(process));
        self.wait(40 * SECOND);
        assert!(self.state.waiting.is_empty(), "a call was left waiting");
        for details in self.net.members.iter().map(|member| member.room.details()) {
            assert!(
                details.processes.is_empty()
                    && details.links.iter().all(|link| link.buffered_bytes == 0),
                "{details:?}"
            );
        }
    }

    fn wait(&mut self, time: Duration) {
        self.net.run_for(time);
        while let Some((token, answer)) = self.net.answers.pop_front() {
            let waiter = self.state.waiting.remove(&token).expect("a call was answered twice");
            self.check(waiter, answer);
            self.net.settle();
        }
    }

    fn bind(&mut self, process: usize, kind: Kind, port: u16) -> Option<SocketId> {
        let socket = self.net.call(process, Request::Open(kind)).ok()?.try_into().ok()?;
        let bind = Operation::Bind(SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, port));
        self.net.call(process, Request::On(socket, bind, Wait::Never)).ok().map(|_| socket)
    }

    fn await_more(&mut self, waiter: Waiter) {
        let receive = Operation::Receive(Receive { max: MAX_DATAGRAM, ..Receive::default() });
        match waiter {
            Waiter::Accept(process, id) => {
                self.begin(waiter, process, id, Operation::Accept, Wait::Forever)
            }
            Waiter::Datagram(process, id, _) => {
                self.begin(waiter, process, id, receive, Wait::Forever)
            }
            _ => {}
        }
    }

    fn begin(
        &mut self,
        waiter: Waiter,
        process: usize,
        socket: SocketId,
        operation: Operation,
        wait: Wait,
    ) {
        self.state
            .waiting
            .insert(self.net.submit(process, Request::On(socket, operation, wait)), waiter);
    }

    fn somewhere(&mut self) -> SocketAddrV4 {
        let member = self.state.seats.choose(&mut self.rng).unwrap().member;
        SocketAddrV4::new(self.net.members[member].address, *PORTS.choose(&mut self.rng).unwrap())
    }

    fn count(&mut self, what: &'static str, more: usize) {
        *self.state.tally.0.entry(what).or_default() += more as u64;
    }
}

/// Every order of magnitude is as likely.
fn size(rng: &mut ChaCha8Rng, most: usize) -> usize {
    (most as f64).powf(rng.random()) as usize
}
