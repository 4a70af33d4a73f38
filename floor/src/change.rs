//! The difference between two floors.
//!
//! zellij runs the plugin in a wasm interpreter, where parsing 50 whole agents on every update is too slow.

use std::collections::BTreeMap;

use muxhive_protocol::{Agent, AgentId, Floor, Host, Millis, Notice, Style};
use serde::{Deserialize, Serialize};

/// How far an age that the receiver advances by itself may drift before it is sent again.
const MAX_DRIFT_MS: Millis = 500;

/// The edits that turn one floor into the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// The time between the two floors, which is added to every age.
    elapsed: Millis,
    /// The ids of all agents of the new floor, in its order.
    order: Vec<AgentId>,
    /// The agents that are new or have changed.
    changed: Vec<Agent>,
    /// The new notices, if they have changed.
    notices: Option<Vec<Notice>>,
    /// The new style, if it has changed.
    style: Option<Style>,
    /// The number of unread mails in the operator's inbox.
    mail: u32,
    /// The new hosts, if they have changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    hosts: Option<Vec<Host>>,
}

impl Change {
    /// Returns the change from `old` to `new`, which was taken `elapsed` later.
    pub fn between(old: &Floor, new: &Floor, elapsed: Millis) -> Self {
        let old_agents: BTreeMap<AgentId, &Agent> =
            old.agents.iter().map(|agent| (agent.id, agent)).collect();
        let is_same = |agent: &Agent| {
            let Some(&known) = old_agents.get(&agent.id) else { return false };
            let mut aged = known.clone();
            aged.state_ms = agent.state_ms;
            aged.evidence.age_ms = agent.evidence.age_ms;
            aged == *agent && known.state_ms.saturating_add(elapsed).abs_diff(agent.state_ms) <= MAX_DRIFT_MS
        };
        let same_notice = |(old, new): (&Notice, &Notice)| {
            old.agent == new.agent && old.text == new.text && old.age_ms <= new.age_ms + MAX_DRIFT_MS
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
            hosts: (old.hosts != new.hosts).then(|| new.hosts.clone()),
        }
    }

    /// Turns the old floor into the new one.
    pub fn apply(self, floor: &mut Floor) {
        for agent in &mut floor.agents {
            agent.state_ms = agent.state_ms.saturating_add(self.elapsed);
        }
        for notice in &mut floor.notices {
            notice.age_ms = notice.age_ms.saturating_add(self.elapsed);
        }
        // The agents are boxed, since they are large and a map moves its values about.
        let all = floor.agents.drain(..).chain(self.changed);
        let mut by_id = BTreeMap::new();
        by_id.extend(all.map(|agent| (agent.id, Box::new(agent))));
        floor.agents.extend(self.order.iter().filter_map(|id| by_id.remove(id)).map(|agent| *agent));
        floor.notices = self.notices.unwrap_or(std::mem::take(&mut floor.notices));
        floor.style = self.style.unwrap_or(floor.style);
        floor.mail = self.mail;
        floor.hosts = self.hosts.unwrap_or(std::mem::take(&mut floor.hosts));
    }
}
