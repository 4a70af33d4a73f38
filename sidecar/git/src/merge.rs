//! Landing a worktree's commits on its base.
//!
//! The result is worked out in a temporary checkout, and the base then moves to it by a fast-forward. So a
//! conflict, or a kill, leaves no half-made merge in anybody's files.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::PathBuf;

use muxhive_protocol::{error, fail, require};

use crate::command::{Call, Git};
use crate::error::{At, Result};
use crate::files::delete_folder;
use crate::names::{as_path, branch_ref, quote, some_of, split_nul};
use crate::record::{Landed, Record};
use crate::repository::Repository;
use crate::worktree::{EVERYTHING, Worktree, uncommitted};

/// Settings for the temporary checkout: it holds almost no files, runs no hook, and moves no branch.
const SETTINGS: &[&str] = &[
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
    "core.sparseCheckout=true",
    "core.sparseCheckoutCone=false",
    "gc.auto=0",
    "index.sparse=false",
    "maintenance.auto=false",
    "rebase.autoSquash=false",
    "rebase.backend=merge",
    "rebase.rebaseMerges=false",
    "rebase.updateRefs=false",
    "rerere.enabled=false",
    "submodule.recurse=false",
];

/// How a branch lands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    /// A fast-forward if the base has not moved, and otherwise a merge commit.
    #[default]
    Merge,
    /// One new commit, with the messages of them all.
    Squash,
    /// Each commit again, on top of the base.
    Rebase,
}

/// How a merge ended, or would end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MergeOutcome {
    /// The base has the work now.
    Merged {
        /// The branch that it landed on.
        base: OsString,
        /// The new tip of that branch.
        commit: String,
    },
    /// The base had all the work already, or there is none.
    AlreadyMerged {
        /// The branch that it would have landed on.
        base: OsString,
    },
    /// The two sides conflict, and nothing has changed.
    Conflict {
        /// The branch that it would have landed on.
        base: OsString,
        /// The files that conflict.
        files: Vec<PathBuf>,
    },
}

/// The two sides of a merge.
struct Sides {
    head: String,
    base: OsString,
    base_tip: String,
    /// The commit of the branch that an earlier merge has landed.
    landed: Option<String>,
}

/// The new tip of the base, or the files that conflict.
type Combined = std::result::Result<String, Vec<PathBuf>>;

impl Worktree {
    /// Says how [`Worktree::merge`] would end, and changes no branch or checkout.
    pub fn check_merge(&self, strategy: Strategy) -> Result<MergeOutcome> {
        let _turn = self.repository.lock()?;
        self.work_out(&self.sides()?, strategy, &["commit.gpgSign=false"])
    }

    /// Lands the worktree's commits on its base, and leaves the worktree and its branch as they are.
    ///
    /// It waits for other merges of the repository. It refuses if either side has uncommitted changes, or if the
    /// files are no longer those of `checked_fingerprint`.
    pub fn merge(&self, strategy: Strategy, checked_fingerprint: Option<&str>) -> Result<MergeOutcome> {
        let _turn = self.repository.lock()?;
        let sides = self.sides()?;
        if let Some(checked) = checked_fingerprint {
            let is_checked = self.git().tree(Some(&sides.head))? == checked;
            require!(is_checked, Refused, "{} has changed since its check began; merge again", self.name);
        }
        let outcome = self.work_out(&sides, strategy, &[])?;
        let result = match &outcome {
            MergeOutcome::Merged { commit, .. } => commit,
            MergeOutcome::AlreadyMerged { .. } => &sides.base_tip,
            MergeOutcome::Conflict { .. } => return Ok(outcome),
        };
        let before = self.record();
        // This is written first, and counts only once the base has the commit.
        let landed = Some(Landed { tip: sides.head.clone(), result: result.clone() });
        Record { landed, ..self.record() }.write(&self.git_dir)?;
        if *result != sides.base_tip
            && let Err(cause) = self.move_base(&sides, result)
        {
            before.write(&self.git_dir)?;
            return Err(cause);
        }
        Ok(outcome)
    }

    /// Finds the two sides, and checks that both are fit to merge.
    fn sides(&self) -> Result<Sides> {
        let name = &self.name;
        require!(!self.is_main, Refused, "{name} is the main checkout; only a worktree can be merged");
        self.require_at_rest()?;
        let files = uncommitted(&self.git(), EVERYTHING)?;
        require!(
            files.is_empty(),
            Refused,
            "{name} has uncommitted work in {}; commit it first",
            some_of(&files)
        );
        let head = self.head()?.ok_or_else(|| error!(Refused, "{name} has no commit to merge"))?;
        let Some((base, base_tip)) = self.base_and_tip()? else {
            let fix =
                self.record().base.map(quote).map_or("check one out in the main checkout".into(), |base| {
                    format!("its base {base} is gone and was not merged, so make that branch again")
                });
            fail!(Refused, "{name} has no branch to land on; {fix}");
        };
        if let Some(module) = self.submodule_with_unique_commits()? {
            fail!(
                Refused,
                "the submodule {} of {name} has commits that exist nowhere else; push them first",
                quote(module)
            );
        }
        self.clean_checkout_of(&base)?;
        Ok(Sides { landed: self.landed_tip(&base_tip)?, head, base, base_tip })
    }

    /// Returns the checkout of the base, if it has one, and fails if that has uncommitted changes.
    fn clean_checkout_of(&self, base: &OsStr) -> Result<Option<Worktree>> {
        let Some((git_dir, path)) = self.repository.checkout_of(base)? else { return Ok(None) };
        let checkout = Worktree::new(self.repository.clone(), git_dir, path);
        checkout.require_at_rest()?;
        // A fast-forward touches no submodule, and git refuses one that would overwrite a new file.
        let files = uncommitted(&checkout.git(), &["--untracked-files=no", "--ignore-submodules=all"])?;
        require!(
            files.is_empty(),
            Refused,
            "{} has uncommitted changes to {} in {}; commit or stash them first",
            quote(base),
            some_of(&files),
            quote(&checkout.path)
        );
        Ok(Some(checkout))
    }

    fn work_out(&self, sides: &Sides, strategy: Strategy, settings: &[&str]) -> Result<MergeOutcome> {
        let Sides { head, base_tip, .. } = sides;
        let base = sides.base.clone();
        let git = self.git().config(settings);
        if sides.landed.as_ref() == Some(head) || git.is_ancestor(head, base_tip)? {
            return Ok(MergeOutcome::AlreadyMerged { base });
        }
        // A branch that has merged its base is kept as it is, since a rebase would meet the same conflicts again.
        let combined = if git.is_ancestor(base_tip, head)? {
            Ok(head.clone())
        } else {
            self.combine(sides, strategy, settings)?
        };
        let combined = match combined {
            Ok(combined) => combined,
            Err(files) => return Ok(MergeOutcome::Conflict { base, files }),
        };
        let tree = git.tree(Some(&combined))?;
        if strategy == Strategy::Rebase && combined != *head {
            self.require_whole_rebase(sides, &tree)?;
        }
        let commit = match strategy {
            Strategy::Squash if tree == git.tree(Some(base_tip))? => base_tip.clone(),
            Strategy::Squash => commit_as_person(&git, &tree, &[base_tip], self.squash_message(sides)?)?,
            Strategy::Merge if combined != *head => {
                let branch = self.branch()?.map_or(self.name.clone(), quote);
                let message = format!("Merge branch '{branch}' into {}\n", quote(&base));
                commit_as_person(&git, &tree, &[base_tip, head], message.into())?
            }
            Strategy::Merge | Strategy::Rebase => combined,
        };
        if commit == *base_tip {
            return Ok(MergeOutcome::AlreadyMerged { base });
        }
        Ok(MergeOutcome::Merged { base, commit })
    }

    /// Fails if a rebase that gave `tree` has lost something, as it leaves out what merge commits changed.
    fn require_whole_rebase(&self, sides: &Sides, tree: &str) -> Result<()> {
        let git = self.git();
        if git
            .run(&["rev-list", "-1", "--merges", &sides.head, "--not", &sides.base_tip, "--"])
            .text()?
            .is_empty()
        {
            return Ok(());
        }
        let merged = self.combine(sides, Strategy::Merge, &[])?.ok();
        require!(
            merged.map(|commit| git.tree(Some(&commit))).transpose()?.as_deref() == Some(tree),
            Refused,
            "a rebase would drop changes that {} made in a merge commit; merge or squash it instead",
            self.name
        );
        Ok(())
    }

    /// Merges or rebases in the temporary checkout, and returns the commit that it ends at.
    fn combine(&self, sides: &Sides, strategy: Strategy, settings: &[&str]) -> Result<Combined> {
        let combined = self.combine_leaving_checkout(sides, strategy, settings);
        self.repository.remove_merge_checkout()?;
        combined
    }

    fn combine_leaving_checkout(
        &self,
        sides: &Sides,
        strategy: Strategy,
        settings: &[&str],
    ) -> Result<Combined> {
        let Sides { head, base_tip, landed, .. } = sides;
        // With what has landed before as a parent, a squashed commit is not merged a second time.
        let ours = match landed {
            Some(landed) => {
                let git = self.git();
                git.private_commit(&git.tree(Some(base_tip))?, &[base_tip, landed], "landed")?
            }
            None => base_tip.clone(),
        };
        if strategy == Strategy::Rebase {
            let git = self.merge_checkout(head)?.config(settings);
            // git would skip a commit that only looks like one of the base's, as it ignores white space for that.
            let rebase = ["rebase", "--quiet", "--no-fork-point", "--reapply-cherry-picks", "--empty=drop"];
            return finish(&git, git.run(&rebase).args(["--onto", base_tip.as_str(), ours.as_str()]));
        }
        let git = self.merge_checkout(&ours)?;
        // Only the tree of this commit is used.
        let merge =
            ["merge", "--quiet", "--no-ff", "--no-edit", "--no-gpg-sign", "--no-verify-signatures", head];
        finish(&git, git.run(&merge))
    }

    /// Makes the temporary checkout. It is sparse, so its cost does not grow with the size of the files.
    fn merge_checkout(&self, commit: &str) -> Result<Git> {
        self.repository.remove_merge_checkout()?;
        let path = self.repository.merge_folder();
        let add = ["worktree", "add", "--quiet", "--no-checkout", "--detach"];
        self.git().config(&["core.hooksPath=/dev/null"]).run(&add).arg(&path).arg(commit).done()?;
        let git = Git::checkout(&path).config(SETTINGS).variable("GIT_LFS_SKIP_SMUDGE", "1");
        let info = git.run(&["rev-parse", "--absolute-git-dir"]).path()?.join("info");
        fs::create_dir_all(&info).at(&info)?;
        fs::write(info.join("sparse-checkout"), ".gitattributes\n.gitmodules\n").at(&info)?;
        git.run(&["reset", "--quiet", "--hard"]).done()?;
        Ok(git)
    }

    /// Returns the messages of the commits that a squash joins, oldest first.
    fn squash_message(&self, sides: &Sides) -> Result<Vec<u8>> {
        let log =
            ["log", "--reverse", "--no-merges", "--no-show-signature", "--format=%B", &sides.head, "--not"];
        let messages = self.git().run(&log).arg(&sides.base_tip).args(&sides.landed).arg("--").bytes()?;
        Ok(match messages.trim_ascii() {
            [] => format!("Squash {}\n", self.name).into(),
            messages => [messages, b"\n"].concat(),
        })
    }

    fn move_base(&self, sides: &Sides, commit: &str) -> Result<()> {
        let Sides { base, base_tip, .. } = sides;
        let git = self.git();
        let is_unmoved = git.tip_here_or_remote(base)?.as_ref() == Some(base_tip);
        require!(
            is_unmoved,
            Refused,
            "{} has moved meanwhile, so nothing is merged; merge again",
            quote(base)
        );
        let Some(checkout) = self.clean_checkout_of(base)? else {
            let is_new = git.tip(base)?.is_none();
            let old = if is_new { "" } else { base_tip };
            git.run(&["update-ref", "-m", "muxhive merge"])
                .arg(branch_ref(base))
                .args([commit, old])
                .done()?;
            return if is_new { git.follow_remote(base) } else { Ok(()) };
        };
        let there = checkout.git().variable("GIT_REFLOG_ACTION", "muxhive merge");
        let merge =
            ["merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore"];
        match there.run(&merge).arg(commit).done() {
            // The base has moved if only the `post-merge` hook failed to end.
            Err(cause) if git.tip(base)?.as_deref() != Some(commit) => {
                fail!(Refused, "{} cannot be updated in {}: {cause}", quote(base), quote(&checkout.path))
            }
            _ => Ok(()),
        }
    }
}

impl Repository {
    /// Removes the temporary checkout, also one that a killed merge has left. The caller holds the lock.
    pub(crate) fn remove_merge_checkout(&self) -> Result<()> {
        let folder = self.merge_folder();
        delete_folder(&folder)?;
        let mut entries = self.linked().into_iter().filter(|(_, path)| *path == folder);
        entries.try_for_each(|(git_dir, _)| self.forget(&git_dir))
    }
}

/// Runs a merge or a rebase, and tells a conflict from any other failure.
fn finish(git: &Git, call: Call) -> Result<Combined> {
    let output = call.output()?;
    if output.status.success() {
        return Ok(Ok(git.run(&["rev-parse", "HEAD"]).text()?));
    }
    let unmerged = git.run(&["ls-files", "--unmerged", "-z"]).bytes()?;
    let paths = split_nul(&unmerged).filter_map(|entry| entry.splitn(2, |byte| *byte == b'\t').nth(1));
    let mut files: Vec<PathBuf> = paths.map(|path| as_path(path).to_owned()).collect();
    files.dedup();
    if files.is_empty() { Err(call.failure(&output)) } else { Ok(Err(files)) }
}

/// Makes a commit with the person's identity, signed if they sign their commits.
fn commit_as_person(git: &Git, tree: &str, parents: &[&String], message: Vec<u8>) -> Result<String> {
    let signs = git.run(&["config", "--type=bool", "commit.gpgSign"]).optional()?;
    let sign = signs.is_some_and(|value| value.starts_with(b"true")).then_some("--gpg-sign");
    let parents = parents.iter().flat_map(|parent| ["-p", parent.as_str()]);
    git.run(&["commit-tree"]).args(sign).args(parents).arg(tree).input(message).text()
}
