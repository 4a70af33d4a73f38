//! The circuit breaker, and the usage that feeds it.

use muxhive_protocol::{Control, DayUsage};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{becomes, is_refused, log, runs};
use crate::rig::{Agent, CLAUDE, Harness, Journey, Latch, MuxKind, Pass, REST, Rig};
use crate::rig::{each_harness, edit_json, signal, stays, step};

pub fn journeys() -> Vec<Journey> {
    let mut journeys = each_harness("leash_breaker_warns_pauses_and_halts", &[], streaks);
    journeys.extend(each_harness("leash_counts_usage_and_keeps_budgets", &[], budgets));
    journeys.push(Journey::new(
        "claude::tmux::leash_wraps_the_status_line_and_keeps_it",
        Pass::Full,
        status_line,
    ));
    journeys
}

fn streaks(harness: &'static Harness) {
    let rig = Rig::with_hooks(harness, MuxKind::Tmux);
    let agent = rig.start(harness, "api");
    let (muxhive, model) = (&rig.muxhive, &rig.model);

    step("a long, healthy turn trips nothing");
    let script: String =
        (0..30).map(|n| format!("DO[run mark {} {}]", n % 7, u8::from(n % 3 == 0))).collect();
    let script = crate::rig::write_file("healthy", &script);
    model.receives(&agent.prompt(&format!("DO[include {}]", script.display())).prompt, 30);
    agent.settles();
    assert!(!model.has_seen("Circuit breaker") && log(&agent).is_empty());

    step("with no limit, 20 identical calls are warned in that turn, and not stopped");
    let turn = agent.prompt("DO[loop 20 mark warned]");
    assert!(!model.receives(&turn.prompt, 7).raw.contains("identical tool calls"));
    assert!(model.receives(&turn.prompt, 8).raw.contains("8 identical tool calls"));
    model.receives(&turn.prompt, 20);
    agent.settles();
    assert_eq!((runs("warned"), agent.is(REST).control), (20, Control::None));

    step("with a limit, it is paused, and says why");
    muxhive.ok(&["budget", "api", "--calls", "8"]);
    agent.prompt("DO[loop 20 mark stopped]");
    assert!(becomes(&agent, Control::Paused).control_reason.unwrap().contains("identical"));
    stays("it is frozen", || runs("stopped") == 8);

    step("if it goes on after a resume, it is halted");
    muxhive.ok(&["resume", "api"]);
    becomes(&agent, Control::Halted);
    stays("it has ended", || runs("stopped") == 10);
    muxhive.ok(&["resume", "api"]);
    agent.starts_afresh();

    step("errors in a row");
    if harness.id == "codex" {
        return is_refused(&agent, &["budget", "api", "--errors", "3"], "cannot honour");
    }
    muxhive.ok(&["budget", "api", "--errors", "3"]);
    agent.prompt(&(1..6).map(|status| format!("DO[run mark failed {status}]")).collect::<String>());
    becomes(&agent, Control::Paused);
    stays("it is frozen", || runs("failed") == 3);
}

fn usage(agent: &Agent) -> DayUsage {
    let days = agent.rig.muxhive.json::<Value>(&["usage"])["usage"].take();
    // A run across midnight has two.
    let mut days: Vec<DayUsage> = serde_json::from_value(days).unwrap();
    let mut all = days.pop().expect("no usage");
    days.iter().for_each(|day| all.totals += day.totals);
    all
}

fn budgets(harness: &'static Harness) {
    let rig = Rig::with_hooks(harness, MuxKind::Tmux);
    let agent = rig.start(harness, "api");
    let muxhive = &rig.muxhive;

    let budget = || muxhive.json::<Value>(&["budget", "api"]).to_string();
    let config = crate::rig::write_file(".config/muxhive/config.toml", "breaker.tokens = 9000000");
    crate::rig::until("the config to be read", || harness.id != "claude" || budget().contains("9000000"));

    step("each request counts once, also across a restart of the sidecar");
    rig.model.receives(&agent.prompt("DO[tokens 50000] DO[run mark counted]").prompt, 1);
    agent.settles();
    signal(muxhive.sidecar(), Signal::SIGKILL);
    agent.settles();
    let (day, status) = (usage(&agent), agent.is(REST));
    assert_eq!((&*day.agent, day.totals.input), ("api", 100_000));
    assert_eq!(status.usage, Some(day.totals));
    assert!(harness.id != "claude" || budget().contains(r#""tokens":1000"#), "{}", budget());
    std::fs::remove_file(config).unwrap();
    crate::rig::until("the config to be read", || !budget().contains("9000000"));
    assert!(status.context.is_some_and(|percent| (4..=26).contains(&percent)), "{status:?}");
    assert_eq!(day.totals.cost.is_some(), day.totals.cost_estimated);

    step("a subagent's requests count too");
    agent.prompt("DO[tokens 10] DO[subagent mark sub]");
    rig.model.receives("DO[run mark sub]", 1);
    agent.settles();
    if harness.id != "gemini" {
        agent.status_when("its usage", |status| status.usage.unwrap().input >= 102_400);
    }

    step("a token budget pauses the turn that spends it");
    muxhive.ok(&["budget", "api", "--tokens", "25k"]);
    let calls: String = (0..9).map(|n| format!("DO[run mark spent 0 {n}]")).collect();
    agent.prompt(&format!(
        "DO[tokens 10000] DO[include {}]",
        crate::rig::write_file("calls", &calls).display()
    ));
    assert!(becomes(&agent, Control::Paused).control_reason.unwrap().contains("budget of 25000"));
    rig.person.sees("api at its limit");
    stays("it is frozen", || (2..=4).contains(&runs("spent")));
    muxhive.ok(&["budget", "api", "--clear"]);
    muxhive.ok(&["resume", "api"]);
    agent.settles();
    assert_eq!(runs("spent"), 9);

    step("so does a budget of time");
    muxhive.ok(&["budget", "api", "--time", "2s"]);
    let thought = Latch::new();
    agent.prompt(&format!("{} DO[run mark late]", thought.thinking()));
    becomes(&agent, Control::Pausing);
    thought.open();
    becomes(&agent, Control::Paused);
    assert_eq!(runs("late"), 0);
}

fn status_line() {
    let rig = Rig::new(MuxKind::Tmux);
    let own =
        "python3 -c 'import json, sys; print(\"mine\", len(json.load(sys.stdin)[\"session_id\"]))' # own";
    edit_json(".claude/settings.json", |settings| {
        settings["statusLine"] = json!({"type": "command", "command": own})
    });
    rig.muxhive.ok(&["setup", "claude", "--status-line", "--yes"]);
    rig.up();
    let agent = rig.launch(&CLAUDE, "api");

    step("the person's own line still shows, and the figures are Claude Code's own");
    agent.shows("mine 36");
    agent.settles();
    agent.prompt("DO[tokens 50000] DO[say fine]");
    let status = agent
        .status_when("a cost", |status| status.usage.is_some_and(|it| it.cost.is_some() && it.input > 0));
    assert!(
        !status.context_estimated && status.context.is_some() && !status.usage.unwrap().cost_estimated,
        "{status:?}"
    );
}
