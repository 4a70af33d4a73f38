//! From a task to a merge: real agents in worktrees, reviewed, undone and landed from the floor.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use muxhive_protocol::{CheckState, MemberInfo, State, Worktrees};

use crate::rig::{
    Agent, CLAUDE, CODEX, HOME, Harness, Journey, MuxKind, OPENCODE, PROJECT, Rig, each_mux, edit_json, git,
    git_output, step, until, write_file,
};

/// The program with which the agents change files. `work NAME` runs `~/steps/NAME` in their folder.
const WORK: &str = "#!/bin/sh\nexec sh -e \"$HOME/steps/$1\"\n";

const REPOSITORY_COMMANDS: &str = r#"[worktree]
setup = "echo $MUXHIVE_PORT >>~/ports && echo generated >built"
check = "! grep -r --include=*.txt BROKEN ."
teardown = "echo $MUXHIVE_PORT >>~/torn-down"
"#;

pub fn journeys() -> Vec<Journey> {
    each_mux("MUX::worktrees_take_three_agents_from_task_to_merge", &[], three_agents_land)
}

fn three_agents_land(mux: MuxKind) {
    let rig = rig_in_a_repository(mux);
    step("each agent starts in a worktree that is ready, and does its task");
    let api = Worker::spawn(&rig, &CODEX, "api", "echo 'hello from api' >greeting.txt; git commit -qam api");
    let web = Worker::spawn(&rig, &CLAUDE, "web", "echo page >page.txt; git add .; git commit -qm web");
    let docs = "echo 'hello from docs' >greeting.txt; git commit -qam docs";
    let docs = Worker::spawn(&rig, &OPENCODE, "docs", docs);
    let ports = lines_of("ports");
    assert!(ports.len() == 3 && ports.windows(2).all(|pair| pair[0] != pair[1]), "{ports:?}");
    rig.shell().visit();
    rig.shortcut(&rig.person, "F");
    rig.person.sees("+1 -1");

    is_reviewed(&api);
    api.merges("1");
    is_undone(&web);
    web.merges("2");
    resolves_its_conflict(&docs);
    docs.merges("1");

    step("all the work is on main, and nothing else is left");
    let project = Path::new(PROJECT);
    assert_eq!(fs::read_to_string(project.join("greeting.txt")).unwrap(), "hello from both\n");
    assert_eq!(git_output(project, "status --porcelain --ignored"), "!! .env\n");
    assert_eq!(git_output(project, "ls-files *.txt"), "greeting.txt\npage.txt\n");
    assert_eq!(git_output(project, "for-each-ref --format=%(refname)"), "refs/heads/main\n");
    assert_eq!(git_output(project, "worktree list").lines().count(), 1);
    assert_eq!(rig.muxhive.json::<Worktrees>(&["worktree", "list"]).worktrees, []);
    assert_eq!(lines_of("torn-down"), ports);
    assert!(rig.muxhive.agents().iter().all(|agent| agent.state == State::Gone));
    let panes = rig.muxhive.ok(&["--json", "pane", "tree"]);
    assert!(
        [api, web, docs].iter().all(|worker| !panes.contains(&format!("{:?}", worker.agent.id))),
        "{panes}"
    );
}

fn is_reviewed(api: &Worker) {
    let (rig, person) = (api.agent.rig, &api.agent.rig.person);
    step("two comments on its diff reach it as one message");
    api.select();
    person.press(&["D"]);
    person.sees("1 file changed since it left main");
    for (key, line, comment) in [("G", "+hello from api", "Too curt"), ("k", "-hello", "This was fine")] {
        person.sees(line);
        person.press(&[key, "c"]);
        person.sees("Comment on greeting.txt:1");
        person.types(comment);
        person.press(&["Enter"]);
        person.sees("Noted.");
    }
    person.press(&["C"]);
    person.sees("Comments for api");
    person.press(&["Enter"]);
    let prompt = rig.model.receives("Too curt", 0).prompt;
    assert!(prompt.contains("greeting.txt:1\n> hello from api\nToo curt"), "{prompt}");
    assert!(prompt.contains("> hello\nThis was fine"), "{prompt}");
    api.agent.settles();
    person.press(&["Escape"]);
}

fn is_undone(web: &Worker) {
    let (rig, person) = (web.agent.rig, &web.agent.rig.person);
    step("a turn breaks the check");
    web.works("break", "echo BROKEN >page.txt; echo junk >junk.txt");
    web.select();
    person.press(&["V"]);
    person.sees("web's check has failed: ./page.txt:BROKEN");

    step("that turn is undone, and the agent is told with its next prompt");
    person.press(&["Z"]);
    person.sees("D junk.txt");
    person.press(&["y"]);
    person.sees("Undone, in 2 files");
    assert_eq!(fs::read_to_string(web.worktree.join("page.txt")).unwrap(), "page\n");
    assert!(!web.worktree.join("junk.txt").exists());
    web.agent.status_when("a stale check", |status| status.check == Some(CheckState::Stale));
    assert!(!rig.model.has_seen("junk.txt"));
    web.agent.deliver("afterwards");
    assert!(rig.model.receives("afterwards", 0).raw.contains("junk.txt"));

    step("a failure is sent with one key");
    web.works("break-again", "echo BROKEN-AGAIN >page.txt");
    person.press(&["V"]);
    person.sees("the check has failed");
    person.press(&["C-f"]);
    rig.model.receives("page.txt:BROKEN-AGAIN", 0);
    web.works("fix", "echo page >page.txt");
}

fn resolves_its_conflict(docs: &Worker) {
    let (rig, person) = (docs.agent.rig, &docs.agent.rig.person);
    step("a conflict changes nothing, and is handed to the agent with one key");
    let heads = || git_output(Path::new(PROJECT), "rev-parse main muxhive/docs");
    let before = heads();
    docs.select();
    person.press(&["L"]);
    person.sees("Merge docs's branch?");
    person.press(&["y"]);
    person.sees("[conflict]");
    assert_eq!(heads(), before);
    for dir in [Path::new(PROJECT), &docs.worktree] {
        assert_eq!(git_output(dir, "status --porcelain"), "");
    }
    let prompts = || rig.model.prompts_with("greeting.txt").len();
    let earlier = prompts();
    person.press(&["C-f"]);
    until("the conflict to reach the model", || prompts() > earlier);
    docs.works(
        "resolve",
        "git merge main || true; echo 'hello from both' >greeting.txt; git commit -qam both",
    );
    person.no_longer_sees("[conflict]");
}

/// An agent in a worktree of its own.
struct Worker<'a> {
    name: &'static str,
    agent: Agent<'a>,
    worktree: PathBuf,
}

impl<'a> Worker<'a> {
    /// Spawns an agent whose first prompt runs `script`, and waits for the end of that turn.
    fn spawn(rig: &'a Rig, harness: &'static Harness, name: &'static str, script: &str) -> Self {
        // The task fails unless the copy of `.env` and the setup came first.
        let prompt = prompt_that_runs(name, &format!("test -s .env; test -s built; {script}"));
        let member: MemberInfo =
            rig.muxhive.json(&["spawn", name, "--worktree", "--harness", harness.id, "--prompt", &prompt]);
        let agent = Agent::new(harness, rig.pane(&member.pane.unwrap()));
        rig.model.receives(&prompt, 1);
        agent.status_when("its commit on its row", |status| {
            status.changes.is_some_and(|changes| changes.files == 1 && changes.ahead == 1 && !changes.dirty)
        });
        agent.settles();
        assert!(
            !rig.muxhive.ok(&["diff", name, "--turn", "--stat"]).is_empty(),
            "the first turn has a snapshot"
        );
        Self { name, agent, worktree: member.worktree.unwrap().into() }
    }

    /// Has the agent run a script in a turn of its own.
    fn works(&self, name: &str, script: &str) {
        let message = self.agent.deliver(&prompt_that_runs(name, script));
        self.agent.rig.model.receives(&message.text, 1);
        self.agent.settles();
    }

    /// Selects the agent on the open floor, by filtering for its branch.
    fn select(&self) {
        let person = &self.agent.rig.person;
        person.no_longer_sees("Letters are ignored");
        person.press(&["/", "C-u"]);
        person.types(&format!("muxhive/{}", self.name));
        person.press(&["Enter"]);
        person.sees(&format!("{} · ", self.name));
    }

    /// Merges the selected agent's branch from the floor, by the method that has this digit.
    fn merges(&self, method: &str) {
        let (name, person) = (self.name, &self.agent.rig.person);
        step(&format!("{name} lands"));
        person.press(&["L"]);
        person.sees(&format!("Merge {name}'s branch?"));
        person.press(&[method, "y"]);
        person.sees(&format!("muxhive/{name} is merged into main, and its worktree is removed"));
        assert!(!self.worktree.exists());
        person.no_longer_sees("Letters are ignored");
        person.press(&["/", "C-u", "Enter"]);
    }
}

fn prompt_that_runs(name: &str, script: &str) -> String {
    write_file(&format!("steps/{name}"), script);
    format!("DO[run work {name}]")
}

/// Returns the lines of a file in HOME.
fn lines_of(name: &str) -> Vec<String> {
    fs::read_to_string(Path::new(HOME).join(name)).unwrap().lines().map(str::to_owned).collect()
}

fn rig_in_a_repository(mux: MuxKind) -> Rig {
    let rig = Rig::new(mux);
    allow_work();
    write_file(".gitconfig", "[user]\nname = dev\nemail = dev@example.com\n");
    for (name, text) in [
        ("greeting.txt", "hello\n"),
        (".env", "KEY=1\n"),
        (".gitignore", ".env\nbuilt\n"),
        (".worktreeinclude", ".env\n"),
        (".muxhive.toml", REPOSITORY_COMMANDS),
    ] {
        write_file(&format!("project/{name}"), text);
    }
    for line in ["init -q -b main", "add .", "commit -q -m first"] {
        git(Path::new(PROJECT), line);
    }
    rig.muxhive.ok(&["setup", "claude", "codex", "opencode", "--yes"]);
    rig.up();
    rig.muxhive.ok(&["worktree", "allow", "--yes"]);
    // A first start accepts Codex's review of the hooks, which would otherwise block the spawned agent.
    rig.start(&CODEX, "first");
    rig.muxhive.ok(&["pane", "close", "first", "--force"]);
    rig
}

/// Installs `work`, and lets the three CLIs run it without asking.
fn allow_work() {
    fs::set_permissions(write_file(".local/bin/work", WORK), fs::Permissions::from_mode(0o755)).unwrap();
    edit_json(".claude/settings.json", |settings| {
        settings["permissions"]["allow"].as_array_mut().unwrap().push("Bash(work *)".into())
    });
    edit_json(".config/opencode/opencode.json", |config| {
        config["permission"]["bash"]["work *"] = "allow".into()
    });
    write_file(".codex/rules/work.rules", "prefix_rule(pattern = [\"work\"], decision = \"allow\")\n");
}
