//! The games that this player has: profiles, and the programs that were picked.

pub(crate) mod browse;
mod ini;
pub(crate) mod launch;
mod library;
mod profile;

use std::fs::{self, File};
use std::io::Read;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use vln_protocol::Name;

pub(crate) use self::library::{Library, pick};
pub(crate) use self::profile::{Profile, Teams};
use crate::home::Home;
use crate::say;
use crate::text::file_name;

/// Only this much of a program is hashed.
const MAX_HASHED: u64 = 64 * 1024 * 1024;

/// A profile whose program is there.
#[derive(Clone)]
pub(crate) struct Game {
    pub(crate) profile: Profile,
    pub(crate) folder: PathBuf,
    pub(crate) build: Option<NonZeroU32>,
}

impl Game {
    pub(crate) fn open(home: &Home, name: &Name) -> Result<Self> {
        let library = Library::load(home);
        let profile = library.get_profile(name)?;
        let program = &profile.client.program.0;
        let folder = profile.folder.clone().with_context(|| {
            format!("Pick {program} first, so that vlan knows where {name} is.")
        })?;
        let mut bytes = Vec::new();
        File::open(find_file(&folder, program)?)?.take(MAX_HASHED).read_to_end(&mut bytes)?;
        let hash = Sha256::digest(bytes);
        let build =
            NonZeroU32::new(u32::from_be_bytes(*hash.first_chunk().expect("it has 32 bytes")));
        Ok(Self { profile: profile.clone(), folder, build })
    }
}

/// `vlan games`.
pub(crate) fn list(home: &Home, add: Option<PathBuf>) -> Result<()> {
    add.map(|program| pick(home, &program, None)).transpose()?;
    let Library { profiles, problems, .. } = Library::load(home);
    for Profile { name, folder, client, .. } in profiles {
        match folder {
            Some(folder) => say!("{name:20}  {folder:?}"),
            None => say!("{name:20}  not found yet: vlan games --add PATH/{}", client.program.0),
        }
    }
    say!("\nYour own profiles go in {:?}.", home.profiles());
    ensure!(problems.is_empty(), problems.join("\n"));
    Ok(())
}

/// Finds a path as Windows would: in any letter case, and with either kind of slash.
fn find_file(folder: &Path, relative: &str) -> Result<PathBuf> {
    let step = |path: PathBuf, part: &str| {
        let exact = Some(path.join(part)).filter(|exact| exact.exists());
        exact.or_else(|| {
            entries(&path).find(|entry| file_name(entry).to_lowercase() == part.to_lowercase())
        })
    };
    let found = relative.split(['/', '\\']).try_fold(folder.into(), step);
    found.with_context(|| {
        format!("There is no {relative:?} in {folder:?}. If the game has moved, pick it again.")
    })
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
