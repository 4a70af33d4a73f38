//! The facts about harnesses that the engine supplies.

use std::path::PathBuf;
use std::sync::Arc;

use muxhive_core::profile::Profile;
use muxhive_protocol::{Call, Millis};

use crate::Result;

/// What the state needs to know about harnesses.
pub trait Harnesses: Send + Sync {
    /// Returns the profile of the harness with this id.
    fn profile(&self, harness: &str) -> Result<Arc<Profile>>;

    /// Returns the id of each harness that is an agent CLI, the person's own included.
    fn agent_clis(&self) -> Vec<String>;

    /// Returns the path at which the person can override a harness's profile, for use in messages.
    fn profile_file(&self, harness: &str) -> PathBuf;

    /// Returns the reset time that the text of a refusal gives. `is_local` says that the CLI shares our time zone.
    fn reset_time(&self, _text: &str, _written_at: Millis, _is_local: bool) -> Option<Millis> {
        None
    }

    /// Whether a subagent runs for as long as this tool call does.
    fn runs_subagent(&self, harness: &str, call: &Call) -> bool;

    /// Returns the warning for a person who pauses an agent of this harness while its subagent runs.
    fn pause_caveat(&self, harness: &str) -> Option<&'static str>;
}
