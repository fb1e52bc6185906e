//! The host's side: checking joins, and sealing offers and refusals.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use hmac::Mac;
use rand::{CryptoRng, RngExt};
use url::Url;
use vln_protocol::{Name, PlayerId, RoomId};

use crate::envelope::{Envelope, Kind, Label, check_expiry};
use crate::keys::{self, Ephemeral, Exchange};
use crate::letters::{ANSWER, JOIN, Join, OFFER, Offer, PENDING, REFUSAL, Signed};
use crate::store::{Record, StoreError, Topic};
use crate::{Grant, Identity, Invite, LIFETIME, Purpose, Refusal, Rejected, Secret, UnixTime};

// Attempts are remembered until their letters expire, so these are limits for two minutes.
const MAX_VALID: usize = 512;
/// Counted apart, so that a leaked old invite cannot keep friends out.
const MAX_REFUSED: usize = 64;
const MAX_PER_PLAYER: usize = 20;

/// Names one attempt to join.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attempt(Vec<u8>);

#[derive(derive_more::Debug, PartialEq, Eq)]
pub enum DoorEvent {
    /// Someone has proved their invitation. Reply with an offer or a refusal.
    Knocked { attempt: Attempt, player: PlayerId, name: Name, purpose: Purpose },
    Answered {
        attempt: Attempt,
        #[debug(skip)]
        sdp: String,
    },
    /// The store refused the offer to this player, who is told so.
    OfferRejected { name: Name, error: StoreError },
}

#[derive(Debug, PartialEq, Eq)]
pub enum DoorOutput {
    Post(Topic, Vec<u8>),
    Remove(Topic),
    Event(DoorEvent),
}

/// Drain [`poll_output`](Self::poll_output) after each call.
pub struct Door {
    identity: Identity,
    invite: Invite,
    /// The root of members' rejoining keys.
    master: Secret,
    members: BTreeSet<PlayerId>,
    /// The store's own account of everyone who has had an offer, where it has accounts.
    accounts: BTreeMap<PlayerId, u64>,
    /// Each with the player for whom it was banned.
    banned_accounts: Vec<(u64, PlayerId)>,
    attempts: BTreeMap<Attempt, Visit>,
    outputs: VecDeque<DoorOutput>,
}

struct Visit {
    player: PlayerId,
    name: Name,
    account: Option<u64>,
    /// What the player proved, if anything.
    capability: Option<Secret>,
    stage: Stage,
    forget_at: UnixTime,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Knocked,
    Held,
    Offered { answer_key: Secret },
    Refused,
    Over,
}

impl Door {
    pub fn new(identity: Identity, store: Url, rng: &mut impl CryptoRng) -> Self {
        Self::for_room(identity, store, RoomId(rng.random()), rng)
    }

    /// Like [`new`](Self::new), for a caller that needs the id first. `room` must be random.
    pub fn for_room(
        identity: Identity,
        store: Url,
        room: RoomId,
        rng: &mut impl CryptoRng,
    ) -> Self {
        let secret = Secret::generate(rng);
        Self {
            invite: Invite { store, room, epoch: 0, secret, host: identity.player() },
            identity,
            master: Secret::generate(rng),
            members: BTreeSet::new(),
            accounts: BTreeMap::new(),
            banned_accounts: Vec::new(),
            attempts: BTreeMap::new(),
            outputs: VecDeque::new(),
        }
    }

    pub fn invite(&self) -> &Invite {
        &self.invite
    }

    /// The topic to watch.
    pub fn inbox(&self) -> Topic {
        keys::door_topic(self.invite.room)
    }

    /// Makes every earlier invite invalid. Members keep their rejoining keys.
    pub fn rotate(&mut self, rng: &mut impl CryptoRng) {
        self.invite.epoch = self.invite.epoch.wrapping_add(1);
        self.invite.secret = Secret::generate(rng);
    }

    /// Makes a member's rejoining key invalid. A `ban` also holds for their account under any key.
    pub fn revoke(&mut self, player: PlayerId, ban: bool) {
        self.members.remove(&player);
        // An offer that is being prepared would make them a member again.
        let own = self.attempts.iter().filter(|(_, visit)| visit.player == player);
        let (attempts, accounts): (Vec<_>, Vec<_>) =
            own.map(|(attempt, visit)| (attempt.clone(), visit.account)).unzip();
        attempts.iter().for_each(|attempt| self.finish(attempt));
        if ban {
            let accounts =
                accounts.into_iter().flatten().chain(self.accounts.get(&player).copied());
            self.banned_accounts.extend(accounts.map(|account| (account, player)));
            self.banned_accounts.dedup();
        }
    }

    /// Lifts the bans of the accounts that were banned with `player`.
    pub fn unban(&mut self, player: PlayerId) {
        self.banned_accounts.retain(|(_, banned)| *banned != player);
    }

    pub fn handle_record(
        &mut self,
        now: UnixTime,
        record: &Record,
        rng: &mut impl CryptoRng,
    ) -> Result<(), Rejected> {
        self.handle_timeout(now);
        let envelope = Envelope::parse(&record.bytes)?;
        let attempt = Attempt(envelope.label.key.clone());
        match (envelope.label.kind, self.attempts.get(&attempt).map(|visit| visit.stage)) {
            (Kind::Join, None) => self.handle_join(now, attempt, &envelope, record.account, rng),
            (Kind::Answer, Some(Stage::Offered { answer_key })) => {
                let sdp = envelope.open(answer_key, now)?;
                self.finish(&attempt);
                self.outputs.push_back(DoorOutput::Event(DoorEvent::Answered { attempt, sdp }));
                Ok(())
            }
            _ => Err(Rejected::Sequence),
        }
    }

    pub fn offer(
        &mut self,
        now: UnixTime,
        attempt: &Attempt,
        grant: Grant,
        sdp: String,
        rng: &mut impl CryptoRng,
    ) {
        let Some((exchange, shared, Some(capability))) = self.exchange(attempt, grant.epoch, rng)
        else {
            return;
        };
        self.members.insert(exchange.player);
        self.accounts
            .extend(self.attempts[attempt].account.map(|account| (exchange.player, account)));
        let offer = Offer { grant, rejoin: self.rejoin_key(exchange.player), sdp };
        let signed = Signed::new(&self.identity, OFFER, &exchange, offer);
        let key = exchange.key(OFFER, shared, Some(capability));
        let stage = Stage::Offered { answer_key: exchange.key(ANSWER, shared, Some(capability)) };
        self.post(
            attempt,
            stage,
            Envelope::seal(label(Kind::Offer, exchange), key, now, &signed, rng),
        );
    }

    pub fn refuse(
        &mut self,
        now: UnixTime,
        attempt: &Attempt,
        refusal: Refusal,
        rng: &mut impl CryptoRng,
    ) {
        if let Some(record) =
            self.seal_for_anyone(now, attempt, (Kind::Refusal, REFUSAL), refusal, rng)
        {
            self.post(attempt, Stage::Refused, record);
        }
    }

    /// Tells the player to wait. The attempt can still get an offer or a refusal.
    pub fn hold(&mut self, now: UnixTime, attempt: &Attempt, rng: &mut impl CryptoRng) {
        if let Some(record) = self.seal_for_anyone(now, attempt, (Kind::Pending, PENDING), (), rng)
        {
            self.post(attempt, Stage::Held, record);
        }
    }

    /// Handles a failed [`DoorOutput::Post`]. An offer that the store refused is replaced by a
    /// refusal, which is smaller, so that the player learns the cause instead of timing out.
    pub fn handle_post_error(
        &mut self,
        now: UnixTime,
        topic: &Topic,
        error: StoreError,
        rng: &mut impl CryptoRng,
    ) {
        // A request with no response may still have stored the offer.
        if matches!(error, StoreError::Unreachable(_)) {
            return;
        }
        let offered = self.attempts.iter_mut().find(|(attempt, visit)| {
            matches!(visit.stage, Stage::Offered { .. })
                && keys::reply_topic(self.invite.room, &attempt.0) == *topic
        });
        let Some((attempt, visit)) = offered else { return };
        visit.stage = Stage::Held;
        let (attempt, name) = (attempt.clone(), visit.name.clone());
        self.outputs.push_back(DoorOutput::Event(DoorEvent::OfferRejected { name, error }));
        self.refuse(now, &attempt, Refusal::OfferRejected, rng);
    }

    /// Removes the replies of attempts that can no longer be replayed, and forgets them.
    pub fn handle_timeout(&mut self, now: UnixTime) {
        let old = self.attempts.iter().filter(|(_, visit)| visit.forget_at <= now);
        for attempt in old.map(|(attempt, _)| attempt.clone()).collect::<Vec<_>>() {
            self.finish(&attempt);
            self.attempts.remove(&attempt);
        }
    }

    pub fn poll_output(&mut self) -> Option<DoorOutput> {
        self.outputs.pop_front()
    }

    fn handle_join(
        &mut self,
        now: UnixTime,
        attempt: Attempt,
        envelope: &Envelope,
        account: Option<u64>,
        rng: &mut impl CryptoRng,
    ) -> Result<(), Rejected> {
        let room = self.invite.room;
        let signed: Signed<Join> = envelope.open(keys::join_key(room), now)?;
        let (join, player) = (&signed.letter, signed.author.player());
        check_expiry(join.expires, now)?;
        let claimed = match join.invite {
            Some(epoch) => (epoch == self.invite.epoch).then_some(self.invite.secret),
            None => self.members.contains(&player).then(|| self.rejoin_key(player)),
        };
        let capability = claimed.filter(|secret| {
            let proof = keys::proof(
                *secret,
                room,
                join.invite.unwrap_or(0),
                player,
                &attempt.0,
                join.nonce,
            );
            proof.verify_slice(&join.proof).is_ok()
        });
        let own_attempts = self.attempts.values().filter(|visit| visit.player == player).count();
        let refusal = match capability {
            None => Some(Refusal::InviteInvalid),
            Some(_) if self.banned_accounts.iter().any(|(banned, _)| account == Some(*banned)) => {
                Some(Refusal::Denied)
            }
            Some(_) if own_attempts >= MAX_PER_PLAYER => Some(Refusal::Busy),
            // Strangers must not use up the knocks that members need to reconnect.
            Some(_) if join.invite.is_some() && self.count(true) >= MAX_VALID => {
                Some(Refusal::Busy)
            }
            Some(_) => None,
        };
        // Before the signature, which is the costly part.
        if refusal.is_some() && self.count(false) >= MAX_REFUSED {
            return Err(Rejected::Flood);
        }
        signed.verify(JOIN, &(room, &attempt.0))?;
        tracing::info!(event = "peer.join.requested", refusal = refusal.map(tracing::field::debug));
        let capability = capability.filter(|_| refusal.is_none());
        let visit = Visit {
            player,
            name: join.name.clone(),
            account,
            capability,
            stage: Stage::Knocked,
            forget_at: now + 2 * LIFETIME,
        };
        self.attempts.insert(attempt.clone(), visit);
        match refusal {
            Some(refusal) => self.refuse(now, &attempt, refusal, rng),
            None => {
                let Join { name, purpose, .. } = signed.letter;
                self.outputs.push_back(DoorOutput::Event(DoorEvent::Knocked {
                    attempt,
                    player,
                    name,
                    purpose,
                }));
            }
        }
        Ok(())
    }

    /// Seals a letter that the joiner can open without having proved anything.
    fn seal_for_anyone(
        &self,
        now: UnixTime,
        attempt: &Attempt,
        (kind, purpose): (Kind, &str),
        letter: impl serde::Serialize,
        rng: &mut impl CryptoRng,
    ) -> Option<Vec<u8>> {
        let (exchange, shared, _) = self.exchange(attempt, 0, rng)?;
        let (signed, key) = (
            Signed::new(&self.identity, purpose, &exchange, letter),
            exchange.key(purpose, shared, None),
        );
        Some(Envelope::seal(label(kind, exchange), key, now, &signed, rng))
    }

    /// Fresh keys for a reply, if the attempt is still owed one.
    fn exchange(
        &self,
        attempt: &Attempt,
        epoch: u32,
        rng: &mut impl CryptoRng,
    ) -> Option<(Exchange, Secret, Option<Secret>)> {
        let visit = self
            .attempts
            .get(attempt)
            .filter(|visit| matches!(visit.stage, Stage::Knocked | Stage::Held))?;
        let ephemeral = Ephemeral::generate(rng);
        let (room, joiner_key, host_key) =
            (self.invite.room, attempt.0.clone(), ephemeral.public());
        let exchange = Exchange { room, player: visit.player, joiner_key, host_key, epoch };
        Some((exchange, ephemeral.agree(&attempt.0)?, visit.capability))
    }

    fn post(&mut self, attempt: &Attempt, stage: Stage, record: Vec<u8>) {
        self.attempts.entry(attempt.clone()).and_modify(|visit| visit.stage = stage);
        self.outputs
            .push_back(DoorOutput::Post(keys::reply_topic(self.invite.room, &attempt.0), record));
    }

    fn finish(&mut self, attempt: &Attempt) {
        let before = self
            .attempts
            .get_mut(attempt)
            .map(|visit| std::mem::replace(&mut visit.stage, Stage::Over));
        if matches!(before, Some(Stage::Held | Stage::Offered { .. } | Stage::Refused)) {
            self.outputs
                .push_back(DoorOutput::Remove(keys::reply_topic(self.invite.room, &attempt.0)));
        }
    }

    fn count(&self, valid: bool) -> usize {
        self.attempts.values().filter(|visit| visit.capability.is_some() == valid).count()
    }

    fn rejoin_key(&self, player: PlayerId) -> Secret {
        Secret::derive(&self.master.0, &("vln1/rejoin", player))
    }
}

fn label(kind: Kind, exchange: Exchange) -> Label {
    Label { kind, key: exchange.host_key, epoch: exchange.epoch }
}

#[cfg(test)]
mod tests;
