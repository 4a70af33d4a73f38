//! `harness check`: has the person show each kind of screen in their CLI, and reports how muxhive reads it.
//! It only reads the pane, and never types into it.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use muxhive_core::profile::{Profile, SHELL};
use muxhive_hooks::profiles;
use muxhive_protocol::{Agent, State, error, fail, request, require};
use serde::Serialize;

use super::steps::{Finding, Sample, Step, best_of_turn};
use crate::cli::out::{Out, sanitize};
use crate::cli::record::{self, Recorded};
use crate::client::call_once;

/// The time between two samples of a turn.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(200);

/// How many samples of a turn are kept. Past that, every second one is dropped.
const MAX_SAMPLES: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    /// The harness's id, as `harness list` shows it
    name: String,
    /// The agent to check, if several of this harness run
    #[arg(long, value_name = "TARGET")]
    target: Option<String>,
    /// The folder to save the screens in; by default, a dated one in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// The result of `harness check`, which is saved as `report.json` too.
#[derive(Serialize)]
struct Report {
    ok: bool,
    harness: String,
    muxhive: &'static str,
    folder: PathBuf,
    findings: Vec<Finding>,
    skipped: Vec<&'static str>,
}

/// What the person says once they have been asked to show something.
#[derive(PartialEq)]
enum Reply {
    Shown,
    Skip,
}

pub fn run(Args { name: id, target, out: folder }: Args, out: Out) -> Result<()> {
    require!(id != SHELL, Invalid, "a shell has no screen rules; `muxhive harness list` names the harnesses");
    let profile = profiles::load(&id)?;
    let replies = read_replies();
    let agent = find_agent(&id, target, &replies)?;
    let now = jiff::ZonedDateTime::now();
    let folder = folder.unwrap_or_else(|| format!("{id}-check-{}", now.strftime("%Y%m%d-%H%M%S")).into());
    let is_empty = muxhive_os::folder::list(&folder).next().is_none();
    require!(is_empty, Invalid, "{} is not empty; choose another folder with --out", folder.display());
    record::create_folder(&folder)?;
    say(&format!(
        "Checking {} in {}. Do each step there, and then press Enter here.",
        agent.name, agent.pane
    ));
    let walk = Walk { id: &id, profile: &profile, target: &agent.name, folder: &folder, replies: &replies };
    let mut findings = Vec::new();
    let mut skipped = Vec::new();
    for (index, step) in Step::ALL.into_iter().enumerate() {
        say(&format!("\n{}/{} {}", index + 1, Step::ALL.len(), step.instruction()));
        match walk.take(step)? {
            Some(found) => findings.extend(found),
            None => skipped.push(step.name()),
        }
    }
    require!(!findings.is_empty(), Invalid, "every step was skipped; press Enter after each one");
    let failed = findings.iter().filter(|finding| !finding.holds).count();
    let muxhive = env!("CARGO_PKG_VERSION");
    let report = Report { ok: failed == 0, harness: id, muxhive, folder, findings, skipped };
    record::save(&report.folder.join("report.json"), &serde_json::to_string_pretty(&report)?)?;
    say("\nOnly secrets of a known shape are masked; read the screens before you share them.\n");
    let outcome = if report.ok { Ok(()) } else { Err(anyhow!("checks that failed: {failed}")) };
    out.print_with_outcome(&report, describe, outcome)
}

fn describe(Report { ok, harness, folder, findings, skipped, .. }: &Report) -> String {
    let mut text = String::new();
    for Finding { check, holds, found, fix } in findings {
        text += &format!("{}  {check}: {found}\n", if *holds { "ok  " } else { "FAIL" });
        text.extend(fix.iter().map(|fix| format!("      fix: {fix}\n")));
    }
    text.extend(skipped.iter().map(|step| format!("skip  {step}\n")));
    text += &format!("\nThe screens are in {}.", folder.display());
    if !ok {
        let file = profiles::own_file(harness);
        text += &format!("\nYour own rules go in {}; docs/screen-rules.md gives the format.", file.display());
    }
    text
}

/// Returns the agent to check. If none of the harness runs, it asks the person to start one.
fn find_agent(id: &str, target: Option<String>, replies: &Receiver<Reply>) -> Result<Agent> {
    let running = || -> Result<Vec<Agent>> {
        let agents = call_once(request::Status { target: target.clone() })?.agents.into_iter();
        Ok(agents
            .filter(|agent| agent.host.is_none() && agent.harness == id && agent.state != State::Gone)
            .collect())
    };
    let mut agents = running()?;
    if agents.is_empty() && target.is_none() {
        say(&format!("No {id} is on the floor. Start one in another pane, and then press Enter here."));
        wait_for(replies);
        agents = running()?;
    }
    let adopt = |pane: &str| format!("`muxhive adopt {pane} --harness {id}`");
    if agents.len() > 1 {
        let names = Vec::from_iter(agents.iter().map(|agent| agent.name.as_str())).join(", ");
        fail!(Invalid, "several agents run {id}; choose one with --target: {names}");
    }
    let missing = || match &target {
        Some(target) => error!(NotFound, "{target} does not run {id}; if it does, run {}", adopt(target)),
        None => error!(
            NotFound,
            "no {id} is on the floor; run `muxhive up` in its multiplexer, and if it is still missing, \
             fix `process.program` in its profile or run {}",
            adopt("PANE")
        ),
    };
    Ok(agents.pop().ok_or_else(missing)?)
}

/// One walk through the steps.
struct Walk<'a> {
    id: &'a str,
    profile: &'a Profile,
    target: &'a str,
    folder: &'a Path,
    replies: &'a Receiver<Reply>,
}

impl Walk<'_> {
    /// Waits for the person to show a step, saves its screen, and judges it. Returns `None` if they skip it.
    fn take(&self, step: Step) -> Result<Option<Vec<Finding>>> {
        let began = Instant::now();
        let mut samples = Vec::new();
        let reply = if step.is_watched() { self.watch(began, &mut samples)? } else { wait_for(self.replies) };
        if reply == Reply::Skip {
            return Ok(None);
        }
        samples.push(self.sample(began)?);
        let (best, recorded) = &samples[best_of_turn(samples.iter().map(|(sample, _)| sample))];
        let (last, last_recorded) = &samples[samples.len() - 1];
        recorded.save_screen(self.folder, step.name())?.finish(&recorded.0.events)?;
        if step.is_watched() {
            let stem = format!("{}-end", step.name());
            last_recorded.save_screen(self.folder, &stem)?.finish(&last_recorded.0.events)?;
        }
        Ok(Some(step.judge(self.profile, self.id, best, last)))
    }

    /// Samples the pane until the person replies, and keeps each sample that differs from the one before.
    fn watch(&self, began: Instant, samples: &mut Vec<(Sample, Recorded)>) -> Result<Reply> {
        prompt();
        loop {
            let next = self.sample(began)?;
            let differs = |(last, _): &(Sample, Recorded)| {
                last.reading != next.0.reading
                    || last.explanation.agent.state != next.0.explanation.agent.state
            };
            if samples.last().is_none_or(differs) {
                samples.push(next);
            }
            if samples.len() > MAX_SAMPLES {
                let best = best_of_turn(samples.iter().map(|(sample, _)| sample));
                let kept = samples.drain(..).enumerate().filter(|(index, _)| index % 2 == best % 2);
                *samples = kept.map(|(_, sample)| sample).collect();
            }
            match self.replies.recv_timeout(SAMPLE_INTERVAL) {
                Ok(reply) => return Ok(reply),
                Err(RecvTimeoutError::Disconnected) => return Ok(Reply::Skip),
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
    }

    fn sample(&self, began: Instant) -> Result<(Sample, Recorded)> {
        let recorded = Recorded::take(self.target)?;
        let reading = self.profile.screen.read(&recorded.0.capture);
        Ok((
            Sample { explanation: recorded.0.explanation.clone(), reading, elapsed: began.elapsed() },
            recorded,
        ))
    }
}

/// Reads the person's replies on a thread, so that a turn can be watched meanwhile.
fn read_replies() -> Receiver<Reply> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let reply = |line: String| match line.trim().to_lowercase().as_str() {
            "s" | "skip" => Reply::Skip,
            _ => Reply::Shown,
        };
        io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(reply(line)))
    });
    receiver
}

/// Waits for the person's next reply. Once stdin has ended, every step is skipped.
fn wait_for(replies: &Receiver<Reply>) -> Reply {
    prompt();
    replies.recv().unwrap_or(Reply::Skip)
}

fn prompt() {
    if io::stdin().is_terminal() {
        eprint!("    Enter when done, or s to skip: ");
    }
}

fn say(text: &str) {
    eprintln!("{}", sanitize(text));
}
