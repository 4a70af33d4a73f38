//! Which requests may go to a host, and how its answers are read.

use std::time::Duration;

use anyhow::{Context, Result};
use muxhive_engine::blocking;
use muxhive_protocol::{Error, HiveCall, MAX_LINK_LINE, Operation, Request, Response, error};
use serde_json::Value;

use super::link::Link;
use super::origin::Origin;
use super::replies::{FromFar, accept};
use super::session::{Answer, MAX_OPEN};

/// How long a host has for an ordinary request. A command waits a little longer for its own sidecar.
pub const QUICK_TIMEOUT: Duration = Duration::from_secs(13);

/// How long a host has for a request that starts, stops or interrupts agents, or that runs git.
const SLOW_TIMEOUT: Duration = Duration::from_secs(110);

/// How long a host has for a request that runs a repository's own commands.
const LONG_TIMEOUT: Duration = Duration::from_secs(2 * 3600);

/// How many bytes of patches a host is asked for, which leaves room in a line for their escapes.
pub const MAX_PATCH_BYTES: u32 = MAX_LINK_LINE as u32 / 2;

/// Turns a host's reply into one for this machine.
pub type Accept = fn(Value, &Origin) -> serde_json::Result<Value>;

/// What a request does on a host, which decides what becomes of it if the link is cut.
#[derive(Clone, Copy)]
pub enum Kind {
    /// It changes nothing, and may take this long.
    Reads(Duration),
    /// It changes something, and may take this long.
    Changes(Duration),
    /// It queues messages.
    Sends,
    /// It only waits, and is made again after a cut.
    Waits,
}

fn reply_of<Op: Operation<Reply: FromFar>>(_: &Op) -> Accept {
    accept::<Op::Reply>
}

/// Returns what a request does and how its reply is read, if it is one that may go to a host.
pub fn plan(request: &Request) -> Option<(Kind, Accept)> {
    macro_rules! plans {
        ($value:expr, $enum:ident, $($kind:expr => $($name:ident)+;)+) => {
            match $value {
                $($($enum::$name(operation) => Some(($kind, reply_of(operation))),)+)+
                _ => None,
            }
        };
    }
    use Kind::*;
    match request {
        Request::Hive(hive) => plans! { &hive.call, HiveCall,
            Changes(QUICK_TIMEOUT) => Join;
            Changes(LONG_TIMEOUT) => Spawn Leave Restore;
        },
        Request::Halt(halt) if halt.now => Some((Changes(SLOW_TIMEOUT), reply_of(halt))),
        _ => plans! { request, Request,
            Sends => Send SendMany SendCommand Handoff SendFailure;
            Waits => Await;
            Reads(QUICK_TIMEOUT) => Explain QueueList ScheduleList Approvals Usage History Log Resources PaneRead
                PaneColours;
            Reads(SLOW_TIMEOUT) => Diff;
            Changes(QUICK_TIMEOUT) => Name Adopt QueueCancel QueueFirst QueueRetry QueueForce QueueHold QueueRelease
                ScheduleAdd ScheduleRemove Pause Resume Halt Gate Ungate Allow Steer Goal Budget Approve Deny
                QuotaResume Snooze Unread MarkRead PaneSplit PaneClose PaneType Reveal;
            Changes(SLOW_TIMEOUT) => Stop Sleep Wake Restart Undo;
            Changes(LONG_TIMEOUT) => Check Merge;
        },
    }
}

/// Returns a host's answer as this machine's own. A reply that makes no sense gives a [`serde_json::Error`].
pub async fn read((response, origin): Answer, accept: Accept) -> Result<Value> {
    let nonsense =
        format!("{} has given a reply that is not understood; upgrade muxhive on both", origin.name);
    match response {
        Response::Ok(reply) => {
            // serde's message would quote the host's text, at any length.
            let unquoted = |_| serde::de::Error::custom("it has the wrong shape");
            let accepted = blocking(move || Ok(accept(reply, &origin))).await?;
            accepted.map_err::<serde_json::Error, _>(unquoted).context(nonsense)
        }
        Response::Error(mut error) => {
            origin.remark(&mut error.message);
            Err(error.into())
        }
    }
}

/// Returns the refusal of a request that could not be sent.
pub fn not_sent(link: &Link) -> Error {
    let busy = || error!(Limit, "{MAX_OPEN} requests wait for {} already; try again later", link.name);
    link.session().err().unwrap_or_else(busy)
}
