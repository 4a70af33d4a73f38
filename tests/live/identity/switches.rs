//! Agents that do not read the hooks that `setup` installed, and what `doctor` and a refused control say of them.

use std::fs;

use muxhive_protocol::Degraded;

use super::assert_obeys_a_pause;
use crate::rig::{Agent, HOME, Harness, MuxKind, PROJECT, REST, Rig, step, write_file};

/// Asserts that both a refused `pause` and `doctor` name `cause`.
#[track_caller]
fn assert_cause_is_named(agent: &Agent, cause: &str) {
    agent.await_state(REST);
    let (refusal, doctor) =
        (agent.rig.muxhive.run(&["pause", &agent.id], b""), agent.rig.muxhive.run(&["doctor"], b""));
    assert!(
        refusal.code == Some(1) && refusal.stderr.contains(cause),
        "pause should name {cause}: {refusal}"
    );
    assert!(doctor.stdout.contains(cause), "doctor should name {cause}: {doctor}");
    assert!(!doctor.stdout.contains("hooks arrive"), "{doctor}");
}

fn kill_agent(agent: &Agent) {
    agent.kill_foreground();
    agent.await_state(&[muxhive_protocol::State::Gone]);
}

pub fn second_config_folder_is_not_set_up(harness: &'static Harness) {
    let rig = Rig::new(MuxKind::Tmux);
    harness.trust_folder(format!("{PROJECT}/api").as_ref());
    let (variable, copy) = match harness.id {
        "claude" => ("CLAUDE_CONFIG_DIR", "cp -a ~/.claude ~/second && cp ~/.claude.json ~/second"),
        "codex" => ("CODEX_HOME", "cp -a ~/.codex ~/second"),
        "gemini" => ("GEMINI_CLI_HOME", "mkdir ~/second && cp -a ~/.gemini ~/second"),
        _ => ("XDG_CONFIG_HOME", "mkdir ~/second && cp -a ~/.config/opencode ~/second"),
    };
    assert!(std::process::Command::new("sh").args(["-c", copy]).status().unwrap().success());
    rig.muxhive.ok(&["setup", harness.id, "--yes"]);
    rig.up();

    let (command, setup) =
        (format!("{variable}={HOME}/second {}", harness.id), format!("muxhive setup {}", harness.id));
    let agent = rig.launch_by(&command, harness, "api");
    agent.ready();
    assert_eq!(agent.await_state(REST).degraded, [Degraded::NoHooks]);
    assert_cause_is_named(&agent, "not installed in ~/second");
    let refusal = rig.muxhive.run(&["pause", "api"], b"").stderr;
    let fix = refusal.split('`').rfind(|part| part.ends_with(&setup)).expect("the refusal names a command");
    kill_agent(&agent);

    step("the command that the refusal names fixes it");
    rig.shell().run(&format!("{fix} --yes; echo status=$?"));
    rig.shell().shows("status=0");
    let agent = Agent::new(harness, rig.open(format!("{PROJECT}/api").as_ref()));
    agent.run(&command);
    agent.ready();
    let name = agent
        .status_when("its hooks", |status| REST.contains(&status.state) && status.degraded.is_empty())
        .name;
    assert_obeys_a_pause(&agent, &name, "ran-after-resume");
}

/// A way to turn hooks off: the words before and after the program, a file with its text, and the cause to be
/// named.
type HooksOffCase = (&'static str, &'static str, Option<(&'static str, &'static str)>, &'static str);

const CLAUDE_CASES: &[HooksOffCase] = &[
    ("ANTHROPIC_API_KEY=dummy", "--bare", None, "--bare"),
    ("", "--safe-mode", None, "--safe-mode"),
    ("CLAUDE_CODE_SAFE_MODE=1", "", None, "CLAUDE_CODE_SAFE_MODE"),
    (
        "",
        "",
        Some(("/etc/claude-code/managed-settings.json", r#"{"allowManagedHooksOnly": true}"#)),
        "allowManagedHooksOnly",
    ),
    (
        "",
        "",
        Some(("/home/dev/project/api/.claude/settings.json", r#"{"disableAllHooks": true}"#)),
        "api/.claude/settings.json",
    ),
];

const CODEX_CASES: &[HooksOffCase] = &[
    ("", "--no-daemon --disable hooks", None, "--disable hooks"),
    ("", "--no-daemon -c features.hooks=false", None, "features.hooks=false"),
    (
        "",
        "--no-daemon",
        Some(("/etc/codex/requirements.toml", "allow_managed_hooks_only = true")),
        "allow_managed_hooks_only",
    ),
];

const GEMINI_CASES: &[HooksOffCase] = &[
    (
        "",
        "",
        Some(("/etc/gemini-cli/settings.json", r#"{"security": {"allowedExtensions": ["^corp"]}}"#)),
        "allowedExtensions",
    ),
    ("", "-e none", None, "--extensions"),
];

const OPENCODE_CASES: &[HooksOffCase] = &[("", "--pure", None, "--pure")];

pub fn names_what_turns_hooks_off(harness: &'static Harness) {
    let rig = Rig::with_hooks(harness, MuxKind::Tmux);
    let cases = match harness.id {
        "claude" => CLAUDE_CASES,
        "codex" => CODEX_CASES,
        "gemini" => GEMINI_CASES,
        _ => OPENCODE_CASES,
    };
    if harness.id == "codex" {
        step("the hooks are trusted, so that nothing else keeps them from running");
        kill_agent(&rig.start(harness, "api"));
    }
    for (before, after, file, cause) in cases {
        step(cause);
        crate::rig::signal(rig.muxhive.sidecar_pid(), nix::sys::signal::Signal::SIGKILL);
        rig.up();
        // The sandbox has an /etc of its own.
        let file = file.map(|(path, text)| write_file(path, text));
        let agent = rig.launch_by(&format!("{before} {} {after}", harness.id), harness, "api");
        agent.ready();
        agent.prompt("hello");
        assert_cause_is_named(&agent, cause);
        kill_agent(&agent);
        file.into_iter().for_each(|file| fs::remove_file(file).unwrap());
    }
}
