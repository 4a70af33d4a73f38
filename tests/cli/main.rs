//! The binary, run as a person would run it, with a scratch HOME and no agent.

mod commands;
mod hive;
mod lasting;
mod limits;
mod packaging;
mod privacy;
mod programs;
mod proxy;
mod setup;
mod shim;
mod upgrades;
