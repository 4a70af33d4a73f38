//! Hooks of a harness that is only a file of the person's.

use std::fs;
use std::process::Output;

use muxhive_protocol::{Event, HookReply};
use serde_json::json;

use super::sidecar::Sidecar;
use super::{home_with_dead_sidecar, tool_payload, write_leash_file};
use crate::home::{Home, finish, start};

const FILE: &str = ".config/muxhive/harnesses/acme.toml";

/// Returns the example in the manual of harness files.
fn example() -> &'static str {
    let manual = include_str!("../../../docs/harness-files.md");
    manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap()
}

fn call(script: &str) -> Vec<u8> {
    json!({"event": "before_tool", "call": {"name": "sh", "args": {"script": script}}}).to_string().into()
}

/// Returns a HOME with no sidecar, in which `git push` is gated.
fn gated_home() -> Home {
    let home = home_with_dead_sidecar();
    write_leash_file(&home, &["Bash(git push:*)"], None);
    home
}

fn hook(home: &Home, script: &str) -> Output {
    finish(&mut home.muxhive(&["hook", "acme"]), &call(script))
}

#[track_caller]
fn assert_gate_binds(home: &Home) {
    let refused = hook(home, "git push");
    assert_eq!(refused.status.code(), Some(2), "{refused:?}");
    assert!(String::from_utf8_lossy(&refused.stderr).contains("git push"), "{refused:?}");
    let allowed = hook(home, "git status");
    assert!(
        allowed.status.success() && allowed.stdout.is_empty() && allowed.stderr.is_empty(),
        "{allowed:?}"
    );
}

#[test]
fn a_gate_binds_a_cli_that_is_one_file_however_that_was_saved() {
    for text in [example().to_owned(), format!("\u{feff}# Mine\n{}", example()).replace('\n', "\r\n")] {
        let home = gated_home();
        home.write(FILE, text);
        assert_gate_binds(&home);
    }
}

#[test]
fn a_gate_binds_a_cli_that_is_a_folder() {
    let home = gated_home();
    let (profile, hooks) = example().split_at(example().find("[hooks]").unwrap());
    home.write(".config/muxhive/harnesses/acme/profile.toml", profile);
    home.write(".config/muxhive/harnesses/acme/hooks.toml", hooks);
    let checked = finish(&mut home.muxhive(&["config", "check"]), b"");
    assert!(checked.status.success(), "{checked:?}");
    assert_gate_binds(&home);
}

#[test]
fn a_mistake_is_named_with_its_line_and_frees_no_agent() {
    let home = gated_home();
    home.write(FILE, example());
    assert_gate_binds(&home);

    home.write(FILE, example().replace("\"tool_start\"", "\"tool_begin\""));
    let checked = finish(&mut home.muxhive(&["config", "check"]), b"");
    let said = String::from_utf8([checked.stdout, checked.stderr].concat()).unwrap();
    let line = example().lines().position(|line| line.contains("\"tool_start\"")).unwrap() + 1;
    assert!(said.contains("acme.toml") && said.contains(&format!("line {line}")), "{said}");
    assert_gate_binds(&home);

    home.write(FILE, "");
    assert_gate_binds(&home);
    fs::remove_file(home.path(FILE)).unwrap();
    assert_gate_binds(&home);
}

#[test]
fn a_cli_that_hides_the_config_folder_from_its_hooks_is_still_bound() {
    let mut home = gated_home();
    home.set("XDG_CONFIG_HOME", "elsewhere");
    home.write("elsewhere/muxhive/harnesses/acme.toml", example());
    assert!(finish(&mut home.muxhive(&["config", "check"]), b"").status.success());
    home.unset_all();
    assert_gate_binds(&home);
}

#[test]
fn the_command_line_may_name_the_event() {
    let home = gated_home();
    home.write(FILE, example().replace("{event}", "{$1}"));
    let unreadable = finish(&mut home.muxhive(&["hook", "acme", "before_tool"]), b"{\"call\": ");
    assert_eq!(unreadable.status.code(), Some(2), "{unreadable:?}");

    let sidecar = Sidecar::listen(&home.run_dir());
    let shim = start(&mut home.muxhive(&["hook", "acme", "start"]), b"");
    let connection = sidecar.accept().unwrap();
    assert!(matches!(connection.hook.event, Event::SessionStart { .. }));
    connection.reply(&HookReply::Proceed { context: None });
    assert!(shim.wait_with_output().unwrap().status.success());
}

#[test]
fn one_key_of_a_built_in_harness_can_be_changed() {
    let home = gated_home();
    home.write(".config/muxhive/harnesses/claude.toml", "[hooks.replies]\ndeny = { exit = 2 }");
    let refused = finish(&mut home.muxhive(&["hook", "claude"]), &tool_payload("claude", "git push"));
    assert_eq!(refused.status.code(), Some(2), "{refused:?}");
}
