//! The events of one simulation, its clock, and the faults that its seed allows.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use muxhive_core::profile::Profile;
use muxhive_protocol::{Hook, KeyBinding, KeyBindings, Millis};

use crate::cli::{Cli, Pane};
use crate::engine::{Sidecar, Task};
use crate::oracle::{SentMessage, Verdict};
use crate::people::{Key, OperatorRequest};
use crate::store::Disk;
use crate::writer::Write;

/// True time, which never jumps.
pub type Time = u64;

/// How long faults go on at the start of a simulation.
const FAULT_PHASE_MS: Time = 30_000;

/// How long the pane must stay the same for all to be calm. It is longer than any timeout of a delivery.
const CALM_MS: Time = 14_000;

const HARNESSES: [&str; 4] = ["claude", "codex", "gemini", "opencode"];

pub static PROFILES: LazyLock<[Arc<Profile>; 4]> = LazyLock::new(|| {
    HARNESSES.map(|harness| {
        let file = format!("{}/../../hooks/harnesses/{harness}/profile.toml", env!("CARGO_MANIFEST_DIR"));
        Arc::new(toml::from_str(&std::fs::read_to_string(file).unwrap()).unwrap())
    })
});

/// How often each thing goes wrong, in percent. A seed disables about half, so that they do not mask the rest.
#[derive(Debug, Default)]
pub struct Faults {
    pub lost_hook: u8,
    pub late_hook: u8,
    pub doubled_hook: u8,
    pub stale_screen: u8,
    pub slow_poll: u8,
    pub swallowed_enter: u8,
    pub enter_as_newline: u8,
    pub failed_write: u8,
    pub crash: u8,
    pub clock_jump: u8,
    pub full_disk: u8,
    pub death: u8,
    pub unprompted_turn: u8,
    /// How often the person types.
    pub keys: u8,
    /// How often the person types just as the writer takes a step.
    pub racing_keys: u8,
    /// How often the operator makes a request.
    pub requests: u8,
}

/// Something that is scheduled to happen.
#[derive(Debug)]
pub enum Event {
    /// The next second's faults, keys and operator's requests are chosen at random.
    Tick,
    Key(Key),
    OperatorRequest(OperatorRequest),
    Send,
    UnpromptedTurn,
    Die,
    /// The turn with this number goes on.
    TurnStep(u32),
    /// The turn with this number opens a permission dialog.
    OpenDialog(u32),
    Draw(Rc<Pane>),
    /// A late or doubled hook arrives.
    LateHook(Box<Hook>),
    /// A write reaches the pane.
    Land(Box<Write>),
    /// The sidecar with this number runs a task, unless it has crashed.
    Task(u32, Task),
    Crash,
    StartSidecar,
}

/// One simulation: all that is true, and the sidecar that has to find it out.
pub struct World {
    pub rng: Rng,
    pub time: Time,
    /// What the clock showed at time 0.
    epoch: Millis,
    /// When the clock last jumped.
    pub clock_jumped_at: Option<Time>,
    events: BTreeMap<(Time, u32), Event>,
    /// How many events have been scheduled, which orders those due at the same time.
    scheduled: u32,
    pub faults: Faults,
    /// Whether hooks come and polls are quick, so that no turn can end unnoticed.
    pub reliable: bool,
    pub harness: &'static str,
    pub profile: Arc<Profile>,
    /// Whether the agent runs under `muxhive run`.
    pub wrapped: bool,
    /// Whether the operator forces each message as soon as it is queued.
    pub forces_messages: bool,
    /// Whether the operator has paused the agent.
    pub paused: bool,
    /// Whether the operator has held the queue.
    pub held: bool,
    pub cli: Cli,
    pub sidecar: Option<Sidecar>,
    pub disk: Disk,
    /// The number of the latest sidecar, counted from 1.
    pub sidecar_number: u32,
    pub sidecar_started: Time,
    /// Each message that was sent, by its index.
    pub sent: Vec<SentMessage>,
    /// A line for each event, if the simulation is traced.
    pub trace: Option<Vec<String>>,
}

impl World {
    pub fn new(seed: u64, traced: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut rate = |max: u8| if rng.bool() { rng.u8(1..=max) } else { 0 };
        let faults = Faults {
            lost_hook: rate(100),
            late_hook: rate(50),
            doubled_hook: rate(30),
            stale_screen: rate(100),
            slow_poll: rate(10),
            swallowed_enter: rate(20),
            enter_as_newline: rate(60),
            failed_write: rate(20),
            crash: rate(12),
            clock_jump: rate(4),
            full_disk: rate(6),
            death: rate(2),
            unprompted_turn: rate(30),
            keys: rate(40),
            racing_keys: rate(25),
            requests: rate(30),
        };
        let harness = rng.usize(..HARNESSES.len());
        let wrapped = rng.bool();
        let forces_messages = rng.u8(..5) == 0;
        let trace = traced.then(|| {
            vec![format!("{}, wrapped: {wrapped}, forced: {forces_messages}, {faults:?}", HARNESSES[harness])]
        });
        let mut binding = |rebound: &str| match rng.u8(..20) {
            0 => KeyBinding::Unavailable,
            1..=4 => KeyBinding::Rebound(rebound.to_owned()),
            _ => KeyBinding::Default,
        };
        // A rebound submit key is Alt-Enter, and a rebound interrupt key is Ctrl-Q.
        let keys = KeyBindings { submit: binding("\x1b[13;3u"), interrupt: binding("\x1b[113;5u") };
        Self {
            rng,
            time: 0,
            epoch: 1_000_000_000,
            clock_jumped_at: None,
            events: BTreeMap::new(),
            scheduled: 0,
            reliable: faults.lost_hook | faults.late_hook | faults.doubled_hook | faults.slow_poll == 0,
            faults,
            harness: HARNESSES[harness],
            profile: PROFILES[harness].clone(),
            wrapped,
            forces_messages,
            paused: false,
            held: false,
            cli: Cli::with_keys(keys),
            sidecar: None,
            disk: Disk::default(),
            sidecar_number: 0,
            sidecar_started: 0,
            sent: Vec::new(),
            trace,
        }
    }

    /// Returns what the clock shows.
    pub fn now(&self) -> Millis {
        self.epoch + self.time
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        percent > 0 && self.rng.u8(..100) < percent
    }

    pub fn schedule_in(&mut self, delay: Time, event: Event) {
        self.scheduled += 1;
        self.events.insert((self.time + delay, self.scheduled), event);
    }

    pub fn schedule_within(&mut self, max_delay: Time, event: Event) {
        let delay = self.rng.u64(..=max_delay);
        self.schedule_in(delay, event);
    }

    /// Runs the phase of faults, and then checks the holds and the light: once all is calm, and again once the
    /// person has cleared the holds. Last, it checks what became of each message.
    pub fn run(&mut self) -> Verdict {
        self.start_sidecar();
        self.schedule_in(0, Event::Tick);
        self.run_until(FAULT_PHASE_MS)?;
        self.faults = Faults::default();
        self.disk.full = false;
        self.run_until_calm()?;
        self.check_holds_and_light()?;
        self.clear_holds();
        self.run_until_calm()?;
        self.check_holds_and_light()?;
        self.check_messages()
    }

    fn run_until_calm(&mut self) -> Verdict {
        let (began_at, mut awaits_start) = (self.time, false);
        loop {
            // A turn that no poll saw, and whose end hook was lost, looks like one that is slow to start.
            awaits_start |= self.sidecar.as_ref().is_some_and(Sidecar::awaits_turn_start);
            let span = CALM_MS + if awaits_start { self.profile.light.start_ms } else { 0 };
            let calm_at = self.cli.changed_at.max(began_at) + span;
            if self.time >= calm_at {
                return Ok(());
            }
            self.run_until(calm_at.min(self.time + CALM_MS))?;
        }
    }

    fn run_until(&mut self, until: Time) -> Verdict {
        while let Some(next) = self.events.first_entry().filter(|next| next.key().0 < until) {
            let ((time, _), event) = next.remove_entry();
            self.time = time;
            if let Some(trace) = &mut self.trace {
                let summary = self.sidecar.as_ref().map_or(String::new(), Sidecar::summary);
                trace.push(format!("{time:6} [{summary}] {event:?}"));
            }
            self.handle(event)?;
        }
        self.time = until;
        Ok(())
    }

    fn handle(&mut self, event: Event) -> Verdict {
        match event {
            Event::Tick => self.tick(),
            Event::Key(key) => self.press(key),
            Event::OperatorRequest(request) => self.carry_out(request),
            Event::Send => self.send(),
            Event::UnpromptedTurn => self.begin_unprompted_turn(),
            Event::Die => self.die(),
            Event::TurnStep(turn) => self.turn_step(turn),
            Event::OpenDialog(turn) => self.open_dialog(turn),
            Event::Draw(pane) => self.draw(pane),
            Event::LateHook(hook) => {
                self.cli.seemed_interrupted = true;
                self.receive_hook(&hook);
            }
            Event::Land(write) => return self.land(*write),
            Event::Task(sidecar, task) if sidecar == self.sidecar_number && self.sidecar.is_some() => {
                return self.run_task(task);
            }
            Event::Task(..) => {}
            Event::Crash => self.crash(),
            Event::StartSidecar => self.start_sidecar(),
        }
        Ok(())
    }

    fn tick(&mut self) {
        if self.time >= FAULT_PHASE_MS {
            return;
        }
        self.schedule_in(1000, Event::Tick);
        let Faults { crash, death, unprompted_turn, .. } = self.faults;
        for (rate, event) in [
            (25, Event::Send),
            (crash, Event::Crash),
            (death, Event::Die),
            (unprompted_turn, Event::UnpromptedTurn),
        ] {
            if self.chance(rate) {
                self.schedule_within(1000, event);
            }
        }
        self.schedule_keys_and_requests();
        // A full disk stays full for another second with a chance of 60%.
        self.disk.full = self.chance(if self.disk.full { 60 } else { self.faults.full_disk });
        if self.chance(self.faults.clock_jump) {
            let jump = self.rng.u64(15_000..4_000_000);
            self.epoch = if self.rng.bool() { self.epoch + jump } else { self.epoch - jump };
            self.clock_jumped_at = Some(self.time);
            self.trace.iter_mut().for_each(|trace| trace.push(format!("the clock jumps to {}", self.epoch)));
        }
    }

    /// Makes faults likely just after a step of the writer, where they can do most harm.
    pub fn provoke_races(&mut self) {
        if self.chance(self.faults.crash) {
            self.schedule_within(60, Event::Crash);
        }
        if self.chance(self.faults.racing_keys) {
            self.schedule_key_burst(150);
        }
        if self.chance(self.faults.unprompted_turn / 2) {
            self.schedule_within(100, Event::UnpromptedTurn);
        }
        if self.chance(self.faults.requests / 4) {
            self.schedule_within(100, Event::OperatorRequest(OperatorRequest::Type));
        }
        if self.chance(self.faults.death) {
            self.schedule_within(100, Event::Die);
        }
    }
}
