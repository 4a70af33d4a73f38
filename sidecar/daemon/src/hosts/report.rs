//! The far end's report of its floor, of which only what has changed crosses the link.

use std::collections::BTreeMap;

use muxhive_protocol::{Agent, AgentId, Millis, Notice, RowChanges};
use serde_json::{Map, Value, json};

/// What has been sent on one link.
#[derive(Default)]
pub struct Report {
    /// Each agent as it was last sent, and when that was.
    rows: BTreeMap<AgentId, (Agent, Millis)>,
    /// The notices that were shown last time, each with the time at which it was raised in place of its age.
    notices: Vec<Notice>,
}

impl Report {
    /// Returns what has changed since the last call. The notices are given the newest first.
    pub fn update(&mut self, agents: Vec<Agent>, notices: Vec<Notice>, now: Millis) -> RowChanges {
        let mut changes = RowChanges { now, ..RowChanges::default() };
        let mut old_rows = std::mem::take(&mut self.rows);
        for agent in agents.into_iter().map(without_meters) {
            let row = match old_rows.remove(&agent.id) {
                Some((old, at)) if timeless(&old, at) == timeless(&agent, now) => (old, at),
                Some((old, _)) => {
                    changes.changed.push((agent.id, differing_fields(&old, &agent)));
                    (agent, now)
                }
                None => {
                    changes.added.push((agent.id, differing_fields(&Agent::default(), &agent)));
                    (agent, now)
                }
            };
            self.rows.insert(row.0.id, row);
        }
        changes.removed = old_rows.into_keys().collect();
        let dated = |notice: &Notice| Notice { age_ms: now.saturating_sub(notice.age_ms), ..notice.clone() };
        let old_notices = std::mem::replace(&mut self.notices, notices.iter().map(dated).collect());
        changes.notices = notices.into_iter().rev().filter(|it| !old_notices.contains(&dated(it))).collect();
        changes
    }
}

/// Takes out the figures that move by themselves. The near end works the countdowns out from their times.
fn without_meters(mut agent: Agent) -> Agent {
    if let Some(plan) = &mut agent.plan {
        plan.windows.iter_mut().for_each(|window| window.resets_in_minutes = None);
        plan.limited.iter_mut().for_each(|limited| limited.resets_in_minutes = None);
    }
    Agent { memory_mb: None, cpu_percent: None, ..agent }
}

/// Returns a copy that has times in place of ages, and so stays the same while nothing happens.
fn timeless(agent: &Agent, now: Millis) -> Agent {
    let mut agent = agent.clone();
    agent.state_ms = now.saturating_sub(agent.state_ms);
    agent.evidence.age_ms = 0;
    agent.next_run_ms = agent.next_run_ms.map(|left| if left == 0 { 0 } else { now + left });
    agent
}

fn differing_fields(old: &Agent, new: &Agent) -> Map<String, Value> {
    let old = json!(old);
    let Value::Object(mut fields) = json!(new) else { return Map::new() };
    fields.retain(|name, value| old[name] != *value);
    fields
}

#[cfg(test)]
mod tests {
    use muxhive_protocol::State;

    use super::*;

    #[test]
    fn time_that_passes_is_no_change_and_a_change_is_sent_as_its_fields() {
        let agent = |state, state_ms: Millis| {
            let next_run_ms = Some(9000 - state_ms);
            Agent {
                name: "api".into(),
                state,
                state_ms,
                next_run_ms,
                memory_mb: Some(state_ms as u32),
                ..Agent::default()
            }
        };
        let notice = |age_ms| vec![Notice { agent: None, text: "look".into(), age_ms }];
        let mut report = Report::default();
        assert_eq!(report.update(vec![agent(State::Idle, 100)], notice(0), 1000).count(), 2);
        assert_eq!(report.update(vec![agent(State::Idle, 5100)], notice(5000), 6000).count(), 0);
        let changes = report.update(vec![agent(State::Working, 100)], Vec::new(), 7000);
        assert_eq!(json!(changes), json!({"now": 7000, "changed": [[0, {"state": "working"}]]}));
        assert_eq!(report.update(Vec::new(), Vec::new(), 8000).removed, [AgentId(0)]);
    }
}
