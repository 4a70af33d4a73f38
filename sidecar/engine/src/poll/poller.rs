//! The blocking reads of one poll: panes, screens, processes, reports and transcripts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use muxhive_core::light::{Life, START_UP_MS};
use muxhive_core::profile::{GENERIC, Profile, SHELL};
use muxhive_core::report::{Job, Report};
use muxhive_core::screen::Capture;
use muxhive_core::stored::Identity;
use muxhive_hooks::harness;
use muxhive_hooks::profiles::Profiles;
use muxhive_mux::{Mux, Pane};
use muxhive_os as os;
use muxhive_protocol::{AgentId, Error, Millis, ProcessKey};
use muxhive_state::{AgentEntry, AgentPoll, FloorState, Screen, Sleeper};

use super::activity::PaneActivity;
use super::pace;
use super::transcript::Transcripts;
use super::viewers::Viewers;
use crate::processes::occupant::{self, Found, Occupant};
use crate::processes::{nesting, repository};

/// A quiet pane is captured at least this often, in case it has changed without printing.
const RECAPTURE_MS: Millis = 10_000;

/// An agent at rest whose pane has not printed is read only this often.
const REREAD_MS: Millis = 30_000;

/// How long after its last output an agent's screen and files may still change.
const OUTPUT_LAG_MS: Millis = 2000;

/// How long after a change of the light a transcript is still searched for, since a busy CLI writes it late.
/// A cached reading ends the search sooner, once the pane has been quiet for [`OUTPUT_LAG_MS`].
const TRANSCRIPT_LAG_MS: Millis = 5000;

/// What a poll is to read. It is copied from the state, so that the reads need no lock.
pub struct Plan {
    at: Millis,
    agents: Vec<PlannedAgent>,
    /// Whether the poll reads every pane, and so also looks for new agents.
    polls_all: bool,
    profiles: Arc<Profiles>,
    /// The processes that no profile recognises, each with the harness that its hooks say it is.
    harnesses_by_hooks: BTreeMap<ProcessKey, String>,
}

struct PlannedAgent {
    identity: Identity,
    profile: Arc<Profile>,
    /// Whether a message waits or is being typed, in which case the screen is captured at every poll.
    has_messages: bool,
    /// Whether the agent's transcript has to be searched for, if no hook has named it.
    needs_transcript: bool,
    /// Whether the last reading stays true for as long as the pane prints nothing.
    is_cacheable: bool,
    /// Whether the agent's process is a sleeper, whose screen and files say nothing.
    is_asleep: bool,
}

impl Plan {
    /// Plans a poll of a multiplexer: of `only` these agents, or with `None` of every pane.
    pub fn new(
        state: &FloorState,
        profiles: Arc<Profiles>,
        server: ProcessKey,
        only: Option<Vec<AgentId>>,
        now: Millis,
    ) -> Self {
        let is_wanted = |entry: &&AgentEntry| only.as_ref().is_none_or(|only| only.contains(&entry.id()));
        let on_server = state.watched().filter(|entry| entry.identity.server == server && !entry.has_ended());
        let agents = on_server.filter(is_wanted).map(|entry| PlannedAgent {
            identity: entry.identity.clone(),
            profile: entry.agent.profile.clone(),
            has_messages: entry.agent.queue.open_count() > 0,
            needs_transcript: entry.agent.queue.awaits_receipt_or_reply(now)
                || !entry.agent.light.settled(now)
                || now.abs_diff(entry.agent.light.since()) < TRANSCRIPT_LAG_MS,
            is_cacheable: pace::changes_only_by_printing(entry, now),
            is_asleep: entry.is_asleep(),
        });
        let harnesses_by_hooks = state.harnesses_by_hooks();
        Self { at: now, agents: agents.collect(), polls_all: only.is_none(), profiles, harnesses_by_hooks }
    }
}

/// What one poll of a multiplexer found.
pub struct MuxPoll {
    pub panes: Result<Vec<Pane>, Error>,
    pub agents: Vec<AgentPoll>,
    pub discovered: Vec<Discovered>,
    /// The sleepers that have replaced agents which seem to have ended, each with its agent's earlier process.
    pub sleepers: Vec<(ProcessKey, Sleeper)>,
}

/// An agent that a poll found in a pane where no known agent is in the foreground.
pub struct Discovered {
    pub pane: Pane,
    pub occupant: Occupant,
    /// The name of the repository or the folder in which the agent works.
    pub project: Option<String>,
    /// Whether the agent's process has only just started.
    pub starting: bool,
    /// Whether the pane shows the agent itself, and not an editor around it.
    pub in_view: bool,
    /// The agent's session, if it is a worker of a background service.
    pub job: Option<Job>,
}

/// Polls one multiplexer, and caches what need not be read again.
#[derive(Default)]
pub struct Poller {
    caches: BTreeMap<AgentId, AgentCache>,
    viewers: Viewers,
    pub activity: PaneActivity,
}

#[derive(Default)]
struct AgentCache {
    /// The last screen, with the profile whose rules read it.
    screen: Option<(Arc<Screen>, Arc<Profile>)>,
    captured_at: Millis,
    transcripts: Transcripts,
    /// When the agent was last read in full, with its pane and its report then, if that reading can be used again.
    reading: Option<(Millis, Pane, Option<Report>)>,
}

impl Poller {
    pub fn poll(&mut self, mux: &dyn Mux, plan: &Plan) -> MuxPoll {
        if plan.polls_all {
            self.caches.retain(|id, _| plan.agents.iter().any(|agent| agent.identity.id == *id));
        }
        let began = Instant::now();
        let panes = mux.panes();
        let all_panes = panes.as_deref().unwrap_or_default();
        self.activity.listen(all_panes, plan.at + began.elapsed().as_millis() as Millis);
        let mut cached = Vec::new();
        let mut fresh = Vec::new();
        let mut sleepers = Vec::new();
        for agent in &plan.agents {
            let pane = all_panes.iter().find(|pane| pane.id == agent.identity.pane);
            if agent.is_asleep {
                sleepers.push(self.poll_sleeper(agent, pane, plan.at));
                continue;
            }
            match self.cached_poll(agent, pane, plan.at) {
                Some(poll) => cached.push((agent, poll)),
                None => fresh.push((agent, self.read_agent(mux, plan, agent, pane))),
            }
        }
        let shows_known_agent = |pane: &Pane| {
            cached.iter().chain(&fresh).any(|(PlannedAgent { identity, .. }, poll)| {
                let is_known = identity.harness != SHELL && (identity.adopted || identity.harness != GENERIC);
                identity.pane == pane.id && poll.life == Life::Foreground && is_known
            })
        };
        let unknown_panes = all_panes.iter().filter(|pane| plan.polls_all && !shows_known_agent(pane));
        let discovered = unknown_panes.flat_map(|pane| self.discover(mux, plan, pane)).collect();
        self.read_screens(mux, &mut fresh, plan.at);
        // The process is checked again last, so that an input box which an agent left behind is not taken as live.
        for (agent, poll) in &mut fresh {
            let has_no_terminal = || os::find(poll.process).is_some_and(|it| it.foreground.is_none());
            let has_lost_its_pane = panes.is_ok() && poll.pane.is_none() && has_no_terminal();
            poll.life =
                if has_lost_its_pane { Life::Dead } else { self.life(mux, plan, &agent.identity, poll) };
            let is_reusable = agent.is_cacheable
                && poll.life == Life::Foreground
                && poll.wrapper.is_none()
                && poll.entries.is_empty();
            let cache = self.caches.entry(poll.id).or_default();
            cache.reading =
                poll.pane.clone().filter(|_| is_reusable).map(|pane| (plan.at, pane, poll.report.clone()));
            poll.screen = cache.screen.as_ref().map(|(screen, _)| screen.clone());
        }
        let mut agents: Vec<AgentPoll> = cached.into_iter().chain(fresh).map(|(_, poll)| poll).collect();
        agents.extend(sleepers);
        agents.sort_by_key(|poll| poll.id);
        let ended = agents.iter().filter(|poll| poll.life == Life::Dead);
        let sleepers =
            ended.filter_map(|poll| Some((poll.process, find_sleeper(poll, all_panes)?))).collect();
        MuxPoll { panes, agents, discovered, sleepers }
    }

    /// Checks that a sleeper still runs, and forgets the screen of the CLI that it has replaced.
    fn poll_sleeper(&mut self, agent: &PlannedAgent, pane: Option<&Pane>, at: Millis) -> AgentPoll {
        let cache = self.caches.entry(agent.identity.id).or_default();
        cache.screen = None;
        cache.reading = None;
        let life = running(agent.identity.process).err().unwrap_or(Life::Foreground);
        AgentPoll { life, ..blank_poll(agent, pane, at) }
    }

    /// Returns the last reading again, if it showed nothing new and the pane has been quiet since well before it.
    fn cached_poll(&self, agent: &PlannedAgent, pane: Option<&Pane>, at: Millis) -> Option<AgentPoll> {
        let cache = self.caches.get(&agent.identity.id).filter(|_| agent.is_cacheable)?;
        let (read_at, last_pane, report) = cache.reading.as_ref()?;
        let (screen, profile) = cache.screen.as_ref()?;
        let is_valid = pane == Some(last_pane)
            && self.activity.quiet_since(&last_pane.id)? + OUTPUT_LAG_MS <= *read_at
            && screen.changed_at < *read_at
            && (*read_at..read_at + REREAD_MS).contains(&at)
            && Arc::ptr_eq(profile, &agent.profile)
            && os::find(agent.identity.process)?.has_keyboard();
        let screen = Some(screen.clone());
        is_valid.then(|| AgentPoll { screen, report: report.clone(), ..blank_poll(agent, pane, at) })
    }

    /// Reads an agent's process, report and transcripts.
    fn read_agent(
        &mut self,
        mux: &dyn Mux,
        plan: &Plan,
        agent: &PlannedAgent,
        pane: Option<&Pane>,
    ) -> AgentPoll {
        let identity = &agent.identity;
        let mut poll = blank_poll(agent, pane, plan.at);
        let is_local = !identity.adopted || identity.hooked;
        if let Some(harness) = harness::find(&identity.harness).filter(|_| is_local) {
            let paths = match &identity.transcript {
                Some(named) => [vec![named.clone()], harness.subagent_transcripts(named)].concat(),
                None if agent.needs_transcript => harness.transcripts(identity.process),
                None => Vec::new(),
            };
            poll.entries = self.caches.entry(identity.id).or_default().transcripts.read(harness, paths);
            poll.report = harness.report(identity.process);
            let session = poll.report.as_ref().and_then(|report| report.session.as_ref());
            let is_new_session = session.is_some() && session != identity.session.as_ref();
            poll.has_history = is_new_session && !harness.transcripts(identity.process).is_empty();
        }
        let shell_pid = pane.and_then(|pane| pane.pid).filter(|_| identity.harness == SHELL);
        poll.shell = shell_pid.and_then(|pid| occupant::shell_claim(pid, &plan.profiles, plan.at));
        poll.life = self.life(mux, plan, identity, &poll);
        poll
    }

    /// Brings the cached screens of these agents up to date, from their wrappers or else in one call to the multiplexer.
    fn read_screens(&mut self, mux: &dyn Mux, polls: &mut [(&PlannedAgent, AgentPoll)], at: Millis) {
        let mut to_capture = Vec::new();
        for (agent, poll) in polls {
            let cache = self.caches.entry(poll.id).or_default();
            let Some(pane) = poll.pane.as_ref().filter(|_| poll.life == Life::Foreground) else {
                cache.screen = None;
                continue;
            };
            let Some(wrapper) = muxhive_pty::wrapper_of(poll.process.pid) else {
                to_capture.extend(cache.screen_is_stale(agent, pane, at).then_some((*agent, pane)));
                continue;
            };
            let (capture, snapshot) = muxhive_pty::snapshot(wrapper.key.pid).unzip();
            cache.set_screen(capture, &agent.profile, at);
            poll.wrapper = snapshot;
            // A wrapped shell starts one agent after another, so model requests from before this one began were another's.
            if let Some(proxy) = poll.wrapper.as_mut().and_then(|wrapper| wrapper.proxy.as_mut())
                && os::age(poll.process).is_some_and(|age| proxy.traffic.at + age + 1000 < at)
            {
                proxy.traffic = Default::default();
            }
        }
        let panes: Vec<&Pane> = to_capture.iter().map(|(_, pane)| *pane).collect();
        let captures = if panes.is_empty() { Ok(Vec::new()) } else { mux.capture(&panes) };
        let mut captures =
            captures.inspect_err(|error| tracing::debug!("cannot capture: {error}")).into_iter().flatten();
        for (agent, _) in to_capture {
            let cache = self.caches.entry(agent.identity.id).or_default();
            cache.set_screen(captures.next().flatten(), &agent.profile, at);
        }
    }

    /// Finds the agents in a pane. If the pane only shows a session of a background service, that is the session's worker.
    fn discover(&mut self, mux: &dyn Mux, plan: &Plan, pane: &Pane) -> Vec<Discovered> {
        let Some(pid) = pane.pid else { return Vec::new() };
        let mut found = occupant::agents(pid, &plan.profiles, &plan.harnesses_by_hooks);
        if found.is_empty() {
            let proxied = occupant::proxied(pid, &plan.profiles);
            found.extend(proxied.map(|occupant| Found { occupant, viewer_of: None, in_view: true }));
        }
        let describe = |Found { mut occupant, viewer_of, in_view }| {
            let mut job = None;
            if let Some(service) = viewer_of {
                let worker = self.viewers.shown_worker(mux, pane, service, occupant.process, plan.at)?;
                job = service.job(worker);
                occupant = Occupant::new(&occupant.harness, worker);
            }
            let starting = os::age(occupant.process).is_some_and(|age| age < START_UP_MS);
            // Each poll finds the known agents again, and this reads several files.
            let is_new = plan.agents.iter().all(|agent| agent.identity.process != occupant.process);
            let project =
                occupant.cwd.as_deref().filter(|_| is_new).and_then(|cwd| repository::project(cwd.as_ref()));
            Some(Discovered { pane: pane.clone(), occupant, project, starting, in_view, job })
        };
        found.into_iter().filter_map(describe).collect()
    }

    /// Works out whether an agent runs, and whether its pane's keys reach it.
    fn life(&mut self, mux: &dyn Mux, plan: &Plan, identity: &Identity, poll: &AgentPoll) -> Life {
        let process = match running(identity.process) {
            Ok(process) => process,
            Err(life) => return life,
        };
        let service = harness::find(&identity.harness).and_then(|harness| harness.service());
        let pane_pid = poll.pane.as_ref().and_then(|pane| pane.pid);
        let is_on_pane = |pid| {
            pid == process.key.pid
                || os::process(pid).is_some_and(|root| root.foreground == process.foreground)
        };
        if identity.harness == SHELL {
            Life::Foreground
        } else if occupant::is_shell(identity.process.pid, &plan.profiles) {
            // The agent has run `exec bash`, which keeps the pid and the start time.
            Life::Dead
        } else if !muxhive_pty::has_keyboard(&process) {
            Life::Suspended
        } else if poll.report.is_none()
            && !identity.adopted
            && service.is_some_and(|it| it.is_viewer(identity.process))
        {
            // The agent's session has moved to a worker, which has yet to be found.
            Life::Detached
        } else if pane_pid.is_some_and(is_on_pane) {
            Life::Foreground
        } else if service.is_some_and(|service| service.is_worker(identity.process)) {
            let shown = poll.pane.as_ref().map(|pane| self.discover(mux, plan, pane)).unwrap_or_default();
            let is_shown =
                shown.iter().any(|found| found.in_view && found.occupant.process == identity.process);
            if is_shown { Life::Foreground } else { Life::Detached }
        } else if poll.pane.is_some() {
            nesting::life(identity, process, pane_pid)
        } else {
            Life::Foreground
        }
    }
}

/// Returns a process that runs, or else whether it is dead or cannot be read.
fn running(process: ProcessKey) -> Result<os::Process, Life> {
    os::try_find(process).map_err(|_| Life::Unknown)?.ok_or(Life::Dead)
}

/// Finds the sleeper of an agent whose process has ended. A sidecar that died as it started one has not stored it.
fn find_sleeper(poll: &AgentPoll, panes: &[Pane]) -> Option<Sleeper> {
    // In zellij the sleeper's pane has taken the place of the agent's, under another id.
    let mut candidates = panes.iter().filter(|pane| poll.pane.as_ref().is_none_or(|own| own.id == pane.id));
    candidates.find_map(|pane| {
        let (process, resume) = muxhive_pty::sleeper_under(pane.pid?)?;
        (resume.earlier == poll.process).then(|| Sleeper {
            process,
            pane: pane.id.clone(),
            resumes: resume.has_session,
        })
    })
}

/// Returns a poll of a running agent in which nothing has been read yet.
fn blank_poll(agent: &PlannedAgent, pane: Option<&Pane>, at: Millis) -> AgentPoll {
    let Identity { id, process, .. } = agent.identity;
    AgentPoll { id, process, at, life: Life::Foreground, pane: pane.cloned(), ..AgentPoll::default() }
}

impl AgentCache {
    fn screen_is_stale(&self, agent: &PlannedAgent, pane: &Pane, now: Millis) -> bool {
        let same_rules = self.has_rules_of(&agent.profile);
        let has_printed = pane.last_output.is_none_or(|printed| printed >= self.captured_at);
        agent.has_messages || !same_rules || has_printed || now.abs_diff(self.captured_at) >= RECAPTURE_MS
    }

    /// Caches a capture. The screen rules run only if the capture or the profile has changed.
    fn set_screen(&mut self, capture: Option<Capture>, profile: &Arc<Profile>, now: Millis) {
        self.captured_at = now;
        let Some(capture) = capture else {
            self.screen = None;
            return;
        };
        let last = self.screen.as_ref().map(|(screen, _)| screen);
        if self.has_rules_of(profile) && last.is_some_and(|last| last.capture == capture) {
            return;
        }
        let reading = profile.screen.read_after(last.map(|last| &last.reading), &capture);
        let changed_at =
            last.map_or(0, |last| if last.reading.text == reading.text { last.changed_at } else { now });
        self.screen = Some((Arc::new(Screen { capture, reading, changed_at }), profile.clone()));
    }

    /// Whether the cached screen was read by the rules of this profile.
    fn has_rules_of(&self, profile: &Arc<Profile>) -> bool {
        self.screen.as_ref().is_some_and(|(_, rules)| Arc::ptr_eq(rules, profile))
    }
}
