//! What agents in worktrees cost a repository of 100,000 files: runs of git while they rest, and its index lock.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use muxhive_protocol::MemberInfo;
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};

use super::meters::{Times, percent_of_a_core, print_row};
use super::stand_in::{self, AFTER_TOOL, Action, BEFORE_TOOL, PROMPT};
use super::stand_ins::{StandIn, start_rig, warm_up};
use crate::rig::{HOME, MuxKind, PROJECT, Rig, git, git_output, step, until, within, write_file};

const FOLDERS: usize = 1000;
const FILES_PER_FOLDER: usize = 100;
const AGENTS: usize = 20;
const TURNS: u32 = 10;
const IDLE_SPAN: Duration = Duration::from_secs(60);
const SLOW_TIMEOUT: Duration = Duration::from_secs(300);
/// How long git must not have run before the agents count as idle.
const SETTLED: Duration = Duration::from_secs(10);

/// Stands before git on `PATH`, and logs each run.
const LOGGING_GIT: &str = "#!/bin/sh\necho \"$*\" >>/home/dev/git.log\nexec /usr/bin/git \"$@\"\n";

fn git_runs() -> usize {
    fs::read_to_string(Path::new(HOME).join("git.log")).unwrap().lines().count()
}

pub fn measure_git() {
    let rig = start_rig(MuxKind::Tmux);
    step("making the repository");
    make_repository();
    fs::set_permissions(write_file(".local/bin/git", LOGGING_GIT), fs::Permissions::from_mode(0o755))
        .unwrap();
    rig.up();
    step("spawning the agents");
    let (first, worktree) = spawn(&rig, 0);
    // The other worktrees index every file and check out one folder, which spares the disk two million files.
    git(Path::new(PROJECT), "sparse-checkout set d0");
    let mut stand_ins = vec![first];
    stand_ins.extend((1..AGENTS).map(|number| spawn(&rig, number).0));
    warm_up(&rig, &mut stand_ins);
    within(SLOW_TIMEOUT, "each row to have its changes", || {
        rig.muxhive.agents().iter().all(|agent| agent.changes.is_some()).then_some(())
    });
    measure_idle(&rig);
    measure_turns(&rig, &mut stand_ins[0], &worktree);
}

fn make_repository() {
    for folder in 0..FOLDERS {
        for file in 0..FILES_PER_FOLDER {
            write_file(&format!("project/d{folder}/f{file}"), &format!("{file}\n"));
        }
    }
    for line in ["init -q -b main", "add .", "commit -q -m first"] {
        git(Path::new(PROJECT), line);
    }
}

fn spawn(rig: &Rig, number: usize) -> (StandIn, PathBuf) {
    let name = format!("a{number}");
    let program = stand_in::folder().join("claude");
    let member: MemberInfo =
        rig.muxhive.json(&["spawn", &name, "--worktree", "--", program.to_str().unwrap(), &name]);
    (StandIn::connect(name), member.worktree.unwrap().into())
}

fn measure_idle(rig: &Rig) {
    step("resting, with the floor open");
    rig.shortcut(&rig.person, "F");
    rig.person.sees("q close");
    let mut last = (git_runs(), Instant::now());
    within(SLOW_TIMEOUT, "git to stop running", || {
        if git_runs() != last.0 {
            last = (git_runs(), Instant::now());
        }
        (last.1.elapsed() > SETTLED).then_some(())
    });
    let before = git_runs();
    let [cpu] = percent_of_a_core([rig.muxhive.sidecar_pid() as u32], IDLE_SPAN);
    let runs = git_runs() - before;
    let what =
        format!("Runs of git in {IDLE_SPAN:?}, with {AGENTS} idle agents in worktrees of 100,000 files");
    print_row(
        11,
        &what,
        format!("{runs}; the sidecar uses {cpu:.2}% of a core"),
        format!("To spawn them, with a turn each: {before}"),
        "None",
        runs == 0,
    );
}

fn measure_turns(rig: &Rig, agent: &mut StandIn, worktree: &Path) {
    step("working");
    assert!(worktree.join(format!("d{}", FOLDERS - 1)).exists(), "this worktree should have every file");
    let git_dir = git_output(worktree, "rev-parse --absolute-git-dir");
    let inotify = Inotify::init(InitFlags::IN_NONBLOCK).unwrap();
    inotify.add_watch(git_dir.trim_end(), AddWatchFlags::IN_CREATE).unwrap();
    let new_locks = || {
        let events = std::iter::from_fn(|| inotify.read_events().ok()).flatten();
        events.filter(|event| event.name.as_deref().is_some_and(|name| name == "index.lock")).count()
    };
    let before = git_runs();
    let turn = |number: u32| {
        let prompt = agent.hook(PROMPT);
        agent.act(Action::Show { working: true });
        agent.hook(BEFORE_TOOL);
        fs::write(worktree.join(format!("d{number}/f0")), "changed\n").unwrap();
        agent.hook(AFTER_TOOL);
        rig.muxhive.ok(&["diff", &agent.name]);
        agent.set_working(false);
        until("the row to count the file", || {
            rig.muxhive.agents().iter().any(|agent| agent.changes.is_some_and(|all| all.files == number))
        });
        prompt
    };
    let prompts = Times::from_iter((1..=TURNS).map(turn));
    let locks = new_locks();
    let runs = git_runs() - before;
    git(worktree, "add d1");
    let own_locks = new_locks();
    assert!(own_locks > 0, "the watch has missed a lock");
    print_row(
        12,
        &format!(
            "Times that muxhive takes git's index lock, in {TURNS} turns in such a worktree, each with a `diff`"
        ),
        format!("{locks}, in {runs} runs of git. A prompt waits for its snapshot: {prompts}"),
        format!("One `git add`: {own_locks}"),
        "None",
        locks == 0,
    );
}
