//! The table of the messages that are queued for agents, or have ended.

use anyhow::Result;
use muxhive_core::delivery::QueuedMessage;
use muxhive_core::secrets::mask;
use muxhive_protocol::{AgentId, Message, MessageId, MessageState};
use rusqlite::{Connection, Params, Row};

use crate::{query, wal};

/// How many of the latest ended messages `queue list` shows, besides every open (queued or sending) one.
const MAX_LISTED_ENDED: u32 = 1000;

/// The query for all messages, with the columns that [`read_row`] reads.
pub const SELECT: &str = "SELECT m.*, a.name FROM messages m JOIN agents a ON a.id = m.agent";

/// A message with its recipient.
pub struct StoredMessage {
    /// The id of the agent that the message is for.
    pub agent: AgentId,
    /// The name of the agent that the message is for.
    pub name: String,
    /// The message, as the agent's queue holds it.
    pub message: QueuedMessage,
}

impl StoredMessage {
    /// Returns the message as `queue list` prints it, without a reason for waiting.
    pub fn view(&self) -> Message {
        self.message.message(&self.name, None)
    }
}

/// Stores a message. Its text is kept exactly until it has been delivered, and its secrets are masked from then on.
pub fn save(db: &Connection, agent: AgentId, message: &QueuedMessage) -> Result<()> {
    let masked = (message.state == MessageState::Delivered).then(|| mask(&message.text));
    let text = masked.as_ref().unwrap_or(&message.text);
    if *text != message.text {
        // SQLite's write-ahead log may still hold the unmasked text.
        wal::request_truncation();
    }
    let sql = "INSERT OR REPLACE INTO messages
               (id, agent, place, sender, text, state, queued_at, sent_at, review, forced, note, reply, command)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    let QueuedMessage { id, order, from, queued_at, sent_at, review, forced, command, .. } = message;
    let (note, reply) = (message.note.as_deref().map(mask), message.reply.as_deref().map(mask));
    let state = message.state.word();
    let values =
        (id.0, agent.0, order, from, text, state, queued_at, sent_at, review, forced, note, reply, command);
    query::execute(db, sql, values)?;
    // The key is written in the same transaction as its message, so that neither is ever on disk alone.
    let Some(key) = &message.send_key else { return Ok(()) };
    query::execute(
        db,
        "INSERT OR IGNORE INTO send_keys (key, message, at) VALUES (?, ?, ?)",
        (key, id.0, queued_at),
    )
}

/// Returns the ids of the messages that another machine has sent with this key, even of those that have been pruned.
pub fn sent_with_key(db: &Connection, key: &str) -> Result<Vec<MessageId>> {
    let sql = "SELECT message FROM send_keys WHERE key = ? ORDER BY message";
    query::all(db, sql, [key], |row| row.get(0).map(MessageId))
}

/// Returns the message with this id, unless it has been pruned or never existed.
pub fn get(db: &Connection, id: MessageId) -> Result<Option<StoredMessage>> {
    Ok(select(db, "m.id = ?", [id.0])?.pop())
}

/// Returns an agent's queue for a restart: its open messages, and those that may yet get a receipt or a reply.
pub fn to_restore(db: &Connection, agent: AgentId) -> Result<Vec<QueuedMessage>> {
    let filter = "agent = ?1 AND (state IN ('queued', 'sending') OR m.id IN
                  (SELECT id FROM messages WHERE agent = ?1 ORDER BY sent_at DESC LIMIT 8))";
    Ok(select(db, filter, [agent.0])?.into_iter().map(|stored| stored.message).collect())
}

/// Returns the open messages and the latest ended ones, of one agent or of all.
pub fn list(db: &Connection, agent: Option<AgentId>) -> Result<Vec<StoredMessage>> {
    let filter = "(?1 IS NULL OR agent = ?1) AND (state IN ('queued', 'sending') OR m.id IN
                  (SELECT id FROM messages WHERE (?1 IS NULL OR agent = ?1)
                   AND state NOT IN ('queued', 'sending') ORDER BY id DESC LIMIT ?2))";
    select(db, filter, (agent.map(|agent| agent.0), MAX_LISTED_ENDED))
}

fn select(db: &Connection, filter: &str, values: impl Params) -> Result<Vec<StoredMessage>> {
    query::all(db, &format!("{SELECT} WHERE {filter} ORDER BY place, m.id"), values, read_row)
}

/// Reads a row of the query [`SELECT`].
pub fn read_row(row: &Row) -> rusqlite::Result<StoredMessage> {
    let message = QueuedMessage {
        id: MessageId(row.get("id")?),
        order: row.get("place")?,
        from: row.get("sender")?,
        text: row.get("text")?,
        command: row.get("command")?,
        state: query::variant(row, "state")?,
        queued_at: row.get("queued_at")?,
        sent_at: row.get("sent_at")?,
        review: row.get("review")?,
        forced: row.get("forced")?,
        note: row.get("note")?,
        reply: row.get("reply")?,
        send_key: None,
    };
    Ok(StoredMessage { agent: AgentId(row.get("agent")?), name: row.get("name")?, message })
}
