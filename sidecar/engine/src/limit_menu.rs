//! Closes the menu that a CLI opens at a usage limit, once the agent is to go on.

use std::sync::Arc;
use std::time::Duration;

use muxhive_state::{AgentEntry, FloorState};
use tokio::time::sleep;

use crate::engine::Engine;
use crate::writer;

/// The time between two tries, when the guard has refused because a person is at the pane.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// Closes each such menu that keeps a message to go on from being typed.
pub async fn keep_closing(engine: Arc<Engine>) {
    let blocked = |state: &FloorState, _| {
        let blocked = state.running().filter(|entry| entry.has_limit_menu_in_the_way());
        Some(Vec::from_iter(blocked.map(AgentEntry::id))).filter(|ids| !ids.is_empty())
    };
    loop {
        for agent in engine.until(blocked).await {
            if let Err(error) = writer::close_limit_menu(&engine, agent).await {
                tracing::debug!(agent = agent.0, "cannot close the menu of its usage limit yet: {error:#}");
            }
        }
        sleep(RETRY_INTERVAL).await;
    }
}
