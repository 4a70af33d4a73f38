//! The leash file, by which the shim holds and refuses tools when no sidecar answers.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result};
use muxhive_hooks::paths;
use muxhive_protocol::{LeashFile, Leashed};

use crate::roster::Roster;
use crate::sidecar::{Sidecar, blocking};

/// What was last written. Its lock keeps two writes from crossing.
#[derive(Default)]
pub struct Written(tokio::sync::Mutex<Option<LeashFile>>);

impl Written {
    /// The folder has been made anew.
    pub async fn forget(&self) {
        *self.0.lock().await = None;
    }
}

fn contents(roster: &Roster) -> LeashFile {
    let bound =
        roster.listed().filter(|seat| seat.agent.leash.restrains() || !seat.agent.leash.gates.is_empty());
    let agents = bound.map(|seat| Leashed {
        process: seat.who.process,
        session: seat.title_session().map(Into::into).or_else(|| seat.who.session.clone()),
        restraint: seat.agent.leash.restraint.clone(),
        gates: seat.agent.leash.gates.clone(),
    });
    LeashFile {
        gates: roster.config.config.gates.iter().map(ToString::to_string).collect(),
        agents: agents.collect(),
    }
}

/// Returns once the file says what the roster does.
pub async fn sync(sidecar: &Sidecar) -> Result<()> {
    let mut written = sidecar.leash_file.0.lock().await;
    let wanted = sidecar.read(|roster, _| contents(roster));
    if written.as_ref() != Some(&wanted) {
        let bytes = serde_json::to_vec(&wanted)?;
        let write = move || {
            let mut file = tempfile::NamedTempFile::new_in(paths::run_dir())?;
            file.write_all(&bytes)?;
            Ok(file.persist(paths::leash_file()).map(drop)?)
        };
        let mend = || format!("cannot write {}; check the disk's space", paths::leash_file().display());
        blocking(write).await.with_context(mend)?;
        *written = Some(wanted);
    }
    Ok(())
}

/// For the changes that no request makes: the breaker's, the config's, and a new session's.
pub async fn keep_in_step(sidecar: Arc<Sidecar>) {
    let (mut changes, mut failing) = (sidecar.changes(), false);
    while changes.changed().await.is_ok() {
        let synced = sync(&sidecar).await;
        if let (Err(error), false) = (&synced, failing) {
            tracing::error!("{error:#}");
        }
        failing = synced.is_err();
    }
}
