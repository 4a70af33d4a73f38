//! The floor as `status`, the bar and the plugin are given it.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use muxhive_core::light::Life;
use muxhive_protocol::{Agent, AgentId, Degraded, Floor, Millis, OPERATOR};

use crate::{AgentEntry, FloorState, Result};

/// How long a pane must have been unreadable or unrecognised before the floor shows it as degraded.
const DEGRADED_AFTER_MS: Millis = 2000;

impl FloorState {
    /// Returns every agent on the floor, the most urgent first, and the notices.
    pub fn floor(&self, now: Millis) -> Floor {
        let mut agents: Vec<_> = self.on_floor().map(|entry| self.view(entry, now)).collect();
        agents.extend(self.far_agents(now));
        agents.sort_by_key(|agent| (agent.rank(), Reverse(agent.state_ms), agent.id));
        let mail = self.unread_mail(OPERATOR);
        Floor {
            agents,
            notices: self.notices(now),
            style: self.settings.style,
            mail,
            harnesses: self.startable(),
            hosts: self.hosts(),
        }
    }

    /// Returns the ids of the agent CLIs, first those that have hooks installed or an agent on the floor.
    fn startable(&self) -> Vec<String> {
        let mut ids = self.harnesses.agent_clis();
        let with_hooks = self.hook_folders.iter().map(|(id, _)| id);
        let in_use = BTreeSet::from_iter(with_hooks.chain(self.on_floor().map(|it| &it.identity.harness)));
        ids.sort_by_key(|id| !in_use.contains(id));
        ids
    }

    /// Returns the agent with this id as the floor shows it.
    pub fn view_of(&self, id: AgentId, now: Millis) -> Result<Agent> {
        Ok(self.view(self.get(id)?, now))
    }

    /// Whether a config folder that the agent reads holds the hooks. For an adopted program, any folder counts.
    pub fn has_hooks_installed(&self, entry: &AgentEntry) -> bool {
        let is_read = |folder| entry.identity.adopted || entry.config_folders.contains(folder);
        let mut installed = self.hook_folders.iter();
        installed.any(|(harness, folder)| *harness == entry.identity.harness && is_read(folder))
    }

    /// Returns an agent as the floor shows it.
    pub fn view(&self, entry: &AgentEntry, now: Millis) -> Agent {
        let AgentEntry { identity, surroundings, attention, .. } = entry;
        let muxhive_core::Agent { light, queue, leash, meter, profile, control_state, turns, .. } =
            &entry.agent;
        let todo = turns.todo().summary();
        let share_done = todo.as_ref().map(|todo| (todo.done * 100 / todo.total) as u8);
        let context = meter.context(&profile.usage);
        let degraded = [
            (light.life() == Life::Detached).then_some(Degraded::Detached),
            entry.hook_problem(self.has_hooks_installed(entry)),
            entry.bypasses_proxy.then_some(Degraded::NoProxy),
            entry.read_error_after(DEGRADED_AFTER_MS, now),
        ];
        let subagent_calls =
            light.tools().iter().filter(|call| self.harnesses.runs_subagent(&identity.harness, call));
        let mut agent = Agent {
            id: identity.id,
            name: identity.name.clone(),
            harness: identity.harness.clone(),
            mux: identity.mux,
            mux_socket: identity.mux_socket.clone(),
            pane: identity.pane.clone(),
            position: entry.launch.position.clone(),
            pid: identity.process.pid,
            cwd: surroundings.cwd.clone().or_else(|| identity.cwd.clone()),
            session: identity.session.clone(),
            state: light.state(),
            state_ms: now.saturating_sub(light.since()),
            activity: light.activity(),
            station: light.station(),
            evidence: light.evidence(now),
            degraded: degraded.into_iter().flatten().filter(|_| !entry.has_ended()).collect(),
            control: entry.agent.control(),
            control_reason: leash.reason.clone(),
            tripped: leash.is_tripped(),
            queued: queue.open_count() as u32,
            hold: queue.hold(),
            hold_overdue: queue.hold_overdue(now),
            next_run_ms: entry.next_run_at.map(|at| at.saturating_sub(now)),
            unread: attention.marks.unread,
            snoozed: attention.is_snoozed(now),
            branch: surroundings.branch.clone(),
            changes: entry.worktree.changes,
            check: entry.worktree.check,
            conflicts: entry.worktree.conflicts,
            pr: entry.worktree.pr,
            ports: surroundings.ports.clone(),
            asleep: entry.is_asleep(),
            restart_due: entry.launch.restart_due,
            memory_mb: entry.resources.memory_mb.filter(|_| !entry.has_ended()),
            cpu_percent: entry.resources.cpu_percent.filter(|_| !entry.has_ended()),
            subagents: light.subagents() + subagent_calls.count() as u32,
            background: entry.background(),
            topic: entry.topic(),
            project: identity.project.clone(),
            answer: turns.answer(light).map(str::to_owned),
            turn_ended_ms: turns.ended_ms(),
            todo,
            tool: light.tool(),
            lane: None,
            lane_behind: Vec::new(),
            lane_approved: false,
            log: entry.reported_line.clone(),
            progress: entry.progress.or(share_done),
            context: context.map(|(percent, _)| percent),
            context_tokens: meter.tokens(),
            context_estimated: context.is_some_and(|(_, estimated)| estimated),
            usage: meter.totals,
            limited_until_ms: entry.agent.quota.resets_at().filter(|_| !entry.has_ended()),
            plan: self.plan_status(entry, now).map(Box::new),
            gates: leash.gates.clone(),
            goal: leash.goal.clone(),
            steers: leash.steers.len() as u32,
            warning: control_state.warning.clone(),
            refused: entry.refused_command(now),
            shared_files: self.shared_files(entry),
            approval: entry.approvals.unanswered().next().map(|request| request.id),
            hive: None,
            host: None,
        };
        self.add_lane_to(&mut agent);
        self.add_reserve_to_view(entry, &mut agent, now);
        if let Some(status) = self.hive.get(&identity.name) {
            status.add_to(&mut agent, now);
        }
        agent
    }
}
