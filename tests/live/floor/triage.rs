//! A morning's triage of ten agents in three projects, done on the floor and judged by what the model was told.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use muxhive_protocol::{Degraded, State};
use serde_json::json;

use self::Move::{Key, Read, Text};
use crate::rig::{
    Agent, CLAUDE, CODEX, Harness, Journey, MuxKind, OPENCODE, PROJECT, REST, Rig, each_mux, edit_json, git,
    step, until, until_some, write_file,
};

pub fn journeys() -> Vec<Journey> {
    each_mux("MUX::ten_agents_are_triaged_on_the_floor", &[], ten_agents_are_triaged)
}

/// The most keys that one action may take, besides its text.
const MAX_KEYS: usize = 3;

const REPOSITORIES: [&str; 3] = ["shop", "platform", "handbook"];

/// The folder and the harness of each agent, which is named after its folder. `cart` is a worktree of `shop`.
static TEAM: [(&str, &LazyLock<Harness>); 10] = [
    ("platform/billing", &CODEX),
    ("platform/schema", &CLAUDE),
    ("platform/infra", &CLAUDE),
    ("shop/api", &CLAUDE),
    ("shop/web", &CLAUDE),
    ("shop/search", &CLAUDE),
    ("cart", &CLAUDE),
    ("handbook/guide", &OPENCODE),
    ("handbook/faq", &CLAUDE),
    ("handbook/glossary", &CLAUDE),
];

/// The scripts on which four agents stop to ask for something.
const REQUESTS: [(&str, &str); 4] = [
    ("cart", "DO[read /home/dev/project/cart/notes.txt] DO[write /home/dev/project/cart/notes.txt]"),
    ("billing", "DO[run touch refunded]"),
    ("guide", "DO[ask]"),
    ("schema", "DO[ask plan]"),
];

/// One part of an action on the floor.
#[derive(Clone, Copy)]
enum Move<'a> {
    Key(&'a str),
    Text(&'a str),
    /// The person waits until the screen has this text.
    Read(&'a str),
}

/// Does one action on the open floor, and asserts that it takes few keys. All of the person's input goes through here.
#[track_caller]
fn act(rig: &Rig, action: &str, moves: &[Move]) {
    step(action);
    let keys = moves.iter().filter(|it| matches!(it, Key(_))).count();
    assert!(keys <= MAX_KEYS, "it takes {keys} keys to {action}");
    for it in moves {
        match it {
            Key(key) => _ = rig.person.press(&[key]),
            Text(text) => rig.person.types(text),
            Read(text) => _ = rig.person.sees(text),
        }
    }
    // The corners of its two panes show that the floor is still open.
    rig.person.sees("╮╭");
}

/// Waits until the selected row is that of an agent that `is_wanted` accepts, and returns its name.
#[track_caller]
fn await_selected(rig: &Rig, is_wanted: impl Fn(&str) -> bool) -> String {
    until_some("the selection to move", || {
        let screen = rig.person.screen();
        let name = screen.split_once("│▌")?.1.split_whitespace().nth(1)?;
        is_wanted(name).then(|| name.to_owned())
    })
}

/// Selects an agent by its name, and then lists all the agents again.
#[track_caller]
fn select(rig: &Rig, name: &str) {
    act(rig, &format!("select {name}"), &[Key("/"), Read("Filter"), Text(name), Key("Enter"), Key("Escape")]);
    rig.person.sees("▾ handbook");
    await_selected(rig, |selected| selected == name);
}

fn name_of(folder: &str) -> &str {
    folder.rsplit('/').next().unwrap()
}

/// Returns a sentence that only the first answer of this agent has.
fn verdict_of(name: &str) -> String {
    format!("Every test of {name} passes.")
}

/// Returns the agents whose conversations went on with a prompt that holds `text`, once for each such prompt.
fn told(rig: &Rig, text: &str) -> Vec<&'static str> {
    let requests = rig.model.requests(|request| request.tool_results == 0 && request.prompt.contains(text));
    let mut names = Vec::from_iter(requests.iter().map(|request| {
        let mut names = TEAM.iter().map(|(folder, _)| name_of(folder));
        names.find(|name| request.raw.contains(&format!("/said/{name}]"))).unwrap_or("a stranger")
    }));
    names.sort_unstable();
    names
}

/// Waits until the model has had a prompt with `text` once from each of these agents, and from no other.
#[track_caller]
fn assert_told(rig: &Rig, text: &str, mut names: Vec<&str>) {
    names.sort_unstable();
    until(&format!("{names:?} to be told {text:?}"), || told(rig, text).len() >= names.len());
    assert_eq!(told(rig, text), names);
}

fn ten_agents_are_triaged(mux: MuxKind) {
    let rig = Rig::new(mux);
    make_repositories();
    rig.muxhive.ok(&["setup", "claude", "codex", "opencode", "--yes"]);
    rig.up();
    let agents = start_team(&rig);
    give_first_work(&rig, &agents);

    rig.shortcut(&rig.person, "F");
    rig.person.sees("4 need you");
    let focus = rig.mux.focused();
    for heading in ["▾ shop  ▲1 ✓3", "▾ platform  ▲2 ✓1", "▾ handbook  ▲1 ✓2"] {
        rig.person.sees(heading);
    }
    answer_requests(&rig);
    read_answers(&rig);
    give_new_work(&rig);
    hand_over_start_and_stop(&rig, &agents);
    assert_eq!(rig.mux.focused(), focus, "the person was taken elsewhere");
}

fn make_repositories() {
    let project = Path::new(PROJECT);
    for name in REPOSITORIES {
        git(project, &format!("init -q -b main {name}"));
        git(&project.join(name), "commit -q --allow-empty -m first");
        CODEX.trust_folder(&project.join(name));
        edit_json(".claude.json", |config| {
            config["projects"][format!("{PROJECT}/{name}")] = json!({"hasTrustDialogAccepted": true});
        });
    }
    git(&project.join("shop"), "worktree add -q -b fast-cart ../cart");
    write_file("project/cart/notes.txt", "goodbye\n");
}

fn start_team(rig: &Rig) -> Vec<Agent<'_>> {
    let start = |&(folder, harness): &(&str, &'static LazyLock<Harness>)| {
        step(&format!("start {folder}"));
        if name_of(folder) != "schema" {
            return rig.start(harness, folder);
        }
        let planner = rig.launch_by("claude --permission-mode plan", harness, folder);
        planner.shows("plan mode on");
        planner.status_when("its rest", |it| {
            REST.contains(&it.state) && !it.degraded.contains(&Degraded::Untied)
        });
        planner
    };
    let agents = TEAM.iter().map(start).collect();
    rig.shell().visit();
    agents
}

/// Has every agent finish a turn, and then four of them ask for something, all before the floor is opened.
fn give_first_work(rig: &Rig, agents: &[Agent]) {
    step("every agent finishes a turn");
    for (agent, (folder, _)) in agents.iter().zip(&TEAM) {
        let name = name_of(folder);
        let answer = format!("## The work on {name} is done\n\n- {}\n", verdict_of(name));
        agent.send(&format!("DO[recite {}]", write_file(&format!("said/{name}"), &answer).display()));
    }
    for agent in agents {
        agent.status_when("its answer", |status| status.state == State::Done && status.answer.is_some());
    }

    step("four agents ask for something");
    let plan = rig.model.plan_file();
    fs::create_dir_all(plan.parent().unwrap()).unwrap();
    fs::write(plan, "# Split the table\n\n1. Copy the rows\n2. Drop the column\n").unwrap();
    for (name, script) in REQUESTS {
        rig.muxhive.send(name, script);
    }
    until("four requests", || rig.muxhive.agents().iter().filter(|it| it.approval.is_some()).count() == 4);
}

/// Answers the four requests in the order in which the floor selects them, with no key between two.
fn answer_requests(rig: &Rig) {
    let mut open = Vec::from(REQUESTS);
    while !open.is_empty() {
        let selected = await_selected(rig, |name| open.iter().any(|(asker, _)| *asker == name));
        let (name, script) = open.remove(open.iter().position(|(asker, _)| *asker == selected).unwrap());
        let result = |calls| rig.model.receives(script, calls).raw;
        rig.person.sees(&verdict_of(name));
        match name {
            "cart" => {
                let shown = [Key("a"), Read("1  Approve once"), Read("-goodbye"), Read("+hello")];
                act(rig, "approve an edit", &[&shown[..], &[Key("1"), Key("Enter")]].concat());
                result(2);
                assert_eq!(fs::read_to_string(Path::new(PROJECT).join("cart/notes.txt")).unwrap(), "hello\n");
            }
            "billing" => {
                let shown = [Key("a"), Read("3  Deny"), Read("touch refunded"), Key("3")];
                let reason = [Read("with a reason"), Text("ask finance first"), Key("Enter")];
                act(rig, "deny a command", &[&shown[..], &reason].concat());
                until("the reason to reach the model", || rig.model.has_seen("ask finance first"));
                assert!(!Path::new(PROJECT).join("platform/billing/refunded").exists());
            }
            "guide" => {
                let shown = [Key("a"), Read("In your own words"), Read("Which colour?"), Read("2  Blue")];
                act(rig, "answer a question", &[&shown[..], &[Key("2"), Key("Enter")]].concat());
                assert!(result(1).contains(r#"\"Which colour?\"=\"Blue\""#));
            }
            _ => {
                let shown = [Key("a"), Read("1  Approve the plan"), Read("2. Drop the column")];
                act(rig, "approve a plan", &[&shown[..], &[Key("1"), Key("Enter")]].concat());
                assert!(result(1).contains("User has approved your plan"));
            }
        }
    }
    rig.person.sees("10 done");
}

/// Reads each agent's answer. Those that asked for something have said `ok` since.
fn read_answers(rig: &Rig) {
    let mut read = BTreeSet::new();
    let mut selected = await_selected(rig, |_| true);
    while read.len() < TEAM.len() {
        act(rig, "read the next answer", &[Key("N")]);
        selected = await_selected(rig, |name| name != selected);
        let has_asked = REQUESTS.iter().any(|(asker, _)| *asker == selected);
        rig.person.sees(&format!("✓ {selected} · done"));
        rig.person.sees(&if has_asked {
            "││ ok ".to_owned()
        } else {
            format!("• {}", verdict_of(&selected))
        });
        read.insert(selected.clone());
    }
}

fn give_new_work(rig: &Rig) {
    act(rig, "list one project", &[Key("/"), Read("Filter"), Text("platform/"), Key("Enter")]);
    rig.person.no_longer_sees("▾ shop");
    let to_three = "DO[say The logs are rotated]";
    let moves = [Key("*"), Key("m"), Read("Message to 3 agents"), Text(to_three), Key("Enter")];
    act(rig, "give three agents new work", &moves);
    assert_told(rig, to_three, vec!["billing", "infra", "schema"]);
    act(
        rig,
        "list all agents",
        &[Read("│ The logs are rotated"), Key("Escape"), Key("Escape"), Read("▾ shop")],
    );

    let to_all = "DO[say The branch is rebased]";
    let moves = [Key("*"), Key("m"), Read("Message to 10 agents"), Text(to_all), Key("Enter")];
    act(rig, "give all agents new work", &moves);
    assert_told(rig, to_all, TEAM.iter().map(|(folder, _)| name_of(folder)).collect());
    until("ten receipts", || {
        let screen = rig.person.screen();
        let receipts = String::from_iter(screen.lines().filter(|line| line.contains(" is delivered")));
        TEAM.iter().all(|(folder, _)| receipts.contains(name_of(folder)))
    });
    act(rig, "unmark them", &[Read("10 done"), Key("Escape")]);
    rig.person.no_longer_sees("◆");
    assert_told(rig, to_three, vec!["billing", "infra", "schema"]);
}

fn hand_over_start_and_stop(rig: &Rig, agents: &[Agent]) {
    select(rig, "cart");
    let receiver = [Key(">"), Read("Hand cart's last answer to"), Text("faq"), Key("Enter")];
    let text = [Read("to faq, with a text"), Text("Describe this"), Key("Enter"), Read("faq is delivered")];
    act(rig, "hand an answer over", &[&receiver[..], &text].concat());
    assert_told(rig, "Describe this", vec!["faq"]);
    let handed = rig.model.receives("Describe this", 0).prompt;
    assert!(handed.contains("> The branch is rebased") && handed.contains("fast-cart"), "{handed}");

    let name = [Key("S"), Read("Start an agent"), Text("review"), Key("Tab")];
    let prompt = [Text("DO[say The review is written]"), Read("is written]"), Key("Enter")];
    act(rig, "start an agent", &[&name[..], &prompt, &[Read("review has started")]].concat());
    assert!(rig.model.receives("The review is written", 0).raw.contains("/project/cart"));
    rig.person.sees("✓ review");

    select(rig, "search");
    act(rig, "stop an agent", &[Key("X"), Read("Stop search?"), Key("y"), Read("search has stopped")]);
    agents.iter().find(|agent| agent.dir.ends_with("search")).unwrap().returns_to_shell();
    rig.person.sees("10 done");
}
