//! The circuit breaker: a warning inside the turn, then a pause, then a halt.

use std::collections::BTreeMap;

use muxhive_protocol::{Call, Event, Hook, Limits, Millis, Spent};
use serde::{Deserialize, Serialize};

/// With no limit set, streaks of these lengths get a warning, and nothing more.
const WARN_CALLS: f64 = 8.0;
const WARN_ERRORS: f64 = 5.0;

/// The share of a limit at which the warning comes.
const WARN_AT: f64 = 0.8;

/// The share of a limit that an agent gets once it is resumed past it.
const GRACE: f64 = 0.25;

/// An agent that waits for a long command asks for its output again and again.
const POLLS: &[&str] = &["TaskOutput", "BashOutput", "wait", "wait_agent", "collaborationwait_agent"];

const MAX_STREAKS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Measure {
    Calls,
    Errors,
    Tokens,
    Cost,
    Seconds,
}

/// How far the breaker has climbed against one limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Rung {
    limit: Option<f64>,
    warned: bool,
    /// The value at which it last stopped the agent.
    stopped_at: Option<f64>,
}

/// A step up, with its reason.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trip {
    Warn(String),
    Pause(String),
    Halt(String),
}

/// The budgets' part of the breaker, which outlives the sidecar.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub spent: Spent,
    rungs: BTreeMap<Measure, Rung>,
}

impl Tally {
    pub fn inherit(&mut self, former: Tally) {
        self.spent.tokens = self.spent.tokens.saturating_add(former.spent.tokens);
        self.spent.cost += former.spent.cost;
        self.spent.seconds += former.spent.seconds;
        self.rungs.extend(former.rungs);
    }

    /// Each budget counts only while it is in force.
    pub fn spend(&mut self, more: Spent, limits: &Limits) -> Option<Trip> {
        let Spent { tokens, cost, seconds } = self.spent;
        self.spent = Spent {
            tokens: limits.tokens.map_or(0, |_| tokens.saturating_add(more.tokens)),
            cost: limits.cost.map_or(0.0, |_| cost + more.cost),
            seconds: limits.seconds.map_or(0, |_| seconds + more.seconds),
        };
        let measures = [
            (Measure::Tokens, self.spent.tokens as f64, limits.tokens.map(|limit| limit as f64)),
            (Measure::Cost, self.spent.cost, limits.cost),
            (Measure::Seconds, self.spent.seconds as f64, limits.seconds.map(|limit| limit as f64)),
        ];
        let climb =
            |(measure, value, limit)| self.rungs.entry(measure).or_default().climb(measure, value, limit);
        measures.into_iter().filter_map(climb).max()
    }
}

#[derive(Clone, Debug, Default)]
struct Streak {
    digest: Option<String>,
    calls: (u32, Rung),
    errors: (u32, Rung),
}

/// The streaks of one turn, for the agent and for each subagent.
#[derive(Clone, Debug, Default)]
pub struct Breaker {
    streaks: BTreeMap<Option<String>, Streak>,
    /// Work that does not make a whole second yet.
    worked: Millis,
}

impl Breaker {
    pub fn hook(&mut self, hook: &Hook, limits: &Limits) -> Option<Trip> {
        let new_turn = hook.subagent.is_none() && matches!(hook.event, Event::Prompt { system: false, .. });
        if new_turn || self.streaks.len() > MAX_STREAKS {
            self.streaks.clear();
        }
        let streak = self.streaks.entry(hook.subagent.clone()).or_default();
        let (measure, (count, rung), limit) = match &hook.event {
            Event::ToolStart { call } => {
                let digest = call.digest.clone().filter(|_| !is_poll(call));
                if digest.is_none() || digest != streak.digest {
                    (streak.digest, streak.calls) = (digest, Default::default());
                }
                (Measure::Calls, &mut streak.calls, limits.calls)
            }
            Event::ToolEnd { failed: true, .. } => (Measure::Errors, &mut streak.errors, limits.errors),
            Event::ToolEnd { failed: false, .. } => {
                streak.errors = Default::default();
                return None;
            }
            _ => return None,
        };
        *count += 1;
        rung.climb(measure, f64::from(*count), limit.map(f64::from))
    }

    /// Returns the whole seconds that this completes.
    pub fn work(&mut self, span: Millis) -> u64 {
        let worked = self.worked + span;
        self.worked = worked % 1000;
        worked / 1000
    }
}

fn is_poll(call: &Call) -> bool {
    POLLS.contains(&call.tool.as_str()) || call.tool == "Bash" && call.summary.is_empty()
}

impl Rung {
    fn climb(&mut self, measure: Measure, value: f64, limit: Option<f64>) -> Option<Trip> {
        if self.limit != limit {
            *self = Self { limit, ..Self::default() };
        }
        // A call is counted before it runs, and the last that the limit allows still does.
        let used = if measure == Measure::Calls { value - 1.0 } else { value };
        let reason = || measure.describe(value, limit);
        if let Some(limit) = limit
            && used >= self.stopped_at.map_or(limit, |stopped| stopped + limit * GRACE)
        {
            self.warned = true;
            let again = self.stopped_at.replace(used).is_some();
            return Some(if again { Trip::Halt(reason()) } else { Trip::Pause(reason()) });
        }
        let usual = match measure {
            Measure::Calls => WARN_CALLS,
            Measure::Errors => WARN_ERRORS,
            Measure::Tokens | Measure::Cost | Measure::Seconds => f64::INFINITY,
        };
        let due = value >= limit.map_or(usual, |limit| usual.min(limit * WARN_AT));
        (due && !std::mem::replace(&mut self.warned, true)).then(|| Trip::Warn(reason()))
    }
}

impl Measure {
    fn describe(self, value: f64, limit: Option<f64>) -> String {
        let of = limit.unwrap_or_default();
        let allowed = limit.map_or(String::new(), |limit| format!(", and the limit is {limit}"));
        match self {
            Self::Calls => format!("{value} identical tool calls in a row{allowed}"),
            Self::Errors => format!("{value} failed tool calls in a row{allowed}"),
            Self::Tokens => format!("{value} tokens spent of a budget of {of}"),
            Self::Cost => format!("${value:.2} spent of a budget of ${of:.2}"),
            Self::Seconds => format!("{value} s of work done of a budget of {of} s"),
        }
    }
}
