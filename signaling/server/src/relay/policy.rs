//! Who may use the relay, and whom it sends to.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};

use rtc::crypto::RTCCryptoProvider;
use rtc::stun::integrity::MessageIntegrity;
use rtc::turn::server::Authenticator;
use signaling::UnixTime;
use vln_protocol::PlayerId;
use vln_protocol::sync::lock;

use crate::credentials::{parse_relay_username, relay_password};

/// The port that the library asks about when a client wants a permission for a whole address.
pub(super) const ANY_PORT: u16 = 1;

/// Whom a relay sends to. It always reaches its own allocations, and never a private address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// For a server inside a home, which must not carry strangers to the Internet.
    OwnAllocations,
    Internet,
}

pub(super) struct Policy {
    pub(super) secret: Vec<u8>,
    pub(super) crypto: Arc<dyn RTCCryptoProvider>,
    pub(super) public_ip: IpAddr,
    pub(super) reach: Reach,
    pub(super) ports: Mutex<BTreeSet<u16>>,
    /// The latest request's expiry and player, which the library's events leave out.
    pub(super) latest: Mutex<Option<(UnixTime, PlayerId)>>,
}

impl Policy {
    /// Who made the latest request, if they may allocate. An expired password may still refresh
    /// its allocation, or every game would end after ten minutes.
    pub(super) fn allocating_player(&self, now: UnixTime) -> Option<PlayerId> {
        lock(&self.latest).filter(|(expiry, _)| now < *expiry).map(|(_, player)| player)
    }
}

/// Has only the library's default rule, which allows public addresses.
struct PublicOnly;

impl Authenticator for PublicOnly {
    fn credential_key(&self, _: &str, _: &str) -> Option<Vec<u8>> {
        None
    }
}

impl Authenticator for Policy {
    fn credential_key(&self, username: &str, realm: &str) -> Option<Vec<u8>> {
        *lock(&self.latest) = Some(parse_relay_username(username)?);
        let password = relay_password(&self.secret, username);
        MessageIntegrity::long_term_integrity_key(
            username.into(),
            realm.into(),
            password,
            self.crypto.crypto(),
        )
        .ok()
    }

    fn allow_peer(&self, username: &str, peer: SocketAddr) -> bool {
        if peer.ip() != self.public_ip {
            return self.reach == Reach::Internet && PublicOnly.allow_peer(username, peer);
        }
        // Other services on this machine stay out of reach.
        peer.port() == ANY_PORT || lock(&self.ports).contains(&peer.port())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::credentials::relay_username;

    fn policy(reach: Reach) -> Policy {
        let (crypto, public_ip) =
            (rtc::crypto::default_provider().unwrap(), [203, 0, 113, 1].into());
        Policy {
            secret: vec![1],
            crypto,
            public_ip,
            reach,
            ports: Mutex::new([5000].into()),
            latest: None.into(),
        }
    }

    #[test]
    fn the_relay_reaches_only_what_it_should() {
        for (peer, from_a_server, from_a_home) in [
            ("203.0.113.1:5000", true, true),
            ("203.0.113.1:53", false, false),
            ("203.0.113.9:53", true, false),
            ("192.168.1.1:53", false, false),
            ("127.0.0.1:5000", false, false),
        ] {
            let allowed = [Reach::Internet, Reach::OwnAllocations]
                .map(|reach| policy(reach).allow_peer("", peer.parse().unwrap()));
            assert_eq!(allowed, [from_a_server, from_a_home], "{peer}");
        }
    }

    #[test]
    fn an_old_password_is_known_but_cannot_allocate() {
        let (policy, player) = (policy(Reach::Internet), PlayerId([1; 16]));
        assert!(policy.credential_key(&relay_username(0, player), "vlan").is_some());
        assert_eq!([599, 600].map(|now| policy.allocating_player(now)), [Some(player), None]);
        assert_eq!(policy.credential_key("nobody", "vlan"), None);
    }
}
