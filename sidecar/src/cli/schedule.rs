//! `schedule`: messages that are queued at an interval, or by a cron expression.

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use muxhive_core::schedule;
use muxhive_floor::short_duration;
use muxhive_os as os;
use muxhive_protocol::{Error, Recurrence, Schedule, Schedules, request, units};

use super::out::{Out, excerpt, local_time, table_or};
use super::send;
use crate::client::call_once;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Queue a message at an interval, or at the times of a cron expression
    Add {
        target: String,
        /// The message, up to 256 KiB; - reads stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
        #[command(flatten)]
        when: When,
        /// TEXT is one of the harness's own slash commands
        #[arg(long)]
        command: bool,
    },
    /// List the schedules, each with its next run
    #[command(visible_alias = "ls")]
    List { target: Option<String> },
    /// Remove a schedule, and cancel its run if one still waits
    #[command(visible_alias = "rm")]
    Remove { id: i64 },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct When {
    /// The interval, from 5s to 366d
    #[arg(long, value_name = "SPAN", value_parser = parse_interval, allow_hyphen_values = true)]
    every: Option<Recurrence>,
    /// Minute, hour, day, month and weekday, in local time: "30 9 * * mon-fri"
    #[arg(long, value_name = "EXPR", value_parser = parse_cron)]
    cron: Option<Recurrence>,
}

fn parse_interval(text: &str) -> Result<Recurrence, Error> {
    // An unreadable span counts as 0, because the error for a span that is too short names the allowed range.
    validate(Recurrence::EverySeconds(units::seconds(text).unwrap_or(0)))
}

fn parse_cron(text: &str) -> Result<Recurrence, Error> {
    validate(Recurrence::Cron(text.trim().to_owned()))
}

fn validate(recurrence: Recurrence) -> Result<Recurrence, Error> {
    schedule::check(&recurrence, &TimeZone::system(), os::now())?;
    Ok(recurrence)
}

pub fn run(command: Option<Command>, out: Out) -> Result<()> {
    match command.unwrap_or(Command::List { target: None }) {
        Command::Add { target, text, when, command } => {
            let recurrence = when.every.or(when.cron).context("give --every or --cron")?;
            let request = request::ScheduleAdd { target, text: send::read_text(text)?, command, recurrence };
            out.print(&call_once(request)?, |added @ Schedule { id, to, .. }| {
                format!("schedule {id} for {to} runs {}; next {}", when_it_runs(added), next_run(added))
            })
        }
        Command::List { target } => {
            out.print(&super::left_out::call_for_list(request::ScheduleList { target })?, listing)
        }
        Command::Remove { id } => {
            let removed = call_once(request::ScheduleRemove { id })?;
            out.print(&removed, |schedule| format!("schedule {id} for {} is removed", schedule.to))
        }
    }
}

fn when_it_runs(schedule: &Schedule) -> String {
    let Some(seconds) = schedule.every_seconds else {
        return format!("at {}", schedule.cron.as_deref().unwrap_or_default());
    };
    let exact_unit = units::SPAN_UNITS.into_iter().find(|(_, size)| seconds.is_multiple_of(*size));
    let (unit, size) = exact_unit.unwrap_or(('s', 1));
    format!("every {}{unit}", seconds / size)
}

fn next_run(schedule: &Schedule) -> String {
    match schedule.next_at {
        Some(at) => {
            format!("{} (in {})", local_time(at, "%a %F %T %Z"), short_duration(at.saturating_sub(os::now())))
        }
        None => "none: its agent has left the floor".to_owned(),
    }
}

fn listing(Schedules { schedules }: &Schedules) -> String {
    let row = |schedule: &Schedule| {
        let Schedule { id, to, by, text, queued, .. } = schedule.clone();
        let queued = queued.map(|id| format!("message {id}")).unwrap_or_default();
        [id.to_string(), to, by, when_it_runs(schedule), next_run(schedule), queued, excerpt(&text, 40)]
    };
    table_or("No schedules.", ["ID", "TO", "BY", "RUNS", "NEXT", "QUEUED", "TEXT"], schedules.iter().map(row))
}
