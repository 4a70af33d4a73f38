//! Applying what a poll found of one agent: its process, pane, screen, report and transcript.

use std::path::PathBuf;
use std::sync::Arc;

use muxhive_core::delivery::Delivery;
use muxhive_core::delivery::guard::PaneSnapshot;
use muxhive_core::light::{Claim, Ending, Life, Observation, RecordedEvent};
use muxhive_core::pane::{Pane, WrapperSnapshot};
use muxhive_core::profile::{Ability, GENERIC};
use muxhive_core::report::{Entry, ProxyReport, Record, Report, Status};
use muxhive_core::screen::{Input, Shows};
use muxhive_protocol::{Activity, AgentId, Degraded, Millis, MuxKind, ProcessKey, Source};

use crate::{AgentEntry, Cause, Change, Effect, Harnesses, Screen};

/// For this long after it has changed, the screen of an unknown CLI counts as work.
const OUTPUT_IS_WORK_MS: Millis = 1500;

/// How long a screen must go unrecognised before the person is told. An editor or a pager is closed sooner.
const NOTICE_AFTER_MS: Millis = 60_000;

/// How long a screen must go unrecognised while a message waits. Gemini CLI takes some seconds to restart itself.
const NOTICE_IF_QUEUED_MS: Millis = 10_000;

/// What one poll found of one agent.
#[derive(Default)]
pub struct AgentPoll {
    /// The agent that was polled.
    pub id: AgentId,
    /// The process that was examined. The poll is ignored if the agent has moved to another process since.
    pub process: ProcessKey,
    /// When the poll began.
    pub at: Millis,
    /// Whether the process runs, and has its pane's keyboard.
    pub life: Life,
    /// The agent's pane, if its multiplexer still lists it.
    pub pane: Option<Pane>,
    /// The pane's screen, if it could be read.
    pub screen: Option<Arc<Screen>>,
    /// What the harness says of itself outside its hooks.
    pub report: Option<Report>,
    /// Whether the report names a new session that already has a transcript.
    pub has_history: bool,
    /// What a shell is doing, going by its processes.
    pub shell: Option<Claim>,
    /// The new entries of the agent's transcripts, each with its file.
    pub entries: Vec<(PathBuf, Entry)>,
    /// What the agent's wrapper knows, if it has one.
    pub wrapper: Option<WrapperSnapshot>,
}

impl Change<'_> {
    /// Applies a poll of one agent, and returns the delivery that the writer is to start now, if nothing holds it.
    pub fn apply_poll(&mut self, poll: AgentPoll) -> Option<Delivery> {
        let (id, now) = (poll.id, self.now);
        let entry = self.get(id).ok().filter(|entry| entry.identity.process == poll.process)?;
        let hooks_installed = self.has_hooks_installed(entry);
        let store_fails = self.store_fails;
        let harnesses = self.harnesses.clone();
        let entry = self.entry_mut(id).ok()?;
        entry.agent.queue.unstored = store_fails;
        if entry.is_asleep() || entry.is_falling_asleep() {
            entry.observe_sleeper(poll, now);
            return None;
        }
        entry.hooks_at_launch = poll.wrapper.as_ref().map_or(entry.hooks_at_launch, |it| it.gave_hooks);
        entry.agent.gives_receipts = entry.gives_receipts(hooks_installed);
        // Hooks name a new session sooner and more exactly than a report does.
        let needs_report = !entry.identity.hooked || entry.agent.light.missed_hooks;
        let session = poll.report.as_ref().and_then(|report| report.session.clone()).filter(|_| needs_report);
        // Another session in the same process means that the conversation was cleared.
        if session.is_some() && entry.identity.session.is_some() && entry.identity.session != session {
            entry.agent.hold_after_clear(now);
            entry.identity.transcript = None;
        }
        if let Some(session) = &session {
            entry.forget_other_session(session);
        }
        entry.launch.has_turns |= poll.has_history;
        let before = entry.agent.light.state();
        entry.observe(poll, now);
        entry.track_read_error(&*harnesses, now);
        let delivery = entry.agent.start_delivery(now);
        if entry.agent.light.state() != before {
            let (state, evidence) = (entry.agent.light.state(), entry.agent.light.evidence(now));
            let name = &entry.identity.name;
            let line = format!("{name}: {state} by {}: {}", evidence.source, evidence.detail);
            self.effects.push(Effect::Debug(line));
        }
        if let Some(session) = session {
            _ = self.set_session(id, &session);
        }
        delivery
    }
}

impl AgentEntry {
    /// Whether a hook or a transcript can report the agent's prompts.
    fn gives_receipts(&self, hooks_installed: bool) -> bool {
        let profile = &self.agent.profile;
        let has_source = profile.can(Ability::Transcript) || self.hooks_at_launch || hooks_installed;
        profile.can(Ability::Receipt) && (self.identity.hooked || has_source && !self.identity.adopted)
    }

    fn observe(&mut self, poll: AgentPoll, now: Millis) {
        let AgentPoll { at, life, pane, screen, report, shell, entries, wrapper, .. } = poll;
        let proxy = wrapper.as_ref().and_then(|wrapper| wrapper.proxy.as_ref());
        if let Some(proxy) = proxy {
            self.apply_proxy_report(proxy, now);
        }
        self.apply_transcript(entries, report.is_some(), now);
        let mut pane = pane.unwrap_or_default();
        if let Some(wrapper) = &wrapper {
            // The multiplexer also counts the keys that the wrapper keeps back, and those that were meant for the multiplexer.
            pane.last_input = wrapper.last_input;
            pane.input_is_guessed = false;
            // `fenced` means that the wrapper keeps the person's keys back while a message is typed.
            pane.scrolled &= !wrapper.fenced;
        }
        // zellij gives a pane as the person has scrolled it, which shows old output.
        let is_live = !pane.scrolled || wrapper.is_some() || self.identity.mux == MuxKind::Tmux;
        let reading =
            screen.as_ref().map(|screen| &screen.reading).filter(|_| is_live && life == Life::Foreground);
        let output = screen.as_ref().filter(|_| self.agent.profile.light.output_is_work);
        let any_report = report.as_ref().or(wrapper.as_ref().and_then(|wrapper| wrapper.report.as_ref()));
        let observation = Observation {
            life,
            report: any_report.and_then(|report| report_claim(report, at)),
            reading,
            fallback: shell.or_else(|| output_claim(output?, &pane, at)),
            focused: pane.focused,
            traffic: proxy.map(|proxy| &proxy.traffic),
        };
        let status = report.as_ref().map(|report| report.status);
        let snapshot = PaneSnapshot {
            at,
            pane: self.identity.pane.clone(),
            pane_pid: pane.pid.unwrap_or(0),
            input: reading.map(|reading| reading.input.clone()).unwrap_or_default(),
            last_input: pane.last_input,
            input_is_guessed: pane.input_is_guessed,
            scrolled: pane.scrolled,
            menu_open: status == Some(Status::Dialog),
            readable: screen.is_some(),
            wrapper: wrapper.as_ref().map(|wrapper| wrapper.wrapper),
        };
        let is_new = |new: &&Arc<Screen>| self.screen.as_ref().is_none_or(|last| !Arc::ptr_eq(last, new));
        if let Some(screen) = screen.as_ref().filter(is_new) {
            self.agent.light.record(at, || RecordedEvent::Screen(screen.capture.clone()));
        }
        let ending = self.agent.observe(observation, snapshot, now);
        // A turn that the proxy did not see has bypassed it. An unknown CLI is exempt: any output looks like its turn.
        let proxy_saw_nothing = proxy.is_some_and(|proxy| proxy.traffic.is_silent());
        if ending == Some(Ending::Finished) && proxy_saw_nothing && self.identity.harness != GENERIC {
            self.note_proxy_bypassed(
                "a turn went by with no request through it; have the CLI take its base URL from the environment",
            );
        }
        self.has_background_shell = status == Some(Status::Rest { background: true });
        self.focused = pane.focused;
        self.screen = screen;
        if !pane.position.is_empty() {
            self.launch.position = pane.position;
        }
    }

    /// Applies new transcript entries. A file that was found by its folder may be another agent's, so its entries
    /// count only once it has given a receipt.
    fn apply_transcript(&mut self, entries: Vec<(PathBuf, Entry)>, found_by_pid: bool, now: Millis) {
        for (path, entry) in entries {
            let is_own_file = found_by_pid
                || self.identity.transcript.is_some()
                || self.receipt_from.as_ref() == Some(&path);
            let is_receipt = match &entry.record {
                Record::Prompt(text) => self.agent.prompt(text, entry.at, Source::Report),
                _ => false,
            };
            if is_receipt {
                self.receipt_from = Some(path);
            }
            if is_own_file || is_receipt {
                let hooks_arrive = self.identity.hooked && !self.agent.light.missed_hooks;
                self.agent.turns.transcript(&entry, hooks_arrive);
                self.agent.quota.transcript(&entry, now);
            }
            let Entry { at, record } = entry;
            match record {
                // A first turn gives the context's size before the receipt that shows whose transcript it is.
                Record::ContextSize(size) if is_own_file || self.agent.meter.context_size.is_none() => {
                    self.agent.meter.context_size = Some(size);
                }
                _ if !is_own_file => {}
                Record::Answer(text) => {
                    self.launch.has_turns = true;
                    self.agent.record_answer(text, at);
                }
                Record::Scheduled => self.agent.control_state.takeover.scheduled_at = Some(at),
                Record::Interrupted => self.agent.light.interrupted_at(at),
                Record::Failed { cause, detail } => self.agent.light.failed_at(at, cause, &detail),
                Record::Usage(usage) if !self.is_metered_by_proxy() => {
                    // `true` has it count towards the context's fill, which a subagent's usage does not.
                    self.agent.count_usage(&usage, at, true, now)
                }
                Record::SubagentUsage(usage) if !self.is_metered_by_proxy() => {
                    self.agent.count_usage(&usage, at, false, now);
                }
                Record::Prompt(_) | Record::Usage(_) | Record::SubagentUsage(_) | Record::ContextSize(_) => {}
                Record::Windows(_) | Record::LimitReset(_) => {}
            }
        }
    }

    fn apply_proxy_report(&mut self, proxy: &ProxyReport, now: Millis) {
        self.bypasses_proxy &= proxy.traffic.is_silent();
        self.proxy_has_usage = !proxy.used.is_empty();
        if let Some(why) = &proxy.error {
            self.note_proxy_bypassed(why);
        }
        if self.is_metered_by_proxy() {
            for used in &proxy.used {
                self.agent.count_usage(&used.usage, used.at, used.in_turn, now);
            }
        }
    }

    /// Whether usage is counted from the proxy. The proxy and the transcript give a request different ids,
    /// so only one of them may count.
    fn is_metered_by_proxy(&self) -> bool {
        self.proxy_has_usage && !self.identity.hooked
    }

    fn note_proxy_bypassed(&mut self, why: &str) {
        if !self.bypasses_proxy {
            self.pending_notices.push((Cause::OneOff, format!("it runs without the proxy: {why}")));
        }
        self.bypasses_proxy = true;
    }

    /// Keeps track of how long the pane has been unreadable or unrecognised, and tells the person once.
    fn track_read_error(&mut self, harnesses: &dyn Harnesses, now: Millis) {
        let error = match &self.screen {
            _ if self.agent.light.life() != Life::Foreground || self.agent.light.starting(now) => None,
            None => Some(Degraded::PaneUnreadable),
            Some(_) if self.agent.snapshot.scrolled || !self.has_screen_rules() => None,
            Some(screen) => {
                (screen.reading.input == Input::Unrecognised).then_some(Degraded::ScreenUnrecognised)
            }
        };
        if error != self.read_error.map(|(error, _)| error) {
            self.read_error = error.map(|error| (error, now));
        }
        let delay = if self.agent.queue.next().is_some() { NOTICE_IF_QUEUED_MS } else { NOTICE_AFTER_MS };
        if !self.screen_notice_shown
            && self.read_error_after(delay, now) == Some(Degraded::ScreenUnrecognised)
        {
            self.screen_notice_shown = true;
            let text = format!(
                "its screen is not recognised, so messages wait. `muxhive queue force ID` sends one; \
                 a rule in {} fixes it; `muxhive record {}` saves it for a bug report",
                harnesses.profile_file(&self.identity.harness).display(),
                self.identity.name
            );
            self.pending_notices.push((Cause::ScreenUnrecognised(self.id()), text));
        }
    }

    /// Returns what is wrong with reading the pane, once the problem has lasted for `span`.
    pub(crate) fn read_error_after(&self, span: Millis, now: Millis) -> Option<Degraded> {
        self.read_error.filter(|(_, since)| now >= since + span).map(|(error, _)| error)
    }
}

/// Turns a harness's report into evidence for the light.
fn report_claim(report: &Report, now: Millis) -> Option<Claim> {
    let shows = match report.status {
        Status::Working => Shows::Working(Activity::Thinking),
        Status::NeedsYou => Shows::NeedsYou,
        Status::Rest { .. } => Shows::Rest,
        // Only the screen can tell whether the person opened the dialog.
        Status::Dialog => return None,
    };
    Some(Claim { since: report.at.min(now), ..Claim::new(Source::Report, shows, &report.detail, now) })
}

/// Takes recent output for work, unless it is the echo of a person's keys.
fn output_claim(screen: &Screen, pane: &Pane, now: Millis) -> Option<Claim> {
    let is_echo = pane.last_input.is_some_and(|input| screen.changed_at < input + OUTPUT_IS_WORK_MS);
    let is_printing = now < screen.changed_at + OUTPUT_IS_WORK_MS && !is_echo;
    is_printing.then(|| Claim::new(Source::Screen, Shows::Working(Activity::Thinking), "it is printing", now))
}
