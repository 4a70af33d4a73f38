//! What the floor says of other hosts, and how it keeps their requests apart from this machine's.

use muxhive_protocol::{Agent, Degraded, Floor, Host, HostState, Request, split_far_id, split_host};

use crate::view::is_slow;

/// The requests that must be made one after the other. Those of different sequences never wait for each other.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sequence {
    /// The requests that this machine answers by itself.
    Local,
    /// The requests that name an agent of this host.
    Host(String),
    /// The requests that give an id of the host with this number.
    HostNumber(u32),
}

impl Sequence {
    /// Returns the sequence of a request, or `None` if it is slow or is for several machines, and so is made alone.
    pub fn of(request: &Request) -> Option<Self> {
        let targets = request.target().unwrap_or_default().split(',');
        let mut hosts = targets.map(|target| split_host(target).map(|(_, host)| host));
        let is_mixed = hosts.any(|host| host != request.host());
        (!is_slow(request) && !is_mixed).then(|| Self::of_first_target(request))
    }

    pub(crate) fn of_first_target(request: &Request) -> Self {
        match (request, request.host(), request.id().and_then(split_far_id)) {
            // A jump opens a window here, and waits for no host.
            (Request::Jump(_), ..) | (_, None, None) => Self::Local,
            (_, Some(host), _) => Self::Host(host.to_owned()),
            (_, None, Some((number, _))) => Self::HostNumber(number),
        }
    }
}

/// Returns an agent's name on its own host, which has no `@HOST`.
pub(crate) fn own_name(agent: &Agent) -> &str {
    split_host(&agent.name).map_or(&agent.name, |(name, _)| name)
}

/// Returns what an agent last did and why nothing newer is known, if its host is cut off.
pub(crate) fn staleness(agent: &Agent) -> Option<String> {
    agent.degraded.contains(&Degraded::Stale).then(|| agent.evidence.detail.clone())
}

/// Returns the hosts whose agents are not known to be as the floor shows them.
pub(crate) fn cut_off(floor: &Floor) -> impl Iterator<Item = &Host> {
    floor.hosts.iter().filter(|host| host.state != HostState::Connected)
}

/// Says in one line what is wrong with a host, unless it is connected and shows all that it has.
pub fn host_trouble(host: &Host) -> Option<String> {
    (host.state != HostState::Connected || host.reason.is_some()).then(|| host_state(host))
}

/// Says in one line how the link to a host is, and why.
pub fn host_state(Host { name, state, reason }: &Host) -> String {
    format!("{name} is {state}{}", reason.as_ref().map_or(String::new(), |reason| format!(": {reason}")))
}
