//! The arguments of the hive's commands, and the request that each makes.

use std::time::Duration;

use anyhow::Result;
use clap::Subcommand;
use muxhive_core::hive::check_length;
use muxhive_protocol::{Act, Error, ErrorCode, HiveCall, TaskChange, error, request::hive as call, units};

use super::show::needs_short_pages;

/// How many mails are listed unless `--limit` says otherwise.
const LISTED_MAILS: u32 = 100;

// The `--page` flag. clap would show a doc comment here as the help of each command.
#[derive(clap::Args, Clone, Copy)]
pub struct Page {
    /// Which page of a long answer
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    page: Option<u32>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Give an agent an inbox and a memory, and teach it the hive
    Join {
        /// The agent that joins; by default, the one that runs this
        target: Option<String>,
        /// The role, which can be any word, or empty to clear it. An `orchestrator` gets the mail that bounces
        #[arg(long)]
        role: Option<String>,
    },
    /// Take a member out of the hive, and remove its worktree if that holds no work
    Leave { target: String },
    /// List the members, with role, state, free context, mail and task
    Roster(Page),
    /// Send, list, read and answer mail
    Mail {
        #[command(subcommand)]
        command: Option<MailCommand>,
    },
    /// Add, list, claim and end tasks
    Task {
        #[command(subcommand)]
        command: Option<TaskCommand>,
    },
    /// Add, search, list or forget notes that outlive a context
    #[command(subcommand)]
    Memory(MemoryCommand),
    /// Show the notes that all members share
    Board {
        #[command(subcommand)]
        command: Option<BoardCommand>,
        #[command(flatten)]
        page: Page,
    },
    /// Ask the person what only they can answer; the answer comes as mail
    Ask {
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Wait this long for the answer, and print it; exit 3 if there is none yet
        #[arg(long, value_name = "SPAN", value_parser = units::span)]
        wait: Option<Duration>,
    },
    /// Start a member in a new window or tab, without taking the focus
    Spawn(super::spawn::Args),
    /// Bring back the agents that a reboot ended, each with its conversation, mail and tasks
    Restore {
        /// Bring back these agents instead, however they ended, as by `stop`
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        /// Only say what would be started
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Subcommand)]
pub enum MailCommand {
    /// Send a mail. It waits in the inbox, and a short nudge wakes its reader
    Send {
        /// A name, NAME@HOST, @role, @all or operator
        to: String,
        /// The mail, up to 64 KiB
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// request, inform, query, propose, agree, refuse or done
        #[arg(long, default_value = "request", value_parser = parse_act)]
        act: Act,
    },
    /// List an inbox, and mark nothing read
    List {
        /// Whose to list; by default your own, or for the operator everyone's
        target: Option<String>,
        /// List the outbox instead
        #[arg(long)]
        sent: bool,
        /// List the thread of this mail instead
        #[arg(long, value_name = "ID")]
        thread: Option<i64>,
        /// How many to list at most
        #[arg(long, short = 'n', value_name = "N", default_value_t = LISTED_MAILS, value_parser = units::count::<u32>)]
        limit: u32,
        #[command(flatten)]
        page: Page,
    },
    /// Read your unread mail, or one mail
    Read {
        id: Option<i64>,
        #[command(flatten)]
        page: Page,
    },
    /// Answer a mail or a question, in its thread
    Reply {
        id: i64,
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// request, inform (the default), query, propose, agree, refuse or done
        #[arg(long, value_parser = parse_act)]
        act: Option<Act>,
    },
}

#[derive(Subcommand)]
pub enum TaskCommand {
    /// Add a task
    Add {
        title: String,
        /// What else there is to say about the task, up to 64 KiB
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        detail: Option<String>,
        /// The member that it is meant for, who is mailed once it can start
        #[arg(long, value_name = "NAME")]
        to: Option<String>,
        /// Tasks that must be done first
        #[arg(long, value_name = "ID", value_delimiter = ',', alias = "depends-on")]
        after: Vec<i64>,
    },
    /// List the open tasks, and the latest 100 closed ones
    List {
        /// Only the open ones
        #[arg(long)]
        open: bool,
        #[command(flatten)]
        page: Page,
    },
    /// Show one task in full
    Show {
        id: i64,
        #[command(flatten)]
        page: Page,
    },
    /// Take a task before you start it; it fails if another has it
    Claim {
        /// By default, the next task that you can start
        id: Option<i64>,
        /// Claim it under another name; only the operator can
        #[arg(long = "as", value_name = "NAME")]
        name: Option<String>,
    },
    /// End a task, and mail the result to whoever added it
    Done {
        id: i64,
        #[arg(allow_hyphen_values = true)]
        result: Option<String>,
    },
    /// Say why a task cannot go on, or which tasks it waits for
    Block {
        id: i64,
        reason: Option<String>,
        /// Tasks that must be done first
        #[arg(long, value_name = "ID", value_delimiter = ',', alias = "after")]
        on: Vec<i64>,
    },
    /// Lift a task's block, and whatever it waits for
    Unblock { id: i64 },
    /// Give a task to a member, and mail it
    Assign { id: i64, to: String },
    /// Make a task free for anyone
    Release { id: i64 },
    /// Drop a task
    Cancel { id: i64 },
}

#[derive(Subcommand)]
pub enum MemoryCommand {
    /// Remember something beyond this context
    Add {
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Find what any member has remembered, by all of these words
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        /// How many to list at most
        #[arg(long, short = 'n', value_name = "N", default_value_t = 20, value_parser = units::count::<u32>)]
        limit: u32,
        #[command(flatten)]
        page: Page,
    },
    /// List the latest memories
    List {
        /// Whose to list; by default your own, or for the operator everyone's
        target: Option<String>,
        /// How many to list at most
        #[arg(long, short = 'n', value_name = "N", default_value_t = 50, value_parser = units::count::<u32>)]
        limit: u32,
        #[command(flatten)]
        page: Page,
    },
    /// Drop one of your memories
    Forget { id: i64 },
}

#[derive(Subcommand)]
pub enum BoardCommand {
    /// Put a note on the shared board, in place of the one under that key
    Set {
        key: String,
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Take a note down
    Remove { key: String },
}

/// Parses an act that a mail can be sent with, which [`Act::Unknown`] is not.
fn parse_act(word: &str) -> Result<Act, Error> {
    let act = word.parse().ok().filter(|act| *act != Act::Unknown);
    act.ok_or_else(|| error!(Invalid, "give request, inform, query, propose, agree, refuse or done"))
}

impl Command {
    /// Returns the page of the answer that was asked for.
    pub(super) fn page(&self) -> Option<u32> {
        match self {
            Self::Roster(page)
            | Self::Board { page, .. }
            | Self::Mail { command: Some(MailCommand::List { page, .. } | MailCommand::Read { page, .. }) }
            | Self::Task { command: Some(TaskCommand::List { page, .. } | TaskCommand::Show { page, .. }) }
            | Self::Memory(MemoryCommand::Search { page, .. } | MemoryCommand::List { page, .. }) => {
                page.page
            }
            _ => None,
        }
    }

    /// Returns the call that this command makes. `read` turns a TEXT argument into its text.
    pub(super) fn call(self, read: fn(String) -> Result<String>) -> Result<HiveCall> {
        // A text that is too long for a line on the socket would never reach the sidecar's own check.
        let text = |what, text| -> Result<String> {
            let text = read(text)?;
            check_length(what, &text).map_err(|error| ErrorCode::Invalid.error(error))?;
            Ok(text)
        };
        // In both `text` and `optional`, `what` names the text in the error, as in "a mail is limited to …".
        let optional = |what, given: Option<String>| given.map(|given| text(what, given)).transpose();
        let change = |id, change| call::TaskChange { id, change }.into();
        Ok(match self {
            Self::Join { target, role } => call::Join { target, role }.into(),
            Self::Leave { target } => call::Leave { target }.into(),
            Self::Roster(_) => call::Roster {}.into(),
            Self::Ask { text: question, .. } => call::Ask { text: text("question", question)? }.into(),
            Self::Spawn(args) => args.into_call(|prompt| text("first prompt", prompt))?.into(),
            Self::Restore { names, dry_run } => call::Restore { names, dry_run }.into(),
            Self::Mail { command: None } => {
                call::MailList { target: None, sent: false, thread: None, limit: LISTED_MAILS }.into()
            }
            Self::Mail { command: Some(command) } => match command {
                MailCommand::Send { to, text: body, act } => {
                    call::MailSend { to, body: text("mail", body)?, act }.into()
                }
                MailCommand::List { target, sent, thread, limit, .. } => {
                    call::MailList { target, sent, thread, limit }.into()
                }
                MailCommand::Read { id, page } => {
                    call::MailPage { id, page: page.page, short: needs_short_pages() }.into()
                }
                MailCommand::Reply { id, text: body, act } => {
                    call::MailReply { id, body: text("mail", body)?, act }.into()
                }
            },
            Self::Task { command: None } => call::TaskList { open: false }.into(),
            Self::Task { command: Some(command) } => match command {
                TaskCommand::Add { title, detail, to, after } => {
                    let title = text("title", title)?;
                    call::TaskAdd { title, detail: optional("task's detail", detail)?, to, after }.into()
                }
                TaskCommand::List { open, .. } => call::TaskList { open }.into(),
                TaskCommand::Show { id, .. } => call::TaskShow { id }.into(),
                TaskCommand::Claim { id, name } => call::TaskClaim { id, name }.into(),
                TaskCommand::Done { id, result } => {
                    change(id, TaskChange::Done { result: optional("result", result)? })
                }
                TaskCommand::Block { id, reason, on } => {
                    change(id, TaskChange::Block { reason: optional("reason", reason)?, on })
                }
                TaskCommand::Unblock { id } => change(id, TaskChange::Unblock),
                TaskCommand::Assign { id, to } => change(id, TaskChange::Assign { to }),
                TaskCommand::Release { id } => change(id, TaskChange::Release),
                TaskCommand::Cancel { id } => change(id, TaskChange::Cancel),
            },
            Self::Memory(command) => match command {
                MemoryCommand::Add { text: note } => call::MemoryAdd { text: text("memory", note)? }.into(),
                MemoryCommand::Search { words, limit, .. } => {
                    call::MemorySearch { words: words.join(" "), limit }.into()
                }
                MemoryCommand::List { target, limit, .. } => call::MemoryList { target, limit }.into(),
                MemoryCommand::Forget { id } => call::MemoryForget { id }.into(),
            },
            Self::Board { command, .. } => match command {
                None => call::Board {}.into(),
                Some(BoardCommand::Set { key, text: note }) => {
                    call::BoardSet { entry: key, text: Some(text("board's entry", note)?) }.into()
                }
                Some(BoardCommand::Remove { key }) => call::BoardSet { entry: key, text: None }.into(),
            },
        })
    }
}
