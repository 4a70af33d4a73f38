//! The handlers of `task`.

use anyhow::Result;
use muxhive_protocol::request::hive as request;
use muxhive_protocol::{Task, TaskChange, Tasks, fail, split_host};
use muxhive_state::check_name;

use crate::hive::caller::HiveCaller;
use crate::hive::queries::tasks;

/// Adds a task, and assigns it if the request names a member.
pub async fn add(by: &HiveCaller<'_>, mut request: request::TaskAdd) -> Result<Task> {
    if let Some(to) = &mut request.to {
        check_local(to)?;
        *to = by.resolve_recipient(to.clone()).await?;
    }
    by.transact(move |tx| tx.add_task(request)).await
}

/// Lists all tasks, or the open ones.
pub async fn list(by: &HiveCaller<'_>, request: request::TaskList) -> Result<Tasks> {
    Ok(Tasks { tasks: by.store().read(move |db| tasks::list(db, request.open)).await? })
}

/// Returns one task.
pub async fn show(by: &HiveCaller<'_>, request: request::TaskShow) -> Result<Task> {
    by.store().read(move |db| tasks::get(db, request.id)).await
}

/// Claims a task for the caller. Only the operator may claim one for another name.
pub async fn claim(by: &HiveCaller<'_>, request::TaskClaim { id, name }: request::TaskClaim) -> Result<Task> {
    let caller_name = by.name()?;
    let name = name.unwrap_or_else(|| caller_name.to_owned());
    if name != caller_name {
        by.caller.must_be_operator("claim under another name")?;
        check_local(&name)?;
        check_name(&name)?;
    }
    by.transact(move |tx| tx.claim(id, &name)).await
}

/// Assigns, finishes, blocks, unblocks, releases or cancels a task.
pub async fn change(by: &HiveCaller<'_>, mut request: request::TaskChange) -> Result<Task> {
    if let TaskChange::Assign { to } = &mut request.change {
        check_local(to)?;
        *to = by.resolve_recipient(to.clone()).await?;
    }
    by.transact(move |tx| tx.change_task(request.id, request.change)).await
}

/// Fails if a task would go to a member on another machine, which could neither see nor finish it.
fn check_local(name: &str) -> Result<()> {
    let Some((_, host)) = split_host(name) else { return Ok(()) };
    fail!(
        Refused,
        "a task stays on its host, and {name} is on {host}; ask it with `muxhive mail send {name} TEXT`"
    )
}
