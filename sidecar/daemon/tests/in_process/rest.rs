//! The state in which nothing happens, and the engine waits to be told instead of polling.

use std::time::Duration;

use muxhive_os::{self as os, ending};
use muxhive_protocol::{Hold, Millis, State};
use tokio::time::sleep;

use crate::rig::{self, Rig, Screen, paste};

/// A span that is too short to be taken for a jump of the clock.
const STEP_MS: Millis = 5000;

/// Lets time pass until the engine rests. The terminals of other tests may put that off.
async fn await_rest(rig: &Rig) {
    while !rig.engine.is_resting() {
        rig.pass_time(STEP_MS);
        rig.engine.refresh().await;
        // The pace is worked out a moment after each poll.
        sleep(Duration::from_millis(25)).await;
    }
}

/// Lets a minute pass as it does at rest, with no poll.
fn rest_a_minute(rig: &Rig) {
    let server = os::process(std::process::id()).unwrap().key;
    for _ in 0..60_000 / STEP_MS {
        rig.pass_time(STEP_MS);
        rig.engine.command(|change| change.pass_time_unpolled(server));
    }
}

#[test]
fn output_ends_a_rest() {
    rig::run_on_terminal(async |rig| {
        await_rest(rig).await;
        // For this long after a poll the engine checks by itself.
        sleep(Duration::from_millis(250)).await;
        let captures = rig.pane().captures;
        std::fs::write(os::terminal(rig.agent().pid).unwrap(), "x").unwrap();
        while rig.engine.is_resting() || rig.pane().captures == captures {
            sleep(Duration::from_millis(5)).await;
        }
    });
}

#[test]
fn an_exit_that_prints_nothing_ends_a_rest() {
    rig::run_on_terminal(async |rig| {
        await_rest(rig).await;
        ending::kill(os::process(rig.agent().pid).unwrap().key);
        // This causes no poll, unlike `Rig::until`, and the test runs out of time before the next is due.
        rig.engine.until(|state, now| (state.floor(now).agents[0].state == State::Gone).then_some(())).await;
    });
}

#[test]
fn a_message_after_a_rest_waits_for_a_draft_that_came_unnoticed() {
    rig::run_on_terminal(async |rig| {
        await_rest(rig).await;
        rig.pane().screen = Screen::Draft("half a thought".into());
        rest_a_minute(rig);
        let message = rig.send("hello").await;
        rig.wait_for_polls().await;
        assert_eq!((rig.message(message).hold, rig.writes()), (Some(Hold::Draft), Vec::new()));
    });
}

#[test]
fn a_long_rest_holds_no_message() {
    rig::run_on_terminal(async |rig| {
        await_rest(rig).await;
        rest_a_minute(rig);
        let message = rig.send("hello").await;
        rig.until(|| !rig.writes().is_empty() || rig.message(message).hold == Some(Hold::Person)).await;
        assert_eq!(rig.writes().first(), Some(&paste("hello")));
    });
}

#[test]
fn a_jump_of_the_clock_during_a_rest_counts_as_a_persons_input() {
    rig::run_on_terminal(async |rig| {
        await_rest(rig).await;
        rig.pass_time(3_600_000);
        let server = os::process(std::process::id()).unwrap().key;
        rig.engine.command(|change| change.pass_time_unpolled(server));
        let message = rig.send("hello").await;
        rig.wait_for_polls().await;
        assert_eq!((rig.message(message).hold, rig.writes()), (Some(Hold::Person), Vec::new()));
    });
}
