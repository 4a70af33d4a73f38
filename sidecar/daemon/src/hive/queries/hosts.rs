//! The SQL for the machines with which mail has been exchanged.

use anyhow::Result;
use muxhive_protocol::{MailPeer, Millis};
use muxhive_store::{Connection, query};

/// Returns the names of the guests.
pub fn guests(db: &Connection) -> Result<Vec<String>> {
    query::all(db, "SELECT name FROM mail_hosts WHERE is_guest ORDER BY name", [], |row| row.get(0))
}

/// Returns the name of the guest that has this store.
pub fn guest_with_store(db: &Connection, store: &str) -> Result<Option<String>> {
    query::value(db, "SELECT min(name) FROM mail_hosts WHERE is_guest AND store = ?", [store])
}

/// Returns the id of the store that a machine last had.
pub fn store_of(db: &Connection, peer: &MailPeer) -> Result<Option<String>> {
    let sql = "SELECT min(store) FROM mail_hosts WHERE name = ? AND is_guest = ?";
    query::value(db, sql, (peer.name(), peer.is_guest()))
}

/// Whether a machine with another store than this one has the name.
pub fn is_anothers(db: &Connection, name: &str, store: &str) -> Result<bool> {
    query::value(db, "SELECT EXISTS (SELECT 1 FROM mail_hosts WHERE name = ? AND store != ?)", [name, store])
}

/// Records the store that a machine has now.
pub fn save(db: &Connection, peer: &MailPeer, store: &str, now: Millis) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO mail_hosts (name, is_guest, store, seen_at) VALUES (?, ?, ?, ?)";
    query::execute(db, sql, (peer.name(), peer.is_guest(), store, now))
}

/// Gives a guest a new name, also in the mail from it and for it.
pub fn rename_guest(db: &Connection, old: &str, new: &str) -> Result<()> {
    query::execute(db, "UPDATE mail_hosts SET name = ? WHERE is_guest AND name = ?", [new, old])?;
    for table in ["departures", "arrivals", "mail_copies"] {
        query::execute(db, &format!("UPDATE {table} SET host = ? WHERE host = ?"), [new, old])?;
    }
    for column in ["sender", "recipient"] {
        let at = format!("instr({column}, '@')");
        let sql = format!(
            "UPDATE mail SET {column} = substr({column}, 1, {at}) || ? WHERE substr({column}, {at}) = '@' || ?"
        );
        query::execute(db, &sql, [new, old])?;
    }
    Ok(())
}

/// Forgets the guest with this name.
pub fn forget_guest(db: &Connection, name: &str) -> Result<()> {
    query::execute(db, "DELETE FROM mail_hosts WHERE is_guest AND name = ?", [name])
}

/// Records that a machine is connected now, if the last such record is older than `before`.
pub fn mark_seen(db: &Connection, name: &str, before: Millis, now: Millis) -> Result<()> {
    query::execute(
        db,
        "UPDATE mail_hosts SET seen_at = ? WHERE name = ? AND seen_at < ?",
        (now, name, before),
    )
}

/// Forgets the machines that were last connected before this time, and for which no mail waits.
pub fn forget(db: &Connection, before: Millis) -> Result<()> {
    let sql = "DELETE FROM mail_hosts
               WHERE seen_at < ? AND name NOT IN (SELECT host FROM departures WHERE deadline IS NOT NULL)";
    query::execute(db, sql, [before])
}

/// Returns the ids of the operator's unread mail and open questions that were written on this machine, and of which a
/// guest has no copy yet.
pub fn uncopied(db: &Connection, guest: &str, limit: usize) -> Result<Vec<i64>> {
    let sql = "SELECT id FROM mail INDEXED BY mail_inbox
               WHERE recipient = 'operator' AND id > (SELECT copied FROM mail_hosts WHERE is_guest AND name = ?)
               AND (read_at IS NULL OR asks) AND NOT EXISTS (SELECT 1 FROM arrivals WHERE arrivals.mail = mail.id)
               ORDER BY id LIMIT ?";
    query::all(db, sql, (guest, limit), |row| row.get(0))
}

/// Records the id of the last mail that a guest has been given a copy of.
pub fn mark_copied(db: &Connection, guest: &str, id: i64) -> Result<()> {
    query::execute(db, "UPDATE mail_hosts SET copied = ? WHERE is_guest AND name = ?", (id, guest))
}
