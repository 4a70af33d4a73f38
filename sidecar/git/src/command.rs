//! Running git.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use muxhive_os::subprocess::{self, REPOSITORY_COMMAND};
use muxhive_protocol::{Error, error, require};

use crate::error::Result;
use crate::names::{as_path, branch_of, branch_ref, prefixed, quote, without_newline};

/// How long one git command may run. A checkout may have to download large files.
const TIMEOUT: Duration = Duration::from_secs(600);

/// Variables that would redirect git. They are set if muxhive was started from a hook of some repository.
const INHERITED: [&str; 13] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIFF_OPTS",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
];

/// Where and how git is run.
#[derive(Clone, Debug)]
pub struct Git {
    dir: PathBuf,
    /// Whether `dir` must be the top of a checkout.
    is_checkout: bool,
    options: Vec<OsString>,
    variables: Vec<(&'static str, OsString)>,
    deadline: Option<Instant>,
}

impl Git {
    /// Runs git in whatever repository `dir` is in.
    pub fn within(dir: &Path) -> Self {
        Self { dir: dir.into(), is_checkout: false, options: vec![], variables: vec![], deadline: None }
    }

    /// Runs git in the checkout at `top`, and never in one that surrounds it.
    pub fn checkout(top: &Path) -> Self {
        Self { is_checkout: true, ..Self::within(top) }
    }

    /// Runs git on a git folder alone, for commands that read no checkout.
    pub fn folder(git_dir: &Path) -> Self {
        // `core.worktree` may name a folder that is gone.
        Self::within(git_dir).option(prefixed("--git-dir=", git_dir)).option("--work-tree=.")
    }

    /// Adds an option that comes before the subcommand.
    pub fn option(mut self, option: impl Into<OsString>) -> Self {
        self.options.push(option.into());
        self
    }

    /// Overrides settings, each given as `key=value`.
    pub fn config(self, settings: &[&str]) -> Self {
        settings.iter().fold(self, |git, setting| git.option("-c").option(setting))
    }

    /// Sets an environment variable.
    pub fn variable(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    /// Limits the time of all later commands together.
    pub fn limited_to(self, timeout: Duration) -> Self {
        Self { deadline: Some(Instant::now() + timeout), ..self }
    }

    /// Starts to build a command.
    pub fn run(&self, arguments: &[&str]) -> Call<'_> {
        Call { git: self, arguments: arguments.iter().map(OsString::from).collect(), input: None }
    }

    /// Returns the id of the commit that a revision names, if it names one.
    pub fn commit(&self, revision: impl AsRef<OsStr>) -> Result<Option<String>> {
        let mut revision = revision.as_ref().to_owned();
        revision.push("^{commit}");
        let id =
            self.run(&["rev-parse", "--quiet", "--verify", "--end-of-options"]).arg(revision).optional()?;
        Ok(id.map(|id| String::from_utf8_lossy(&id).trim().to_owned()))
    }

    /// Returns the commit that a branch is at, if the branch exists.
    pub fn tip(&self, branch: &OsStr) -> Result<Option<String>> {
        self.commit(branch_ref(branch))
    }

    /// Returns the full ref of a remote's branch with this name, if only one remote has one, or else `origin`'s.
    pub fn remote_branch(&self, branch: &OsStr) -> Result<Option<OsString>> {
        let listing = self.run(&["for-each-ref", "--format=%(refname)", "refs/remotes"]).bytes()?;
        let has_name = |full: &&[u8]| full.splitn(4, |byte| *byte == b'/').nth(3) == Some(branch.as_bytes());
        let mut found: Vec<_> = listing.split(|byte| *byte == b'\n').filter(has_name).collect();
        if found.len() > 1 {
            found.retain(|full| full.starts_with(b"refs/remotes/origin/"));
        }
        Ok(found.first().map(|full| as_path(full).into()))
    }

    /// Has a branch follow the remote's branch of its name, if there is one.
    pub fn follow_remote(&self, branch: &OsStr) -> Result<()> {
        let Some(remote) = self.remote_branch(branch)? else { return Ok(()) };
        // This fails for a remote that is not configured, which leaves nothing to follow.
        self.run(&["branch"])
            .arg(prefixed("--set-upstream-to=", remote))
            .arg("--")
            .arg(branch)
            .output()
            .map(drop)
    }

    /// Returns the commit that a branch is at, or that a remote has it at if it does not exist here.
    pub fn tip_here_or_remote(&self, branch: &OsStr) -> Result<Option<String>> {
        match self.tip(branch)? {
            None => self.remote_branch(branch)?.map_or(Ok(None), |remote| self.commit(remote)),
            tip => Ok(tip),
        }
    }

    /// Returns the id of a commit's tree, or of the empty tree if there is no commit.
    pub fn tree(&self, commit: Option<&str>) -> Result<String> {
        match commit {
            Some(commit) => self.run(&["rev-parse", &format!("{commit}^{{tree}}")]).text(),
            None => self.run(&["hash-object", "-t", "tree", "--stdin"]).text(),
        }
    }

    /// Returns the branch that is checked out, or `None` for a detached head.
    pub fn branch(&self) -> Result<Option<OsString>> {
        let full_ref = self.run(&["symbolic-ref", "--quiet", "HEAD"]).optional()?;
        Ok(full_ref.and_then(|full_ref| branch_of(without_newline(&full_ref))))
    }

    /// Returns the branches that pass the filters of `git for-each-ref`.
    pub fn branches(&self, filters: &[&str]) -> Result<Vec<OsString>> {
        let listing = self.run(&["for-each-ref", "--format=%(refname)"]).args(filters).bytes()?;
        Ok(listing.split(|byte| *byte == b'\n').filter_map(branch_of).collect())
    }

    /// Whether the history of the commit `of` includes `commit`.
    pub fn is_ancestor(&self, commit: &str, of: &str) -> Result<bool> {
        Ok(self.run(&["merge-base", "--is-ancestor", commit, of]).optional()?.is_some())
    }

    /// Returns the newest commit that `commit` shares with any of `others`.
    pub fn fork_point(&self, commit: &str, others: &[String]) -> Result<Option<String>> {
        let id = self.run(&["merge-base", commit]).args(others).optional()?;
        Ok(id.map(|id| String::from_utf8_lossy(&id).trim().to_owned()))
    }

    /// Counts the commits in the history of `commit` that none of `others` has.
    pub fn count(&self, commit: &str, others: &[impl AsRef<OsStr>]) -> Result<u32> {
        let count = self.run(&["rev-list", "--count", commit, "--not"]).args(others).arg("--").text()?;
        count.parse().map_err(|_| error!(Failed, "git rev-list printed {count:?}, which is no count"))
    }

    /// Makes a commit for muxhive's own use. It is on no branch, and needs no identity or key of the person's.
    pub fn private_commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let identity = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];
        let git = identity.into_iter().fold(self.clone(), |git, name| git.variable(name, "muxhive"));
        let parents = parents.iter().flat_map(|parent| ["-p", parent]);
        git.run(&["commit-tree", "--no-gpg-sign", "-m", message, tree]).args(parents).text()
    }
}

/// One git command that has yet to run.
#[must_use]
pub struct Call<'a> {
    git: &'a Git,
    arguments: Vec<OsString>,
    input: Option<Vec<u8>>,
}

impl Call<'_> {
    /// Adds an argument.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    /// Sets the command's stdin.
    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(input.into()), ..self }
    }

    /// Runs the command, and returns its output whatever its exit status is.
    pub fn output(&self) -> Result<Output> {
        let Git { dir, is_checkout, options, variables, deadline } = self.git;
        require!(
            !is_checkout || dir.join(".git").exists(),
            NotFound,
            "the checkout {} is gone; `muxhive worktree prune` forgets it",
            quote(dir)
        );
        let mut command = Command::new("git");
        for name in INHERITED {
            command.env_remove(name);
        }
        command.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_TERMINAL_PROMPT", "0").env("GIT_EDITOR", ":");
        command.env(REPOSITORY_COMMAND, "git");
        command.envs(variables.iter().cloned()).arg("-C").arg(dir).args(options).args(&self.arguments);
        let timeout = deadline.map_or(TIMEOUT, |it| it.saturating_duration_since(Instant::now()));
        subprocess::output(&mut command, self.input.as_deref(), timeout).map_err(|cause| match cause.kind() {
            ErrorKind::TimedOut => error!(Timeout, "git {} took too long in {}", self.name(), quote(dir)),
            ErrorKind::NotFound => error!(Unavailable, "{cause}; install git 2.34 or later"),
            _ => error!(Unavailable, "git {}: {cause}", self.name()),
        })
    }

    /// Runs the command, and returns its stdout, or `None` if it answers no with the exit status 1.
    pub fn optional(self) -> Result<Option<Vec<u8>>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(output.stdout)),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }

    /// Runs a command that must succeed, and returns its stdout.
    pub fn bytes(self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    /// Runs a command that must succeed.
    pub fn done(self) -> Result<()> {
        self.bytes().map(drop)
    }

    /// Runs a command that prints ids or other plain text.
    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end().to_owned())
    }

    /// Runs a command that prints one path.
    pub fn path(self) -> Result<PathBuf> {
        Ok(as_path(without_newline(&self.bytes()?)).to_owned())
    }

    /// Describes how the command failed, in git's words.
    pub fn failure(&self, output: &Output) -> Error {
        let said = if output.stderr.is_empty() { &output.stdout } else { &output.stderr };
        let said = String::from_utf8_lossy(said).replace(|c: char| c.is_control() && c != '\n', " ");
        error!(Failed, "git {}: {:.2000} ({})", self.name(), said.trim(), output.status)
    }

    fn name(&self) -> String {
        self.arguments.first().map(quote).unwrap_or_default()
    }
}
