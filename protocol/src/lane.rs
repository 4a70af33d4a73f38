//! Lanes, in which tool calls take turns, as `muxhive lanes` lists them.

use serde::{Deserialize, Serialize};

use crate::{Millis, words};

words! {
    /// How far a call has come in its lane.
    LaneStage {
        /// The call waits for a place.
        Waiting,
        /// The call has a place.
        Running,
        /// The call has returned, and its command keeps the place while it runs on.
        Background,
        /// The call has given up its place, because it cannot start until the person answers.
        Asking,
        /// A newer peer names a stage that this version lacks.
        Unknown,
    } else Unknown
}

/// A tool call in a lane.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaneCall {
    /// The name of the agent that made the call.
    pub agent: String,
    /// The id of the subagent that made the call, if one did.
    pub subagent: Option<String>,
    /// The tool and the first line of its arguments, with secrets masked.
    pub call: String,
    /// How far the call has come.
    pub stage: LaneStage,
    /// How long the call has waited, had its place, or been without it.
    pub age_ms: Millis,
}

/// One lane of the config, with the calls that are in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    /// The lane's name in the config.
    pub name: String,
    /// The patterns of the calls that take turns.
    pub calls: Vec<String>,
    /// How many places the lane has.
    pub max: u32,
    /// The calls that have a place.
    pub running: Vec<LaneCall>,
    /// The calls that wait for a place, in the order in which they get one.
    pub waiting: Vec<LaneCall>,
    /// The calls that have given up their place until the person answers.
    pub asking: Vec<LaneCall>,
}

/// The reply to `lanes`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lanes {
    /// Every lane, in the order of their names.
    pub lanes: Vec<Lane>,
}
