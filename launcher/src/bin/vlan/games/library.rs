//! Loading the profiles, and binding each game's name to a picked program.
//!
//! Bindings are stored, so a name goes on meaning the same program while others come and go.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use vln_protocol::Name;

use super::{Profile, entries};
use crate::home::Home;
use crate::parts::width_of;
use crate::settings::Settings;
use crate::text::{self, file_name};

const SHIPPED: [&str; 2] = [
    include_str!("../../../../profiles/liquid-war.toml"),
    include_str!("../../../../profiles/chocolate-doom.toml"),
];

const MAX_PROFILES: usize = 256;
const MAX_PROFILE_LEN: u64 = 64 * 1024;

/// Of picked programs, only this many of the latest are remembered.
const MAX_PICKED: usize = 256;

#[derive(Default)]
pub(crate) struct Library {
    /// A profile has a folder once its game has been found.
    pub(crate) profiles: Vec<Profile>,
    /// The files that could not be used, and why.
    pub(crate) problems: Vec<String>,
    /// The problem of each invalid profile whose name could be read, by folded name.
    invalid_profiles: BTreeMap<String, String>,
    /// The picked programs that no longer exist, by folded name.
    missing_programs: BTreeMap<String, PathBuf>,
}

impl Library {
    /// Also stores the bindings of programs that had none, such as those of version 1 settings.
    pub(crate) fn load(home: &Home) -> Self {
        let mut library = Self::load_profiles(home);
        if let Err(error) = home.change_settings(|settings| library.bind_programs(settings)) {
            library.problems.push(format!("{error:#}"));
        }
        library
    }

    pub(crate) fn get_profile(&self, name: &Name) -> Result<&Profile> {
        let key = name.folded();
        // Another game of that name would start without the profile's ports and settings.
        if let Some(problem) = self.invalid_profiles.get(&key) {
            bail!("The profile of {name} has a mistake: {problem}");
        }
        if let Some(program) = self.missing_programs.get(&key) {
            bail!("There is no program at {program:?}. If {name} has moved, pick it again.");
        }
        let found = self.profiles.iter().find(|profile| profile.name.folded() == key);
        found.with_context(|| format!("You have no game called {name}."))
    }

    /// Whether `name` is a game that has been found, or one whose profile is invalid.
    pub(crate) fn is_configured(&self, name: &Name) -> bool {
        self.invalid_profiles.contains_key(&name.folded())
            || self.get_profile(name).is_ok_and(|profile| profile.folder.is_some())
    }

    fn load_profiles(home: &Home) -> Self {
        let shipped = SHIPPED.map(|text| Profile::parse(text.as_bytes()).expect("it is tested"));
        let mut library = Self { profiles: shipped.into(), ..Self::default() };
        for (index, path) in list_profile_files(&home.profiles()).iter().enumerate() {
            let (result, name) = match read_profile_file(path, index) {
                Ok(bytes) => (
                    Profile::parse(&bytes).map_err(|error| anyhow!(error)),
                    Profile::parse_name(&bytes),
                ),
                Err(error) => (Err(error), None),
            };
            match result {
                Ok(mut profile) => {
                    profile.folder = profile.folder.map(|folder| home.profiles().join(folder));
                    library.profiles.retain(|other| other.name.folded() != profile.name.folded());
                    library.profiles.push(profile);
                }
                Err(error) => {
                    let problem = format!("{path:?}, {error}.");
                    library.invalid_profiles.extend(name.map(|it| (it.folded(), problem.clone())));
                    library.problems.push(problem);
                }
            }
        }
        library
    }

    /// Locates the profiles that name no directory, and adds a profile for each other program.
    fn bind_programs(&mut self, settings: &mut Settings) {
        let picked: BTreeSet<_> = settings.programs.iter().collect();
        let mut previous: BTreeMap<_, _> = std::mem::take(&mut settings.game_programs)
            .into_iter()
            .filter(|(_, program)| picked.contains(program))
            .map(|(name, program)| (name.folded(), (name, program)))
            .collect();
        let mut unnamed: Vec<_> = settings.programs.iter().filter(|it| it.exists()).collect();
        let latest_first = unnamed.clone();

        for profile in &mut self.profiles {
            // A profile takes its name from any other program that had it.
            let bound = previous.remove(&profile.name.folded()).map(|(_, program)| program);
            if profile.folder.is_some() {
                continue;
            }
            let mut candidates = bound.iter().chain(latest_first.iter().copied());
            let Some(program) = candidates.find(|it| profile.has_program(&file_name(it))) else {
                continue;
            };
            profile.folder = program.parent().filter(|_| program.exists()).map(Into::into);
            settings.game_programs.insert(profile.name.clone(), program.clone());
            // Earlier copies of this game get no name of their own.
            unnamed.retain(|other| !profile.has_program(&file_name(other)));
        }

        let profile_names = self.profiles.iter().map(|profile| profile.name.folded());
        let mut taken: BTreeSet<_> = profile_names.chain(previous.keys().cloned()).collect();
        let mut bindings: Vec<_> = previous.into_values().collect();
        // By path, which gives the programs of version 1 settings the names that they had there.
        unnamed.sort();
        for program in unnamed {
            if bindings.iter().all(|(_, bound)| bound != program) && !self.has_owner(program) {
                bindings.push((reserve_name(program, &mut taken), program.clone()));
            }
        }
        bindings.sort_by(|(_, left), (_, right)| left.cmp(right));
        for (name, program) in &bindings {
            if !program.exists() {
                self.missing_programs.insert(name.folded(), program.clone());
            } else if !self.has_owner(program) {
                self.profiles.push(Profile::bare(name.clone(), program));
            }
        }
        settings.game_programs.extend(bindings);
    }

    fn has_owner(&self, program: &Path) -> bool {
        self.list_owners(program).next().is_some()
    }

    fn list_owners(&self, program: &Path) -> impl Iterator<Item = &Profile> {
        let (name, directory) = (file_name(program), program.parent());
        self.profiles.iter().filter(move |profile| {
            profile.folder.as_deref() == directory && profile.has_program(&name)
        })
    }
}

/// Remembers a program, and returns the name of its game.
///
/// Of several profiles for one program, `selected` is preferred, and then the stored choice.
pub(crate) fn pick(home: &Home, program: &Path, selected: Option<&Name>) -> Result<Name> {
    let program = std::path::absolute(program).ok().context("Give the path of the game's .exe.")?;
    let width =
        width_of(&program).with_context(|| format!("There is no program at {program:?}."))?;
    width.with_context(|| format!("Cannot run {program:?}"))?;
    let (mut library, mut stored_choice) = (Library::load_profiles(home), None);
    home.change_settings(|settings| {
        // Version 1 settings get their names first, or this program could take one of them.
        Library { profiles: library.profiles.clone(), ..Library::default() }
            .bind_programs(settings);
        settings.programs.retain(|other| *other != program);
        settings.programs.insert(0, program.clone());
        settings.programs.truncate(MAX_PICKED);
        // A profile that names no directory follows the latest pick of one of its programs.
        let relocated = library.profiles.iter().filter(|profile| {
            profile.folder.is_none() && profile.has_program(&file_name(&program))
        });
        relocated.for_each(|profile| drop(settings.game_programs.remove(&profile.name)));
        library.bind_programs(settings);
        stored_choice = settings.game.clone();
    })?;
    let names = library.list_owners(&program).map(|profile| profile.name.clone());
    names
        .min_by_key(|name| (Some(name) != selected, Some(name) != stored_choice.as_ref()))
        .context("The program has gone.")
}

/// The stem of `program`, with the first number whose folded form is not in `taken`.
fn reserve_name(program: &Path, taken: &mut BTreeSet<String>) -> Name {
    let stem = text::printable(&program.file_stem().unwrap_or_default().to_string_lossy());
    let short: String = stem.chars().take(Name::MAX_CHARS).collect();
    let base: Name = short.parse().or_else(|_| "Game".parse()).expect("that is a name");
    let mut names = [base.clone()].into_iter().chain((2..).map(|number| base.numbered(number)));
    names.find(|name| taken.insert(name.folded())).expect("there are more numbers than games")
}

fn list_profile_files(directory: &Path) -> Vec<PathBuf> {
    // Notepad adds .txt unless it is told not to.
    let is_profile =
        |path: &PathBuf| file_name(path).to_lowercase().trim_end_matches(".txt").ends_with(".toml");
    let mut files: Vec<_> = entries(directory).filter(is_profile).take(MAX_PROFILES + 1).collect();
    files.sort();
    files
}

fn read_profile_file(path: &Path, index: usize) -> Result<Vec<u8>> {
    ensure!(index < MAX_PROFILES, "only {MAX_PROFILES} profiles are read");
    ensure!(
        fs::metadata(path)?.len() <= MAX_PROFILE_LEN,
        "a profile has at most {MAX_PROFILE_LEN} bytes"
    );
    Ok(fs::read(path)?)
}

#[cfg(test)]
mod tests;
