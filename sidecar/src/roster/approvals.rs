//! An agent's open permission requests, each under an id of its own.

use muxhive_core::light::{Ask, Light};
use muxhive_protocol::{Approval, Event, Hook, HookReply, Millis, State};

/// A request that only the screen shows must last this long: its hook may be on the way.
const UNHOOKED_MS: Millis = 1000;

#[derive(Default)]
pub struct Approvals(Vec<Open>);

pub struct Open {
    pub id: i64,
    /// None where only the screen shows it.
    pub ask: Option<Ask>,
    since: Millis,
    /// Its hook is connected, and would carry an answer to this request and no other.
    hook_waits: bool,
    pub answer: Option<HookReply>,
}

impl Approvals {
    /// Drops what has been answered, and returns what is new. `on_screen` says that a permission dialog shows.
    pub fn follow(&mut self, light: &Light, on_screen: bool, now: Millis) -> Vec<Option<Ask>> {
        let asking = light.state() == State::NeedsYou;
        let asks = || light.asks().iter().filter(|ask| asking && !ask.question);
        let unhooked = asking && on_screen && light.asks().is_empty() && now >= light.since() + UNHOOKED_MS;
        self.0.retain(|open| open.ask.as_ref().map_or(unhooked, |ask| asks().any(|other| other == ask)));
        let all = asks().map(Some).chain(unhooked.then_some(None));
        all.filter(|ask| self.0.iter().all(|open| open.ask.as_ref() != *ask))
            .map(|ask| ask.cloned())
            .collect()
    }

    pub fn add(&mut self, id: i64, ask: Option<Ask>, now: Millis) {
        self.0.push(Open { id, ask, since: now, hook_waits: false, answer: None });
    }

    pub fn unanswered(&self) -> impl Iterator<Item = &Open> {
        self.0.iter().filter(|open| open.answer.is_none())
    }

    pub fn get(&self, id: i64) -> Option<&Open> {
        self.0.iter().find(|open| open.id == id)
    }

    pub fn get_mut(&mut self, id: i64) -> Option<&mut Open> {
        self.0.iter_mut().find(|open| open.id == id)
    }

    /// The request that this hook made.
    pub fn of(&self, hook: &Hook) -> Option<&Open> {
        let Event::Ask { call, .. } = &hook.event else { return None };
        self.0.iter().find(|open| open.ask.as_ref().is_some_and(|ask| ask.at == hook.at && ask.call == *call))
    }

    pub fn set_hook_waits(&mut self, hook: &Hook, waits: bool) {
        if let Some(open) = self.of(hook).map(|open| open.id).and_then(|id| self.get_mut(id)) {
            open.hook_waits = waits;
        }
    }
}

impl Open {
    /// Nobody should approve what they cannot read in full.
    pub fn is_answerable(&self) -> bool {
        self.hook_waits && self.ask.as_ref().is_some_and(|ask| !ask.call.trimmed)
    }

    pub fn view(&self, agent: &str, now: Millis) -> Approval {
        let call = self.ask.as_ref().map(|ask| &ask.call);
        Approval {
            id: self.id,
            agent: agent.to_owned(),
            tool: call.map(|call| call.tool.clone()),
            summary: call.map_or("a permission dialog; see the pane".to_owned(), |call| call.summary.clone()),
            detail: call.and_then(|call| call.detail.clone()),
            subagent: self.ask.as_ref().and_then(|ask| ask.subagent.clone()),
            answerable: self.is_answerable(),
            age_ms: now.saturating_sub(self.since),
        }
    }
}
