//! `sleep`, `wake` and `restart` with real agents, and the memory and CPU on their rows.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use muxhive_protocol::{self as protocol, Floor, Hold, MemberInfo, Pruned, SleepReport, State, Worktrees};

use crate::rig::{
    CLAUDE, CODEX, GEMINI, HOME, Journey, Latch, MuxKind, OPENCODE, PROJECT, Pane, REST, Rig, Tier, each_mux,
    git, git_output, stays, step, until, until_some, write_file,
};

/// What a sleeping agent's pane shows.
const ASLEEP: &str = "is asleep. Press a key to wake it.";

pub fn journeys() -> Vec<Journey> {
    let mut journeys =
        each_mux("claude::MUX::sleeps_wakes_and_restarts_in_its_pane", &[], sleeps_in_its_pane);
    journeys.extend([
        Journey::new("claude::tmux::sleep_is_refused_if_it_would_lose_anything", Tier::Full, loses_nothing),
        Journey::new("claude::tmux::sleeps_by_itself_and_keeps_its_worktree", Tier::Full, keeps_its_worktree),
        Journey::new(
            "tmux::codex_gemini_and_opencode_wake_with_their_conversations",
            Tier::Full,
            other_clis_wake,
        ),
    ]);
    journeys
}

/// Waits until the row of the agent with this name satisfies a condition, and returns it.
#[track_caller]
fn row_when(
    rig: &Rig,
    name: &str,
    what: &str,
    condition: impl Fn(&protocol::Agent) -> bool,
) -> protocol::Agent {
    let find = || rig.muxhive.agents().into_iter().find(|agent| agent.name == name).filter(&condition);
    until_some(&format!("{name} {what}"), find)
}

#[track_caller]
fn row(rig: &Rig, name: &str) -> protocol::Agent {
    row_when(rig, name, "to be on the floor", |_| true)
}

/// Waits until the agent is awake, and has rested for a while with nothing queued.
#[track_caller]
fn await_rest(rig: &Rig, name: &str) -> protocol::Agent {
    row_when(rig, name, "to rest", |it| {
        !it.asleep && REST.contains(&it.state) && it.state_ms > 1500 && it.queued == 0
    })
}

/// Puts an agent to sleep, and checks that its CLI has ended. A late redraw can make an agent look busy for a moment.
#[track_caller]
pub fn put_to_sleep(rig: &Rig, name: &str) -> protocol::Agent {
    let awake = await_rest(rig, name);
    until(&format!("{name} to fall asleep"), || {
        let output = rig.muxhive.run(&["sleep", name], b"");
        let is_passing = output.stderr.contains("try again") || output.stderr.contains("is working");
        assert!(output.code == Some(0) || is_passing, "{output}");
        output.code == Some(0)
    });
    until("its CLI to end", || muxhive_os::process(awake.pid).is_none());
    let asleep = row(rig, name);
    assert!(asleep.asleep && REST.contains(&asleep.state) && asleep.degraded.is_empty(), "{asleep:?}");
    assert_eq!((asleep.id, &asleep.session, &asleep.answer), (awake.id, &awake.session, &awake.answer));
    asleep
}

/// Sends a message, and checks that the model gets it once, in a conversation that holds `keepsake`.
#[track_caller]
pub fn assert_remembers(rig: &Rig, name: &str, message: &str, keepsake: &str) {
    rig.muxhive.send(name, message);
    assert!(rig.model.receives(message, 0).raw.contains(keepsake), "{name} has lost its conversation");
    await_rest(rig, name);
    assert_eq!(rig.model.prompts_with(message).len(), 1);
}

/// Waits until a command is refused with `cause` in its error. It must not succeed meanwhile.
#[track_caller]
fn assert_refused(rig: &Rig, args: &[&str], cause: &str) {
    until(&format!("{args:?} to be refused for {cause:?}"), || {
        let output = rig.muxhive.run(args, b"");
        assert_eq!(output.code, Some(1), "{args:?} should name {cause:?}: {output}");
        output.stderr.contains(cause)
    });
}

/// Returns the pane that an agent is in now, since zellij gives a replaced pane a new id.
fn pane_of<'a>(rig: &'a Rig, name: &str) -> Pane<'a> {
    let mut pane = rig.shell();
    pane.id = row(rig, name).pane;
    pane
}

/// Puts a link to Claude Code in a folder that is not on the PATH, as its installer would, and returns the link.
fn install_claude() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let on_path = std::env::split_paths(&path).map(|dir| dir.join("claude"));
    let link = Path::new(HOME).join("tools/claude");
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    _ = fs::remove_file(&link);
    symlink(on_path.into_iter().find(|file| file.exists()).unwrap(), &link).unwrap();
    link
}

fn sleeps_in_its_pane(mux: MuxKind) {
    let rig = Rig::with_hooks(&CLAUDE, mux);
    let command = format!("KEPT='a b' {} --append-system-prompt talisman", install_claude().display());
    let agent = rig.launch_by(&command, &CLAUDE, "api");
    agent.ready();
    agent.prompt("DO[say keepsake]");
    rig.muxhive.ok(&["gate", "api", "Bash(mark gated)"]);
    let before = await_rest(&rig, "api");

    step("it sleeps in its place, and the person stays where they are");
    rig.shell().visit();
    let asleep = put_to_sleep(&rig, "api");
    assert_eq!((&asleep.position, &asleep.gates), (&before.position, &before.gates));
    assert!(mux != MuxKind::Tmux || asleep.pane == before.pane);
    assert_eq!(rig.mux.focused(), Some(rig.shell().id));
    until("its pane to say so", || rig.muxhive.ok(&["pane", "read", "api"]).contains(ASLEEP));
    assert!(
        rig.muxhive.ok(&["pane", "read", "api"]).contains("keepsake"),
        "its last answer is gone from its pane"
    );

    step("a new sidecar knows it, and a held message leaves it asleep");
    rig.kill_sidecar();
    row_when(&rig, "api", "to rest asleep", |it| it.asleep && REST.contains(&it.state));
    rig.muxhive.ok(&["queue", "hold", "api"]);
    let message = rig.muxhive.send("api", "DO[run mark gated] morning");
    stays("it sleeps", || row(&rig, "api").asleep);
    assert_eq!(rig.muxhive.message(message.id).hold, Some(Hold::Held));

    step("the message wakes it, with its conversation, options, environment and leash");
    rig.muxhive.ok(&["queue", "release", "api"]);
    let request = rig.model.receives("morning", 1).raw;
    assert!(request.contains("keepsake") && request.contains("talisman"));
    assert_eq!(crate::rig::run_count("gated"), 0);
    let woken = await_rest(&rig, "api");
    assert_eq!((woken.id, muxhive_os::variable(woken.pid, "KEPT").as_deref()), (before.id, Some("a b")));
    assert_eq!(rig.mux.focused(), Some(rig.shell().id));

    step("with the person in its pane it sleeps again, and their key wakes it without a sidecar");
    pane_of(&rig, "api").visit();
    put_to_sleep(&rig, "api");
    let pane = pane_of(&rig, "api");
    assert_eq!(rig.mux.focused().as_ref(), Some(&pane.id));
    pane.shows(ASLEEP);
    rig.kill_sidecar();
    pane.types("Do not ");
    pane.shows("What you have typed is dropped");
    stays("it waits for the end of the line", || pane.screen().contains(ASLEEP));
    pane.types("halfaline\r");
    pane.shows("morning");
    assert_eq!(await_rest(&rig, "api").id, before.id);
    assert!(!rig.model.has_seen("alfaline") && !pane.screen().contains("alfaline"));

    restarts_once_outdated(&rig);

    step("stopped in its sleep, it leaves a shell");
    put_to_sleep(&rig, "api");
    let pane = pane_of(&rig, "api");
    assert_eq!(rig.muxhive.json::<protocol::Agent>(&["stop", "api"]).state, State::Gone);
    pane.shows("dev$");
    pane.run("echo $((6 * 7))sane");
    pane.shows("42sane");
    assert_eq!(rig.muxhive.agents().len(), 1);
}

fn restarts_once_outdated(rig: &Rig) {
    step("after an upgrade it is restarted, once its turn is over");
    assert_eq!(rig.muxhive.json::<SleepReport>(&["restart", "--outdated"]), SleepReport::default());
    let thought = Latch::new();
    rig.muxhive.send("api", &format!("{} DO[say unhurried]", thought.thinking()));
    rig.model.receives("unhurried", 0);
    let old = row_when(rig, "api", "to work", |it| it.state == State::Working);
    install_claude();
    let report: SleepReport = rig.muxhive.json(&["restart", "--outdated"]);
    assert_eq!(Vec::from_iter(report.waiting.iter().map(|it| &*it.note)), ["is working"], "{report:?}");
    assert!(row(rig, "api").restart_due);
    thought.open();
    let new =
        row_when(rig, "api", "to be restarted", |it| it.pid != old.pid && !it.asleep && !it.restart_due);
    assert_eq!((new.id, new.answer.as_deref()), (old.id, Some("unhurried")));
    assert_remembers(rig, "api", "evening", "keepsake");
    assert_eq!(rig.muxhive.json::<SleepReport>(&["restart", "--outdated"]), SleepReport::default());
}

fn loses_nothing() {
    let rig = Rig::new(MuxKind::Tmux);
    rig.up();
    let agent = rig.start(&CLAUDE, "api");
    let refused = |cause: &str| assert_refused(&rig, &["sleep", "api"], cause);
    step("with no conversation it does not sleep, but new hooks restart it");
    refused("no conversation");
    rig.muxhive.ok(&["setup", "claude", "--yes"]);
    let first = await_rest(&rig, "api");
    rig.muxhive.ok(&["restart", "--outdated"]);
    row_when(&rig, "api", "to be restarted", |it| it.pid != first.pid && !it.asleep);
    let pid = await_rest(&rig, "api").pid;

    step("a turn and a dialog");
    let thought = Latch::new();
    agent.prompt(&format!("{} DO[run touch asked]", thought.thinking()));
    refused("is working");
    assert_refused(&rig, &["restart", "api"], "is working");
    thought.open();
    agent.await_state(&[State::NeedsYou]);
    refused("dialog");
    agent.answer(&["Enter"]);
    agent.settles();

    step("a draft, also a stashed one");
    agent.types("halfathought");
    agent.shows("halfathought");
    refused("draft");
    agent.press(&["C-s"]);
    agent.no_longer_shows("halfathought");
    agent.shows("draft stashed");
    refused("stashed draft");
    agent.press(&["C-s"]);
    agent.shows("halfathought");
    agent.erase_line();

    step("a command in the background");
    let command = Latch::new();
    let turn = agent.prompt(&format!("DO[run {} &]", command.command()));
    rig.model.receives(&turn.prompt, 1);
    command.await_running();
    refused("background");
    command.open();
    row_when(&rig, "api", "to have no background work", |it| it.background == 0);
    await_rest(&rig, "api");

    step("a conversation that is no longer on disk");
    let (projects, aside) = (Path::new(HOME).join(".claude/projects"), Path::new(HOME).join("aside"));
    fs::rename(&projects, &aside).unwrap();
    // A file in the folder's place keeps a late write from making the transcript anew.
    fs::write(&projects, "").unwrap();
    refused("could not be resumed");
    fs::remove_file(&projects).unwrap();
    fs::rename(&aside, &projects).unwrap();

    step("a prompt that it has scheduled for itself");
    let call = write_file("cron.json", r#"{"cron": "0 0 1 6 *", "prompt": "later"}"#);
    let turn = agent.prompt(&format!("DO[call CronCreate {}]", call.display()));
    rig.model.receives(&turn.prompt, 1);
    refused("scheduled a prompt");
    assert_eq!(row(&rig, "api").pid, pid);

    step("the permission mode that the person has chosen outlasts the one that it was started in");
    let planner = rig.launch_by("claude --permission-mode acceptEdits", &CLAUDE, "planner");
    planner.shows("accept edits on");
    await_rest(&rig, "planner");
    planner.prompt("DO[say ready]");
    await_rest(&rig, "planner");
    planner.press(&["BTab"]);
    planner.shows("plan mode on");
    put_to_sleep(&rig, "planner");
    rig.muxhive.ok(&["wake", "planner"]);
    planner.shows("plan mode on");
    rig.muxhive.ok(&["pane", "close", "planner", "--force"]);

    step("an option that it would lose, a port, and another job of its shell");
    let server = "import socket,sys; s=socket.create_server(('127.0.0.1',8123)); sys.stdin.buffer.read()";
    let servers = serde_json::json!({"mcpServers": {"port": {"command": "python3", "args": ["-c", server]}}});
    let with_port = format!(
        "MCP_TIMEOUT=600000 claude --mcp-config {}",
        write_file("mcp.json", &servers.to_string()).display()
    );
    for (name, command, cause) in [
        ("odd", "claude --disable-slash-commands", "without its --disable-slash-commands"),
        ("web", with_port.as_str(), "port 8123"),
        ("busy", "sleep 900 & claude", "also runs sleep"),
    ] {
        rig.launch_by(command, &CLAUDE, name).ready();
        if name == "web" {
            row_when(&rig, name, "to have its port", |it| it.ports == [8123]);
        }
        assert_refused(&rig, &["restart", name], cause);
        rig.muxhive.ok(&["pane", "close", name, "--force"]);
    }
}

fn keeps_its_worktree() {
    let rig = Rig::new(MuxKind::Tmux);
    let project = Path::new(PROJECT);
    write_file(".gitconfig", "[user]\nname = dev\nemail = dev@example.com\n");
    write_file("project/.muxhive.toml", "[worktree]\ncheck = 'test -s page.txt'\n");
    for line in ["init -q -b main", "add .", "commit -q -m first"] {
        git(project, line);
    }
    rig.muxhive.ok(&["setup", "claude", "--mcp", "--yes"]);
    rig.up();
    rig.muxhive.ok(&["worktree", "allow", "--yes"]);
    let thought = Latch::new();
    // The first tool waits for the turn's snapshot, which so cannot hold the file that is written after it.
    let prompt = format!("DO[run mark begun] {} DO[say keepsake]", thought.thinking());
    let member: MemberInfo = rig.muxhive.json(&["spawn", "api", "--worktree", "--prompt", &prompt]);
    let worktree = PathBuf::from(member.worktree.unwrap());
    rig.model.receives(&prompt, 1);
    fs::write(worktree.join("junk.txt"), "junk\n").unwrap();
    thought.open();
    let awake = await_rest(&rig, "api");
    let measured = rig.muxhive.json::<Floor>(&["status", "--resources"]).agents.remove(0);
    assert!(measured.memory_mb > Some(30) && measured.cpu_percent.is_some() && awake.memory_mb.is_none());

    step("it falls asleep by itself, and its row shows that and its memory");
    write_file(".config/muxhive/config.toml", "sleep.after = '2s'\nfloor.resources = true\n");
    let is_small = |it: &protocol::Agent| it.memory_mb.is_some_and(|now| Some(now * 4) < measured.memory_mb);
    row_when(&rig, "api", "to sleep in little memory", |it| {
        it.asleep && is_small(it) && it.cpu_percent == Some(0)
    });
    rig.shortcut(&rig.person, "F");
    rig.person.sees("[asleep]");
    rig.person.sees("MB, 0% CPU");
    rig.person.press(&["q"]);
    write_file(".config/muxhive/config.toml", "floor.resources = false\n");
    row_when(&rig, "api", "to show no memory", |it| it.memory_mb.is_none());

    step("woken and put to sleep again, it has had no new turn, so its last one is undone");
    assert!(!rig.muxhive.json::<SleepReport>(&["wake", "api"]).agents[0].asleep);
    // The store is put back as it was, as if the sidecar had died before it could store the sleep.
    let copy = |from: &str, to: &str| {
        let line = format!("cd && rm -rf {to} && cp -a {from} {to}");
        assert!(std::process::Command::new("sh").args(["-c", &line]).status().unwrap().success());
    };
    rig.kill_sidecar();
    copy(".local/state/muxhive", "awake");
    put_to_sleep(&rig, "api");
    until("its pane to say so", || rig.muxhive.ok(&["pane", "read", "api"]).contains(ASLEEP));
    rig.kill_sidecar();
    copy("awake", ".local/state/muxhive");
    row_when(&rig, "api", "to rest asleep", |it| it.asleep && REST.contains(&it.state));
    rig.muxhive.ok(&["undo", "api", "--yes"]);
    assert!(!worktree.join("junk.txt").exists() && row(&rig, "api").asleep);

    step("a schedule wakes it, and it is told of the undo");
    let schedule: protocol::Schedule =
        rig.muxhive.json(&["schedule", "add", "api", "--every", "5s", "routine"]);
    let request = rig.model.receives("routine", 0).raw;
    rig.muxhive.ok(&["schedule", "remove", &schedule.id.to_string()]);
    assert!(request.contains("keepsake") && request.contains("junk.txt"));
    put_to_sleep(&rig, "api");

    step("mail wakes it");
    rig.muxhive.ok(&["mail", "send", "api", "goodnews"]);
    until("it to read its mail", || rig.model.has_seen("goodnews"));
    put_to_sleep(&rig, "api");

    step("asleep, it keeps a worktree that is merged and clean");
    fs::write(worktree.join("page.txt"), "page\n").unwrap();
    git(&worktree, "add .");
    git(&worktree, "commit -q -m page");
    rig.muxhive.ok(&["merge", "api", "--keep"]);
    let pruned: Pruned = rig.muxhive.json(&["worktree", "prune"]);
    assert!(pruned.removed.is_empty() && pruned.kept[0].note.contains("an agent sleeps in it"), "{pruned:?}");
    assert_refused(&rig, &["worktree", "remove", "api"], "an agent sleeps in it");
    assert_eq!(
        rig.muxhive.json::<Worktrees>(&["worktree", "list"]).worktrees[0].agent.as_deref(),
        Some("api")
    );

    step("a merge takes it away with its worktree and its window");
    let asleep = row(&rig, "api");
    assert!(asleep.asleep);
    rig.muxhive.ok(&["merge", "api"]);
    assert!(!worktree.exists() && muxhive_os::process(asleep.pid).is_none());
    assert_eq!(git_output(project, "ls-files *.txt"), "page.txt\n");
    assert_eq!(rig.muxhive.agents(), []);
    assert_eq!(rig.mux.command(&["list-panes", "-a"]).lines().count(), 1);
}

fn other_clis_wake() {
    let rig = Rig::new(MuxKind::Tmux);
    rig.muxhive.ok(&["setup", "codex", "gemini", "opencode", "--yes"]);
    rig.up();
    for (harness, command) in
        [(&*CODEX, "codex"), (&*GEMINI, "gemini"), (&*OPENCODE, "muxhive run -- opencode")]
    {
        let name = harness.id;
        step(name);
        let agent = rig.launch_by(command, harness, name);
        agent.ready();
        agent.settles();
        agent.prompt(&format!("DO[say keepsake{name}]"));
        row_when(&rig, name, "to answer", |it| it.answer.is_some());
        rig.shell().visit();
        let asleep = put_to_sleep(&rig, name);
        if name == "gemini" {
            // Its hook at a resume names a transcript that does not last.
            rig.muxhive.ok(&["wake", name]);
            put_to_sleep(&rig, name);
        }
        assert_remembers(&rig, name, &format!("morning{name}"), &format!("keepsake{name}"));
        let woken = row(&rig, name);
        assert_eq!((woken.id, &woken.pane, &woken.degraded), (asleep.id, &asleep.pane, &Vec::new()));
        assert_eq!(muxhive_pty::wrapper_of(woken.pid).is_some(), command != name);
        assert_eq!(rig.muxhive.json::<SleepReport>(&["restart", "--outdated"]), SleepReport::default());
        // Three CLIs at once would slow each other down.
        put_to_sleep(&rig, name);
    }
    assert_eq!(rig.muxhive.agents().len(), 3);
}
