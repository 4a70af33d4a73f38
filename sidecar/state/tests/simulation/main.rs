//! A deterministic simulation of delivery: the sidecar's own `FloorState`, in a world generated from a random seed.
//!
//! The world stands in for all that the state does not do: the CLI, the person, the engine and the store.
//! docs/delivery.md says how to run the simulation, and how to replay one seed.

mod cli;
mod engine;
mod lanes;
mod oracle;
mod people;
mod quota;
mod store;
mod world;
mod writer;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;

use muxhive_core::delivery::guard::CHECK_FILTER;
use world::World;

const DEFAULT_SEEDS: Range<u64> = 0..3000;

/// How many seeds are tried before the removal of one of the guard's checks counts as unnoticed.
const SEEDS_PER_CHECK: u64 = 20_000;

/// Whether a world records a line for each event.
const TRACED: bool = true;
const UNTRACED: bool = false;

/// Checks of the guard by name, each with whether it has ever failed.
type Checks = BTreeMap<&'static str, bool>;

thread_local! {
    /// The name of the guard's check that is taken out.
    static DISABLED_CHECK: Cell<&'static str> = const { Cell::new("") };
    /// The checks that the guard has run.
    static CHECKS_RUN: RefCell<Checks> = const { RefCell::new(BTreeMap::new()) };
}

/// Returns the seeds that the environment names, as in `SEEDS=7` or `SEEDS=0..1000000`.
fn seeds() -> Range<u64> {
    let Ok(seeds) = std::env::var("SEEDS") else { return DEFAULT_SEEDS };
    let number = |text: &str| text.parse().expect("SEEDS is a number, or FIRST..END");
    match seeds.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&seeds)..number(&seeds) + 1,
    }
}

#[test]
fn every_seed_keeps_the_promises() {
    let mut counts = BTreeMap::<_, u64>::new();
    for seed in seeds() {
        let mut world = World::new(seed, UNTRACED);
        if let Err(broken) = world.run() {
            let mut replay = World::new(seed, TRACED);
            assert_eq!(replay.run(), Err(broken));
            panic!("{}\nSEEDS={seed}: {broken}", replay.trace.unwrap().join("\n"));
        }
        world.outcomes().for_each(|outcome| *counts.entry(outcome).or_default() += 1);
    }
    println!("seeds {:?}: {counts:#?}", seeds());
}

/// Each is a case that the default seeds do not reach: an Esc at a dialog straight after `fg`, with and without a
/// sidecar that has seen the dialog, and a delivery that begins as the wait for a turn's start ends.
#[test]
fn rare_seeds_keep_the_promises() {
    for seed in [186_259, 34_954, 210_242] {
        assert_eq!(World::new(seed, UNTRACED).run(), Ok(()), "SEEDS={seed}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    let trace = |seed| {
        let mut world = World::new(seed, TRACED);
        (world.run(), world.trace)
    };
    for seed in 0..20 {
        assert_eq!(trace(seed), trace(seed));
        assert_ne!(trace(seed), trace(seed + 1));
    }
}

/// Runs a seed with the whole guard, and returns the checks that were run, each with whether it ever failed.
fn checks_run_by(seed: u64) -> Checks {
    CHECK_FILTER.set(|check, fails| {
        CHECKS_RUN.with_borrow_mut(|checks| *checks.entry(check).or_default() |= fails);
        fails
    });
    assert_eq!(World::new(seed, UNTRACED).run(), Ok(()), "SEEDS={seed}");
    CHECKS_RUN.take()
}

/// Runs a seed without this check, and returns whether that breaks a promise.
fn breaks_without(check: &'static str, seed: u64) -> bool {
    CHECK_FILTER.set(|check, fails| fails && DISABLED_CHECK.get() != check);
    DISABLED_CHECK.set(check);
    let verdict = World::new(seed, UNTRACED).run();
    verdict.inspect_err(|broken| println!("without {check:26} seed {seed:5}: {broken}")).is_err()
}

#[test]
fn taking_out_any_check_of_the_guard_breaks_a_promise() {
    let mut unnoticed: Checks = (0..100).flat_map(checks_run_by).collect();
    // A check's name starts with the kind of write that it guards. "again" is a repeated Enter.
    for permit in ["paste", "enter", "again", "interrupt", "keys"] {
        assert!(unnoticed.keys().any(|check| check.starts_with(permit)), "no seed asks for {permit}");
    }
    for seed in 0..SEEDS_PER_CHECK {
        // Taking out a check changes nothing in a seed in which it never fails.
        let checks = checks_run_by(seed);
        unnoticed.retain(|check, _| checks.get(check) != Some(&true) || !breaks_without(check, seed));
        if unnoticed.is_empty() {
            return;
        }
    }
    panic!("no seed fails without {:?}", unnoticed.keys());
}
