//! Mail for other machines: it waits in the outbox, leaves in parcels, and bounces if it is refused or waits too long.

use std::collections::BTreeMap;

use anyhow::Result;
use muxhive_core::hive::address::{self, without_host};
use muxhive_core::hive::text::excerpt;
use muxhive_protocol::{
    Act, FarMail, MAX_MAIL, MAX_PARCEL, MUXHIVE, Mail, MailRefusal, Millis, OPERATOR, require,
};

use super::mail::MAX_QUOTED;
use super::{DAY_MS, Transaction};
use crate::hive::queries::departures::{self, Departure};
use crate::hive::queries::mail::{self, NewMail};
use crate::hive::queries::{arrivals, copies, hosts};

/// How many mails may wait for one host.
pub const MAX_WAITING: u32 = 1000;

/// How many days a mail waits for its host.
const MAX_WAIT_DAYS: Millis = 7;

/// How long mail waits for a host that has been removed. The person may be about to add it again.
pub const REMOVED_WAIT_MS: Millis = 5 * 60_000;

/// The end of a notice that was too long for a mail to another machine.
const CUT_MARK: &str = "… (cut)";

/// A mail that leaves the outbox without a receipt that accepts it.
struct Bounce {
    mail: Mail,
    why: String,
    /// Whether the other machine may have the mail all the same.
    is_in_doubt: bool,
}

impl Transaction<'_> {
    /// Checks that a mail can be sent to `name` on `host`.
    pub(super) fn check_outbox(&self, name: &str, host: &str) -> Result<()> {
        self.hosts.check_address(self.db, name, host)?;
        require!(
            departures::count_waiting(self.db, host)? < MAX_WAITING,
            Limit,
            "{MAX_WAITING} mails wait for {host}, which is the limit, so nothing was sent; wait until it has taken them"
        );
        Ok(())
    }

    /// Puts a stored mail in the outbox for a host, and returns its key.
    pub(super) fn put_in_outbox(&mut self, mail: &Mail, host: &str) -> Result<String> {
        self.outcome.has_news_for_hosts = true;
        departures::insert(self.db, mail, host, self.now + MAX_WAIT_DAYS * DAY_MS)
    }

    /// Puts copies of the operator's new mail in the outbox for a guest, since that is where the person may be.
    pub(super) fn copy_for_guest(&mut self, guest: &str) -> Result<()> {
        let room = MAX_PARCEL.saturating_sub(departures::count_waiting(self.db, guest)? as usize);
        for id in hosts::uncopied(self.db, guest, room)? {
            let key = self.put_in_outbox(&mail::get(self.db, id)?, guest)?;
            copies::insert(self.db, &key, id, guest)?;
            hosts::mark_copied(self.db, guest, id)?;
        }
        Ok(())
    }

    /// Returns the next mails for a host that has this store, and records that they may reach it.
    ///
    /// A mail that may have reached an earlier store of that host bounces, since this one could not tell it for a repeat.
    pub(super) fn offer(&mut self, host: &str, store: &str) -> Result<Vec<FarMail>> {
        let waiting = loop {
            let (doubtful, waiting): (Vec<_>, Vec<_>) = departures::waiting(self.db, host, MAX_PARCEL)?
                .into_iter()
                .partition(|it| it.offered_to.as_ref().is_some_and(|earlier| earlier != store));
            if doubtful.is_empty() {
                break waiting;
            }
            self.give_up(doubtful, &format!("{host} lost its store before it confirmed the mail"))?;
        };
        let mut mails = Vec::new();
        let mut bytes = 0;
        for departure in waiting {
            let far = self.far_mail(departure)?;
            bytes += far.body.len();
            if bytes > MAX_MAIL {
                break;
            }
            departures::mark_offered(self.db, &far.key, store)?;
            mails.push(far);
        }
        Ok(mails)
    }

    fn far_mail(&self, Departure { key, host, mail, sent_as, .. }: Departure) -> Result<FarMail> {
        let Mail { id, to, act, mut body, hops, asks, .. } = mail;
        if body.len() > MAX_MAIL {
            body.truncate(body.floor_char_boundary(MAX_MAIL - CUT_MARK.len()));
            body += CUT_MARK;
        }
        let reply_to = mail.reply_to.map(|original| self.key_on(&host, original)).transpose()?.flatten();
        Ok(FarMail {
            key,
            from: sent_as,
            is_copy: to == OPERATOR,
            to: without_host(&to).to_owned(),
            act,
            body,
            reply_to,
            hops,
            question: asks.then_some(id),
        })
    }

    /// Returns the key by which a host knows a mail, if it does.
    fn key_on(&self, host: &str, mail: i64) -> Result<Option<String>> {
        match arrivals::origin(self.db, mail)? {
            Some((origin, key)) => Ok((origin == host).then_some(key)),
            None => departures::key_of(self.db, mail, host),
        }
    }

    /// Takes the mails with these keys out of the outbox, and bounces those that their receipts refuse.
    pub(super) fn settle(&mut self, keys: &[String], receipts: &[Option<MailRefusal>]) -> Result<()> {
        let mut bounces = Vec::new();
        for (key, receipt) in keys.iter().zip(receipts) {
            let Some(Departure { mail, host, .. }) = departures::get(self.db, key)? else { continue };
            if self.take_from_outbox(key, &mail)?
                && let Some(refusal) = receipt
            {
                bounces.push(Bounce { mail, why: explain(*refusal, &host), is_in_doubt: false });
            }
        }
        self.return_to_senders(bounces)
    }

    /// Takes a mail out of the outbox. Returns whether it was there and is no copy, so that its sender awaits its fate.
    fn take_from_outbox(&mut self, key: &str, mail: &Mail) -> Result<bool> {
        let is_awaited = departures::settle(self.db, key)? && mail.to != OPERATOR;
        if is_awaited {
            // From now on its secrets are masked, and it is pruned, like mail that has been read.
            mail::mark_read(self.db, mail.id, self.now)?;
        }
        Ok(is_awaited)
    }

    /// Bounces the mail that has waited too long for its host, and deletes old records of other machines.
    pub fn expire_far_mail(&mut self) -> Result<()> {
        self.forget_old_guests()?;
        let known = self.hosts.names(self.db)?;
        for host in departures::awaited_hosts(self.db)? {
            let why = if known.contains(&host) {
                format!("{host} has not been connected for too long")
            } else {
                departures::shorten_deadlines(self.db, &host, self.now + REMOVED_WAIT_MS)?;
                format!("{host} is no longer a host")
            };
            self.give_up(departures::overdue(self.db, &host, self.now)?, &why)?;
        }
        arrivals::prune(self.db)
    }

    /// Bounces mails for which no receipt will come.
    fn give_up(&mut self, departures: Vec<Departure>, why: &str) -> Result<()> {
        let mut bounces = Vec::new();
        for Departure { key, mail, offered_to, .. } in departures {
            if self.take_from_outbox(&key, &mail)? {
                bounces.push(Bounce { mail, why: why.to_owned(), is_in_doubt: offered_to.is_some() });
            }
        }
        self.return_to_senders(bounces)
    }

    /// Marks mails as bounced, and sends each sender one notice for each recipient and reason.
    fn return_to_senders(&mut self, bounces: Vec<Bounce>) -> Result<()> {
        let mut notices: BTreeMap<(String, String, String), Vec<Bounce>> = BTreeMap::new();
        for bounce in bounces {
            let Bounce { mail, why, is_in_doubt } = &bounce;
            let doubt = if *is_in_doubt { "; it may have arrived" } else { "" };
            mail::mark_bounced(self.db, mail.id, &format!("{why}{doubt}"))?;
            self.log(&mail.to, "bounce", format!("mail {}: {why}{doubt}", mail.id));
            if mail.from != MUXHIVE {
                let overseer = address::overseer(&mail.from, &self.peers);
                let reader = if self.is_reachable(&mail.from) { &mail.from } else { overseer };
                notices.entry((reader.to_owned(), mail.to.clone(), why.clone())).or_default().push(bounce);
            }
        }
        for ((reader, recipient, why), bounces) in notices {
            let mut lines = vec![format!("{recipient} cannot be reached: {why}.")];
            lines.extend(bounces.iter().take(MAX_QUOTED).map(describe));
            let unquoted = bounces.len().saturating_sub(MAX_QUOTED);
            lines
                .extend((unquoted > 0).then(|| format!("`muxhive mail list --sent` shows {unquoted} more.")));
            let first = bounces.first().map(|bounce| &bounce.mail);
            self.insert(NewMail {
                from: MUXHIVE,
                to: &reader,
                act: Act::Refuse,
                body: &lines.join("\n"),
                reply_to: first,
                // Reading the notice must not restart the count, or a loop would outlive the other host's limit.
                hops: first.map_or(0, |mail| mail.hops),
                asks: false,
            })?;
        }
        Ok(())
    }
}

/// Says why a host has refused a mail, as the rest of "NAME cannot be reached: …".
fn explain(refusal: MailRefusal, host: &str) -> String {
    match refusal {
        MailRefusal::NoMember => format!("no member on {host} has that name"),
        MailRefusal::Gone => "it is gone".to_owned(),
        MailRefusal::InboxFull => "it has too much unread mail from this host".to_owned(),
        MailRefusal::TooManyHops => {
            format!("this exchange has reached the limit of hops on {host}; stop here, or mail the operator")
        }
        MailRefusal::Invalid => format!("{host} cannot take the mail; its muxhive may be of another version"),
    }
}

/// Returns a mail's line in the notice of a bounce.
fn describe(Bounce { mail, is_in_doubt, .. }: &Bounce) -> String {
    let fate = if *is_in_doubt { "may have arrived, and is not sent again" } else { "was not delivered" };
    format!("Mail {} {fate}: {:?}", mail.id, excerpt(&mail.body))
}
