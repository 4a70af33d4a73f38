//! No trampling: real agents that share one checkout, and one machine.

mod edits;
mod kills;
mod ordinary;

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::rig::{Agent, Journey, MuxKind, PROJECT, Rig, Tier, edit_json, git, write_file};

/// The words with which a refusal begins.
const REFUSED: &str = "muxhive refused this command";

pub fn journeys() -> Vec<Journey> {
    let journey = |name: &str, body: fn()| Journey::new(format!("tmux::trampling_{name}"), Tier::Full, body);
    vec![
        journey("a_reset_is_refused_until_it_is_allowed_once", edits::reset_is_refused_until_allowed),
        journey("edits_outlive_the_sidecar", edits::edits_outlive_the_sidecar),
        journey("no_agent_kills_another_or_the_multiplexer", kills::kills_are_refused),
        journey("ordinary_commands_are_not_refused", ordinary::none_is_refused),
    ]
}

/// Returns a rig whose project is a repository, in which the harnesses run the journeys' tools without asking.
fn rig_in_a_repository(harnesses: &[&str]) -> Rig {
    let rig = Rig::new(MuxKind::Tmux);
    edit_json(".claude/settings.json", |it| {
        it["permissions"]["allow"] = serde_json::json!(["Bash", "Write"])
    });
    edit_json(".config/opencode/opencode.json", |config| config["permission"]["bash"] = "allow".into());
    let rule = |program| format!("prefix_rule(pattern = [\"{program}\"], decision = \"allow\")\n");
    write_file(".codex/rules/trampling.rules", &["git", "sed"].map(rule).concat());
    let policy = "[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = [\"git\", \"sed\"]\n\
                  decision = \"allow\"\npriority = 100\n";
    write_file(".gemini/policies/trampling.toml", policy);
    write_file(".gitconfig", "[user]\nname = dev\nemail = dev@example.com\n");
    for file in ["api/a.txt", "api/b.txt", "web/w.txt", "notes.txt"] {
        write_file(&format!("project/{file}"), "old\n");
    }
    for line in ["init -q -b main", "add .", "commit -q -m first"] {
        git(Path::new(PROJECT), line);
    }
    rig.muxhive.ok(&[&["setup", "--yes"][..], harnesses].concat());
    rig.up();
    rig
}

/// Has an agent make some tool calls in one turn, and returns the refusal that its model got for each, if any.
fn calls(agent: &Agent, steps: &[String]) -> Vec<Option<String>> {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let file = write_file(&format!("steps{}", COUNT.fetch_add(1, Ordering::Relaxed)), &steps.concat());
    agent.visit();
    let turn = agent.prompt(&format!("DO[include {}]", file.display()));
    let requests =
        Vec::from_iter((0..=steps.len() as u32).map(|n| agent.rig.model.receives(&turn.prompt, n).raw));
    let refusal = |pair: &[String]| {
        let is_new = pair[1].matches(REFUSED).count() > pair[0].matches(REFUSED).count();
        Some(pair[1].rsplit_once(REFUSED).filter(|_| is_new)?.1.split_once("allow it once")?.0.to_owned())
    };
    requests.windows(2).map(refusal).collect()
}

/// Has an agent run shell commands and come to rest, and returns the refusal of each, if any.
fn runs<const N: usize>(agent: &Agent, commands: [&str; N]) -> [Option<String>; N] {
    let refusals = calls(agent, &commands.map(|command| format!("DO[run {command}]")));
    agent.settles();
    refusals.try_into().unwrap()
}

#[track_caller]
fn assert_names(refusal: &Option<String>, words: &[&str]) {
    assert!(
        refusal.as_ref().is_some_and(|it| words.iter().all(|word| it.contains(word))),
        "{words:?}: {refusal:?}"
    );
}

/// Returns the text of a file of the project.
fn text_of(file: &str) -> String {
    fs::read_to_string(Path::new(PROJECT).join(file)).unwrap()
}
