//! Who makes a request, from where, and which agent a target means.

use std::cmp::Reverse;
use std::sync::Arc;

use anyhow::Result;
use muxhive_core::profile::SHELL;
use muxhive_mux::Pane;
use muxhive_protocol::request::names_several;
use muxhive_protocol::{AgentId, MuxKind, OPERATOR, Place, error, fail, require};
use muxhive_state::{AgentEntry, Change, FloorState, is_pane_id};
use muxhive_store::agents;

use crate::blocking::blocking;
use crate::engine::Engine;
use crate::multiplexers::{FIRST_POLL_TIMEOUT, Multiplexer, QUICK_POLL_TIMEOUT};
use crate::processes::ancestors::Ancestors;
use crate::processes::occupant::{self, Occupant};
use crate::{poll, watch};

/// Who a caller is, going by the processes that it descends from.
#[derive(Clone, PartialEq)]
enum Role {
    /// The person, or a script of theirs.
    Operator,
    /// A person who acts through a feature from another place, and is known in the log by this name.
    Remote(String),
    /// This agent on the floor, with its name.
    Agent(AgentId, String),
    /// An agent CLI that is not on the floor, such as a headless one.
    OffFloor,
    /// A caller that may be any agent, described by this text: a sandboxed process, or the child of a daemon
    /// that a harness's agents share, as Codex's do.
    Unidentified(String),
}

/// The maker of a request.
#[derive(Clone)]
pub struct Caller {
    /// The engine that the request is made to.
    pub engine: Arc<Engine>,
    /// The multiplexer and pane that the caller is in.
    pub place: Option<Place>,
    role: Role,
    /// The process that has made the request.
    peer: Option<u32>,
    /// Whether the request has come from another machine, through `muxhive bridge`.
    pub(crate) is_bridged: bool,
    /// The key that is stored with any message that the request queues.
    pub(crate) send_key: Option<String>,
}

impl Caller {
    fn new(engine: Arc<Engine>, place: Option<Place>, role: Role, peer: Option<u32>) -> Self {
        Self { engine, place, role, peer, is_bridged: false, send_key: None }
    }

    /// Returns the caller for a view inside a multiplexer (the zellij plugin), which acts for the person.
    pub fn operator(engine: Arc<Engine>, place: Place) -> Self {
        Self::new(engine, Some(place), Role::Operator, None)
    }

    /// Returns the caller for a person whom a feature has let in from another place.
    ///
    /// The router would refuse it whatever only the operator may do. A feature lets it approve or deny by calling that
    /// handler directly, after checking for itself who the person is.
    pub fn remote(engine: Arc<Engine>, name: String) -> Self {
        Self::new(engine, None, Role::Remote(name), None)
    }

    /// Works out who the process `peer` is. `places` are the multiplexers that its environment names.
    pub async fn identify(engine: &Arc<Engine>, peer: Option<u32>, places: Vec<Place>) -> Result<Self> {
        let profiles = engine.profiles();
        let (under_harness, daemon, ancestors) = blocking(move || {
            let ancestors = Ancestors::all_of(peer)?;
            Ok((ancestors.has_harness(&profiles), ancestors.daemon_harness(&profiles), ancestors))
        })
        .await?;
        let keys = ancestors.keys();
        // A caller that has exited gave up waiting and told its user that the request failed, so it must not be carried out.
        require!(peer.is_none() || !keys.is_empty(), Refused, "the caller has ended");
        let nearest = engine.query(|state, _| state.nearest_agent(&keys).map(Role::of));
        let role = match (&daemon, nearest) {
            // A daemon descends from the agent that happened to start it, and has that one's pane in its environment.
            (Some(harness), _) => Role::Unidentified(format!("a {harness} agent")),
            (None, Some(agent)) => agent,
            (None, None) if under_harness => Role::OffFloor,
            (None, None) if peer.is_none() => Role::Unidentified("a process in another sandbox".into()),
            (None, None) => Role::Operator,
        };
        let place = ancestors.innermost_mux(places);
        let place = place.map(|place| Place { pane: place.pane.filter(|_| daemon.is_none()), ..place });
        Ok(Self::new(engine.clone(), place, role, peer))
    }

    /// Refines who the caller is by what its request says: its `session`, and whether it comes `from_agent`.
    ///
    /// The child of a harness's shared daemon is the agent whose session it names. And since `setup --mcp` pre-approves
    /// muxhive's tools, a request from a model never counts as the operator's.
    pub fn with_claims(mut self, session: Option<&str>, from_agent: bool) -> Self {
        match (&self.role, session) {
            (Role::Operator, _) if from_agent => self.role = Role::OffFloor,
            (Role::Unidentified(_), Some(session)) => {
                let owns_session =
                    |it: &&AgentEntry| it.agent.profile.process.has_daemon() && it.is_in_session(session);
                let found = self.engine.query(|state, _| state.running().find(owns_session).map(Role::of));
                self.role = found.unwrap_or(self.role);
            }
            _ => {}
        }
        self
    }

    /// Returns this caller, which is a bridge, as the maker of one request from another machine.
    pub fn across_bridge(&self, send_key: Option<String>) -> Self {
        Self { is_bridged: true, send_key, ..self.clone() }
    }

    /// Returns the value of a variable in the environment of the caller's process.
    pub fn variable(&self, name: &str) -> Option<String> {
        muxhive_os::variable(self.peer?, name)
    }

    /// Returns the folder that the caller's process is in.
    pub fn folder(&self) -> Option<std::path::PathBuf> {
        muxhive_os::cwd(self.peer?)
    }

    /// Returns the process that has made the request, if it still runs.
    pub(crate) fn process(&self) -> Option<muxhive_protocol::ProcessKey> {
        Some(muxhive_os::process(self.peer?)?.key)
    }

    /// Returns the caller's name, as the log and refusals give it.
    pub fn name(&self) -> &str {
        match &self.role {
            Role::Operator => OPERATOR,
            Role::Agent(_, name) | Role::Remote(name) | Role::Unidentified(name) => name,
            Role::OffFloor => "an agent that is not on the floor",
        }
    }

    /// Returns the agent on the floor that the caller is, if it is one.
    pub fn agent(&self) -> Option<AgentId> {
        if let Role::Agent(id, _) = self.role { Some(id) } else { None }
    }

    /// Whether the caller is the person, or a script of theirs.
    pub fn is_operator(&self) -> bool {
        self.role == Role::Operator
    }

    /// Fails unless the caller is the operator. `action` completes "only the operator can …".
    pub fn must_be_operator(&self, action: &str) -> Result<()> {
        if self.is_operator() {
            return Ok(());
        }
        let name = self.name();
        fail!(Forbidden, "only the operator can {action}, and this comes from {name}; ask the person")
    }

    /// Fails if the caller may be any of the agents on the floor. `action` completes "it cannot …".
    pub(crate) fn must_be_identified(&self, action: &str) -> Result<()> {
        let Role::Unidentified(name) = &self.role else { return Ok(()) };
        fail!(
            Refused,
            "this comes from {name}, whose name is not known, so it cannot {action}; list the names"
        )
    }

    /// Returns the id of the pane that the caller is in.
    pub(crate) fn pane(&self) -> Option<String> {
        self.place.as_ref()?.pane.clone()
    }

    /// Returns the TARGET that was given, or else the caller's own pane.
    pub(crate) fn target_or_own_pane(&self, target: Option<String>) -> Result<String> {
        let target = target.or(self.pane());
        Ok(target.ok_or_else(|| error!(Invalid, "cannot tell which pane this is; name a TARGET"))?)
    }

    /// Returns the multiplexer that the caller is in, and starts to watch it if need be.
    pub(crate) async fn own_mux(&self) -> Result<Arc<Multiplexer>> {
        let Some(place) = &self.place else {
            fail!(Unavailable, "this terminal is not inside tmux or zellij; start one, and try again there")
        };
        watch::connect(&self.engine, place).await
    }

    /// Returns the agent that a TARGET means. For a pane with no agent, whatever runs in it is watched for a while.
    pub async fn target(&self, target: &str) -> Result<AgentId> {
        self.resolve(target, /* accepts_ended */ true).await
    }

    /// Returns the agent that a TARGET means, where a pane means what runs in it now and not an agent that has ended.
    pub async fn running_target(&self, target: &str) -> Result<AgentId> {
        self.resolve(target, /* accepts_ended */ false).await
    }

    /// Returns the agent that an optional TARGET means, or else the latest of that name to have left the floor.
    pub async fn target_or_exited(&self, target: Option<String>) -> Result<Option<AgentId>> {
        let Some(target) = target else { return Ok(None) };
        let error = match self.target(&target).await {
            Ok(agent) => return Ok(Some(agent)),
            Err(error) => error,
        };
        let exited = self.engine.store().read(move |db| agents::last_id_named(db, &target)).await?;
        exited.map(Some).ok_or(error)
    }

    /// Returns the agent that a TARGET means, once its pane has been polled afresh or a short timeout has passed.
    pub(crate) async fn resolve_and_poll(&self, target: &str) -> Result<AgentId> {
        let id = self.target(target).await?;
        _ = self.engine.poll_agent(id, QUICK_POLL_TIMEOUT).await;
        Ok(id)
    }

    /// Returns the agent that a TARGET means. With `accepts_ended`, a pane may mean the agent that has ended in it.
    async fn resolve(&self, target: &str, accepts_ended: bool) -> Result<AgentId> {
        let engine = &self.engine;
        require!(!names_several(target), Invalid, "{target:?} is a list or a group; this takes one agent");
        if !is_pane_id(target) {
            if engine.query(|state, _| state.named(target).is_none()) {
                engine.refresh().await;
            }
            return Ok(engine.query(|state, _| state.find(target))?);
        }
        let mux = self.mux_of_pane(target).await?;
        mux.poll(QUICK_POLL_TIMEOUT).await;
        if !mux.pane(target).is_ok_and(|pane| pane.pid.is_some()) {
            mux.poll(FIRST_POLL_TIMEOUT).await;
        }
        // Of the pane's agents that pass `filter`, a live one is best, and then the newest.
        let best = |state: &FloorState, filter: &dyn Fn(&AgentEntry) -> bool| {
            let matching = state.in_pane(mux.server, target).filter(|entry| filter(entry));
            matching.min_by_key(|entry| (entry.agent.light.life(), Reverse(entry.id()))).map(AgentEntry::id)
        };
        if let Some(id) = engine.query(|state, _| best(state, &|it| it.is_on_floor() && !it.has_ended())) {
            return Ok(id);
        }
        let ended = engine.query(|state, _| best(state, &|it| accepts_ended && it.is_on_floor()));
        let (pane, occupant) = match (self.occupant(&mux, target).await, ended) {
            (Ok((_, occupant)), Some(ended)) if occupant.harness == SHELL => return Ok(ended),
            (Err(_), Some(ended)) => return Ok(ended),
            (found, _) => found?,
        };
        let known = engine
            .query(|state, _| best(state, &|it| it.identity.process == occupant.process && !it.has_ended()));
        // `false`: the process is not taken to have only just started.
        let watch = |change: &mut Change| poll::watch_process(change, &mux, &pane, occupant, false);
        let id = known.map_or_else(|| engine.command(watch), Ok)?;
        engine.change_agent(id, |agent| agent.keep_watching())?;
        mux.poll(FIRST_POLL_TIMEOUT).await;
        Ok(id)
    }

    async fn occupant(&self, mux: &Multiplexer, target: &str) -> Result<(Pane, Occupant)> {
        let pane = mux.pane(target)?;
        let profiles = self.engine.profiles();
        let found =
            blocking(move || Ok(pane.pid.and_then(|pid| occupant::shell_or_generic(pid, &profiles)))).await?;
        Ok((pane, found.ok_or_else(|| error!(NotFound, "nothing runs in {target} any more"))?))
    }

    /// Returns the multiplexer that a pane id belongs to: the caller's, or else the only one with a pane of that id.
    pub(crate) async fn mux_of_pane(&self, pane: &str) -> Result<Arc<Multiplexer>> {
        let kind = if pane.starts_with('%') { MuxKind::Tmux } else { MuxKind::Zellij };
        if self.place.as_ref().is_some_and(|place| place.mux == kind) {
            return self.own_mux().await;
        }
        self.engine.refresh().await;
        let mut muxes = self.engine.muxes.all();
        muxes.retain(|mux| mux.pane(pane).is_ok());
        match &muxes[..] {
            [only] => Ok(only.clone()),
            [] => fail!(NotFound, "no {kind} with a pane {pane} is watched; run `muxhive up` in it"),
            _ => fail!(Invalid, "{pane} is a pane of {} {kind}s; use the agent's name", muxes.len()),
        }
    }
}

impl Role {
    fn of(entry: &AgentEntry) -> Self {
        Self::Agent(entry.id(), entry.identity.name.clone())
    }
}
