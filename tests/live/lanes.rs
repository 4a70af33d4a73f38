//! Real agents take turns in a lane, judged by the timestamps that their tools write.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use muxhive_protocol::{Control, Lane, LaneCall, LaneStage, Lanes, MuxKind, State};

use crate::rig::{
    Agent, CLAUDE, CODEX, GEMINI, HOME, Harness, Journey, REST, Rig, Tier, each_harness, edit_json,
    pid_by_last_args, poll_slowly, run_count, stays, step, until, write_file,
};

/// `suite NAME` adds the time to `~/runs/NAME` until `~/ends/NAME` exists. Like a real test suite it prints, and so
/// dies once nobody reads its output.
const SUITE: &str = r#"#!/bin/sh
until date +%s%N >>"$HOME/runs/$1"; [ -e "$HOME/ends/$1" ]; do printf .; sleep 0.3; done
"#;

pub fn journeys() -> Vec<Journey> {
    let mut journeys = each_harness("a_lane_counts_background_commands_and_subagents", &[], take_turns);
    journeys.push(Journey::new("tmux::six_agents_share_a_lane_of_two", Tier::Full, six_agents_share_a_lane));
    journeys
}

/// Starts a session with a lane for `suite`, which every CLI runs without asking, and `suite-asks`, which none does.
fn rig_with_lane(harnesses: &[&Harness], max: u32) -> Rig {
    poll_slowly();
    let rig = Rig::new(MuxKind::Tmux);
    for name in ["suite", "suite-asks"] {
        let file = write_file(&format!(".local/bin/{name}"), SUITE);
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }
    fs::create_dir(Path::new(HOME).join("runs")).unwrap();
    write_file(
        ".config/muxhive/config.toml",
        &format!("[lanes.tests]\ncalls = ['Bash(suite*)']\nmax = {max}\n"),
    );
    for harness in harnesses {
        allow_suite(harness);
        rig.muxhive.ok(&["setup", harness.id, "--yes"]);
    }
    rig.up();
    rig
}

fn allow_suite(harness: &Harness) {
    match harness.id {
        "claude" => edit_json(".claude/settings.json", |settings| {
            settings["permissions"]["allow"].as_array_mut().unwrap().push("Bash(suite *)".into());
        }),
        "opencode" => edit_json(".config/opencode/opencode.json", |settings| {
            settings["permission"]["bash"]["suite *"] = "allow".into();
        }),
        "codex" => {
            write_file(
                ".codex/rules/suite.rules",
                "prefix_rule(pattern = [\"suite\"], decision = \"allow\")\n",
            );
        }
        _ => {
            let rule =
                "toolName = 'run_shell_command'\ncommandPrefix = 'suite'\ndecision = 'allow'\npriority = 100";
            write_file(".gemini/policies/suite.toml", &format!("[[rule]]\n{rule}\n"));
        }
    }
}

/// Returns the times that the run of this name has written, in nanoseconds.
fn timestamps(name: &str) -> Vec<u128> {
    let text = fs::read_to_string(Path::new(HOME).join("runs").join(name)).unwrap_or_default();
    text.lines().map(|line| line.parse().unwrap()).collect()
}

fn has_started(name: &str) -> bool {
    !timestamps(name).is_empty()
}

#[track_caller]
fn await_start(name: &str) {
    until(&format!("the run {name} to start"), || has_started(name));
}

fn end(name: &str) {
    write_file(&format!("ends/{name}"), "");
}

/// Returns the most of these runs that were ever running at once.
fn most_at_once(names: &[&str]) -> usize {
    let span = |name: &&str| {
        let times = timestamps(name);
        assert!(!times.is_empty(), "{name} never ran");
        times[0]..=times[times.len() - 1]
    };
    let spans: Vec<_> = names.iter().map(span).collect();
    eprintln!("the runs {names:?} lasted {spans:?}");
    let running_at = |time: &u128| spans.iter().filter(|span| span.contains(time)).count();
    spans.iter().map(|span| running_at(span.start())).max().unwrap()
}

fn lane(rig: &Rig) -> Lane {
    rig.muxhive.json::<Lanes>(&["lanes"]).lanes.remove(0)
}

fn agents_of(calls: &[LaneCall]) -> Vec<&str> {
    calls.iter().map(|call| call.agent.as_str()).collect()
}

/// Waits until the agent's row names the lane, and returns the agents that it is behind.
#[track_caller]
fn await_lane(agent: &Agent) -> Vec<String> {
    agent.status_when("it to wait for the lane", |status| status.lane.as_deref() == Some("tests")).lane_behind
}

#[track_caller]
fn await_background(rig: &Rig, agent: &str) {
    until("the command to keep its place in the background", || {
        lane(rig).running.iter().any(|call| call.agent == agent && call.stage == LaneStage::Background)
    });
}

#[track_caller]
fn await_empty_lane(rig: &Rig) {
    until("the lane to be empty", || {
        let Lane { running, waiting, asking, .. } = lane(rig);
        running.is_empty() && waiting.is_empty() && asking.is_empty()
    });
}

fn six_agents_share_a_lane() {
    let rig = rig_with_lane(&[&CLAUDE, &CODEX, &GEMINI], 2);
    let [api, web, cli] = ["api", "web", "cli"].map(|name| rig.start(&CLAUDE, name));
    let [db, ops] = ["db", "ops"].map(|name| rig.start(&CODEX, name));
    let docs = rig.start(&GEMINI, "docs");

    step("two calls run, and four wait in the order in which they came");
    for (agent, name) in [(&api, "api"), (&db, "db")] {
        agent.prompt(&format!("DO[run suite {name}]"));
        await_start(name);
    }
    web.prompt("DO[run suite-asks refused]");
    assert_eq!(await_lane(&web), ["api", "db"]);
    for (agent, name) in [(&docs, "docs"), (&cli, "cli"), (&ops, "ops")] {
        agent.prompt(&format!("DO[run suite {name}] DO[run mark {name}]"));
        await_lane(agent);
    }
    assert_eq!(agents_of(&lane(&rig).waiting), ["web", "docs", "cli", "ops"]);
    assert!(rig.muxhive.ok(&["status", "web"]).contains("lane tests, behind api, db"));
    eprintln!("{}{}", rig.muxhive.ok(&["lanes"]), rig.muxhive.ok(&["status"]));
    let shell = rig.shell();
    shell.run("muxhive floor");
    shell.shows("lane tests, behind api");
    eprintln!("{}", shell.screen());

    step("Esc frees a place, and an unanswered dialog does not keep it");
    api.press(api.harness.interrupt);
    web.shows(web.harness.permission.shows);
    await_start("docs");
    assert_eq!(agents_of(&lane(&rig).asking), ["web"]);

    step("a refused call leaves the lane");
    web.visit();
    web.answer(&["Escape"]);
    web.await_state(REST);
    until("the refused call to leave", || lane(&rig).asking.is_empty());
    assert!(!has_started("refused") && !has_started("cli"));

    step("an agent's death frees its place");
    docs.kill_foreground();
    await_start("cli");

    step("Codex lets an interrupted command run on, and so it keeps its place");
    db.press(db.harness.interrupt);
    await_background(&rig, "db");
    assert!(!has_started("ops"));
    end("db");
    await_start("ops");

    step("all finish");
    end("cli");
    end("ops");
    until("the turns to go on", || (run_count("cli"), run_count("ops")) == (1, 1));
    await_empty_lane(&rig);
    assert_eq!(most_at_once(&["api", "db", "docs", "cli", "ops"]), 2);
    assert!(!has_started("refused"));
}

fn take_turns(harness: &'static Harness) {
    let rig = rig_with_lane(&[harness], 1);
    let [api, web] = ["api", "web"].map(|name| rig.start(harness, name));

    step("a background command keeps its place after its turn");
    // OpenCode has no tool for that, so its shell does it.
    let script = match harness.id {
        "opencode" => "DO[run suite first >/dev/null 2>&1 &]",
        _ => "DO[background suite first]",
    };
    api.prompt(script);
    await_start("first");
    await_background(&rig, "api");

    step("a subagent's call waits, and a pause takes it out of the queue");
    web.prompt("DO[subagent suite inner]");
    assert_eq!(await_lane(&web), ["api"]);
    rig.muxhive.ok(&["pause", "web"]);
    web.status_when("the pause to hold it", |it| it.control == Control::Paused && it.lane.is_none());
    rig.muxhive.ok(&["resume", "web"]);
    await_lane(&web);
    stays("the subagent's call waits", || !has_started("inner"));
    end("first");
    await_start("inner");
    assert_eq!(most_at_once(&["first", "inner"]), 1);

    if harness.id == "claude" {
        refused_before_the_hook_times_out(&rig);
    }
    end("inner");
    await_empty_lane(&rig);
    match harness.id {
        "claude" | "opencode" => approval_waits_for_a_place(&api, &web),
        "gemini" => a_batch_does_not_wait_for_itself(&api),
        _ => {}
    }
    await_empty_lane(&rig);

    a_subagent_keeps_its_place(&api, &web);

    step("with the sidecar dead, the lane is open");
    for agent in [&api, &web] {
        agent.settles();
    }
    api.prompt("DO[run suite placed]");
    await_start("placed");
    web.prompt("DO[run suite unheld]");
    await_lane(&web);
    rig.kill_sidecar();
    await_start("unheld");
    assert!(pid_by_last_args(&["suite", "placed"]).is_some());
}

fn a_subagent_keeps_its_place(first: &Agent, second: &Agent) {
    step("in a lane for subagents, each keeps its place until it ends, and its own calls do not wait for it");
    let rig = first.rig;
    write_file(".config/muxhive/config.toml", "[lanes.tests]\ncalls = ['Agent', 'Bash(suite*)']\n");
    until("the config to be in force", || lane(rig).calls.len() == 2);
    for agent in [first, second] {
        agent.settles();
    }
    first.prompt("DO[subagent suite early]");
    await_start("early");
    second.prompt("DO[subagent mark later]");
    await_lane(second);
    stays("the second subagent waits", || run_count("later") == 0);
    end("early");
    until("the second subagent to run", || run_count("later") == 1);
    await_empty_lane(rig);
}

fn refused_before_the_hook_times_out(rig: &Rig) {
    step("a call that can wait no longer is refused, and the model is told why");
    let agent = rig.launch_by("MUXHIVE_HOLD_SECS=13 claude", &CLAUDE, "hasty");
    agent.ready();
    agent.await_state(REST);
    let turn = agent.prompt("DO[run suite late]");
    assert!(rig.model.receives(&turn.prompt, 1).raw.contains("could wait no longer"));
    assert!(!has_started("late"));
}

fn approval_waits_for_a_place(asker: &Agent, other: &Agent) {
    step("a permission that is granted through muxhive waits for a place");
    let rig = asker.rig;
    for agent in [asker, other] {
        agent.settles();
    }
    asker.prompt("DO[run suite-asks granted]");
    asker.await_state(&[State::NeedsYou]);
    other.prompt("DO[run suite meanwhile]");
    await_start("meanwhile");
    assert!(rig.muxhive.ok(&["approve", "api"]).contains("once lane tests has a place"));
    assert_eq!(await_lane(asker), ["web"]);
    asker.status_when("it to need nobody", |status| status.lane_approved && status.state == State::Working);
    end("meanwhile");
    await_start("granted");
    end("granted");
    assert_eq!(most_at_once(&["meanwhile", "granted"]), 1);
}

fn a_batch_does_not_wait_for_itself(agent: &Agent) {
    step("of two calls that start only together, one runs and the other is refused");
    agent.settles();
    end("one");
    end("two");
    let turn = agent.prompt("DO[together suite one, suite two]");
    let is_told =
        agent.rig.model.receives(&turn.prompt, 2).raw.contains("another of your calls has to end first");
    assert!(is_told && has_started("one") != has_started("two"));
}
