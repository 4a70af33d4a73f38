//! `export`, which reads the store itself, in one snapshot, so that a large hive delays no request.

use std::fs::{self, DirBuilder, File};
use std::io::{BufWriter, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use muxhive_core::hive::text::{heading, quoted};
use muxhive_core::secrets::{MASK, is_secret_name, masked};
use muxhive_daemon::hive::notes;
use muxhive_daemon::hive::queries::{mail, tasks};
use muxhive_daemon::schedule::{ScheduleRow, stored_schedules};
use muxhive_floor::{dollars, mail_state, printable};
use muxhive_protocol::{AgentId, BoardEntry, DayUsage, Limits, LogEntry, Mail, Message, Millis, Recurrence};
use muxhive_protocol::{Restraint, Totals, request, require, split_host};
use muxhive_store::agents::AgentRow;
use muxhive_store::{file, log, messages, query, turns, usage};
use rusqlite::{Connection, OpenFlags, Row};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{call, show};
use crate::cli::history::describe_turn;
use crate::cli::out::{Out, local_time, sanitize};

pub fn run(dir: Option<PathBuf>, out: Out) -> Result<()> {
    let dated = || format!("muxhive-export-{}", timestamp(muxhive_os::now()).replace([' ', ':'], "-")).into();
    let dir = std::path::absolute(dir.unwrap_or_else(dated))?;
    let is_free = fs::read_dir(&dir).map_or(true, |mut entries| entries.next().is_none());
    require!(is_free, Invalid, "{} is not empty; name a new folder", dir.display());
    let roster = call::call_hive(request::hive::Roster {})?;
    let db = Connection::open_with_flags(file::path(), OpenFlags::SQLITE_OPEN_READ_ONLY)
        .context("cannot open the store")?;
    let db = db.unchecked_transaction()?;
    let created = DirBuilder::new().recursive(true).mode(0o700).create(&dir);
    created.with_context(|| format!("cannot make {}", dir.display()))?;
    let mut files = Files { dir: &dir, counts: Default::default() };
    // The first column of each exported table is its id.
    let by_id = |select: &str| db.prepare(&format!("{select} ORDER BY 1"));
    let members = roster.members.into_iter().filter(|member| split_host(&member.name).is_none()).map(Ok);
    files.write("members", members, |member| show::roster(std::slice::from_ref(member)))?;
    files.write("mail", by_id("SELECT * FROM mail")?.query_map([], mail::row)?, describe_mail)?;
    files.write("tasks", by_id(tasks::SELECT)?.query_map([], tasks::row)?, |task| show::task(task) + "\n")?;
    let board = notes::board_entries(&db)?.into_iter().map(without_named_secret);
    files.write("board", board.map(Ok), |entry| show::board_entry(entry) + "\n")?;
    let mut memories = by_id("SELECT * FROM memory")?;
    let memory_rows = memories.query_map([], notes::memory_row)?;
    files.write("memory", memory_rows, |memory| show::memory(memory) + "\n")?;
    files.write("log", by_id("SELECT * FROM log")?.query_map([], log::read_row)?, describe_log_entry)?;
    write_agents(&mut files, &db)?;
    let message_row = |row: &Row| Ok(messages::read_row(row)?.view());
    files.write("messages", by_id(messages::SELECT)?.query_map([], message_row)?, describe_message)?;
    files.write("history", by_id(turns::SELECT)?.query_map([], turns::read_row)?, describe_turn)?;
    files.write("schedules", stored_schedules(&db)?.into_iter().map(Ok), describe_schedule)?;
    // Every day sorts after the empty string, so this is all usage, of every agent.
    files.write("usage", usage::since(&db, "", None)?.into_iter().map(Ok), describe_usage)?;
    let counts = files.counts;
    out.print(&json!({"dir": dir.to_string_lossy(), "counts": counts}), |_| {
        let all: Vec<String> = counts.iter().map(|(name, count)| format!("{name}: {count}")).collect();
        format!("The hive is in {} ({}).", dir.display(), all.join(", "))
    })
}

/// Masks the text of a board entry whose key is the name of a secret.
fn without_named_secret(entry: BoardEntry) -> BoardEntry {
    if is_secret_name(&entry.key) { BoardEntry { text: MASK.to_owned(), ..entry } } else { entry }
}

/// The files of an export, with the number of items in each so far.
struct Files<'a> {
    dir: &'a Path,
    counts: serde_json::Map<String, serde_json::Value>,
}

impl Files<'_> {
    /// Writes `NAME.txt` for people and `NAME.jsonl` with every field, both private and with secrets masked.
    fn write<T: Serialize + DeserializeOwned>(
        &mut self,
        name: &str,
        items: impl Iterator<Item = rusqlite::Result<T>>,
        text: impl Fn(&T) -> String,
    ) -> Result<()> {
        let create = |extension| {
            let path = self.dir.join(name).with_extension(extension);
            let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
            file.map(BufWriter::new).with_context(|| format!("cannot write {}", path.display()))
        };
        let mut plain = create("txt")?;
        let mut json = create("jsonl")?;
        let mut count = 0;
        for item in items {
            let item = masked(&item?)?;
            count += 1;
            let text = text(&item);
            writeln!(plain, "{}{}", sanitize(&text), if text.ends_with('\n') { "\n" } else { "" })?;
            writeln!(json, "{}", serde_json::to_string(&item)?)?;
        }
        self.counts.insert(name.to_owned(), count.into());
        Ok(plain.flush().and(json.flush())?)
    }
}

fn timestamp(at: Millis) -> String {
    local_time(at, "%F %T")
}

/// An agent that the store knows, on the floor or not.
#[derive(Serialize, Deserialize)]
struct Agent {
    id: AgentId,
    name: String,
    harness: String,
    cwd: Option<String>,
    session: Option<String>,
    left_at: Option<Millis>,
    queue_held: bool,
    restraint: Option<Restraint>,
    reason: Option<String>,
    limits: Limits,
    gates: Vec<String>,
    goal: Option<String>,
    steers: Vec<String>,
}

/// A gate of one agent or, with no agent, one from the config.
#[derive(Serialize, Deserialize)]
struct Gate {
    agent: Option<String>,
    gate: String,
}

/// The standing goal of one agent.
#[derive(Serialize, Deserialize)]
struct Goal {
    agent: String,
    goal: String,
}

/// Writes the agents, and their gates and goals.
fn write_agents(files: &mut Files, db: &Connection) -> Result<()> {
    let rows = query::all(db, "SELECT left_at, record FROM agents ORDER BY id", [], |row| row.try_into())?;
    let agents: Vec<Agent> = rows.into_iter().map(parse_agent).collect::<Result<_>>()?;

    // `false`: only the sidecar saves a copy of a good config.
    let configured = muxhive_daemon::config::load(false).config.gates;
    let mut gates: Vec<Gate> =
        configured.iter().map(|gate| Gate { agent: None, gate: gate.to_string() }).collect();
    let mut goals = Vec::new();
    for Agent { name, gates: agent_gates, goal, .. } in &agents {
        gates.extend(agent_gates.iter().map(|gate| Gate { agent: Some(name.clone()), gate: gate.clone() }));
        goals.extend(goal.clone().map(|goal| Goal { agent: name.clone(), goal }));
    }
    files.write("agents", agents.into_iter().map(Ok), describe_agent)?;
    files.write("gates", gates.into_iter().map(Ok), |Gate { agent, gate }| {
        format!("{}: {gate}", agent.as_deref().unwrap_or("every agent"))
    })?;
    files.write("goals", goals.into_iter().map(Ok), |Goal { agent, goal }| {
        format!("Goal of {agent}\n{}\n", quoted(goal))
    })
}

/// Makes an agent from the time at which it left the floor, and its stored JSON.
fn parse_agent((left_at, record): (Option<Millis>, String)) -> Result<Agent> {
    let AgentRow { identity, held, leash, .. } = serde_json::from_str(&record)?;
    Ok(Agent {
        id: identity.id,
        name: identity.name,
        harness: identity.harness,
        cwd: identity.cwd,
        session: identity.session,
        left_at,
        queue_held: held,
        restraint: leash.restraint,
        reason: leash.reason,
        limits: leash.limits,
        gates: leash.gates,
        goal: leash.goal,
        steers: leash.steers,
    })
}

fn describe_mail(mail: &Mail) -> String {
    format!("{}\n{} · {}\n{}\n", heading(mail), timestamp(mail.at), mail_state(mail), quoted(&mail.body))
}

fn describe_log_entry(LogEntry { at, agent, by, action, detail, .. }: &LogEntry) -> String {
    format!("{}  {by}  {action}  {agent}  {}", timestamp(*at), printable(detail))
}

fn describe_agent(agent: &Agent) -> String {
    let folder = agent.cwd.as_deref().unwrap_or("an unknown folder");
    let mut lines = vec![format!("{} ({} in {folder})", agent.name, agent.harness)];
    lines.extend(agent.left_at.map(|at| format!("Left: {}", timestamp(at))));
    lines.extend(agent.queue_held.then(|| "Its queue is held".to_owned()));
    lines.extend(agent.restraint.as_ref().map(|restraint| match restraint {
        Restraint::Halt { .. } => "Halted".to_owned(),
        _ => "Paused".to_owned(),
    }));
    lines.extend(agent.reason.as_deref().map(quoted));
    if agent.limits != Limits::default() {
        lines.push(format!("Limits: {}", agent.limits.describe(None)));
    }
    lines.extend(agent.steers.iter().map(|steer| format!("Waiting steer:\n{}", quoted(steer))));
    lines.join("\n") + "\n"
}

fn describe_message(message: &Message) -> String {
    let Message { id, from, to, state, text, queued_at, .. } = message;
    let note = message.note.as_ref().map_or(String::new(), |note| format!(" ({note})"));
    let reply = message.reply.as_deref().filter(|reply| !reply.is_empty());
    let reply = reply.map_or(String::new(), |reply| format!("Reply:\n{}\n", quoted(reply)));
    let time = timestamp(*queued_at);
    format!("Message {id} from {from} to {to}\n{time} · {state}{note}\n{}\n{reply}", quoted(text))
}

fn describe_schedule(ScheduleRow { id, name, by, text, timer, .. }: &ScheduleRow) -> String {
    let when = match &timer.recurrence {
        Recurrence::EverySeconds(seconds) => format!("every {seconds} s"),
        Recurrence::Cron(expression) => format!("at {expression}"),
    };
    format!("Schedule {id} for {name}, by {by}, {when}\n{}\n", quoted(text))
}

fn describe_usage(DayUsage { agent, harness, day, totals }: &DayUsage) -> String {
    let cost = dollars(totals).unwrap_or("cost unknown".into());
    let Totals { input, cache_read, output, .. } = totals;
    format!("{day}  {agent}  {harness}  {input} input, {cache_read} cache read, {output} output  {cost}")
}
