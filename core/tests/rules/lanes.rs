//! The rules of lanes that the simulation's agents do not meet.

use std::collections::BTreeMap;

use muxhive_core::lanes::{Arrival, DIALOG_GRACE_MS, Lanes, ORPHAN_GRACE_MS, Standing, TicketId};
use muxhive_protocol::{AgentId, Call, Event, Hook, Millis, ProcessKey};

/// One lane with one place, whose agents all work unless a test says otherwise.
#[derive(Default)]
struct OneLane {
    lanes: Lanes,
    standings: BTreeMap<i64, Standing>,
    now: Millis,
}

impl OneLane {
    fn join(&mut self, agent: i64, tool: &str, nested: bool) -> Option<TicketId> {
        let call = Call { tool: tool.into(), ..Call::default() };
        let hook = Hook::new("claude", "PreToolUse", self.now, Event::ToolStart { call });
        let arrival = Arrival {
            agent: AgentId(agent),
            hook: &hook,
            lanes: vec!["tests".into()],
            is_command: tool == "Bash",
            starts_alone: true,
            nested,
            deadline: Millis::MAX,
        };
        let ticket = self.lanes.join(arrival, self.now);
        self.wait(0);
        ticket
    }

    fn command(&mut self, agent: i64) -> TicketId {
        self.join(agent, "Bash", /* nested */ false).unwrap()
    }

    /// Lets a span pass, a second at a time.
    fn wait(&mut self, span: Millis) {
        let sizes = BTreeMap::from([("tests".to_owned(), 1)]);
        let began = self.now;
        for now in (began..=began + span).step_by(1000) {
            self.now = now;
            let standing = |agent: AgentId| Some(*self.standings.get(&agent.0).unwrap_or(&Standing::Works));
            self.lanes.advance(&sizes, standing, now);
        }
    }

    /// Looks for a call's process, and finds it if it `runs`.
    fn probe(&mut self, ticket: TicketId, runs: bool) {
        let probe = self.lanes.probe(ticket, self.now).unwrap();
        self.lanes.apply_probe(ticket, probe, runs.then(ProcessKey::default), self.now);
        self.wait(0);
    }

    fn hook(&mut self, agent: i64, subagent: Option<&str>, event: Event) {
        self.wait(1000);
        let hook =
            Hook { subagent: subagent.map(Into::into), ..Hook::new("claude", "hook", self.now, event) };
        self.lanes.hook(AgentId(agent), &hook);
        self.wait(0);
    }

    fn has_place(&self, ticket: TicketId) -> bool {
        self.lanes.get(ticket).is_some_and(|ticket| ticket.has_place())
    }
}

#[test]
fn a_call_inside_one_that_has_a_place_does_not_wait_for_it() {
    for (outer, nested) in [("Agent", false), ("Bash", true)] {
        let mut lane = OneLane::default();
        lane.join(1, outer, false).unwrap();
        assert_eq!(lane.join(1, "Bash", nested), None);
        for waiter in [lane.join(2, "Bash", nested), lane.join(1, outer, false)] {
            assert!(!lane.has_place(waiter.unwrap()));
        }
    }
}

#[test]
fn a_call_that_steps_out_of_a_lane_has_its_turn_again() {
    let mut lane = OneLane::default();
    let [_first, second, third] = [1, 2, 3].map(|agent| lane.command(agent));
    lane.lanes.leave(second);
    assert_eq!(lane.lanes.wait_of(AgentId(3)), Some(("tests", vec![AgentId(1)])));
    lane.command(2);
    assert_eq!(lane.lanes.wait_of(AgentId(3)), Some(("tests", vec![AgentId(1), AgentId(2)])));
    assert!(!lane.has_place(third));
}

#[test]
fn a_suspended_agent_neither_keeps_nor_gets_a_place_in_a_lane() {
    let mut lane = OneLane::default();
    let tickets = [1, 2, 3].map(|agent| lane.command(agent));
    lane.standings.extend([(1, Standing::Suspended), (2, Standing::Suspended)]);
    lane.wait(DIALOG_GRACE_MS);
    assert_eq!(tickets.map(|ticket| lane.has_place(ticket)), [false, false, true]);
}

#[test]
fn a_command_that_outlives_its_agent_keeps_its_place_in_a_lane_only_briefly() {
    let mut lane = OneLane::default();
    let [first, second] = [1, 2].map(|agent| lane.command(agent));
    lane.probe(first, true);
    lane.standings.insert(1, Standing::Dead);
    lane.wait(ORPHAN_GRACE_MS - 1000);
    assert!(!lane.has_place(second));
    lane.wait(1000);
    assert!(lane.has_place(second));
}

#[test]
fn a_call_that_never_starts_after_its_dialog_leaves_the_lane_though_its_agent_works_on() {
    let mut lane = OneLane::default();
    let [first, second] = [1, 2].map(|agent| lane.command(agent));
    lane.standings.insert(1, Standing::Asks);
    lane.wait(1000);
    lane.standings.clear();
    lane.wait(5000);
    lane.probe(first, false);
    assert!(lane.has_place(first));
    lane.wait(10_000);
    lane.probe(first, false);
    assert!(lane.has_place(second));
}

#[test]
fn a_machine_that_sleeps_for_a_day_frees_no_place_in_a_lane() {
    let mut lane = OneLane::default();
    let first = lane.command(1);
    lane.now += 86_400_000;
    lane.wait(0);
    assert!(lane.has_place(first));
}

#[test]
fn a_subagent_in_the_background_keeps_its_place_in_a_lane_until_it_ends() {
    let mut lane = OneLane::default();
    let [_first, second] = [1, 2].map(|agent| lane.join(agent, "Agent", false).unwrap());
    lane.hook(
        1,
        None,
        Event::ToolEnd { call: Call { tool: "Agent".into(), ..Call::default() }, failed: false },
    );
    lane.hook(1, Some("helper"), Event::SubagentStart);
    lane.hook(1, None, Event::TurnEnd { answer: None, subagents: Some(1), background: None });
    lane.hook(1, Some("another"), Event::SubagentEnd);
    lane.wait(60_000);
    assert!(!lane.has_place(second));
    lane.hook(1, Some("helper"), Event::SubagentEnd);
    assert!(lane.has_place(second));
}

#[test]
fn a_long_call_that_is_no_command_gives_up_its_place_in_a_lane_only_for_its_own_dialog() {
    let mut lane = OneLane::default();
    let [first, second] = [1, 1].map(|agent| lane.join(agent, "WebFetch", false).unwrap());
    let ask =
        |tool: &str| Event::Ask { call: Call { tool: tool.into(), ..Call::default() }, question: false };
    lane.standings.insert(1, Standing::Asks);
    lane.hook(1, Some("helper"), ask("Edit"));
    lane.wait(60_000);
    assert!(lane.has_place(first) && lane.lanes.get(second).unwrap().waits());
    lane.hook(1, None, ask("WebFetch"));
    lane.wait(DIALOG_GRACE_MS);
    assert!(lane.has_place(second));
}
