//! What the floor says about an agent, in words: for its row, and for the header above its tabs.

use muxhive_protocol::{Activity, Agent, Control, Degraded, Millis, State, first_line};
use ratatui::style::Style;

use crate::text::{context, dollars, join_parts, membership, short_duration};
use crate::theme::{self, ERROR, PLAIN, WARNING};
use crate::{hosts, plan, trampling, worktree};

/// The share of its context, in percent, from which an agent's context counts as nearly full.
const NEARLY_FULL: u8 = 85;

pub(crate) fn is_nearly_full(agent: &Agent) -> bool {
    agent.context.is_some_and(|percent| percent >= NEARLY_FULL)
}

/// Returns the short flags that an agent's row shows at any width, each followed by a space.
pub(crate) fn badges(agent: &Agent) -> String {
    let badges = [
        degraded_badge(agent).map(|label| format!("[{label}] ")),
        (agent.control != Control::None).then(|| format!("[{}] ", agent.control)),
        agent.asleep.then(|| "[asleep] ".to_owned()),
        agent.restart_due.then(|| "[restart due] ".to_owned()),
        agent.snoozed.then(|| "[snoozed] ".to_owned()),
        (agent.control == Control::None && agent.warning.is_some()).then(|| "[warned] ".to_owned()),
        agent.conflicts.map(|_| "[conflict] ".to_owned()),
        trampling::to_allow(agent).map(|_| "[refused] ".to_owned()),
        agent.shared_files.first().map(|_| "[same file] ".to_owned()),
        agent.pr.is_some_and(worktree::has_failed_ci).then(|| "[CI failed] ".to_owned()),
        (agent.queued > 0)
            .then(|| format!("»{}{} ", agent.queued, if agent.hold_overdue { " held" } else { "" })),
        agent.hive.as_ref().filter(|hive| hive.mail > 0).map(|hive| format!("[mail {}] ", hive.mail)),
        (agent.unseen() > 0).then(|| format!("[{} unread] ", agent.unseen())),
    ];
    badges.into_iter().flatten().collect()
}

/// Returns the gravest thing that makes an agent's light less certain. The header has them all.
fn degraded_badge(agent: &Agent) -> Option<&'static str> {
    let is_stale = agent.degraded.contains(&Degraded::PaneUnreadable);
    if is_stale { Some("stale") } else { agent.degraded.first().map(|mark| mark.label()) }
}

/// Returns what an agent asks, does or last said, on one line.
pub(crate) fn headline(agent: &Agent) -> String {
    let said = || agent.answer.as_deref().and_then(plain_first_line);
    let question = agent.hive.as_ref().and_then(|hive| hive.question.as_ref());
    let evidence = || Some(agent.evidence.detail.clone()).filter(|detail| !detail.is_empty());
    let main = match agent.state {
        State::NeedsYou => match question.filter(|_| agent.approval.is_none()) {
            Some(question) => Some(format!("asks: {}", question.text)),
            None => short_call(agent).or_else(|| agent.log.clone()),
        },
        State::Working => Some(join_parts([short_progress(agent), doing(agent), step(agent)])),
        State::Error | State::Done | State::Idle if plan::reset(agent).is_some() => plan::reset(agent),
        // The last answer may be from before the failure, so the row gives the light's own evidence.
        State::Error => evidence(),
        State::Done | State::Idle => {
            let said = said().or_else(|| agent.log.clone()).or_else(|| agent.topic.clone());
            // Work that outlives the turn comes first, or a long answer would make the agent look finished.
            Some(join_parts([doing(agent), said]))
        }
        State::Unknown => hosts::staleness(agent),
        State::Gone => None,
    };
    main.filter(|text| !text.is_empty()).unwrap_or_else(|| theme::word(agent.state).to_owned())
}

/// Returns an agent's tool call in few words, so that a narrow row still has the part that matters.
///
/// A question and a plan lose their tool's name, a file in the agent's folder loses that folder, and an MCP
/// tool reads `server: tool`.
fn short_call(agent: &Agent) -> Option<String> {
    let call = agent.tool.as_deref()?;
    let shortened = call.split_once(' ').and_then(|(tool, summary)| match tool {
        "AskUserQuestion" => Some(format!("asks: {summary}")),
        "ExitPlanMode" => Some(format!("plan: {}", plain_first_line(summary)?)),
        "Read" | "Write" | "Edit" => {
            let path = summary.strip_prefix(agent.cwd.as_deref()?)?.strip_prefix('/')?;
            Some(format!("{tool} {path}"))
        }
        _ => {
            let (server, name) = tool.strip_prefix("mcp__")?.split_once("__")?;
            Some(format!("{server}: {name} {summary}"))
        }
    });
    Some(shortened.unwrap_or_else(|| call.to_owned()))
}

/// Returns the first line of Markdown that has words, without the marks that style it.
fn plain_first_line(markdown: &str) -> Option<String> {
    let line = first_line(markdown)?;
    let line = &line[..line.floor_char_boundary(600)];
    let text = match line.split_once(' ') {
        Some((mark, rest)) if mark.chars().all(|c| "#>-*".contains(c)) => rest,
        _ => line,
    };
    Some(text.replace("**", "").replace('`', ""))
}

/// Returns the tool or the activity of an agent, with what runs beside it.
fn doing(agent: &Agent) -> Option<String> {
    let activity = match (agent.activity, short_call(agent)) {
        (None | Some(Activity::Tool), Some(call)) => Some(call),
        (activity, _) => activity.map(|activity| activity.to_string()),
    };
    let counted = |n: u32, what: &str| (n > 0).then(|| format!("{n} {what}"));
    non_empty(join_parts([
        crate::lane::wait(agent),
        activity.filter(|_| agent.state == State::Working),
        counted(agent.subagents, if agent.subagents == 1 { "subagent" } else { "subagents" }),
        counted(agent.background, "in background"),
    ]))
}

/// Returns the item of its to-do list that an agent works on, or else its last line from `muxhive report`.
fn step(agent: &Agent) -> Option<String> {
    agent.todo.as_ref().and_then(|todo| todo.current.clone()).or_else(|| agent.log.clone())
}

/// Returns an agent's progress as `2/5` of its to-do list, or else as a percentage.
fn short_progress(agent: &Agent) -> Option<String> {
    let listed = agent.todo.as_ref().map(|todo| format!("{}/{}", todo.done, todo.total));
    listed.or_else(|| agent.progress.map(|percent| format!("{}%", percent.min(100))))
}

fn degraded(agent: &Agent) -> Option<String> {
    non_empty(join_parts(agent.degraded.iter().map(|mark| Some(mark.label().to_owned()))))
}

fn non_empty(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

/// Returns the lines that say what restrains an agent, or makes its light less certain.
pub(crate) fn warnings(agent: &Agent) -> Vec<(String, Style)> {
    let control = match (agent.control, &agent.control_reason) {
        (Control::None, _) => agent.warning.clone(),
        (control, Some(reason)) => Some(format!("{control}: {reason}")),
        (control, None) => Some(control.to_string()),
    };
    let queue = (agent.queued > 0).then(|| {
        let why = agent.hold.map(|hold| format!(": {}", hold.reason())).unwrap_or_default();
        let fix = agent.hold.and_then(|hold| hold.fix()).map(|fix| format!(" → {fix}")).unwrap_or_default();
        format!("» {} queued{why}{fix}", agent.queued)
    });
    let full =
        context(agent).filter(|_| is_nearly_full(agent)).map(|used| format!("context {used}: nearly full"));
    let queue_style = if agent.hold_overdue { WARNING } else { PLAIN };
    present([
        (hosts::staleness(agent).map(|why| format!("stale: {why}")).or_else(|| degraded(agent)), WARNING),
        (control, WARNING),
        (plan::reset(agent), WARNING),
        (queue, queue_style),
        (full, ERROR),
        (worktree::failure(agent), WARNING),
        (trampling::refusal(agent), WARNING),
        (trampling::shared_files(agent), WARNING),
    ])
}

/// Returns the lines about an agent's work. `elapsed` is how long ago the floor was received.
pub(crate) fn work(agent: &Agent, elapsed: Millis) -> Vec<(String, Style)> {
    let bar = agent.progress.map(|percent| {
        let tenths = usize::from(percent.min(100)) / 10;
        format!(
            "{}{} {}",
            "━".repeat(tenths),
            "╌".repeat(10 - tenths),
            short_progress(agent).unwrap_or_default()
        )
    });
    let log = agent.log.clone().filter(|log| Some(log) != step(agent).as_ref());
    let leash = join_parts([
        agent.next_run_ms.map(|ms| format!("next run in {}", short_duration(ms.saturating_sub(elapsed)))),
        (agent.steers > 0).then(|| format!("steers waiting: {}", agent.steers)),
        (!agent.gates.is_empty()).then(|| format!("gated: {}", agent.gates.join(", "))),
        agent.goal.as_ref().map(|goal| format!("goal: {goal}")),
    ]);
    let progress = join_parts([bar.or_else(|| short_progress(agent)), step(agent), log]);
    let hive = agent.hive.as_ref().and_then(membership).map(|membership| format!("hive: {membership}"));
    let lines =
        [doing(agent), non_empty(worktree::description(agent)), non_empty(progress), non_empty(leash), hive];
    present(lines.into_iter().chain([plan::summary(agent)]).map(|line| (line, PLAIN)))
}

fn present(lines: impl IntoIterator<Item = (Option<String>, Style)>) -> Vec<(String, Style)> {
    lines.into_iter().filter_map(|(text, style)| Some((text?, style))).collect()
}

/// Returns an agent's branch, ports, context, cost and folder.
pub(crate) fn location(agent: &Agent) -> String {
    let ports = agent.ports.iter().map(|port| format!(":{port}")).reduce(|all, port| all + " " + &port);
    let folder = agent.cwd.as_deref().map(|cwd| match cwd.rmatch_indices('/').nth(1) {
        Some((at, _)) if at > 0 => format!("…{}", &cwd[at..]),
        _ => cwd.to_owned(),
    });
    let context = context(agent).filter(|_| !is_nearly_full(agent)).map(|used| format!("context {used}"));
    let resources = crate::resources::resources(agent);
    join_parts([
        agent.branch.clone(),
        ports,
        context,
        resources,
        agent.usage.as_ref().and_then(dollars),
        folder,
    ])
}
