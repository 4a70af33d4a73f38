//! `worktree` in a real repository, with worktrees that the person made and no agent.

use serde_json::{Value, json};

use crate::home::finish;
use crate::support::Machine;

/// Runs a script in the repository `shop`, with `muxhive` on its PATH. Returns whether it succeeded, and its output.
fn sh(machine: &Machine, script: &str) -> (bool, String) {
    let binaries = std::path::Path::new(env!("CARGO_BIN_EXE_muxhive")).parent().unwrap();
    let mut shell = machine.home.command("/bin/sh");
    shell.env("PATH", format!("{}:/usr/bin:/bin", binaries.display()));
    let output = finish(shell.args(["-ec", &format!("mkdir -p shop; cd shop; {script}")]), b"");
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn ok(machine: &Machine, script: &str) -> String {
    let (has_succeeded, printed) = sh(machine, script);
    assert!(has_succeeded, "{script}: {printed}");
    printed
}

#[track_caller]
fn assert_refused(machine: &Machine, script: &str, why: &str) {
    let (has_succeeded, printed) = sh(machine, script);
    assert!(!has_succeeded && printed.contains(why), "{script}: {printed}");
}

fn with_worktree() -> Machine {
    let machine = Machine::new();
    ok(
        &machine,
        "git config --global user.name Ann; git config --global user.email ann@example.com
        git init -q -b main; git commit -q --allow-empty -m first; git worktree add -q -b fix ../fix",
    );
    machine
}

#[test]
fn the_persons_worktree_is_listed_and_removed_only_when_asked() {
    let machine = with_worktree();
    ok(&machine, "cd ../fix; echo work >a.txt");
    assert_refused(&machine, "muxhive worktree remove fix", "uncommitted work in a.txt");
    ok(
        &machine,
        "git -C ../fix add .; git -C ../fix commit -qm work; git merge -q --squash fix; git commit -qm all",
    );
    let listed: Value = serde_json::from_str(&ok(&machine, "muxhive worktree list --json")).unwrap();
    let fields = ["name", "branch", "base", "agent", "merged", "own"].map(|key| &listed["worktrees"][0][key]);
    assert_eq!(json!(fields), json!(["fix", "fix", "main", null, true, false]));

    ok(&machine, "muxhive worktree prune; test -e ../fix/a.txt");
    ok(&machine, "muxhive worktree remove ../fix; test ! -e ../fix; git rev-parse fix");
    assert_refused(&machine, "muxhive worktree remove fix", "no worktree is named fix");
}

#[test]
fn allow_shows_the_commands_and_needs_a_terminal_or_yes() {
    let machine = with_worktree();
    assert_refused(&machine, "muxhive worktree allow --yes", "has no .muxhive.toml");
    machine.home.write("shop/.muxhive.toml", "[worktree]\nteardown = \"touch ~/ran\\r# harmless\"");
    assert_refused(&machine, "muxhive worktree allow", r#"teardown = "touch ~/ran\r# harmless""#);
    assert!(ok(&machine, "muxhive worktree remove fix").contains("teardown has not run"));
}

#[test]
fn an_allowed_command_outlasts_a_restart_and_is_not_the_operator() {
    let machine = with_worktree();
    machine.home.write("shop/.muxhive.toml", "[worktree]\nteardown = 'muxhive resume --all'");
    ok(&machine, "muxhive worktree allow --yes");
    machine.kill_sidecar();
    assert_refused(&machine, "muxhive worktree remove fix", "only the operator can resume");
    ok(&machine, "test -e ../fix; muxhive worktree remove fix --force; test ! -e ../fix");
}

#[test]
fn a_git_hook_that_muxhive_sets_off_is_not_the_operator() {
    let machine = with_worktree();
    let hook = "#!/bin/sh\nmuxhive resume --all 2>~/answer\n";
    machine.home.write("hook", hook);
    ok(&machine, "install ~/hook .git/hooks/post-merge; git -C ../fix commit -q --allow-empty -m work");
    ok(&machine, "muxhive merge fix; grep 'only the operator can resume' ~/answer");
}

#[test]
fn a_sidecar_that_is_killed_during_a_check_or_a_teardown_loses_nothing() {
    let machine = with_worktree();
    let kill = "test ! -e ~/pid || { pid=$(cat ~/pid); rm ~/pid; kill -9 $pid; }";
    let commands = format!("[worktree]\ncheck = '{kill}'\nteardown = '{kill}'");
    machine.home.write("shop/.muxhive.toml", &commands);
    ok(&machine, "muxhive worktree allow --yes; cd ../fix; echo work >a.txt; git add .; git commit -qm work");
    for (command, done) in [("merge fix", "test -e a.txt"), ("worktree remove fix", "test ! -e ../fix")] {
        machine.home.write("pid", machine.json(&["ping"])["pid"].to_string());
        assert!(!sh(&machine, &format!("muxhive {command}")).0);
        assert!(!sh(&machine, done).0);
        ok(&machine, &format!("grep work ../fix/a.txt; muxhive {command}; {done}"));
    }
}

#[test]
fn a_failed_check_prints_its_output_once_and_no_pass() {
    let machine = with_worktree();
    machine.home.write("shop/.muxhive.toml", "[worktree]\ncheck = 'echo broken; false'");
    assert_eq!(ok(&machine, "muxhive worktree allow --yes >~/log; ! muxhive check fix 2>~/log"), "broken\n");
}

#[test]
fn allow_works_at_the_top_of_a_bare_layout() {
    let machine = with_worktree();
    let script = "git clone -q --bare . ~/bare/.bare; cd ~/bare; echo 'gitdir: .bare' >.git
        git worktree add -q main main; echo '[worktree]' >main/.muxhive.toml; muxhive worktree allow --yes";
    assert!(ok(&machine, script).contains("main/.muxhive.toml may run"));
}
