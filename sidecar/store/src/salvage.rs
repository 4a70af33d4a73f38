//! Copies what can still be read from a damaged store into a new one.

use std::path::Path;

use anyhow::Result;
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags, params_from_iter};

use crate::agents::{self, AgentRow};
use crate::connection::{MIGRATIONS, migrate};
use crate::query;

/// Makes a store at `new` from the one at `damaged`, and returns a phrase for each kind of data that was lost.
/// `restrained` are the agents in the leash file, whose messages are kept even if their own rows are lost.
pub fn salvage(damaged: &Path, new: &Path, restrained: &[AgentRow]) -> Result<Vec<String>> {
    let old = Connection::open_with_flags(damaged, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    // This pragma makes SQLite read a file that is shorter than its header says.
    _ = old.execute_batch("PRAGMA writable_schema = ON");
    let version = old.query_row("PRAGMA user_version", [], |row| row.get::<_, u32>(0)).unwrap_or(0) as usize;
    let mut db = Connection::open(new)?;
    migrate(&mut db, 0..version)?;
    db.execute_batch("PRAGMA foreign_keys = OFF; BEGIN")?;
    let mut lost = if version == 0 { vec!["everything".to_owned()] } else { Vec::new() };
    // The query leaves out the search index, which is built again as its rows are inserted.
    let tables =
        "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name";
    for table in query::all(&db, tables, [], |row| row.get::<_, String>(0))? {
        let (copied, is_whole) = copy_table(&old, &db, &table)?;
        if !is_whole {
            lost.push(format!("{} {}", if copied == 0 { "all" } else { "some" }, describe_table(&table)));
        }
    }
    keep_last_ids(&old, &db);
    db.execute_batch("COMMIT")?;
    migrate(&mut db, version..MIGRATIONS.len())?;
    for row in restrained {
        if !db.prepare("SELECT 1 FROM agents WHERE id = ?")?.exists([row.identity.id.0])? {
            agents::save(&db, row)?;
        }
    }
    let orphans = db.execute("DELETE FROM messages WHERE agent NOT IN (SELECT id FROM agents)", [])?;
    if orphans > 0 {
        lost.push(format!("{orphans} of the messages, with the agents that they were for"));
    }
    // A row of the table `needs` says that one task depends on another.
    let dangling = "task NOT IN (SELECT id FROM tasks) OR needs NOT IN (SELECT id FROM tasks)";
    db.execute(&format!("DELETE FROM needs WHERE {dangling}"), [])?;
    db.execute_batch(
        "DELETE FROM departures WHERE mail NOT IN (SELECT id FROM mail);
         DELETE FROM mail_copies WHERE mail NOT IN (SELECT id FROM mail);
         UPDATE arrivals SET mail = NULL WHERE mail NOT IN (SELECT id FROM mail)",
    )?;
    if !lost.is_empty() {
        // A new id tells other machines that this store may have forgotten what they sent it.
        db.execute("DELETE FROM identity", [])?;
    }
    db.close().map_err(|(_, error)| error)?;
    Ok(lost)
}

/// Describes a table's rows for the report of what was lost.
fn describe_table(table: &str) -> &str {
    match table {
        "agents" => "agents' names, goals and places",
        "allowed_commands" => "records of `muxhive worktree allow`",
        "answers" => "answers to recent requests",
        "arrivals" => "records of mail from other hosts",
        "board" => "entries of the board",
        "departures" => "mail that waited for other hosts",
        "hosts" => "hosts (run `muxhive host add`)",
        "identity" => "records of the store's id",
        "log" => "lines of the log",
        "mail_copies" => "links between the operator's mail on two hosts",
        "mail_hosts" => "names of the machines that have added this one",
        "memory" => "memories",
        "muxes" => "records of where muxhive is up (run `muxhive up`)",
        "needs" => "links between tasks",
        "send_keys" => "records of messages from other machines",
        "slack_heard" => "Slack threads",
        "slack_posts" => "posts that waited for Slack",
        "turn_states" => "running turns and to-do lists",
        "turns" => "turns of the history",
        "unsettled_sends" => "records of messages that may have reached a host",
        "worktree_ports" => "ports of worktrees",
        other => other,
    }
}

/// Copies the readable rows of a table. Returns how many were copied, and whether that is all of them.
fn copy_table(old: &Connection, new: &Connection, table: &str) -> Result<(usize, bool)> {
    let all = new.prepare(&format!("SELECT * FROM {table}"))?;
    // A column named `record` holds JSON, which SQLite may read without noticing that it is damaged.
    let (width, json_column) = (all.column_count(), all.column_index("record").ok());
    let mut insert = new.prepare(&format!("INSERT INTO {table} VALUES ({})", vec!["?"; width].join(", ")))?;
    let by_rowid = old.prepare(&format!("SELECT *, rowid FROM {table} WHERE rowid >= ? ORDER BY rowid"));
    let without_rowid = |_| old.prepare(&format!("SELECT *, 0 FROM {table} WHERE ? = 0 ORDER BY 1, 2"));
    let Ok(mut select) = by_rowid.or_else(without_rowid) else { return Ok((0, false)) };
    let (mut copied, mut is_whole) = (0, true);
    let (mut next_rowid, mut skipped) = (0_i64, 0);
    loop {
        let mut rows = select.query([next_rowid])?;
        loop {
            let row = match rows.next() {
                Ok(Some(row)) => row,
                Ok(None) => return Ok((copied, is_whole)),
                Err(_) => break,
            };
            next_rowid = next_rowid.max(row.get::<_, i64>(width)?.saturating_add(1));
            skipped = 0;
            let cell = |column| row.get_ref(column).ok()?.try_into().ok();
            let cells: Option<Vec<Value>> = (0..width).map(cell).collect();
            let valid = cells.filter(|cells| json_column.is_none_or(|column| is_json(&cells[column])));
            match valid.map(|cells| insert.execute(params_from_iter(cells))) {
                Some(Ok(_)) => copied += 1,
                Some(Err(error)) if error.sqlite_error_code() == Some(rusqlite::ErrorCode::DiskFull) => {
                    return Err(error.into());
                }
                _ => is_whole = false,
            }
        }
        // A page is unreadable. The search for a readable rowid goes one by one at first, and then in growing steps.
        is_whole = false;
        let step = 1 + skipped / 1024;
        let Some(later_rowid) = next_rowid.checked_add(step) else { return Ok((copied, false)) };
        next_rowid = later_rowid;
        skipped += step;
    }
}

fn is_json(cell: &Value) -> bool {
    matches!(cell, Value::Text(text) if serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok())
}

/// Keeps the ids of lost rows from being given out again, as far as the counters can be read.
fn keep_last_ids(old: &Connection, new: &Connection) {
    let Ok(mut select) = old.prepare("SELECT name, seq FROM sqlite_sequence") else { return };
    let counters = select.query_map([], |row| <(String, i64)>::try_from(row));
    for counter in counters.into_iter().flatten().map_while(Result::ok) {
        _ = new.execute("DELETE FROM sqlite_sequence WHERE name = ? AND seq <= ?", counter.clone());
        let sql =
            "INSERT INTO sqlite_sequence SELECT ?1, ?2 WHERE ?1 NOT IN (SELECT name FROM sqlite_sequence)";
        _ = new.execute(sql, counter);
    }
}
