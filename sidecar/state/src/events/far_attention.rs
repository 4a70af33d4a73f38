//! Finding the agents of other hosts that the person waits for or goes to.

use muxhive_core::hive::address::EVERYONE;
use muxhive_core::profile::SHELL;
use muxhive_protocol::{Agent, Host, HostState, Millis, State, error, split_host};

use crate::{Change, Effect, Event, FloorState, Result};

impl FloorState {
    /// Returns the host that a target such as `api@gpu` names.
    pub fn host_of(&self, target: &str) -> Result<Host> {
        let name = split_host(target).map_or("", |(_, host)| host);
        let missing = || error!(NotFound, "no host named {name:?}; `muxhive host list` lists them");
        self.hosts().into_iter().find(|host| host.name == name).ok_or_else(missing)
    }

    /// Returns the agent that a target such as `api@gpu` means, unless its host is cut off.
    pub fn reachable_far_agent(&self, target: &str, now: Millis) -> Result<Agent> {
        let Host { name, state, reason } = self.host_of(target)?;
        if state != HostState::Connected {
            let why = reason.map_or(String::new(), |reason| format!(": {reason}"));
            return Err(error!(Unavailable, "{name} is {state}{why}"));
        }
        let missing = || error!(NotFound, "no agent named {target:?}; `muxhive status` lists them");
        self.far_agent(target, now).ok_or_else(missing)
    }

    /// Returns the agents of the host with this number, as the floor shows them.
    pub fn agents_of_host(&self, number: u32, now: Millis) -> Vec<Agent> {
        self.hosts.get(&number).map(|far| far.agents(now).collect()).unwrap_or_default()
    }

    /// Returns the running agents of other hosts that `@all` or `@ROLE` means, given without its `@`.
    pub fn far_group(&self, group: &str, now: Millis) -> Vec<Agent> {
        let has_role =
            |agent: &Agent| agent.hive.as_ref().is_some_and(|it| it.role.as_deref() == Some(group));
        let running =
            self.far_agents(now).filter(|agent| agent.state != State::Gone && agent.harness != SHELL);
        running.filter(|agent| EVERYONE.contains(&group) || has_role(agent)).collect()
    }
}

impl Change<'_> {
    /// Tells the features that the person has gone back to the window that is attached to this agent of another host.
    pub fn note_revisit(&mut self, agent: String) {
        self.effects.push(Effect::Publish(Event::Revisited(agent)));
    }
}
