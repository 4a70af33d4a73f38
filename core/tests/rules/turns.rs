//! Each turn is kept once, whichever of hooks, the transcript and the light tell it.

use muxhive_core::leash;
use muxhive_core::light::{Life, Light};
use muxhive_core::report::{Entry, Record};
use muxhive_core::screen::{Input, Shows};
use muxhive_core::turns::{FinishedTurn, MAX_TEXT_BYTES, Text, Turns};
use muxhive_protocol::{Event, FailureCause, Hook, Millis, StartCause};

use crate::rig::{BUSY, Rig, call, prompt, stop};

fn says(answer: &str) -> Event {
    Event::TurnEnd { answer: Some(answer.into()), subagents: None, background: None }
}

impl Rig {
    /// Gives the agent a hook of the turn with this id.
    fn gets_hook_of(&mut self, turn: &str, event: Event) -> &mut Self {
        self.now += 1;
        self.agent.hook(&Hook { turn: Some(turn.into()), ..self.build_hook(None, event) }, self.now);
        self
    }

    fn works(&mut self) -> &mut Self {
        self.shows(BUSY, Input::Empty).waits(1000)
    }

    fn rests(&mut self) -> &mut Self {
        self.shows(Shows::Rest, Input::Empty).waits(3000)
    }

    fn reads(&mut self, lines: &[(Millis, Record)], hooked: bool) -> &mut Self {
        for (at, record) in lines.iter().cloned() {
            self.agent.turns.transcript(&Entry { at, record }, hooked);
        }
        self
    }

    /// Has a new sidecar take over the agent after 10 s, with only what was stored. The finished turns are dropped.
    fn restarts(&mut self) -> &mut Self {
        self.agent.turns.todo_mut();
        let stored = serde_json::to_string(&self.agent.turns.take_changes().unwrap().0).unwrap();
        self.now += 10_000;
        self.agent = muxhive_core::Agent::new(self.agent.profile.clone(), Light::new(false, false, self.now));
        self.agent.turns = Turns::restore(serde_json::from_str(&stored).unwrap(), self.now);
        self
    }

    fn answer(&self) -> Option<&str> {
        self.agent.turns.answer(&self.agent.light)
    }

    fn finished(&mut self) -> Vec<FinishedTurn> {
        let mut kept: Vec<FinishedTurn> = Vec::new();
        for turn in self.agent.turns.take_changes().unwrap_or_default().1 {
            kept.retain(|earlier| Some(earlier.ended_ms) != turn.replaces);
            kept.push(turn);
        }
        kept
    }

    /// Returns the turns that have finished since the last call, each as `prompt|answer|outcome`.
    fn history(&mut self) -> Vec<String> {
        let text = |text: Option<Text>| text.map_or(String::new(), |text| text.kept);
        let line =
            |turn: FinishedTurn| format!("{}|{}|{}", text(turn.prompt), text(turn.answer), turn.outcome);
        self.finished().into_iter().map(line).collect()
    }
}

#[test]
fn a_stop_hook_gives_the_answer_at_once_and_the_transcript_does_not_repeat_it() {
    let mut rig = Rig::working("claude");
    rig.gets_hook(says("fixed"));
    assert_eq!(rig.answer(), Some("fixed"));
    let lines = [(rig.now - 900, Record::Prompt("go".into())), (rig.now + 5, Record::Answer("fixed".into()))];
    assert_eq!(rig.reads(&lines, true).rests().history(), ["go|fixed|done"]);
    assert!(rig.restarts().reads(&lines, true).rests().history().is_empty());
    assert_eq!(rig.answer(), Some("fixed"));
}

#[test]
fn a_transcript_that_is_written_late_fills_in_the_turn_that_the_proxy_saw() {
    let mut rig = Rig::at_rest("claude");
    let lines = [(rig.now + 1, Record::Prompt("go".into())), (rig.now + 900, Record::Answer("fixed".into()))];
    rig.traffic.get_or_insert_default().began(rig.now);
    rig.works();
    rig.traffic.get_or_insert_default().ended(muxhive_core::light::Outcome::Answered, rig.now);
    assert!(rig.rests().agent.turns.ended_ms().is_some());
    assert_eq!(rig.reads(&lines, false).rests().history(), ["go|fixed|done"]);
    assert_eq!(rig.answer(), Some("fixed"));
}

#[test]
fn an_esc_with_no_hook_is_an_interrupted_turn_that_hides_the_earlier_answer() {
    let mut rig = Rig::working("claude");
    rig.gets_hook(says("fixed")).rests().gets_hook(prompt("more")).works();
    assert_eq!(rig.answer(), Some("fixed"));
    assert_eq!(rig.shows(Shows::Rest, Input::Empty).answer(), None);
    assert_eq!(rig.rests().history(), ["go|fixed|done", "more||interrupted"]);
    assert_eq!(rig.answer(), None);
}

#[test]
fn a_prompt_straight_after_an_unseen_esc_is_a_turn_of_its_own() {
    let mut rig = Rig::at_rest("claude");
    rig.gets_hook_of("1", prompt("one"))
        .works()
        .gets_hook_of("2", prompt("two"))
        .gets_hook_of("2", says("ok"));
    assert_eq!(rig.rests().history(), ["one||interrupted", "two|ok|done"]);
}

#[test]
fn a_stop_hook_that_comes_after_the_light_has_settled_corrects_its_turn() {
    let mut rig = Rig::at_rest("claude");
    rig.gets_hook_of("1", prompt("one")).works().rests().gets_hook_of("1", says("ok"));
    assert_eq!(rig.rests().history(), ["one|ok|done"]);
}

#[test]
fn a_turn_that_goes_on_after_its_stop_hook_is_kept_once() {
    let mut rig = Rig::working("claude");
    rig.gets_hook(says("done?")).gets_hook(Event::ToolStart { call: call("Bash", "make") }).works();
    assert_eq!(rig.gets_hook(says("done!")).rests().history(), ["go|done!|done"]);
}

#[test]
fn a_prompt_that_was_typed_into_a_turn_is_never_lost() {
    let mut rig = Rig::working("claude");
    rig.gets_hook(prompt("and this")).gets_hook(says("ok"));
    assert_eq!(rig.rests().history(), ["go\n\nand this|ok|done"]);
}

#[test]
fn a_halt_is_told_from_an_esc_and_from_a_turn_that_finished_first() {
    for (end, expected) in
        [(None, "go||halted"), (Some(stop()), "go||halted"), (Some(says("ok")), "go|ok|done")]
    {
        let mut rig = Rig::working("claude");
        rig.agent.restrain(Some(leash::halt(None)), None, rig.now);
        end.into_iter().for_each(|end| _ = rig.gets_hook(end));
        assert_eq!(rig.rests().history(), [expected]);
    }
}

#[test]
fn retries_that_end_with_no_hook_are_one_failed_turn() {
    let mut rig = Rig::working("codex");
    let retry = Event::Retrying { cause: FailureCause::Other, detail: "500".into() };
    rig.gets_hook(retry.clone()).gets_hook(Event::Thinking).gets_hook(retry);
    let failed = Record::Failed { cause: FailureCause::Other, detail: "the server is down".into() };
    rig.reads(&[(rig.now, failed)], true).shows(Shows::Error(FailureCause::Other), Input::Empty).waits(5000);
    assert_eq!(rig.history(), ["go|the server is down|error"]);
}

#[test]
fn clearing_and_compacting_are_no_turns_and_only_compacting_keeps_the_answer() {
    let mut rig = Rig::working("claude");
    rig.gets_hook(says("fixed")).rests();
    rig.gets_hook(Event::CompactStart).works().gets_hook(Event::CompactEnd { manual: true }).rests();
    assert_eq!(rig.answer(), Some("fixed"));
    rig.gets_hook(Event::SessionStart { cause: StartCause::Clear }).works().rests();
    assert_eq!(rig.history(), ["go|fixed|done"]);
    assert_eq!(rig.answer(), None);
}

#[test]
fn a_turn_that_only_the_screen_shows_ends_the_earlier_answer() {
    let mut rig = Rig::working("opencode");
    rig.gets_hook(says("fixed")).rests().works().works().works().rests();
    assert_eq!((rig.answer(), rig.agent.turns.ended_ms()), (None, None));
    assert_eq!(rig.history(), ["go|fixed|done"]);
}

#[test]
fn a_turn_outlives_its_sidecar() {
    let mut rig = Rig::working("opencode");
    assert_eq!(rig.restarts().works().gets_hook(says("ok")).rests().history(), ["go|ok|done"]);
    assert_eq!(rig.gets_hook(prompt("more")).restarts().rests().history(), ["more||unknown"]);
}

#[test]
fn the_transcript_tells_the_turns_that_ended_while_no_sidecar_ran() {
    let mut rig = Rig::working("claude");
    let lines = [
        (rig.now, Record::Prompt("go".into())),
        (rig.now + 1000, Record::Answer("first".into())),
        (rig.now + 2000, Record::Prompt("go".into())),
        (rig.now + 3000, Record::Interrupted),
        (rig.now + 4000, Record::Prompt("again".into())),
        (rig.now + 5000, Record::Answer("third".into())),
    ];
    rig.restarts().reads(&lines, true).rests();
    assert_eq!(rig.history(), ["go|first|done", "go||interrupted", "again|third|done"]);
    assert!(rig.restarts().reads(&lines, true).rests().history().is_empty());
}

#[test]
fn an_agent_without_hooks_has_the_turns_of_its_transcript_since_it_started() {
    let mut rig = Rig::at_rest("claude");
    rig.agent.turns = Turns::since(rig.now);
    let earlier = [(5, Record::Prompt("resumed".into())), (6, Record::Answer("old".into()))];
    rig.reads(&earlier, false);
    rig.reads(&[(rig.now + 1, Record::Prompt("go".into()))], false).waits(400).works();
    rig.reads(
        &[(rig.now - 1, Record::Answer("looking".into())), (rig.now, Record::Answer("ok".into()))],
        false,
    );
    assert_eq!(rig.rests().history(), ["go|ok|done"]);
}

#[test]
fn a_turn_whose_process_ends_is_interrupted() {
    let mut rig = Rig::working("claude");
    rig.life = Life::Dead;
    assert_eq!(rig.waits(1000).history(), ["go||interrupted"]);
}

#[test]
fn a_secret_across_the_cut_is_masked() {
    let mut rig = Rig::working("claude");
    // The cut falls inside the password, before the `@` that gives it away.
    let start = "日 ".repeat(MAX_TEXT_BYTES / 4 - 5);
    rig.gets_hook(says(&format!("{start}db://ana:{}@host {}", "Zq9".repeat(20), "x ".repeat(500_000))));
    let Text { kept, cut } = rig.finished().remove(0).answer.unwrap();
    assert!(cut && kept.len() <= MAX_TEXT_BYTES && kept.contains("ana:[masked]") && !kept.contains("Zq9"));
    assert_eq!(rig.answer().unwrap().chars().count(), 500);
}

#[test]
fn a_turn_whose_hook_has_no_answer_takes_its_own_from_a_transcript_that_is_read_later() {
    let mut rig = Rig::at_rest("copilot");
    let before = rig.now;
    let during = rig.gets_hook(prompt("go")).works().now;
    rig.gets_hook(stop()).rests().reads(&[(before, Record::Answer("old".into()))], true);
    assert_eq!(rig.answer(), None);
    rig.reads(&[(during, Record::Answer("new".into()))], true);
    assert_eq!(rig.answer(), Some("new"));
    let answers = Vec::from_iter(rig.finished().into_iter().map(|turn| turn.answer.unwrap().kept));
    assert_eq!(answers, ["new"]);
}
