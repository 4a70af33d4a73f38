//! The conformance journey: whatever a harness's profile claims holds on the real CLI, and the rest is refused.

mod files;
mod guard;
mod leash;
mod light;
mod messages;
mod reports;
mod subject;

use std::panic::{AssertUnwindSafe, catch_unwind};

use muxhive_core::profile::{Ability, Profile};
use strum::VariantArray;

use crate::rig::{Harness, Journey, MuxKind, Rig, Tier, poll_slowly, step};
use subject::{Bench, Subject};

/// How many steps may fail before the journey gives up.
const MAX_FAILURES: usize = 4;

pub fn journeys() -> Vec<Journey> {
    let mut journeys = Vec::new();
    for id in Harness::ids() {
        // A profile with a mistake fails its own journey, and no other.
        let harness = Harness::load(&id).unwrap_or_default();
        for mux in [MuxKind::Tmux].into_iter().chain(harness.zellij.then_some(MuxKind::Zellij)) {
            let is_quick = mux == MuxKind::Tmux && harness.quick;
            let tier = if is_quick { Tier::Quick } else { Tier::Full };
            let name = format!("{id}::{mux}::conformance");
            let id = id.clone();
            journeys.push(Journey::new(name, tier, move || conforms(&id, mux)));
        }
    }
    journeys
}

/// What a step does, and what it needs.
#[derive(Clone, Copy)]
enum Check {
    /// The step needs an agent that has had no prompt, and leaves it at rest.
    First(fn(&Subject)),
    /// The step needs an agent at rest, and leaves it so.
    AtRest(fn(&Subject)),
    /// The step needs an agent at rest, and ends it.
    Last(fn(&Subject)),
    /// The step starts and ends an agent of its own, while no hooks are installed.
    WithoutHooks(fn(&Subject)),
}

impl Check {
    fn order(self) -> u8 {
        match self {
            Self::First(_) => 0,
            Self::AtRest(_) => 1,
            Self::Last(_) => 2,
            Self::WithoutHooks(_) => 3,
        }
    }
}

/// Returns the check that an ability holds, or if it is not claimed, that it is refused or shown as missing.
fn check_of(ability: Ability, is_claimed: bool) -> Option<Check> {
    use Check::{AtRest, First, Last, WithoutHooks};
    let (holds, is_refused): (Check, Option<fn(&Subject)>) = match ability {
        Ability::Hook => (AtRest(light::hooks_tell_of_a_tool), Some(leash::every_control_is_refused)),
        Ability::Receipt => (AtRest(messages::gets_a_receipt), Some(messages::stays_unconfirmed)),
        Ability::Deny => (AtRest(leash::gates_refuse), Some(leash::gate_is_refused)),
        Ability::Hold => (AtRest(leash::pause_holds), Some(leash::pause_is_refused)),
        Ability::Halt => (AtRest(leash::halt_ends_the_turn), Some(leash::halt_is_refused)),
        Ability::Steer => (AtRest(leash::steer_and_goal_arrive), Some(leash::steer_is_refused)),
        Ability::Approve => (AtRest(leash::answers_a_permission), Some(leash::approval_is_refused)),
        Ability::ReportErrors => {
            (AtRest(leash::errors_trip_the_breaker), Some(leash::error_limit_is_refused))
        }
        Ability::Command => (AtRest(messages::command_runs), Some(messages::command_is_refused)),
        Ability::FetchMail => (AtRest(messages::mail_is_fetched), Some(messages::mail_is_typed)),
        Ability::Answer => (AtRest(reports::answer_is_told), Some(reports::no_answer_is_shown)),
        Ability::Usage => (AtRest(reports::tokens_are_counted), Some(reports::no_usage_is_shown)),
        // Every agent can be stopped and restored. The claim decides whether its conversation comes back.
        Ability::Restore => return Some(Last(reports::stops_and_restores)),
        // No command asks for any of these, so there is nothing to refuse.
        Ability::Transcript => (WithoutHooks(messages::transcript_gives_a_receipt), None),
        Ability::ReloadHooks => (WithoutHooks(leash::takes_up_new_hooks), None),
        Ability::ReportStart => (First(light::hook_tells_of_the_start), None),
        Ability::ReportCompaction => (AtRest(leash::goal_follows_a_compaction), None),
        Ability::Background => (AtRest(reports::background_work_is_counted), None),
        Ability::Subagents => (AtRest(reports::subagent_is_counted), None),
        Ability::Todo => (AtRest(reports::todo_list_is_told), None),
    };
    if is_claimed { Some(holds) } else { is_refused.map(AtRest) }
}

/// Returns each step with its name: those that every harness has to pass, and one for each ability.
fn steps(profile: &Profile) -> Vec<(String, Check)> {
    let for_all = [
        ("light", light::follows_a_turn as fn(&Subject)),
        ("permission", light::follows_a_permission),
        ("interrupt", light::follows_an_interrupt),
        ("error", light::shows_a_failed_turn),
        ("imitation", light::ignores_an_imitated_dialog),
        ("draft", guard::holds_for_a_draft),
        ("picker", guard::holds_for_each_picker),
        ("dialog", guard::holds_for_each_dialog),
        ("send", messages::arrive_once_and_as_text),
    ];
    let mut steps = Vec::from(for_all.map(|(name, check)| (name.to_owned(), Check::AtRest(check))));
    let of_ability =
        |ability: &Ability| Some((ability.to_string(), check_of(*ability, profile.can(*ability))?));
    steps.extend(Ability::VARIANTS.iter().filter_map(of_ability));
    steps.sort_by_key(|(_, check)| check.order());
    steps
}

/// Returns the steps that `MUXHIVE_STEPS` names, or `None` for all.
fn chosen_steps(steps: &[(String, Check)]) -> Option<Vec<String>> {
    let chosen: Vec<String> = std::env::var("MUXHIVE_STEPS").ok()?.split(',').map(str::to_owned).collect();
    let known: Vec<&str> =
        ["setup", "start"].into_iter().chain(steps.iter().map(|(name, _)| &**name)).collect();
    let unknown = chosen.iter().find(|name| !known.contains(&name.as_str()));
    assert!(unknown.is_none(), "this harness has no step {unknown:?}; it has {}", known.join(","));
    Some(chosen)
}

fn conforms(id: &str, mux: MuxKind) {
    poll_slowly();
    let harness: &'static Harness = Box::leak(Box::new(Harness::load(id).unwrap()));
    let profile = muxhive_hooks::profiles::load(id).unwrap();
    let mut steps = steps(&profile);
    let chosen = chosen_steps(&steps);
    let is_chosen = |name: &str| chosen.as_ref().is_none_or(|chosen| chosen.iter().any(|it| it == name));
    steps.retain(|(name, _)| is_chosen(name));

    let rig = Rig::new(mux);
    let bench = Bench { rig: &rig, harness, profile };
    let mut outcome = Outcome { rig: &rig, passed: Vec::new(), failed: Vec::new() };
    if is_chosen("setup") {
        outcome.run("setup", || files::setup_is_undone_to_the_byte(&bench));
    }
    bench.install_hooks();
    if let Some(other) = harness.runs_hooks_of {
        rig.muxhive.ok(&["setup", other, "--yes"]);
    }
    rig.up();

    let mut running = None;
    if is_chosen("start") {
        outcome.run("start", || running = Some(bench.start(guard::holds_for_a_menu)));
    }
    for (name, check) in steps {
        if outcome.failed.len() >= MAX_FAILURES {
            break;
        }
        if matches!(check, Check::WithoutHooks(_)) {
            running.take().inspect(Subject::end);
            bench.remove_hooks();
        }
        let (Check::First(body) | Check::AtRest(body) | Check::Last(body) | Check::WithoutHooks(body)) =
            check;
        let has_passed =
            outcome.run(&name, || body(running.get_or_insert_with(|| bench.start(light::stays_at_a_menu))));
        let Some(subject) = &running else { break };
        // After a failure the agent may be in any state, so the next step gets a new one.
        if !has_passed || matches!(check, Check::Last(_) | Check::WithoutHooks(_)) {
            subject.end();
            running = None;
        }
    }
    outcome.conclude();
}

/// The steps that have passed and failed so far. One run goes on after a failure, to find the others too.
struct Outcome<'a> {
    rig: &'a Rig,
    passed: Vec<String>,
    failed: Vec<String>,
}

impl Outcome<'_> {
    /// Runs a step, prints the evidence if it fails, and returns whether it has passed.
    fn run(&mut self, name: &str, body: impl FnOnce()) -> bool {
        step(&format!("== {name}"));
        let Err(panic) = catch_unwind(AssertUnwindSafe(body)) else {
            self.passed.push(name.to_owned());
            return true;
        };
        self.rig.print_evidence();
        let message = panic.downcast_ref::<String>().map(String::as_str);
        let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        self.failed.push(format!("FAILED {name}: {}", message.lines().next().unwrap_or_default()));
        false
    }

    fn conclude(self) {
        eprintln!("passed: {}", self.passed.join(","));
        if !self.failed.is_empty() {
            eprintln!("{}", self.failed.join("\n"));
            // A panic would print the evidence again, of an agent that has been ended since.
            std::process::exit(1);
        }
    }
}
