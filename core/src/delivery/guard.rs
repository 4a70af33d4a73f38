//! The guard: the only maker of permits, without which nothing can be written to a pane.

use muxhive_protocol::{Hold, Millis, State};

use super::{Letter, text};
use crate::Agent;
use crate::light::{Kind, Life};
use crate::screen::Input;

/// How long after a person's input the pane is still theirs.
pub const PERSON_MS: Millis = 3000;

/// How long a person's key may take to show in the box.
const ECHO_MS: Millis = 1000;

/// An older look proves nothing.
pub const FRESH_MS: Millis = 1000;

/// What one look at a pane found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Look {
    /// When the look began.
    pub at: Millis,
    pub pane: String,
    /// The pane's own process, which the multiplexer checks again as it writes.
    pub pane_pid: u32,
    pub input: Input,
    pub last_input: Option<Millis>,
    pub scrolled: bool,
    /// The harness itself says that a dialog is open, whoever opened it.
    pub menu_open: bool,
    /// The pane gave its contents. Not even a forced message goes into one that did not.
    pub readable: bool,
}

impl Look {
    fn person_within(&self, span: Millis) -> bool {
        self.scrolled || self.last_input.is_some_and(|input| self.at < input + span)
    }
}

/// Proof that a check passed a moment ago, and the keys that it was for. It is good for one write.
#[derive(Debug, PartialEq, Eq)]
pub struct Permit {
    pane: String,
    pane_pid: u32,
    keys: String,
}

impl Permit {
    fn new(look: &Look, keys: String) -> Self {
        Self { pane: look.pane.clone(), pane_pid: look.pane_pid, keys }
    }

    /// The pane, its process and the keys.
    pub fn spend(self) -> (String, u32, String) {
        (self.pane, self.pane_pid, self.keys)
    }
}

/// Why the message has to wait, by the last look: the first miss.
pub fn hold(agent: &Agent, letter: &Letter) -> Option<Hold> {
    let (light, queue, look) = (&agent.light, &agent.queue, &agent.look);
    let unknown = look.input == Input::Unrecognised || light.state() == State::Unknown;
    [
        (Hold::Gone, light.life() != Life::Foreground),
        (Hold::Paused, agent.leash.restrains()),
        (Hold::Held, queue.held),
        (
            Hold::Dialog,
            look.input == Input::Dialog || look.menu_open || light.any_source_says(Kind::NeedsYou),
        ),
        (Hold::Busy, light.any_source_says(Kind::Working) || !light.settled(look.at)),
        (Hold::Picker, look.input == Input::Picker),
        (Hold::Draft, matches!(look.input, Input::Draft(_) | Input::Pasted)),
        (Hold::Person, look.person_within(PERSON_MS)),
        (Hold::Review, letter.review),
        (Hold::Error, queue.failing),
        (Hold::Unknown, unknown && !(letter.forced && look.readable)),
    ]
    .into_iter()
    .find_map(|(hold, applies)| applies.then_some(hold))
}

fn fresh(agent: &Agent, now: Millis) -> Result<&Look, Hold> {
    // A clock that went backwards makes the look's age unknown too.
    let age = now.checked_sub(agent.look.at);
    age.is_some_and(|age| age <= FRESH_MS).then_some(&agent.look).ok_or(Hold::Busy)
}

/// The permit to paste a message.
pub fn paste(agent: &Agent, letter: &Letter, now: Millis) -> Result<Permit, Hold> {
    if let Some(hold) = hold(agent, letter) {
        return Err(hold);
    }
    let typing = &agent.profile.typing;
    let text = text::typed(&letter.text, typing);
    let keys = if typing.one_line { text } else { format!("\x1b[200~{text}\x1b[201~") };
    Ok(Permit::new(fresh(agent, now)?, keys))
}

/// The permit to press Enter on a message that was pasted.
pub fn enter(agent: &Agent, letter: &Letter, now: Millis) -> Result<Permit, Hold> {
    let look = fresh(agent, now)?;
    let ours = text::is_just_ours(&look.input, &text::typed(&letter.text, &agent.profile.typing));
    match look.input {
        _ if agent.light.life() != Life::Foreground => Err(Hold::Gone),
        Input::Dialog => Err(Hold::Dialog),
        _ if look.menu_open || agent.light.any_source_says(Kind::NeedsYou) => Err(Hold::Dialog),
        Input::Picker => Err(Hold::Picker),
        // With no box to read, nothing would ever show a person's keys.
        Input::Unrecognised
            if look.person_within(look.at.saturating_sub(letter.sent_at.unwrap_or(0)) + 1) =>
        {
            Err(Hold::Person)
        }
        _ if look.person_within(ECHO_MS) => Err(Hold::Person),
        Input::Unrecognised if letter.forced && look.readable => Ok(Permit::new(look, "\r".into())),
        _ if ours => Ok(Permit::new(look, "\r".into())),
        Input::Draft(_) => Err(Hold::Draft),
        _ => Err(Hold::Unknown),
    }
}

/// The permit for one of the profile's interrupt keys. At rest, or on a draft, picker or dialog, Esc means something
/// else, so the screen itself must show a running turn above an empty box.
pub fn interrupt(agent: &Agent, key: usize, now: Millis) -> Result<Permit, Hold> {
    let look = fresh(agent, now)?;
    let keys = agent.profile.typing.interrupt.get(key).ok_or(Hold::Unknown)?;
    match look.input {
        _ if agent.light.life() != Life::Foreground => Err(Hold::Gone),
        Input::Dialog => Err(Hold::Dialog),
        Input::Picker => Err(Hold::Picker),
        Input::Draft(_) | Input::Pasted => Err(Hold::Draft),
        Input::Unrecognised => Err(Hold::Unknown),
        Input::Empty if look.person_within(ECHO_MS) => Err(Hold::Person),
        Input::Empty if !agent.light.every_source_says(Kind::Working) => Err(Hold::Unknown),
        Input::Empty => Ok(Permit::new(look, keys.clone())),
    }
}

/// The permit for the operator's own keys, which may go to a shell or a dialog, but not into a message being written.
pub fn keys(agent: &Agent, keys: &str, now: Millis) -> Result<Permit, Hold> {
    let look = fresh(agent, now)?;
    match agent.light.life() {
        Life::Dead => Err(Hold::Gone),
        _ if agent.queue.writing() => Err(Hold::Busy),
        _ if look.scrolled => Err(Hold::Person),
        Life::Foreground | Life::Suspended => Ok(Permit::new(look, keys.to_owned())),
    }
}
