//! The SQL for mail to other machines. The part of it that still waits is the outbox.

use anyhow::Result;
use muxhive_protocol::{Mail, Millis};
use muxhive_store::query;
use rusqlite::{Connection, Row};

use super::mail;

/// The start of a query with the columns that [`row`] reads.
const SELECT: &str =
    "SELECT m.*, key, host, d.sender AS sent_as, offered_to FROM departures d JOIN mail m ON m.id = d.mail";

/// A mail that is, or was, on its way to another machine.
pub struct Departure {
    pub key: String,
    pub host: String,
    pub mail: Mail,
    /// The name that the sender had when it wrote the mail.
    pub sent_as: String,
    /// The id of the store that may have the mail already.
    pub offered_to: Option<String>,
}

fn row(row: &Row) -> rusqlite::Result<Departure> {
    Ok(Departure {
        key: row.get("key")?,
        host: row.get("host")?,
        mail: mail::row(row)?,
        sent_as: row.get("sent_as")?,
        offered_to: row.get("offered_to")?,
    })
}

/// Puts a mail in the outbox for a host, where it may wait until `deadline`, and returns its new key.
pub fn insert(db: &Connection, mail: &Mail, host: &str, deadline: Millis) -> Result<String> {
    let sql = "INSERT INTO departures (mail, host, sender, deadline) VALUES (?, ?, ?, ?) RETURNING key";
    query::value(db, sql, (mail.id, host, &mail.from, deadline))
}

/// Returns the mail that has left, or is to leave, under this key.
pub fn get(db: &Connection, key: &str) -> Result<Option<Departure>> {
    Ok(query::all(db, &format!("{SELECT} WHERE key = ?"), [key], row)?.pop())
}

/// Returns the key under which a mail has gone to a host.
pub fn key_of(db: &Connection, mail: i64, host: &str) -> Result<Option<String>> {
    query::value(db, "SELECT min(key) FROM departures WHERE mail = ? AND host = ?", (mail, host))
}

/// Returns the mail that waits for a host, the oldest first.
pub fn waiting(db: &Connection, host: &str, limit: usize) -> Result<Vec<Departure>> {
    let sql = format!("{SELECT} WHERE host = ? AND deadline IS NOT NULL ORDER BY d.mail LIMIT ?");
    query::all(db, &sql, (host, limit), row)
}

/// Returns how many mails wait for a host.
pub fn count_waiting(db: &Connection, host: &str) -> Result<u32> {
    query::value(db, "SELECT count(*) FROM departures WHERE host = ? AND deadline IS NOT NULL", [host])
}

/// Returns the names of the hosts for which mail waits.
pub fn awaited_hosts(db: &Connection) -> Result<Vec<String>> {
    query::all(db, "SELECT DISTINCT host FROM departures WHERE deadline IS NOT NULL", [], |row| row.get(0))
}

/// Returns the mail for a host whose deadline has passed, the oldest first.
pub fn overdue(db: &Connection, host: &str, now: Millis) -> Result<Vec<Departure>> {
    query::all(db, &format!("{SELECT} WHERE host = ? AND deadline <= ? ORDER BY d.mail"), (host, now), row)
}

/// Brings the deadlines of a host's mail forward to this time.
pub fn shorten_deadlines(db: &Connection, host: &str, deadline: Millis) -> Result<()> {
    query::execute(
        db,
        "UPDATE departures SET deadline = ?2 WHERE host = ?1 AND deadline > ?2",
        (host, deadline),
    )
}

/// Records that a mail may reach the store with this id.
pub fn mark_offered(db: &Connection, key: &str, store: &str) -> Result<()> {
    query::execute(db, "UPDATE departures SET offered_to = ? WHERE key = ?", [store, key])
}

/// Takes a mail out of the outbox, and returns whether it was still there.
pub fn settle(db: &Connection, key: &str) -> Result<bool> {
    let sql = "UPDATE departures SET deadline = NULL WHERE key = ? AND deadline IS NOT NULL";
    Ok(db.prepare_cached(sql)?.execute([key])? > 0)
}
