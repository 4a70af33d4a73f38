//! The sidecar as a program: start-up, the config, the socket, routing, and the features.
//!
//! A feature is one folder with its own state, queries and handlers. It is given the engine's handle, and uses no
//! other feature. Only `features.rs` and `config.rs` name every feature.

mod allocator;
pub mod config;
mod features;
pub mod findings;
mod fingerprint;
mod history;
pub mod hive;
mod hosts;
mod instance;
mod log;
mod notices;
mod pace;
mod retention;
mod router;
pub mod schedule;
pub mod secret_variables;
mod server;
mod slack;
mod sleep;
mod start;
mod state_folder;
mod upgrade;
mod workflows;
mod worktrees;

pub use features::{Features, SECRET_VARIABLES, diagnose_features};
pub use instance::ALREADY_RUNNING;
pub use log::log_file;
pub use router::{answer, serve_bridge};
pub use start::run;
pub use state_folder::OWNER_FILE;
