//! `send`, `handoff` and `queue`: the commands that queue a message for an agent, and manage those that wait.

use std::io::Read;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use muxhive_core::delivery::{self, text};
use muxhive_core::hive::text::quoted;
use muxhive_protocol::request::names_several;
use muxhive_protocol::{ErrorCode, Floor, Hold, MAX_MESSAGE, Message, MessageId, MessageState, Messages};
use muxhive_protocol::{Operation, SentToMany, error, fail, request, require, split_far_id, units};

use super::failure::Failure::TimedOut;
use super::failure::classify;
use super::out::{self, Out, excerpt, table_or};
use super::status;
use crate::client::{self, ConnectionError, call_once};

#[derive(clap::Args)]
pub struct SendArgs {
    /// An agent, or several: api,web or @all or @ROLE
    target: String,
    /// The message, up to 256 KiB; - reads stdin
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Wait this long for the receipt, or with --reply for the answer; exit 3 if there is none yet
    #[arg(long, value_name = "SPAN", value_parser = units::span)]
    wait: Option<Duration>,
    /// Wait for the end of this message's turn, and print the answer
    #[arg(long)]
    reply: bool,
    /// TEXT is one of the harness's own slash commands, such as /compact, and is to run
    #[arg(long)]
    command: bool,
}

#[derive(clap::Args)]
pub struct HandoffArgs {
    /// The agent whose work is handed over; it may have exited
    from: String,
    /// The agent that gets the message
    to: String,
    /// What TO is to do with it; - reads stdin
    #[arg(allow_hyphen_values = true)]
    text: Option<String>,
}

#[derive(clap::Subcommand)]
pub enum QueueCommand {
    /// List the open messages, and the latest 1000 that have ended
    List { target: Option<String> },
    /// Cancel a queued message
    Cancel { id: i64 },
    /// Move a queued message to the front
    First { id: i64 },
    /// Queue an unconfirmed or cancelled message again
    Retry { id: i64 },
    /// Type a message into an input box that is not recognised; every other hold still counts
    Force {
        id: i64,
        /// Do not show the screen and ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Hold an agent's queue until `release`
    Hold(Targets),
    /// Lift the holds `held`, `review` and `error`
    Release(Targets),
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Targets {
    pub target: Option<String>,
    /// Do this for every agent
    #[arg(long)]
    all: bool,
}

/// Returns a TEXT argument, or for `-` what stdin holds.
pub fn text_or_stdin(text: String) -> Result<String> {
    if text != "-" {
        return Ok(text);
    }
    let mut bytes = Vec::new();
    std::io::stdin().take(MAX_MESSAGE as u64 + 1).read_to_end(&mut bytes)?;
    // A text that is too long may be cut inside a character, and should still be refused for its length.
    if bytes.len() > MAX_MESSAGE {
        return Ok(String::from_utf8_lossy(&bytes).into_owned());
    }
    let fix = "convert it, with iconv for example";
    String::from_utf8(bytes).or_else(|error| fail!(Invalid, "stdin is not UTF-8; {fix}: {error}"))
}

/// Returns a TEXT argument, or for `-` what stdin holds. Fails unless it can be sent as a message.
pub fn read_text(text: String) -> Result<String> {
    let text = text_or_stdin(text)?;
    text::check(&text)?;
    Ok(text)
}

pub fn send(args: SendArgs, out: Out) -> Result<()> {
    let SendArgs { target, text, wait, reply, command } = args;
    let text = read_text(text)?;
    let is_many = names_several(&target);
    require!(!(is_many && command), Invalid, "each CLI has its own commands; give --command one agent");
    let only = |message| SentToMany { messages: vec![message], refused: Vec::new() };
    let mut sent = match (is_many, command) {
        (true, _) => call_to_queue(request::SendMany { target, text })?,
        (false, true) => only(call_to_queue(request::SendCommand { target, text })?),
        (false, false) => only(call_to_queue(request::Send { target, text })?),
    };
    let as_text = sent.messages.first().filter(|_| !command);
    if let Some(word) = as_text.and_then(|message| delivery::command::leading_command(&message.text)) {
        eprintln!("{word} goes as text; --command would run it as a slash command");
    }
    let mut failures = Vec::from_iter(sent.refused.iter().map(|why| anyhow!(error!(Refused, "{why}"))));
    if wait.is_some() || reply {
        sent.messages = await_all(sent.messages, reply, wait)?;
        failures.extend(sent.messages.iter().filter_map(|message| check_outcome(message, reply).err()));
    }
    let answer = |message: &Message| message.reply.clone().filter(|_| reply);
    if let ([message], false) = (&sent.messages[..], is_many) {
        let text = |message: &Message| answer(message).unwrap_or_else(|| line(message));
        return out.print_with_outcome(message, text, combine(failures));
    }
    // The answers are quoted, so that no line of one can pass for the heading of another.
    let entry = |message: &Message| match answer(message) {
        Some(answer) => format!("{}:\n{}\n\n", message.to, quoted(&answer)),
        None => line(message) + "\n",
    };
    out.print_with_outcome(&sent, |sent| sent.messages.iter().map(entry).collect(), combine(failures))
}

pub fn handoff(HandoffArgs { from, to, text }: HandoffArgs, out: Out) -> Result<()> {
    let text = text.map(read_text).transpose()?;
    out.print(&call_to_queue(request::Handoff { from, to, text })?, line)
}

/// Makes a request that queues messages. If no reply comes, the error says that they may have been queued.
fn call_to_queue<R: Operation>(request: R) -> Result<R::Reply> {
    let in_doubt = "the message may or may not be queued; see `muxhive queue list` before you repeat it";
    let sent = client::Client::start()?.call(request);
    sent.map_err(|error| if error.is::<ConnectionError>() { error.context(in_doubt) } else { error })
}

/// Returns the messages once each has ended or, with `reply`, its turn has. `timeout` is for them all together.
fn await_all(messages: Vec<Message>, reply: bool, timeout: Option<Duration>) -> Result<Vec<Message>> {
    for held in messages.iter().filter(|message| message.hold.is_some()) {
        eprintln!("{}", out::sanitize(&line(held)));
    }
    let began = Instant::now();
    let await_one = |message: Message| {
        if !reply && message.state == MessageState::Delivered {
            return Ok(message);
        }
        let time_left = timeout.map(|timeout| timeout.saturating_sub(began.elapsed()));
        let ended = client::wait_for(&request::Await { id: message.id, reply }, time_left)?;
        // A host that has just been cut off lists nothing, and its message is then as it was last seen.
        let is_far = split_far_id(message.id.0).is_some();
        ended
            .map_or_else(|| find_message(message.id), Ok)
            .or_else(|error| if is_far { Ok(message) } else { Err(error) })
    };
    messages.into_iter().map(await_one).collect()
}

/// Joins failures into one, which counts as a timeout only if each of them is one.
fn combine(failures: Vec<anyhow::Error>) -> Result<()> {
    let lines: Vec<String> = failures.iter().map(|failure| format!("{failure:#}")).collect();
    let mut codes = failures.iter().map(|failure| classify(failure).0.code);
    match codes.find(|code| *code != ErrorCode::Timeout) {
        Some(code) => out::outcome(code, &lines),
        None if lines.is_empty() => Ok(()),
        None => bail!(TimedOut(lines.join("\n"))),
    }
}

/// Fails unless a message that was waited for has its receipt and, with `reply`, its answer.
fn check_outcome(message: &Message, reply: bool) -> Result<()> {
    let Message { id, to, command, .. } = message;
    match message.state {
        MessageState::Cancelled => fail!(Refused, "message {id} was cancelled"),
        MessageState::Delivered if reply && message.reply.is_none() => {
            bail!(TimedOut(format!("message {id} was delivered, but its turn has not ended")))
        }
        MessageState::Delivered if reply && !command && message.reply.as_deref() == Some("") => {
            bail!("the turn ended with no answer that muxhive could read; see the pane of {to}")
        }
        MessageState::Delivered => Ok(()),
        state => bail!(TimedOut(format!("message {id} has no receipt yet, and stays {state}"))),
    }
}

fn find_message(id: MessageId) -> Result<Message> {
    let Messages { messages } = call_once(request::QueueList { target: None })?;
    let message = messages.into_iter().find(|message| message.id == id);
    Ok(message.ok_or(error!(NotFound, "there is no message {id}; `muxhive queue list` shows them"))?)
}

/// Returns a hold with its reason and its fix.
pub fn describe_hold(hold: Hold) -> String {
    let fix = hold.fix().map_or(String::new(), |fix| format!(" ({fix})"));
    format!("{hold}: {}{fix}", hold.reason())
}

/// Returns the hold that a message waits under, or else its note.
fn hold_or_note(message: &Message) -> Option<String> {
    message.hold.map(describe_hold).or_else(|| message.note.clone())
}

fn line(message: &Message) -> String {
    let why = hold_or_note(message).map_or(String::new(), |why| format!("; {why}"));
    format!("message {} to {} is {}{why}", message.id, message.to, message.state)
}

pub fn queue(command: Option<QueueCommand>, out: Out) -> Result<()> {
    let print_one = |message| out.print(&message, line);
    let print_agents = |floor: Floor, done: &str| {
        let heading = if floor.agents.is_empty() { String::new() } else { format!("{done}:\n") };
        out.print(&floor, |floor| heading + &status::agents_table(&floor.agents, "No agents."))
    };
    match command.unwrap_or(QueueCommand::List { target: None }) {
        QueueCommand::List { target } => {
            out.print(&super::left_out::call_for_list(request::QueueList { target })?, listing)
        }
        QueueCommand::Cancel { id } => print_one(call_once(request::QueueCancel { id: MessageId(id) })?),
        QueueCommand::First { id } => print_one(call_once(request::QueueFirst { id: MessageId(id) })?),
        QueueCommand::Retry { id } => print_one(call_once(request::QueueRetry { id: MessageId(id) })?),
        QueueCommand::Force { id, yes } => {
            if !yes {
                confirm_force(MessageId(id))?;
            }
            print_one(call_once(request::QueueForce { id: MessageId(id) })?)
        }
        QueueCommand::Hold(Targets { target, .. }) => {
            print_agents(call_once(request::QueueHold { target })?, "Held")
        }
        QueueCommand::Release(Targets { target, .. }) => {
            print_agents(call_once(request::QueueRelease { target })?, "Released")
        }
    }
}

fn listing(Messages { messages }: &Messages) -> String {
    let row = |message: &Message| {
        let Message { id, to, from, state, text, .. } = message.clone();
        let why = hold_or_note(message).unwrap_or_default();
        [id.to_string(), to, from, state.to_string(), excerpt(&text, 40), why]
    };
    table_or("No messages.", ["ID", "TO", "FROM", "STATE", "TEXT", "WHY"], messages.iter().map(row))
}

/// Shows the agent's screen, and fails unless the person agrees to type the message into it.
fn confirm_force(id: MessageId) -> Result<()> {
    let Message { state, to, text, .. } = find_message(id)?;
    require!(state == MessageState::Queued, Refused, "message {id} is {state}, and no longer queued");
    let screen = call_once(request::PaneRead { target: to.clone() })?.text;
    let border = "─".repeat(60);
    eprintln!("{border}\n{}\n{border}", out::sanitize(&screen));
    match out::confirm(&format!("Type \"{}\" and Enter into this screen of {to}?", excerpt(&text, 60)))? {
        Some(true) => Ok(()),
        Some(false) => fail!(Refused, "message {id} stays queued"),
        None => fail!(Refused, "nobody is there to ask, so message {id} stays queued; add --yes"),
    }
}
