//! The near end's copy of a far floor, which it keeps up to date from the changes and within bounds.

use std::collections::{BTreeMap, BTreeSet};

use muxhive_protocol::{Agent, AgentId, Millis, RowChanges, far_id};
use serde_json::{Map, Value, json};

use super::inert::{self, Bounds};
use super::origin::Origin;
use super::wire::Broken;

/// How many agents of one host are shown.
pub const MAX_ROWS: usize = 200;

/// How much of a row's texts and lists is kept.
const ROW: Bounds = Bounds { chars: 1000, items: 32 };

/// A row that still has more bytes than this is cut to [`LARGE_ROW`].
const MAX_ROW_BYTES: usize = 8192;

/// How much is kept of a row that is too large.
const LARGE_ROW: Bounds = Bounds { chars: 80, items: 3 };

/// The agents of a host, under its own names and ids.
#[derive(Default)]
pub struct Rows {
    /// Each agent, with the time on the host's clock at which its ages were true.
    agents: BTreeMap<AgentId, (Agent, Millis)>,
    /// How many agents there are beyond [`MAX_ROWS`].
    pub left_out: usize,
}

impl Rows {
    /// Applies changes, and returns the rows that this floor is to get anew: those that changed, or with `all` each.
    pub fn apply(&mut self, changes: RowChanges, origin: &Origin, all: bool) -> Result<Vec<Agent>, Broken> {
        let RowChanges { now, added, changed, removed, .. } = changes;
        let mut touched = BTreeSet::new();
        for id in removed {
            if self.agents.remove(&id).is_none() {
                self.left_out = self.left_out.saturating_sub(1);
            }
        }
        for (id, fields) in added {
            if self.agents.len() == MAX_ROWS {
                self.left_out += 1;
            } else if touched.insert(id) {
                self.agents.insert(id, (patched(&Agent::default(), id, fields)?, now));
            }
        }
        for (id, fields) in changed {
            // An honest host names an agent once, so no line has more rows to work through than a floor has.
            if let Some(row) = self.agents.get_mut(&id)
                && touched.insert(id)
            {
                *row = (patched(&row.0, id, fields)?, now);
            }
        }
        let localized = |(agent, at): &(Agent, Millis)| {
            let mut agent = agent.clone();
            agent.state_ms = agent.state_ms.saturating_add(now.saturating_sub(*at));
            origin.agent(&mut agent);
            agent
        };
        Ok(self
            .agents
            .values()
            .filter(|(agent, _)| all || touched.contains(&agent.id))
            .map(localized)
            .collect())
    }

    /// Returns the ids that the agents have on this floor.
    pub fn ids(&self, origin: &Origin) -> BTreeSet<AgentId> {
        self.agents.keys().map(|id| AgentId(far_id(origin.number, id.0))).collect()
    }
}

/// Returns an agent with these fields replaced, inert and within bounds.
fn patched(agent: &Agent, id: AgentId, fields: Map<String, Value>) -> Result<Agent, Broken> {
    let bounded = |mut row: Value, bounds| {
        inert::value(&mut row, bounds);
        serde_json::from_value::<Agent>(row).map_err(|_| Broken::Malformed)
    };
    let mut row = json!(agent);
    fields.into_iter().for_each(|(name, value)| row[name] = value);
    let agent = Agent { id, ..bounded(row, ROW)? };
    let row = json!(agent);
    if row.to_string().len() <= MAX_ROW_BYTES { Ok(agent) } else { bounded(row, LARGE_ROW) }
}

#[cfg(test)]
mod tests {
    use muxhive_protocol::{ToNear, split_far_id};

    use super::*;

    #[test]
    fn fuzzed_rows_are_refused_or_are_the_hosts_own_and_inert() {
        let agent = Agent {
            name: "api".into(),
            approval: Some(7),
            topic: Some("a\x1b[2J".into()),
            ..Agent::default()
        };
        let frame =
            json!({"frame": "rows", "now": 5, "added": [[1, agent], [2, {}]], "changed": [[3, {"pid": 1}]]});
        let mut origin = Origin { number: 2, name: "gpu".into(), ..Origin::default() };
        muxhive_fuzz::fuzz(&[frame.to_string()], |line, _| {
            let Ok(ToNear::Rows(changes)) = serde_json::from_slice(line) else { return };
            origin.set_clock(changes.now, 1_800_000_000_000);
            for row in Rows::default().apply(changes, &origin, true).unwrap_or_default() {
                let mut ids = row.approval.into_iter().chain([row.id.0]);
                assert!(ids.all(|id| split_far_id(id).is_some_and(|(host, _)| host == 2)), "{row:?}");
                assert!(
                    [&row.name, &row.pane]
                        .iter()
                        .all(|it| it.ends_with("@gpu") && it.matches('@').count() == 1)
                );
                assert!(
                    !row.topic
                        .unwrap_or_default()
                        .contains(|c: char| c.is_control() && c != '\n' && c != '\t')
                );
            }
        });
    }
}
