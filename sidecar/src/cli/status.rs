//! `status`, `watch`, `next`, and the commands that print one agent.

use std::time::Duration;

use anyhow::{Result, bail};
use muxhive_floor::{host_state, host_trouble, printable, remarks, short_duration};
use muxhive_protocol::{Agent, Degraded, Evidence, Floor, Notice, Operation, State, first_line, request};

use super::failure::Failure::BadUsage;
use super::out::{Out, excerpt, table_or};
use crate::client::{Client, ConnectionError, call_once};

#[derive(clap::Args)]
pub struct ReportArgs {
    /// working, needs_you, idle, done or error; unknown takes a report back
    #[arg(value_name = "STATE", conflicts_with = "state")]
    positional_state: Option<State>,
    /// The state as an option, in place of the STATE argument
    #[arg(long, alias = "status")]
    state: Option<State>,
    /// A line for the floor, of up to 500 characters; an empty one clears it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    log: Option<String>,
    /// How far the work has come, from 0 to 100
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(0..=100))]
    progress: Option<u8>,
    /// The pane or agent that this is about, if not the caller's own
    #[arg(long, value_name = "TARGET")]
    target: Option<String>,
}

pub fn status(target: Option<String>, out: Out) -> Result<()> {
    print_floor(request::Status { target }, out)
}

/// Makes a request for a floor, and prints that as `status` does.
pub fn print_floor(request: impl Operation<Reply = Floor>, out: Out) -> Result<()> {
    out.print(&call_once(request)?, |floor| {
        let if_empty = "No agents. Run `muxhive up` in tmux or zellij, and start one in any pane.\n";
        let mut text = agents_table(&floor.agents, if_empty);
        let troubles = floor.hosts.iter().filter_map(host_trouble);
        let troubles: String = troubles.map(|line| format!("Host {}\n", printable(&line))).collect();
        if !troubles.is_empty() {
            text += &format!("\n{troubles}");
        }
        if floor.mail > 0 {
            text += &format!("\nUnread mail for you: {} (muxhive mail read)", floor.mail);
        }
        let notices = floor.notices.iter().take(5);
        text.extend(
            notices.map(|notice| format!("\n{} ago: {}", short_duration(notice.age_ms), notice_line(notice))),
        );
        text
    })
}

fn notice_line(notice: &Notice) -> String {
    notice.agent.as_ref().map_or(notice.text.clone(), |agent| format!("{agent}: {}", notice.text))
}

/// Returns the table of `status`, or the text `if_empty` if there are no agents. Each host's follow this machine's.
pub fn agents_table(agents: &[Agent], if_empty: &str) -> String {
    let row = |agent: &Agent| {
        let Agent { name, harness, pane, .. } = agent.clone();
        let time = short_duration(agent.state_ms);
        let context = muxhive_floor::context(agent).unwrap_or_default();
        let evidence = answer(agent).unwrap_or_else(|| evidence(agent));
        let notes = Vec::from_iter(muxhive_floor::resources(agent).into_iter().chain(remarks(agent)));
        [name, state(agent), time, harness, pane, context, work(agent), evidence, notes.join("; ")]
    };
    let heading =
        ["NAME", "STATE", "FOR", "HARNESS", "PANE", "CONTEXT", "WORK", "ANSWER OR EVIDENCE", "NOTES"];
    let mut by_host = Vec::from_iter(agents);
    by_host.sort_by_key(|agent| &agent.host);
    table_or(if_empty, heading, by_host.into_iter().map(row))
}

/// Describes the changes, the check, the conflicts and the pull request of an agent's worktree.
fn work(agent: &Agent) -> String {
    let changes = agent.changes.filter(|changes| changes.files > 0);
    let parts = [
        changes
            .map(|it| format!("+{} -{}{}", it.added, it.removed, if it.dirty { " uncommitted" } else { "" })),
        agent.check.map(|check| format!("check {check}")),
        agent.conflicts.map(|files| format!("conflicts: {files}")),
        agent.pr.map(|pr| format!("#{} {}", pr.number, pr.state)),
        agent.pr.and_then(|pr| pr.ci).map(|ci| format!("CI {ci}")),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

/// Returns an agent's state, followed by its activity if it has one.
pub fn state(agent: &Agent) -> String {
    agent.activity.map_or(agent.state.to_string(), |activity| format!("{} ({activity})", agent.state))
}

fn evidence(agent: &Agent) -> String {
    let Evidence { source, detail, .. } = &agent.evidence;
    if agent.degraded.contains(&Degraded::Stale) {
        // What follows the colon is the host's reason, which is printed once and not in each row.
        return format!("its last report: {}", excerpt(detail.split(": ").next().unwrap_or(detail), 100));
    }
    format!("{source}: {}", excerpt(detail, 100))
}

/// Returns the first line of the last answer in quotes, if the agent has finished its turn.
fn answer(agent: &Agent) -> Option<String> {
    let answer = agent.answer.as_deref().filter(|_| matches!(agent.state, State::Done | State::Idle))?;
    Some(format!("\"{}\"", excerpt(first_line(answer)?, 100)))
}

/// Describes an agent in one line.
pub fn line(agent: &Agent) -> String {
    let Agent { name, harness, pane, .. } = agent;
    let remarks: String = remarks(agent).iter().map(|remark| format!("; {remark}")).collect();
    let news =
        answer(agent).map_or_else(|| format!(", by {}", evidence(agent)), |answer| format!(": {answer}"));
    format!("{name} ({harness} in {pane}) is {}{news}{remarks}", state(agent))
}

/// Makes a request about one agent, and prints that agent as it is afterwards.
pub fn act_on_agent(request: impl Operation<Reply = Agent>, out: Out) -> Result<()> {
    out.print(&call_once(request)?, line)
}

pub fn next(out: Out) -> Result<()> {
    let agent = call_once(request::Next {})?;
    if agent.is_none() {
        super::left_out::warn_of_cut_off();
    }
    out.print(&agent, |agent| agent.as_ref().map_or("Nobody needs you.".to_owned(), line))
}

pub fn report(args: ReportArgs, out: Out) -> Result<()> {
    let ReportArgs { positional_state, state, log, progress, target } = args;
    let state = positional_state.or(state);
    if state.is_none() && log.is_none() && progress.is_none() {
        bail!(BadUsage("nothing to report; give a STATE, --log or --progress".into()));
    }
    // No text is printed, since it would mix with the output of the script that reports.
    out.print_json(&call_once(request::Report { target, state, log, progress })?)
}

/// Prints each change of the floor, or with `--json` the whole floor on one line at each change.
pub fn watch(out: Out) -> Result<()> {
    let mut last: Option<Floor> = None;
    let mut client = Client::start()?;
    loop {
        client.set_timeout(Duration::MAX);
        let Err(error) = client.watch(|floor| {
            let current = floor.without_ages();
            if last.as_ref() != Some(&current) {
                out.print(&floor, |_| changes(&last.take().unwrap_or_default(), &current))?;
            }
            last = Some(current);
            Ok(())
        });
        if !error.is::<ConnectionError>() {
            return Err(error);
        }
        eprintln!("muxhive: the sidecar stopped; starting it again");
        std::thread::sleep(Duration::from_secs(1));
        client = Client::reconnect()?;
    }
}

/// Returns a timestamped line for each host and agent that has changed or left since `last`, and each new notice.
fn changes(last: &Floor, floor: &Floor) -> String {
    let before = |agent: &Agent| last.agents.iter().find(|other| other.id == agent.id).map(line);
    let changed = floor.agents.iter().filter(|agent| before(agent) != Some(line(agent))).map(line);
    let left = last.agents.iter().filter(|agent| floor.agents.iter().all(|other| other.id != agent.id));
    let left = left.map(|agent| format!("{} has left the floor", agent.name));
    let notices = floor.notices.iter().filter(|notice| !last.notices.contains(notice)).map(notice_line);
    let time = jiff::ZonedDateTime::now().strftime("%H:%M:%S").to_string();
    let hosts = floor.hosts.iter().filter(|host| !last.hosts.contains(host)).map(host_state);
    hosts.chain(changed).chain(left).chain(notices).map(|change| format!("{time} {change}\n")).collect()
}
