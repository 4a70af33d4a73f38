//! The engine around the state: polls that take time, commits that lag, and crashes.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use muxhive_core::delivery::guard::{HOLD_AFTER_KEYS_MS, Wrapper};
use muxhive_core::light::{Kind, Life};
use muxhive_core::pane::{self, WrapperSnapshot};
use muxhive_core::profile::Profile;
use muxhive_core::report::{Entry, Record};
use muxhive_core::stored::{Identity, LaunchSpec};
use muxhive_protocol::{Activity, AgentId, Call, Error, Hook, KeyReload, MuxKind, ProcessKey};
use muxhive_state::{
    AgentChange, AgentEntry, AgentPoll, Change, Effect, FloorState, Harnesses, NewAgent, Origin, QueueEdit,
    Write,
};

use crate::cli::{self, Pane};
use crate::oracle::{SentMessage, Verdict};
use crate::people::OperatorRequest;
use crate::world::{Event, Time, World};
use crate::writer::{ActiveDelivery, WRITE_MS};

/// The id that the state gives the one agent of a simulation.
pub const AGENT: AgentId = AgentId(1);

const PROCESS: ProcessKey = ProcessKey { pid: 2, started: 0 };

/// How long the engine waits for a fresh poll before it goes on without one.
pub const POLL_TIMEOUT_MS: Time = 2000;

/// The only profile of a simulation.
pub struct OneHarness(pub Arc<Profile>);

impl Harnesses for OneHarness {
    fn profile(&self, _: &str) -> Result<Arc<Profile>, Error> {
        Ok(self.0.clone())
    }

    fn agent_clis(&self) -> Vec<String> {
        Vec::new()
    }

    fn profile_file(&self, harness: &str) -> PathBuf {
        harness.into()
    }

    fn runs_subagent(&self, _: &str, _: &Call) -> bool {
        false
    }

    fn pause_caveat(&self, _: &str) -> Option<&'static str> {
        None
    }
}

/// All that a running sidecar has in memory, and that a crash loses.
pub struct Sidecar {
    pub state: FloorState,
    pub deliveries: Vec<ActiveDelivery>,
    /// The state's writes that have yet to be committed.
    uncommitted: Vec<Write>,
    pub store_fails: bool,
    /// When the next poll begins. It is `None` during a poll.
    next_poll: Option<Time>,
    /// Whether another poll has been asked for since the latest began.
    poll_requested: bool,
    /// The latest poll that the state was given.
    pub last_poll: Option<Rc<Poll>>,
    /// Whether any poll has found the agent in the foreground. The screen of a suspended one is not its own.
    pub has_read_screen: bool,
    /// How many lines of the transcript the state has been given.
    lines_read: usize,
    /// The operator's request to press keys that waits for a fresh poll, and when it was made.
    pub waiting_request: Option<(Time, OperatorRequest)>,
}

impl Sidecar {
    /// Returns the agent's entry, unless the agent has left the floor.
    pub fn entry(&self) -> Option<&AgentEntry> {
        self.state.get(AGENT).ok()
    }

    /// Whether a hook has opened a turn that the pane does not show.
    pub fn awaits_turn_start(&self) -> bool {
        let mut lights = self.entry().into_iter().map(|entry| &entry.agent.light);
        lights.any(|light| {
            light.activity() == Some(Activity::Thinking) && !light.every_source_says(Kind::Working)
        })
    }

    /// Returns the light, the hold and each message's state, for a trace.
    pub fn summary(&self) -> String {
        let Some(AgentEntry { agent, .. }) = self.entry() else { return "left".into() };
        let messages = agent.queue.messages().iter();
        let states =
            messages.map(|message| format!(" {}:{:.1}", cli::index_of(&message.text), message.state.word()));
        format!("{} {:?}{}", agent.light.state(), agent.queue.hold(), states.collect::<String>())
    }
}

/// One poll: what was true when it began, and what it read.
pub struct Poll {
    pub time: Time,
    /// The pane as it really was.
    pub pane: Pane,
    /// The pane as its screen showed it, which may be out of date.
    pub drawn: Rc<Pane>,
    /// When the person had really last pressed a key.
    pub last_key: Option<Time>,
    /// How many lines the transcript had.
    lines: usize,
}

impl std::fmt::Debug for Poll {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:?} at {}", self.drawn, self.time)
    }
}

/// What a poll in progress will give to the state.
pub struct PollResult(AgentPoll);

impl std::fmt::Debug for PollResult {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:?}", self.0.screen.as_ref().map(|screen| &screen.reading.input))
    }
}

/// Work that a sidecar has scheduled for itself. A `usize` is the index of a message.
#[derive(Debug)]
pub enum Task {
    BeginPoll,
    EndPoll(Rc<Poll>, Box<PollResult>),
    Commit,
    /// The writer waits for a commit.
    Sync(usize),
    /// The writer asks for a poll.
    RequestPoll(usize),
    /// The writer stops waiting for the poll that it asked for at this time.
    PollTimeout(usize, Time),
    /// The writer's write to the pane has returned: with `true` if it may have succeeded.
    Written(usize, bool),
    /// The operator's request that was made at this time stops waiting for a poll.
    RequestTimeout(Time),
    /// The keys of the operator's request are pressed, if the guard permits that.
    PressKeys(OperatorRequest),
}

impl World {
    /// Returns the sidecar, which must be running.
    pub fn sidecar(&mut self) -> &mut Sidecar {
        self.sidecar.as_mut().unwrap()
    }

    pub fn schedule_task(&mut self, delay: Time, task: Task) {
        self.schedule_in(delay, Event::Task(self.sidecar_number, task));
    }

    /// Applies an event to the state, and schedules the commit of the writes that it returns.
    fn apply<T>(&mut self, event: impl FnOnce(&mut Change) -> T) -> T {
        let now = self.now();
        let (result, effects) = self.sidecar().state.apply(now, event);
        let uncommitted = &mut self.sidecar().uncommitted;
        let before = uncommitted.len();
        for effect in effects {
            if let Effect::Store(write) = effect {
                uncommitted.push(write);
            }
        }
        if uncommitted.len() > before {
            let delay = self.rng.u64(1..80);
            self.schedule_task(delay, Task::Commit);
        }
        result
    }

    /// Applies an event to the agent, unless the agent has left the floor.
    pub fn apply_to_agent<T>(&mut self, event: impl FnOnce(&mut AgentChange) -> T) -> Option<T> {
        self.apply(|change| change.agent(AGENT).ok().map(|mut agent| event(&mut agent)))
    }

    /// Commits the state's writes, and returns whether that succeeded.
    pub fn commit(&mut self) -> bool {
        let sidecar = self.sidecar.as_mut().unwrap();
        let fails = self.disk.full && !sidecar.uncommitted.is_empty();
        if !fails {
            sidecar.uncommitted.drain(..).for_each(|write| self.disk.write(write));
        }
        sidecar.store_fails = fails;
        self.apply(|change| change.set_store_fails(fails));
        !fails
    }

    pub fn crash(&mut self) {
        if self.sidecar.is_some() {
            self.sidecar = None;
            self.cli.turn_end_that_holds_queue = None;
            self.lift_fence();
            let delay = self.rng.u64(2 * WRITE_MS..5000);
            self.schedule_in(delay, Event::StartSidecar);
        }
    }

    /// Starts a sidecar on what the store has.
    pub fn start_sidecar(&mut self) {
        // tmux says when a client last typed, but not in a pane that the client has left since.
        if let Some(key) = &mut self.cli.last_key {
            key.stamp
                .take_if(|_| !self.wrapped && self.time > key.time + HOLD_AFTER_KEYS_MS && self.rng.bool());
        }
        let harnesses = Arc::new(OneHarness(self.profile.clone()));
        self.sidecar = Some(Sidecar {
            state: FloorState::restore(self.disk.load(), harnesses, self.now()).unwrap(),
            deliveries: Vec::new(),
            uncommitted: Vec::new(),
            store_fails: false,
            next_poll: Some(self.time),
            poll_requested: false,
            last_poll: None,
            has_read_screen: false,
            lines_read: 0,
            waiting_request: None,
        });
        self.sidecar_number += 1;
        self.sidecar_started = self.time;
        self.cli.turn_end_that_holds_queue = None;
        if self.sidecar_number == 1 {
            self.discover_agent();
        }
        let hook_folders = BTreeSet::from([(self.harness.to_owned(), PathBuf::new())]);
        self.apply(|change| change.set_hook_folders(hook_folders));
        self.apply_to_agent(|agent| agent.set_config_folders(vec![PathBuf::new()]));
        self.redraw();
        self.schedule_task(0, Task::BeginPoll);
    }

    fn discover_agent(&mut self) {
        let identity = Identity {
            id: AGENT,
            name: String::new(),
            harness: self.harness.to_owned(),
            process: PROCESS,
            mux: MuxKind::Tmux,
            mux_socket: String::new(),
            server: ProcessKey { pid: 1, started: 0 },
            pane: String::new(),
            cwd: None,
            project: None,
            session: None,
            transcript: None,
            adopted: false,
            hooked: false,
        };
        let launch = LaunchSpec::default();
        let new = NewAgent {
            identity,
            launch,
            config_folders: Vec::new(),
            started_at: self.now(),
            starting: false,
        };
        self.apply(|change| change.watch(new).and_then(|id| change.put_on_floor(id).map(drop))).unwrap();
        self.commit();
    }

    /// Whether a request that has to be stored would be accepted.
    pub fn accepts_requests(&self) -> bool {
        !self.disk.full && self.sidecar.as_ref().and_then(Sidecar::entry).is_some()
    }

    /// Has one of three senders send the next message.
    pub fn send(&mut self) {
        if !self.accepts_requests() {
            return;
        }
        let text = cli::text(self.sent.len());
        let sender = self.rng.u8(..3);
        self.sent.push(SentMessage { sender, at: self.time, ..SentMessage::default() });
        self.disk.messages.push(None);
        // `false`: it is a plain message, and not a slash command.
        let message =
            self.apply(|change| change.queue_message(AGENT, &sender.to_string(), text, false)).unwrap();
        if self.forces_messages {
            self.apply_to_agent(|agent| agent.edit_message(message, QueueEdit::Force, "").unwrap());
        }
        self.request_poll();
    }

    /// Gives a hook to the sidecar, if one runs.
    pub fn receive_hook(&mut self, hook: &Hook) {
        if self.sidecar.is_some() {
            self.apply(|change| change.apply_hook(hook, Origin::Agent(PROCESS), &[PROCESS]));
            self.request_poll();
        }
    }

    pub fn request_poll(&mut self) {
        self.sidecar().poll_requested = true;
        self.poll_within(15);
    }

    fn poll_within(&mut self, delay: Time) {
        let due = self.time + delay;
        if self.sidecar().next_poll.is_some_and(|next| due < next) {
            self.sidecar().next_poll = Some(due);
            self.schedule_task(delay, Task::BeginPoll);
        }
    }

    pub fn run_task(&mut self, task: Task) -> Verdict {
        let time = self.time;
        match task {
            Task::BeginPoll if self.sidecar().next_poll == Some(time) => self.begin_poll(),
            Task::BeginPoll => {}
            Task::EndPoll(poll, result) => self.end_poll(poll, result.0),
            Task::Commit => {
                let committed = self.commit();
                if !committed {
                    self.schedule_task(1000, Task::Commit);
                }
            }
            Task::Sync(index) => {
                let committed = self.commit();
                self.advance_delivery(index, committed);
            }
            Task::RequestPoll(index) => self.await_poll(index),
            Task::PollTimeout(index, asked_at) => self.stop_awaiting_poll(index, asked_at),
            Task::Written(index, succeeded) => self.advance_delivery(index, succeeded),
            Task::RequestTimeout(requested_at) => self.start_request_if(|at| at == requested_at),
            Task::PressKeys(request) => return self.press_keys(request),
        }
        Ok(())
    }

    /// Lets the operator's waiting request go on, if `is_due` accepts the time at which it was made.
    fn start_request_if(&mut self, is_due: impl Fn(Time) -> bool) {
        if let Some((_, request)) =
            self.sidecar().waiting_request.take_if(|(requested_at, _)| is_due(*requested_at))
        {
            self.schedule_task(0, Task::PressKeys(request));
        }
    }

    fn begin_poll(&mut self) {
        let cli = &self.cli;
        let fenced = cli.fence.is_some();
        let last_input = cli.last_key.and_then(|key| key.stamp);
        let wrapper = self.wrapped.then_some(WrapperSnapshot {
            wrapper: Wrapper { pid: 0, inputs: cli.inputs },
            report: None,
            last_input,
            fenced,
            gave_hooks: false,
            proxy: None,
        });
        let result = AgentPoll {
            id: AGENT,
            process: PROCESS,
            at: self.now(),
            life: cli.pane.life,
            pane: Some(pane::Pane { last_input, scrolled: cli.pane.scrolled, ..pane::Pane::default() }),
            screen: cli.screen.clone(),
            report: None,
            has_history: false,
            shell: None,
            entries: Vec::new(),
            wrapper,
        };
        let poll = Poll {
            time: self.time,
            pane: Pane { scrolled: cli.pane.scrolled && !fenced, ..cli.pane.clone() },
            drawn: cli.drawn.clone(),
            last_key: cli.last_key.map(|key| key.time),
            lines: cli.transcript.len(),
        };
        let is_slow = self.chance(self.faults.slow_poll);
        let duration = self.rng.u64(if is_slow { 500..4000 } else { 5..40 });
        self.sidecar().next_poll = None;
        self.sidecar().poll_requested = false;
        self.schedule_task(duration, Task::EndPoll(Rc::new(poll), Box::new(PollResult(result))));
    }

    fn end_poll(&mut self, poll: Rc<Poll>, mut result: AgentPoll) {
        let lines_read = std::mem::replace(&mut self.sidecar().lines_read, poll.lines);
        for (at, prompt) in &self.cli.transcript[lines_read..poll.lines] {
            result.entries.push((PathBuf::new(), Entry { at: *at, record: Record::Prompt(prompt.clone()) }));
        }
        self.note_recovery(&poll);
        let keys = self.cli.keys.clone();
        let delivery = self.apply(|change| {
            if change.next_deadline(change.now()) == Some(change.now()) {
                change.tick(&BTreeSet::new());
            }
            change.agent(AGENT).ok()?.set_key_settings(keys, KeyReload::OnEdit);
            change.apply_poll(result)
        });
        let began_at = poll.time;
        self.sidecar().has_read_screen |= poll.pane.life == Life::Foreground;
        self.sidecar().last_poll = Some(poll);
        self.schedule_next_poll();
        self.wake_deliveries(began_at);
        if let Some(delivery) = delivery {
            self.start_delivery(delivery);
        }
        self.start_request_if(|requested_at| requested_at <= began_at);
    }

    fn schedule_next_poll(&mut self) {
        let now = self.now();
        let sidecar = self.sidecar();
        let light = sidecar.entry().map(|entry| &entry.agent.light);
        let delay = match light {
            _ if sidecar.poll_requested => 15,
            Some(light) if light.state().at_rest() && !light.settled(now) => 200,
            _ => 1000,
        };
        // This marks the poll as over, so that `poll_within` schedules the next.
        sidecar.next_poll = Some(Time::MAX);
        self.poll_within(delay);
    }
}
