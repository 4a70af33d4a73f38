//! Lanes on the floor: calls that join and leave them, and what the person is shown of that.

use muxhive_core::lanes::{Arrival, Lanes, MAX_STAY_MS, Probe, Standing, Ticket, TicketId};
use muxhive_core::light::Life;
use muxhive_core::secrets;
use muxhive_protocol::{
    Activity, Agent, AgentId, Hook, Lane, LaneCall, MUXHIVE, Millis, ProcessKey, State, Station,
};

use crate::{AgentEntry, Change, FloorState};

/// How many characters of a call's first line are shown.
const MAX_CALL_CHARS: usize = 200;

fn standing(entry: &AgentEntry) -> Standing {
    let light = &entry.agent.light;
    match (light.life(), light.state()) {
        (Life::Dead, _) => Standing::Dead,
        (_, state) if state.at_rest() => Standing::Rests,
        (Life::Suspended, _) => Standing::Suspended,
        (_, State::NeedsYou) => Standing::Asks,
        _ => Standing::Works,
    }
}

/// Returns a call as one line, with its secrets masked.
fn describe(Ticket { call, .. }: &Ticket) -> String {
    let line = secrets::mask_and_cut(call.summary.lines().next().unwrap_or_default(), MAX_CALL_CHARS);
    format!("{} {line}", call.tool)
}

impl FloorState {
    /// Returns the calls of all lanes.
    pub fn lanes(&self) -> &Lanes {
        &self.lanes
    }

    /// Returns a lane of the config as `muxhive lanes` lists it. `calls` are its patterns.
    pub fn view_lane(&self, name: &str, calls: Vec<String>, now: Millis) -> Lane {
        let view = |ticket: &Ticket| LaneCall {
            agent: self.name_of(ticket.agent).unwrap_or_default(),
            subagent: ticket.subagent.clone(),
            call: describe(ticket),
            stage: ticket.stage(),
            age_ms: self.lanes.age(ticket, now),
        };
        let list = |pick: fn(&Ticket) -> bool| -> Vec<LaneCall> {
            self.lanes.calls_in(name).filter(|ticket| pick(ticket)).map(view).collect()
        };
        Lane {
            name: name.to_owned(),
            calls,
            max: self.settings.lane_sizes.get(name).copied().unwrap_or_default(),
            running: list(Ticket::has_place),
            waiting: list(Ticket::waits),
            asking: list(|ticket| !ticket.has_place() && !ticket.waits()),
        }
    }

    /// Adds to an agent's row the lane that it waits for, and the agents that are ahead of it.
    pub(crate) fn add_lane_to(&self, agent: &mut Agent) {
        let Some((lane, ahead)) = self.lanes.wait_of(agent.id) else { return };
        agent.lane = Some(lane.to_owned());
        agent.lane_approved = self.lanes.holds_approval_of(agent.id);
        // The dialog is still open, but it has its answer. Another Yes in the pane would overfill the lane.
        if agent.lane_approved && agent.approval.is_none() && agent.state == State::NeedsYou {
            agent.state = State::Working;
            agent.activity = Some(Activity::Tool);
            agent.station = Station::Desk;
        }
        for name in ahead.into_iter().filter_map(|id| self.name_of(id)) {
            if !agent.lane_behind.contains(&name) {
                agent.lane_behind.push(name);
            }
        }
    }
}

impl Change<'_> {
    /// Puts a call in the queue of its lanes, and returns its ticket unless it needs none.
    pub fn join_lanes(&mut self, arrival: Arrival) -> Option<TicketId> {
        self.state.lanes.join(arrival, self.now)
    }

    /// Takes a call that will not run now out of its lanes.
    pub fn leave_lanes(&mut self, ticket: TicketId) {
        self.state.lanes.leave(ticket);
    }

    /// Notes which calls a hook of this agent, or of a CLI that it started, shows to be over.
    pub fn apply_hook_to_lanes(&mut self, agent: AgentId, hook: &Hook) {
        self.state.lanes.hook(agent, hook);
    }

    /// Notes that the reply to this hook grants a permission, and returns the call's ticket if it is in a lane.
    pub fn approve_in_lanes(&mut self, agent: AgentId, hook: &Hook) -> Option<TicketId> {
        self.state.lanes.approve(agent, hook, self.now)
    }

    /// Applies what was `found` in the search for a call's process that began with `probe`.
    pub fn apply_lane_probe(&mut self, ticket: TicketId, probe: Probe, found: Option<ProcessKey>) {
        self.state.lanes.apply_probe(ticket, probe, found, self.now);
    }

    /// Frees the places that are due, and gives them to the calls that wait.
    pub(crate) fn advance_lanes(&mut self) {
        let FloorState { lanes, agents, settings, .. } = &mut *self.state;
        if lanes.is_empty() {
            return;
        }
        for ticket in lanes.advance(&settings.lane_sizes, |id| agents.get(&id).map(standing), self.now) {
            let text = format!(
                "{} has lost its place in lane {} after {} minutes, and may still run",
                describe(&ticket),
                ticket.lanes.join(", "),
                MAX_STAY_MS / 60_000
            );
            self.log(ticket.agent, MUXHIVE, "lane", &text);
            self.notify(self.name_of(ticket.agent), text);
        }
    }
}
