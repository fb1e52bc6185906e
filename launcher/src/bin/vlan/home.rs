//! The folder for a player's identity and running member.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use signaling::Identity;
use signaling::http::Accounts;
use tempfile::NamedTempFile;
use winsock_handover::Ticket;

use crate::settings::Settings;

const IDENTITY: &str = "identity.json";
const ACCOUNTS: &str = "accounts.json";
const SETTINGS: &str = "settings.json";
const SETTINGS_LOCK: &str = "settings.lock";
const LOCK: &str = "member.lock";
const TURN_LOCK: &str = "turn.lock";
const PAGE_LOCK: &str = "page.lock";
const PAGE: &str = "page.json";
const CONTROL: &str = "member.json";
const TICKET: &str = "member.ticket";

pub(crate) const NO_ROOM: &str = "You are not in a room. Run `vlan host` or `vlan join` first.";

#[derive(Clone)]
pub(crate) struct Home(PathBuf);

/// The right to be this home's one running member. Dropping it removes the member's files.
pub(crate) struct Claim {
    home: Home,
    lock: File,
}

impl Home {
    pub(crate) fn open() -> Result<Self> {
        let chosen =
            std::env::var_os("VLAN_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = chosen
            .or_else(|| Some(dirs::data_local_dir()?.join("vlan")))
            .context("Set VLAN_HOME to a folder.")?;
        let path = std::path::absolute(path)?;
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder
            .recursive(true)
            .create(&path)
            .with_context(|| format!("Cannot make the folder {path:?}"))?;
        Ok(Self(path))
    }

    #[cfg(test)]
    pub(crate) fn create_temporary() -> (tempfile::TempDir, Self) {
        let directory = tempfile::tempdir().unwrap();
        let home = Self(directory.path().into());
        (directory, home)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn profiles(&self) -> PathBuf {
        self.0.join("profiles")
    }

    pub(crate) fn settings(&self) -> Result<Settings> {
        let path = self.0.join(SETTINGS);
        let unusable =
            || format!("Cannot use the settings in {path:?}; mend that file, or move it away");
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Settings::default()),
            bytes => Settings::from_stored(&bytes.with_context(unusable)?).with_context(unusable),
        }
    }

    /// Writes only if `change` changed something. A file that cannot be read is never replaced.
    pub(crate) fn change_settings(&self, change: impl FnOnce(&mut Settings)) -> Result<()> {
        // Otherwise a command and the page could each overwrite the other's change.
        let _lock =
            self.lock_file(SETTINGS_LOCK).and_then(|file| Ok(file.lock().map(|()| file)?))?;
        let original = self.settings()?;
        let mut settings = original.clone();
        change(&mut settings);
        if settings == original {
            return Ok(());
        }
        write_whole(&self.0.join(SETTINGS), &serde_json::to_vec_pretty(&settings)?)
    }

    pub(crate) fn accounts(&self) -> Result<Accounts> {
        let path = self.0.join(ACCOUNTS);
        let unusable =
            || format!("Cannot use the sign-ins in {path:?}; update vlan, or move that file away");
        match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Accounts::default()),
            text => Accounts::from_stored(&text.with_context(unusable)?).with_context(unusable),
        }
    }

    pub(crate) fn store_accounts(&self, accounts: &Accounts) -> Result<()> {
        write_whole(&self.0.join(ACCOUNTS), accounts.to_stored().as_bytes())
    }

    pub(crate) fn claim(&self) -> Result<Claim> {
        let (_turn, lock) = (self.turn()?, self.lock_file(LOCK)?);
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "You are already in a room. Run `vlan leave`, or set VLAN_HOME to be a second player."
                )
            }
            locked => locked?,
        }
        self.clear_member();
        Ok(Claim { home: self.clone(), lock })
    }

    /// Makes this the home's one page for as long as the file is held. `None` if there is another.
    pub(crate) fn claim_page(&self, address: &str) -> Result<Option<File>> {
        let lock = self.lock_file(PAGE_LOCK)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        write_whole(&self.0.join(PAGE), address.as_bytes()).map(|()| Some(lock))
    }

    pub(crate) fn page(&self) -> Result<String> {
        fs::read_to_string(self.0.join(PAGE)).context("vlan is already starting.")
    }

    /// Whether a member is running. Its files alone do not say, since it may have been killed.
    pub(crate) fn is_claimed(&self) -> Result<bool> {
        if !self.0.join(CONTROL).exists() {
            return Ok(false);
        }
        let _turn = self.turn()?;
        Ok(matches!(self.lock_file(LOCK)?.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub(crate) fn control(&self) -> Result<String> {
        self.read_members(CONTROL)
    }

    pub(crate) fn ticket(&self) -> Result<Ticket> {
        Ticket::from_text(&self.read_members(TICKET)?)
            .context("The room was opened by another version of vlan.")
    }

    pub(crate) fn ticket_path(&self) -> PathBuf {
        self.0.join(TICKET)
    }

    fn read_members(&self, name: &str) -> Result<String> {
        let running = self.is_claimed()?;
        fs::read_to_string(self.0.join(name)).ok().filter(|_| running).context(NO_ROOM)
    }

    /// Held while the claim is taken, looked at or given up. Otherwise a member that is half gone,
    /// or a mere look, would keep the next one out.
    fn turn(&self) -> Result<File> {
        let turn = self.lock_file(TURN_LOCK)?;
        turn.lock()?;
        Ok(turn)
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.0.join(name);
        File::options()
            .append(true)
            .read(true)
            .create(true)
            .open(&path)
            .with_context(|| format!("Cannot write {path:?}"))
    }

    fn clear_member(&self) {
        // What cannot be removed is harmless, since readers check the lock.
        [CONTROL, TICKET].into_iter().for_each(|name| drop(fs::remove_file(self.0.join(name))));
    }
}

impl Claim {
    /// The stored identity, made on first use. A file that cannot be read is never replaced.
    pub(crate) fn identity(&self) -> Result<Identity> {
        let path = self.home.0.join(IDENTITY);
        let unusable = || {
            format!("Cannot use your identity in {path:?}; move that file away to get a new one")
        };
        match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let identity = Identity::generate(&mut rand::rng());
                write_whole(&path, identity.to_stored().as_bytes()).map(|()| identity)
            }
            text => Identity::from_stored(&text.with_context(unusable)?).with_context(unusable),
        }
    }

    pub(crate) fn publish(&self, ticket: &Ticket, control: &str) -> Result<()> {
        write_whole(&self.home.ticket_path(), ticket.to_text().as_bytes())?;
        write_whole(&self.home.0.join(CONTROL), control.as_bytes())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _turn = self.home.turn();
        self.home.clear_member();
        // If this fails, closing the file unlocks it a moment later.
        let _ = self.lock.unlock();
    }
}

/// Writes a file that only its owner can read, and that is whole or absent even after a crash.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(std::io::Error::from)
    };
    write().with_context(|| format!("Cannot write {path:?}"))
}
