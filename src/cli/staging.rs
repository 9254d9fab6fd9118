//! Replaces files in a folder so that a process killed at any moment never leaves a mixture of old
//! and new ones.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::console;

static WRITING: Mutex<()> = Mutex::new(());

/// Waits until no files are being replaced, and lets no replacement begin.
pub fn hold_writes() -> MutexGuard<'static, ()> {
    WRITING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// New files that wait in a hidden folder inside the one they are meant for.
pub struct Staging {
    folder: PathBuf,
    hidden: PathBuf,
    staged: Vec<PathBuf>,
    _writing: MutexGuard<'static, ()>,
    _lock: Option<File>,
}

/// One change that the file system makes whole or not at all.
pub enum Step {
    Remove(PathBuf),
    Rename(PathBuf, PathBuf),
}

impl Staging {
    /// Waits for other writers to the folder. The hidden folder is named after `label`, so the next
    /// writer of the same thing clears what a killed one left.
    pub fn begin(folder: &Path, label: &[u8]) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        // The lock comes first, so that Ctrl-C can end the wait for it.
        let (_lock, _writing) = (lock(folder), hold_writes());
        let hidden = folder.join(format!(".skewsim-{:08x}.tmp", crc32fast::hash(label)));
        unless_missing(fs::remove_dir_all(&hidden))?;
        fs::create_dir(&hidden)?;
        Ok(Self { folder: folder.into(), hidden, staged: Vec::new(), _writing, _lock })
    }

    pub fn add(&mut self, name: impl AsRef<Path>, bytes: &[u8]) -> io::Result<()> {
        fs::write(self.hidden.join(&name), bytes)?;
        self.staged.push(name.as_ref().into());
        Ok(())
    }

    /// Removes all of `old` before any new file appears. The first file added appears last.
    pub fn steps(&self, old: &[String]) -> Vec<Step> {
        let removals = old.iter().map(|name| Step::Remove(self.folder.join(name)));
        let rename = |name| Step::Rename(self.hidden.join(name), self.folder.join(name));
        removals.chain(self.staged.iter().rev().map(rename)).collect()
    }

    pub fn commit(self, old: &[String]) -> io::Result<()> {
        self.steps(old).iter().try_for_each(Step::take)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // If this fails, the next writer tries again.
        let _ = fs::remove_dir_all(&self.hidden);
    }
}

impl Step {
    pub fn take(&self) -> io::Result<()> {
        match self {
            Self::Remove(path) => unless_missing(fs::remove_file(path)),
            Self::Rename(from, to) => fs::rename(from, to),
        }
    }
}

/// The system releases the lock when the process ends, however it ends. Where a folder cannot be
/// locked, writing without a lock is better than not writing.
fn lock(folder: &Path) -> Option<File> {
    let handle = File::open(folder).ok()?;
    if let Err(TryLockError::WouldBlock) = handle.try_lock() {
        console::note(&format!("waiting for another program that writes to {}", folder.display()));
        handle.lock().ok()?;
    }
    Some(handle)
}

fn unless_missing(removal: io::Result<()>) -> io::Result<()> {
    removal
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
