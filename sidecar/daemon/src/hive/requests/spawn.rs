//! The handler of `spawn`, which starts an agent as a member of the hive.

use anyhow::{Context, Result};
use muxhive_core::delivery::command::check_not_command;
use muxhive_core::hive::check_length;
use muxhive_core::leash::abilities_for;
use muxhive_core::profile::{Ability, DEFAULT_HARNESS, GENERIC, LaunchMode, Profile, SHELL};
use muxhive_engine::Caller;
use muxhive_engine::launch::{Launch, Launcher};
use muxhive_protocol::request::hive::{MailSend, Spawn};
use muxhive_protocol::{Act, AgentId, MemberInfo, Membership, OPERATOR, fail, require};
use muxhive_state::{FloorState, check_name};

use super::{mail, members::check_role};
use crate::hive::caller::HiveCaller;
use crate::hive::members::Members;

/// A spawn that has passed its checks. It keeps the new agent's name from other spawns until it is dropped.
pub struct Spawning<'a> {
    by: &'a HiveCaller<'a>,
    launcher: Launcher<'a>,
    /// The request, whose `command` is the whole command that is to run.
    request: Spawn,
    adopt_as: Option<String>,
}

impl<'a> Spawning<'a> {
    /// Checks a request, and reserves its name.
    pub async fn prepare(by: &'a HiveCaller<'a>, mut request: Spawn) -> Result<Self> {
        let caller = by.caller;
        let engine = &caller.engine;
        by.name()?;
        check_name(&request.name)?;
        check_role(caller, request.role.as_deref())?;
        check_flags(caller, &request)?;
        request.prompt.as_deref().map_or(Ok(()), |prompt| check_length("first prompt", prompt))?;
        let (mut command, adopt_as) = command_line(caller, &request)?;
        let profiles = engine.profiles();
        let recognised = profiles.processes().find(|(_, rules)| rules.recognise(&command, None).is_some());
        let harness = adopt_as.as_deref().or(recognised.map(|(id, _)| id)).or(request.harness.as_deref());
        let profile = profiles.get(harness.unwrap_or(GENERIC))?;
        request.prompt.as_deref().map_or(Ok(()), |prompt| check_not_command(prompt, &profile))?;
        check_inherited_leash(caller, &profile)?;
        if let Some(model) = &request.model {
            check_model(model, &profile)?;
            command.extend(["--model".to_owned(), model.clone()]);
        }
        request.command = command;
        let mut launcher = Launcher::acquire(caller).await?;
        engine.store().check_writable().await.context("nothing is started")?;
        by.hive.command(|members, change| {
            check_name_and_limit(members, change, caller, &request.name)?;
            members.starting.insert(request.name.clone(), !caller.is_operator());
            anyhow::Ok(())
        })?;
        // A checkout and its setup can take minutes.
        if request.worktree {
            launcher.let_others_start();
        }
        Ok(Self { by, launcher, request, adopt_as })
    }

    /// Starts the agent in a window of its own, with the folder, variables and setup of `place`.
    pub async fn launch(&self, place: Launch) -> Result<AgentId> {
        let Spawn { name: title, command, .. } = self.request.clone();
        self.launcher.launch(Launch { title, command, adopt_as: self.adopt_as.clone(), ..place }).await
    }

    /// Names the agent that has started, makes it a member with this worktree, and gives it its prompt.
    pub async fn finish(self, id: AgentId, worktree: Option<String>) -> Result<MemberInfo> {
        let by = self.by;
        let caller = by.caller;
        let engine = &caller.engine;
        let caller_name = by.name()?;
        let Spawn { name, role, prompt, no_join, .. } = self.request.clone();
        engine.command(|change| change.rename(id, &name))?;
        by.hive.command(|members, change| {
            change.log(id, caller_name, "spawn", role.as_deref().unwrap_or_default());
            if !no_join {
                members.join(change, id, caller_name)?;
            }
            members.edit(change, &name, |member| {
                member.role = role.filter(|role| !role.is_empty());
                member.parent = caller.agent().map(|_| caller_name.to_owned());
                member.worktree = worktree.clone().or(member.worktree.take());
            });
            if let Some(parent) = caller.agent() {
                let leash = change.get(parent)?.agent.leash.clone();
                change.agent(id)?.set_gates_and_limits(leash.gates, leash.limits);
            }
            anyhow::Ok(())
        })?;
        match prompt {
            // An agent's prompt is sent as mail, so that it cannot pass for the operator's.
            Some(body) if caller_name != OPERATOR => {
                mail::send(by, MailSend { to: name.clone(), body, act: Act::Request }).await?;
            }
            Some(mut text) => {
                if let Some(instructions) = by.instructions_without_hooks(Some(id)) {
                    text = format!("{instructions}\n\n{text}");
                }
                // With `false`, the text is a prompt and not a slash command.
                let queued = engine.command(|change| change.queue_message(id, OPERATOR, text, false));
                queued.context("it runs, but has no prompt")?;
            }
            None => {}
        }
        let info = match no_join {
            true => engine.view(id).map(|agent| MemberInfo {
                name,
                harness: Some(agent.harness),
                pane: Some(agent.pane),
                state: agent.state,
                room: None,
                cursor: 0,
                worktree,
                membership: Membership::default(),
            }),
            false => by.hive.query(|members, state, now| members.info(state, &name, now)),
        };
        engine.flush().await;
        info
    }
}

impl Drop for Spawning<'_> {
    fn drop(&mut self) {
        self.by.hive.command(|members, _| members.starting.remove(&self.request.name));
    }
}

/// Checks that a request's flags fit together, and that the caller may give them.
fn check_flags(caller: &Caller, request: &Spawn) -> Result<()> {
    let names_branch = request.branch.is_some() || request.base.is_some();
    require!(request.worktree || !names_branch, Invalid, "--branch and --base need --worktree");
    if request.no_join {
        caller.must_be_operator("spawn an agent outside the hive")?;
        require!(request.role.is_none(), Invalid, "only a member has a role; leave out --role or --no-join");
    }
    Ok(())
}

/// Checks that a harness takes `--model`, and that it will not read this value as another option.
fn check_model(model: &str, profile: &Profile) -> Result<()> {
    let is_word = !model.is_empty() && !model.starts_with('-') && !model.contains(char::is_control);
    require!(is_word, Invalid, "{model:?} cannot be a model's name");
    let name = &profile.name;
    require!(
        profile.start.takes_model(),
        Refused,
        "{name} is not known to take --model; give its whole command after --"
    );
    Ok(())
}

/// Returns the command to start, and, if that is no known agent CLI, the harness to adopt it as.
fn command_line(caller: &Caller, request: &Spawn) -> Result<(Vec<String>, Option<String>)> {
    let profiles = caller.engine.profiles();
    if request.command.is_empty() {
        let inherited = caller.agent().and_then(|id| caller.engine.view(id).ok()).map(|agent| agent.harness);
        let harness = request.harness.clone().or(inherited).unwrap_or(DEFAULT_HARNESS.into());
        let command = profiles.get(&harness)?.start.command.clone();
        require!(!command.is_empty(), Invalid, "{harness} has no command of its own; give one after --");
        return Ok((command, None));
    }
    caller.must_be_operator("spawn a command of their own choosing")?;
    let harness = request.harness.as_deref().unwrap_or(GENERIC);
    profiles.get(harness)?;
    let is_harness = |words: &[String]| {
        let mut harnesses = profiles.processes().filter(|(id, _)| *id != SHELL);
        harnesses.any(|(_, rules)| rules.recognise(words, None) == Some(LaunchMode::Interactive))
    };
    // `env` or a wrapper may come before the CLI. With `--harness` it counts only as the first word,
    // since a CLI that comes after `ssh` runs elsewhere and has to be adopted.
    let start_count = if request.harness.is_some() { 1 } else { request.command.len() };
    let is_recognised = (0..start_count).any(|start| is_harness(&request.command[start..]));
    Ok((request.command.clone(), (!is_recognised).then(|| harness.to_owned())))
}

/// Checks that the gates and limits which a spawned agent inherits can bind it, so that spawning is no way around them.
fn check_inherited_leash(caller: &Caller, profile: &Profile) -> Result<()> {
    let Some(parent) = caller.agent() else { return Ok(()) };
    let mut needs = caller.engine.read_agent(parent, |entry| {
        let leash = &entry.agent.leash;
        abilities_for(&leash.limits).into_iter().chain((!leash.gates.is_empty()).then_some(Ability::Deny))
    })?;
    let Some(lacked) = needs.find(|need| !profile.can(*need)) else { return Ok(()) };
    let name = &profile.name;
    fail!(
        Refused,
        "your gates and limits would not bind {name}, as it lacks `{lacked}`; choose another harness"
    )
}

/// Checks that the name is free, and that agents have not spawned as many agents as they may.
fn check_name_and_limit(members: &Members, state: &FloorState, caller: &Caller, name: &str) -> Result<()> {
    let is_running = |name: &str| state.running_named(name).is_some();
    let is_taken = is_running(name) || members.starting.contains_key(name);
    require!(!is_taken, Refused, "an agent is named {name:?} already; choose another name");
    require!(
        !state.is_member(name) && state.named(name).is_none(),
        Refused,
        "{name} has ended, and its name is kept for it; choose another, or have the operator run \
         `muxhive restore {name}` or `muxhive leave {name}`"
    );
    let spawned = members.all.iter().filter(|(name, member)| member.parent.is_some() && is_running(name));
    let starting = members.starting.iter().filter(|(name, by_agent)| **by_agent && !state.is_member(name));
    let limit = members.rules.spawn;
    require!(
        caller.is_operator() || spawned.count() + starting.count() < limit,
        Limit,
        "agents may have {limit} spawned agents running, and that is reached; use one of those, or ask the person \
         to raise `spawn` under [hive] in the config"
    );
    Ok(())
}
