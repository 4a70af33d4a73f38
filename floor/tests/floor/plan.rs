//! Tests what the floor shows of a plan and its usage limit, and the key that has an agent go on.

use muxhive_protocol::*;

use crate::fixtures::*;

fn limited_floor(resets_in_minutes: Option<u32>, resumed_by: ResumedBy) -> Floor {
    let window = |minutes, used_percent| WindowStatus {
        window: UsageWindow { minutes, used_percent, resets_at_ms: None },
        resets_in_minutes: Some(125),
        stale: false,
    };
    let plan = PlanStatus {
        windows: vec![window(300, 100), window(10_080, 12)],
        top_spender: Some("web".into()),
        resumes: resumed_by == ResumedBy::Muxhive,
        limited: Some(Limited { resets_in_minutes, resumed_by }),
    };
    let agent = Agent { plan: Some(Box::new(plan)), ..agent(1, "api", State::Error) };
    Floor { agents: vec![agent], ..Floor::default() }
}

#[test]
fn a_limited_agent_shows_its_reset_and_a_key_switches_whether_it_goes_on() {
    for (resumed_by, text, on) in [
        (ResumedBy::Person, "O go on", true),
        (ResumedBy::Muxhive, "limit resets in 2h 5m, will go on", false),
    ] {
        let mut view = view_of(limited_floor(Some(125), resumed_by));
        let shown = screen(&mut view, 160, 40, 0);
        for text in [text, "limit resets in 2h 5m", "plan 5h 100%, resets in 2h 5m · web spends most"] {
            assert!(shown.contains(text), "{text}\n{shown}");
        }
        assert_eq!(press(&mut view, "O"), sends(request::QuotaResume { target: "api".into(), on }));
    }
}

#[test]
fn with_no_reset_time_none_is_shown_and_the_key_works_before_any_limit() {
    let shown = screen(&mut view_of(limited_floor(None, ResumedBy::Person)), 160, 40, 0);
    assert!(!shown.contains("limit resets") && !shown.contains("O go on"), "{shown}");
    assert_eq!(
        press(&mut view_of(busy_floor()), "O"),
        sends(request::QuotaResume { target: "api".into(), on: true })
    );
}
