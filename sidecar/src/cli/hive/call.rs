//! Makes a call to the hive, so that it counts exactly once even if the sidecar restarts.

use std::time::{Duration, Instant};

use anyhow::Result;
use muxhive_protocol::{HiveCall, HiveRequest, Operation, Request, TaskChange};
use serde::de::DeserializeOwned;

use crate::client::{self, Client};

/// The timeout of the calls that start agents, or that may run a repository's setup, check or teardown.
const SLOW_TIMEOUT: Duration = Duration::from_secs(40 * 60);

/// How long a request is repeated after the sidecar has died.
const RETRY_WINDOW: Duration = Duration::from_secs(5);

/// Where a hive call comes from.
pub enum Caller {
    /// A command makes the call, and starts the sidecar if none runs.
    Command,
    /// An MCP tool makes the call, with the agent's session id if its harness gave one. It starts no sidecar,
    /// and never counts as the operator.
    Mcp(Option<String>),
}

/// Makes a command's hive call, whose reply has a known type.
pub fn call_hive<R: Operation + Into<HiveCall>>(call: R) -> Result<R::Reply> {
    Caller::Command.call(call.into())
}

impl Caller {
    /// Makes a hive call, and repeats it if the sidecar dies. The request's key makes it count only once.
    pub fn call<T: DeserializeOwned>(self, call: HiveCall) -> Result<T> {
        let (session, from_agent) = match self {
            Self::Command => (std::env::var("CODEX_SESSION_ID").ok(), false),
            Self::Mcp(session) => (session, true),
        };
        let nanos = std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.subsec_nanos());
        // Every repeat has the same key, by which the sidecar knows a call that it has carried out already.
        let key = Some(format!("{}-{}-{nanos}", std::process::id(), muxhive_os::now()));
        let starts_agents = matches!(call, HiveCall::Spawn(_) | HiveCall::Restore(_));
        let is_slow = match &call {
            HiveCall::TaskChange(task) => matches!(task.change, TaskChange::Done { .. }),
            call => starts_agents || matches!(call, HiveCall::Leave(_)),
        };
        let request = Request::Hive(Box::new(HiveRequest { key, session, from_agent, call }));
        let mut deadline = None;
        loop {
            let connected = if from_agent { Client::connect() } else { Client::start() };
            let answered = connected.and_then(|mut client| {
                if is_slow {
                    client.set_timeout(SLOW_TIMEOUT);
                }
                client.call_any(request.clone())
            });
            let is_retryable = !starts_agents && answered.as_ref().is_err_and(client::is_closed);
            let deadline = *deadline.get_or_insert(Instant::now() + RETRY_WINDOW);
            if !is_retryable || Instant::now() > deadline {
                return answered;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}
