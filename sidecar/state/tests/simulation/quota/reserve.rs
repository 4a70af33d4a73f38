//! The reserve holds a tool only for a reason that is true, and every hold ends.

use std::collections::BTreeSet;

use fastrand::Rng;
use muxhive_core::quota::{SAME_RESET_MS, STALE_AFTER_MS};
use muxhive_protocol::{Call, Control, Event, Hook, Millis, UsageWindow};
use muxhive_state::{HookStep, QuotaSettings};

use super::rig::{MINUTE, Rig, id};

const ACCOUNTS: [usize; 6] = [0, 0, 0, 0, 1, 1];
const STEPS: usize = 120;

/// A figure that an agent has reported.
#[derive(Clone, Copy)]
struct Report {
    agent: usize,
    at: Millis,
    used: u8,
    resets_at: Option<Millis>,
}

struct World {
    rig: Rig,
    rng: Rng,
    reserve: Option<u8>,
    reports: Vec<Report>,
    /// The agent of each of the person's prompts, the oldest first.
    prompted: Vec<usize>,
    /// Until when the operator has let each agent go on.
    exempt_until: [Millis; 6],
    /// The hook of each agent that is held.
    held: [Option<Hook>; 6],
    /// Whether the clock has been set back, after which "latest" has two meanings.
    is_clock_set_back: bool,
    holds: usize,
}

impl World {
    fn new(seed: u64) -> Self {
        let reserve = Some(10);
        Self {
            rig: Rig::new(&ACCOUNTS, QuotaSettings { resume: false, reserve }),
            rng: Rng::with_seed(seed),
            reserve,
            reports: Vec::new(),
            prompted: Vec::new(),
            exempt_until: [0; 6],
            held: Default::default(),
            is_clock_set_back: false,
            holds: 0,
        }
    }

    fn act(&mut self) {
        let agent = self.rng.usize(..ACCOUNTS.len());
        self.rig.now += self.rng.u64(1..MINUTE);
        match self.rng.u8(..100) {
            0..25 => self.report(agent),
            25..65 => self.start_tool(agent),
            65..72 if self.held[agent].is_none() => {
                let prompt = self.rig.new_hook(Event::Prompt { text: "go".into(), system: false });
                self.rig.receive(agent, &prompt);
                self.prompted.push(agent);
            }
            72..77 => {
                let focus = self.rng.bool().then_some(agent);
                for index in 0..ACCOUNTS.len() {
                    self.rig.clis[index].focused = focus == Some(index);
                    self.rig.poll(index);
                }
            }
            // The person presses Esc, which ends the hook's process.
            77..82 => self.set_held(agent, None),
            82..85 if !self.is_clock_set_back => {
                let was_held = self.rig.apply(|change| change.agent(id(agent)).unwrap().resume());
                assert_eq!(was_held, self.held[agent].is_some());
                if was_held {
                    self.exempt_until[agent] = self.latest(agent).unwrap().resets_at.unwrap();
                }
            }
            85..88 => {
                self.reserve = [None, Some(5), Some(10), Some(30)][self.rng.usize(..4)];
                self.rig.configure(QuotaSettings { resume: false, reserve: self.reserve });
            }
            // With no sidecar, the shim lets each held tool run.
            88..92 => {
                self.held = Default::default();
                self.rig.crash();
            }
            92..96 => self.rig.now += self.rng.u64(..60 * MINUTE),
            96 => {
                self.rig.now -= self.rng.u64(..60 * MINUTE);
                self.is_clock_set_back = true;
            }
            _ => {}
        }
        self.answer_hooks();
    }

    /// Has an agent's status line report the figures of a new answer.
    fn report(&mut self, agent: usize) {
        // Each report is of a window of its own, so that the latest is the one that counts.
        let mut reset = self.rig.now + self.rng.u64(..100 * MINUTE);
        while self.reports.iter().filter_map(|it| it.resets_at).any(|it| it.abs_diff(reset) <= SAME_RESET_MS)
        {
            reset += MINUTE;
        }
        let resets_at = (self.rng.u8(..10) > 0).then_some(reset);
        let used = self.rng.u8(65..=100);
        self.reports.push(Report { agent, at: self.rig.now, used, resets_at });
        let hook = Hook {
            windows: vec![UsageWindow { minutes: 300, used_percent: used, resets_at_ms: resets_at }],
            session_cost: Some(self.reports.len() as f64),
            ..self.rig.new_hook(Event::Other)
        };
        self.rig.receive(agent, &hook);
    }

    fn start_tool(&mut self, agent: usize) {
        if self.held[agent].is_none() {
            let hook = self.rig.new_hook(Event::ToolStart { call: Call::default() });
            self.rig.receive(agent, &hook);
            if self.is_to_wait(agent, &hook) {
                self.holds += 1;
                self.set_held(agent, Some(hook));
            }
        }
    }

    fn set_held(&mut self, agent: usize, hook: Option<Hook>) {
        let waits = hook.is_some();
        if let Some(hook) = std::mem::replace(&mut self.held[agent], hook.clone()).or(hook) {
            let step = HookStep::AwaitReserve;
            self.rig.apply(|change| change.agent(id(agent)).unwrap().set_hook_waits(&hook, &step, waits));
        }
    }

    fn latest(&self, agent: usize) -> Option<Report> {
        self.reports.iter().rfind(|report| ACCOUNTS[report.agent] == ACCOUNTS[agent]).copied()
    }

    /// Asks the state whether a hook is to wait, as the engine does, and checks the answer against the truth.
    fn is_to_wait(&self, agent: usize, hook: &Hook) -> bool {
        let (state, now) = (&self.rig.state, self.rig.now);
        let entry = state.get(id(agent)).unwrap();
        let step = entry.hook_step(hook, &hook.event, /* before_tool */ true, /* nested */ false);
        let waits = state.with_reserve(entry, step, now) == HookStep::AwaitReserve;
        let is_reason = |report: &Report| {
            ACCOUNTS[report.agent] == ACCOUNTS[agent]
                && self.reserve.is_some_and(|reserve| report.used >= 100 - reserve)
                && now.abs_diff(report.at) < STALE_AFTER_MS
                && report.resets_at.is_some_and(|reset| now < reset)
        };
        let may_be_held = !self.rig.clis[agent].focused
            && now >= self.exempt_until[agent]
            && self.reports.iter().any(|report| report.agent == agent);
        let is_on_plan = |other: &&usize| {
            ACCOUNTS[**other] == ACCOUNTS[agent] && self.reports.iter().any(|report| report.agent == **other)
        };
        let is_prompted_last = self.prompted.iter().rfind(is_on_plan) == Some(&agent);
        if self.is_clock_set_back {
            assert!(!waits || may_be_held && self.reports.iter().any(is_reason));
        } else {
            assert_eq!(
                waits,
                may_be_held && !is_prompted_last && self.latest(agent).as_ref().is_some_and(is_reason)
            );
        }
        waits
    }

    /// Lets each hook go that need no longer wait, and checks that the floor shows just the others as paused.
    fn answer_hooks(&mut self) {
        self.rig.apply(|change| change.tick(&BTreeSet::new()));
        for agent in 0..ACCOUNTS.len() {
            if self.held[agent].as_ref().is_some_and(|hook| !self.is_to_wait(agent, hook)) {
                self.set_held(agent, None);
            }
            assert_eq!(self.rig.view(agent).control == Control::Paused, self.held[agent].is_some());
        }
    }
}

#[test]
fn the_reserve_holds_only_background_agents_on_a_fresh_figure_and_every_hold_ends() {
    let mut holds = 0;
    for seed in super::seeds(100) {
        println!("SEEDS={seed}");
        let mut world = World::new(seed);
        (0..STEPS).for_each(|_| world.act());
        // Nothing more happens, except that time passes until the figures are stale.
        let last_report = world.reports.iter().map(|report| report.at).max().unwrap_or(0);
        world.rig.now = world.rig.now.max(last_report + STALE_AFTER_MS);
        world.answer_hooks();
        assert!(world.held.iter().all(Option::is_none));
        holds += world.holds;
    }
    println!("{holds} holds");
    assert!(holds > 0);
}

#[test]
fn a_status_line_that_repeats_an_old_figure_does_not_make_it_fresh() {
    let mut rig = Rig::new(&[0], QuotaSettings::default());
    let window = UsageWindow { minutes: 300, used_percent: 95, resets_at_ms: Some(rig.now + 300 * MINUTE) };
    let mut is_stale_after = |cost: f64| {
        rig.now += STALE_AFTER_MS;
        let hook = Hook { windows: vec![window], session_cost: Some(cost), ..rig.new_hook(Event::Other) };
        rig.receive(0, &hook);
        rig.view(0).plan.unwrap().windows[0].stale
    };
    assert_eq!([1.0, 1.0, 1.5].map(&mut is_stale_after), [false, true, false]);
}

#[test]
fn a_lower_figure_of_the_same_window_counts_once_the_higher_is_stale_or_its_own_agents_has_fallen() {
    let mut rig = Rig::new(&[0, 0], QuotaSettings::default());
    let resets_at_ms = Some(rig.now + 300 * MINUTE);
    let mut shown_after = |(wait, agent, used_percent): (Millis, usize, u8)| {
        rig.now += wait;
        let windows = vec![UsageWindow { minutes: 300, used_percent, resets_at_ms }];
        let hook = Hook { windows, ..rig.new_hook(Event::Other) };
        rig.receive(agent, &hook);
        rig.view(0).plan.unwrap().windows[0].window.used_percent
    };
    assert_eq!([(0, 0, 92), (MINUTE, 1, 80), (STALE_AFTER_MS, 1, 20)].map(&mut shown_after), [92, 92, 20]);
    // A larger plan is bought while another agent's high figure is still fresh.
    assert_eq!([(1, 0, 95), (1, 1, 94), (1, 1, 19), (1, 1, 21)].map(&mut shown_after), [95, 95, 19, 21]);
}
