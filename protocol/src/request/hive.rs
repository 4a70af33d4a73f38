//! The calls to the hive, each with the type of its reply and with who may make it.

use serde::{Deserialize, Serialize};

use crate::{
    Act, AgentNote, MailBatch, MemberInfo, MemberList, Memories, Memory, Request, Restored, Sent, Task, Tasks,
};

/// A call to the hive, with what identifies the call and its caller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HiveRequest {
    /// A request that is repeated with this key within ten minutes gets the first reply, and changes nothing.
    pub key: Option<String>,
    /// The caller's session, which identifies its agent when several share a daemon.
    pub session: Option<String>,
    /// Whether the request comes from a model, and so never counts as the operator's.
    #[serde(default)]
    pub from_agent: bool,
    /// What the caller asks of the hive.
    #[serde(flatten)]
    pub call: HiveCall,
}

impl<Call: Into<HiveCall>> From<Call> for Request {
    fn from(call: Call) -> Self {
        Self::Hive(Box::new(HiveRequest { key: None, session: None, from_agent: false, call: call.into() }))
    }
}

operations! {
    /// Any call to the hive.
    #[serde(tag = "call", rename_all = "snake_case")]
    enum HiveCall {}

    /// Makes an agent a member, or with no target the caller.
    Join { target: Option<String>, role: Option<String> } -> MemberInfo, Handler;
    /// Takes a member out of the hive.
    Leave { target: String } -> AgentNote, Operator("take a member out of the hive");
    /// Lists the members.
    Roster {} -> MemberList, Anyone;
    /// Starts a member in a new window or tab.
    Spawn {
        #[serde(default)] name: String,
        /// The harness to start. It defaults to that of `command`, then the caller's, then Claude Code.
        harness: Option<String>,
        role: Option<String>, prompt: Option<String>,
        #[serde(default)] cwd: String,
        #[serde(default)] worktree: bool,
        /// The worktree's branch, which is made unless it exists. It defaults to `muxhive/NAME`.
        branch: Option<String>,
        /// What a new branch starts from, and is merged into. It defaults to what `cwd` has checked out.
        base: Option<String>,
        /// The model that the harness is started with.
        model: Option<String>,
        /// Whether the agent stays out of the hive.
        #[serde(default)] no_join: bool,
        /// The program and arguments to run in place of the harness's plain command.
        #[serde(default)] command: Vec<String>,
        /// The host to start the agent on. `cwd` is then a path there, which is under its HOME unless it is absolute.
        host: Option<String>,
    } -> crate::Spawned, Handler;
    /// Starts these members again, or with no names those that were lost with their multiplexer.
    Restore { #[serde(default)] names: Vec<String>, #[serde(default)] dry_run: bool }
        -> Restored, Operator("restore agents");

    /// Sends a mail to a name, a role, everyone or the operator.
    MailSend { to: String, body: String, #[serde(default)] act: Act } -> Sent, Handler;
    /// Answers a mail, in its thread.
    MailReply { id: i64, body: String, act: Option<Act> } -> Sent, Handler;
    /// Asks the person a question. Only an agent may.
    Ask { text: String } -> Sent, Handler;
    /// Lists an inbox, with `sent` an outbox, or a thread. With no target it is the caller's, or for the operator
    /// everyone's.
    MailList { target: Option<String>, #[serde(default)] sent: bool, thread: Option<i64>, limit: u32 }
        -> MailBatch, Anyone;
    /// Reads one mail, or with no id the caller's unread mail.
    MailRead { id: Option<i64> } -> MailBatch, Anyone;
    /// Reads mail a page at a time, and marks it read after its last page. `short` pages fit Gemini CLI.
    MailPage { id: Option<i64>, page: Option<u32>, #[serde(default)] short: bool } -> crate::MailPage, Anyone;

    /// Adds a task, which can start once the tasks in `after` are done.
    TaskAdd { title: String, detail: Option<String>, to: Option<String>, #[serde(default)] after: Vec<i64> }
        -> Task, Handler;
    /// Lists the tasks, or with `open` only the open ones.
    TaskList { #[serde(default)] open: bool } -> Tasks, Anyone;
    /// Asks for one task.
    TaskShow { id: i64 } -> Task, Anyone;
    /// Claims a task, or with no id the next that the caller can start. The operator may claim for `name`.
    TaskClaim { id: Option<i64>, name: Option<String> } -> Task, Handler;
    /// Changes a task's status or assignee.
    TaskChange { id: i64, #[serde(flatten)] change: crate::TaskChange } -> Task, Handler;

    /// Lists the board's entries.
    Board {} -> crate::Board, Anyone;
    /// Puts an entry on the board, or with no text takes it down.
    BoardSet { entry: String, text: Option<String> } -> crate::Board, Anyone;
    /// Stores a memory of the caller's.
    MemoryAdd { text: String } -> Memory, Anyone;
    /// Deletes a memory.
    MemoryForget { id: i64 } -> Memory, Handler;
    /// Lists a member's latest memories. With no target they are the caller's, or for the operator everyone's.
    MemoryList { target: Option<String>, limit: u32 } -> Memories, Anyone;
    /// Finds the memories that hold all of these words.
    MemorySearch { words: String, limit: u32 } -> Memories, Anyone;
}
