//! The floor, as the person sees and drives it.

use insta::assert_snapshot;
use muxhive_floor::{Action, Input, LOST_AFTER, Palette, View, ansi, bar, printable, span, width};
use muxhive_protocol::*;
use unicode_width::UnicodeWidthStr;

fn agent(id: i64, name: &str, state: State) -> Agent {
    Agent {
        id: AgentId(id),
        name: name.into(),
        harness: "claude".into(),
        mux: MuxKind::Tmux,
        mux_socket: "/tmp/tmux".into(),
        pane: format!("%{id}"),
        position: format!("work:{id}.0"),
        pid: 100,
        cwd: None,
        session: None,
        state,
        state_ms: 4000 * (id * id * id) as u64,
        activity: None,
        station: Station::Desk,
        evidence: Evidence { source: Source::Hook, detail: "Stop".into(), age_ms: 0 },
        degraded: Vec::new(),
        control: Control::None,
        control_reason: None,
        queued: 0,
        hold: None,
        hold_overdue: false,
        unread: 0,
        subagents: 0,
        background: 0,
        topic: None,
        tool: None,
        log: None,
        progress: None,
        context: None,
        context_estimated: false,
        usage: None,
        gates: Vec::new(),
        goal: None,
        steers: 0,
        warning: None,
        approval: None,
    }
}

fn seen(source: Source, detail: &str) -> Evidence {
    Evidence { source, detail: detail.into(), age_ms: 0 }
}

fn busy_floor() -> Floor {
    let agents = vec![
        Agent {
            tool: Some("Bash: touch x".into()),
            evidence: seen(Source::Hook, "PermissionRequest Bash"),
            ..agent(1, "api", State::NeedsYou)
        },
        Agent { evidence: seen(Source::Screen, "usage limit, resets 3pm"), ..agent(2, "docs", State::Error) },
        Agent { queued: 2, hold: Some(Hold::Draft), hold_overdue: true, ..agent(3, "web", State::Done) },
        Agent {
            activity: Some(Activity::Waiting),
            subagents: 2,
            background: 1,
            log: Some("migrating orders".into()),
            progress: Some(40),
            control: Control::Pausing,
            evidence: seen(Source::Hook, "SubagentStart"),
            ..agent(4, "billing", State::Working)
        },
        Agent {
            degraded: vec![Degraded::NoHooks, Degraded::ScreenUnrecognised],
            evidence: seen(Source::Process, "running"),
            ..agent(5, "infra", State::Unknown)
        },
    ];
    let notice = Notice { agent: Some("web".into()), text: "message 7 is unconfirmed".into(), age_ms: 9000 };
    Floor { agents, notices: vec![notice] }
}

fn crowd(size: i64) -> Floor {
    let agents = (1..=size).map(|id| agent(id, &format!("agent-{id}"), State::Idle)).collect();
    Floor { agents, notices: Vec::new() }
}

fn showing(floor: Floor) -> View {
    let mut view = View::new(0);
    view.update(floor, 0);
    view
}

fn screen(view: &mut View, cols: usize, rows: usize, now: Millis) -> String {
    let lines = view.draw(cols, rows, now);
    lines.iter().map(|line| line.to_string().trim_end().to_owned() + "\n").collect()
}

fn bar_text(floor: &Floor, columns: usize) -> String {
    bar(floor, columns).into_iter().map(|segment| segment.text).collect()
}

fn jump_to(name: &str) -> Option<Action> {
    Some(Action::Ask(Request::Jump { target: name.into() }))
}

#[test]
fn the_list_drops_detail_as_space_shrinks() {
    for (cols, rows) in [(100, 28), (80, 12), (40, 26), (24, 12)] {
        assert_snapshot!(format!("list_{cols}x{rows}"), screen(&mut showing(busy_floor()), cols, rows, 0));
    }
}

#[test]
fn the_bar_degrades_as_it_narrows() {
    let mut floor = busy_floor();
    floor.agents.insert(1, agent(6, "search", State::NeedsYou));
    let lines = [160, 110, 90, 60, 24, 8, 1, 0].map(|n| format!("{n:>3} |{}|", bar_text(&floor, n)));
    assert_snapshot!("bar", lines.join("\n"));
    assert_eq!(bar(&Floor::default(), 80), []);
}

#[test]
fn an_empty_floor_says_how_to_fill_it() {
    let mut view = showing(Floor::default());
    assert_snapshot!("empty", screen(&mut view, 50, 7, 0));
    assert_eq!(view.input(Input::Enter), None);
}

#[test]
fn a_silent_sidecar_is_shown_as_lost_and_never_as_its_last_picture() {
    let mut view = showing(busy_floor());
    assert!(screen(&mut view, 80, 24, LOST_AFTER).contains("api"));
    assert_snapshot!("lost", screen(&mut view, 50, 7, LOST_AFTER + 1));
    assert_eq!(view.input(Input::Enter), None);
    view.update(busy_floor(), 60_000);
    assert!(screen(&mut view, 80, 24, 60_000).contains("api"));
    assert!(screen(&mut View::new(0), 80, 24, LOST_AFTER + 1).contains("sidecar lost"));
}

#[test]
fn time_in_state_ticks_between_updates() {
    assert!(screen(&mut showing(crowd(1)), 80, 24, 3000).contains(" 7s"));
    assert_eq!([59_999, 60_000, 3_600_000, 86_400_000].map(span), ["59s", "1m", "1h", "1d"]);
}

#[test]
fn the_selection_stays_on_its_agent_as_rows_move() {
    let mut floor = crowd(3);
    let mut view = showing(floor.clone());
    view.input(Input::Char('j'));
    floor.agents[2].state = State::NeedsYou;
    view.update(floor, 0);
    assert_eq!(view.input(Input::Enter), jump_to("agent-2"));
    view.update(crowd(1), 0);
    assert_eq!(view.input(Input::Enter), jump_to("agent-1"));
}

#[test]
fn a_long_list_scrolls_to_keep_the_selection_in_sight() {
    let mut view = showing(crowd(50));
    for id in 1..=50 {
        assert!(screen(&mut view, 60, 10, 0).contains(&format!("▌○ idle      agent-{id} ")));
        view.input(Input::Down);
    }
    view.input(Input::PageUp);
    view.input(Input::PageUp);
    assert_snapshot!("scrolled", screen(&mut view, 60, 10, 0));
}

#[test]
fn a_click_jumps_to_the_agent_that_was_drawn_there() {
    let mut view = showing(busy_floor());
    let row = screen(&mut view, 100, 28, 0).lines().position(|line| line.contains("migrating")).unwrap();
    let mut moved = busy_floor();
    moved.agents[3].state = State::NeedsYou;
    view.update(moved, 0);
    assert_eq!(view.input(Input::Click(row)), jump_to("billing"));
    assert_eq!([0, 999].map(|row| view.input(Input::Click(row))), [None, None]);
    assert_eq!(view.input(Input::Char('q')), Some(Action::Close));
    assert_eq!(view.input(Input::Esc), Some(Action::Close));
}

#[test]
fn a_failed_action_is_shown_until_the_next_key() {
    let mut view = showing(crowd(1));
    view.fail("its pane has closed".into());
    assert!(screen(&mut view, 80, 24, 0).contains("its pane has closed"));
    view.input(Input::Down);
    assert!(!screen(&mut view, 80, 24, 0).contains("its pane has closed"));
}

#[test]
fn no_color_leaves_no_colour() {
    let head = showing(busy_floor()).draw(80, 1, 0).remove(0);
    assert!(ansi(&head, Palette::from_no_color(Some(""))).contains("\x1b[0;33;1mneeds you"));
    assert!(ansi(&head, Palette::from_no_color(Some("1"))).contains("\x1b[0;1mneeds you"));
}

#[test]
fn any_text_stays_text_and_fits_at_every_width() {
    let hostile =
        "\x1b]0;x\x07\x1b[2J\r\n\t\u{9b}1m\u{202e}αβγ 漢字かな ｶﾞ 👩‍👩‍👧 ❤️ e\u{301} #[fg=red] ".repeat(3);
    let text = || Some(hostile.clone());
    let mut floor = busy_floor();
    for agent in &mut floor.agents[..3] {
        (agent.name, agent.harness, agent.position) = (hostile.clone(), hostile.clone(), hostile.clone());
        (agent.topic, agent.tool, agent.log, agent.control_reason) = (text(), text(), text(), text());
        (agent.evidence.detail, agent.state_ms, agent.progress) = (hostile.clone(), u64::MAX, Some(255));
        (agent.control, agent.queued) = (Control::Halted, u32::MAX);
    }
    floor.notices.push(Notice { agent: text(), text: hostile.clone(), age_ms: u64::MAX });
    let mut view = showing(floor.clone());
    view.fail(hostile.clone());
    for cols in 0..=200 {
        let rows = [0, 1, 2, 6, 12, 60][cols % 6];
        let mut lines: Vec<String> = view.draw(cols, rows, 1).iter().map(ToString::to_string).collect();
        assert_eq!(lines.len(), rows);
        lines.extend(view.draw(cols, 40, 1).iter().map(ToString::to_string));
        lines.push(bar_text(&floor, cols));
        for line in lines {
            assert!(width(&line).max(line.width()) <= cols, "{line:?} overflows {cols}");
            assert!(!line.contains(|c: char| c.is_control() || c == '\u{202e}'), "{line:?}");
        }
    }
    assert_eq!(printable("a\x1b[1m\nb\u{202e}漢"), "a␛[1m b\u{fffd}漢");
}
