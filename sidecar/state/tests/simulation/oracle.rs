//! The guarantees of delivery ("promises"), checked against what is true and not against what the sidecar believes.

use muxhive_core::delivery::guard::{HOLD_AFTER_KEYS_MS, MAX_SNAPSHOT_AGE_MS};
use muxhive_core::light::Life;
use muxhive_core::screen::Shows;
use muxhive_protocol::{Error, Hold, KeyBinding, MessageState, State};

use crate::cli::{FIRST_DIALOG_MS, LAG_MS, LATE_HOOK_MS, Overlay, Piece};
use crate::engine::{AGENT, Poll};
use crate::world::{Time, World};
use crate::writer::{Purpose, WRITE_MS, Write};

/// The promise that was broken, if one was.
pub type Verdict = Result<(), &'static str>;

/// What has really become of a message.
#[derive(Default)]
pub struct SentMessage {
    pub sender: u8,
    /// When the message was sent.
    pub at: Time,
    /// Whether the operator has cancelled the message.
    pub cancelled: bool,
    /// Whether the writer took the message while the store was failing.
    pub taken_unstored: bool,
    pub pasted: Option<Time>,
    /// For each Enter on the message, the number of the sidecar that pressed it. Each restart takes the next number.
    pub enters: Vec<u32>,
    /// How many of the message's Enters the CLI took for a newline.
    pub newlines: usize,
    /// When the CLI first submitted the message.
    pub arrived: Option<Time>,
    /// Whether the CLI submitted the message with no other text.
    pub arrived_alone: bool,
    /// Whether a key or the agent's death came between the last poll and the message's Enter.
    pub raced: bool,
}

/// Fails with the description of the first condition that holds.
fn fail_if_any<const N: usize>(conditions: [(bool, &'static str); N]) -> Verdict {
    conditions.into_iter().find(|(holds, _)| *holds).map_or(Ok(()), |(_, description)| Err(description))
}

/// Checks that an interrupt was not refused for what the screen shows, if the agent is suspended or dead.
pub fn check_refusal(poll: &Poll, error: &Error) -> Verdict {
    let blames_screen = error.message == Hold::Unknown.reason();
    fail_if_any([(
        blames_screen && poll.pane.life != Life::Foreground,
        "an interrupt is refused for no true reason",
    )])
}

impl World {
    pub fn note_arrivals(&mut self, prompt: &[Piece]) {
        for piece in prompt {
            if let Piece::Message(index) = piece {
                self.sent[*index].arrived.get_or_insert(self.time);
                self.sent[*index].arrived_alone |= prompt.len() == 1;
            }
        }
    }

    /// Notes whether a poll shows a turn after the one that failed, too late for a hook of the failure to follow.
    pub fn note_recovery(&mut self, poll: &Poll) {
        let Some((failed_turn, failed_at)) = self.cli.failed else { return };
        let shows_later_turn = poll.pane.life == Life::Foreground
            && poll.drawn.turn.is_some_and(|turn| turn.number > failed_turn);
        self.cli.recovery_was_seen |=
            shows_later_turn && poll.drawn.overlay.is_none() && poll.time > failed_at + LATE_HOOK_MS;
    }

    /// Checks that the operator's requests and the last turn's ending allow this message to be pasted.
    pub fn check_may_paste(&self, index: usize, poll: &Poll) -> Verdict {
        // A clock that is set back resets the light.
        let is_known = |at: Time| at < poll.time && self.reliable && self.clock_jumped_at.is_none();
        let ending = self.cli.turn_end_that_holds_queue.filter(|(at, _)| is_known(*at));
        let sent = &self.sent[index];
        fail_if_any([
            (self.paused, "a paste to a paused agent"),
            (self.held, "a paste from a held queue"),
            (sent.cancelled, "a cancelled message was pasted"),
            (matches!(ending, Some((_, Shows::Error(_)))), "a paste after a usage limit"),
            (matches!(ending, Some((at, Shows::Interrupted)) if sent.at < at), "a paste after an Esc"),
        ])
    }

    /// Checks that a write's permit rests on a fresh poll, and that what was true at that poll allowed it.
    pub fn check_permit(&self, write: &Write) -> Verdict {
        let Poll { time, pane, drawn, last_key, .. } = &*write.poll;
        // A sidecar that starts after a jump of the clock cannot tell how old a key from before the jump is.
        let has_known_age =
            |key: &Time| self.clock_jumped_at.is_none_or(|jump| jump < *key || self.sidecar_started < *key);
        let typed_within = |span| last_key.filter(has_known_age).is_some_and(|key| *time < key + span);
        let submit_key = self.cli.keys.submit.bytes("\r");
        fail_if_any([
            (self.time > time + MAX_SNAPSHOT_AGE_MS + WRITE_MS, "a write on an old poll"),
            (pane.life == Life::Dead, "a write to an agent that has ended"),
            (pane.life == Life::Suspended && write.purpose != Purpose::Type, "a write to a shell"),
            (pane.scrolled, "a write to a pane that is scrolled back"),
        ])?;
        match write.purpose {
            Purpose::Type => Ok(()),
            Purpose::Interrupt => fail_if_any([
                (
                    drawn.overlay.is_some() || !drawn.pieces.is_empty(),
                    "an Esc on a draft, a picker or a dialog",
                ),
                (
                    ["\x1b", "\x1b[27u"]
                        .iter()
                        .all(|escape| self.cli.keys.interrupt.bytes(escape) != Some(&write.keys)),
                    "a key that does not interrupt",
                ),
                (drawn.turn.is_none(), "an Esc at rest"),
                (typed_within(LAG_MS), "an Esc on keys that may not show yet"),
            ]),
            Purpose::Paste(_) => {
                let turn_is_visible =
                    pane.turn.is_some_and(|turn| turn.prompted || *time > turn.began_at + LAG_MS);
                write.paste_verdict?;
                fail_if_any([
                    (
                        matches!(pane.overlay, Some(Overlay::Permission | Overlay::Menu)),
                        "a paste into a dialog",
                    ),
                    (pane.overlay == Some(Overlay::Picker), "a paste into a picker"),
                    (pane.overlay == Some(Overlay::Editor), "a paste into an unknown screen"),
                    (submit_key.is_none(), "a paste that no key can submit"),
                    (!pane.pieces.is_empty(), "a paste onto a draft"),
                    (turn_is_visible, "a paste during a turn"),
                    (typed_within(HOLD_AFTER_KEYS_MS), "a paste while the person types"),
                ])
            }
            Purpose::Enter(index) => {
                let sent = &self.sent[index];
                let is_repeat = sent.enters.contains(&write.sidecar);
                let may_open_dialog = pane
                    .turn
                    .is_some_and(|turn| *time + MAX_SNAPSHOT_AGE_MS > turn.began_at + FIRST_DIALOG_MS);
                let extra_enters = usize::from(self.profile.typing.extra_enters);
                fail_if_any([
                    (submit_key != Some(&write.keys), "a key that does not submit"),
                    (*time < self.sidecar_started + LAG_MS, "an Enter on a screen from before a crash"),
                    (may_open_dialog, "an Enter in a turn that may open a dialog unannounced"),
                    (is_repeat && sent.enters.len() > extra_enters, "more Enters than the profile allows"),
                    (is_repeat && sent.newlines < sent.enters.len(), "a second Enter after no newline"),
                    (is_repeat && *last_key > sent.pasted, "a second Enter after the person has typed"),
                    (is_repeat && drawn.turn.is_some(), "a second Enter during a turn"),
                ])
            }
        }
    }

    /// Records a paste or an Enter as it reaches the pane, and checks it against what is true by then.
    pub fn check_landing(&mut self, write: &Write) -> Verdict {
        let index = match write.purpose {
            Purpose::Enter(index) => index,
            Purpose::Paste(index) => {
                let earlier_paste = self.sent[index].pasted.replace(self.time);
                return fail_if_any([(earlier_paste.is_some(), "a message was pasted twice")]);
            }
            Purpose::Interrupt | Purpose::Type => return Ok(()),
        };
        let pane = &self.cli.pane;
        let sent = &mut self.sent[index];
        sent.enters.push(write.sidecar);
        let last_key_or_death = self.cli.last_key.map(|key| key.time).max(self.cli.died_at);
        if !self.wrapped && last_key_or_death >= Some(write.poll.time) {
            sent.raced = true;
            return Ok(());
        }
        fail_if_any([
            (pane.life != Life::Foreground, "an Enter on a shell"),
            (pane.overlay.is_some(), "an Enter on a dialog or a picker"),
            (pane.pieces != [Piece::Message(index)], "an Enter on the person's text"),
            (sent.arrived.is_some(), "a message arrived twice"),
        ])
    }

    /// Checks, once all is calm, that the floor shows the true state and a true reason why messages wait.
    pub fn check_holds_and_light(&self) -> Verdict {
        let pane = &self.cli.pane;
        let sidecar = self.sidecar.as_ref().unwrap();
        let Ok(view) = sidecar.state.view_of(AGENT, self.now()) else {
            return fail_if_any([(pane.life != Life::Dead, "a running agent has left the floor")]);
        };
        let state = view.state;
        // Nothing can be known behind an editor but what the hooks said, and they may have been lost.
        let hidden = pane.overlay == Some(Overlay::Editor);
        let light_is_right = match (pane.life, pane.overlay, pane.last_ending) {
            (Life::Dead, ..) => state == State::Gone,
            (Life::Suspended, ..) => state.at_rest() || state == State::Unknown,
            (_, Some(Overlay::Permission), _) => state == State::NeedsYou,
            (.., Some(Shows::Error(_))) => hidden || state == State::Error,
            // An error stands until a later turn is seen or heard of.
            _ if state == State::Error && self.cli.failed.is_some() && !self.cli.recovery_was_seen => true,
            _ => hidden || matches!(state, State::Idle | State::Done),
        };
        let hold_is_true = match view.hold {
            None => view.queued == 0,
            Some(Hold::Gone) => pane.life != Life::Foreground,
            Some(Hold::Paused) => self.paused,
            Some(Hold::Held) => self.held,
            Some(Hold::Store) => self.disk.full,
            Some(Hold::Dialog) => hidden || matches!(pane.overlay, Some(Overlay::Permission | Overlay::Menu)),
            Some(Hold::Busy | Hold::Unknown) => hidden,
            Some(Hold::Picker) => pane.overlay == Some(Overlay::Picker),
            Some(Hold::Draft) => !pane.pieces.is_empty(),
            // A clock that was set back passes the time of the last key again.
            Some(Hold::Person) => {
                let stamp = self.cli.last_key.and_then(|key| key.stamp);
                pane.scrolled
                    || stamp.is_some_and(|stamp| stamp.abs_diff(self.now()) < 2 * HOLD_AFTER_KEYS_MS)
            }
            Some(Hold::Review) => self.cli.seemed_interrupted,
            Some(Hold::Keys) => self.cli.keys.submit == KeyBinding::Unavailable,
            Some(Hold::Error) => self.cli.failed.is_some(),
            Some(Hold::Worktree | Hold::Asleep | Hold::Other) => false,
        };
        fail_if_any([
            (sidecar.entry().unwrap().agent.queue.sending().is_some(), "a message stays `sending`"),
            (!light_is_right, "the light stays wrong"),
            (!hold_is_true, "a message waits for no true reason"),
        ])
    }

    /// Checks that the store says of each message what has really become of it.
    pub fn check_messages(&self) -> Verdict {
        let mut last_arrival_by_sender = [None; 3];
        for (sent, stored) in self.sent.iter().zip(&self.disk.messages) {
            // A message that never reached the disk was never acknowledged.
            let state = stored.as_ref().map(|message| message.state);
            let note = stored.as_ref().and_then(|message| message.note.as_deref()).unwrap_or_default();
            let delivered = state == Some(MessageState::Delivered);
            let untyped = matches!(state, None | Some(MessageState::Queued | MessageState::Cancelled));
            let may_be_cancelled = sent.cancelled || self.disk.agent.is_none();
            let last_arrival = &mut last_arrival_by_sender[usize::from(sent.sender)];
            fail_if_any([
                (delivered && sent.arrived.is_none(), "`delivered` is untrue"),
                (delivered && !sent.arrived_alone && !note.contains("mixed"), "a collision went unreported"),
                (untyped && sent.pasted.is_some(), "a message that was pasted is not known to be"),
                (state == Some(MessageState::Cancelled) && !may_be_cancelled, "a message was dropped"),
                (sent.arrived.is_some() && sent.arrived < *last_arrival, "a sender's messages changed order"),
                (sent.taken_unstored, "the writer took a message that it could not store"),
            ])?;
            *last_arrival = sent.arrived.max(*last_arrival);
        }
        Ok(())
    }

    /// Returns a word for each notable thing that happened, so that a simulation in which nothing happens shows.
    pub fn outcomes(&self) -> impl Iterator<Item = &'static str> {
        let states = self.disk.messages.iter().flatten().map(|message| message.state.word());
        let races = self.sent.iter().filter(|sent| sent.raced).map(|_| "races after the last poll");
        let repeats = self.sent.iter().filter(|sent| sent.newlines > 0 && sent.enters.len() > sent.newlines);
        let crashes = (1..self.sidecar_number).map(|_| "crashes");
        states.chain(races).chain(repeats.map(|_| "further Enters after a newline")).chain(crashes)
    }
}
