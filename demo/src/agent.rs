//! One simulated agent, which works through its tool calls, asks, answers, rests, and begins again.

use muxhive_protocol::{
    ANSWER_EXCERPT, Activity, Agent, AgentId, Approval, Control, Evidence, Hold, Membership,
};
use muxhive_protocol::{Millis, Outcome, Source, State, Station, Todo, Totals, Turn};

use crate::changes;
use crate::samples::{Sample, SampleTurn};

const STEP_MS: Millis = 6000;
/// How long an agent that has finished waits before it takes its turn again.
const REST_MS: Millis = 120_000;
/// How far apart the turns are that an agent took before the demo began.
const PAST_TURN_MS: Millis = 25 * 60_000;
const KEPT_TURNS: usize = 20;

/// A simulated agent, and how far it has come in its turn.
#[derive(Default)]
pub struct Simulated {
    pub agent: Agent,
    pub sample: Sample,
    /// The turn that is running, or else the last one.
    pub turn: SampleTurn,
    /// The finished turns, the oldest first.
    pub history: Vec<Turn>,
    /// The index of the running tool call. Past the last one, the agent writes its answer.
    pub step: usize,
    /// Whether the person has held the agent's queue.
    pub held: bool,
    /// Whether the running turn has yet to make the sample's request.
    will_ask: bool,
    /// How many requests the agent has made.
    asked: i64,
    step_began: Millis,
    state_began: Millis,
}

impl Simulated {
    /// Makes the agent with this index, in the state and with the past turns of its sample.
    pub fn new(index: usize, sample: Sample, now: Millis) -> Self {
        let agent = Agent {
            id: AgentId(index as i64 + 1),
            name: sample.name.clone(),
            harness: sample.harness.clone(),
            mux_socket: "demo".into(),
            pane: format!("%{index}"),
            position: format!("demo:{}.0", index + 1),
            cwd: Some(format!("/demo/{}", sample.project)),
            project: Some(sample.project.clone()),
            evidence: Evidence { source: Source::Report, ..Evidence::default() },
            branch: Some(sample.branch.clone()),
            changes: changes::totals(&sample),
            check: sample.check,
            ports: sample.ports.clone(),
            topic: Some(sample.topic.clone()),
            context: Some(sample.context),
            usage: Some(Totals { cost: Some(f64::from(sample.context) * 0.037), ..Totals::default() }),
            hive: sample.role.clone().map(|role| Membership { role: Some(role), ..Membership::default() }),
            ..Agent::default()
        };
        // The numbers are arbitrary, and give each agent a different time in its state.
        let began = now.saturating_sub(1000 * (400 - 47 * index as Millis % 390));
        let mut simulated = Self { agent, sample: sample.clone(), ..Self::default() };
        for (turns_ago, turn) in (0..sample.turns.len() as Millis).rev().zip(sample.turns) {
            simulated.begin_turn(turn, began.saturating_sub(turns_ago * PAST_TURN_MS));
            if turns_ago > 0 || !matches!(sample.state, State::Working | State::NeedsYou) {
                simulated.end_turn(simulated.turn.outcome, simulated.step_began);
            }
        }
        simulated.will_ask = sample.asks.is_some();
        match sample.state {
            State::Working => simulated.start_step(1 + index / 10 % 2, began),
            State::NeedsYou => simulated.start_step(sample.tools.len(), began),
            state => simulated.enter(state, began),
        }
        simulated.step_began = now + 700 * (index as Millis % 7);
        simulated
    }

    /// Moves the agent on to what it does at `now`.
    pub fn advance(&mut self, now: Millis) {
        let waited = now.saturating_sub(self.step_began);
        match self.agent.state {
            _ if self.agent.control != Control::None => {}
            State::Working if waited < STEP_MS => {}
            State::Working if self.step < self.sample.tools.len() => self.start_step(self.step + 1, now),
            State::Working => self.end_turn(self.turn.outcome, now),
            State::Done if waited >= REST_MS && !self.sample.turns.is_empty() => {
                self.begin_turn(self.sample.turns.last().cloned().unwrap_or_default(), now);
                self.will_ask = self.sample.asks.is_some();
            }
            _ => {}
        }
        self.agent.state_ms = now.saturating_sub(self.state_began);
    }

    pub fn begin_turn(&mut self, turn: SampleTurn, now: Millis) {
        self.turn = turn;
        self.will_ask = false;
        self.start_step(0, now);
    }

    /// Runs the tool call with this index. Past the last one, the agent asks if it has yet to, or else thinks.
    pub fn start_step(&mut self, step: usize, now: Millis) {
        self.step = step;
        let tool = self.sample.tools.get(step).cloned();
        if let Some(ask) = self.sample.asks.clone().filter(|_| self.will_ask && tool.is_none()) {
            self.enter(State::NeedsYou, now);
            self.will_ask = false;
            self.asked += 1;
            self.agent.approval = Some(self.asked * 1000 + self.agent.id.0);
            self.agent.tool = Some(format!("{} {}", ask.tool, ask.summary));
            self.agent.station = Station::Mailbox;
        } else {
            self.enter(State::Working, now);
            self.agent.activity = Some(if tool.is_some() { Activity::Tool } else { Activity::Thinking });
            self.agent.station = tool.as_ref().map_or(Station::Desk, |(station, _)| *station);
            self.agent.subagents = u32::from(self.agent.station == Station::Tasks);
            self.agent.tool = tool.map(|(_, call)| call);
        }
        let items = &self.sample.todo;
        if let Some(last) = items.len().checked_sub(1) {
            let done = step.min(last);
            let current = Some(items[done].clone());
            self.agent.todo = Some(Todo { done: done as u32, total: items.len() as u32, current });
            self.agent.progress = Some((100 * done / items.len()) as u8);
        }
    }

    /// Ends the running turn, and adds it to the history.
    pub fn end_turn(&mut self, outcome: Outcome, now: Millis) {
        let (state, answer) = match outcome {
            Outcome::Done => (State::Done, Some(self.turn.answer.clone())),
            Outcome::Error => (State::Error, Some(self.turn.answer.clone())),
            _ => (State::Idle, None),
        };
        self.enter(state, now);
        self.agent.answer = answer.as_ref().map(|answer| answer.chars().take(ANSWER_EXCERPT).collect());
        self.agent.turn_ended_ms = Some(now);
        let prompt = Some(self.turn.prompt.clone());
        self.history.push(Turn { prompt, answer, outcome, ended_ms: now, ..Turn::default() });
        self.history.drain(..self.history.len().saturating_sub(KEPT_TURNS));
    }

    /// Ends the running turn early, if there is one.
    pub fn interrupt(&mut self, outcome: Outcome, now: Millis) {
        if matches!(self.agent.state, State::Working | State::NeedsYou) {
            self.end_turn(outcome, now);
        }
    }

    /// Sets the light, and clears what belongs to a step.
    pub fn enter(&mut self, state: State, now: Millis) {
        let agent = &mut self.agent;
        if agent.state != state {
            self.state_began = now;
        }
        self.step_began = now;
        agent.state = state;
        agent.evidence.detail = if state == State::Error { &self.turn.answer } else { "simulated" }.into();
        agent.station = Station::Desk;
        agent.activity = None;
        agent.tool = None;
        agent.approval = None;
        agent.subagents = 0;
        agent.todo = None;
        agent.progress = None;
    }

    /// Returns why a message would have to wait.
    pub fn hold(&self) -> Option<Hold> {
        let holds = [
            (self.agent.control != Control::None, Hold::Paused),
            (self.held, Hold::Held),
            (self.agent.state == State::NeedsYou, Hold::Dialog),
            (!self.agent.state.at_rest(), Hold::Busy),
        ];
        holds.into_iter().find_map(|(applies, hold)| applies.then_some(hold))
    }

    /// Returns the agent's open request.
    pub fn approval(&self) -> Option<Approval> {
        let id = self.agent.approval?;
        let ask = self.sample.asks.clone()?;
        Some(Approval {
            id,
            agent: self.agent.name.clone(),
            kind: ask.kind,
            tool: Some(ask.tool),
            summary: ask.summary,
            detail: ask.detail,
            diff: ask.diff,
            questions: ask.questions,
            always: ask.always,
            answerable: true,
            age_ms: self.agent.state_ms,
            ..Approval::default()
        })
    }
}
