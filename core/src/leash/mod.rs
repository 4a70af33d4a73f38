//! The leash: what the operator has asked of an agent, and how each hook is answered.

mod breaker;
mod control_state;
mod takeover;

use muxhive_protocol::{Event, HookReply, Limits, Restraint};
use serde::{Deserialize, Serialize};

use crate::profile::Ability;
pub use breaker::{Tally, Trip};
pub use control_state::{ControlState, Note};
pub use takeover::Takeover;

/// The longest steer, goal or reason, in bytes. Claude Code moves context over 10,000 characters to a file.
pub const MAX_GUIDANCE: usize = 4000;

/// How many steers may wait, and how many gates one agent may have.
pub const MAX_PER_AGENT: usize = 64;

/// How the reason for a restraint that the breaker set begins.
const BREAKER_PREFIX: &str = "breaker: ";

/// The operator's controls on one agent. They are stored, and so outlive the sidecar.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Leash {
    /// The pause or halt that is in force.
    pub restraint: Option<Restraint>,
    /// The reason for the restraint, as it is shown to the person.
    pub reason: Option<String>,
    /// Whether the breaker set the restraint. Copy it wherever `restraint` and `reason` are copied.
    pub tripped: bool,
    /// The patterns of the tool calls that are refused.
    pub gates: Vec<String>,
    /// The standing goal, which the model is given again whenever its context is lost.
    pub goal: Option<String>,
    /// Whether the model has yet to be given the goal since its context was last lost.
    #[serde(rename = "goal_owed")]
    pub goal_due: bool,
    /// The steers that the model has yet to be given, oldest first.
    pub steers: Vec<String>,
    /// What the model has yet to be told with its next prompt, such as that its last turn was undone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reminder: Option<String>,
    /// Whether a pause had to end the turn, so that the model must be asked to continue on resume.
    pub cut_by_pause: bool,
    /// The agent's own limits, which override those in the config.
    pub limits: Limits,
    /// What the agent has spent of its budgets.
    pub tally: Tally,
}

impl Leash {
    /// Reads a stored leash. In one stored with no `tripped` flag, only the reason's prefix marks a trip.
    pub(crate) fn deserialize_stored<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Stored {
            tripped: Option<bool>,
            #[serde(flatten)]
            leash: Leash,
        }
        let Stored { tripped, leash } = Stored::deserialize(source)?;
        let has_prefix = leash.reason.as_ref().is_some_and(|reason| reason.starts_with(BREAKER_PREFIX));
        Ok(Self { tripped: tripped.unwrap_or(has_prefix), ..leash })
    }

    /// Whether the agent is paused or halted by the breaker.
    pub fn is_tripped(&self) -> bool {
        self.tripped && self.restrains()
    }

    /// Whether no control is set.
    pub fn is_empty(&self) -> bool {
        let guided = self.goal.is_some() || !self.steers.is_empty();
        !self.restrains() && self.gates.is_empty() && !guided && self.limits == Limits::default()
    }

    /// Whether the agent is paused or halted.
    pub fn restrains(&self) -> bool {
        self.restraint.is_some()
    }

    /// Whether the agent is halted.
    pub fn halts(&self) -> bool {
        matches!(self.restraint, Some(Restraint::Halt { .. }))
    }

    /// Merges in the leash of the agent that this one continues, and loosens neither.
    pub fn inherit(&mut self, previous: Leash) {
        if !self.restrains() {
            self.tripped = previous.tripped;
            self.restraint = previous.restraint;
            self.reason = previous.reason;
        }
        let more = previous.gates.into_iter().filter(|gate| !self.gates.contains(gate));
        self.gates.extend(more.collect::<Vec<_>>());
        self.steers.extend(previous.steers);
        self.goal = self.goal.take().or(previous.goal);
        self.reminder = self.reminder.take().or(previous.reminder);
        self.goal_due = self.goal.is_some();
        self.limits = self.limits.or(previous.limits);
        self.tally.inherit(previous.tally);
    }

    /// Returns the answer to a hook. `before_tool` is true if a tool runs unless this hook stops it.
    pub fn verdict(&self, event: &Event, before_tool: bool) -> HookReply {
        let gate = match event {
            Event::ToolStart { call } | Event::Ask { call, .. } => call.gate.as_ref(),
            _ => None,
        };
        let is_boundary = matches!(
            event,
            Event::Prompt { .. } | Event::Thinking | Event::ToolEnd { .. } | Event::Ask { .. }
        );
        match (self.restraint.clone(), gate) {
            (Some(Restraint::Halt { reason }), _) if matches!(event, Event::Prompt { system: false, .. }) => {
                let reason = format!(
                    "{reason} This prompt was not taken. To lift the halt, type one here once the turn has \
                     ended, or run `muxhive resume`."
                );
                HookReply::Halt { reason }
            }
            (Some(Restraint::Halt { reason }), _) if before_tool || is_boundary => HookReply::Halt { reason },
            (Some(Restraint::Deny { reason }), _) if before_tool => HookReply::Deny { reason },
            (Some(Restraint::Pause), _) if before_tool => HookReply::Hold,
            (_, Some(gate)) => HookReply::Deny { reason: muxhive_protocol::gated_reason(gate) },
            _ => HookReply::Proceed { context: None },
        }
    }
}

/// Returns what a harness must be able to do for these limits to bind it.
pub fn abilities_for(limits: &Limits) -> Vec<Ability> {
    let has_limits = *limits != Limits::default();
    let needs = [
        (has_limits, Ability::Hold),
        (limits.errors.is_some(), Ability::ReportErrors),
        (limits.tokens.is_some() || limits.cost.is_some(), Ability::Usage),
    ];
    needs.into_iter().filter_map(|(is_needed, ability)| is_needed.then_some(ability)).collect()
}

/// Returns a halt, with the text that the model is given.
pub fn halt(reason: Option<&str>) -> Restraint {
    Restraint::Halt { reason: with_reason("Halted through muxhive", reason) }
}

/// Returns a pause that refuses every tool, with the text that the model is given.
pub fn deny(reason: Option<&str>) -> Restraint {
    let reason = with_reason("The operator has paused this agent, so no tool runs", reason);
    Restraint::Deny { reason: format!("{reason} End your turn, and wait.") }
}

fn with_reason(what: &str, reason: Option<&str>) -> String {
    reason.map_or(format!("{what}."), |reason| format!("{what}: {}.", reason.trim_end_matches('.')))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Leash;

    #[test]
    fn the_reasons_prefix_marks_a_trip_only_in_a_leash_stored_with_no_flag() {
        let mut stored = json!({"restraint": {"kind": "pause"}, "reason": "breaker: 5 errors in a row"});
        assert!(Leash::deserialize_stored(&stored).unwrap().is_tripped());
        stored["tripped"] = false.into();
        assert!(!Leash::deserialize_stored(&stored).unwrap().is_tripped());
    }
}
