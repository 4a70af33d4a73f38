//! Asks GitHub's `gh` for a branch's pull request.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use muxhive_os::subprocess;
use muxhive_protocol::{CiState, PullRequest, PullRequestState, ReviewState};
use serde::Deserialize;

/// How long `gh` has to answer.
const TIMEOUT: Duration = Duration::from_secs(30);

const FIELDS: &str = "number,state,isDraft,reviewDecision,statusCheckRollup";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    number: u64,
    state: String,
    #[serde(default)]
    is_draft: bool,
    review_decision: Option<String>,
    status_check_rollup: Option<Vec<Job>>,
}

/// A check run, which has a `conclusion` once it has ended, or a commit status, which has a `state`.
#[derive(Deserialize)]
struct Job {
    conclusion: Option<String>,
    state: Option<String>,
}

/// Returns the newest pull request of a branch, if it has one. It blocks.
pub fn pull_request(folder: &Path, branch: &str, search_path: Option<String>) -> Result<Option<PullRequest>> {
    let mut gh = Command::new("gh");
    gh.args(["pr", "list", &format!("--head={branch}"), "--state=all", "--limit=1", "--json", FIELDS]);
    gh.current_dir(folder).envs(search_path.map(|path| ("PATH", path)));
    gh.env("GH_PROMPT_DISABLED", "1").env("GH_NO_UPDATE_NOTIFIER", "1").env("NO_COLOR", "1");
    let output = subprocess::output(gh.env_remove("CLICOLOR_FORCE"), None, TIMEOUT)?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{:.200}", stderr.lines().next().unwrap_or("it failed"));
    parse(&output.stdout)
}

fn parse(json: &[u8]) -> Result<Option<PullRequest>> {
    let listed: Vec<Listed> = serde_json::from_slice(json).context("its answer is not the expected JSON")?;
    Ok(listed.first().map(|listed| PullRequest {
        number: listed.number,
        state: match listed.state.as_str() {
            "OPEN" if listed.is_draft => PullRequestState::Draft,
            "OPEN" => PullRequestState::Open,
            "MERGED" => PullRequestState::Merged,
            "CLOSED" => PullRequestState::Closed,
            _ => PullRequestState::Unknown,
        },
        ci: combined_result(listed.status_check_rollup.as_deref().unwrap_or_default()),
        review: match listed.review_decision.as_deref() {
            None | Some("") => None,
            Some("APPROVED") => Some(ReviewState::Approved),
            Some("CHANGES_REQUESTED") => Some(ReviewState::ChangesRequested),
            Some("REVIEW_REQUIRED") => Some(ReviewState::Required),
            Some(_) => Some(ReviewState::Unknown),
        },
    }))
}

/// Returns the worst result of these jobs.
fn combined_result(jobs: &[Job]) -> Option<CiState> {
    let result = |job: &Job| match job.conclusion.as_deref().or(job.state.as_deref()).unwrap_or_default() {
        "SUCCESS" | "NEUTRAL" | "SKIPPED" => CiState::Passed,
        "FAILURE" | "ERROR" | "TIMED_OUT" | "CANCELLED" | "ACTION_REQUIRED" | "STARTUP_FAILURE" => {
            CiState::Failed
        }
        "" | "PENDING" | "EXPECTED" => CiState::Running,
        _ => CiState::Unknown,
    };
    let worst_first = [CiState::Failed, CiState::Running, CiState::Unknown, CiState::Passed];
    worst_first.into_iter().find(|state| jobs.iter().any(|job| result(job) == *state))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pull_request_has_the_worst_result_of_its_jobs() {
        let passed = r#"{"status":"COMPLETED","conclusion":"SUCCESS"}"#;
        for (jobs, expected) in [
            (String::new(), None),
            (passed.to_owned(), Some(CiState::Passed)),
            (format!(r#"{passed},{{"status":"QUEUED","conclusion":""}}"#), Some(CiState::Running)),
            (format!(r#"{passed},{{"state":"PENDING"}},{{"state":"ERROR"}}"#), Some(CiState::Failed)),
            (format!(r#"{passed},{{"conclusion":"NEW"}}"#), Some(CiState::Unknown)),
        ] {
            let json = format!(
                r#"[{{"number":12,"state":"OPEN","reviewDecision":"","statusCheckRollup":[{jobs}]}}]"#
            );
            let expected =
                PullRequest { number: 12, state: PullRequestState::Open, ci: expected, review: None };
            assert_eq!(parse(json.as_bytes()).unwrap(), Some(expected));
        }
        assert_eq!(parse(b"[]").unwrap(), None);
    }
}
