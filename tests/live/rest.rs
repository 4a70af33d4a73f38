//! The state in which every agent rests, and the sidecar waits to be told instead of polling.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use muxhive_floor::LOST_AFTER_MS;
use muxhive_protocol::{Agent, MessageState, State};
use nix::sys::signal::Signal;

use crate::benchmark::meters::{self, ProcessCounter};
use crate::benchmark::stand_in::{self, Action};
use crate::benchmark::stand_ins::{self, StandIn};
use crate::rig::{Journey, MuxKind, PROJECT, Rig, each_mux, signal, step, until};

/// How long a change may take to show. It is half the time after which a poll would find it anyway.
const SOONER_THAN_THE_NET: Duration = Duration::from_secs(30);

pub fn journeys() -> Vec<Journey> {
    each_mux(
        "MUX::rest_starts_no_process_and_hides_no_change",
        &[],
        rest_starts_no_process_and_hides_no_change,
    )
}

/// Waits until the sidecar rests. Asking it would make it poll, but only then does it hold a pidfd of this process.
fn await_rest(sidecar: u32, agent: u32) {
    let watches_agent = || {
        let mut files = fs::read_dir(format!("/proc/{sidecar}/fdinfo")).unwrap().flatten();
        files.any(|file| {
            fs::read_to_string(file.path()).is_ok_and(|it| it.contains(&format!("Pid:\t{agent}\n")))
        })
    };
    until("the sidecar to rest", watches_agent);
}

/// Makes a change, and waits until `muxhive watch`, which causes no poll, has an agent that passes the test.
#[track_caller]
fn assert_shows(rig: &Rig, change: impl FnOnce(), test: impl Fn(&Agent) -> bool) {
    let feed = rig.muxhive.watch();
    let mut floors = feed.floors(SOONER_THAN_THE_NET);
    assert!(!floors.next().unwrap().agents.iter().any(&test), "it was so before the change");
    change();
    assert!(floors.any(|floor| floor.agents.iter().any(&test)), "the change went unnoticed");
}

fn rest_starts_no_process_and_hides_no_change(mux: MuxKind) {
    let rig = stand_ins::start_rig(mux);
    // A script moves the client of zellij that last pressed a key.
    rig.person.press(&["Enter"]);
    let mut agents = Vec::new();
    stand_ins::grow(&rig, &mut agents, 2);
    let shell = rig.shell();
    shell.visit();
    rig.up();
    stand_ins::warm_up(&rig, &mut agents);
    let first = rig.muxhive.agents().into_iter().find(|agent| agent.name == "a0").unwrap();
    let sidecar = rig.muxhive.sidecar_pid() as u32;
    let rest = || await_rest(sidecar, first.pid);

    step("no process is started, and neither the bar nor a light expires");
    rest();
    let processes = ProcessCounter::start([sidecar, meters::server_pid(&rig)]);
    // The sleep is the span that is measured. The bar and the lights are valid for less than twice this long.
    sleep(Duration::from_millis(LOST_AFTER_MS * 5 / 2));
    assert_eq!(processes.at_most(), 0);
    let screen = rig.person.screen();
    assert!(screen.contains('✓') && !screen.contains("sidecar lost"), "{screen}");

    step("a script moves the person to a finished agent");
    let focus = match mux {
        MuxKind::Tmux => ["select-window", "-t", &first.pane].to_vec(),
        _ => ["focus-pane-id", &first.pane].to_vec(),
    };
    assert_shows(&rig, || drop(rig.mux.command(&focus)), |it| it.id == first.id && it.state == State::Idle);

    step("a turn with no hook");
    rest();
    for (working, state) in [(true, State::Working), (false, State::Done)] {
        let show = || _ = agents[1].act(Action::Show { working });
        assert_shows(&rig, show, |it| it.name == "a1" && it.state == state);
    }

    step("an agent starts in an old shell, with nobody typing");
    let trigger = format!("{PROJECT}/trigger");
    let claude = stand_in::folder().join("claude");
    shell.visit();
    shell.run(&format!(
        "mkdir old; cd old; mkfifo {trigger}; read <{trigger}; sh -c '{} old; exec sleep 600' 2>/dev/null",
        claude.display()
    ));
    rest();
    assert_shows(&rig, || fs::write(&trigger, "\n").unwrap(), |it| it.name == "old" && it.state.at_rest());

    step("it dies, and nothing is printed");
    StandIn::connect("old".into());
    let old = rig.muxhive.agents().into_iter().find(|agent| agent.name == "old").unwrap();
    await_rest(sidecar, old.pid);
    assert_shows(
        &rig,
        || signal(old.pid as i32, Signal::SIGKILL),
        |it| it.id == old.id && it.state == State::Gone,
    );

    step("an agent starts in a new pane");
    rest();
    assert_shows(&rig, || stand_ins::grow(&rig, &mut agents, 3), |it| it.name == "a2" && it.state.at_rest());

    step("a message arrives, and the floor opens");
    rest();
    let message = rig.muxhive.send("a0", "go on");
    until("the receipt", || rig.muxhive.message(message.id).state == MessageState::Delivered);
    rig.shortcut(&rig.person, "F");
    rig.person.sees("q close");
}
