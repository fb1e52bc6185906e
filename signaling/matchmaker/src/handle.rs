//! The name by which a player can be challenged.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Kept in lower case, and shown after an `@`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Handle(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("A handle is a letter or digit, then up to 31 letters, digits, _ or -.")]
pub struct BadHandle;

impl FromStr for Handle {
    type Err = BadHandle;

    fn from_str(text: &str) -> Result<Self, BadHandle> {
        let text = text.trim();
        let text = text.trim_prefix('@');
        let fits = |(at, byte): (usize, u8)| {
            byte.is_ascii_alphanumeric() || (at > 0 && b"_-".contains(&byte))
        };
        let is_handle = (1..=32).contains(&text.len()) && text.bytes().enumerate().all(fits);
        is_handle.then(|| Self(text.to_ascii_lowercase())).ok_or(BadHandle)
    }
}

impl TryFrom<String> for Handle {
    type Error = BadHandle;

    fn try_from(text: String) -> Result<Self, BadHandle> {
        text.parse()
    }
}

impl fmt::Display for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{}", self.0)
    }
}
