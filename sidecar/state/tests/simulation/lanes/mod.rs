//! A simulation of lanes: several agents whose calls take turns in the sidecar's own `FloorState`.
//!
//! Each call has a fate that its seed picks. The simulation checks against what truly runs that no call is let into
//! a full lane or ahead of an earlier one, and that every wait ends and every place is freed.

mod cli;
mod world;

use std::collections::BTreeMap;

use world::World;

/// How many of the delivery's seeds there are for each seed of lanes, which takes much longer.
const SEEDS_PER_SEED: u64 = 25;

#[test]
fn no_call_enters_a_full_lane_and_every_wait_ends() {
    let all = crate::seeds();
    let seeds = all.start..all.start + (all.end - all.start).div_ceil(SEEDS_PER_SEED);
    let mut counts = BTreeMap::new();
    for seed in seeds.clone() {
        let mut world = World::new(seed);
        world.run();
        world.counts.into_iter().for_each(|(what, count)| *counts.entry(what).or_insert(0) += count);
    }
    println!("seeds {seeds:?}: {counts:#?}");
    if all == crate::DEFAULT_SEEDS {
        for what in ["waits", "refusals: Timeout", "refusals: Batch", "places lost", "crashes", "clock jumps"]
        {
            assert!(counts.contains_key(what), "no seed has {what}");
        }
    }
}
