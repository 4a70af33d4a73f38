//! An agent that is spawned on a host whose clock is hours off, and what the floor says while that is cut off.

use std::fs;
use std::time::Duration;

use muxhive_protocol::{Control, Message, State, Turns};

use super::{
    assert_refused, await_connected, await_mail, await_row, await_state, listed_host, listed_hosts, near_rig,
};
use crate::quota::{replace_file, restart_sidecar_with_a_movable_clock};
use crate::rig::{CLAUDE, Host, Latch, MuxKind, PROJECT, REST, Rig, git, step, until, within};

const FAR: &str = "web@gpu";
/// How long a silent link may look connected: 10 s, and 2 s for a busy machine. The benchmark has the time.
const STALE_LIMIT: Duration = Duration::from_secs(12);
const MINUTE_MS: u64 = 60_000;
const CLOCK_AHEAD_MS: u64 = 300 * MINUTE_MS;

pub fn go_stale_and_come_back() {
    let rig = near_rig(MuxKind::Tmux);
    // It is the near clock that is set, since a hook's binary is static, and would keep the real one.
    restart_sidecar_with_a_movable_clock(&rig);
    replace_file("clock-offset", &(CLOCK_AHEAD_MS / 1000).to_string());
    let gpu = Host::start("gpu").with_tmux();
    git(&gpu.home.join("project"), "init --quiet");
    git(&gpu.home.join("project"), "commit --quiet --allow-empty -m first");
    rig.muxhive.ok(&["host", "add", "gpu"]);

    step("spawn --host starts the agent there");
    rig.muxhive.ok(&["spawn", "web", "--host", "gpu", "--cwd", PROJECT]);
    await_state(&rig, FAR, REST);
    assert_eq!((gpu.muxhive.agents().len(), rig.muxhive.agents().len()), (1, 1));

    check_reading(&rig, &gpu);
    check_outage(&rig, &gpu);
    rig.kill_sidecar();
    await_connected(&rig, "gpu");
    check_trust(&rig, &gpu);
}

fn check_reading(rig: &Rig, gpu: &Host) {
    step("send --reply, wait, history and diff, with times by the near clock");
    let message: Message = rig.muxhive.json(&["send", FAR, "DO[say far-answer]", "--reply", "--wait", "50"]);
    assert_eq!(message.reply.as_deref(), Some("far-answer"));
    rig.muxhive.ok(&["wait", FAR, "--timeout", "50"]);
    assert_eq!(rig.muxhive.run(&["wait", FAR, "--for", "working", "--timeout", "1"], b"").code, Some(3));
    let turns = rig.muxhive.json::<Turns>(&["history", FAR, "--since", "10m"]).turns;
    assert_eq!(turns.iter().map(|turn| &*turn.agent).collect::<Vec<_>>(), [FAR]);
    let (now, row) = (muxhive_os::now() + CLOCK_AHEAD_MS, await_state(rig, FAR, REST));
    for time in [turns[0].ended_ms, message.queued_at, row.turn_ended_ms.unwrap(), now - row.state_ms] {
        assert!(now.abs_diff(time) < 5 * MINUTE_MS, "{time} is not near {now}");
    }
    fs::write(gpu.home.join("project/notes.txt"), "only-on-the-host\n").unwrap();
    assert!(rig.muxhive.ok(&["diff", FAR]).contains("+only-on-the-host"));
}

fn check_outage(rig: &Rig, gpu: &Host) {
    step("a silent link makes the rows stale");
    let thought = Latch::new();
    rig.muxhive.ok(&["gate", FAR, "Bash(mark gated*)"]);
    rig.muxhive
        .send(FAR, &format!("{} DO[run mark gated] DO[run mark free] DO[say alone]", thought.thinking()));
    rig.muxhive.ok(&["wait", FAR, "--for", "working", "--timeout", "50"]);
    gpu.relay.set_silent(true);
    let stale = within(STALE_LIMIT, "the row to be stale", || {
        rig.muxhive.agents().into_iter().find(|agent| agent.state == State::Unknown)
    });
    assert!(stale.evidence.detail.contains("gpu"), "{:?}", stale.evidence);
    let host = listed_host(rig, "gpu");
    assert!(host["state"] != "connected" && host["reason"].is_string(), "{host}");

    step("a control and a send are refused, mail waits, and nobody is told that the agent rests");
    assert_refused(&rig.muxhive, &["pause", FAR], &["gpu"]);
    assert_refused(&rig.muxhive, &["send", FAR, "refused-text"], &["gpu"]);
    let to_all = rig.muxhive.run(&["halt", "--all"], b"");
    assert!(to_all.to_string().contains("gpu"), "{to_all}");
    rig.muxhive.ok(&["mail", "send", FAR, "stored-and-forwarded"]);
    assert_eq!(rig.muxhive.run(&["wait", FAR, "--timeout", "1"], b"").code, Some(3));

    step("the far agent goes on, and stays restrained");
    thought.open();
    gpu.muxhive.ok(&["wait", "web", "--timeout", "50"]);
    assert_eq!((gpu.run_count("gated"), gpu.run_count("free")), (0, 1));

    step("the link comes back by itself, with what was missed and without what was refused");
    gpu.relay.set_silent(false);
    await_connected(rig, "gpu");
    await_mail(&gpu.muxhive, "web", "stored-and-forwarded");
    until("the mail to be read", || rig.model.has_seen("> stored-and-forwarded"));
    assert_eq!(await_state(rig, FAR, REST).control, Control::default());
    assert!(gpu.muxhive.messages().iter().all(|message| message.text != "refused-text"));

    step("so it does after the far sidecar has died");
    let far_sidecar = gpu.muxhive.sidecar_pid();
    crate::rig::signal(far_sidecar, nix::sys::signal::Signal::SIGKILL);
    until("a control to work again", || rig.muxhive.run(&["pause", FAR], b"").code == Some(0));
    await_row(rig, FAR, "paused", |agent| agent.control == Control::Paused);
    rig.muxhive.ok(&["resume", FAR]);
}

fn check_trust(rig: &Rig, gpu: &Host) {
    step("a near agent can neither add a host nor act as the far operator, and a far one gets no bridge");
    let allow = |file: &str| {
        crate::rig::edit_json(file, |settings| {
            settings["permissions"]["allow"].as_array_mut().unwrap().push("Bash(muxhive *)".into());
        });
    };
    allow(".claude/settings.json");
    allow("hosts/gpu/.claude/settings.json");
    let near = rig.start(&CLAUDE, "api");
    let turn = near.prompt(&format!(
        "DO[run muxhive host add other -- touch added] DO[run muxhive host remove gpu] DO[run muxhive pause {FAR}] \
         DO[run muxhive send {FAR} from-an-agent] DO[run muxhive spawn more --host gpu]"
    ));
    rig.model.receives(&turn.prompt, 5);
    assert_eq!(listed_hosts(rig).iter().map(|host| &host["name"]).collect::<Vec<_>>(), ["gpu"]);
    let far_agents = gpu.muxhive.agents();
    assert_eq!(far_agents.iter().map(|agent| agent.control).collect::<Vec<_>>(), [Control::default()]);
    assert!(gpu.muxhive.messages().iter().all(|message| !message.text.contains("from-an-agent")));
    rig.muxhive.ok(&[
        "spawn",
        "second",
        "--host",
        "gpu",
        "--cwd",
        PROJECT,
        "--prompt",
        "DO[run muxhive bridge]",
    ]);
    let refusal = rig.model.receives("DO[run muxhive bridge]", 1).raw;
    assert!(refusal.contains("only the operator"), "the far agent was not refused");
}
