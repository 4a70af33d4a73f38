//! Sample floors, and helpers that draw a view and press its keys.

use muxhive_floor::{Action, Input, View, bar};
use muxhive_protocol::*;
use serde_json::{Value, json};

/// Returns an agent whose time in its state grows with its id.
pub fn agent(id: i64, name: &str, state: State) -> Agent {
    Agent {
        id: AgentId(id),
        name: name.into(),
        harness: "claude".into(),
        mux_socket: "/tmp/tmux".into(),
        pane: format!("%{id}"),
        position: format!("work:{id}.0"),
        pid: 100,
        state,
        state_ms: 4000 * (id * id * id) as u64,
        evidence: Evidence { source: Source::Hook, detail: "Stop".into(), age_ms: 0 },
        ..Agent::default()
    }
}

pub fn evidence(source: Source, detail: &str) -> Evidence {
    Evidence { source, detail: detail.into(), age_ms: 0 }
}

/// Returns five agents in different states, which between them fill most parts of a row and of a header.
pub fn busy_floor() -> Floor {
    let agents = vec![
        Agent {
            tool: Some("Bash: touch x".into()),
            station: Station::Mailbox,
            approval: Some(7),
            evidence: evidence(Source::Hook, "PermissionRequest Bash"),
            ..agent(1, "api", State::NeedsYou)
        },
        Agent {
            evidence: evidence(Source::Screen, "usage limit, resets 3pm"),
            ..agent(2, "docs", State::Error)
        },
        Agent { queued: 2, hold: Some(Hold::Draft), hold_overdue: true, ..agent(3, "web", State::Done) },
        Agent {
            activity: Some(Activity::Waiting),
            branch: Some("fix/orders".into()),
            cwd: Some("/home/dev/shop/billing".into()),
            ports: vec![3000, 5432],
            context: Some(42),
            station: Station::Tasks,
            subagents: 2,
            background: 1,
            log: Some("migrating orders".into()),
            progress: Some(40),
            control: Control::Pausing,
            evidence: evidence(Source::Hook, "SubagentStart"),
            ..agent(4, "billing", State::Working)
        },
        Agent {
            degraded: vec![Degraded::NoHooks, Degraded::ScreenUnrecognised],
            evidence: evidence(Source::Process, "running"),
            ..agent(5, "infra", State::Unknown)
        },
    ];
    let notice = Notice { agent: Some("web".into()), text: "message 7 is unconfirmed".into(), age_ms: 9000 };
    let harnesses = ["claude", "codex", "gemini", "opencode", "pi"].map(str::to_owned).into();
    Floor { agents, harnesses, notices: vec![notice], ..Floor::default() }
}

pub const ANSWER: &str = "## Checkout is rebuilt\n\nThe page now loads in **0.4 s**. I changed:\n\n\
    - `cart.ts`, which fetched each item by itself\n- the tests, which all pass\n\n```sh\nnpm test\n```";

/// Returns ten agents in three projects, as they might be on a morning.
pub fn morning_floor() -> Floor {
    let mut floor = busy_floor();
    floor.agents.extend([
        Agent { answer: Some("The index is **3 times** faster.".into()), ..agent(6, "search", State::Done) },
        Agent { tool: Some("Edit src/sync.rs".into()), ..agent(7, "mobile", State::Working) },
        Agent { answer: Some("No test is flaky now.".into()), ..agent(8, "tests", State::Idle) },
        Agent { control: Control::Paused, ..agent(9, "release", State::Idle) },
        Agent {
            tool: Some("AskUserQuestion".into()),
            approval: Some(8),
            ..agent(10, "schema", State::NeedsYou)
        },
    ]);
    for (agent, index) in floor.agents.iter_mut().zip(0..) {
        agent.project = Some(["shop", "handbook", "shop", "shop", "platform"][index % 5].into());
        agent.branch.get_or_insert(format!("feat/{}", agent.name));
        agent.context.get_or_insert(12 + 9 * index as u8);
    }
    floor.agents[2].answer = Some(ANSWER.into());
    floor.agents[2].turn_ended_ms = Some(50);
    floor.agents[2].topic = Some("Rebuild the checkout page".into());
    floor.agents[3].todo = Some(Todo { done: 2, total: 5, current: Some("Copy the rows".into()) });
    floor
}

/// Returns the sidecar's list of one turn, which ended at `ended_ms`.
pub fn turns(answer: &str, ended_ms: Millis) -> Value {
    let prompt = Some("Make the checkout page fast".into());
    let turn = Turn { prompt, answer: Some(answer.into()), ended_ms, age_ms: 108_000, ..Turn::default() };
    json!(Turns { turns: vec![turn] })
}

/// Returns a floor of idle agents, named from `agent-1` upwards.
pub fn idle_floor(size: i64) -> Floor {
    let agents = (1..=size).map(|id| agent(id, &format!("agent-{id}"), State::Idle)).collect();
    Floor { agents, ..Floor::default() }
}

pub fn view_of(floor: Floor) -> View {
    let mut view = View::new(0);
    view.update(floor, 0);
    view.draw(120, 35, 0);
    view
}

/// Draws the view as plain text.
pub fn screen(view: &mut View, cols: usize, rows: usize, now: Millis) -> String {
    let lines = view.draw(cols, rows, now);
    lines.iter().map(|line| line.to_string().trim_end().to_owned() + "\n").collect()
}

pub fn bar_text(floor: &Floor, columns: usize) -> String {
    bar(floor, columns).into_iter().map(|segment| segment.text).collect()
}

/// Returns the action that sends this request.
pub fn sends(request: impl Into<Request>) -> Option<Action> {
    Some(Action::Send(request.into()))
}

pub fn jump_to(name: &str) -> Option<Action> {
    sends(request::Jump { target: name.into() })
}

/// Returns the request that sends a message to the agent `api`.
pub fn message_to_api(text: &str) -> Request {
    request::Send { target: "api".into(), text: text.into() }.into()
}

/// Presses each character, with `\n` as Enter, and returns the action of the last one.
pub fn press(view: &mut View, keys: &str) -> Option<Action> {
    keys.chars().map(|c| view.input(if c == '\n' { Input::Enter } else { Input::Char(c) })).last().flatten()
}

/// Clicks on the first place where this text is drawn.
pub fn click(view: &mut View, text: &str) -> Option<Action> {
    let screen = screen(view, 120, 35, 0);
    let column_in = |line: &str| Some(line[..line.find(text)?].chars().count());
    let found = screen.lines().enumerate().find_map(|(row, line)| Some((row, column_in(line)?)));
    let (row, column) = found.unwrap_or_else(|| panic!("no {text:?} in\n{screen}"));
    view.input(Input::Click(row, column))
}

/// Draws the view, and returns the request that it then makes for what it shows, if any.
pub fn poll(view: &mut View, now: Millis) -> Option<Action> {
    view.draw(120, 35, now);
    view.tick(now)
}

/// Gives this answer to the view's next poll, and draws it.
pub fn load(view: &mut View, answer: Value) {
    let action = poll(view, 0);
    respond(view, action, answer);
    view.draw(120, 35, 0);
}

/// Presses each character and draws the view after it, as a host does. Returns every action that results.
pub fn type_all(view: &mut View, keys: &str) -> Vec<Action> {
    let key = |key: char| {
        let action = press(view, &key.to_string());
        view.draw(120, 35, 0);
        action
    };
    keys.chars().filter_map(key).collect()
}

/// Asserts that the view draws each of these texts.
#[track_caller]
pub fn assert_shows(view: &mut View, texts: &[&str]) {
    let shown = screen(view, 120, 35, 0);
    assert!(texts.iter().all(|text| shown.contains(text)), "not all of {texts:?} in\n{shown}");
}

/// Answers the request of this action as the sidecar would.
pub fn respond(view: &mut View, action: Option<Action>, answer: Value) -> Option<Action> {
    let Some(Action::Send(request)) = action else { panic!("nothing was asked: {action:?}") };
    view.answer(&request, Response::Ok(answer), 0)
}

/// Returns a view whose selected agent has asked the person a question, as mail 7.
pub fn view_with_question() -> View {
    let mut floor = busy_floor();
    let question = Some(Excerpt { id: 7, text: "Which database?".into() });
    floor.agents[0].approval = None;
    floor.agents[0].hive = Some(Membership { question, ..Membership::default() });
    view_of(floor)
}

/// Returns the sidecar's answer to reading mail 7, a question from the agent `api`.
pub fn mail(body: &str) -> Value {
    json!({"mail": [{"id": 7, "from": "api", "to": "operator", "act": "query", "body": body,
        "read": true, "thread": 7, "hops": 1, "at": 0, "asks": true}]})
}

/// Returns the permission request of the agent `api`.
pub fn permission() -> Approval {
    let tool = Some("Bash".into());
    Approval {
        id: 7,
        agent: "api".into(),
        tool,
        summary: "rm  -r x".into(),
        answerable: true,
        ..Approval::default()
    }
}

/// Returns the sidecar's list of this one request.
pub fn approvals(approval: Approval) -> Value {
    json!(Approvals { approvals: vec![approval] })
}

/// Returns a message to the agent `api`, as the sidecar lists it.
pub fn message(id: i64, state: &str) -> Value {
    json!({"id": id, "to": "api", "from": "operator", "state": state, "text": "x", "queued_at": 0})
}

/// Returns a diff of a changed file, a renamed one, a binary one, and one whose patch was left out.
pub fn diff() -> Diff {
    let file = |path: &str, status, patch: Option<&str>| {
        let patch = patch.map(|patch| format!("diff --git a/{path} b/{path}\n{patch}"));
        ChangedFile { path: path.into(), status, added: 1, removed: 1, patch, ..ChangedFile::default() }
    };
    let cart = "index 1a..2b 100644\n--- a/src/cart.ts\n+++ b/src/cart.ts\n@@ -10,3 +10,3 @@ class Cart\n \
        \tconst items = load();\n-let total = 0;\n+const total = sum(items);\n return total;\n\
        \\ No newline at end of file\n";
    let sql = "old mode 100644\nnew mode 100755\nrename from old.sql\nrename to new.sql\n--- a/old.sql\n\
        +++ b/new.sql\n@@ -1 +1 @@\n--- a comment\n+++ more\n";
    let files = vec![
        file("src/cart.ts", FileStatus::Modified, Some(cart)),
        ChangedFile { old_path: Some("old.sql".into()), ..file("new.sql", FileStatus::Renamed, Some(sql)) },
        ChangedFile { binary: true, ..file("logo.png", FileStatus::Added, Some("Binary files differ\n")) },
        file("package-lock.json", FileStatus::Deleted, None),
    ];
    Diff { base: Some("main".into()), files, cut: true }
}
