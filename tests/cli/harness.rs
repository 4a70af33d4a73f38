//! `harness list`, the table that is generated from it, and what `harness check` says before it has a pane.

use std::fs;

use serde_json::{Value, json};

use crate::support::Machine;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/harnesses.md");

const REGENERATE: &str = "UPDATE_DOCS=1 cargo test --test cli harness::";

const ACME: &str = ".config/muxhive/harnesses/acme.toml";

fn listed(machine: &Machine, id: &str) -> Value {
    let listing = machine.json(&["harness", "list"]);
    listing["harnesses"].as_array().unwrap().iter().find(|it| it["id"] == id).cloned().unwrap_or_default()
}

/// Returns what `harness list` prints as a Markdown table, with each harness's name before its id.
fn markdown_table(machine: &Machine) -> String {
    let (code, printed) = machine.run(&["harness", "list"]);
    assert_eq!(code, 0, "{printed}");
    let cells = |line: &str| {
        Vec::from_iter(line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).map(str::to_owned))
    };
    let mut lines = printed.lines().map(cells);
    let capitalized = |word: &String| word[..1].to_owned() + &word[1..].to_lowercase();
    let heading = Vec::from_iter(lines.next().unwrap().iter().skip(1).map(capitalized));
    let mut table = format!("| Harness | {} |\n|---|{}\n", heading.join(" | "), "---|".repeat(heading.len()));
    let listing = machine.json(&["harness", "list"]);
    for (row, harness) in lines.zip(listing["harnesses"].as_array().unwrap()) {
        table +=
            &format!("| {} `{}` | {} |\n", harness["name"].as_str().unwrap(), row[0], row[1..].join(" | "));
    }
    table
}

#[test]
fn the_table_in_the_docs_is_what_harness_list_prints() {
    let page = fs::read_to_string(PAGE).unwrap();
    let start = page.find("| Harness |").unwrap();
    let end = start + page[start..].find("\n\n").unwrap() + 1;
    let current = [&page[..start], &markdown_table(&Machine::new()), &page[end..]].concat();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, &current).unwrap();
    }
    assert!(fs::read_to_string(PAGE).unwrap() == current, "{PAGE} is outdated; run `{REGENERATE}`");
}

#[test]
fn a_persons_own_harness_is_listed_with_no_more_than_it_declares() {
    let machine = Machine::new();
    machine.home.write(ACME, "name = 'Acme'\n[process]\nprogram = 'acme$'\n");
    let expected = json!({
        "id": "acme", "name": "Acme", "verified": null, "light": "unknown", "send": false, "can": [], "partly": [],
    });
    assert_eq!(listed(&machine, "acme"), expected);
    assert!(!machine.home.run_dir().exists(), "listing has started a sidecar");

    machine.home.write(
        ACME,
        "[screen.rules.ready]\norder = 1\nwhen.screen = '^>$'\nshows = 'rest'\ninput = 'empty'\n",
    );
    let acme = listed(&machine, "acme");
    assert_eq!((&acme["light"], &acme["send"]), (&json!("screen"), &json!(true)));
}

#[test]
fn a_file_with_a_mistake_is_named_and_the_others_are_still_listed() {
    let machine = Machine::new();
    machine.home.write(ACME, "can = ['fly']\n");
    let (code, printed) = machine.run(&["harness", "list"]);
    assert!(
        code == 0 && printed.contains("\nclaude ") && printed.contains("acme.toml is not in force"),
        "{printed}"
    );
    let (code, printed) = machine.run(&["harness", "check", "acme"]);
    assert!(code == 1 && printed.contains("acme.toml is not in force"), "{printed}");
}

#[test]
fn a_profile_that_is_like_a_persons_own_is_told_which_are_built_in() {
    let machine = Machine::new();
    machine.home.write(ACME, "name = 'Acme'\n");
    machine.home.write(".config/muxhive/harnesses/fork.toml", "like = 'acme'\n");
    let (code, printed) = machine.run(&["config", "check"]);
    let cause = r#"like is "acme", which is no built-in harness; there are: "#;
    let (_, offered) = printed.split_once(cause).expect(&printed);
    assert!(code == 1 && offered.contains("claude") && !offered.contains("acme"), "{printed}");
}

#[test]
fn a_check_with_nothing_to_read_says_why_and_saves_nothing() {
    let machine = Machine::new();
    let folder = machine.home.path("screens");
    for (name, cause) in
        [("clade", "no harness named"), ("shell", "no screen rules"), ("claude", "no claude is on the floor")]
    {
        let (code, printed) = machine.run(&["harness", "check", name, "--out", folder.to_str().unwrap()]);
        assert!(code == 1 && printed.contains(cause), "{name}: {printed}");
    }
    assert!(!folder.exists());
}
