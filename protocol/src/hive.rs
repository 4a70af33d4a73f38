//! The hive: members, mail, tasks, the board and memory.

use serde::{Deserialize, Serialize};

use crate::{MailHost, Millis, State, words};

/// The longest mail, task, note or memory, in bytes.
pub const MAX_MAIL: usize = 64 * 1024;

/// The person's name as a sender or recipient.
pub const OPERATOR: &str = "operator";

/// The sender's name on what muxhive itself writes.
pub const MUXHIVE: &str = "muxhive";

/// The role of the agent that leads a team. It may change any task, and is notified of mail that bounces.
pub const ORCHESTRATOR: &str = "orchestrator";

words! {
    /// A mail's speech act: what its sender means by it.
    #[derive(Default)]
    Act {
        /// The sender asks the reader to do something.
        #[default]
        Request,
        /// The sender tells the reader something.
        Inform,
        /// The sender asks a question.
        Query,
        /// The sender suggests something for the reader to agree to.
        Propose,
        /// The sender accepts a request or a proposal.
        Agree,
        /// The sender declines a request or a proposal.
        Refuse,
        /// The sender has done what was requested.
        Done,
        /// A newer peer names an act that this version lacks.
        Unknown,
    } else Unknown
}

/// One mail in one recipient's inbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mail {
    /// The id by which commands name the mail.
    pub id: i64,
    /// The sender: `operator`, `muxhive` or a member's name. One on another machine is followed by `@HOST`.
    pub from: String,
    /// The recipient: `operator` or a member's name. One on another machine is followed by `@HOST`.
    pub to: String,
    /// What the mail does, such as request or inform.
    pub act: Act,
    /// What the sender wrote.
    pub body: String,
    /// Whether the recipient has read the mail. For a recipient on another machine that is not known, and this is false.
    pub read: bool,
    /// Whether the recipient is on another machine, which has put the mail in its inbox.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forwarded: bool,
    /// The id of the first mail of this mail's thread.
    pub thread: i64,
    /// The id of the mail that this one answers.
    pub reply_to: Option<i64>,
    /// How many mails between agents led to this one, itself included.
    pub hops: u32,
    /// When the mail was sent.
    pub at: Millis,
    /// Whether the mail is a question that waits for the person's answer.
    pub asks: bool,
    /// Why the recipient could not be reached, if the mail has bounced. It stays in the inbox.
    pub bounced: Option<String>,
}

/// The reply to sending a mail.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sent {
    /// The copy that the first recipient got.
    #[serde(flatten)]
    pub mail: Mail,
    /// What becomes of each recipient's copy.
    pub copies: Vec<MailCopy>,
}

/// One recipient's copy of a mail that was just sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MailCopy {
    /// The id of this copy.
    pub id: i64,
    /// The name of this copy's recipient.
    pub to: String,
    /// When or how the recipient will learn of the mail, in words.
    pub outlook: String,
}

/// The reply to listing or reading mail.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MailBatch {
    /// The mails that were listed or read.
    pub mail: Vec<Mail>,
    /// How many mails are still unread after this batch.
    #[serde(default)]
    pub more: u32,
    /// The text that explains the hive, for a reader to whom no hook has given it.
    #[serde(rename = "lesson")]
    pub instructions: Option<String>,
}

/// One page of mail as text, no longer than an agent CLI passes on uncut.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MailPage {
    /// The page, ready to print.
    pub text: String,
    /// The text that explains the hive, for a reader to whom no hook has given it.
    #[serde(rename = "lesson")]
    pub instructions: Option<String>,
}

words! {
    /// How far a task has come.
    TaskStatus {
        /// Nobody has claimed the task yet.
        Todo,
        /// A member has claimed the task.
        Doing,
        /// The task cannot go on, for the reason in its note.
        Blocked,
        /// The task has been finished.
        Done,
        /// The task has been dropped.
        Cancelled,
        /// A newer peer names a status that this version lacks.
        Unknown,
    } else Unknown
}

impl TaskStatus {
    /// Whether the task is neither done nor cancelled.
    pub fn is_open(self) -> bool {
        !matches!(self, Self::Done | Self::Cancelled)
    }
}

/// A piece of work that one member at a time can claim.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// The id by which commands name the task.
    pub id: i64,
    /// What is to be done, in a line.
    pub title: String,
    /// How far the task has come.
    pub status: TaskStatus,
    /// The member that has claimed the task, or that it is meant for.
    pub assignee: Option<String>,
    /// Who added the task.
    pub creator: String,
    /// Who last assigned the task.
    pub giver: Option<String>,
    /// What is to be done, in full.
    pub detail: Option<String>,
    /// The ids of the tasks that this one depends on.
    pub after: Vec<i64>,
    /// The ids in `after` whose tasks are not done.
    pub waits_for: Vec<i64>,
    /// The task's result, why it is blocked, or why it is free again.
    pub note: Option<String>,
    /// Who wrote the note.
    pub note_by: Option<String>,
    /// When the task last changed.
    pub changed_at: Millis,
}

/// The reply to `task list`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tasks {
    /// The open tasks and, if they were asked for, the latest closed ones.
    pub tasks: Vec<Task>,
}

/// An entry of the board, under its key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoardEntry {
    /// The name of the entry. A new entry replaces the one with the same key.
    pub key: String,
    /// What the entry says.
    pub text: String,
    /// Who wrote the entry.
    pub by: String,
    /// When the entry was written.
    pub at: Millis,
}

/// The notes that all members share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Board {
    /// Every entry of the board.
    pub board: Vec<BoardEntry>,
}

/// A note that a member stores so that it outlasts the model's context window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// The id by which `memory forget` names the memory.
    pub id: i64,
    /// The member that stored the memory.
    pub owner: String,
    /// What the member wanted to remember.
    pub text: String,
    /// When the memory was stored.
    pub at: Millis,
}

/// The reply to `memory list` and `memory search`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memories {
    /// The memories that were found.
    pub memory: Vec<Memory>,
}

/// A mail or a task, by its id and the start of its text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    /// The id of the mail or task.
    pub id: i64,
    /// The start of the mail's body or of the task's title.
    pub text: String,
}

/// What the floor shows of an agent that has joined.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Membership {
    /// The word by which `@role` addresses the member.
    pub role: Option<String>,
    /// How many mails in the member's inbox are unread.
    pub mail: u32,
    /// The task that the member has claimed, or else the next that is meant for it.
    pub task: Option<Excerpt>,
    /// The member's oldest open question to the person.
    pub question: Option<Excerpt>,
}

/// A member, as `roster` lists it. One that has left the floor is `gone`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemberInfo {
    /// The name by which mail and tasks address the member.
    pub name: String,
    /// The id of the member's profile, such as `claude`.
    pub harness: Option<String>,
    /// The id of the member's pane.
    pub pane: Option<String>,
    /// The member's light.
    pub state: State,
    /// How much of the member's context is free, in percent.
    pub room: Option<u8>,
    /// The id of the latest mail that the member has read.
    pub cursor: i64,
    /// The path of the git worktree that `spawn` made for the member.
    pub worktree: Option<String>,
    /// The member's role, mail and task.
    #[serde(flatten)]
    pub membership: Membership,
}

/// The reply to `spawn`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spawned {
    /// The new agent. One that has not joined has no role, mail or task.
    #[serde(flatten)]
    pub member: MemberInfo,
    /// What the person should know, a line each, such as that `setup` was not allowed to run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// The reply to `roster`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MemberList {
    /// Every member, on the floor or not, and then those on the floors of the added hosts.
    pub members: Vec<MemberInfo>,
    /// The other machines that mail reaches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<MailHost>,
}

/// What `leave` or `restore` did about one agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentNote {
    /// The name of the agent.
    pub name: String,
    /// The id of the agent's pane, if it has one.
    pub pane: Option<String>,
    /// What was done, or why it could not be, in words.
    pub note: String,
}

/// The reply to `restore`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Restored {
    /// The agents that were started again, or in a dry run would be.
    pub restored: Vec<AgentNote>,
    /// The agents that could not be started again.
    pub failed: Vec<AgentNote>,
}

/// A change to a task's status or assignee.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "change", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the doc of a variant explains its fields")]
pub enum TaskChange {
    /// The task is given `to` a member.
    Assign { to: String },
    /// The task is finished, and its `result` is mailed to whoever added it.
    Done { result: Option<String> },
    /// The task is blocked for a `reason`, or `on` other tasks.
    Block {
        reason: Option<String>,
        #[serde(default)]
        on: Vec<i64>,
    },
    /// The task's block is lifted, and it waits for no other task.
    Unblock,
    /// The task becomes free for anyone.
    Release,
    /// The task is dropped.
    Cancel,
}
