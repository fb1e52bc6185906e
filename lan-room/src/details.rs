//! What a member's links and processes are doing, for finding faults.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddrV4};

use serde::{Deserialize, Serialize};
use vln_protocol::{LinkId, Name, Transport};

use crate::Room;
use crate::link::Link;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    pub links: Vec<LinkDetails>,
    pub processes: Vec<ProcessDetails>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinkDetails {
    pub address: Ipv4Addr,
    /// Of what the peer has lately sent.
    pub loss_percent: f32,
    /// Stream bytes for the peer that have yet to leave.
    pub buffered_bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessDetails {
    pub program: Option<Name>,
    pub sockets: Vec<SocketDetails>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SocketDetails {
    pub transport: Transport,
    pub local: SocketAddrV4,
    pub remote: Option<SocketAddrV4>,
    pub listening: bool,
}

impl Room {
    pub fn details(&self) -> Details {
        let mut details = Details::default();
        for (id, link) in &self.links {
            let Some(peer) = &link.peer else {
                let (program, sockets) = (link.program.clone(), self.sockets_of(*id, link));
                details.processes.push(ProcessDetails { program, sockets });
                continue;
            };
            let legs = link.legs.values();
            let waiting =
                legs.filter_map(|leg| Some(self.streams.get(&leg.stream)?.waiting_for(leg.side)));
            details.links.push(LinkDetails {
                address: peer.address,
                loss_percent: f32::from(peer.loss) / 10.0,
                buffered_bytes: link.in_flight + waiting.sum::<usize>(),
            });
        }
        details
    }

    fn sockets_of(&self, process: LinkId, link: &Link) -> Vec<SocketDetails> {
        let ends = link
            .legs
            .values()
            .filter_map(|leg| Some(self.streams.get(&leg.stream)?.ends(leg.side)));
        let streams: Vec<_> = ends
            .map(|(transport, local, remote)| SocketDetails {
                transport,
                local,
                remote: Some(remote),
                listening: false,
            })
            .collect();
        let dialled: BTreeSet<_> =
            streams.iter().map(|stream| (stream.transport, stream.local.port())).collect();
        let bound = self.ports.all().filter(|bound| bound.process == process);
        bound
            .filter(|bound| {
                bound.listening || !dialled.contains(&(bound.transport, bound.address.port()))
            })
            .map(|bound| SocketDetails {
                transport: bound.transport,
                local: bound.address,
                remote: None,
                listening: bound.listening,
            })
            .chain(streams)
            .collect()
    }
}
