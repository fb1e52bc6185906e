//! Listing a folder for the page's file picker, since a browser's own never tells a path.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::{entries, file_name};

const MAX_ENTRIES: usize = 5000;

#[derive(Serialize)]
pub(crate) struct Listing {
    path: PathBuf,
    parent: Option<PathBuf>,
    entries: Vec<Entry>,
    /// The folder has more than is listed.
    cut: bool,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    path: String,
    is_program: bool,
}

/// With no folder, it lists the player's own.
pub(crate) fn list(folder: Option<&Path>) -> Result<Listing> {
    let path =
        std::path::absolute(folder.map(Into::into).or_else(dirs::home_dir).unwrap_or("/".into()))?;
    fs::read_dir(&path).with_context(|| format!("Cannot open {path:?}"))?;
    let is_root = path.parent().is_none();
    let drives = ('A'..='Z')
        .filter(|_| cfg!(windows) && is_root)
        .map(|letter| format!("{letter}:\\").into());
    let mut entries: Vec<_> =
        drives.chain(entries(&path)).filter_map(describe).take(MAX_ENTRIES + 1).collect();
    entries.sort_by_cached_key(|entry| {
        (!entry.is_program, entry.name.starts_with('.'), entry.name.to_lowercase())
    });
    let cut = entries.len() > MAX_ENTRIES;
    entries.truncate(MAX_ENTRIES);
    Ok(Listing { parent: path.parent().map(Into::into), cut, path, entries })
}

fn describe(entry: PathBuf) -> Option<Entry> {
    let (path, is_program) = (entry.to_str()?.to_owned(), !entry.is_dir());
    let name = Some(file_name(&entry)).filter(|name| !name.is_empty()).unwrap_or(path.clone());
    (!is_program || name.to_lowercase().ends_with(".exe")).then_some(Entry {
        name,
        path,
        is_program,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_is_cut_at_5000_entries() {
        let folder = tempfile::tempdir().unwrap();
        for (numbers, cut) in [(0..5000, false), (5000..5001, true)] {
            numbers.for_each(|n| fs::write(folder.path().join(format!("{n}.exe")), "").unwrap());
            let listing = list(Some(folder.path())).unwrap();
            assert_eq!((listing.entries.len(), listing.cut), (5000, cut));
        }
    }
}
