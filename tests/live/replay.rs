//! The replay page in headless Chromium, from file://: the demo, and a recording of a real agent.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use muxhive_protocol::State;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::rig::{Browser, CLAUDE, HOME, Journey, Latch, MuxKind, REPLAY_PAGE, REST, Rig, Tier};
use crate::rig::{signal, step, until, write_file};

const MARKUP: &str = "<img src=x onerror=document.title=1></script><b id=injected>";

pub fn journeys() -> Vec<Journey> {
    vec![
        Journey::new(
            "replay::demo_plays_and_markup_stays_text",
            Tier::Quick,
            demo_plays_and_markup_stays_text,
        ),
        Journey::new(
            "claude::tmux::replay_shows_what_was_recorded",
            Tier::Quick,
            page_shows_what_was_recorded,
        ),
    ]
}

fn open_page() -> Browser {
    let mut page = Browser::open(Path::new(REPLAY_PAGE));
    page.shows("#floor", "DEMO");
    page
}

fn slide_to(page: &mut Browser, offset_ms: u64) {
    page.eval(&format!("slider.value = {offset_ms}; slider.dispatchEvent(new Event('input'))"));
}

/// Presses keys, by the browser's names for them.
fn press(page: &mut Browser, keys: &[&str]) {
    for key in keys {
        page.call("Input.dispatchKeyEvent", json!({"type": "keyDown", "key": key}));
    }
}

/// Asserts that the page requested nothing but itself, and that nothing was injected, thrown or blocked.
fn assert_self_contained(browser: &mut Browser) {
    assert_eq!(browser.eval("document.querySelectorAll('img, #injected').length"), 0);
    assert_eq!(browser.eval("document.title"), "muxhive replay");
    let events_of =
        |method: &str| Vec::from_iter(browser.events.iter().filter(|event| event["method"] == method));
    let urls = Vec::from_iter(
        events_of("Network.requestWillBeSent").iter().map(|event| event["params"]["request"]["url"].clone()),
    );
    assert_eq!(urls, [format!("file://{REPLAY_PAGE}")]);
    assert_eq!(
        [events_of("Runtime.exceptionThrown"), events_of("Log.entryAdded")].concat(),
        Vec::<&Value>::new()
    );
}

fn demo_plays_and_markup_stays_text() {
    let mut page = open_page();
    step("the demo plays by itself, and the slider goes both ways");
    until("time to pass", || page.eval("slider.valueAsNumber > 0") == true);
    for (offset_ms, reason) in
        [(16_000, "working by the hook: PreToolUse"), (1000, "needs you by the hook"), (8000, "idle by the")]
    {
        slide_to(&mut page, offset_ms);
        assert!(page.text(".reason").contains(reason), "{}", page.text(".reason"));
    }
    page.shows("#sources", "retired");
    page.shows("#screen", "Interrupted");
    save_screenshot(&mut page);

    step("the floor takes keys");
    page.eval("document.getElementById('floor').focus()");
    press(&mut page, &["?"]);
    page.shows("#floor", "$EDITOR");

    step("simulated agents take an answer, and their screens have every kind of colour");
    page.eval("document.getElementById('simulate').click()");
    page.shows("#floor", "REFRESH_MS");
    press(&mut page, &["a"]);
    page.shows("#floor", "all edits in this session");
    press(&mut page, &["1", "Enter"]);
    until("the request to close", || !page.text("#floor").contains("REFRESH_MS"));
    page.eval("document.getElementById('simulate').click()");
    page.shows("#floor", "REFRESH_MS");
    press(&mut page, &["Tab"]);
    page.shows("#floor", "a simulated pane");
    let drawn = page.eval("document.getElementById('floor').innerHTML").to_string();
    for colour in ["var(--green)", "rgb(215, 135, 95)", "background-color: rgb(55, 60, 75)"] {
        assert!(drawn.contains(colour), "{colour}: {drawn}");
    }

    step("a file that is no recording");
    page.pick_file("#file", &write_file("bad.json", MARKUP));
    page.shows("#error", "no .json file from `muxhive record`");

    step("markup in every field");
    let call = json!({"tool": MARKUP, "station": "other", "summary": MARKUP, "trimmed": false});
    let hook =
        json!({"harness": MARKUP, "at": 1, "name": MARKUP, "event": {"kind": "tool_start", "call": call}});
    let mut recording =
        json!({"ansi": MARKUP, "cols": 100, "rows": 5, "title": MARKUP, "cursor_visible": true});
    recording["tape"] = json!([{"at": 1, "cue": {"screen": recording}}, {"at": 1, "cue": {"hook": hook}}]);
    recording["harness"] = MARKUP.into();
    recording["muxhive"] = MARKUP.into();
    page.pick_file("#file", &write_file("markup.json", &recording.to_string()));
    for part in ["#notes", "#agents button", ".reason", "#pane", "#screen", "#question", "#sources"] {
        page.shows(part, MARKUP);
    }
    page.shows("#floor", "<img src");
    assert_self_contained(&mut page);
}

/// Saves a screenshot, which the rig copies next to the built page.
fn save_screenshot(page: &mut Browser) {
    let picture = page.call("Page.captureScreenshot", json!({}))["data"].take();
    let encoded = write_file("picture", picture.as_str().unwrap());
    let png = Command::new("base64").arg("-d").arg(encoded).output().unwrap().stdout;
    fs::write(Path::new(HOME).join("replay.png"), png).unwrap();
}

fn page_shows_what_was_recorded() {
    let rig = Rig::with_hooks(&CLAUDE, MuxKind::Tmux);
    let agent = rig.start(&CLAUDE, "api");
    // The scripted model keeps thinking until the latch is opened.
    let thought = Latch::new();
    agent.prompt(&format!("{} DO[run touch '<b id=injected>']", thought.thinking()));
    agent.await_state(&[State::Working]);

    step("a recording that begins in mid-turn, and ends on Ctrl-C");
    let stderr_file = write_file("said", "");
    let mut record = Command::new("muxhive");
    record.args(["record", "api", "--for", "10m", "--json"]).stderr(fs::File::create(&stderr_file).unwrap());
    let recorder = record.stdout(Stdio::piped()).spawn().unwrap();
    until("it to record", || fs::read_to_string(&stderr_file).unwrap().contains("recording"));
    assert!(
        rig.muxhive.run(&["record", "api", "--for", "1s"], b"").stderr.contains("being recorded already")
    );
    thought.open();
    agent.status_when("the dialog to last", |status| {
        status.state == State::NeedsYou && status.state_ms > 1500
    });
    agent.shows(CLAUDE.permission.shows);
    agent.answer(CLAUDE.permission.refuse);
    agent.await_state(REST);
    agent.settles();
    signal(recorder.id().cast_signed(), Signal::SIGINT);
    let saved: Value = serde_json::from_slice(&recorder.wait_with_output().unwrap().stdout).unwrap();
    // `about` is the path of the recording's `.json` file.
    let file = fs::canonicalize(saved["about"].as_str().unwrap()).unwrap();

    step("the page gives the light that the floor showed, at each moment, for the same reason");
    let mut page = open_page();
    page.pick_file("#file", &file);
    page.shows("#floor", "REPLAY");
    let events = serde_json::from_slice::<Value>(&fs::read(file).unwrap()).unwrap()["tape"].take();
    let events = events.as_array().unwrap();
    let mut states = Vec::new();
    let offset_ms =
        |event: &Value| event["at"].as_u64().unwrap().saturating_sub(events[0]["at"].as_u64().unwrap());
    for (index, event) in events.iter().enumerate().filter(|(_, event)| event["cue"]["shown"].is_object()) {
        // A poll is recorded when it ends, with the time at which it began. If the next event is such a
        // poll, the slider cannot stop between the two.
        if events.get(index + 1).is_some_and(|next| offset_ms(next) <= offset_ms(event)) {
            continue;
        }
        let shown: muxhive_protocol::Agent = serde_json::from_value(event["cue"]["shown"].clone()).unwrap();
        slide_to(&mut page, offset_ms(event));
        let (word, evidence) = (muxhive_floor::word(shown.state), shown.evidence);
        let reason = page.text(".reason");
        assert!(
            reason.ends_with(&format!("{word} by the {}: {}", evidence.source, evidence.detail)),
            "{reason}: {event}"
        );
        assert_eq!(page.text("#recorded"), "");
        states.push(shown.state);
    }
    assert!(states.contains(&State::NeedsYou) && states.last() == Some(&State::Idle), "{states:?}");
    page.shows("#screen", "<b id=injected>");
    slide_to(&mut page, 0);
    page.shows(".reason", "working by the hook: UserPromptSubmit");

    step("a recording with no --for is a single moment");
    let saved: Value = rig.muxhive.json(&["record", "api"]);
    page.pick_file("#file", &fs::canonicalize(saved["about"].as_str().unwrap()).unwrap());
    page.shows("#position", "of 0.0 s");
    page.shows("#sources", "retired");
    assert_self_contained(&mut page);
}
