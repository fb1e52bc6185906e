//! Every key and store name that is derived from another.

use data_encoding::BASE32_NOPAD;
use derive_more::Debug;
use hkdf::Hkdf;
use hmac::{Hmac, KeyInit, Mac};
use p256::ecdh::EphemeralSecret;
use p256::elliptic_curve::Generate;
use p256::elliptic_curve::sec1::ToSec1Point;
use rand::{CryptoRng, RngExt};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use vln_protocol::packed::pack;
use vln_protocol::{PlayerId, RoomId};

use crate::store::Topic;

const DOOR: &str = "room";
const REPLY: &str = "link";

/// 256 secret bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret(#[debug(skip)] pub(crate) [u8; 32]);

impl Secret {
    pub(crate) fn generate(rng: &mut impl CryptoRng) -> Self {
        Self(rng.random())
    }

    /// HKDF-SHA-256, with the packed `context` as its info.
    pub(crate) fn derive(material: &[u8], context: &impl Serialize) -> Self {
        let mut key = [0; 32];
        Hkdf::<Sha256>::new(None, material)
            .expand(&pack(context), &mut key)
            .expect("one block is in range");
        Self(key)
    }
}

/// One side's key for one attempt to join.
pub(crate) struct Ephemeral(EphemeralSecret);

impl Ephemeral {
    pub(crate) fn generate(rng: &mut impl CryptoRng) -> Self {
        Self(EphemeralSecret::generate_from_rng(rng))
    }

    pub(crate) fn public(&self) -> Vec<u8> {
        self.0.public_key().to_sec1_point(true).as_bytes().into()
    }

    pub(crate) fn agree(&self, theirs: &[u8]) -> Option<Secret> {
        let theirs = p256::PublicKey::from_sec1_bytes(theirs).ok()?;
        Some(Secret((*self.0.diffie_hellman(&theirs).raw_secret_bytes()).into()))
    }
}

/// What the keys of one attempt are bound to.
#[derive(Clone, Serialize)]
pub(crate) struct Exchange {
    pub(crate) room: RoomId,
    pub(crate) player: PlayerId,
    pub(crate) joiner_key: Vec<u8>,
    pub(crate) host_key: Vec<u8>,
    /// The membership epoch; zero in a refusal or a pending reply.
    pub(crate) epoch: u32,
}

impl Exchange {
    /// A refusal or a pending reply has no `capability`, since it must reach a joiner whose secret is wrong.
    pub(crate) fn key(&self, purpose: &str, shared: Secret, capability: Option<Secret>) -> Secret {
        Secret::derive(&pack(&(shared, capability)), &(purpose, self))
    }
}

/// Hides joins from the store. It outlives rotations, so that the host can answer an old invite.
pub(crate) fn join_key(room: RoomId) -> Secret {
    Secret::derive(&room.0, &"vln1/join")
}

/// Proves that `player`, and nobody with another key, holds `capability`.
pub(crate) fn proof(
    capability: Secret,
    room: RoomId,
    epoch: u16,
    player: PlayerId,
    joiner_key: &[u8],
    nonce: [u8; 16],
) -> Hmac<Sha256> {
    let key = Secret::derive(&capability.0, &(room, epoch, "vln1/cap"));
    let mac = Hmac::<Sha256>::new_from_slice(&key.0).expect("HMAC takes any key");
    mac.chain_update(pack(&(player, joiner_key, epoch, nonce)))
}

/// Where joins and answers go.
pub fn door_topic(room: RoomId) -> Topic {
    topic(DOOR, Secret::derive(&room.0, &"vln1/door"))
}

/// Where the reply to one join goes.
pub(crate) fn reply_topic(room: RoomId, joiner_key: &[u8]) -> Topic {
    topic(REPLY, Secret::derive(&room.0, &("vln1/reply", joiner_key)))
}

/// Where the players of one open network say that they are there.
pub(crate) fn presence_topic(scope: &str) -> Topic {
    topic("here", Secret::derive(scope.as_bytes(), &"vln1/presence"))
}

/// Whether a topic is for letters, which are read as they come, and not for posters, which stay up.
pub fn is_for_letters(topic: &str) -> bool {
    matches!(get_topic_kind(topic), Some(DOOR | REPLY))
}

/// Whether a topic is for the reply to one join request.
pub fn is_reply_topic(topic: &str) -> bool {
    get_topic_kind(topic) == Some(REPLY)
}

fn get_topic_kind(topic: &str) -> Option<&str> {
    Some(topic.strip_prefix("vln-")?.split_once('-')?.0)
}

fn topic(kind: &str, name: Secret) -> Topic {
    Topic(format!("vln-{kind}-{}", BASE32_NOPAD.encode(&name.0[..20]).to_lowercase()))
}
