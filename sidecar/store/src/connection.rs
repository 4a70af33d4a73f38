//! Opens a connection to the store, also on a full disk, and migrates the schema.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use muxhive_protocol::fail;
use rusqlite::{Connection, ErrorCode};

/// The migrations, in order. `user_version` counts those that have been applied. A released one never changes.
pub const MIGRATIONS: &[&str] = &[
    include_str!("0001.sql"),
    include_str!("0002.sql"),
    include_str!("0003.sql"),
    include_str!("0004.sql"),
    include_str!("0005.sql"),
    include_str!("0006.sql"),
    include_str!("0007.sql"),
];

/// The settings of every connection. `synchronous` is FULL, because a message that went back to `queued` in a
/// power cut would be typed twice. Without `fullfsync`, macOS leaves a synced write in the drive's cache.
const PRAGMAS: &str = "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL;
                        PRAGMA journal_size_limit = 4194304; PRAGMA cache_size = -512; PRAGMA secure_delete = ON;
                        PRAGMA fullfsync = ON";

/// Opens or creates the store at `path`, and brings its schema up to date.
pub fn open(path: &Path) -> Result<Connection> {
    let advice = || format!("cannot open {}; check the disk's space and the file's owner", path.display());
    let mut db = Connection::open(path).with_context(advice)?;
    let version = read_version(&mut db).with_context(advice)?;
    require_known_version(path, version)?;
    migrate(&mut db, version as usize..MIGRATIONS.len()).with_context(advice)?;
    Ok(db)
}

/// Replaces a connection by a new one to the same file, which drops a read-only or exclusive mode.
pub fn reopen(db: &mut Connection) -> Result<()> {
    // The old connection closes before the new one reads, or the two would share its read-only index of the WAL.
    *db = Connection::open(path(db))?;
    read_version(db)?;
    Ok(db.execute_batch(PRAGMAS)?)
}

/// Reads the schema's version, as a connection's first read.
///
/// A full disk may have no room for the file in which connections share the index of the write-ahead log. The
/// connection then keeps that index in memory, which locks other programs out of the store.
fn read_version(db: &mut Connection) -> rusqlite::Result<u32> {
    let version = |db: &Connection| db.query_row("PRAGMA user_version", [], |row| row.get(0));
    match version(db) {
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::SystemIoFailure) => {
            *db = Connection::open(path(db))?;
            db.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
            version(db)
        }
        read => read,
    }
}

/// Fails if the schema's version is that of a newer muxhive.
pub fn require_known_version(path: &Path, version: u32) -> Result<()> {
    let path = path.display();
    if version as usize > MIGRATIONS.len() {
        fail!(Store, "{path} was written by a newer muxhive, and is left as it is; upgrade this one");
    }
    Ok(())
}

/// Applies the connection's settings, and then the [`MIGRATIONS`] whose indexes are in `steps`.
pub fn migrate(db: &mut Connection, steps: Range<usize>) -> Result<()> {
    db.execute_batch(PRAGMAS)?;
    for (number, migration) in (1_u32..).zip(MIGRATIONS).take(steps.end).skip(steps.start) {
        let transaction = db.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", number)?;
        transaction.commit()?;
    }
    Ok(())
}

/// Whether the connection locks other programs out of the store, as one does that was opened on a full disk.
pub fn is_exclusive(db: &Connection) -> bool {
    db.query_row("PRAGMA locking_mode", [], |row| row.get(0)).is_ok_and(|mode: String| mode == "exclusive")
}

/// Whether an error means that the store's file is damaged.
pub fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

/// Returns the path of the connection's file.
pub fn path(db: &Connection) -> &str {
    db.path().unwrap_or("the store")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_is_flushed_through_the_drives_cache_even_after_reopening() {
        let folder = tempfile::tempdir().unwrap();
        let mut db = open(&folder.path().join("hive.db")).unwrap();
        for _ in 0..2 {
            let setting = |name| db.pragma_query_value(None, name, |row| row.get::<_, u8>(0)).unwrap();
            assert_eq!([setting("synchronous"), setting("fullfsync")], [2, 1]);
            reopen(&mut db).unwrap();
        }
    }
}
