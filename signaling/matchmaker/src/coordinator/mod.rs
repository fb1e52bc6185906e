//! The coordinator: who is here, and where each of them stands.

mod matches;
mod private;
mod queue;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use rand::Rng;
use serde::{Deserialize, Serialize};
use vln_protocol::PlayerId;

use self::matches::Pairing;
use self::private::Guesses;
use self::queue::Ticket;
use crate::{Code, Handle, Manifest, Place, Request, Standing, Trouble, Visit};

/// How long a server holds a visit that has no news. The next one is the heartbeat.
pub const HOLD: Duration = Duration::from_secs(5);

/// How long a silent player keeps their session, and their place in a queue.
pub const TICKET: Duration = Duration::from_secs(45);

/// How long after a missed heartbeat a player's opponent still waits.
const GRACE: Duration = Duration::from_secs(10);

const MAX_PLAYERS: usize = 30_000;

/// The same calls in the same order give the same state, so instances can share one log of them.
#[derive(Default, Serialize, Deserialize)]
pub struct Coordinator {
    now: Duration,
    /// Counts calls.
    version: u64,
    players: BTreeMap<PlayerId, Player>,
    handles: BTreeMap<Handle, PlayerId>,
    /// The tickets of players who are here, oldest first.
    queues: BTreeMap<Manifest, BTreeSet<(Duration, PlayerId)>>,
    codes: BTreeMap<Code, PlayerId>,
    challenges: BTreeMap<Handle, Vec<PlayerId>>,
    matches: BTreeMap<u64, Pairing>,
    matches_made: u64,
    guesses: Guesses,
    #[serde(skip)]
    changed: BTreeSet<PlayerId>,
}

/// Who the server has found a player to be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    pub account: PlayerId,
    pub handle: Option<Handle>,
    /// Accounts may cost nothing, so wrong codes are also counted by address.
    pub origin: Option<IpAddr>,
}

#[derive(Serialize, Deserialize)]
struct Player {
    handle: Option<Handle>,
    session: u32,
    applied: u32,
    heard: Duration,
    version: u64,
    doing: Doing,
    trouble: Option<Trouble>,
}

#[derive(Default, Serialize, Deserialize)]
enum Doing {
    #[default]
    Nothing,
    Queued(Ticket),
    Hosting {
        code: Code,
        manifest: Manifest,
        until: Duration,
    },
    Challenging {
        to: Handle,
        manifest: Manifest,
        until: Duration,
    },
    Matched(u64),
}

impl Coordinator {
    pub fn visit(&mut self, now: Duration, caller: Caller, visit: Visit, rng: &mut impl Rng) {
        self.advance(now);
        let (account, now) = (caller.account, self.now);
        if self.players.get(&account).is_none_or(|player| player.session != visit.session) {
            self.admit(&caller, &visit);
        }
        let Some(player) =
            self.players.get_mut(&account).filter(|player| player.session == visit.session)
        else {
            return;
        };
        player.heard = now;
        let Some(known) = player.applied.checked_sub(visit.after) else { return };
        for request in visit.requests.into_iter().skip(known as usize) {
            let player = self.touch(account);
            player.applied = player.applied.saturating_add(1);
            // What was sent for a match must not erase why that match has ended meanwhile.
            if !matches!(
                request,
                Request::Accept(_)
                    | Request::Signal(..)
                    | Request::Report(..)
                    | Request::Rematch(_)
            ) {
                player.trouble = None;
            }
            if let Err(trouble) = self.apply(&caller, request, rng) {
                self.touch(account).trouble = Some(trouble);
            }
        }
        self.offer_ticket(account, rng);
    }

    /// Call it about once a second.
    pub fn tick(&mut self, now: Duration, rng: &mut impl Rng) {
        self.advance(now);
        self.expire_matches();
        self.guesses.expire(self.now);
        for account in self.players.keys().copied().collect::<Vec<_>>() {
            let player = &self.players[&account];
            let silence = self.now - player.heard;
            match player.doing {
                _ if silence >= TICKET => self.forget(account),
                Doing::Hosting { until, .. } | Doing::Challenging { until, .. }
                    if until <= self.now =>
                {
                    self.dismiss(account, Trouble::Unanswered);
                }
                Doing::Matched(_) if silence >= HOLD + GRACE => {
                    self.leave(account);
                    self.dismiss(account, Trouble::Away);
                }
                Doing::Queued(_) => self.list_ticket(account),
                _ => {}
            }
        }
        for manifest in self.queues.keys().cloned().collect::<Vec<_>>() {
            self.pair(&manifest, rng);
        }
    }

    /// The answer to a visit.
    pub fn standing(&self, account: PlayerId, session: u32) -> Result<Standing, Trouble> {
        let player = self.players.get(&account).ok_or(Trouble::Full)?;
        if player.session != session {
            return Err(Trouble::Replaced);
        }
        let place = match &player.doing {
            Doing::Nothing => Place::Idle,
            Doing::Queued(_) => Place::Queued,
            Doing::Hosting { code, .. } => Place::Hosting(code.clone()),
            Doing::Challenging { to, .. } => Place::Challenging(to.clone()),
            Doing::Matched(id) => Place::Matched(self.describe(*id, account)),
        };
        let challengers = self
            .challengers_of(account)
            .filter_map(|from| self.players[&from].handle.clone())
            .collect();
        let Player { version, applied, trouble, .. } = *player;
        Ok(Standing {
            version,
            applied,
            handle: player.handle.clone(),
            place,
            trouble,
            challengers,
        })
    }

    /// The next account whose standing has changed.
    pub fn poll_changed(&mut self) -> Option<PlayerId> {
        self.changed.pop_first()
    }

    fn advance(&mut self, now: Duration) {
        (self.now, self.version) = (self.now.max(now), self.version + 1);
    }

    /// A new session takes the place of an old one, and the old one cannot take it back.
    fn admit(&mut self, Caller { account, handle, .. }: &Caller, visit: &Visit) {
        let is_new = visit.seen == 0;
        match self.players.contains_key(account) {
            true if is_new => self.forget(*account),
            false if self.players.len() < MAX_PLAYERS => {}
            _ => return,
        }
        let handle = handle.clone().filter(|handle| !self.handles.contains_key(handle));
        let player = Player {
            handle: handle.clone(),
            session: visit.session,
            applied: visit.after,
            heard: self.now,
            version: self.version,
            doing: Doing::Nothing,
            trouble: (!is_new).then_some(Trouble::Away),
        };
        self.handles.extend(handle.map(|handle| (handle, *account)));
        self.players.insert(*account, player);
    }

    fn forget(&mut self, account: PlayerId) {
        self.leave(account);
        if let Some(handle) = self.players.remove(&account).and_then(|player| player.handle) {
            self.handles.remove(&handle);
        }
    }

    fn apply(
        &mut self,
        caller: &Caller,
        request: Request,
        rng: &mut impl Rng,
    ) -> Result<(), Trouble> {
        use Request::*;
        let account = caller.account;
        match request {
            Find(manifest, _) | Create(manifest) | Challenge(_, manifest) if !manifest.fits() => {
                Err(Trouble::TooLarge)
            }
            Find(..) | Challenge(..) if self.players[&account].handle.is_none() => {
                Err(Trouble::Guest)
            }
            Find(manifest, region) => {
                self.find(account, manifest, region);
                Ok(())
            }
            Create(manifest) => {
                self.create(account, manifest, rng);
                Ok(())
            }
            Join(code, manifest) => self.join(caller, &code, &manifest, rng),
            Challenge(to, manifest) => self.challenge(account, to, manifest),
            AcceptChallenge(from, manifest) => {
                self.meet(self.challenger(account, &from)?, account, &manifest, rng)
            }
            DeclineChallenge(from) => {
                self.challenger(account, &from).map(|from| self.dismiss(from, Trouble::Declined))
            }
            Leave => {
                self.leave(account);
                Ok(())
            }
            Accept(nonce) | Signal(nonce, _) | Report(nonce, _) | Rematch(nonce) => {
                self.apply_in_match(account, nonce, request, rng)
            }
        }
    }

    fn leave(&mut self, account: PlayerId) {
        if let Doing::Matched(id) = self.set(account, Doing::Nothing) {
            self.abandon(id, account);
        }
    }

    fn dismiss(&mut self, account: PlayerId, trouble: Trouble) {
        self.set(account, Doing::Nothing);
        self.touch(account).trouble = Some(trouble);
    }

    /// The one place where a player's doing changes, so that nobody is ever in two.
    fn set(&mut self, account: PlayerId, new: Doing) -> Doing {
        let old = std::mem::take(&mut self.touch(account).doing);
        match &old {
            Doing::Queued(ticket) => self.unlist_ticket(account, ticket.since, &ticket.manifest),
            Doing::Hosting { code, .. } => drop(self.codes.remove(code)),
            Doing::Challenging { to, .. } => {
                self.change_challengers(to, |all| all.retain(|from| *from != account))
            }
            Doing::Nothing | Doing::Matched(_) => {}
        }
        match &new {
            Doing::Hosting { code, .. } => drop(self.codes.insert(code.clone(), account)),
            Doing::Challenging { to, .. } => self.change_challengers(to, |all| all.push(account)),
            _ => {}
        }
        self.touch(account).doing = new;
        self.list_ticket(account);
        old
    }

    fn touch(&mut self, account: PlayerId) -> &mut Player {
        self.changed.insert(account);
        let player = self
            .players
            .get_mut(&account)
            .expect("a player leaves every table before being forgotten");
        player.version = self.version;
        player
    }
}
