//! The hive's commands. `mcp` offers the same commands as tools.

mod call;
mod commands;
pub mod export;
pub mod mcp;
mod show;
mod spawn;

use std::io::{IsTerminal, stdout};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use muxhive_core::hive::page;
use muxhive_core::hive::text::quoted;
use muxhive_protocol::request::hive::{MailList, MailPage, MailRead};
use muxhive_protocol::{ErrorCode, HiveCall, OPERATOR, Restored, Sent, require};
use serde::Deserialize;
use serde_json::Value;

use super::failure::Failure::TimedOut;
use super::out::{Out, outcome};
use super::send;
use call::{Caller, call_hive};
pub use commands::Command;
use show::needs_short_pages;

/// Runs one of the hive's commands, and prints its answer.
pub fn run(command: Command, out: Out) -> Result<()> {
    let wait = if let Command::Ask { wait, .. } = command { wait } else { None };
    let page = command.page();
    require!(!out.json || page.is_none(), Invalid, "--json gives the whole answer; leave out --page");
    let call = match command.call(send::text_or_stdin)? {
        HiveCall::MailPage(MailPage { id, .. }) if out.json => MailRead { id }.into(),
        call => call,
    };
    let answer: Value = Caller::Command.call(call.clone())?;
    if let Some(timeout) = wait {
        return await_answer(&serde_json::from_value(answer)?, timeout, out);
    }
    // A person's terminal scrolls, so it gets a table whole.
    let is_table = matches!(call, HiveCall::Roster(_) | HiveCall::MailList(_) | HiveCall::TaskList(_));
    let text = match is_table && page.is_none() && stdout().is_terminal() && !needs_short_pages() {
        true => show::answer(&call, answer.clone())?,
        false => show::paged(&call, answer.clone(), page)?,
    };
    let failed =
        if let HiveCall::Restore(_) = call { Restored::deserialize(&answer)?.failed.len() } else { 0 };
    let error = (failed > 0).then(|| format!("{failed} could not be restored; fix that, and run this again"));
    out.print_with_outcome(&answer, |_| text, outcome(ErrorCode::Failed, error.as_slice()))
}

/// Waits for the operator's answer to a question, and prints it.
fn await_answer(Sent { mail: question, .. }: &Sent, timeout: Duration, out: Out) -> Result<()> {
    let began = Instant::now();
    let id = question.id;
    let answer = loop {
        let thread = call_hive(MailList { target: None, sent: false, thread: Some(id), limit: 100 })?;
        if let Some(answer) = thread.mail.into_iter().find(|mail| mail.from == OPERATOR) {
            break answer;
        }
        if began.elapsed() >= timeout {
            let error =
                format!("question {id} has no answer yet; it stays open, and the answer comes as mail");
            return out.print_with_outcome(question, |_| String::new(), Err(TimedOut(error).into()));
        }
        sleep(Duration::from_millis(250));
    };
    let short = needs_short_pages();
    if !out.json && !page::Size::new(short).fits(&quoted(&answer.body)) {
        return out.print(&call_hive(MailPage { id: Some(answer.id), page: None, short })?, show::mail_page);
    }
    // This marks the answer as read.
    call_hive(MailRead { id: Some(answer.id) })?;
    out.print(&answer, |answer| answer.body.clone())
}
