//! Which agent has made an uncommitted change to a file.
//!
//! An edit tool names its file. A shell command does not, so a file's change is put down to whoever was running a
//! tool at the time that the file system gives for it.

use std::cell::LazyCell;
use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use muxhive_protocol::{AgentId, Call, Event, Hook, Millis, State, Station};
use serde::{Deserialize, Serialize};

/// How many files are remembered for one agent. Beyond that, the longest unchanged are known only by their times.
pub const MAX_FILES: usize = 500;

/// How many turns are remembered for one agent. Beyond that, the two oldest become one.
const MAX_TURNS: usize = 32;

/// How many tool calls are remembered for one agent.
const MAX_RUNS: usize = 32;

/// How many bytes of a tool call's command or paths are remembered.
const MAX_SUMMARY: usize = 512;

/// How far the clock that stamps files may lag behind the one that stamps hooks.
const FILE_CLOCK_LAG_MS: Millis = 20;

/// How long before the light shows it a dialog may have been answered, and its tool have begun.
const ANSWER_LAG_MS: Millis = 2000;

/// A stretch of time, which has no end while it lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Span(Millis, Option<Millis>);

impl Span {
    fn covers(self, at: Millis) -> bool {
        self.0 <= at + FILE_CLOCK_LAG_MS && self.1.is_none_or(|end| at <= end)
    }
}

/// An agent's share in a file's uncommitted changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    /// When the agent last changed the file.
    pub at: Millis,
    /// Whether the change is known to be the agent's, and not only to have happened while it worked.
    pub is_sure: bool,
    /// A hash of the file as it was last seen with the agent's edit in it.
    pub digest: Option<u64>,
}

/// The contents of [`Edits`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    /// When the agent's process was first watched.
    watched_since: Option<Millis>,
    turns: Vec<Span>,
    files: BTreeMap<String, Claim>,
    /// The claims on files that have become clean, which `git stash pop` may bring back.
    #[serde(skip)]
    released: BTreeMap<String, Claim>,
}

/// The files that an agent has changed, by their absolute paths, and the times at which it worked.
///
/// It is stored with the agent, whose row is copied and compared at every event. So copies share their contents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Record", into = "Record")]
pub struct Edits(Arc<Record>);

impl From<Record> for Edits {
    fn from(record: Record) -> Self {
        Self(Arc::new(record))
    }
}

impl From<Edits> for Record {
    fn from(edits: Edits) -> Self {
        Arc::unwrap_or_clone(edits.0)
    }
}

impl Edits {
    /// Returns the files that the agent has a claim on.
    pub fn files(&self) -> &BTreeMap<String, Claim> {
        &self.0.files
    }

    /// Returns the latest time at which the agent is known to have been watched.
    pub fn last_watched(&self) -> Option<Millis> {
        self.0.turns.last().map(|turn| turn.1.unwrap_or(turn.0)).max(self.0.watched_since)
    }

    fn is_in_turn(&self) -> bool {
        self.0.turns.last().is_some_and(|turn| turn.1.is_none())
    }

    /// Notes that the agent is watched, and whether it works. With `None`, that is not known.
    pub fn observe(&mut self, is_working: Option<bool>, now: Millis) {
        if self.0.watched_since.is_none() {
            Arc::make_mut(&mut self.0).watched_since = Some(now);
        }
        match (is_working, self.is_in_turn()) {
            (Some(true), false) => self.add_turn(Span(now, None)),
            (Some(false), true) => {
                if let Some(turn) = Arc::make_mut(&mut self.0).turns.last_mut() {
                    turn.1 = Some(now);
                }
            }
            _ => {}
        }
    }

    /// Notes a time in which the agent may have worked while no sidecar ran.
    pub fn add_unwatched(&mut self, from: Millis, to: Millis) {
        if from < to && !self.is_in_turn() {
            self.add_turn(Span(from, Some(to)));
        }
    }

    fn add_turn(&mut self, turn: Span) {
        let turns = &mut Arc::make_mut(&mut self.0).turns;
        turns.push(turn);
        while turns.len() > MAX_TURNS {
            let oldest = turns.remove(0);
            turns[0].0 = turns[0].0.min(oldest.0);
        }
    }

    /// Adds a claim on a file to any earlier one.
    pub fn claim(&mut self, path: &str, claim: Claim) {
        let earlier = self.0.files.get(path).copied();
        let joined = earlier.map_or(claim, |it| Claim {
            at: it.at.max(claim.at),
            is_sure: it.is_sure || claim.is_sure,
            ..claim
        });
        if earlier != Some(joined) {
            insert_bounded(&mut Arc::make_mut(&mut self.0).files, path, joined);
        }
    }

    /// Drops the claim on a file that had no uncommitted change at the time `clean_at`, unless the claim is newer.
    pub fn release(&mut self, path: &str, clean_at: Millis) {
        if let Some(claim) = self.0.files.get(path).copied().filter(|claim| claim.at < clean_at) {
            let record = Arc::make_mut(&mut self.0);
            record.files.remove(path);
            insert_bounded(&mut record.released, path, claim);
        }
    }

    /// Takes over the edits of the agent that this one continues.
    pub fn inherit(&mut self, mut ended: Self, now: Millis) {
        ended.observe(Some(false), now);
        ended.0.files.iter().for_each(|(path, claim)| self.claim(path, *claim));
        let own_turns = std::mem::replace(&mut Arc::make_mut(&mut self.0).turns, ended.0.turns.clone());
        own_turns.into_iter().for_each(|turn| self.add_turn(turn));
    }
}

fn insert_bounded(files: &mut BTreeMap<String, Claim>, path: &str, claim: Claim) {
    files.insert(path.to_owned(), claim);
    if files.len() > MAX_FILES
        && let Some(oldest) = files.iter().min_by_key(|(_, claim)| claim.at).map(|(path, _)| path.clone())
    {
        files.remove(&oldest);
    }
}

/// What keeps a tool from running although its hook has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Wait {
    /// The hook is held, as by a pause or a lane.
    Hook,
    /// The person has yet to answer the tool's permission dialog.
    Dialog,
}

/// One call of a tool that can change files.
#[derive(Clone, Debug)]
pub struct Run {
    /// The tool, with the start of its command or paths.
    pub call: Arc<Call>,
    span: Span,
    wait: Option<Wait>,
}

impl Run {
    /// Ends any wait, after which the tool has begun no sooner than `at`.
    fn begin(&mut self, at: Millis) {
        if self.wait.take().is_some() {
            self.span.0 = self.span.0.max(at);
        }
    }
}

/// An agent's latest calls of tools that can change files. They are not stored, since that would slow every hook.
#[derive(Clone, Debug, Default)]
pub struct Runs {
    /// The folder that the latest such call ran in.
    pub folder: Option<String>,
    latest: VecDeque<Run>,
    /// The latest times in which the agent had work in the background, which no hook brackets.
    background: VecDeque<Span>,
}

impl Runs {
    /// Takes in a hook, and returns whether it ends a call that may have changed files.
    pub fn hook(&mut self, hook: &Hook, edits: &mut Edits) -> bool {
        match &hook.event {
            Event::ToolStart { call } if can_write(call) => {
                self.folder.clone_from(&hook.cwd);
                if self.latest.len() == MAX_RUNS {
                    self.latest.pop_front();
                }
                let summary = call.summary[..call.summary.floor_char_boundary(MAX_SUMMARY)].to_owned();
                let Call { id, tool, digest, .. } = call;
                let call = Call {
                    id: id.clone(),
                    tool: tool.clone(),
                    digest: digest.clone(),
                    summary,
                    ..Call::default()
                };
                self.latest.push_back(Run { call: Arc::new(call), span: Span(hook.at, None), wait: None });
                false
            }
            // A request has an id of its own, and in some harnesses does not say which call it is for.
            Event::Ask { call, question: false } => {
                let is_asked = |run: &&mut Run| call.tool.is_empty() || run.call.digest == call.digest;
                if let Some(run) = self.latest.iter_mut().filter(|run| run.span.1.is_none()).rfind(is_asked) {
                    run.wait = Some(Wait::Dialog);
                }
                false
            }
            Event::ToolEnd { call, failed } if can_write(call) => {
                self.end(call, hook.at);
                if is_edit_tool(call) && !failed {
                    let folder = Path::new(hook.cwd.as_deref().unwrap_or_default());
                    for file in call.summary.lines().take(MAX_FILES) {
                        let path = PathBuf::from_iter(folder.join(file).components());
                        edits.claim(
                            &path.to_string_lossy(),
                            Claim { at: hook.at, is_sure: true, digest: None },
                        );
                    }
                }
                true
            }
            _ => false,
        }
    }

    fn open_run(&mut self, call: &Call) -> Option<&mut Run> {
        let is_same = |other: &Call| match (&other.id, &call.id) {
            (Some(one), Some(other)) => one == other,
            _ => other.tool == call.tool && (other.digest == call.digest || call.digest.is_none()),
        };
        self.latest.iter_mut().rfind(|run| run.span.1.is_none() && is_same(&run.call))
    }

    /// Ends the running call that a hook describes, if there is one.
    pub fn end(&mut self, call: &Call, at: Millis) {
        if let Some(run) = self.open_run(call) {
            run.begin(at.saturating_sub(ANSWER_LAG_MS));
            run.span.1 = Some(at);
        }
    }

    /// Notes that a call's hook is held, or that it has been let go.
    pub fn set_held(&mut self, call: &Call, is_held: bool, now: Millis) {
        match self.open_run(call) {
            Some(run) if is_held => run.wait = Some(Wait::Hook),
            Some(run) => run.begin(now),
            None => {}
        }
    }

    /// Takes in the agent's light, and whether it has work in the background.
    pub fn observe(&mut self, state: State, has_background: bool, now: Millis) {
        for run in self.latest.iter_mut().filter(|run| run.span.1.is_none()) {
            if state.at_rest() {
                // No hook reports the end of a call that was interrupted or refused.
                run.span.1 = Some(now);
            } else if state != State::NeedsYou && run.wait == Some(Wait::Dialog) {
                run.begin(now.saturating_sub(ANSWER_LAG_MS));
            }
        }
        match self.background.back_mut().filter(|span| span.1.is_none()) {
            Some(span) if !has_background => span.1 = Some(now),
            None if has_background => self.background.push_back(Span(now, None)),
            _ => {}
        }
        if self.background.len() > MAX_RUNS {
            self.background.pop_front();
        }
    }
}

fn is_edit_tool(call: &Call) -> bool {
    matches!(call.tool.as_str(), "Write" | "Edit")
}

fn can_write(call: &Call) -> bool {
    is_edit_tool(call) || call.tool == "Bash" || call.station == Station::Mcp
}

/// What is known of one agent's work, at the moment at which a working tree is looked at.
#[derive(Clone, Debug, Default)]
pub struct Worker {
    /// The agent's id.
    pub id: AgentId,
    /// The agent's claims and turns.
    pub edits: Edits,
    /// The agent's latest tool calls.
    pub runs: Runs,
    /// Whether the agent has no hooks, so that it may be running a tool at any time of a turn.
    pub hides_tools: bool,
    /// When the agent's process started, if the agent works in the tree. Any other has only the files that it named.
    pub in_tree_since: Option<Millis>,
}

impl Worker {
    fn runs_at(&self, at: Millis) -> impl Iterator<Item = &Run> {
        self.runs.latest.iter().filter(move |run| run.wait.is_none() && run.span.covers(at))
    }

    fn may_have_worked_at(&self, at: Millis) -> bool {
        let record = &self.edits.0;
        self.in_tree_since.is_some_and(|started| Span(started, record.watched_since).covers(at))
            || record.turns.iter().any(|turn| turn.covers(at))
    }
}

/// A file with an uncommitted change.
#[derive(Clone, Copy, Debug)]
pub struct ChangedFile<'a> {
    /// The file's absolute path.
    pub path: &'a str,
    /// When the file last changed. For a deleted file, this is when its folder did.
    pub at: Millis,
    /// Whether the file has been deleted.
    pub is_deleted: bool,
}

/// Returns every agent that has a share in a file's changes. `digest` hashes the file, if it can, and `writes` says
/// whether a call's text shows that it changes the file.
pub fn owners(
    workers: &[Worker],
    file: ChangedFile,
    digest: impl Fn() -> Option<u64>,
    writes: impl Fn(&Worker, &Call) -> bool,
) -> BTreeMap<AgentId, Claim> {
    let digest = LazyCell::new(digest);
    let claimed = workers.iter().filter_map(|it| Some((it.id, *it.edits.files().get(file.path)?)));
    let mut owners = BTreeMap::from_iter(claimed);
    if !owners.values().any(|claim| file.is_deleted || claim.at >= file.at) {
        // A file that is written back as it was, as by `git stash pop`, has the owners that it had.
        let unchanged = |worker: &Worker| {
            let Record { files, released, .. } = &*worker.edits.0;
            let claim = files.get(file.path).or(released.get(file.path))?;
            (claim.digest? == (*digest)?).then_some((worker.id, claim.is_sure))
        };
        let mut latest = Vec::from_iter(workers.iter().filter_map(unchanged));
        if latest.is_empty() {
            let (authors, is_sure) = authors(workers, file, writes);
            latest.extend(authors.iter().map(|author| (author.id, is_sure)));
        }
        for (id, is_sure) in latest {
            let was_sure = owners.get(&id).is_some_and(|claim| claim.is_sure);
            owners.insert(id, Claim { at: file.at, is_sure: is_sure || was_sure, digest: None });
        }
    }
    if owners.values().any(|claim| claim.digest.is_none()) {
        owners.values_mut().for_each(|claim| claim.digest = *digest);
    }
    owners
}

/// Returns who may have made a file's latest change, by the best evidence that there is, and whether that is sure.
fn authors<'a>(
    workers: &'a [Worker],
    file: ChangedFile,
    writes: impl Fn(&Worker, &Call) -> bool,
) -> (Vec<&'a Worker>, bool) {
    let in_tree = || workers.iter().filter(|worker| worker.in_tree_since.is_some());
    let is_writer = |worker: &&Worker| worker.runs_at(file.at).any(|run| writes(worker, &run.call));
    let writers = Vec::from_iter(in_tree().filter(is_writer));
    if !writers.is_empty() {
        return (writers, true);
    }
    // An edit tool changes only what it names, so another change at that moment is somebody else's.
    let runs_command = |worker: &Worker| worker.runs_at(file.at).any(|run| !is_edit_tool(&run.call));
    let may_run_unseen = |worker: &Worker| {
        worker.hides_tools && worker.may_have_worked_at(file.at)
            || worker.runs.background.iter().any(|span| span.covers(file.at))
    };
    let running = Vec::from_iter(in_tree().filter(|worker| runs_command(worker) || may_run_unseen(worker)));
    let is_any_seen = running.iter().any(|worker| runs_command(worker));
    if is_any_seen {
        let is_sure = running.len() == 1 && !file.is_deleted;
        (running, is_sure)
    } else {
        (in_tree().filter(|worker| worker.may_have_worked_at(file.at)).collect(), false)
    }
}
