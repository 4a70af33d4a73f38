//! The commands that pause, halt, gate, steer and limit an agent.

use std::collections::BTreeSet;

use anyhow::Result;
use muxhive_floor::short_duration;
use muxhive_hooks::gate::Gate;
use muxhive_hooks::harness::{self, Harness};
use muxhive_hooks::install::{Install, LONGEST_HOLD};
use muxhive_protocol::{Budget, Budgets, Controlled, ErrorCode, Limits, request, units};

use super::failure::Failure::BadUsage;
use super::out::{Out, outcome, table_or};
use super::send::{Targets, read_text};
use super::status;
use crate::client::{call_once, call_slow};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Freeze an agent before its next tool, and hold its queue
    Pause {
        #[command(flatten)]
        targets: Targets,
        /// Refuse the agent's tools, instead of holding them
        #[arg(long)]
        deny: bool,
        /// Why; it is shown on the floor and in the log, and with --deny to the model
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: Option<String>,
    },
    /// Lift a pause or a halt
    Resume(Targets),
    /// End an agent's turn at its next boundary, and hold its queue
    Halt {
        #[command(flatten)]
        targets: Targets,
        /// Interrupt the turn at once, and with it a running tool
        #[arg(long)]
        now: bool,
        /// Why; it is shown on the floor, in the log and to the model
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: Option<String>,
    },
    /// Refuse an agent a tool, or the calls that fit a pattern
    Gate(GateArgs),
    /// Lift a gate
    Ungate(GateArgs),
    /// Add guidance to the running turn; with none running, it is queued
    Steer {
        target: String,
        /// The guidance, up to 4000 bytes; - reads stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Set an objective that is given again whenever the context is lost
    Goal {
        target: String,
        /// The goal, up to 4000 bytes; - reads stdin. Leave it out to show the goal
        #[arg(allow_hyphen_values = true, conflicts_with = "clear")]
        text: Option<String>,
        /// Remove the goal
        #[arg(long)]
        clear: bool,
    },
    /// Show or set the limits at which an agent is stopped
    Budget(BudgetArgs),
}

#[derive(clap::Args)]
pub struct GateArgs {
    target: String,
    /// A tool or a pattern, such as WebFetch, 'Bash(git push*)' or 'Edit(.env)'
    tool: String,
}

#[derive(clap::Args)]
pub struct BudgetArgs {
    target: Option<String>,
    /// The limit on input and output tokens, without cache reads
    #[arg(long, value_name = "N", requires = "target", value_parser = units::count::<u64>)]
    tokens: Option<u64>,
    /// The limit on cost, in US dollars
    #[arg(long, value_name = "USD", requires = "target")]
    cost: Option<f64>,
    /// The limit on working time
    #[arg(long, value_name = "SPAN", requires = "target", value_parser = units::seconds)]
    time: Option<u64>,
    /// The limit on identical tool calls in a row
    #[arg(long, value_name = "N", requires = "target", value_parser = units::count::<u32>)]
    calls: Option<u32>,
    /// The limit on failed tool calls in a row
    #[arg(long, value_name = "N", requires = "target", value_parser = units::count::<u32>)]
    errors: Option<u32>,
    /// Lift the agent's limits first, and forget what it has spent
    #[arg(long, requires = "target")]
    clear: bool,
}

pub fn run(command: Command, out: Out) -> Result<()> {
    const HAS_LEFT: &str = "It has left the floor. What you lifted will not bind its conversation again.";
    let caveats: fn(&'static dyn Harness) -> Vec<String> = match command {
        Command::Pause { deny: false, .. } => pause_caveats,
        Command::Gate(_) => |harness| Vec::from_iter(harness.data().gate_caveat.clone()),
        _ => |_| Vec::new(),
    };
    let if_empty = match command {
        Command::Resume(Targets { target: Some(_), .. }) | Command::Ungate(_) => HAS_LEFT,
        _ => "No agents.",
    };
    let controlled = match command {
        Command::Pause { targets, deny, reason } => {
            call_once(request::Pause { target: targets.target, deny, reason })
        }
        Command::Resume(targets) => call_once(request::Resume { target: targets.target }),
        Command::Halt { targets, now, reason } => {
            call_slow(request::Halt { target: targets.target, reason, now })
        }
        Command::Gate(GateArgs { target, tool }) => {
            if !tool.parse::<Gate>()?.is_known() {
                eprintln!(
                    "muxhive: no harness is known to have {tool:?}, so only a tool of just that name is gated"
                );
            }
            call_once(request::Gate { target, gate: tool })
        }
        Command::Ungate(GateArgs { target, tool }) => call_once(request::Ungate { target, gate: tool }),
        Command::Steer { target, text } => call_once(request::Steer { target, text: read_text(text)? }),
        Command::Goal { target, text: None, clear: false } => return show_goal(target, out),
        Command::Goal { target, text, .. } => {
            call_once(request::Goal { target, text: text.map(read_text).transpose()? })
        }
        Command::Budget(args) => return budget(args, out),
    }?;
    let harnesses = controlled.agents.iter().filter_map(|agent| harness::find(&agent.harness));
    for caveat in harnesses.flat_map(caveats).collect::<BTreeSet<_>>() {
        eprintln!("muxhive: {caveat}");
    }
    let text = |Controlled { agents, refused }: &Controlled| match agents.as_slice() {
        [] if refused.is_empty() => if_empty.to_owned(),
        agents => agents.iter().map(|agent| status::line(agent) + "\n").collect(),
    };
    out.print_with_outcome(&controlled, text, outcome(ErrorCode::Refused, &controlled.refused))
}

/// Returns the warnings for a person who pauses an agent of this harness.
fn pause_caveats(harness: &'static dyn Harness) -> Vec<String> {
    let limit = harness.install().map(Install::hold_limit).filter(|limit| *limit < LONGEST_HOLD);
    let short_hold = limit.map(|limit| {
        let (id, limit) = (harness.id(), short_duration(limit.as_secs() * 1000));
        format!("{id} limits how long a hook may wait, so a paused tool call is denied after {limit}")
    });
    harness.data().pause_caveat.iter().cloned().chain(short_hold).collect()
}

fn show_goal(target: String, out: Out) -> Result<()> {
    let floor = call_once(request::Status { target: Some(target) })?;
    let agents = floor.agents.iter();
    let goals = agents.map(|agent| agent.goal.clone().unwrap_or(format!("{} has no goal.", agent.name)));
    out.print(&floor, |_| goals.collect())
}

fn budget(args: BudgetArgs, out: Out) -> Result<()> {
    let BudgetArgs { target, tokens, cost, time: seconds, calls, errors, clear } = args;
    let wanted = Limits { calls, errors, tokens, cost, seconds };
    // The limits are checked here, because JSON would turn a cost of NaN into no limit.
    wanted.check().map_err(|error| BadUsage(error.message))?;
    out.print(&call_once(request::Budget { target, limits: wanted, clear })?, |Budgets { budgets }| {
        let row = |budget: &Budget| [budget.agent.clone(), budget.limits.describe(Some(&budget.spent))];
        table_or("No agents.", ["NAME", "LIMITS"], budgets.iter().map(row))
    })
}
