//! Two players, from a proposal to a route and on to rematches.

use std::time::Duration;

use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};
use vln_protocol::PlayerId;

use super::queue::Ticket;
use super::{Coordinator, Doing};
use crate::routes::{self, MAX_ROUTES, Sample};
use crate::{Match, Nonce, Request, Stage, Trouble};

const PROPOSAL: Duration = Duration::from_secs(15);
const PROBING: Duration = Duration::from_secs(30);

/// From one player in one stage. Descriptions of every route come first, and later an invite.
const MAX_SIGNALS: usize = 8;
const MAX_PROBING_BYTES: usize = 16 * 1024;
const MAX_ROUTED_BYTES: usize = 2 * 1024;

#[derive(Serialize, Deserialize)]
pub(super) struct Pairing {
    nonce: Nonce,
    stage: Stage,
    deadline: Option<Duration>,
    sides: [Side; 2],
}

#[derive(Serialize, Deserialize)]
struct Side {
    account: PlayerId,
    /// To go back to if no match comes of this.
    ticket: Option<Ticket>,
    ready: bool,
    signals: Vec<String>,
    report: Vec<Sample>,
}

impl Coordinator {
    pub(super) fn propose(&mut self, accounts: [PlayerId; 2], rng: &mut impl Rng) {
        self.matches_made += 1;
        let id = self.matches_made;
        let sides = accounts.map(|account| {
            self.touch(account).trouble = None;
            let ticket = if let Doing::Queued(ticket) = self.set(account, Doing::Matched(id)) {
                Some(ticket)
            } else {
                None
            };
            Side { account, ticket, ready: false, signals: Vec::new(), report: Vec::new() }
        });
        let deadline = Some(self.now + PROPOSAL);
        self.matches
            .insert(id, Pairing { nonce: rng.random(), stage: Stage::Proposed, deadline, sides });
    }

    pub(super) fn describe(&self, id: u64, account: PlayerId) -> Match {
        let Pairing { nonce, stage, sides, .. } = &self.matches[&id];
        let side = usize::from(sides[1].account == account);
        let other = &sides[1 - side];
        Match {
            id,
            nonce: *nonce,
            side: side as u8,
            opponent: self.players[&other.account].handle.clone(),
            stage: *stage,
            ready: sides.each_ref().map(|side| side.ready),
            signals: other.signals.clone(),
        }
    }

    /// One that names another nonce is late or forged, and changes nothing.
    pub(super) fn apply_in_match(
        &mut self,
        account: PlayerId,
        nonce: Nonce,
        request: Request,
        rng: &mut impl Rng,
    ) -> Result<(), Trouble> {
        let Doing::Matched(id) = self.players[&account].doing else { return Ok(()) };
        let Some(pairing) = self.matches.get_mut(&id).filter(|pairing| pairing.nonce == nonce)
        else {
            return Ok(());
        };
        let accounts = pairing.sides.each_ref().map(|side| side.account);
        let own = &mut pairing.sides[usize::from(accounts[1] == account)];
        match (request, pairing.stage) {
            (Request::Accept(_), Stage::Proposed) | (Request::Rematch(_), Stage::Routed(_)) => {
                own.ready = true
            }
            (Request::Report(_, report), Stage::Probing) if !own.ready => {
                (own.ready, own.report) = (true, report.into_iter().take(MAX_ROUTES).collect());
            }
            // Nobody learns another's address before both have accepted.
            (Request::Signal(_, signal), stage @ (Stage::Probing | Stage::Routed(_))) => {
                let most =
                    if stage == Stage::Probing { MAX_PROBING_BYTES } else { MAX_ROUTED_BYTES };
                if own.signals.len() >= MAX_SIGNALS
                    || own.signals.iter().chain([&signal]).map(String::len).sum::<usize>() > most
                {
                    return Err(Trouble::TooLarge);
                }
                own.signals.push(signal);
            }
            _ => return Ok(()),
        }
        if pairing.sides.iter().all(|side| side.ready) && pairing.advance(self.now, rng).is_none() {
            self.dissolve(id, |_| (Trouble::NoRoute, true));
        }
        accounts.into_iter().for_each(|account| _ = self.touch(account));
        Ok(())
    }

    pub(super) fn abandon(&mut self, id: u64, leaver: PlayerId) {
        let trouble = if self.matches[&id].stage == Stage::Proposed {
            Trouble::Declined
        } else {
            Trouble::Left
        };
        self.dissolve(id, |side| (trouble, side.account != leaver));
        self.touch(leaver).trouble = None;
    }

    pub(super) fn expire_matches(&mut self) {
        let is_late =
            |pairing: &Pairing| pairing.deadline.is_some_and(|deadline| deadline <= self.now);
        let late: Vec<_> = self
            .matches
            .iter()
            .filter(|(_, pairing)| is_late(pairing))
            .map(|(id, pairing)| (*id, pairing.stage))
            .collect();
        for (id, stage) in late {
            self.dissolve(id, |side| match (stage, side.ready) {
                (Stage::Proposed, true) => (Trouble::Unanswered, true),
                (Stage::Proposed, false) => (Trouble::TooSlow, false),
                _ => (Trouble::NoRoute, true),
            });
        }
    }

    /// `verdict` says what each side is told, and whether it gets its place in the queue back.
    fn dissolve(&mut self, id: u64, verdict: impl Fn(&Side) -> (Trouble, bool)) {
        let Some(Pairing { sides, .. }) = self.matches.remove(&id) else { return };
        let others = [sides[1].account, sides[0].account];
        for (side, other) in sides.into_iter().zip(others) {
            let (trouble, goes_back) = verdict(&side);
            self.dismiss(side.account, trouble);
            if let Some(mut ticket) = side.ticket.filter(|_| goes_back) {
                ticket.keep_from(self.now, other);
                self.set(side.account, Doing::Queued(ticket));
            }
        }
    }
}

impl Pairing {
    /// Goes to the next stage, or round. `None` if there is no route to go on with.
    fn advance(&mut self, now: Duration, rng: &mut impl Rng) -> Option<()> {
        match self.stage {
            Stage::Proposed => (self.stage, self.deadline) = (Stage::Probing, Some(now + PROBING)),
            Stage::Probing => {
                let route = routes::choose(self.sides.each_ref().map(|side| &side.report[..]))?;
                (self.stage, self.deadline) = (Stage::Routed(route), None);
                self.sides.iter_mut().for_each(|side| side.ticket = None);
            }
            Stage::Routed(_) => self.nonce = rng.random(),
        }
        for side in &mut self.sides {
            (side.ready, side.signals, side.report) = Default::default();
        }
        Some(())
    }
}
