//! How soon a multiplexer is polled again.

use std::time::Duration;

use muxhive_core::light::Life;
use muxhive_protocol::{Hold, Millis, ProcessKey, State};
use muxhive_state::{AgentEntry, FloorState};

use super::activity::PaneActivity;
use crate::multiplexers::FAST_INTERVAL;

/// The interval while an agent that is in focus, or has a message queued, is printing.
const PRINTING_INTERVAL: Duration = Duration::from_millis(350);

/// The interval while an agent works or needs the person.
const WORKING_INTERVAL: Duration = Duration::from_millis(500);

/// The interval while agents are at rest, but polls have not slowed to [`IDLE_INTERVAL`].
const DEFAULT_INTERVAL: Duration = Duration::from_millis(1000);

/// The interval while nothing happens. It is too short to be mistaken for the machine having slept.
pub const IDLE_INTERVAL: Duration = Duration::from_millis(5000);

/// The interval while the system would tell of any change. Such a poll is a net for what it does not tell.
pub const RESTING_INTERVAL: Duration = Duration::from_secs(60);

/// How long after a person's input polls stay fast, since a light may change with no hook.
const FAST_AFTER_KEYS_MS: Millis = 5000;

/// How long nothing must have happened before polls slow down. Every timer that a poll advances is shorter.
const IDLE_AFTER_MS: Millis = 10_000;

/// Returns the time from the last poll of this multiplexer to the next, as things stand now.
pub fn interval(state: &FloorState, server: ProcessKey, activity: &PaneActivity, now: Millis) -> Duration {
    let agents = || state.watched().filter(|entry| entry.identity.server == server && !entry.has_ended());
    let is_idle = || {
        // Agents of other multiplexers count too: the bar in zellij's corner shows them, and is placed only at a poll.
        let changed_at = state.watched().map(|entry| entry.agent.light.since()).max().unwrap_or(0);
        let stays_quiet = |entry: &AgentEntry| {
            activity.quiet_since(&entry.identity.pane).is_some()
                && (changes_only_by_printing(entry, now) || entry.is_shell() && awaits_nothing(entry, now))
        };
        now >= changed_at.max(activity.last_at) + IDLE_AFTER_MS && agents().all(stays_quiet)
    };
    match agents().map(|entry| interval_for(entry, activity, now)).min().unwrap_or(DEFAULT_INTERVAL) {
        _ if state.awaits_hook_owner(now) => FAST_INTERVAL,
        DEFAULT_INTERVAL if is_idle() => IDLE_INTERVAL,
        interval => interval,
    }
}

/// Returns the processes of an idle multiplexer and its agents, if polls can wait until one exits or a terminal is used.
///
/// They cannot while an agent runs where its pane does not show it, or waits for a time that only a poll notices.
pub fn resting_processes(state: &FloorState, server: ProcessKey) -> Option<Vec<ProcessKey>> {
    let agents = state.watched().filter(|entry| entry.identity.server == server && !entry.has_ended());
    let resting_process = |entry: &AgentEntry| {
        let is_waiting = entry.agent.quota.stop.is_some() || entry.is_falling_asleep() || entry.is_loading();
        (entry.agent.light.life() == Life::Foreground && !is_waiting).then_some(entry.identity.process)
    };
    agents.map(resting_process).chain([Some(server)]).collect()
}

/// Whether nothing about an agent can change unless its pane prints or a hook comes.
///
/// Its profile has to say so, since a CLI may print to `/dev/tty`, which goes unnoticed.
pub fn changes_only_by_printing(entry: &AgentEntry, now: Millis) -> bool {
    awaits_nothing(entry, now) && entry.is_recognised() && entry.agent.profile.light.writes_to_stdout
}

/// Whether an agent is at rest, with no message, receipt or reply pending, and is not about to be marked as seen.
fn awaits_nothing(entry: &AgentEntry, now: Millis) -> bool {
    let muxhive_core::Agent { light, queue, snapshot, .. } = &entry.agent;
    let is_being_seen = entry.focused && light.unseen;
    light.state().at_rest()
        && light.settled(snapshot.at)
        && queue.open_count() == 0
        && !queue.awaits_receipt_or_reply(now)
        && !is_being_seen
}

fn interval_for(entry: &AgentEntry, activity: &PaneActivity, now: Millis) -> Duration {
    let muxhive_core::Agent { light, queue, snapshot, .. } = &entry.agent;
    let person_typed = snapshot.last_input.is_some_and(|input| now < input + FAST_AFTER_KEYS_MS);
    let settling = light.state().at_rest() && !light.settled(snapshot.at);
    let about_to_type = queue.open_count() > 0 && queue.hold().is_none_or(|hold| hold == Hold::Person);
    if settling && queue.open_count() > 0 && light.settles_at() > snapshot.at {
        FAST_INTERVAL.min(Duration::from_millis(light.settles_at() - snapshot.at))
    } else if person_typed || settling || light.starting(now) || about_to_type && !snapshot.scrolled {
        FAST_INTERVAL
    } else if (entry.focused || queue.open_count() > 0) && activity.has_printed(&entry.identity.pane) {
        PRINTING_INTERVAL
    } else if matches!(light.state(), State::Working | State::NeedsYou) {
        WORKING_INTERVAL
    } else {
        DEFAULT_INTERVAL
    }
}
