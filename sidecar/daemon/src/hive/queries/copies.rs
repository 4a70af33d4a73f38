//! The SQL for the operator's mail that is in an inbox on two machines. Reading it on one marks it as read on the other.

use anyhow::Result;
use muxhive_store::{Connection, query};

/// Records that a host has this mail too, under this key.
pub fn insert(db: &Connection, key: &str, mail: i64, host: &str) -> Result<()> {
    query::execute(db, "INSERT OR REPLACE INTO mail_copies VALUES (?, ?, ?)", (key, mail, host))
}

/// Returns the keys of the mails that have been read here, and that a host has and takes for unread.
pub fn read_here(db: &Connection, host: &str, limit: usize) -> Result<Vec<String>> {
    let sql = "SELECT key FROM mail_copies c CROSS JOIN mail m ON m.id = c.mail WHERE host = ? AND read_at IS NOT NULL
               AND NOT EXISTS (SELECT 1 FROM departures d WHERE d.key = c.key AND deadline IS NOT NULL) LIMIT ?";
    query::all(db, sql, (host, limit), |row| row.get(0))
}

/// Deletes the record of a host's copy, and returns the id of its mail.
pub fn remove(db: &Connection, host: &str, key: &str) -> Result<Option<i64>> {
    let sql = "DELETE FROM mail_copies WHERE host = ? AND key = ? RETURNING mail";
    Ok(query::all(db, sql, [host, key], |row| row.get(0))?.pop())
}
