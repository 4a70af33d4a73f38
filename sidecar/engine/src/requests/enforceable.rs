//! Checks that an agent's hooks can enforce a control. A control that might be ignored is refused.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use muxhive_core::profile::Ability;
use muxhive_protocol::{Millis, fail, require};
use muxhive_setup::Inspection;
use muxhive_state::{AgentEntry, Change, FIRST_HOOK_MS};

/// Checks that an agent's hooks can carry a control that `needs` these abilities. `hooks` describes their files.
pub fn check(state: &Change, entry: &AgentEntry, needs: &[Ability], hooks: &Inspection) -> Result<()> {
    let now = state.now();
    let muxhive_core::Agent { profile, light, .. } = &entry.agent;
    let harness = &entry.identity.harness;
    // An agent that got its hooks from `muxhive run` needs no files, so only what turns hooks off counts.
    let at_launch = Inspection { installed: true, findings: hooks.switches.clone(), ..Inspection::default() };
    let hooks = if entry.hooks_at_launch { &at_launch } else { hooks };
    require!(!entry.has_ended(), Refused, "it has ended");
    require!(!entry.is_shell(), Refused, "it is a shell, and no agent runs in it");
    const SEE: &str = "`muxhive harness list` shows what it can do";
    require!(profile.can(Ability::Hook), Refused, "{harness} has no hooks to carry a control; {SEE}");
    // A person's own `can` may leave out usage that the harness does report.
    let tells_usage = profile.can(Ability::Transcript) || entry.agent.meter.totals.is_some();
    let has = |need: &Ability| profile.can(*need) || *need == Ability::Usage && tells_usage;
    if let Some(lacked) = needs.iter().find(|need| !has(need)) {
        fail!(Refused, "{harness} cannot honour that, as it lacks `{lacked}`: {}; {SEE}", without(*lacked));
    }
    let stops_tools = needs.iter().any(|need| matches!(need, Ability::Hold | Ability::Deny));
    let lacks_hook = muxhive_hooks::harness::find(harness).is_some_and(|it| it.data().before_tool.is_none());
    require!(
        !(stops_tools && lacks_hook),
        Refused,
        "{harness} has no hook before a tool; set hooks.before_tool"
    );
    require!(entry.is_local(), Refused, "it is read from its screen only, so no hook can carry a control");
    if let Some(finding) = hooks.findings.first() {
        fail!(Refused, "{}; {}", finding.problem, finding.fix);
    }
    if let Some(problem) = entry.hook_problem(hooks.installed) {
        fail!(Refused, "it is marked \"{}\"; {}", problem.label(), problem.fix());
    }
    if entry.identity.hooked {
        return Ok(());
    }
    let age = muxhive_os::age(entry.identity.process).unwrap_or(Millis::MAX);
    let woken_ago = entry.launch.woken_at.map_or(age, |at| now.saturating_sub(at));
    // A sleeping agent reads its hooks when it wakes.
    let age = if entry.is_asleep() { 0 } else { age.min(woken_ago) };
    let hooks_are_older = hooks.written <= SystemTime::now().checked_sub(Duration::from_millis(age));
    let has_read_hooks = hooks_are_older || profile.can(Ability::ReloadHooks);
    require!(has_read_hooks, Refused, "it started before its hooks were installed; restart it");
    // A sidecar that is older than the agent would have had the hook for the agent's start.
    let expects_start =
        profile.can(Ability::ReportStart) && hooks_are_older && now.saturating_sub(state.started_at()) > age;
    let missed_start =
        expects_start && light.state().at_rest() && now.saturating_sub(light.since()) > FIRST_HOOK_MS;
    let hooks_are_missing = missed_start || state.works_without_hooks(entry, now);
    require!(!hooks_are_missing, Refused, "none of its hooks has arrived; `muxhive doctor` may say why");
    Ok(())
}

/// Returns what is true of a harness that lacks this ability.
fn without(ability: Ability) -> &'static str {
    match ability {
        Ability::Deny => "its hooks cannot refuse a tool",
        Ability::Hold => "its hooks cannot keep a tool waiting",
        Ability::Halt => "its hooks cannot end a turn",
        Ability::Steer => "its hooks cannot add to the model's context",
        Ability::ReportErrors => "its hooks do not say whether a command failed",
        Ability::Usage => "it does not report its tokens",
        _ => "its profile does not list that under `can`",
    }
}
