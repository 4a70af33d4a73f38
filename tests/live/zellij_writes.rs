//! Reading and writing zellij's panes: with the plugin, without it, and when zellij is busy or hangs.

use std::fs;

use muxhive_protocol::{Hold, State};
use nix::sys::signal::Signal;

use crate::rig::{
    CLAUDE, Journey, MuxKind, PLUGIN_QUESTION, PROJECT, REST, Rig, Tier, signal, stays, step, until,
    until_some,
};
use crate::zellij::server_pid;

pub fn journeys() -> Vec<Journey> {
    vec![
        Journey::new(
            "zellij::write_scrolls_nobody_and_lands_once_with_two_clients",
            Tier::Quick,
            write_lands_once_with_two_clients,
        ),
        Journey::new("zellij::status_and_send_work_without_the_plugin", Tier::Full, works_without_the_plugin),
        Journey::new(
            "zellij::exited_command_pane_is_not_run_again",
            Tier::Full,
            exited_command_is_not_run_again,
        ),
        Journey::new(
            "zellij::hang_and_thirty_printing_panes_are_survived",
            Tier::Full,
            survives_a_hang_and_busy_panes,
        ),
    ]
}

fn write_lands_once_with_two_clients() {
    let rig = Rig::with_hooks(&CLAUDE, MuxKind::Zellij);
    let agent = rig.start(&CLAUDE, "api");

    step("the person reads far back in another pane");
    let shell = rig.shell();
    shell.run("seq -f line%g. 300");
    shell.shows("line300.");
    shell.press(&["C-s", "PageUp", "PageUp"]);
    shell.no_longer_shows("line300.");
    agent.deliver("while scrolledback");
    assert!(!rig.person.screen().contains("line300."), "the write scrolled the person's pane");

    step("a second client");
    let second = rig.second_person(None);
    // A client that has only just attached may drop a key.
    until("it to be in the agent's tab", || {
        second.press(&["M-Right"]);
        let pressed = std::time::Instant::now();
        let is_there = || second.screen().contains("scrolledback");
        until("the key to act", || is_there() || pressed.elapsed().as_secs() >= 5);
        is_there()
    });
    let with_two_clients = agent.deliver("with twoclients");
    assert!(!rig.person.screen().contains("line300."), "the write scrolled the person's pane");

    step("the second client's keys hold a message");
    agent.settles();
    second.press(&["End"]);
    let message = agent.send("after the secondperson");
    until("the hold", || {
        second.press(&["End"]);
        rig.muxhive.message(message.id).hold == Some(Hold::Person)
    });
    agent.receives(&message);

    step("the second client leaves, and its instance of the plugin stays behind");
    second.close_terminal();
    let after_detach = agent.deliver("after itdetached");
    assert!(!rig.person.screen().contains("line300."), "the write scrolled the person's pane");
    shell.press(&["C-c"]);
    agent.settles();
    [with_two_clients, after_detach].iter().for_each(|message| agent.receives(message));

    step("scroll mode in the agent's own pane holds");
    // zellij leaves scroll mode when a pane closes, as the bar in the corner is about to.
    agent.visit();
    stays("it is at rest", || agent.await_state(crate::rig::REST).queued == 0);
    ["api is done", "1 done"].iter().for_each(|bar| _ = rig.person.no_longer_sees(bar));
    agent.press(&["C-s"]);
    rig.person.sees("Scroll");
    let message = agent.send("while theyscroll");
    agent.assert_stays_held(&message, Hold::Person);
    agent.press(&["C-c"]);
    agent.receives(&message);
}

fn works_without_the_plugin() {
    let rig = Rig::new(MuxKind::Zellij);
    rig.muxhive.ok(&["setup", "claude", "--yes"]);
    rig.muxhive.sidecar_pid(); // Starts a sidecar.

    step("a session that only a hook introduced");
    let agent = rig.start(&CLAUDE, "api");
    agent.deliver("with noplugin");

    step("keys that change the screen hold a message, though the box is empty again");
    agent.settles();
    let flicker = || agent.press(&["x", "BSpace"]);
    agent.types("x");
    let message = agent.send("after theirkeys");
    agent.press(&["BSpace"]);
    until("the hold", || {
        flicker();
        rig.muxhive.message(message.id).hold == Some(Hold::Person)
    });
    agent.receives(&message);

    // The question is zellij's, whether to allow muxhive's plugin.
    step("with the question unanswered");
    rig.shell().visit();
    rig.muxhive.ok(&["up"]);
    rig.person.sees(PLUGIN_QUESTION);
    agent.deliver("while itasks");

    step("with nobody attached");
    rig.detach();
    agent.deliver("while detachedtoo");
}

fn exited_command_is_not_run_again() {
    let rig = Rig::with_hooks(&CLAUDE, MuxKind::Zellij);
    let runs = format!("{PROJECT}/runs");
    let script = format!("echo run >>{runs}; . ~/.bashrc; exec env -u ZELLIJ_PANE_ID claude");

    step("an agent that is its pane's command, and whose environment does not name the pane");
    rig.mux.command(&["new-tab", "--cwd", PROJECT, "--", "bash", "-c", &script]);
    let agent =
        until_some("the agent", || rig.muxhive.agents().pop().filter(|agent| REST.contains(&agent.state)));
    rig.person.types("draft");
    rig.person.sees("draft");
    rig.muxhive.send(&agent.name, "never written");

    step("the agent dies with a message queued");
    signal(agent.pid.try_into().unwrap(), Signal::SIGKILL);
    until("the agent to go", || rig.muxhive.agents().iter().all(|agent| agent.state == State::Gone));
    rig.muxhive.run(&["send", &agent.pane, "nor this"], b"");
    stays("the command ran once", || fs::read_to_string(&runs).unwrap() == "run\n");
}

fn survives_a_hang_and_busy_panes() {
    let rig = Rig::with_hooks(&CLAUDE, MuxKind::Zellij);
    let agent = rig.start(&CLAUDE, "api");
    let server = server_pid(&rig);

    step("zellij hangs");
    signal(server, Signal::SIGSTOP);
    agent.status_when("the floor to say so", |agent| !agent.degraded.is_empty());
    let message = agent.send("after thehang");
    stays("the sidecar answers", || rig.muxhive.message(message.id).hold.is_some());
    signal(server, Signal::SIGCONT);
    agent.receives(&message);

    step("thirty panes print without pause");
    let pane = "pane command=\"bash\" { args \"-c\" \"while :; do echo $RANDOM; read -t 0.02; done\"; }; ";
    let layout = format!("layout {{ {}}}", pane.repeat(6));
    for _ in 0..5 {
        rig.mux.command(&["new-tab", "--layout-string", &layout]);
    }
    agent.deliver("among thirtypanes");
    agent.visit();
    let turn = agent.prompt("DO[run touch x]");
    agent.time_state(&[State::NeedsYou], "permission, with 30 panes printing", turn.at);
    let refused = agent.answer(CLAUDE.permission.refuse);
    agent.time_state(REST, "No, with 30 panes printing", refused);
}
