//! One target for each kind of input. None may panic, hang, or get an honest party punished.

mod documents;
mod guests;
mod links;
mod records;
mod versus;

use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use arbitrary::Unstructured;
use socket_switch::{Kind, Operation, Receive, Reply, Request, Send, SocketId, Wait};

use crate::net::Net;

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 8] = [
    Target { name: "frames", run: links::frames, seeds: links::seeds },
    Target { name: "local-link", run: links::local_link, seeds: links::seeds },
    Target { name: "guest", run: guests::guest, seeds: guests::guest_seeds },
    Target { name: "emulator", run: guests::emulator, seeds: guests::emulator_seeds },
    Target { name: "invites", run: documents::invites, seeds: documents::invite_seeds },
    Target { name: "envelopes", run: records::envelopes, seeds: records::seeds },
    Target { name: "profiles", run: documents::profiles, seeds: documents::profile_seeds },
    Target { name: "versus", run: versus::versus, seeds: versus::seeds },
];

/// The port on which every honest process listens.
const PORT: u16 = 8035;

/// Pieces, each after a byte of choices and its length.
fn steps(input: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let mut input = Unstructured::new(input);
    std::iter::from_fn(move || {
        let &[choice, len] = input.bytes(2).ok()? else { return None };
        Some((choice, input.bytes(input.len().min(len.into())).ok()?))
    })
}

fn step(choice: u8, bytes: &[u8]) -> Vec<u8> {
    [&[choice, bytes.len() as u8], bytes].concat()
}

/// Honest processes that answer whatever reaches them.
#[derive(Default)]
struct Echoes {
    listeners: Vec<(usize, SocketId)>,
    sockets: Vec<(usize, SocketId)>,
}

impl Echoes {
    fn start(&mut self, net: &mut Net, member: usize) {
        let process = net.attach(member).unwrap();
        let [tcp, udp] = [Kind::Tcp, Kind::Udp].map(|kind| {
            let socket = net.call(process, Request::Open(kind)).unwrap().try_into().unwrap();
            let bind = Operation::Bind(SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, PORT));
            net.call(process, Request::On(socket, bind, Wait::Never)).map(|_| socket).unwrap()
        });
        net.call(process, Request::On(tcp, Operation::Listen { backlog: 5 }, Wait::Never)).unwrap();
        self.listeners.push((process, tcp));
        self.sockets.push((process, udp));
    }

    /// The top bits of a step's choice say how much time passes.
    fn answer(&mut self, net: &mut Net, choice: u8) {
        net.run_for(Duration::from_millis([0, 0, 30, 1500][usize::from(choice >> 6)]));
        for &(process, listener) in &self.listeners {
            if let Ok(Reply::Accepted(accepted)) =
                net.call(process, Request::On(listener, Operation::Accept, Wait::Never))
            {
                self.sockets.push((process, accepted.socket));
            }
        }
        self.sockets.retain(|&(process, socket)| {
            let mut act =
                |operation| net.call(process, Request::On(socket, operation, Wait::Never));
            match act(Operation::Receive(Receive { max: 1 << 16, ..Receive::default() })) {
                Ok(Reply::Received(got)) if got.from.is_none() && got.bytes.is_empty() => {
                    act(Operation::Close).is_err()
                }
                Ok(Reply::Received(got)) => {
                    let _ = act(Operation::Send(Send {
                        bytes: got.bytes,
                        to: got.from,
                        ..Send::default()
                    }));
                    true
                }
                _ => true,
            }
        });
    }
}

/// A host at 10.77.0.1 and a friend at 10.77.0.2, each with an echoing process.
fn honest_room() -> (Net, Echoes) {
    let (mut net, mut echoes) = (Net::default(), Echoes::default());
    let host = net.host(4);
    let friend = net.join(host, 1, Default::default(), 0).unwrap();
    [host, friend].into_iter().for_each(|member| echoes.start(&mut net, member));
    (net, echoes)
}
