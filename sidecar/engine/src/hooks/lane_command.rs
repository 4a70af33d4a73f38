//! Following the process of a shell command that has a place in a lane, since it may outlast its call.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use muxhive_core::lanes::{Probe, TicketId};
use muxhive_hooks::gate::Gate;
use muxhive_os as os;
use muxhive_protocol::{AgentId, Call, Millis, ProcessKey};
use tokio::time::timeout;

use crate::blocking::blocking;
use crate::engine::Engine;
use crate::processes::ending::{lasting_commands, own_tree};

/// How often a command's process is looked for, and then checked.
const INTERVAL: Duration = Duration::from_millis(500);

/// How much the clock and a process's age may disagree.
const AGE_ERROR_MS: Millis = 100;

/// A shell command, as far as is needed to find its process.
#[derive(Clone)]
pub struct Command {
    agent: AgentId,
    /// The lanes' patterns that the call fits, and so its process's command line too.
    patterns: Vec<Gate>,
    /// Whether the script may leave a process behind, which then no longer descends from the agent.
    detaches: bool,
}

impl Command {
    /// Returns the command of a call that fits these `patterns`, unless no process can be told to be the call's.
    pub fn of(agent: AgentId, call: &Call, mut patterns: Vec<Gate>) -> Option<Self> {
        // Every process fits a bare `Bash`, also a language server that happens to start.
        patterns.retain(Gate::has_pattern);
        let is_command = call.tool == "Bash" && !patterns.is_empty();
        is_command.then(|| Self { agent, patterns, detaches: detaches(&call.summary) })
    }

    /// Tells the state of the command's process, until the call has left its lanes.
    pub async fn follow(self, engine: Arc<Engine>, ticket: TicketId) {
        while let Some(probe) = engine.query(|state, now| state.lanes().probe(ticket, now)) {
            let found = match probe.process.filter(|process| !os::has_ended(*process)) {
                None => self.find(&engine, probe).await.ok().flatten(),
                running => running,
            };
            if found != probe.process || found.is_none() && probe.is_decisive {
                engine.command(|change| change.apply_lane_probe(ticket, probe, found));
            }
            let call_ends = engine.until(|state, now| {
                let latest = state.lanes().probe(ticket, now);
                latest.is_none_or(|latest| latest.is_decisive && !probe.is_decisive).then_some(())
            });
            _ = timeout(INTERVAL, call_ends).await;
        }
    }

    /// Returns the oldest process that fits the command, has started since its call, and is no other call's.
    async fn find(&self, engine: &Engine, probe: Probe) -> Result<Option<ProcessKey>> {
        let began = Instant::now();
        let agent = engine.identity(self.agent)?;
        let mut roots = lasting_commands(&agent).await?;
        roots.push(agent.process);
        let mut candidates = own_tree(engine, &agent, roots).await?;
        let mut taken = engine.query(|state, _| state.lanes().processes());
        taken.retain(|process| Some(*process) != probe.process);
        let Self { patterns, detaches, .. } = self.clone();
        blocking(move || {
            if detaches {
                candidates.extend(orphans(agent.server));
            }
            candidates.sort_by_key(|process| (process.started, process.pid));
            let oldest = || probe.age_ms + began.elapsed().as_millis() as Millis + AGE_ERROR_MS;
            Ok(candidates.into_iter().find(|process| {
                os::age(*process).is_some_and(|age| age <= oldest())
                    && fits(&patterns, &os::arguments(process.pid))
                    && !os::ancestry(process.pid).any(|ancestor| taken.contains(&ancestor.key))
            }))
        })
        .await
    }
}

/// Returns the processes among which are those that have lost their parent in a pane of this multiplexer.
fn orphans(server: ProcessKey) -> Vec<ProcessKey> {
    let adopters = os::ancestry(server.pid).map(|process| process.parent).filter(|pid| *pid != 0);
    adopters.flat_map(os::children).filter_map(os::process).map(|process| process.key).collect()
}

/// Whether a script starts something in the background. Only then is a process that left the agent looked for,
/// since a build tool's own daemon fits a pattern too, and never ends.
fn detaches(script: &str) -> bool {
    let operators = ["&&", ">&", "<&", "&>", "|&"];
    operators.iter().fold(script.to_owned(), |text, operator| text.replace(operator, "")).contains('&')
}

/// Whether a process's command line fits one of the patterns.
fn fits(patterns: &[Gate], arguments: &[String]) -> bool {
    let summary = match arguments {
        // A program such as npm replaces its command line with one title.
        [title] => title.clone(),
        words => Vec::from_iter(words.iter().map(|word| os::shell::quoted(word))).join(" "),
    };
    let call = Call { tool: "Bash".into(), summary, ..Call::default() };
    patterns.iter().any(|pattern| pattern.matches_by_name(&call, None))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lane_knows_its_command_in_a_shell_by_a_path_and_under_a_title() {
        let patterns: Vec<Gate> =
            ["Bash(cargo test*)", "Bash(npm test*)"].map(|it| it.parse().unwrap()).into();
        let is_fit = |words: &[&str]| fits(&patterns, &Vec::from_iter(words.iter().map(|it| it.to_string())));
        assert!(is_fit(&["/bin/bash", "-c", "source x.sh && eval 'cargo build && cargo test' < /dev/null"]));
        assert!(is_fit(&["/home/dev/.cargo/bin/cargo", "test", "--all"]));
        assert!(is_fit(&["npm test"]));
        assert!(!is_fit(&["cargo", "build"]) && !is_fit(&["grep", "cargo test"]) && !is_fit(&[]));
    }

    #[test]
    fn only_a_lone_ampersand_sends_a_command_in_a_lane_to_the_background() {
        assert!(detaches("nohup cargo test >log 2>&1 &") && detaches("cargo test & sleep 1"));
        assert!(!detaches("cd api && cargo test 2>&1 | tail") && !detaches("cargo test &>log"));
    }
}
