//! One poll of a multiplexer: planning it under the lock, doing its blocking reads, and applying what it found.

mod activity;
mod apply;
pub mod pace;
mod poller;
mod rest;
mod transcript;
mod viewers;

pub use apply::{apply, move_to_background_worker, watch_process};
pub use poller::{Plan, Poller};
pub use rest::Alarms;
