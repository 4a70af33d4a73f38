//! The table of schedules: storing, adding, removing and running them, and passing them from one agent to the next.
//! A run is one firing of a schedule, which queues its message.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::tz::TimeZone;
use muxhive_core::schedule::Timer;
use muxhive_protocol::{AgentId, Millis, OPERATOR, Recurrence, Schedule, error, require};
use muxhive_state::{Cause, Change, FloorState};
use muxhive_store::{Connection, Store, messages, query};
use serde::{Deserialize, Serialize};

/// How many schedules there may be in all.
const MAX_SCHEDULES: usize = 200;

/// How many schedules one agent may have.
const MAX_PER_AGENT: usize = 20;

/// How soon a run is tried again that is due and cannot be queued, as for an agent that has just ended.
const RETRY_MS: Millis = 1000;

/// A schedule, as it is stored in JSON. A new field needs a default, so that old rows can be read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScheduleRow {
    /// The id by which commands name the schedule.
    pub id: i64,
    /// The agent that gets the schedule's messages.
    pub agent: AgentId,
    /// The agent's name when it was last on the floor.
    pub name: String,
    /// Who added the schedule.
    pub by: String,
    /// The text that each run queues.
    pub text: String,
    /// Whether the text is one of the harness's slash commands.
    pub command: bool,
    /// When the schedule runs.
    pub timer: Timer,
}

/// Inserts or replaces a schedule.
fn save(db: &Connection, row: &ScheduleRow) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO schedules (id, record) VALUES (?, ?)";
    query::execute(db, sql, (row.id, serde_json::to_string(row)?))
}

/// Returns every stored schedule, the oldest first.
pub fn stored_schedules(db: &Connection) -> Result<Vec<ScheduleRow>> {
    query::records(db, "SELECT record FROM schedules ORDER BY id", [])
}

/// Every schedule, by its id.
pub struct Table {
    entries: BTreeMap<i64, Entry>,
    /// The highest id that a schedule has ever had.
    last_id: i64,
    store: Store,
}

/// A schedule, with what is known of it only in memory.
struct Entry {
    row: ScheduleRow,
    /// The time of the next run.
    next_at: Option<Millis>,
    /// Whether the person has had the notice that the schedule's runs are not being queued.
    is_stalled: bool,
}

/// Returns the key by which the notice that a schedule's runs are not being queued is shown and withdrawn.
fn stall_cause(id: i64) -> Cause {
    Cause::External("schedule", id)
}

/// Returns the sender and the text of a schedule's message. Both name the schedule's author, if that is an agent.
fn sender_and_text(row: &ScheduleRow) -> (String, String) {
    let ScheduleRow { id, by, text, .. } = row;
    match by.as_str() {
        OPERATOR => (format!("schedule {id}"), text.clone()),
        _ if row.command => (format!("schedule {id} of {by}"), text.clone()),
        _ => (format!("schedule {id} of {by}"), format!("[scheduled by {by}] {text}")),
    }
}

impl Table {
    /// Reads the schedules from the store.
    pub async fn load(store: Store) -> Result<Self> {
        let rows = store.read(stored_schedules).await?;
        let last_id = store.read(|db| query::last_id(db, "schedules")).await?;
        let zone = TimeZone::system();
        let entries = rows.into_iter().map(|row| (row.id, Entry::new(row, &zone))).collect();
        Ok(Self { entries, last_id, store })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    fn of_agent(&self, agent: AgentId) -> impl Iterator<Item = &Entry> {
        self.entries.values().filter(move |entry| entry.row.agent == agent)
    }

    /// Publishes to the floor when each agent's next run is, wherever that has changed.
    pub fn publish_next_runs(&self, change: &mut Change) {
        let next_run = |id| self.of_agent(id).filter_map(|entry| entry.next_at).min();
        for id in change.ids(|agent| agent.next_run_at != next_run(agent.id())) {
            _ = change.agent(id).map(|mut agent| agent.set_next_run(next_run(id)));
        }
    }

    /// Returns the schedule with this id, or fails if there is none.
    pub fn get(&self, state: &FloorState, id: i64) -> Result<Schedule> {
        let missing = || error!(NotFound, "there is no schedule {id}; `muxhive schedule list` shows them");
        Ok(self.entries.get(&id).ok_or_else(missing)?.view(state))
    }

    /// Returns the schedules of one agent, or of all.
    pub fn list(&self, state: &FloorState, agent: Option<AgentId>) -> Vec<Schedule> {
        let chosen = self.entries.values().filter(|entry| agent.is_none_or(|id| id == entry.row.agent));
        chosen.map(|entry| entry.view(state)).collect()
    }

    /// Adds a schedule. The id and the name in `row` are replaced.
    pub fn add(&mut self, change: &mut Change, mut row: ScheduleRow, zone: &TimeZone) -> Result<Schedule> {
        require!(
            self.entries.len() < MAX_SCHEDULES && self.of_agent(row.agent).count() < MAX_PER_AGENT,
            Limit,
            "there may be {MAX_PER_AGENT} schedules for an agent, and {MAX_SCHEDULES} in all; \
             `muxhive schedule remove ID` makes room"
        );
        let agent = change.get(row.agent)?;
        agent.check_not_shell()?;
        agent.check_text(&row.text, row.command)?;
        // The text must also pass as it will be typed, with the prefix that names its author.
        agent.check_text(&sender_and_text(&row).1, row.command)?;
        change.put_on_floor(row.agent)?;
        self.last_id += 1;
        row.id = self.last_id;
        row.name = change.get(row.agent)?.identity.name.clone();
        change.log(row.agent, &row.by, "schedule", &format!("{}: {}", row.id, row.text));
        self.entries.insert(row.id, Entry::new(row.clone(), zone));
        self.store.save(move |db| save(db, &row));
        self.get(change, self.last_id)
    }

    /// Removes a schedule on behalf of `by`, and cancels its message if one is still queued.
    pub fn remove(&mut self, change: &mut Change, id: i64, by: &str) -> Result<Schedule> {
        let view = self.get(change, id)?;
        if let Some(Entry { row, .. }) = self.entries.remove(&id) {
            if let (Some(message), Ok(mut agent)) = (view.queued, change.agent(row.agent)) {
                agent.cancel(message, "its schedule was removed");
            }
            change.log(row.agent, by, "unschedule", &format!("{id}: {}", row.text));
        }
        change.withdraw_notices(stall_cause(id));
        self.store.save(move |db| query::execute(db, "DELETE FROM schedules WHERE id = ?", [id]));
        Ok(Schedule { next_at: None, queued: None, ..view })
    }

    /// Moves the schedules of the agent `from` to the agent `into`.
    pub fn transfer(&mut self, change: &mut Change, from: AgentId, into: AgentId) {
        for entry in self.entries.values_mut().filter(|entry| entry.row.agent == from) {
            entry.row.agent = into;
            entry.clear_stall(change);
            let row = entry.row.clone();
            self.store.save(move |db| save(db, &row));
        }
    }

    /// Gives an agent the schedules of every agent that has left the floor under this name.
    pub fn inherit(&mut self, change: &mut Change, name: &str, into: AgentId) {
        let rows = self.entries.values().map(|entry| &entry.row);
        let orphaned = rows.filter(|row| row.name == name && change.get(row.agent).is_err());
        for from in orphaned.map(|row| row.agent).collect::<Vec<_>>() {
            self.transfer(change, from, into);
        }
    }

    /// Returns the time until a run is due, or is to be tried again. One whose agent has left the floor is not counted.
    pub fn time_to_next_run(&self, now: Millis) -> Option<Millis> {
        let waits = self.entries.values().filter_map(|entry| match entry.next_at? {
            at if at > now => Some(at - now),
            _ => (!entry.is_stalled).then_some(RETRY_MS),
        });
        waits.min()
    }

    /// Queues the runs that are due.
    pub fn run_due(&mut self, change: &mut Change, zone: &TimeZone) {
        self.entries.values_mut().for_each(|entry| entry.run_if_due(change, zone, &self.store));
    }
}

impl Entry {
    fn new(row: ScheduleRow, zone: &TimeZone) -> Self {
        Self { next_at: row.timer.next(zone), row, is_stalled: false }
    }

    fn view(&self, state: &FloorState) -> Schedule {
        let row = &self.row;
        let agent = state.get(row.agent).ok();
        let (every_seconds, cron) = match &row.timer.recurrence {
            Recurrence::EverySeconds(seconds) => (Some(*seconds), None),
            Recurrence::Cron(expression) => (None, Some(expression.clone())),
        };
        Schedule {
            id: row.id,
            to: agent.map_or(&row.name, |agent| &agent.identity.name).clone(),
            by: row.by.clone(),
            text: row.text.clone(),
            command: row.command,
            every_seconds,
            cron,
            next_at: agent.and(self.next_at),
            queued: agent.and_then(|agent| row.timer.open_message(&agent.agent.queue)),
        }
    }

    /// Queues the schedule's message if a run is due, unless its last message is still queued.
    fn run_if_due(&mut self, change: &mut Change, zone: &TimeZone, store: &Store) {
        let id = self.row.id;
        let Ok(agent) = change.get(self.row.agent) else {
            let name = &self.row.name;
            let fix = format!("resume its session, or give it to another with `muxhive name TARGET {name}`");
            let text = format!("schedule {id} does not run, as {name} has left the floor; {fix}");
            return self.report_stall(change, None, text);
        };
        if agent.has_ended() {
            return;
        }
        let before = self.row.clone();
        self.row.name.clone_from(&agent.identity.name);
        let is_due = self.row.timer.advance(zone, change.now());
        let mut queued = None;
        if is_due && self.row.timer.open_message(&agent.agent.queue).is_none() {
            let (from, text) = sender_and_text(&self.row);
            match change.queue_message(self.row.agent, &from, text, self.row.command) {
                Ok(message) => {
                    self.row.timer.last = Some(message.id);
                    self.clear_stall(change);
                    queued = Some(message);
                }
                Err(error) => {
                    let text = format!("schedule {id} skips its runs: {error}");
                    self.report_stall(change, Some(self.row.name.clone()), text);
                }
            }
        }
        self.next_at = self.row.timer.next(zone);
        if self.row != before {
            let row = self.row.clone();
            // The schedule and its run are saved together, so that a crash neither loses the run nor repeats it.
            store.save(move |db| {
                save(db, &row)?;
                queued.iter().try_for_each(|message| messages::save(db, row.agent, message))
            });
        }
    }

    /// Notifies the person that the schedule's runs are not being queued, once until the stall is cleared.
    fn report_stall(&mut self, change: &mut Change, agent: Option<String>, text: String) {
        if !self.is_stalled {
            change.notify_while(stall_cause(self.row.id), agent, text);
        }
        self.is_stalled = true;
    }

    fn clear_stall(&mut self, change: &mut Change) {
        self.is_stalled = false;
        change.withdraw_notices(stall_cause(self.row.id));
    }
}
