//! Whether a branch's work is in its base, also after a squash or a rebase.
//!
//! `git cherry` is not used: its patch ids ignore white space, so it would take a new indentation for merged.

use std::collections::BTreeSet;

use crate::diff::RawChange;
use crate::error::Result;
use crate::names::split_nul;
use crate::record::Landed;
use crate::repository::Repository;
use crate::staging::Staging;
use crate::worktree::Worktree;

/// How many of the base's newest commits are searched for a squash.
const SEARCHED_COMMITS: &str = "--max-count=1000";

impl Worktree {
    /// Whether the worktree has made commits, and its base has the work of them all.
    pub fn is_merged(&self) -> Result<bool> {
        let record = self.record();
        let Some(head) = self.head()? else { return Ok(false) };
        let is_fresh = record.start.as_ref() == Some(&head) && record.start == record.base_commit;
        Ok(!is_fresh && self.is_in_base(&head)?)
    }

    /// Whether the base has the work of a commit.
    pub(crate) fn is_in_base(&self, commit: &str) -> Result<bool> {
        let Some((_, base)) = self.base_and_tip()? else { return Ok(false) };
        Ok(self.landed_tip(&base)?.as_deref() == Some(commit)
            || self.repository.has_work_of(&base, commit)?)
    }

    /// Returns the commit that muxhive last merged from this worktree, if the base still has that merge.
    pub(crate) fn landed_tip(&self, base: &str) -> Result<Option<String>> {
        let Some(Landed { tip, result }) = self.record().landed else { return Ok(None) };
        let git = self.refs();
        let are_known = git.commit(&tip)?.is_some() && git.commit(&result)?.is_some();
        Ok((are_known && git.is_ancestor(&result, base)?).then_some(tip))
    }
}

impl Repository {
    /// Whether the commit `base` has the commit `tip`, or every change that `tip` made since they parted.
    pub(crate) fn has_work_of(&self, base: &str, tip: &str) -> Result<bool> {
        let git = self.git();
        let Some(fork) = git.fork_point(tip, &[base.to_owned()])? else { return Ok(false) };
        if fork == tip {
            return Ok(true);
        }
        let own = RawChange::between(&git, &fork, tip)?;
        // Commits that cancel each other out still hold work.
        if own.is_empty() || fork == base {
            return Ok(false);
        }
        let paths: BTreeSet<_> = own.iter().map(|change| &change.path).collect();
        if RawChange::between(&git, tip, base)?.iter().all(|change| !paths.contains(&change.path)) {
            return Ok(true);
        }
        for (commit, changes) in self.commits_between(&fork, base)? {
            let has_same_paths = changes.iter().map(|it| &it.path).eq(own.iter().map(|it| &it.path));
            let has_same_files = changes.iter().map(|it| &it.new).eq(own.iter().map(|it| &it.new));
            if has_same_paths && (has_same_files || self.is_squash(&commit, &fork, tip)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the commits after `fork` up to `base`, each with what it changed.
    fn commits_between(&self, fork: &str, base: &str) -> Result<Vec<(String, Vec<RawChange>)>> {
        let git = self.git();
        let ids =
            git.run(&["rev-list", "--no-merges", SEARCHED_COMMITS, base, "--not", fork, "--"]).bytes()?;
        let listing = git.run(&["diff-tree", "--stdin", "-r", "-z", "--raw"]).input(ids).bytes()?;
        let mut commits: Vec<(String, Vec<RawChange>)> = Vec::new();
        let mut fields = split_nul(&listing);
        while let Some(field) = fields.next() {
            match commits.last_mut() {
                Some((_, changes)) if field.starts_with(b":") => {
                    changes.extend(fields.next().and_then(|path| RawChange::parse(field, path)));
                }
                _ => commits.push((String::from_utf8_lossy(field).into_owned(), Vec::new())),
            }
        }
        Ok(commits)
    }

    /// Whether the changes from `fork` to `tip`, applied to the parent of `commit`, give exactly `commit`.
    fn is_squash(&self, commit: &str, fork: &str, tip: &str) -> Result<bool> {
        let staging =
            Staging::empty(self.git(), &self.common_dir)?.without_keeping_objects(&self.common_dir)?;
        let git = &staging.git;
        let patch =
            git.run(&["diff-tree", "-r", "--patch", "--binary", "--full-index", fork, tip]).bytes()?;
        git.run(&["read-tree", &format!("{commit}^")]).done()?;
        let apply = ["apply", "--cached", "--3way", "--whitespace=nowarn", "--no-ignore-whitespace"];
        let has_applied = git.run(&apply).input(patch).output()?.status.success();
        Ok(has_applied && staging.write_tree()? == git.tree(Some(commit))?)
    }
}
