//! A player's name.

use std::fmt;
use std::str::FromStr;

use icu_normalizer::uts46::Uts46MapperBorrowed;
use serde::{Deserialize, Serialize};

/// A name in any script that is safe to print: trimmed, short, and free of control characters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadName {
    #[error("a name needs at least one visible character")]
    Empty,
    #[error("a name has at most {} characters", Name::MAX_CHARS)]
    TooLong,
    #[error("a name cannot hold control characters or line breaks")]
    Control,
}

impl Name {
    pub const MAX_CHARS: usize = 32;

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The form in which names are compared: lower case, with a hyphen between words.
    pub fn folded(&self) -> String {
        // As for domain names, so that one keyboard's "ë" equals another's.
        let lower: String = Uts46MapperBorrowed::new().map_normalize(self.0.chars()).collect();
        let words = lower.split(|c: char| c.is_whitespace() || c.is_ascii_punctuation());
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
    }

    /// This name with a number after it, shortened to fit.
    pub fn numbered(&self, number: u16) -> Self {
        let suffix = format!("-{number}");
        Self(self.0.chars().take(Self::MAX_CHARS - suffix.len()).chain(suffix.chars()).collect())
    }
}

/// Characters that could move a terminal's cursor, reorder a line, or hide in one.
fn is_control(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{061c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
}

impl FromStr for Name {
    type Err = BadName;

    fn from_str(text: &str) -> Result<Self, BadName> {
        let text = text.trim_start_matches('\u{feff}').trim();
        match text.chars().count() {
            0 => Err(BadName::Empty),
            count if count > Self::MAX_CHARS => Err(BadName::TooLong),
            _ if text.chars().any(is_control) => Err(BadName::Control),
            _ => Ok(Self(text.to_owned())),
        }
    }
}

impl TryFrom<String> for Name {
    type Error = BadName;

    fn try_from(text: String) -> Result<Self, BadName> {
        text.parse()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_trimmed_and_folded() {
        let name: Name = "\u{feff} Mary  O'Hara\r\n".parse().unwrap();
        assert_eq!((name.as_str(), name.folded().as_str()), ("Mary  O'Hara", "mary-o-hara"));
        assert_eq!("ЮЛЯ".parse::<Name>().unwrap().folded(), "юля");
        assert_eq!("ZOE\u{308}\u{a0}／鮑".parse::<Name>().unwrap().folded(), "zoë-鮑");
    }

    #[test]
    fn unprintable_names_are_refused() {
        assert_eq!(" ".parse::<Name>(), Err(BadName::Empty));
        assert_eq!("a\x1b[2J".parse::<Name>(), Err(BadName::Control));
        assert_eq!("a\u{202e}b".parse::<Name>(), Err(BadName::Control));
        assert_eq!("é".repeat(33).parse::<Name>(), Err(BadName::TooLong));
    }

    #[test]
    fn a_numbered_name_is_still_valid() {
        let numbered = "é".repeat(32).parse::<Name>().unwrap().numbered(12);
        assert!(numbered.as_str().ends_with("é-12"));
        assert_eq!(numbered.as_str().parse(), Ok(numbered));
    }
}
