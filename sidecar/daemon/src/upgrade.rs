//! Upgrading a running sidecar by executing its new binary. Queues survive in the store, and pauses in the leash file.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use muxhive_engine::{Engine, blocking};
use muxhive_os::{binary, subprocess};

use crate::fingerprint::Fingerprint;
use crate::{pace, secret_variables};

/// The seconds between two checks of the sidecar's binary for a change.
const POLL_SECONDS: u64 = 2;

/// How long a new binary has to pass `sidecar --check`.
const CHECK_TIMEOUT: Duration = Duration::from_secs(20);

/// Waits until the sidecar's binary has been replaced by one that can take over, and returns its path.
pub async fn wait_for_new_binary(engine: &Engine) -> PathBuf {
    let path = binary().unwrap_or_default();
    let mut checked = Fingerprint::of(&path);
    let mut current = checked;
    let mut polls = pace::every(POLL_SECONDS);
    loop {
        polls.tick().await;
        let previous = std::mem::replace(&mut current, Fingerprint::of(&path));
        // A file that still changes is being copied. An upgrade while the store fails would lose the queues.
        if current.is_none() || current != previous || current == checked || engine.store().is_failing() {
            continue;
        }
        checked = current;
        let candidate = path.clone();
        let Err(error) = blocking(move || check_binary(&candidate)).await else { return path };
        let text = format!("the new {} cannot take over, so the old one runs on: {error:#}", path.display());
        engine.command(|change| change.notify(None, text));
    }
}

/// Fails unless a binary runs on this machine and can read the sidecar's store.
fn check_binary(binary: &Path) -> Result<()> {
    let output = subprocess::output(Command::new(binary).args(["sidecar", "--check"]), None, CHECK_TIMEOUT)?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let reason = stderr.lines().next().map(|line| line.trim_start_matches("muxhive: ").to_owned());
    ensure!(output.status.success(), "{}", reason.unwrap_or_else(|| output.status.to_string()));
    Ok(())
}

/// Replaces this process with the new binary, and returns only on failure. The pid stays, and the locks are released.
pub fn exec(new_binary: &Path) -> anyhow::Error {
    tracing::info!("handing over to the new {}", new_binary.display());
    // Slack's tokens were taken out of this process's environment, and the new sidecar needs them.
    let failure = Command::new(new_binary).arg("sidecar").envs(secret_variables::removed()).exec();
    anyhow!(failure).context("cannot start the new binary")
}
