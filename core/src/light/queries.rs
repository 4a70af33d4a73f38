//! The questions that a light answers: its state, activity, tool and evidence.

use muxhive_protocol::{Activity, Call, Evidence, FailureCause, Millis, Source, State, Station};

use super::{Ask, Claim, Kind, Life, Light, SCREEN, SEEN_AFTER_MS};
use crate::screen::Shows;
use crate::secrets;

impl Light {
    pub(super) fn kind(&self) -> Option<Kind> {
        self.shown.as_ref().map(Claim::kind)
    }

    /// Returns the current claim of every source, the highest rank first.
    pub(super) fn claims(&self) -> impl Iterator<Item = &Claim> {
        let stored = [&self.hooks.claim, &self.stated, &self.proxied.claim, &self.failure];
        stored.into_iter().chain(&self.live).flatten()
    }

    /// Returns the state that the light shows.
    pub fn state(&self) -> State {
        self.state
    }

    /// Returns when the state last changed.
    pub fn since(&self) -> Millis {
        self.since
    }

    /// Returns the state of the process at the last poll.
    pub fn life(&self) -> Life {
        self.life
    }

    /// Whether the person has kept the pane in focus for [`SEEN_AFTER_MS`], counting from `since` at the
    /// earliest.
    pub fn watched_since(&self, since: Millis, now: Millis) -> bool {
        self.focused_since.is_some_and(|focused| now >= focused.max(since) + SEEN_AFTER_MS)
    }

    /// Whether the agent may still be drawing its first screen.
    pub fn starting(&self, now: Millis) -> bool {
        now < self.starting_until
    }

    /// Whether at least one source claims this kind of state.
    pub fn any_source_says(&self, kind: Kind) -> bool {
        self.claims().any(|claim| claim.kind() == kind)
    }

    /// Whether the screen claims this kind of state, and no other source disagrees.
    pub fn every_source_says(&self, kind: Kind) -> bool {
        self.live[SCREEN].is_some() && self.claims().all(|claim| claim.kind() == kind)
    }

    /// Whether every source has shown rest for long enough that the last turn's ending is known.
    pub fn settled(&self, now: Millis) -> bool {
        now >= self.settles_at && (self.turn.is_none() || self.shown.is_none()) && !self.starting(now)
    }

    /// Whether a turn is running, or its end has not settled yet.
    pub fn has_open_turn(&self) -> bool {
        self.turn.is_some_and(|turn| !turn.start_up)
    }

    /// Returns when the agent counts as settled, if it stays at rest.
    pub fn settles_at(&self) -> Millis {
        self.settles_at
    }

    /// Returns the cause of the error that the light shows, if it shows one.
    pub fn failure_cause(&self) -> Option<FailureCause> {
        match self.shown.as_ref()?.shows {
            Shows::Error(cause) => Some(cause),
            _ => None,
        }
    }

    /// Returns what the agent is doing, if it is working.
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

    /// Returns the tool call that waits for an answer, or else the one that runs.
    pub fn call(&self) -> Option<&Call> {
        let call = self.hooks.asks.last().map(|ask| &ask.call).or(self.hooks.tools.last());
        let call = call.or(self.proxied.call().filter(|_| self.hooks.claim.is_none()));
        call.filter(|_| matches!(self.state, State::Working | State::NeedsYou))
    }

    /// Returns [`Light::call`] as one line, with its secrets masked.
    pub fn tool(&self) -> Option<String> {
        let call = self.call()?;
        let summary = secrets::mask_and_cut(call.summary.lines().next().unwrap_or_default(), 200);
        Some(format!("{} {summary}", call.tool))
    }

    /// Returns where the agent stands in the floor's office view.
    pub fn station(&self) -> Station {
        match (self.state, self.activity()) {
            (State::NeedsYou, _) => Station::Mailbox,
            (_, Some(Activity::Tool)) => self.call().map_or(Station::Other, |call| call.station),
            _ => Station::Desk,
        }
    }

    /// Returns the tool calls that have started and not ended.
    pub fn tools(&self) -> &[Call] {
        &self.hooks.tools
    }

    /// Returns the unanswered permission requests and questions, oldest first.
    pub fn asks(&self) -> &[Ask] {
        &self.hooks.asks
    }

    /// Returns how many subagents are running.
    pub fn subagents(&self) -> u32 {
        self.hooks.subagents.len() as u32
    }

    /// Returns how many background tasks ran when the last turn ended.
    pub fn background(&self) -> u32 {
        self.hooks.background
    }

    /// Returns the source that the state rests on, what it said, and how long ago.
    pub fn evidence(&self, now: Millis) -> Evidence {
        let (source, detail, since) = match (self.life, &self.shown) {
            (Life::Dead, _) => (Source::Process, "the process has ended", self.since),
            (Life::Suspended, _) => (Source::Process, "suspended, or in the background", self.since),
            (Life::Unknown, _) => (Source::Process, "the process cannot be read", self.since),
            (_, Some(claim)) => (claim.source, claim.detail.as_str(), claim.since),
            (_, None) if self.starting(now) => (Source::Process, "starting", self.since),
            (Life::Detached, None) => (Source::Process, "its pane does not show it", self.since),
            (_, None) => (Source::Screen, "no rule matches", self.since),
        };
        Evidence { source, detail: detail.to_owned(), age_ms: now.saturating_sub(since) }
    }
}
