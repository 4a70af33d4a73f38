//! The log of controls in the store.

use anyhow::Result;
use muxhive_protocol::{AgentId, Deed};
use rusqlite::{Connection, params};

/// Older lines are dropped.
const KEPT: i64 = 10_000;

pub fn save(db: &Connection, agent: AgentId, deed: &Deed) -> Result<()> {
    let Deed { id, at, agent: name, by, action, detail } = deed;
    let sql = "INSERT INTO log (id, at, agent, name, doer, action, detail) VALUES (?, ?, ?, ?, ?, ?, ?)";
    db.prepare_cached(sql)?.execute(params![id, *at as i64, agent.0, name, by, action, detail])?;
    db.prepare_cached("DELETE FROM log WHERE id <= ?")?.execute([id - KEPT])?;
    Ok(())
}

/// The latest lines, the oldest first.
pub fn latest(db: &Connection, agent: Option<AgentId>, most: u32) -> Result<Vec<Deed>> {
    let sql = "SELECT * FROM (SELECT * FROM log WHERE ?1 IS NULL OR agent = ?1 ORDER BY id DESC LIMIT ?2) ORDER BY id";
    let mut select = db.prepare_cached(sql)?;
    let rows = select.query_map(params![agent.map(|agent| agent.0), most], |row| {
        Ok(Deed {
            id: row.get("id")?,
            at: row.get::<_, i64>("at")? as u64,
            agent: row.get("name")?,
            by: row.get("doer")?,
            action: row.get("action")?,
            detail: row.get("detail")?,
        })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// Whether this line was a permission request.
pub fn was_asked(db: &Connection, id: i64) -> Result<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM log WHERE id = ? AND action = 'ask'")?.exists([id])?)
}
