//! The least front end: two guests on one thread, which sleeps while both of them wait.
//!
//! A guest here is a list of WSOCK32 calls by ordinal, where an emulator would have a CPU.

use std::collections::VecDeque;
use std::thread;

use anyhow::{Context, Result, bail, ensure};
use futures_executor::block_on;
use launcher::{HostOptions, InlineProcess, Member, Player, Signal};
use signaling::Identity;
use winsock_abi::{Call, Effect, FlatMemory, Function, Library, Outcome, Width};

/// `sockaddr_in` for 10.77.0.1:8035.
const SERVER: [u8; 16] = [2, 0, 0x1f, 0x63, 10, 77, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0];

/// Stands for the socket that the guest got last.
const SOCKET: u64 = u64::MAX;

struct Guest {
    process: InlineProcess,
    memory: FlatMemory,
    program: VecDeque<(u16, Vec<u64>)>,
    socket: u64,
    parked: bool,
}

fn main() -> Result<()> {
    let player = Player::new(Identity::generate(&mut rand::rng()), "Alice".parse()?);
    let signal = Signal::Embedded("127.0.0.1:0".parse()?);
    let (member, _) = block_on(Member::host(HostOptions { signal, ..HostOptions::new(player) }))?;

    let (mut server, mut client) = (Guest::new(&member)?, Guest::new(&member)?);
    let (address, inbox) = (server.memory.put(&SERVER), server.memory.put(&[0; 5]));
    let listen = [(2, vec![SOCKET, address, 16]), (13, vec![SOCKET, 1])];
    server.program.extend(listen);
    run(&mut [&mut server])?;
    server.program.extend([(1, vec![SOCKET, 0, 0]), (16, vec![SOCKET, inbox, 5, 0])]);
    let (address, greeting) = (client.memory.put(&SERVER), client.memory.put(b"hello"));
    client.program.extend([(4, vec![SOCKET, address, 16]), (19, vec![SOCKET, greeting, 5, 0])]);
    run(&mut [&mut server, &mut client])?;

    ensure!(server.memory.get(inbox, 5)? == b"hello");
    println!("The server heard the client.");
    Ok(())
}

fn run(guests: &mut [&mut Guest]) -> Result<()> {
    while guests.iter().any(|guest| !guest.program.is_empty()) {
        guests.iter_mut().try_for_each(|guest| guest.step())?;
        if guests.iter().all(|guest| guest.parked || guest.program.is_empty())
            && guests.iter().any(|guest| guest.parked)
        {
            thread::park();
        }
    }
    Ok(())
}

impl Guest {
    fn new(member: &Member) -> Result<Self> {
        let (emulator, mut memory) = (thread::current(), FlatMemory::default());
        let process = block_on(member.attach_inline(Width::Bits32, move || emulator.unpark()))?;
        let program = [(115, vec![0x0101, memory.put(&[0; 400])]), (23, vec![2, 1, 0])].into();
        Ok(Self { process, memory, program, socket: 0, parked: false })
    }

    fn step(&mut self) -> Result<()> {
        if let Some((ordinal, args)) = self.program.front().filter(|_| !self.parked) {
            let function =
                Function::by_ordinal(Library::Wsock32, *ordinal).context("no such call")?;
            let args = args.iter().map(|arg| if *arg == SOCKET { self.socket } else { *arg });
            match self
                .process
                .call(&mut self.memory, &Call::new(1, function, &Vec::from_iter(args)))
            {
                Outcome::Parked { .. } => self.parked = true,
                Outcome::Returned { value, last_error: None | Some(0) } => {
                    if matches!(function.name(), "socket" | "accept") {
                        self.socket = value;
                    }
                    self.program.pop_front();
                }
                other => bail!("{function:?} gave {other:?}"),
            }
        }
        while let Some(effect) = self.process.poll(&mut self.memory) {
            self.parked &= !matches!(effect, Effect::Wake { .. });
        }
        Ok(())
    }
}
