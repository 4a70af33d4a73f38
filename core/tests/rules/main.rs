//! Tests of core's rules, which are driven by events and a simulated clock.

mod command;
mod delivery;
mod edits;
mod habits;
mod hive;
mod lanes;
mod leash;
mod light;
mod rig;
mod schedule;
mod secrets;
mod steps;
mod traffic;
mod turns;
mod unverified;
mod usage;
