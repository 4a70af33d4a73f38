//! Looks at a working tree that agents share, to learn whose its uncommitted changes are.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use muxhive_core::edits::{self, ChangedFile, Worker};
use muxhive_git::{Uncommitted, WorkingTree, quote};
use muxhive_hooks::gate::hazard::{self, Discard, Untracked};
use muxhive_os as os;
use muxhive_protocol::{AgentId, Error, ErrorCode, Millis, ProcessKey};
use muxhive_state::{AgentEntry, Harm, OwnedFile, TreeScan};

use crate::blocking::blocking;
use crate::engine::Engine;

/// How long git may take to list a tree's changes.
const GIT_TIMEOUT: Duration = Duration::from_secs(20);

/// An agent, as far as its edits go.
pub struct Editor {
    pub worker: Worker,
    /// Whether the agent is marked as editing a file that another edits too.
    pub is_marked: bool,
    process: ProcessKey,
    /// The folder of the agent's process, and that of its latest tool call.
    folders: BTreeSet<String>,
}

impl Editor {
    fn of(entry: &AgentEntry) -> Self {
        let edits = entry.footprint.edits.clone();
        let runs = entry.footprint.runs.clone();
        let folders = entry.folder().into_iter().chain(runs.folder.as_deref()).map(str::to_owned).collect();
        let hides_tools = !entry.identity.hooked;
        let worker = Worker { id: entry.id(), edits, runs, hides_tools, in_tree_since: None };
        Self { worker, is_marked: entry.footprint.shares_files(), process: entry.identity.process, folders }
    }

    /// Returns the trees that the agent works in.
    pub fn trees(&self) -> impl Iterator<Item = WorkingTree> {
        self.folders.iter().filter_map(|folder| WorkingTree::around(Path::new(folder)))
    }

    /// Returns the files of a tree that the agent has a claim on. Those of a tree inside it are not among them.
    fn claims_in(&self, tree: &WorkingTree) -> impl Iterator<Item = &String> {
        let is_in_tree = move |path: &Path| {
            path.starts_with(&tree.top) && path.parent().and_then(WorkingTree::around).as_ref() == Some(tree)
        };
        self.worker.edits.files().keys().filter(move |path| is_in_tree(Path::new(path)))
    }

    fn works_in(&self, tree: &WorkingTree) -> bool {
        self.trees().any(|own| own == *tree)
    }

    /// Whether the agent works in a tree, or has edited one of its files from elsewhere.
    fn uses(&self, tree: &WorkingTree) -> bool {
        self.works_in(tree) || self.claims_in(tree).next().is_some()
    }
}

/// Returns every agent whose edits are protected.
pub fn editors(engine: &Engine) -> Vec<Editor> {
    engine.query(|state, _| state.protected().map(Editor::of).collect())
}

/// Asks git for a tree's changes, works out whose they are, and tells the state.
pub async fn scan(engine: &Engine, tree: &WorkingTree) -> Result<TreeScan> {
    let began = engine.now();
    let listed = tree.clone();
    let files = blocking(move || Ok(listed.uncommitted(GIT_TIMEOUT)?)).await?;
    // The agents are read second, so that each change that git has seen has its tool call among theirs.
    let editors = editors(engine);
    let tree = tree.clone();
    let scan = blocking(move || Ok(attribute(&tree, &files, editors, began))).await?;
    engine.command(|change| change.apply_tree_scan(&scan));
    Ok(scan)
}

fn attribute(tree: &WorkingTree, files: &[Uncommitted], mut editors: Vec<Editor>, began: Millis) -> TreeScan {
    editors.retain(|editor| editor.uses(tree));
    let mut clean = BTreeSet::from_iter(editors.iter().flat_map(|editor| editor.claims_in(tree)).cloned());
    let worker = |editor: Editor| {
        let started = || os::now().saturating_sub(os::age(editor.process).unwrap_or_default());
        Worker { in_tree_since: editor.works_in(tree).then(started), ..editor.worker }
    };
    let workers = Vec::from_iter(editors.into_iter().map(worker));
    let mut owned = Vec::new();
    for file in files {
        let whole = tree.top.join(&file.path);
        let path = whole.to_string_lossy().into_owned();
        clean.remove(&path);
        let changed = ChangedFile { path: &path, at: file.changed_at, is_deleted: file.is_deleted };
        let owners = edits::owners(
            &workers,
            changed,
            || tree.digest(file),
            |worker, call| {
                hazard::writes(call, worker.runs.folder.as_deref().map_or(&*tree.top, Path::new), &whole)
            },
        );
        if !owners.is_empty() {
            owned.push(OwnedFile { path, shown: quote(&file.path), owners });
        }
    }
    TreeScan { began, agents: workers.iter().map(|worker| worker.id).collect(), files: owned, clean }
}

/// Returns the edits of other agents that an agent's git commands would discard.
pub async fn harms(engine: &Engine, agent: AgentId, discards: Vec<Discard>) -> Result<BTreeSet<Harm>> {
    let mut harms = BTreeSet::new();
    if discards.is_empty() {
        return Ok(harms);
    }
    let mut others = editors(engine);
    others.retain(|editor| editor.worker.id != agent);
    let shared = blocking(move || {
        let mut by_tree: BTreeMap<WorkingTree, Vec<Discard>> = BTreeMap::new();
        // A folder that does not exist yet is one that the script makes, as with `git clone`.
        for discard in discards.into_iter().filter(|discard| discard.folder.is_dir()) {
            if let Some(tree) = WorkingTree::around(&discard.folder) {
                by_tree.entry(tree).or_default().push(discard);
            }
        }
        by_tree.retain(|tree, _| others.iter().any(|other| other.uses(tree)));
        Ok(by_tree)
    });
    for (tree, discards) in shared.await? {
        match harms_in(engine, agent, tree, discards).await {
            Ok(found) => harms.extend(found),
            Err(error) if is_timeout(&error) => _ = harms.insert(Harm::UnlistedEdits),
            // Where git cannot even list the changes, the agent's own git fails too.
            Err(error) => tracing::info!(agent = agent.0, "cannot list a tree's changes: {error:#}"),
        }
    }
    Ok(harms)
}

fn is_timeout(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Error>().is_some_and(|error| error.code == ErrorCode::Timeout)
}

async fn harms_in(
    engine: &Engine,
    agent: AgentId,
    tree: WorkingTree,
    discards: Vec<Discard>,
) -> Result<Vec<Harm>> {
    let mut files = scan(engine, &tree).await?.files;
    files.retain(|file| file.owners.keys().any(|owner| *owner != agent));
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let lost = blocking(move || {
        let mut lost = BTreeSet::new();
        for discard in &discards {
            match discarded(&tree, discard) {
                Ok(files) => lost.extend(files.iter().map(|file| quote(&file.path))),
                // git rejects the command's pathspec, so this one command of the script discards nothing.
                Err(error) if error.code == ErrorCode::Failed => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(lost)
    });
    let lost = lost.await?;
    let mut harms = Vec::new();
    for file in files.iter().filter(|file| lost.contains(&file.shown)) {
        for (owner, claim) in file.owners.iter().filter(|(owner, _)| **owner != agent) {
            let owner = engine.name_of(*owner);
            harms.push(Harm::Edit { owner, is_doubtful: !claim.is_sure, path: file.shown.clone() });
        }
    }
    Ok(harms)
}

/// Returns the files whose changes one command discards. git itself matches the command's pathspecs.
fn discarded(tree: &WorkingTree, discard: &Discard) -> muxhive_git::Result<Vec<Uncommitted>> {
    if let [word] = &discard.paths[..]
        && discard.may_be_branch
        && tree.has_revision(word, GIT_TIMEOUT)?
    {
        return Ok(Vec::new());
    }
    let takes_all = discard.untracked == Untracked::All;
    let mut files = tree.matching(&discard.folder, &discard.paths, takes_all, GIT_TIMEOUT)?;
    files.retain(|file| file.is_staged || !discard.is_staged_only);
    files.retain(|file| if file.is_tracked { discard.tracked } else { discard.untracked != Untracked::Kept });
    Ok(files)
}
