//! Usage limits and the reserve, against the limit replies of the scripted model's plan (tests/lab/model/plan.py).

use std::fs;
use std::path::Path;
use std::process::Command;

use muxhive_protocol::{Accounts, Control, Limited, ResumedBy, State};
use serde_json::{Value, json};

use crate::rig::{
    Agent, CLAUDE, CODEX, HOME, Harness, Journey, MuxKind, REST, Rig, Tier, edit_json, run_count, stays,
    step, until, write_file,
};

/// The start of the message with which muxhive has an agent go on.
const GO_ON: &str = "[muxhive] Your usage limit has reset.";

const CONFIG: &str = ".config/muxhive/config.toml";

pub fn journeys() -> Vec<Journey> {
    let mut journeys = vec![Journey::new(
        "claude::zellij::quota_leaves_going_on_to_the_clis_own_timer",
        Tier::Full,
        own_timer,
    )];
    for harness in [&*CLAUDE, &*CODEX] {
        let name = |behaviour: &str| format!("{}::tmux::quota_{behaviour}", harness.id);
        journeys
            .push(Journey::new(name("goes_on_once_after_the_reset"), Tier::Full, move || goes_on(harness)));
        journeys
            .push(Journey::new(name("reserve_pauses_the_background"), Tier::Full, move || reserve(harness)));
    }
    journeys
}

fn now_secs() -> u64 {
    muxhive_os::now() / 1000
}

/// Replaces a file in one step, since another process may read it at any moment.
pub fn replace_file(name: &str, text: &str) {
    fs::rename(write_file("replacement", text), Path::new(HOME).join(name)).unwrap();
}

fn set_plan(plan: Value) {
    replace_file("plan.json", &plan.to_string());
}

/// Starts a session with hooks, in which Claude Code is logged in to a subscription and has muxhive's status line.
fn rig_with_plan(harness: &Harness, mux: MuxKind) -> Rig {
    let rig = Rig::with_hooks(harness, mux);
    if harness.id == CLAUDE.id {
        edit_json(".claude/settings.json", |settings| {
            let variables = settings["env"].as_object_mut().unwrap();
            variables.remove("ANTHROPIC_API_KEY");
            variables.insert("CLAUDE_CODE_OAUTH_TOKEN".into(), "dummy".into());
        });
    }
    set_plan(json!({"used": 40, "resets_at": now_secs() + 3600}));
    rig
}

/// Waits until the agent is stopped by a limit that resets at this second, and returns its state.
#[track_caller]
fn await_limit(agent: &Agent, reset: u64) -> Limited {
    let status = agent.status_when("the reset time", |status| status.limited_until_ms == Some(reset * 1000));
    status.plan.unwrap().limited.unwrap()
}

/// Kills the sidecar, and starts one whose clock is off by the seconds in the file `clock-offset`.
pub fn restart_sidecar_with_a_movable_clock(rig: &Rig) {
    let library = format!("{HOME}/clock.so");
    let built = Command::new("cc").args(["-shared", "-fPIC", "-o", &library, "/opt/lab/clock.c"]).status();
    assert!(built.unwrap().success());
    rig.kill_sidecar();
    replace_file("clock-offset", "-3600");
    assert!(Command::new("muxhive").arg("ping").env("LD_PRELOAD", &library).status().unwrap().success());
    let mapped = fs::read_to_string(format!("/proc/{}/maps", rig.muxhive.sidecar_pid())).unwrap();
    assert!(mapped.contains(&library), "the sidecar has the real clock");
}

fn goes_on(harness: &'static Harness) {
    let rig = rig_with_plan(harness, MuxKind::Tmux);
    if harness.id == CLAUDE.id {
        // Claude Code then opens a menu at the limit, as it does for a reset that is over a day away.
        edit_json(".claude/settings.json", |settings| settings["autoContinueAtUsageLimit"] = false.into());
    }
    let agent = rig.start(harness, "api");
    let go_ons = || rig.model.prompts_with(GO_ON).len();

    step("a limit shows its reset time");
    let reset = now_secs() + 30;
    set_plan(json!({"used": 100, "resets_at": reset, "overruns": true}));
    agent.prompt("DO[say never]");
    assert_eq!(await_limit(&agent, reset).resumed_by, ResumedBy::Person);
    agent.await_state(&[State::Error]);
    if harness.id == CLAUDE.id {
        agent.shows("Stop and wait for limit to reset");
    }
    eprintln!("{}{}", rig.muxhive.ok(&["status"]), rig.muxhive.ok(&["quota"]));

    step("the reset time outlives the sidecar, and a clock that is an hour behind has not reached it");
    restart_sidecar_with_a_movable_clock(&rig);
    set_plan(json!({"used": 1, "resets_at": reset + 5 * 3600}));
    assert!(await_limit(&agent, reset).resets_in_minutes > Some(0));
    agent.await_state(&[State::Error]);

    step("the floor shows it, and its key has the agent go on");
    let floor = rig.shell();
    floor.visit();
    floor.run("muxhive floor");
    floor.shows("limit resets in");
    floor.press(&["O"]);
    floor.shows(", will go on");
    eprintln!("{}", floor.screen());
    until("the reset to be well past", || now_secs() > reset + 5);
    stays("the agent is not told to go on", || go_ons() == 0 && agent.status().unwrap().queued == 0);

    step("the clock jumps past the reset");
    replace_file("clock-offset", "0");
    rig.model.receives(GO_ON, 0);
    agent.await_state(REST);
    assert_eq!(agent.status().unwrap().limited_until_ms, None);
    floor.press(&["q"]);
    floor.returns_to_shell();

    step("a new sidecar does not tell it again");
    rig.kill_sidecar();
    agent.await_state(REST);
    stays("the agent was told once", || go_ons() == 1 && agent.status().unwrap().queued == 0);

    step("a refusal with no time gives none");
    set_plan(json!({"used": 100, "resets_at": reset, "overruns": true, "hides_reset": true}));
    agent.deliver("DO[say timeless]");
    let status =
        agent.status_when("the limit", |it| it.plan.as_ref().is_some_and(|plan| plan.limited.is_some()));
    eprintln!("{}", agent.screen());
    assert_eq!(status.limited_until_ms, None);
    stays("no time is guessed", || agent.status().unwrap().limited_until_ms.is_none() && go_ons() == 1);
}

fn own_timer() {
    const CLAUDES_OWN: &str = "Your claude.ai usage limit has reset.";
    let rig = rig_with_plan(&CLAUDE, MuxKind::Zellij);
    let agent = rig.start(&CLAUDE, "api");
    // Claude Code sets its timer only for a reset that has yet to come.
    let reset = now_secs() + 30;
    set_plan(json!({"used": 100, "resets_at": reset}));
    agent.prompt("DO[say never]");
    until("the CLI's timer to show", || await_limit(&agent, reset).resumed_by == ResumedBy::Harness);
    rig.muxhive.ok(&["quota", "resume", "api"]);

    step("the timer runs for up to two minutes after the reset, and muxhive sends nothing meanwhile");
    until("the reset to be well past", || now_secs() > reset + 5);
    stays("muxhive adds no message", || rig.muxhive.messages().is_empty());

    step("the agent goes on once, by muxhive's message if the person cancels the timer in time");
    agent.press(&["Escape"]);
    let go_ons = || rig.model.prompts_with(CLAUDES_OWN).len() + rig.model.prompts_with(GO_ON).len();
    until("the agent to go on", || go_ons() > 0);
    agent.await_state(REST);
    stays("the agent went on once", || go_ons() == 1);
    eprintln!("{}", agent.screen());
    assert_eq!(agent.status().unwrap().limited_until_ms, None);
}

fn reserve(harness: &'static Harness) {
    let rig = rig_with_plan(harness, MuxKind::Tmux);
    write_file(CONFIG, "[quota]\nreserve = 10\n");
    let [background, front] = ["api", "web"].map(|name| rig.start(harness, name));
    if harness.id == CLAUDE.id {
        // The status line takes the place of the hint by which the rig knows that Claude Code has started.
        rig.muxhive.ok(&["setup", "claude", "--status-line", "--yes"]);
    }
    let accounts = || rig.muxhive.json::<Accounts>(&["quota"]);
    let await_figure = |percent: u8| {
        until(&format!("the window to be {percent}% used"), || {
            accounts().accounts[0].windows.first().is_some_and(|it| it.window.used_percent == percent)
        })
    };
    until("the config", || accounts().reserve == Some(10));

    step("the figures are shown, with who spends most");
    background.deliver("DO[tokens 9000] DO[run mark early] DO[say finished]");
    await_figure(40);
    background.status_when("its own figures", |status| {
        status.plan.as_ref().is_some_and(|plan| plan.top_spender.as_deref() == Some("api"))
    });
    background.settles();
    assert_eq!(run_count("early"), 1);

    step("in the reserve, only the agent in the background is held");
    // Codex offers a cheaper model from 90% on, in a dialog.
    write_file(CONFIG, "[quota]\nreserve = 20\n");
    until("the config", || accounts().reserve == Some(20));
    set_plan(json!({"used": 85, "resets_at": now_secs() + 3600}));
    front.deliver("DO[say filling]");
    await_figure(85);
    background.deliver("DO[await /home/dev/later] DO[run mark held] DO[say finished]");
    front.deliver("DO[run mark front] DO[say unhindered]");
    until("the agent in front to run its tool", || run_count("front") == 1);
    front.settles();
    write_file("later", "");
    background.status_when("the reserve", |status| status.control == Control::Paused);
    eprintln!("{}{}", rig.muxhive.ok(&["status"]), rig.muxhive.ok(&["quota"]));
    assert_eq!(
        Vec::from_iter(accounts().accounts[0].agents.iter().map(|it| it.paused_by_reserve)),
        [true, false]
    );
    stays("the tool is held", || run_count("held") == 0);

    step("it goes on at the reset");
    // On a busy machine a near reset may pass before the CLI has reported it.
    let mut tries = 0;
    let earliest_reset = now_secs() + 10;
    until("a near reset to be reported", || {
        tries += 1;
        let reset = now_secs() + 10 * tries;
        set_plan(json!({"used": 86, "resets_at": reset, "overruns": true}));
        front.deliver(&format!("DO[say nearly{tries}]"));
        front.settles();
        let windows = accounts().accounts.remove(0).windows;
        windows.iter().all(|it| it.window.used_percent != 85)
    });
    until("the held tool to run", || run_count("held") == 1);
    assert!(now_secs() >= earliest_reset);
    background.settles();
    assert_eq!((background.status().unwrap().control, run_count("held")), (Control::None, 1));

    step("a dead sidecar holds nobody");
    set_plan(json!({"used": 87, "resets_at": now_secs() + 3600}));
    background.deliver("DO[await /home/dev/last] DO[run mark free] DO[say released]");
    front.deliver("DO[say again]");
    await_figure(87);
    write_file("last", "");
    background.status_when("the reserve", |status| status.control == Control::Paused);
    rig.kill_sidecar();
    until("the tool to run", || run_count("free") == 1);
}
