//! The watchdog. It takes the steps that are due for members, such as a nudge about unread mail, or freeing
//! the tasks of one that has exited. Every five minutes it deletes old mail, tasks and members.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use muxhive_core::delivery::text::{check, check_line_length};
use muxhive_core::hive::text::typed_text;
use muxhive_core::hive::watchdog::Step;
use muxhive_protocol::Mail;
use muxhive_state::AgentEntry;

use super::feature::Hive;
use super::members::{cancel_message, queue_message};
use super::queries::mail::AGENT_GONE;
use super::queries::{self, RETENTION_MS, mail};
use crate::pace::{LONGEST_PAUSE_MS, Rounds};

/// The time between two prunings of old mail, tasks and members.
const PRUNE_INTERVAL: Duration = Duration::from_secs(300);

/// Returns why a mail's text cannot be typed for an agent that does not fetch its mail, if it cannot.
pub fn why_untypable(entry: &AgentEntry, mail: &Mail) -> Option<&'static str> {
    let text = typed_text(mail);
    if entry.is_shell() {
        Some("it is a shell, and nothing is ever typed into one")
    } else if check(&text).and(check_line_length(&text, &entry.agent.profile.typing)).is_err() {
        Some("it cannot fetch mail, and this one is too long to type")
    } else {
        None
    }
}

impl Hive {
    /// Starts the watchdog.
    pub fn start(self: &Arc<Self>) {
        self.engine.supervise("the hive's watchdog", self.clone(), Self::run_watchdog);
    }

    async fn run_watchdog(self: Arc<Self>) {
        let mut failing = false;
        let mut rounds = Rounds::new(&self.engine);
        let mut prune_at = Instant::now();
        loop {
            let has_step_soon = self.query(|members, state, now| {
                !members.names_with_due_step(state, now + LONGEST_PAUSE_MS).is_empty()
            });
            rounds.next(has_step_soon || failing || prune_at <= Instant::now()).await;
            let mut pruned = Ok(());
            if prune_at <= Instant::now() {
                prune_at = Instant::now() + PRUNE_INTERVAL;
                pruned = self.prune().await;
            }
            let result = self.take_due_steps().await.and(pruned);
            if !failing && let Err(error) = &result {
                tracing::error!("the hive's watchdog has failed: {error:#}");
            }
            failing = result.is_err();
        }
    }

    async fn take_due_steps(&self) -> Result<()> {
        if self.query(|members, _, _| !members.stale.is_empty()) {
            // Some members' summaries of their mail and tasks are out of date. Even an empty transaction
            // reads those from the store again.
            self.transact_own(|_| Ok(())).await?;
        }
        for name in self.query(|members, state, now| members.names_with_due_step(state, now)) {
            self.take_step(&name).await?;
        }
        Ok(())
    }

    async fn take_step(&self, name: &str) -> Result<()> {
        let Some(step) = self.query(|members, state, now| members.due_step(state, name, now)) else {
            return Ok(());
        };
        let member = name.to_owned();
        match step {
            Step::ReleaseWork => self.transact_own(move |tx| tx.release_work(&member, AGENT_GONE)).await?,
            Step::ReturnWork => self.transact_own(move |tx| tx.return_work(&member)).await?,
            Step::CloseQuestions(at) => self.transact_own(move |tx| tx.close_questions(&member, at)).await?,
            Step::TypeMail(id) => self.type_mail(name, id).await?,
            Step::MarkRead(id) => {
                self.transact_own(move |tx| tx.mark_read(&[mail::get(tx.db, id)?])).await?;
                self.edit_member(name, |member| member.watchdog.typed_mail = None);
            }
            Step::Bounce(only, why) => self.bounce(name, only, why).await?,
            Step::MarkGone | Step::MarkBack | Step::Nudge | Step::Withdraw(_) => {
                self.command(|members, change| members.take_step_in_memory(change, name));
            }
        }
        Ok(())
    }

    /// Bounces a member's pending mail, or `only` one mail, and cancels any queued message that carries mail.
    async fn bounce(&self, name: &str, only: Option<i64>, why: String) -> Result<()> {
        self.command(|members, change| {
            if let Some((_, message)) = members.all.get(name).and_then(|member| member.watchdog.typed_mail) {
                cancel_message(change, name, message, "the mail has bounced");
            }
        });
        let member = name.to_owned();
        self.transact_own(move |tx| tx.bounce(&member, only, &why, &[])).await?;
        let now = self.engine.now();
        self.edit_member(name, |member| {
            member.watchdog.typed_mail = None;
            member.watchdog.record_bounce(now);
        });
        Ok(())
    }

    /// Queues a mail's text as a message, for a member that cannot fetch mail.
    async fn type_mail(&self, name: &str, id: i64) -> Result<()> {
        let mail = self.engine.store().call(move |db| mail::get(db, id)).await?;
        let refusal = self.command(|members, change| {
            let refusal = why_untypable(change.running_named(name)?, &mail);
            if refusal.is_none() && members.due_step(change, name, change.now()) == Some(Step::TypeMail(id)) {
                // The member is saved before the message, so that a crash cannot cause the text to be typed twice.
                let message = change.new_message_id();
                members.edit(change, name, |member| member.watchdog.typed_mail = Some((id, message)));
                queue_message(change, name, message, typed_text(&mail));
            }
            refusal
        });
        match refusal {
            Some(why) => self.bounce(name, Some(id), why.to_owned()).await,
            None => Ok(()),
        }
    }

    /// Deletes old mail and tasks, and the members that have long been gone and have no worktree or unread mail.
    /// It also bounces the mail that has waited too long for another machine.
    async fn prune(&self) -> Result<()> {
        let (keep, now) = self.query(|members, _, now| (members.rules.keep.get(), now));
        self.transact_own(|tx| tx.expire_far_mail()).await?;
        // Each call deletes one batch, and returns whether there may be more.
        while self.engine.store().call(move |db| queries::prune(db, keep, now)).await? {}
        self.command(|members, change| {
            let long_gone = members.all.iter().filter(|(name, member)| {
                let has_nothing = member.worktree.is_none() && members.status(name).work.unread == 0;
                has_nothing && member.watchdog.gone_since.is_some_and(|since| now > since + RETENTION_MS)
            });
            for name in long_gone.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
                // Putting `None` deletes the member.
                members.put(change, &name, None);
            }
        });
        Ok(())
    }
}
