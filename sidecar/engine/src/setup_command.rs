//! A command that runs in a new agent's pane before the agent starts, where the person can see it.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use muxhive_core::screen::Rules;
use muxhive_core::secrets;
use muxhive_os::subprocess::REPOSITORY_COMMAND;
use muxhive_os::{self as os, paths};
use muxhive_protocol::error;
use tokio::time::{Instant, sleep};

use crate::multiplexers::{FIRST_POLL_TIMEOUT, Multiplexer, QUICK_POLL_TIMEOUT};

/// How long the command may run.
const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// The time between two looks at whether the command has ended.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// How long a new pane may take to be listed, and to run its shell.
const START_GRACE: Duration = Duration::from_secs(10);

/// How many of the pane's last lines the error of a failed command has.
const QUOTED_LINES: usize = 15;

/// Runs `$1`, and writes its exit status to the file `$2`. The trap lets it write that after a Ctrl-C too.
const SCRIPT: &str =
    r#"trap : INT; echo "muxhive: running setup"; /bin/sh -c "$1"; code=$?; echo $code >"$2"; exit $code"#;

/// A setup command, with the file to which it reports its end.
pub struct SetupCommand {
    command: String,
    status_file: PathBuf,
}

impl SetupCommand {
    /// Prepares the command for the agent with this name.
    pub fn new(command: String, name: &str) -> Self {
        let id = paths::digest(format!("{name} {}", os::now()).as_bytes());
        Self { command, status_file: paths::run_dir().join(format!("setup-{id}")) }
    }

    /// Returns the program and the arguments that run the command.
    pub fn words(&self) -> Vec<String> {
        let marker = format!("{REPOSITORY_COMMAND}=setup");
        let file = self.status_file.to_string_lossy();
        ["env", &marker, "/bin/sh", "-c", SCRIPT, "sh", &self.command, &file].map(str::to_owned).into()
    }

    /// Waits for the command to end in this pane. Unless it succeeds, the pane is closed.
    pub async fn wait(&self, mux: &Multiplexer, pane: &str) -> Result<()> {
        let Some(cause) = self.failure(mux, pane).await else { return Ok(()) };
        mux.poll(FIRST_POLL_TIMEOUT).await;
        let mut printed = String::new();
        if let Ok(pane) = mux.pane(pane) {
            let close = mux.call(move |adapter| {
                let capture = adapter.capture(&[&pane]).ok().and_then(|mut all| all.pop().flatten());
                adapter.close(&pane.id)?;
                Ok(capture.map(|capture| Rules::default().read(&capture).text).unwrap_or_default())
            });
            printed = secrets::mask(&close.await.unwrap_or_default());
        }
        let lines: Vec<_> = printed.lines().filter(|line| !line.trim().is_empty()).collect();
        let end: String =
            lines.iter().rev().take(QUOTED_LINES).rev().map(|line| format!("\n  {line}")).collect();
        Err(error!(Failed, "the repository's setup {cause}; fix it in .muxhive.toml, and spawn again{end}")
            .into())
    }

    /// Waits for the command to end, and returns how it failed, if it did.
    async fn failure(&self, mux: &Multiplexer, pane: &str) -> Option<String> {
        let began = Instant::now();
        let mut shell = None;
        while began.elapsed() < TIMEOUT {
            if shell.is_none() {
                mux.poll(QUICK_POLL_TIMEOUT).await;
                shell = mux.pane(pane).ok().and_then(|pane| os::process(pane.pid?)).map(|shell| shell.key);
            }
            // The shell has gone, or has replaced itself with one that has no arguments.
            let has_stopped = match shell {
                Some(shell) => os::has_ended(shell) || os::arguments(shell.pid).len() == 1,
                None => mux.pane(pane).is_err(),
            };
            let status = fs::read_to_string(&self.status_file).unwrap_or_default();
            match status.strip_suffix('\n') {
                Some("0") => return None,
                Some(code) => return Some(format!("failed with exit status {code}")),
                None if has_stopped && began.elapsed() > START_GRACE => {
                    return Some("was interrupted".into());
                }
                None => sleep(POLL_INTERVAL).await,
            }
        }
        Some(format!("did not finish within {} minutes", TIMEOUT.as_secs() / 60))
    }
}

impl Drop for SetupCommand {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.status_file);
    }
}
