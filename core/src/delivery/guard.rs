//! The guard: the only maker of permits, without which nothing can be written to a pane.

use muxhive_protocol::{Hold, KeyBinding, Millis, State};

use super::text::{self, Shown};
use super::{Keystrokes, QueuedMessage};
use crate::Agent;
use crate::light::{Kind, Life};
use crate::screen::Input;

/// How long after a person's input the pane is still theirs.
pub const HOLD_AFTER_KEYS_MS: Millis = 3000;

/// How long a person's key may take to show in the box.
const KEY_ECHO_MS: Millis = 1000;

/// For this long after a paste, a turn that began since the paste cannot yet have reached a tool.
const BEFORE_FIRST_TOOL_MS: Millis = 1500;

/// How old a snapshot may be for a permit to rest on it.
pub const MAX_SNAPSHOT_AGE_MS: Millis = 1000;

const ENTER: &str = "\r";
const ESCAPE: &str = "\x1b";
const KITTY_ESCAPE: &str = "\x1b[27u";

/// What one poll of a pane found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PaneSnapshot {
    /// When the poll began.
    pub at: Millis,
    /// The pane's id.
    pub pane: String,
    /// The pane's own process, which the multiplexer checks again as it writes.
    pub pane_pid: u32,
    /// What has the keyboard: the input box with its text, a picker or a dialog.
    pub input: Input,
    /// The latest time at which a person may have given the pane input.
    pub last_input: Option<Millis>,
    /// Whether `last_input` is guessed from changes of the screen, so that the writer's paste counts too.
    pub input_is_guessed: bool,
    /// Whether the pane is scrolled back, or in a mode of the multiplexer that takes its keys.
    pub scrolled: bool,
    /// Whether the harness itself says that a dialog is open, whoever opened it.
    pub menu_open: bool,
    /// Whether the pane gave its contents. Not even a forced message goes into one that did not.
    pub readable: bool,
    /// The agent's wrapper, if it runs under one.
    pub wrapper: Option<Wrapper>,
}

/// The `muxhive run` that an agent runs under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wrapper {
    /// The wrapper's process id.
    pub pid: u32,
    /// How many of the person's inputs the wrapper had passed on. It refuses a write once there are more.
    pub inputs: u64,
}

impl PaneSnapshot {
    /// Whether the pane had input in the last `span` milliseconds before the poll.
    pub(super) fn had_input_within(&self, span: Millis) -> bool {
        self.last_input.is_some_and(|input| self.at < input + span)
    }

    /// Whether a person is known to have given the pane input at `since` or later.
    pub(super) fn touched_since(&self, since: Millis) -> bool {
        !self.input_is_guessed && self.last_input.is_some_and(|input| input >= since)
    }
}

/// Proof that a check passed a moment ago, and the keys that it was for. It is good for one write.
#[derive(Debug, PartialEq, Eq)]
pub struct Permit {
    pane: String,
    pane_pid: u32,
    keys: String,
    wrapper: Option<Wrapper>,
}

impl Permit {
    fn new(snapshot: &PaneSnapshot, keys: String) -> Self {
        Self { pane: snapshot.pane.clone(), pane_pid: snapshot.pane_pid, keys, wrapper: snapshot.wrapper }
    }

    /// Returns the wrapper that is to take the keys, in place of the multiplexer.
    pub fn wrapper(&self) -> Option<Wrapper> {
        self.wrapper
    }

    /// Consumes the permit, and returns the keys that it allows.
    pub fn spend(self) -> Keystrokes {
        let inputs = self.wrapper.map(|wrapper| wrapper.inputs);
        Keystrokes { pane: self.pane, pane_pid: self.pane_pid, inputs, text: self.keys }
    }
}

/// A check's name, the hold that it gives, and whether the check fails.
type Check = (&'static str, Hold, bool);

#[cfg(feature = "knockout")]
thread_local! {
    /// This filter gets each check's name and whether it fails, and returns whether that counts on this thread.
    /// The simulation disables each check in turn, to show that it detects the loss of any one.
    pub static CHECK_FILTER: std::cell::Cell<fn(&'static str, bool) -> bool> =
        const { std::cell::Cell::new(|_, fails| fails) };
}

/// Fails with the hold of the first check that fails.
fn run_checks<const N: usize>(checks: [Check; N]) -> Result<(), Hold> {
    #[cfg(feature = "knockout")]
    let checks = checks.map(|(name, hold, fails)| (name, hold, CHECK_FILTER.get()(name, fails)));
    checks.into_iter().find(|(.., fails)| *fails).map_or(Ok(()), |(_, hold, _)| Err(hold))
}

/// Returns why the message has to wait, going by the latest snapshot.
pub fn hold(agent: &Agent, message: &QueuedMessage) -> Option<Hold> {
    let Agent { light, queue, snapshot, .. } = agent;
    let unknown = snapshot.input == Input::Unrecognised || light.state() == State::Unknown;
    let held_for = if queue.held { Hold::Held } else { Hold::Worktree };
    let no_box = if queue.asleep { Hold::Asleep } else { Hold::Unknown };
    run_checks([
        ("paste: gone", Hold::Gone, !keeps_keyboard(agent)),
        ("paste: paused", Hold::Paused, agent.leash.restrains()),
        ("paste: held", held_for, queue.held || queue.worktree_is_busy),
        ("paste: store", Hold::Store, queue.unstored),
        ("paste: dialog", Hold::Dialog, snapshot.input == Input::Dialog || dialog_is_reported(agent)),
        ("paste: busy", Hold::Busy, light.any_source_says(Kind::Working) || !light.settled(snapshot.at)),
        ("paste: picker", Hold::Picker, snapshot.input == Input::Picker),
        ("paste: draft", Hold::Draft, snapshot.input.has_text()),
        (
            "paste: person",
            Hold::Person,
            snapshot.had_input_within(HOLD_AFTER_KEYS_MS) || agent.may_be_submitting(),
        ),
        ("paste: scrolled", Hold::Person, snapshot.scrolled),
        ("paste: review", Hold::Review, message.review),
        ("paste: error", Hold::Error, queue.failing),
        ("paste: submit key", Hold::Keys, agent.keys.submit == KeyBinding::Unavailable),
        ("paste: unknown", no_box, queue.asleep || unknown && !(message.forced && snapshot.readable)),
    ])
    .err()
}

/// Whether the agent has its pane's keyboard, and is not about to be stopped.
fn keeps_keyboard(agent: &Agent) -> bool {
    agent.light.life() == Life::Foreground && !agent.control_state.stopping
}

fn dialog_is_reported(agent: &Agent) -> bool {
    agent.snapshot.menu_open || agent.light.any_source_says(Kind::NeedsYou)
}

/// Whether a snapshot is too old for a permit, or of unknown age because the clock went backwards.
fn is_stale(snapshot: &PaneSnapshot, now: Millis) -> bool {
    now.checked_sub(snapshot.at).is_none_or(|age| age > MAX_SNAPSHOT_AGE_MS)
}

/// Returns the hold for an input box that does not show what it should.
fn hold_for_input(input: &Input) -> Hold {
    match input {
        Input::Dialog => Hold::Dialog,
        Input::Picker => Hold::Picker,
        Input::Draft(_) | Input::Pasted { .. } => Hold::Draft,
        Input::Empty | Input::Unrecognised => Hold::Unknown,
    }
}

/// Returns the permit to paste a message.
pub fn paste(agent: &Agent, message: &QueuedMessage, now: Millis) -> Result<Permit, Hold> {
    hold(agent, message).map_or(Ok(()), Err)?;
    run_checks([("paste: stale snapshot", Hold::Busy, is_stale(&agent.snapshot, now))])?;
    let typing = &agent.profile.typing;
    let text = message.typed(typing);
    let keys = if typing.one_line { text } else { format!("\x1b[200~{text}\x1b[201~") };
    Ok(Permit::new(&agent.snapshot, keys))
}

/// Returns the permit to press Enter, or the key that submits in its place, on a message that was pasted.
pub fn enter(agent: &Agent, message: &QueuedMessage, now: Millis) -> Result<Permit, Hold> {
    let Agent { light, snapshot, .. } = agent;
    let sent = message.sent_at.unwrap_or(0);
    let shown = match snapshot.input {
        Input::Unrecognised if message.forced && snapshot.readable => Shown::Hidden,
        _ => text::shown(&snapshot.input, &message.typed(&agent.profile.typing)),
    };
    let resumed = agent.queue.is_resumed(message.id);
    // A running turn may open a dialog at any time, and the hook that announces the dialog can get lost.
    let may_open_dialog = light.any_source_says(Kind::Working) && snapshot.at > sent + BEFORE_FIRST_TOOL_MS;
    // The box may hold text other than the message if the sidecar restarted, or a person typed, since the paste.
    let may_be_foreign = resumed || snapshot.touched_since(sent);
    run_checks([
        ("enter: stale snapshot", Hold::Busy, is_stale(snapshot, now)),
        ("enter: gone", Hold::Gone, !keeps_keyboard(agent)),
        ("enter: dialog", Hold::Dialog, dialog_is_reported(agent)),
        ("enter: other text", hold_for_input(&snapshot.input), shown == Shown::Other),
        ("enter: person", Hold::Person, snapshot.had_input_within(KEY_ECHO_MS)),
        ("enter: scrolled", Hold::Person, snapshot.scrolled),
        ("enter: hidden text", Hold::Person, shown == Shown::Hidden && may_be_foreign),
        ("enter: busy", Hold::Busy, may_open_dialog),
        // The sidecar that stopped during this message may have pressed an Enter that does not show yet.
        ("enter: unsettled", Hold::Busy, resumed && !light.settled(snapshot.at)),
    ])?;
    Ok(Permit::new(snapshot, agent.keys.submit.bytes(ENTER).ok_or(Hold::Keys)?.to_owned()))
}

/// Returns the permit to press Enter again, on a message whose box had `blank_rows_before` at the last Enter.
/// Only a new blank row proves that the CLI has read that Enter, and has not submitted the message.
pub(super) fn enter_again(
    agent: &Agent,
    message: &QueuedMessage,
    blank_rows_before: usize,
    now: Millis,
) -> Result<Permit, Hold> {
    let snapshot = &agent.snapshot;
    run_checks([
        ("again: person", Hold::Person, snapshot.touched_since(message.sent_at.unwrap_or(0))),
        ("again: turn", Hold::Busy, agent.light.any_source_says(Kind::Working)),
        ("again: no newline", Hold::Unknown, snapshot.input.blank_rows() <= blank_rows_before),
    ])?;
    enter(agent, message, now)
}

/// Returns the permit for the profile's interrupt key with this index. At rest, or on a draft, picker or dialog,
/// Esc means something else, so the screen itself must show a running turn above an empty box.
pub(super) fn interrupt(agent: &Agent, key: usize, now: Millis) -> Result<Permit, Hold> {
    let Agent { light, snapshot, .. } = agent;
    let keys = match agent.profile.typing.interrupt.get(key).ok_or(Hold::Unknown)?.as_str() {
        escape @ (ESCAPE | KITTY_ESCAPE) => agent.keys.interrupt.bytes(escape).ok_or(Hold::Keys)?,
        other => other,
    };
    run_checks([
        ("interrupt: stale snapshot", Hold::Busy, is_stale(snapshot, now)),
        ("interrupt: gone", Hold::Gone, light.life() != Life::Foreground),
        ("interrupt: box", hold_for_input(&snapshot.input), snapshot.input != Input::Empty),
        ("interrupt: person", Hold::Person, snapshot.had_input_within(KEY_ECHO_MS)),
        ("interrupt: scrolled", Hold::Person, snapshot.scrolled),
        ("interrupt: no turn", Hold::Unknown, !light.every_source_says(Kind::Working)),
    ])?;
    Ok(Permit::new(snapshot, keys.to_owned()))
}

/// Returns the permit for an Esc that closes a menu which the CLI has opened by itself. The caller has recognised
/// the menu in the latest snapshot's screen.
pub fn close_menu(agent: &Agent, now: Millis) -> Result<Permit, Hold> {
    let Agent { light, snapshot, .. } = agent;
    run_checks([
        ("menu: stale snapshot", Hold::Busy, is_stale(snapshot, now)),
        ("menu: gone", Hold::Gone, !keeps_keyboard(agent)),
        ("menu: closed", Hold::Unknown, snapshot.input != Input::Dialog),
        ("menu: turn", Hold::Busy, light.any_source_says(Kind::Working) || !light.settled(snapshot.at)),
        ("menu: person", Hold::Person, snapshot.had_input_within(HOLD_AFTER_KEYS_MS) || snapshot.scrolled),
    ])?;
    Ok(Permit::new(snapshot, ESCAPE.to_owned()))
}

/// Returns the permit for the operator's own keys. They may go to a shell or a dialog, but not into a message.
pub(crate) fn keys(agent: &Agent, keys: &str, now: Millis) -> Result<Permit, Hold> {
    run_checks([
        ("keys: stale snapshot", Hold::Busy, is_stale(&agent.snapshot, now)),
        ("keys: gone", Hold::Gone, agent.light.life() >= Life::Unknown),
        ("keys: writing", Hold::Busy, agent.queue.writing()),
        ("keys: scrolled", Hold::Person, agent.snapshot.scrolled),
    ])?;
    Ok(Permit::new(&agent.snapshot, keys.to_owned()))
}
