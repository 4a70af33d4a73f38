//! The restraint and the gates on this hook's agent, from the leash file and the config.

use std::cell::LazyCell;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use muxhive_os::{self as os, paths};
use muxhive_protocol::{Event, Hook, LeashFile, ProcessKey, Restraint};

use super::panic_point;
use crate::gate::{Gate, ParsedCall};

/// How long a leash that was read counts as current. A hook that is answered at once reads it only once.
const MAX_AGE: Duration = Duration::from_millis(20);

/// Keeps one hook's leash, and matches its call again only if the gates have changed.
pub struct LeashCache<'a> {
    hook: &'a Hook,
    call: Option<ParsedCall<'a>>,
    leash: Leash,
    read_at: Option<Instant>,
}

impl<'a> LeashCache<'a> {
    /// Makes an empty cache. Gates are matched only for the hook that comes before a tool.
    pub fn new(hook: &'a Hook, is_before_tool: bool) -> Self {
        let call = match &hook.event {
            Event::ToolStart { call } | Event::Ask { call, .. } if is_before_tool => {
                Some(ParsedCall::in_hook(call, hook.cwd.as_deref()))
            }
            _ => None,
        };
        Self { hook, call, leash: Leash::default(), read_at: None }
    }

    /// Makes the next [`Self::current`] read the files again.
    pub fn expire(&mut self) {
        self.read_at = None;
    }

    /// Returns the leash, and reads it first unless it was read a moment ago.
    pub fn current(&mut self) -> &Leash {
        if self.read_at.is_some_and(|at| at.elapsed() < MAX_AGE) {
            return &self.leash;
        }
        self.read_at = Some(Instant::now());
        // The leash file may have only the start of a session id, which is all that Codex's title shows.
        let is_ours = |session: &str| self.hook.session.as_ref().is_some_and(|id| id.starts_with(session));
        let mut leash = Leash::read(&self.hook.harness, is_ours);
        leash.matched_gate = if leash.gates == self.leash.gates {
            self.leash.matched_gate.take()
        } else {
            self.first_match(&leash.gates)
        };
        self.leash = leash;
        &self.leash
    }

    fn first_match(&self, gates: &[String]) -> Option<String> {
        // A test can ask for a panic here, to simulate a bug in matching.
        panic_point("gate");
        let call = self.call.as_ref()?;
        gates.iter().find(|text| text.parse::<Gate>().is_ok_and(|gate| gate.refuses(call))).cloned()
    }
}

/// The restraint and the gates that bind one agent.
#[derive(Default)]
pub struct Leash {
    /// The strictest restraint on the agent or on any of its ancestors.
    pub restraint: Option<Restraint>,
    /// The first gate that the hook's call matches, as the file spells it. [`LeashCache`] sets it.
    pub matched_gate: Option<String>,
    gates: Vec<String>,
}

impl Leash {
    /// Reads the leash of this process's ancestors, and of each session that `is_ours` accepts.
    pub fn read(harness: &str, is_ours: impl Fn(&str) -> bool) -> Self {
        // A test can ask for a panic here, to simulate a bug in reading.
        panic_point("leash");
        let LeashFile { mut gates, agents } = leash_file();
        gates.extend(configured_gates().unwrap_or_default());
        let ancestors = LazyCell::new(|| {
            let all = os::ancestry(std::process::id()).map(|process| process.key);
            all.take_while(|key| !is_shared(harness, *key)).collect::<Vec<_>>()
        });
        let earlier_ids = LazyCell::new(|| moved_sessions(&ancestors));
        let mut restraints = Vec::new();
        for agent in agents {
            let matches_session = |session: String| {
                !session.is_empty() && (is_ours(&session) || earlier_ids.contains(&session))
            };
            if ancestors.contains(&agent.process) || agent.session.is_some_and(matches_session) {
                gates.extend(agent.gates);
                restraints.extend(agent.restraint);
            }
        }
        let restraint = restraints.into_iter().max_by_key(|restraint| match restraint {
            Restraint::Pause => 0,
            Restraint::Deny { .. } => 1,
            Restraint::Halt { .. } => 2,
        });
        let mut seen = std::collections::BTreeSet::new();
        gates.retain(|gate| seen.insert(gate.clone()));
        Self { restraint, matched_gate: None, gates }
    }

    /// Whether the agent has no restraint and no gate.
    pub fn is_empty(&self) -> bool {
        self.restraint.is_none() && self.gates.is_empty()
    }
}

/// Reads the leash file in /tmp or, as after a reboot, its copy in HOME. With neither, nobody is restrained.
fn leash_file() -> LeashFile {
    if let Some(file) = paths::run_dir_is_private().then(|| parse(&paths::leash_file())).flatten() {
        return file;
    }
    // A failed read is tried again, since the sidecar reuses a replaced copy's file for its next write.
    let parse_copy = |copy: &Path| parse(copy).or_else(|| parse(copy));
    if let Some(file) = parse_copy(&paths::leash_copy(paths::machine())) {
        return file;
    }
    // This machine may have had another name before the reboot.
    let copies = os::folder::list_with_extension(paths::leash_dir(), "json");
    let mut all = LeashFile::default();
    for file in copies.filter_map(|copy| parse_copy(&copy)) {
        all.gates.extend(file.gates);
        all.agents.extend(file.agents);
    }
    all
}

fn parse(path: &Path) -> Option<LeashFile> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// Reads the gates in the config, which bind before any sidecar has started.
fn configured_gates() -> Option<Vec<String>> {
    let text = os::text::read(&paths::config_file(), os::text::CONFIG_LIMIT_MIB).ok()?;
    // Parsing is skipped if no key can be `gates`, even one that is spelt with an escape.
    if !text.contains("gates") && !text.contains('\\') {
        return None;
    }
    let config = toml_edit::Document::parse(text).ok()?;
    let gates = config.get("gates")?.as_array()?.iter();
    Some(gates.filter_map(|gate| Some(gate.as_str()?.parse::<Gate>().ok()?.to_string())).collect())
}

/// Whether a process is a daemon that runs every agent's hooks, though it descends from only one of them.
fn is_shared(harness: &str, process: ProcessKey) -> bool {
    crate::harness::find(harness).is_some_and(|harness| harness.is_daemon(process))
        || crate::harness::services().any(|service| service.is_service(process))
}

/// Returns the earlier ids of the sessions that these processes took over for a background service.
fn moved_sessions(ancestors: &[ProcessKey]) -> Vec<String> {
    let job = |process: &ProcessKey| crate::harness::services().find_map(|service| service.job(*process));
    ancestors.iter().filter_map(job).filter_map(|job| job.earlier_session).collect()
}
