//! An agent CLI: what is true of it, and what its screen, hooks and transcript reveal.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use muxhive_core::light::{Kind, Life};
use muxhive_core::profile::Ability;
use muxhive_core::screen::{Capture, Input, Reading, RuleMatch, Shows};
use muxhive_protocol::{
    Activity, Call, Event as HookEvent, FailureCause, Hook, HookReply, KeyBindings, Millis, Station,
};
use muxhive_state::{HookStep, Screen};

use crate::engine::Sidecar;
use crate::people::Key;
use crate::world::{Event, Time, World};

/// The most by which a screen lags.
pub const LAG_MS: Time = 300;

/// Unless its hook arrives, no dialog opens sooner than this in a turn that nobody prompted.
pub const FIRST_DIALOG_MS: Time = 3500;

/// The most by which a hook is late.
pub const LATE_HOOK_MS: Time = 5000;

/// A part of the text in the input box. A `usize` is the index of a message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece {
    Message(usize),
    /// A message of which the person has erased the end.
    Cut(usize),
    /// A word that the person or the operator has typed.
    Typed,
    /// A long text that the person has pasted.
    Pasted,
}

/// What has the keyboard in place of the input box.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Overlay {
    Permission,
    Menu,
    Picker,
    /// A screen that no rule recognises.
    Editor,
}

#[derive(Clone, Copy, Debug)]
pub struct Turn {
    pub number: u32,
    pub began_at: Time,
    /// Whether a prompt from the box began the turn, and not the harness itself.
    pub prompted: bool,
}

/// The person's latest key.
#[derive(Clone, Copy)]
pub struct KeyPress {
    pub time: Time,
    /// What the clock showed at the key, unless the multiplexer has forgotten that.
    pub stamp: Option<Millis>,
}

/// What is true of the agent's pane at one moment.
#[derive(Clone, Debug, Default)]
pub struct Pane {
    pub life: Life,
    pub turn: Option<Turn>,
    pub overlay: Option<Overlay>,
    pub pieces: Vec<Piece>,
    /// How many newlines follow the pieces.
    pub newlines: usize,
    /// What the last turn left on the screen.
    pub last_ending: Option<Shows>,
    pub scrolled: bool,
}

/// The CLI in its pane, with the history that the checks in `oracle.rs` need.
#[derive(Default)]
pub struct Cli {
    pub pane: Pane,
    /// When the pane last changed.
    pub changed_at: Time,
    /// The key bindings in the CLI's settings, which the sidecar reads too.
    pub keys: KeyBindings,
    /// The pane as the screen shows it.
    pub drawn: Rc<Pane>,
    /// What the screen rules read in the screen.
    pub screen: Option<Arc<Screen>>,
    next_draw: Time,
    turns: u32,
    last_prompt: Vec<Piece>,
    pub transcript: Vec<(Millis, String)>,
    pub last_key: Option<KeyPress>,
    /// How many of the person's keys have reached the pane.
    pub inputs: u64,
    /// The person's keys that the wrapper keeps back during a delivery. It is `None` while keys pass.
    pub fence: Option<VecDeque<Key>>,
    pub died_at: Option<Time>,
    /// Whether a turn was interrupted, or seemed so because a hook was lost or late.
    pub seemed_interrupted: bool,
    /// The number of the last turn that failed, and when it did.
    pub failed: Option<(u32, Time)>,
    /// Whether a poll has found a turn running since the one that failed.
    pub recovery_was_seen: bool,
    /// When and how the last turn ended, if that must hold the queue: on a usage limit, or on an Esc well into it.
    pub turn_end_that_holds_queue: Option<(Time, Shows)>,
}

impl Cli {
    pub fn with_keys(keys: KeyBindings) -> Self {
        Self { keys, ..Self::default() }
    }
}

/// Returns the text of the message with this index.
pub fn text(message: usize) -> String {
    format!("message {message} of some length, to its end")
}

/// Returns the index of the message with this text. Ids are not used, since a crash frees unstored ones.
pub fn index_of(text: &str) -> usize {
    text.split(' ').nth(1).unwrap().parse().unwrap()
}

/// Whether the box shows a placeholder for a piece, as it does for every third message.
fn is_long(piece: &Piece) -> bool {
    matches!(piece, Piece::Pasted) || matches!(piece, Piece::Message(index) if index % 3 == 2)
}

fn text_of(piece: &Piece) -> String {
    match piece {
        Piece::Message(index) => text(*index),
        Piece::Cut(index) => format!("message {index} of"),
        Piece::Typed | Piece::Pasted => "mine".into(),
    }
}

impl World {
    /// Has the screen show the pane as it is now, perhaps after a lag.
    pub fn redraw(&mut self) {
        if self.cli.pane.pieces.is_empty() {
            self.cli.pane.newlines = 0;
        }
        let lag = if self.chance(self.faults.stale_screen) { self.rng.u64(..=LAG_MS) } else { 0 };
        self.cli.changed_at = self.time;
        self.cli.next_draw = self.cli.next_draw.max(self.time + lag);
        self.schedule_in(self.cli.next_draw - self.time, Event::Draw(Rc::new(self.cli.pane.clone())));
    }

    /// Puts a pane on the screen. An agent that has ended or is suspended leaves its box on the screen.
    pub fn draw(&mut self, pane: Rc<Pane>) {
        let shown = |piece| if is_long(piece) { "[Pasted]".into() } else { text_of(piece) };
        let input = match (pane.overlay, &pane.pieces[..]) {
            (Some(Overlay::Permission | Overlay::Menu), _) => Input::Dialog,
            (Some(Overlay::Picker), _) => Input::Picker,
            (Some(Overlay::Editor), _) => Input::Unrecognised,
            (None, []) => Input::Empty,
            (None, [piece]) if is_long(piece) => Input::Pasted { blank_rows: pane.newlines },
            (None, pieces) => {
                Input::Draft(pieces.iter().map(shown).collect::<String>() + &"\n".repeat(pane.newlines))
            }
        };
        let shows = match (pane.overlay, pane.turn) {
            (Some(Overlay::Permission), _) => Some(Shows::NeedsYou),
            (Some(Overlay::Editor), _) => None,
            (_, Some(_)) => Some(Shows::Working(Activity::Thinking)),
            (_, None) => pane.last_ending.or(Some(Shows::Rest)),
        };
        let screen = shows.map(|shows| RuleMatch { shows, rule: String::new(), detail: None });
        let reading = Reading { screen, input, ..Reading::default() };
        self.cli.screen = Some(Arc::new(Screen { capture: Capture::default(), reading, changed_at: 0 }));
        self.cli.drawn = pane;
    }

    /// Fires a hook, which may be lost, late or doubled. Returns whether a sidecar received it at once.
    fn fire_hook(&mut self, event: HookEvent) -> bool {
        let hook = Hook::new(self.harness, "", self.now(), event);
        if self.chance(self.faults.doubled_hook) {
            self.schedule_within(LATE_HOOK_MS, Event::LateHook(Box::new(hook.clone())));
        }
        if self.chance(self.faults.lost_hook) {
            return false;
        }
        if self.chance(self.faults.late_hook) {
            self.schedule_within(LATE_HOOK_MS, Event::LateHook(Box::new(hook)));
            return false;
        }
        self.receive_hook(&hook);
        self.sidecar.is_some()
    }

    fn submit(&mut self) {
        let pieces = std::mem::take(&mut self.cli.pane.pieces);
        if pieces.is_empty() {
            return;
        }
        self.note_arrivals(&pieces);
        let text: String = pieces.iter().map(text_of).collect();
        if self.profile.can(Ability::Transcript) {
            self.cli.transcript.push((self.now(), text.clone()));
        }
        self.cli.last_prompt = pieces;
        self.fire_hook(HookEvent::Prompt { text, system: false });
        self.begin_turn(true);
    }

    /// Begins a turn for a background task or a timer of the harness's own.
    pub fn begin_unprompted_turn(&mut self) {
        let pane = &self.cli.pane;
        if pane.life == Life::Foreground && pane.turn.is_none() && pane.overlay.is_none() {
            self.cli.last_prompt.clear();
            self.fire_hook(HookEvent::Prompt { text: "a task has ended".into(), system: true });
            self.begin_turn(false);
        }
    }

    pub fn enter(&mut self) {
        match self.cli.pane.overlay.take() {
            Some(Overlay::Permission) => self.schedule_turn_step(),
            Some(_) => {}
            None => self.submit(),
        }
        self.redraw();
    }

    /// Begins a turn unless one runs. `prompted` is true for a prompt from the box, and false for the CLI's own.
    fn begin_turn(&mut self, prompted: bool) {
        if self.cli.pane.turn.is_none() {
            self.cli.turns += 1;
            self.cli.pane.turn = Some(Turn { number: self.cli.turns, began_at: self.time, prompted });
            self.cli.pane.last_ending = None;
            self.cli.turn_end_that_holds_queue = None;
            self.schedule_turn_step();
        }
        self.redraw();
    }

    pub fn schedule_turn_step(&mut self) {
        let longest = [100, 1000, 4000][self.rng.usize(..3)];
        let delay = self.rng.u64(1..longest);
        self.schedule_in(delay, Event::TurnStep(self.cli.turns));
    }

    fn running_turn(&self, number: u32) -> Option<Turn> {
        self.cli.pane.turn.filter(|turn| turn.number == number && self.cli.pane.life == Life::Foreground)
    }

    /// Has the turn with this number fail, call a tool or finish, if it still runs.
    pub fn turn_step(&mut self, number: u32) {
        let Some(turn) =
            self.running_turn(number).filter(|_| self.cli.pane.overlay != Some(Overlay::Permission))
        else {
            return;
        };
        match self.rng.u8(..20) {
            0 => {
                self.cli.failed = Some((number, self.time));
                self.cli.recovery_was_seen = false;
                if !self.profile.light.silent.contains(&(Kind::Working, Kind::Error)) {
                    self.fire_hook(HookEvent::TurnFailed {
                        cause: FailureCause::Limit,
                        detail: String::new(),
                    });
                }
                self.end_turn(Shows::Error(FailureCause::Limit));
            }
            1..=6 => self.call_tool(turn),
            _ => {
                let was_received =
                    self.fire_hook(HookEvent::TurnEnd { answer: None, subagents: None, background: None });
                self.cli.seemed_interrupted |= !was_received;
                self.end_turn(Shows::Rest);
            }
        }
    }

    fn call_tool(&mut self, turn: Turn) {
        let call = Call { tool: "Bash".into(), station: Station::Terminal, ..Call::default() };
        let start = Hook::new(self.harness, "", self.now(), HookEvent::ToolStart { call: call.clone() });
        let was_received = self.fire_hook(start.event.clone());
        let entry = self.sidecar.as_ref().and_then(Sidecar::entry).filter(|_| was_received);
        // `true, false` says that a tool is about to run, and that the hook is not from a nested CLI.
        let step = entry.map(|entry| entry.hook_step(&start, &start.event, true, false));
        let is_held = step.is_some_and(|step| !matches!(step, HookStep::Reply(HookReply::Proceed { .. })));
        // Two calls in three ask for permission.
        let needs_permission = self.chance(67);
        if is_held || !needs_permission {
            return self.schedule_turn_step();
        }
        let announced = self.fire_hook(HookEvent::Ask { call, question: false });
        let soonest = if announced || turn.prompted { 0 } else { turn.began_at + FIRST_DIALOG_MS };
        self.schedule_in(soonest.saturating_sub(self.time).max(60), Event::OpenDialog(turn.number));
    }

    pub fn open_dialog(&mut self, number: u32) {
        if self.running_turn(number).is_some() {
            self.cli.pane.overlay = Some(Overlay::Permission);
            self.redraw();
        }
    }

    /// Ends the turn. Its ending has to hold the queue only if this sidecar had time to see the turn run.
    fn end_turn(&mut self, last_ending: Shows) {
        let shows_dialog = self.cli.drawn.overlay == Some(Overlay::Permission)
            && self.time > self.sidecar_started + 1500
            && self.sidecar.as_ref().is_some_and(|sidecar| sidecar.has_read_screen);
        let had_time_to_show = |turn: Turn| {
            self.time > turn.began_at + 1500 && (turn.began_at > self.sidecar_started || shows_dialog)
        };
        let was_seen = self.cli.pane.turn.take().is_some_and(had_time_to_show);
        self.cli.turn_end_that_holds_queue =
            (was_seen && last_ending != Shows::Rest).then_some((self.time, last_ending));
        self.cli.pane.last_ending = Some(last_ending);
        self.cli.pane.overlay.take_if(|overlay| *overlay == Overlay::Permission);
        self.redraw();
    }

    pub fn escape(&mut self) {
        if self.cli.pane.overlay.is_some_and(|overlay| overlay != Overlay::Permission) {
            self.cli.pane.overlay = None;
            return self.redraw();
        }
        let Some(turn) = self.cli.pane.turn else { return };
        self.cli.seemed_interrupted = true;
        if !self.profile.light.silent.contains(&(Kind::Working, Kind::Rest)) {
            self.fire_hook(HookEvent::Interrupted);
        } else if self.time < turn.began_at + 1000 && self.cli.pane.pieces.is_empty() {
            // Before any output, the prompt goes back into the box.
            self.cli.pane.pieces = std::mem::take(&mut self.cli.last_prompt);
        }
        self.end_turn(Shows::Interrupted);
    }

    pub fn die(&mut self) {
        self.cli.died_at.get_or_insert(self.time);
        self.cli.pane.life = Life::Dead;
        self.redraw();
    }
}
