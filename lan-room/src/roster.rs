//! Who is in the room, and what each is called.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::Duration;

use vln_protocol::local::{Host, HostQuery};
use vln_protocol::{Member, Name, Route, Subnet};

/// This member and everyone who is connected.
pub(crate) struct Roster {
    pub(crate) members: BTreeMap<Ipv4Addr, Member>,
    /// Entries that changed since the other members were last told.
    pub(crate) changed: BTreeSet<Ipv4Addr>,
}

impl Roster {
    pub(crate) fn new(address: Ipv4Addr, name: Name) -> Self {
        let own = entry(address, name, Route::Local, Duration::ZERO);
        Self { members: BTreeMap::from([(address, own)]), changed: BTreeSet::new() }
    }

    pub(crate) fn update(&mut self, address: Ipv4Addr, change: impl FnOnce(&mut Member)) {
        let Some(member) = self.members.get_mut(&address) else { return };
        let before = member.clone();
        change(member);
        if *member != before {
            self.changed.insert(address);
        }
    }

    /// Answers from the roster alone, so no look-up leaves the room.
    pub(crate) fn find(&self, subnet: Subnet, query: &HostQuery) -> Option<Host> {
        let member = match query {
            HostQuery::Address(address) => self.members.get(address),
            HostQuery::Name(text) => {
                let text = text.trim().trim_end_matches('.').to_lowercase();
                let label = text.trim_suffix(".vlan");
                // Folding would turn example.com into a member called "example com".
                let folded =
                    label.parse().ok().filter(|_| !label.contains('.')).as_ref().map(Name::folded);
                self.members.values().find(|member| match label {
                    "host" => member.address == subnet.host(),
                    _ => host_label(member) == label || Some(member.name.folded()) == folded,
                })
            }
        }?;
        Some(Host { name: format!("{}.vlan", host_label(member)), address: member.address })
    }
}

pub(crate) fn entry(address: Ipv4Addr, name: Name, route: Route, rtt: Duration) -> Member {
    let (activities, card) = Default::default();
    Member { address, name, route: Some(route), rtt, serving: None, activities, card }
}

/// The member's name as an ASCII host name, which is all that old games can show or type.
pub(crate) fn host_label(member: &Member) -> String {
    let folded = member.name.folded();
    if folded.is_ascii() && folded.contains(|c: char| c.is_ascii_alphabetic()) {
        return folded;
    }
    // Folding never leaves two hyphens together, so no name can take this label.
    format!("player--{}", member.address.to_bits() & 0xffff)
}
