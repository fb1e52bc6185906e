//! What is inside the envelopes.

use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};
use vln_protocol::{Name, Subnet};

use crate::{Identity, PublicKey, Rejected, Secret, UnixTime};

/// A letter with its author's identity key and signature.
#[derive(Serialize, Deserialize)]
pub(crate) struct Signed<T> {
    pub(crate) author: PublicKey,
    pub(crate) letter: T,
    signature: Vec<u8>,
}

impl<T: Serialize> Signed<T> {
    /// `context` is signed but not sent: both sides must know it.
    pub(crate) fn new(
        author: &Identity,
        purpose: &str,
        context: &impl Serialize,
        letter: T,
    ) -> Self {
        Self {
            author: author.public_key(),
            signature: author.sign(purpose, &(context, &letter)),
            letter,
        }
    }

    pub(crate) fn verify(&self, purpose: &str, context: &impl Serialize) -> Result<(), Rejected> {
        let genuine = self.author.verifies(purpose, &(context, &self.letter), &self.signature);
        genuine.ok_or(Rejected::Signature)
    }
}

pub(crate) const JOIN: &str = "vln1/join";
pub(crate) const OFFER: &str = "vln1/offer";
pub(crate) const REFUSAL: &str = "vln1/refusal";
pub(crate) const PENDING: &str = "vln1/pending";
pub(crate) const ANSWER: &str = "vln1/answer";

#[derive(Serialize, Deserialize)]
pub(crate) struct Join {
    pub(crate) name: Name,
    pub(crate) purpose: Purpose,
    /// Signed, because anyone with the invite could seal this letter again with a later one.
    pub(crate) expires: UnixTime,
    /// The invite's epoch, or `None` for a proof by the member's own rejoining key.
    pub(crate) invite: Option<u16>,
    pub(crate) nonce: [u8; 16],
    pub(crate) proof: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Offer {
    pub(crate) grant: Grant,
    pub(crate) rejoin: Secret,
    pub(crate) sdp: String,
}

/// Why a player knocks. The epoch is that of the link that they already have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    Join,
    /// The link has gone quiet. If the host has given it up, this is a join.
    Resume {
        epoch: u32,
    },
    /// The link is relayed, and a connection that uses no relay is worth a try.
    GoDirect {
        epoch: u32,
    },
}

/// The place that a host gives a friend.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub subnet: Subnet,
    pub address: Ipv4Addr,
    pub name: Name,
    pub epoch: u32,
    /// STUN servers, for a store that has none of its own.
    pub stun: Vec<String>,
}

/// A host's signed no, in the words that the player sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    #[error("This invite is no longer valid. Ask the host for a new one.")]
    InviteInvalid,
    #[error("Room is full.")]
    Full,
    #[error("Host denied access.")]
    Denied,
    #[error("Host ended the room.")]
    Closed,
    #[error("The host is getting too many requests. Try again in a minute.")]
    Busy,
    #[error("The host could not open a connection.")]
    Failed,
    #[error("The room's server refused the host's offer. The host's vlan shows the reason.")]
    OfferRejected,
}
