//! Notices of a far agent, and the window that a jump opens for it.

use std::fs;
use std::path::Path;

use muxhive_protocol::State;
use nix::sys::signal::Signal;

use super::{await_state, near_rig};
use crate::rig::{HOME, Host, MuxKind, pid_by_last_args, signal, step, until, write_file};

const FAR: &str = "job@gpu";

pub fn tells_once_and_follows_the_person(mux: MuxKind) {
    write_file(
        ".config/muxhive/config.toml",
        "[notices]\nvia = []\ncommand = 'echo $MUXHIVE_EVENT $MUXHIVE_AGENT >>~/notices'",
    );
    let rig = near_rig(mux);
    let gpu = Host::start("gpu").with_tmux();
    let pane = gpu.launch("job", "echo far-screen; cat");
    let report = |state: State| {
        gpu.muxhive.ok(&["report", state.word(), "--target", &pane]);
        await_state(&rig, FAR, &[state]);
    };
    let assert_notices = |states: &[&str]| {
        let notices = || fs::read_to_string(Path::new(HOME).join("notices")).unwrap_or_default();
        until("the notices", || notices().lines().count() >= states.len());
        assert_eq!(notices(), states.iter().map(|state| format!("{state} {FAR}\n")).collect::<String>());
    };
    let far_clients = || gpu.tmux(&["list-clients", "-F", "#{pane_id}"]).trim().to_owned();
    gpu.muxhive.ok(&["name", &pane, "job"]);
    rig.muxhive.ok(&["host", "add", "gpu"]);
    report(State::Working);

    step("a need is told once, and not again when the link comes back");
    report(State::NeedsYou);
    assert_notices(&["needs_you"]);
    signal(pid_by_last_args(&["gpu", "muxhive", "bridge"]).unwrap(), Signal::SIGKILL);
    until("another login", || gpu.logins() > 1);
    await_state(&rig, FAR, &[State::NeedsYou]);

    step("the floor previews the far pane, and its Enter goes there");
    rig.shortcut_once_bound(&rig.person, "F");
    rig.person.sees("job@gpu · needs you");
    rig.person.press(&["Tab"]);
    rig.person.sees("far-screen");
    rig.person.press(&["Enter"]);
    until("a client in the far pane", || far_clients() == pane);
    rig.person.no_longer_sees("job@gpu · needs you");
    rig.person.sees("far-screen");

    step("a turn that the person watches is read, and one in the window that they have left is told");
    report(State::Working);
    report(State::Done);
    await_state(&rig, FAR, &[State::Idle]);
    rig.shell().visit();
    report(State::Working);
    report(State::Done);
    assert_notices(&["needs_you", "done"]);

    step("a jump back brings the agent's pane to the front");
    gpu.tmux(&["split-window", "-t", &pane]);
    assert_ne!(far_clients(), pane);
    rig.muxhive.ok(&["jump", FAR]);
    until("the client to be back in the far pane", || far_clients() == pane);

    step("a window that has lost its connection says so, and a jump connects it again");
    signal(pid_by_last_args(&["gpu", "muxhive", "attach", "job"]).unwrap(), Signal::SIGTERM);
    rig.person.sees("Press Enter to close this.");
    until("the client to leave", || far_clients().is_empty());
    until("a jump to connect the window", || {
        rig.muxhive.ok(&["jump", FAR]);
        far_clients() == pane
    });
    rig.person.no_longer_sees("Press Enter to close this.");
}
