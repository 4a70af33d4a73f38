//! Sends, reads and bounces mail.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use muxhive_core::hive::address::without_host;
use muxhive_core::hive::page::Size;
use muxhive_core::hive::text::{author, excerpt, heading, quoted};
use muxhive_core::hive::{MAX_QUESTIONS, MAX_UNREAD, address, check_length, page};
use muxhive_protocol::{
    Act, MUXHIVE, Mail, MailBatch, MailPage, Millis, OPERATOR, error, fail, require, split_host,
};

use super::Transaction;
use crate::hive::queries::arrivals;
use crate::hive::queries::mail::{self, NewMail};

/// How many bytes of mail one read returns as JSON. A single mail is returned whole, however long it is.
const MAX_READ_BYTES: usize = 12_000;

/// How many mails one read returns.
const MAX_READ_MAILS: u32 = 50;

/// How many mails the notice of a bounce quotes.
pub(super) const MAX_QUOTED: usize = 20;

/// The error for a mail that would make an exchange between agents too long. Its field is the hop limit.
#[derive(Debug, thiserror::Error)]
#[error(
    "this exchange has reached its limit of {0} hops, so nothing was sent; stop here, or mail the operator"
)]
pub struct TooManyHops(pub u32);

impl Transaction<'_> {
    /// Sends mail to a name, a role, everyone or `NAME@HOST`, and returns each recipient's copy.
    pub fn send(&mut self, to: &str, act: Act, body: &str) -> Result<Vec<Mail>> {
        if split_host(to).is_some() {
            return Ok(vec![self.send_one(NewMail { to, act, body, ..NewMail::default() })?]);
        }
        let unknown = || error!(NotFound, "no member is named {to:?}; `muxhive roster` lists them");
        let names = address::recipients(to, &self.by, &self.peers).ok_or_else(unknown)??;
        names.iter().map(|to| self.send_one(NewMail { to, act, body, ..NewMail::default() })).collect()
    }

    /// Sends the operator a question, which stays open until it is answered.
    pub fn ask(&mut self, body: &str) -> Result<Mail> {
        let has_room = mail::questions(self.db, &self.by)?.len() < MAX_QUESTIONS as usize;
        let advice = "end your turn, and an answer wakes you";
        require!(has_room, Limit, "{MAX_QUESTIONS} of your questions are open already; {advice}");
        self.send_one(NewMail { to: OPERATOR, act: Act::Query, body, asks: true, ..NewMail::default() })
    }

    /// Replies to the mail `id`. A reply to the caller's own mail goes to that mail's recipient.
    pub fn reply(&mut self, id: i64, act: Act, body: &str) -> Result<Mail> {
        let original = mail::get(self.db, id)?;
        let to = &match arrivals::origin(self.db, id)? {
            // The person has written from a guest, and reads the answer there.
            Some((guest, _)) if original.from == OPERATOR && self.by != OPERATOR => {
                format!("{OPERATOR}@{guest}")
            }
            _ if original.from == self.by => original.to.clone(),
            _ => original.from.clone(),
        };
        let advice = "`muxhive mail send` writes to an agent";
        require!(
            without_host(to) != MUXHIVE,
            Invalid,
            "mail {id} is muxhive's own notice, and takes no reply; {advice}"
        );
        if to != OPERATOR && split_host(to).is_none() && self.peer(to).is_none() {
            fail!(NotFound, "{to} has left the hive, so nothing was sent");
        }
        // This is only a check: it fails if the recipient has exited and is not expected back.
        address::recipients(to, &self.by, &self.peers).transpose()?;
        if original.to == self.by {
            mail::close_question(self.db, id)?;
            // A reply counts as reading, unless the mail is too long to have been seen at once.
            let has_read_short_pages = mail::pages_read(self.db, id, true)? > 0;
            if self.by == OPERATOR || Size::NORMAL.fits(&render(&original)) && !has_read_short_pages {
                self.mark_read(std::slice::from_ref(&original))?;
            }
        }
        self.send_one(NewMail { to, act, body, reply_to: Some(&original), ..NewMail::default() })
    }

    /// Sends one mail from the caller, within the limits on size, unread mail and hops. It sets `from` and `hops`.
    fn send_one(&mut self, new_mail: NewMail) -> Result<Mail> {
        let NewMail { to, body, reply_to, asks, .. } = new_mail;
        // "mail" is what the error calls the text.
        check_length("mail", body)?;
        let from = self.by.clone();
        if let Some((name, host)) = split_host(to) {
            self.check_outbox(name, host)?;
        } else {
            require!(
                asks || !mail::has_unread_from(self.db, to, None, MAX_UNREAD)?,
                Limit,
                "{to} has {MAX_UNREAD} unread mails, which is the limit, so nothing was sent; wait until it has read them"
            );
            if from == OPERATOR && reply_to.is_none() {
                self.close_questions(to, self.now)?;
            }
        }
        // A reply continues the hop count of the mail that it answers, and other mail that of the last mail read.
        let hops_before = reply_to.filter(|mail| mail.to == from).map_or(self.hops, |mail| mail.hops);
        let hops = if from == OPERATOR { 0 } else { hops_before + 1 };
        // Mail to the operator is exempt, so that agents can always report that they are stuck.
        ensure!(hops <= self.rules.hops || without_host(to) == OPERATOR, TooManyHops(self.rules.hops));
        self.insert(NewMail { from: &from, hops, ..new_mail })
    }

    /// Sends a notice (a mail that muxhive words itself) about a task or a bounce. No limit applies to it, and it counts no hop.
    pub(super) fn notify(&mut self, from: &str, to: &str, act: Act, body: &str) -> Result<()> {
        self.insert(NewMail { from, to, act, body, ..NewMail::default() }).map(drop)
    }

    /// Sends `to` a notice that the member `name` cannot be reached, with `detail` on the affected mail or tasks.
    pub(super) fn notify_unreachable(&mut self, to: &str, name: &str, why: &str, detail: &str) -> Result<()> {
        self.notify(MUXHIVE, to, Act::Refuse, &format!("{name} cannot be reached: {why}.\n{detail}"))
    }

    /// Stores and logs a mail, without any check. One for another machine is put in the outbox.
    pub(super) fn insert(&mut self, new_mail: NewMail) -> Result<Mail> {
        let mail = mail::insert(self.db, new_mail, self.now)?;
        self.log(&mail.to, "mail", format!("{} {}: {}", mail.id, mail.act, excerpt(&mail.body)));
        if mail.asks {
            self.outcome.touched.insert(mail.from.clone());
        }
        if let Some((_, host)) = split_host(&mail.to) {
            self.put_in_outbox(&mail, host)?;
        }
        if mail.to == OPERATOR {
            self.outcome.for_operator.push(mail.clone());
        }
        Ok(mail)
    }

    /// Returns the mail `id`, or with no id the caller's unread mail.
    fn by_id_or_unread(&self, id: Option<i64>) -> Result<Vec<Mail>> {
        match id {
            Some(id) => Ok(vec![mail::get(self.db, id)?]),
            None => mail::unread(self.db, &self.by, MAX_READ_MAILS),
        }
    }

    /// Returns the mail `id`, or the caller's unread mail, and marks it as read if it is the caller's own.
    pub fn read(&mut self, id: Option<i64>) -> Result<MailBatch> {
        let mut mail = self.by_id_or_unread(id)?;
        let mut bytes = 0;
        let fitting = mail.iter().take_while(|mail| {
            bytes += mail.body.len();
            bytes <= MAX_READ_BYTES
        });
        mail.truncate(fitting.count().max(1));
        if mail.iter().all(|mail| mail.to == self.by) {
            self.mark_read(&mail)?;
            mail.iter_mut().for_each(|mail| (mail.read, mail.bounced) = (true, None));
        }
        Ok(MailBatch { mail, more: mail::count_unread(self.db, &self.by)?, instructions: None })
    }

    /// Returns as many mails as fit on one page, or one page of a longer mail. `short` asks for smaller pages.
    ///
    /// The caller's own mail is marked as read once all its pages have been returned, in order.
    pub fn read_page(&mut self, id: Option<i64>, number: Option<u32>, short: bool) -> Result<MailPage> {
        let mails = self.by_id_or_unread(id)?;
        let Some(first) = mails.first() else {
            return Ok(MailPage { text: "No unread mail.".into(), instructions: None });
        };
        let size = Size::new(short);
        let pages = page::split(&render(first), size);
        let count = pages.len() as u32;
        let read_before = mail::pages_read(self.db, first.id, short)?;
        let number = number.unwrap_or(if id.is_some() { 1 } else { read_before + 1 });
        let mut text = page::nth(&pages, number)?.to_owned();
        let mut included = 1;
        for next in mails.iter().skip(1).take_while(|_| count == 1) {
            let longer = format!("{text}\n\n{}", render(next));
            if !size.fits(&longer) {
                break;
            }
            text = longer;
            included += 1;
        }
        let pages_read = if number == read_before + 1 { number } else { read_before };
        let is_own_unread = first.to == self.by && !first.read;
        if is_own_unread && pages_read == count {
            self.mark_read(&mails[..included])?;
        } else if is_own_unread {
            mail::set_pages_read(self.db, first.id, pages_read, short)?;
        }
        let unread = mail::count_unread(self.db, &self.by)?;
        let read_again = "run `muxhive mail read` again.";
        let page_hint = |next| format!("run `muxhive mail read {} --page {next}`.", first.id);
        let advice = if is_own_unread && pages_read < count {
            let next = if id.is_none() { read_again.into() } else { page_hint(pages_read + 1) };
            format!("It stays unread until you have had every page: {next}")
        } else if number < count {
            format!("For the next, {}", page_hint(number + 1))
        } else if unread > 0 {
            format!("{unread} more unread: {read_again}")
        } else {
            String::new()
        };
        let position = if count > 1 { format!("Page {number} of {count}. ") } else { String::new() };
        let text = format!("{text}\n\n{position}{advice}").trim_end().to_owned();
        Ok(MailPage { text, instructions: None })
    }

    /// Marks mails as read. They must all have the same recipient.
    pub fn mark_read(&mut self, mails: &[Mail]) -> Result<()> {
        let unread: Vec<&Mail> = mails.iter().filter(|mail| !mail.read).collect();
        let Some(newest) = unread.last() else { return Ok(()) };
        unread.iter().try_for_each(|mail| mail::mark_read(self.db, mail.id, self.now))?;
        // Mail from the operator resets the reader's count of hops.
        let is_reset = unread.iter().any(|mail| mail.from == OPERATOR);
        let hops = if is_reset { 0 } else { unread.iter().map(|mail| mail.hops).max().unwrap_or(0) };
        self.outcome.read = Some((newest.to.clone(), newest.id, hops));
        let ids: Vec<String> = unread.iter().map(|mail| mail.id.to_string()).collect();
        self.log(&newest.to, "read", format!("mail {}", ids.join(", ")));
        Ok(())
    }

    /// Closes the questions that a name asked before the time `before`. They stay in the operator's inbox, to be replied to.
    pub fn close_questions(&mut self, name: &str, before: Millis) -> Result<()> {
        for question in mail::questions(self.db, name)?.iter().filter(|question| question.at < before) {
            mail::close_question(self.db, question.id)?;
        }
        self.outcome.touched.insert(name.to_owned());
        Ok(())
    }

    /// Bounces a member's pending mail, or `only` one mail, and sends each sender one notice.
    ///
    /// An orchestrator, or else the operator, gets a notice of all bounced mail, with the lines in `freed` about freed tasks.
    pub fn bounce(&mut self, name: &str, only: Option<i64>, why: &str, freed: &[String]) -> Result<()> {
        let mut bounced = mail::pending(self.db, name)?;
        bounced.retain(|mail| only.is_none_or(|only| only == mail.id));
        self.outcome.touched.insert(name.to_owned());
        for mail in &bounced {
            mail::mark_bounced(self.db, mail.id, why)?;
            self.log(name, "bounce", format!("mail {}: {why}", mail.id));
        }
        // A bounced notice goes to the operator, or two stalled orchestrators would pass it back and forth.
        let only_notices = freed.is_empty() && bounced.iter().all(|mail| without_host(&mail.from) == MUXHIVE);
        let overseer = if only_notices { OPERATOR } else { address::overseer(name, &self.peers) }.to_owned();
        let senders = bounced.iter().map(|mail| &mail.from);
        let senders = senders.filter(|from| *from != name && self.is_live(from));
        for reader in senders.chain([&overseer]).cloned().collect::<BTreeSet<_>>() {
            let mut relevant = bounced.iter().filter(|mail| reader == overseer || mail.from == reader);
            let mut lines: Vec<String> = relevant.by_ref().take(MAX_QUOTED).map(describe_unread).collect();
            let unquoted = relevant.count();
            lines.extend((unquoted > 0).then(|| format!("So are {unquoted} more.")));
            lines.extend(freed.iter().filter(|_| reader == overseer).cloned());
            if !lines.is_empty() {
                self.notify_unreachable(&reader, name, why, &lines.join("\n"))?;
            }
        }
        self.notify_far_senders(name, why, &bounced)
    }
}

/// Returns a mail as its reader sees it: the heading, and the quoted body.
fn render(mail: &Mail) -> String {
    format!("{}\n{}", heading(mail), quoted(&mail.body))
}

/// Returns a mail's line in the notice of a bounce.
fn describe_unread(mail: &Mail) -> String {
    format!("Mail {} from {} is unread: {:?}", mail.id, author(&mail.from), excerpt(&mail.body))
}
