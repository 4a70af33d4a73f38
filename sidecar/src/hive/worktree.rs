//! Git worktrees for spawned agents.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::process;

const LIMIT: Duration = Duration::from_secs(120);

/// Inside the repository, so that a harness that trusts that also trusts the worktree.
const FOLDER: &str = ".muxhive/worktrees";

fn git(dir: &Path, arguments: &[&str]) -> Result<String> {
    let mut git = Command::new("git");
    // The sidecar may have been started from inside a hook of another repository.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        git.env_remove(variable);
    }
    let output = process::output(git.arg("-C").arg(dir).args(arguments), None, LIMIT)?;
    ensure!(output.status.success(), "git: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}

fn main_worktree(dir: &Path) -> Result<PathBuf> {
    let listing = git(dir, &["worktree", "list", "--porcelain", "-z"])?;
    Ok(listing
        .split('\0')
        .find_map(|line| line.strip_prefix("worktree "))
        .context("git lists no worktree")?
        .into())
}

/// On a new branch `muxhive/NAME`, from the commit that `dir` is at.
pub fn add(dir: &Path, name: &str) -> Result<String> {
    git(dir, &["rev-parse", "--verify", "HEAD"]).with_context(|| {
        format!("a worktree needs a git repository with a commit, which {} is not", dir.display())
    })?;
    let folder = main_worktree(dir)?.join(FOLDER);
    let path = folder.join(name).to_str().context("the repository's path is not UTF-8")?.to_owned();
    if Path::new(&path).exists() {
        bail!("{path} exists already; choose another name, or start in it with --cwd and no --worktree");
    }
    git(dir, &["worktree", "add", "-b", &format!("muxhive/{name}"), &path])
        .context("cannot make the worktree; choose another name")?;
    fs::write(folder.join(".gitignore"), "*\n")?;
    Ok(path)
}

/// Removes it, unless something in it would be lost. Returns what became of it, for the person.
pub fn retire(path: &str) -> String {
    match remove(Path::new(path)) {
        Ok(()) => format!("its worktree {path} held no work, and is removed"),
        Err(why) => format!("its worktree {path} stays: {why:#}"),
    }
}

fn remove(path: &Path) -> Result<()> {
    ensure!(
        git(path, &["status", "--porcelain", "--untracked-files=all"])?.is_empty(),
        "it has uncommitted work"
    );
    // git would delete these without a word, and `.env` may be one.
    ensure!(
        git(path, &["status", "--porcelain", "--untracked-files=all", "--ignored"])?.is_empty(),
        "it has ignored files"
    );
    let own = git(path, &["rev-parse", "--symbolic-full-name", "HEAD"])?;
    let holders = git(path, &["for-each-ref", "--contains", "HEAD", "--format=%(refname)", "refs/heads"])?;
    let is_merged = holders.lines().any(|branch| branch != own && !branch.starts_with("refs/heads/muxhive/"));
    ensure!(is_merged, "it has commits that are not merged");
    let main = main_worktree(path)?;
    git(&main, &["worktree", "remove", &path.to_string_lossy()])?;
    if let Some(name) = own.strip_prefix("refs/heads/muxhive/") {
        git(&main, &["branch", "-D", &format!("muxhive/{name}")])?;
    }
    let folder = main.join(FOLDER);
    if fs::read_dir(&folder).is_ok_and(|entries| entries.count() == 1)
        && fs::remove_file(folder.join(".gitignore")).is_ok()
    {
        // Only an empty folder goes.
        folder.ancestors().take(2).for_each(|empty| drop(fs::remove_dir(empty)));
    }
    Ok(())
}
