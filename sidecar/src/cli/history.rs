//! `history`, `usage` and `log`: what the agents have said and spent, and who did what.

use anyhow::Result;
use muxhive_floor::{dollars, printable};
use muxhive_protocol::{DailyUsage, DayUsage, LogEntries, LogEntry, Totals, Turn, Turns, request, units};

use super::left_out::call_for_list;
use super::out::{Out, excerpt, local_time, table, table_or};
use crate::client::call_once;

#[derive(clap::Args)]
pub struct Args {
    target: Option<String>,
    /// Only the turns that ended within this span
    #[arg(long, value_name = "SPAN", value_parser = units::seconds)]
    since: Option<u64>,
    /// Only the turns whose prompt and answer hold all these words, in any case and order
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    grep: Option<String>,
    /// How many of the latest turns to show
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20, value_parser = units::count::<u32>)]
    limit: u32,
}

pub fn history(Args { target, since, grep, limit }: Args, out: Out) -> Result<()> {
    let is_filtered = since.is_some() || grep.is_some();
    let request = request::History { target, seconds: since, grep, limit, max_chars: None };
    out.print(&call_for_list(request)?, |Turns { turns }| match turns.as_slice() {
        [] if is_filtered => "No turn matches.".to_owned(),
        // `false`: only the sidecar saves a copy of a good config.
        [] if !muxhive_daemon::config::load(false).config.keeps_history() => {
            "No turns are kept, since history.keep is 0 in config.toml.".to_owned()
        }
        [] => "No turn has ended yet.".to_owned(),
        turns => turns.iter().map(describe_turn).collect::<Vec<_>>().join("\n"),
    })
}

/// Describes a turn by a heading, its prompt and its answer. Both texts are indented, so that neither can pass for a heading.
pub fn describe_turn(turn: &Turn) -> String {
    let cut = if turn.cut { "  (cut short)" } else { "" };
    let mut text = format!("{}  {}  {}{cut}\n", local_time(turn.ended_ms, "%F %T"), turn.agent, turn.outcome);
    for (margin, part) in [("  > ", &turn.prompt), ("    ", &turn.answer)] {
        for line in part.as_deref().unwrap_or_default().lines() {
            text += format!("{margin}{}", printable(&line.replace('\t', "    "))).trim_end();
            text.push('\n');
        }
    }
    text
}

pub fn usage(target: Option<String>, days: u32, out: Out) -> Result<()> {
    out.print(&call_once(request::Usage { target, days })?, |DailyUsage { usage }| match usage.as_slice() {
        [] => format!("No usage in the last {days} days."),
        usage => usage_table(usage),
    })
}

fn usage_table(usage: &[DayUsage]) -> String {
    let row = |DayUsage { agent, harness, day, totals }: DayUsage| {
        let [input, cached, output] = [totals.input, totals.cache_read, totals.output].map(|n| n.to_string());
        [day, agent, harness, input, cached, output, dollars(&totals).unwrap_or("unknown".into())]
    };
    let mut totals = Totals::default();
    usage.iter().for_each(|day| totals += day.totals);
    let mut sum = row(DayUsage { agent: "".into(), harness: "".into(), day: "total".into(), totals });
    if totals.cost.is_some() && usage.iter().any(|day| day.totals.cost.is_none()) {
        let [.., cost] = &mut sum;
        cost.push_str(" or more");
    }
    let heading = ["DAY", "NAME", "HARNESS", "INPUT", "CACHE READ", "OUTPUT", "COST"];
    let mut text = table(heading, usage.iter().cloned().map(row).chain([sum]));
    if totals.cost_estimated {
        text += "\n~ is estimated from the prices in a profile; see docs/leash.md.";
    }
    text
}

pub fn log(target: Option<String>, limit: u32, out: Out) -> Result<()> {
    out.print(&call_once(request::Log { target, limit })?, |LogEntries { log }| {
        let row = |entry: &LogEntry| {
            let time = local_time(entry.at, "%m-%d %H:%M:%S");
            [time, entry.agent.clone(), entry.by.clone(), entry.action.clone(), excerpt(&entry.detail, 100)]
        };
        table_or("Nothing is logged yet.", ["TIME", "AGENT", "BY", "ACTION", "DETAIL"], log.iter().map(row))
    })
}
