//! Journeys as libtest trials. Each runs in a sealed copy of this binary.

use std::process::ExitCode;
use std::sync::LazyLock;
use std::time::Instant;

use libtest_mimic::{Arguments, Trial};

use super::{Harness, MuxKind, latency, main_harnesses, seal};

/// When a journey is run.
#[derive(Clone, Copy, PartialEq)]
pub enum Tier {
    /// The journey runs by default.
    Quick,
    /// The journey is ignored, unless a filter names it or `--include-ignored` is given.
    Full,
    /// The journey needs a program that takes minutes to compile. It is left out, unless `--include-ignored` is given
    /// or a filter contains the first part of its name.
    Compiled,
    /// The journey is left out, unless a filter contains the first part of its name.
    OnlyByName,
}

/// One end-to-end test.
pub struct Journey {
    name: String,
    tier: Tier,
    body: Box<dyn FnOnce()>,
}

impl Journey {
    /// Returns a journey. `name` is `HARNESS::MUX::behaviour`, or `MUX::behaviour`.
    pub fn new(name: impl Into<String>, tier: Tier, body: impl FnOnce() + 'static) -> Self {
        Self { name: name.into(), tier, body: Box::new(body) }
    }

    /// Returns those of `journeys` that have these names, to run on another release of their multiplexer.
    /// `release`, such as `tmux-3.2a`, begins each new name, in place of the multiplexer's.
    pub fn on_release(release: &str, tier: Tier, journeys: Vec<Self>, names: &[&str]) -> Vec<Self> {
        let chosen = Vec::from_iter(journeys.into_iter().filter(|journey| names.contains(&&*journey.name)));
        assert_eq!(chosen.len(), names.len(), "one of these journeys is gone: {names:?}");
        let renamed = |journey: Self| {
            let behaviour = journey.name.rsplit("::").next().unwrap_or_default();
            Self { name: format!("{release}::{behaviour}"), tier, body: journey.body }
        };
        chosen.into_iter().map(renamed).collect()
    }
}

/// Returns a journey for each multiplexer, with `MUX` in `name` replaced by the multiplexer's name.
/// Those in `quick` run by default.
pub fn each_mux(name: &str, quick: &[MuxKind], body: fn(MuxKind)) -> Vec<Journey> {
    let journey = |mux: MuxKind| {
        let tier = if quick.contains(&mux) { Tier::Quick } else { Tier::Full };
        Journey::new(name.replace("MUX", &mux.to_string()), tier, move || body(mux))
    };
    [MuxKind::Tmux, MuxKind::Zellij].map(journey).into()
}

/// Returns a journey for each harness in each multiplexer, named `HARNESS::MUX::behaviour`.
/// Those whose name starts with an entry of `quick` run by default.
pub fn matrix(behaviour: &str, quick: &[&str], body: fn(&'static Harness, MuxKind)) -> Vec<Journey> {
    let mut journeys = Vec::new();
    for harness in main_harnesses() {
        for mux in [MuxKind::Tmux, MuxKind::Zellij] {
            let name = format!("{}::{mux}::{behaviour}", harness.id);
            let tier =
                if quick.iter().any(|start| name.starts_with(start)) { Tier::Quick } else { Tier::Full };
            journeys.push(Journey::new(name, tier, move || body(harness, mux)));
        }
    }
    journeys
}

/// Returns a journey for each harness, in tmux only. Those in `quick` run by default.
pub fn each_harness(behaviour: &str, quick: &[&str], body: fn(&'static Harness)) -> Vec<Journey> {
    let journey = |harness: &'static Harness| {
        let tier = if quick.contains(&harness.id) { Tier::Quick } else { Tier::Full };
        Journey::new(format!("{}::tmux::{behaviour}", harness.id), tier, move || body(harness))
    };
    main_harnesses().map(journey).into()
}

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Names what the journey does next, so that a failure says where it was.
pub fn step(name: &str) {
    eprintln!("{:5.1}s  {name}", START.elapsed().as_secs_f32());
}

/// Runs the journeys that the command line selects, or inside the sandbox the one that it names.
pub fn run(journeys: Vec<Journey>) -> ExitCode {
    if let Some(name) = seal::journey_to_run() {
        let journey = journeys.into_iter().find(|journey| journey.name == name).expect("no such journey");
        step(&name);
        (journey.body)();
        step("passed");
        return ExitCode::SUCCESS;
    }

    let (latency_flags, rest): (Vec<_>, Vec<_>) = std::env::args().partition(|arg| arg == "--latency");
    let arguments = Arguments::from_iter(rest);
    let output = if arguments.nocapture { seal::Output::Shown } else { seal::Output::OnFailure };
    let is_named = |name: &str| {
        arguments
            .filter
            .as_ref()
            .zip(name.split("::").next())
            .is_some_and(|(filter, first)| filter.contains(first))
    };
    let journeys = journeys.into_iter().filter(|journey| match journey.tier {
        Tier::Quick | Tier::Full => true,
        Tier::Compiled => arguments.include_ignored || is_named(&journey.name),
        Tier::OnlyByName => is_named(&journey.name),
    });
    let trials = journeys.map(|Journey { name, tier, .. }| {
        Trial::test(name.clone(), move || Ok(seal::run(&name, output)?))
            .with_ignored_flag(tier == Tier::Full && arguments.filter.is_none())
    });
    let conclusion = libtest_mimic::run(&arguments, trials.collect());
    if !latency_flags.is_empty() {
        latency::print_table();
    }
    conclusion.exit_code()
}
