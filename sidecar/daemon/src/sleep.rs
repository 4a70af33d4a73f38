//! The tasks around sleep: `sleep.after`, the restarts that are due, waking for messages, and `floor.resources`.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use muxhive_engine::Engine;
use muxhive_engine::requests::resources::Sampler;
use muxhive_engine::requests::sleep::{end_cli, wake_for_messages};
use muxhive_os::lock;
use muxhive_protocol::{AgentId, Error, ErrorCode, MUXHIVE, Millis, units};
use muxhive_state::{AgentEntry, Purpose, Resources};
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use crate::pace::{LONGEST_PAUSE_MS, Rounds};

/// How long an agent is left alone after it has been refused for what its processes show, such as a listening port.
const RETRY_AFTER: Duration = Duration::from_secs(30);

/// The time between two measurements for `floor.resources`.
const SAMPLE_INTERVAL: Duration = Duration::from_secs(5);

/// The config's `[sleep]` table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How many seconds an agent rests untouched before it is put to sleep. Without this key, none is.
    #[serde(deserialize_with = "units::deserialize_seconds")]
    after: Option<NonZeroU64>,
}

/// The sleep feature.
pub struct Sleep {
    engine: Arc<Engine>,
    settings: Mutex<Settings>,
}

impl Sleep {
    /// Makes the feature, which does nothing until it has been started.
    pub fn new(engine: &Arc<Engine>) -> Arc<Self> {
        Arc::new(Self { engine: engine.clone(), settings: Mutex::default() })
    }

    /// Puts the config's `[sleep]` in force.
    pub fn configure(&self, settings: Settings) {
        *lock(&self.settings) = settings;
    }

    /// Starts the feature's tasks.
    pub fn start(self: &Arc<Self>) {
        self.engine.supervise("the waking of agents", self.engine.clone(), wake_for_messages);
        self.engine.supervise("the sleep and restart of agents", self.clone(), Self::end_due_clis);
        self.engine.supervise("the measuring of agents", self.engine.clone(), keep_measuring);
    }

    /// Puts to sleep or restarts each agent that is due, one at a time.
    async fn end_due_clis(self: Arc<Self>) {
        let mut refused_at = BTreeMap::<AgentId, Instant>::new();
        let mut rounds = Rounds::new(&self.engine);
        loop {
            rounds.next(self.next_due(LONGEST_PAUSE_MS, |_| true).is_some()).await;
            refused_at.retain(|_, at| at.elapsed() < RETRY_AFTER);
            let Some((id, purpose)) = self.next_due(0, |id| !refused_at.contains_key(&id)) else { continue };
            let Err(error) = end_cli(&self.engine, id, purpose, MUXHIVE).await else { continue };
            tracing::debug!(agent = id.0, "it is left running: {error:#}");
            // An obstacle that the state knows of is waited out at no cost.
            if self.engine.read_agent(id, |entry| entry.why_not_now(purpose).is_none()).unwrap_or(false) {
                refused_at.insert(id, Instant::now());
                if purpose == Purpose::Restart && Error::from_chain(error.as_ref()).code == ErrorCode::Refused
                {
                    self.give_up_restart(id, &format!("{error:#}"));
                }
            }
        }
    }

    /// Returns an agent that `may_try` accepts and that is due `ahead_ms` from now, with what for. None is restarted
    /// while another starts.
    fn next_due(&self, ahead_ms: Millis, may_try: impl Fn(AgentId) -> bool) -> Option<(AgentId, Purpose)> {
        let after_ms = lock(&self.settings).after.map(|seconds| seconds.get().saturating_mul(1000));
        self.engine.query(|state, now| {
            let at = now + ahead_ms;
            let is_starting = |entry: &AgentEntry| entry.is_loading() && entry.agent.light.starting(at);
            state.running().filter(|entry| may_try(entry.id())).find_map(|entry| {
                if after_ms.is_some_and(|span| entry.is_due_to_sleep(span, at)) {
                    return Some((entry.id(), Purpose::Sleep));
                }
                let is_due = entry.launch.restart_due
                    && entry.surroundings.ports.is_empty()
                    && entry.why_not_now(Purpose::Restart).is_none()
                    && !state.running().any(is_starting);
                is_due.then_some((entry.id(), Purpose::Restart))
            })
        })
    }

    /// Takes back the restart of an agent that rests and still cannot be restarted, and tells the person why.
    fn give_up_restart(&self, id: AgentId, why: &str) {
        self.engine.command(|change| {
            _ = change.agent(id).map(|mut agent| agent.set_restart_due(false));
            let name = change.name_of(id);
            change.notify(name, format!("it is not restarted: {why}"));
        });
    }
}

/// Keeps each agent's memory and processor time on the floor, while the config asks for that.
async fn keep_measuring(engine: Arc<Engine>) {
    let mut sampler = Sampler::default();
    loop {
        engine.until(|state, _| state.settings().style.resources.then_some(())).await;
        let measured = sampler.sample(&engine).await.unwrap_or_default();
        show_resources(&engine, &measured);
        sleep(SAMPLE_INTERVAL).await;
        if !engine.settings().state.style.resources {
            show_resources(&engine, &BTreeMap::new());
        }
    }
}

fn show_resources(engine: &Engine, measured: &BTreeMap<AgentId, Resources>) {
    engine.command(|change| {
        for id in change.ids(|_| true) {
            let resources = measured.get(&id).copied().unwrap_or_default();
            _ = change.agent(id).map(|mut agent| agent.set_resources(resources));
        }
    });
}
