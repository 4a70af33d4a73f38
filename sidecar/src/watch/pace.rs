//! How soon to look again.

use std::time::Duration;

use muxhive_protocol::{Hold, Millis, ProcessKey, State};

use crate::roster::{Roster, Seat};

const FAST: Duration = Duration::from_millis(200);
const STEADY: Duration = Duration::from_millis(500);
const SLOW: Duration = Duration::from_millis(1000);

/// How long after a person's input a silent transition may still follow.
const PERSON_MS: Millis = 5000;

pub fn pause(roster: &Roster, server: ProcessKey, now: Millis) -> Duration {
    let seats = roster.seats.values().filter(|seat| seat.who.server == server && !seat.is_ghost());
    let pause = seats.map(|seat| for_seat(seat, now)).min().unwrap_or(SLOW);
    if roster.strays.are_fresh(now) { FAST } else { pause }
}

fn for_seat(seat: &Seat, now: Millis) -> Duration {
    let (light, queue, look) = (&seat.agent.light, &seat.agent.queue, &seat.agent.look);
    let person = look.last_input.is_some_and(|input| now < input + PERSON_MS);
    let settling = light.state().at_rest() && !light.settled(now);
    let about_to_go = queue.open() > 0 && queue.hold().is_none_or(|hold| hold == Hold::Person);
    if person || settling || light.starting(now) || about_to_go && !look.scrolled {
        FAST
    } else if matches!(light.state(), State::Working | State::NeedsYou) {
        STEADY
    } else {
        SLOW
    }
}
