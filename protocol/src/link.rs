//! The lines on a link between two sidecars, which runs over the stdin and stdout of `muxhive bridge`.
//!
//! The near sidecar is the one on which `host add` was run. Only it makes requests. An empty line from the far one
//! is a heartbeat.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{AgentId, Error, MailFrame, Millis, Notice, Response};

/// The version of these frames. Two sidecars link only if theirs is the same, so an addition does not raise it.
pub const LINK_VERSION: u32 = 1;

/// The line that `muxhive bridge` prints first. What a login has printed before it is skipped.
pub const BRIDGE_MARKER: &str = "muxhive bridge begins";

/// The longest line on a link, in bytes.
pub const MAX_LINK_LINE: usize = 4 << 20;

/// What a far sidecar says of itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FarHello {
    /// The sidecar's [`LINK_VERSION`].
    pub link: u32,
    /// The version of the sidecar's binary.
    pub version: String,
    /// A random number that tells this run of the sidecar from any other.
    pub instance: u64,
    /// The id of the sidecar's store, which alone knows what became of a send. It is empty if the store fails.
    pub store: String,
}

/// What has changed on the far floor. The first of a link adds every agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RowChanges {
    /// The time on the far clock.
    pub now: Millis,
    /// The new agents, each with those of its fields that differ from the default.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub added: Vec<(AgentId, Map<String, Value>)>,
    /// The agents that have changed, each with those of its fields that differ from what was last sent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<(AgentId, Map<String, Value>)>,
    /// The agents that have left the floor.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<AgentId>,
    /// The new notices, the oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Notice>,
}

impl RowChanges {
    /// Returns how many agents and notices this is about.
    pub fn count(&self) -> usize {
        self.added.len() + self.changed.len() + self.removed.len() + self.notices.len()
    }
}

/// A line from the far sidecar. None is a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "frame", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the doc of a variant explains its fields")]
pub enum ToNear {
    /// The first line after the marker.
    Hello(FarHello),
    /// The only line after the marker, if the bridge cannot be opened.
    Refused(Error),
    /// The far floor has changed.
    Rows(RowChanges),
    /// This `response` answers the frame that had this `id`, at the far time `now`.
    Reply { id: u64, now: Millis, response: Response },
    /// This is a step in the exchange of `mail`.
    Mail { mail: MailFrame },
    /// A newer peer sends a frame that this version lacks.
    #[serde(other)]
    Unknown,
}

/// A line from the near sidecar.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "frame", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the doc of a variant explains its fields")]
pub enum ToFar {
    /// The first line, which has the `name` of the near machine.
    Hello { name: String },
    /// The operator makes this `request`. Any message that it queues is stored with the `key`.
    Request { id: u64, request: Value, key: Option<String> },
    /// Nobody waits any more for the reply to the request with this `id`.
    Cancel { id: u64 },
    /// This asks for the messages that were queued with a `key`. None is queued with it afterwards.
    Settle { id: u64, key: String },
    /// This is a step in the exchange of `mail`.
    Mail { mail: MailFrame },
    /// A newer peer sends a frame that this version lacks.
    #[serde(other)]
    Unknown,
}
