//! An agent CLI in a pane: what the person does to it, and what muxhive reports about it.

use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use muxhive_protocol::{self as protocol, Degraded, Hold, Message, MessageState, State};

use super::wait::{STAY_DURATION, TIMEOUT};
use super::{Harness, Pane, latency, stays, until, until_some};

/// The states of an agent at rest. `done` turns `idle` while the person watches, so either will do.
pub const REST: &[State] = &[State::Idle, State::Done];

/// A turn that the person started.
pub struct Turn {
    pub prompt: String,
    /// When the person pressed Enter.
    pub at: Instant,
}

/// An agent CLI in a pane. A method that names a condition waits for it, and panics on a timeout.
pub struct Agent<'a> {
    pub harness: &'static Harness,
    pane: Pane<'a>,
}

impl<'a> Deref for Agent<'a> {
    type Target = Pane<'a>;

    fn deref(&self) -> &Pane<'a> {
        &self.pane
    }
}

/// The person's actions.
impl<'a> Agent<'a> {
    pub fn new(harness: &'static Harness, pane: Pane<'a>) -> Self {
        Self { harness, pane }
    }

    /// Waits for a fresh session's input box, trusting new hooks on the way.
    #[track_caller]
    pub fn ready(&self) -> Instant {
        self.await_start(|screen| screen.contains(self.harness.ready))
    }

    /// Waits until a fresh session has taken `message`, which may fill the box before it is seen empty.
    #[track_caller]
    pub fn ready_or_busy_with(&self, message: &Message) {
        let has_left_queue = || self.rig.muxhive.message(message.id).state != MessageState::Queued;
        self.await_start(|_| has_left_queue());
    }

    #[track_caller]
    fn await_start(&self, has_started: impl Fn(&str) -> bool) -> Instant {
        until(&format!("{} to start", self.harness.id), || {
            let screen = self.screen();
            if let Some(review) =
                self.harness.hook_review.as_ref().filter(|review| screen.contains(review.shows))
            {
                self.time_state(&[State::NeedsYou], "hook review", Instant::now());
                self.answer(review.accept);
                self.no_longer_shows(review.shows);
                return false;
            }
            has_started(&screen)
        })
    }

    /// Starts the CLI again in the shell that it exited to.
    #[track_caller]
    pub fn restart(&self) {
        self.run("clear");
        self.no_longer_shows(self.harness.ready);
        self.run(self.harness.id);
        self.time_state(REST, "start", self.ready());
    }

    /// Submits a script (see tests/lab/model/script.py), and waits until the model has it.
    #[track_caller]
    pub fn prompt(&self, script: &str) -> Turn {
        let turn = self.submit(script);
        self.rig.model.receives(&turn.prompt, 0);
        turn
    }

    /// Submits a script like [`Self::prompt`], and records how long the light took to show work.
    #[track_caller]
    pub fn timed_prompt(&self, script: &str) -> Turn {
        let turn = self.submit(script);
        self.time_state(&[State::Working], "a prompt", turn.at);
        self.rig.model.receives(&turn.prompt, 0);
        turn
    }

    #[track_caller]
    fn submit(&self, script: &str) -> Turn {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let tag = format!("turn{}.", COUNT.fetch_add(1, Ordering::Relaxed));
        let prompt = format!("{script} {tag}");
        self.pastes(&prompt);
        let mut pasted = Instant::now();
        until(&format!("{} to show {tag}", self.id), || {
            // Gemini drops a paste while it redraws after a clear.
            let is_shown = self.screen().contains(&tag);
            if !is_shown && self.harness.drops_input && pasted.elapsed().as_secs() >= 20 {
                self.pastes(&prompt);
                pasted = Instant::now();
            }
            is_shown
        });
        let mut at = self.press(&["Enter"]);
        let mut pressed = Instant::now();
        until(&format!("{tag} to be submitted"), || {
            // On a busy machine Gemini takes an Enter after a paste for a newline, and a person presses it again.
            let is_submitted = !self.harness.drops_input || self.rig.model.has_seen(&tag);
            if !is_submitted && pressed.elapsed().as_secs() >= 5 {
                at = self.press(&["Enter"]);
                pressed = Instant::now();
            }
            is_submitted
        });
        Turn { prompt, at }
    }

    /// Presses keys in a dialog, after the time it takes to read one: the CLIs ignore keys that come sooner.
    pub fn answer(&self, keys: &[&str]) -> Instant {
        // A dialog looks the same before and after it starts to take keys, so there is no condition to wait on.
        std::thread::sleep(std::time::Duration::from_millis(700));
        self.press(keys)
    }

    /// Types a slash command, and leaves the Enter to the caller.
    #[track_caller]
    pub fn type_command(&self, command: &str) {
        let before = self.screen().matches(command).count();
        self.types(command);
        until(&format!("{command} to be typed"), || self.screen().matches(command).count() > before);
        // Enter takes the picker's entry, and the picker lags behind the input box. No text tells when it has
        // caught up: the command is in its list all along, and only a colour marks the chosen entry.
        std::thread::sleep(std::time::Duration::from_millis(500));
    }

    /// Clears the conversation, so that the model does not read an interrupted prompt and the next as one.
    #[track_caller]
    pub fn clears_conversation(&self) {
        self.type_command(self.harness.clear);
        self.press(&["Enter"]);
        // `DO[` starts each instruction to the scripted model, so it is gone once the old prompts are.
        self.no_longer_shows("DO[");
        self.settles();
    }

    pub fn erase_line(&self) -> Instant {
        self.press(self.harness.erase)
    }
}

/// Checks of the light.
impl Agent<'_> {
    /// Picks this pane's agent from a list. A running agent is preferred to those that exited in the pane.
    fn find_in(&self, agents: Vec<protocol::Agent>) -> Option<protocol::Agent> {
        let in_pane = agents.into_iter().filter(|agent| agent.pane == self.id);
        in_pane.min_by_key(|agent| (agent.state == State::Gone, agent.state_ms))
    }

    /// Returns the agent's entry in `muxhive status`.
    #[track_caller]
    pub fn status(&self) -> Option<protocol::Agent> {
        self.find_in(self.rig.muxhive.agents())
    }

    /// Waits until the agent's entry satisfies a condition, and returns it. `what` names the wait in a
    /// failure.
    #[track_caller]
    pub fn status_when(&self, what: &str, condition: impl Fn(&protocol::Agent) -> bool) -> protocol::Agent {
        until_some(what, || self.status().filter(&condition))
    }

    /// Waits until the light shows one of `states`, and returns the agent's entry.
    #[track_caller]
    pub fn await_state(&self, states: &[State]) -> protocol::Agent {
        self.status_when(&format!("the light to be one of {states:?}"), |agent| states.contains(&agent.state))
    }

    /// Waits until the light shows one of `states`, and records how long after `since` that was. `transition`
    /// names the measurement.
    #[track_caller]
    pub fn time_state(&self, states: &[State], transition: &str, since: Instant) {
        let feed = self.rig.muxhive.watch();
        let mut lights = feed.floors(TIMEOUT).filter_map(|floor| self.find_in(floor.agents));
        let Some(agent) = lights.find(|agent| states.contains(&agent.state)) else {
            panic!("after {transition}, the light never became one of {states:?}")
        };
        assert_eq!(agent.harness, self.harness.id);
        let unhooked =
            agent.degraded.iter().any(|mark| matches!(mark, Degraded::NoHooks | Degraded::ScreenOnly));
        let hooks = if unhooked { " (no hooks)" } else { "" };
        latency::record(
            format!("{} in {}", self.harness.id, agent.mux),
            &format!("{transition}{hooks}"),
            since,
        );
    }

    /// Waits until the agent has been at rest for a while.
    #[track_caller]
    pub fn settles(&self) {
        self.status_when("a lasting rest", |agent| {
            REST.contains(&agent.state) && agent.state_ms.min(agent.evidence.age_ms) > 1500
        });
    }

    /// Asserts for a few seconds that the light shows one of `states`. Even a flicker fails.
    #[track_caller]
    pub fn remains(&self, states: &[State]) {
        for floor in self.rig.muxhive.watch().floors(STAY_DURATION) {
            let light = self.find_in(floor.agents).map(|agent| (agent.state, agent.evidence));
            let is_right = light.as_ref().is_some_and(|(state, _)| states.contains(state));
            assert!(is_right, "the light should stay one of {states:?}, but was {light:?}");
        }
    }
}

/// Sending messages, and checks of their delivery.
impl Agent<'_> {
    /// Queues a message for the agent, and does not wait for it.
    #[track_caller]
    pub fn send(&self, text: &str) -> Message {
        self.rig.muxhive.send(&self.id, text)
    }

    #[track_caller]
    fn current_hold(&self, message: &Message) -> Option<Hold> {
        let now = self.rig.muxhive.message(message.id);
        assert_eq!(now.state, MessageState::Queued, "message {} should be held", now.id);
        now.hold
    }

    /// Waits until `message` is held for this reason.
    #[track_caller]
    pub fn await_hold(&self, message: &Message, hold: Hold) {
        until(&format!("the message to be held as {hold}"), || self.current_hold(message) == Some(hold));
    }

    /// Waits until `message` is held for this reason, and watches it stay away from the pane and the model.
    #[track_caller]
    pub fn assert_stays_held(&self, message: &Message, hold: Hold) {
        self.await_hold(message, hold);
        // A CLI that redraws by itself, as for a late hook, looks busy or typed into for a moment.
        let reasons = [hold, Hold::Busy, Hold::Person].map(Some);
        stays(&format!("the message is held as {hold}"), || reasons.contains(&self.current_hold(message)));
        self.await_hold(message, hold);
        assert!(!self.rig.model.has_seen(&message.text), "a held message reached the model");
        assert!(!self.screen().contains(&message.text), "a held message reached the pane");
    }

    /// Waits until `message` is `delivered`.
    #[track_caller]
    pub fn await_receipt(&self, message: &Message) {
        until(&format!("message {} to be delivered", message.id), || {
            let now = self.rig.muxhive.message(message.id);
            // A CLI that gets little of the processor gives its receipt late, which still counts.
            let is_late = now.note.as_ref().is_some_and(|note| note.starts_with("Enter was pressed"));
            let is_lost = matches!(now.state, MessageState::Unconfirmed | MessageState::Cancelled);
            assert!(!is_lost || is_late, "message {} is {}: {:?}", now.id, now.state, now.note);
            now.state == MessageState::Delivered
        });
    }

    /// Waits until `message` is `delivered`, and checks that the model got it once and whole.
    #[track_caller]
    pub fn receives(&self, message: &Message) {
        self.await_receipt(message);
        self.model_gets(message);
    }

    /// Waits until the model has `message`, and asserts that it got one whole copy.
    #[track_caller]
    pub fn model_gets(&self, message: &Message) {
        let word = message.text.split(|c: char| !c.is_alphanumeric()).max_by_key(|word| word.len()).unwrap();
        let copies = until_some("the message to reach the model", || {
            let mut prompts = self.rig.model.prompts_with(word);
            prompts.retain(|prompt| is_same_text(&message.text, prompt));
            Some(prompts.len()).filter(|copies| *copies > 0)
        });
        assert_eq!(copies, 1, "copies of message {} that the model got", message.id);
    }

    /// Waits until the model has `message`, and muxhive, which got no receipt, calls it `unconfirmed`.
    #[track_caller]
    pub fn arrives_without_receipt(&self, message: &Message) {
        self.model_gets(message);
        until("the message to be unconfirmed", || {
            self.rig.muxhive.message(message.id).state == MessageState::Unconfirmed
        });
    }

    /// Sends a message, and waits for it to arrive.
    #[track_caller]
    pub fn deliver(&self, text: &str) -> Message {
        let message = self.send(text);
        assert_eq!(message.text, text);
        self.receives(&message);
        message
    }
}

/// Whether two texts are equal but for an outer space, or one character that muxhive inserted so that the
/// CLI takes a trigger, such as a leading `/` or `!`, as plain text.
fn is_same_text(sent: &str, got: &str) -> bool {
    let got = got.strip_prefix(' ').unwrap_or(got);
    let got = got.strip_suffix(' ').unwrap_or(got);
    let common_len =
        sent.char_indices().zip(got.chars()).find(|((_, a), b)| a != b).map_or(sent.len(), |((at, _), _)| at);
    let mut rest = got.get(common_len..).unwrap_or_default().chars();
    got == sent
        || (rest.next().is_some_and(|escape| !escape.is_alphanumeric())
            && rest.as_str() == &sent[common_len..])
}
