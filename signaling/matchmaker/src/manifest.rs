//! What two players must agree on.

use serde::{Deserialize, Serialize};

/// Only equal manifests are matched. What each part holds is up to the game.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Manifest {
    pub protocol: String,
    pub build: String,
    pub simulation: String,
    pub rules: String,
    pub content: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    #[error("protocol")]
    Protocol,
    #[error("build")]
    Build,
    #[error("simulation")]
    Simulation,
    #[error("rules")]
    Rules,
    #[error("content")]
    Content,
}

impl Manifest {
    /// Bytes in each part.
    pub const MAX_PART: usize = 128;

    pub fn first_difference(&self, other: &Self) -> Option<Part> {
        self.parts()
            .into_iter()
            .zip(other.parts())
            .find(|(ours, theirs)| ours != theirs)
            .map(|((part, _), _)| part)
    }

    pub(crate) fn fits(&self) -> bool {
        self.parts().iter().all(|(_, text)| text.len() <= Self::MAX_PART)
    }

    fn parts(&self) -> [(Part, &str); 5] {
        [
            (Part::Protocol, &self.protocol),
            (Part::Build, &self.build),
            (Part::Simulation, &self.simulation),
            (Part::Rules, &self.rules),
            (Part::Content, &self.content),
        ]
    }
}
