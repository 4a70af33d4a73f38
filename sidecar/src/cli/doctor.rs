//! `doctor`: what is wrong, and how to fix it.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow};
use muxhive_daemon::findings::Level::{Fail, Warn};
use muxhive_daemon::findings::{Finding, Findings, Level};
use muxhive_floor::short_duration;
use muxhive_hooks::install::Installer;
use muxhive_hooks::profiles;
use muxhive_os::{self as os, paths, place, subprocess};
use muxhive_protocol::{Agent, Degraded, Health, Host, HostState, State, request};
use muxhive_setup::{Diagnostic, Inspection, inspect};
use serde_json::json;

use super::out::Out;
use crate::client::call_once;

pub fn run(out: Out) -> Result<()> {
    let mut findings = Findings::default();
    let mut health = call_once(request::Health {});
    // A far agent's process and files are on its own host, where `doctor` checks them.
    health.iter_mut().for_each(|health| health.agents.retain(|agent| agent.host.is_none()));
    match &health {
        Ok(health) => {
            check_sidecar(health, &mut findings);
            check_multiplexers(health, &mut findings);
            check_hosts(&mut findings);
            muxhive_daemon::diagnose_features(health, &mut findings);
        }
        Err(error) => findings.add_error(Fail, "socket", &format!("{error:#}")),
    }
    check_harnesses(health.as_ref().ok(), &mut findings);
    for agent in health.iter().flat_map(|health| &health.agents) {
        check_agent_hooks(agent, &mut findings);
        for mark in agent.degraded.iter().filter(|mark| **mark != Degraded::ScreenOnly) {
            findings.add(Warn, &agent.name, mark.label(), mark.fix());
        }
    }
    let failed = findings.0.iter().filter(|finding| finding.level == Fail).count();
    let outcome = if failed == 0 { Ok(()) } else { Err(anyhow!("checks that failed: {failed}")) };
    let report = json!({"ok": failed == 0, "findings": findings.0});
    out.print_with_outcome(&report, |_| findings.0.iter().map(format_finding).collect(), outcome)
}

fn format_finding(Finding { level, subject, finding, fix }: &Finding) -> String {
    let level = match level {
        Level::Ok => "ok  ",
        Level::Warn => "warn",
        Level::Fail => "FAIL",
    };
    let fix = fix.as_ref().map_or(String::new(), |fix| format!("      fix: {fix}\n"));
    format!("{level}  {subject}: {finding}\n{fix}")
}

fn check_sidecar(health: &Health, findings: &mut Findings) {
    let Health { pid, version, .. } = health;
    findings.ok("socket", format!("sidecar {version} (pid {pid}) answers on {}", paths::socket().display()));
    if version != env!("CARGO_PKG_VERSION") {
        findings.add(Warn, "sidecar", "it is of another version than this command", "run `muxhive up`");
    }
    if let Some(error) = &health.store_error {
        findings.add_error(Fail, "store", error);
    }
    if let Some(error) = &health.leash_error {
        findings.add_error(Fail, "leash", error);
    }
    for (file, report) in muxhive_store::file::damage_reports() {
        findings.add(Warn, "store", report, format!("delete {} once you have no use for it", file.display()));
    }
    if let Some(error) = &health.config_error {
        findings.add_error(Fail, "config", error);
    }
    if let Some(error) = &health.notice_error {
        findings.add(Warn, "notices", error, "fix [notices] in the config, and try `muxhive notify hello`");
    }
    for error in &health.profile_errors {
        findings.add(Fail, "profile", error, "docs/screen-rules.md gives the format");
    }
}

fn check_multiplexers(health: &Health, findings: &mut Findings) {
    for mux in &health.muxes {
        findings.ok(mux.mux.word(), format!("{} is watched on {}", mux.version, mux.socket));
        for problem in &mux.problems {
            findings.add_error(Warn, mux.mux.word(), problem);
        }
    }
    let up_here = health.muxes.iter().any(|mux| mux.here && mux.up);
    match place::from_environment().first() {
        Some(place) if !up_here => {
            findings.add(Warn, place.mux.word(), "muxhive is not up in it", "run `muxhive up`")
        }
        None if health.muxes.is_empty() => {
            findings.add(Warn, "multiplexer", "none is watched", "run `muxhive up` in tmux or zellij")
        }
        _ => {}
    }
}

fn check_hosts(findings: &mut Findings) {
    for Host { name, state, reason } in super::left_out::listed() {
        let subject = format!("host {name}");
        match reason {
            Some(reason) => findings.add_error(Warn, &subject, &format!("{state}: {reason}")),
            None if state == HostState::Connected => findings.ok(&subject, "connected"),
            None => findings.add(Warn, &subject, state.word(), "see `muxhive host list` in a moment"),
        }
    }
}

fn check_harnesses(health: Option<&Health>, findings: &mut Findings) {
    // Some agent CLIs take seconds to say their version.
    let ask_version = |installer: Installer| std::thread::spawn(move || version_of(&installer.program()?));
    let versions = Vec::from_iter(Installer::all().map(|installer| (installer, ask_version(installer))));
    for (installer, version) in versions {
        let id = installer.id;
        let inspection = inspect(id);
        let version = version.join().ok().flatten();
        let running = health.is_some_and(|health| health.agents.iter().any(|agent| agent.harness == id));
        if !inspection.present && !running {
            continue;
        }
        match (version, profiles::load(id).ok().and_then(|profile| profile.verified)) {
            (Some(found), Some(verified)) if found != verified => findings.add(
                Warn,
                id,
                format!("version {found}; its profile was verified against {verified}"),
                "if a light is wrong, `muxhive explain` says why, and `muxhive record` saves the screen",
            ),
            (Some(found), _) => findings.ok(id, format!("version {found}")),
            (None, _) => {
                let command = installer.commands()[0];
                findings.add(Warn, id, format!("`{command} --version` gives no version"), "put it on PATH")
            }
        }
        if !inspection.installed && inspection.findings.is_empty() {
            findings.add(Warn, id, "its hooks are not installed", format!("run `muxhive setup {id}`"));
        }
        for Diagnostic { problem, fix } in inspection.findings {
            findings.add(if inspection.installed { Fail } else { Warn }, id, problem, fix);
        }
        match health.and_then(|health| health.hook_age_ms.get(id)) {
            Some(age) => findings.ok(id, format!("hooks arrive; the last came {} ago", short_duration(*age))),
            None if inspection.installed => findings.add(
                Warn,
                id,
                "hooks are installed, but none has arrived since the sidecar started",
                format!("restart {id}, give it a prompt, and run `muxhive doctor` again"),
            ),
            None => {}
        }
    }
}

/// Adds what keeps only this agent's hooks from running, such as its flags or its own config folder.
fn check_agent_hooks(agent: &Agent, findings: &mut Findings) {
    let is_local = agent.state != State::Gone && !agent.degraded.contains(&Degraded::ScreenOnly);
    let Some(process) = os::process(agent.pid).filter(|_| is_local) else { return };
    // `false`: the agent is not adopted, so its own config folder is the one to inspect.
    let inspection = Inspection::of_agent(&agent.harness, process.key, false);
    // `muxhive run` gives hooks to an agent whose config folder has none. Then only a flag or variable that
    // turns hooks off is a problem.
    let lacks_hooks = agent.degraded.contains(&Degraded::NoHooks);
    let level = if inspection.installed { Fail } else { Warn };
    let found = if inspection.installed || lacks_hooks { inspection.findings } else { inspection.switches };
    for Diagnostic { problem, fix } in found {
        let is_duplicate = |other: &Finding| {
            other.subject == agent.harness && other.finding == problem && other.fix.as_ref() == Some(&fix)
        };
        if !findings.0.iter().any(is_duplicate) {
            findings.add(level, &agent.name, problem, fix);
        }
    }
}

/// Returns the version number that `PROGRAM --version` prints.
fn version_of(program: &Path) -> Option<String> {
    let timeout = Duration::from_secs(20);
    let output = subprocess::output(Command::new(program).arg("--version"), None, timeout).ok()?;
    version_in(&String::from_utf8_lossy(&output.stdout))
}

fn version_in(text: &str) -> Option<String> {
    let number = regex::Regex::new(r"\d+\.\d+([.-]?\w)*").ok()?;
    Some(number.find(text)?.as_str().to_owned())
}

#[cfg(test)]
mod tests {
    use super::version_in;

    #[test]
    fn a_version_keeps_its_suffix_and_not_the_full_stop_after_it() {
        assert_eq!(version_in("GitHub Copilot CLI 1.0.102.\n").unwrap(), "1.0.102");
        assert_eq!(version_in("codex-cli 0.9.0-alpha.3 (linux)").unwrap(), "0.9.0-alpha.3");
    }
}
