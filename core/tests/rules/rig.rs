//! One agent with a built-in profile, a pane that the test fills, and a clock.

use std::sync::Arc;

use muxhive_core::Agent;
use muxhive_core::delivery::QueuedMessage;
use muxhive_core::delivery::guard::{self, PaneSnapshot};
use muxhive_core::light::{Life, Light, Observation, Traffic};
use muxhive_core::profile::Profile;
use muxhive_core::screen::{Input, Reading, RuleMatch, Shows};
use muxhive_protocol::{Activity, Call, Event, Hold, Hook, MessageId, MessageState, Millis, State, Station};

/// The evidence of a screen that shows a running turn.
pub const BUSY: Shows = Shows::Working(Activity::Thinking);
const POLL_INTERVAL_MS: Millis = 200;

/// Loads a harness's built-in profile.
pub fn profile(harness: &str) -> Arc<Profile> {
    let file = format!("{}/../hooks/harnesses/{harness}/profile.toml", env!("CARGO_MANIFEST_DIR"));
    Arc::new(toml::from_str(&std::fs::read_to_string(file).unwrap()).unwrap())
}

/// Returns a tool call whose digest follows from its tool and summary.
pub fn call(tool: &str, summary: &str) -> Call {
    let digest = Some(format!("{tool} {summary}"));
    Call { tool: tool.into(), station: Station::Terminal, summary: summary.into(), digest, ..Call::default() }
}

/// Returns the hook event for a prompt that a person submitted.
pub fn prompt(text: &str) -> Event {
    Event::Prompt { text: text.into(), system: false }
}

/// Returns the hook event for a turn that finished.
pub fn stop() -> Event {
    Event::TurnEnd { answer: None, subagents: None, background: None }
}

/// An agent under test, with the state of its pane and a simulated clock.
pub struct Rig {
    pub agent: Agent,
    pub now: Millis,
    pub life: Life,
    pub focused: bool,
    /// When the person last typed in the pane.
    pub last_input: Option<Millis>,
    pub input_is_guessed: bool,
    pub traffic: Option<Traffic>,
    /// What the screen rules find at each poll.
    pub reading: Reading,
    last_message_id: i64,
}

impl Rig {
    /// Returns an agent whose process has only just appeared, with nothing on its screen.
    pub fn starting(harness: &str) -> Self {
        let now = 1_000_000;
        let (starting, unseen) = (true, false);
        let agent = Agent::new(profile(harness), Light::new(starting, unseen, now));
        Self {
            agent,
            now,
            life: Life::Foreground,
            focused: false,
            last_input: None,
            input_is_guessed: false,
            traffic: None,
            reading: Reading::default(),
            last_message_id: 0,
        }
    }

    /// Returns an agent that has settled at an empty input box.
    pub fn at_rest(harness: &str) -> Self {
        let mut rig = Self::starting(harness);
        rig.shows(Shows::Rest, Input::Empty).waits(1000);
        rig
    }

    /// Returns an agent that is in a turn, according to its hooks and its screen.
    pub fn working(harness: &str) -> Self {
        let mut rig = Self::at_rest(harness);
        rig.gets_hook(prompt("go")).shows(BUSY, Input::Empty).waits(1000);
        rig
    }

    /// Builds a hook that fires now, without giving it to the agent.
    pub fn build_hook(&self, subagent: Option<&str>, event: Event) -> Hook {
        Hook { subagent: subagent.map(Into::into), ..Hook::new("test", "Hook", self.now, event) }
    }

    /// Gives the agent a hook of its own.
    pub fn gets_hook(&mut self, event: Event) -> &mut Self {
        self.gets_hook_from(None, event)
    }

    /// Gives the agent a hook of `subagent`, or of its own for `None`.
    pub fn gets_hook_from(&mut self, subagent: Option<&str>, event: Event) -> &mut Self {
        self.now += 1;
        self.agent.hook(&self.build_hook(subagent, event), self.now);
        self
    }

    /// Changes what the pane shows, and polls it once.
    pub fn shows(&mut self, shows: impl Into<Option<Shows>>, input: Input) -> &mut Self {
        let screen = shows.into().map(|shows| RuleMatch { shows, rule: "rule".into(), detail: None });
        self.reading = Reading { screen, input, ..Reading::default() };
        self.waits(POLL_INTERVAL_MS)
    }

    /// Advances the clock by at least `span`, and polls the pane all the while.
    pub fn waits(&mut self, span: Millis) -> &mut Self {
        for _ in 0..span.div_ceil(POLL_INTERVAL_MS) {
            self.now += POLL_INTERVAL_MS;
            let observation = Observation {
                life: self.life,
                focused: self.focused,
                reading: Some(&self.reading),
                traffic: self.traffic.as_ref(),
                ..Observation::default()
            };
            let snapshot = PaneSnapshot {
                at: self.now,
                input: self.reading.input.clone(),
                last_input: self.last_input,
                input_is_guessed: self.input_is_guessed,
                readable: true,
                ..PaneSnapshot::default()
            };
            self.agent.observe(observation, snapshot, self.now);
        }
        self
    }

    pub fn state(&self) -> State {
        self.agent.light.state()
    }

    /// Queues a message from the operator.
    pub fn queues(&mut self, text: &str) -> MessageId {
        self.last_message_id += 1;
        let id = MessageId(self.last_message_id);
        self.agent.queue.enqueue(QueuedMessage::new(id, "operator".into(), text.into(), self.now));
        self.agent.update_hold(self.now);
        id
    }

    /// Returns why the first message waits, and asserts that a delivery starts only if nothing holds it.
    pub fn hold(&self) -> Option<Hold> {
        let hold = self.agent.queue.hold();
        assert_eq!(self.agent.clone().start_delivery(self.now).is_some(), hold.is_none());
        hold
    }

    pub fn state_of(&self, id: MessageId) -> MessageState {
        self.agent.queue.get(id).unwrap().state
    }

    /// Starts the first message's delivery, and returns its id and the keys of its paste.
    pub fn pastes(&mut self) -> (MessageId, String) {
        let id = self.agent.start_delivery(self.now).expect("the message is held").message;
        (id, guard::paste(&self.agent, self.agent.queue.get(id).unwrap(), self.now).unwrap().spend().text)
    }

    /// Presses Enter, if the guard permits that while the box shows `input`.
    pub fn enters(&mut self, id: MessageId, input: Input) -> Result<(), Hold> {
        self.shows(Shows::Rest, input);
        guard::enter(&self.agent, self.agent.queue.get(id).unwrap(), self.now)?;
        self.agent.begin_enter(self.now);
        self.agent.queue.finish_writing(id);
        Ok(())
    }
}
