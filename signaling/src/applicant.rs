//! A friend's side of one attempt to join.

use hmac::Mac;
use rand::{CryptoRng, RngExt};
use vln_protocol::{Name, PlayerId, Scope};

use crate::envelope::{Envelope, Kind, Label};
use crate::keys::{self, Ephemeral, Exchange};
use crate::letters::{ANSWER, JOIN, Join, OFFER, Offer, PENDING, REFUSAL, Signed};
use crate::store::Topic;
use crate::{Grant, Identity, Invite, LIFETIME, Purpose, Refusal, Rejected, Secret, UnixTime};

pub struct Applicant {
    invite: Invite,
    identity: Identity,
    rejoin: Option<Secret>,
    ephemeral: Ephemeral,
    /// The epoch and the key for the answer, once an offer has come.
    offered: Option<(u32, Secret)>,
}

/// What the true host said.
#[derive(derive_more::Debug, PartialEq, Eq)]
pub enum Reply {
    /// `rejoin` lets this player in again, even after the invite is rotated.
    Offer {
        grant: Grant,
        rejoin: Secret,
        #[debug(skip)]
        sdp: String,
    },
    Refused(Refusal),
    /// The host has yet to decide. An offer or a refusal may follow.
    Pending,
}

impl Applicant {
    /// With `rejoin` from an earlier offer, the invite's own secret is not used.
    pub fn new(
        invite: Invite,
        identity: Identity,
        rejoin: Option<Secret>,
        rng: &mut impl CryptoRng,
    ) -> Self {
        Self { invite, identity, rejoin, ephemeral: Ephemeral::generate(rng), offered: None }
    }

    /// Where the join goes, and then the answer in its place.
    pub fn outbox(&self) -> Topic {
        keys::door_topic(self.invite.room)
    }

    /// Where the host's reply will be.
    pub fn inbox(&self) -> Topic {
        keys::reply_topic(self.invite.room, &self.ephemeral.public())
    }

    pub fn join(
        &self,
        now: UnixTime,
        name: Name,
        purpose: Purpose,
        rng: &mut impl CryptoRng,
    ) -> Vec<u8> {
        let (room, key, nonce) = (self.invite.room, self.ephemeral.public(), rng.random());
        let invite = self.rejoin.is_none().then_some(self.invite.epoch);
        let proof =
            keys::proof(self.capability(), room, invite.unwrap_or(0), self.player(), &key, nonce);
        let join = Join {
            name,
            purpose,
            expires: now + LIFETIME,
            invite,
            nonce,
            proof: proof.finalize().into_bytes().to_vec(),
        };
        let signed = Signed::new(&self.identity, JOIN, &(room, &key), join);
        Envelope::seal(
            Label { kind: Kind::Join, key, epoch: 0 },
            keys::join_key(room),
            now,
            &signed,
            rng,
        )
    }

    pub fn handle_record(&mut self, now: UnixTime, record: &[u8]) -> Result<Reply, Rejected> {
        let envelope = Envelope::parse(record)?;
        let Label { kind, key: host_key, epoch } = envelope.label.clone();
        let shared = self.ephemeral.agree(&host_key).ok_or(Rejected::Malformed)?;
        let (room, joiner_key) = (self.invite.room, self.ephemeral.public());
        let exchange = Exchange { room, player: self.player(), joiner_key, host_key, epoch };
        match kind {
            Kind::Refusal if self.offered.is_none() => {
                let signed = envelope.open(exchange.key(REFUSAL, shared, None), now)?;
                self.written_by_host(signed, REFUSAL, &exchange).map(Reply::Refused)
            }
            Kind::Pending if self.offered.is_none() => {
                let signed = envelope.open(exchange.key(PENDING, shared, None), now)?;
                self.written_by_host(signed, PENDING, &exchange).map(|()| Reply::Pending)
            }
            Kind::Offer if self.offered.is_none() => {
                let signed =
                    envelope.open(exchange.key(OFFER, shared, Some(self.capability())), now)?;
                let Offer { grant, rejoin, sdp } =
                    self.written_by_host(signed, OFFER, &exchange)?;
                if grant.subnet.scope(grant.address) != Scope::Member
                    || grant.address == grant.subnet.host()
                {
                    return Err(Rejected::Malformed);
                }
                self.offered = Some((epoch, exchange.key(ANSWER, shared, Some(self.capability()))));
                Ok(Reply::Offer { grant, rejoin, sdp })
            }
            _ => Err(Rejected::Sequence),
        }
    }

    /// `None` until an offer has come.
    pub fn answer(&self, now: UnixTime, sdp: &str, rng: &mut impl CryptoRng) -> Option<Vec<u8>> {
        let (epoch, key) = self.offered?;
        Some(Envelope::seal(
            Label { kind: Kind::Answer, key: self.ephemeral.public(), epoch },
            key,
            now,
            &sdp,
            rng,
        ))
    }

    fn written_by_host<T: serde::Serialize>(
        &self,
        signed: Signed<T>,
        purpose: &str,
        exchange: &Exchange,
    ) -> Result<T, Rejected> {
        if signed.author.player() != self.invite.host {
            return Err(Rejected::FalseHost);
        }
        signed.verify(purpose, exchange).map(|()| signed.letter)
    }

    fn capability(&self) -> Secret {
        self.rejoin.unwrap_or(self.invite.secret)
    }

    fn player(&self) -> PlayerId {
        self.identity.player()
    }
}
