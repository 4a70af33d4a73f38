//! The harnesses' data that the build script has embedded.

/// One folder of `hooks/harnesses`, in the parts that are read on their own.
pub(crate) struct BuiltIn {
    pub id: &'static str,
    /// The harness's name, as it is shown to the person.
    pub name: &'static str,
    /// The first word of the profile's `start.command`.
    pub program: Option<&'static str>,
    /// The profile's `[process]` table, in JSON.
    pub process: Option<&'static str>,
    /// The `[hooks]` table without `events`, `replies` and `install`, in JSON.
    pub hooks: Option<&'static str>,
    /// Each key of `[hooks.events]`, with its rules in JSON.
    pub events: &'static [(&'static str, &'static str)],
    /// Each key of `[hooks.replies]`, with its replies in JSON.
    pub replies: &'static [(&'static str, &'static str)],
    /// The `[hooks.install]` table, in JSON.
    pub install: Option<&'static str>,
    /// The name and the text of each plugin or script.
    pub files: &'static [(&'static str, &'static str)],
}

/// Every built-in harness, in the order of their ids.
pub(crate) static ALL: &[BuiltIn] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

/// Each name that a built-in harness has for a tool, paired with muxhive's name for that tool.
pub(crate) static TOOL_NAMES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/tool_names.rs"));

/// Returns the built-in harness with this id.
pub(crate) fn find(id: &str) -> Option<&'static BuiltIn> {
    ALL.iter().find(|built_in| built_in.id == id)
}
