//! What an agent asks of the person: a permission, a choice, or the approval of a plan.

use serde::{Deserialize, Serialize};

use crate::{Millis, words};

words! {
    /// What an open request asks for.
    #[derive(Default)]
    ApprovalKind {
        /// The agent asks whether it may run a tool.
        #[default]
        Permission,
        /// The agent asks one or more multiple-choice questions.
        Question,
        /// The agent asks whether it may carry out a plan.
        Plan,
        /// A newer peer names a kind of request that this version lacks.
        Unknown,
    } else Unknown
}

/// An open permission request, question or plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    /// The id for `approve` and `deny`, which is never used twice.
    pub id: i64,
    /// The name of the agent that asks.
    pub agent: String,
    /// What the request asks for.
    #[serde(default)]
    pub kind: ApprovalKind,
    /// The tool that asks, which is not known where only the screen shows the request.
    pub tool: Option<String>,
    /// The call's command, path or URL, or the first question.
    pub summary: String,
    /// The call's edit, a plan's Markdown, or the call's other arguments.
    pub detail: Option<String>,
    /// The call's edit as a unified diff, if the call edits files. It quotes them, so only the operator is given it.
    pub diff: Option<String>,
    /// The paths of the files that the call would delete, or replace as a whole.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub discards: Vec<String>,
    /// The questions of a request whose kind is `question`.
    #[serde(default)]
    pub questions: Vec<Question>,
    /// What `approve --always` would allow from now on, and for how long, if the harness offers that.
    pub always: Option<String>,
    /// The id of the subagent that asks, if one does.
    pub subagent: Option<String>,
    /// Whether `approve` and `deny` can answer the request. Otherwise it is answered in the pane.
    pub answerable: bool,
    /// Why the request can only be answered in the pane, if it is not `answerable`.
    pub why_not: Option<String>,
    /// How long ago the agent asked.
    pub age_ms: Millis,
    /// Whether the answer was sent and the harness has not confirmed it. Only a reply to `approve` or `deny` says so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
    /// The lane in which the call waits for a place, now that it has been approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lane: Option<String>,
}

/// One multiple-choice question of an agent's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Question {
    /// The question as the agent wrote it.
    pub text: String,
    /// The answers that the agent offers, which the person picks by number, from 1.
    pub choices: Vec<Choice>,
    /// Whether the person may pick several of the choices.
    pub multiple: bool,
}

/// One of the answers that an agent offers to its question.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {
    /// The answer in a few words.
    pub label: String,
    /// What the answer means, if the agent says.
    pub description: Option<String>,
}

/// The person's answer to one question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Chosen {
    /// The numbers of the choices that the person picked, from 1.
    Numbers(Vec<u32>),
    /// An answer in the person's own words.
    Text(String),
}

/// The reply to `approvals`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Approvals {
    /// The open requests, the oldest first.
    pub approvals: Vec<Approval>,
}

/// What a hook tells of the dialog that a tool call opens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dialog {
    /// What the dialog asks for.
    pub kind: ApprovalKind,
    /// The questions of a dialog whose kind is `question`.
    pub questions: Vec<Question>,
    /// The Markdown of the plan that waits for approval.
    pub plan: Option<String>,
    /// The path of the plan, if the hook does not have its text. The sidecar reads it into `plan`.
    pub plan_file: Option<String>,
    /// The changes that the call would make to files. The sidecar turns them into `diff`.
    pub edits: Vec<FileEdit>,
    /// The call's edits as a unified diff.
    pub diff: Option<String>,
    /// The paths of the files that `edits` would delete, or replace as a whole. The sidecar works them out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub discards: Vec<String>,
    /// What [`crate::HookReply::AllowAlways`] would allow, and for how long, if the harness offers that.
    pub always: Option<String>,
    /// Whether the answer goes to the harness's daemon, because the dialog would not show while its hook is held.
    pub through_daemon: bool,
    /// Why the dialog can only be answered in the pane, if that is so.
    pub why_not: Option<String>,
}

/// A change that a tool call would make to one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the doc of a variant explains its fields")]
pub enum FileEdit {
    /// The file is created, or overwritten, with this `content`.
    Write { path: String, content: String },
    /// Parts of the file are replaced, one after the other, and it may be moved.
    Update { path: String, moved_to: Option<String>, replacements: Vec<Replacement> },
    /// The file is deleted.
    Delete { path: String },
}

/// The replacement of one text in a file by another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Replacement {
    /// The text that is taken out.
    pub old: String,
    /// The text that is put in.
    pub new: String,
    /// Whether every occurrence of `old` is replaced.
    pub everywhere: bool,
    /// A line of the file that comes before `old`, if a patch names one to say where it applies.
    pub after: Option<String>,
    /// Whether this is a hunk of a patch, which replaces whole lines and applies after the hunk before it.
    pub is_hunk: bool,
}
