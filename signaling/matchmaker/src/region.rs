//! Roughly where a player or a relay is.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A chain, in which each is the neighbour of the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Region {
    UsWest,
    #[default]
    UsEast,
    EuWest,
    EuCentral,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the regions are us-west, us-east, eu-west and eu-central")]
pub struct BadRegion;

impl Region {
    pub const ALL: [Self; 4] = [Self::UsWest, Self::UsEast, Self::EuWest, Self::EuCentral];

    pub(crate) fn distance(self, other: Self) -> u8 {
        (self as u8).abs_diff(other as u8)
    }

    /// How far along the chain a ticket of this age looks.
    pub(crate) fn reach(waited: Duration) -> u8 {
        match waited.as_secs() {
            0..10 => 0,
            10..30 => 1,
            _ => u8::MAX,
        }
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["us-west", "us-east", "eu-west", "eu-central"][*self as usize])
    }
}

impl FromStr for Region {
    type Err = BadRegion;

    fn from_str(text: &str) -> Result<Self, BadRegion> {
        Self::ALL
            .into_iter()
            .find(|region| region.to_string().eq_ignore_ascii_case(text.trim()))
            .ok_or(BadRegion)
    }
}
