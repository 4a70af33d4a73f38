//! Making a worktree that is ready to work in.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use muxhive_protocol::{error, fail, require};

use crate::command::Git;
use crate::error::{At, Result};
use crate::files::{delete_folder, is_present};
use crate::include::{self, INCLUDE_FILE};
use crate::names::{BRANCH_PREFIX, branch_of, branch_ref, prefixed, quote, without_newline};
use crate::record::Record;
use crate::repository::Repository;
use crate::submodules;
use crate::worktree::Worktree;

/// What worktree to make.
#[derive(Clone, Copy, Debug, Default)]
pub struct NewWorktree<'a> {
    /// The name of its folder.
    pub name: &'a str,
    /// Its branch, which is reused if it exists. The default is `muxhive/NAME`.
    pub branch: Option<&'a OsStr>,
    /// What a new branch starts from, and where it lands. The default is what is checked out.
    pub base: Option<&'a OsStr>,
}

/// A worktree that has just been made.
#[derive(Clone, Debug)]
pub struct Created {
    /// The worktree.
    pub worktree: Worktree,
    /// The subfolder that matches the one it was made from, or its top if it has none such.
    pub cwd: PathBuf,
    /// Whether its branch existed already.
    pub reused_branch: bool,
    /// The number of files that were copied for `.worktreeinclude`.
    pub copied: usize,
    /// What could not be made ready, for the person to read.
    pub warnings: Vec<String>,
}

/// A worktree that has been checked for, and has yet to be made.
struct Plan {
    repository: Repository,
    path: PathBuf,
    branch: OsString,
    /// Whether the branch exists already, here or on a remote.
    is_reused: bool,
    /// The commit to check out.
    start: String,
    record: Record,
}

/// Makes a worktree of the repository that `dir` is in, with its submodules and included files.
///
/// If any step fails, nothing of the worktree is left.
pub fn create(dir: impl AsRef<Path>, new: &NewWorktree) -> Result<Created> {
    let dir = dir.as_ref();
    let repository = Repository::discover(dir)?;
    let _turn = repository.lock()?;
    let here = Worktree::open(dir).ok().map(|here| here.path);
    let plan = Plan::new(repository, dir, here.as_deref(), new)?;
    let mut created = plan.carry_out(dir).map_err(|cause| {
        cause.code.error(match plan.roll_back() {
            Ok(()) => format!("cannot make the worktree, and nothing of it is left: {cause}"),
            Err(why) => {
                format!("cannot make the worktree: {cause}; remove {} yourself: {why}", quote(&plan.path))
            }
        })
    })?;
    let subfolder = here.and_then(|top| Some(dir.canonicalize().ok()?.strip_prefix(top).ok()?.to_owned()));
    let cwd = subfolder.filter(|it| !it.as_os_str().is_empty()).map(|it| created.worktree.path.join(it));
    created.cwd = cwd.filter(|cwd| cwd.is_dir()).unwrap_or(created.cwd);
    Ok(created)
}

impl Plan {
    fn new(repository: Repository, dir: &Path, here: Option<&Path>, new: &NewWorktree) -> Result<Self> {
        let name = new.name;
        let is_plain = !name.is_empty() && !name.starts_with('.') && !name.contains(['/', '\0']);
        require!(is_plain, Invalid, "{name:?} cannot name a worktree; use no slash, and no dot at the start");
        let path = repository.folder().join(name);
        require!(
            !is_present(&path),
            Refused,
            "{} exists already; choose another name, or start in it with --cwd and no --worktree",
            quote(&path)
        );
        require!(
            repository.linked().iter().all(|(_, linked)| *linked != path),
            Refused,
            "git still lists a worktree at {}; run `muxhive worktree remove {name}`, or choose another name",
            quote(&path)
        );

        let git = Git::within(dir);
        let branch = new.branch.map_or_else(|| prefixed(BRANCH_PREFIX, name), OsStr::to_owned);
        let is_valid = branch != "HEAD"
            && branch != "@"
            && git.run(&["check-ref-format"]).arg(branch_ref(&branch)).optional()?.is_some();
        let shown = quote(&branch);
        require!(is_valid, Invalid, "git allows no branch to be named {shown}; give another with --branch");
        require_exact_case(&git, [&*branch].into_iter().chain(new.base))?;
        if let Some((_, other)) = repository.checkout_of(&branch)? {
            fail!(
                Refused,
                "the branch {shown} is checked out in {}; give another with --branch",
                quote(other)
            );
        }

        let (base, base_commit) = resolve_base(&git, new.base)?;
        let existing = git.tip(&branch)?;
        let reused = if new.branch.is_some() { git.tip_here_or_remote(&branch)? } else { existing.clone() };
        let is_reused = reused.is_some();
        let start = reused.unwrap_or(base_commit.clone());
        let record = Record {
            source: choose_source(&repository, here, base.as_deref())?.map(PathBuf::into_os_string),
            base_commit: Some(base_commit).filter(|_| base.as_ref() != Some(&branch)),
            base,
            start: Some(start.clone()),
            made_branch: existing.is_none().then(|| branch.clone()),
            landed: None,
        };
        Ok(Self { repository, path, branch, is_reused, start, record })
    }

    fn carry_out(&self, dir: &Path) -> Result<Created> {
        let folder = self.repository.folder();
        fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(".gitignore"), "*\n")).at(&folder)?;
        let git = Git::within(dir);
        let full_ref = branch_ref(&self.branch);
        if self.record.made_branch.is_some() {
            git.run(&["update-ref", "-m", "muxhive spawn"])
                .arg(&full_ref)
                .args([self.start.as_str(), ""])
                .done()?;
            if self.is_reused {
                git.follow_remote(&self.branch)?;
            }
        }
        let add = git.run(&["worktree", "add", "--quiet"]);
        if self.branch.as_bytes().starts_with(b"-") {
            // `worktree add` takes only a branch's short name, and this one would be an option.
            add.arg("--detach").arg(&self.path).arg(&self.start).done()?;
            Git::checkout(&self.path).run(&["symbolic-ref", "HEAD"]).arg(&full_ref).done()?;
        } else {
            add.arg(&self.path).arg(&self.branch).done()?;
        }
        let git_dir = Git::checkout(&self.path).run(&["rev-parse", "--absolute-git-dir"]).path()?;
        self.record.write(&git_dir)?;
        let worktree =
            Worktree::new(self.repository.clone(), git_dir, self.path.canonicalize().at(&self.path)?);
        // An earlier worktree of this name may have been removed with git.
        worktree.delete_snapshots()?;
        let mut warnings = Vec::new();
        let mut copied = 0;
        if let Some(source) = self.record.source.as_deref().map(Path::new) {
            submodules::populate(source, &worktree.path, &mut warnings)?;
            copied = include::copy(source, &worktree.path, &mut warnings)?;
        }
        // A `post-checkout` hook may have installed dependencies too.
        worktree.mark_installed()?;
        let reused_branch = self.is_reused;
        Ok(Created { cwd: worktree.path.clone(), worktree, reused_branch, copied, warnings })
    }

    /// Removes whatever was made. No agent has run in it, so it holds nobody's work.
    fn roll_back(&self) -> Result<()> {
        let real_path = self.path.canonicalize().unwrap_or(self.path.clone());
        let entry = self.repository.linked().into_iter().find(|(_, path)| *path == real_path);
        if is_present(&self.path) {
            delete_folder(&self.path)?;
        }
        entry.map_or(Ok(()), |(git_dir, _)| self.repository.forget(&git_dir))?;
        if self.record.made_branch.is_some() {
            self.repository.delete_branch(&self.branch, &self.start)?;
        }
        self.repository.remove_folder_if_empty();
        Ok(())
    }
}

/// Fails if a name differs from a branch's only in case, where the file system ignores that. git would take the two
/// for one branch, and yet not see that it is checked out.
fn require_exact_case<'a>(git: &Git, names: impl Iterator<Item = &'a OsStr>) -> Result<()> {
    let ignores_case = git.run(&["config", "--type=bool", "core.ignoreCase"]).optional()?;
    if !ignores_case.is_some_and(|value| value.starts_with(b"true")) {
        return Ok(());
    }
    let listing = git.run(&["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"]).text()?;
    for name in names.map(OsStr::to_string_lossy).filter(|name| listing.lines().all(|it| it != name)) {
        if let Some(other) = listing.lines().find(|other| other.to_lowercase() == name.to_lowercase()) {
            fail!(
                Refused,
                "this file system cannot tell {} from the branch {}; spell it so, or choose another name",
                quote(&*name),
                quote(other)
            );
        }
    }
    Ok(())
}

/// Returns the branch to land on, if the base names one, and the commit to start from.
fn resolve_base(git: &Git, base: Option<&OsStr>) -> Result<(Option<OsString>, String)> {
    let Some(base) = base else {
        let advice = "make one, if need be with `git commit --allow-empty -m start`";
        let head = git.commit("HEAD")?;
        let head =
            head.ok_or_else(|| error!(Invalid, "a worktree needs a git repository with a commit; {advice}"))?;
        return Ok((git.branch()?, head));
    };
    let is_branch_name = git.run(&["check-ref-format"]).arg(branch_ref(base)).optional()?.is_some();
    // Every clone has an `origin/HEAD`.
    if is_branch_name
        && base != "HEAD"
        && let Some(tip) = git.tip_here_or_remote(base)?
    {
        return Ok((Some(base.to_owned()), tip));
    }
    let Some(commit) = git.commit(base)? else {
        fail!(
            NotFound,
            "the base {} is no branch, tag or commit here; check the name, or fetch it",
            quote(base)
        );
    };
    let full_ref =
        git.run(&["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options"]).arg(base).bytes()?;
    let full_ref = without_newline(&full_ref);
    // Work that starts from `origin/main` lands on `main`.
    let on_remote =
        full_ref.strip_prefix(b"refs/remotes/").and_then(|it| it.splitn(2, |b| *b == b'/').nth(1));
    Ok((branch_of(full_ref).or(on_remote.map(|name| OsStr::from_bytes(name).to_owned())), commit))
}

/// Chooses the checkout to copy from: the first that has a `.worktreeinclude`, or else the first there is.
fn choose_source(
    repository: &Repository,
    here: Option<&Path>,
    base: Option<&OsStr>,
) -> Result<Option<PathBuf>> {
    let of_base = base.map(|base| repository.checkout_of(base)).transpose()?.flatten().map(|(_, path)| path);
    let candidates = [here.map(Path::to_owned), repository.main.clone(), of_base];
    let mut candidates = candidates.into_iter().flatten().filter(|top| top.join(".git").exists());
    Ok(candidates.clone().find(|top| top.join(INCLUDE_FILE).is_file()).or_else(|| candidates.next()))
}
