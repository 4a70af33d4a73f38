//! Deletes old messages, usage and agents, so that the store stays bounded. The log and the history are
//! pruned as they are written.

use anyhow::Result;
use muxhive_protocol::Millis;
use rusqlite::Connection;

use crate::usage;

/// How many of the latest ended messages are kept.
const MAX_MESSAGES: i64 = 10_000;

/// How many bytes of the latest ended messages and their replies are kept.
const MAX_MESSAGE_BYTES: i64 = 64 << 20;

/// For how many days usage and exited agents are kept.
const RETENTION_DAYS: u32 = 400;

/// Deletes the messages, usage and agents that are beyond the limits.
pub(crate) fn prune(db: &Connection, now: Millis) -> Result<()> {
    let messages = "DELETE FROM messages WHERE id IN (SELECT id FROM (
                        SELECT id, row_number() OVER latest AS number,
                               sum(octet_length(text) + coalesce(octet_length(reply), 0)) OVER latest AS bytes
                        FROM messages WHERE state NOT IN ('queued', 'sending') WINDOW latest AS (ORDER BY id DESC)
                    ) WHERE number > ? OR bytes > ?)";
    db.execute(messages, [MAX_MESSAGES, MAX_MESSAGE_BYTES])?;
    db.execute("DELETE FROM usage WHERE day < ?", [usage::date_days_ago(RETENTION_DAYS)])?;
    let cutoff = now as i64 - i64::from(RETENTION_DAYS) * 86_400_000;
    db.execute("DELETE FROM send_keys WHERE at < ?", [cutoff])?;
    db.execute("DELETE FROM turns WHERE agent IN (SELECT id FROM agents WHERE left_at < ?)", [cutoff])?;
    db.execute("DELETE FROM agents WHERE left_at < ?", [cutoff])?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_ended_messages_are_deleted_and_a_queued_one_is_kept() {
        let db = crate::open(":memory:".as_ref()).unwrap();
        let add = |count: i64, state: &str, bytes: i64| {
            let sql = "WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < ?)
                       INSERT INTO messages (agent, place, sender, state, text, queued_at, review, forced)
                       SELECT 1, i, '', ?, hex(zeroblob(? / 2)), 0, 0, 0 FROM n";
            db.execute(sql, (count, state, bytes)).unwrap();
            prune(&db, muxhive_os::now()).unwrap();
        };
        let number = |sql: &str| db.query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap();
        db.execute(
            "INSERT INTO agents (id, name, left_at, record) VALUES (1, 'a', NULL, ''), (2, 'b', 5, '')",
            [],
        )
        .unwrap();
        add(1, "queued", 2);
        add(MAX_MESSAGES + 5, "delivered", 2);
        assert_eq!(number("SELECT min(id) FROM messages WHERE state = 'delivered'"), 7);
        add(5, "cancelled", MAX_MESSAGE_BYTES / 4);
        assert_eq!((number("SELECT count(*) FROM messages"), number("SELECT min(id) FROM messages")), (5, 1));
        // Agent 2 left long ago, so only agent 1 is kept.
        assert_eq!(number("SELECT sum(id) FROM agents"), 1);
    }
}
