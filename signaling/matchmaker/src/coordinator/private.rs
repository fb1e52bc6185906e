//! Rooms by code, and challenges by handle.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use rand::Rng;
use serde::{Deserialize, Serialize};
use vln_protocol::PlayerId;

use super::{Caller, Coordinator, Doing};
use crate::{Code, Handle, Manifest, Trouble};

const ROOM: Duration = Duration::from_secs(600);
const CHALLENGE: Duration = Duration::from_secs(60);
const MAX_CHALLENGERS: usize = 16;

/// Wrong codes in one such period, by an account and from an address.
const GUESSING: Duration = Duration::from_secs(60);
const MAX_GUESSES: [u8; 2] = [5, 30];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Guesses(BTreeMap<Guesser, (Duration, u8)>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Guesser {
    Account(PlayerId),
    Address(IpAddr),
}

impl Guesses {
    pub(super) fn expire(&mut self, now: Duration) {
        self.0.retain(|_, (since, _)| now < *since + GUESSING);
    }
}

impl Coordinator {
    pub(super) fn create(&mut self, account: PlayerId, manifest: Manifest, rng: &mut impl Rng) {
        self.leave(account);
        let code = loop {
            let code = Code::random(rng);
            if !self.codes.contains_key(&code) {
                break code;
            }
        };
        self.set(account, Doing::Hosting { code, manifest, until: self.now + ROOM });
    }

    pub(super) fn join(
        &mut self,
        caller: &Caller,
        code: &Code,
        manifest: &Manifest,
        rng: &mut impl Rng,
    ) -> Result<(), Trouble> {
        let guessers = [Guesser::Account(caller.account)]
            .into_iter()
            .chain(caller.origin.map(Guesser::Address));
        let is_spent =
            |(guesser, most)| self.guesses.0.get(&guesser).is_some_and(|(_, count)| *count >= most);
        if guessers.clone().zip(MAX_GUESSES).any(is_spent) {
            return Err(Trouble::TooManyTries);
        }
        let Some(&host) = self.codes.get(code) else {
            guessers
                .for_each(|guesser| self.guesses.0.entry(guesser).or_insert((self.now, 0)).1 += 1);
            return Err(Trouble::NoSuchRoom);
        };
        self.meet(host, caller.account, manifest, rng)
    }

    /// It waits for a player who is not here yet, and so tells nobody whether they are.
    pub(super) fn challenge(
        &mut self,
        account: PlayerId,
        to: Handle,
        manifest: Manifest,
    ) -> Result<(), Trouble> {
        if self.players[&account].handle.as_ref() == Some(&to) {
            return Err(Trouble::Yourself);
        }
        if self.challenges.get(&to).is_some_and(|all| all.len() >= MAX_CHALLENGERS) {
            return Err(Trouble::Full);
        }
        self.leave(account);
        self.set(account, Doing::Challenging { to, manifest, until: self.now + CHALLENGE });
        Ok(())
    }

    pub(super) fn challengers_of(&self, account: PlayerId) -> impl Iterator<Item = PlayerId> {
        let handle = self.players[&account].handle.as_ref();
        handle.and_then(|handle| self.challenges.get(handle)).into_iter().flatten().copied()
    }

    pub(super) fn challenger(&self, account: PlayerId, from: &Handle) -> Result<PlayerId, Trouble> {
        let is_them =
            |challenger: &PlayerId| self.players[challenger].handle.as_ref() == Some(from);
        self.challengers_of(account).find(is_them).ok_or(Trouble::NoSuchChallenge)
    }

    pub(super) fn change_challengers(
        &mut self,
        to: &Handle,
        change: impl FnOnce(&mut Vec<PlayerId>),
    ) {
        let mut all = self.challenges.remove(to).unwrap_or_default();
        change(&mut all);
        self.challenges.extend((!all.is_empty()).then(|| (to.clone(), all)));
        if let Some(&target) = self.handles.get(to) {
            self.touch(target);
        }
    }

    /// Pairs a player who has opened a room or a challenge with one who answers it.
    pub(super) fn meet(
        &mut self,
        host: PlayerId,
        guest: PlayerId,
        theirs: &Manifest,
        rng: &mut impl Rng,
    ) -> Result<(), Trouble> {
        if host == guest {
            return Err(Trouble::Yourself);
        }
        if let Doing::Hosting { manifest, .. } | Doing::Challenging { manifest, .. } =
            &self.players[&host].doing
            && let Some(part) = manifest.first_difference(theirs)
        {
            return Err(Trouble::Differs(part));
        }
        self.leave(guest);
        self.propose([host, guest], rng);
        Ok(())
    }
}
