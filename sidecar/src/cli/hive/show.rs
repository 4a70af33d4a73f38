//! The hive's answers as text, for people and for models. What anyone wrote is quoted under their name.

use anyhow::Result;
use muxhive_core::hive::page;
use muxhive_core::hive::task::format_task_ids;
use muxhive_core::hive::text::{author, quoted};
use muxhive_floor::{mail_state, task_state};
use muxhive_protocol::{
    AgentNote, Board, BoardEntry, HiveCall, Mail, MailBatch, MailHost, MailPage, MemberInfo,
};
use muxhive_protocol::{MemberList, Memories, Memory, Restored, Sent, Spawned, Task, Tasks, request};
use serde_json::{Value, from_value};

use crate::cli::out::{excerpt, table_or};

/// Whether this runs under Gemini CLI, which cuts a tool's output off sooner than other harnesses do.
/// It sets `GEMINI_CLI` for its commands and its MCP servers alike.
pub fn needs_short_pages() -> bool {
    std::env::var_os("GEMINI_CLI").is_some()
}

/// Returns one page of an answer, with a last line that says how to get the next.
pub fn paged(call: &HiveCall, value: Value, number: Option<u32>) -> Result<String> {
    // The start of the footer's advice, which `--page N` and a closing backtick complete.
    let hint = match call {
        // The sidecar pages mail itself, to know what has been read. A send or a restore cannot be repeated for its next page.
        HiveCall::MailPage(_) | HiveCall::MailSend(_) | HiveCall::Restore(_) => return answer(call, value),
        HiveCall::TaskShow(_) | HiveCall::TaskClaim(_) => {
            format!("run `muxhive task show {} ", value["id"])
        }
        HiveCall::Board(_) => "run `muxhive board ".to_owned(),
        _ => "ask again with `".to_owned(),
    };
    let pages = page::split(&answer(call, value)?, page::Size::new(needs_short_pages()));
    let number = number.unwrap_or(1);
    let text = page::nth(&pages, number)?;
    let count = pages.len();
    Ok(match number as usize {
        _ if count == 1 => text.to_owned(),
        last if last == count => format!("{text}\n\nPage {count} of {count}."),
        _ => format!("{text}\n\nPage {number} of {count}. For the next, {hint}--page {}`.", number + 1),
    })
}

/// Returns the whole of an answer.
pub fn answer(call: &HiveCall, answer: Value) -> Result<String> {
    Ok(match call {
        HiveCall::Join(_) => describe_member(&from_value(answer)?, "has joined"),
        HiveCall::Spawn(spawn) => {
            let Spawned { member, notes } = from_value(answer)?;
            let started = describe_member(&member, if spawn.no_join { "has started" } else { "has joined" });
            notes.iter().fold(started, |text, note| text + "\n" + note)
        }
        HiveCall::Leave(_) => {
            from_value(answer).map(|left: AgentNote| format!("{} {}", left.name, left.note))?
        }
        HiveCall::Roster(_) => {
            let MemberList { members, hosts } = from_value(answer)?;
            hosts
                .iter()
                .fold(roster(&members), |text, host| format!("{}\n{}", text.trim_end(), describe_host(host)))
        }
        HiveCall::Restore(restore) => describe_restored(&from_value(answer)?, restore.dry_run),
        HiveCall::MailSend(_) | HiveCall::MailReply(_) | HiveCall::Ask(_) => {
            let Sent { copies, .. } = from_value(answer)?;
            copies.iter().map(|copy| format!("mail {} to {}: {}\n", copy.id, copy.to, copy.outlook)).collect()
        }
        HiveCall::MailList(_) | HiveCall::MailRead(_) => mail_table(&from_value::<MailBatch>(answer)?.mail),
        HiveCall::MailPage(_) => mail_page(&from_value(answer)?),
        HiveCall::TaskList(_) => task_table(&from_value::<Tasks>(answer)?.tasks),
        HiveCall::TaskShow(_) | HiveCall::TaskClaim(_) => task(&from_value(answer)?),
        HiveCall::TaskAdd(_) | HiveCall::TaskChange(_) => task_line(&from_value(answer)?),
        HiveCall::Board(_) => {
            paragraphs_or(from_value::<Board>(answer)?.board.iter().map(board_entry), "The board is empty.")
        }
        HiveCall::BoardSet(request::hive::BoardSet { entry, text }) => {
            format!("{entry} is {} the board", if text.is_some() { "on" } else { "off" })
        }
        HiveCall::MemoryAdd(_) => format!("memory {} is kept", answer["id"]),
        HiveCall::MemoryForget(request::hive::MemoryForget { id }) => format!("memory {id} is forgotten"),
        HiveCall::MemoryList(_) | HiveCall::MemorySearch(_) => {
            paragraphs_or(from_value::<Memories>(answer)?.memory.iter().map(memory), "Nothing is found.")
        }
    })
}

/// Joins paragraphs with blank lines, or returns `if_empty` if there are none.
fn paragraphs_or(paragraphs: impl Iterator<Item = String>, if_empty: &str) -> String {
    paragraphs.reduce(|all, next| all + "\n\n" + &next).unwrap_or(if_empty.to_owned())
}

fn describe_member(MemberInfo { name, pane, worktree, membership, .. }: &MemberInfo, news: &str) -> String {
    let mut text = format!("{name} {news}");
    text.extend(membership.role.iter().map(|role| format!(" as {role}")));
    text.extend(pane.iter().map(|pane| format!(", in pane {pane}")));
    text.extend(worktree.iter().map(|worktree| format!(", and works in {worktree}")));
    text
}

/// Returns the table of members.
pub fn roster(members: &[MemberInfo]) -> String {
    let row = |MemberInfo { name, harness, state, room, membership, .. }| {
        let role = membership.role.unwrap_or_default();
        let free = room.map_or(String::new(), |percent| format!("{percent}%"));
        let task =
            membership.task.map_or(String::new(), |task| format!("{} {}", task.id, excerpt(&task.text, 50)));
        [name, role, harness.unwrap_or_default(), state.to_string(), free, membership.mail.to_string(), task]
    };
    let if_empty = "Nobody has joined. `muxhive join TARGET` or `muxhive spawn NAME` adds a member.";
    let heading = ["NAME", "ROLE", "HARNESS", "STATE", "FREE CONTEXT", "UNREAD", "TASK"];
    table_or(if_empty, heading, members.iter().cloned().map(row))
}

/// Returns the roster's line about another machine that mail reaches.
fn describe_host(MailHost { name, connected, waiting }: &MailHost) -> String {
    let link = if *connected { "connected" } else { "not connected, so mail waits" };
    let waiting = if *waiting > 0 { format!("; {waiting} in the outbox") } else { String::new() };
    format!("Mail reaches NAME@{name} and operator@{name} ({link}{waiting}).")
}

fn describe_restored(Restored { restored, failed }: &Restored, dry_run: bool) -> String {
    let back = restored.iter().map(|AgentNote { name, pane, note }| match pane {
        Some(pane) if !dry_run => format!("{name} is back in {pane}, {note}\n"),
        _ => format!("{name} would come back {note}\n"),
    });
    let failed = failed.iter().map(|agent| format!("{} is not back: {}\n", agent.name, agent.note));
    let all: String = back.chain(failed).collect();
    if all.is_empty() { "Nobody is left to restore.".to_owned() } else { all }
}

/// Returns a page of mail, after the hive's instructions if they came with it.
pub fn mail_page(MailPage { text, instructions }: &MailPage) -> String {
    instructions.as_ref().map_or(text.clone(), |instructions| format!("{instructions}\n\n{text}"))
}

fn mail_table(mail: &[Mail]) -> String {
    let row = |mail: &Mail| {
        let Mail { id, from, to, act, body, .. } = mail;
        [id.to_string(), from.clone(), to.clone(), act.to_string(), excerpt(body, 60), mail_state(mail)]
    };
    table_or("No mail.", ["ID", "FROM", "TO", "ACT", "TEXT", "STATE"], mail.iter().map(row))
}

fn task_line(task: &Task) -> String {
    let whose = task.assignee.as_ref().map_or(String::new(), |name| format!(", {name}'s"));
    format!("task {} is {}{whose}", task.id, task_state(task))
}

/// Returns a task in full, as `task show` prints it.
pub fn task(task: &Task) -> String {
    let after = if task.after.is_empty() {
        String::new()
    } else {
        format!(", after {}", format_task_ids(&task.after))
    };
    let text = task.detail.as_ref().map_or(task.title.clone(), |detail| format!("{}\n{detail}", task.title));
    let note = task.note.as_ref().zip(task.note_by.as_ref());
    let note =
        note.map_or(String::new(), |(note, by)| format!("\nA note from {}:\n{}", author(by), quoted(note)));
    format!("{}. From {}{after}:\n{}{note}", task_line(task), author(&task.creator), quoted(&text))
}

fn task_table(tasks: &[Task]) -> String {
    let row = |task: &Task| {
        let Task { id, assignee, creator, title, note, .. } = task.clone();
        let note = excerpt(&note.unwrap_or_default(), 50);
        [id.to_string(), task_state(task), assignee.unwrap_or_default(), creator, excerpt(&title, 60), note]
    };
    table_or("No tasks.", ["ID", "STATUS", "ASSIGNEE", "FROM", "TITLE", "NOTE"], tasks.iter().map(row))
}

pub fn board_entry(entry: &BoardEntry) -> String {
    format!("{}, from {}:\n{}", entry.key, author(&entry.by), quoted(&entry.text))
}

pub fn memory(memory: &Memory) -> String {
    format!("Memory {} of {}:\n{}", memory.id, author(&memory.owner), quoted(&memory.text))
}
