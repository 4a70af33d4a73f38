//! Other machines and their agents, which the `hosts` feature publishes.

use std::collections::BTreeMap;

use muxhive_protocol::{Agent, AgentId, Host, HostState, Millis, split_host};

use crate::model::hosts::FarHost;
use crate::{Change, FloorState};

impl FloorState {
    /// Returns the hosts, in the order in which they were added.
    pub fn hosts(&self) -> Vec<Host> {
        self.hosts.values().map(|far| far.host.clone()).collect()
    }

    /// Returns the agents of every host, as the floor shows them.
    pub fn far_agents(&self, now: Millis) -> impl Iterator<Item = Agent> {
        self.hosts.values().flat_map(move |far| far.agents(now))
    }

    /// Returns the far agent that a target such as `api@gpu` or `%3@gpu` means. One that runs is preferred.
    pub fn far_agent(&self, target: &str, now: Millis) -> Option<Agent> {
        let (_, host) = split_host(target)?;
        let far = self.hosts.values().find(|far| far.host.name == host)?;
        let named = far.rows.values().filter(|(row, _)| row.name == target || row.pane == target);
        let (row, at) = named.min_by_key(|(row, _)| row.rank().0)?;
        Some(far.view(row, *at, now))
    }
}

impl Change<'_> {
    /// Adds the host with this number, or says how its link is now. Its rows stay.
    pub fn set_host(&mut self, number: u32, host: Host) {
        let new = || FarHost { host: Host::default(), lost_at: None, rows: BTreeMap::new() };
        let far = self.state.hosts.entry(number).or_insert_with(new);
        far.lost_at = far.lost_at.or(Some(self.now)).filter(|_| host.state != HostState::Connected);
        far.host = host;
    }

    /// Takes a host and its rows off the floor.
    pub fn remove_host(&mut self, number: u32) {
        self.state.hosts.remove(&number);
    }

    /// Drops the rows of a host that `stays` does not accept, and then adds or replaces these.
    pub fn set_far_agents(&mut self, number: u32, agents: Vec<Agent>, stays: impl Fn(AgentId) -> bool) {
        let Some(far) = self.state.hosts.get_mut(&number) else { return };
        far.rows.retain(|id, _| stays(*id));
        far.rows.extend(agents.into_iter().map(|agent| (agent.id, (agent, self.now))));
    }
}
