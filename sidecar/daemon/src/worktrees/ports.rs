//! The ten ports of each worktree.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use muxhive_protocol::error;
use muxhive_store::{Connection, query};
use tokio::net::TcpSocket;

/// How many ports a worktree has.
const PORTS_EACH: u16 = 10;

/// The ports that are given out. They are below those that systems pick for outgoing connections.
const RANGE: Range<u16> = 20_000..30_000;

/// Returns the first port of each worktree that has any, by its path.
pub fn all(db: &Connection) -> Result<BTreeMap<String, u16>> {
    let rows: Vec<(String, u16)> =
        query::all(db, "SELECT path, first FROM worktree_ports", [], |row| row.try_into())?;
    Ok(rows.into_iter().collect())
}

/// Returns a worktree's first port. One that has none gets ten that no other worktree has and nothing listens on.
pub fn reserve(db: &Connection, path: &str) -> Result<u16> {
    let mut taken = all(db)?;
    if let Some(first) = taken.get(path) {
        return Ok(*first);
    }
    for (removed, _) in taken.extract_if(.., |path, _| !Path::new(path).exists()) {
        query::execute(db, "DELETE FROM worktree_ports WHERE path = ?", [removed])?;
    }
    let is_free = |first: &u16| {
        taken.values().all(|other| other != first) && (*first..first + PORTS_EACH).all(is_unused)
    };
    let first = RANGE.step_by(PORTS_EACH.into()).find(is_free);
    let first =
        first.ok_or_else(|| error!(Limit, "no ten ports in {RANGE:?} are free; remove some worktrees"))?;
    query::execute(db, "INSERT INTO worktree_ports (path, first) VALUES (?, ?)", (path, first))?;
    Ok(first)
}

/// Whether a port can be bound. The socket never listens, so nothing can connect to it.
fn is_unused(port: u16) -> bool {
    TcpSocket::new_v4().and_then(|socket| socket.bind(SocketAddr::from((Ipv4Addr::LOCALHOST, port)))).is_ok()
}
