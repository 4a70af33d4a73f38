//! `muxhive setup` for whatever a harness's data describes: every built-in harness, and one of the person's own.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{LINK, PERSONS_JSON, PERSONS_TOML, WAYS_TO_SAVE, parse, run_setup, setup, setup_report};
use crate::home::{Home, finish};

const ACME: &str = ".config/muxhive/harnesses/acme";
const SHARED_JSON: &str = "format = 'json'\npath = 'settings.json'\nshared = true";
const SCRIPTS: &str = "format = 'executables'\npath = 'hooks/@event@'\nor = ['hooks/@event@.sh']";
const TOML_ENTRIES: &str = r#"
format = "toml"
path = "config.toml"
entry = '''
event = "@event@"
command = "@command@"
timeout = @timeout@
'''"#;

/// Gives the HOME the harness `acme`, with further keys for `[hooks.install]` and one entry of its `files`.
fn describe_acme(home: &Home, keys: &str, file: &str) {
    let install =
        "folder = ['$ACME_HOME', '~/.acme']\nevents = ['PreToolUse', 'Stop']\nheld = ['PreToolUse']";
    home.write(&format!("{ACME}/profile.toml"), "like = 'generic'\nname = 'Acme'\n");
    home.write(
        &format!("{ACME}/hooks.toml"),
        format!(
            "[hooks]\nlike = 'claude'\n[hooks.install]\n{install}\n{keys}\n[[hooks.install.files]]\n{file}\n"
        ),
    );
}

/// Returns everything in the HOME but muxhive's own folders.
fn persons_files(home: &Home) -> Vec<(PathBuf, String)> {
    let is_muxhives = |path: &PathBuf| path.starts_with(".local") || path.starts_with(".config/muxhive");
    home.snapshot().into_iter().filter(|(path, _)| !is_muxhives(path)).collect()
}

/// Sets `acme` up twice, runs `check`, and removes it.
#[track_caller]
fn assert_round_trip(home: &Home, check: impl FnOnce()) {
    let before = persons_files(home);
    let report = &setup_report(home, "acme --yes")[0];
    assert_eq!((&report["installed"], &report["findings"]), (&json!(true), &json!([])));
    assert!(setup(home, "acme").contains("already set up"));
    check();
    setup(home, "--remove --yes");
    assert_eq!(persons_files(home), before);
}

/// Returns the id of each built-in harness that has hooks to install.
fn built_in_ids() -> Vec<String> {
    let all = Vec::from_iter(muxhive_hooks::PROFILES.iter().map(|(id, _)| *id)).join(" ");
    let report = setup_report(&Home::new(), &format!("{all} --dry-run"));
    assert!(report.len() >= 4);
    report.iter().map(|harness| harness["harness"].as_str().unwrap().to_owned()).collect()
}

fn ids_in(report: &[Value]) -> BTreeSet<&str> {
    report.iter().map(|harness| harness["harness"].as_str().unwrap()).collect()
}

#[test]
fn each_built_in_harness_is_set_up_alone_and_leaves_nothing_behind() {
    for id in built_in_ids() {
        let home = Home::new();
        assert_eq!(setup_report(&home, &format!("{id} --yes"))[0]["installed"], true, "{id}");
        // What was written for one CLI must not make another seem installed.
        let found = setup_report(&home, "--dry-run");
        assert!(ids_in(&found).iter().all(|other| *other == id), "{id}: {found:?}");
        setup(&home, "--remove --yes");
        assert_eq!(home.snapshot(), Home::new().snapshot(), "{id}");
    }
}

#[test]
fn the_settings_of_every_built_in_harness_come_back_byte_for_byte() {
    let ids = built_in_ids().join(" ");
    // The manifest describes the format of a shared file with an object, and that of a whole file with a word.
    let probe = Home::new();
    setup(&probe, &format!("{ids} --yes"));
    let manifest = parse(&probe.read(super::MANIFEST));
    let records = manifest["files"].as_object().unwrap().iter();
    let shared = Vec::from_iter(records.filter(|(_, file)| file["format"].is_object()).map(|(path, _)| path));
    assert!(shared.len() >= 3);
    for reformat in WAYS_TO_SAVE {
        let home = Home::new();
        for path in &shared {
            let text = if path.ends_with(".toml") { PERSONS_TOML } else { PERSONS_JSON };
            home.write(path.strip_prefix(probe.path("").to_str().unwrap()).unwrap(), reformat(text));
        }
        let before = home.snapshot();
        assert!(setup_report(&home, &format!("{ids} --yes")).iter().all(|it| it["installed"] == true));
        setup(&home, "--remove --yes");
        assert_eq!(home.snapshot(), before);
    }
}

#[test]
fn a_bare_setup_touches_only_the_cli_that_is_installed() {
    let home = Home::new();
    describe_acme(&home, "", SHARED_JSON);
    home.write(".acme/log", "");
    // Antigravity has files in Gemini CLI's folder.
    home.write(".gemini/other-program/state", "");
    let before = persons_files(&home);
    assert_eq!(ids_in(&setup_report(&home, "--yes --mcp")), BTreeSet::from(["acme"]));
    let mut after = persons_files(&home);
    after.retain(|file| !before.contains(file));
    assert_eq!(Vec::from_iter(after.iter().map(|(path, _)| path)), [&PathBuf::from(".acme/settings.json")]);
}

#[test]
fn another_program_of_the_same_name_is_not_taken_for_the_cli() {
    let mut home = Home::new();
    describe_acme(&home, "detect = { commands = ['ac'], signs = ['acme-agent'] }", SHARED_JSON);
    home.set("PATH", "bin");
    home.write("bin/ac", "#!/bin/sh\necho connect time\n");
    assert!(setup_report(&home, "--dry-run").is_empty());
    home.write("bin/ac", "#!/bin/sh\nexec node /lib/acme-agent/cli.js\n");
    assert_eq!(setup_report(&home, "--dry-run").len(), 1);
    fs::remove_file(home.path("bin/ac")).unwrap();
    home.write("lib/acme-agent/cli", "");
    symlink("../lib/acme-agent/cli", home.path("bin/ac")).unwrap();
    assert_eq!(setup_report(&home, "--dry-run").len(), 1);
}

#[test]
fn toml_entries_join_the_persons_own_with_a_timeout_that_the_cli_accepts() {
    for reformat in WAYS_TO_SAVE {
        let home = Home::new();
        describe_acme(&home, "timeout = { unit = 'milliseconds', max_seconds = 600 }", TOML_ENTRIES);
        home.write(".acme/config.toml", reformat("# Mine.\n[[hooks]]\ntimeout = 5\n\n[ui]\ncalm = true\n"));
        assert_round_trip(&home, || {
            let file: Value =
                toml::from_str(home.read(".acme/config.toml").trim_start_matches('\u{feff}')).unwrap();
            let timeouts =
                Vec::from_iter(file["hooks"].as_array().unwrap().iter().map(|hook| &hook["timeout"]));
            assert_eq!(timeouts, [5, 600_000, 30_000]);
        });
    }
}

#[test]
fn a_flat_file_gets_the_keys_that_it_needs_and_loses_them_again() {
    for text in [None, Some(""), Some("{}"), Some("{\n  \"version\": 1,\n  \"hooks\": {\"Stop\": [{}]}\n}\n")]
    {
        let home = Home::new();
        describe_acme(&home, "", &format!("{SHARED_JSON}\nflat = true\ntop = {{ version = 1 }}"));
        text.into_iter().for_each(|text| home.write(".acme/settings.json", text));
        assert_round_trip(&home, || {
            let file = parse(&home.read(".acme/settings.json"));
            assert_eq!(file["version"], 1);
            assert_eq!(file["hooks"]["PreToolUse"][0]["timeout"], 86_400);
        });
    }
}

#[test]
fn a_script_goes_beside_the_persons_own_and_runs_the_hook_for_its_event() {
    let home = Home::new();
    describe_acme(&home, "pass_event = true", SCRIPTS);
    home.write(".acme/hooks/Stop", "#!/bin/sh\nsay done\n");
    assert_round_trip(&home, || {
        fs::remove_file(home.path(LINK)).unwrap();
        symlink("/bin/echo", home.path(LINK)).unwrap();
        let run = |script| finish(&mut home.command(home.path(script)), b"").stdout;
        assert_eq!(run(".acme/hooks/PreToolUse"), b"hook acme PreToolUse\n");
        assert_eq!(run(".acme/hooks/Stop.sh"), b"hook acme Stop\n");
    });
}

#[test]
fn a_file_of_the_persons_own_is_never_replaced_or_removed() {
    for (file, taken) in [
        (SCRIPTS, &["hooks/Stop", "hooks/Stop.sh"][..]),
        ("format = 'json'\npath = 'hooks.json'", &["hooks.json"]),
    ] {
        let home = Home::new();
        describe_acme(&home, "", file);
        taken.iter().for_each(|path| home.write(&format!(".acme/{path}"), "mine"));
        let before = persons_files(&home);
        let (code, printed) = run_setup(&home, "acme", "y\ny\n");
        assert!(code == 1 && printed.contains("a file of your own"), "{printed}");
        setup(&home, "acme --remove --yes");
        assert_eq!(persons_files(&home), before);
    }
}

#[test]
fn one_harness_neither_replaces_nor_removes_the_hooks_of_another() {
    let mut home = Home::new();
    describe_acme(&home, "", SHARED_JSON);
    home.set("ACME_HOME", ".claude");
    setup(&home, "claude --yes");
    let before = persons_files(&home);
    let (code, printed) = run_setup(&home, "acme --yes", "");
    assert!(code == 1 && printed.contains("it has the hooks of claude"), "{printed}");
    setup(&home, "acme --remove --yes");
    assert_eq!(persons_files(&home), before);
}

#[test]
fn hooks_move_when_the_data_names_another_file() {
    let home = Home::new();
    describe_acme(&home, "", SHARED_JSON);
    home.write(".acme/settings.json", PERSONS_JSON);
    assert_round_trip(&home, || {
        describe_acme(&home, "", TOML_ENTRIES);
        setup(&home, "acme --yes");
        assert_eq!(home.read(".acme/settings.json"), PERSONS_JSON);
        assert!(home.read(".acme/config.toml").contains("hook acme"));
    });
}

#[test]
fn hooks_are_removed_after_their_harness_has_been_deleted() {
    for file in [SHARED_JSON, TOML_ENTRIES, SCRIPTS, "format = 'json'\npath = 'hooks/muxhive.json'"] {
        let home = Home::new();
        describe_acme(&home, "", file);
        home.write(".acme/settings.json", PERSONS_JSON);
        home.write(".acme/config.toml", PERSONS_TOML);
        let before = persons_files(&home);
        setup(&home, "acme --yes");
        fs::remove_dir_all(home.path(ACME)).unwrap();
        assert!(setup(&home, "acme --remove --yes").contains("acme: removed"));
        assert_eq!(persons_files(&home), before, "{file}");
    }
}

#[test]
fn a_mistake_in_the_data_is_named_and_nothing_is_written() {
    for (keys, file, cause) in [
        ("brief = ['Exit']", SHARED_JSON, "\"Exit\""),
        ("evnets = []", SHARED_JSON, "evnets"),
        ("", "format = 'yaml'\npath = 'a'", "yaml"),
        ("", "format = 'json'\npath = 'a'\nentry = '{'", "not JSON"),
        ("", "format = 'json'\npath = 'a'\nentry = '{}'", "@command@"),
        ("", "format = 'text'\npath = 'a'\nsource = 'gone.ts'", "gone.ts"),
        ("", "format = 'executables'\npath = 'hook'", "twice"),
    ] {
        let home = Home::new();
        describe_acme(&home, keys, file);
        let before = persons_files(&home);
        let (code, printed) = run_setup(&home, "acme --yes", "");
        assert!(code != 0 && printed.contains(cause), "{printed}");
        assert_eq!(persons_files(&home), before);
    }
}

#[test]
fn the_mcp_server_is_refused_for_a_harness_that_does_not_describe_it() {
    let home = Home::new();
    describe_acme(&home, "", SHARED_JSON);
    let (code, printed) = run_setup(&home, "acme --mcp --yes", "");
    assert!(code != 0 && printed.contains("no MCP setup for acme"), "{printed}");
    assert!(!home.path(".acme").exists());
}

#[test]
fn a_setting_that_turns_the_hooks_off_is_named() {
    let home = Home::new();
    describe_acme(
        &home,
        "off.settings = [{ path = 'config.toml', key = 'ui.hooks', value = false }]",
        SHARED_JSON,
    );
    home.write(".acme/config.toml", "\u{feff}[ui]\r\nhooks = false\r\n");
    assert!(setup(&home, "acme --yes").contains("remove \"ui.hooks\" from"));
}
