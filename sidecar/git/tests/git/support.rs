//! A repository in a temporary folder, and the person who works in it.

use std::ffi::OsStr;
use std::fmt::Debug;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use muxhive_git::{NewWorktree, Result, Worktree, create};
use tempfile::TempDir;

pub const LONG: Duration = Duration::from_secs(120);

/// Ten lines, so that two sides can change the file without a conflict.
pub const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n";

const SCRATCH: &str = "MUXHIVE_TEST_SCRATCH";

/// Returns a command that runs the present test again.
pub fn this_test() -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"]);
    command
}

/// Runs a test in a process with a scratch HOME, so that git reads none of the developer's settings.
pub fn isolated(test: impl FnOnce()) {
    if std::env::var_os(SCRATCH).is_some() {
        return test();
    }
    let home = tempfile::tempdir().unwrap();
    let config = "[user]\nname = Person\nemail = person@example.com\n[init]\ndefaultBranch = main\n\
                  [protocol \"file\"]\nallow = always\n[maintenance]\nauto = false\n";
    write(home.path(), ".gitconfig", config);
    let mut command = this_test();
    let kept = std::env::vars().filter(|(name, _)| name == "PATH" || name.starts_with("MUXHIVE_"));
    command.env_clear().envs(kept).env("HOME", home.path()).env("GIT_CONFIG_NOSYSTEM", "1").env(SCRATCH, "1");
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
    print!("{printed}");
}

/// Runs a test with a new [`Shop`], in isolation.
pub fn with_shop(test: impl FnOnce(&Shop)) {
    isolated(|| test(&Shop::new()));
}

/// A repository with one commit on `main`, and an ignored `.env` that worktrees get a copy of.
pub struct Shop {
    /// The folder around the repository.
    pub root: PathBuf,
    pub main: PathBuf,
    _folder: TempDir,
}

impl Shop {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("a \"b\":c ").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let main = root.join("my shop");
        write(&main, ".gitignore", ".env\nbuild/\n");
        write(&main, ".worktreeinclude", ".env\n");
        write(&main, ".env", "KEY=1\n");
        write(&main, "src/lib.txt", "lib\n");
        git(&main, "init -q");
        commit(&main, "a.txt", LINES);
        Self { root, main, _folder: folder }
    }

    pub fn spawn(&self, name: &str) -> Worktree {
        spawn(&self.main, name)
    }

    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        assert!(!self.main.join(".muxhive").exists());
        let entries = fs::read_dir(self.main.join(".git")).unwrap().map(|it| it.unwrap().file_name());
        let ours: Vec<_> =
            entries.filter(|it| it == "worktrees" || it.to_string_lossy().contains("muxhive")).collect();
        assert!(ours.is_empty(), "{ours:?}");
        assert_eq!(git(&self.main, "for-each-ref refs/muxhive refs/heads/muxhive"), "");
        assert_eq!(git(&self.main, "status --porcelain"), "");
    }
}

#[track_caller]
pub fn spawn(dir: &Path, name: &str) -> Worktree {
    let created = create(dir, &NewWorktree { name, ..NewWorktree::default() }).unwrap();
    assert_eq!(created.warnings, [""; 0]);
    created.worktree
}

/// Runs git with arguments that spaces separate.
#[track_caller]
pub fn git(dir: &Path, line: &str) -> String {
    git_with(dir, &line.split(' ').collect::<Vec<_>>())
}

#[track_caller]
pub fn git_with(dir: &Path, arguments: &[impl AsRef<OsStr> + Debug]) -> String {
    let output = Command::new("git").current_dir(dir).args(arguments).output().unwrap();
    assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

pub fn write(dir: &Path, name: impl AsRef<Path>, text: &str) {
    let path = dir.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

pub fn write_script(dir: &Path, name: &str, script: &str) {
    write(dir, name, &format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(dir.join(name), fs::Permissions::from_mode(0o755)).unwrap();
}

#[track_caller]
pub fn read(dir: &Path, name: impl AsRef<Path>) -> String {
    fs::read_to_string(dir.join(name)).unwrap()
}

/// Writes a file, and commits everything with the message `Write NAME`.
#[track_caller]
pub fn commit(dir: &Path, name: &str, text: &str) {
    write(dir, name, text);
    git(dir, "add -A");
    git_with(dir, &["commit", "-q", "-m", &format!("Write {name}")]);
}

#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.message.contains(words), "{error}");
}
