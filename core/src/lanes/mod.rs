//! Lanes: tool calls that take turns, first come first served, so that only so many run at once.
//!
//! A call has one [`Ticket`] from its hook until its command has ended. Hooks do not report every end, so the
//! agent's light and the command's process count too, and no place is kept for longer than [`MAX_STAY_MS`].

mod ticket;

use std::collections::{BTreeMap, BTreeSet};

use muxhive_protocol::{AgentId, Call, Event, Hook, Millis, ProcessKey};

use ticket::{Child, SUBAGENT_TOOL, Stage};
pub use ticket::{DIALOG_GRACE_MS, MAX_STAY_MS, ORPHAN_GRACE_MS, Refusal, START_GRACE_MS, Standing, Ticket};

/// The most time between two events that counts. A longer gap means that the machine slept, or the clock jumped.
const MAX_GAP_MS: Millis = 5000;

/// How long a call that has a place may fail to start, before another call of its batch counts as the cause.
pub const BATCH_GRACE_MS: Millis = 10_000;

/// The number of a ticket. The lowest goes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TicketId(u64);

/// A call that asks for a place.
pub struct Arrival<'a> {
    /// The agent that made the call.
    pub agent: AgentId,
    /// The hook that comes before the call's tool.
    pub hook: &'a Hook,
    /// The lanes that the call fits. It needs a place in each.
    pub lanes: Vec<String>,
    /// Whether the call is a shell command whose process can be looked for.
    pub is_command: bool,
    /// Whether the call starts without waiting for the hooks of the calls that the model made with it.
    pub starts_alone: bool,
    /// Whether the call is from another agent CLI that the agent started.
    pub nested: bool,
    /// When the call has to be refused, because its hook is about to time out.
    pub deadline: Millis,
}

/// What is known of a call's command when its process is looked for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Probe {
    /// The process that was found last time.
    pub process: Option<ProcessKey>,
    /// How long ago the call was let through. No older process is its command.
    pub age_ms: Millis,
    /// Whether the place is free if no process is found.
    pub is_decisive: bool,
}

/// The calls of all lanes.
#[derive(Debug, Default)]
pub struct Lanes {
    tickets: BTreeMap<TicketId, Ticket>,
    last_id: TicketId,
    /// The number of each agent's call that left without its turn, which the agent's next call gets.
    kept_turns: BTreeMap<AgentId, TicketId>,
    /// A clock that neither jumps nor runs while the machine sleeps. Every span of a ticket is measured on it.
    clock: Millis,
    /// The wall clock's time when `clock` was last moved.
    moved_at: Millis,
}

impl Lanes {
    /// Whether no call is in any lane, and no turn is kept.
    pub fn is_empty(&self) -> bool {
        self.tickets.is_empty() && self.kept_turns.is_empty()
    }

    /// Whether an agent has a call in any lane.
    pub fn has_call_of(&self, agent: AgentId) -> bool {
        self.tickets.values().any(|ticket| ticket.agent == agent)
    }

    /// Whether a permission of this agent's has been granted, and waits for a place.
    pub fn holds_approval_of(&self, agent: AgentId) -> bool {
        self.tickets.values().any(|ticket| ticket.agent == agent && ticket.is_approved())
    }

    /// Returns a ticket, unless its call has left the lanes.
    pub fn get(&self, id: TicketId) -> Option<&Ticket> {
        self.tickets.get(&id)
    }

    /// Returns the calls of one lane, in the order in which they came.
    pub fn calls_in<'a>(&'a self, lane: &'a str) -> impl Iterator<Item = &'a Ticket> {
        self.tickets.values().filter(move |ticket| ticket.is_in(lane) && ticket.refusal().is_none())
    }

    /// Returns how long a call has been at its stage.
    pub fn age(&self, ticket: &Ticket, now: Millis) -> Millis {
        self.clock_at(now) - ticket.since
    }

    fn clock_at(&self, now: Millis) -> Millis {
        self.clock + now.saturating_sub(self.moved_at).min(MAX_GAP_MS)
    }

    fn move_clock(&mut self, now: Millis) {
        self.clock = self.clock_at(now);
        self.moved_at = now;
    }

    /// Returns the lane that an agent waits for, and whose calls are ahead of it: first those that have a place.
    pub fn wait_of(&self, agent: AgentId) -> Option<(&str, Vec<AgentId>)> {
        let (id, ticket) = self.tickets.iter().find(|(_, it)| it.agent == agent && it.waits())?;
        let lane = ticket.blocked_in.as_deref()?;
        let running = self.calls_in(lane).filter(|it| it.has_place());
        let earlier = self.tickets.range(..*id).map(|(_, it)| it).filter(|it| it.is_in(lane) && it.waits());
        Some((lane, running.chain(earlier).map(|it| it.agent).collect()))
    }

    /// Puts a call in the queue of its lanes. It gets no ticket if it runs as a part of a call that has a place.
    pub fn join(&mut self, mut arrival: Arrival, now: Millis) -> Option<TicketId> {
        self.move_clock(now);
        let Event::ToolStart { call } = &arrival.hook.event else { return None };
        // The outer call cannot end before the inner one, so the inner one must not wait for it.
        let is_outer = |ticket: &&Ticket| {
            let runs_subagent = match &ticket.child {
                Child::Running(child) => arrival.hook.subagent.as_ref() == Some(child),
                // Not every CLI marks a subagent's hooks.
                Child::None => ticket.starts_subagent() && call.tool != SUBAGENT_TOOL,
                Child::Ended => false,
            };
            ticket.agent == arrival.agent
                && ticket.has_place()
                && (runs_subagent || arrival.nested && !ticket.nested)
        };
        let outer: Vec<_> = self.tickets.values().filter(is_outer).collect();
        arrival.lanes.retain(|lane| !outer.iter().any(|ticket| ticket.is_in(lane)));
        if arrival.lanes.is_empty() {
            return None;
        }
        self.last_id.0 += 1;
        let id = self.kept_turns.remove(&arrival.agent).unwrap_or(self.last_id);
        self.tickets.insert(id, Ticket::new(arrival, call, self.clock));
        Some(id)
    }

    /// Takes out a call that will not run now. Until its agent comes to rest, that agent's next call has its turn.
    pub fn leave(&mut self, id: TicketId) {
        if let Some(ticket) = self.tickets.remove(&id) {
            self.kept_turns.entry(ticket.agent).or_insert(id);
        }
    }

    /// Notes what a hook shows of an agent's calls: that one is over, asks for permission, or has its subagent.
    pub fn hook(&mut self, agent: AgentId, hook: &Hook) {
        let named = self.ticket_of(agent, hook);
        let mut tickets = self.tickets.iter_mut().filter(|(_, it)| it.agent == agent);
        match (&hook.event, &hook.subagent) {
            (Event::ToolEnd { .. }, _) => {
                tickets.filter(|(id, _)| Some(**id) == named).for_each(|(_, it)| it.end())
            }
            (Event::Ask { call, .. }, _) => {
                for (id, ticket) in tickets {
                    // A request that names no tool may be about any call.
                    let may_ask = Some(*id) == named || call.tool.is_empty();
                    ticket.asks = Some(may_ask || ticket.asks == Some(true));
                }
            }
            (Event::SubagentStart, Some(subagent)) => {
                if let Some((_, ticket)) = tickets.find(|(_, it)| it.awaits_subagent()) {
                    ticket.child = Child::Running(subagent.clone());
                }
            }
            _ => tickets.filter(|(_, it)| it.called_at < hook.at).for_each(|(_, it)| it.apply_boundary(hook)),
        }
    }

    /// Returns the call that a hook for a tool's end, or for a permission, is about.
    fn ticket_of(&self, agent: AgentId, hook: &Hook) -> Option<TicketId> {
        let (Event::ToolEnd { call, .. } | Event::Ask { call, .. }) = &hook.event else { return None };
        let open = || self.tickets.iter().filter(|(_, it)| it.agent == agent && it.is_open());
        // A request for permission may have an id of its own.
        let names_call = call.id.is_some() && matches!(hook.event, Event::ToolEnd { .. });
        let is_alike = |it: &Ticket| {
            let has_no_input = call.digest.is_none() && call.summary.is_empty();
            let same_input = call.digest.is_some() && it.call.digest == call.digest;
            it.subagent == hook.subagent
                && !(names_call && it.call.id.is_some())
                && it.call.tool == call.tool
                && (has_no_input || same_input || it.call.summary == call.summary)
        };
        let by_id = open().find(|(_, it)| call.id.is_some() && it.call.id == call.id);
        by_id.or_else(|| open().find(|(_, it)| is_alike(it))).map(|(id, _)| *id)
    }

    /// Notes that the reply to this hook grants a permission. The call needs a place again, and is ahead of
    /// those that came later. Returns its ticket, if it is in a lane.
    pub fn approve(&mut self, agent: AgentId, hook: &Hook, now: Millis) -> Option<TicketId> {
        self.move_clock(now);
        let id = self.ticket_of(agent, hook)?;
        self.tickets.get_mut(&id)?.enter(Stage::Approved, self.clock);
        Some(id)
    }

    /// Returns what is needed to look for a call's process, unless the call has left the lanes.
    pub fn probe(&self, id: TicketId, now: Millis) -> Option<Probe> {
        let (ticket, clock) = (self.get(id)?, self.clock_at(now));
        let age_ms = clock - ticket.let_through_at?;
        Some(Probe { process: ticket.process, age_ms, is_decisive: ticket.needs_only_its_process(clock) })
    }

    /// Returns the processes that are known to be some call's command.
    pub fn processes(&self) -> Vec<ProcessKey> {
        self.tickets.values().filter_map(|ticket| ticket.process).collect()
    }

    /// Applies what was `found` in the search for a call's process that began with `probe`.
    pub fn apply_probe(&mut self, id: TicketId, probe: Probe, found: Option<ProcessKey>, now: Millis) {
        self.move_clock(now);
        // Two searches at once may have found the same process.
        let is_taken = found.is_some_and(|process| self.processes().contains(&process));
        if found.is_none() && probe.is_decisive {
            self.tickets.remove(&id);
        } else if let Some(ticket) = self.tickets.get_mut(&id).filter(|_| !is_taken) {
            ticket.set_process(found, self.clock);
        }
    }

    /// Lets time pass, frees the places that are due, and gives them to the calls that wait.
    ///
    /// `sizes` has the number of places of each lane, and a lane that it lacks is open. `standing` is `None` for an
    /// agent that has left the floor. Returns the calls that have lost their place by staying too long.
    pub fn advance(
        &mut self,
        sizes: &BTreeMap<String, u32>,
        standing: impl Fn(AgentId) -> Option<Standing>,
        now: Millis,
    ) -> Vec<Ticket> {
        self.move_clock(now);
        let clock = self.clock;
        let is_in_turn = |agent| !matches!(standing(agent), None | Some(Standing::Rests | Standing::Dead));
        self.kept_turns.retain(|agent, _| is_in_turn(*agent));
        self.tickets.retain(|_, ticket| {
            let Some(standing) = standing(ticket.agent) else { return false };
            ticket.follow(standing, clock);
            !ticket.is_finished(clock)
        });
        let overstayed =
            self.tickets.extract_if(.., |_, it| it.has_place() && clock - it.since >= MAX_STAY_MS);
        let overstayed = overstayed.map(|(_, ticket)| ticket).collect();
        self.admit(sizes, |agent| standing(agent) == Some(Standing::Suspended));
        self.refuse(now);
        overstayed
    }

    /// Gives each waiting call its places, if all are free and no earlier call waits for one of them.
    fn admit(&mut self, sizes: &BTreeMap<String, u32>, is_suspended: impl Fn(AgentId) -> bool) {
        let count_free = |(lane, size): (&String, &u32)| {
            let taken = self.calls_in(lane).filter(|ticket| ticket.has_place()).count();
            (lane.clone(), (*size as usize).saturating_sub(taken))
        };
        let mut free: BTreeMap<String, usize> = sizes.iter().map(count_free).collect();
        for ticket in self.tickets.values_mut().filter(|it| it.waits() && !is_suspended(it.agent)) {
            ticket.blocked_in = ticket.lanes.iter().find(|lane| free.get(*lane) == Some(&0)).cloned();
            // A call that waits for one lane still reserves its place in the others, or later calls could starve it.
            for (_, places) in free.iter_mut().filter(|(lane, _)| ticket.is_in(lane)) {
                *places = places.saturating_sub(1);
            }
            if ticket.blocked_in.is_none() {
                ticket.enter(Stage::Running, self.clock);
            }
        }
    }

    /// Refuses the waiting calls whose hook is about to time out, and those that keep their own batch from starting.
    fn refuse(&mut self, now: Millis) {
        let thread = |it: &Ticket| (it.agent, it.session.clone(), it.subagent.clone());
        let is_stuck = |it: &&Ticket| {
            // Only a command's process shows that it has started. Any other call counts as stuck if it may be.
            let may_be_stuck = !it.has_started() && (it.is_command || !it.starts_alone);
            it.has_place() && may_be_stuck && self.clock - it.since >= BATCH_GRACE_MS
        };
        let stuck: BTreeSet<_> = self.tickets.values().filter(is_stuck).map(thread).collect();
        for ticket in self.tickets.values_mut().filter(|it| it.stage == Stage::Waiting) {
            if now >= ticket.deadline {
                ticket.enter(Stage::Refused(Refusal::Timeout), self.clock);
            } else if self.clock - ticket.since >= BATCH_GRACE_MS && stuck.contains(&thread(ticket)) {
                ticket.enter(Stage::Refused(Refusal::Batch), self.clock);
            }
        }
    }
}

impl Ticket {
    fn new(arrival: Arrival, call: &Call, clock: Millis) -> Self {
        let Arrival { agent, hook, lanes, is_command, starts_alone, nested, deadline } = arrival;
        Self {
            agent,
            call: Call { detail: None, dialog: None, ..call.clone() },
            subagent: hook.subagent.clone(),
            lanes,
            session: hook.session.clone(),
            called_at: hook.at,
            is_command,
            starts_alone,
            nested,
            deadline,
            since: clock,
            ..Self::default()
        }
    }
}
