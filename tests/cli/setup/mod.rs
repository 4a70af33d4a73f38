//! `muxhive setup`.

mod data;

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::home::{Home, finish};

const HARNESSES: &str = "claude codex gemini opencode";
const CLAUDE_SETTINGS: &str = ".claude/settings.json";
/// muxhive's plugin for OpenCode, which stands in for hooks.
const PLUGIN: &str = ".config/opencode/plugins/muxhive.ts";
/// The record of what `setup` has installed.
const MANIFEST: &str = ".local/share/muxhive/installed.json";
/// The link to the binary, through which the installed hooks run it.
const LINK: &str = ".local/share/muxhive/muxhive";

const PERSONS_JSON: &str = r#"{
    // Mine.
    "statusLine": { "type": "command", "command": "~/bin/line" }, /* ünï */
    "hooks": {
        "Stop": [
            { "hooks": [{ "type": "command", "command": "say done" }] } // loud
        ],
        "PreToolUse": []
    },
    "env": { "KEY": "secret-value", "big": 1.10 }
}
"#;
const PERSONS_TOML: &str =
    "# Mine.\nmodel = 'x'\n\n[tui]\nanimations = false # calm\n\n[features]\nplugins = false\n";

/// What editors and version control make of a text.
const WAYS_TO_SAVE: [fn(&str) -> String; 7] = [
    str::to_owned,
    |text| format!("\u{feff}{text}"),
    |text| text.replace('\n', "\r\n"),
    |text| format!("\u{feff}{}", text.replace('\n', "\r\n").trim_end()),
    |text| text.replace("    ", "\t"),
    |text| text.replacen('\n', "\r\n", 3) + "\n\n",
    |text| text.replace('\n', "  \n"),
];

/// Runs `muxhive setup` with `answers` on stdin, and returns its exit code and all that it printed.
fn run_setup(home: &Home, args: &str, answers: &str) -> (i32, String) {
    let output = finish(home.muxhive(&["setup"]).args(args.split_whitespace()), answers.as_bytes());
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn setup(home: &Home, args: &str) -> String {
    let (code, printed) = run_setup(home, args, "");
    assert_eq!(code, 0, "{printed}");
    printed
}

fn setup_report(home: &Home, args: &str) -> Vec<Value> {
    let printed: Value = serde_json::from_str(&setup(home, &format!("{args} --json"))).unwrap();
    printed["harnesses"].as_array().unwrap().clone()
}

fn parse(text: &str) -> Value {
    jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &Default::default()).unwrap()
}

/// Sets everything up twice, runs `check`, and removes it all. Then it does the same with the MCP server.
#[track_caller]
fn assert_round_trip(home: &Home, check: impl FnOnce()) {
    let before = home.snapshot();
    assert!(
        setup_report(home, &format!("{HARNESSES} --yes")).iter().all(|harness| harness["installed"] == true)
    );
    let after_setup = home.snapshot();
    assert_eq!(setup(home, HARNESSES).matches("already set up").count(), 4);
    assert_eq!(home.snapshot(), after_setup);
    check();
    setup(home, "--remove --yes");
    assert_eq!(home.snapshot(), before);
    assert!(
        setup_report(home, &format!("{HARNESSES} --mcp --yes"))
            .iter()
            .all(|harness| harness["installed"] == true)
    );
    assert_eq!(setup(home, &format!("{HARNESSES} --mcp")).matches("already set up").count(), 4);
    assert_eq!(setup(home, HARNESSES).matches("already set up").count(), 4);
    setup(home, "--remove --yes");
    assert_eq!(home.snapshot(), before);
}

#[test]
fn an_empty_home_is_empty_again_after_removal() {
    let home = Home::new();
    assert_round_trip(&home, || assert!(home.path(LINK).is_file()));
}

#[test]
fn settings_as_people_keep_them_come_back_byte_for_byte() {
    for reformat in WAYS_TO_SAVE {
        let home = Home::new();
        home.write(CLAUDE_SETTINGS, reformat(PERSONS_JSON));
        home.write(".codex/hooks.json", reformat(PERSONS_JSON));
        home.write(".codex/config.toml", reformat(PERSONS_TOML));
        home.write(".gemini/settings.json", reformat(PERSONS_JSON));
        home.write(".config/opencode/plugins/mine.js", "");
        assert_round_trip(&home, || {
            let (original, now) = (parse(PERSONS_JSON), parse(&home.read(CLAUDE_SETTINGS)));
            assert_eq!((&now["statusLine"], &now["env"]), (&original["statusLine"], &original["env"]));
            assert_eq!(now["hooks"]["Stop"][0], original["hooks"]["Stop"][0]);
            assert!(now["hooks"]["Stop"][1]["hooks"][0]["command"].as_str().unwrap().contains("hook claude"));
            assert!(
                home.read(CLAUDE_SETTINGS).contains("// loud") && home.read(CLAUDE_SETTINGS).contains("1.10")
            );
            assert!(home.read(".codex/config.toml").contains("session-id"));
            let has_bare_newline = |text: &str| text.replace("\r\n", "").contains('\n');
            assert_eq!(
                has_bare_newline(&home.read(CLAUDE_SETTINGS)),
                has_bare_newline(&reformat(PERSONS_JSON))
            );
        });
    }
}

#[test]
fn a_wrapped_status_line_still_shows_and_comes_back_byte_for_byte() {
    let original =
        r#"{"statusLine": {"type": "command", "command": "tr -d '\"\\n' | /usr/bin/wc -c # \u006dine"}}"#;
    // The person's own command counts its input without quotes: 5 bytes for the payload below.
    for (settings, shown) in [(original, "5\n"), ("{\r\n  \"model\": \"x\"\r\n}", "")] {
        let home = Home::new();
        home.write(".claude/settings.json", settings);
        let before = home.snapshot();
        (0..2).for_each(|_| drop(setup(&home, "claude --status-line --yes")));
        let wrapped = parse(&home.read(".claude/settings.json"))["statusLine"]["command"].take();
        let wrapped = wrapped.as_str().unwrap();
        assert_eq!(wrapped.matches("hook claude-status-line").count(), 1);
        let show = || finish(home.command("/bin/sh").args(["-c", wrapped]), br#"{"a":1}"#).stdout;
        assert_eq!(show(), shown.as_bytes());
        setup(&home, "claude --remove --yes");
        assert_eq!((home.snapshot(), show()), (before, shown.into()));
    }
}

#[test]
fn an_empty_or_minified_file_comes_back() {
    for text in ["", "\n", "\u{feff}", "{}", "{}\n", r#"{"hooks":{}}"#, r#"{"a":1}"#] {
        let home = Home::new();
        home.write(CLAUDE_SETTINGS, text);
        home.write(".codex/config.toml", "");
        assert_round_trip(&home, || {
            serde_json::from_str::<Value>(home.read(CLAUDE_SETTINGS).trim_start_matches('\u{feff}')).unwrap();
        });
    }
}

#[test]
fn dotfiles_are_written_through_their_links_and_keep_their_modes() {
    let home = Home::new();
    home.write("dotfiles/claude.json", PERSONS_JSON);
    home.write("dotfiles/codex/hooks.json", PERSONS_JSON);
    fs::set_permissions(home.path("dotfiles/claude.json"), Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(home.path(".claude")).unwrap();
    symlink("../dotfiles/claude.json", home.path(CLAUDE_SETTINGS)).unwrap();
    symlink("dotfiles/codex", home.path(".codex")).unwrap();
    symlink("not-there-yet.toml", home.path(".codex/config.toml")).unwrap();
    fs::hard_link(home.path("dotfiles/codex/hooks.json"), home.path("hard.json")).unwrap();
    assert_round_trip(&home, || {
        assert!(
            home.path(CLAUDE_SETTINGS).is_symlink()
                && home.read("dotfiles/claude.json").contains("hook claude")
        );
        assert_eq!(home.path(CLAUDE_SETTINGS).metadata().unwrap().permissions().mode() & 0o777, 0o640);
        assert!(home.read("dotfiles/codex/not-there-yet.toml").contains("session-id"));
        assert!(home.read("hard.json").contains("hook codex"));
    });
}

#[test]
fn relocated_config_folders_are_used_and_remembered() {
    let mut home = Home::new();
    let folders = [("CLAUDE_CONFIG_DIR", "a"), ("CODEX_HOME", "b"), ("GEMINI_CLI_HOME", "c")];
    for (variable, folder) in
        folders.into_iter().chain([("XDG_CONFIG_HOME", "d"), ("OPENCODE_CONFIG_DIR", "e")])
    {
        home.set(variable, folder);
    }
    setup(&home, &format!("{HARNESSES} --yes"));
    for file in ["a/settings.json", "b/hooks.json", "c/.gemini/extensions/muxhive", "e/plugins/muxhive.ts"] {
        assert!(home.path(file).exists(), "{file}");
    }
    assert!([".claude", ".codex", ".gemini", ".config"].iter().all(|usual| !home.path(usual).exists()));
    home.unset_all();
    setup(&home, "--remove --yes");
    assert_eq!(home.snapshot(), Home::new().snapshot());
}

#[test]
fn a_file_that_cannot_be_used_is_left_alone_and_the_other_harnesses_are_set_up() {
    let cases: [(&str, &[u8], &str); 8] = [
        (CLAUDE_SETTINGS, b"{\n  \"a\": 1\n  \"b\": 2\n}", "line 2"),
        (CLAUDE_SETTINGS, b"{\"a\": ", "not valid JSON"),
        (CLAUDE_SETTINGS, b"[]", "not a JSON object"),
        (CLAUDE_SETTINGS, br#"{"hooks": []}"#, "\"hooks\" is not an object"),
        (CLAUDE_SETTINGS, br#"{"hooks": {"Stop": {}}}"#, "hooks.Stop is not a list"),
        (CLAUDE_SETTINGS, b"\xff\xfe{\0}\0", "not UTF-8"),
        (".codex/hooks.json", b"<<<<<<< HEAD", "not valid JSON"),
        (".codex/config.toml", b"a = 1\n[tui", "on line 2"),
    ];
    for (file, bytes, cause) in cases {
        let home = Home::new();
        home.write(file, bytes);
        let (code, printed) = run_setup(&home, &format!("{HARNESSES} --yes"), "");
        assert!(code == 1 && printed.contains(&format!("~/{file} was left alone")), "{printed}");
        assert!(printed.contains(cause), "{printed}");
        assert_eq!(fs::read(home.path(file)).unwrap(), bytes);
        assert_eq!(fs::read_dir(home.path(file).parent().unwrap()).unwrap().count(), 1);
        assert!(home.path(PLUGIN).exists());
        setup(&home, "--remove --yes");
    }
}

#[test]
fn the_command_to_try_again_has_the_flags_that_were_given() {
    let home = Home::new();
    home.write(CLAUDE_SETTINGS, "[]");
    for args in ["claude", "claude --mcp", "claude --status-line --mcp"] {
        let (code, printed) = run_setup(&home, &format!("{args} --yes"), "");
        assert!(code == 1 && printed.contains(&format!("run `muxhive setup {args}`")), "{printed}");
    }
}

#[test]
fn only_a_new_mcp_server_brings_the_advice_to_restart() {
    let home = Home::new();
    for (args, advises) in [("claude --yes", false), ("claude --mcp --yes", true), ("claude --mcp", false)] {
        assert_eq!(setup(&home, args).contains("Restart a running session"), advises, "{args}");
    }
}

#[test]
fn opencode_may_still_install_what_the_persons_own_plugin_needs() {
    for (file, text) in [
        ("tools/mine.ts", "import '@opencode-ai/plugin'"),
        ("package.json", r#"{"dependencies": {"a": "1"}}"#),
    ] {
        let home = Home::new();
        home.write(&format!(".config/opencode/{file}"), text);
        assert_round_trip(&home, || assert!(!home.path(".config/opencode/node_modules").exists()));
    }
}

#[test]
fn a_read_only_file_is_left_alone() {
    let home = Home::new();
    home.write(CLAUDE_SETTINGS, PERSONS_JSON);
    fs::set_permissions(home.path(CLAUDE_SETTINGS), Permissions::from_mode(0o444)).unwrap();
    let before = home.snapshot();
    let (code, printed) = run_setup(&home, "claude --yes", "");
    assert!(code == 1 && printed.contains("read-only"), "{printed}");
    assert_eq!(home.snapshot(), before);
}

#[test]
fn the_change_is_shown_and_is_made_only_on_a_yes() {
    let home = Home::new();
    home.write(CLAUDE_SETTINGS, PERSONS_JSON);
    let before = home.snapshot();
    for (args, answer, expected) in
        [("--dry-run", "", 0), ("--dry-run --yes", "", 0), ("", "n\n", 0), ("", "\n", 0), ("", "", 1)]
    {
        let (code, printed) = run_setup(&home, args, answer);
        assert_eq!(code, expected, "{printed}");
        assert!(printed.contains("edit ~/.claude/settings.json") && printed.contains("hook claude"));
        assert!(!printed.contains("secret-value"));
        assert_eq!(home.snapshot(), before);
    }
    assert_eq!(run_setup(&home, "", "y\n").0, 0);
    assert!(
        home.read(CLAUDE_SETTINGS).contains("hook claude") && !home.read(MANIFEST).contains("secret-value")
    );
}

#[test]
fn with_no_argument_harnesses_are_found_on_path_or_by_their_folder() {
    let mut home = Home::new();
    assert!(setup(&home, "--yes").contains("No agent CLI was found"));
    assert!(home.snapshot().is_empty());
    home.write("bin/gemini", "");
    home.write(".codex/auth.json", "");
    home.set("PATH", "bin");
    let found: Vec<_> =
        setup_report(&home, "--yes").iter().map(|harness| harness["harness"].clone()).collect();
    assert_eq!(found, ["codex", "gemini"]);
    let (code, printed) = run_setup(&home, "cluade", "");
    assert!(code == 2 && printed.contains("claude"), "{printed}");
}

#[test]
fn what_the_person_changes_after_setup_outlasts_removal() {
    let home = Home::new();
    home.write(CLAUDE_SETTINGS, PERSONS_JSON);
    setup(&home, "claude codex --yes");
    // A harness rewrites the whole file, pretty-printed, when it saves a setting.
    let mut settings = parse(&home.read(CLAUDE_SETTINGS));
    settings["model"] = json!("other");
    settings["hooks"]["SessionEnd"].as_array_mut().unwrap().push(json!({"hooks": []}));
    home.write(CLAUDE_SETTINGS, format!("{settings:#}"));
    home.write(".codex/config.toml", home.read(".codex/config.toml") + "\n[later]\na = 1\n");
    assert!(setup(&home, "claude").contains("already set up"));

    setup(&home, "claude --remove --yes");
    let mut expected = parse(PERSONS_JSON);
    expected["model"] = json!("other");
    expected["hooks"]["SessionEnd"] = json!([{"hooks": []}]);
    assert_eq!(parse(&home.read(CLAUDE_SETTINGS)), expected);
    assert!(home.path(LINK).exists(), "Codex still needs it");
    setup(&home, "codex --remove --yes");
    assert_eq!(home.read(".codex/config.toml"), "\n[later]\na = 1\n");
    assert!(!home.path(LINK).exists());
}

#[test]
fn an_edited_hook_is_replaced_only_after_a_question_of_its_own() {
    // Each edit changes one number in what `setup` installed.
    for (harness, file, from, to) in
        [("opencode", PLUGIN, "= 200", "= 300"), ("claude", CLAUDE_SETTINGS, ":30}", ":31}")]
    {
        let home = Home::new();
        setup(&home, &format!("{harness} --yes"));
        let installed = home.read(file);
        let edited = installed.replacen(from, to, 1);
        home.write(file, &edited);
        assert!(setup(&home, &format!("{harness} --yes")).contains("you have edited"));
        run_setup(&home, harness, "n\n");
        assert_eq!(home.read(file), edited);
        run_setup(&home, harness, "y\ny\n");
        assert_eq!(home.read(file), installed);
    }
}

#[test]
fn removal_keeps_a_copy_of_an_edited_file() {
    let home = Home::new();
    setup(&home, "opencode --yes");
    home.write(PLUGIN, "// mine");
    setup(&home, "--remove --yes");
    assert!(!home.path(PLUGIN).exists());
    assert_eq!(home.read(&format!("{PLUGIN}.edited")), "// mine");
}

#[test]
fn hook_lines_are_the_same_on_every_machine_and_can_be_removed_on_any() {
    let (first, second) = (Home::new(), Home::new());
    first.write(CLAUDE_SETTINGS, "{\n  \"a\": 1\n}\n");
    setup(&first, "claude --yes");
    second.write(CLAUDE_SETTINGS, first.read(CLAUDE_SETTINGS));
    assert!(setup_report(&second, "claude --dry-run")[0]["findings"].to_string().contains("leads nowhere"));
    assert!(setup(&second, "claude --yes").contains("already set up"));
    assert!(second.path(LINK).is_file());
    setup(&second, "--remove --yes");
    assert_eq!(second.read(CLAUDE_SETTINGS), "{\n  \"a\": 1\n}\n");
}

/// Any change to the hook commands makes every user of Codex review the hooks again.
#[test]
fn codex_hook_lines_never_change() {
    let home = Home::new();
    setup(&home, "codex --yes");
    assert_eq!(home.read(".codex/hooks.json"), include_str!("codex-hooks.json"));
}

#[test]
fn a_hook_line_is_silent_and_succeeds_where_muxhive_is_missing_or_not_running() {
    let home = Home::new();
    setup(&home, "claude --yes");
    let line = parse(&home.read(CLAUDE_SETTINGS))["hooks"]["PreToolUse"][0]["hooks"][0]["command"].clone();
    let run = |path: &str, payload: &[u8]| {
        let output =
            finish(home.command("/bin/sh").args(["-c", line.as_str().unwrap()]).env("PATH", path), payload);
        assert!(
            output.status.success() && output.stdout.is_empty() && output.stderr.is_empty(),
            "{output:?}"
        );
    };
    run("/nowhere", br#"{"hook_event_name": "PreToolUse"}"#);
    fs::remove_file(home.path(LINK)).unwrap();
    run("/nowhere", b"");
    run("/usr/bin:/bin", &vec![b' '; 1 << 20]);
}

#[test]
fn what_keeps_installed_hooks_from_working_is_named() {
    for (harness, file, text, finding) in [
        ("claude", CLAUDE_SETTINGS, r#"{"disableAllHooks": true}"#, "disableAllHooks"),
        ("claude", CLAUDE_SETTINGS, "{\n// why\n}", "not plain JSON (line 2)"),
        ("codex", ".codex/hooks.json", "\u{feff}{}", "BOM"),
        ("codex", ".codex/config.toml", "", "until you have reviewed them"),
        ("codex", ".codex/config.toml", "[tui]\nterminal_title = ['activity']\n", "tui.terminal_title"),
        ("gemini", ".gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#, "hooksConfig.enabled"),
        (
            "gemini",
            ".gemini/settings.json",
            r#"{"security": {"allowedExtensions": ["x"]}}"#,
            "allowedExtensions",
        ),
        ("gemini", ".gemini/settings.json", r#"{"tools": {"sandbox": "docker"}}"#, "sandbox is a container"),
        ("opencode", ".config/opencode/package-lock.json", "{}", "waits for npm"),
    ] {
        let home = Home::new();
        home.write(file, text);
        assert!(setup(&home, &format!("{harness} --yes")).contains(finding), "{finding}");
        assert!(
            setup_report(&home, &format!("{harness} --dry-run"))[0]["findings"].to_string().contains(finding),
            "{finding}"
        );
    }
}

#[test]
fn the_sidecar_refreshes_what_an_older_version_left_and_nothing_that_was_edited() {
    let home = Home::new();
    setup(&home, "claude gemini opencode --yes");
    let extension = ".gemini/extensions/muxhive/gemini-extension.json";
    let current = home.read(PLUGIN);
    let without_stop_hook =
        home.read(CLAUDE_SETTINGS).lines().filter(|line| !line.contains("\"Stop\"")).collect::<String>();
    let mut manifest = parse(&home.read(MANIFEST));
    manifest["files"][home.path(PLUGIN).to_str().unwrap()]["digest"] =
        json!(muxhive_os::paths::digest(b"// old"));
    for (file, text) in [
        (MANIFEST, &*manifest.to_string()),
        (PLUGIN, "// old"),
        (extension, "{}"),
        (CLAUDE_SETTINGS, &without_stop_hook),
    ] {
        home.write(file, text);
    }
    fs::remove_file(home.path(LINK)).unwrap();
    symlink("/an/older/muxhive", home.path(LINK)).unwrap();

    let mut sidecar = home.muxhive(&["sidecar"]).spawn().unwrap();
    let refreshed = (0..1200).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        // OpenCode's files are refreshed last.
        home.read(PLUGIN) == current
    });
    sidecar.kill().unwrap();
    sidecar.wait().unwrap();
    assert!(refreshed && home.path(LINK).is_file());
    assert_eq!((home.read(extension), home.read(CLAUDE_SETTINGS)), ("{}".to_owned(), without_stop_hook));
}

#[test]
fn the_persons_own_servers_and_permissions_outlast_the_mcp_server() {
    let home = Home::new();
    home.write(".claude.json", r#"{"mcpServers": {"theirs": {"command": "x"}}, "numStartups": 3}"#);
    home.write(
        CLAUDE_SETTINGS,
        "{\n  \"permissions\": {\"allow\": [\"Bash(muxhive mail:*)\"], \"deny\": []}\n}\n",
    );
    home.write(".codex/config.toml", "[mcp_servers.theirs]\ncommand = 'x'");
    assert_round_trip(&home, || assert!(!home.read(".claude.json").contains("muxhive")));
    setup(&home, "claude codex --mcp --yes");
    assert_eq!(parse(&home.read(".claude.json"))["mcpServers"].as_object().unwrap().len(), 2);
    home.write(".codex/config.toml", home.read(".codex/config.toml") + "\n[later]\nkey = 1\n");
    setup(&home, "--remove --yes");
    let rest: toml::Table = home.read(".codex/config.toml").parse().unwrap();
    assert_eq!(rest, "[mcp_servers.theirs]\ncommand = 'x'\n[later]\nkey = 1".parse().unwrap());
}

#[test]
fn removal_keeps_an_added_toml_table_that_codex_has_written_to() {
    let home = Home::new();
    setup(&home, "codex --yes");
    home.write(".codex/config.toml", home.read(".codex/config.toml") + "theme = 'dark'\n");
    setup(&home, "--remove --yes");
    assert_eq!(home.read(".codex/config.toml").trim_start(), "[tui]\ntheme = 'dark'\n");
}

#[test]
fn the_diff_of_a_one_line_file_shows_no_api_key() {
    let home = Home::new();
    let key = "sk-ant-api03-Zq8vT2mXw9LkP4rNc7YbH3dF";
    home.write(CLAUDE_SETTINGS, json!({"env": {"ANTHROPIC_API_KEY": key}}).to_string());
    for args in ["claude --dry-run", "claude --yes --json"] {
        let printed = setup(&home, args);
        assert!(printed.contains("ANTHROPIC_API_KEY") && !printed.contains(key), "{printed}");
    }
    assert!(home.read(CLAUDE_SETTINGS).contains(key));
}
