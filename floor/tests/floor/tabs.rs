//! Tests what the tabs ask of the sidecar, and when.

use muxhive_floor::{Action, Input, View};
use muxhive_protocol::*;
use serde_json::json;

use crate::fixtures::*;

fn floor_with_answer(answer: &str, ended_ms: Millis) -> Floor {
    let mut floor = idle_floor(2);
    floor.agents[0].answer = Some(answer.into());
    floor.agents[0].turn_ended_ms = Some(ended_ms);
    floor
}

fn is_quiet(view: &mut View) -> bool {
    poll(view, 4000).is_none() && view.redraw_interval(4000) == 1000
}

#[test]
fn an_answer_shows_at_once_and_is_loaded_whole_once_for_each_turn() {
    let mut view = view_of(floor_with_answer("The start", 1));
    assert_shows(&mut view, &["│ The start"]);
    load(&mut view, turns("The start and the end", 1));
    assert_shows(&mut view, &["> Make the checkout page fast", "and the end"]);
    assert!(is_quiet(&mut view));

    view.update(floor_with_answer("A second", 2), 0);
    assert!(!screen(&mut view, 120, 35, 0).contains("and the end"));
    let Some(Action::Send(Request::History(history))) = poll(&mut view, 0) else {
        panic!("no history was asked for")
    };
    assert!(history.limit == 1 && history.max_chars.is_some(), "{history:?}");
}

#[test]
fn an_answer_from_before_a_turn_that_told_none_is_not_shown_as_the_last() {
    let mut floor = floor_with_answer("Old", 1);
    floor.agents[0].answer = None;
    let mut view = view_of(floor);
    load(&mut view, turns("Old", 1));
    assert_shows(&mut view, &["An earlier turn"]);
}

#[test]
fn what_arrives_for_an_agent_that_is_no_longer_selected_is_dropped() {
    let mut view = view_of(idle_floor(2));
    press(&mut view, "v");
    let first = poll(&mut view, 0);
    press(&mut view, "j");
    respond(&mut view, first, json!({"ansi": "the first screen"}));
    assert!(!screen(&mut view, 120, 35, 0).contains("the first screen"));
    assert_eq!(view.tick(0), sends(request::PaneColours { target: "agent-2".into() }));
}

#[test]
fn a_screen_is_polled_one_request_at_a_time_and_only_while_it_is_visible() {
    let mut view = view_of(idle_floor(1));
    assert!(is_quiet(&mut view));
    press(&mut view, "v");
    let action = poll(&mut view, 0);
    assert_eq!(view.tick(5000), None);
    respond(&mut view, action.clone(), json!({"ansi": "on \x1b[32mits\x1b[0m screen"}));
    let lines = view.draw(120, 35, 0);
    let drawn: String = lines.iter().map(|line| muxhive_floor::ansi(line, &Style::default())).collect();
    assert!(drawn.contains("on \x1b[0;32mits"), "{drawn}");
    assert_eq!([view.tick(100), view.tick(500)], [None, action.clone()]);
    respond(&mut view, action, json!({"ansi": ""}));

    view.hidden = true;
    assert!(is_quiet(&mut view));
    view.hidden = false;
    press(&mut view, "?");
    assert!(is_quiet(&mut view));
}

#[test]
fn the_history_and_the_evidence_open_by_key_and_by_click_and_say_when_they_fail() {
    let mut view = view_of(idle_floor(1));
    click(&mut view, "History");
    load(&mut view, turns("An **old** answer", 1));
    assert_shows(&mut view, &["done 1m ago", "An old answer"]);

    for _ in ["Diff", "Queue", "Evidence"] {
        view.input(Input::Tab);
    }
    let why = "hooks outrank the screen".into();
    let verdict = SourceVerdict {
        source: Source::Hook,
        state: State::Idle,
        detail: "Stop".into(),
        age_ms: 0,
        won: true,
        why,
    };
    let agent = agent(1, "agent-1", State::Idle);
    let input = "an empty box".into();
    load(
        &mut view,
        json!(Explanation {
            agent,
            sources: vec![verdict],
            input,
            rule: None,
            draft: false,
            safe_to_type: true
        }),
    );
    assert_shows(&mut view, &["→ hook", "hooks outrank the screen", "an empty box"]);

    let Some(Action::Send(explain)) = poll(&mut view, 500) else { panic!("the evidence is not live") };
    view.answer(&explain, Response::Error(error!(Failed, "tmux hangs")), 500);
    let shown = screen(&mut view, 120, 35, 500);
    assert!(shown.contains("tmux hangs") && !shown.contains("outrank"), "{shown}");
}

#[test]
fn zoom_gives_the_tab_the_screen_and_the_keys_that_move() {
    let answer: String = (1..=60).map(|n| format!("- n{n}.\n")).collect();
    let mut view = view_of(floor_with_answer(&answer, 1));
    type_all(&mut view, "+G");
    let shown = screen(&mut view, 120, 35, 0);
    assert!(shown.contains("n60.") && !shown.contains("agent-2"), "{shown}");
    assert_eq!(view.input(Input::Esc), None);
    assert_shows(&mut view, &["agent-2"]);
}
