//! The board and the memories: the handlers of `board` and `memory`, with their SQL.

use anyhow::Result;
use muxhive_core::hive::check_length;
use muxhive_core::hive::text::excerpt;
use muxhive_core::secrets::contains_secret;
use muxhive_protocol::request::hive as request;
use muxhive_protocol::{Board, BoardEntry, Memories, Memory, OPERATOR, error, fail, require, split_host};
use muxhive_store::{query, wal};
use rusqlite::{Connection, Row};

use super::caller::HiveCaller;
use super::queries::MAX_LIST_LEN;

/// How many entries the board holds.
const MAX_ENTRIES: u32 = 200;

/// How many characters the key of a board entry may have.
const MAX_KEY_CHARS: usize = 100;

/// How many memories one owner may have.
const MAX_MEMORIES: u32 = 10_000;

/// Returns every entry of the board, in the order of their keys.
pub fn board_entries(db: &Connection) -> Result<Vec<BoardEntry>> {
    query::all(db, "SELECT key, text, author, at FROM board ORDER BY key", [], |row| {
        row.try_into().map(|(key, text, by, at)| BoardEntry { key, text, by, at })
    })
}

/// Reads a row of the table `memory`.
pub fn memory_row(row: &Row) -> rusqlite::Result<Memory> {
    Ok(Memory { id: row.get("id")?, owner: row.get("owner")?, text: row.get("text")?, at: row.get("at")? })
}

/// Returns the board.
pub(crate) async fn board(by: &HiveCaller<'_>, _: request::Board) -> Result<Board> {
    Ok(Board { board: by.store().read(board_entries).await? })
}

/// Puts an entry on the board and returns it, or with no text removes the entry.
pub(crate) async fn set_board(by: &HiveCaller<'_>, request: request::BoardSet) -> Result<Board> {
    let request::BoardSet { entry: key, text } = request;
    let updated = by.transact(move |tx| {
        let by = tx.by.clone();
        let Some(text) = text else {
            let deleted = tx.db.execute("DELETE FROM board WHERE key = ?", [&key])?;
            require!(deleted > 0, NotFound, "the board has no entry {key:?}; `muxhive board` shows them");
            tx.log(&by, "board remove", key);
            return Ok(Board::default());
        };
        let is_word = !key.is_empty() && !key.contains(|c: char| c.is_control() || c.is_whitespace());
        let is_valid = is_word && key.chars().count() <= MAX_KEY_CHARS;
        require!(is_valid, Invalid, "a key is one word of up to {MAX_KEY_CHARS} characters, such as `plan`");
        // "board's entry" is what the error calls the text.
        check_length("board's entry", &text)?;
        tx.log(&by, "board set", format!("{key}: {}", excerpt(&text)));
        tx.db.execute("INSERT OR REPLACE INTO board VALUES (?, ?, ?, ?)", (&key, &by, tx.now, &text))?;
        let count: u32 = query::value(tx.db, "SELECT count(*) FROM board", [])?;
        let fix = "`muxhive board remove KEY` makes room";
        require!(count <= MAX_ENTRIES, Limit, "the board holds {MAX_ENTRIES} entries at most; {fix}");
        Ok(Board { board: vec![BoardEntry { key, text, by, at: tx.now }] })
    });
    updated.await
}

/// Adds a memory of the caller's.
pub(crate) async fn remember(by: &HiveCaller<'_>, request: request::MemoryAdd) -> Result<Memory> {
    let added = by.transact(move |tx| {
        // "memory" is what the error calls the text.
        check_length("memory", &request.text)?;
        let owner = tx.by.clone();
        let count: u32 = query::value(tx.db, "SELECT count(*) FROM memory WHERE owner = ?", [&owner])?;
        let fix = "`muxhive memory forget ID` makes room";
        require!(count < MAX_MEMORIES, Limit, "you have {MAX_MEMORIES} memories, which is the limit; {fix}");
        let sql = "INSERT INTO memory (owner, at, text) VALUES (?, ?, ?)";
        query::execute(tx.db, sql, (&owner, tx.now, &request.text))?;
        let id = tx.db.last_insert_rowid();
        tx.log(&owner, "memory add", format!("{id}: {}", excerpt(&request.text)));
        Ok(Memory { id, owner, text: request.text, at: tx.now })
    });
    added.await
}

/// Deletes a memory, which only its owner and the operator may. A secret in it is erased from the store's files too.
pub(crate) async fn forget(by: &HiveCaller<'_>, request: request::MemoryForget) -> Result<Memory> {
    let deleted = by.transact(move |tx| {
        let id = request.id;
        let missing = || error!(NotFound, "there is no memory {id}; `muxhive memory list` shows them");
        let found = query::all(tx.db, "SELECT * FROM memory WHERE id = ?", [id], memory_row)?.pop();
        let memory = found.ok_or_else(missing)?;
        let owner = &memory.owner;
        if tx.by != OPERATOR && tx.by != *owner {
            fail!(Forbidden, "memory {id} is {owner}'s, so only they or the operator can forget it");
        }
        query::execute(tx.db, "DELETE FROM memory WHERE id = ?", [id])?;
        if contains_secret(&memory.text) {
            // The search index keeps a deleted memory's words until the index is optimized.
            tx.db.execute("INSERT INTO memory_words (memory_words) VALUES ('optimize')", [])?;
            wal::request_truncation();
        }
        tx.log(owner, "memory forget", id.to_string());
        Ok(memory)
    });
    deleted.await
}

/// Lists the latest memories of one owner or of all, the oldest first.
pub(crate) async fn memories(by: &HiveCaller<'_>, request: request::MemoryList) -> Result<Memories> {
    let sql = "SELECT * FROM (SELECT * FROM memory WHERE ?1 IS NULL OR owner = ?1 ORDER BY id DESC LIMIT ?2) ORDER BY id";
    if let Some((name, host)) = request.target.as_deref().and_then(split_host) {
        fail!(Refused, "memory stays on its host; run `muxhive memory list {name}` on {host}");
    }
    let values = (by.resolve_owner(request.target).await?, request.limit.min(MAX_LIST_LEN));
    Ok(Memories { memory: by.store().read(move |db| query::all(db, sql, values, memory_row)).await? })
}

/// Returns the memories that have every word, the best match first.
///
/// If there are none, it searches for the words as a substring, which languages without spaces need.
pub(crate) async fn search(by: &HiveCaller<'_>, request: request::MemorySearch) -> Result<Memories> {
    // "search" is what the error calls the text.
    check_length("search", &request.words)?;
    let limit = request.limit.min(MAX_LIST_LEN);
    // The quotes keep FTS5 from reading a word as its own syntax.
    let quote = |word: &str| format!("\"{}\"*", word.replace('"', "\"\"").replace('\0', " "));
    let quoted: Vec<String> = request.words.split_whitespace().map(quote).collect();
    let found = by.store().read(move |db| {
        let sql = "SELECT memory.* FROM memory_words JOIN memory ON id = memory_words.rowid
                   WHERE memory_words MATCH ? ORDER BY rank LIMIT ?";
        let mut memory = query::all(db, sql, (quoted.join(" "), limit), memory_row)?;
        if memory.is_empty() {
            let sql = "SELECT * FROM memory WHERE instr(lower(text), lower(?)) ORDER BY id DESC LIMIT ?";
            memory = query::all(db, sql, (request.words.trim(), limit), memory_row)?;
        }
        Ok(Memories { memory })
    });
    found.await
}
