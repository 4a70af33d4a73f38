//! Resolves who is calling the hive and whom the call names, and runs the caller's transactions.

use anyhow::Result;
use muxhive_core::hive::address;
use muxhive_engine::Caller;
use muxhive_protocol::{AgentId, Membership, OPERATOR, error, require, split_far_id, split_host};
use muxhive_store::Store;

use super::feature::{Answer, Hive, Work};
use super::queries::arrivals;

/// How many bytes a request's idempotency key may have. A longer key is ignored.
const MAX_KEY_BYTES: usize = 200;

/// The caller of one request to the hive, with the hive itself.
pub struct HiveCaller<'a> {
    pub(super) hive: &'a Hive,
    pub caller: &'a Caller,
    /// The request's idempotency key, by which a repeat of it is recognised.
    key: Option<String>,
}

impl<'a> HiveCaller<'a> {
    pub fn new(hive: &'a Hive, caller: &'a Caller, key: Option<String>) -> Self {
        Self { hive, caller, key: key.filter(|key| key.len() <= MAX_KEY_BYTES) }
    }

    pub(super) fn store(&self) -> &Store {
        self.caller.engine.store()
    }

    /// Returns the caller's name in the hive. It fails for an agent that cannot be identified.
    pub(super) fn name(&self) -> Result<&str> {
        let name = self.caller.name();
        require!(
            self.caller.is_operator() || self.caller.agent().is_some(),
            Forbidden,
            "this comes from {name}, which the hive cannot tell from others; the person can run it in tmux or zellij \
             after `muxhive up`, and `muxhive doctor` says if its hooks are not tied"
        );
        Ok(name)
    }

    pub(super) fn is_member(&self, name: &str) -> bool {
        self.caller.engine.query(|state, _| state.is_member(name))
    }

    /// Runs a transaction for the caller. An agent that writes to the hive joins it, since answers need an inbox.
    pub(super) async fn transact<T: Answer>(&self, work: impl Work<T>) -> Result<T> {
        let name = self.name()?;
        if let Some(id) = self.caller.agent().filter(|_| !self.is_member(name)) {
            self.hive.commit(|members, change| members.join(change, id, name)).await?;
        }
        self.hive.transact(name, self.key.clone(), work).await
    }

    /// Returns the id of a mail on this machine. The question in a far agent's row stands for its copy here.
    pub(super) async fn resolve_mail(&self, id: i64) -> Result<i64> {
        let Some((_, question)) = split_far_id(id) else { return Ok(id) };
        let asker = self.caller.engine.query(|state, now| {
            let asked = |hive: &Membership| hive.question.as_ref().is_some_and(|question| question.id == id);
            state.far_agents(now).find(|agent| agent.hive.as_ref().is_some_and(asked))
        });
        let closed =
            || error!(NotFound, "that question is no longer open; `muxhive mail list` shows your mail");
        let (host, name) = asker.and_then(|agent| Some((agent.host?, agent.name))).ok_or_else(closed)?;
        let late = error!(NotFound, "that question has not come from {host} yet; try again, or mail {name}");
        Ok(self.store().read(move |db| arrivals::copy_of_question(db, &host, question)).await?.ok_or(late)?)
    }

    /// Resolves a recipient to a name or a role. An agent that is no member joins if the operator addresses it.
    pub(super) async fn resolve_recipient(&self, to: String) -> Result<String> {
        let is_known = self.hive.query(|members, state, _| {
            let has_not_joined = state.named(&to).is_some() && !state.is_member(&to);
            // The sender is left empty, since it does not affect whether the address is known.
            !has_not_joined && address::recipients(&to, "", &members.peers(state)).is_some()
        });
        if is_known || split_host(&to).is_some() {
            return Ok(to);
        }
        let agent = self.caller.engine.view(self.caller.target(&to).await?)?;
        if agent.hive.is_some() {
            return Ok(agent.name);
        }
        self.caller.must_be_operator(&format!("bring {to}, which has not joined, into the hive"))?;
        self.hive.commit(|members, change| members.join(change, agent.id, OPERATOR)).await
    }

    /// Returns whose mail or memories to list. With no target, an agent gets its own name, and the operator `None` (all).
    pub(super) async fn resolve_owner(&self, target: Option<String>) -> Result<Option<String>> {
        let Some(target) = target else {
            return Ok(Some(self.name()?.to_owned()).filter(|name| name != OPERATOR));
        };
        if target == OPERATOR || self.is_member(&target) || split_host(&target).is_some() {
            return Ok(Some(target));
        }
        let id = self.caller.target_or_exited(Some(target.clone())).await?;
        Ok(id.and_then(|id| self.caller.engine.query(|state, _| state.name_of(id))).or(Some(target)))
    }

    /// Returns the hive's instructions for a member that has not had them, and whose hooks cannot deliver them.
    pub(super) fn instructions_without_hooks(&self, id: Option<AgentId>) -> Option<String> {
        let id = id?;
        self.caller.engine.command(|change| {
            let entry = change.get(id).ok()?;
            if change.hooks_carry_notes(entry) || !entry.fetches_mail() {
                return None;
            }
            change.take_instructions(id).map(|instructions| instructions.text())
        })
    }
}
