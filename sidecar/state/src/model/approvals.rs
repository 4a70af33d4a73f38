//! An agent's open permission requests, questions and plans, each under an id of its own.

use muxhive_core::light::{Ask, Light};
use muxhive_protocol::{Approval, ApprovalKind, Call, Dialog, Event, Hook, HookReply, Millis, State};

/// How long a request that only the screen shows must last before `approvals` lists it, since its hook may be on the way.
const HOOK_GRACE_MS: Millis = 1000;

/// One agent's open requests.
#[derive(Default)]
pub(crate) struct Approvals(pub Vec<OpenRequest>);

/// A permission request, question or plan whose dialog has not closed.
pub(crate) struct OpenRequest {
    pub id: i64,
    /// What the hook asked for, or `None` if only the screen shows the request.
    pub ask: Option<Ask>,
    /// The call that asks, as it is shown to the person.
    pub call: Option<Call>,
    pub since: Millis,
    /// Whether the request's hook is connected, and would carry an answer to this request and no other.
    pub hook_waits: bool,
    pub answer: Option<HookReply>,
}

impl Approvals {
    /// Drops the requests that the light no longer shows, and returns those that are new. A `None` among them
    /// is a request that only the screen shows.
    pub fn sync_with(&mut self, light: &Light, dialog_shows: bool, now: Millis) -> Vec<Option<Ask>> {
        let asking = light.state() == State::NeedsYou;
        let asks = || light.asks().iter().filter(|_| asking);
        let screen_only =
            asking && dialog_shows && light.asks().is_empty() && now >= light.since() + HOOK_GRACE_MS;
        self.0.retain(|open| open.ask.as_ref().map_or(screen_only, |ask| asks().any(|other| other == ask)));
        let all = asks().map(Some).chain(screen_only.then_some(None));
        all.filter(|ask| self.0.iter().all(|open| open.ask.as_ref() != *ask))
            .map(|ask| ask.cloned())
            .collect()
    }

    pub fn unanswered(&self) -> impl Iterator<Item = &OpenRequest> {
        self.0.iter().filter(|open| open.answer.is_none())
    }

    /// Returns the request that this hook made.
    pub fn made_by(&self, hook: &Hook) -> Option<&OpenRequest> {
        let Event::Ask { call, .. } = &hook.event else { return None };
        self.0.iter().find(|open| open.ask.as_ref().is_some_and(|ask| ask.at == hook.at && ask.call == *call))
    }

    pub fn get_mut(&mut self, id: i64) -> Option<&mut OpenRequest> {
        self.0.iter_mut().find(|open| open.id == id)
    }
}

impl OpenRequest {
    /// Makes the request for what a hook has asked, or with no `ask` for a dialog that only the screen shows.
    pub fn new(id: i64, ask: Option<Ask>, light: &Light, now: Millis) -> Self {
        let call = ask.as_ref().map(|ask| completed_call(ask, light.tools()));
        Self { id, ask, call, since: now, hook_waits: false, answer: None }
    }

    /// Whether the answer goes to the harness's daemon, and not to a hook.
    pub fn goes_through_daemon(&self) -> bool {
        self.dialog().is_some_and(|dialog| dialog.through_daemon)
    }

    fn dialog(&self) -> Option<&Dialog> {
        self.call.as_ref()?.dialog.as_deref()
    }

    fn kind(&self) -> ApprovalKind {
        match (self.dialog(), &self.ask) {
            (Some(dialog), _) => dialog.kind,
            (None, Some(Ask { question: true, .. })) => ApprovalKind::Question,
            (None, _) => ApprovalKind::Permission,
        }
    }

    /// Returns why the request can only be answered in the pane, if that is so.
    fn why_not(&self) -> Option<&str> {
        let Some(call) = &self.call else { return Some("no hook has told what it asks") };
        let dialog = self.dialog();
        if let Some(why) = dialog.and_then(|dialog| dialog.why_not.as_deref()) {
            Some(why)
        } else if call.trimmed {
            // Nobody should approve a call that they cannot read in full.
            Some("it is too long to be shown in full")
        } else if self.kind() == ApprovalKind::Question && dialog.is_none_or(|it| it.questions.is_empty()) {
            Some("its questions cannot be read")
        } else if self.goes_through_daemon() {
            // A subagent's call never gets an id here. Codex would take the answer, but leave the dialog on screen.
            call.id.is_none().then_some("it is a subagent's, or its hook does not say which call it is about")
        } else {
            (!self.hook_waits).then_some("no hook waits for the answer")
        }
    }

    /// Returns the request as `approvals` lists it. `agent` is the name of the agent that asks.
    pub fn view(&self, agent: &str, now: Millis) -> Approval {
        let call = self.call.as_ref();
        let dialog = self.dialog().cloned().unwrap_or_default();
        let why_not = self.why_not().map(str::to_owned);
        let mut approval = Approval {
            id: self.id,
            agent: agent.to_owned(),
            kind: self.kind(),
            tool: call.map(|call| call.tool.clone()),
            summary: call.map_or("a permission dialog; see the pane".to_owned(), |call| call.summary.clone()),
            detail: call.and_then(|call| call.detail.clone()),
            diff: dialog.diff,
            discards: dialog.discards,
            questions: Vec::new(),
            always: dialog.always.filter(|_| why_not.is_none()),
            subagent: self.ask.as_ref().and_then(|ask| ask.subagent.clone()),
            answerable: why_not.is_none(),
            why_not,
            age_ms: now.saturating_sub(self.since),
            unconfirmed: false,
            lane: None,
        };
        match (dialog.kind, dialog.questions.first()) {
            (ApprovalKind::Question, Some(first)) => {
                approval.summary = first.text.clone();
                approval.detail = None;
                approval.questions = dialog.questions;
            }
            (ApprovalKind::Plan, _) => {
                // A plan that was too long for its dialog has its start in the call's summary.
                let start = call.filter(|call| call.trimmed).map(|call| call.summary.clone());
                approval.detail = dialog.plan.or(start);
                approval.summary = title(approval.detail.as_deref()).unwrap_or("leave plan mode").to_owned();
            }
            _ => {}
        }
        approval
    }
}

/// Returns the first line of a plan that has words, without the marks of a Markdown heading.
fn title(plan: Option<&str>) -> Option<&str> {
    plan?.lines().map(|line| line.trim_start_matches('#').trim()).find(|line| !line.is_empty())
}

/// Returns a request's call, with what only the hook before its tool has told. `running` are the agent's own tool calls.
fn completed_call(ask: &Ask, running: &[Call]) -> Call {
    let mut call = ask.call.clone();
    let mut candidates =
        running.iter().filter(|started| ask.subagent.is_none() && started.tool == ask.call.tool);
    let started = match &call.digest {
        // A call that was refused never ends, so the latest of several equal calls is the one that asks.
        Some(_) => candidates.rfind(|started| started.digest == ask.call.digest),
        None => candidates.next().filter(|_| candidates.next().is_none()),
    };
    let Some(started) = started else { return call };
    call.id = call.id.or(started.id.clone());
    if call.digest.is_none() && call.detail.is_none() {
        call.summary.clone_from(&started.summary);
        call.detail.clone_from(&started.detail);
        call.trimmed |= started.trimmed;
    }
    if let Some((dialog, told)) = call.dialog.as_mut().zip(started.dialog.as_ref()) {
        dialog.questions.clone_from(&told.questions);
        dialog.plan.clone_from(&told.plan);
    }
    call
}
