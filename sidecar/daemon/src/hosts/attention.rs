//! Telling the person of a host's agents, and telling the host which of them the person has seen.

use std::collections::BTreeMap;
use std::time::Duration;

use muxhive_core::light::{SEEN_AFTER_MS, SETTLE_MS};
use muxhive_engine::requests::attach;
use muxhive_protocol::{Agent, AgentId, Millis, State, request};
use tokio::time::{sleep, timeout};

use super::ask::{ask, for_host};
use super::link::Link;
use super::news::News;

/// The least time between two looks at a host's rows.
const MIN_INTERVAL: Duration = Duration::from_millis(50);

/// The time between two looks at where the person is, while an agent has something for them.
const FOCUS_INTERVAL: Duration = Duration::from_secs(1);

/// Announces each state of a host's agents that is news, and marks as read what the person stays on.
pub async fn keep_announcing(link: &Link) {
    let engine = &link.engine;
    let mut news = News::default();
    let mut watched_since = BTreeMap::<AgentId, Millis>::new();
    loop {
        let now = engine.now();
        let mut agents = engine.query(|state, _| state.agents_of_host(link.number, now));
        news.update(&agents, now);
        agents.retain(|agent| news.is_untold(agent) || is_unread(agent));
        if !watched(link, &agents).is_empty() {
            // The person may have left the window since the last poll, and a notice would then be lost.
            engine.refresh().await;
        }
        let watched = watched(link, &agents);
        watched_since.retain(|id, _| watched.contains(id));
        for agent in &agents {
            if !watched.contains(&agent.id) {
                announce(link, agent, news.take(agent));
                continue;
            }
            // A need that the person is looking at is kept, and told once they have left it or are away.
            if agent.state != State::NeedsYou {
                news.take(agent);
            }
            if now.abs_diff(*watched_since.entry(agent.id).or_insert(now)) >= SEEN_AFTER_MS
                && is_unread(agent)
            {
                watched_since.remove(&agent.id);
                mark_read(link, agent).await;
            }
        }
        let wait = |agent: &Agent| match SETTLE_MS.checked_sub(agent.state_ms) {
            Some(left) => Duration::from_millis(left),
            None => FOCUS_INTERVAL,
        };
        let wait = agents.iter().map(wait).min().unwrap_or(Duration::MAX);
        sleep(MIN_INTERVAL).await;
        _ = timeout(wait, link.rows_changed.notified()).await;
    }
}

fn is_unread(agent: &Agent) -> bool {
    agent.state == State::Done || agent.unseen() > 0 && agent.state != State::Unknown
}

/// Returns those of the agents whose window is in focus, unless the person has been away from it.
fn watched(link: &Link, agents: &[Agent]) -> Vec<AgentId> {
    let engine = &link.engine;
    let away_ms = engine.settings().state.away_seconds.saturating_mul(1000);
    let mut windows = if agents.is_empty() { Vec::new() } else { attach::watched(engine) };
    windows.retain(|(_, last_input)| last_input.is_none_or(|at| engine.now().saturating_sub(at) < away_ms));
    let is_watched =
        |agent: &&Agent| windows.iter().any(|(target, _)| [&agent.name, &agent.pane].contains(&target));
    agents.iter().filter(is_watched).map(|agent| agent.id).collect()
}

fn announce(link: &Link, agent: &Agent, text: Option<String>) {
    let is_wanted = !agent.snoozed && link.engine.settings().state.notify_on.contains(&agent.state);
    if let Some(text) = text.filter(|_| is_wanted) {
        link.engine
            .command_unhurried(|change| change.announce(Some(agent.name.clone()), Some(agent.state), &text));
    }
}

async fn mark_read(link: &Link, agent: &Agent) {
    let request = request::MarkRead { target: agent.name.clone() }.into();
    if let Err(error) = async { ask(link, for_host(request, link)?).await }.await {
        tracing::debug!(agent = agent.name, "it is not marked as read: {error:#}");
    }
}
