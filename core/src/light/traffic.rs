//! What an agent's requests to its model say of it, as the proxy hears them.

use muxhive_protocol::{Activity, Call, Fault, Millis, Source};
use serde::{Deserialize, Serialize};

use super::{Claim, Kind, Light};
use crate::profile::LightRules;
use crate::screen::Shows;

/// How long a CLI may take to try again, beyond what it was told to wait.
const RETRY_MS: Millis = 3000;

/// A CLI that is told to wait for longer gives up.
const LONGEST_WAIT_MS: Millis = 60_000;

/// How a request ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Answered,
    Called(Call),
    /// `wait` is None where trying again is of no use.
    Failed {
        fault: Fault,
        detail: String,
        wait: Option<Millis>,
    },
    /// The CLI hung up.
    Cancelled,
}

/// The requests of turns. Those for a title or a suggestion are left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Traffic {
    open: u32,
    last: Option<Outcome>,
    /// When a request last began or ended.
    pub at: Millis,
}

impl Traffic {
    pub fn began(&mut self, now: Millis) {
        (self.open, self.at) = (self.open.saturating_add(1), now);
    }

    pub fn ended(&mut self, outcome: Outcome, now: Millis) {
        (self.open, self.last, self.at) = (self.open.saturating_sub(1), Some(outcome), now);
    }

    pub fn is_silent(&self) -> bool {
        self.open == 0 && self.last.is_none()
    }

    fn says(&self, now: Millis) -> Option<(Shows, String)> {
        if self.open > 0 {
            return Some((Shows::Working(Activity::Thinking), "a request to the model is open".into()));
        }
        let retries = |wait| wait <= LONGEST_WAIT_MS && now.saturating_sub(self.at) < wait + RETRY_MS;
        Some(match self.last.as_ref()? {
            Outcome::Answered => (Shows::Rest, "the model has answered".into()),
            Outcome::Called(call) => {
                (Shows::Working(Activity::Tool), format!("the model called {}", call.tool))
            }
            Outcome::Failed { detail, wait, .. } if wait.is_some_and(retries) => {
                (Shows::Working(Activity::Retrying), detail.clone())
            }
            Outcome::Failed { fault, detail, .. } => (Shows::Error(*fault), detail.clone()),
            Outcome::Cancelled => (Shows::Interrupted, "the request was cancelled".into()),
        })
    }
}

/// The proxy as a source of the light. Between requests it hears nothing: no dialog, no refusal and no Esc.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Proxied {
    traffic: Traffic,
    /// None from when the pane shows that the turn is over until the next request.
    pub claim: Option<Claim>,
}

impl Proxied {
    /// Returns whether there have been requests since the last look.
    fn hear(&mut self, traffic: &Traffic, now: Millis) -> bool {
        let is_news = self.traffic != *traffic;
        if is_news {
            self.traffic.clone_from(traffic);
        }
        if is_news || self.claim.is_some() {
            let claim =
                |(shows, what)| Claim::new(Source::Report, shows, format!("proxy: {what}"), traffic.at);
            self.claim = traffic.says(now).map(claim);
        }
        is_news && self.claim.is_some()
    }

    /// Its claim, unless `other` is the better one.
    pub fn against(&mut self, other: Option<&Claim>, rules: &LightRules) -> Option<Claim> {
        let (claim, Some(other)) = (self.claim.as_ref()?, other) else { return self.claim.clone() };
        let after_dialog =
            other.before.is_some_and(|(kind, seen)| kind == Kind::NeedsYou && seen >= claim.since);
        let is_over = self.traffic.open == 0 && (after_dialog || other.overturns(claim, rules));
        let yields = match (claim.kind(), other.kind()) {
            (_, Kind::NeedsYou)
            | (Kind::Rest, Kind::Working | Kind::Error)
            | (Kind::Error, Kind::Working) => true,
            (Kind::Error, Kind::Error) => {
                claim.shows == Shows::Error(Fault::Other) && other.shows != claim.shows
            }
            (Kind::Working, Kind::Rest | Kind::Error) => is_over,
            _ => false,
        };
        let shown = (!yields).then(|| claim.clone());
        self.claim.take_if(|claim| {
            yields && other.kind().at_rest() && claim.shows == Shows::Working(Activity::Tool)
        });
        shown
    }

    /// The tool that the model has called, until the next request.
    pub fn call(&self) -> Option<&Call> {
        match (&self.claim, &self.traffic) {
            (Some(_), Traffic { open: 0, last: Some(Outcome::Called(call)), .. }) => Some(call),
            _ => None,
        }
    }
}

impl Light {
    /// Requests are a turn, also one that came and went between two looks.
    pub(super) fn hear(&mut self, traffic: Option<&Traffic>, now: Millis) {
        let Some(traffic) = traffic else { return self.proxied = Proxied::default() };
        if self.proxied.hear(traffic, now) && traffic.at >= self.opened_at && self.hooks.claim.is_none() {
            let turn = self.turn.get_or_insert_default();
            (turn.start_up, self.starting_until) = (false, 0);
            turn.marked_interrupted = traffic.open == 0 && traffic.last == Some(Outcome::Cancelled);
        }
    }
}
