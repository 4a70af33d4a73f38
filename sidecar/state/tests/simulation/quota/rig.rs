//! A floor of several Claude Codes, whose screens, hooks and transcripts a test makes up.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use muxhive_core::delivery::{Delivery, QueuedMessage};
use muxhive_core::pane::Pane;
use muxhive_core::report::Entry;
use muxhive_core::screen::{Capture, Input, Reading, RuleMatch, Shows};
use muxhive_core::stored::{AgentRow, Identity, LaunchSpec};
use muxhive_protocol::{Agent, AgentId, Hook, MessageId, Millis, ProcessKey, State};
use muxhive_state::{
    AgentPoll, Change, Effect, Event, FloorState, LastIds, NewAgent, Origin, QuotaSettings, Screen, Settings,
    Stored, Write,
};

use crate::engine::OneHarness;
use crate::world::PROFILES;

pub const MINUTE: Millis = 60_000;

/// What is true of one agent's CLI.
#[derive(Default)]
pub struct Cli {
    /// The number of the config folder that has its login.
    pub account: usize,
    /// What its screen shows, which is rest if this is `None`.
    pub shows: Option<Shows>,
    pub input: Input,
    /// Its screen as plain text.
    pub text: String,
    pub focused: bool,
    /// When the person last pressed a key in its pane.
    pub last_input: Option<Millis>,
    pub transcript: Vec<Entry>,
    /// How many lines of the transcript the running sidecar has read.
    lines_read: usize,
}

/// The state, with the CLIs and the store around it. Agents are known by their index in `clis`.
pub struct Rig {
    pub state: FloorState,
    pub now: Millis,
    pub clis: Vec<Cli>,
    /// The text of every notice so far.
    pub notices: Vec<String>,
    /// Every message that has been stored, with its agent.
    pub messages: BTreeMap<MessageId, (AgentId, QueuedMessage)>,
    rows: BTreeMap<AgentId, AgentRow>,
}

pub fn id(index: usize) -> AgentId {
    AgentId(index as i64 + 1)
}

fn process(index: usize) -> ProcessKey {
    ProcessKey { pid: index as u32 + 2, started: 0 }
}

fn restore(stored: Stored, now: Millis) -> FloorState {
    FloorState::restore(stored, Arc::new(OneHarness(PROFILES[0].clone())), now).unwrap()
}

impl Rig {
    /// Starts a floor with an agent at rest for each of these account numbers.
    pub fn new(accounts: &[usize], settings: QuotaSettings) -> Self {
        let now = 1_000_000_000_000;
        let mut rig = Self {
            state: restore(Stored::default(), now),
            now,
            clis: Vec::from_iter(accounts.iter().map(|&account| Cli { account, ..Cli::default() })),
            notices: Vec::new(),
            messages: BTreeMap::new(),
            rows: BTreeMap::new(),
        };
        for index in 0..accounts.len() {
            let pane = format!("%{index}");
            let identity =
                Identity { harness: "claude".into(), process: process(index), pane, ..Identity::default() };
            let launch = LaunchSpec::default();
            let new =
                NewAgent { identity, launch, config_folders: Vec::new(), started_at: now, starting: false };
            rig.apply(|change| change.watch(new).and_then(|id| change.put_on_floor(id).map(drop))).unwrap();
        }
        rig.start(settings);
        rig
    }

    /// Does what the engine does at a sidecar's start.
    fn start(&mut self, settings: QuotaSettings) {
        for index in 0..self.clis.len() {
            let folder = PathBuf::from(self.clis[index].account.to_string());
            self.apply(|change| change.agent(id(index)).unwrap().set_config_folders(vec![folder]));
            self.clis[index].lines_read = 0;
        }
        self.configure(settings);
        (0..self.clis.len()).for_each(|index| _ = self.poll(index));
    }

    pub fn configure(&mut self, quota: QuotaSettings) {
        let settings = Settings { quota, notify_on: vec![State::Error], ..Settings::default() };
        self.apply(|change| change.set_settings(settings));
    }

    /// Replaces the sidecar with one that knows only what was stored.
    pub fn crash(&mut self) {
        let messages_of = |agent: AgentId| {
            Vec::from_iter(self.messages.values().filter(|(to, _)| *to == agent).map(|(_, it)| it.clone()))
        };
        let stored = Stored {
            agents: Vec::from_iter(self.rows.iter().map(|(id, row)| (row.clone(), messages_of(*id)))),
            last_ids: LastIds { message: self.messages.len() as i64, ..LastIds::default() },
            ..Stored::default()
        };
        let settings = self.state.settings().quota;
        self.state = restore(stored, self.now);
        self.start(settings);
    }

    pub fn apply<T>(&mut self, event: impl FnOnce(&mut Change) -> T) -> T {
        let (result, effects) = self.state.apply(self.now, event);
        for effect in effects {
            match effect {
                Effect::Store(Write::Agent(row)) => _ = self.rows.insert(row.identity.id, *row),
                Effect::Store(Write::Message(to, message)) => {
                    _ = self.messages.insert(message.id, (to, message))
                }
                Effect::Publish(Event::Notice(notice)) => self.notices.push(notice.text),
                _ => {}
            }
        }
        result
    }

    /// Makes a hook that is dated now, and that names a transcript.
    pub fn new_hook(&self, event: muxhive_protocol::Event) -> Hook {
        Hook { transcript: Some("transcript".into()), ..Hook::new("claude", "", self.now, event) }
    }

    pub fn receive(&mut self, index: usize, hook: &Hook) {
        self.apply(|change| change.apply_hook(hook, Origin::Agent(process(index)), &[process(index)]));
    }

    /// Polls an agent's pane, and returns the delivery that this starts.
    pub fn poll(&mut self, index: usize) -> Option<Delivery> {
        let cli = &mut self.clis[index];
        let shows = RuleMatch { shows: cli.shows.unwrap_or(Shows::Rest), rule: String::new(), detail: None };
        let input = if cli.input == Input::default() { Input::Empty } else { cli.input.clone() };
        let reading = Reading { screen: Some(shows), input, text: cli.text.clone(), ..Reading::default() };
        let unread = &cli.transcript[std::mem::replace(&mut cli.lines_read, cli.transcript.len())..];
        let poll = AgentPoll {
            id: id(index),
            process: process(index),
            at: self.now,
            pane: Some(Pane { focused: cli.focused, last_input: cli.last_input, ..Pane::default() }),
            screen: Some(Arc::new(Screen { capture: Capture::default(), reading, changed_at: 0 })),
            entries: Vec::from_iter(unread.iter().map(|entry| (PathBuf::new(), entry.clone()))),
            ..AgentPoll::default()
        };
        self.apply(|change| change.apply_poll(poll))
    }

    pub fn view(&self, index: usize) -> Agent {
        self.state.view_of(id(index), self.now).unwrap()
    }
}
