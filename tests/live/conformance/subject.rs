//! The agent that a conformance journey tests, driven in ways that work with any CLI.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use muxhive_core::profile::{Ability, Profile};
use muxhive_protocol::{Degraded, Explanation, Message, State};

use crate::rig::{Agent, HOME, Harness, Latch, REST, Rig, until, within, write_file};

/// The width of the person's terminal, except in the steps that test other widths.
pub const USUAL_COLUMNS: u16 = 120;

/// How long a CLI may take to start. At its first start one may unpack or compile itself.
pub const START_TIMEOUT: Duration = Duration::from_secs(180);

/// Returns a number that no earlier call has returned.
pub fn serial() -> u32 {
    static COUNT: AtomicU32 = AtomicU32::new(1);
    COUNT.fetch_add(1, Ordering::Relaxed)
}

/// A rig with the harness that is tested in it.
pub struct Bench<'a> {
    pub rig: &'a Rig,
    pub harness: &'static Harness,
    pub profile: Profile,
}

impl Bench<'_> {
    pub fn install_hooks(&self) {
        if self.profile.can(Ability::Hook) {
            self.rig
                .muxhive
                .ok(&[&["setup", self.harness.id, "--yes"], &self.harness.setup_flags[..]].concat());
        }
    }

    pub fn remove_hooks(&self) {
        if self.profile.can(Ability::Hook) {
            self.rig.muxhive.ok(&["setup", self.harness.id, "--remove", "--yes"]);
        }
    }

    /// Starts the CLI in a new repository, calls `at_menu` while each start-up menu is open, and waits for rest.
    pub fn start(&self, at_menu: fn(&Subject)) -> Subject<'_> {
        let harness = self.harness;
        let name = format!("api{}", serial());
        let dir = Path::new(HOME).join(&name);
        assert!(Command::new("git").args(["init", "--quiet"]).arg(&dir).status().unwrap().success());
        fs::write(dir.join("notes.txt"), "attached\n").unwrap();
        let subject = Subject { agent: Agent::new(harness, self.rig.open(&dir)), bench: self, name };

        let menu = harness.start_menu.as_ref();
        subject.run(menu.and_then(|menu| menu.command).unwrap_or(harness.command));
        if let Some(menu) = menu {
            subject.await_start(&[menu.shows]);
            at_menu(&subject);
            subject.answer(menu.accept);
            if menu.exits {
                subject.returns_to_shell();
                subject.run(&format!("clear; {}", harness.command));
            }
        }
        if let Some(review) = &harness.hook_review
            && subject.await_start(&[review.shows, harness.ready]) == review.shows
        {
            at_menu(&subject);
            subject.answer(review.accept);
        }
        subject.await_start(&[harness.ready]);
        if harness.tied_by_prompt {
            subject.await_state(REST);
            subject.turn("");
        }
        let status = subject.status_when("rest, with its hooks tied to its pane", |status| {
            REST.contains(&status.state) && !status.degraded.contains(&Degraded::Untied)
        });
        assert_eq!(status.harness, harness.id, "it is taken for another harness");
        self.rig.muxhive.ok(&["name", &subject.id, &subject.name]);
        subject
    }
}

/// A turn whose steps are in a file, so that the prompt is short and the screen shows none of them.
pub struct Script {
    pub prompt: String,
    /// The word with which the model ends the turn.
    pub last_word: String,
    file: PathBuf,
    calls_tool: bool,
}

impl Script {
    /// Writes the steps of a turn to a file. The prompt that it has is for a message.
    pub fn new(steps: &str) -> Self {
        let number = serial();
        let last_word = format!("end{number}of{number}");
        let file = write_file(&format!("s{number}"), &format!("{steps} DO[say {last_word}]"));
        let prompt = format!("DO[include {}]", file.display());
        Self { prompt, last_word, file, calls_tool: steps.contains("DO[run") }
    }

    /// Removes the steps that are left, since a CLI may join an interrupted prompt to the next one.
    pub fn abandon(&self) {
        fs::write(&self.file, "").unwrap();
    }
}

/// The running agent. A method that names a condition waits for it, and panics on a timeout.
pub struct Subject<'a> {
    agent: Agent<'a>,
    pub bench: &'a Bench<'a>,
    pub name: String,
}

impl<'a> Deref for Subject<'a> {
    type Target = Agent<'a>;

    fn deref(&self) -> &Agent<'a> {
        &self.agent
    }
}

impl Subject<'_> {
    pub fn can(&self, ability: Ability) -> bool {
        self.bench.profile.can(ability)
    }

    /// Waits for the first of these texts that the starting CLI shows, and returns it.
    #[track_caller]
    fn await_start(&self, texts: &[&'static str]) -> &'static str {
        within(START_TIMEOUT, &format!("the CLI to start and show one of {texts:?}"), || {
            let screen = self.screen();
            texts.iter().copied().find(|text| screen.contains(text))
        })
    }

    /// Runs `muxhive COMMAND NAME ARGUMENTS`, which must succeed.
    #[track_caller]
    pub fn control(&self, command: &str, arguments: &[&str]) -> String {
        self.rig.muxhive.ok(&[&[command, &self.name], arguments].concat())
    }

    /// Asserts that `muxhive COMMAND NAME ARGUMENTS` fails, with each of `words` in its error.
    #[track_caller]
    pub fn assert_refused(&self, command: &str, arguments: &[&str], words: &[&str]) {
        let output = self.rig.muxhive.run(&[&[command, &self.name], arguments].concat(), b"");
        let is_refused = output.code == Some(1) && words.iter().all(|word| output.stderr.contains(word));
        assert!(is_refused, "`{command}` should be refused with {words:?}: {output}");
    }

    pub fn explain(&self) -> Explanation {
        self.rig.muxhive.json(&["explain", &self.name])
    }

    /// Has the person submit a turn with these steps, and waits until the model has it.
    #[track_caller]
    pub fn begin(&self, steps: &str) -> Script {
        let script = Script::new(steps);
        Script { prompt: self.prompt(&script.prompt).prompt, ..script }
    }

    /// Waits for the end of a turn, allowing whatever it asks permission for.
    #[track_caller]
    pub fn finish(&self, script: &Script) {
        let is_cut_short = self.harness.ends_at_tool && script.calls_tool;
        self.allow_until(&format!("the answer {} to show", script.last_word), || match is_cut_short {
            true => {
                self.status().is_some_and(|status| REST.contains(&status.state) && status.state_ms > 1500)
            }
            false => self.screen().contains(&script.last_word),
        });
        self.await_state(REST);
    }

    /// Has the person submit a turn with these steps, and waits for its end.
    #[track_caller]
    pub fn turn(&self, steps: &str) -> Script {
        let script = self.begin(steps);
        self.finish(&script);
        script
    }

    /// Has the agent start a command that runs until its latch opens, followed by the steps `then`.
    #[track_caller]
    pub fn begin_tool(&self, then: &str) -> (Latch, Script) {
        let tool = Latch::new();
        let script = self.begin(&format!("DO[run {}] {then}", tool.command()));
        self.allow_until("the tool to start", || tool.is_running());
        (tool, script)
    }

    /// Has the agent ask for permission to create `file`, followed by the steps `then`.
    #[track_caller]
    pub fn begin_asking(&self, file: &str, then: &str) -> Script {
        let permission = &self.harness.permission;
        let script = self.begin(&format!("DO[run {} {file}] {then}", permission.asks_for.unwrap_or("touch")));
        self.shows(permission.shows);
        self.await_state(&[State::NeedsYou]);
        script
    }

    /// Presses the keys that end a turn, far enough apart that a busy CLI does not read two as one.
    pub fn interrupt(&self) {
        let press_all = || self.harness.interrupt.iter().map(|key| self.answer(&[key])).max().unwrap();
        let mut pressed = press_all();
        // A CLI that takes two keys forgets the first when a timer fires, which an earlier interrupt may have set.
        if self.harness.interrupt.len() > 1 {
            until("the CLI to take both keys", || {
                let is_working = self.status().is_some_and(|status| status.state == State::Working);
                if is_working && pressed.elapsed() > Duration::from_secs(15) {
                    pressed = press_all();
                }
                !is_working
            });
        }
    }

    /// Waits for a condition, while the person accepts each dialog that lasts.
    #[track_caller]
    pub fn allow_until(&self, what: &str, is_true: impl Fn() -> bool) {
        let mut polls_of_a_dialog = 0;
        until(what, || {
            if is_true() {
                return true;
            }
            let is_asked = self.harness.asks_permission()
                && self.status().is_some_and(|status| status.state == State::NeedsYou);
            polls_of_a_dialog = if is_asked { polls_of_a_dialog + 1 } else { 0 };
            // The keys are repeated rarely, since the light may lag behind a dialog that has closed.
            if polls_of_a_dialog % 20 == 3 {
                self.answer(self.harness.permission.accept);
            }
            false
        });
    }

    /// Takes a turn that was cut short out of the way: its steps, its prompt if that is back in the box, and the
    /// hold that it has put on the queue.
    #[track_caller]
    pub fn recover_from(&self, script: &Script) {
        script.abandon();
        self.settles();
        if self.harness.restored_prompt.is_some() && self.explain().draft {
            self.erase_line();
            until("the draft to go", || !self.explain().draft);
        }
        self.turn("");
    }

    /// Waits until the model has one whole copy of a message, with a receipt if the harness gives them.
    #[track_caller]
    pub fn gets(&self, message: &Message) {
        if self.can(Ability::Receipt) {
            self.receives(message)
        } else {
            self.arrives_without_receipt(message)
        }
    }

    /// Gives the pane this width, or as much of it as the multiplexer's frame leaves.
    #[track_caller]
    pub fn resize(&self, columns: u16) {
        self.rig.person.resizes_to(columns);
        until(&format!("the pane to have {columns} columns"), || self.columns().abs_diff(columns) <= 2);
    }

    /// Ends the agent in whatever state it is.
    pub fn end(&self) {
        // The agent may have ended already.
        self.rig.muxhive.run(&["stop", &self.name], b"");
        self.rig.person.resizes_to(USUAL_COLUMNS);
    }
}
