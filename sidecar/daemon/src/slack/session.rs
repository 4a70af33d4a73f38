//! Keeping a session with Slack going for as long as the config asks for one.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use muxhive_engine::blocking;
use muxhive_os::lock;
use muxhive_protocol::Error;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::api::Api;
use super::feature::{Session, Slack};
use super::tokens::Tokens;
use super::{answers, follow, outbox, socket};

/// How often the tokens are checked for a change while Slack is not connected.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// How often the tokens are checked for a change while they work.
const CONNECTED_CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// How long to wait before reconnecting, after an error that the person must fix.
const RETRY_FATAL_AFTER: Duration = Duration::from_secs(300);

/// The API's URL and the tokens, or why there are no tokens.
type Credentials = Result<(String, Tokens), Error>;

impl Slack {
    /// Starts the task that connects to Slack, and the one that follows open requests.
    pub fn start(self: &Arc<Self>) {
        self.engine.supervise("the connection to Slack", self.clone(), Self::keep_connected);
        self.engine.supervise("the requests in Slack", self.clone(), follow::keep_following);
    }

    /// Runs a session, and replaces it whenever the credentials change.
    async fn keep_connected(self: Arc<Self>) {
        loop {
            let current = self.credentials().await;
            let session = async {
                if let Some(credentials) = current.clone() {
                    let Err(error) = self.run_session(credentials).await;
                    self.report_error(format!("{error:#}"));
                }
                pending().await
            };
            tokio::select! {
                () = session => {}
                () = self.wait_for_other_credentials(&current) => {}
            }
            self.reset();
        }
    }

    async fn wait_for_other_credentials(&self, current: &Option<Credentials>) {
        let mut settings = self.settings.subscribe();
        while self.credentials().await == *current {
            let pause = match current {
                None => Duration::MAX,
                Some(_) if lock(&self.status).connected => CONNECTED_CHECK_INTERVAL,
                Some(_) => CHECK_INTERVAL,
            };
            _ = timeout(pause, settings.changed()).await;
        }
    }

    /// Reads the credentials, or returns `None` while Slack is not configured.
    async fn credentials(&self) -> Option<Credentials> {
        let url = self.settings()?.api;
        blocking(|| Ok(Tokens::load().map(|tokens| (url, tokens)))).await.ok()
    }

    /// Listens and posts with these credentials. Returns only if no session can be started with them.
    async fn run_session(&self, credentials: Credentials) -> Result<Infallible> {
        let (url, tokens) = credentials?;
        let api = Api { base: url.parse()?, tls: muxhive_pty::tls_config()? };
        let session = Session { slack: self, api, tokens };
        loop {
            let (clicks, received_clicks) = mpsc::unbounded_channel();
            let fatal = tokio::select! {
                fatal = socket::keep_listening(&session, &clicks) => fatal,
                never = answers::keep_answering(self, received_clicks) => match never {},
                fatal = outbox::keep_posting(&session) => fatal,
                never = outbox::keep_updating_threads(self) => match never {},
            };
            self.set_connected(false);
            self.report_error(fatal.to_string());
            sleep(RETRY_FATAL_AFTER).await;
        }
    }
}
