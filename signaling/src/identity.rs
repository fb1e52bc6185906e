//! A player is a P-256 key.

use data_encoding::BASE64;
use ecdsa::signature::{Signer, Verifier};
use p256::ecdsa::{Signature, SigningKey, VerifyingKey};
use p256::elliptic_curve::Generate;
use rand::CryptoRng;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use vln_protocol::PlayerId;
use vln_protocol::packed::pack;

const STORED_VERSION: u32 = 1;

#[derive(Clone)]
pub struct Identity(SigningKey);

/// A compressed SEC 1 point. It may be invalid, in which case it verifies nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicKey(pub Vec<u8>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadIdentity {
    #[error("it is damaged")]
    Damaged,
    #[error("it has format version {0}, from a newer vlan")]
    Newer(u32),
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(default)]
    secret_key: String,
}

impl Identity {
    pub fn generate(rng: &mut impl CryptoRng) -> Self {
        Self(SigningKey::generate_from_rng(rng))
    }

    /// The contents of the identity file. It is a secret.
    pub fn to_stored(&self) -> String {
        let stored =
            Stored { version: STORED_VERSION, secret_key: BASE64.encode(&self.0.to_bytes()) };
        serde_json::to_string(&stored).expect("it has only a number and a string") + "\n"
    }

    pub fn from_stored(text: &str) -> Result<Self, BadIdentity> {
        let stored: Stored = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .or(Err(BadIdentity::Damaged))?;
        if stored.version > STORED_VERSION {
            return Err(BadIdentity::Newer(stored.version));
        }
        let bytes =
            BASE64.decode(stored.secret_key.as_bytes()).ok().filter(|bytes| bytes.len() == 32);
        bytes
            .and_then(|bytes| SigningKey::from_slice(&bytes).ok())
            .map(Self)
            .ok_or(BadIdentity::Damaged)
    }

    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_sec1_point(true).as_bytes().into())
    }

    pub fn player(&self) -> PlayerId {
        self.public_key().player()
    }

    /// `purpose` keeps a signature from being used for anything else.
    pub fn sign(&self, purpose: &str, message: &impl Serialize) -> Vec<u8> {
        let signature: Signature = self.0.sign(&pack(&(purpose, message)));
        signature.to_vec()
    }
}

impl PublicKey {
    pub fn player(&self) -> PlayerId {
        PlayerId(*Sha256::digest(&self.0).first_chunk().expect("a hash has 32 bytes"))
    }

    pub fn verifies(&self, purpose: &str, message: &impl Serialize, signature: &[u8]) -> bool {
        // Another encoding of the same point would be another player.
        let key =
            VerifyingKey::from_sec1_bytes(&self.0).ok().filter(|_| matches!(self.0[0], 2 | 3));
        key.zip(Signature::from_slice(signature).ok()).is_some_and(|(key, signature)| {
            key.verify(&pack(&(purpose, message)), &signature).is_ok()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &str =
        "{\"version\":1,\"secret_key\":\"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAE=\"}\n";

    #[test]
    fn a_version_1_file_opens_and_is_written_back_unchanged() {
        let identity = Identity::from_stored(VERSION_1).unwrap();
        // The secret key 1 has the curve's generator as its public key.
        assert_eq!(identity.public_key().0[..5], [0x03, 0x6b, 0x17, 0xd1, 0xf2]);
        assert_eq!(identity.to_stored(), VERSION_1);
        assert!(
            Identity::from_stored(&format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n"))).is_ok()
        );
    }

    #[test]
    fn other_files_are_refused_with_the_reason() {
        assert_eq!(Identity::from_stored("{\"version\":2}").err(), Some(BadIdentity::Newer(2)));
        assert_eq!(Identity::from_stored(&VERSION_1[..40]).err(), Some(BadIdentity::Damaged));
    }

    #[test]
    fn a_signature_serves_one_purpose() {
        let identity = Identity::from_stored(VERSION_1).unwrap();
        let signature = identity.sign("a", &1);
        let verifies =
            |purpose, message| identity.public_key().verifies(purpose, &message, &signature);
        assert_eq!([verifies("a", 1), verifies("b", 1), verifies("a", 2)], [true, false, false]);
    }
}
