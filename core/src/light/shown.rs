//! What the floor shows of a light besides its state: the fault, the activity, the tool and the evidence.

use muxhive_protocol::{Activity, Call, Evidence, Fault, Millis, Source, State, Station};

use super::{Ask, Claim, Life, Light, SCREEN};
use crate::screen::Shows;
use crate::secrets;

impl Light {
    /// When it settles, if it stays at rest.
    pub fn settles_at(&self) -> Millis {
        self.settles_at
    }

    pub fn fault(&self) -> Option<Fault> {
        match self.shown.as_ref()?.shows {
            Shows::Error(fault) => Some(fault),
            _ => None,
        }
    }

    pub fn activity(&self) -> Option<Activity> {
        let working = |claim: &Claim| match claim.shows {
            Shows::Working(activity) => Some(activity),
            _ => None,
        };
        let shown = working(self.shown.as_ref()?).filter(|_| self.state == State::Working)?;
        let on_screen = self.live[SCREEN].as_ref().and_then(working);
        Some(match (self.hooks.turn, on_screen) {
            // No hook reports Claude's retries.
            (_, Some(Activity::Retrying)) => Activity::Retrying,
            (Some(activity), _) => activity,
            _ if self.shown == self.proxied.claim => shown,
            _ if !self.hooks.subagents.is_empty() => Activity::Waiting,
            _ => on_screen.unwrap_or(shown),
        })
    }

    /// The call that waits for an answer, or else the one that runs.
    pub fn call(&self) -> Option<&Call> {
        let call = self.hooks.asks.last().map(|ask| &ask.call).or(self.hooks.tools.last());
        let call = call.or(self.proxied.call().filter(|_| self.hooks.claim.is_none()));
        call.filter(|_| matches!(self.state, State::Working | State::NeedsYou))
    }

    /// Returns that call on one line, with its secrets masked.
    pub fn tool(&self) -> Option<String> {
        let call = self.call()?;
        let summary = secrets::mask_and_cut(call.summary.lines().next().unwrap_or_default(), 200);
        Some(format!("{} {summary}", call.tool))
    }

    pub fn station(&self) -> Station {
        match (self.state, self.activity()) {
            (State::NeedsYou, _) => Station::Mailbox,
            (_, Some(Activity::Tool)) => self.call().map_or(Station::Other, |call| call.station),
            _ => Station::Desk,
        }
    }

    pub fn tools(&self) -> &[Call] {
        &self.hooks.tools
    }

    pub fn asks(&self) -> &[Ask] {
        &self.hooks.asks
    }

    pub fn subagents(&self) -> u32 {
        self.hooks.subagents.len() as u32
    }

    pub fn background(&self) -> u32 {
        self.hooks.background
    }

    pub fn evidence(&self, now: Millis) -> Evidence {
        let (source, detail, since) = match (self.life, &self.shown) {
            (Life::Dead, _) => (Source::Process, "the process has ended", self.since),
            (Life::Suspended, _) => (Source::Process, "suspended, or in the background", self.since),
            (_, Some(claim)) => (claim.source, claim.detail.as_str(), claim.since),
            (_, None) if self.starting(now) => (Source::Process, "starting", self.since),
            (Life::Detached, None) => (Source::Process, "its pane does not show it", self.since),
            (_, None) => (Source::Screen, "no rule matches", self.since),
        };
        Evidence { source, detail: detail.to_owned(), age_ms: now.saturating_sub(since) }
    }
}
