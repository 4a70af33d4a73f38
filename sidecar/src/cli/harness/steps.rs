//! The steps of `harness check`: what the person is asked to show, and whether muxhive read it rightly.

use std::time::Duration;

use muxhive_core::profile::{Ability, Profile};
use muxhive_core::screen::Reading;
use muxhive_protocol::{Explanation, Source, State};
use serde::Serialize;

use crate::cli::explain::cite;

/// Something that the person shows in their CLI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Rest,
    Draft,
    Picker,
    Turn,
    Dialog,
}

/// What the sidecar and the screen rules made of the pane at one moment.
pub struct Sample {
    pub explanation: Explanation,
    pub reading: Reading,
    /// How long the step had lasted.
    pub elapsed: Duration,
}

impl Sample {
    /// Returns the state that hooks give, unless the last of them came before the step began.
    fn new_hook_says(&self) -> Option<State> {
        let hook = self.explanation.sources.iter().find(|verdict| verdict.source == Source::Hook)?;
        (Duration::from_millis(hook.age_ms) <= self.elapsed).then_some(hook.state)
    }
}

/// The outcome of one test of the harness's rules.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub holds: bool,
    /// What muxhive read, and by which rule.
    pub found: String,
    /// What to do, if the check fails.
    pub fix: Option<String>,
}

impl Finding {
    fn new(check: &'static str, holds: bool, found: String, fix: &str) -> Self {
        Self { check, holds, found, fix: (!holds).then(|| fix.to_owned()) }
    }
}

impl Step {
    pub const ALL: [Self; 5] = [Self::Rest, Self::Draft, Self::Picker, Self::Turn, Self::Dialog];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rest => "rest",
            Self::Draft => "draft",
            Self::Picker => "picker",
            Self::Turn => "turn",
            Self::Dialog => "dialog",
        }
    }

    /// Returns what the person is to do in the CLI's pane, before they press Enter.
    pub fn instruction(self) -> &'static str {
        match self {
            Self::Rest => "Close any menu, and leave the input box empty.",
            Self::Draft => "Type a few words, and do not submit them.",
            Self::Picker => "Erase the words, and open the list of commands, usually with /.",
            Self::Turn => {
                "Close the list. Submit a prompt that takes a few seconds and needs no approval, and let it finish."
            }
            Self::Dialog => "Ask for something that needs your approval, and leave that dialog open.",
        }
    }

    /// Whether the step is over before the person can say so, and has to be watched throughout.
    pub fn is_watched(self) -> bool {
        self == Self::Turn
    }

    /// Judges the step by two samples: the one that shows it best, and the one from when the person pressed Enter.
    pub fn judge(self, profile: &Profile, id: &str, best: &Sample, last: &Sample) -> Vec<Finding> {
        match self {
            Self::Rest => {
                vec![state("rest", best, State::Idle, "rest"), input("empty box", best, &["empty"])]
            }
            Self::Draft => vec![input("draft", best, &["draft"])],
            // A list below the input box may count as a part of the draft, which holds messages just the same.
            Self::Picker => vec![input("picker", best, &["picker", "dialog", "draft"])],
            Self::Turn => {
                let mut findings = vec![
                    state("working", best, State::Working, "thinking"),
                    state("rest after a turn", last, State::Idle, "rest"),
                ];
                findings.extend(profile.can(Ability::Hook).then(|| hooks(id, best, last)));
                findings
            }
            Self::Dialog => {
                vec![
                    state("needs you", best, State::NeedsYou, "needs_you"),
                    input("dialog", best, &["dialog"]),
                ]
            }
        }
    }
}

/// Returns the index of the sample that shows a running turn best: by the rules, by hooks, or else the middle one.
pub fn best_of_turn<'a>(samples: impl ExactSizeIterator<Item = &'a Sample> + Clone) -> usize {
    let by_rules = samples.clone().position(|sample| sample.reading.state() == State::Working);
    let by_hooks = || samples.clone().position(|sample| sample.new_hook_says() == Some(State::Working));
    by_rules.or_else(by_hooks).unwrap_or(samples.len() / 2)
}

/// Checks the state that the screen rules alone give. `shows` is the value that a rule for it would have.
fn state(check: &'static str, sample: &Sample, expected: State, shows: &str) -> Finding {
    let state = sample.reading.state();
    let found = format!("{state}, {}", cite(sample.reading.rule_match().map(|matched| &matched.rule)));
    let fix = format!("the first rule for this screen needs shows = \"{shows}\"");
    Finding::new(check, state == expected, found, &fix)
}

/// Checks what the guard takes to have the keyboard. The first of `accepted` is the value to advise.
fn input(check: &'static str, sample: &Sample, accepted: &[&str]) -> Finding {
    let Explanation { input, rule, safe_to_type, .. } = &sample.explanation;
    let holds = accepted.contains(&input.as_str());
    let danger = if *safe_to_type && !holds { "; a message would be typed here" } else { "" };
    let fix = format!("the first rule for this screen needs input = \"{}\"", accepted[0]);
    Finding::new(check, holds, format!("{input}, {}{danger}", cite(rule.as_ref())), &fix)
}

/// Checks that a hook told of the turn.
fn hooks(id: &str, best: &Sample, last: &Sample) -> Finding {
    let holds = best.new_hook_says().or(last.new_hook_says()).is_some();
    let found = if holds { "they told of the turn" } else { "none told of the turn" };
    let fix = format!("run `muxhive setup {id}` and restart the CLI; `muxhive doctor` may say more");
    Finding::new("hooks", holds, found.to_owned(), &fix)
}
