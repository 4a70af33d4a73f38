//! The handlers of `join`, `leave` and `roster`.

use anyhow::{Context, Result};
use muxhive_engine::Caller;
use muxhive_protocol::request::hive as request;
use muxhive_protocol::{
    Agent, AgentNote, MUXHIVE, MemberInfo, MemberList, Membership, ORCHESTRATOR, error, fail, require,
};
use muxhive_state::check_name;

use crate::hive::caller::HiveCaller;
use crate::hive::members::cancel_message;
use crate::hive::queries;

/// Makes an agent a member, and sets its role if the request gives one.
pub async fn join(by: &HiveCaller<'_>, request::Join { target, role }: request::Join) -> Result<MemberInfo> {
    let caller = by.caller;
    let caller_name = by.name()?;
    let no_target = || error!(Invalid, "name the agent that is to join: muxhive join TARGET");
    let id = match target {
        Some(target) => caller.running_target(&target).await?,
        None => caller.agent().ok_or_else(no_target)?,
    };
    if caller.agent() != Some(id) {
        caller.must_be_operator("make another agent join")?;
    }
    check_role(caller, role.as_deref())?;
    let joined = by.hive.commit(|members, change| {
        let entry = change.get(id)?;
        let pane = &entry.identity.pane;
        require!(!entry.is_shell(), Refused, "{pane} is a shell; start an agent in it first");
        let name = members.join(change, id, caller_name)?;
        if let Some(role) = role {
            change.log(id, caller_name, "role", &role);
            members.edit(change, &name, |member| member.role = Some(role).filter(|role| !role.is_empty()));
            change.agent(id)?.repeat_instructions();
        }
        members.info(change, &name, change.now())
    });
    joined.await
}

/// Checks that a role is well formed, and that the caller may give it.
pub fn check_role(caller: &Caller, role: Option<&str>) -> Result<()> {
    if role == Some(ORCHESTRATOR) {
        caller.must_be_operator("appoint an orchestrator")?;
    }
    role.filter(|role| !role.is_empty()).map_or(Ok(()), check_name).context("a role is spelt like a name")
}

/// Takes a member out of the hive, and frees its tasks. Also returns the path of the worktree that it had.
pub async fn leave(by: &HiveCaller<'_>, target: &str) -> Result<(AgentNote, Option<String>)> {
    const REASON: &str = "it has left the hive";
    let engine = &by.caller.engine;
    let name = if by.is_member(target) {
        target.to_owned()
    } else {
        engine.view(by.caller.target(target).await?)?.name
    };
    let Some(member) = by.hive.query(|members, _, _| members.all.get(&name).cloned()) else {
        fail!(NotFound, "{name} has not joined; `muxhive roster` lists who has");
    };
    engine.store().check_writable().await.context("nothing has changed")?;
    let leaver = name.clone();
    let release = by.hive.transact_own(move |tx| {
        tx.release_work(&leaver, REASON)?;
        // No agent can be named "NAME (left)", so a later agent named NAME does not get this mail and memory.
        queries::rename(tx.db, &leaver, &format!("{leaver} (left)"))
    });
    release.await?;
    engine.refresh().await;
    let pane = by.hive.command(|members, change| {
        let queued = change.running_named(&name).into_iter().flat_map(|entry| entry.agent.queue.messages());
        let from_hive = queued.filter(|message| message.from == MUXHIVE).map(|message| message.id);
        from_hive.collect::<Vec<_>>().into_iter().for_each(|id| cancel_message(change, &name, id, REASON));
        // `None` removes the member.
        members.put(change, &name, None);
        change.log_about(&name, by.caller.name(), "leave", "");
        for id in change.ids(|entry| entry.has_ended() && entry.identity.name == name) {
            change.remove(id, REASON);
        }
        change.give_up_restoring(|row| row.identity.name == name);
        change.running_named(&name).map(|entry| entry.identity.pane.clone())
    });
    engine.flush().await;
    Ok((AgentNote { name, pane, note: "has left the hive".into() }, member.worktree))
}

/// Returns the name of the member that has this worktree, unless it still runs.
pub fn owner_of(by: &HiveCaller<'_>, worktree: &str) -> Option<String> {
    by.hive.query(|members, state, _| {
        let (name, _) =
            members.all.iter().find(|(_, member)| member.worktree.as_deref() == Some(worktree))?;
        state.running_named(name).is_none().then(|| name.clone())
    })
}

/// Lists every member, here and on the added hosts, and the machines that mail reaches.
pub async fn roster(by: &HiveCaller<'_>, _: request::Roster) -> Result<MemberList> {
    by.caller.engine.refresh().await;
    let members = by.hive.query(|members, state, now| {
        let here = members.all.keys().filter_map(|name| members.info(state, name, now).ok());
        here.chain(state.far_agents(now).filter_map(far_member)).collect()
    });
    let hosts = by.hive.hosts();
    Ok(MemberList { members, hosts: by.store().read(move |db| hosts.list(db)).await? })
}

/// Returns an agent of another host as `roster` lists it, if it has joined there.
fn far_member(agent: Agent) -> Option<MemberInfo> {
    Some(MemberInfo {
        name: agent.name,
        harness: Some(agent.harness),
        pane: Some(agent.pane),
        state: agent.state,
        room: agent.context.map(|used| 100_u8.saturating_sub(used)),
        cursor: 0,
        worktree: None,
        // Its task's id would mean another task here.
        membership: Membership { task: None, ..agent.hive? },
    })
}
