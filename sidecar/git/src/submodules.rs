//! Submodules, each of which is a repository of its own that goes with the worktree.

use std::fs;
use std::path::{Path, PathBuf};

use crate::command::Git;
use crate::error::Result;
use crate::names::{as_path, quote, split_nul, without_newline};

/// The mode of a submodule in a tree or an index.
pub const GITLINK: &str = "160000";

/// Returns the path and the commit of each submodule in a checkout's index.
pub fn listed(top: &Path) -> Result<Vec<(PathBuf, String)>> {
    let listing = Git::checkout(top).run(&["ls-files", "--stage", "-z"]).bytes()?;
    let parse = |entry: &[u8]| {
        let (header, path) = entry.split_at(entry.iter().position(|byte| *byte == b'\t')?);
        let commit = str::from_utf8(header).ok()?.strip_prefix(GITLINK)?.split_whitespace().next()?;
        Some((as_path(&path[1..]).to_owned(), commit.to_owned()))
    };
    Ok(split_nul(&listing).filter_map(parse).collect())
}

/// Returns the paths from `top` of the submodules that are checked out, at any depth.
pub fn checked_out(top: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for (path, _) in listed(top)? {
        let folder = top.join(&path);
        if !folder.is_symlink() && folder.join(".git").exists() {
            found.extend(checked_out(&folder)?.into_iter().map(|inner| path.join(inner)));
            found.push(path);
        }
    }
    Ok(found)
}

/// Checks out in `target` the submodules that `source` has checked out. One that fails becomes a warning.
///
/// Each is cloned from `source`, which needs no network or password, and has the commits that were never pushed.
pub fn populate(source: &Path, target: &Path, warnings: &mut Vec<String>) -> Result<()> {
    for (path, commit) in listed(target)? {
        let (original, copy) = (source.join(&path), target.join(&path));
        // A `post-checkout` hook may have done it already.
        if !original.join(".git").exists() || copy.join(".git").exists() {
            continue;
        }
        match clone(&original, &copy, &commit) {
            Ok(()) => populate(&original, &copy, warnings)?,
            Err(cause) => {
                _ = fs::remove_dir_all(&copy);
                _ = fs::create_dir(&copy);
                let path = quote(&path);
                warnings.push(format!(
                    "the submodule {path} is empty; run `git submodule update --init`: {cause}"
                ));
            }
        }
    }
    Ok(())
}

fn clone(original: &Path, copy: &Path, commit: &str) -> Result<()> {
    let from = Git::checkout(original);
    from.run(&["clone", "--quiet", "--no-checkout", "--origin=origin", "--"])
        .args([original, copy])
        .done()?;
    let git = Git::checkout(copy);
    git.run(&["checkout", "--quiet", "--detach", commit]).done()?;
    if let Some(url) = from.run(&["config", "remote.origin.url"]).optional()? {
        git.run(&["config", "--", "remote.origin.url"]).arg(as_path(without_newline(&url))).done()?;
    }
    Ok(())
}

/// Whether a submodule has a commit or a stash that neither a remote nor one of `originals` has.
pub fn has_unique_commits(git: &Git, originals: impl Iterator<Item = PathBuf>) -> Result<bool> {
    let unpushed = git.run(&["rev-list", "--all", "--not", "--remotes"]).bytes()?;
    let has_them = |original: PathBuf| {
        let git = Git::checkout(&original);
        // This fails if a commit is unknown there, and prints one that no ref leads to.
        let lacking = git.run(&["rev-list", "--stdin", "--not", "--all"]).input(unpushed.clone()).bytes();
        lacking.is_ok_and(|lacking| lacking.is_empty())
    };
    Ok(!unpushed.is_empty() && !originals.into_iter().any(has_them))
}
