//! Challenges, sessions and relay passwords. Each carries its own proof, so none is stored.

use data_encoding::{BASE64, BASE64URL_NOPAD, HEXLOWER};
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;
use sha2::Sha256;
use signaling::UnixTime;
use signaling::api::Login;
use subtle::ConstantTimeEq;
use vln_protocol::PlayerId;
use vln_protocol::packed::{pack, unpack};

// Lifetimes, in seconds.
const CHALLENGE: u64 = 60;
pub(crate) const SESSION: u64 = 3600;
/// Relay passwords last one to two of these. A player gets the same one throughout each, so the
/// relay's quota for a name is a quota for a player.
const RELAY_PERIOD: u64 = 300;

pub(crate) struct Credentials {
    secret: [u8; 32],
    origins: Vec<String>,
    host_token: Option<String>,
}

/// Who a session is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Player {
    pub(crate) id: PlayerId,
    pub(crate) may_host: bool,
}

#[derive(PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Claim {
    Challenge,
    Session(Player),
    /// The account and handle that this key's player has with the matchmaker.
    #[cfg(feature = "versus")]
    Pass(PlayerId, PlayerId, Option<matchmaker::Handle>),
}

impl Credentials {
    pub(crate) fn new(secret: [u8; 32], origins: Vec<String>, host_token: Option<String>) -> Self {
        Self { secret, origins, host_token }
    }

    pub(crate) fn restricts_hosting(&self) -> bool {
        self.host_token.is_some()
    }

    pub(crate) fn challenge(&self, now: UnixTime) -> String {
        self.issue(now + CHALLENGE, Claim::Challenge)
    }

    /// A session token, if the login is signed for this server and a challenge of ours.
    pub(crate) fn log_in(&self, now: UnixTime, login: &Login) -> Option<String> {
        let meant_for_us = self.origins.contains(&login.origin)
            && self.check(now, &login.challenge) == Some(Claim::Challenge);
        let given = login.host_token.as_deref().unwrap_or_default().as_bytes();
        let may_host =
            self.host_token.as_ref().is_none_or(|token| token.as_bytes().ct_eq(given).into());
        Some(self.issue(
            now + SESSION,
            Claim::Session(Player { id: meant_for_us.then(|| login.signer())??, may_host }),
        ))
    }

    pub(crate) fn player(&self, now: UnixTime, token: &str) -> Option<Player> {
        if let Claim::Session(player) = self.check(now, token)? { Some(player) } else { None }
    }

    /// What our own relay's passwords are made from.
    pub(crate) fn relay_secret(&self) -> &[u8] {
        &self.secret
    }

    pub(crate) fn issue(&self, expires: UnixTime, claim: Claim) -> String {
        let claim = pack(&(expires, claim));
        BASE64URL_NOPAD.encode(&[&self.mac(&claim).finalize().into_bytes()[..], &claim].concat())
    }

    pub(crate) fn check(&self, now: UnixTime, text: &str) -> Option<Claim> {
        let bytes = BASE64URL_NOPAD.decode(text.as_bytes()).ok()?;
        let (tag, claim) = bytes.split_at_checked(32)?;
        self.mac(claim).verify_slice(tag).ok()?;
        let (expires, claim): (UnixTime, _) = unpack(claim).ok()?;
        (now < expires).then_some(claim)
    }

    fn mac(&self, claim: &[u8]) -> Hmac<Sha256> {
        Hmac::<Sha256>::new_from_slice(&self.secret)
            .expect("HMAC takes any key")
            .chain_update(claim)
    }
}

/// A relay user name in the scheme that coturn calls its REST API: an expiry, then the player.
pub(crate) fn relay_username(now: UnixTime, player: PlayerId) -> String {
    format!("{}:{}", (now / RELAY_PERIOD + 2) * RELAY_PERIOD, hex(player))
}

pub(crate) fn hex(player: PlayerId) -> String {
    HEXLOWER.encode(&player.0)
}

pub(crate) fn relay_password(secret: &[u8], username: &str) -> String {
    let mac = Hmac::<Sha1>::new_from_slice(secret).expect("HMAC takes any key");
    BASE64.encode(&mac.chain_update(username).finalize().into_bytes())
}

/// When a relay user name stops being good for new allocations, and whose it is.
pub(crate) fn parse_relay_username(username: &str) -> Option<(UnixTime, PlayerId)> {
    let (expiry, player) = username.split_once(':')?;
    Some((
        expiry.parse().ok()?,
        PlayerId(HEXLOWER.decode(player.as_bytes()).ok()?.try_into().ok()?),
    ))
}

#[cfg(test)]
mod tests {
    use signaling::Identity;

    use super::*;

    #[test]
    fn a_login_counts_only_here_and_only_while_its_challenge_lasts() {
        let ours = Credentials::new([1; 32], vec!["http://ours.test".into()], Some("t".into()));
        let identity = Identity::generate(&mut rand::rng());
        let login =
            |server: &str, challenge| Login::new(&identity, &server.parse().unwrap(), challenge);

        let good = login("http://ours.test/path", ours.challenge(0));
        let token = ours.log_in(0, &good).unwrap();
        assert_eq!(
            [0, SESSION].map(|now| ours.player(now, &token)),
            [Some(Player { id: identity.player(), may_host: false }), None]
        );
        let with_token =
            Login { host_token: Some("t".into()), ..login("http://ours.test", ours.challenge(0)) };
        assert!(ours.player(0, &ours.log_in(0, &with_token).unwrap()).unwrap().may_host);
        assert_eq!(ours.player(0, &ours.challenge(0)), None);
        assert_eq!(ours.log_in(CHALLENGE, &good), None);

        let passed_on = login("http://theirs.test", ours.challenge(0));
        assert_eq!(ours.log_in(0, &passed_on), None);
        assert_eq!(ours.log_in(0, &Login { origin: good.origin, ..passed_on }), None);
        assert_eq!(
            ours.log_in(
                0,
                &login("http://ours.test", Credentials::new([2; 32], vec![], None).challenge(0))
            ),
            None
        );
    }
}
