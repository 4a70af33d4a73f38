//! Tests the rows of other hosts: their groups, stale ones, and that a silent host holds up nothing else.

use muxhive_floor::change::Change;
use muxhive_floor::{Action, Input, Sequence};
use muxhive_protocol::*;

use crate::fixtures::*;

fn far_agent(host: (u32, &str), id: i64, name: &str, state: State) -> Agent {
    let (number, host) = host;
    Agent {
        id: AgentId(far_id(number, id)),
        host: Some(host.into()),
        pane: format!("%{id}@{host}"),
        mux_socket: String::new(),
        project: Some("shop".into()),
        ..agent(id, &format!("{name}@{host}"), state)
    }
}

/// Returns an agent here, two on the connected host `gpu`, and one on `box`, which is cut off.
fn joined_floor() -> Floor {
    let reason = "no route to it; check the network";
    let agents = vec![
        Agent {
            tool: Some("Bash make train".into()),
            approval: Some(far_id(1, 7)),
            cwd: Some("/srv/shop".into()),
            ..far_agent((1, "gpu"), 1, "api", State::NeedsYou)
        },
        far_agent((1, "gpu"), 2, "train", State::Working),
        Agent {
            degraded: vec![Degraded::Stale],
            evidence: evidence(
                Source::Unknown,
                &format!("was working when the link to box was lost: {reason}"),
            ),
            ..far_agent((2, "box"), 3, "docs", State::Unknown)
        },
        Agent { project: Some("shop".into()), ..agent(1, "api", State::Idle) },
    ];
    let hosts = vec![
        Host { name: "gpu".into(), state: HostState::Connected, reason: None },
        Host { name: "box".into(), state: HostState::Unreachable, reason: Some(reason.into()) },
    ];
    Floor { agents, hosts, harnesses: vec!["claude".into()], ..Floor::default() }
}

#[test]
fn each_host_has_a_heading_and_one_that_is_cut_off_says_why() {
    let mut view = view_of(joined_floor());
    insta::assert_snapshot!("sidebar", screen(&mut view, 32, 20, 0));
    press(&mut view, "/docs\n");
    view.input(Input::Esc);
    insta::assert_snapshot!("stale", screen(&mut view, 120, 20, 0));
}

#[test]
fn the_bar_names_a_far_agent_with_its_host_and_never_hides_that_a_host_is_cut_off() {
    let mut floor = joined_floor();
    assert!(bar_text(&floor, 100).contains("api@gpu needs you 4s  @box unreachable"));
    assert!(bar_text(&floor, 20).contains("@?1"));
    floor.agents.clear();
    assert_eq!(bar_text(&floor, 48), "@box unreachable");
    assert_shows(&mut view_of(floor), &["@box is unreachable: no route to it"]);
}

#[test]
fn keys_name_a_far_agent_with_its_host() {
    let mut view = view_of(joined_floor());
    assert_eq!(press(&mut view, "\n"), jump_to("api@gpu"));
    assert_eq!(
        press(&mut view, "mgo\n"),
        sends(request::Send { target: "api@gpu".into(), text: "go".into() })
    );
    let mut view = view_of(joined_floor());
    assert_eq!(poll(&mut view, 0), sends(request::Approvals { target: Some("api@gpu".into()) }));
}

#[test]
fn the_form_starts_an_agent_on_the_selected_agents_host() {
    let mut view = view_of(joined_floor());
    press(&mut view, "S");
    assert_shows(&mut view, &["Host          gpu"]);
    let Some(Action::Send(request)) = press(&mut view, "web\n") else { panic!("nothing is started") };
    assert_eq!(request.host(), Some("gpu"));
}

#[test]
fn an_unanswered_poll_of_a_host_holds_up_no_poll_of_this_machine() {
    let mut view = view_of(joined_floor());
    click(&mut view, "Screen");
    assert_eq!(poll(&mut view, 0), sends(request::PaneColours { target: "api@gpu".into() }));
    assert_eq!(poll(&mut view, 600), None);
    view.input(Input::End);
    assert_eq!(poll(&mut view, 700), sends(request::PaneColours { target: "api".into() }));
}

#[test]
fn a_request_waits_only_for_those_of_its_own_machine() {
    let sequence = |target: &str| Sequence::of(&request::Resume { target: Some(target.into()) }.into());
    assert_eq!(["api,web", "@all"].map(sequence), [Some(Sequence::Local), Some(Sequence::Local)]);
    assert_eq!(sequence("api@gpu,web@gpu"), Some(Sequence::Host("gpu".into())));
    assert_eq!(["api,web@gpu", "api@box,web@gpu"].map(sequence), [None, None]);
    let deny = request::Deny { id: far_id(2, 7), reason: None };
    assert_eq!(Sequence::of(&deny.into()), Some(Sequence::HostNumber(2)));
    assert_eq!(Sequence::of(&request::Jump { target: "api@gpu".into() }.into()), Some(Sequence::Local));
}

#[test]
fn a_change_carries_the_hosts() {
    let mut shown = joined_floor();
    let mut new = joined_floor();
    new.hosts[0].state = HostState::Connecting;
    for _ in 0..2 {
        let sent = serde_json::to_string(&Change::between(&shown, &new, 0)).unwrap();
        serde_json::from_str::<Change>(&sent).unwrap().apply(&mut shown);
        assert_eq!(shown, new);
    }
}
