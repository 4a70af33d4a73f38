//! Sleep: when an agent's process may be ended, and how its entry passes to the sleeper and back to the CLI.
//!
//! A sleeping agent keeps its entry, and counts as running and at rest. Its process is the sleeper in its pane.

use muxhive_core::delivery::guard::{MAX_SNAPSHOT_AGE_MS, PaneSnapshot};
use muxhive_core::light::{Light, Observation};
use muxhive_core::screen::Input;
use muxhive_core::sleep::Asleep;
use muxhive_protocol::{AgentId, Hold, Millis, ProcessKey, Source, State, fail, require};

use crate::model::sleep::Transition;
use crate::{AgentChange, AgentEntry, AgentPoll, Cause, Change, FloorState, Resources, Result};

/// How many agents may be starting at once before no more are woken for their messages.
const MAX_WAKING: usize = 4;

/// How long messages wait for a woken agent to load its conversation.
const LOAD_TIMEOUT_MS: Millis = 60_000;

/// How long the screen of an agent that loads its conversation late has to stay the same for that to be over.
const DRAWN_MS: Millis = 2000;

/// Why an agent's process is ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The agent is to sleep until something wakes it.
    Sleep,
    /// The agent is to be woken at once.
    Restart,
}

/// The process that has taken the place of an agent's CLI.
pub struct Sleeper {
    /// The process that waits in the pane.
    pub process: ProcessKey,
    /// The id of the pane, which zellij changes.
    pub pane: String,
    /// Whether the process will resume the agent's conversation, and not start a new one.
    pub resumes: bool,
}

impl AgentEntry {
    /// Whether the agent's CLI has been ended, and a sleeper waits in its pane.
    pub fn is_asleep(&self) -> bool {
        self.launch.asleep.is_some()
    }

    /// Whether the agent's pane is being given to a sleeper.
    pub fn is_falling_asleep(&self) -> bool {
        self.transition == Some(Transition::FallingAsleep)
    }

    /// Whether the agent has been woken, and has yet to load its conversation.
    pub fn is_loading(&self) -> bool {
        matches!(self.transition, Some(Transition::Loading { .. }))
    }

    /// Returns why the agent's process may not be ended at present, as a clause that follows its name.
    pub fn why_not_now(&self, purpose: Purpose) -> Option<&'static str> {
        let queue = &self.agent.queue;
        let is_changing = self.is_asleep() || self.transition.is_some() || self.agent.control_state.stopping;
        // Such a message would wake the agent again at once.
        let is_message_due = queue.next().is_some()
            && !matches!(queue.hold(), Some(Hold::Paused | Hold::Held | Hold::Review | Hold::Error));
        let has_background_work = self.background() > 0 || self.agent.light.subagents() > 0;
        let stash = self.agent.profile.stop.hidden_draft.as_ref().zip(self.reading());
        let has_stashed_draft = stash.is_some_and(|(pattern, reading)| pattern.0.is_match(&reading.text));
        let first = |obstacles: &[(bool, &'static str)]| {
            obstacles.iter().find_map(|(applies, obstacle)| applies.then_some(*obstacle))
        };
        let lasting = [
            (self.has_ended(), "has ended; `muxhive restore` starts it"),
            (has_background_work, "has work running in the background; end that first"),
            (
                self.continues_by_itself(),
                "will go on by itself when its usage limit resets; cancel that first",
            ),
            (self.launch.timers > 0, "has scheduled a prompt for itself; have it cancel that first"),
        ];
        let passing = [
            (has_stashed_draft, "has a stashed draft; send or clear it first"),
            (is_changing, "is being stopped, put to sleep or woken; try again"),
            (self.hook_holds > 0, "waits for its worktree; try again"),
            (purpose == Purpose::Sleep && is_message_due, "has a message waiting; try again after its turn"),
        ];
        first(&lasting).or(self.agent.why_in_use()).or(first(&passing))
    }

    /// Whether the agent rests, but its last turn has yet to settle or a person's last key has yet to show.
    pub fn is_coming_to_rest(&self) -> bool {
        let agent = &self.agent;
        let is_unsettled = !agent.light.settled(agent.snapshot.at) || self.is_loading();
        let is_at_rest = agent.light.state().at_rest() && agent.snapshot.input == Input::Empty;
        is_at_rest && (is_unsettled || agent.was_just_typed_at())
    }

    /// Whether the agent has rested untouched for `span`, and nothing known keeps it from sleeping. One whose last turn
    /// failed stays awake, so that its pane goes on showing why.
    pub fn is_due_to_sleep(&self, span: Millis, now: Millis) -> bool {
        let agent = &self.agent;
        let used_at = agent.light.since().max(agent.snapshot.last_input.unwrap_or(0));
        matches!(agent.light.state(), State::Idle | State::Done)
            && now >= used_at.saturating_add(span)
            && self.is_recognised()
            && self.launch.has_turns
            && self.surroundings.ports.is_empty()
            && self.why_not_now(Purpose::Sleep).is_none()
    }

    /// Applies a poll of a sleeper. A poll of an agent that is only falling asleep is ignored.
    pub(crate) fn observe_sleeper(&mut self, poll: AgentPoll, now: Millis) {
        let Some(asleep) = self.launch.asleep else { return };
        let pane = poll.pane.unwrap_or_default();
        let seen = Observation {
            life: poll.life,
            fallback: Some(asleep.claim(poll.at)),
            focused: pane.focused,
            ..Observation::default()
        };
        let snapshot = PaneSnapshot {
            at: poll.at,
            pane: self.identity.pane.clone(),
            pane_pid: pane.pid.unwrap_or(0),
            ..PaneSnapshot::default()
        };
        self.agent.queue.asleep = true;
        self.agent.observe(seen, snapshot, now);
        self.focused = pane.focused;
        if !pane.position.is_empty() {
            self.launch.position = pane.position;
        }
    }

    /// Whether an agent that resumes a conversation, and whose first hook came at `hooked_at`, has finished drawing it.
    ///
    /// A harness that `resumes_late` runs that hook as the loading begins, and drops a paste until its screen is still.
    pub fn has_drawn_conversation(&self, hooked_at: Option<Millis>, now: Millis) -> bool {
        let still_since =
            hooked_at.zip(self.screen.as_ref()).map(|(hook, screen)| hook.max(screen.changed_at));
        !self.agent.profile.start.resumes_late || still_since.is_some_and(|since| now >= since + DRAWN_MS)
    }

    /// Ends the loading of a woken agent once a message would reach its conversation.
    fn track_loading(&mut self, has_hooks: bool, now: Millis) {
        let Some(Transition::Loading { since, hooked_at, was_failing }) = self.transition else { return };
        // The CLI draws the old conversation again, and neither its last error nor its last answer is news.
        self.agent.queue.failing &= was_failing;
        let light = &self.agent.light;
        if light.state().at_rest() {
            self.attention.debounce.skip_current_state(&self.agent);
        }
        let is_hooked = !has_hooks || self.runs_own_hooks || light.evidence(now).source == Source::Hook;
        let hooked_at = hooked_at.or(is_hooked.then_some(now));
        let is_loaded = light.state().at_rest()
            && light.settled(self.agent.snapshot.at)
            && self.has_drawn_conversation(hooked_at, now);
        let is_over = is_loaded || now.abs_diff(since) >= LOAD_TIMEOUT_MS;
        self.transition = (!is_over).then_some(Transition::Loading { since, hooked_at, was_failing });
    }

    /// Forgets the sleep of an agent that has ended, and tells the person if it was meant to wake.
    fn end_sleep(&mut self) {
        let was_wanted = self.launch.restart_due || self.agent.queue.open_count() > 0;
        if (self.is_loading() || self.is_asleep() && was_wanted) && !self.agent.control_state.stopping {
            let name = &self.identity.name;
            let text = format!("it has ended and did not wake; see its pane, and `muxhive restore {name}`");
            self.pending_notices.push((Cause::OneOff, text));
        }
        self.launch.asleep = None;
        self.launch.restart_due = false;
        self.transition = None;
    }
}

impl FloorState {
    /// Returns the sleepers that are to be woken now: those of a restart, and those whose sleep is all that holds a
    /// message. Only a few agents start at a time.
    pub fn sleepers_to_wake(&self, now: Millis) -> Vec<ProcessKey> {
        let is_wanted = |entry: &&AgentEntry| {
            entry.is_asleep()
                && !entry.agent.control_state.stopping
                && (entry.launch.restart_due || entry.agent.queue.hold() == Some(Hold::Asleep))
        };
        let mut wanted = Vec::from_iter(self.watched().filter(is_wanted).map(|entry| entry.identity.process));
        if !wanted.is_empty() {
            let starting =
                self.watched().filter(|it| it.is_loading() && it.agent.light.starting(now)).count();
            wanted.truncate(MAX_WAKING.saturating_sub(starting));
        }
        wanted
    }
}

impl AgentChange<'_> {
    /// Marks the agent as falling asleep, unless a fresh poll forbids that. From then on no message is typed.
    pub fn begin_sleep(&mut self, purpose: Purpose) -> Result<()> {
        let name = &self.identity.name;
        if let Some(obstacle) = self.why_not_now(purpose) {
            fail!(Refused, "{name} {obstacle}");
        }
        let is_fresh =
            self.now.checked_sub(self.agent.snapshot.at).is_some_and(|age| age <= MAX_SNAPSHOT_AGE_MS);
        require!(is_fresh, Unavailable, "the pane of {name} is slow to be read; try again");
        self.entry.transition = Some(Transition::FallingAsleep);
        Ok(())
    }

    /// Takes back [`Self::begin_sleep`], for an agent whose pane has got no sleeper.
    pub fn abandon_sleep(&mut self) {
        self.entry.transition.take_if(|it| *it == Transition::FallingAsleep);
    }

    /// Makes a sleeper the agent's process.
    pub fn fall_asleep(&mut self, sleeper: Sleeper, purpose: Purpose) {
        let entry = &mut *self.entry;
        let asleep = Asleep { failure: entry.agent.light.failure_cause() };
        entry.transition = None;
        entry.launch.asleep = Some(asleep);
        entry.launch.restart_due = purpose == Purpose::Restart;
        entry.identity.process = sleeper.process;
        entry.identity.pane = sleeper.pane;
        if !sleeper.resumes {
            entry.identity.session = None;
            entry.identity.transcript = None;
        }
        entry.screen = None;
        entry.read_error = None;
        entry.resources = Resources::default();
        let agent = &mut entry.agent;
        agent.light = Light::new(/* starting */ false, agent.light.unseen, self.now);
        let seen = Observation { fallback: Some(asleep.claim(self.now)), ..Observation::default() };
        agent.light.observe(seen, &agent.profile.light, self.now);
        entry.attention.debounce.skip_current_state(agent);
    }

    /// Makes a CLI that the sleeper has started the agent's process. An agent that is awake stays as it is.
    pub fn note_woken(&mut self, process: ProcessKey) {
        let entry = &mut *self.entry;
        if entry.launch.asleep.take().is_none() {
            return;
        }
        let was_failing = entry.agent.queue.failing;
        entry.transition = Some(Transition::Loading { since: self.now, hooked_at: None, was_failing });
        entry.launch.woken_at = Some(self.now);
        entry.launch.restart_due = false;
        entry.identity.process = process;
        entry.runs_own_hooks = false;
        // The CLI's start-up must not count as a turn, whose snapshot `undo` would go back to.
        entry.is_between_turns = false;
        entry.agent.light = Light::new(/* starting */ true, entry.agent.light.unseen, self.now);
        entry.agent.forget_key_settings();
    }

    /// Sets whether the agent is to be restarted as soon as that disturbs nothing.
    pub fn set_restart_due(&mut self, is_due: bool) {
        self.entry.launch.restart_due = is_due;
    }

    /// Notes what the agent's processes use.
    pub fn set_resources(&mut self, resources: Resources) {
        self.entry.resources = resources;
    }
}

impl Change<'_> {
    /// Holds the queue of an agent that is asleep, or on its way there or back, and of no other.
    pub(crate) fn track_sleep(&mut self, id: AgentId) -> Result<()> {
        let entry = self.get(id)?;
        let has_hooks = entry.is_loading() && (entry.hooks_at_launch || self.has_hooks_installed(entry));
        let now = self.now;
        let entry = self.entry_mut(id)?;
        if entry.has_ended() {
            entry.end_sleep();
        }
        entry.track_loading(has_hooks, now);
        let is_away = entry.is_asleep() || entry.transition.is_some();
        if is_away || entry.agent.queue.asleep {
            entry.agent.queue.asleep = is_away;
            entry.agent.update_hold(now);
        }
        Ok(())
    }
}
