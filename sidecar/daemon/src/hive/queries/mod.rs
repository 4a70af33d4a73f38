//! The SQL for the hive's tables. This file has what concerns members, or several tables at once.

pub(crate) mod arrivals;
pub(crate) mod copies;
pub(crate) mod departures;
pub(crate) mod hosts;
pub mod mail;
pub mod tasks;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use muxhive_core::hive::text::excerpt;
use muxhive_core::hive::{Member, WorkSummary};
use muxhive_protocol::{Excerpt, Millis, error};
use muxhive_store::{Connection, query};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// How long read mail, closed tasks and absent members are kept, at most.
pub const RETENTION_MS: Millis = 90 * 24 * 60 * 60_000;

/// The longest list that a request can ask for.
pub const MAX_LIST_LEN: u32 = 10_000;

/// How long the answer to a request with an idempotency key is kept, for a repeat of that request.
const ANSWER_RETENTION_MS: Millis = 10 * 60_000;

/// How many rows of a table are pruned at a time, so that no request waits long.
const PRUNE_BATCH: usize = 500;

/// Returns every member, by name.
pub fn members(db: &Connection) -> Result<BTreeMap<String, Member>> {
    let rows: Vec<(String, String)> =
        query::all(db, "SELECT name, record FROM members", [], |row| row.try_into())?;
    rows.into_iter().map(|(name, record)| Ok((name, serde_json::from_str(&record)?))).collect()
}

/// Stores the member with this name, or with `None` deletes it.
pub fn save_member(db: &Connection, name: &str, member: Option<&Member>) -> Result<()> {
    match member.map(serde_json::to_string).transpose()? {
        Some(record) => query::execute(db, "INSERT OR REPLACE INTO members VALUES (?, ?)", [name, &record]),
        None => query::execute(db, "DELETE FROM members WHERE name = ?", [name]),
    }
}

/// Moves the mail, tasks and memories of the name `old` to the name `new`.
pub fn rename(db: &Connection, old: &str, new: &str) -> Result<()> {
    let rename_in = |table: &str, column: &str| {
        query::execute(db, &format!("UPDATE {table} SET {column} = ? WHERE {column} = ?"), [new, old])
    };
    for column in ["assignee", "former", "creator", "giver", "note_by"] {
        rename_in("tasks", column)?;
    }
    rename_in("mail", "sender")?;
    rename_in("mail", "recipient")?;
    rename_in("memory", "owner")
}

/// Returns each of these names with a summary of its mail, task and question.
pub fn work_summaries(db: &Connection, names: &BTreeSet<String>) -> Result<Vec<(String, WorkSummary)>> {
    names.iter().map(|name| Ok((name.clone(), work_summary(db, name)?))).collect()
}

fn work_summary(db: &Connection, name: &str) -> Result<WorkSummary> {
    let question = mail::questions(db, name)?.into_iter().next();
    Ok(WorkSummary {
        unread: mail::count_unread(db, name)?,
        pending: mail::oldest_pending(db, name)?,
        task: tasks::current(db, name)?,
        has_released_work: !tasks::released_from(db, name)?.is_empty()
            || mail::has_bounced_as_gone(db, name)?,
        question: question.map(|mail| (Excerpt { id: mail.id, text: excerpt(&mail.body) }, mail.at)),
    })
}

/// Returns the stored answer for an idempotency key. If there is none, it runs `work` and stores that answer.
pub fn answer_once<T: Serialize + DeserializeOwned>(
    db: &Connection,
    key: &str,
    now: Millis,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let stored: Option<String> =
        query::value(db, "SELECT (SELECT answer FROM answers WHERE key = ?)", [key])?;
    if let Some(answer) = stored {
        let mismatch = |error| error!(Invalid, "that key has answered another request: {error}");
        return Ok(serde_json::from_str(&answer).map_err(mismatch)?);
    }
    let answer = work()?;
    let json = serde_json::to_string(&answer)?;
    query::execute(db, "INSERT INTO answers VALUES (?, ?, ?)", (key, now, json))?;
    Ok(answer)
}

/// Deletes a batch of old answers, and of the read mail and closed tasks that are old or not among the latest `keep`.
/// Returns whether there may be more to delete.
pub fn prune(db: &Connection, keep: u32, now: Millis) -> Result<bool> {
    let delete = |table: &str, filter: String| {
        let batch = format!("SELECT rowid FROM {table} WHERE {filter} LIMIT {PRUNE_BATCH}");
        db.execute(&format!("DELETE FROM {table} WHERE rowid IN ({batch})"), [])
    };
    let cutoff = now.saturating_sub(RETENTION_MS);
    // Each of these three queries gives the highest id that is old enough to be deleted.
    let last_expired = format!("SELECT id - 1 FROM mail WHERE at >= {cutoff} ORDER BY id LIMIT 1");
    let last_mail = format!("SELECT max(max(id) - {keep}, coalesce(({last_expired}), max(id))) FROM mail");
    let last_task = format!("SELECT max(id) - {keep} FROM tasks");
    let deleted = [
        delete("answers", format!("at < {}", now.saturating_sub(ANSWER_RETENTION_MS)))?,
        delete("mail", format!("id <= ({last_mail}) AND read_at IS NOT NULL AND NOT asks"))?,
        delete("tasks", format!("NOT open AND (changed_at < {cutoff} OR id <= ({last_task}))"))?,
    ];
    Ok(deleted.contains(&PRUNE_BATCH))
}
