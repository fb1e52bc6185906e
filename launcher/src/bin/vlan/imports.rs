//! Finding out from a program's imports whether it will load a `wsock32.dll` that lies beside it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use anyhow::{Context, Result, ensure};
use object::pe::{ImageNtHeaders32, ImageNtHeaders64};
use object::read::pe::{ImageNtHeaders, PeFile};
use object::{FileKind, LittleEndian, ReadCache};

use crate::text::file_name;

pub(crate) const WSOCK32: &str = "wsock32.dll";
const WS2_32: &str = "ws2_32.dll";

/// Programs and DLLs in one directory.
const MAX_MODULES: usize = 4096;

/// DLLs that are read from one import table.
const MAX_IMPORTS: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum WinsockUse {
    /// It loads `wsock32.dll` before any of its code can use `ws2_32.dll`.
    Wsock32,
    /// It can use `ws2_32.dll` first, from the file of this name.
    Ws2_32(String),
    NotFound,
}

/// The programs and DLLs of one directory, by file name in lower case.
pub(crate) struct Modules(BTreeMap<String, Module>);

struct Module {
    file_name: String,
    /// In lower case.
    imports: Vec<String>,
    /// Which of `wsock32` and `ws2_32` occur in the file, as they do for a delayed import or a
    /// call of `LoadLibrary`.
    mentions: [bool; 2],
}

impl Modules {
    /// Reads those of `files` that are programs or DLLs, apart from a shim.
    pub(crate) fn read(files: &[PathBuf]) -> Result<Self> {
        let paths: Vec<_> = files
            .iter()
            .map(|path| (file_name(path).to_lowercase(), path))
            .filter(|(name, path)| name != WSOCK32 && is_module_name(name) && path.is_file())
            .collect();
        ensure!(
            paths.len() <= MAX_MODULES,
            "That folder has over {MAX_MODULES} programs and DLLs."
        );
        let widen = |name: &str| name.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let patterns = ["wsock32", "ws2_32"].into_iter().flat_map(|it| [it.into(), widen(it)]);
        let searcher =
            AhoCorasick::builder().ascii_case_insensitive(true).build::<_, Vec<u8>>(patterns)?;
        let modules = paths.into_iter().map(|(name, path)| {
            let module = Module::read(path, &searcher);
            Ok((name, module.with_context(|| format!("Cannot read {path:?}"))?))
        });
        modules.collect::<Result<_>>().map(Self)
    }

    /// How `program` reaches Winsock, by itself and through the DLLs beside it that it imports.
    pub(crate) fn classify_program(&self, program: &Path) -> WinsockUse {
        let loaded = self.list_dependencies(&file_name(program).to_lowercase());
        if loaded.iter().any(|module| module.has_import(WSOCK32)) {
            return WinsockUse::Wsock32;
        }
        let importer = loaded.iter().find(|module| module.has_import(WS2_32));
        match importer.or_else(|| loaded.iter().find(|module| module.mentions[1])) {
            Some(module) => WinsockUse::Ws2_32(module.file_name.clone()),
            None if loaded.iter().any(|module| module.mentions[0]) => WinsockUse::Wsock32,
            None => WinsockUse::NotFound,
        }
    }

    /// How a program with no Winsock of its own may reach it: through any DLL that it loads later.
    pub(crate) fn classify_plugins(&self) -> WinsockUse {
        let dlls = self.0.keys().filter(|name| name.ends_with(".dll"));
        let uses: Vec<_> = dlls.map(|name| self.classify_program(Path::new(name))).collect();
        let bypass = uses.iter().find(|usage| matches!(usage, WinsockUse::Ws2_32(_)));
        let found = bypass.or_else(|| uses.iter().find(|usage| **usage == WinsockUse::Wsock32));
        found.cloned().unwrap_or(WinsockUse::NotFound)
    }

    /// The module `name`, and those in the directory that are loaded with it.
    fn list_dependencies(&self, name: &str) -> Vec<&Module> {
        let (mut pending, mut visited, mut loaded) = (vec![name], BTreeSet::new(), Vec::new());
        while let Some(name) = pending.pop() {
            if let Some(module) = self.0.get(name).filter(|_| visited.insert(name)) {
                pending.extend(module.imports.iter().map(String::as_str));
                loaded.push(module);
            }
        }
        loaded
    }
}

impl Module {
    fn read(path: &Path, searcher: &AhoCorasick) -> Result<Self> {
        let (data, mut imports) = (ReadCache::new(File::open(path)?), Vec::new());
        // Packers write malformed tables. The names that are missed are still found as text.
        let _ = match FileKind::parse(&data) {
            Ok(FileKind::Pe64) => read_imports::<ImageNtHeaders64>(&data, &mut imports),
            _ => read_imports::<ImageNtHeaders32>(&data, &mut imports),
        };
        let mut mentions = [false; 2];
        for found in searcher.stream_find_iter(File::open(path)?) {
            mentions[found?.pattern().as_usize() / 2] = true;
        }
        Ok(Self { file_name: file_name(path), imports, mentions })
    }

    fn has_import(&self, dll: &str) -> bool {
        self.imports.iter().any(|import| import == dll)
    }
}

fn read_imports<Headers: ImageNtHeaders>(
    data: &ReadCache<File>,
    imports: &mut Vec<String>,
) -> object::Result<()> {
    let Some(table) = PeFile::<Headers, _>::parse(data)?.import_table()? else { return Ok(()) };
    for descriptor in table.descriptors()?.take(MAX_IMPORTS) {
        let name = String::from_utf8_lossy(table.name(descriptor?.name.get(LittleEndian))?);
        // The loader adds the extension if it is missing.
        imports.push(name.to_lowercase() + if name.contains('.') { "" } else { ".dll" });
    }
    Ok(())
}

fn is_module_name(lower_case_name: &str) -> bool {
    lower_case_name.ends_with(".exe") || lower_case_name.ends_with(".dll")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A 32-bit image whose one section imports `dlls`, followed by `text`.
    fn create_image(dlls: &[&str], text: &[u8]) -> Vec<u8> {
        let mut image = vec![0; 1024];
        let headers = [(0, 0x5a4d), (60, 64), (64, 0x4550), (68, 0x1_014c), (84, 224), (88, 0x10b)];
        let directories = [(180, 16), (192, 0x1000), (196, 200)];
        let section = [(320, 512), (324, 0x1000), (328, 512), (332, 512)];
        let names = (0..dlls.len()).map(|index| (524 + 20 * index, 0x1100 + 32 * index as u32));
        for (offset, value) in headers.into_iter().chain(directories).chain(section).chain(names) {
            image[offset..][..4].copy_from_slice(&u32::to_le_bytes(value));
        }
        for (index, name) in dlls.iter().enumerate() {
            image[768 + 32 * index..][..name.len()].copy_from_slice(name.as_bytes());
        }
        [&image, text].concat()
    }

    fn read_modules(files: &[(&str, Vec<u8>)]) -> Result<Modules> {
        let directory = tempfile::tempdir()?;
        let paths: Vec<_> = files.iter().map(|(name, _)| directory.path().join(name)).collect();
        paths.iter().zip(files).try_for_each(|(path, (_, bytes))| std::fs::write(path, bytes))?;
        Modules::read(&paths)
    }

    #[test]
    fn only_a_program_that_loads_wsock32_first_is_covered() {
        let bypass = |file: &str| WinsockUse::Ws2_32(file.into());
        for (imports, text, expected) in [
            (&["WSOCK32.dll"][..], &b""[..], WinsockUse::Wsock32),
            (&["WS2_32.dll", "wsock32"], b"", WinsockUse::Wsock32),
            (&["WS2_32.dll", "OLD.DLL"], b"", WinsockUse::Wsock32),
            (&[], b"WSock32.dll", WinsockUse::Wsock32),
            (&["WS2_32.dll"], b"", bypass("Game.exe")),
            (&["WS2_32.dll"], b"wsock32.dll", bypass("Game.exe")),
            (&["cycle.dll"], b"", bypass("New.dll")),
            (&[], b"wsock32.dll w\0s\x002\0_\x003\x002\0", bypass("Game.exe")),
            (&["kernel32.dll"], b"", WinsockUse::NotFound),
        ] {
            let modules = read_modules(&[
                ("Game.exe", create_image(imports, text)),
                ("Old.dll", create_image(&["wsock32.dll"], b"")),
                ("Cycle.dll", create_image(&["new.dll"], b"")),
                ("New.dll", create_image(&["cycle.dll", "ws2_32.dll"], b"")),
            ]);
            let actual = modules.unwrap().classify_program(Path::new("Game.exe"));
            assert_eq!(actual, expected, "{imports:?}");
        }
    }

    #[test]
    fn plugins_are_covered_only_if_none_can_bypass_the_shim() {
        let old = ("old.dll", create_image(&["wsock32.dll"], b""));
        let new = ("new.dll", create_image(&["ws2_32.dll"], b""));
        let shim = (WSOCK32, create_image(&["ws2_32.dll"], b""));
        for (files, expected) in [
            (vec![shim.clone()], WinsockUse::NotFound),
            (vec![old.clone(), shim], WinsockUse::Wsock32),
            (vec![old, new], WinsockUse::Ws2_32("new.dll".into())),
        ] {
            assert_eq!(read_modules(&files).unwrap().classify_plugins(), expected);
        }
    }

    #[test]
    fn a_shims_directory_holds_4096_modules() {
        let names: Vec<_> = (0..4097).map(|number| format!("{number}.dll")).collect();
        let files: Vec<_> = names.iter().map(|name| (name.as_str(), Vec::new())).collect();
        assert!(read_modules(&files[1..]).is_ok() && read_modules(&files).is_err());
    }
}
