//! `uninstall`, `completions` and `man`.

use std::path::PathBuf;

use serde_json::Value;

use crate::home::{Home, finish};

#[track_caller]
fn run_ok(home: &Home, args: &[&str]) -> String {
    let output = finish(&mut home.muxhive(args), b"");
    assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn uninstall_leaves_only_the_store_and_purge_leaves_nothing() {
    let home = Home::new();
    let permissions = format!("{}/permissions.kdl", muxhive_os::ZELLIJ_CACHE.unwrap_or(".cache/zellij"));
    let other_plugin = "\"/plugins/a.wasm\" {\n    ReadApplicationState\n}\n";
    home.write(&permissions, other_plugin.repeat(2));
    home.write(".claude/settings.json", "{\n  \"model\": \"opus\"\n}\n");
    home.write(".config/muxhive/config.toml", "gates = ['WebFetch']\n");
    let before = home.snapshot();
    run_ok(&home, &["setup", "claude", "codex", "gemini", "opencode", "--mcp", "--yes"]);
    let pong: Value = serde_json::from_str(&run_ok(&home, &["ping", "--json"])).unwrap();
    let plugin = home.path(".local/share/muxhive/muxhive.wasm");
    home.write(".local/share/muxhive/muxhive.wasm", "\0asm");
    home.write(
        &permissions,
        format!("{other_plugin}\"{}\" {{\n    WriteToStdin\n}}\n{other_plugin}", plugin.display()),
    );

    let printed = run_ok(&home, &["uninstall"]);
    assert!(printed.contains("--purge"));
    for (verb, file) in [("edited ", "/.claude/settings.json"), ("removed ", "/.codex/hooks.json")] {
        assert!(printed.lines().any(|line| line.starts_with(verb) && line.ends_with(file)), "{printed}");
    }
    assert_eq!(muxhive_os::process(pong["pid"].as_u64().unwrap() as u32), None);
    let mut added = home.snapshot();
    added.retain(|path, content| before.get(path) != Some(content) && !home.path("").join(path).is_dir());
    assert_eq!(Vec::from_iter(added.into_keys()), [PathBuf::from(".local/state/muxhive/hive.db")]);

    for _ in 0..2 {
        run_ok(&home, &["uninstall", "--purge"]);
        assert_eq!(home.snapshot(), before);
        assert!(!home.run_dir().exists());
    }
}

#[test]
fn uninstall_names_a_file_that_it_cannot_clear_and_clears_the_rest() {
    let home = Home::new();
    run_ok(&home, &["setup", "claude", "codex", "--yes"]);
    let settings = home.read(".claude/settings.json");
    home.write(".claude/settings.json", format!("{settings} oops"));
    let output = finish(&mut home.muxhive(&["uninstall"]), b"");
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && stderr.contains("settings.json was left alone"), "{stderr}");
    assert!(!home.path(".codex/hooks.json").exists());
    home.write(".claude/settings.json", settings);
    run_ok(&home, &["uninstall"]);
    assert_eq!(home.snapshot(), Default::default());
}

#[test]
fn bash_completes_commands_and_their_flags() {
    let home = Home::new();
    home.write("completions", run_ok(&home, &["completions", "bash"]));
    let script = r#"source completions; COMP_WORDS=(muxhive "$@"); COMP_CWORD=$#
                    _muxhive muxhive "${!#}" "${COMP_WORDS[$#-1]}"; echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [(&["unin"][..], "uninstall\n"), (&["uninstall", "--p"], "--purge\n")] {
        let output = finish(home.command("/bin/bash").args(["-c", script, "bash"]).args(typed), b"");
        assert_eq!(String::from_utf8_lossy(&output.stdout), offered);
    }
}

#[test]
fn the_man_page_has_every_command_of_the_help() {
    let home = Home::new();
    let (page, help) = (run_ok(&home, &["man"]), run_ok(&home, &["--help"]));
    let first_words = help.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands: Vec<&str> = first_words.filter(|word| word.starts_with(char::is_alphabetic)).collect();
    assert!(commands.len() > 30, "{help}");
    for command in commands.into_iter().chain(["queue retry"]) {
        assert!(page.contains(&format!(".SS \"muxhive {command} ")), "{command}");
    }
    assert!(home.snapshot().is_empty());
}

#[test]
fn a_watch_that_is_left_running_does_not_undo_an_uninstall() {
    let home = Home::new();
    let mut watch = home.muxhive(&["watch", "--json"]).spawn().unwrap();
    // The first byte of output shows that `watch` has connected to the sidecar.
    std::io::Read::read_exact(watch.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    run_ok(&home, &["uninstall", "--purge"]);
    assert!(String::from_utf8_lossy(&watch.wait_with_output().unwrap().stderr).contains("uninstalled"));
    assert!(!home.run_dir().exists() && !home.path(".local/state/muxhive").exists());
}
