//! The handlers of `mail` and `ask`.

use anyhow::{Context, Result};
use muxhive_core::hive::check_length;
use muxhive_protocol::request::hive as request;
use muxhive_protocol::{Act, Mail, MailBatch, MailCopy, MailPage, OPERATOR, Sent, error, fail, split_host};
use muxhive_state::FloorState;

use crate::hive::caller::HiveCaller;
use crate::hive::queries::{MAX_LIST_LEN, mail};
use crate::hive::transaction::hosts::Hosts;
use crate::hive::transaction::mail::TooManyHops;
use crate::hive::watchdog::why_untypable;

/// Sends mail to a member, a role, or everyone.
pub async fn send(by: &HiveCaller<'_>, request: request::MailSend) -> Result<Sent> {
    // "mail" is what the error calls a body that is blank or too long.
    check_length("mail", &request.body)?;
    let to = by.resolve_recipient(request.to).await?;
    report_sent(by, by.transact(move |tx| tx.send(&to, request.act, &request.body)).await)
}

/// Replies to a mail.
pub async fn reply(by: &HiveCaller<'_>, request: request::MailReply) -> Result<Sent> {
    let act = request.act.unwrap_or(Act::Inform);
    let id = by.resolve_mail(request.id).await?;
    report_sent(by, by.transact(move |tx| Ok(vec![tx.reply(id, act, &request.body)?])).await)
}

/// Asks the person a question, on behalf of an agent.
pub async fn ask(by: &HiveCaller<'_>, request: request::Ask) -> Result<Sent> {
    if by.caller.is_operator() {
        fail!(Invalid, "`ask` is how an agent asks you; from a script, use `muxhive notify`");
    }
    report_sent(by, by.transact(move |tx| Ok(vec![tx.ask(&request.text)?])).await)
}

/// Builds the reply that says how each copy will be delivered. A refusal by the hop limit also notifies the person.
fn report_sent(by: &HiveCaller, sent: Result<Vec<Mail>>) -> Result<Sent> {
    let engine = &by.caller.engine;
    let mails = sent.map_err(|error| {
        let Some(TooManyHops(limit)) = error.downcast_ref() else { return error };
        let cause = format!("its mail is refused, as an exchange has reached {limit} hops");
        let text = format!("{cause}; mail from you lets it go on");
        engine.command(|change| change.notify_once(Some(by.caller.name().to_owned()), text));
        error!(Limit, "{error:#}").into()
    })?;
    let hosts = by.hive.hosts();
    let copies = engine.query(|state, _| {
        let copy =
            |it: &Mail| MailCopy { id: it.id, to: it.to.clone(), outlook: delivery_note(state, &hosts, it) };
        mails.iter().map(copy).collect()
    });
    Ok(Sent { mail: mails.into_iter().next().context("it has no recipient")?, copies })
}

/// Says how a mail's recipient will learn of it: by its typed text, or by a nudge to run `muxhive mail read`.
fn delivery_note(state: &FloorState, hosts: &Hosts, mail: &Mail) -> String {
    match split_host(&mail.to) {
        Some((_, host)) if hosts.is_connected(host) => {
            return format!("it is on its way to {host}; you get mail if it bounces");
        }
        Some((_, host)) => return format!("it waits until {host} is connected"),
        None => {}
    }
    let Some(entry) = state.running_named(&mail.to) else {
        return match (mail.to == OPERATOR, mail.asks) {
            (true, true) => "the floor shows that you need the person; their answer comes as mail",
            (true, false) => "the person is told",
            (false, _) => "it has just ended, so the mail bounces unless it comes back",
        }
        .to_owned();
    };
    if let Some(why) = why_untypable(entry, mail).filter(|_| !entry.fetches_mail()) {
        return format!("it bounces: {why}");
    }
    let what = if entry.fetches_mail() { "a nudge" } else { "its text" };
    match (entry.agent.queue.hold(), entry.agent.queue.open_count()) {
        (Some(hold), _) => format!("{what} waits: {}", hold.reason()),
        (None, 0) if entry.fetches_mail() => "it has been nudged already".to_owned(),
        (None, _) => format!("{what} is on its way"),
    }
}

/// Lists an inbox, an outbox or a thread, and marks nothing as read.
pub async fn list(by: &HiveCaller<'_>, request: request::MailList) -> Result<MailBatch> {
    let owner = by.resolve_owner(request.target).await?;
    let limit = request.limit.min(MAX_LIST_LEN);
    let mail = by.store().read(move |db| match (request.thread, owner, request.sent) {
        (Some(id), ..) => mail::thread(db, mail::get(db, id).map_or(id, |mail| mail.thread), limit),
        (None, owner, true) => mail::outbox(db, owner.as_deref().unwrap_or(OPERATOR), limit),
        (None, Some(name), false) => mail::inbox(db, &name, limit),
        (None, None, false) => mail::latest(db, limit),
    });
    Ok(MailBatch { mail: mail.await?, ..MailBatch::default() })
}

/// Returns one mail, or the caller's unread mail, and marks the caller's own as read.
pub async fn read(by: &HiveCaller<'_>, request: request::MailRead) -> Result<MailBatch> {
    let id = resolve_optional(by, request.id).await?;
    let read = by.transact(move |tx| tx.read(id)).await?;
    Ok(MailBatch { instructions: by.instructions_without_hooks(by.caller.agent()), ..read })
}

/// Returns one page of mail as text, short enough for an agent CLI to pass it on uncut.
pub async fn read_page(by: &HiveCaller<'_>, request: request::MailPage) -> Result<MailPage> {
    let id = resolve_optional(by, request.id).await?;
    let page = by.transact(move |tx| tx.read_page(id, request.page, request.short)).await?;
    Ok(MailPage { instructions: by.instructions_without_hooks(by.caller.agent()), ..page })
}

async fn resolve_optional(by: &HiveCaller<'_>, id: Option<i64>) -> Result<Option<i64>> {
    match id {
        Some(id) => by.resolve_mail(id).await.map(Some),
        None => Ok(None),
    }
}
