//! From a game's profile to its running program.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::Ipv4Addr;
use std::num::NonZeroU8;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs::{UTF_8, WINDOWS_1252};
use winsock_handover::{NOT_REDIRECTED, Ticket};

use super::ini::Entry;
use super::profile::{Blanks, Prefill};
use super::{Game, file_name, find_file, ini};
use crate::args::{Run, Wine};
use crate::home::{Home, write_whole};
use crate::parts::width_of;
use crate::{run, text};

/// Output past this is thrown away.
const MAX_OUTPUT: u64 = 1024 * 1024;

const MAX_SETTINGS_LEN: u64 = 4 * 1024 * 1024;

pub(crate) struct Launch {
    home: Home,
    folder: PathBuf,
    command: Vec<OsString>,
    output: PathBuf,
}

impl Game {
    pub(crate) async fn client(&self, home: &Home, wine: &Wine, host: Ipv4Addr) -> Result<Launch> {
        let (client, blanks) = (&self.profile.client, self.blanks(home, wine, host).await?);
        let arguments = client.arguments.iter().map(|argument| argument.fill(&blanks));
        self.launch(home, &client.program.0, arguments, "game.log")
    }

    pub(crate) fn plain(&self, home: &Home) -> Result<Launch> {
        self.launch(home, &self.profile.client.program.0, std::iter::empty(), "game.log")
    }

    pub(crate) async fn server(
        &self,
        home: &Home,
        wine: &Wine,
        host: Ipv4Addr,
        teams: Option<NonZeroU8>,
    ) -> Result<Launch> {
        let name = &self.profile.name;
        let server =
            self.profile.server.as_ref().with_context(|| format!("{name} has no server."))?;
        let blanks = Blanks {
            teams: teams.map_or(2, u8::from).to_string(),
            ..self.blanks(home, wine, host).await?
        };
        let arguments = server.arguments.iter().map(|argument| argument.fill(&blanks));
        self.launch(home, &server.program.0, arguments, "server.log")
    }

    fn launch(
        &self,
        home: &Home,
        program: &str,
        arguments: impl Iterator<Item = String>,
        log: &str,
    ) -> Result<Launch> {
        let program = find_file(&self.folder, program)?.into_os_string();
        let command = [program].into_iter().chain(arguments.map(Into::into)).collect();
        Ok(Launch {
            home: home.clone(),
            folder: self.folder.clone(),
            command,
            output: self.own_folder(home)?.join(log),
        })
    }

    async fn blanks(&self, home: &Home, wine: &Wine, host: Ipv4Addr) -> Result<Blanks> {
        let blanks = Blanks { host: host.to_string(), ..Blanks::default() };
        let Some(prefill) = &self.profile.settings else { return Ok(blanks) };
        let copy =
            self.own_folder(home)?.join(file_name(Path::new(&prefill.file.replace('\\', "/"))));
        let path =
            copy.to_str().with_context(|| format!("Windows programs cannot open {copy:?}."))?;
        // Old games take no `\\?\unix` path, so this goes by Wine's drive for the whole disk.
        let settings =
            if cfg!(windows) { path.into() } else { format!("Z:{}", path.replace('/', r"\")) };
        let blanks = Blanks { settings, ..blanks };
        self.copy_settings(home, wine, &copy, prefill, &blanks).await.map(|()| blanks)
    }

    /// Starts from the newer of the player's file and our last copy, which the game may have changed.
    async fn copy_settings(
        &self,
        home: &Home,
        wine: &Wine,
        copy: &Path,
        prefill: &Prefill,
        blanks: &Blanks,
    ) -> Result<()> {
        let original = find_file(&self.folder, &prefill.file).ok();
        let sources = original.as_deref().into_iter().chain([copy]);
        let dated =
            sources.filter_map(|path| Some((fs::metadata(path).ok()?.modified().ok(), path)));
        let bytes = read_settings_file(dated.max_by_key(|(time, _)| *time).map(|(_, path)| path))?;
        let entries: Vec<_> = (prefill.set.iter())
            .flat_map(|(section, values)| values.iter().map(move |entry| (section, entry)))
            .map(|(section, (key, value))| Entry {
                section: &section.0,
                key: &key.0,
                value: value.fill(blanks),
            })
            .collect();
        let is_ascii = |entry: &Entry| {
            entry.section.is_ascii() && entry.key.is_ascii() && entry.value.is_ascii()
        };
        // ASCII is the same in every code page, and a query costs a start of Wine.
        let encoding = if entries.iter().all(is_ascii) {
            WINDOWS_1252
        } else if is_utf8(&read_settings_file(original.as_deref())?) {
            UTF_8
        } else {
            let program = find_file(&self.folder, &self.profile.client.program.0)?;
            let bits = width_of(&program).and_then(Result::ok).unwrap_or(32);
            run::query_ansi_encoding(home, wine, bits).await?
        };
        let edited = ini::set_entries(&bytes, encoding, &entries)
            .map_err(|cause| anyhow!("Cannot fill in {:?}: {cause}.", prefill.file))?;
        write_whole(copy, &edited)
    }

    fn own_folder(&self, home: &Home) -> Result<PathBuf> {
        let folder = home.path().join("games").join(self.profile.name.folded());
        fs::create_dir_all(&folder)
            .with_context(|| format!("Cannot make the folder {folder:?}"))?;
        Ok(folder)
    }
}

impl Launch {
    /// Lasts as long as the program, and ends it when dropped.
    pub(crate) async fn run(self, ticket: Ticket, wine: Wine) -> Result<()> {
        let Self { home, folder, command, output } = self;
        let ((reader, writer), log) = (io::pipe()?, File::create(&output)?);
        std::thread::spawn(move || keep_start(reader, log));
        let (name, errors) =
            (text::printable(&file_name(Path::new(&command[0]))), writer.try_clone()?);
        let code = run::run(&home, ticket, Run { trace: None, wine, command }, |command| {
            command.current_dir(folder).stdin(Stdio::null()).stdout(writer).stderr(errors);
        });
        match code.await? {
            0 => Ok(()),
            code if code == i32::from(NOT_REDIRECTED) => {
                bail!("{name} could not be started. The reason is in {output:?}.")
            }
            code => bail!("{name} stopped with code {code}. What it printed is in {output:?}."),
        }
    }
}

/// With no `path`, the file is empty.
fn read_settings_file(path: Option<&Path>) -> Result<Vec<u8>> {
    let Some(path) = path else { return Ok(Vec::new()) };
    let describe_error = || format!("Cannot read {path:?}");
    let len = fs::metadata(path).with_context(describe_error)?.len();
    ensure!(len <= MAX_SETTINGS_LEN, "{path:?} is too large to be settings.");
    fs::read(path).with_context(describe_error)
}

/// Whether the game wrote its own file in UTF-8. Plain ASCII is read in the ANSI code page.
fn is_utf8(file: &[u8]) -> bool {
    !file.is_ascii() && str::from_utf8(file).is_ok()
}

/// Reads to the end whatever becomes of the log, or the program would block.
fn keep_start(mut output: impl Read, mut log: impl Write) -> io::Result<u64> {
    let _ = io::copy(&mut output.by_ref().take(MAX_OUTPUT), &mut log);
    io::copy(&mut output, &mut io::sink())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::games::Profile;

    /// Returns the copy that a launch makes of `original`, with `Name` set to `value`.
    async fn create_settings_copy(original: &[u8], value: &str) -> Result<Vec<u8>> {
        let text = format!(
            "version = 1\nname = 'g'\nclient.program = 'g.exe'\n[settings]\nfile = 'g.ini'\nset.A.Name = '{value}'"
        );
        let (_directory, home) = Home::create_temporary();
        let profile = Profile::parse(text.as_bytes()).unwrap();
        let game = Game { profile, folder: home.path().into(), build: None };
        fs::write(game.folder.join("g.exe"), "")?;
        fs::write(game.folder.join("g.ini"), original)?;
        game.client(&home, &Wine { path: "/nonexistent".into() }, [10, 77, 0, 1].into()).await?;
        Ok(fs::read(home.path().join("games/g/g.ini"))?)
    }

    #[tokio::test]
    async fn a_settings_file_holds_4_mib() {
        let error = create_settings_copy(&vec![b';'; (4 << 20) + 1], "1").await.unwrap_err();
        assert!(error.to_string().ends_with("is too large to be settings."));
        assert!(create_settings_copy(&vec![b';'; 4 << 20], "1").await.is_ok());
    }

    #[tokio::test]
    async fn a_file_that_the_game_wrote_in_utf8_stays_in_utf8() {
        let copy = create_settings_copy("[A]\nName=José\n".as_bytes(), "Юля").await.unwrap();
        assert_eq!(copy, "[A]\nName = Юля\r\n".as_bytes());
    }

    #[test]
    fn output_past_1_mib_is_read_and_dropped() {
        let mut log = Vec::new();
        let dropped = keep_start(io::repeat(b'x').take((1 << 20) + 1), &mut log).unwrap();
        assert_eq!((log.len(), dropped), (1 << 20, 1));
    }
}
