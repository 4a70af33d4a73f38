//! What muxhive knows of each agent CLI, and the shim that their hooks run.
//!
//! [`shim`] handles one hook, [`harness`] has a folder for each CLI, and [`gate`] decides which calls are
//! refused.

mod dialog;
mod edits;
pub mod gate;
pub mod harness;
pub mod install;
pub mod keys;
mod list;
pub mod payload;
pub mod profiles;
pub mod redirect;
pub mod reset_time;
pub mod shim;
mod todo;
mod tool;
mod trim;

/// Each built-in harness's id, and its profile in TOML.
pub const PROFILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/profiles.rs"));
