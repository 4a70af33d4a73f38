//! Every feature: loading it, starting its tasks, and giving it its part of the config.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use muxhive_engine::{Engine, blocking};
use muxhive_os::lock;
use muxhive_protocol::Health;
use muxhive_state::Cause;

use crate::config;
use crate::findings::Findings;
use crate::history::History;
use crate::hive::Hive;
use crate::hosts::{Hosts, OpenMail};
use crate::notices::Notices;
use crate::retention::Retention;
use crate::schedule::Scheduler;
use crate::slack::{self, Slack};
use crate::sleep::Sleep;
use crate::worktrees::Worktrees;

/// Identifies the notice that the config file has an error, so that it can be withdrawn.
const BROKEN_CONFIG: Cause = Cause::External("config", 0);

/// The environment variables that hold the features' secrets, which no program but the sidecar may inherit.
pub const SECRET_VARIABLES: &[&str] = &[slack::APP_TOKEN, slack::BOT_TOKEN];

/// Adds the features' findings for `doctor`, from the statuses in a `health` reply.
pub fn diagnose_features(health: &Health, findings: &mut Findings) {
    slack::diagnose(health, findings);
}

/// The engine with every feature around it.
pub struct Features {
    /// The engine that the features share.
    pub engine: Arc<Engine>,
    /// What joins the hosts to the hive: it starts the exchange of mail over a new link.
    pub open_mail: OpenMail,
    pub(crate) hive: Arc<Hive>,
    pub(crate) hosts: Arc<Hosts>,
    pub(crate) scheduler: Arc<Scheduler>,
    pub(crate) worktrees: Arc<Worktrees>,
    history: Arc<History>,
    notices: Arc<Notices>,
    slack: Arc<Slack>,
    sleep: Arc<Sleep>,
    /// The config in force, or `None` until it has been read.
    config: Mutex<Option<config::Loaded>>,
    retention: Mutex<Retention>,
}

impl Features {
    /// Reads each feature's state from the store, and subscribes it to the engine's events.
    pub async fn load(engine: Arc<Engine>) -> Result<Self> {
        let hive = Hive::load(&engine).await?;
        let for_mail = hive.clone();
        let open_mail: OpenMail = Arc::new(move |peer| for_mail.open_mail(peer));
        Ok(Self {
            hive,
            hosts: Hosts::load(&engine, open_mail.clone()).await?,
            open_mail,
            scheduler: Scheduler::load(&engine).await?,
            worktrees: Worktrees::new(&engine),
            history: History::new(&engine),
            notices: Notices::new(&engine),
            slack: Slack::new(&engine),
            sleep: Sleep::new(&engine),
            config: Mutex::default(),
            retention: Mutex::default(),
            engine,
        })
    }

    /// Starts each feature's tasks.
    pub fn start(&self) {
        self.hive.start();
        self.hosts.start();
        self.scheduler.start();
        self.worktrees.start();
        self.history.start();
        self.notices.start();
        self.slack.start();
        self.sleep.start();
    }

    /// Reads the config file, and puts it in force if it has changed.
    pub async fn reload_config(&self) -> Result<()> {
        // `true` saves a copy of a good config, to stand in for a broken one later.
        let mut loaded = blocking(|| Ok(config::load(true))).await?;
        lock(&self.retention).apply(&mut loaded, self.engine.now());
        let last = lock(&self.config).replace(loaded.clone());
        if last.as_ref() == Some(&loaded) {
            return Ok(());
        }
        let config::Loaded { config, error, .. } = loaded;
        self.engine.configure(config.for_engine());
        self.hive.configure(config.hive);
        self.worktrees.configure(config.worktrees);
        self.history.configure(config.history);
        self.notices.configure(config.notices);
        self.slack.configure(config.slack);
        self.sleep.configure(config.sleep);
        if error != last.and_then(|last| last.error) {
            self.engine.command(|change| {
                change.withdraw_notices(BROKEN_CONFIG);
                error.into_iter().for_each(|error| change.notify_while(BROKEN_CONFIG, None, error));
            });
        }
        Ok(())
    }

    /// Adds the config's error and each feature's status to a `health` reply.
    pub fn add_to_health(&self, health: &mut Health) {
        health.config_error = lock(&self.config).as_ref().and_then(|loaded| loaded.error.clone());
        health.notice_error = self.notices.last_error();
        self.slack.add_to_health(health);
    }
}
