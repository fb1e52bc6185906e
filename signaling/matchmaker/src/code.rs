//! The code of a private room.

use std::fmt;
use std::str::FromStr;

use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

/// Without the characters that people mistake for each other.
const ALPHABET: &[u8] = b"23456789ABCDEFGHJKMNPQRSTUVWXYZ";
const LEN: usize = 8;

/// Shown as `VS XXXX-XXXX`. It is a secret.
#[derive(Clone, derive_more::Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Code(#[debug(skip)] String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("A room code looks like VS 7KQ2-M9XD. It never has 0, 1, I, L or O.")]
pub struct BadCode;

impl Code {
    pub(crate) fn random(rng: &mut impl rand::Rng) -> Self {
        Self(
            ALPHABET
                .choose_iter(rng)
                .into_iter()
                .flatten()
                .take(LEN)
                .map(|byte| char::from(*byte))
                .collect(),
        )
    }
}

impl FromStr for Code {
    type Err = BadCode;

    fn from_str(text: &str) -> Result<Self, BadCode> {
        let text: String = text.to_uppercase().chars().filter(|c| c.is_alphanumeric()).collect();
        let code = text.strip_prefix("VS").filter(|rest| rest.len() == LEN).unwrap_or(&text);
        let is_code = code.len() == LEN && code.bytes().all(|byte| ALPHABET.contains(&byte));
        is_code.then(|| Self(code.into())).ok_or(BadCode)
    }
}

impl TryFrom<String> for Code {
    type Error = BadCode;

    fn try_from(text: String) -> Result<Self, BadCode> {
        text.parse()
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, second) = self.0.split_at(LEN / 2);
        write!(f, "VS {first}-{second}")
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn a_code_is_read_however_it_was_typed() {
        for text in ["VS VS23-ABCD", " \"vs vs23–abcd\".\r\n", "vs23 abcd"] {
            assert_eq!(text.parse::<Code>().unwrap().to_string(), "VS VS23-ABCD");
        }
        assert!(
            ["VS 2345-678", "VS 2345-678O", "ÉÉÉÉ", ""]
                .iter()
                .all(|text| text.parse::<Code>().is_err())
        );
    }

    #[test]
    fn every_character_is_as_likely() {
        let rng = &mut rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let all: String = (0..31_000).map(|_| Code::random(rng).0).collect();
        // The remainder of a random byte would give eight of them 12 % more.
        assert!(
            ALPHABET
                .iter()
                .all(|byte| (7700..8300).contains(&all.matches(char::from(*byte)).count()))
        );
    }
}
