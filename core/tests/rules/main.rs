//! The rules of the light, delivery and the leash, driven by events and a clock of the test's own.

mod bench;
mod delivery;
mod errand;
mod leash;
mod light;
mod traffic;
mod usage;
