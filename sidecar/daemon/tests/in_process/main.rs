//! Tests of the router, the engine and the store together, with a fake multiplexer and a fake clock.

mod approvals;
mod far_mail;
mod far_rows;
mod history;
mod hooks;
mod hosts;
mod lanes;
mod pull_requests;
mod requests;
#[cfg(target_os = "linux")]
mod rest;
mod rig;
mod several;
mod sleep;
mod stopping;
mod tasks;
#[cfg(target_os = "linux")]
mod unreadable;
mod worktrees;
mod writer;
