//! What the Slack feature's tasks share: its settings, its status, and the signals between them.

use std::sync::{Arc, Mutex};

use muxhive_engine::Engine;
use muxhive_os::lock;
use muxhive_protocol::{Health, HookReply, State};
use muxhive_state::{Announcement, Cause, Event};
use tokio::sync::{Notify, watch};

use super::api::Api;
use super::blocks::Ending;
use super::event::Ignored;
use super::need::Need;
use super::queries;
use super::request_posts::{Destination, RequestPosts};
use super::settings::Settings;
use super::status::{NAME, Status};
use super::tokens::Tokens;

/// The key by which the notices that Slack cannot be used are shown and withdrawn.
const UNUSABLE: Cause = Cause::External("slack", 0);

/// The Slack feature.
pub struct Slack {
    pub(super) engine: Arc<Engine>,
    /// Signals that a message from Slack has been queued, so that its thread needs updates.
    pub(super) message_queued: Notify,
    /// Signals that there is a post or an edit to send.
    pub(super) post_due: Notify,
    /// Signals a change in `needs` or `request_posts`, which must then be checked against the floor.
    pub(super) requests_changed: Notify,
    /// The needs that notices have told of. This lock is taken after the state's, and before `request_posts`.
    pub(super) needs: Mutex<Vec<Need>>,
    pub(super) request_posts: Mutex<RequestPosts>,
    pub(super) status: Mutex<Status>,
    pub(super) settings: watch::Sender<Option<Settings>>,
}

/// What the tasks that talk to Slack share, for as long as the API's URL and the tokens stay the same.
pub(super) struct Session<'a> {
    pub slack: &'a Slack,
    pub api: Api,
    pub tokens: Tokens,
}

impl Slack {
    /// Subscribes to the engine's notices and answers. Nothing connects until the config has `[slack]`.
    pub fn new(engine: &Arc<Engine>) -> Arc<Self> {
        let slack = Arc::new(Self {
            engine: engine.clone(),
            message_queued: Notify::new(),
            post_due: Notify::new(),
            requests_changed: Notify::new(),
            needs: Mutex::default(),
            request_posts: Mutex::default(),
            status: Mutex::default(),
            settings: Default::default(),
        });
        let subscriber = slack.clone();
        engine.subscribe(move |event| match event {
            Event::Notice(notice) if notice.state == Some(State::NeedsYou) => {
                subscriber.forward_notice(notice)
            }
            Event::Answered { request, by, reply } => subscriber.note_answer(*request, by, reply),
            _ => {}
        });
        slack
    }

    /// Puts the config's `[slack]` in force. `None` turns the feature off.
    pub fn configure(&self, settings: Option<Settings>) {
        self.settings.send_replace(settings);
    }

    pub(super) fn settings(&self) -> Option<Settings> {
        self.settings.borrow().clone()
    }

    /// Adds the connection's status to a `health` reply. The status is null if Slack is not configured.
    pub fn add_to_health(&self, health: &mut Health) {
        let status = self.settings().map(|Settings { allow, .. }| {
            let status = lock(&self.status).clone();
            let ignored_user = status.ignored_user.filter(|user| !allow.contains(user));
            Status { allowed: allow.len(), ignored_user, ..status }
        });
        health.features.insert(NAME.into(), serde_json::json!(status));
    }

    /// Passes on a notice that an agent needs the person, if the config names a channel for those.
    fn forward_notice(&self, Announcement { agent, text, is_from_light, .. }: &Announcement) {
        let Some(channel) = self.settings().and_then(|settings| settings.notices) else { return };
        let to = Destination { channel, thread: None };
        let need = self.engine.query(|state, now| {
            let entry = state.named(agent.as_ref().filter(|_| *is_from_light)?)?;
            Some(Need::new(entry, to.clone(), text.clone(), now))
        });
        let Some(need) = need else { return self.post(to, agent.clone(), text.clone()) };
        lock(&self.needs).push(need);
        self.requests_changed.notify_one();
    }

    /// Records who answered a request and how, for its posts to say.
    fn note_answer(&self, request: i64, by: &str, reply: &HookReply) {
        let how = match reply {
            HookReply::Allow => "Approved",
            HookReply::AllowAlways => "Always allowed",
            HookReply::Deny { .. } => "Denied",
            _ => "Answered",
        };
        lock(&self.request_posts).set_ending(request, &Ending::Answered { how, by: by.into() });
        self.requests_changed.notify_one();
    }

    /// Stores a text to be posted. A reply to it goes to the agent that it is `about`, if it names one.
    pub(super) fn post(
        &self,
        Destination { channel, thread }: Destination,
        about: Option<String>,
        text: String,
    ) {
        let now = self.engine.now();
        let store = self.engine.store();
        store.save(move |db| {
            queries::add_posts(db, &channel, thread.as_deref(), about.as_deref(), &text, now)
        });
        self.post_due.notify_one();
    }

    /// Remembers for `doctor` a user who was ignored for not being allowed.
    pub(super) fn note_ignored(&self, ignored: Ignored) {
        if let Ignored::NotAllowed(user) = ignored {
            tracing::info!(user, "ignored a Slack user who is not on the list");
            lock(&self.status).ignored_user = Some(user);
        }
    }

    /// Shows a notice that a post to a channel was sent and not confirmed.
    pub(super) fn report_unconfirmed(&self, channel: &str, why: &str) {
        let notice = format!("Slack: a post to {channel} may not have arrived, and is not repeated: {why}");
        self.engine.command(|change| change.notify(None, notice));
    }

    /// Records whether the WebSocket to Slack is connected, and returns whether it was before.
    pub(super) fn set_connected(&self, connected: bool) -> bool {
        let mut status = lock(&self.status);
        status.error.take_if(|_| connected);
        std::mem::replace(&mut status.connected, connected)
    }

    /// Shows a notice for an error that only the person can fix, unless it repeats the last such error.
    pub(super) fn report_error(&self, error: String) {
        lock(&self.status).error = Some(error.clone());
        let last = lock(&self.status).notified_error.replace(error.clone());
        if last.as_ref() != Some(&error) {
            self.engine.command(|change| change.notify_while(UNUSABLE, None, format!("Slack: {error}")));
        }
    }

    /// Clears the status and the notices of a session that has ended because its settings changed.
    pub(super) fn reset(&self) {
        *lock(&self.status) = Status::default();
        self.engine.command(|change| change.withdraw_notices(UNUSABLE));
    }
}
