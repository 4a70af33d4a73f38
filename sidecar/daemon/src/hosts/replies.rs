//! The replies that a host may give, each with the names, ids and times in it that are the host's.

use muxhive_protocol::{
    Agent, AgentNote, Approval, Approvals, Budgets, CheckReport, Controlled, DailyUsage, Diff, Explanation,
    Floor, LogEntries, MemberInfo, Merged, Message, Messages, PaneInfo, PaneScreen, PaneText, Restored,
    Schedule, Schedules, SentToMany, SleepReport, Spawned, Turns, UndoPlan,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::inert::{self, Bounds};
use super::origin::Origin;

/// A reply that can come from a host.
pub trait FromFar: Serialize + DeserializeOwned {
    /// Gives everything in the reply the name, id or time by which this machine knows it.
    fn localize(&mut self, origin: &Origin);
}

/// Reads a host's reply as a `Reply`, and returns it inert and localized, with nothing else in it.
pub fn accept<Reply: FromFar>(mut reply: Value, origin: &Origin) -> serde_json::Result<Value> {
    inert::value(&mut reply, Bounds::NONE);
    let mut reply: Reply = serde_json::from_value(reply)?;
    reply.localize(origin);
    serde_json::to_value(reply)
}

impl<T: FromFar> FromFar for Vec<T> {
    fn localize(&mut self, origin: &Origin) {
        self.iter_mut().for_each(|item| item.localize(origin));
    }
}

/// Implements [`FromFar`] for each line of `Reply => what is done to it`.
macro_rules! from_far {
    (|$it:ident, $origin:ident| $($reply:ty => $body:expr,)+) => {
        $(impl FromFar for $reply {
            #[allow(unused_variables, reason = "some replies have nothing of the host's")]
            fn localize(&mut self, $origin: &Origin) {
                let $it = self;
                $body
            }
        })+
    };
}

from_far! { |it, origin|
    bool => {},
    Diff => {},
    PaneScreen => {},
    Agent => origin.agent(it),
    AgentNote => [&mut it.name].into_iter().chain(&mut it.pane).for_each(|name| origin.name(name)),
    Approvals => it.approvals.localize(origin),
    Budgets => it.budgets.iter_mut().for_each(|budget| origin.name(&mut budget.agent)),
    CheckReport => origin.name(&mut it.agent),
    DailyUsage => it.usage.iter_mut().for_each(|day| origin.name(&mut day.agent)),
    Explanation => origin.agent(&mut it.agent),
    Merged => origin.name(&mut it.name),
    Messages => it.messages.localize(origin),
    PaneText => origin.name(&mut it.pane),
    Restored => it.restored.iter_mut().chain(&mut it.failed).for_each(|note| note.localize(origin)),
    Schedules => it.schedules.localize(origin),
    Spawned => it.member.localize(origin),
    UndoPlan => origin.name(&mut it.agent),
    Approval => {
        origin.id(&mut it.id);
        origin.name(&mut it.agent);
    },
    Controlled => {
        it.agents.localize(origin);
        it.refused.iter_mut().for_each(|why| origin.remark(why));
    },
    Floor => {
        it.agents.localize(origin);
        *it = Floor { agents: std::mem::take(&mut it.agents), ..Floor::default() };
    },
    LogEntries => for entry in &mut it.log {
        origin.id(&mut entry.id);
        origin.time(&mut entry.at);
        origin.name(&mut entry.agent);
        origin.actor(&mut entry.by);
    },
    MemberInfo => {
        [&mut it.name].into_iter().chain(&mut it.pane).for_each(|name| origin.name(name));
        origin.membership(&mut it.membership);
    },
    Message => {
        origin.id(&mut it.id.0);
        origin.name(&mut it.to);
        origin.actor(&mut it.from);
        origin.time(&mut it.queued_at);
    },
    PaneInfo => {
        it.mux_socket.clear();
        [&mut it.pane].into_iter().chain(&mut it.agent).for_each(|name| origin.name(name));
    },
    Schedule => {
        [&mut it.id].into_iter().chain(it.queued.as_mut().map(|id| &mut id.0)).for_each(|id| origin.id(id));
        origin.name(&mut it.to);
        origin.actor(&mut it.by);
        it.next_at.iter_mut().for_each(|time| origin.time(time));
    },
    SentToMany => {
        it.messages.localize(origin);
        it.refused.iter_mut().for_each(|why| origin.remark(why));
    },
    SleepReport => {
        it.agents.localize(origin);
        it.waiting.localize(origin);
        it.refused.iter_mut().for_each(|why| origin.remark(why));
    },
    Turns => for turn in &mut it.turns {
        origin.name(&mut turn.agent);
        origin.time(&mut turn.ended_ms);
    },
}
