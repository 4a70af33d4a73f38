//! The handlers of `schedule`, and the task that queues each run (one firing of a schedule) when it is due.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use muxhive_core::schedule::{self, Timer};
use muxhive_engine::requests::queue::check_may_command;
use muxhive_engine::{Caller, Engine};
use muxhive_os::lock;
use muxhive_protocol::{Schedule, Schedules, request};
use muxhive_state::{Change, Event};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::table::{ScheduleRow, Table};
use crate::pace::LONGEST_PAUSE_MS;

/// The schedules feature.
pub struct Scheduler {
    engine: Arc<Engine>,
    /// The schedules. They are locked only inside a command or a query of the engine, or with no other lock held.
    table: Mutex<Table>,
    /// Signals that a schedule has been added, or that its agent has changed.
    changed: Notify,
}

impl Scheduler {
    /// Reads the schedules from the store, and subscribes to the events that move them between agents.
    pub async fn load(engine: &Arc<Engine>) -> Result<Arc<Self>> {
        let table = Mutex::new(Table::load(engine.store().clone()).await?);
        let scheduler = Arc::new(Self { engine: engine.clone(), table, changed: Notify::new() });
        // Even an empty command publishes the next runs.
        scheduler.command(|_, _| ());
        let this = scheduler.clone();
        engine.subscribe(move |event| {
            match event {
                Event::Continued { from, into } => {
                    this.command(|table, change| table.transfer(change, *from, *into))
                }
                Event::NameGiven(id, name) => this.command(|table, change| table.inherit(change, name, *id)),
                Event::Renamed { .. } => {}
                _ => return,
            }
            this.changed.notify_one();
        });
        Ok(scheduler)
    }

    /// Starts the task that queues runs.
    pub fn start(self: &Arc<Self>) {
        self.engine.supervise("the schedules", self.clone(), Self::queue_due_runs);
    }

    async fn queue_due_runs(self: Arc<Self>) {
        loop {
            if lock(&self.table).is_empty() {
                self.changed.notified().await;
                continue;
            }
            // While the store fails, writes would pile up in memory. Missed runs are later merged into one.
            if !self.engine.store().is_failing() {
                let zone = TimeZone::system();
                self.command(|table, change| table.run_due(change, &zone));
            }
            let wait = lock(&self.table).time_to_next_run(self.engine.now()).unwrap_or(LONGEST_PAUSE_MS);
            _ = timeout(Duration::from_millis(wait.min(LONGEST_PAUSE_MS)), self.changed.notified()).await;
        }
    }

    /// Changes the schedules and the floor together, and then publishes each agent's next run.
    fn command<T>(&self, command: impl FnOnce(&mut Table, &mut Change) -> T) -> T {
        self.engine.command(|change| {
            let mut table = lock(&self.table);
            let result = command(&mut table, change);
            table.publish_next_runs(change);
            result
        })
    }

    /// Adds a schedule.
    pub async fn add(&self, caller: &Caller, request: request::ScheduleAdd) -> Result<Schedule> {
        let request::ScheduleAdd { target, text, command, recurrence } = request;
        let agent = caller.target(&target).await?;
        // `command` is true if the text is a slash command, and not a message.
        if command {
            check_may_command(caller, agent, &text)?;
        }
        let zone = TimeZone::system();
        let now = self.engine.now();
        schedule::check(&recurrence, &zone, now)?;
        let by = caller.name().to_owned();
        let timer = Timer::new(recurrence, now);
        // The table fills in the id and the agent's name.
        let row = ScheduleRow { id: 0, agent, name: String::new(), by, text, command, timer };
        let added = self.command(|table, change| table.add(change, row, &zone))?;
        if let Err(error) = self.engine.store().sync().await {
            // The caller gets an error, so the schedule must not run later.
            self.command(|table, change| table.remove(change, added.id, caller.name()))?;
            return Err(error).context("the schedule is not added");
        }
        self.changed.notify_one();
        Ok(added)
    }

    /// Lists the schedules of one agent, or of all.
    pub async fn list(&self, caller: &Caller, request: request::ScheduleList) -> Result<Schedules> {
        let agent = caller.target_or_exited(request.target).await?;
        Ok(Schedules { schedules: self.engine.query(|state, _| lock(&self.table).list(state, agent)) })
    }

    /// Removes a schedule. An agent may remove only one that it has added.
    pub async fn remove(&self, caller: &Caller, request: request::ScheduleRemove) -> Result<Schedule> {
        self.engine.store().check_writable().await.context("nothing has changed")?;
        let removed = self.command(|table, change| {
            if table.get(change, request.id)?.by != caller.name() {
                caller.must_be_operator("remove another's schedule")?;
            }
            table.remove(change, request.id, caller.name())
        })?;
        self.engine.flush().await;
        Ok(removed)
    }
}
