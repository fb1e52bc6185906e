//! Real processes and routers over in-memory links, on virtual time.
//!
//! The client is on one friend and the server on another, so every byte crosses the host.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use lan_room::{Output, Room, Rules};
use peer_link::memory::{Cut, End, Faults, MemoryLink};
use vln_protocol::{Ending, LinkId, PlayerId, RoomId, Seat, Subnet, Terms, ToWire, WireEvent};
use winsock_abi::{
    Call, Config, Effect, FlatMemory, Function, Library, Outcome, Process, Width, WsaError,
};

const CLIENT: usize = 1;
const SERVER: usize = 2;
const SERVER_ADDRESS: [u8; 16] = [2, 0, 0, 80, 10, 77, 0, 3, 0, 0, 0, 0, 0, 0, 0, 0];
const SECOND: Duration = Duration::from_secs(1);

struct Friend {
    room: Room,
    link: MemoryLink,
    /// The link's name at the host, and here.
    ids: [LinkId; 2],
    process: Process,
    process_link: LinkId,
    memory: FlatMemory,
    parked: BTreeMap<u64, Call>,
    finished: VecDeque<(u64, Result<u64, WsaError>)>,
}

struct World {
    now: Duration,
    host: Room,
    friends: [Friend; 2],
}

impl World {
    fn new(faults: &Faults, seed: u64) -> Self {
        let (now, name) = (Duration::ZERO, || "player".parse().unwrap());
        let mut host = Room::host(name(), Rules::default());
        let friends = [CLIENT, SERVER].map(|who| {
            let player = PlayerId([who as u8; 16]);
            let admission = host.admit(now, player, name()).unwrap();
            let (mut room, id) = Room::join(Subnet::ROOM, admission.address, admission.name);
            let local = Seat { player: PlayerId([0; 16]), address: Subnet::ROOM.host() };
            let terms = Terms {
                room: RoomId([0; 16]),
                epoch: 0,
                local,
                remote: Seat { player, address: admission.address },
            };
            let (process_link, adapter) = room.attach_process().unwrap();
            let faults = Faults { cut: faults.cut.filter(|_| who == CLIENT), ..faults.clone() };
            Friend {
                room,
                link: MemoryLink::new(now, terms, faults, seed * 2 + who as u64),
                ids: [admission.link, id],
                process: Process::new(Config::new(adapter, Width::Bits32)),
                process_link,
                memory: FlatMemory::default(),
                parked: BTreeMap::new(),
                finished: VecDeque::new(),
            }
        });
        let mut world = Self { now, host, friends };
        while world.now < SECOND {
            world.step();
        }
        world
    }

    /// Returns the client's socket, the server's, and the listener.
    fn connect(&mut self) -> [u64; 3] {
        let [client, listener] = [CLIENT, SERVER].map(|who| {
            let data = self.put(who, &[0; 400]);
            self.call(who, "WSAStartup", &[0x0101, data]).unwrap();
            self.call(who, "socket", &[2, 1, 0]).unwrap()
        });
        let [to, at] = [CLIENT, SERVER].map(|who| self.put(who, &SERVER_ADDRESS));
        self.call(SERVER, "bind", &[listener, at, 16]).unwrap();
        self.call(SERVER, "listen", &[listener, 1]).unwrap();
        self.call(CLIENT, "connect", &[client, to, 16]).unwrap();
        [client, self.call(SERVER, "accept", &[listener]).unwrap(), listener]
    }

    fn put(&mut self, who: usize, bytes: &[u8]) -> u64 {
        self.friends[who - 1].memory.put(bytes)
    }

    fn begin(&mut self, who: usize, thread: u64, name: &str, args: &[u64]) {
        let function = Function::by_name(Library::Wsock32, name).unwrap();
        self.friends[who - 1].attempt(self.now, Call::new(thread, function, args));
    }

    fn finish(&mut self, who: usize, thread: u64) -> Result<u64, WsaError> {
        loop {
            let finished = &mut self.friends[who - 1].finished;
            if let Some(at) = finished.iter().position(|(done, _)| *done == thread) {
                return finished.remove(at).unwrap().1;
            }
            self.step();
        }
    }

    fn call(&mut self, who: usize, name: &str, args: &[u64]) -> Result<u64, WsaError> {
        self.begin(who, 1, name, args);
        self.finish(who, 1)
    }

    /// Everything that the server can read, and how the stream ended.
    fn read_to_end(&mut self, socket: u64) -> (Vec<u8>, Result<u64, WsaError>) {
        let (buffer, mut all) = (self.put(SERVER, &[0; 7001]), Vec::new());
        loop {
            match self.call(SERVER, "recv", &[socket, buffer, 1 + all.len() as u64 % 7001]) {
                Ok(len @ 1..) => {
                    all.extend(self.friends[1].memory.get(buffer, len as usize).unwrap())
                }
                ending => return (all, ending),
            }
        }
    }

    /// Moves whatever can move; if nothing can, jumps to the next deadline.
    fn step(&mut self) {
        let mut moved = false;
        while let Some(output) = self.host.poll_output() {
            moved = true;
            if let Some((id, message)) = wire_message(output) {
                let friend = self.friends.iter_mut().find(|friend| friend.ids[0] == id).unwrap();
                friend.link.send(self.now, End::Near, message);
            }
        }
        for friend in &mut self.friends {
            moved |= friend.step(self.now, &mut self.host);
        }
        if moved {
            return;
        }
        let timers = self
            .friends
            .iter()
            .flat_map(|f| [f.link.poll_timeout(), f.room.poll_timeout(), f.process.poll_timeout()]);
        self.now = timers.chain([self.host.poll_timeout()]).flatten().min().unwrap().max(self.now);
        assert!(self.now < 600 * SECOND, "nothing more will happen");
        self.host.handle_timeout(self.now);
        for friend in &mut self.friends {
            friend.link.handle_timeout(self.now);
            friend.room.handle_timeout(self.now);
            friend.process.handle_timeout(self.now, &mut friend.memory);
        }
    }
}

impl Friend {
    fn attempt(&mut self, now: Duration, call: Call) {
        match self.process.call(now, &mut self.memory, &call) {
            Outcome::Returned { last_error: Some(error @ 1..), .. } => {
                self.finished.push_back((call.thread, Err(WsaError(error))))
            }
            Outcome::Returned { value, .. } => self.finished.push_back((call.thread, Ok(value))),
            _ => drop(self.parked.insert(call.thread, call)),
        }
    }

    fn step(&mut self, now: Duration, host: &mut Room) -> bool {
        if let Some(frame) = self.process.poll_frame() {
            self.room.handle(now, self.process_link, WireEvent::Frame(frame));
        } else if let Some(Effect::Wake { thread, .. }) = self.process.poll_effect() {
            let call = self.parked.remove(&thread).unwrap();
            self.attempt(now, call);
        } else if let Some(output) = self.room.poll_output() {
            match wire_message(output) {
                Some((id, message)) if id == self.ids[1] => self.link.send(now, End::Far, message),
                Some((id, ToWire::Send(frame))) => {
                    self.room.handle(now, id, WireEvent::Drained(frame.weight()));
                    self.process.handle_frame(now, &mut self.memory, frame);
                }
                Some((_, ToWire::Close(_))) => self.process.handle_detached(now, &mut self.memory),
                None => {}
            }
        } else {
            match self.link.poll_event() {
                Some((End::Near, event)) => host.handle(now, self.ids[0], event),
                Some((End::Far, event)) => self.room.handle(now, self.ids[1], event),
                None => return false,
            }
        }
        true
    }
}

fn wire_message(output: Output) -> Option<(LinkId, ToWire)> {
    match output {
        Output::Send(link, frame) => Some((link, ToWire::Send(frame))),
        Output::Close(link, reason) => Some((link, ToWire::Close(reason))),
        Output::Notice(notice) => {
            assert!(!matches!(notice, lan_room::Notice::Dropped { .. }), "{notice:?}");
            None
        }
    }
}

fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|at| (at % 251) as u8 ^ (at >> 8) as u8).collect()
}

/// Sends `len` bytes and half-closes, while the server reads.
fn transfer(faults: &Faults, seed: u64, len: usize) -> (World, Vec<u8>, Result<u64, WsaError>) {
    let mut world = World::new(faults, seed);
    let [client, server, _] = world.connect();
    let bytes = world.put(CLIENT, &pattern(len));
    // The launcher holds a whole window, so this returns before the server has read a byte.
    assert_eq!(world.call(CLIENT, "send", &[client, bytes, len as u64]), Ok(len as u64));
    world.call(CLIENT, "shutdown", &[client, 1]).unwrap();
    let (received, ending) = world.read_to_end(server);
    (world, received, ending)
}

#[test]
fn no_fault_short_of_a_cut_changes_a_stream() {
    let millis = Duration::from_millis;
    let slow = Faults { delay: millis(20), jitter: millis(30), ..Faults::default() };
    for (faults, len) in [
        (Faults { split: Some(1), ..Faults::default() }, 5_000),
        (Faults { split: Some(700), loss: 0.05, ..slow.clone() }, 250_000),
        (Faults { credit_delay: millis(300), ..slow.clone() }, 250_000),
        (Faults { bandwidth: Some(50_000), ..slow.clone() }, 250_000),
        (Faults { outage: Some(millis(1400)..millis(31_400)), ..slow.clone() }, 250_000),
    ] {
        for seed in 0..3 {
            let (_, received, ending) = transfer(&faults, seed, len);
            assert!(received == pattern(len) && ending == Ok(0), "seed {seed}, {faults:?}");
        }
    }
}

#[test]
fn replacing_connections_in_mid_stream_loses_nothing() {
    for seed in 0..5 {
        let faults = Faults {
            delay: SECOND / 50,
            jitter: SECOND / 30,
            loss: 0.05,
            bandwidth: Some(200_000),
            ..Faults::default()
        };
        let mut world = World::new(&faults, seed);
        let [client, server, _] = world.connect();
        let bytes = world.put(CLIENT, &pattern(250_000));
        world.call(CLIENT, "send", &[client, bytes, 250_000]).unwrap();
        world.call(CLIENT, "closesocket", &[client]).unwrap();
        for round in 0..12 {
            (0..20 + 7 * seed).for_each(|_| world.step());
            world.friends[round % 2].link.replace(world.now);
        }
        assert!(world.read_to_end(server) == (pattern(250_000), Ok(0)), "seed {seed}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    let faults = Faults { delay: SECOND / 50, jitter: SECOND / 20, loss: 0.1, ..Faults::default() };
    let [first, again, other] = [1, 1, 2].map(|seed| transfer(&faults, seed, 100_000).0.now);
    assert!(first == again && first != other);
}

#[test]
fn a_cut_is_a_reset_unless_the_fin_got_through() {
    for (cut, expected) in [(Cut::BeforeFin, Err(WsaError::WSAECONNRESET)), (Cut::AfterFin, Ok(0))]
    {
        let (_, received, ending) =
            transfer(&Faults { cut: Some(cut), ..Faults::default() }, 0, 50_000);
        assert!(received == pattern(50_000));
        assert_eq!(ending, expected);
    }
}

#[test]
fn too_long_an_outage_resets_both_ends() {
    let mut world =
        World::new(&Faults { outage: Some(2 * SECOND..500 * SECOND), ..Faults::default() }, 0);
    let [client, server, _] = world.connect();
    let buffer = world.put(CLIENT, &[0]);
    assert_eq!(world.call(CLIENT, "recv", &[client, buffer, 1]), Err(WsaError::WSAECONNRESET));
    assert_eq!(world.read_to_end(server).1, Err(WsaError::WSAECONNRESET));
    assert!((32 * SECOND..40 * SECOND).contains(&world.now));
}

#[test]
fn an_unread_socket_blocks_its_sender_within_the_limits() {
    let mut world = World::new(&Faults::default(), 0);
    let [client, server, _] = world.connect();
    let (bytes, timeout) =
        (world.put(CLIENT, &pattern(2 << 20)), world.put(CLIENT, &1000u32.to_le_bytes()));
    world.call(CLIENT, "setsockopt", &[client, 0xffff, 0x1005, timeout, 4]).unwrap();
    let sent = world.call(CLIENT, "send", &[client, bytes, 2 << 20]).unwrap();
    // One window at each of the three members.
    assert!((256 << 10..=768 << 10).contains(&sent), "{sent}");
    world.call(CLIENT, "closesocket", &[client]).unwrap();
    assert!(world.read_to_end(server) == (pattern(sent as usize), Ok(0)));
}

#[test]
fn a_process_that_exits_while_waiting_leaves_nothing_behind() {
    let mut world = World::new(&Faults { delay: SECOND / 50, ..Faults::default() }, 0);
    let [client, server, listener] = world.connect();
    let (buffer, set) = (
        world.put(SERVER, &[0]),
        world.put(SERVER, &[1, server as u32].map(u32::to_le_bytes).concat()),
    );
    world.begin(SERVER, 2, "select", &[0, set]);
    world.begin(SERVER, 3, "accept", &[listener]);
    world.begin(SERVER, 4, "recv", &[server, buffer, 1]);
    let Friend { process, memory, .. } = &mut world.friends[1];
    process.exit(world.now, memory);
    assert_eq!([2, 3, 4].map(|thread| world.finish(SERVER, thread)), [Err(WsaError::WSAEINTR); 3]);
    let friend = &mut world.friends[1];
    friend.room.handle(world.now, friend.process_link, WireEvent::Closed(Ending::Lost));

    let to = world.put(CLIENT, &SERVER_ADDRESS);
    assert_eq!(world.call(CLIENT, "recv", &[client, to, 1]), Err(WsaError::WSAECONNRESET));
    let again = world.call(CLIENT, "socket", &[2, 1, 0]).unwrap();
    assert_eq!(world.call(CLIENT, "connect", &[again, to, 16]), Err(WsaError::WSAECONNREFUSED));
}
