//! Fifty agents in one multiplexer: what they cost at rest, and how soon the light, the bar and the writer act.

use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use muxhive_core::light::SETTLE_MS;
use muxhive_protocol::{Hold, MessageState, State, request};

use super::meters::{self, ProcessCounter, TerminalOutput, Times, print_row, sleep_randomly};
use super::stand_in::{Action, PROMPT, STOP};
use super::stand_ins::{self, StandIn};
use crate::rig::{MuxKind, Rig, step, until, write_file};

const AGENTS: usize = 50;

/// How long idle cost is measured. The sidecar's slowest periodic task runs once in this time.
const IDLE_SPAN: Duration = Duration::from_secs(120);

pub fn measure_floor(mux: MuxKind) {
    let (rig, mut stand_ins) = (stand_ins::start_rig(mux), Vec::new());
    stand_ins::grow(&rig, &mut stand_ins, AGENTS);
    measure_idle_cost(&rig, &mut stand_ins);
    let (focused, agents) = (rig.mux.focused(), rig.muxhive.agents());
    let in_focus = &agents.iter().find(|agent| Some(&agent.pane) == focused.as_ref()).unwrap().name;
    let in_focus = stand_ins.iter_mut().find(|stand_in| stand_in.name == *in_focus).unwrap();
    measure_transitions(&rig, std::slice::from_mut(in_focus), "the focused pane", 500.0);
    measure_transitions(&rig, &mut stand_ins[..5], "another pane", 2000.0);
    measure_pastes(&rig, &mut stand_ins[10..30]);
    measure_bar_and_opening(&rig, &mut stand_ins[30]);
}

fn measure_idle_cost(rig: &Rig, stand_ins: &mut [StandIn]) {
    step("idle");
    let (mux, server) = (rig.mux.kind, meters::server_pid(rig));
    // The server's start-up work must be over before it is measured, and it gives no sign of being done.
    sleep(Duration::from_secs(if mux == MuxKind::Tmux { 1 } else { 10 }));
    let processes = ProcessCounter::start([server]);
    let [server_alone] = meters::percent_of_a_core([server], IDLE_SPAN / 4);
    let started_alone = processes.at_most();
    rig.up();
    stand_ins::warm_up(rig, stand_ins);
    let sidecar = rig.muxhive.sidecar_pid() as u32;
    // The sidecar slows down after 10 s of rest. Asking whether it has would make it poll again.
    sleep(Duration::from_secs(15));
    let processes = ProcessCounter::start([sidecar, server]);
    let [sidecar_cpu, server_cpu] = meters::percent_of_a_core([sidecar, server], IDLE_SPAN);
    let started = processes.at_most();
    let (added, goal) = ((server_cpu - server_alone).max(0.0), if mux == MuxKind::Tmux { 0.1 } else { 0.5 });
    print_row(
        6,
        &format!("{AGENTS} idle agents in {mux}"),
        format!(
            "{:.2}% of a core: {sidecar_cpu:.2} in the sidecar and its children, {added:.2} added to {mux}",
            sidecar_cpu + added
        ),
        format!("{mux} alone: {server_alone:.2}%"),
        &format!("Under {goal}%"),
        sidecar_cpu + added < goal,
    );
    print_row(
        6,
        &format!("Processes started in an idle minute, in {mux}"),
        per_minute(started, IDLE_SPAN),
        format!("{mux} alone: {}", per_minute(started_alone, IDLE_SPAN / 4)),
        "None",
        started == 0,
    );
}

fn per_minute(at_most: u32, span: Duration) -> String {
    let rate = (u64::from(at_most) * 60).div_ceil(span.as_secs());
    if rate == 0 { "0".into() } else { format!("at most {rate}") }
}

/// Returns the time from the start of `cause` until `muxhive watch` shows the stand-in as working, or with
/// `working` false as at rest.
fn time_until_light_changes(
    rig: &Rig,
    stand_in: &mut StandIn,
    working: bool,
    cause: impl FnOnce(&mut StandIn),
) -> Duration {
    let feed = rig.muxhive.watch();
    let mut floors = feed.floors(Duration::from_secs(60));
    let began = Instant::now();
    cause(stand_in);
    let has_new_state = |agent: &muxhive_protocol::Agent| {
        agent.name == stand_in.name
            && if working { agent.state == State::Working } else { agent.state.at_rest() }
    };
    assert!(floors.any(|floor| floor.agents.iter().any(has_new_state)), "the light never followed");
    began.elapsed()
}

fn measure_transitions(rig: &Rig, stand_ins: &mut [StandIn], place: &str, goal_ms: f64) {
    step("transitions");
    let mut sample = |number: usize, hooked: bool| {
        let (working, count) = (number.is_multiple_of(2), stand_ins.len());
        let cause = |stand_in: &mut StandIn| {
            if hooked { stand_in.set_working(working) } else { _ = stand_in.act(Action::Show { working }) }
        };
        if hooked {
            sleep_randomly(100, 200)
        } else {
            sleep_randomly(600, 1400)
        }
        time_until_light_changes(rig, &mut stand_ins[number / 2 % count], working, cause)
    };
    let unhooked: Times = (0..10).map(|number| sample(number, false)).collect();
    let hooked: Times = (0..10).map(|number| sample(number, true)).collect();
    let what = format!("A transition with no hook, in {place} of {}", rig.mux.kind);
    print_row(
        4,
        &what,
        &unhooked,
        format!("With its hook: {hooked}"),
        &format!("Under {goal_ms} ms"),
        unhooked.p99() < goal_ms,
    );
}

/// Returns the time from the start of `cause` until the stand-in has read a paste.
fn time_until_paste(stand_in: &mut StandIn, cause: impl FnOnce() + Send) -> Duration {
    stand_in.begin(Action::AwaitPaste);
    let began = Instant::now();
    scope(|scope| {
        scope.spawn(cause);
        stand_in.finish();
        began.elapsed()
    })
}

fn measure_pastes(rig: &Rig, stand_ins: &mut [StandIn]) {
    step("pastes");
    let (held, rest) = stand_ins.split_at_mut(7);
    let (busy, for_baseline) = rest.split_at_mut(7);
    let send_until_held = |name: &str, hold| {
        let message = rig.muxhive.send(name, "go on");
        until("the hold", || rig.muxhive.message(message.id).hold == Some(hold));
        sleep_randomly(50, 500);
        message.id
    };
    let await_receipt =
        |id| until("the receipt", || rig.muxhive.message(id).state == MessageState::Delivered);
    let released = held.iter_mut().map(|stand_in| {
        let target = Some(stand_in.name.clone());
        stand_ins::send_request(request::QueueHold { target: target.clone() }.into());
        let message = send_until_held(&stand_in.name, Hold::Held);
        (
            time_until_paste(stand_in, || stand_ins::send_request(request::QueueRelease { target }.into())),
            await_receipt(message),
        )
            .0
    });
    let released: Times = released.collect();
    let after_turn = busy.iter_mut().map(|stand_in| {
        stand_in.set_working(true);
        let message = send_until_held(&stand_in.name, Hold::Busy);
        stand_in.set_working(false);
        (time_until_paste(stand_in, || {}), await_receipt(message)).0
    });
    let after_turn: Times = after_turn.collect();
    let (mux, agents) = (rig.mux.kind, rig.muxhive.agents());
    let unguarded = for_baseline.iter_mut().map(|stand_in| {
        let pane = &agents.iter().find(|agent| agent.name == stand_in.name).unwrap().pane;
        let (command, flag) = if mux == MuxKind::Tmux { ("send-keys", "-t") } else { ("write-chars", "-p") };
        time_until_paste(stand_in, || drop(rig.mux.command(&[command, flag, pane, "x"])))
    });
    let baseline = format!("A key through {mux}'s CLI: {}", unguarded.collect::<Times>());
    for (cause, times, settling) in
        [("`queue release`", released, 0), ("a turn's end", after_turn, SETTLE_MS)]
    {
        let goal = if settling == 0 { String::new() } else { format!(", after {settling} ms of settling") };
        let met = times.p99() < (settling + 500) as f64;
        print_row(
            5,
            &format!("From {cause} to the paste, in {mux}"),
            times,
            &baseline,
            &format!("Under 500 ms{goal}"),
            met,
        );
    }
}

fn measure_bar_and_opening(rig: &Rig, stand_in: &mut StandIn) {
    step("the bar");
    let mux = rig.mux.kind;
    if mux == MuxKind::Zellij {
        write_file(".config/muxhive/config.toml", "notices.via = []\nfloor.corner = false");
        let layout = write_file("bar.kdl", include_str!("../../../layouts/bar.kdl"));
        rig.mux.command(&["new-tab", "--layout", layout.to_str().unwrap()]);
    }
    // The bar shows ✓ for an agent that is done, and ● for one that works.
    rig.person.sees("✓");
    let mut terminal = TerminalOutput::record(rig);
    let hooks = (0..100).map(|_| {
        rig.person.no_longer_sees("●");
        sleep_randomly(50, 150);
        let took = terminal.time_until("●", || stand_in.begin(Action::Hook(PROMPT.into())));
        stand_in.finish();
        sleep_randomly(20, 60);
        stand_in.hook(STOP);
        took
    });
    let hooks: Times = hooks.collect();
    let echoes: Times =
        ('α'..='κ').map(String::from).map(|key| time_key(rig, &mut terminal, &key, &key)).collect();
    let openings = time_openings(rig, &mut terminal);
    let rows = [
        (format!("From a hook to the bar, in {mux}"), hooks.p99(), hooks, 3.0, "at p99"),
        (
            format!(
                "Opening the floor, from the key to the first full frame, with {AGENTS} agents, in {mux}"
            ),
            openings.median(),
            openings,
            5.0,
            "at the median",
        ),
    ];
    for (what, judged, times, factor, which) in rows {
        let ratio = judged / echoes.median();
        let measured = format!("{times}: {ratio:.1}× {which}");
        let goal = format!("Under {factor}× the echo's median");
        print_row(3, &what, measured, format!("A key's echo: {echoes}"), &goal, ratio < factor);
    }
}

/// Returns the time from typing `key` until the person's terminal is sent `text`.
fn time_key(rig: &Rig, terminal: &mut TerminalOutput, key: &str, text: &str) -> Duration {
    sleep_randomly(50, 150);
    scope(|scope| terminal.time_until(text, || drop(scope.spawn(|| rig.person.types(key)))))
}

/// Times the floor's key until the first agent's name shows. The name is new each time, so an old frame cannot have it.
fn time_openings(rig: &Rig, terminal: &mut TerminalOutput) -> Times {
    step("the floor");
    let open = |number| {
        let name = format!("opening{number}");
        rig.muxhive.ok(&["name", &rig.muxhive.agents()[0].name, &name]);
        rig.person.press(&[if rig.mux.kind == MuxKind::Tmux { "C-b" } else { "C-o" }]);
        let took = time_key(rig, terminal, "F", &name);
        rig.person.press(&["q"]);
        rig.person.no_longer_sees(&name);
        took
    };
    (0..10).map(open).collect()
}
