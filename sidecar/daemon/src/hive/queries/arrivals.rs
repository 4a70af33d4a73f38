//! The SQL for what has become of mail from other machines.

use anyhow::Result;
use muxhive_protocol::{FarMail, MailRefusal};
use muxhive_store::{Connection, query};

/// How many records are kept for each host beyond those whose mail is still stored. A host repeats only its last parcel.
const SPARE_RECORDS: u32 = 1000;

/// Records that a mail has arrived from a host, with the id that it has here or the reason for which it was refused.
pub fn insert(db: &Connection, host: &str, far: &FarMail, outcome: Result<i64, MailRefusal>) -> Result<()> {
    let sql = "INSERT INTO arrivals (key, host, mail, refusal, question) VALUES (?, ?, ?, ?, ?)";
    query::execute(
        db,
        sql,
        (&far.key, host, outcome.ok(), outcome.err().map(MailRefusal::word), far.question),
    )
}

/// Returns the receipt that was given for the mail with this key, if it has arrived before.
pub fn receipt(db: &Connection, key: &str) -> Result<Option<Option<MailRefusal>>> {
    let words: Vec<Option<String>> =
        query::all(db, "SELECT refusal FROM arrivals WHERE key = ?", [key], |row| row.get(0))?;
    Ok(words.into_iter().next().map(|word| word.map(|word| word.parse().unwrap_or(MailRefusal::Invalid))))
}

/// Returns the id of the mail that has arrived under this key.
pub fn mail_of(db: &Connection, key: &str) -> Result<Option<i64>> {
    query::value(db, "SELECT min(mail) FROM arrivals WHERE key = ?", [key])
}

/// Returns the host from which a mail has come, and its key. For a mail of this machine it returns `None`.
pub fn origin(db: &Connection, mail: i64) -> Result<Option<(String, String)>> {
    Ok(query::all(db, "SELECT host, key FROM arrivals WHERE mail = ?", [mail], |row| row.try_into())?.pop())
}

/// Returns the id of the latest copy of the question that has the id `question` on a host.
pub fn copy_of_question(db: &Connection, host: &str, question: i64) -> Result<Option<i64>> {
    query::value(db, "SELECT max(mail) FROM arrivals WHERE host = ? AND question = ?", (host, question))
}

/// Deletes the older records of mail that was refused, or has been pruned.
pub fn prune(db: &Connection) -> Result<()> {
    let sql = "DELETE FROM arrivals WHERE id IN (SELECT id FROM (
                   SELECT id, row_number() OVER (PARTITION BY host ORDER BY id DESC) AS number
                   FROM arrivals WHERE mail IS NULL
               ) WHERE number > ?)";
    query::execute(db, sql, [SPARE_RECORDS])
}
