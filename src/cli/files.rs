//! Files appear whole or not at all, and nothing of the user's is replaced unasked or removed.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Mutex;
use std::{fs, process};

use anyhow::{Context, ensure};
use encoding_rs_io::DecodeReaderBytes;
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::console;

/// Several times the result of the largest scenario.
const MAX_SAVED_BYTES: u64 = 512 << 20;

/// Held while files are written, so that Ctrl-C waits for them.
static WRITING: Mutex<()> = Mutex::new(());

/// The text of a result that an earlier command saved.
pub fn read_saved(path: &Path) -> anyhow::Result<String> {
    let text =
        io::read_to_string(DecodeReaderBytes::new(fs::File::open(path)?).take(MAX_SAVED_BYTES))?;
    ensure!(
        (text.len() as u64) < MAX_SAVED_BYTES,
        "it is over the limit of {} MiB",
        MAX_SAVED_BYTES >> 20
    );
    Ok(text)
}

/// Lists what we wrote to a folder.
const MANIFEST: &str = ".skewsim-files.json";

/// Files, as (name, content).
pub type Contents = Vec<(String, Vec<u8>)>;

type Manifest = BTreeMap<String, Written>;

#[derive(Clone, Serialize, Deserialize)]
struct Written {
    command: String,
    crc32: u32,
}

impl Written {
    fn describes(&self, bytes: &[u8]) -> bool {
        crc32fast::hash(bytes) == self.crc32
    }
}

pub fn exit_cleanly_on_interrupt() -> anyhow::Result<()> {
    let stop = || {
        let _no_write_under_way = WRITING.lock();
        console::tell("\ninterrupted; no file is left half-written");
        process::exit(130);
    };
    ctrlc::set_handler(stop).context("cannot listen for Ctrl-C")
}

/// Makes a write past `ulimit -f` fail as on a full disk, where its signal would kill the process.
/// Only threads that start later inherit this.
#[cfg(unix)]
pub fn survive_the_file_size_limit() -> anyhow::Result<()> {
    use nix::sys::signal::{SigSet, Signal};
    SigSet::from(Signal::SIGXFSZ).thread_block().context("cannot block SIGXFSZ")
}

#[derive(clap::Args)]
pub struct Writer {
    /// Replace files that skewsim did not write, or that may have been edited since
    #[arg(long)]
    force: bool,
}

impl Writer {
    /// Writes a scenario. People edit these, so one that is there already is theirs.
    pub fn scenario(&self, path: &Path, text: &str) -> anyhow::Result<()> {
        self.file(path, text.as_bytes(), |old| old == text.as_bytes())
    }

    /// Writes a file for programs to read, over an earlier one that has the same `opening`.
    pub fn result(&self, path: &Path, bytes: &[u8], opening: &str) -> anyhow::Result<()> {
        self.file(path, bytes, |old| old.starts_with(opening.as_bytes()))
    }

    fn file(&self, path: &Path, bytes: &[u8], ours: impl Fn(&[u8]) -> bool) -> anyhow::Result<()> {
        let _writing = WRITING.lock();
        let context = || format!("cannot write {}", path.display());
        if path.is_file() && !self.force {
            let mut old = Vec::new();
            let file = fs::File::open(path).with_context(context)?;
            file.take(bytes.len() as u64 + 1).read_to_end(&mut old).with_context(context)?;
            ensure!(
                old.is_empty() || ours(&old),
                "{} is there already; choose another name, or add --force to replace it",
                path.display()
            );
        }
        replace(path, bytes).with_context(context)
    }

    /// Writes `files`, and removes what `command` left there on an earlier run.
    pub fn folder(&self, folder: &Path, command: &str, files: &Contents) -> anyhow::Result<()> {
        let _writing = WRITING.lock();
        let updated = update(folder, command, files, self.force);
        updated.with_context(|| format!("cannot write to {}", folder.display()))?;
        let names: Vec<&str> = files.iter().map(|(name, _)| name.as_str()).collect();
        console::tell(&format!("\nWrote to {}: {}", folder.display(), names.join(", ")));
        Ok(())
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Renaming over a device or a pipe would remove it.
    if path.exists() && !path.is_file() {
        return fs::write(path, bytes);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    Ok(stage(folder, bytes)?.persist(&path)?)
}

fn update(folder: &Path, command: &str, files: &Contents, force: bool) -> anyhow::Result<()> {
    fs::create_dir_all(folder)?;
    let mut manifest = read_manifest(folder)?;
    for (name, bytes) in files {
        let (path, written) = (folder.join(name), manifest.get(name));
        ensure!(!path.exists() || path.is_file(), "{name} is there and is no file");
        let ours = |old: Vec<u8>| old == *bytes || written.is_some_and(|it| it.describes(&old));
        ensure!(
            force || !path.exists() || fs::read(&path).is_ok_and(ours),
            "{name} is there and {}; move it, choose another --out, or add --force to replace it",
            if written.is_some() { "has been edited" } else { "skewsim did not write it" },
        );
    }
    let stale: Manifest = manifest.extract_if(.., |_, old| old.command == command).collect();
    manifest.extend(files.iter().map(|(name, bytes)| {
        (name.clone(), Written { command: command.into(), crc32: crc32fast::hash(bytes) })
    }));

    // Everything is on the disk before anything is replaced, so a full disk keeps the old run whole.
    let mut staged = vec![(MANIFEST, stage(folder, &serde_json::to_vec_pretty(&manifest)?)?)];
    for (name, bytes) in files {
        staged.push((name, stage(folder, bytes)?));
    }
    remove_unchanged(folder, |name| stale.get(name).filter(|_| !manifest.contains_key(name)))?;
    for (name, file) in staged {
        file.persist(folder.join(name)).map_err(io::Error::from)?;
    }
    Ok(())
}

fn read_manifest(folder: &Path) -> anyhow::Result<Manifest> {
    match fs::read(folder.join(MANIFEST)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Manifest::new()),
        read => serde_json::from_slice(&read?)
            .with_context(|| format!("{MANIFEST} is damaged; empty the folder and run again")),
    }
}

/// Goes by the folder's own listing, so that no name in a manifest can lead outside it. A file that
/// someone has edited is theirs now.
fn remove_unchanged<'a>(
    folder: &Path,
    stale: impl Fn(&str) -> Option<&'a Written>,
) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if let Some(written) = entry.file_name().to_str().and_then(&stale)
            && fs::read(entry.path()).is_ok_and(|bytes| written.describes(&bytes))
        {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// A whole file under a temporary name, which is removed unless it is persisted.
fn stage(folder: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    // Opened here, since the library's own files are readable by their owner alone.
    let mut file = tempfile::Builder::new()
        .prefix(".skewsim-")
        .make_in(folder, |path| fs::File::create_new(path))?;
    file.as_file_mut().write_all(bytes)?;
    Ok(file.into_temp_path())
}
