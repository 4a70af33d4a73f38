//! `muxhive-hook`, the link that points at it, and what a panic does in either binary.

use super::*;
use crate::home::finish;

const MUXHIVE: &str = env!("CARGO_BIN_EXE_muxhive");
const HOOK_BINARY: &str = env!("CARGO_BIN_EXE_muxhive-hook");
/// The link through which the installed hooks run muxhive.
const LINK: &str = ".local/share/muxhive/muxhive";

/// Copies a binary in another process, since a file that this process has open for writing cannot be run.
fn install(home: &Home, binary: &str, name: &str) {
    assert!(home.command("/bin/cp").args([binary, name]).status().unwrap().success());
}

#[test]
fn the_link_points_at_the_hook_binary_only_while_that_stands_beside_muxhive() {
    let home = Home::new();
    let linked_after_setup = || {
        let output = finish(home.command(home.path("muxhive")).args(["setup", "codex", "--yes"]), b"");
        assert!(output.status.success(), "{output:?}");
        assert_eq!(home.read(".codex/hooks.json"), include_str!("../setup/codex-hooks.json"));
        fs::read_link(home.path(LINK)).unwrap().file_name().unwrap().to_owned()
    };
    install(&home, MUXHIVE, "muxhive");
    assert_eq!(linked_after_setup(), "muxhive");
    install(&home, HOOK_BINARY, "muxhive-hook");
    assert_eq!(linked_after_setup(), "muxhive-hook");
    fs::remove_file(home.path("muxhive-hook")).unwrap();
    assert_eq!(linked_after_setup(), "muxhive");
}

#[test]
fn the_link_runs_every_other_command_as_muxhive_does() {
    let home = Home::new();
    assert!(finish(&mut home.muxhive(&["setup", "codex", "--yes"]), b"").status.success());
    assert!(fs::read_link(home.path(LINK)).unwrap().ends_with("muxhive-hook"));
    for arguments in [&["--version"][..], &["hook", "--help"], &["hook"], &["no such verb"]] {
        let through_link = finish(home.command(home.path(LINK)).args(arguments), b"");
        assert_eq!(through_link, finish(&mut home.muxhive(arguments), b""));
    }
}

#[test]
fn the_hook_binary_alone_still_gates_and_says_why_it_runs_nothing_else() {
    for name in ["muxhive-hook", "muxhive"] {
        let home = home_with_dead_sidecar();
        install(&home, HOOK_BINARY, name);
        write_leash_file(&home, &["Bash(git push*)"], None);
        let payload = tool_payload("claude", "git push");
        assert_denied(start(home.command(home.path(name)).args(["hook", "claude"]), &payload), "gated");
        let output = finish(home.command(home.path(name)).arg("mcp"), b"");
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains("install muxhive again"), "{output:?}");
    }
}

#[test]
fn a_hook_with_no_home_is_left_to_the_muxhive_beside_the_hook_binary() {
    let home = Home::new();
    install(&home, HOOK_BINARY, "muxhive-hook");
    home.write("script", "#!/bin/sh\necho \"$@\"\n");
    assert!(home.command("/bin/chmod").args(["+x", "script"]).status().unwrap().success());
    install(&home, "script", "muxhive");
    let mut hook = home.command(home.path("muxhive-hook"));
    assert_eq!(finish(hook.args(["hook", "unknown"]), b"").stdout, b"");
    assert_eq!(finish(hook.env_remove("HOME"), b"").stdout, b"hook unknown\n");
}

#[test]
#[cfg(target_os = "linux")]
fn both_binaries_are_linked_for_address_randomisation_and_read_only_relocations() {
    for binary in [MUXHIVE, HOOK_BINARY] {
        let output = std::process::Command::new("readelf").args(["-Wld", binary]).output().unwrap();
        let headers = String::from_utf8_lossy(&output.stdout);
        for sign in [" DYN ", "GNU_RELRO", "BIND_NOW"] {
            assert!(headers.contains(sign), "{binary} lacks {sign}: {headers}");
        }
    }
}

#[test]
fn the_configs_gates_bind_with_no_sidecar_however_their_key_is_spelt() {
    for key in ["gates", r#""g\u0061tes""#] {
        let home = home_with_dead_sidecar();
        home.write(".config/muxhive/config.toml", format!("{key} = ['Bash(git push*)']"));
        let payload = tool_payload("claude", "git push");
        assert_denied(start(home.command(HOOK_BINARY).args(["hook", "claude"]), &payload), "gated");
    }
}

#[test]
#[cfg(debug_assertions)]
fn a_panic_refuses_a_paused_or_gated_tool_and_blocks_nothing_else() {
    let home = home_with_dead_sidecar();
    for (binary, harness) in
        [MUXHIVE, HOOK_BINARY].into_iter().flat_map(|binary| HARNESSES.map(|id| (binary, id)))
    {
        let panicking = |step, payload: &[u8]| {
            start(home.command(binary).args(["hook", harness]).env("MUXHIVE_PANIC_AT", step), payload)
        };
        let call = tool_payload(harness, "git push");
        write_leash_file(&home, &["Bash(git push*)"], None);
        for step in ["payload", "leash", "gate", "reply"] {
            assert_denied(panicking(step, &call), "could not read");
            assert_eq!(shim_output(panicking(step, &payload(harness, "Stop", ""))), Value::Null);
        }
        write_leash_file(&home, &[], restrained_agent(OTHER_PROCESS, Some(SESSION), Restraint::Pause));
        for step in ["payload", "leash", "reply"] {
            assert_denied(panicking(step, &call), "could not read");
        }
        write_leash_file(
            &home,
            &[],
            restrained_agent(OTHER_PROCESS, Some("another-session"), Restraint::Pause),
        );
        for step in ["payload", "reply"] {
            assert_eq!(shim_output(panicking(step, &call)), Value::Null);
        }
    }
}

#[test]
fn a_gate_that_is_set_or_lifted_while_the_shim_waits_counts() {
    let home = Home::new();
    let sidecar = Sidecar::listen(&home.run_dir());
    let push = &["Bash(git push*)"][..];
    for (before, after, is_refused) in
        [(&[][..], push, true), (push, push, true), (push, &["WebFetch"], false)]
    {
        write_leash_file(&home, before, None);
        let held =
            start(home.command(HOOK_BINARY).args(["hook", "claude"]), &tool_payload("claude", "git push"));
        let connection = sidecar.accept().unwrap();
        write_leash_file(&home, after, None);
        connection.reply(&HookReply::Hold);
        connection.reply(&PROCEED);
        assert_eq!(shim_output(held).to_string().contains("gated"), is_refused, "{before:?} {after:?}");
    }
}
