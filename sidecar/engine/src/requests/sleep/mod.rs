//! `sleep`, `wake` and `restart`, which end an agent's CLI and resume it in its pane.
//!
//! Nothing is typed. The multiplexer replaces what runs in the pane by a sleeper, which later becomes the CLI again.

mod handlers;
mod launch;
mod outdated;
mod pane;
mod steps;

pub use handlers::{restart, sleep, wake};
pub use steps::{end_cli, wake_for_messages};
