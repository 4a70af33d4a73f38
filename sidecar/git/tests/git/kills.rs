//! Kills each operation before and after each of its git commands, and looks for all the work afterwards.
//!
//! The operation runs in a process of its own, whose `git` is a script that counts. It passes over the commands
//! that only look up a name. The seed chooses the work, and `MUXHIVE_KILL_SEED=N` tries another.

use std::env;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use fastrand::Rng;
use muxhive_git::{Repository, Strategy, Worktree};

use crate::support::*;

const COUNTING_GIT: &str = r#"PATH=${PATH#*:}
case " $* " in *" rev-parse "* | *" symbolic-ref "* | *" merge-base "* | *" config "*) exec git "$@" ;; esac
read -r count <"$HOME/count"; echo $((count + 1)) >"$HOME/count"
[ "$count" = "$KILL_AT" ] || exec git "$@"
[ "$KILL_AFTER" = false ] || git "$@"
kill -9 $PPID"#;

/// Work that must survive, each piece with a text of its own.
#[derive(Default)]
struct Work {
    commits: Vec<String>,
    texts: Vec<String>,
}

impl Work {
    fn text(&mut self, rng: &mut Rng) -> String {
        self.texts.push(format!("work-{:016x}", rng.u64(..)));
        self.texts.last().unwrap().clone()
    }

    fn commit(&mut self, dir: &Path, rng: &mut Rng) {
        for _ in 0..rng.usize(1..3) {
            let text = self.text(rng);
            commit(dir, &format!("src/{text}"), &text);
            self.commits.push(git(dir, "rev-parse HEAD"));
        }
    }

    /// Leaves a staged, an unstaged, a new and an ignored file.
    fn leave_uncommitted(&mut self, dir: &Path, rng: &mut Rng) {
        let staged = format!("staged-{}", rng.u32(..));
        write(dir, &staged, &self.text(rng));
        git(dir, &format!("add {staged}"));
        for file in [staged, format!("new/{}", rng.u32(..)), format!("build/{}", rng.u32(..))] {
            write(dir, file, &self.text(rng));
        }
    }

    /// Checks that a ref leads to each commit, and that each text is in a file, an index or such a commit.
    fn assert_reachable(&self, shop: &Shop) {
        git(&shop.main, "fsck --no-dangling");
        let mut found = git(&shop.main, "log --all --patch -m --format=%H");
        for top in [shop.main.clone(), shop.main.join(".muxhive/worktrees/api")] {
            if top.join(".git").exists() && top.join("a.txt").exists() {
                found += &git(&top, "diff --cached");
            }
        }
        let files =
            Command::new("grep").args(["-rh", "--exclude-dir=.git", "work-"]).arg(&shop.main).output();
        found += &String::from_utf8_lossy(&files.unwrap().stdout);
        for piece in self.commits.iter().chain(&self.texts) {
            assert!(found.contains(piece), "{piece} is lost");
        }
    }
}

/// For each step of `operation`: prepares a repository, kills it there, and has `recover` finish the job.
fn kill_at_each_step(
    prepare: impl Fn(&Shop, &mut Work, &mut Rng),
    operation: impl Fn(&Path),
    recover: impl Fn(&Shop),
) {
    if let Some(main) = env::var_os("KILL_IN") {
        return operation(Path::new(&main));
    }
    isolated(|| {
        let home = env::home_dir().unwrap();
        write_script(&home, "bin/git", COUNTING_GIT);
        let path = format!("{}/bin:{}", home.display(), env::var("PATH").unwrap());
        let seed = env::var("MUXHIVE_KILL_SEED").map_or(17, |seed| seed.parse().unwrap());
        for (step, is_after) in (0..).flat_map(|step| [(step, false), (step, true)]) {
            let shop = Shop::new();
            let mut work = Work::default();
            prepare(&shop, &mut work, &mut Rng::with_seed(seed));
            write(&home, "count", "0\n");
            let mut child = this_test();
            child.env("PATH", &path).env("KILL_IN", &shop.main).env("KILL_AT", step.to_string());
            let status =
                child.env("KILL_AFTER", is_after.to_string()).stdout(Stdio::null()).status().unwrap();
            println!("seed {seed}, step {step}, after it: {is_after}");
            work.assert_reachable(&shop);
            if status.success() {
                return assert!(step > 5, "the script was not used");
            }
            assert_eq!(status.signal(), Some(9));
            recover(&shop);
            work.assert_reachable(&shop);
        }
    });
}

fn api(main: &Path) -> Worktree {
    Repository::discover(main).unwrap().find("api").unwrap()
}

/// Does what `muxhive worktree prune` does, and checks that this leaves no worktree or branch.
fn prune(shop: &Shop) {
    let repository = Repository::discover(&shop.main).unwrap();
    for worktree in repository.worktrees().unwrap() {
        assert!(worktree.is_prunable().unwrap(), "{:?}", worktree.unsaved_work());
        worktree.remove(false).unwrap();
    }
    repository.prune_leftovers().unwrap();
    assert!(!shop.main.join(".muxhive").exists() && !shop.main.join(".git/worktrees").exists());
    assert_eq!(git(&shop.main, "for-each-ref --format=%(refname)"), "refs/heads/main");
}

#[test]
fn a_killed_spawn_loses_nothing() {
    kill_at_each_step(
        |shop, work, rng| {
            work.commit(&shop.main, rng);
            work.leave_uncommitted(&shop.main, rng);
        },
        |main| drop(spawn(main, "api")),
        prune,
    );
}

#[test]
fn a_killed_undo_loses_nothing() {
    kill_at_each_step(
        |shop, work, rng| {
            let api = shop.spawn("api");
            work.leave_uncommitted(&api.path, rng);
            api.snapshot(LONG).unwrap();
            work.commit(&api.path, rng);
            work.leave_uncommitted(&api.path, rng);
        },
        |main| drop(api(main).undo(None).unwrap()),
        |shop| drop(api(&shop.main).undo(None).unwrap()),
    );
}

fn kill_merge(strategy: Strategy) {
    kill_at_each_step(
        |shop, work, rng| {
            let api = shop.spawn("api");
            work.commit(&api.path, rng);
            work.commit(&shop.main, rng);
            write(&shop.main, "untracked", &work.text(rng));
            write(&api.path, ".env", &work.text(rng));
        },
        |main| drop(api(main).merge(strategy, None).unwrap()),
        |shop| {
            assert_eq!(git(&shop.main, "status --porcelain"), "?? untracked");
            let api = api(&shop.main);
            api.merge(strategy, None).unwrap();
            assert!(api.is_merged().unwrap());
        },
    );
}

#[test]
fn a_killed_merge_loses_nothing() {
    kill_merge(Strategy::Merge);
}

#[test]
fn a_killed_squash_loses_nothing() {
    kill_merge(Strategy::Squash);
}

#[test]
fn a_killed_rebase_loses_nothing() {
    kill_merge(Strategy::Rebase);
}

#[test]
fn a_killed_removal_loses_nothing() {
    kill_at_each_step(
        |shop, work, rng| {
            let api = shop.spawn("api");
            api.snapshot(LONG).unwrap();
            work.commit(&api.path, rng);
            api.merge(Strategy::Merge, None).unwrap();
            work.leave_uncommitted(&shop.main, rng);
        },
        |main| drop(api(main).remove(false).unwrap()),
        prune,
    );
}
