//! What players put in a directory for anyone to read: public rooms, and presence on an open network.
//!
//! Each poster carries its author's invite, so the door behind it works as for a private room.
//! None carries a real address.

use std::net::Ipv4Addr;
use std::time::Duration;

use rand::Rng;
use rand::RngExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;
use vln_protocol::packed::{pack, unpack};
use vln_protocol::{Name, PlayerId, RoomId, Subnet};

use crate::envelope::check_expiry;
use crate::letters::Signed;
use crate::store::Topic;
use crate::{Identity, Invite, LIFETIME, Secret, UnixTime, keys};

/// How often a poster is put up again, and how long it counts after that, by the store's clock.
pub const REFRESH: Duration = Duration::from_secs(15);
pub const FRESH: Duration = Duration::from_secs(45);

const VERSION: u8 = 1;
const PURPOSE: &str = "vln1/poster";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Poster<T> {
    /// Its `host` is the poster's author.
    pub invite: Invite,
    pub says: T,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicRoom {
    pub title: Name,
    pub game: Option<Name>,
    pub host: Name,
    pub members: u16,
    pub capacity: u16,
    pub approval: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Presence {
    pub name: Name,
    pub address: Ipv4Addr,
    /// A peer or a game already knows the player by this address.
    pub settled: bool,
}

#[derive(Serialize, Deserialize)]
struct Text<T> {
    /// Signed, so that nobody else can keep a departed player listed.
    expires: UnixTime,
    room: RoomId,
    epoch: u16,
    secret: Secret,
    says: T,
}

pub fn public_rooms() -> Topic {
    Topic("vln-public-rooms-v1".into())
}

/// The whole open network, or with `channel` the part of it that plays one program.
pub fn open_network(channel: Option<&str>) -> Topic {
    keys::presence_topic(
        &channel.map_or("network".into(), |program| {
            format!("program:{}", program.trim().to_lowercase())
        }),
    )
}

impl<T: Serialize + DeserializeOwned> Poster<T> {
    pub fn write(&self, author: &Identity, topic: &Topic, now: UnixTime) -> Vec<u8> {
        let Invite { room, epoch, secret, .. } = self.invite;
        let text = Text { expires: now + LIFETIME, room, epoch, secret, says: &self.says };
        pack(&(VERSION, Signed::new(author, PURPOSE, &topic.0, text)))
    }

    /// `None` unless the entry is current, and signed for this topic. Its door is at `store`.
    pub fn read(entry: &[u8], store: &Url, topic: &Topic, now: UnixTime) -> Option<Self> {
        let (VERSION, signed): (u8, Signed<Text<T>>) = unpack(entry).ok()? else { return None };
        check_expiry(signed.letter.expires, now)
            .and_then(|()| signed.verify(PURPOSE, &topic.0))
            .ok()?;
        let Text { room, epoch, secret, says, .. } = signed.letter;
        Some(Self {
            invite: Invite {
                store: store.clone(),
                room,
                epoch,
                secret,
                host: signed.author.player(),
            },
            says,
        })
    }
}

/// A random address that none of `others` claims.
pub fn claim_address(others: &[Poster<Presence>], rng: &mut impl Rng) -> Option<Ipv4Addr> {
    let taken: std::collections::BTreeSet<_> =
        others.iter().map(|other| other.says.address).collect();
    let free = || Subnet::OPEN.friends().filter(|address| !taken.contains(address));
    free().nth(rng.random_range(0..free().count().max(1)))
}

/// Whether a player must give up their address. Of two who claim one, at most one does.
pub fn must_move(player: PlayerId, own: &Presence, others: &[Poster<Presence>]) -> bool {
    let mut rivals = others
        .iter()
        .filter(|other| other.invite.host != player && other.says.address == own.address);
    !own.settled && rivals.any(|rival| rival.says.settled || rival.invite.host < player)
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_chacha::ChaCha20Rng;

    use super::*;
    use crate::Door;

    fn player(seed: u64, settled: bool) -> (Identity, Poster<Presence>) {
        let rng = &mut ChaCha20Rng::seed_from_u64(seed);
        let identity = Identity::generate(rng);
        let invite =
            Door::new(identity.clone(), "http://127.0.0.1/".parse().unwrap(), rng).invite().clone();
        (
            identity,
            Poster {
                invite,
                says: Presence {
                    name: "x".parse().unwrap(),
                    address: [10, 77, 3, 47].into(),
                    settled,
                },
            },
        )
    }

    #[test]
    fn a_poster_counts_only_unchanged_in_time_and_on_its_own_channel() {
        let ((identity, poster), topic) = (player(1, false), open_network(Some("Doom.EXE ")));
        let mut entry = poster.write(&identity, &topic, 100);
        let read = |entry: &[u8], topic: &Topic, now| {
            Poster::<Presence>::read(entry, &poster.invite.store, topic, now)
        };
        assert_eq!(read(&entry, &open_network(Some("doom.exe")), 100), Some(poster.clone()));
        assert_eq!(
            [read(&entry, &open_network(None), 100), read(&entry, &topic, 100 + LIFETIME)],
            [None, None]
        );
        entry[50] ^= 1;
        assert_eq!(read(&entry, &topic, 100), None);
    }

    #[test]
    fn of_two_claims_the_unsettled_or_higher_one_moves() {
        for (settled, expected) in [
            ([false, false], [false, true]),
            ([false, true], [true, false]),
            ([true, true], [false, false]),
        ] {
            let mut all = [1, 2].map(|seed| player(seed, false).1);
            all.sort_by_key(|poster| poster.invite.host);
            (all[0].says.settled, all[1].says.settled) = settled.into();
            assert_eq!(
                all.each_ref().map(|own| must_move(own.invite.host, &own.says, &all)),
                expected
            );
            assert_ne!(
                claim_address(&all, &mut ChaCha20Rng::seed_from_u64(0)),
                Some(all[0].says.address)
            );
        }
    }
}
