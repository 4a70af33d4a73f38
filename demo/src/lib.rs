//! Simulated agents, for `muxhive demo` and the replay page. They touch no sidecar, store or pane.
//!
//! What they say and do is in `samples.toml`.

mod agent;
mod changes;
mod pane;
mod requests;
mod samples;

use muxhive_protocol::{Agent, Floor, Message, MessageState, Millis, Outcome, State, Style};

use agent::Simulated;
use samples::{Sample, SampleTurn, Samples};

/// The line above a floor of simulated agents.
pub const BANNER: &str = "DEMO: simulated agents";

/// The demo's stand-in for the sidecar. Every `now` is a Unix time.
pub struct Simulation {
    samples: Samples,
    agents: Vec<Simulated>,
    messages: Vec<Message>,
    style: Style,
}

impl Simulation {
    /// Starts a simulation of `size` agents.
    pub fn new(size: usize, style: Style, now: Millis) -> Self {
        let samples = Samples::built_in();
        let simulated = |index| Simulated::new(index, nth_sample(&samples.agents, index), now);
        let agents = (0..size).map(simulated).collect();
        Self { samples, agents, messages: Vec::new(), style }
    }

    /// Advances the agents and their queues to `now`, and returns the floor.
    pub fn floor(&mut self, now: Millis) -> Floor {
        for simulated in &mut self.agents {
            let is_waiting = |message: &&mut Message| {
                message.to == simulated.agent.name && message.state == MessageState::Queued
            };
            let mut queue: Vec<_> = self.messages.iter_mut().filter(is_waiting).collect();
            let hold = simulated.hold();
            queue.iter_mut().for_each(|message| message.hold = hold);
            if let (None, Some(first)) = (hold, queue.first_mut()) {
                first.state = MessageState::Delivered;
                let answer = self.samples.reply.clone();
                simulated.begin_turn(
                    SampleTurn { prompt: first.text.clone(), answer, outcome: Outcome::Done },
                    now,
                );
                // A short turn, of the last tool call alone, brings the answer soon.
                simulated.start_step(simulated.sample.tools.len().saturating_sub(1), now);
            }
            queue.retain(|message| message.state == MessageState::Queued);
            simulated.agent.queued = queue.len() as u32;
            simulated.agent.hold = hold.filter(|_| !queue.is_empty());
            simulated.advance(now);
        }
        let mut agents: Vec<Agent> = self.agents.iter().map(|simulated| simulated.agent.clone()).collect();
        agents.sort_by_key(|agent| (agent.rank(), std::cmp::Reverse(agent.state_ms)));
        let harnesses = ["claude", "codex", "gemini", "opencode"].map(str::to_owned).into();
        Floor { agents, harnesses, style: self.style, ..Floor::default() }
    }
}

/// Returns the part of the agent with this index. Once the samples run out they repeat, with less to attend to.
fn nth_sample(samples: &[Sample], index: usize) -> Sample {
    let mut sample = samples[index % samples.len()].clone();
    let round = index / samples.len();
    if round > 0 {
        sample.name = format!("{}-{}", sample.name, round + 1);
        sample.branch = format!("{}-{}", sample.branch, round + 1);
        sample.context = (10 + 17 * index % 65) as u8;
        sample.state = [State::Working, State::Idle, State::Working, State::Done][(index + round) % 4];
        sample.ports.clear();
        sample.asks = None;
        sample.turns.retain(|turn| turn.outcome == Outcome::Done);
    }
    sample
}
