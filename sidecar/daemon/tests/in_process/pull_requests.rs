//! The pull request of an agent's branch, through the real `gh` and a mock of GitHub's API.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixListener;

use muxhive_os::paths;
use muxhive_protocol::{CiState, PullRequest, PullRequestState, ReviewState, request};
use serde_json::{Value, json};

use crate::rig::Rig;
use crate::worktrees::{run, sh};

/// Has `gh` send all its requests to a socket in HOME, which answers a query about the agent's branch.
fn serve_github(pull_request: Value) {
    let socket = paths::home().join("github.sock");
    let listener = UnixListener::bind(&socket).unwrap();
    let script = "git -C shop remote add origin http://github.localhost/ann/shop; mkdir -p .config/gh
        echo \"http_unix_socket: $HOME/github.sock\" >.config/gh/config.yml
        echo 'github.localhost: {oauth_token: none, user: ann}' >.config/gh/hosts.yml";
    sh(&paths::home(), script);
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let headers: Vec<_> =
                (&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            let length = headers.iter().find_map(|it| it.strip_prefix("Content-Length: ")?.parse().ok());
            let query: Value = serde_json::from_reader(reader.take(length.unwrap())).unwrap();
            let nodes =
                Vec::from_iter((query["variables"]["headBranch"] == "muxhive/api").then_some(&pull_request));
            let body = json!({"data": {"repository": {"pullRequests": {"nodes": nodes}}}});
            write!(stream, "HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n{body}").unwrap();
        }
    });
}

async fn switch_on(rig: &Rig) {
    sh(&paths::home(), "mkdir -p .config/muxhive");
    fs::write(paths::config_file(), "[worktrees]\npull_requests = true").unwrap();
    rig.until(|| rig.agent().changes.is_some()).await;
    rig.request(request::Health {}).await.unwrap();
}

fn has_notice(rig: &Rig, text: &str) -> bool {
    rig.floor().notices.iter().any(|notice| notice.text.contains(text))
}

#[test]
#[ignore = "needs gh, which tests/run installs"]
fn a_pull_request_shows_on_the_row_and_its_failed_ci_is_a_notice() {
    run(async |rig| {
        let jobs = json!([
            {"__typename": "StatusContext", "state": "SUCCESS"},
            {"__typename": "CheckRun", "status": "COMPLETED", "conclusion": "FAILURE"},
        ]);
        let commits = json!({"nodes": [{"commit": {"statusCheckRollup": {"contexts": {"nodes": jobs}}}}]});
        serve_github(
            json!({"number": 12, "state": "OPEN", "isDraft": true, "reviewDecision": "APPROVED", "statusCheckRollup": commits}),
        );
        switch_on(rig).await;
        rig.until(|| has_notice(rig, "CI has failed for pull request #12")).await;
        let (state, review) = (PullRequestState::Draft, Some(ReviewState::Approved));
        assert_eq!(
            rig.agent().pr,
            Some(PullRequest { number: 12, state, ci: Some(CiState::Failed), review })
        );
    });
}

#[test]
#[ignore = "needs gh, which tests/run installs"]
fn a_gh_that_has_no_login_is_a_notice() {
    run(async |rig| {
        switch_on(rig).await;
        rig.until(|| has_notice(rig, "gh auth login")).await;
        assert_eq!(rig.agent().pr, None);
    });
}
