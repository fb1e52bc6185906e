//! A game's profile, as `docs/profiles.md` describes it.
//!
//! Each rule is in the type of a field, so that breaking it is reported with its line.

use std::collections::BTreeMap;
use std::num::{NonZeroU8, NonZeroU16};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use vln_protocol::Name;

use crate::text;

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Profile {
    version: Version,
    pub(crate) name: Name,
    #[serde(default, deserialize_with = "deserialize_directory")]
    pub(crate) folder: Option<PathBuf>,
    #[serde(default)]
    pub(crate) ports: Vec<Ports>,
    pub(crate) client: Client,
    pub(crate) server: Option<Server>,
    pub(crate) settings: Option<Prefill>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Client {
    pub(crate) program: FileName,
    #[serde(default)]
    pub(crate) arguments: Vec<Template<false>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Server {
    pub(crate) program: FileName,
    #[serde(default)]
    pub(crate) arguments: Vec<Template<true>>,
    pub(crate) port: Option<NonZeroU16>,
    /// The server is the host's own game too.
    #[serde(default)]
    pub(crate) plays: bool,
    #[serde(default, deserialize_with = "deserialize_teams")]
    pub(crate) teams: Option<Teams>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Teams {
    pub(crate) least: NonZeroU8,
    pub(crate) most: NonZeroU8,
    pub(crate) called: Option<Name>,
}

/// Values to set in a copy of the game's INI file.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Prefill {
    #[serde(deserialize_with = "deserialize_relative_file")]
    pub(crate) file: String,
    /// By section, then by key.
    pub(crate) set: BTreeMap<SectionName, BTreeMap<KeyName, Template<false>>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct SectionName(pub(crate) String);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct KeyName(pub(crate) String);

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "u32")]
struct Version;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct FileName(pub(crate) String);

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(crate) struct Ports(pub(crate) RangeInclusive<u16>);

/// Text with blanks. `{teams}` is the host's choice, so only the host's server may have it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Template<const SERVER: bool>(String);

/// What goes in a template's blanks.
#[derive(Default)]
pub(crate) struct Blanks {
    pub(crate) host: String,
    pub(crate) settings: String,
    pub(crate) teams: String,
}

impl Profile {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = text::decode(bytes)?;
        let profile: Self = toml::from_str(&text).map_err(|error| {
            let number = text::line_number(&text, error.span().map_or(0, |span| span.start));
            let line = text.lines().nth(number - 1).unwrap_or_default();
            let is_path = line.contains('"') && line.contains('\\');
            let hint = match line.contains('\u{a0}') {
                true => ". It has a no-break space, as text from a web page does; type it again",
                false if is_path => ". Put text with a backslash in 'single quotes'",
                false => "",
            };
            format!("line {number}: {}{hint}", text::printable(error.message()))
        })?;
        let is_code = |line: &str| !line.trim_start().starts_with('#');
        match text.lines().position(|line| is_code(line) && line.contains("{settings}")) {
            Some(at) if profile.settings.is_none() => {
                Err(format!("line {}: {{settings}} needs a [settings] part", at + 1))
            }
            _ => Ok(profile),
        }
    }

    /// The name in a profile that may be invalid otherwise.
    pub(crate) fn parse_name(bytes: &[u8]) -> Option<Name> {
        #[derive(Deserialize)]
        struct NameLine {
            name: Name,
        }
        let text = text::decode(bytes).ok()?;
        text.lines().find_map(|line| Some(toml::from_str::<NameLine>(line).ok()?.name))
    }

    /// For a program that no profile knows.
    pub(crate) fn bare(name: Name, program: &Path) -> Self {
        let client = Client { program: FileName(text::file_name(program)), arguments: Vec::new() };
        Self {
            version: Version,
            name,
            folder: program.parent().map(Into::into),
            ports: Vec::new(),
            client,
            server: None,
            settings: None,
        }
    }

    pub(crate) fn has_program(&self, file_name: &str) -> bool {
        let server = self.server.iter().map(|server| &server.program);
        server
            .chain([&self.client.program])
            .any(|own| own.0.to_lowercase() == file_name.to_lowercase())
    }
}

impl<const SERVER: bool> Template<SERVER> {
    pub(crate) fn fill(&self, blanks: &Blanks) -> String {
        // The path goes in last, since it could itself hold braces.
        self.0
            .replace("{host}", &blanks.host)
            .replace("{teams}", &blanks.teams)
            .replace("{settings}", &blanks.settings)
    }
}

impl<const SERVER: bool> TryFrom<String> for Template<SERVER> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let blanks = text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
        let known =
            |blank: &&str| matches!((*blank, SERVER), ("host" | "settings", _) | ("teams", true));
        // Braces round anything but a word, such as a GUID, are plain text.
        match blanks
            .filter(|blank| blank.chars().all(char::is_alphabetic))
            .find(|blank| !known(blank))
        {
            Some(blank) => {
                Err(format!("{{{blank}}} is not {{host}}, {{settings}} or a server's {{teams}}"))
            }
            None => reject_control_characters(text).map(Self),
        }
    }
}

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        (version == VERSION)
            .then_some(Self)
            .ok_or(format!("this vlan reads profiles of version {VERSION}"))
    }
}

impl TryFrom<String> for FileName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = reject_control_characters(text)?.trim().to_owned();
        (!name.is_empty() && !name.contains(['/', '\\', ':']))
            .then_some(Self(name))
            .ok_or("give the program's file name alone, and its place as `folder`".into())
    }
}

impl TryFrom<String> for SectionName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = reject_control_characters(text)?.trim().to_owned();
        (!name.contains(']'))
            .then_some(Self(name))
            .ok_or("give the section's name without brackets".into())
    }
}

impl TryFrom<String> for KeyName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = reject_control_characters(text)?.trim().to_owned();
        (!name.is_empty() && !name.contains('=') && !name.starts_with([';', '[']))
            .then_some(Self(name))
            .ok_or("a key cannot be empty, hold =, or start with ; or [".into())
    }
}

impl TryFrom<toml::Value> for Ports {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, &'static str> {
        text::port_range(value.as_str().unwrap_or(&value.to_string())).map(Self)
    }
}

fn deserialize_directory<'de, D: Deserializer<'de>>(input: D) -> Result<Option<PathBuf>, D::Error> {
    let path = reject_control_characters(String::deserialize(input)?).map_err(D::Error::custom)?;
    Ok(Some(path.into()))
}

fn deserialize_relative_file<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let path = reject_control_characters(String::deserialize(input)?).map_err(D::Error::custom)?;
    let (path, is_directory) = (path.trim(), |name| matches!(name, "" | "." | ".."));
    if path.contains(':') || path.rsplit(['/', '\\']).next().is_none_or(is_directory) {
        return Err(D::Error::custom("give the path of a file, relative to the game's folder"));
    }
    Ok(path.into())
}

fn deserialize_teams<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Teams>, D::Error> {
    match Teams::deserialize(input)? {
        Teams { least, most, .. } if least > most => {
            Err(D::Error::custom(format!("`least` ({least}) is above `most` ({most})")))
        }
        teams => Ok(Some(teams)),
    }
}

/// In double quotes TOML reads the `\r` of `cfg\racer.ini` as a carriage return.
fn reject_control_characters(text: String) -> Result<String, String> {
    match text.chars().find(|c| c.is_control()) {
        Some(c) => Err(format!("it holds the control character {}", c.escape_default())),
        None => Ok(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIQUID_WAR: &str = include_str!("../../../../profiles/liquid-war.toml");

    #[test]
    fn it_reads_the_same_however_notepad_saved_it() {
        let plain = LIQUID_WAR.replace("Liquid", "Líquid");
        let marked = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
        let wide = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
        for saved in [marked.clone().into_bytes(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
            assert_eq!(Profile::parse(&saved).unwrap(), Profile::parse(plain.as_bytes()).unwrap());
        }
        let ansi = Profile::parse(b"version = 1\r\nname = \"L\xedquid\"").unwrap_err();
        assert!(ansi.starts_with("line 2:") && ansi.contains("UTF-8"), "{ansi}");
    }

    #[test]
    fn a_mistake_is_reported_with_its_line() {
        for (old, new, line, cause) in [
            ("version = 1", "version = 2", 1, "version 1"),
            ("[8035]", "[\"9-8\"]", 3, "a port is"),
            ("[8035]", "[8035]\nfolder = \"C:\\Games\"", 4, "single quotes"),
            ("\"lwwin.exe\"", "\"../sh\"", 6, "file name alone"),
            ("{settings}", "{teams}", 7, "{teams} is not"),
            ("[8035]", "[8035]\nfolder = \"C:\\temp\"", 4, "character \\t. Put text"),
            ("\"lwwin.exe\"", "\"bin\\run.exe\"", 6, "character \\r. Put text"),
            ("data/lwwin.cfg", "cfg\\racer.ini", 17, "character \\r. Put text"),
            ("data/lwwin.cfg", "cfg\\new.ini", 17, "character \\n. Put text"),
            ("data/lwwin.cfg", "C:/lwwin.cfg", 17, "relative to"),
            ("data/lwwin.cfg", "data/", 17, "path of a file"),
            ("least = 2", "least = 7", 14, "`least` (7) is above `most` (6)"),
            ("teams = { least = 2, most = 6 }", "teams.least = 3\nteams.most = 2", 14, "is above"),
            (
                "teams = { least = 2, most = 6 }",
                "[server.teams]\nleast = 3\nmost = 2",
                14,
                "is above",
            ),
            ("set.MAIN", "set.'[MAIN]'", 19, "without brackets"),
            ("set.MAIN", "set.\"A\\nB\"", 19, "control character"),
            ("{ DUMMY", "{ 'A=B'", 19, "a key cannot"),
            ("port = 8035", "\"\\u001b[2J\" = 1", 13, "unknown field"),
        ] {
            let error = Profile::parse(LIQUID_WAR.replace(old, new).as_bytes()).unwrap_err();
            assert!(
                error.starts_with(&format!("line {line}:")) && error.contains(cause),
                "{error}"
            );
            assert!(!error.contains('\x1b'));
        }
    }

    #[test]
    fn the_documented_example_is_a_profile() {
        let page = include_str!("../../../../../docs/profiles.md");
        let example = page.split("```toml").nth(1).unwrap().split("```").next().unwrap();
        assert_eq!(
            Profile::parse(example.as_bytes()).unwrap().ports,
            [Ports(2300..=2400), Ports(47624..=47624)]
        );
    }
}
