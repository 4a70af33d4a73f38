//! What the `hosts` feature has published of other machines. No rule of this machine acts on it.

use std::collections::BTreeMap;

use muxhive_protocol::{Agent, AgentId, Degraded, Evidence, Host, HostState, Millis, Source, State};

/// Another machine, and its agents as it last reported them.
pub(crate) struct FarHost {
    pub host: Host,
    /// When the link was lost, while it is down.
    pub lost_at: Option<Millis>,
    /// Each agent, with the time at which its ages were true.
    pub rows: BTreeMap<AgentId, (Agent, Millis)>,
}

impl FarHost {
    /// Returns the host's agents as the floor shows them.
    pub fn agents(&self, now: Millis) -> impl Iterator<Item = Agent> {
        self.rows.values().map(move |(row, at)| self.view(row, *at, now))
    }

    /// Returns a row with its ages advanced from `at` or, if the link is down, with an unknown light.
    pub fn view(&self, row: &Agent, at: Millis, now: Millis) -> Agent {
        let elapsed = now.saturating_sub(at);
        let mut agent = row.clone();
        agent.state_ms = agent.state_ms.saturating_add(elapsed);
        agent.evidence.age_ms = agent.evidence.age_ms.saturating_add(elapsed);
        agent.next_run_ms = agent.next_run_ms.map(|left| left.saturating_sub(elapsed));
        if let Some(plan) = &mut agent.plan {
            let minutes_until =
                |at: Millis| at.saturating_sub(now).div_ceil(60_000).try_into().unwrap_or(u32::MAX);
            for status in &mut plan.windows {
                status.resets_in_minutes = status.window.resets_at_ms.map(minutes_until);
            }
            if let Some(limited) = &mut plan.limited {
                limited.resets_in_minutes = agent.limited_until_ms.map(minutes_until);
            }
        }
        if self.host.state == HostState::Connected { agent } else { self.stale(agent, now) }
    }

    /// Takes out of a row all that says what the agent is doing now.
    fn stale(&self, agent: Agent, now: Millis) -> Agent {
        let age_ms = now.saturating_sub(self.lost_at.unwrap_or(now));
        let Host { name, reason, .. } = &self.host;
        let why = reason.as_ref().map_or(String::new(), |reason| format!(": {reason}"));
        let detail = format!("was {} when the link to {name} was lost{why}", agent.state);
        Agent {
            state: if agent.state == State::Gone { State::Gone } else { State::Unknown },
            state_ms: age_ms,
            evidence: Evidence { source: Source::Unknown, detail, age_ms },
            degraded: vec![Degraded::Stale],
            activity: None,
            station: Default::default(),
            tool: None,
            approval: None,
            tripped: false,
            hold_overdue: false,
            ..agent
        }
    }
}
