//! Deciding which machines a request is for, and joining their replies.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::{join, join_all};
use muxhive_core::hive::address::EVERYONE;
use muxhive_engine::{Caller, split_targets};
use muxhive_protocol::request::{Status, names_several};
use muxhive_protocol::{Agent, Floor, Host, Request, State, fail, require, split_far_id, split_host};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::ask::{append_lists, ask, for_host, spread, spread_or_fail};
use super::feature::Hosts;
use super::link::Link;

/// How long a list that is about everyone waits for a host. One that takes longer is left out.
const GATHER_TIMEOUT: Duration = Duration::from_secs(3);

/// Completes "only the operator can …", for an agent that names a far one.
const REACH: &str = "act on an agent of another host, though any member can mail one";

/// The targets that one request has on each machine.
#[derive(Default)]
struct Shares {
    own: Vec<String>,
    far: Vec<(Arc<Link>, Vec<String>)>,
}

impl Hosts {
    /// Answers a request on the machines that it is for. `here` answers one on this machine.
    pub async fn route<Here: Future<Output = Result<Value>>>(
        &self,
        caller: &Caller,
        request: Request,
        here: impl FnOnce(Request) -> Here,
    ) -> Result<Value> {
        if let Some(agent) = self.agent_of_key(caller, &request) {
            return match request {
                Request::Shortcut(key) => Ok(json!(self.press(caller, key, agent).await?)),
                _ => self.status(caller, &agent, here).await,
            };
        }
        let has_group =
            request.target().is_some_and(|list| list.split(',').any(|it| it.trim().starts_with('@')));
        let reaches_all = caller.is_operator() && !self.links().is_empty();
        let is_bare = request.target().is_none();
        match request {
            Request::Attach(ref attach) if request.is_far() => {
                Ok(json!(self.attach(caller, &attach.target)?))
            }
            // These are answered from the far rows on this floor.
            Request::Jump(_) | Request::Wait(_) | Request::WaitMany(_) | Request::PaneFocus(_) => {
                here(request).await
            }
            Request::Status(Status { target: Some(ref list) }) if request.is_far() || has_group => {
                self.status(caller, list, here).await
            }
            Request::Approvals(_)
            | Request::QueueList(_)
            | Request::ScheduleList(_)
            | Request::History(_)
                if is_bare && reaches_all =>
            {
                self.gather(request, here).await
            }
            Request::QueueHold(_) | Request::QueueRelease(_) if is_bare && reaches_all => {
                let far = self.links().into_iter().map(|link| (link, request.clone())).collect();
                spread_or_fail(here(request), far).await
            }
            Request::Pause(_) | Request::Resume(_) | Request::Halt(_) if is_bare && reaches_all => {
                let far = self.links().into_iter().map(|link| (link, request.clone())).collect();
                spread(Some(here(request)), far).await
            }
            _ if takes_several(&request) && (request.is_far() || has_group && reaches_all) => {
                caller.must_be_operator(REACH)?;
                self.to_several(caller, request, here).await
            }
            _ => match self.link_for(&request)? {
                Some(link) => {
                    caller.must_be_operator(REACH)?;
                    ask(&link, for_host(request, &link)?).await
                }
                None => here(request).await,
            },
        }
    }

    /// Returns the link to the one host that a request names, by a target or by an id.
    fn link_for(&self, request: &Request) -> Result<Option<Arc<Link>>> {
        let giver = if let Request::Handoff(handoff) = request { split_host(&handoff.from) } else { None };
        if let Some(host) = request.host().or(giver.map(|(_, host)| host)) {
            let list = request.target().filter(|target| names_several(target));
            require!(
                list.is_none(),
                Invalid,
                "{:?} is a list; this takes one agent",
                list.unwrap_or_default()
            );
            return Ok(Some(self.link(host)?));
        }
        let number = request.id().and_then(split_far_id).map(|(number, _)| number);
        Ok(self.links().into_iter().find(|link| Some(link.number) == number))
    }

    /// Sorts a list's targets by machine. A group goes to each that has a member, or may have one.
    fn share(&self, caller: &Caller, list: &str) -> Result<Shares> {
        let mut shares = Shares::default();
        let mut add =
            |link: Arc<Link>, target: &str| match shares.far.iter_mut().find(|it| it.0.number == link.number)
            {
                Some((_, targets)) => targets.push(target.to_owned()),
                None => shares.far.push((link, vec![target.to_owned()])),
            };
        for target in split_targets(list)? {
            if let Some((agent, host)) = split_host(target) {
                add(self.link(host)?, agent);
            } else if let Some(group) = target.strip_prefix('@') {
                let members = self.engine.query(|state, now| state.far_group(group, now));
                let mut links = self.links();
                links.retain(|link| {
                    link.session().is_err()
                        || members.iter().any(|member| member.host.as_ref() == Some(&link.name))
                });
                // A group that nobody is known to be in stays here, where it gets its error.
                if links.is_empty()
                    || members.is_empty() && !EVERYONE.contains(&group)
                    || self.engine.query(|state, _| state.group(group, caller.agent()).is_ok())
                {
                    shares.own.push(target.to_owned());
                }
                links.into_iter().for_each(|link| add(link, target));
            } else {
                shares.own.push(target.to_owned());
            }
        }
        Ok(shares)
    }

    /// Returns the row of a far agent, or says why there is none.
    fn far_agent(&self, link: &Link, name: &str) -> Result<Agent> {
        let target = format!("{name}@{}", link.name);
        if let Some(agent) = self.engine.query(|state, now| state.far_agent(&target, now)) {
            return Ok(agent);
        }
        link.session()?;
        fail!(NotFound, "no agent named {target:?}; `muxhive status` lists them")
    }

    /// Returns the floor of a list's agents. The far ones are given as they are known here, so no host is asked.
    async fn status<Here: Future<Output = Result<Value>>>(
        &self,
        caller: &Caller,
        list: &str,
        here: impl FnOnce(Request) -> Here,
    ) -> Result<Value> {
        let Shares { own, far } = self.share(caller, list)?;
        let mut floor = Floor::default();
        if !own.is_empty() {
            floor = serde_json::from_value(here(Status { target: Some(own.join(",")) }.into()).await?)?;
        }
        for (link, targets) in far {
            for target in targets {
                let mut named = match target.strip_prefix('@') {
                    Some(group) => self.engine.query(|state, now| state.far_group(group, now)),
                    None => vec![self.far_agent(&link, &target)?],
                };
                named.retain(|it| {
                    it.host.as_ref() == Some(&link.name) && floor.agents.iter().all(|had| had.id != it.id)
                });
                floor.agents.extend(named);
            }
            floor.hosts.push(link.host());
        }
        floor.notices = self.engine.query(|state, now| state.notices(now));
        floor
            .notices
            .retain(|notice| floor.agents.iter().any(|agent| notice.agent.as_ref() == Some(&agent.name)));
        Ok(json!(floor))
    }

    /// Makes a request for a list of agents on each machine that has some. If a name is wrong, it is made on none.
    async fn to_several<Here: Future<Output = Result<Value>>>(
        &self,
        caller: &Caller,
        request: Request,
        here: impl FnOnce(Request) -> Here,
    ) -> Result<Value> {
        let Shares { own, far } = self.share(caller, request.target().unwrap_or_default())?;
        let is_name = |target: &&String| !target.starts_with('@');
        // `resume` also takes the names of agents that have left.
        if far.len() + usize::from(!own.is_empty()) > 1 && !matches!(request, Request::Resume(_)) {
            for name in own.iter().filter(is_name) {
                caller.target(name).await?;
            }
            for (link, targets) in far.iter().filter(|(link, _)| link.session().is_ok()) {
                targets.iter().filter(is_name).try_for_each(|name| self.far_agent(link, name).map(drop))?;
            }
        }
        let with_targets = |targets: Vec<String>| {
            let mut request = request.clone();
            request.set_target(targets.join(","));
            request
        };
        let far = far.into_iter().map(|(link, targets)| (link, with_targets(targets))).collect();
        spread((!own.is_empty()).then(|| here(with_targets(own))), far).await
    }

    /// Lists everyone's requests, messages, schedules or turns, from this machine and from each host that answers soon.
    /// The reply names the other hosts in `left_out`.
    async fn gather<Here: Future<Output = Result<Value>>>(
        &self,
        request: Request,
        here: impl FnOnce(Request) -> Here,
    ) -> Result<Value> {
        let mut links = self.links();
        if let Request::Approvals(_) = request {
            let asks = |agent: &Agent| agent.approval.is_some() || agent.state == State::NeedsYou;
            let asking: Vec<Agent> =
                self.engine.query(|state, now| state.far_agents(now).filter(asks).collect());
            links.retain(|link| {
                link.session().is_err() || asking.iter().any(|agent| agent.host.as_ref() == Some(&link.name))
            });
        }
        let far = join_all(links.iter().map(|link| timeout(GATHER_TIMEOUT, ask(link, request.clone()))));
        let (own, far) = join(here(request.clone()), far).await;
        let failed = links.iter().zip(&far).filter(|(_, answer)| !matches!(answer, Ok(Ok(_))));
        let left_out: Vec<Host> = failed.map(|(link, _)| link.host()).collect();
        let mut reply = far.into_iter().flatten().flatten().fold(own?, append_lists);
        if !left_out.is_empty() {
            reply["left_out"] = json!(left_out);
        }
        if let Some(approvals) = reply.get_mut("approvals").and_then(Value::as_array_mut) {
            approvals.sort_by_key(|approval| Reverse(approval["age_ms"].as_u64()));
        }
        if let (Request::History(history), Some(Value::Array(turns))) = (request, reply.get_mut("turns")) {
            turns.sort_by_key(|turn| Reverse(turn["age_ms"].as_u64()));
            turns.drain(..turns.len().saturating_sub(history.limit as usize));
        }
        Ok(reply)
    }
}

/// Whether a request takes a list of agents, and its reply says which of them refused.
fn takes_several(request: &Request) -> bool {
    use Request::*;
    matches!(
        request,
        SendMany(_) | Pause(_) | Resume(_) | Halt(_) | Sleep(_) | Wake(_) | Restart(_) | MarkRead(_)
    )
}
