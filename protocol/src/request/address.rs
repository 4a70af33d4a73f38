//! Whom a request is for: its target or its id, either of which may be on another host.

use super::hive::HiveCall;
use crate::{Request, request, split_far_id, split_host};

/// Gives a reference to one field of a request, if the request is of one of these kinds.
macro_rules! field {
    ($request:expr, $field:ident in $($name:ident)+) => {
        match $request {
            $(Request::$name(request::$name { $field, .. }) => Some($field),)+
            _ => None,
        }
    };
}

/// Gives a reference to the `target` of a request that must have one.
macro_rules! target {
    ($request:expr) => {
        field!($request, target in Jump Wait WaitMany Explain Record RecordEvents Name Adopt Send SendMany SendCommand
            ScheduleAdd Stop Sleep Wake Gate Ungate Allow Steer Goal QuotaResume Snooze Unread MarkRead Diff Undo Check
            Merge SendFailure PaneRead PaneColours PaneFocus PaneClose PaneType Attach Reveal)
    };
}

/// Gives a reference to the `target` of a request that may have none.
macro_rules! optional_target {
    ($request:expr) => {
        field!($request, target in Status Report QueueList QueueHold QueueRelease ScheduleList Pause Resume Halt Restart
            Resources Budget Approvals Usage History Log Notify PaneSplit)
    };
}

/// Gives a reference to the `id` of a request about a message.
macro_rules! message_id {
    ($request:expr) => {
        field!($request, id in Await QueueCancel QueueFirst QueueRetry QueueForce)
    };
}

/// Gives a reference to the `id` of a request about a permission request or a schedule.
macro_rules! other_id {
    ($request:expr) => {
        field!($request, id in Approve Deny ScheduleRemove)
    };
}

impl Request {
    /// Returns the agent, or the list of agents, that the request names. For a handoff it is the recipient.
    pub fn target(&self) -> Option<&str> {
        let target = match self {
            Self::Handoff(handoff) => Some(&handoff.to),
            Self::Hive(hive) => match &hive.call {
                HiveCall::Join(join) => join.target.as_ref(),
                HiveCall::Leave(leave) => Some(&leave.target),
                _ => None,
            },
            _ => target!(self).or_else(|| optional_target!(self)?.as_ref()),
        };
        target.map(String::as_str)
    }

    /// Replaces what [`Self::target`] returns.
    pub fn set_target(&mut self, new: String) {
        if let Some(target) = target!(&mut *self) {
            *target = new;
        } else if let Some(target) = optional_target!(&mut *self) {
            *target = Some(new);
        } else if let Self::Handoff(handoff) = self {
            handoff.to = new;
        } else if let Self::Hive(hive) = self {
            match &mut hive.call {
                HiveCall::Join(join) => join.target = Some(new),
                HiveCall::Leave(leave) => leave.target = new,
                _ => {}
            }
        }
    }

    /// Returns the id of the message, permission request or schedule that the request is about.
    pub fn id(&self) -> Option<i64> {
        message_id!(self).map(|id| id.0).or(other_id!(self).copied())
    }

    /// Replaces what [`Self::id`] returns.
    pub fn set_id(&mut self, new: i64) {
        if let Some(id) = message_id!(&mut *self) {
            id.0 = new;
        } else if let Some(id) = other_id!(self) {
            *id = new;
        }
    }

    /// Returns the host that the request names: that of its first far target, or the one to spawn on.
    pub fn host(&self) -> Option<&str> {
        if let Self::Hive(hive) = self {
            match &hive.call {
                HiveCall::Spawn(spawn) => return spawn.host.as_deref(),
                HiveCall::Restore(restore) => {
                    return restore.names.iter().find_map(|name| Some(split_host(name)?.1));
                }
                _ => {}
            }
        }
        self.target()?.split(',').find_map(|target| split_host(target.trim())).map(|(_, host)| host)
    }

    /// Whether the request names another host, or an id of one.
    pub fn is_far(&self) -> bool {
        self.host().is_some() || self.id().and_then(split_far_id).is_some()
    }
}
