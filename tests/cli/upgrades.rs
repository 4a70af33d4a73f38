//! Stores of other versions, damaged stores, and a binary that is replaced under its sidecar.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use muxhive_os as os;
use rusqlite::Connection;
use rusqlite::types::Value as Cell;
use serde_json::Value;

use crate::home::{Home, finish};
use crate::support::{Machine, STORE, until};

/// Returns the path of a store's dump for each schema that has been released, the oldest first.
pub fn fixtures() -> Vec<PathBuf> {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/stores")).unwrap();
    let mut files: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

/// Creates a store at `into` from the SQL dump `fixture`.
pub fn load(fixture: &Path, into: &Path) -> Connection {
    fs::create_dir_all(into.parent().unwrap()).unwrap();
    let db = Connection::open(into).unwrap();
    db.execute_batch(&format!("PRAGMA foreign_keys = OFF; {}", fs::read_to_string(fixture).unwrap()))
        .unwrap();
    db
}

fn query_rows(db: &Connection, sql: &str) -> Vec<Vec<Cell>> {
    let mut select = db.prepare(sql).unwrap();
    let columns = select.column_count();
    let rows = select.query_map([], |row| (0..columns).map(|column| row.get(column)).collect());
    rows.unwrap().map(Result::unwrap).collect()
}

fn query_strings(db: &Connection, sql: &str) -> Vec<String> {
    db.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[test]
fn a_store_of_every_released_schema_opens_whole() {
    assert!(!fixtures().is_empty());
    for fixture in fixtures() {
        let machine = Machine::new();
        drop(load(&fixture, &machine.home.path(STORE)));
        let status = machine.json(&["status"]);
        let agent = &status["agents"][0];
        assert_eq!(agent["name"], "api", "{status}");
        assert_eq!(
            (&agent["gates"][0], &agent["goal"]),
            (&"Bash(git push*)".into(), &"keep it small".into())
        );
        assert!(fs::read_to_string(machine.home.run_dir().join("leash.json")).unwrap().contains("pause"));
        let messages = machine.json(&["queue", "list"])["messages"].take();
        let states: Vec<&Value> =
            messages.as_array().unwrap().iter().map(|message| &message["state"]).collect();
        // A schedule may have queued another message since.
        assert_eq!(states[..4], ["delivered", "cancelled", "queued", "queued"]);
        assert!(machine.run(&["log"]).1.contains("keep it small"));
        assert!(machine.json(&["usage", "--days", "36500"])["usage"][0]["output"].as_u64() > Some(0));

        // Every old row is kept, but for `muxes` (the server has ended), `answers` (they expire) and `record` columns.
        let old = load(&fixture, &machine.home.path("old.db"));
        let new = machine.store();
        let tables = "SELECT name FROM pragma_table_list WHERE type = 'table'
                      AND name NOT IN ('muxes', 'answers') AND name NOT LIKE 'sqlite%'";
        for table in query_strings(&old, tables) {
            let columns =
                format!("SELECT quote(name) FROM pragma_table_info('{table}') WHERE name != 'record'");
            let all = format!(
                "SELECT {} FROM {table}",
                query_strings(&old, &columns).join(", ").replace('\'', "\"")
            );
            let kept = query_rows(&new, &all);
            for row in query_rows(&old, &all) {
                assert!(kept.contains(&row), "{}: {table} has lost {row:?}", fixture.display());
            }
        }
    }
}

#[test]
fn a_store_from_a_newer_version_is_refused_and_left_as_it_is() {
    let home = Home::new();
    let db = load(&fixtures()[0], &home.path("live.db"));
    // The new version is in the write-ahead log alone, as after a crash.
    db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA user_version = 999").unwrap();
    let parts = ["", "-wal"]
        .map(|part| (format!("{STORE}{part}"), fs::read(home.path(&format!("live.db{part}"))).unwrap()));
    parts.iter().for_each(|(name, bytes)| home.write(name, bytes));
    let output = finish(&mut home.muxhive(&["status"]), b"");
    let printed = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && printed.contains("newer muxhive"), "{printed}");
    assert!(parts.iter().all(|(name, bytes)| fs::read(home.path(name)).unwrap() == *bytes));
}

#[test]
fn each_damaged_store_is_set_aside_whole_and_the_person_is_told() {
    let machine = Machine::new();
    drop(load(&fixtures()[0], &machine.home.path("sound.db")));
    let undamaged = fs::read(machine.home.path("sound.db")).unwrap();
    let mut torn = undamaged.clone();
    torn[3 * 4096..5 * 4096].fill(0xff);
    let stores =
        [b"not a database, though long enough".repeat(9), torn, undamaged[..undamaged.len() / 2].to_vec()];
    for (number, bytes) in (1..).zip(&stores) {
        ["-wal", "-shm"]
            .iter()
            .for_each(|part| _ = fs::remove_file(machine.home.path(&format!("{STORE}{part}"))));
        machine.home.write(STORE, bytes);
        let notice = machine.json(&["status"])["notices"][0]["text"].to_string();
        assert!(notice.contains(&format!("hive.db.damaged-{number}")), "{notice}");
        assert_eq!(machine.run(&["queue", "list"]).0, 0);
        machine.kill_sidecar();
    }
    for (number, bytes) in (1..).zip(&stores) {
        assert!(fs::read(machine.home.path(&format!("{STORE}.damaged-{number}"))).unwrap() == *bytes);
    }
}

#[test]
fn a_sidecar_hands_over_to_a_new_binary_but_not_to_a_broken_one() {
    let machine = Machine::new();
    let binary = machine.home.path("muxhive");
    // `install` copies the binary. If this process wrote it, a child that another test forks could inherit the open
    // file, and a file that is open for writing cannot be run.
    let install = |source: &Path| {
        assert!(
            finish(machine.home.command("/usr/bin/install").arg(source).arg(&binary), b"").status.success()
        );
    };
    install(env!("CARGO_BIN_EXE_muxhive").as_ref());
    assert!(finish(machine.home.command(&binary).arg("ping"), b"").status.success());
    let pid = machine.json(&["ping"])["pid"].as_u64().unwrap() as u32;

    machine.home.write("broken", "#!/bin/sh\necho 'no such library' >&2; exit 127");
    fs::set_permissions(machine.home.path("broken"), fs::Permissions::from_mode(0o755)).unwrap();
    install(&machine.home.path("broken"));
    until("the notice", || machine.run(&["status"]).1.contains("runs on: no such library"));

    install(env!("CARGO_BIN_EXE_muxhive").as_ref());
    until("the new binary to run", || os::executable(pid) == binary.canonicalize().ok());
    until("it to listen", || machine.home.run_dir().join("sock").exists());
    assert_eq!(machine.json(&["ping"])["pid"], pid);
}

#[test]
fn the_history_of_a_damaged_store_can_still_be_searched() {
    let machine = Machine::new();
    let db = load(fixtures().last().unwrap(), &machine.home.path(STORE));
    let index = "SELECT rootpage FROM sqlite_schema WHERE name = 'turn_words_data'";
    let page: usize = db.query_row(index, [], |row| row.get(0)).unwrap();
    drop(db);
    let mut bytes = fs::read(machine.home.path(STORE)).unwrap();
    bytes[(page - 1) * 4096..page * 4096].fill(0xff);
    machine.home.write(STORE, bytes);
    assert!(machine.json(&["status"])["notices"].to_string().contains("Lost: nothing"));
    assert_eq!(machine.json(&["history", "api", "--grep", "日本語"])["turns"][0]["answer"], "ok");
}
