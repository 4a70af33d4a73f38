//! Ordinary commands, put to the real shim from below a real agent, while another has uncommitted edits.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::{REFUSED, rig_in_a_repository, runs, text_of};
use crate::rig::{CLAUDE, HOME, OPENCODE, PROJECT, git, step, write_file};

/// Gives each line of `~/payloads` to the shim, and writes a line of `~/replies` for it. No command of theirs is run.
const REPLAY: &str = r#"while IFS= read -r payload; do
  printf '%s\n' "$(printf %s "$payload" | ~/.local/share/muxhive/muxhive hook claude)"
done <~/payloads >~/replies
"#;

pub fn none_is_refused() {
    let rig = rig_in_a_repository(&["claude", "opencode"]);
    // A branch has the name of the folder with the other agent's edits.
    git(Path::new(PROJECT), "branch api");
    let api = rig.start(&OPENCODE, "api");
    runs(&api, ["sed -i s/old/api/ a.txt", "touch new.txt"]);
    let web = rig.start(&CLAUDE, "web");
    runs(&web, ["echo web >w.txt; touch scratch.txt"]);

    step("only the two commands that are there to show that the check runs are refused");
    let table: toml::Table = include_str!("ordinary.toml").parse().unwrap();
    let ordinary =
        Vec::from_iter(table["commands"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()));
    let commands = [&["git reset --hard"][..], &ordinary, &["git clean -fd"]].concat();
    let session = web.status().unwrap().session;
    let payload = |command: &&str| {
        let payload = json!({
            "hook_event_name": "PreToolUse", "session_id": session, "cwd": PROJECT,
            "tool_name": "Bash", "tool_input": {"command": command},
        });
        format!("{payload}\n")
    };
    write_file("payloads", &String::from_iter(commands.iter().map(payload)));
    write_file("replay", REPLAY);
    runs(&web, ["sh ~/replay"]);
    let replies = fs::read_to_string(Path::new(HOME).join("replies")).unwrap();
    let refused = commands.iter().zip(replies.lines()).filter(|(_, reply)| reply.contains(REFUSED));
    assert_eq!(Vec::from_iter(refused.map(|(command, _)| *command)), ["git reset --hard", "git clean -fd"]);
    assert!(ordinary.len() >= 200 && replies.lines().count() == commands.len());
    assert_eq!(text_of("api/a.txt"), "api\n");
    step(&format!("none of {} was refused", ordinary.len()));
}
