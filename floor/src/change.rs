//! The difference between two floors. The zellij plugin is interpreted, and would be slow to read 50 whole agents.

use muxhive_protocol::{Agent, AgentId, Floor, Millis, Notice, Style};
use serde::{Deserialize, Serialize};

/// An agent whose time in its state is off by more than this is sent again.
const DRIFT_MS: Millis = 500;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    elapsed: Millis,
    order: Vec<AgentId>,
    changed: Vec<Agent>,
    notices: Option<Vec<Notice>>,
    style: Option<Style>,
    #[serde(default)]
    mail: u32,
}

impl Change {
    /// `elapsed` is the time between the two.
    pub fn between(old: &Floor, new: &Floor, elapsed: Millis) -> Self {
        let is_same = |agent: &Agent| {
            let Some(known) = old.agents.iter().find(|known| known.id == agent.id) else { return false };
            let mut aged = known.clone();
            (aged.state_ms, aged.evidence.age_ms) = (agent.state_ms, agent.evidence.age_ms);
            aged == *agent && known.state_ms.saturating_add(elapsed).abs_diff(agent.state_ms) <= DRIFT_MS
        };
        let same_notice = |(old, new): (&Notice, &Notice)| {
            (&old.agent, &old.text) == (&new.agent, &new.text) && old.age_ms <= new.age_ms + DRIFT_MS
        };
        let same_notices =
            old.notices.len() == new.notices.len() && old.notices.iter().zip(&new.notices).all(same_notice);
        Self {
            elapsed,
            order: new.agents.iter().map(|agent| agent.id).collect(),
            changed: new.agents.iter().filter(|agent| !is_same(agent)).cloned().collect(),
            notices: (!same_notices).then(|| new.notices.clone()),
            style: (old.style != new.style).then_some(new.style),
            mail: new.mail,
        }
    }

    pub fn apply(self, floor: &mut Floor) {
        floor
            .agents
            .iter_mut()
            .for_each(|agent| agent.state_ms = agent.state_ms.saturating_add(self.elapsed));
        floor
            .notices
            .iter_mut()
            .for_each(|notice| notice.age_ms = notice.age_ms.saturating_add(self.elapsed));
        floor.agents.retain(|agent| {
            self.order.contains(&agent.id) && self.changed.iter().all(|new| new.id != agent.id)
        });
        floor.agents.extend(self.changed);
        floor.agents.sort_by_cached_key(|agent| self.order.iter().position(|id| *id == agent.id));
        if let Some(notices) = self.notices {
            floor.notices = notices;
        }
        (floor.style, floor.mail) = (self.style.unwrap_or(floor.style), self.mail);
    }
}
