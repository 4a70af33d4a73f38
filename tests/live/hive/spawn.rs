//! `spawn`, its cap and its worktrees.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use muxhive_protocol::{MemberInfo, State};

use super::{assert_refused, await_mail, rig_for_hive};
use crate::rig::{
    Agent, CLAUDE, Harness, Journey, MuxKind, PROJECT, Rig, Tier, each_mux, git, matrix, step, until,
    write_file,
};

pub fn journeys() -> Vec<Journey> {
    let mut journeys =
        matrix("hive_spawns_a_member_without_taking_the_focus", &[], spawns_without_taking_focus);
    journeys.extend(each_mux("claude::MUX::hive_caps_what_agents_spawn", &[], caps_what_agents_spawn));
    journeys.push(Journey::new(
        "tmux::hive_never_removes_a_worktree_with_work",
        Tier::Quick,
        keeps_a_worktree_with_work,
    ));
    journeys.push(Journey::new(
        "tmux::hive_leaves_nothing_of_a_failed_worktree",
        Tier::Full,
        cleans_up_a_failed_checkout,
    ));
    journeys.push(Journey::new(
        "tmux::hive_member_that_joins_again_has_its_worktree",
        Tier::Full,
        rejoining_keeps_the_worktree,
    ));
    journeys.extend(each_mux("MUX::hive_spawn_runs_the_allowed_setup_first", &[], runs_setup_first));
    journeys
}

fn spawns_without_taking_focus(harness: &'static Harness, mux: MuxKind) {
    let rig = rig_for_hive(harness, mux);
    // A first start accepts the hook review, which would otherwise block the spawned agent.
    if harness.hook_review.is_some() {
        rig.start(harness, "reviewed");
    }
    let dir = Path::new(PROJECT).join("it's #{here}");
    fs::create_dir(&dir).unwrap();
    harness.trust_folder(&dir);
    let shell = rig.shell();
    shell.visit();
    let args =
        ["spawn", "helper", "--harness", harness.id, "--role", "tester", "--prompt", "first-prompt", "--cwd"];
    let helper: MemberInfo = rig.muxhive.json(&[&args[..], &[dir.to_str().unwrap()]].concat());
    assert!(rig.model.receives("first-prompt", 0).raw.contains(r#"You are \"helper\" (role: tester)"#));
    let status = Agent::new(harness, rig.pane(&helper.pane.unwrap())).status().unwrap();
    assert_eq!((&*status.name, status.cwd.as_deref()), ("helper", dir.to_str()));
    assert_eq!(rig.mux.focused(), Some(shell.id));
    assert_eq!(rig.model.prompts_with("first-prompt").len(), 1);
    assert_refused(&rig, &["spawn", "helper"], "already");
}

fn caps_what_agents_spawn(mux: MuxKind) {
    write_file(".config/muxhive/config.toml", "[hive]\nspawn = 1\n");
    let rig = rig_for_hive(&CLAUDE, mux);
    crate::rig::edit_json(".claude/settings.json", |settings| {
        settings["permissions"]["allow"].as_array_mut().unwrap().push("Bash(muxhive spawn:*)".into())
    });
    let lead = rig.start(&CLAUDE, "lead");
    rig.muxhive.ok(&["gate", "lead", "WebFetch"]);
    let turn = lead.prompt("DO[run muxhive spawn one --prompt do-this] DO[run muxhive spawn two] DO[run muxhive spawn three -- sh]");
    let printed = rig.model.receives(&turn.prompt, 3).raw;
    assert!(
        printed.contains("may have 1 spawned agents")
            && printed.contains("only the operator can spawn a command")
    );
    assert_eq!(await_mail(&rig, "one", "do-this").from, "lead");
    until("it to read its first prompt", || rig.model.has_seen("from agent lead (not the operator) to one"));
    let agents = rig.muxhive.agents();
    assert!(agents.len() == 2 && agents.iter().all(|agent| agent.gates == ["WebFetch"]), "{agents:?}");
    assert_eq!(rig.mux.focused().as_ref(), Some(&lead.id));
}

fn rig_in_a_repository() -> Rig {
    let rig = Rig::new(MuxKind::Tmux);
    rig.up();
    git(Path::new(PROJECT), "init -q");
    git(Path::new(PROJECT), "commit -q --allow-empty -m first");
    rig
}

#[track_caller]
fn assert_no_worktree_is_left() {
    for left in [".muxhive", ".git/worktrees/api", ".git/refs/heads/muxhive/api"] {
        assert!(!Path::new(PROJECT).join(left).exists(), "{left} is left");
    }
}

fn cleans_up_a_failed_checkout() {
    let rig = rig_in_a_repository();
    let spawn = ["spawn", "api", "--worktree", "--", "cat"];
    let script = "#!/bin/sh\ntouch half-made\necho no-lfs-here >&2\nexit 2\n";
    let hook = write_file("project/.git/hooks/post-checkout", script);
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    assert_refused(&rig, &spawn, "no-lfs-here");
    assert_no_worktree_is_left();

    step("a branch that was there before stays");
    git(Path::new(PROJECT), "branch muxhive/api");
    assert_refused(&rig, &spawn, "no-lfs-here");
    git(Path::new(PROJECT), "branch -d muxhive/api");

    step("with the hook gone, the same name works");
    fs::remove_file(hook).unwrap();
    rig.muxhive.ok(&spawn);
}

fn runs_setup_first(mux: MuxKind) {
    let rig = Rig::new(mux);
    rig.up();
    git(Path::new(PROJECT), "init -q");
    git(Path::new(PROJECT), "commit -q --allow-empty -m first");
    let spawn = |name| ["spawn", name, "--worktree", "--no-join", "--", "cat"];
    write_file(
        "project/.muxhive.toml",
        "[worktree]\nsetup = 'touch half-made; echo no-$((1+1))-database; exit 3'",
    );
    rig.muxhive.ok(&["worktree", "allow", "--yes"]);
    assert_refused(&rig, &spawn("api"), "no-2-database");
    assert_no_worktree_is_left();

    step("a file that has changed is not run");
    write_file("project/.muxhive.toml", "[worktree]\nsetup = 'echo $MUXHIVE_PORT >port'");
    assert!(rig.muxhive.ok(&spawn("early")).contains("its setup has not run"));
    assert!(!Path::new(PROJECT).join(".muxhive/worktrees/early/port").exists());

    step("each setup has its own ports, and has ended when spawn returns");
    rig.muxhive.ok(&["worktree", "allow", "--yes"]);
    let [api, web] = ["api", "web"].map(|name| {
        let spawned: MemberInfo = rig.muxhive.json(&spawn(name));
        let port = fs::read_to_string(Path::new(&spawned.worktree.unwrap()).join("port")).unwrap();
        port.trim().parse::<u16>().unwrap()
    });
    assert!(api.abs_diff(web) >= 10, "{api} {web}");
    assert!(rig.muxhive.agents().iter().all(|agent| agent.hive.is_none()));

    step("a restored agent has its ports again");
    let running = || rig.muxhive.agents().into_iter().find(|it| it.name == "web" && it.state != State::Gone);
    rig.muxhive.ok(&["pane", "close", "web", "--force"]);
    until("web to end", || running().is_none());
    rig.muxhive.ok(&["restore", "web"]);
    assert_eq!(muxhive_os::variable(running().unwrap().pid, "MUXHIVE_PORT"), Some(web.to_string()));

    step("a forced removal closes the window");
    rig.muxhive.ok(&["worktree", "remove", "api", "--force"]);
    assert!(rig.muxhive.agents().iter().all(|agent| agent.name != "api"));
}

fn rejoining_keeps_the_worktree() {
    let rig = rig_in_a_repository();
    let spawned: MemberInfo = rig.muxhive.json(&["spawn", "api", "--worktree", "--", "cat"]);
    let worktree = spawned.worktree.unwrap();
    assert!(rig.muxhive.ok(&["leave", "api"]).contains("an agent runs in it"));
    let joined: MemberInfo = rig.muxhive.json(&["join", "api"]);
    assert_eq!(joined.worktree.as_ref(), Some(&worktree));

    step("another member in the same worktree does not own it");
    let guest: MemberInfo = rig.muxhive.json(&["spawn", "guest", "--cwd", &worktree, "--", "cat"]);
    assert_eq!(guest.worktree, None);
    for name in ["api", "guest"] {
        rig.muxhive.ok(&["pane", "close", name, "--force"]);
    }
    until("them to end", || rig.muxhive.agents().iter().all(|agent| agent.state == State::Gone));
    assert!(rig.muxhive.ok(&["leave", "api"]).contains("is removed"));
    assert_no_worktree_is_left();
}

fn keeps_a_worktree_with_work() {
    let rig = Rig::new(MuxKind::Tmux);
    rig.up();
    let project = Path::new(PROJECT);
    assert_refused(&rig, &["spawn", "none", "--worktree", "--", "cat"], "needs a git repository");
    git(project, "init -q");
    git(project, "commit -q --allow-empty -m first");
    assert_refused(&rig, &["spawn", "typo", "--worktree", "--", "no-such-cli"], "did not start");
    assert!(!project.join(".muxhive").exists());

    for (name, outcome) in
        [("dirty", "uncommitted"), ("ahead", "not merged"), ("merged", "is removed"), ("clean", "is removed")]
    {
        step(name);
        let member: MemberInfo = rig.muxhive.json(&["spawn", name, "--worktree", "--", "cat"]);
        let worktree = std::path::PathBuf::from(member.worktree.unwrap());
        if name != "clean" {
            fs::write(worktree.join(name), "work").unwrap();
        }
        if matches!(name, "ahead" | "merged") {
            git(&worktree, "add .");
            git(&worktree, "commit -q -m work");
        }
        if name == "merged" {
            git(project, "merge -q muxhive/merged");
        }
        rig.muxhive.ok(&["pane", "close", name, "--force"]);
        until("it to end", || rig.muxhive.agents().iter().all(|agent| agent.state == State::Gone));
        assert!(worktree.exists());
        let printed = rig.muxhive.ok(&["leave", name]);
        assert!(printed.contains(outcome) && worktree.exists() == (outcome != "is removed"), "{printed}");
    }
    let status = Command::new("git").args(["status", "--porcelain"]).current_dir(project).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&status.stdout), "");
}
