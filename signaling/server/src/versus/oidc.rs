//! Handles from an OpenID Connect provider's tokens.

use std::io;
use std::time::Duration;

use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation, decode, decode_header};
use matchmaker::Handle;
use serde_json::Value;
use sha2::{Digest, Sha256};
use signaling::http::{client_for, is_loopback};
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::Url;
use vln_protocol::PlayerId;

use crate::records::Refused;

/// Keys are fetched again when they are this old; for a token that names an unknown one, this old.
const KEYS_LIFETIME: Duration = Duration::from_secs(3600);
const KEYS_PAUSE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Oidc {
    /// Exactly as in its tokens' `iss`.
    pub issuer: String,
    pub audience: String,
    /// The provider must keep it unique, whatever its case. A player whose token lacks it is a guest.
    pub handle_claim: String,
}

pub(super) struct Provider {
    config: Oidc,
    discovery: Url,
    /// When they were last asked for, and what came of it.
    keys: Mutex<Option<(Instant, Option<Vec<Jwk>>)>>,
}

impl Provider {
    pub(super) fn new(config: Oidc) -> io::Result<Self> {
        let discovery = safe_url(&format!(
            "{}/.well-known/openid-configuration",
            config.issuer.trim_end_matches('/')
        ));
        let discovery =
            discovery.ok_or_else(|| io::Error::other("an OpenID issuer is an https:// address"))?;
        Ok(Self { config, discovery, keys: None.into() })
    }

    /// The token's account and handle, if it is good.
    pub(super) async fn verify(
        &self,
        token: &str,
    ) -> Result<Option<(PlayerId, Option<Handle>)>, Refused> {
        let Ok(header) = decode_header(token) else { return Ok(None) };
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.config.issuer]);
        validation.set_audience(&[&self.config.audience]);
        validation.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
        validation.validate_nbf = true;
        let keys = self.keys_named(&header.kid).await?;
        // A published key must never serve as a shared secret.
        let keys = keys
            .iter()
            .filter_map(|key| DecodingKey::from_jwk(key).ok())
            .filter(|key| key.family() != AlgorithmFamily::Hmac);
        let claims = keys
            .filter_map(|key| decode::<Value>(token, &key, &validation).ok())
            .next()
            .map(|token| token.claims);
        Ok(claims.and_then(|claims| {
            let hash = Sha256::digest(format!("vln1/oidc\0{}", claims["sub"].as_str()?));
            let handle = claims[&self.config.handle_claim].as_str().and_then(exact_handle);
            Some((PlayerId(*hash.first_chunk()?), handle))
        }))
    }

    async fn keys_named(&self, id: &Option<String>) -> Result<Vec<Jwk>, Refused> {
        let fits = |key: &&Jwk| {
            (id.is_none() || key.common.key_id == *id)
                && key.common.public_key_use != Some(PublicKeyUse::Encryption)
        };
        let mut cached = self.keys.lock().await;
        let is_fresh = cached.as_ref().is_some_and(|(asked, keys)| {
            asked.elapsed()
                < if keys.iter().flatten().any(|key| fits(&key)) {
                    KEYS_LIFETIME
                } else {
                    KEYS_PAUSE
                }
        });
        if !is_fresh {
            let (fetched, old) =
                (self.fetch_keys().await, cached.take().and_then(|(_, keys)| keys));
            if fetched.is_none() {
                tracing::warn!(event = "oidc.unavailable");
            }
            *cached = Some((Instant::now(), fetched.or(old)));
        }
        let keys =
            cached.as_ref().and_then(|(_, keys)| keys.as_ref()).ok_or(Refused::Unavailable)?;
        Ok(keys.iter().filter(fits).cloned().collect())
    }

    async fn fetch_keys(&self) -> Option<Vec<Jwk>> {
        let found = get(self.discovery.clone())
            .await
            .filter(|found| found["issuer"] == self.config.issuer)?;
        let set = get(safe_url(found["jwks_uri"].as_str()?)?).await?;
        // A kind of key that we do not know spoils no other.
        Some(
            set["keys"]
                .as_array()?
                .iter()
                .filter_map(|key| serde_json::from_value(key.clone()).ok())
                .collect(),
        )
    }
}

/// Parsing forgives spaces and an `@`, which here would let one account pass for another.
fn exact_handle(claim: &str) -> Option<Handle> {
    claim.parse().ok().filter(|handle: &Handle| handle.to_string().len() == 1 + claim.len())
}

fn safe_url(text: &str) -> Option<Url> {
    text.parse().ok().filter(|url: &Url| url.scheme() == "https" || is_loopback(url))
}

async fn get(url: Url) -> Option<Value> {
    client_for(&url)
        .ok()?
        .get(url)
        .timeout(Duration::from_secs(4))
        .send()
        .await
        .ok()?
        .json()
        .await
        .ok()
}
