//! A CLI with no hooks, under `muxhive run --proxy`. Its model is always the scripted one.

use std::net::TcpListener;

use muxhive_protocol::{self as protocol, Degraded, Source, State, Station};
use nix::sys::signal::Signal;

use crate::rig::{Agent, CLAUDE, CODEX, Harness, Journey, Latch, MuxKind, OPENCODE, PI, REST, Rig, Tier};
use crate::rig::{each_mux, edit_json, signal, step, write_file};

const MODEL_URL_ENV: &str = "OPENAI_BASE_URL=http://127.0.0.1:8900/v1";

/// A CLI that muxhive has no profile for. It prints nothing while it waits.
const UNKNOWN_CLI: &str = r#"
import json, os, urllib.request
while prompt := input("ask> "):
    body = {"stream": True, "tools": [{"name": "sh"}], "messages": [{"role": "user", "content": prompt}]}
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode()).read()
"#;

pub fn journeys() -> Vec<Journey> {
    let mut journeys =
        each_mux("MUX::proxy_brings_an_unknown_cli_to_the_floor", &[], proxy_tracks_an_unknown_cli);
    for (harness, tier) in [(&CLAUDE, Tier::Quick), (&CODEX, Tier::Full), (&OPENCODE, Tier::Full)] {
        let name = format!("{}::tmux::proxy_gives_the_light_without_hooks", harness.id);
        journeys.push(Journey::new(name, tier, move || proxy_gives_the_light(harness)));
    }
    journeys.push(Journey::new(
        "codex::tmux::proxy_is_no_matter_of_the_daemons",
        Tier::Full,
        proxy_is_independent_of_the_daemon,
    ));
    journeys.push(Journey::new(
        "pi::tmux::proxy_that_is_of_no_use_is_marked",
        Tier::Full,
        unusable_proxy_is_marked,
    ));
    journeys
}

fn start<'a>(rig: &'a Rig, harness: &'static Harness, options: &str, name: &str) -> Agent<'a> {
    let agent =
        rig.launch_by(&format!("{MODEL_URL_ENV} muxhive run {options} -- {}", harness.id), harness, name);
    agent.ready();
    agent.await_state(REST);
    agent
}

#[track_caller]
fn await_proxy_report(agent: &Agent, states: &[State], words: &str) -> protocol::Agent {
    agent.status_when(&format!("the proxy to say {words:?}"), |status| {
        let detail = status
            .evidence
            .detail
            .strip_prefix("proxy: ")
            .filter(|_| status.evidence.source == Source::Report);
        states.contains(&status.state) && detail.is_some_and(|detail| detail.contains(words))
    })
}

fn proxy_gives_the_light(harness: &'static Harness) {
    let rig = Rig::new(MuxKind::Tmux);
    edit_json(".config/opencode/opencode.json", |config| {
        config["provider"]["scripted"]["options"]["baseURL"] = "{env:OPENAI_BASE_URL}".into();
    });
    rig.up();
    let agent = start(&rig, harness, "--proxy", "api");

    step("working, its tool, and done");
    let (thought, tool) = (Latch::new(), Latch::new());
    agent.prompt(&format!("DO[tokens 50000] {} DO[run {}]", thought.thinking(), tool.command()));
    rig.shell().visit();
    assert_eq!(await_proxy_report(&agent, &[State::Working], "request").degraded, [Degraded::NoHooks]);
    thought.open();
    tool.await_running();
    let status = await_proxy_report(&agent, &[State::Working], "called");
    // Codex calls its shell from a script.
    let (expected_tool, station) = match harness.id {
        "codex" => ("exec ".to_owned(), Station::Other),
        _ => (format!("Bash {}", tool.command()), Station::Terminal),
    };
    assert_eq!((status.tool, status.station), (Some(expected_tool), station));
    let explained = rig.muxhive.ok(&["explain", "api"]);
    let winner = explained.lines().find(|line| line.contains("wins")).unwrap();
    assert!(winner.starts_with("report") && winner.contains("proxy: "), "{explained}");
    tool.open();
    await_proxy_report(&agent, &[State::Done], "answered");

    if harness.id == "claude" {
        step("its tool search stays on, with no ENABLE_TOOL_SEARCH");
        let request = rig.model.receives("DO[tokens 50000]", 0).raw;
        assert!(request.contains(r#""name": "ToolSearch""#) && request.contains(r#""defer_loading": true"#));
    }

    step("each request is counted once, also by the next sidecar");
    let is_counted = |status: &protocol::Agent| {
        status.usage.is_some_and(|usage| (100_000..110_000).contains(&usage.input))
    };
    agent.status_when("its usage", is_counted);
    signal(rig.muxhive.sidecar_pid(), Signal::SIGKILL);
    agent.visit();
    assert!(is_counted(&await_proxy_report(&agent, REST, "answered")));

    step("a refusal, which the proxy cannot see");
    agent.prompt("DO[run touch refused]");
    agent.shows(harness.permission.shows);
    agent.await_state(&[State::NeedsYou]);
    agent.answer(harness.permission.refuse);
    agent.settles();

    step("Esc");
    agent.prompt(&Latch::new().thinking());
    await_proxy_report(&agent, &[State::Working], "request");
    harness.interrupt.iter().for_each(|key| _ = agent.answer(&[key]));
    await_proxy_report(&agent, &[State::Idle], "cancelled");
    agent.erase_line();
    agent.clears_conversation();

    step("an error");
    agent.prompt(&format!("DO[fail {}]", harness.fatal_status));
    await_proxy_report(&agent, &[State::Error], &format!("HTTP {}", harness.fatal_status));
}

/// Checks that the daemon which other Codex sessions share neither takes the proxy's URL nor makes Codex
/// ignore it.
fn proxy_is_independent_of_the_daemon() {
    let rig = Rig::new(MuxKind::Tmux);
    rig.up();
    let first = start(&rig, &CODEX, "--proxy", "first");
    let plain = rig.start(&CODEX, "plain");
    first.kill_foreground();
    plain.prompt("with that proxy gone");
    let second = start(&rig, &CODEX, "--proxy", "second");
    second.prompt("with a daemon running");
    await_proxy_report(&second, REST, "answered");
}

fn proxy_tracks_an_unknown_cli(mux: MuxKind) {
    let rig = Rig::new(mux);
    rig.up();
    let program = write_file("ask.py", UNKNOWN_CLI);
    // The rig needs some harness to launch with. Pi itself does not run.
    let agent = rig.launch_by(
        &format!("{MODEL_URL_ENV} muxhive run --proxy -- python3 {}", program.display()),
        &PI,
        "api",
    );
    let id = agent.status_when("it to join", |status| status.harness == "generic").id;
    let thought = Latch::new();
    agent.shows("ask>");
    agent.prompt(&thought.thinking());
    rig.shell().visit();
    await_proxy_report(&agent, &[State::Working], "request");
    thought.open();
    let status = await_proxy_report(&agent, &[State::Done], "answered");
    // 1200 is the count of input tokens that the scripted model reports by default.
    assert_eq!((status.id, status.usage.unwrap().input, rig.muxhive.agents().len()), (id, 1200, 1));
}

fn unusable_proxy_is_marked() {
    let rig = Rig::new(MuxKind::Tmux);
    rig.up();
    let _taken = TcpListener::bind("127.0.0.1:8901").unwrap();
    // Pi takes its base URL from a file alone.
    for (harness, options, why) in
        [(&CLAUDE, "--proxy --proxy-port 8901", "cannot listen"), (&PI, "--proxy", "no request")]
    {
        let agent = start(&rig, harness, options, harness.id);
        agent.settles();
        let thought = Latch::new();
        agent.prompt(&thought.thinking());
        agent.await_state(&[State::Working]);
        thought.open();
        agent.status_when("the mark", |status| status.degraded.contains(&Degraded::NoProxy));
        let floor: protocol::Floor = rig.muxhive.json(&["status", harness.id]);
        assert!(floor.notices.iter().any(|notice| notice.text.contains(why)), "{:?}", floor.notices);
    }
}
