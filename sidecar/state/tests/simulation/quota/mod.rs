//! Seeded simulations of many agents on one plan: the reserve, and going on after a usage limit.

mod going_on;
mod reserve;
mod rig;

/// Returns the seeds that the environment names, or else the first `count`.
fn seeds(count: u64) -> std::ops::Range<u64> {
    if std::env::var_os("SEEDS").is_some() { crate::seeds() } else { 0..count }
}
