//! The requests to the sidecar, each with the type of its reply and with who may make it.
//!
//! A `target` is an agent's name, or a pane id of the caller's multiplexer. Where a request takes *several*, it
//! may also be a list such as `api,web`, `@all` or `@ROLE`. `api@gpu` is the agent `api` of the host `gpu`.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Agent, Approval, Budgets, Controlled, DailyUsage, DownReport, Empty, Explanation, Floor, HookReply,
    Limits, LogEntries, Message, MessageId, Messages, Notice, PaneInfo, PaneText, Panes, Pong, Recording,
    Recurrence, Schedule, Schedules, Split, State, UpReport,
};

/// Whether a target is a list or a group. No name or pane id has a `,`, or begins with an `@`.
pub fn names_several(target: &str) -> bool {
    target.contains(',') || target.starts_with('@')
}

/// A request whose reply has a known type.
pub trait Operation: Into<Request> {
    /// What the sidecar answers when the request succeeds.
    type Reply: Serialize + DeserializeOwned;
}

/// Who may make a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The operator and every agent may make the request.
    Anyone,
    /// Only the operator may make the request. The text completes "only the operator can …".
    Operator(&'static str),
    /// The handler decides, since it depends on the arguments or on the state.
    Handler,
}

/// Declares a struct for each line of `Name { fields } -> Reply, Access;`, and the enum of them all.
///
/// The enum's own braces list the variants that hold another such enum. `Name as "word"` gives a request
/// another name on the socket.
macro_rules! operations {
    (
        $(#[$enum_attr:meta])*
        enum $enum:ident { $($(#[$nested_attr:meta])* $nested:ident($nested_type:ty)),* }
        $(
            $(#[doc = $doc:literal])+
            $name:ident $(as $word:literal)? { $($(#[$attr:meta])* $field:ident: $type:ty),* $(,)? }
                -> $reply:ty, $access:expr;
        )+
    ) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        $(#[$enum_attr])*
        pub enum $enum {
            $($(#[doc = $doc])+ $(#[serde(rename = $word)])? $name($name),)+
            $($(#[$nested_attr])* $nested($nested_type),)*
        }

        impl $enum {
            /// Returns who may make this request.
            pub fn access(&self) -> $crate::Access {
                use $crate::Access::*;
                match self {
                    $(Self::$name(_) => $access,)+
                    $(Self::$nested(nested) => nested.call.access(),)*
                }
            }
        }

        $(
            $(#[doc = $doc])+
            #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
            #[allow(missing_docs, reason = "the doc of a request explains its fields")]
            pub struct $name { $($(#[$attr])* pub $field: $type),* }

            impl From<$name> for $enum {
                fn from(request: $name) -> Self {
                    Self::$name(request)
                }
            }

            impl $crate::Operation for $name {
                type Reply = $reply;
            }
        )+
    };
}

mod address;
pub mod hive;

operations! {
    /// Any request to the sidecar.
    #[serde(tag = "op", rename_all = "snake_case")]
    enum Request {
        /// Makes a call to the hive.
        Hive(Box<hive::HiveRequest>)
    }

    /// Asks for the sidecar's pid and version.
    Ping {} -> Pong, Anyone;
    /// Passes on one hook call. It alone is answered with bare [`HookReply`] lines, and not with responses.
    Hook { hook: Box<crate::Hook> } -> HookReply, Anyone;
    /// Watches the caller's multiplexer, and adds the bar and the keys to it.
    Up {} -> UpReport, Anyone;
    /// Takes the bar and the keys out of the caller's multiplexer.
    Down {} -> DownReport, Operator("take muxhive down");
    /// Lifts every leash and cancels every queue, as `muxhive uninstall` does before it ends the sidecar.
    Uninstall {} -> Empty, Operator("uninstall muxhive");
    /// Asks for what `doctor` needs to know from inside the sidecar.
    Health {} -> crate::Health, Anyone;

    /// Connects to a host with ssh, or with `command`, and keeps it if that works. For a known host it tries again now.
    HostAdd { name: String, #[serde(default)] command: Vec<String> } -> crate::Host, Operator("add a host");
    /// Lists the hosts.
    HostList {} -> crate::Hosts, Anyone;
    /// Ends the link to a host, and takes its rows off the floor. Its agents go on.
    HostRemove { name: String } -> crate::Host, Operator("remove a host");
    /// Turns the connection into the far end of a link, once it has been answered.
    Bridge {} -> crate::FarHello, Operator("open a bridge");

    /// Asks for the floor, or with a target for a floor of those one or several agents alone.
    Status { target: Option<String> } -> Floor, Anyone;
    /// Subscribes to the floor, which is sent now, at each change, and at least every 5 s.
    Watch {} -> Floor, Anyone;
    /// Jumps to the agent that has needed the person longest. If any does, only the operator may jump.
    Next {} -> Option<Agent>, Handler;
    /// Moves the focus to an agent's pane.
    Jump { target: String } -> Agent, Operator("move the focus");
    /// Asks for the command that shows an agent's pane in the caller's terminal. It never comes from another host.
    Attach { target: String } -> crate::Attachment, Operator("attach to a pane");
    /// Brings an agent's pane to the front in the terminals that `attach` has joined to it, and says if there is one.
    Reveal { target: String } -> bool, Operator("attach to a pane");
    /// Waits until an agent is in one of these states.
    Wait { target: String, states: Vec<State> } -> Agent, Anyone;
    /// Waits until each of several agents, or with `any` one of them, has been in one of these states or controls.
    WaitMany {
        target: String, #[serde(default)] states: Vec<State>, #[serde(default)] controls: Vec<crate::Control>,
        #[serde(default)] any: bool,
    } -> Floor, Anyone;
    /// Asks what each source says about an agent's light.
    Explain { target: String } -> Explanation, Anyone;
    /// Asks for an agent's screen and light as they are now.
    Record { target: String } -> Recording, Anyone;
    /// Subscribes to the timed events that go into an agent's light: its state now, then a batch every 250 ms.
    RecordEvents as "tape" { target: String } -> Vec<Value>, Anyone;

    /// Renames an agent.
    Name { target: String, name: String } -> Agent, Handler;
    /// Reads a pane by the rules of a harness.
    Adopt { target: String, harness: String } -> Agent, Operator("adopt a pane");
    /// States an agent's status, log line or progress. With no target, it is about the caller's own pane.
    Report { target: Option<String>, state: Option<State>, log: Option<String>, progress: Option<u8> }
        -> Agent, Handler;

    /// Queues a message.
    Send { target: String, text: String } -> Message, Anyone;
    /// Queues a message for each of several agents.
    SendMany { target: String, text: String } -> crate::SentToMany, Anyone;
    /// Queues a message that gives `to` the last answer, the folder and the branch of `from`, along with `text`.
    Handoff { from: String, to: String, text: Option<String> } -> Message, Anyone;
    /// Queues one of the harness's own slash commands.
    SendCommand { target: String, text: String } -> Message, Handler;
    /// Waits until a message has ended or, with `reply`, until its turn has.
    Await { id: MessageId, reply: bool } -> Message, Anyone;
    /// Lists an agent's messages, or with no target everyone's.
    QueueList { target: Option<String> } -> Messages, Anyone;
    /// Cancels a queued message.
    QueueCancel { id: MessageId } -> Message, Handler;
    /// Moves a queued message to the front of its queue.
    QueueFirst { id: MessageId } -> Message, Operator("reorder a queue");
    /// Queues an unconfirmed or cancelled message again.
    QueueRetry { id: MessageId } -> Message, Handler;
    /// Lets a message be typed into an input box that is not recognised.
    QueueForce { id: MessageId } -> Message, Operator("force a message");
    /// Holds an agent's queue, or with no target every queue.
    QueueHold { target: Option<String> } -> Floor, Anyone;
    /// Releases an agent's queue, or with no target every queue.
    QueueRelease { target: Option<String> } -> Floor, Operator("release a queue");

    /// Adds a schedule. With `command`, its text is one of the harness's own slash commands.
    ScheduleAdd {
        target: String, text: String, #[serde(default)] command: bool, #[serde(flatten)] recurrence: Recurrence,
    } -> Schedule, Handler;
    /// Lists an agent's schedules, or with no target everyone's.
    ScheduleList { target: Option<String> } -> Schedules, Anyone;
    /// Removes a schedule.
    ScheduleRemove { id: i64 } -> Schedule, Handler;

    /// Pauses one or several agents, or with no target all. With `deny`, their tools are refused instead of held.
    Pause { target: Option<String>, #[serde(default)] deny: bool, reason: Option<String> }
        -> Controlled, Handler;
    /// Lifts the pause or halt of one or several agents, or with no target of all.
    Resume { target: Option<String> } -> Controlled, Operator("resume an agent");
    /// Ends the turn of one or several agents, or with no target of all. `now` also interrupts a running tool.
    Halt { target: Option<String>, reason: Option<String>, #[serde(default)] now: bool } -> Controlled, Handler;
    /// Ends an agent's process cleanly, so that `restore` can start it again with its conversation.
    Stop { target: String } -> Agent, Operator("stop an agent");
    /// Ends the CLI of one or several resting agents, which keep their panes and their places on the floor.
    Sleep { target: String } -> crate::SleepReport, Operator("put an agent to sleep");
    /// Resumes one or several sleeping agents, and waits until they have loaded their conversations.
    Wake { target: String } -> crate::SleepReport, Operator("wake an agent without a message");
    /// Resumes one or several agents in new processes. With no target, it does so for each outdated one once it rests.
    Restart { target: Option<String> } -> crate::SleepReport, Operator("restart an agent");
    /// Asks for what `status` does, with the memory and the processor time of each agent measured afresh.
    Resources { target: Option<String> } -> Floor, Anyone;
    /// Refuses an agent the tool calls that fit a gate.
    Gate { target: String, gate: String } -> Controlled, Anyone;
    /// Lifts one of an agent's gates.
    Ungate { target: String, gate: String } -> Controlled, Operator("lift a gate");
    /// Lets an agent run once the command that would have harmed another. With an `id`, it must be that refusal's.
    Allow { target: String, id: Option<i64> } -> Agent, Operator("allow a refused command");
    /// Adds guidance to an agent's running turn.
    Steer { target: String, text: String } -> Controlled, Operator("steer an agent");
    /// Sets an agent's goal, or with no text clears it.
    Goal { target: String, text: Option<String> } -> Controlled, Operator("set a goal");
    /// Sets an agent's limits, first lifting all if `clear`. With no target, it only lists the budgets.
    Budget { target: Option<String>, #[serde(default)] limits: Limits, #[serde(default)] clear: bool }
        -> Budgets, Operator("see or set a budget");
    /// Lists the config's lanes, each with the calls that have a place in it and those that wait.
    Lanes {} -> crate::Lanes, Anyone;
    /// Lists the open permission requests, questions and plans, of one agent or with no target of all.
    Approvals { target: Option<String> } -> crate::Approvals, Anyone;
    /// Grants a request once, or `always`. A question needs an entry in `answers` for each thing that it asks.
    Approve { id: i64, #[serde(default)] always: bool, #[serde(default)] answers: Vec<crate::Chosen> }
        -> Approval, Operator("answer a permission request");
    /// Refuses a permission request, and gives the model the reason.
    Deny { id: i64, reason: Option<String> } -> Approval, Operator("answer a permission request");
    /// Sums the tokens and cost of the last `days`, by agent and day.
    Usage { target: Option<String>, days: u32 } -> DailyUsage, Anyone;
    /// Lists each account's usage limits, and what its agents have spent.
    Quota {} -> crate::Accounts, Anyone;
    /// Sets whether an agent is told to go on when a usage limit has reset.
    QuotaResume { target: String, #[serde(default)] on: bool } -> Agent, Operator("have an agent go on after a limit");
    /// Lists the latest `limit` turns that ended in the last `seconds` and hold all the words of `grep`. With
    /// `max_chars`, each prompt and answer is cut to that length.
    History {
        target: Option<String>, seconds: Option<u64>, grep: Option<String>, limit: u32, max_chars: Option<u32>,
    } -> crate::Turns, Anyone;
    /// Lists the latest `limit` lines of the log.
    Log { target: Option<String>, limit: u32 } -> LogEntries, Anyone;

    /// Snoozes an agent, or with 0 seconds wakes it.
    Snooze { target: String, seconds: u64 } -> Agent, Operator("snooze an agent");
    /// Marks an agent as not yet seen.
    Unread { target: String } -> Agent, Anyone;
    /// Marks one or several agents as seen, as a stay on each one's pane does.
    MarkRead { target: String } -> Controlled, Operator("mark an agent as read");
    /// Sends the person a notice. With no target, it is about the caller's own agent, if it has one.
    Notify { target: Option<String>, text: String } -> Notice, Handler;
    /// Does what a key of the multiplexer does in a pane. The reply is the message shown to the person.
    Shortcut { shortcut: crate::Shortcut, pane: Option<String> } -> Option<String>, Handler;

    /// Asks what an agent has changed since it left its base or, with `turn`, since its last turn began. `stat`
    /// leaves out the patches, and `max_bytes` bounds them all together.
    Diff { target: String, #[serde(default)] turn: bool, #[serde(default)] stat: bool, max_bytes: Option<u32> }
        -> crate::Diff, Anyone;
    /// Asks what undoing an agent's last turn would change. With the `plan` of that reply, it changes the files.
    Undo { target: String, plan: Option<String> } -> crate::UndoPlan, Operator("undo a turn");
    /// Runs the repository's check in an agent's worktree, and waits for it. An agent may check only its own.
    Check { target: String } -> crate::CheckReport, Handler;
    /// Checks an agent's branch and merges it. Unless `keep`, it then removes the window, worktree and branch.
    Merge { target: String, #[serde(default)] method: crate::MergeMethod, #[serde(default)] keep: bool }
        -> crate::Merged, Operator("merge a branch");
    /// Queues a message that asks an agent to resolve its merge conflict, or else to fix its failed check.
    SendFailure { target: String } -> Message, Operator("send a failure to an agent");
    /// Lists the linked worktrees of the repository at `cwd`, and those that muxhive knows elsewhere.
    WorktreeList { cwd: Option<String> } -> crate::Worktrees, Anyone;
    /// Removes a worktree, by its name or its path. Without `force`, it refuses if that would lose work.
    WorktreeRemove { name: String, cwd: Option<String>, #[serde(default)] force: bool }
        -> crate::WorktreeNote, Operator("remove a worktree");
    /// Removes each merged worktree of muxhive's that has no agent and no other work, in the repository at `cwd`.
    WorktreePrune { cwd: String } -> crate::Pruned, Operator("remove a worktree");
    /// Asks for the commands of the repository at `cwd`. With the `digest` of that reply, it lets them run.
    WorktreeAllow { cwd: String, digest: Option<String> }
        -> crate::RepositoryCommands, Operator("allow a repository's commands");

    /// Lists the panes of every multiplexer that is watched.
    PaneTree {} -> Panes, Anyone;
    /// Asks for the text that a pane shows.
    PaneRead { target: String } -> PaneText, Anyone;
    /// Asks for what a pane shows, with its colours.
    PaneColours { target: String } -> crate::PaneScreen, Anyone;
    /// Switches the sidebar of the caller's tmux session on or off, or with no `on` to what it is not.
    Sidebar { on: Option<bool> } -> crate::SidebarState, Operator("switch the sidebar");
    /// Splits a pane, or with no target the caller's own.
    PaneSplit { target: Option<String>, #[serde(flatten)] split: Split } -> PaneInfo, Operator("split a pane");
    /// Moves the focus to a pane.
    PaneFocus { target: String } -> PaneInfo, Operator("move the focus");
    /// Closes a pane, and with `force` even one whose agent is not at rest.
    PaneClose { target: String, #[serde(default)] force: bool } -> PaneInfo, Operator("close a pane");
    /// Types the operator's own keys into a pane, unchanged and at once.
    PaneType { target: String, keys: String } -> PaneInfo, Operator("type into a pane");
}
