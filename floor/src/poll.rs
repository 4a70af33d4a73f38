//! Decides when to ask the sidecar for what the screen shows. One request is pending at a time for each machine.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use muxhive_protocol::{MessageId, Millis, Request};

use crate::hosts::Sequence;

/// How often something live, such as a pane's screen, is asked for while it is visible.
const LIVE_INTERVAL_MS: Millis = 500;

/// How long after it has failed a poll that is not live is sent again.
const RETRY_INTERVAL_MS: Millis = 3000;

/// How long an answer is waited for before the next request is made.
const TIMEOUT_MS: Millis = 8000;

/// What an answer is needed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic {
    /// The contents of the open panel.
    Panel,
    /// The prompts that a message's text box can recall.
    EarlierPrompts,
    /// The state of a message that was just sent.
    Receipt(MessageId),
    /// The selected agent's open request, which has this id.
    Request(i64),
    LastTurn,
    Screen,
    History,
    Diff,
    Queue,
    Evidence,
}

impl Topic {
    pub fn is_for_panel(self) -> bool {
        matches!(self, Self::Panel | Self::EarlierPrompts)
    }

    pub fn is_for_tab(self) -> bool {
        !self.is_for_panel() && !matches!(self, Self::Receipt(_))
    }
}

/// A request whose answer the screen needs.
#[derive(Clone, PartialEq)]
pub(crate) struct Poll {
    pub topic: Topic,
    request: Request,
    /// A hash of what outdates the answer when it changes.
    version: u64,
    /// Whether the answer is also outdated by time.
    pub is_live: bool,
}

impl Poll {
    /// Makes a poll that is sent one time.
    pub fn once(topic: Topic, request: impl Into<Request>) -> Self {
        Self { topic, request: request.into(), version: 0, is_live: false }
    }

    /// Makes a poll that is repeated for as long as it is needed.
    pub fn live(topic: Topic, request: impl Into<Request>) -> Self {
        Self { is_live: true, ..Self::once(topic, request) }
    }

    /// Has the poll sent again whenever `version` changes.
    pub fn again_on_change(self, version: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        version.hash(&mut hasher);
        Self { version: hasher.finish(), ..self }
    }
}

/// The polls that have been sent.
#[derive(Default)]
pub(crate) struct Poller {
    /// The poll whose answer is awaited from each machine, and when it was sent.
    pending: BTreeMap<Sequence, (Poll, Millis)>,
    /// The last poll on each topic, and when it was answered.
    answered: BTreeMap<Topic, (Poll, Millis)>,
    /// The topics whose last poll has failed.
    failed: BTreeSet<Topic>,
}

impl Poller {
    /// Returns the needed poll that is due first, and how long it is until then.
    pub fn next(&self, needed: Vec<Poll>, now: Millis) -> Option<(Poll, Millis)> {
        let blocked = |poll: &Poll| {
            let pending = self.pending.get(&Sequence::of_first_target(&poll.request));
            pending.map_or(0, |(_, at)| TIMEOUT_MS.saturating_sub(now.abs_diff(*at)))
        };
        let wait = |poll: &Poll| match self.answered.get(&poll.topic).filter(|(last, _)| last == poll) {
            Some((_, at)) if poll.is_live => Some(LIVE_INTERVAL_MS.saturating_sub(now.abs_diff(*at))),
            Some((_, at)) => {
                self.failed.contains(&poll.topic).then(|| RETRY_INTERVAL_MS.saturating_sub(now.abs_diff(*at)))
            }
            None => Some(0),
        };
        let waits = needed.into_iter().filter_map(|poll| wait(&poll).map(|wait| (poll, wait)));
        // Of those that are due, the one that has waited longest goes first, so that none is starved.
        let answered_at = |poll: &Poll| self.answered.get(&poll.topic).map(|(_, at)| *at);
        let (poll, wait) =
            waits.min_by_key(|(poll, wait)| (blocked(poll).max(*wait), *wait, answered_at(poll)))?;
        let wait = wait.max(blocked(&poll));
        Some((poll, wait))
    }

    /// Notes that a poll is being sent, and returns its request.
    pub fn send(&mut self, poll: Poll, now: Millis) -> Request {
        let request = poll.request.clone();
        self.pending.insert(Sequence::of_first_target(&request), (poll, now));
        request
    }

    /// Notes that a request has its answer. Returns its topic if it was the pending poll, and is still needed.
    pub fn receive(
        &mut self,
        request: &Request,
        needed: &[Poll],
        has_failed: bool,
        now: Millis,
    ) -> Option<Topic> {
        let (_, (poll, _)) = self.pending.extract_if(.., |_, (poll, _)| poll.request == *request).next()?;
        let topic = needed.iter().find(|other| other.topic == poll.topic && other.request == *request)?.topic;
        self.answered.insert(topic, (poll, now));
        _ = if has_failed { self.failed.insert(topic) } else { self.failed.remove(&topic) };
        Some(topic)
    }

    /// Whether a poll has failed, and so may be sent again.
    pub fn has_failures(&self) -> bool {
        !self.failed.is_empty()
    }

    /// Makes the polls on some topics due again.
    pub fn forget(&mut self, is_forgotten: impl Fn(Topic) -> bool) {
        self.answered.retain(|topic, _| !is_forgotten(*topic));
        self.failed.retain(|topic| !is_forgotten(*topic));
    }
}
