//! Agents that a usage limit has stopped go on once after its reset, a few at a time.

use std::collections::BTreeSet;

use fastrand::Rng;
use muxhive_core::delivery::{Delivery, WriterStep};
use muxhive_core::quota::{FIRST_BACKOFF_MS, GO_ON, MAX_TRIES};
use muxhive_core::report::{Entry, Record};
use muxhive_core::screen::{Input, Shows};
use muxhive_protocol::{Event, FailureCause, MessageState, Millis, OPERATOR, ResumedBy, StartCause, State};
use muxhive_state::{BATCH_MS, BATCH_SIZE, QuotaSettings};

use super::rig::{MINUTE, Rig, id};

const RESUME: QuotaSettings = QuotaSettings { resume: true, reserve: None };

/// The floor, and the server that refuses its agents.
struct World {
    rig: Rig,
    /// The reset time that a refusal gives.
    told_reset: Option<Millis>,
    /// The time until which every prompt is refused.
    refuses_until: Millis,
    /// Each message that muxhive has submitted: its agent, its time and its text.
    submitted: Vec<(usize, Millis, String)>,
}

impl World {
    /// Returns a floor on which a limit that resets in ten minutes has just stopped every agent.
    fn limited(agents: usize, settings: QuotaSettings, tells_reset: bool) -> Self {
        let rig = Rig::new(&vec![0; agents], settings);
        let reset = rig.now + 10 * MINUTE;
        let told_reset = tells_reset.then_some(reset);
        let mut world = Self { rig, told_reset, refuses_until: reset, submitted: Vec::new() };
        world.pass(1000);
        (0..agents).for_each(|agent| world.run_turn(agent, "work"));
        world.pass(2000);
        world
    }

    fn run_turn(&mut self, agent: usize, prompt: &str) {
        let rig = &mut self.rig;
        let hook = rig.new_hook(Event::Prompt { text: prompt.into(), system: false });
        rig.receive(agent, &hook);
        rig.clis[agent].transcript.push(Entry { at: rig.now, record: Record::Prompt(prompt.into()) });
        rig.now += 10;
        let (cause, detail) = (FailureCause::Limit, String::new());
        let is_refused = rig.now < self.refuses_until;
        let (records, end) = if is_refused {
            let failed = Record::Failed { cause, detail: detail.clone() };
            (vec![Record::LimitReset(self.told_reset), failed], Event::TurnFailed { cause, detail })
        } else {
            (
                vec![Record::Answer("ok".into())],
                Event::TurnEnd { answer: None, subagents: None, background: None },
            )
        };
        let at = rig.now;
        rig.clis[agent].transcript.extend(records.into_iter().map(|record| Entry { at, record }));
        rig.clis[agent].shows = is_refused.then_some(Shows::Error(cause));
        let hook = rig.new_hook(end);
        rig.receive(agent, &hook);
    }

    /// Carries out a delivery, as the writer does.
    fn deliver(&mut self, agent: usize, mut delivery: Delivery) {
        let mut entered = None;
        let mut next =
            |rig: &mut Rig| rig.apply(|it| it.agent(id(agent)).unwrap().next_step(&mut delivery, true));
        while let Some(step) = next(&mut self.rig) {
            match step {
                WriterStep::Store => {}
                WriterStep::Poll { after } => {
                    self.rig.now += after + 1;
                    self.rig.poll(agent);
                }
                WriterStep::Write(permit) => {
                    let keys = permit.spend().text;
                    let pasted = keys.strip_prefix("\x1b[200~").and_then(|it| it.strip_suffix("\x1b[201~"));
                    let shown = pasted.map_or(Input::Empty, |text| Input::Draft(text.into()));
                    if let Input::Draft(text) = std::mem::replace(&mut self.rig.clis[agent].input, shown) {
                        entered = Some(text);
                    }
                }
            }
        }
        if let Some(text) = entered {
            self.submitted.push((agent, self.rig.now, text.clone()));
            self.run_turn(agent, &text);
        }
    }

    /// Lets time pass, with a poll of every pane and a tick each second.
    fn pass(&mut self, span: Millis) {
        for _ in 0..span / 1000 {
            self.rig.now += 1000;
            for agent in 0..self.rig.clis.len() {
                if let Some(delivery) = self.rig.poll(agent) {
                    self.deliver(agent, delivery);
                }
            }
            self.rig.apply(|change| change.tick(&BTreeSet::new()));
        }
    }

    /// Sets the clock to the reset, and lets enough time pass for a first batch to go on.
    fn pass_reset(&mut self) {
        self.rig.now += 10 * MINUTE;
        self.pass(10_000);
    }

    fn resumed_by(&self, agent: usize) -> ResumedBy {
        self.rig.view(agent).plan.unwrap().limited.unwrap().resumed_by
    }
}

#[test]
fn twenty_agents_give_one_notice_and_go_on_a_few_at_a_time() {
    let mut world = World::limited(20, RESUME, true);
    assert_eq!(world.rig.notices.len(), 1, "{:?}", world.rig.notices);
    assert!(world.rig.notices[0].contains("resets in 10m"), "{:?}", world.rig.notices);
    assert!((0..20).all(|agent| world.rig.view(agent).limited_until_ms == world.told_reset));
    world.pass_reset();
    world.pass(7 * BATCH_MS);
    assert_eq!(BTreeSet::from_iter(world.submitted.iter().map(|(agent, ..)| agent)).len(), 20);
    let queued_at = Vec::from_iter(world.rig.messages.values().map(|(_, message)| message.queued_at));
    assert_eq!(queued_at.len(), 20);
    assert!(queued_at.windows(BATCH_SIZE + 1).all(|times| times[BATCH_SIZE] - times[0] >= BATCH_MS));
    assert!((0..20).all(|agent| world.rig.view(agent).limited_until_ms.is_none()));
}

#[test]
fn each_agent_goes_on_once_after_the_reset_across_crashes_and_jumps_of_the_clock() {
    const AGENTS: usize = 4;
    for seed in super::seeds(60) {
        let mut rng = Rng::with_seed(seed);
        let mut world = World::limited(AGENTS, RESUME, true);
        let reset = world.refuses_until;
        // The server's clock does not jump with this machine's.
        world.refuses_until = 0;
        for _ in 0..25 {
            match rng.u8(..8) {
                0 | 1 => world.rig.crash(),
                2 => world.rig.now += rng.u64(..8 * MINUTE),
                3 => world.rig.now -= rng.u64(..3 * MINUTE),
                _ => world.pass(rng.u64(1..4) * 1000),
            }
        }
        world.rig.now = world.rig.now.max(reset) + MINUTE;
        world.pass(2 * BATCH_MS);
        let mut went_on = Vec::from_iter(world.submitted.iter().map(|(agent, ..)| *agent));
        went_on.sort();
        assert_eq!(went_on, Vec::from_iter(0..AGENTS), "SEEDS={seed}");
        assert!(world.submitted.iter().all(|(_, at, _)| *at >= reset), "SEEDS={seed}");
    }
}

#[test]
fn a_second_refusal_backs_off_and_the_last_is_left_to_the_person() {
    let mut world = World::limited(1, RESUME, true);
    world.refuses_until = Millis::MAX;
    world.pass_reset();
    world.pass(40 * MINUTE);
    let times = Vec::from_iter(world.submitted.iter().map(|(_, at, _)| *at));
    assert_eq!(times.len(), usize::from(MAX_TRIES));
    assert!(
        times.windows(2).enumerate().all(|(n, pair)| pair[1] - pair[0] >= FIRST_BACKOFF_MS << n),
        "{times:?}"
    );
    assert_eq!(world.resumed_by(0), ResumedBy::Person);
    assert!(world.rig.notices.last().unwrap().contains("waits for you"), "{:?}", world.rig.notices);
}

#[test]
fn after_a_restart_the_light_is_an_error_though_a_menu_covers_it_and_no_second_notice_comes() {
    let mut world = World::limited(1, RESUME, true);
    world.rig.clis[0].shows = None;
    world.rig.crash();
    world.pass(3000);
    assert_eq!((world.rig.view(0).state, world.rig.notices.len()), (State::Error, 1));
    world.pass_reset();
    assert_eq!((world.rig.view(0).state, world.submitted.len()), (State::Done, 1));
}

#[test]
fn a_limit_with_another_reset_time_gets_a_notice_of_its_own_also_after_a_snoozed_agent_hit_it() {
    let mut world = World::limited(3, QuotaSettings::default(), true);
    world.told_reset = Some(world.rig.now + 5 * MINUTE);
    world.rig.apply(|change| change.agent(id(0)).unwrap().snooze(3600));
    for agent in 0..3 {
        world.run_turn(agent, "again");
        world.pass(2000);
    }
    assert_eq!(world.rig.notices.len(), 2, "{:?}", world.rig.notices);
}

#[test]
fn a_limited_agent_whose_session_is_resumed_still_shows_the_error() {
    let mut world = World::limited(1, QuotaSettings::default(), true);
    world.rig.clis[0].shows = None;
    let resumed = world.rig.new_hook(Event::SessionStart { cause: StartCause::Resume });
    world.rig.receive(0, &resumed);
    world.pass(4000);
    assert_eq!((world.rig.view(0).state, world.rig.notices.len()), (State::Error, 1));
}

#[test]
fn a_reset_time_that_was_not_told_is_not_guessed() {
    let mut world = World::limited(1, RESUME, false);
    world.pass_reset();
    assert_eq!((world.rig.view(0).limited_until_ms, world.resumed_by(0)), (None, ResumedBy::Person));
    assert!(world.rig.apply(|change| change.agent(id(0)).unwrap().set_resumes(true)).is_err());
    assert_eq!(world.submitted, []);
}

#[test]
fn only_the_agent_that_the_operator_chose_goes_on_and_its_waiting_message_follows() {
    let mut world = World::limited(2, QuotaSettings::default(), true);
    world.rig.apply(|change| change.queue_message(id(1), OPERATOR, "next".into(), false)).unwrap();
    world.rig.apply(|change| change.agent(id(1)).unwrap().set_resumes(true)).unwrap();
    world.pass_reset();
    world.pass(5000);
    let submitted = Vec::from_iter(world.submitted.iter().map(|(agent, _, text)| (*agent, text.as_str())));
    assert_eq!(submitted, [(1, GO_ON), (1, "next")]);
}

#[test]
fn a_draft_holds_the_message_and_the_persons_own_prompt_withdraws_it() {
    let mut world = World::limited(1, RESUME, true);
    world.rig.clis[0].input = Input::Draft("do it another way".into());
    world.pass_reset();
    assert_eq!(world.rig.view(0).queued, 1);
    world.rig.clis[0].input = Input::Empty;
    world.run_turn(0, "do it another way");
    world.pass(10_000);
    assert_eq!(world.submitted, []);
    assert!(world.rig.messages.values().all(|(_, message)| message.state == MessageState::Cancelled));
}

#[test]
fn a_cli_with_a_timer_of_its_own_is_left_to_it() {
    let mut world = World::limited(1, RESUME, true);
    let footer = "  ⚠ Usage limit reached\n    Continuing shortly · esc to cancel\n  ⏸ manual mode on\n";
    world.rig.clis[0].text = format!("\n───\n❯\n───\n{footer}");
    world.pass_reset();
    assert_eq!((world.resumed_by(0), world.submitted.len()), (ResumedBy::Harness, 0));
    // The same words in an answer, above the input box, are no timer.
    world.rig.clis[0].text = format!("● Look:\n  ───\n{footer}───\n❯\n───\n  ⏸ manual mode on\n");
    world.pass(10_000);
    assert_eq!(world.submitted.len(), 1);
}

#[test]
fn only_the_limits_own_menu_is_closed_once_after_the_reset_and_with_no_person_at_the_pane() {
    const MENU: &str = "\n───\n  What do you want to do?\n\n  ❯ 1. Stop and wait for limit to reset\n";
    let mut world = World::limited(1, RESUME, true);
    let is_closed = |world: &mut World, text: &str| {
        world.rig.clis[0].text = text.to_owned();
        world.pass(1000);
        world.rig.apply(|change| change.agent(id(0)).unwrap().permit_closing_limit_menu()).is_ok()
    };
    world.rig.clis[0].input = Input::Dialog;
    assert!(!is_closed(&mut world, MENU));
    world.pass_reset();
    assert!(!is_closed(&mut world, "\n───\n  Select model\n\n  ❯ 1. Default\n"));
    world.rig.clis[0].last_input = Some(world.rig.now);
    assert!(!is_closed(&mut world, MENU));
    world.pass(3000);
    assert!(is_closed(&mut world, MENU));
    assert!(!is_closed(&mut world, MENU));
}
