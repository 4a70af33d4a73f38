//! The store's file, before it is opened for writing: one from a newer muxhive is refused, a damaged one set aside.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use muxhive_hooks::paths;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::MIGRATIONS;

pub fn path() -> PathBuf {
    paths::state_dir().join("hive.db")
}

/// Unlike a writer, a reader does not fold the write-ahead log into the file as it closes.
fn read<T: rusqlite::types::FromSql>(path: &Path, pragma: &str) -> rusqlite::Result<T> {
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    db.query_row(pragma, [], |row| row.get(0))
}

/// A file that is missing or unreadable passes.
pub fn check_version(path: &Path) -> Result<()> {
    require_known(path, read(path, "PRAGMA user_version").unwrap_or(0))
}

pub(super) fn require_known(path: &Path, version: u32) -> Result<()> {
    ensure!(
        version as usize <= MIGRATIONS.len(),
        "{} was written by a newer muxhive, and is left as it is; upgrade this one",
        path.display()
    );
    Ok(())
}

/// A full disk or a wrong owner is no damage.
fn damage(path: &Path) -> Option<String> {
    match read::<String>(path, "PRAGMA quick_check(1)") {
        Ok(verdict) => (verdict != "ok").then(|| verdict.replace('\n', " ")),
        Err(error) => {
            let code = error.sqlite_error_code();
            matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
                .then(|| error.to_string())
        }
    }
}

/// Returns what to tell the person, if the store was damaged.
pub fn set_aside_if_damaged(path: &Path) -> Result<Option<String>> {
    check_version(path)?;
    let Some(damage) = damage(path) else { return Ok(None) };
    let beside = |suffix: &str| path.with_file_name(format!("hive.db{suffix}"));
    let free = (1..).map(|number| format!(".damaged-{number}")).find(|suffix| !beside(suffix).exists());
    let free = free.context("no name is free")?;
    // The file goes last, so that a new store never meets the old one's write-ahead log.
    for part in ["-wal", "-shm", ""] {
        match fs::rename(beside(part), beside(&format!("{free}{part}"))) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(error).context(format!("{} is damaged ({damage}); move it away", path.display()));
            }
            _ => {}
        }
    }
    Ok(Some(format!(
        "the store was damaged, so its queues, pauses and gates no longer hold. It is kept as {}: {damage}",
        beside(&free).display()
    )))
}
