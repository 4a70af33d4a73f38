//! The writer under load: all four CLIs at once, several senders, and a person who types or a sidecar that is
//! killed.

mod audit;
mod typist;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{scope, sleep};
use std::time::Duration;

use fastrand::Rng;
use muxhive_protocol::{Floor, Message};
use nix::sys::signal::Signal;

use crate::rig::MuxKind::{Tmux, Zellij};
use crate::rig::{Agent, HOME, Journey, MuxKind, REST, Rig, Tier};
use crate::rig::{signal, step, until, until_some};
use crate::store::assert_store_integrity;
use audit::Audit;

const SENDERS: usize = 5;

/// How many waiting messages make the senders to an agent pause.
const BACKLOG: u32 = 4;

/// The longest that a sidecar runs before it is killed.
const MAX_SIDECAR_LIFETIME_MS: u64 = 5000;

pub fn journeys() -> Vec<Journey> {
    let mut journeys =
        vec![Journey::new("tmux::wrapped_agents_never_mix_a_message_with_keys", Tier::Full, || {
            let wrapped = true;
            deliver_while_typing(Tmux, wrapped, 30)
        })];
    for (mux, wrapped) in [(Tmux, false), (Tmux, true), (Zellij, false), (Zellij, true)] {
        let name = |kind| format!("stress::{kind}::{mux}::{}", if wrapped { "wrapped" } else { "bare" });
        journeys.push(Journey::new(name("typing"), Tier::OnlyByName, move || {
            deliver_while_typing(mux, wrapped, 250)
        }));
        journeys.push(Journey::new(name("kills"), Tier::OnlyByName, move || {
            deliver_while_killing(mux, wrapped, 50)
        }));
    }
    journeys
}

/// Starts one agent of each of the four harnesses, under `muxhive run` if `wrapped`.
fn start_agents(rig: &Rig, wrapped: bool) -> Vec<Agent<'_>> {
    rig.muxhive.ok(&["setup", "claude", "codex", "gemini", "opencode", "--yes"]);
    rig.up();
    let start = |harness: &'static crate::rig::Harness| {
        let wrapper = if wrapped { "muxhive run -- " } else { "" };
        let agent = rig.launch_by(&format!("{wrapper}{}", harness.id), harness, harness.id);
        agent.ready();
        agent.await_state(REST);
        agent
    };
    crate::rig::main_harnesses().map(start).into()
}

fn deliver_while_typing(mux: MuxKind, wrapped: bool, message_count: usize) {
    let rig = Rig::new(mux);
    let agents = start_agents(&rig, wrapped);
    step("messages and keys");
    let should_stop = AtomicBool::new(false);
    let (sent, lines) = scope(|scope| {
        let person = scope.spawn(|| typist::type_until(&agents, &should_stop));
        let _stop = StopOnDrop(&should_stop);
        let sent = send_while(&agents, |count| count < message_count / SENDERS && !person.is_finished());
        should_stop.store(true, Relaxed);
        (sent, person.join().unwrap())
    });
    assert_eq!(sent.len(), message_count, "a send failed");
    drain(&rig, &agents);
    let audit = Audit::new(&rig, &sent);
    audit.assert_collisions_are_reported(&lines, wrapped);
    audit.assert_none_doubled_or_reordered();
    typist::assert_no_key_is_lost(&audit, &lines);
}

fn deliver_while_killing(mux: MuxKind, wrapped: bool, kills: usize) {
    let rig = Rig::new(mux);
    let agents = start_agents(&rig, wrapped);
    rig.shell().visit();
    step("messages and kills");
    let sent = scope(|scope| {
        let killer = scope.spawn(|| {
            let mut rng = Rng::with_seed(mux as u64 * 2 + u64::from(wrapped));
            for _ in 0..kills {
                let sidecar = until_some("a sidecar", || {
                    let pong = serde_json::from_str(&rig.muxhive.run(&["ping", "--json"], b"").stdout);
                    pong.ok().and_then(|pong: serde_json::Value| pong["pid"].as_i64())
                });
                // The kill must come at a random moment, whatever the sidecar is doing.
                sleep(Duration::from_millis(rng.u64(..MAX_SIDECAR_LIFETIME_MS)));
                signal(sidecar as i32, Signal::SIGKILL);
            }
        });
        send_while(&agents, |_| !killer.is_finished())
    });
    drain(&rig, &agents);
    eprintln!("result: {kills} kills");
    Audit::new(&rig, &sent).assert_none_doubled_or_reordered();
    assert_store_integrity();
}

/// Ends the person's typing also when a sender fails.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

/// Sends from several threads, and returns the acknowledged messages. Each thread goes on while
/// `should_continue` is true of the number of sends that it has made.
fn send_while(agents: &[Agent], should_continue: impl Fn(usize) -> bool + Sync) -> Vec<Message> {
    let muxhive = &agents[0].rig.muxhive;
    let has_room = |agent: &Agent| {
        let floor = serde_json::from_str(&muxhive.run(&["status", "--json"], b"").stdout);
        floor.is_ok_and(|Floor { agents, .. }| {
            agents.iter().any(|entry| entry.pane == agent.id && entry.queued < BACKLOG)
        })
    };
    let send = |sender: usize| {
        let mut sent = Vec::new();
        for count in (0..).take_while(|count| should_continue(*count)) {
            let agent = &agents[(sender + count) % agents.len()];
            until("room in a queue", || {
                // The sleep sets the rate of sending, and keeps the senders' `status` calls from starving the
                // agents.
                sleep(Duration::from_millis(1000));
                has_room(agent)
            });
            let output =
                muxhive.run(&["send", agent.harness.id, &audit::message_text(sender, count), "--json"], b"");
            sent.extend(serde_json::from_str::<Message>(&output.stdout));
        }
        sent
    };
    scope(|scope| {
        let senders: Vec<_> = (0..SENDERS).map(|sender| scope.spawn(move || send(sender))).collect();
        senders.into_iter().flat_map(|sender| sender.join().unwrap()).collect()
    })
}

fn drain(rig: &Rig, agents: &[Agent]) {
    step("the queues drain");
    let queued = || rig.muxhive.agents().iter().map(|agent| agent.queued).sum::<u32>();
    let mut left = queued();
    while left > 0 {
        left = until_some("the queues to get shorter", || Some(queued()).filter(|now| *now < left));
    }
    agents.iter().for_each(Agent::settles);
}

fn log_file() -> PathBuf {
    Path::new(HOME).join(".local/state/muxhive/sidecar.log")
}

fn sidecar_log() -> String {
    fs::read_to_string(log_file()).unwrap()
}
