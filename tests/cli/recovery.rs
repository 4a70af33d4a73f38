//! What outlasts a reboot, a damaged store and a home that two machines share.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use muxhive_os::paths;
use rusqlite::Connection;
use serde_json::json;

use crate::home::{Home, finish};
use crate::support::{Machine, STORE, until};
use crate::upgrades::{fixtures, load};

const PAGE_BYTES: u64 = 4096;

/// Returns a machine with the newest fixture store, and the session of its paused and gated agent `api`.
fn with_paused_agent() -> (Machine, String) {
    let machine = Machine::new();
    let db = load(fixtures().last().unwrap(), &machine.home.path(STORE));
    let session =
        db.query_row("SELECT record ->> 'session' FROM agents WHERE name = 'api'", [], |row| row.get(0));
    (machine, session.unwrap())
}

/// Returns what the shim answers to a tool call in this session. The shim stops waiting for a resume after a second.
fn shim_answer(home: &Home, session: &str, command: &str) -> String {
    let call = json!({
        "hook_event_name": "PreToolUse", "session_id": session, "tool_name": "Bash", "tool_input": {"command": command}
    });
    let mut shim = home.muxhive(&["hook", "claude"]);
    String::from_utf8(finish(shim.env("MUXHIVE_HOLD_SECS", "1"), call.to_string().as_bytes()).stdout).unwrap()
}

/// Ends the sidecar, and leaves its store as one file.
fn stop_and_checkpoint(machine: &Machine) -> Connection {
    machine.kill_sidecar();
    let db = machine.store();
    // The first column is whether the checkpoint was blocked.
    until("a checkpoint", || {
        db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)) == Ok(false)
    });
    db
}

fn zero_page(machine: &Machine, page: u64) {
    let file = File::options().write(true).open(machine.home.path(STORE)).unwrap();
    file.write_all_at(&[0; PAGE_BYTES as usize], (page - 1) * PAGE_BYTES).unwrap();
}

#[test]
fn a_configured_gate_binds_before_any_sidecar_has_started() {
    let home = Home::new();
    home.write(".config/muxhive/config.toml", "\u{feff}gates = [\r\n  'Bash(git push*)', # no\r\n]\r\n");
    assert!(shim_answer(&home, "any", "git push").contains("gated Bash(git push*)"));
    assert_eq!(shim_answer(&home, "any", "git status"), "");
    assert!(!home.run_dir().exists());
}

#[test]
fn a_session_that_has_left_the_floor_stays_paused_through_a_reboot_until_it_is_resumed() {
    let (machine, session) = with_paused_agent();
    Connection::open(machine.home.path(STORE))
        .unwrap()
        .execute("UPDATE agents SET left_at = ?", [i64::MAX])
        .unwrap();
    let is_paused = || shim_answer(&machine.home, &session, "ls").contains("paused");
    // `ping` starts a sidecar.
    machine.json(&["ping"]);
    assert!(is_paused(), "with a sidecar");
    machine.kill_sidecar();
    fs::remove_dir_all(machine.home.run_dir()).unwrap();
    assert!(is_paused(), "with none");
    assert_eq!(shim_answer(&machine.home, "another", "ls"), "");

    assert_eq!(machine.run(&["resume", "api"]).0, 0);
    assert!(!is_paused());
    machine.kill_sidecar();
    assert!(!is_paused());
    assert!(shim_answer(&machine.home, &session, "git push").contains("gated"));
    assert_eq!(machine.run(&["ungate", "api", "Bash(git push*)"]).0, 0);
    assert_eq!(shim_answer(&machine.home, &session, "git push"), "");
}

#[test]
fn resume_reaches_an_exited_agent_whose_name_is_in_use_again() {
    let (machine, session) = with_paused_agent();
    // `api` has left the floor, at a time too late to be pruned, and a new agent with no leash has its name.
    let namesake = "UPDATE agents SET left_at = 9e15;
        INSERT INTO agents (id, name, record) SELECT 99, name,
        json_set(record, '$.id', 99, '$.session', 'other', '$.process.pid', 99, '$.leash', json('{}'))
        FROM agents WHERE name = 'api'";
    machine.store().execute_batch(namesake).unwrap();
    machine.json(&["ping"]);
    assert!(shim_answer(&machine.home, &session, "ls").contains("paused"));
    assert_eq!(machine.run(&["resume", "api"]).0, 0);
    assert_eq!(shim_answer(&machine.home, &session, "ls"), "");
}

#[test]
fn a_deleted_leash_file_is_written_again() {
    let (machine, _) = with_paused_agent();
    machine.json(&["ping"]);
    let copy = machine.home.path(&format!(".local/share/muxhive/leash/{}.json", paths::machine()));
    for file in [machine.home.run_dir().join("leash.json"), copy] {
        fs::remove_file(&file).unwrap();
        until("the file", || fs::read_to_string(&file).is_ok_and(|text| text.contains("pause")));
    }
}

#[test]
fn a_cleaner_of_tmp_finds_nothing_unused_and_a_lock_that_it_takes_is_made_again() {
    let machine = Machine::new();
    let run_dir = muxhive_os::folder::ensure_private(machine.home.run_dir()).unwrap();
    let [draft, lock] = ["draft-1", "lock"].map(|name| run_dir.join(name));
    let long_ago = fs::FileTimes::new().set_accessed(UNIX_EPOCH).set_modified(UNIX_EPOCH);
    File::create(&draft).unwrap().set_times(long_ago).unwrap();
    let pid = machine.json(&["ping"])["pid"].take();
    until("the draft to be marked", || draft.metadata().unwrap().accessed().unwrap() > UNIX_EPOCH);
    assert_eq!(draft.metadata().unwrap().modified().unwrap(), UNIX_EPOCH);

    fs::remove_file(&lock).unwrap();
    until("the lock", || fs::exists(&lock).unwrap());
    assert_eq!(machine.json(&["ping"])["pid"], pid);
    assert!(File::open(&lock).unwrap().try_lock().is_err());
}

#[test]
fn whichever_page_is_zeroed_the_restraints_stay_and_what_is_lost_is_named() {
    let (machine, _) = with_paused_agent();
    let tasks = machine.json(&["task", "list"])["tasks"].take();
    let db = stop_and_checkpoint(&machine);
    let root_page = |name: &str| {
        let sql = "SELECT rootpage FROM sqlite_schema WHERE name = ?";
        u64::from(db.query_row(sql, [name], |row| row.get::<_, u32>(0)).unwrap())
    };
    let cases = [
        (1, "everything"),
        (root_page("agents"), "all agents' names"),
        (root_page("log"), "all lines of the log"),
        (root_page("messages"), "all messages"),
        (root_page("needs"), "all links between tasks"),
        (root_page("sqlite_sequence"), "nothing"),
        (root_page("mail_inbox"), "nothing"),
        (root_page("memory_words_data"), "nothing"),
    ];
    drop(db);
    let undamaged = fs::read(machine.home.path(STORE)).unwrap();
    for (page, lost) in cases {
        ["-wal", "-shm"]
            .iter()
            .for_each(|part| _ = fs::remove_file(machine.home.path(&format!("{STORE}{part}"))));
        machine.home.write(STORE, &undamaged);
        zero_page(&machine, page);
        let status = machine.json(&["status"]);
        let lost = format!("Lost: {lost}");
        let agent = status["agents"].as_array().unwrap().iter().find(|agent| agent["name"] == "api");
        let agent = agent.unwrap_or_else(|| panic!("{lost}: {status}"));
        assert_eq!((&agent["control"], &agent["gates"]), (&json!("paused"), &json!(["Bash(git push*)"])));
        assert!(status["notices"].to_string().contains(&lost), "{lost}: {status}");
        let kept = machine.json(&["task", "list"])["tasks"].as_array().unwrap().len();
        assert_eq!(kept, if page == 1 { 0 } else { tasks.as_array().unwrap().len() }, "{lost}");
        machine.kill_sidecar();
        assert!(machine.run(&["doctor"]).1.contains(&lost), "doctor: {lost}");
        machine.kill_sidecar();
    }
}

#[test]
fn the_rows_on_both_sides_of_a_page_that_is_damaged_in_use_are_salvaged() {
    let machine = Machine::new();
    let db = stop_and_checkpoint(&machine);
    let fill = "WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 20000)
                INSERT INTO log SELECT i, 0, 0, 'a', 'b', 'c', printf('line %d.%100s', i, '') FROM n";
    db.execute(fill, []).unwrap();
    drop(db);
    let bytes = fs::read(machine.home.path(STORE)).unwrap();
    let page = bytes.windows(11).position(|text| text == b"line 10000.").unwrap() as u64 / PAGE_BYTES + 1;
    let on_page = &bytes[((page - 1) * PAGE_BYTES) as usize..][..PAGE_BYTES as usize];
    // Bytes 3 and 4 of an SQLite page's header count its rows.
    let rows_on_page = usize::from(u16::from_be_bytes([on_page[3], on_page[4]]));
    machine.json(&["ping"]);
    zero_page(&machine, page);

    until("the salvage", || {
        machine.run(&["log", "-n", "20000"]);
        machine.run(&["status"]).1.contains("Lost: some lines of the log")
    });
    let count =
        stop_and_checkpoint(&machine).query_row("SELECT count(*) FROM log", [], |row| row.get::<_, u32>(0));
    assert_eq!(count.unwrap() as usize, 20_000 - rows_on_page);
}

/// Returns a HOME whose store has one task and belongs to a machine of another name, and its lock file.
fn with_another_machines_store() -> (Machine, PathBuf) {
    let machine = Machine::new();
    machine.json(&["task", "add", "theirs"]);
    machine.kill_sidecar();
    machine.home.write(".local/state/muxhive/machine", "elsewhere");
    let lock = machine.home.path(".local/state/muxhive/lock");
    (machine, lock)
}

#[test]
fn a_second_machine_with_the_same_home_gets_a_store_of_its_own() {
    let (machine, lock) = with_another_machines_store();
    let lock = File::open(lock).unwrap();
    // Holding the lock stands in for the other machine's running sidecar.
    lock.lock().unwrap();
    assert!(machine.run(&["status"]).1.contains("elsewhere shares this home"));
    machine.json(&["task", "add", "ours"]);
    drop(lock);
    machine.kill_sidecar();
    let tasks = machine.run(&["task", "list"]).1;
    assert!(tasks.contains("ours") && !tasks.contains("theirs"), "{tasks}");
    let theirs = machine.store();
    let titles: String =
        theirs.query_row("SELECT group_concat(title) FROM tasks", [], |row| row.get(0)).unwrap();
    assert_eq!(titles, "theirs");
}

#[test]
fn a_machine_that_is_renamed_keeps_its_store() {
    let (machine, lock) = with_another_machines_store();
    // The killed sidecar may take a moment to release the lock.
    File::open(lock).unwrap().lock().unwrap();
    assert!(machine.run(&["task", "list"]).1.contains("theirs"));
    assert_eq!(machine.home.read(".local/state/muxhive/machine"), paths::machine());
}
