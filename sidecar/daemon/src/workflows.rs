//! The requests that need both the hive and the worktrees, neither of which knows the other.

use anyhow::Result;
use muxhive_engine::Caller;
use muxhive_engine::launch::Launch;
use muxhive_protocol::request::hive::{self as call, Spawn};
use muxhive_protocol::{AgentNote, Merged, Pruned, Spawned, Task, TaskChange, WorktreeNote, request};

use crate::features::Features;
use crate::hive::HiveCaller;
use crate::hive::requests::spawn::Spawning;
use crate::hive::requests::{members, tasks};

/// Starts an agent, in a new worktree if the request asks for one. If it cannot start, the worktree goes again.
pub async fn spawn(features: &Features, by: &HiveCaller<'_>, request: Spawn) -> Result<Spawned> {
    let spawning = Spawning::prepare(by, request.clone()).await?;
    if !request.worktree {
        let id = spawning.launch(Launch { cwd: request.cwd, ..Launch::default() }).await?;
        return Ok(Spawned { member: spawning.finish(id, None).await?, notes: Vec::new() });
    }
    let new = features.worktrees.create(&request).await?;
    match spawning.launch(new.launch()).await {
        Ok(id) => {
            let (path, notes) = features.worktrees.mark_ready(new, id).await;
            Ok(Spawned { member: spawning.finish(id, Some(path)).await?, notes })
        }
        Err(error) => Err(features.worktrees.roll_back(new, error).await),
    }
}

/// Takes a member out of the hive, and removes its worktree if that holds no work.
pub async fn leave(features: &Features, by: &HiveCaller<'_>, request: call::Leave) -> Result<AgentNote> {
    let (mut left, worktree) = members::leave(by, &request.target).await?;
    if let Some(path) = worktree {
        left.note += &format!("; {}", features.worktrees.remove_if_unused(by.caller, &path).await);
    }
    Ok(left)
}

/// Changes a task. An agent in a worktree can finish one only if the repository's check passes there.
pub async fn change_task(
    features: &Features,
    by: &HiveCaller<'_>,
    request: call::TaskChange,
) -> Result<Task> {
    if let (TaskChange::Done { .. }, Some(agent)) = (&request.change, by.caller.agent())
        && tasks::show(by, call::TaskShow { id: request.id }).await?.status.is_open()
    {
        features.worktrees.require_check(agent).await?;
    }
    tasks::change(by, request).await
}

/// Merges a branch. The member whose worktree is removed with that leaves the hive.
pub async fn merge(features: &Features, caller: &Caller, request: request::Merge) -> Result<Merged> {
    let (mut merged, path) = features.worktrees.merge(caller, request).await?;
    if merged.removed {
        merged.notes.extend(release_members(features, caller, &path).await);
    }
    Ok(merged)
}

/// Removes a worktree, whose member leaves the hive.
pub async fn remove(
    features: &Features,
    caller: &Caller,
    request: request::WorktreeRemove,
) -> Result<WorktreeNote> {
    let mut removed = features.worktrees.remove(caller, request).await?;
    removed
        .note
        .extend(release_members(features, caller, &removed.path).await.map(|error| format!("; {error}")));
    Ok(removed)
}

/// Removes the merged worktrees, whose members leave the hive.
pub async fn prune(features: &Features, caller: &Caller, request: request::WorktreePrune) -> Result<Pruned> {
    let mut pruned = features.worktrees.prune(caller, request).await?;
    for removed in &mut pruned.removed {
        let error = release_members(features, caller, &removed.path).await;
        removed.note.extend(error.map(|error| format!("; {error}")));
    }
    Ok(pruned)
}

/// Takes the member that had a removed worktree out of the hive. Returns a sentence if that fails.
async fn release_members(features: &Features, caller: &Caller, worktree: &str) -> Option<String> {
    let by = HiveCaller::new(&features.hive, caller, None);
    let name = members::owner_of(&by, worktree)?;
    let error = members::leave(&by, &name).await.err()?;
    Some(format!("{name} is still in the hive: {error:#}"))
}
