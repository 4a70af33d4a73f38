//! The tables of the hosts, and of the sends whose fate is not known.

use anyhow::Result;
use muxhive_store::{Connection, query};
use rusqlite::Row;

use super::transport::Transport;

/// A host as it is stored.
pub struct HostRow {
    pub number: u32,
    pub name: String,
    pub transport: Transport,
}

/// A request that queues a message on a host, from before it is sent until the host has said what became of it.
#[derive(Clone)]
pub struct Unsettled {
    pub key: String,
    /// The number of the host.
    pub host: u32,
    /// The recipient or recipients, as the host names them.
    pub target: String,
    /// The start of the text, with secrets masked, by which the person can tell which message is meant.
    pub excerpt: String,
}

/// Returns the hosts, in the order in which they were added.
pub fn hosts(db: &Connection) -> Result<Vec<HostRow>> {
    let read = |row: &Row| Ok((row.get(0)?, row.get(1)?, row.get::<_, String>(2)?));
    let rows = query::all(db, "SELECT number, name, transport FROM hosts ORDER BY number", [], read)?;
    let parse = |(number, name, json): (u32, String, String)| {
        Ok(HostRow { number, name, transport: serde_json::from_str(&json)? })
    };
    rows.into_iter().map(parse).collect()
}

/// Adds a host, and returns its number.
pub fn add_host(db: &Connection, name: &str, transport: &Transport) -> Result<u32> {
    query::execute(
        db,
        "INSERT INTO hosts (name, transport) VALUES (?, ?)",
        (name, serde_json::to_string(transport)?),
    )?;
    Ok(db.last_insert_rowid().try_into()?)
}

/// Changes how a host is reached.
pub fn set_transport(db: &Connection, number: u32, transport: &Transport) -> Result<()> {
    query::execute(
        db,
        "UPDATE hosts SET transport = ? WHERE number = ?",
        (serde_json::to_string(transport)?, number),
    )
}

/// Removes a host, with its unsettled sends.
pub fn remove_host(db: &Connection, number: u32) -> Result<()> {
    query::execute(db, "DELETE FROM hosts WHERE number = ?", [number])?;
    query::execute(db, "DELETE FROM unsettled_sends WHERE host = ?", [number])
}

/// Returns the unsettled sends, the oldest first.
pub fn unsettled(db: &Connection) -> Result<Vec<Unsettled>> {
    let read = |row: &Row| {
        Ok(Unsettled { key: row.get(0)?, host: row.get(1)?, target: row.get(2)?, excerpt: row.get(3)? })
    };
    query::all(db, "SELECT key, host, target, excerpt FROM unsettled_sends ORDER BY rowid", [], read)
}

/// Notes a send that is about to be made.
pub fn add_unsettled(db: &Connection, Unsettled { key, host, target, excerpt }: &Unsettled) -> Result<()> {
    let sql = "INSERT INTO unsettled_sends (key, host, target, excerpt) VALUES (?, ?, ?, ?)";
    query::execute(db, sql, (key, host, target, excerpt))
}

/// Forgets a send whose fate the person has been told.
pub fn remove_unsettled(db: &Connection, key: &str) -> Result<()> {
    query::execute(db, "DELETE FROM unsettled_sends WHERE key = ?", [key])
}
