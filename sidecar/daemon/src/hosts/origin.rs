//! Turning a host's names, ids and times into those by which this machine knows them.

use muxhive_protocol::{Agent, MUXHIVE, Membership, Millis, OPERATOR, far_id};

use super::inert;

/// A clock that seems to be off by less than this is left as it was, since a line may take that long to arrive.
const MAX_DELAY_MS: u64 = 10_000;

/// The highest count that a row may have, so that no sum of counts overflows.
const MAX_COUNT: u32 = 100_000;

/// The longest span that a row may have.
const MAX_SPAN_MS: Millis = 1 << 40;

/// The host that something has come from.
#[derive(Clone, Default)]
pub struct Origin {
    pub number: u32,
    pub name: String,
    /// The id of the host's store.
    pub store: String,
    /// What is added to a time on the host's clock to get that on this machine's.
    pub shift_ms: i64,
}

impl Origin {
    /// Notes that the host's clock read `far_now` just before this machine's read `now`. Returns whether the shift
    /// has changed.
    pub fn set_clock(&mut self, far_now: Millis, now: Millis) -> bool {
        let shift_ms = now.cast_signed().saturating_sub_unsigned(far_now);
        let has_changed = shift_ms.abs_diff(self.shift_ms) > MAX_DELAY_MS;
        if has_changed {
            self.shift_ms = shift_ms;
        }
        has_changed
    }

    /// Adds the host to the name of an agent, or to the id of a pane.
    pub fn name(&self, name: &mut String) {
        *name = format!("{}@{}", inert::word(name), self.name);
    }

    /// Adds the host to the name of whoever has done something there, unless that is the person or muxhive.
    pub fn actor(&self, name: &mut String) {
        if ![OPERATOR, MUXHIVE].contains(&name.as_str()) {
            self.name(name);
        }
    }

    /// Moves an id into the host's own range.
    pub fn id(&self, id: &mut i64) {
        *id = far_id(self.number, *id);
    }

    /// Moves a time to this machine's clock.
    pub fn time(&self, time: &mut Millis) {
        // No date after the year 3000 or so is real, and a much later one cannot be printed.
        *time = time.saturating_add_signed(self.shift_ms).min(1 << 45);
    }

    /// Says which host a line of text is from.
    pub fn remark(&self, text: &mut String) {
        *text = format!("{}: {}", self.name, inert::line(text, 1000));
    }

    /// Turns one of the host's agents into a row of this floor.
    pub fn agent(&self, agent: &mut Agent) {
        agent.host = Some(self.name.clone());
        agent.harness = inert::word(&agent.harness);
        agent.mux_socket.clear();
        let others =
            agent.lane_behind.iter_mut().chain(agent.shared_files.iter_mut().map(|file| &mut file.with));
        [&mut agent.name, &mut agent.pane].into_iter().chain(others).for_each(|name| self.name(name));
        let ids = agent.approval.iter_mut().chain(agent.refused.as_mut().map(|refused| &mut refused.id));
        ids.chain([&mut agent.id.0]).for_each(|id| self.id(id));
        agent.turn_ended_ms.iter_mut().chain(&mut agent.limited_until_ms).for_each(|time| self.time(time));
        if let Some(plan) = &mut agent.plan {
            plan.top_spender.iter_mut().for_each(|name| self.name(name));
            plan.windows
                .iter_mut()
                .flat_map(|it| &mut it.window.resets_at_ms)
                .for_each(|time| self.time(time));
        }
        agent.hive.iter_mut().for_each(|membership| self.membership(membership));
        bound_numbers(agent);
    }

    /// Keeps the question of a host's member from being taken for a mail of this machine.
    pub fn membership(&self, membership: &mut Membership) {
        membership.question.iter_mut().for_each(|question| self.id(&mut question.id));
        membership.role = membership.role.as_deref().map(inert::word);
        membership.mail = membership.mail.min(MAX_COUNT);
    }
}

/// Keeps a row's numbers in the ranges that those of this machine's agents have.
fn bound_numbers(agent: &mut Agent) {
    let Agent { queued, unread, subagents, background, steers, progress, context, .. } = agent;
    for count in [queued, unread, subagents, background, steers] {
        *count = MAX_COUNT.min(*count);
    }
    for percent in progress.iter_mut().chain(context) {
        *percent = 100.min(*percent);
    }
    for span in [&mut agent.state_ms, &mut agent.evidence.age_ms].into_iter().chain(&mut agent.next_run_ms) {
        *span = MAX_SPAN_MS.min(*span);
    }
    agent.todo.take_if(|todo| !(1..=MAX_COUNT).contains(&todo.total) || todo.done > todo.total);
}
