//! The link that a host sends to friends.

use std::str::FromStr;

use data_encoding::BASE32_NOPAD;
use sha2::{Digest, Sha256};
use url::Url;
use vln_protocol::{PlayerId, RoomId};

use crate::Secret;

const MARKER: &str = "#room=";
const VERSION: char = '1';

/// Base32 characters for the room id, and for the epoch, secret, host and checksum.
const ROOM_CHARS: usize = 26;
const REST_CHARS: usize = 88;

/// Far above an invite with a whole chat message round it.
const MAX_TEXT: usize = 16 * 1024;

/// Everything but the store's address is in the URL's fragment, which no browser sends anywhere.
///
/// It has no `Display`, so that it cannot reach a log by accident.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invite {
    pub store: Url,
    pub room: RoomId,
    /// Rises with each rotation.
    pub epoch: u16,
    pub secret: Secret,
    /// Every friend holds the secret, so only this keeps one of them from posing as the host.
    pub host: PlayerId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadInvite {
    #[error("That is not an invite. An invite is a link with #room= in it; put it in quotes.")]
    NotAnInvite,
    #[error("This invite is cut off. Copy the whole link.")]
    CutOff,
    #[error("This invite has a wrong or missing character. Copy the whole link again.")]
    Checksum,
    #[error("This invite is from a newer vlan. Update yours.")]
    Newer,
}

impl Invite {
    pub fn to_link(&self) -> String {
        let body = self.body();
        let rest =
            BASE32_NOPAD.encode(&[&body[..], &checksum(&self.store, self.room, &body)].concat());
        let code = format!("{VERSION}{}.{rest}", BASE32_NOPAD.encode(&self.room.0));
        format!("{}{MARKER}{}", self.store, code.to_lowercase())
    }

    fn body(&self) -> Vec<u8> {
        [&self.epoch.to_be_bytes()[..], &self.secret.0, &self.host.0].concat()
    }
}

fn checksum(store: &Url, room: RoomId, body: &[u8]) -> [u8; 5] {
    let hash = Sha256::digest([store.as_str().to_lowercase().as_bytes(), &room.0, body].concat());
    *hash.first_chunk().expect("a hash has 32 bytes")
}

impl FromStr for Invite {
    type Err = BadInvite;

    /// Takes the link as chat and e-mail deliver it: wrapped, quoted, in any case, amid other text.
    fn from_str(text: &str) -> Result<Self, BadInvite> {
        let text: String =
            text.chars().take(MAX_TEXT).filter(|c| c.is_ascii_graphic() && *c != '>').collect();
        let text = text.replace("%23", "#");
        let lower = text.to_ascii_lowercase();
        let marker = lower.find(MARKER).ok_or(BadInvite::NotAnInvite)?;
        let start = ["http://", "https://", "vlan://"]
            .iter()
            .filter_map(|scheme| lower[..marker].rfind(scheme))
            .max();
        let store = Url::parse(&text[start.ok_or(BadInvite::CutOff)?..marker])
            .or(Err(BadInvite::Checksum))?;

        let code: String =
            text[marker + MARKER.len()..].chars().filter(char::is_ascii_alphanumeric).collect();
        match code.chars().next() {
            Some(VERSION) | None => {}
            Some('2'..='9') => return Err(BadInvite::Newer),
            Some(_) => return Err(BadInvite::Checksum),
        }
        let code =
            code.get(1..1 + ROOM_CHARS + REST_CHARS).ok_or(BadInvite::CutOff)?.to_ascii_uppercase();
        decode(store, &code).ok_or(BadInvite::Checksum)
    }
}

fn decode(store: Url, code: &str) -> Option<Invite> {
    let (room, rest) = code.as_bytes().split_at(ROOM_CHARS);
    let room = RoomId(BASE32_NOPAD.decode(room).ok()?.try_into().ok()?);
    let rest = BASE32_NOPAD.decode(rest).ok()?;
    let (epoch, rest) = rest.split_first_chunk()?;
    let (secret, rest) = rest.split_first_chunk()?;
    let (host, sum) = rest.split_first_chunk()?;
    let invite = Invite {
        store,
        room,
        epoch: u16::from_be_bytes(*epoch),
        secret: Secret(*secret),
        host: PlayerId(*host),
    };
    (checksum(&invite.store, room, &invite.body()) == sum).then_some(invite)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn invite() -> Invite {
        let store = "https://example.org/lan/".parse().unwrap();
        Invite {
            store,
            room: RoomId([1; 16]),
            epoch: 2,
            secret: Secret([3; 32]),
            host: PlayerId([4; 16]),
        }
    }

    #[test]
    fn an_invite_survives_chat_and_e_mail() {
        let link = invite().to_link();
        let (head, tail) = link.split_at(70);
        for text in [
            link.clone(),
            format!("\u{feff} <{link}>.\r\n"),
            format!("Get it from https://example.com and join: \"{link}\" see you there"),
            format!("> {head}\r\n> {tail}"),
            format!("{head}\u{200b}{tail}"),
            format!("vlan:{}", link.replace('#', "%23")),
            link.replace("https://example.org", "HTTPS://EXAMPLE.ORG")
                .replace(tail, &tail.to_uppercase()),
        ] {
            assert_eq!(text.parse(), Ok(invite()), "{text}");
        }
    }

    #[test]
    fn every_cut_and_every_typo_is_noticed() {
        let link = invite().to_link();
        let code = link.find(MARKER).unwrap() + MARKER.len();
        for len in code..link.len() {
            assert_eq!(link[..len].parse::<Invite>(), Err(BadInvite::CutOff));
        }
        for at in 0..link.len() {
            let typo =
                [&link[..at], if &link[at..=at] == "x" { "y" } else { "x" }, &link[at + 1..]]
                    .concat();
            assert!(typo.parse::<Invite>().is_err(), "{typo}");
        }
        assert_eq!(link.replace("=1", "=2").parse::<Invite>(), Err(BadInvite::Newer));
        assert_eq!("https://example.org/".parse::<Invite>(), Err(BadInvite::NotAnInvite));
    }

    #[test]
    fn debug_output_hides_the_secret_and_the_room() {
        let text = format!("{:?}", invite());
        assert!(!text.contains("3, 3") && !text.contains("1, 1"), "{text}");
    }
}
