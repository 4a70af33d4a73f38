//! The main job across two machines, with Claude Code on both.

use muxhive_protocol::{Approvals, Control, Hold, Message, MessageState, Panes, State};

use super::{NEAR, await_mail, await_row, await_state, listed_host, near_rig};
use crate::rig::{
    Agent, CLAUDE, Host, Latch, MuxKind, REST, Rig, run_count, step, until, until_some, write_file,
};

/// The far agent. The near one is called `api` too, and in tmux has the same pane id.
const FAR: &str = "api@gpu";

pub fn share_one_floor(mux: MuxKind) {
    let rig = near_rig(mux);
    let gpu = Host::start("gpu").with_tmux();
    let far_pane = gpu.launch("api", CLAUDE.command);
    let near = rig.start(&CLAUDE, "api");

    step("the host is added through its banner and its rc file, and its agent is a row");
    rig.muxhive.ok(&["host", "add", "gpu"]);
    assert_eq!(listed_host(&rig, "gpu")["state"], "connected");
    let row = await_state(&rig, FAR, REST);
    assert_eq!((row.host.as_deref(), &*row.harness), (Some("gpu"), CLAUDE.id));
    assert_eq!(await_state(&rig, "api", REST).host, None);

    check_send_approve_and_pause(&rig, &gpu);
    check_mail(&rig, &gpu, &near);
    check_jump(&rig, &gpu, &far_pane, &near);
}

fn check_send_approve_and_pause(rig: &Rig, gpu: &Host) {
    step("a message has its receipt, and the light follows the turn");
    let thought = Latch::new();
    let text =
        format!("DO[run touch approved] {} DO[run mark resumed] DO[say far-answer]", thought.thinking());
    let message: Message = rig.muxhive.json(&["send", FAR, &text, "--wait", "50"]);
    assert_eq!((message.state, &*message.to), (MessageState::Delivered, FAR));
    await_state(rig, FAR, &[State::NeedsYou]);
    rig.person.sees(FAR);

    step("its permission request is answered from here");
    let approval =
        until_some("the request", || rig.muxhive.json::<Approvals>(&["approvals"]).approvals.pop());
    assert_eq!((&*approval.agent, &*approval.summary), (FAR, "touch approved"));
    let file = gpu.home.join("project/api/approved");
    assert!(!file.exists());
    rig.muxhive.ok(&["approve", &approval.id.to_string()]);
    until("the command to run on the host", || file.exists());
    await_state(rig, FAR, &[State::Working]);

    step("a pause holds its next tool and its queue, and leaves the near agent of that name alone");
    rig.muxhive.ok(&["pause", FAR]);
    thought.open();
    await_row(rig, FAR, "paused", |agent| agent.control == Control::Paused);
    let held = rig.muxhive.send(FAR, "never-typed");
    await_row(rig, FAR, "held as paused", |agent| agent.hold == Some(Hold::Paused));
    assert_eq!(await_state(rig, "api", REST).control, Control::default());
    assert_eq!(gpu.run_count("resumed"), 0);
    rig.muxhive.ok(&["queue", "cancel", &held.id.to_string()]);
    rig.muxhive.ok(&["resume", FAR]);
    await_row(rig, FAR, "answered", |agent| agent.answer.as_deref() == Some("far-answer"));
    assert_eq!((gpu.run_count("resumed"), run_count("resumed")), (1, 0));
    assert_eq!(rig.model.prompts_with("far-answer").len(), 1);
    assert!(!rig.model.has_seen("never-typed"));
}

fn check_mail(rig: &Rig, gpu: &Host, near: &Agent) {
    step("the near agent mails the far one, which is nudged and reads it quoted");
    rig.muxhive.ok(&["join", "api"]);
    gpu.muxhive.ok(&["join", "api"]);
    near.prompt(&format!("DO[run muxhive mail send {FAR} outward]"));
    let outward = await_mail(&gpu.muxhive, "api", "outward");
    assert_eq!((outward.from, outward.hops), (format!("api@{NEAR}"), 1));
    until("the far model to read it", || rig.model.has_seen("> outward"));

    step("the far agent replies");
    rig.muxhive.send(FAR, &format!("DO[run muxhive mail reply {} homeward]", outward.id));
    let reply = await_mail(&rig.muxhive, "api", "homeward");
    assert_eq!((&*reply.from, reply.hops), (FAR, 2));
    until("the near model to read it", || rig.model.has_seen("> homeward"));
}

fn check_jump(rig: &Rig, gpu: &Host, far_pane: &str, near: &Agent) {
    step("a jump opens a window that is attached to the far pane, and takes the person's keys");
    await_state(rig, FAR, REST);
    rig.muxhive.ok(&["jump", FAR]);
    until("a client in the far pane", || far_clients(gpu) == [far_pane]);
    rig.person.sees("far-answer");
    let window = rig.mux.focused();
    assert_ne!(window.as_ref(), Some(&near.id));
    rig.person.types("typed-from-here");
    until("the keys to reach the far pane", || gpu.screen(far_pane).contains("typed-from-here"));

    step("a second jump uses that window again, which is no agent of its own");
    near.visit();
    rig.muxhive.ok(&["jump", FAR]);
    until("the person to be back in that window", || rig.mux.focused() == window);
    rig.person.sees("typed-from-here");
    assert_eq!(far_clients(gpu), [far_pane]);
    let mut names: Vec<_> = rig.muxhive.agents().into_iter().map(|agent| agent.name).collect();
    names.sort();
    assert_eq!(names, ["api", FAR]);
}

pub fn jump_into_a_far_zellij() {
    let (rig, gpu) = (near_rig(MuxKind::Tmux), Host::start("gpu"));
    write_file("hosts/gpu/.config/zellij/config.kdl", "show_startup_tips false\nshow_release_notes false\n");
    let tab =
        |name| format!("tab {{ pane command=\"sh\" {{ args \"-c\" \"echo {name}-pane; cat >{name}\"; }}; }}");
    write_file("hosts/gpu/project/tabs.kdl", &format!("layout {{\n{}\n{}\n}}", tab("first"), tab("second")));
    // zellij lays a session out only for a client, whose terminal is this tmux.
    gpu.tmux(&["new-session", "-d", "-x", "120", "-y", "40", "zellij -s far -n ./tabs.kdl"]);
    until("the far panes", || gpu.home.join("project/second").exists());
    let far_screen = || gpu.screen("%0");
    until("the far person to be in the first tab", || far_screen().contains("first-pane"));
    let in_session = gpu.muxhive.with_variable("ZELLIJ", "0").with_variable("ZELLIJ_SESSION_NAME", "far");
    let in_session = in_session.with_variable("ZELLIJ_PANE_ID", "0");
    let panes: Panes = in_session.json(&["pane", "tree"]);
    let second = &panes.panes.iter().find(|pane| !pane.focused).unwrap().pane;
    in_session.ok(&["report", "needs_you", "--target", second]);
    in_session.ok(&["name", second, "job"]);
    rig.muxhive.ok(&["host", "add", "gpu"]);
    await_state(&rig, "job@gpu", &[State::NeedsYou]);

    step("`next` attaches to the far session, in the tab and the pane that need the person");
    rig.muxhive.ok(&["next"]);
    rig.person.sees("second-pane");
    rig.person.types("typed-from-here");
    rig.person.press(&["Enter"]);
    until("the keys to reach the far pane", || {
        std::fs::read(gpu.home.join("project/second")).unwrap() == b"typed-from-here\n"
    });
    assert!(far_screen().contains("first-pane"), "the far person has been moved");
}

/// Returns the pane that each of the far tmux's clients is in, leaving out a sidecar's own client.
fn far_clients(host: &Host) -> Vec<String> {
    let panes = host.tmux(&["list-clients", "-F", "#{?client_control_mode,,#{pane_id}}"]);
    panes.split_whitespace().map(str::to_owned).collect()
}
