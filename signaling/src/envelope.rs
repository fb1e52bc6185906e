//! Sealing a letter so that a store can neither read nor change it.

use aes_gcm::aead::{Aead, Payload};
use aes_gcm::{Aes256Gcm, KeyInit};
use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::decompress_to_vec_with_limit;
use rand::{CryptoRng, RngExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use vln_protocol::packed::{pack, unpack};

use crate::{Secret, UnixTime};

const VERSION: u8 = 1;

/// Seconds for which a letter is good.
pub const LIFETIME: u64 = 60;

/// A description with dozens of candidates is under half of this.
const MAX_RECORD: usize = 12 * 1024;

/// Why a record was ignored. Anyone can write to a store, so none of these ends an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejected {
    #[error("it is not a record")]
    Malformed,
    #[error("it has version {0}")]
    Version(u8),
    #[error("it was changed, or sealed with another key")]
    Seal,
    #[error("it has expired")]
    Expired,
    #[error("it was seen before, or comes out of turn")]
    Sequence,
    #[error("its signature is wrong")]
    Signature,
    #[error("it is not from the host that the invite names")]
    FalseHost,
    #[error("too many joins came at once")]
    Flood,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Join,
    Offer,
    Refusal,
    Answer,
    Pending,
}

/// What is needed to find the key. The seal covers it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Label {
    pub(crate) kind: Kind,
    /// The sender's ephemeral public key.
    pub(crate) key: Vec<u8>,
    pub(crate) epoch: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Envelope {
    version: u8,
    pub(crate) label: Label,
    nonce: [u8; 12],
    sealed: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Contents<T> {
    sequence: u32,
    expires: UnixTime,
    letter: T,
}

impl Kind {
    /// The letter's place in its attempt.
    fn sequence(self) -> u32 {
        match self {
            Self::Join => 1,
            Self::Pending => 2,
            Self::Offer | Self::Refusal => 3,
            Self::Answer => 4,
        }
    }
}

impl Envelope {
    pub(crate) fn seal(
        label: Label,
        key: Secret,
        now: UnixTime,
        letter: &impl Serialize,
        rng: &mut impl CryptoRng,
    ) -> Vec<u8> {
        let contents =
            Contents { sequence: label.kind.sequence(), expires: now + LIFETIME, letter };
        let nonce: [u8; 12] = rng.random();
        // Some stores take only 2 KB a record. No stranger chooses any of what is compressed.
        let payload =
            Payload { msg: &compress_to_vec(&pack(&contents), 6), aad: &pack(&(VERSION, &label)) };
        let sealed = Aes256Gcm::new(&key.0.into())
            .encrypt(&nonce.into(), payload)
            .expect("letters are small");
        pack(&Self { version: VERSION, label, nonce, sealed })
    }

    pub(crate) fn parse(record: &[u8]) -> Result<Self, Rejected> {
        match record.first() {
            Some(&VERSION) if record.len() <= MAX_RECORD => {
                unpack(record).or(Err(Rejected::Malformed))
            }
            Some(&VERSION) | None => Err(Rejected::Malformed),
            Some(&version) => Err(Rejected::Version(version)),
        }
    }

    pub(crate) fn open<T: DeserializeOwned>(
        &self,
        key: Secret,
        now: UnixTime,
    ) -> Result<T, Rejected> {
        let payload = Payload { msg: &self.sealed, aad: &pack(&(self.version, &self.label)) };
        let plain = Aes256Gcm::new(&key.0.into())
            .decrypt(&self.nonce.into(), payload)
            .or(Err(Rejected::Seal))?;
        let plain =
            decompress_to_vec_with_limit(&plain, 4 * MAX_RECORD).or(Err(Rejected::Malformed))?;
        let contents: Contents<T> = unpack(&plain).or(Err(Rejected::Malformed))?;
        check_expiry(contents.expires, now)?;
        (contents.sequence == self.label.kind.sequence())
            .then_some(contents.letter)
            .ok_or(Rejected::Sequence)
    }
}

/// An expiry far ahead is refused too, or replays would have to be remembered for ever.
pub(crate) fn check_expiry(expires: UnixTime, now: UnixTime) -> Result<(), Rejected> {
    (now < expires && expires <= now + 2 * LIFETIME).ok_or(Rejected::Expired)
}
