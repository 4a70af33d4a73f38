//! How much memory ten Claude Codes hold awake and asleep, and that each wakes with its conversation.

use std::time::Duration;

use muxhive_os::{self as os, ending};

use super::meters::{Times, print_row, resident_megabytes};
use crate::rig::{CLAUDE, MuxKind, Rig, poll_slowly, step};
use crate::sleep::{assert_remembers, put_to_sleep};

const AGENTS: usize = 10;

/// Returns the megabytes of all processes in the agents' panes, shells included: with shared pages divided among
/// those who share them, and with each page counted for every process.
fn megabytes(rig: &Rig) -> (f64, f64) {
    let root =
        |pane: &str| rig.mux.command(&["display", "-p", "-t", pane, "#{pane_pid}"]).trim().parse().ok();
    let agents = rig.muxhive.agents();
    let roots =
        Vec::from_iter(agents.iter().map(|agent| os::process(root(&agent.pane).unwrap()).unwrap().key));
    assert_eq!(roots.len(), AGENTS);
    let processes = ending::with_descendants(&roots, |_| false);
    let measure = |pid| Some((os::memory(pid)? as f64 / 1e6, resident_megabytes(pid)));
    let each = processes.iter().filter_map(|process| measure(process.pid));
    each.fold((0.0, 0.0), |sum, one| (sum.0 + one.0, sum.1 + one.1))
}

pub fn measure_memory() {
    poll_slowly();
    let rig = Rig::with_hooks(&CLAUDE, MuxKind::Tmux);
    let names = Vec::from_iter((0..AGENTS).map(|number| format!("a{number}")));
    for name in &names {
        step(&format!("starting {name}"));
        let agent = rig.start(&CLAUDE, name);
        agent.prompt(&format!("DO[say keepsake{name}]"));
        agent.status_when("its answer", |status| status.answer.is_some());
    }
    rig.shell().visit();
    let awake = megabytes(&rig);
    step("putting them to sleep");
    names.iter().for_each(|name| drop(put_to_sleep(&rig, name)));
    let asleep = megabytes(&rig);
    for (how, awake, asleep) in [("PSS", awake.0, asleep.0), ("RSS", awake.1, asleep.1)] {
        print_row(
            11,
            &format!("Memory of ten sleeping Claude Codes' panes, as {how}"),
            format!("{asleep:.0} MB, or 1/{:.0}", awake / asleep),
            format!("Awake: {awake:.0} MB"),
            "Under 1/20",
            asleep * 20.0 < awake,
        );
    }
    step("waking each by a message");
    let wake = |name: &String| {
        let sent_at = os::now();
        assert_remembers(&rig, name, &format!("morning{name}"), &format!("keepsake{name}"));
        let received_at = rig.model.receives(&format!("morning{name}"), 0).t;
        Duration::from_secs_f64(received_at - sent_at as f64 / 1000.0)
    };
    eprintln!("from a message to the model, through a sleep: {}", Times::from_iter(names.iter().map(wake)));
}
