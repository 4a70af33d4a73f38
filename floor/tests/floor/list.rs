//! Tests the list's groups, and that its rows hold still while the person chooses.

use muxhive_floor::{Input, View};
use muxhive_protocol::*;

use crate::fixtures::*;

/// Returns the row in which each of these agents is drawn.
fn rows_of<const N: usize>(view: &mut View, names: [&str; N], now: Millis) -> [Option<usize>; N] {
    let shown = screen(view, 120, 35, now);
    let left = |line: &str| line.chars().take(24).collect::<String>();
    names.map(|name| shown.lines().position(|line| left(line).contains(&format!(" {name} "))))
}

#[test]
fn rows_move_only_after_a_pause_with_nothing_marked_or_open() {
    let names = ["agent-1", "agent-2", "agent-3", "agent-4"];
    for (keys, sorts) in [("j", true), ("j ", false), ("jm", false), ("jQ", false)] {
        let mut view = view_of(idle_floor(3));
        type_all(&mut view, keys);
        let mut floor = idle_floor(4);
        floor.agents.remove(0);
        floor.agents[1].state = State::Error;
        floor.agents[2].state = State::NeedsYou;
        view.update(floor, 0);
        let held = [None, Some(3), Some(4), Some(5)];
        assert_eq!(rows_of(&mut view, names, 4999), held, "{keys}");
        let expected = if sorts { [None, Some(4), Some(3), Some(2)] } else { held };
        assert_eq!(rows_of(&mut view, names, 5000), expected, "{keys}");
        assert!(
            screen(&mut view, 120, 35, 5000).contains("agent-2 · idle"),
            "the selection follows its agent"
        );
    }
}

#[test]
fn an_agent_that_waits_for_a_lane_says_which_and_behind_whom() {
    let lane_behind = ["a", "b", "c", "d", "e"].map(str::to_owned).into();
    let waiter = Agent { lane: Some("tests".into()), lane_behind, ..agent(1, "web", State::Working) };
    let mut view = view_of(Floor { agents: vec![waiter], ..Floor::default() });
    let shown = screen(&mut view, 120, 35, 0);
    assert_eq!(shown.matches("lane tests, behind a").count(), 2, "in its row and its header:\n{shown}");
    assert!(shown.contains("behind a, b, c and 2 more"), "{shown}");
}

#[test]
fn a_new_agent_waits_at_the_end_until_the_list_is_sorted() {
    let mut floor = morning_floor();
    let mut view = view_of(floor.clone());
    let [before] = rows_of(&mut view, ["tests"], 0);
    floor.agents.push(Agent { project: Some("shop".into()), ..agent(11, "late", State::NeedsYou) });
    view.update(floor, 0);
    assert_eq!(rows_of(&mut view, ["tests", "just arrived", "late"], 0), [before, Some(15), Some(16)]);
    assert_eq!(rows_of(&mut view, ["just arrived", "late"], 5000), [None, Some(4)]);
}

#[test]
fn a_project_folds_by_key_and_by_click_and_still_counts_its_agents() {
    let mut view = view_of(morning_floor());
    press(&mut view, "-");
    assert_eq!(rows_of(&mut view, ["api", "schema"], 0), [None, Some(4)]);
    assert_shows(&mut view, &["▌▸ shop  ▲1 ‖1 ✓2 ●1 ○1"]);
    click(&mut view, "▸ shop");
    assert_eq!(rows_of(&mut view, ["api"], 0), [Some(3)]);
}

#[test]
fn the_key_for_the_next_agent_selects_each_that_needs_attention_even_in_a_folded_project() {
    let mut view = view_of(morning_floor());
    press(&mut view, "-");
    for name in ["api", "web", "search", "schema", "docs", "api"] {
        assert_eq!(press(&mut view, "N\n"), jump_to(name));
    }
}

#[test]
fn the_wheel_moves_the_selection_over_the_list_and_scrolls_over_the_tab() {
    let mut floor = idle_floor(2);
    floor.agents[1].answer = Some((1..=60).map(|n| format!("- n{n}.\n")).collect());
    let mut view = view_of(floor);
    view.input(Input::WheelDown(3, 10));
    assert_shows(&mut view, &["agent-2 · idle", "n3."]);
    view.input(Input::WheelDown(10, 90));
    let shown = screen(&mut view, 120, 35, 0);
    assert!(shown.contains("agent-2 · idle") && !shown.contains("n3."), "{shown}");
}

#[test]
fn a_row_has_the_part_of_a_call_that_matters() {
    for (call, row) in [
        ("AskUserQuestion Which colour?", "asks: Which colour?"),
        ("ExitPlanMode # Split the table", "plan: Split the table"),
        ("Write /w/api/src/a.rs", "Write src/a.rs"),
        ("Write /w/api2/a.rs", "Write /w/api2/a.rs"),
        ("mcp__browser__screenshot /cart", "browser: screenshot /cart"),
        ("Bash /w/api/deploy", "Bash /w/api/deploy"),
    ] {
        let mut floor = idle_floor(1);
        floor.agents[0] =
            Agent { tool: Some(call.into()), cwd: Some("/w/api".into()), ..agent(1, "api", State::NeedsYou) };
        assert_shows(&mut view_of(floor), &[&format!("api  {row}")]);
    }
}

#[test]
fn a_long_answer_hides_neither_missing_hooks_nor_background_work() {
    let mut floor = idle_floor(2);
    floor.agents[1].answer = Some("All of it is finished. ".repeat(20));
    floor.agents[1].degraded = vec![muxhive_protocol::Degraded::NoHooks];
    floor.agents[1].background = 2;
    assert_shows(&mut view_of(floor), &["[no hooks] 2 in background"]);
}

#[test]
fn marking_an_answer_as_read_selects_the_next_to_read() {
    let mut floor = idle_floor(3);
    floor.agents[0] = agent(1, "api", State::Done);
    floor.agents[1] = agent(2, "web", State::Done);
    let mut view = view_of(floor);
    let mark_read = |target: &str| sends(muxhive_protocol::request::MarkRead { target: target.into() });
    assert_eq!(press(&mut view, "d"), mark_read("api"));
    assert_shows(&mut view, &["web · done"]);
    assert_eq!(press(&mut view, "*d"), mark_read("api,web"));
    assert_eq!(press(&mut view_of(idle_floor(1)), "d"), None);
}

#[test]
fn a_row_shows_sleep_and_has_memory_and_cpu_only_once_they_are_measured() {
    let row = |agent: Agent| {
        let shown = screen(&mut view_of(Floor { agents: vec![agent], ..Floor::default() }), 140, 20, 0);
        shown.lines().find(|line| line.contains('▌')).unwrap().split("││").next().unwrap().to_owned()
    };
    let asleep = Agent { asleep: true, ..agent(1, "api", State::Idle) };
    assert!(row(asleep.clone()).contains("[asleep]") && !row(asleep.clone()).contains('%'));
    let measured = row(Agent { memory_mb: Some(1234), cpu_percent: Some(7), ..asleep });
    assert!(measured.contains("1.2G   7%"), "{measured}");
}
