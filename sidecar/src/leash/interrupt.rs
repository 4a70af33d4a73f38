//! Ending a turn that no hook's reply can end: by the harness's API, or else by its interrupt key.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use muxhive_hooks::harness;
use muxhive_protocol::AgentId;

use crate::sidecar::{Sidecar, blocking};
use crate::writer;

/// `also` is a subagent and its turn. An error means that the turn goes on.
pub async fn interrupt(sidecar: &Arc<Sidecar>, agent: AgentId, also: Option<(String, String)>) -> Result<()> {
    let (who, turn) =
        sidecar.read(|roster, _| roster.seat(agent).map(|it| (it.who.clone(), it.turn.clone())))?;
    let harness = harness::find(&who.harness).context("it has no hooks")?;
    let by_api = blocking(move || {
        let turns = who.session.zip(turn).into_iter().chain(also);
        let results: Vec<_> =
            turns.map(|(thread, turn)| harness.interrupt(who.process, &thread, &turn)).collect();
        // The parent's turn may be over while its subagent's runs, so the last one is the one that counts.
        results.into_iter().next_back().context("its turn is not known")?.map_err(|why| anyhow!(why))
    });
    let Err(why) = by_api.await else { return Ok(()) };
    tracing::debug!(agent = agent.0, "cannot interrupt by API: {why:#}");
    writer::interrupt(sidecar, &*sidecar.muxes.get(who.server)?, agent).await
}
