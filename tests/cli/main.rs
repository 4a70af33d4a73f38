//! The binary, run as a person would run it, with a scratch HOME and no agent.

mod setup;
mod shim;
