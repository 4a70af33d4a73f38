//! `explain`: why a light shows what it shows, for a running agent or for a saved screen.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use muxhive_core::screen::Capture;
use muxhive_floor::short_duration;
use muxhive_hooks::profiles;
use muxhive_protocol::{Error, Explanation, SourceVerdict, error, request, require};
use serde_json::json;

use super::out::{Out, table};
use super::{send, status};
use crate::client::call_once;

/// The size limit of a saved screen, in bytes.
const MAX_CAPTURE: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[arg(required_unless_present = "screen", conflicts_with = "screen")]
    target: Option<String>,
    /// Read a screen that `record` saved, in place of an agent; no sidecar is needed
    #[arg(long, value_name = "FILE", requires_all = ["harness", "cols", "rows"])]
    screen: Option<PathBuf>,
    /// The harness whose rules read the saved screen
    #[arg(long, value_name = "HARNESS", requires = "screen")]
    harness: Option<String>,
    /// The saved screen's width
    #[arg(long, value_name = "N", requires = "screen", value_parser = clap::value_parser!(u16).range(1..))]
    cols: Option<u16>,
    /// The saved screen's height
    #[arg(long, value_name = "N", requires = "screen", value_parser = clap::value_parser!(u16).range(1..))]
    rows: Option<u16>,
    /// The saved screen's title
    #[arg(long, value_name = "TEXT", requires = "screen", allow_hyphen_values = true)]
    title: Option<String>,
    /// The cursor's column and row, from 0
    #[arg(long, value_name = "X,Y", requires = "screen", value_parser = parse_position)]
    cursor: Option<(u16, u16)>,
    /// The cursor was hidden
    #[arg(long, requires = "screen")]
    cursor_hidden: bool,
}

fn parse_position(text: &str) -> Result<(u16, u16), Error> {
    let numbers = text.split_once(',').and_then(|(x, y)| x.trim().parse().ok().zip(y.trim().parse().ok()));
    numbers.ok_or_else(|| error!(Invalid, "give a column and a row, such as 2,27"))
}

pub fn run(args: Args, out: Out) -> Result<()> {
    if let Some(file) = &args.screen {
        return explain_saved(file, &args, out);
    }
    out.print(&call_once(request::Explain { target: args.target.unwrap_or_default() })?, describe)
}

fn describe(Explanation { agent, sources, input, rule, .. }: &Explanation) -> String {
    let row = |source: &SourceVerdict| {
        let SourceVerdict { source: name, state, detail, age_ms, won, why } = source.clone();
        let verdict = if won { format!("wins: {why}") } else { why };
        [name.to_string(), state.to_string(), short_duration(age_ms), detail, verdict]
    };
    let mut text = format!(
        "{} ({} in {}) is {}, for {}\n\n{}\nInput: {input}{}\n",
        agent.name,
        agent.harness,
        agent.pane,
        status::state(agent),
        short_duration(agent.state_ms),
        table(["SOURCE", "SAYS", "AGE", "DETAIL", "WHY"], sources.iter().map(row)),
        rule.as_ref().map_or(String::new(), |rule| format!(", by the rule {rule}")),
    );
    text.extend(agent.hold.map(|hold| format!("The first message waits: {}\n", send::describe_hold(hold))));
    text.extend(agent.degraded.iter().map(|mark| format!("Marked \"{}\": {}\n", mark.label(), mark.fix())));
    text
}

/// Names the screen rule that a reading comes from.
pub fn cite(rule: Option<&String>) -> String {
    rule.map_or("as no rule matches".into(), |rule| format!("by the rule {rule}"))
}

fn explain_saved(file: &Path, args: &Args, out: Out) -> Result<()> {
    let profile = profiles::load(args.harness.as_deref().unwrap_or_default())?;
    let source = if file == "-" { Path::new("/dev/stdin") } else { file };
    let name = file.display();
    let mut bytes = Vec::new();
    let read = File::open(source).and_then(|file| file.take(MAX_CAPTURE + 1).read_to_end(&mut bytes));
    read.map_err(|error| error!(Invalid, "cannot read {name}: {error}"))?;
    require!(bytes.len() as u64 <= MAX_CAPTURE, Limit, "{name} is over 16 MiB, so it is no screen");
    let reading = profile.screen.read(&Capture {
        ansi: String::from_utf8_lossy(&bytes).into_owned(),
        cols: args.cols.unwrap_or_default(),
        rows: args.rows.unwrap_or_default(),
        title: args.title.clone().unwrap_or_default(),
        cursor: args.cursor,
        cursor_visible: !args.cursor_hidden,
    });
    let rule = reading.rule_match().map(|matched| &matched.rule).or(reading.input_rule.as_ref());
    let state = reading.state();
    let safe = reading.safe_to_type();
    let input = reading.input.word();
    let detail = reading.rule_match().and_then(|matched| matched.detail.as_ref());
    let explained = json!({
        "state": state, "safe_to_type": safe, "rule": rule, "detail": detail,
        "input": input, "input_rule": reading.input_rule,
    });
    let [state_by, input_by] = [rule, reading.input_rule.as_ref()].map(cite);
    let safe = if safe { "yes" } else { "no" };
    let text = format!("State: {state}, {state_by}\nInput: {input}, {input_by}\nSafe to type: {safe}");
    out.print(&explained, |_| text)
}
