//! An upgrade from the last release, which tests/lab/install-old builds from its commit, in the middle of work.

use std::fs;
use std::path::Path;

use muxhive_os as os;
use muxhive_protocol::{Control, Message};
use serde_json::Value;

use crate::lifecycle::{binary, pause_with_messages, resume_and_receive};
use crate::rig::{CLAUDE, HOME, Journey, MuxKind, OTHER_BUILD, REST, Rig, Tier, step, until, until_some};

/// The commands that list what must survive, each with the key of its list and the fields of each entry.
const KEPT: [(&[&str], &str, &[&str]); 5] = [
    (&["status"], "agents", &["id", "name", "pid", "pane", "session", "control", "gates", "goal", "unread"]),
    (&["queue", "list"], "messages", &["id", "from", "to", "text", "state"]),
    (&["mail", "list", "api"], "mail", &["id", "from", "to", "body", "thread", "read"]),
    (&["schedule", "list"], "schedules", &["id", "to", "text", "every_seconds", "cron", "queued"]),
    (&["task", "list"], "tasks", &["id", "title", "status"]),
];

pub fn journeys() -> Vec<Journey> {
    let journey = |mux| {
        let name = format!("muxhive-0c362a2::{mux}::is_upgraded_in_place_and_loses_nothing");
        Journey::new(name, Tier::Compiled, move || upgrade_loses_nothing(mux))
    };
    [MuxKind::Tmux, MuxKind::Zellij].map(journey).into()
}

/// Returns the fields of [`KEPT`] as the installed muxhive prints them.
fn kept(rig: &Rig) -> Vec<String> {
    let mut lines = Vec::new();
    for (command, key, fields) in KEPT {
        let listing: Value = rig.muxhive.json(command);
        let entries = listing[key].as_array().filter(|entries| !entries.is_empty());
        for entry in entries.unwrap_or_else(|| panic!("{command:?} lists no {key}: {listing}")) {
            let field = |name| entry.get(name).unwrap_or_else(|| panic!("{entry} has no {name}"));
            lines.extend(fields.iter().map(|name| format!("{key} {} {name}: {}", entry["id"], field(*name))));
        }
    }
    lines
}

/// Returns the runs of the first schedule.
fn scheduled_runs(rig: &Rig) -> Vec<Message> {
    rig.muxhive.messages().into_iter().filter(|message| message.from == "schedule 1").collect()
}

fn upgrade_loses_nothing(mux: MuxKind) {
    // `muxhive` is last, as the installer has it.
    let programs = [binary().with_file_name("muxhive-hook"), binary()];
    programs.iter().for_each(|program| fs::rename(program, program.with_extension("new")).unwrap());
    fs::rename(Path::new(OTHER_BUILD).join("bin/muxhive"), binary()).unwrap();

    step("the old release has a paused agent, queued messages, mail, a task and schedules");
    let rig = Rig::new(mux);
    let muxhive = &rig.muxhive;
    assert_eq!(muxhive.run(&["quota"], b"").code, Some(2), "this is not the old release");
    muxhive.ok(&["setup", "claude", "--mcp", "--yes"]);
    rig.up();
    let agent = rig.start(&CLAUDE, "api");
    agent.deliver("wasdelivered");
    let waiting = pause_with_messages(&agent);
    for command in [
        &["gate", "api", "Bash(git push*)"][..],
        &["goal", "api", "keep it small"],
        &["task", "add", "endpoint"],
        &["mail", "send", "api", "keptmail"],
        &["schedule", "add", "api", "scheduledword", "--every", "5s"],
        &["schedule", "add", "api", "happy new year", "--cron", "0 0 29 2 *"],
    ] {
        muxhive.ok(command);
    }
    let run = until_some("a run of the schedule", || scheduled_runs(&rig).pop());
    let hook_lines = || fs::read_to_string(Path::new(HOME).join(".claude/settings.json")).unwrap();
    let (before, hooks_before) = (kept(&rig), hook_lines());

    step("the new binaries take its place, and its sidecar hands over");
    let sidecar = muxhive.sidecar_pid();
    programs.iter().for_each(|program| fs::rename(program.with_extension("new"), program).unwrap());
    until("the new binary to run", || os::executable(sidecar as u32) == Some(binary()));
    until("it to listen", || os::paths::run_dir().join("sock").exists());
    agent.status_when("its tool to be held again", |status| status.control == Control::Paused);
    assert_eq!((muxhive.sidecar_pid(), kept(&rig)), (sidecar, before));
    let hooks_now = hook_lines();
    assert!(hooks_before.lines().all(|line| hooks_now.contains(line.trim_end_matches(','))), "{hooks_now}");

    step("the held tool runs once, and the messages, the mail and the schedule arrive");
    resume_and_receive(&agent, &waiting);
    until("the agent to read its mail", || rig.model.has_seen("> keptmail"));
    agent.await_receipt(&run);
    until("another run of the schedule", || scheduled_runs(&rig).len() > 1);
    muxhive.ok(&["schedule", "remove", "1"]);
    assert_eq!(rig.model.prompts_with("wasdelivered").len(), 1);
    agent.settles();
    assert_eq!(agent.await_state(REST).degraded, []);

    step("after `up`, the keys work, and `down` takes out what either release added");
    rig.up();
    rig.shortcut_once_bound(&rig.person, "P");
    agent.status_when("the key to pause it", |status| status.control == Control::Paused);
    muxhive.ok(&["down"]);
    let listing: &[&str] = if mux == MuxKind::Tmux {
        &["show", "-g", ";", "list-keys"]
    } else {
        &["list-panes", "--all", "--json"]
    };
    let left = rig.mux.command(listing);
    assert!(!left.contains("muxhive"), "{left}");
}
