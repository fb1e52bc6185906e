//! Logins to stores that have accounts, such as Berrry.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::Url;

const VERSION: u32 = 1;

/// A token that is safe to put in a header.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct AccountToken(pub(super) String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadToken {
    #[error("That token deploys apps. Never give it to a program; use your own sign-in instead.")]
    Deploys,
    #[error("That is not a sign-in token.")]
    Malformed,
}

/// Tokens by the origin that issued them. Nothing but that origin can find one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Accounts {
    version: u32,
    tokens: BTreeMap<String, AccountToken>,
}

impl Default for Accounts {
    fn default() -> Self {
        Self { version: VERSION, tokens: BTreeMap::new() }
    }
}

impl Accounts {
    /// `None` if the text is damaged, or from a newer version.
    pub fn from_stored(text: &str) -> Option<Self> {
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .ok()
            .filter(|accounts: &Self| accounts.version <= VERSION)
    }

    pub fn to_stored(&self) -> String {
        serde_json::to_string(self).expect("its keys are strings") + "\n"
    }

    pub fn insert(&mut self, store: &Url, token: AccountToken) {
        self.tokens.insert(store.origin().ascii_serialization(), token);
    }

    pub fn get(&self, store: &Url) -> Option<&AccountToken> {
        self.tokens.get(&store.origin().ascii_serialization())
    }
}

#[cfg(target_family = "wasm")]
impl AccountToken {
    /// Whoever views the page. The browser itself sends their cookie, to the page's own origin.
    pub const VIEWER: Self = Self(String::new());
}

impl FromStr for AccountToken {
    type Err = BadToken;

    /// Takes the bare token, or the whole address that sign-in ended at.
    fn from_str(text: &str) -> Result<Self, BadToken> {
        let text = text
            .rsplit_once("token=")
            .map_or(text, |(_, rest)| rest.split(['&', '#', ';']).next().unwrap_or(rest));
        let token = text.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\"'<>".contains(c));
        if token.to_ascii_lowercase().starts_with("brry_rw_") {
            return Err(BadToken::Deploys);
        }
        let plain =
            token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.=+/".contains(&byte));
        (plain && (8..=4096).contains(&token.len()))
            .then(|| Self(token.into()))
            .ok_or(BadToken::Malformed)
    }
}

impl TryFrom<String> for AccountToken {
    type Error = BadToken;

    fn try_from(text: String) -> Result<Self, BadToken> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_1_file_gives_its_token_to_one_origin_only() {
        let stored = "{\"version\":1,\"tokens\":{\"https://app.example\":\"aaaa.bbbb\"}}\n";
        let accounts = Accounts::from_stored(stored).unwrap();
        assert_eq!(accounts.to_stored(), stored);
        assert!(accounts.get(&"https://APP.example:443/x".parse().unwrap()).is_some());
        for other in [
            "http://app.example",
            "https://app.example:444",
            "https://app.example.evil.test",
            "https://app.example@evil.test",
        ] {
            assert!(accounts.get(&other.parse().unwrap()).is_none(), "{other}");
        }
        assert!(Accounts::from_stored(&stored.replace(":1", ":2")).is_none());
    }

    #[test]
    fn pasted_tokens_are_cleaned_or_refused() {
        let parse = |text: &str| text.parse::<AccountToken>().map(|token| token.0);
        assert_eq!(parse(" \"aaaa.bbbb\"\r\n").as_deref(), Ok("aaaa.bbbb"));
        assert_eq!(parse("http://127.0.0.1:9/x?token=aaaa.bbbb&a=1").as_deref(), Ok("aaaa.bbbb"));
        assert_eq!(
            [parse("brry_rw_12345"), parse("aaaa\r\nCookie: x")],
            [Err(BadToken::Deploys), Err(BadToken::Malformed)]
        );
    }
}
