//! Polls the pull request of each agent's branch, if the config asks for that.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use muxhive_engine::blocking;
use muxhive_os::lock;
use muxhive_protocol::{CiState, PullRequest};
use muxhive_state::Cause;
use tokio::time::{Instant, timeout};

use super::feature::{Worktrees, running_in};
use super::gh;

/// The least time between two runs of `gh`, for all branches together.
const PAUSE: Duration = Duration::from_secs(5);

/// The time between two polls of a branch whose CI runs.
const WHILE_CI_RUNS: Duration = Duration::from_secs(60);

/// The time between two polls of any other branch, and after a failure of `gh`.
const USUAL_INTERVAL: Duration = Duration::from_secs(180);

/// Identifies the notice that `gh` fails, so that it is given once and can be withdrawn.
const GH_FAILS: Cause = Cause::External("gh", 0);

impl Worktrees {
    pub(super) async fn keep_polling_pull_requests(self: Arc<Self>) {
        let mut settings = self.settings.subscribe();
        loop {
            if settings.borrow_and_update().pull_requests {
                self.poll_most_overdue().await;
                _ = timeout(PAUSE, settings.changed()).await;
                continue;
            }
            for tracked in lock(&self.tracked).values_mut() {
                tracked.pr = None;
                tracked.pr_at = None;
            }
            self.publish();
            self.engine.command(|change| change.withdraw_notices(GH_FAILS));
            // `changed` cannot fail, since the sender lives as long as `self`.
            _ = settings.changed().await;
        }
    }

    async fn poll_most_overdue(&self) {
        let due = self.paths_with_agents().into_iter().filter_map(|path| {
            let (at, branch) =
                self.with_tracked(&path, |it| Some((it.pr_at, it.reading.as_ref()?.branch.clone()?)))?;
            at.is_none_or(|at| at <= Instant::now()).then_some((at, path, branch))
        });
        let Some((_, path, branch)) = due.min() else { return };
        let search_path = self.search_path(&path);
        let folder = path.clone();
        let answer = blocking(move || gh::pull_request(&folder, &branch, search_path)).await;
        self.record_pull_request(&path, answer);
    }

    /// Shows what `gh` has answered. A CI that has newly failed, and a `gh` that fails, are each one notice.
    fn record_pull_request(&self, path: &Path, answer: Result<Option<PullRequest>>) {
        let pr = answer.as_ref().ok().copied().flatten();
        let ci = |pr: Option<PullRequest>| pr.and_then(|pr| pr.ci);
        let interval = if ci(pr) == Some(CiState::Running) { WHILE_CI_RUNS } else { USUAL_INTERVAL };
        let before = self.with_tracked(path, |tracked| {
            tracked.pr_at = Some(Instant::now() + interval);
            tracked.gh_fails = answer.is_err();
            std::mem::replace(&mut tracked.pr, pr)
        });
        let any_fails = lock(&self.tracked).values().any(|tracked| tracked.gh_fails);
        self.publish();
        let failed = pr.filter(|_| ci(pr) == Some(CiState::Failed) && ci(before) != Some(CiState::Failed));
        self.engine.command(|change| {
            let agent = running_in(change, path).next().map(|entry| entry.identity.name.clone());
            if let Some(PullRequest { number, .. }) = failed {
                change.notify(agent, format!("CI has failed for pull request #{number}"));
            }
            if !any_fails {
                change.withdraw_notices(GH_FAILS);
            }
            if let Err(error) = answer
                && !change.shows_notice(GH_FAILS)
            {
                let fix = "see `gh auth status`, or set worktrees.pull_requests = false";
                change.notify_while(GH_FAILS, None, format!("gh gives no pull request: {error:#}; {fix}"));
            }
        });
    }
}
