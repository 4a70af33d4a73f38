//! Everyday use from install to uninstall, and an upgrade in the middle of work.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use muxhive_os as os;
use muxhive_os::paths;
use muxhive_protocol::{Control, Hold, Message, State};
use rusqlite::Connection;

use crate::rig::{Agent, CLAUDE, HOME, Journey, MuxKind, REST, Rig, Tier, each_mux, step, until};

pub fn journeys() -> Vec<Journey> {
    let mut journeys = each_mux(
        "claude::MUX::an_upgrade_keeps_a_pause_and_the_queue",
        &[MuxKind::Tmux],
        upgrade_keeps_a_pause_and_the_queue,
    );
    journeys.extend(each_mux(
        "claude::MUX::does_the_main_job_and_uninstalls",
        &[],
        does_the_main_job_and_uninstalls,
    ));
    journeys.push(Journey::new("fixture::tmux::store", Tier::OnlyByName, print_store_fixture));
    journeys
}

/// Returns the path of the installed `muxhive`.
pub fn binary() -> PathBuf {
    Path::new(HOME).join(".local/bin/muxhive")
}

/// Returns how often an agent has run the test command `mark` with this argument.
fn run_count(mark: &str) -> usize {
    fs::read_to_string(Path::new(HOME).join("marks").join(mark)).map_or(0, |text| text.lines().count())
}

/// Leaves the agent paused just before it runs the command `mark held`, with two messages waiting.
pub fn pause_with_messages(agent: &Agent) -> [Message; 2] {
    agent.settles();
    agent.rig.muxhive.ok(&["pause", "api"]);
    agent.prompt("DO[run mark held]");
    agent.status_when("its tool to be held", |status| {
        status.control == Control::Paused && status.tool.is_some()
    });
    ["waitsfirst", "waitssecond"].map(|text| agent.send(text))
}

/// Checks that the pause still holds, and that after `resume` the tool runs once and the messages arrive in order.
pub fn resume_and_receive(agent: &Agent, waiting: &[Message; 2]) {
    agent.assert_stays_held(&waiting[0], Hold::Paused);
    assert_eq!(run_count("held"), 0);
    agent.rig.muxhive.ok(&["resume", "api"]);
    waiting.iter().for_each(|message| agent.receives(message));
    assert_eq!(agent.rig.model.prompts_with("waits"), ["waitsfirst", "waitssecond"]);
    assert_eq!(run_count("held"), 1);
    agent.await_state(REST);
}

fn upgrade_keeps_a_pause_and_the_queue(mux: MuxKind) {
    let rig = Rig::with_hooks(&CLAUDE, mux);
    let agent = rig.start(&CLAUDE, "api");
    let waiting = pause_with_messages(&agent);

    step("another file takes the binary's place, as by `cargo install`");
    let (sidecar, new) = (rig.muxhive.sidecar_pid() as u32, binary().with_extension("new"));
    fs::copy(binary(), &new).and_then(|_| fs::rename(&new, binary())).unwrap();
    until("the new binary to run", || os::executable(sidecar) == Some(binary()));

    step("the pause and the queue hold, and the hooks and the plugin of before still work");
    resume_and_receive(&agent, &waiting);
    assert_eq!(agent.await_state(REST).degraded, []);
    // P is the key that pauses an agent.
    rig.shortcut_once_bound(&rig.person, "P");
    agent.status_when("the key to pause it", |status| status.control == Control::Paused);
}

fn does_the_main_job_and_uninstalls(mux: MuxKind) {
    let rig = Rig::new(mux);
    let settings = || fs::read(Path::new(HOME).join(".claude/settings.json")).ok();
    let tmux_options_and_keys =
        || (mux == MuxKind::Tmux).then(|| rig.mux.command(&["show", "-g", ";", "list-keys"]));
    let before = (settings(), tmux_options_and_keys());
    rig.muxhive.ok(&["setup", "claude", "--yes"]);
    rig.up();
    let agent = rig.start(&CLAUDE, "api");

    step("the light, a message, a pause and the floor");
    agent.prompt("DO[run touch x]");
    agent.await_state(&[State::NeedsYou]);
    agent.shows(CLAUDE.permission.shows);
    agent.answer(CLAUDE.permission.accept);
    agent.deliver("isdelivered");
    resume_and_receive(&agent, &pause_with_messages(&agent));
    // F opens the floor, whose footer says "? keys".
    rig.shortcut(&rig.person, "F");
    rig.person.sees("? keys");
    rig.person.press(&["q"]);
    rig.person.no_longer_sees("? keys");

    step("an agent cannot uninstall muxhive");
    let turn = agent.prompt("DO[run muxhive uninstall]");
    agent.shows(CLAUDE.permission.shows);
    agent.answer(CLAUDE.permission.accept);
    assert!(rig.model.receives(&turn.prompt, 1).raw.contains("only the operator"));
    agent.settles();

    step("uninstall");
    let zellij_grants =
        || fs::read_to_string(Path::new(HOME).join(".cache/zellij/permissions.kdl")).unwrap_or_default();
    assert_eq!(zellij_grants().contains("muxhive"), mux == MuxKind::Zellij);
    rig.muxhive.ok(&["uninstall"]);
    assert_eq!((settings(), tmux_options_and_keys()), before);
    assert!(!zellij_grants().contains("muxhive"));
    if mux == MuxKind::Zellij {
        assert!(!rig.mux.command(&["list-panes", "--all", "--json"]).contains("muxhive.wasm"));
    }
    step("the agent goes on without muxhive");
    rig.model.receives(&agent.prompt("DO[run mark free]").prompt, 1);
    let found = Command::new("find").args([HOME, "-iname", "*muxhive*"]).output().unwrap().stdout;
    let mut found: Vec<PathBuf> = String::from_utf8_lossy(&found).lines().map(Into::into).collect();
    found.sort();
    let binaries = [binary()].into_iter().chain(muxhive_hooks::install::hook_binary(&binary()));
    assert_eq!(found, Vec::from_iter(binaries.chain([paths::state_dir()])));
    // Only the store is left in the state folder.
    assert_eq!(fs::read_dir(paths::state_dir()).unwrap().count(), 1);
}

/// Prints a store of this version for tests/stores. See docs/testing.md.
fn print_store_fixture() {
    let rig = Rig::with_hooks(&CLAUDE, MuxKind::Tmux);
    let agent = rig.start(&CLAUDE, "api");
    agent.deliver("DO[tokens 1200] wasdelivered, 日本語");
    agent.settles();
    rig.muxhive.ok(&["gate", "api", "Bash(git push*)"]);
    rig.muxhive.ok(&["goal", "api", "keep it small"]);
    rig.muxhive.ok(&["budget", "api", "--tokens", "500k"]);
    rig.muxhive.ok(&["pause", "api"]);
    rig.muxhive.ok(&["queue", "cancel", &agent.send("wascancelled").id.to_string()]);
    agent.send("waits first");
    agent.send("waits\nsecond");
    for command in [
        &["schedule", "add", "api", "check CI", "--every", "24h"][..],
        &["task", "add", "endpoint"],
        &["task", "add", "manual", "--after", "1"],
        &["board", "set", "style", "small commits"],
        &["memory", "add", "the port is 8080"],
    ] {
        rig.muxhive.ok(command);
    }
    dump(&Connection::open(paths::state_dir().join("hive.db")).unwrap());
}

/// Prints a store as SQL. The search index is left out, since SQLite rebuilds it from the rows.
fn dump(db: &Connection) {
    let query = |sql: &str| -> Vec<String> {
        db.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let mut dump = query("SELECT 'PRAGMA user_version = ' || user_version || ';' FROM pragma_user_version");
    dump.push("BEGIN;".into());
    dump.extend(query(
        "SELECT sql || ';' FROM sqlite_schema WHERE name NOT LIKE 'sqlite%'
         AND name NOT IN (SELECT name FROM pragma_table_list WHERE type = 'shadow') ORDER BY rowid",
    ));
    for table in query(
        "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY 1",
    ) {
        let values = query(&format!("SELECT 'quote(' || name || ')' FROM pragma_table_info('{table}')"));
        let values = values.join(" || ',' || ");
        dump.extend(query(&format!("SELECT 'INSERT INTO {table} VALUES(' || {values} || ');' FROM {table}")));
    }
    println!("\n{}\nCOMMIT;", dump.join("\n"));
}
