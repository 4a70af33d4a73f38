//! The selected agent in full: its tabs, and what the sidecar has been asked for to fill them.

mod header;
mod tabs;

use std::collections::BTreeMap;

use muxhive_protocol::{
    Agent, AgentId, CheckState, Diff, Explanation, Message, MessageState, Millis, Outcome, PaneScreen, Turn,
    request,
};
use serde::Deserialize;
use serde_json::Value;

use crate::approval::OpenRequest;
use crate::entries::{self, take_list};
use crate::page::{Rendered, Scroll};
use crate::poll::{Poll, Topic};
use crate::review::{Review, Subject};
use crate::rich;
use crate::target::Tab;
pub(crate) use header::project_overview;

/// The most characters of the last answer that are asked for. Parsing is slow in the zellij plugin.
const MAX_ANSWER_CHARS: u32 = 20_000;
/// How many turns the history shows.
const HISTORY_TURNS: u32 = 20;
/// The most characters of each prompt and answer that the history shows.
pub(crate) const HISTORY_CHARS: u32 = 1500;
/// The most bytes of patches that are asked for.
const MAX_DIFF_BYTES: u32 = 128 * 1024;

/// A finished turn, with its texts ready to draw.
struct ShownTurn {
    prompt: Option<Rendered>,
    answer: Option<Rendered>,
    outcome: Outcome,
    ended_ms: Millis,
    /// How long ago the turn had ended when it was received.
    age_ms: Millis,
    received_at: Millis,
    cut: bool,
}

impl ShownTurn {
    fn new(turn: Turn, now: Millis) -> Self {
        Self {
            prompt: turn.prompt.as_deref().map(|prompt| Rendered::new(prompt, tabs::prompt_lines)),
            answer: turn.answer.as_deref().map(|answer| Rendered::new(answer, rich::markdown)),
            outcome: turn.outcome,
            ended_ms: turn.ended_ms,
            age_ms: turn.age_ms,
            received_at: now,
            cut: turn.cut,
        }
    }
}

/// What has been loaded about one agent. A `None` has not arrived yet.
#[derive(Default)]
struct Loaded {
    /// The start of the last answer, which the floor itself carries.
    excerpt: Option<Rendered>,
    last_turn: Option<ShownTurn>,
    request: Option<OpenRequest>,
    screen: Option<Rendered>,
    history: Option<Vec<ShownTurn>>,
    review: Option<Review>,
    queue: Option<Vec<Message>>,
    explanation: Option<Explanation>,
    /// Why each poll of the open tab that has failed did so.
    errors: BTreeMap<Topic, String>,
}

/// The state of the part of the screen that shows the selected agent.
#[derive(Default)]
pub(crate) struct Detail {
    pub tab: Tab,
    /// Whether the keys that move go to the tab, and not to the list.
    pub focused: bool,
    /// Whether the tab takes the list's place too.
    pub zoomed: bool,
    /// The tab's first visible line, the queue's selected message, or the diff's selected line.
    pub scroll: Scroll,
    /// Whether the diff is of the last turn, and not of the whole branch.
    pub diffs_turn: bool,
    agent: Option<AgentId>,
    loaded: Loaded,
}

impl Detail {
    /// Drops what was loaded if another agent is selected. Returns whether one is.
    pub fn follow(&mut self, agent: Option<AgentId>) -> bool {
        let changed = self.agent != agent;
        if changed {
            *self =
                Self { tab: self.tab, focused: self.focused, zoomed: self.zoomed, agent, ..Self::default() };
        }
        changed
    }

    /// Opens a tab at its start. What is live is dropped, so that an old copy is never shown as current.
    pub fn open(&mut self, tab: Tab) {
        self.tab = tab;
        self.scroll = Scroll::default();
        let Loaded { excerpt, last_turn, request, .. } = std::mem::take(&mut self.loaded);
        self.loaded = Loaded { excerpt, last_turn, request, ..Loaded::default() };
    }

    /// Drops what is live, because it is no longer kept up to date.
    pub fn drop_live(&mut self) {
        self.loaded.screen = None;
        self.loaded.queue = None;
        self.loaded.explanation = None;
    }

    /// Returns the agent's oldest open request, if it has been loaded.
    pub fn request(&self, agent: &Agent) -> Option<&OpenRequest> {
        self.loaded.request.as_ref().filter(|request| Some(request.approval.id) == agent.approval)
    }

    /// Returns the message that the queue's cursor is on.
    pub fn selected_message(&self) -> Option<&Message> {
        self.loaded.queue.as_ref()?.get(self.scroll.at)
    }

    /// Returns what a comment at the diff's cursor would be about.
    pub fn comment_subject(&self) -> Option<Subject> {
        self.loaded.review.as_ref()?.subject(self.scroll.at)
    }

    /// Moves the cursor in the diff, if one has been loaded.
    pub fn move_in_diff(&mut self, movement: fn(&mut Review, &mut Scroll)) {
        if let Some(review) = &mut self.loaded.review {
            movement(review, &mut self.scroll);
        }
    }

    /// Returns what the open tab needs from the sidecar.
    pub fn polls(&self, agent: &Agent) -> Vec<Poll> {
        let target = agent.name.clone();
        // A turn's answer may be learnt after its end.
        let turn = (agent.turn_ended_ms, &agent.answer);
        match self.tab {
            Tab::Answer => {
                let request = agent.approval.map(|id| {
                    Poll::once(Topic::Request(id), request::Approvals { target: Some(target.clone()) })
                });
                let last_turn =
                    Poll::once(Topic::LastTurn, history(&target, 1, MAX_ANSWER_CHARS)).again_on_change(turn);
                request.into_iter().chain(agent.turn_ended_ms.map(|_| last_turn)).collect()
            }
            Tab::Screen => vec![Poll::live(Topic::Screen, request::PaneColours { target })],
            Tab::History => vec![Poll::once(Topic::History, recent_turns(&target)).again_on_change(turn)],
            // A diff runs git, so it is loaded again only when the floor shows that it may have changed.
            Tab::Diff => {
                let max_bytes = Some(MAX_DIFF_BYTES);
                let diff = request::Diff { target, turn: self.diffs_turn, stat: false, max_bytes };
                let counts =
                    agent.changes.map(|all| (all.files, all.added, all.removed, all.ahead, all.dirty));
                let is_stale = agent.check == Some(CheckState::Stale);
                let version = (counts, is_stale, agent.turn_ended_ms, agent.state.at_rest());
                vec![Poll::once(Topic::Diff, diff).again_on_change(version)]
            }
            Tab::Queue => vec![Poll::live(Topic::Queue, request::QueueList { target: Some(target) })],
            Tab::Evidence => vec![Poll::live(Topic::Evidence, request::Explain { target })],
        }
    }

    /// Takes in the answer to one of [`Detail::polls`]. Returns true if the selected message has left the queue.
    pub fn receive(&mut self, topic: Topic, answer: Result<Value, String>, now: Millis) -> bool {
        let loaded = &mut self.loaded;
        loaded.errors.remove(&topic);
        let answer = match answer {
            Ok(answer) => answer,
            Err(why) => {
                loaded.errors.insert(topic, why);
                // A diff that is out of sight must not take a comment.
                loaded.review.take_if(|_| topic == Topic::Diff);
                return false;
            }
        };
        let turns =
            |answer| take_list(answer, "turns").into_iter().rev().map(|turn| ShownTurn::new(turn, now));
        match topic {
            Topic::Request(id) => {
                loaded.request = OpenRequest::find(answer, id);
                self.scroll.at = 0;
            }
            Topic::LastTurn => loaded.last_turn = turns(answer).next(),
            Topic::History => loaded.history = Some(turns(answer).collect()),
            Topic::Screen => {
                let ansi = PaneScreen::deserialize(answer).unwrap_or_default().ansi;
                if loaded.screen.as_ref().is_none_or(|shown| shown.text() != ansi) {
                    loaded.screen = Some(Rendered::new(&ansi, rich::screen));
                }
            }
            Topic::Diff => match Diff::deserialize(answer) {
                Ok(diff) => loaded.review = Some(Review::new(diff, loaded.review.take(), &mut self.scroll)),
                Err(error) => _ = loaded.errors.insert(topic, format!("cannot read the diff: {error}")),
            },
            Topic::Evidence => loaded.explanation = Explanation::deserialize(answer).ok(),
            Topic::Queue => {
                let mut all: Vec<Message> = take_list(answer, "messages");
                all.retain(|message| message.state != MessageState::Delivered);
                all.sort_by_key(|entry| !matches!(entry.state, MessageState::Queued | MessageState::Sending));
                let start = loaded.queue.is_none().then(|| likeliest(&all));
                let is_gone =
                    entries::replace(&mut loaded.queue, all, &mut self.scroll, |message| message.id.0);
                self.scroll.at = start.unwrap_or(self.scroll.at);
                return is_gone;
            }
            Topic::Panel | Topic::EarlierPrompts | Topic::Receipt(_) => {}
        }
        false
    }
}

/// Returns the index of the message that a queue opens on: the newest that is unconfirmed, or else that waits, or
/// else of all.
fn likeliest(queue: &[Message]) -> usize {
    let rank = |Message { state, id, .. }: &Message| {
        (*state == MessageState::Unconfirmed, *state == MessageState::Queued, id.0)
    };
    (0..queue.len()).max_by_key(|index| rank(&queue[*index])).unwrap_or(0)
}

/// Returns the request for an agent's latest turns, each cut to [`HISTORY_CHARS`].
pub(crate) fn recent_turns(target: &str) -> request::History {
    history(target, HISTORY_TURNS, HISTORY_CHARS)
}

fn history(target: &str, limit: u32, max_chars: u32) -> request::History {
    request::History {
        target: Some(target.to_owned()),
        seconds: None,
        grep: None,
        limit,
        max_chars: Some(max_chars),
    }
}
