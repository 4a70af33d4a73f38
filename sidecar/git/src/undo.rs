//! Putting a worktree back to its last snapshot.

use std::collections::BTreeSet;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use muxhive_protocol::{Millis, error, require};

use crate::command::Git;
use crate::diff::{FileChange, RawChange, changed_files};
use crate::error::{At, Result};
use crate::files::{blocking_parent, is_present};
use crate::ignored::ignored_among;
use crate::names::{branch_ref, join_nul, prefixed, quote};
use crate::snapshot::{Snapshot, State};
use crate::staging::Staging;
use crate::submodules::GITLINK;
use crate::worktree::Worktree;

/// What an undo changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UndoPlan {
    /// What happens to each file: one that the turn made is `Deleted`. These have no patches.
    pub files: Vec<FileChange>,
    /// The number of commits that are taken off the branch.
    pub commits_dropped: u32,
    /// The number of commits that are put back on the branch.
    pub commits_restored: u32,
    /// The branch or commit that is checked out again, if the turn left it.
    pub checks_out: Option<String>,
    /// Whether it takes back an undo, and not a turn.
    pub is_redo: bool,
    /// When the state that it goes back to was saved.
    pub taken_ms: Millis,
    /// Identifies this plan, so that [`Worktree::undo`] does only what the person has seen.
    pub token: String,
}

/// An undo that is ready to be carried out.
struct Prepared {
    plan: UndoPlan,
    present: State,
    target: State,
    /// An index that holds the present files.
    staging: Staging,
}

impl Worktree {
    /// Says what [`Worktree::undo`] would change, and fails if that is nothing.
    pub fn plan_undo(&self) -> Result<UndoPlan> {
        Ok(self.prepare_undo()?.plan)
    }

    /// Saves the present state, and then puts back the files, index and branch of the snapshot before it.
    ///
    /// A second undo therefore takes back the first. Ignored files and submodules are left as they are, and so
    /// is a branch that has been checked out since.
    pub fn undo(&self, token: Option<&str>) -> Result<UndoPlan> {
        let _turn = self.repository.lock()?;
        let Prepared { plan, present, target, staging } = self.prepare_undo()?;
        require!(
            token.is_none_or(|token| token == plan.token),
            Refused,
            "{} has changed since the undo was shown, so nothing is undone; run undo again",
            self.name
        );
        self.save(&self.git(), present.clone(), true)?;
        self.restore(&staging, &present, &target).map_err(|cause| {
            cause
                .code
                .error(format!("the undo stopped part way; run undo again to get everything back: {cause}"))
        })?;
        Ok(plan)
    }

    fn restore(&self, staging: &Staging, present: &State, target: &State) -> Result<()> {
        // This form refuses to overwrite a file that has changed since it was saved.
        staging
            .git
            .run(&["read-tree", "-m", "-u", "--no-recurse-submodules", &present.files, &target.files])
            .done()?;
        let git = self.git();
        if target.branch != present.branch {
            match &target.branch {
                Some(branch) => {
                    git.run(&["symbolic-ref", "-m", "muxhive undo", "HEAD"]).arg(branch_ref(branch))
                }
                None => git.run(&["update-ref", "-m", "muxhive undo", "--no-deref", "HEAD", &target.head]),
            }
            .done()?;
        } else if target.head != present.head {
            git.run(&["update-ref", "-m", "muxhive undo", "HEAD", &target.head, &present.head]).done()?;
        }
        if target.index != present.index {
            git.run(&["read-tree", "--reset", "--no-recurse-submodules", &target.index]).done()?;
        }
        git.run(&["update-index", "-q", "--refresh"]).optional().map(drop)
    }

    fn prepare_undo(&self) -> Result<Prepared> {
        let snapshots = self.snapshots()?;
        self.require_at_rest()?;
        let git = self.git();
        let has_conflicts = !git.run(&["ls-files", "--unmerged"]).bytes()?.is_empty();
        require!(!has_conflicts, Refused, "{} has unresolved conflicts; resolve them first", self.name);
        let mut is_last = true;
        for Snapshot { state: saved, is_before_undo, taken_ms } in snapshots {
            // A turn that changed nothing is passed over, but not on to an undo before it.
            if is_before_undo && !is_last {
                break;
            }
            let (mut present, staging) = self.capture(&git)?;
            present.files = self.add_files_in_the_way(&staging, &present.files, &saved.files)?;
            let files = self.sparing_what_was_not_saved(&present.files, &saved.files)?;
            let target = State { files, ..saved };
            // An undo that was stopped before it changed anything has left a snapshot of the present.
            if target == present {
                is_last = is_before_undo;
                continue;
            }
            let switches = target.branch != present.branch;
            if switches && let Some(branch) = &target.branch {
                let is_free = git.tip(branch)?.as_ref() == Some(&target.head)
                    && self.repository.checkout_of(branch)?.is_none();
                let (name, branch) = (&self.name, quote(branch));
                require!(
                    is_free,
                    Refused,
                    "{name} has left the branch {branch}, which has changed; check that out there, then undo"
                );
            }
            let moves_branch =
                |commit: &str, others: &str| if switches { Ok(0) } else { git.count(commit, &[others]) };
            let mut hasher = DefaultHasher::new();
            [&present, &target].map(|state| (&state.files, &state.index, &state.head)).hash(&mut hasher);
            let plan = UndoPlan {
                files: changed_files(&git, &present.files, &target.files)?,
                commits_dropped: moves_branch(&present.head, &target.head)?,
                commits_restored: moves_branch(&target.head, &present.head)?,
                checks_out: switches.then(|| target.branch.as_ref().map_or(target.head.clone(), quote)),
                is_redo: is_before_undo,
                taken_ms,
                token: format!("{:016x}", hasher.finish()),
            };
            return Ok(Prepared { plan, present, target, staging });
        }
        Err(error!(Refused, "{} has nothing to undo", self.name))
    }

    /// Adds the ignored files that the undo would overwrite, so that they are saved too. Returns the new tree.
    fn add_files_in_the_way(&self, staging: &Staging, present: &str, saved: &str) -> Result<String> {
        let changes = RawChange::between(&staging.git, present, saved)?;
        let added = changes.iter().filter(|change| change.old.is_none());
        let obstacles = added.map(|change| blocking_parent(&self.path, &change.path).unwrap_or(&change.path));
        let in_the_way: BTreeSet<&Path> =
            obstacles.filter(|path| is_present(&self.path.join(path))).collect();
        if in_the_way.is_empty() {
            return Ok(present.to_owned());
        }
        let git = staging.git.clone().option("--literal-pathspecs");
        let add = ["add", "--force", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"];
        git.run(&add).input(join_nul(in_the_way)).done()?;
        staging.write_tree()
    }

    /// Returns the saved tree, with the present submodules and the present files that were ignored then.
    ///
    /// Such a file is missing from the snapshot though it may have existed, as `.env` is after `git add --force`.
    fn sparing_what_was_not_saved(&self, present: &str, saved: &str) -> Result<String> {
        let changes = RawChange::between(&self.git(), present, saved)?;
        let staging = Staging::empty(self.git(), &self.git_dir)?;
        let git = &staging.git;
        git.run(&["read-tree", "--no-recurse-submodules", saved]).done()?;

        let rules = staging.path("rules");
        fs::create_dir(&rules).at(&rules)?;
        let rule_files = git.run(&["ls-files", "-z", "--", ":(glob)**/.gitignore"]).bytes()?;
        let prefix = prefixed("--prefix=", rules.join(""));
        git.run(&["checkout-index", "-z", "--stdin"]).arg(prefix).input(rule_files).done()?;
        let as_then = Git::within(&rules).option(prefixed("--git-dir=", &self.git_dir));
        let deleted =
            changes.iter().filter(|change| change.new.is_none()).map(|change| change.path.as_path());
        let mut ignored = ignored_among(&as_then.option("--work-tree=."), deleted)?;
        // A file gives way to a saved folder of its name, and a folder to a saved file.
        let added = changes.iter().filter(|change| change.old.is_none()).map(|change| change.path.as_path());
        let added: BTreeSet<&Path> = added.collect();
        let folders: BTreeSet<&Path> = added.iter().flat_map(|path| path.ancestors()).collect();
        ignored.retain(|path| {
            !folders.contains(path.as_path()) && !path.ancestors().any(|it| added.contains(it))
        });

        let mut entries = Vec::new();
        for RawChange { path, old, .. } in &changes {
            if let Some(old) = old.as_ref().filter(|old| old.starts_with(GITLINK) || ignored.contains(path)) {
                entries.extend([old.as_bytes(), b"\t", path.as_os_str().as_bytes(), b"\0"].concat());
            }
        }
        git.run(&["update-index", "-z", "--index-info"]).input(entries).done()?;
        staging.write_tree()
    }
}
