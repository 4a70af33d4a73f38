//! What `export` holds, who can read muxhive's files, and where a secret may be found, with no agent.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use serde_json::json;

use crate::home::finish;
use crate::support::{Machine, until};

const STATE_DIR: &str = ".local/state/muxhive";

/// The text that every secret in these tests is made of, so that a part of one is found too.
const SECRET_PART: &str = "Zq9";

/// Each entry is a table, a file of the export that shows it, and a text of the fixture store in that file.
const EXPORTED: &[(&str, &str, &str)] = &[
    ("agents", "agents", "500000"),
    ("agents", "gates", "Bash(git push*)"),
    ("agents", "goals", "keep it small"),
    ("board", "board", "small commits"),
    ("log", "log", "pause"),
    ("mail", "mail", "a letter"),
    ("members", "members", "api"),
    ("memory", "memory", "the port is 8080"),
    ("messages", "messages", "wascancelled"),
    ("messages", "messages", "a reply"),
    ("needs", "tasks", "manual"),
    ("schedules", "schedules", "check CI"),
    ("tasks", "tasks", "endpoint"),
    ("turns", "history", "wasdelivered"),
    ("usage", "usage", "1200"),
];

/// These tables are the sidecar's bookkeeping, and docs/hive.md says that an export leaves them out.
const UNEXPORTED_TABLES: &[&str] = &[
    "allowed_commands",
    "answers",
    "arrivals",
    "departures",
    "hosts",
    "identity",
    "mail_copies",
    "mail_hosts",
    "memory_words",
    "muxes",
    "send_keys",
    "slack_heard",
    "slack_posts",
    "turn_states",
    "turn_terms",
    "turn_words",
    "unsettled_sends",
    "worktree_ports",
];

/// Returns a HOME with the fixture store of schema 5, after running `extra_sql` on it.
fn with_fixture(extra_sql: &str) -> Machine {
    let machine = Machine::new();
    fs::create_dir_all(machine.home.path(STATE_DIR)).unwrap();
    let dump = include_str!("../stores/0005.sql");
    let without_tmux = "DELETE FROM muxes";
    machine
        .store()
        .execute_batch(&format!("PRAGMA foreign_keys = OFF; {dump}; {without_tmux}; {extra_sql}"))
        .unwrap();
    machine
}

#[track_caller]
fn run_ok(machine: &Machine, args: &[&str]) -> String {
    let (code, printed) = machine.run(args);
    assert_eq!(code, 0, "{args:?}: {printed}");
    printed
}

fn files(machine: &Machine, folder: &str) -> Vec<PathBuf> {
    fs::read_dir(machine.home.path(folder)).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Returns the files of a folder that hold this text.
fn files_containing(machine: &Machine, folder: &str, text: &str) -> Vec<PathBuf> {
    let holds = |file: &PathBuf| String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).contains(text);
    files(machine, folder).into_iter().filter(holds).collect()
}

#[test]
fn every_table_is_exported_or_left_out_on_purpose() {
    let machine = with_fixture(
        "UPDATE messages SET reply = 'a reply' WHERE id = 1; INSERT OR REPLACE INTO members VALUES ('api', '{}')",
    );
    machine.home.write(".config/muxhive/config.toml", "gates = ['Bash(rm *)']");
    run_ok(&machine, &["mail", "send", "operator", "a letter"]);
    run_ok(&machine, &["export", "out"]);
    for (table, file, text) in EXPORTED {
        for extension in ["txt", "jsonl"] {
            let written = fs::read_to_string(machine.home.path(&format!("out/{file}.{extension}")));
            assert!(
                written.is_ok_and(|written| written.contains(text)),
                "{file}.{extension} lacks {text:?} of {table}"
            );
        }
    }
    assert!(machine.home.read("out/gates.txt").contains("every agent: Bash(rm *)"));
    let db = machine.store();
    let sql =
        "SELECT name FROM pragma_table_list WHERE type IN ('table', 'virtual') AND name NOT LIKE 'sqlite%'";
    for table in db.prepare(sql).unwrap().query_map([], |row| row.get::<_, String>(0)).unwrap() {
        let table = table.unwrap();
        let is_exported = EXPORTED.iter().any(|(name, ..)| *name == table);
        assert!(
            is_exported != UNEXPORTED_TABLES.contains(&&*table),
            "export {table}, or list it as left out"
        );
    }
}

#[test]
fn an_export_and_the_state_are_private_in_folders_that_anyone_could_read() {
    let machine = Machine::new();
    for folder in ["out", STATE_DIR] {
        fs::create_dir_all(machine.home.path(folder)).unwrap();
        fs::set_permissions(machine.home.path(folder), Permissions::from_mode(0o755)).unwrap();
    }
    let export = ["-c", "umask 022 && exec \"$0\" export out", env!("CARGO_BIN_EXE_muxhive")];
    assert!(finish(machine.home.command("/bin/sh").args(export), b"").status.success());
    let mut not_private =
        [files(&machine, "out"), files(&machine, STATE_DIR), vec![machine.home.path(STATE_DIR)]].concat();
    let is_data = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        ["muxhive", "hive.db", ".log", ".txt", ".jsonl"].iter().any(|part| name.contains(part))
    };
    not_private.retain(|path| is_data(path) && path.metadata().unwrap().permissions().mode() & 0o077 != 0);
    assert_eq!(not_private, Vec::<PathBuf>::new());
}

#[test]
fn the_hive_keeps_a_secret_for_its_readers_and_masks_it_in_logs_notices_and_exports() {
    let machine = Machine::new();
    machine.home.write(
        ".config/muxhive/config.toml",
        "[notices]\ncommand = 'echo \"$MUXHIVE_TEXT\" >>~/out/notices'",
    );
    fs::create_dir(machine.home.path("out")).unwrap();
    let secret = SECRET_PART.repeat(12);
    // The cut of a summary falls inside the secret, before the `@` that gives it away.
    let text = format!("{} db://ana:{secret}@host", "x".repeat(170));
    let writers: [&[&str]; 4] =
        [&["mail", "send", "operator"], &["task", "add"], &["board", "set", "db"], &["memory", "add"]];
    for command in writers {
        run_ok(&machine, &[command, &[&text]].concat());
    }
    run_ok(&machine, &["board", "set", "API_TOKEN", &format!("{secret} for staging")]);
    run_ok(&machine, &["notify", &format!("deploy --token {secret} failed")]);
    until("the notices", || files_containing(&machine, "out", "failed").len() == 1);
    machine.kill_sidecar();
    let readers: [&[&str]; 4] = [&["mail", "read"], &["task", "show", "1"], &["board"], &["memory", "list"]];
    for command in readers {
        assert!(machine.json(command).to_string().contains(&text), "{command:?}");
    }
    run_ok(&machine, &["export", "export"]);
    machine.home.write("out/log", run_ok(&machine, &["log", "--json"]));
    machine.home.write("out/sidecar.log", machine.home.read(&format!("{STATE_DIR}/sidecar.log")));
    assert_eq!(
        [files_containing(&machine, "out", SECRET_PART), files_containing(&machine, "export", SECRET_PART)]
            .concat(),
        Vec::<PathBuf>::new()
    );
    // The three files are the notices, the output of `log`, and the sidecar's log.
    assert_eq!(files_containing(&machine, "out", "db://ana:[masked]@host").len(), 3);

    // With no idempotency key in the request, the store keeps no copy of the answer.
    for call in [
        json!({"call": "memory_add", "text": "PASSWORD=forgettable"}),
        json!({"call": "memory_forget", "id": 2}),
    ] {
        let mut request = json!({"v": 1, "op": "hive"});
        request.as_object_mut().unwrap().extend(call.as_object().unwrap().clone());
        let mut socket = UnixStream::connect(machine.home.run_dir().join("sock")).unwrap();
        writeln!(socket, "{request}").unwrap();
        let answer = BufReader::new(socket).lines().next().unwrap().unwrap();
        assert!(answer.contains("forgettable"), "{answer}");
    }
    until("a forgotten secret to leave the files", || {
        files_containing(&machine, STATE_DIR, "forgett").is_empty()
    });
}

#[test]
fn a_day_after_its_use_a_secret_leaves_the_store_and_what_still_waits_is_kept() {
    let machine = with_fixture(&format!(
        "PRAGMA secure_delete = ON;
         UPDATE messages SET text = 'API_TOKEN={SECRET_PART}', queued_at = 1 WHERE state = 'cancelled';
         INSERT INTO mail (hops, sender, recipient, act, at, read_at, asks, body) VALUES
             (0, 'api', 'operator', 'inform', unixepoch() * 1000, (unixepoch() - 90000) * 1000, 0, 'API_TOKEN={SECRET_PART}'),
             (0, 'api', 'operator', 'inform', unixepoch() * 1000, unixepoch() * 1000, 0, 'API_TOKEN=justread'),
             (0, 'api', 'operator', 'inform', 1, NULL, 0, 'API_TOKEN=unread');
         UPDATE tasks SET status = 'done', open = 0, changed_at = (unixepoch() - 90000) * 1000,
             note = 'API_TOKEN={SECRET_PART}' WHERE id = 1;
         UPDATE tasks SET changed_at = 1, detail = 'API_TOKEN=opentask' WHERE id = 2"
    ));
    // Message 2 is the fixture's cancelled one, which was given a secret above.
    let (code, printed) = machine.run(&["queue", "retry", "2"]);
    assert!(code == 1 && printed.contains("send it again"), "{printed}");
    until("the secrets to leave the files", || files_containing(&machine, STATE_DIR, SECRET_PART).is_empty());
    let kept = format!("{} {}", machine.json(&["mail", "list"]), machine.json(&["task", "show", "2"]));
    for value in ["[masked]", "justread", "unread", "opentask"] {
        assert!(kept.contains(&format!("API_TOKEN={value}")), "{value}: {kept}");
    }
}
