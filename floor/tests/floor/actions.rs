//! Tests the requests that keys and clicks make, and how the view handles the answers.

use muxhive_floor::{Action, Input};
use muxhive_protocol::*;
use serde_json::json;

use crate::fixtures::*;

#[test]
fn each_key_sends_the_same_request_as_its_cli_command() {
    let api = || "api".to_owned();
    let billing = || Some("billing".to_owned());
    // The selection starts on "api", and `jjj` moves it down to "billing".
    for (keys, request) in [
        ("p", request::Pause { target: Some(api()), deny: false, reason: None }.into()),
        ("jjjp", request::Resume { target: billing() }.into()),
        ("jjjHy", request::Halt { target: billing(), reason: None, now: false }.into()),
        ("jjj!y", request::Halt { target: billing(), reason: None, now: true }.into()),
        ("jjjH!y", request::Halt { target: billing(), reason: None, now: true }.into()),
        ("Xy", request::Stop { target: api() }.into()),
        (">we\n\n", request::Handoff { from: api(), to: "web".into(), text: None }.into()),
        (
            ">\nreview\n",
            request::Handoff { from: api(), to: "billing".into(), text: Some("review".into()) }.into(),
        ),
        ("sgo left\n", request::Steer { target: api(), text: "go left".into() }.into()),
        ("r2\n", request::Name { target: api(), name: "api2".into() }.into()),
        ("z", request::Snooze { target: api(), seconds: 1800 }.into()),
        ("u", request::Unread { target: api() }.into()),
        ("n", request::Next {}.into()),
        ("/ORDERS work\n\n", request::Jump { target: "billing".into() }.into()),
        ("?u", request::Unread { target: api() }.into()),
    ] {
        assert_eq!(press(&mut view_of(busy_floor()), keys), Some(Action::Send(request)), "{keys}");
    }
}

#[test]
fn the_jump_to_the_next_agent_works_before_the_first_floor_arrives() {
    let mut view = view_of(busy_floor());
    view.reopen(0);
    assert_eq!(press(&mut view, "n"), sends(request::Next {}));
}

#[test]
fn a_click_selects_what_was_drawn_there_and_a_second_jumps() {
    let mut view = view_of(busy_floor());
    // "pausing" is on the row of "billing". Its error makes it more urgent, but it stays where it is.
    let row = screen(&mut view, 200, 30, 0).lines().position(|line| line.contains("[pausing]")).unwrap();
    let mut moved = busy_floor();
    moved.agents[3].state = State::Error;
    view.update(moved, 0);
    assert_eq!(
        [row, row, 0, 999].map(|row| view.input(Input::Click(row, 5))),
        [None, jump_to("billing"), None, None]
    );
}

#[test]
fn hints_and_the_list_of_keys_can_be_clicked() {
    let mut view = view_of(busy_floor());
    click(&mut view, "keys");
    assert_eq!(click(&mut view, "mark it unread"), sends(request::Unread { target: "api".into() }));
    assert_eq!(click(&mut view, "close"), Some(Action::Close));
}

#[test]
fn a_paste_is_text_in_a_message_and_does_nothing_with_no_text_box_open() {
    let mut view = view_of(busy_floor());
    assert_eq!(view.input(Input::Paste("pHy\r".into())), None);
    press(&mut view, "mone");
    for input in [Input::Newline, Input::Paste("twx\r\nq\r".into()), Input::Up, Input::Left, Input::Backspace]
    {
        assert_eq!(view.input(input), None);
    }
    assert_eq!(press(&mut view, "o\n"), sends(message_to_api("one\ntwo\nq\n")));
}

#[test]
fn a_draft_survives_esc_a_failed_send_a_lost_sidecar_and_its_agent_leaving() {
    let mut view = view_of(busy_floor());
    press(&mut view, "mhello");
    view.input(Input::Esc);
    assert_eq!(press(&mut view, "m there\n"), sends(message_to_api("hello there")));
    view.answer(&message_to_api("hello there"), Response::Error(error!(Failed, "the disk is full")), 0);
    assert_shows(&mut view, &["the disk is full"]);
    press(&mut view, "m");
    view.mark_lost();
    assert!(screen(&mut view, 80, 24, 0).contains("hello there"));
    view.update(idle_floor(3), 0);
    view.draw(80, 24, 1000);
    assert_eq!(press(&mut view, "\n"), sends(message_to_api("hello there")));
}

#[test]
fn the_queue_keeps_its_selection_on_a_message_as_it_is_reordered() {
    let queue = |ids: [i64; 2]| json!({"messages": ids.map(|id| message(id, "queued"))});
    let mut view = view_of(busy_floor());
    press(&mut view, "Q");
    load(&mut view, queue([1, 2]));
    let move_first = press(&mut view, "jf");
    assert_eq!(move_first, sends(request::QueueFirst { id: MessageId(2) }));
    respond(&mut view, move_first, json!({}));
    load(&mut view, queue([2, 1]));
    assert_eq!(press(&mut view, "x"), sends(request::QueueCancel { id: MessageId(2) }));
}

#[test]
fn a_question_is_read_and_answered_and_a_refused_answer_is_given_back() {
    let mut view = view_with_question();
    press(&mut view, "a");
    let opened = poll(&mut view, 0);
    assert_eq!(opened, sends(request::hive::MailRead { id: Some(7) }));
    respond(&mut view, opened, mail("Which one?\n\x1b[2Jred or blue"));
    let shown = screen(&mut view, 60, 12, 0);
    assert!(shown.contains("red or blue") && !shown.contains('\x1b'), "{shown}");
    let reply: Request = request::hive::MailReply { id: 7, body: "red".into(), act: None }.into();
    assert_eq!(press(&mut view, "red\n"), sends(reply.clone()));
    view.answer(&reply, Response::Error(error!(Failed, "api is gone")), 0);
    for now in [0, 1000] {
        view.draw(80, 24, now);
    }
    assert_eq!(press(&mut view, "a\n"), sends(reply));
}

#[test]
fn the_selection_stays_on_its_task_as_the_list_changes() {
    let task = |id, status| {
        json!({"id": id, "title": "t", "status": status, "creator": "lead",
            "after": [], "waits_for": [], "changed_at": 0})
    };
    let mut view = view_of(busy_floor());
    press(&mut view, "T");
    load(&mut view, json!({"tasks": [task(1, "doing"), task(2, "doing")]}));
    press(&mut view, "j");
    let opened = poll(&mut view, 500);
    respond(&mut view, opened, json!({"tasks": [task(1, "done"), task(2, "doing")]}));
    assert_eq!(
        press(&mut view, "R"),
        sends(request::hive::TaskChange { id: 2, change: TaskChange::Release })
    );
    assert_eq!(press(&mut view, "x"), None);
    assert_eq!(press(&mut view, "y"), sends(request::hive::TaskChange { id: 2, change: TaskChange::Cancel }));
}

#[test]
fn the_feedback_on_a_sent_message_is_updated_until_it_is_delivered_or_cancelled() {
    // The listing may be empty, since listings for zellij's plugin leave delivered messages out.
    for (messages, expected) in [
        (json!([message(4, "delivered")]), "is delivered"),
        (json!([]), "is delivered"),
        (json!([message(4, "cancelled")]), "is cancelled"),
    ] {
        let mut floor = busy_floor();
        floor.agents[0].approval = None;
        floor.agents[0].queued = 1;
        let mut view = view_of(floor.clone());
        let sent = press(&mut view, "mx\n");
        respond(&mut view, sent, message(4, "queued"));
        let action = view.tick(1000);
        respond(&mut view, action, json!({"messages": [message(4, "queued")]}));
        assert!(screen(&mut view, 80, 24, 0).contains("The message to api is queued"));
        assert_eq!(view.tick(2000), None, "its queue has not changed");

        floor.agents[0].queued = 0;
        view.update(floor, 0);
        let action = view.tick(3000);
        respond(&mut view, action, json!({"messages": messages}));
        let shown = screen(&mut view, 80, 24, 0);
        assert!(shown.contains(expected) && !shown.contains("is queued"), "{shown}");
        assert_eq!(view.tick(4000), None);
    }
}

#[test]
fn the_feedback_on_a_sent_mail_stops_saying_that_it_waits() {
    let mut view = view_of(busy_floor());
    let sent = press(&mut view, "wx\n");
    let mail = serde_json::from_value(mail("x")["mail"][0].take()).unwrap();
    let mut answer = json!(Sent { mail, copies: Vec::new() });
    answer["copies"] = json!([{"id": 3, "to": "api", "outlook": "a nudge waits: the agent is busy"}]);
    respond(&mut view, sent, answer);
    assert!(screen(&mut view, 80, 24, 0).contains("Mail 3 to api: a nudge waits"));
    view.tick(6000);
    assert!(screen(&mut view, 80, 24, 6000).contains("Mail 3 to api was sent."));
}

#[test]
fn what_destroys_something_asks_first() {
    for (key, question) in [("H", "Halt api?"), ("!", "Halt api now?"), ("X", "Stop api?")] {
        let mut view = view_of(busy_floor());
        assert_eq!(type_all(&mut view, &format!("{key}\n{key}")), []);
        let mut view = view_of(busy_floor());
        press(&mut view, key);
        assert_shows(&mut view, &[question]);
        view.input(Input::Esc);
        assert_eq!(press(&mut view, "y"), None);
    }
}

#[test]
fn the_form_starts_an_agent_like_the_selected_one_and_comes_back_if_that_fails() {
    let mut view = view_of(busy_floor());
    assert_eq!(press(&mut view, "jjjS\n"), None);
    assert_shows(&mut view, &["needs a name", "/home/dev/shop/billing"]);
    press(&mut view, "fixer");
    view.input(Input::Tab);
    press(&mut view, "fix it");
    for input in [Input::Tab, Input::Right, Input::Tab, Input::Tab, Input::Right] {
        view.input(input);
    }
    let spawn: Request = request::hive::Spawn {
        name: "fixer".into(),
        harness: Some("codex".into()),
        role: None,
        prompt: Some("fix it".into()),
        cwd: "/home/dev/shop/billing".into(),
        worktree: true,
        branch: None,
        base: None,
        model: None,
        no_join: false,
        command: Vec::new(),
        host: None,
    }
    .into();
    assert_eq!(press(&mut view, "\n"), sends(spawn.clone()));
    view.answer(&spawn, Response::Error(error!(Failed, "codex is not installed")), 0);
    assert_shows(&mut view, &["codex is not installed", "S has your text"]);
    assert_eq!(press(&mut view, "S\n"), sends(spawn.clone()));

    press(&mut view, "Sfixer");
    assert_shows(&mut view, &["ctrl-r harness", "ctrl-x worktree"]);
    for input in [Input::Control('r'), Input::Control('x'), Input::Tab, Input::Paste("fix it".into())] {
        view.input(input);
    }
    assert_eq!(press(&mut view, "\n"), sends(spawn));
}

#[test]
fn the_form_offers_every_harness_of_the_floor_however_many_there_are() {
    let mut floor = busy_floor();
    floor.harnesses.extend((1..=20).map(|number| format!("acme-{number}")));
    let mut view = view_of(floor);
    press(&mut view, "jjjSfixer");
    for input in [Input::Tab, Input::Tab, Input::Left] {
        view.input(input);
    }
    assert_shows(&mut view, &["acme-19  acme-20  ← →"]);
    let spawn = request::hive::Spawn {
        name: "fixer".into(),
        harness: Some("acme-20".into()),
        role: None,
        prompt: None,
        cwd: "/home/dev/shop/billing".into(),
        worktree: false,
        branch: None,
        base: None,
        model: None,
        no_join: false,
        command: Vec::new(),
        host: None,
    };
    assert_eq!(press(&mut view, "\n"), sends(Request::from(spawn)));
}

#[test]
fn a_text_goes_to_the_persons_editor_and_back_where_the_host_has_one() {
    let mut view = view_of(busy_floor());
    press(&mut view, "mhalf");
    assert_eq!(view.input(Input::Control('g')), None);
    assert_shows(&mut view, &["$EDITOR needs a terminal"]);
    view.can_edit = true;
    assert_eq!(view.input(Input::Control('g')), Some(Action::Edit("half".into())));
    view.edited(Err("vi failed".into()));
    assert_shows(&mut view, &["vi failed", "half"]);
    view.edited(Ok("the whole\ntext\n".into()));
    assert_eq!(press(&mut view, "\n"), sends(message_to_api("the whole\ntext")));
}

#[test]
fn a_message_recalls_what_this_floor_sent_and_then_the_agents_earlier_prompts() {
    for (ups, recalled) in [(1, "again"), (2, "Make the checkout page fast")] {
        let mut view = view_of(busy_floor());
        press(&mut view, "magain\nm");
        load(&mut view, turns("Done.", 1));
        (0..ups).for_each(|_| drop(view.input(Input::Up)));
        assert_eq!(press(&mut view, "\n"), sends(message_to_api(recalled)));
    }
}

#[test]
fn a_queue_opens_on_the_message_that_most_likely_needs_a_key() {
    for (states, id) in [
        (["unconfirmed", "cancelled", "queued"], 1),
        (["queued", "queued", "cancelled"], 2),
        (["cancelled", "cancelled", "delivered"], 2),
    ] {
        let mut view = view_of(busy_floor());
        press(&mut view, "Q");
        load(
            &mut view,
            json!({"messages": Vec::from_iter((1..).zip(states).map(|(id, state)| message(id, state)))}),
        );
        assert_eq!(press(&mut view, "t"), sends(request::QueueRetry { id: MessageId(id) }), "{states:?}");
    }
}

#[test]
fn nothing_behind_a_text_box_or_a_form_can_be_clicked() {
    let mut view = view_of(busy_floor());
    press(&mut view, "Q");
    load(&mut view, json!({"messages": Vec::from_iter((1..=6).map(|id| message(id, "queued")))}));
    press(&mut view, "S");
    click(&mut view, "6 from operator");
    press(&mut view, "fixer");
    assert_shows(&mut view, &["fixer"]);

    let mut view = view_of(Floor { agents: vec![agent(1, "api", State::NeedsYou)], ..Floor::default() });
    press(&mut view, "mhalf");
    assert_eq!(click(&mut view, "to go there"), None);
}
