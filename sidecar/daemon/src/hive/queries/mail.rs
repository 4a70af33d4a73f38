//! The SQL for mail.

use anyhow::Result;
use muxhive_protocol::{Act, Mail, Millis, OPERATOR, error, split_host};
use muxhive_store::query;
use rusqlite::{Connection, Row};

/// The end of a query for the unread mail of the recipient ?1.
const FROM_UNREAD: &str = "FROM mail INDEXED BY mail_unread WHERE recipient = ?1 AND read_at IS NULL";

/// The end of a query for the open questions to the operator.
const FROM_QUESTIONS: &str = "FROM mail INDEXED BY mail_questions WHERE asks";

/// The statement that makes the table of partly read mail. It is temporary, so after a restart reading begins at page 1.
const CREATE_PROGRESS: &str =
    "CREATE TEMP TABLE IF NOT EXISTS mail_progress (id INTEGER PRIMARY KEY, pages INTEGER, short INTEGER)";

/// The stored reason for the bounce of mail whose recipient has exited, and may come back.
pub const AGENT_GONE: &str = "it is gone";

/// A [`Mail`] that has not been stored yet, and so has no id, thread or time.
#[derive(Default)]
pub(crate) struct NewMail<'a> {
    pub from: &'a str,
    pub to: &'a str,
    pub act: Act,
    pub body: &'a str,
    pub reply_to: Option<&'a Mail>,
    /// How many mails between agents have led to this mail.
    pub hops: u32,
    /// Whether the mail is a question that waits for the operator's answer.
    pub asks: bool,
}

/// Stores a new mail, and returns it.
pub(crate) fn insert(db: &Connection, new_mail: NewMail, now: Millis) -> Result<Mail> {
    let NewMail { from, to, act, body, reply_to, hops, asks } = new_mail;
    let sql = "INSERT INTO mail (thread, reply_to, hops, sender, recipient, act, at, asks, body)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
    let (thread, reply_to) = reply_to.map(|original| (original.thread, original.id)).unzip();
    query::execute(db, sql, (thread, reply_to, hops, from, to, act.word(), now, asks, body))?;
    get(db, db.last_insert_rowid())
}

/// Reads a row of the table `mail`.
pub fn row(row: &Row) -> rusqlite::Result<Mail> {
    let id = row.get("id")?;
    let to: String = row.get("recipient")?;
    let bounced: Option<String> = row.get("bounced")?;
    // For mail to another machine, `read_at` is when it left the outbox.
    let has_ended = row.get::<_, Option<i64>>("read_at")?.is_some();
    let is_far = split_host(&to).is_some();
    Ok(Mail {
        id,
        from: row.get("sender")?,
        to,
        act: query::variant(row, "act")?,
        body: row.get("body")?,
        read: has_ended && !is_far,
        forwarded: has_ended && is_far && bounced.is_none(),
        thread: row.get::<_, Option<i64>>("thread")?.unwrap_or(id),
        reply_to: row.get("reply_to")?,
        hops: row.get("hops")?,
        at: row.get("at")?,
        asks: row.get("asks")?,
        bounced,
    })
}

/// Returns the mail with this id, or fails if there is none.
pub fn get(db: &Connection, id: i64) -> Result<Mail> {
    let found = query::all(db, "SELECT * FROM mail WHERE id = ?", [id], row)?.pop();
    Ok(found.ok_or_else(|| error!(NotFound, "there is no mail {id}; `muxhive mail list` shows them"))?)
}

/// Returns the latest mail to a name, and its older mail that is unread, the oldest first.
pub fn inbox(db: &Connection, name: &str, limit: u32) -> Result<Vec<Mail>> {
    let sql = format!(
        "SELECT * FROM mail WHERE id IN (SELECT * FROM (SELECT id FROM mail WHERE recipient = ?1 ORDER BY id DESC LIMIT ?2)
         UNION SELECT * FROM (SELECT id {FROM_UNREAD} ORDER BY id DESC LIMIT ?2)) ORDER BY id"
    );
    query::all(db, &sql, (name, limit), row)
}

/// Returns the latest mail from a name, the oldest first.
pub fn outbox(db: &Connection, name: &str, limit: u32) -> Result<Vec<Mail>> {
    let sql = "SELECT * FROM (SELECT * FROM mail WHERE sender = ? ORDER BY id DESC LIMIT ?) ORDER BY id";
    query::all(db, sql, (name, limit), row)
}

/// Returns everyone's latest mail, and the older mail that waits for the operator, the oldest first.
pub fn latest(db: &Connection, limit: u32) -> Result<Vec<Mail>> {
    let sql = format!(
        "SELECT * FROM mail WHERE id IN (SELECT * FROM (SELECT id FROM mail ORDER BY id DESC LIMIT ?2)
         UNION SELECT * FROM (SELECT id {FROM_UNREAD} ORDER BY id DESC LIMIT ?2) UNION SELECT id {FROM_QUESTIONS}) ORDER BY id"
    );
    query::all(db, &sql, (OPERATOR, limit), row)
}

/// Returns the latest mail of a thread, the oldest first.
pub fn thread(db: &Connection, thread: i64, limit: u32) -> Result<Vec<Mail>> {
    let sql = "SELECT * FROM (SELECT * FROM mail WHERE id = ?1 OR thread = ?1 ORDER BY id DESC LIMIT ?2) ORDER BY id";
    query::all(db, sql, (thread, limit), row)
}

/// Returns a name's unread mail, the oldest first.
pub fn unread(db: &Connection, name: &str, limit: u32) -> Result<Vec<Mail>> {
    query::all(db, &format!("SELECT * {FROM_UNREAD} ORDER BY id LIMIT ?2"), (name, limit), row)
}

/// Returns how many unread mails a name has.
pub fn count_unread(db: &Connection, name: &str) -> Result<u32> {
    query::value(db, &format!("SELECT count(*) {FROM_UNREAD}"), [name])
}

/// Whether a name has `count` unread mails from one host, or with `None` from this machine.
pub fn has_unread_from(db: &Connection, name: &str, host: Option<&str>, count: u32) -> Result<bool> {
    // The total comes from the index alone, and nearly always settles it.
    if count_unread(db, name)? < count {
        return Ok(false);
    }
    let origin = "(SELECT host FROM arrivals WHERE arrivals.mail = mail.id)";
    query::value(db, &format!("SELECT count(*) >= ?3 {FROM_UNREAD} AND {origin} IS ?2"), (name, host, count))
}

/// Returns a name's unread mail that has not bounced, the oldest first.
pub fn pending(db: &Connection, name: &str) -> Result<Vec<Mail>> {
    query::all(db, &format!("SELECT * {FROM_UNREAD} AND bounced IS NULL ORDER BY id"), [name], row)
}

/// Returns the id and the time of a name's oldest unread mail that has not bounced.
pub fn oldest_pending(db: &Connection, name: &str) -> Result<Option<(i64, Millis)>> {
    let sql = format!("SELECT id, at {FROM_UNREAD} AND bounced IS NULL ORDER BY id LIMIT 1");
    Ok(query::all(db, &sql, [name], |row| row.try_into())?.pop())
}

/// Returns a name's open questions to the operator, the oldest first.
pub fn questions(db: &Connection, name: &str) -> Result<Vec<Mail>> {
    query::all(db, &format!("SELECT * {FROM_QUESTIONS} AND sender = ? ORDER BY id"), [name], row)
}

/// Marks a mail as read, and forgets its bounce and how many of its pages were read.
pub fn mark_read(db: &Connection, id: i64, now: Millis) -> Result<()> {
    let sql = "UPDATE mail SET read_at = ?, bounced = NULL WHERE id = ? AND read_at IS NULL";
    query::execute(db, sql, (now, id))?;
    db.execute_batch(CREATE_PROGRESS)?;
    query::execute(db, "DELETE FROM mail_progress WHERE id = ?", [id])
}

/// Returns how many pages of an unread mail its recipient has read, from the first on, in short pages or normal ones.
pub fn pages_read(db: &Connection, id: i64, short: bool) -> Result<u32> {
    db.execute_batch(CREATE_PROGRESS)?;
    let sql = "SELECT coalesce(max(pages), 0) FROM mail_progress WHERE id = ? AND short = ?";
    query::value(db, sql, (id, short))
}

/// Records how many pages of an unread mail its recipient has read: short pages if `short`, or else normal ones.
pub fn set_pages_read(db: &Connection, id: i64, pages: u32, short: bool) -> Result<()> {
    db.execute_batch(CREATE_PROGRESS)?;
    query::execute(db, "INSERT OR REPLACE INTO mail_progress VALUES (?, ?, ?)", (id, pages, short))
}

/// Records why a mail has bounced.
pub fn mark_bounced(db: &Connection, id: i64, reason: &str) -> Result<()> {
    query::execute(db, "UPDATE mail SET bounced = ? WHERE id = ?", (reason, id))
}

/// Whether a name has unread mail that bounced because its agent had exited.
pub fn has_bounced_as_gone(db: &Connection, name: &str) -> Result<bool> {
    query::value(db, &format!("SELECT EXISTS (SELECT 1 {FROM_UNREAD} AND bounced = ?2)"), [name, AGENT_GONE])
}

/// Makes a name's mail pending again, if it bounced because its agent had exited.
pub fn undo_gone_bounces(db: &Connection, name: &str) -> Result<()> {
    let sql =
        format!("UPDATE mail SET bounced = NULL WHERE id IN (SELECT id {FROM_UNREAD} AND bounced = ?2)");
    query::execute(db, &sql, [name, AGENT_GONE])
}

/// Records that a question no longer waits for the person's answer.
pub fn close_question(db: &Connection, id: i64) -> Result<()> {
    query::execute(db, "UPDATE mail SET asks = 0 WHERE id = ?", [id])
}
