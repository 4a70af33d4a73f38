//! Other machines on the floor, over the real ssh and a real sshd. See docs/hosts.md.

mod adding;
mod cuts;
mod misbehaving;
mod one_floor;
mod outage;
mod question;
mod window;

use muxhive_protocol::{Agent, Mail, MailBatch, State};
use serde_json::Value;

use crate::rig::{CLAUDE, Journey, MuxKind, Operator, Rig, Tier, each_mux, until, until_some};
pub use misbehaving::{FLOODS, add_flooding_host};

/// The near machine's host name, by which far agents address it.
const NEAR: &str = "devbox";

pub fn journeys() -> Vec<Journey> {
    let mut journeys =
        each_mux("claude::MUX::hosts_share_one_floor", &[MuxKind::Tmux], one_floor::share_one_floor);
    journeys.extend(each_mux(
        "MUX::hosts_tell_once_and_follow_the_person",
        &[],
        window::tells_once_and_follows_the_person,
    ));
    let others: [(&str, fn()); 8] = [
        ("tmux::hosts_jump_into_a_far_zellij", one_floor::jump_into_a_far_zellij),
        ("tmux::hosts_run_no_ssh_until_one_is_added", adding::no_ssh_runs_without_a_host),
        ("tmux::hosts_say_what_is_missing", adding::say_what_is_missing),
        ("tmux::hosts_use_the_persons_own_ssh", adding::use_the_persons_ssh),
        ("claude::tmux::hosts_go_stale_and_come_back", outage::go_stale_and_come_back),
        ("claude::tmux::hosts_bring_a_far_question_here", question::is_answered_here),
        ("tmux::hosts_lose_and_double_nothing_in_200_cuts", cuts::lose_and_double_nothing),
        ("tmux::hosts_that_hang_or_flood_stop_nothing_here", misbehaving::stop_nothing_here),
    ];
    journeys.extend(others.map(|(name, body)| Journey::new(name, Tier::Full, body)));
    journeys
}

/// Starts the near machine, on which Claude Code may use mail.
fn near_rig(mux: MuxKind) -> Rig {
    let rig = Rig::new(mux);
    rig.muxhive.ok(&["setup", CLAUDE.id, "--mcp", "--yes"]);
    rig.up();
    rig
}

/// Returns the entries of `host list`.
#[track_caller]
pub fn listed_hosts(rig: &Rig) -> Vec<Value> {
    serde_json::from_value(rig.muxhive.json::<Value>(&["host", "list"])["hosts"].take()).unwrap()
}

/// Returns a host's entry in `host list`.
#[track_caller]
fn listed_host(rig: &Rig, name: &str) -> Value {
    listed_hosts(rig).into_iter().find(|host| host["name"] == name).expect("`host list` has lost the host")
}

#[track_caller]
pub fn await_connected(rig: &Rig, name: &str) {
    until(&format!("{name} to be connected"), || listed_host(rig, name)["state"] == "connected");
}

/// Waits until the near floor has a row of this name that satisfies a condition, and returns it.
#[track_caller]
fn await_row(rig: &Rig, name: &str, what: &str, condition: impl Fn(&Agent) -> bool) -> Agent {
    let find = || rig.muxhive.agents().into_iter().find(|agent| agent.name == name && condition(agent));
    until_some(&format!("{name} to be {what}"), find)
}

#[track_caller]
pub fn await_state(rig: &Rig, name: &str, states: &[State]) -> Agent {
    await_row(rig, name, &format!("one of {states:?}"), |agent| states.contains(&agent.state))
}

#[track_caller]
fn inbox(muxhive: &Operator, name: &str) -> Vec<Mail> {
    muxhive.json::<MailBatch>(&["mail", "list", name, "-n", "1000"]).mail
}

/// Waits for a mail to `name` whose body contains `text`, and returns it.
#[track_caller]
fn await_mail(muxhive: &Operator, name: &str, text: &str) -> Mail {
    until_some(&format!("mail to {name} with {text:?}"), || {
        inbox(muxhive, name).into_iter().find(|mail| mail.body.contains(text))
    })
}

/// Asserts that a command fails with each of `words` in its error.
#[track_caller]
fn assert_refused(muxhive: &Operator, args: &[&str], words: &[&str]) {
    let output = muxhive.run(args, b"");
    eprintln!("          {}", output.stderr.trim_end());
    let has_words = words.iter().all(|word| output.stderr.contains(word));
    assert!(output.code == Some(1) && has_words, "{args:?} should fail with {words:?}: {output}");
}
