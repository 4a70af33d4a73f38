//! Slack: who is heard, what they ask for, and what their thread is told.

mod event;
pub mod text;
mod thread;

pub use event::{Event, Ignored, Said, Wish};
pub use thread::{News, Progress, Told};

/// How the sender of a message from Slack begins.
pub const SENDER: &str = "slack:";
