//! One simulation of lanes, step by step: the agents act, and the engine polls, probes and answers their hooks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use muxhive_core::lanes::{Arrival, MAX_STAY_MS, ORPHAN_GRACE_MS};
use muxhive_core::light::Life;
use muxhive_core::report::{Report, Status};
use muxhive_core::stored::{Identity, LaunchSpec};
use muxhive_protocol::{AgentId, Event, Hook, Millis, ProcessKey};
use muxhive_state::{AgentPoll, Change, FloorState, NewAgent, Origin, Settings, Stored};

use super::cli::{Cli, Fate, Phase, TrueCall, describe};
use crate::engine::OneHarness;
use crate::world::{PROFILES, Time};

const STEP_MS: Time = 1000;

/// How long crashes and jumps of the clock go on.
const FAULT_PHASE_MS: Time = 60_000;

/// How long all calls may take together, besides an hour for each command that never ends.
const TIME_LIMIT_MS: Time = 1_200_000;

const REST: Status = Status::Rest { background: false };

pub struct World {
    seed: u64,
    rng: Rng,
    time: Time,
    /// What the clock showed at time 0.
    epoch: Millis,
    sizes: BTreeMap<String, u32>,
    /// The sidecar's state, or `None` while it is dead.
    state: Option<FloorState>,
    clis: Vec<Cli>,
    calls: Vec<TrueCall>,
    /// How often each thing of note has happened.
    pub counts: BTreeMap<String, u64>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let sizes = ["builds", "tests"].map(|name| (name.to_owned(), rng.u32(1..=2))).into();
        let count = rng.u32(2..=6);
        let cli = |number: u32| Cli {
            id: AgentId(0),
            process: ProcessKey { pid: 10 + number, started: 0 },
            is_dead: false,
            status: (REST, 0),
            starts_batches: rng.bool(),
            has_kept_turn: false,
            turns_left: rng.u32(1..=3),
        };
        let clis = (0..count).map(cli).collect();
        let counts = BTreeMap::new();
        Self { seed, rng, time: 0, epoch: 1_000_000_000, sizes, state: None, clis, calls: Vec::new(), counts }
    }

    /// Runs until each agent has had its turns, or waits in a dialog, and the lanes are empty.
    pub fn run(&mut self) {
        self.start_sidecar();
        while !self.is_finished() {
            let watchers = self.calls.iter().filter(|call| call.fate == Fate::Watches).count() as Time;
            self.check(self.time < TIME_LIMIT_MS + watchers * MAX_STAY_MS, "a wait or a place never ends");
            self.time += STEP_MS;
            if self.time < FAULT_PHASE_MS || self.state.is_none() {
                self.inject_faults();
            }
            (0..self.calls.len()).for_each(|index| self.advance_call(index));
            (0..self.clis.len()).for_each(|agent| self.advance_turn(agent));
            self.poll();
            (0..self.calls.len()).for_each(|index| self.probe(index));
            (0..self.calls.len()).for_each(|index| self.answer_hook(index));
        }
    }

    fn is_finished(&self) -> bool {
        let is_done = |cli: &Cli| match cli.status.0 {
            _ if cli.is_dead => true,
            Status::Working => false,
            status => status == Status::NeedsYou || cli.turns_left == 0,
        };
        let is_over = |call: &TrueCall| {
            let ticket = call.ticket.and_then(|id| self.state.as_ref()?.lanes().get(id));
            matches!(call.phase, Phase::Done | Phase::Asking(Time::MAX) | Phase::Lingering(Time::MAX))
                && ticket.is_none_or(|ticket| !ticket.has_place() && !ticket.waits())
        };
        self.clis.iter().all(is_done) && self.calls.iter().all(is_over)
    }

    #[track_caller]
    fn check(&self, holds: bool, broken: &str) {
        let lanes = || self.state.as_ref().map(FloorState::lanes);
        assert!(holds, "{:#?}\n{:#?}\nSEEDS={}: {broken}, at {}", lanes(), self.calls, self.seed, self.time);
    }

    fn count(&mut self, what: &str) {
        *self.counts.entry(what.to_owned()).or_default() += 1;
    }

    fn now(&self) -> Millis {
        self.epoch + self.time
    }

    /// Returns a time that is at most `span` away.
    fn within(&mut self, span: Time) -> Time {
        self.time + self.rng.u64(..=span)
    }

    /// Applies an event to the state, unless the sidecar is dead.
    fn apply<T>(&mut self, event: impl FnOnce(&mut Change) -> T) -> Option<T> {
        let now = self.now();
        Some(self.state.as_mut()?.apply(now, event).0)
    }

    fn start_sidecar(&mut self) {
        let harnesses = Arc::new(OneHarness(PROFILES[0].clone()));
        self.state = Some(FloorState::restore(Stored::default(), harnesses, self.now()).unwrap());
        let settings = Settings { lane_sizes: self.sizes.clone(), ..Settings::default() };
        self.apply(|change| change.set_settings(settings));
        for agent in 0..self.clis.len() {
            let process = self.clis[agent].process;
            let identity = Identity {
                harness: "claude".into(),
                process,
                pane: format!("%{agent}"),
                ..Identity::default()
            };
            let launch = LaunchSpec::default();
            let new =
                NewAgent { identity, launch, config_folders: Vec::new(), started_at: 0, starting: false };
            let id = self.apply(|change| change.watch(new).and_then(|id| Ok(change.put_on_floor(id)?.id())));
            self.clis[agent].id = id.unwrap().unwrap();
        }
    }

    fn inject_faults(&mut self) {
        match self.rng.u8(..200) {
            0..60 if self.state.is_none() => self.start_sidecar(),
            0 => {
                self.count("crashes");
                self.state = None;
                self.calls.iter_mut().for_each(|call| call.ticket = None);
            }
            1 | 2 => {
                self.count("clock jumps");
                let jump = self.rng.u64(15_000..8_000_000);
                self.epoch = if self.rng.bool() { self.epoch + jump } else { self.epoch - jump };
            }
            _ => {}
        }
    }

    fn set_status(&mut self, agent: usize, status: Status) {
        self.clis[agent].status = (status, self.now());
    }

    /// Has an agent fire a hook, and gives that to the sidecar as the engine does.
    fn fire(&mut self, agent: usize, event: Event, subagent: Option<String>) -> Hook {
        let cli = &self.clis[agent];
        let (id, process, hook) = (cli.id, cli.process, cli.hook(event, subagent, self.now()));
        self.apply(|change| {
            change.apply_hook(&hook, Origin::Agent(process), &[process]);
            change.apply_hook_to_lanes(id, &hook);
        });
        hook
    }

    /// Begins an agent's next turn, or ends the one whose calls are all over.
    fn advance_turn(&mut self, agent: usize) {
        let cli = &self.clis[agent];
        if cli.is_dead || self.calls.iter().any(|call| call.agent == agent && call.is_open()) {
            return;
        }
        if cli.status.0 != REST {
            self.fire(agent, Event::SubagentEnd, Some("helper".into()));
            self.fire(agent, Event::TurnEnd { answer: None, subagents: Some(0), background: None }, None);
            self.set_status(agent, REST);
        } else if cli.turns_left > 0 && self.rng.u8(..4) == 0 {
            self.clis[agent].turns_left -= 1;
            self.set_status(agent, Status::Working);
            self.fire(agent, Event::Prompt { text: "test it".into(), system: false }, None);
            let subagent = (self.rng.u8(..4) == 0).then(|| "helper".to_owned());
            if subagent.is_some() {
                self.fire(agent, Event::SubagentStart, subagent.clone());
            }
            let is_batch = self.rng.u8(..5) == 0;
            let fates = if is_batch { vec![Fate::Ends; 2] } else { vec![Fate::pick(&mut self.rng)] };
            fates.into_iter().for_each(|fate| self.make_call(agent, subagent.clone(), fate));
        }
    }

    fn make_call(&mut self, agent: usize, subagent: Option<String>, fate: Fate) {
        let choices: [&[&str]; 4] = [&["tests"], &["tests"], &["builds"], &["builds", "tests"]];
        let lanes = Vec::from_iter(choices[self.rng.usize(..choices.len())].iter().map(|it| it.to_string()));
        let limit = if self.rng.u8(..8) == 0 { 15_000 } else { 24 * MAX_STAY_MS };
        let hook = self.fire(agent, Event::ToolStart { call: describe(self.calls.len()) }, subagent.clone());
        let arrival = Arrival {
            agent: self.clis[agent].id,
            hook: &hook,
            lanes: lanes.clone(),
            is_command: true,
            starts_alone: !self.clis[agent].starts_batches,
            nested: false,
            deadline: hook.at + limit - 2000,
        };
        let ticket = self.apply(|change| change.join_lanes(arrival)).flatten();
        let is_retry = std::mem::take(&mut self.clis[agent].has_kept_turn);
        let times_out_at = self.time + limit;
        let phase = Phase::Held;
        self.calls.push(TrueCall {
            agent,
            subagent,
            lanes,
            fate,
            phase,
            ticket,
            is_retry,
            times_out_at,
            started_at: 0,
        });
        self.answer_hook(self.calls.len() - 1);
        if self.calls.last().is_some_and(|call| call.phase == Phase::Held) {
            self.count("waits");
        }
    }

    /// Lets a call's waiting hook return, if the sidecar says so, has died, or has let it time out.
    fn answer_hook(&mut self, index: usize) {
        let TrueCall { phase, ticket: id, times_out_at, .. } = self.calls[index];
        if !matches!(phase, Phase::Held | Phase::Granted) {
            return;
        }
        let ticket = id.and_then(|id| self.state.as_ref()?.lanes().get(id));
        match ticket.map(|ticket| (ticket.waits(), ticket.refusal())) {
            Some((_, Some(refusal))) => {
                self.count(&format!("refusals: {refusal:?}"));
                self.leave_queue(index);
            }
            // A clock that was set back leaves the refusal to the shim.
            Some((true, _)) if phase == Phase::Held && self.time >= times_out_at => self.leave_queue(index),
            Some((true, _)) => {}
            placed => {
                if placed.is_some() {
                    self.check_entry(index);
                }
                match phase {
                    Phase::Granted => self.start_command(index),
                    _ => self.calls[index].phase = Phase::Ready,
                }
            }
        }
    }

    fn leave_queue(&mut self, index: usize) {
        let call = &mut self.calls[index];
        call.phase = Phase::Done;
        self.clis[call.agent].has_kept_turn = true;
        if let Some(ticket) = call.ticket.take() {
            self.apply(|change| change.leave_lanes(ticket));
        }
    }

    /// Checks that a call which the sidecar lets go finds room in each of its lanes, and overtakes nobody.
    fn check_entry(&mut self, index: usize) {
        self.count("entries");
        let call = &self.calls[index];
        let lanes = self.state.as_ref().unwrap().lanes();
        for lane in &call.lanes {
            // A sidecar knows no call from before its start.
            let known =
                || self.calls.iter().filter(|other| other.ticket.is_some() && other.lanes.contains(lane));
            let has_overstayed = |other: &TrueCall| {
                other.fate == Fate::Watches && self.time + FAULT_PHASE_MS >= other.started_at + MAX_STAY_MS
            };
            // The sidecar learns of a Yes in the pane only at its next poll.
            let is_unheard =
                |other: &TrueCall| other.fate == Fate::ApprovedInPane && other.started_at == self.time;
            let takes_room = |other: &&TrueCall| {
                other.phase == Phase::Ready || other.runs() && !has_overstayed(other) && !is_unheard(other)
            };
            let has_room = known().filter(takes_room).count() < self.sizes[lane] as usize;
            self.check(has_room, &format!("call {index} enters the full lane {lane}"));

            let is_left_waiting = |other: &&TrueCall| {
                let ticket = other.ticket.and_then(|id| lanes.get(id));
                other.phase == Phase::Held && other.lanes == call.lanes && ticket.is_some_and(|it| it.waits())
            };
            let overtakes = self.calls[..index].iter().any(|other| is_left_waiting(&other));
            self.check(!overtakes || call.is_retry, &format!("call {index} overtakes an earlier one"));
        }
    }

    fn start_command(&mut self, index: usize) {
        let until = self.within(12_000);
        self.set_status(self.calls[index].agent, Status::Working);
        let call = &mut self.calls[index];
        call.started_at = self.time;
        call.phase = match call.fate {
            Fate::Background | Fate::Watches => Phase::Running(self.time),
            // Every command runs for long enough to be seen, or else it could be taken for one that has yet to start.
            _ => Phase::Running(until + STEP_MS),
        };
    }

    /// Has a call do what its fate says is next.
    fn advance_call(&mut self, index: usize) {
        let TrueCall { agent, fate, phase, ref subagent, .. } = self.calls[index];
        let subagent = subagent.clone();
        let ask = Event::Ask { call: describe(index), question: false };
        let batch_waits = || {
            let is_held = |other: &TrueCall| other.agent == agent && other.phase == Phase::Held;
            self.clis[agent].starts_batches && self.calls.iter().any(is_held)
        };
        match phase {
            Phase::Ready if batch_waits() => {}
            Phase::Ready if fate == Fate::Denied => self.calls[index].phase = Phase::Done,
            Phase::Ready if fate.asks() => {
                let answered_at = if fate == Fate::Unanswered { Time::MAX } else { self.within(20_000) };
                self.calls[index].phase = Phase::Asking(answered_at);
                self.set_status(agent, Status::NeedsYou);
                self.fire(agent, ask, subagent);
            }
            Phase::Ready => self.start_command(index),
            Phase::Asking(until) if self.time >= until => match fate {
                Fate::Refused => {
                    self.calls[index].phase = Phase::Done;
                    self.set_status(agent, REST);
                }
                Fate::ApprovedByHook => {
                    let (id, hook) = (self.clis[agent].id, self.clis[agent].hook(ask, subagent, self.now()));
                    self.apply(|change| change.approve_in_lanes(id, &hook));
                    self.calls[index].phase = Phase::Granted;
                }
                _ => self.start_command(index),
            },
            Phase::Running(until) if self.time >= until => self.end_call(index, subagent),
            Phase::Lingering(until) if self.time >= until => self.calls[index].phase = Phase::Done,
            _ => {}
        }
    }

    fn end_call(&mut self, index: usize, subagent: Option<String>) {
        let TrueCall { agent, fate, .. } = self.calls[index];
        self.count(&format!("ends: {fate:?}"));
        self.calls[index].phase = match fate {
            Fate::Background => Phase::Lingering(self.within(40_000)),
            Fate::Watches => Phase::Lingering(Time::MAX),
            Fate::Killed => Phase::Lingering(self.within(ORPHAN_GRACE_MS / 4)),
            _ => Phase::Done,
        };
        match fate {
            Fate::EndsUnheard => {}
            Fate::Interrupted => self.set_status(agent, REST),
            Fate::Killed => {
                self.clis[agent].is_dead = true;
                let is_other = |(at, call): &(usize, &mut TrueCall)| *at != index && call.agent == agent;
                self.calls
                    .iter_mut()
                    .enumerate()
                    .filter(is_other)
                    .for_each(|(_, call)| call.phase = Phase::Done);
            }
            _ => _ = self.fire(agent, Event::ToolEnd { call: describe(index), failed: false }, subagent),
        }
    }

    fn poll(&mut self) {
        let at = self.now();
        let poll = |cli: &Cli| AgentPoll {
            id: cli.id,
            process: cli.process,
            at,
            life: if cli.is_dead { Life::Dead } else { Life::Foreground },
            report: Some(Report {
                status: cli.status.0,
                detail: String::new(),
                session: None,
                at: cli.status.1,
            }),
            ..AgentPoll::default()
        };
        let polls: Vec<_> = self.clis.iter().map(poll).collect();
        self.apply(|change| {
            polls.into_iter().for_each(|poll| _ = change.apply_poll(poll));
            change.tick(&BTreeSet::new());
        });
    }

    /// Looks for a call's process, as the engine does from when it has let the call go.
    fn probe(&mut self, index: usize) {
        let call = &self.calls[index];
        let Some((id, state)) = call.ticket.zip(self.state.as_ref()).filter(|_| call.phase != Phase::Held)
        else {
            return;
        };
        let found = call.runs().then_some(ProcessKey { pid: 100 + index as u32, started: 0 });
        match state.lanes().probe(id, self.now()) {
            Some(probe) if found != probe.process || found.is_none() && probe.is_decisive => {
                self.apply(|change| change.apply_lane_probe(id, probe, found));
            }
            None if call.phase == Phase::Lingering(Time::MAX) => {
                self.check(
                    self.time + FAULT_PHASE_MS >= call.started_at + MAX_STAY_MS,
                    "a place is lost early",
                );
                self.calls[index].ticket = None;
                self.count("places lost");
            }
            _ => {}
        }
    }
}
