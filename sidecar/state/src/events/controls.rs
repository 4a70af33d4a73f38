//! The controls on one agent: pause, halt, gates, steers, the goal and budgets.

use muxhive_core::leash::MAX_PER_AGENT;
use muxhive_core::profile::TurnEdge;
use muxhive_protocol::{Limits, Millis, Restraint, Spent, State, fail, require};

use crate::{AgentChange, AgentEntry, FloorState, Result};

/// How long after its start, or the start of a turn, an agent's first hook may take.
pub const FIRST_HOOK_MS: Millis = 5000;

/// How long after the sidecar's start its first poll may come. A turn first seen by then may have begun earlier.
const FIRST_POLL_MS: Millis = 2000;

const NO_HOOKS: &str =
    "none of its hooks has arrived, so its controls do NOT bind it; `muxhive doctor` may say why";
const NO_PRICE: &str = "its model has no price, so its cost budget does NOT count; set a budget of tokens or a price, \
                        or for Claude Code run `muxhive setup claude --status-line`";

impl FloorState {
    /// Whether this sidecar saw the agent's turn begin, and no hook of the agent has ever come.
    pub fn works_without_hooks(&self, entry: &AgentEntry, now: Millis) -> bool {
        let light = &entry.agent.light;
        let lasted = now.saturating_sub(light.since());
        !entry.identity.hooked
            && entry.agent.profile.light.has_hook_for(TurnEdge::TurnStart)
            && light.state() == State::Working
            && lasted > FIRST_HOOK_MS
            && now.saturating_sub(self.started_at) > lasted + FIRST_POLL_MS
    }

    /// Returns why a control that was accepted turns out not to bind the agent, if it does not.
    pub(crate) fn why_unenforced(&self, entry: &AgentEntry, now: Millis) -> Option<&'static str> {
        let (agent, harness) = (&entry.agent, &entry.identity.harness);
        let runs_subagent =
            || agent.light.tools().iter().any(|call| self.harnesses.runs_subagent(harness, call));
        if !agent.leash.is_empty() && self.works_without_hooks(entry, now) {
            Some(NO_HOOKS)
        } else if agent.limits().cost.is_some() && agent.meter.is_unpriced() {
            Some(NO_PRICE)
        } else if agent.leash.restraint == Some(Restraint::Pause) && runs_subagent() {
            self.harnesses.pause_caveat(harness)
        } else {
            None
        }
    }
}

impl AgentChange<'_> {
    /// Pauses or halts the agent. `reason` is shown to the person.
    pub fn restrain(&mut self, restraint: Restraint, reason: Option<String>) {
        self.entry.agent.restrain(Some(restraint), reason, self.now);
    }

    /// Lifts the agent's pause or halt, and returns whether it had one.
    pub fn resume(&mut self) -> bool {
        let was_restrained = self.lift_reserve() || self.agent.leash.restrains();
        self.entry.agent.restrain(None, None, self.now);
        was_restrained
    }

    /// Adds a gate, and returns whether it is new.
    pub fn add_gate(&mut self, gate: &String) -> Result<bool> {
        let gates = &mut self.entry.agent.leash.gates;
        if gates.contains(gate) {
            return Ok(false);
        }
        let count = gates.len();
        require!(count < MAX_PER_AGENT, Limit, "it has {MAX_PER_AGENT} gates already; use a wider pattern");
        gates.push(gate.clone());
        Ok(true)
    }

    /// Lifts one of the agent's own gates.
    pub fn remove_gate(&mut self, gate: &str) -> Result<()> {
        let gates = &mut self.entry.agent.leash.gates;
        match gates.iter().position(|other| other == gate) {
            Some(index) => gates.remove(index),
            None if gates.is_empty() => fail!(NotFound, "it has no gates"),
            None => fail!(NotFound, "it has no gate {gate}, only {}", gates.join(", ")),
        };
        Ok(())
    }

    /// Gives a spawned agent its parent's gates and limits, so that spawning is no way around them.
    pub fn set_gates_and_limits(&mut self, gates: Vec<String>, limits: Limits) {
        self.entry.agent.leash.gates = gates;
        self.entry.agent.leash.limits = limits;
    }

    /// Adds guidance that the model is given at its next hook.
    pub fn steer(&mut self, text: String) -> Result<()> {
        let agent = &mut self.entry.agent;
        let waiting = agent.leash.steers.len();
        require!(waiting < MAX_PER_AGENT, Limit, "{MAX_PER_AGENT} steers wait for it already; halt it");
        agent.leash.steers.push(text);
        agent.control_state.steers_interrupted = false;
        Ok(())
    }

    /// Sets or clears the goal that the model is given whenever it has lost its context.
    pub fn set_goal(&mut self, goal: Option<String>) {
        self.entry.agent.leash.goal = goal;
        self.entry.agent.mark_goal_due();
    }

    /// Sets the limits that are given. With `clear`, it first lifts all limits and forgets what has been spent.
    pub fn set_budget(&mut self, limits: Limits, clear: bool) -> Result<()> {
        let agent = &mut self.entry.agent;
        require!(
            limits.cost.is_none() || !agent.meter.is_unpriced(),
            Refused,
            "its model has no price; use --tokens, give one (docs/leash.md), or for Claude Code run `muxhive setup claude --status-line`"
        );
        if clear {
            agent.leash.limits = Limits::default();
            agent.leash.tally = Default::default();
        }
        agent.leash.limits = limits.or(agent.leash.limits);
        // A limit that is already exceeded trips at once.
        agent.spend(Spent::default(), self.now);
        Ok(())
    }

    /// With `true`, notes that the running turn is being interrupted to enforce a pause. With `false`, that this failed.
    pub fn set_cut_by_pause(&mut self, cut: bool) {
        self.entry.agent.set_cut_by_pause(cut);
    }
}
