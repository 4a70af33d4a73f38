//! Keeping agents from harming each other: whose edits are whose, refusing a command, and allowing it once.

use std::collections::{BTreeMap, BTreeSet};

use muxhive_core::edits::{Claim, MAX_FILES};
use muxhive_core::secrets;
use muxhive_protocol::{
    AgentId, Event, Hook, MUXHIVE, Millis, OPERATOR, RefusedCommand, SharedFile, State, error, require,
};

use crate::model::trampling::{Refused, describe};
use crate::{AgentChange, AgentEntry, Cause, Change, Effect, FloorState, Harm, Result};

/// How many characters of a refused command the floor shows.
const MAX_COMMAND_CHARS: usize = 500;

/// How many shared files the floor is given for one agent.
const MAX_SHARED: usize = 20;

/// How far apart the two hooks for one tool call may start, in a CLI that also runs another's hooks.
const COPY_WINDOW_MS: Millis = 10_000;

/// What an agent is told once its refused command has been allowed.
const ALLOWED: &str = "The command that muxhive last refused you is now allowed, once. If it is still needed, run it again unchanged.";

/// A file with uncommitted changes, and the agents that have a share in them.
#[derive(Clone, Debug)]
pub struct OwnedFile {
    /// The file's absolute path.
    pub path: String,
    /// The file's path from the top of its working tree, on one line.
    pub shown: String,
    /// Each agent's claim on the file.
    pub owners: BTreeMap<AgentId, Claim>,
}

/// What one look at a working tree has found.
#[derive(Clone, Debug, Default)]
pub struct TreeScan {
    /// When the look began.
    pub began: Millis,
    /// The agents that work in the tree, or have edited its files.
    pub agents: Vec<AgentId>,
    /// The files whose changes are some agent's.
    pub files: Vec<OwnedFile>,
    /// The absolute paths of the files that an agent had a claim on, and that have no uncommitted change.
    pub clean: BTreeSet<String>,
}

/// Identifies the notice of an agent's refused command.
fn notice_cause(id: AgentId) -> Cause {
    Cause::External("trampling", id.0)
}

impl AgentEntry {
    /// Returns the command that the agent was refused, for as long as it can be allowed or run.
    pub(crate) fn refused_command(&self, now: Millis) -> Option<RefusedCommand> {
        let refused = self.footprint.refused.as_ref()?;
        (refused.is_open(now) && !self.has_ended()).then(|| refused.shown.clone())
    }
}

impl FloorState {
    /// Returns the agents on this machine whose edits and processes are protected.
    pub fn protected(&self) -> impl Iterator<Item = &AgentEntry> {
        self.running().filter(|entry| entry.is_local() && !entry.is_shell())
    }

    /// Returns the files that an agent edits together with another that still runs.
    pub(crate) fn shared_files(&self, entry: &AgentEntry) -> Vec<SharedFile> {
        let with_name = |(_, path, other): &(String, String, AgentId)| {
            let other = self.get(*other).ok().filter(|other| !other.has_ended() && !entry.has_ended())?;
            Some(SharedFile { path: path.clone(), with: other.identity.name.clone() })
        };
        entry.footprint.shared.iter().filter_map(with_name).collect()
    }
}

impl Change<'_> {
    /// Notes when an agent works, so that a file that changes meanwhile can be put down to it.
    pub(crate) fn track_work(&mut self, id: AgentId) -> Result<()> {
        let now = self.now;
        let entry = self.entry_mut(id)?;
        let is_working = match entry.agent.light.state() {
            State::Gone => Some(false),
            State::Working => Some(true),
            state if state.at_rest() => Some(entry.background() > 0),
            _ => None,
        };
        let has_background = entry.background() > 0;
        entry.footprint.runs.observe(entry.agent.light.state(), has_background, now);
        entry.footprint.edits.observe(is_working, now);
        Ok(())
    }

    /// Notes what a hook says of a tool that can change files.
    pub(crate) fn track_tool(&mut self, id: AgentId, hook: &Hook) -> Result<()> {
        let footprint = &mut self.entry_mut(id)?.footprint;
        if footprint.runs.hook(hook, &mut footprint.edits) {
            self.effects.push(Effect::Publish(crate::Event::MayHaveEdited(id)));
        }
        Ok(())
    }

    /// Brings the claims on a working tree's files up to date, and marks the agents that have edited the same one.
    pub fn apply_tree_scan(&mut self, scan: &TreeScan) {
        let dirty = BTreeSet::from_iter(scan.files.iter().map(|file| &file.path));
        for &id in &scan.agents {
            let Ok(entry) = self.entry_mut(id) else { continue };
            let footprint = &mut entry.footprint;
            scan.clean.iter().for_each(|path| footprint.edits.release(path, scan.began));
            footprint.shared.retain(|(path, ..)| !scan.clean.contains(path) && !dirty.contains(path));
            let claims = scan.files.iter().filter_map(|file| Some((file, *file.owners.get(&id)?)));
            for (file, claim) in claims.take(MAX_FILES) {
                footprint.edits.claim(&file.path, claim);
                let others =
                    file.owners.iter().filter(|(other, it)| **other != id && it.is_sure && claim.is_sure);
                footprint
                    .shared
                    .extend(others.map(|(other, _)| (file.path.clone(), file.shown.clone(), *other)));
            }
            footprint.shared.truncate(MAX_SHARED);
        }
    }

    /// Takes the marks of shared files off the agents whose counterpart has ended, or with `all` off every agent.
    pub fn prune_shared_files(&mut self, all: bool) {
        let live = BTreeSet::from_iter(self.protected().map(AgentEntry::id).filter(|_| !all));
        for id in self.ids(|entry| entry.footprint.shares_files()) {
            if let Ok(entry) = self.entry_mut(id) {
                entry.footprint.shared.retain(|(.., other)| live.contains(other) && live.contains(&id));
            }
        }
    }

    /// Decides on a hook's command, given what it would destroy. If it is refused, returns what the model is told.
    pub fn judge_command(&mut self, id: AgentId, hook: &Hook, harms: BTreeSet<Harm>) -> Option<String> {
        let (Event::ToolStart { call: tool } | Event::Ask { call: tool, .. }) = &hook.event else {
            return None;
        };
        let now = self.now;
        let call = (tool.summary.clone(), hook.cwd.clone());
        let footprint = &mut self.entry_mut(id).ok()?.footprint;
        if let Some(earlier) = footprint.refused.as_mut().filter(|earlier| earlier.call == call) {
            // One call is judged again after it has waited for something else, and for each harness's hook.
            let is_same_call = earlier.used_by.as_ref().is_some_and(|(at, harness)| {
                *at == hook.at || *harness != hook.harness && at.abs_diff(hook.at) < COPY_WINDOW_MS
            });
            let is_allowed = earlier.shown.allowed && (earlier.is_open(now) || is_same_call);
            if harms.is_empty() || is_allowed && harms.is_subset(&earlier.harms) {
                earlier.used_by.get_or_insert((hook.at, hook.harness.clone()));
                self.withdraw_notices(notice_cause(id));
                return None;
            }
        }
        if harms.is_empty() {
            return None;
        }
        footprint.runs.end(tool, now);
        let is_repeated = footprint.refused.as_ref().is_some_and(|earlier| {
            earlier.is_open(now) && !earlier.shown.allowed && earlier.call == call && earlier.harms == harms
        });
        let harm = describe(&harms);
        let advice = match harms.first() {
            Some(Harm::Edit { .. } | Harm::UnlistedEdits) => "Name only your own files in the command",
            _ => "Kill only processes that you started, by their ids",
        };
        let reason = format!(
            "muxhive refused this command, and none of it ran: it would {harm}. {advice}, and do not reach the \
             same effect another way. If the command is needed as it is, ask the operator to allow it once."
        );
        if !is_repeated {
            let line = self.log(id, MUXHIVE, "protect", &format!("its command would {harm}"));
            self.withdraw_notices(notice_cause(id));
            self.notify_while(
                notice_cause(id),
                self.name_of(id),
                format!("was refused a command that would {harm}"),
            );
            let command = secrets::mask_and_cut(&call.0, MAX_COMMAND_CHARS);
            let shown = RefusedCommand { id: line, command, harm, allowed: false };
            self.entry_mut(id).ok()?.footprint.refused =
                Some(Refused { shown, call, harms, at: now, used_by: None });
        }
        Some(reason)
    }

    /// Lets an agent run its refused command once, and tells it so. `refusal` is the one that the person has seen.
    pub fn allow_once(&mut self, id: AgentId, refusal: Option<i64>) -> Result<()> {
        let now = self.now;
        let entry = self.get(id)?;
        let name = &entry.identity.name;
        let none =
            || error!(NotFound, "{name} has no refused command to allow; have it run the command again");
        let shown = entry.refused_command(now).ok_or_else(none)?;
        let is_seen = refusal.is_none_or(|seen| seen == shown.id);
        require!(is_seen, Refused, "{name} has been refused another command since; look at that one first");
        if shown.allowed {
            return Ok(());
        }
        if self.hooks_carry_notes(entry) {
            self.agent(id)?.steer(ALLOWED.to_owned())?;
        } else {
            self.queue_message(id, OPERATOR, ALLOWED.to_owned(), /* command */ false)?;
        }
        if let Some(refused) = &mut self.entry_mut(id)?.footprint.refused {
            refused.shown.allowed = true;
            refused.at = now;
        }
        self.withdraw_notices(notice_cause(id));
        self.log(id, OPERATOR, "allow", &shown.command);
        Ok(())
    }
}

impl AgentChange<'_> {
    /// Notes that the hook before a tool is held, or has been let go. Until then the tool changes no file.
    pub fn set_tool_held(&mut self, hook: &Hook, is_held: bool) {
        if let Event::ToolStart { call } = &hook.event {
            self.entry.footprint.runs.set_held(call, is_held, self.now);
        }
    }

    /// Notes a time in which the agent may have worked while no sidecar ran.
    pub fn add_unwatched_time(&mut self, from: Millis, to: Millis) {
        self.entry.footprint.edits.add_unwatched(from, to);
    }
}
