//! What the player chose last time.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use url::Url;
use vln_protocol::Name;

use crate::text;

/// Version 1 lacks `privacy` and `game_programs`, which then take their defaults.
const VERSION: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    version: u32,
    pub(crate) name: Option<Name>,
    pub(crate) game: Option<Name>,
    pub(crate) place: Place,
    pub(crate) server: Option<Url>,
    /// The programs that were picked, latest first.
    pub(crate) programs: Vec<PathBuf>,
    /// The picked program that each game's name stands for.
    pub(crate) game_programs: BTreeMap<Name, PathBuf>,
    pub(crate) privacy: Privacy,
}

/// The choices on the page that decide who learns what.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Privacy {
    pub(crate) relay_only: bool,
    pub(crate) show_email: bool,
    /// A room on a server is listed.
    pub(crate) public: bool,
    /// Newcomers to a listed room wait to be accepted.
    pub(crate) approval: bool,
}

impl Default for Privacy {
    fn default() -> Self {
        Self { relay_only: false, show_email: false, public: false, approval: true }
    }
}

/// Where the friends are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Place {
    #[default]
    Network,
    Internet,
    Server,
    Berrry,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            version: VERSION,
            name: None,
            game: None,
            place: Place::default(),
            server: None,
            programs: Vec::new(),
            game_programs: BTreeMap::new(),
            privacy: Privacy::default(),
        }
    }
}

impl Settings {
    pub(crate) fn from_stored(bytes: &[u8]) -> Result<Self> {
        let settings: Self =
            serde_json::from_str(&text::decode(bytes).map_err(|error| anyhow!(error))?)?;
        ensure!(settings.version <= VERSION, "it is from a newer vlan");
        Ok(Self { version: VERSION, ..settings })
    }

    /// The player's name, if they gave none this time.
    pub(crate) fn usual_name(&self) -> Name {
        let user = || whoami::username().ok()?.parse().ok();
        self.name.clone().or_else(user).unwrap_or_else(|| "Player".parse().expect("that is a name"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMMON_FIELDS: &str = r#""name":"Zoë","game":"Doom","place":"server","server":"http://a.example/","programs":["/d.exe"]"#;

    fn load_and_store(text: &str) -> Result<String> {
        Ok(serde_json::to_string(&Settings::from_stored(text.as_bytes())?)?)
    }

    #[test]
    fn version_1_opens_whole() {
        let stored = format!("\u{feff}{{\"version\":1,{COMMON_FIELDS}}}\r\n");
        let added = r#""game_programs":{},"privacy":{"relay_only":false,"show_email":false,"public":false,"approval":true}"#;
        let expected = format!(r#"{{"version":2,{COMMON_FIELDS},{added}}}"#);
        assert_eq!(load_and_store(&stored).unwrap(), expected);
    }

    #[test]
    fn version_2_opens_whole_and_a_later_one_is_refused() {
        let added = r#""game_programs":{"Doom":"/d.exe"},"privacy":{"relay_only":true,"show_email":true,"public":true,"approval":false}"#;
        let stored = format!(r#"{{"version":2,{COMMON_FIELDS},{added}}}"#);
        assert_eq!(load_and_store(&stored).unwrap(), stored);
        assert!(load_and_store(&stored.replace(":2,", ":3,")).is_err());
    }
}
