//! The JSON of the routes that `vlan serve` adds to a plain record store.

use data_encoding::BASE64;
use serde::{Deserialize, Serialize};
use url::Url;
use vln_protocol::PlayerId;

pub use crate::keys::{door_topic, is_for_letters, is_reply_topic};
use crate::{Identity, PublicKey};

/// A response header: the value to pass as `since` to wait for what comes next.
pub const REVISION_HEADER: &str = "vlan-revision";

/// The body of an HTTP 403 from a server on which hosting needs a token.
pub const NEEDS_HOST_TOKEN: &str =
    "no room is open under that key, and opening one needs the operator's token";

/// The body of an HTTP 403 from the server inside a host.
pub const SINGLE_ROOM: &str = "this server serves one room, to holders of its invite";

const LOGIN: &str = "vln1/login";

/// `GET /api/auth/challenge`
#[derive(Serialize, Deserialize)]
pub struct Challenge {
    pub challenge: String,
}

/// `POST /api/auth/key`
#[derive(Serialize, Deserialize)]
pub struct Login {
    /// The server that the player means. An invite chooses it, so without this one server could
    /// pass a player's signature on to another.
    pub origin: String,
    pub challenge: String,
    pub public_key: String,
    pub signature: String,
    /// For a server that lets only some players host.
    #[serde(default)]
    pub host_token: Option<String>,
}

impl Login {
    pub fn new(identity: &Identity, server: &Url, challenge: String) -> Self {
        let origin = server.origin().ascii_serialization();
        let signature = BASE64.encode(&identity.sign(LOGIN, &(&origin, &challenge)));
        Self {
            origin,
            challenge,
            public_key: BASE64.encode(&identity.public_key().0),
            signature,
            host_token: None,
        }
    }

    /// Who signed. The server must still check the origin and the challenge.
    pub fn signer(&self) -> Option<PlayerId> {
        let key = PublicKey(BASE64.decode(self.public_key.as_bytes()).ok()?);
        let signature = BASE64.decode(self.signature.as_bytes()).ok()?;
        key.verifies(LOGIN, &(&self.origin, &self.challenge), &signature).then(|| key.player())
    }
}

/// The reply to a [`Login`].
#[derive(Serialize, Deserialize)]
pub struct Session {
    pub token: String,
}

/// `GET /api/relays` gives a list of these, in the shape of a browser's `RTCIceServer`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Relay {
    pub urls: Vec<String>,
    #[serde(default)]
    pub username: String,
    #[serde(default)]
    pub credential: String,
}
