//! What the floor says about the work in an agent's worktree: its changes, its check and its pull request.

use muxhive_protocol::{
    Agent, ChangedFile, Changes, CheckState, CiState, FileStatus, PullRequest, PullRequestState, ReviewState,
};
use ratatui::style::Style;

use crate::keys::Command;
use crate::row::Row;
use crate::text::{clip_start, counted, join_parts, reveal};
use crate::theme::{ADDED, DIM, ERROR, PLAIN, REMOVED, WARNING};

/// Draws an agent's changed lines, its check and its pull request, each after a space.
///
/// Where they do not fit in `cols`, the pull request is left out first, and then the lines.
pub(crate) fn summary(agent: &Agent, cols: usize) -> Row {
    let part = || Row::new(usize::MAX).gap(1);
    let changes = agent.changes.filter(|changes| changes.files > 0);
    let lines = changes.map(|changes| put_lines(part(), changes.added, changes.removed));
    let check = agent.check.map(|check| part().put(check.word(), check_style(check)));
    let pr = agent.pr.map(|pr| part().put(&format!("#{}", pr.number), pr_style(pr)));
    let mut room = cols;
    let mut if_it_fits = |part: Option<Row>| {
        let part = part?;
        room = room.checked_sub(part.used)?;
        Some(Row { remaining: 0, ..part })
    };
    let check = if_it_fits(check);
    let lines = if_it_fits(lines);
    let pr = if_it_fits(pr);
    [lines, check, pr].into_iter().flatten().fold(Row::new(cols), Row::append)
}

fn put_lines(row: Row, added: u32, removed: u32) -> Row {
    row.put(&format!("+{added}"), ADDED).gap(1).put(&format!("-{removed}"), REMOVED)
}

fn check_style(check: CheckState) -> Style {
    match check {
        CheckState::Passed => ADDED,
        CheckState::Failed => ERROR,
        CheckState::Running => PLAIN,
        CheckState::Stale | CheckState::Unknown => DIM,
    }
}

fn pr_style(pr: PullRequest) -> Style {
    match (pr.ci, pr.review) {
        _ if has_failed_ci(pr) => ERROR,
        (_, Some(ReviewState::ChangesRequested)) => WARNING,
        (Some(CiState::Passed), _) => ADDED,
        _ => DIM,
    }
}

/// Whether the CI of a pull request that is still open has failed.
pub(crate) fn has_failed_ci(pr: PullRequest) -> bool {
    pr.ci == Some(CiState::Failed) && !matches!(pr.state, PullRequestState::Merged | PullRequestState::Closed)
}

/// Returns an agent's changes, check and pull request in words.
pub(crate) fn description(agent: &Agent) -> String {
    let changes = agent.changes.map(|Changes { files, added, removed, ahead, behind, dirty }| {
        let lines = format!("{} +{added} -{removed}", counted(files as usize, "file"));
        join_parts([
            Some(if files == 0 { "no changes".to_owned() } else { lines }),
            dirty.then(|| "uncommitted".to_owned()),
            (ahead > 0).then(|| format!("{ahead} ahead")),
            (behind > 0).then(|| format!("{behind} behind")),
        ])
    });
    let pr = agent.pr.map(|pr| {
        join_parts([
            Some(format!("PR #{} {}", pr.number, pr.state)),
            pr.ci.map(|ci| format!("CI {ci}")),
            pr.review.map(|review| format!("review: {}", review.word().replace('_', " "))),
        ])
    });
    join_parts([changes, agent.check.map(|check| format!("check {check}")), pr])
}

/// Says what keeps an agent's branch from being merged, if that can be handed to the agent.
pub(crate) fn failure(agent: &Agent) -> Option<String> {
    let key = Command::SendFailure.key_name();
    match (agent.conflicts, agent.check) {
        (Some(files), _) => Some(format!(
            "the merge conflicts in {} → {key} asks it to resolve that",
            counted(files as usize, "file")
        )),
        (None, Some(CheckState::Failed)) => Some(format!("the check has failed → {key} sends it the output")),
        _ => None,
    }
}

/// Returns a file's path on one line, with what would be invisible in it spelt out.
pub(crate) fn shown_path(path: &str) -> String {
    reveal(path).replace('\n', "\\n").replace('\t', "\\t")
}

/// Appends a file's status, its path and its changed lines. A long path loses its start.
pub(crate) fn put_file(row: Row, file: &ChangedFile, style: Style) -> Row {
    let (letter, letter_style) = match file.status {
        FileStatus::Added => ("A", ADDED),
        FileStatus::Modified => ("M", WARNING),
        FileStatus::Deleted => ("D", REMOVED),
        FileStatus::Renamed => ("R", WARNING),
        FileStatus::Unknown => ("?", DIM),
    };
    let row = row.field(letter, 2, letter_style);
    let end = Row::new(row.remaining).gap(1);
    let end = if file.binary { end.put("binary", DIM) } else { put_lines(end, file.added, file.removed) };
    let old = file.old_path.as_deref().map(|old| format!("{} → ", shown_path(old))).unwrap_or_default();
    let path = clip_start(&(old + &shown_path(&file.path)), row.remaining - end.used);
    row.put(&path, style).append(end)
}
