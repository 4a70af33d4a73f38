//! Mail from other machines: each is put in an inbox or refused, once, under a name that shows where it is from.

use anyhow::Result;
use muxhive_core::hive::address::{Presence, without_host};
use muxhive_core::hive::text::excerpt;
use muxhive_core::hive::{MAX_UNREAD, check_length};
use muxhive_protocol::{Act, FarMail, MUXHIVE, Mail, MailPeer, MailRefusal, Millis, OPERATOR, split_host};

use super::Transaction;
use super::hosts::is_sender_name;
use super::mail::MAX_QUOTED;
use super::outbox::MAX_WAITING;
use crate::hive::queries::mail::{self, NewMail};
use crate::hive::queries::{arrivals, copies, departures};

impl Transaction<'_> {
    /// Takes in a mail from another machine, and returns why it is refused, if it is. A repeat only gets that answer again.
    pub(super) fn receive(&mut self, peer: &MailPeer, far: &FarMail) -> Result<Option<MailRefusal>> {
        if let Some(receipt) = arrivals::receipt(self.db, &far.key)? {
            return Ok(receipt);
        }
        let (to, original) = self.recipient_and_original(far)?;
        let outcome = match self.why_refused(peer, far, &to)? {
            Some(refusal) => Err(refusal),
            None => Ok(self.deliver(peer, far, &to, original.as_ref())?),
        };
        arrivals::insert(self.db, peer.name(), far, outcome)?;
        Ok(outcome.err())
    }

    /// Returns whom a mail is for, and the mail that it answers. A reply follows a member that has been renamed.
    fn recipient_and_original(&self, far: &FarMail) -> Result<(String, Option<Mail>)> {
        let Some(key) = &far.reply_to else { return Ok((far.to.clone(), None)) };
        if let Some(sent) = departures::get(self.db, key)? {
            let to = if sent.sent_as == far.to { &sent.mail.from } else { &far.to };
            return Ok((to.clone(), Some(sent.mail)));
        }
        let original = arrivals::mail_of(self.db, key)?.map(|id| mail::get(self.db, id)).transpose()?;
        Ok((far.to.clone(), original))
    }

    fn why_refused(&self, peer: &MailPeer, far: &FarMail, to: &str) -> Result<Option<MailRefusal>> {
        let presence = self.peer(to).map(|member| member.presence);
        // A notice of a bounce has the hops of the mail that it is about, and nobody can answer it.
        let counts_hops = to != OPERATOR && far.from != MUXHIVE;
        Ok(if !is_sender_name(&far.from) || check_length("mail", &far.body).is_err() {
            Some(MailRefusal::Invalid)
        } else if to != OPERATOR && presence.is_none() {
            Some(MailRefusal::NoMember)
        } else if presence == Some(Presence::Away) {
            Some(MailRefusal::Gone)
        } else if counts_hops && far.hops > self.rules.hops {
            Some(MailRefusal::TooManyHops)
        } else if mail::has_unread_from(self.db, to, Some(peer.name()), MAX_UNREAD)? {
            Some(MailRefusal::InboxFull)
        } else {
            None
        })
    }

    /// Puts a mail from another machine in an inbox, and returns its id.
    fn deliver(&mut self, peer: &MailPeer, far: &FarMail, to: &str, original: Option<&Mail>) -> Result<i64> {
        let address = format!("{}@{}", far.from, peer.name());
        // A guest has logged in here as the person. Nobody on an added host is the operator.
        let is_operator = peer.is_guest() && far.from == OPERATOR;
        match original {
            Some(question) if is_operator && question.to == OPERATOR => {
                mail::close_question(self.db, question.id)?;
                self.mark_read(std::slice::from_ref(question))?;
            }
            None if is_operator => self.close_questions(to, Millis::MAX)?,
            _ => {}
        }
        let (from, hops) =
            if is_operator { (OPERATOR, 0) } else { (&*address, far.hops.min(self.rules.hops).max(1)) };
        let new_mail =
            NewMail { from, to, act: far.act, body: &far.body, reply_to: original, hops, asks: false };
        let mail = mail::insert(self.db, new_mail, self.now)?;
        let id = mail.id;
        self.log(to, "mail", format!("{id} {} from {address}: {}", mail.act, excerpt(&mail.body)));
        if to == OPERATOR && far.is_copy {
            copies::insert(self.db, &far.key, id, peer.name())?;
        }
        // The person hears of a question from the asker's row, which needs them.
        if to == OPERATOR && far.question.is_none() {
            self.outcome.for_operator.push(mail);
        }
        Ok(id)
    }

    /// Marks the operator's mails as read that have been read on a host, which names them by these keys.
    pub(super) fn mark_copies_read(&mut self, host: &str, keys: &[String]) -> Result<()> {
        for key in keys {
            if let Some(id) = copies::remove(self.db, host, key)? {
                self.mark_read(&[mail::get(self.db, id)?])?;
            }
        }
        Ok(())
    }

    /// Tells each sender on another machine that its mail for the member `name` has bounced here.
    pub(super) fn notify_far_senders(&mut self, name: &str, why: &str, bounced: &[Mail]) -> Result<()> {
        let mut answerable: Vec<&Mail> =
            bounced.iter().filter(|it| without_host(&it.from) != MUXHIVE).collect();
        answerable.sort_by_key(|&mail| &mail.from);
        for mails in answerable.chunk_by(|one, next| one.from == next.from) {
            let first = mails[0];
            let Some((_, host)) = split_host(&first.from) else { continue };
            if departures::count_waiting(self.db, host)? >= MAX_WAITING {
                continue;
            }
            // The ids of this machine would mean other mail to the reader.
            let unread =
                mails.iter().take(MAX_QUOTED).map(|mail| format!("\nUnread: {:?}", excerpt(&mail.body)));
            let mut body = format!("{name} cannot be reached: {why}.{}", unread.collect::<String>());
            if mails.len() > MAX_QUOTED {
                body += &format!("\nSo are {} more.", mails.len() - MAX_QUOTED);
            }
            self.insert(NewMail {
                from: MUXHIVE,
                to: &first.from,
                act: Act::Refuse,
                body: &body,
                reply_to: Some(first),
                hops: first.hops,
                asks: false,
            })?;
        }
        Ok(())
    }
}
