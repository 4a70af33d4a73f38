//! The binary, run as a person would run it, with a scratch HOME and no agent.

mod commands;
mod config;
mod errors;
mod harness;
mod hive;
mod home;
mod host_commands;
mod installer;
mod limits;
mod link;
mod packaging;
mod privacy;
mod programs;
mod proxy;
mod recovery;
mod setup;
mod shim;
mod support;
mod tmux;
mod units;
mod upgrades;
mod worktrees;
