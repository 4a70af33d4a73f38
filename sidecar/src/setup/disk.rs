//! Reading and replacing the person's files.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

const LARGEST: u64 = 8 << 20;

/// None if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    let about = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        about => about?,
    };
    ensure!(about.is_file(), "it is not a regular file");
    ensure!(about.len() <= LARGEST, "it is larger than 8 MiB");
    let text = String::from_utf8(fs::read(path)?).ok().filter(|text| !text.contains('\0'));
    text.map(Some).context("it is not UTF-8 text")
}

/// For a file that cannot be parsed: whether anything of ours may be in it.
pub fn mentions_muxhive(path: &Path) -> bool {
    path.is_file() && fs::read(path).map_or(true, |bytes| String::from_utf8_lossy(&bytes).contains("muxhive"))
}

/// What the path leads to through symlinks, even if that does not exist yet.
pub fn target(path: &Path) -> PathBuf {
    let follow = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(40).last().unwrap_or_default()
}

/// Renaming over a file would succeed whatever its mode.
pub fn ensure_writable(path: &Path) -> Result<()> {
    ensure!(!fs::metadata(path).is_ok_and(|about| about.permissions().readonly()), "it is read-only");
    Ok(())
}

/// The folders that have to be made for this path.
pub fn missing_folders(path: &Path) -> Vec<PathBuf> {
    target(path).ancestors().skip(1).take_while(|folder| !folder.exists()).map(Path::to_owned).collect()
}

/// Replaces the file in one step, through symlinks and keeping its mode and owner.
pub fn write(path: &Path, text: &str) -> io::Result<()> {
    let path = target(path);
    let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let old = fs::metadata(&path).ok();
    if old.as_ref().is_some_and(|old| old.nlink() > 1) {
        // A rename would part it from its other names.
        let mut file = File::options().write(true).open(&path)?;
        file.write_all(text.as_bytes())?;
        return file.set_len(text.len() as u64);
    }
    let mode = Permissions::from_mode(if old.is_some() { 0o600 } else { 0o666 });
    let mut new = tempfile::Builder::new().prefix(".muxhive").permissions(mode).tempfile_in(folder)?;
    new.write_all(text.as_bytes())?;
    if let Some(old) = old {
        let made = new.as_file().metadata()?;
        if (made.uid(), made.gid()) != (old.uid(), old.gid()) {
            fchown(new.as_file(), Some(old.uid()), Some(old.gid()))?;
        }
        new.as_file().set_permissions(old.permissions())?;
    }
    new.as_file().sync_all()?;
    new.persist(&path)?;
    Ok(())
}

/// With `~` for the home folder.
pub fn shown(path: &Path) -> String {
    let short = path.strip_prefix(muxhive_hooks::paths::home()).map(|rest| Path::new("~").join(rest));
    super::text::printable(&short.as_deref().unwrap_or(path).to_string_lossy())
}
