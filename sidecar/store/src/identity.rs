//! The random id by which another machine tells this store from one that has replaced it.

use anyhow::Result;
use rusqlite::Connection;

use crate::query;

/// Returns the store's id, which is 32 hexadecimal digits. The first call makes it, and so has to write.
pub fn identity(db: &Connection) -> Result<String> {
    if !query::value::<bool>(db, "SELECT EXISTS (SELECT 1 FROM identity)", [])? {
        query::execute(db, "INSERT INTO identity VALUES (1, lower(hex(randomblob(16))))", [])?;
    }
    query::value(db, "SELECT id FROM identity", [])
}
