//! Slack's Web API.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use hyper::{Request, StatusCode};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rustls::ClientConfig;
use serde_json::Value;
use tokio::time::timeout;

use crate::proxy::upstream;

pub const PATIENCE: Duration = Duration::from_secs(20);

const LARGEST_ANSWER: usize = 1 << 20;

/// The wait at a rate limit that names none, and the longest that is believed, in seconds.
const USUAL_LIMIT: u64 = 30;
const LONGEST_LIMIT: u64 = 3600;

const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);

/// Slack's errors that say that a token is no good.
const REVOKED: &[&str] = &[
    "invalid_auth",
    "not_authed",
    "token_revoked",
    "token_expired",
    "account_inactive",
    "not_allowed_token_type",
];

/// Those that may be over at the next try.
const PASSING: &[&str] =
    &["ratelimited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"];

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("Slack asks for a pause of {0:?}")]
    Limited(Duration),
    #[error("{0:#}")]
    Passing(#[from] anyhow::Error),
    /// The same call would fail again.
    #[error("Slack refused {method}: {error}")]
    Refused { method: &'static str, error: String },
    /// Every call would, until the person mends it.
    #[error("{0}")]
    Shut(String),
}

impl Fault {
    pub fn revoked(how: &str) -> Self {
        Self::Shut(format!("Slack no longer takes a token ({how}); make a new one, and put it in slack.env"))
    }

    /// How long to wait after so many failures in a row.
    pub fn pause(&self, failures: u32) -> Duration {
        match self {
            Self::Limited(pause) => *pause,
            _ => Duration::from_secs(1 << failures.min(6)).min(LONGEST_BACK_OFF),
        }
    }
}

pub struct Api {
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    base: String,
    pub tls: Arc<ClientConfig>,
}

impl Api {
    pub fn new(base: String) -> anyhow::Result<Self> {
        let tls = upstream::tls()?;
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http().enable_http1();
        // After a sleep, a kept connection would swallow a post and leave it in doubt.
        let client = Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector.build());
        Ok(Self { client, base, tls: Arc::new(tls) })
    }

    pub async fn call(&self, method: &'static str, token: &str, arguments: Value) -> Result<Value, Fault> {
        let answer = timeout(PATIENCE, self.exchange(method, token, arguments)).await;
        let answer = answer.with_context(|| format!("Slack did not answer {method}"))??;
        match answer["error"].as_str().unwrap_or("no reason given") {
            _ if answer["ok"] == true => Ok(answer),
            error if REVOKED.contains(&error) => Err(Fault::revoked(&format!("{error} at {method}"))),
            error if PASSING.contains(&error) => Err(anyhow!("Slack failed at {method}: {error}").into()),
            error => Err(Fault::Refused { method, error: error.chars().take(100).collect() }),
        }
    }

    async fn exchange(&self, method: &'static str, token: &str, arguments: Value) -> Result<Value, Fault> {
        let mut bearer = HeaderValue::try_from(format!("Bearer {token}")).context("the token is not text")?;
        bearer.set_sensitive(true);
        let request = Request::post(format!("{}/{method}", self.base))
            .header(AUTHORIZATION, bearer)
            .header(CONTENT_TYPE, "application/json; charset=utf-8")
            .body(Full::from(arguments.to_string()));
        let sent = self.client.request(request.context("cannot form a request")?).await;
        let response = sent.with_context(|| format!("cannot reach {}", self.base))?;
        let status = response.status();
        if status == StatusCode::TOO_MANY_REQUESTS {
            let asked = response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
            return Err(Fault::Limited(Duration::from_secs(
                asked.unwrap_or(USUAL_LIMIT).clamp(1, LONGEST_LIMIT),
            )));
        }
        let body = Limited::new(response.into_body(), LARGEST_ANSWER).collect().await;
        let answer = body.ok().and_then(|body| serde_json::from_slice(&body.to_bytes()).ok());
        let answer = answer.filter(|_| !status.is_server_error());
        Ok(answer.with_context(|| format!("Slack gave no answer to {method}, but HTTP {status}"))?)
    }
}
