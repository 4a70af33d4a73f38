//! The hive's handle, which holds the members and runs each change as a transaction.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use muxhive_core::hive::text::excerpt;
use muxhive_core::hive::{Member, Rules};
use muxhive_engine::Engine;
use muxhive_os::lock;
use muxhive_protocol::{MUXHIVE, Mail, MailPeer, Millis, OPERATOR, State, split_host};
use muxhive_state::{Cause, Change, Event, FloorState};
use muxhive_store::Connection;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{MutexGuard, watch};

use super::members::Members;
use super::queries;
use super::transaction::hosts::Hosts;
use super::transaction::{Outcome, Transaction};

/// A function that runs as one transaction on the store's thread.
pub(super) trait Work<T>: FnOnce(&mut Transaction) -> Result<T> + Send + 'static {}

impl<T, F: FnOnce(&mut Transaction) -> Result<T> + Send + 'static> Work<T> for F {}

/// A transaction's result, which is stored so that a repeated request gets it again.
pub(super) trait Answer: Serialize + DeserializeOwned + Send + 'static {}

impl<T: Serialize + DeserializeOwned + Send + 'static> Answer for T {}

/// The hive, which keeps its members in memory and everything else in the store.
pub struct Hive {
    pub(super) engine: Arc<Engine>,
    /// The members. They are locked only inside a command or a query of the engine, or with no other lock held.
    members: Mutex<Members>,
    /// The lock around each transaction, so that `members` gets the changes in the same order as the store.
    transactions: tokio::sync::Mutex<()>,
    /// The machine at the other end of each link that carries mail.
    connected: Mutex<Vec<MailPeer>>,
    /// The signal to those links that there may be something to send.
    news_for_hosts: watch::Sender<()>,
}

impl Hive {
    /// Reads the members and their work from the store, and renames each one whenever its agent is renamed.
    pub async fn load(engine: &Arc<Engine>) -> Result<Arc<Self>> {
        let store = engine.store().clone();
        let mut names: BTreeSet<String> =
            engine.query(|state, _| state.on_floor().map(|entry| entry.identity.name.clone()).collect());
        let members = store.read(queries::members).await?;
        names.extend(members.keys().cloned().chain([OPERATOR.to_owned()]));
        let summaries = store.read(move |db| queries::work_summaries(db, &names)).await?;
        let members = Mutex::new(Members::new(members, store));
        let hive = Arc::new(Self {
            engine: engine.clone(),
            members,
            transactions: Default::default(),
            connected: Mutex::default(),
            news_for_hosts: Default::default(),
        });
        hive.command(|members, change| members.set_work(change, summaries));
        let subscriber = hive.clone();
        engine.subscribe(move |event| {
            if let Event::Renamed { old, new } = event {
                subscriber.command(|members, change| members.rename(change, old, new));
            }
        });
        Ok(hive)
    }

    /// Puts the config's `[hive]` table in force.
    pub fn configure(&self, rules: Rules) {
        lock(&self.members).rules = rules;
    }

    /// Waits until no transaction runs, and keeps any from starting until the guard is dropped.
    pub async fn lock_transactions(&self) -> MutexGuard<'_, ()> {
        self.transactions.lock().await
    }

    /// Returns what is known in memory of other machines.
    pub(super) fn hosts(&self) -> Hosts {
        let added = self.engine.query(|state, _| state.hosts()).into_iter().map(|host| host.name).collect();
        Hosts { added, connected: lock(&self.connected).clone() }
    }

    /// Records that a link's machine has said hello (from `None`), has another name now, or is cut off (to `None`).
    pub(super) fn replace_connected(&self, old: Option<&MailPeer>, new: Option<&MailPeer>) {
        if old == new {
            return;
        }
        let mut connected = lock(&self.connected);
        if let Some(index) = connected.iter().position(|peer| Some(peer) == old) {
            connected.swap_remove(index);
            // Another link to the same machine may have left the sending to this one.
            self.news_for_hosts.send_replace(());
        }
        connected.extend(new.cloned());
    }

    /// Returns a receiver that is marked as changed when there may be something to send to another machine.
    pub(super) fn news_for_hosts(&self) -> watch::Receiver<()> {
        self.news_for_hosts.subscribe()
    }

    /// Reads the members and the floor together, given the time.
    pub(super) fn query<T>(&self, query: impl FnOnce(&Members, &FloorState, Millis) -> T) -> T {
        self.engine.query(|state, now| query(&lock(&self.members), state, now))
    }

    /// Changes the members and the floor together.
    pub(super) fn command<T>(&self, command: impl FnOnce(&mut Members, &mut Change) -> T) -> T {
        self.engine.command(|change| command(&mut lock(&self.members), change))
    }

    /// Edits the member with this name, if there is one.
    pub(super) fn edit_member(&self, name: &str, edit: impl FnOnce(&mut Member)) {
        self.command(|members, change| members.edit(change, name, edit));
    }

    /// Changes the members and the floor, and returns once that is on disk. If the store fails, nothing changes.
    pub(super) async fn commit<T>(
        &self,
        edit: impl FnOnce(&mut Members, &mut Change) -> Result<T>,
    ) -> Result<T> {
        self.engine.commit(|change| edit(&mut lock(&self.members), change)).await
    }

    /// Runs `work` as one transaction under muxhive's own name, with no idempotency key.
    pub(super) async fn transact_own<T: Answer>(&self, work: impl Work<T>) -> Result<T> {
        self.transact(MUXHIVE, None, work).await
    }

    /// Runs `work` as one transaction on behalf of `by`. A repeated idempotency `key` gets its first answer again.
    pub(super) async fn transact<T: Answer>(
        &self,
        by: &str,
        key: Option<String>,
        work: impl Work<T>,
    ) -> Result<T> {
        let _exclusive = self.lock_transactions().await;
        let (peers, rules, hops, stale, now) = self.query(|members, state, now| {
            let prompted_at = state.named(by).and_then(|entry| entry.agent.prompted_at);
            let hops = members.all.get(by).map_or(0, |member| member.inherited_hops(prompted_at));
            (members.peers(state), members.rules, hops, members.stale.clone(), now)
        });
        let name = by.to_owned();
        let hosts = self.hosts();
        let run_in_store = move |db: &Connection| {
            let uncommitted = db.unchecked_transaction()?;
            let outcome = Outcome { touched: stale, ..Outcome::default() };
            let mut transaction = Transaction { db, by: name, hops, peers, hosts, rules, now, outcome };
            let answer = match key {
                Some(key) => queries::answer_once(db, &key, now, || work(&mut transaction))?,
                None => work(&mut transaction)?,
            };
            let summaries = queries::work_summaries(db, &transaction.outcome.touched)?;
            uncommitted.commit()?;
            Ok((answer, transaction.outcome, summaries))
        };
        let (answer, outcome, summaries) = self.engine.store().call(run_in_store).await?;
        let has_queued = self.command(|members, change| {
            apply_outcome(&outcome, members, change, by);
            members.set_work(change, summaries);
            let mut has_queued = false;
            for name in &outcome.touched {
                has_queued |= members.take_step_in_memory(change, name);
            }
            has_queued
        });
        if has_queued {
            self.engine.request_poll();
        }
        // A guest gets copies of the operator's mail, and both sides hear when one has been read.
        if outcome.has_news_for_hosts || outcome.touched.contains(OPERATOR) {
            self.news_for_hosts.send_replace(());
        }
        Ok(answer)
    }
}

/// Logs what a transaction did, notifies the person of their new mail, and records what a member has read.
fn apply_outcome(outcome: &Outcome, members: &mut Members, change: &mut Change, by: &str) {
    for (name, action, detail) in &outcome.log {
        change.log_about(name, by, action, detail);
    }
    for Mail { from, body, asks, .. } in &outcome.for_operator {
        let text = excerpt(body);
        let agent = (change.named(from).is_some() || split_host(from).is_some()).then(|| from.clone());
        if !asks {
            change.notify_while(Cause::UnreadMail, agent, format!("mail for you: {text}"));
        } else if change.settings().notify_on.contains(&State::NeedsYou) {
            change.announce(agent, Some(State::NeedsYou), &format!("{from} needs you: {text}"));
        }
    }
    if let Some((name, newest, hops)) = &outcome.read {
        let now = change.now();
        members.edit(change, name, |member| member.record_read(*newest, *hops, now));
    }
}
