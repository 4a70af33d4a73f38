//! What one agent has edited, and the command that it was refused for another's sake.

use std::collections::{BTreeMap, BTreeSet};

use muxhive_core::edits::{Edits, Runs};
use muxhive_protocol::lists::some_of;
use muxhive_protocol::{AgentId, Millis, RefusedCommand};

/// How long a refused command can be allowed, and how long an allowed one can then be run.
const LASTS_MS: Millis = 30 * 60_000;

/// How many agents, and how many files of each, a description names.
const MAX_NAMED: usize = 8;

/// One thing that a command would destroy.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    /// The command would discard an agent's uncommitted edit.
    Edit {
        /// The name of the agent.
        owner: String,
        /// Whether the file is only known to have changed while that agent worked.
        is_doubtful: bool,
        /// The file's path from the top of its working tree, on one line.
        path: String,
    },
    /// The command would discard files of a working tree that is shared, and that git took too long to list.
    UnlistedEdits,
    /// The command would kill or stop the agent of this name.
    Agent(String),
    /// The command would kill or stop the multiplexer.
    Multiplexer,
}

/// Describes some harms, in the words that follow "it would".
pub(crate) fn describe(harms: &BTreeSet<Harm>) -> String {
    let mut files: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    let mut killed = Vec::new();
    let mut clauses = Vec::new();
    for harm in harms {
        match harm {
            Harm::Edit { owner, is_doubtful, path } => {
                let doubt = if *is_doubtful { "perhaps " } else { "" };
                files.entry(owner).or_default().push(format!("{doubt}{path}"));
            }
            Harm::UnlistedEdits => clauses
                .push("discard files that may be another agent's, which git took too long to list".into()),
            Harm::Agent(name) => killed.push(format!("the agent {name}")),
            Harm::Multiplexer => killed.insert(0, "the multiplexer".to_owned()),
        }
    }
    if !files.is_empty() {
        let owners = files
            .into_iter()
            .map(|(owner, files)| format!("the agent {owner} ({})", some_of(files, MAX_NAMED)));
        clauses.push(format!("destroy uncommitted edits of {}", some_of(owners, MAX_NAMED)));
    }
    if !killed.is_empty() {
        clauses.push(format!("kill {}", some_of(killed, MAX_NAMED)));
    }
    clauses.join(", and ")
}

/// The last command that an agent was refused.
pub(crate) struct Refused {
    /// What the floor shows of the refusal.
    pub shown: RefusedCommand,
    /// The whole command, and the folder that it was to run in.
    pub call: (String, Option<String>),
    /// What the command would have destroyed. Allowing it allows no more than this.
    pub harms: BTreeSet<Harm>,
    /// When the command was refused or, since then, allowed.
    pub at: Millis,
    /// The time and the harness of the hook that has used up the permission.
    pub used_by: Option<(Millis, String)>,
}

impl Refused {
    /// Whether the refusal can still be allowed, or the permission used.
    pub fn is_open(&self, now: Millis) -> bool {
        self.used_by.is_none() && now.abs_diff(self.at) < LASTS_MS
    }
}

/// One agent's edits, and how they meet those of others.
#[derive(Default)]
pub struct Footprint {
    /// The files that the agent has changed, and when it worked.
    pub edits: Edits,
    /// The agent's latest calls of tools that can change files.
    pub runs: Runs,
    /// The files that other agents have edited too, each as its absolute path, its path in its tree, and the other.
    pub(crate) shared: Vec<(String, String, AgentId)>,
    pub(crate) refused: Option<Refused>,
}

impl Footprint {
    /// Whether the agent is marked as editing a file that another edits too.
    pub fn shares_files(&self) -> bool {
        !self.shared.is_empty()
    }
}
