//! The public queue.

use std::time::Duration;

use rand::Rng;
use serde::{Deserialize, Serialize};
use vln_protocol::PlayerId;

use super::{Coordinator, Doing, HOLD};
use crate::{Manifest, Region};

/// A player whose heartbeat is this late keeps their place, but is offered to nobody.
const LATE: Duration = Duration::from_secs(2);

/// How long two players whose match fell through are kept apart, and how many such a ticket remembers.
const APART: Duration = Duration::from_secs(30);
const MAX_APART: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Ticket {
    pub(super) manifest: Manifest,
    pub(super) since: Duration,
    region: Region,
    apart: Vec<(PlayerId, Duration)>,
}

impl Ticket {
    pub(super) fn keep_from(&mut self, now: Duration, other: PlayerId) {
        self.apart.insert(0, (other, now + APART));
        self.apart.truncate(MAX_APART);
    }

    fn allows(&self, now: Duration, other: PlayerId, theirs: &Self) -> bool {
        self.region.distance(theirs.region) <= Region::reach(now - self.since)
            && !self.apart.iter().any(|(avoided, until)| *avoided == other && now < *until)
    }
}

impl Coordinator {
    pub(super) fn find(&mut self, account: PlayerId, manifest: Manifest, region: Region) {
        if self.ticket(account).is_none_or(|old| (&old.manifest, old.region) != (&manifest, region))
        {
            self.leave(account);
            self.set(
                account,
                Doing::Queued(Ticket { manifest, since: self.now, region, apart: Vec::new() }),
            );
        }
    }

    pub(super) fn offer_ticket(&mut self, account: PlayerId, rng: &mut impl Rng) {
        if let Some(manifest) = self.ticket(account).map(|ticket| ticket.manifest.clone()) {
            self.list_ticket(account);
            self.pair(&manifest, rng);
        }
    }

    /// Lists or unlists a player's ticket, by whether they are here.
    pub(super) fn list_ticket(&mut self, account: PlayerId) {
        let Some(Ticket { manifest, since, .. }) = self.ticket(account).cloned() else { return };
        if self.now < self.players[&account].heard + HOLD + LATE {
            self.queues.entry(manifest).or_default().insert((since, account));
        } else {
            self.unlist_ticket(account, since, &manifest);
        }
    }

    pub(super) fn unlist_ticket(
        &mut self,
        account: PlayerId,
        since: Duration,
        manifest: &Manifest,
    ) {
        if self
            .queues
            .get_mut(manifest)
            .is_some_and(|queue| queue.remove(&(since, account)) && queue.is_empty())
        {
            self.queues.remove(manifest);
        }
    }

    /// A queue stays short, since it keeps only those who cannot yet be paired.
    pub(super) fn pair(&mut self, manifest: &Manifest, rng: &mut impl Rng) {
        while let Some(pair) = self.next_pair(manifest) {
            self.propose(pair, rng);
        }
    }

    /// The oldest ticket that has a partner, with the oldest of its nearest ones.
    fn next_pair(&self, manifest: &Manifest) -> Option<[PlayerId; 2]> {
        let tickets = self
            .queues
            .get(manifest)?
            .iter()
            .filter_map(|(_, account)| Some((*account, self.ticket(*account)?)));
        tickets.clone().find_map(|(first, ours)| {
            let fits = |(second, theirs): &(PlayerId, &Ticket)| {
                *second != first
                    && ours.allows(self.now, *second, theirs)
                    && theirs.allows(self.now, first, ours)
            };
            let partners = tickets.clone().filter(fits);
            let near = partners.clone().find(|(_, theirs)| theirs.region == ours.region);
            let (second, _) = near.or_else(|| {
                partners.min_by_key(|(_, theirs)| theirs.region.distance(ours.region))
            })?;
            Some([first, second])
        })
    }

    fn ticket(&self, account: PlayerId) -> Option<&Ticket> {
        if let Doing::Queued(ticket) = &self.players.get(&account)?.doing {
            Some(ticket)
        } else {
            None
        }
    }
}
