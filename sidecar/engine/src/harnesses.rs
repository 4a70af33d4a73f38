//! Answers the state's questions about harnesses, from their profiles and their code.

use std::path::PathBuf;
use std::sync::Arc;

use muxhive_core::profile::{DEFAULT_HARNESS, Profile};
use muxhive_hooks::harness;
use muxhive_hooks::profiles::{self, Profiles};
use muxhive_protocol::{Call, Error, Millis};
use muxhive_state::Harnesses;

/// The harnesses that these profiles describe.
pub struct KnownHarnesses(pub Arc<Profiles>);

impl Harnesses for KnownHarnesses {
    fn profile(&self, harness: &str) -> Result<Arc<Profile>, Error> {
        self.0.get(harness)
    }

    fn agent_clis(&self) -> Vec<String> {
        let mut ids = Vec::from_iter(self.0.agent_clis().map(str::to_owned));
        ids.sort_by_key(|id| id != DEFAULT_HARNESS);
        ids
    }

    fn profile_file(&self, harness: &str) -> PathBuf {
        profiles::own_file(harness)
    }

    fn reset_time(&self, text: &str, written_at: Millis, is_local: bool) -> Option<Millis> {
        muxhive_hooks::reset_time::read(text, written_at, is_local)
    }

    fn runs_subagent(&self, id: &str, call: &Call) -> bool {
        harness::find(id).is_some_and(|harness| harness.data().subagent_tool.as_ref() == Some(&call.tool))
    }

    fn pause_caveat(&self, id: &str) -> Option<&'static str> {
        harness::find(id)?.data().pause_caveat.as_deref()
    }
}
