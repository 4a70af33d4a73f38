//! What goes into the screen rules, and what comes out.

use muxhive_protocol::{Activity, FailureCause, State};
use serde::{Deserialize, Serialize};

/// A pane's contents at one point in time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capture {
    /// The visible rows with their SGR attributes. zellij joins wrapped rows.
    pub ansi: String,
    /// The pane's width.
    pub cols: u16,
    /// The pane's height.
    pub rows: u16,
    /// The pane's title, as its program set it.
    pub title: String,
    /// The cursor's column and row, from 0. zellij gives none while the cursor is hidden.
    pub cursor: Option<(u16, u16)>,
    /// Whether the terminal's cursor is shown.
    pub cursor_visible: bool,
}

/// What the screen rules found in a capture. A part that no rule matched is absent, never guessed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// The state that the cells show.
    pub screen: Option<RuleMatch>,
    /// The state that the title shows.
    pub title: Option<RuleMatch>,
    /// What has the keyboard.
    pub input: Input,
    /// The rule that gave `input`.
    pub input_rule: Option<String>,
    /// The latest rule that gave this pane's `input`. It outlasts a screen that matches none, such as a half-drawn one.
    pub latest_input_rule: Option<String>,
    /// What the conversation is about, from the title.
    pub topic: Option<String>,
    /// The start of the session id, where the title shows it.
    pub session: Option<String>,
    /// How many background tasks the screen tells of.
    pub background: u32,
    /// Whether the screen shows a conversation that has had no prompt yet.
    pub is_new_conversation: bool,
    /// The screen without attributes.
    pub text: String,
}

impl Reading {
    /// Returns the title's match if it shows working or needs you, and else the screen's match. A dialog
    /// beats a busy title.
    pub fn rule_match(&self) -> Option<&RuleMatch> {
        let active_title = self.title.as_ref().filter(|title| !title.shows.state().at_rest());
        // Where both show the same state, the screen's match is better: it has the activity and the detail.
        let agrees =
            |screen: &RuleMatch| active_title.is_none_or(|title| title.shows.state() == screen.shows.state());
        let screen = self.screen.as_ref().filter(|screen| screen.shows == Shows::NeedsYou || agrees(screen));
        screen.or(active_title)
    }

    /// Returns the state of [`Reading::rule_match`], or unknown if there is none.
    pub fn state(&self) -> State {
        self.rule_match().map_or(State::Unknown, |rule_match| rule_match.shows.state())
    }

    /// Whether the screen shows rest and an empty input box. The guard requires more than this before it
    /// types.
    pub fn safe_to_type(&self) -> bool {
        self.state().at_rest() && self.input == Input::Empty
    }
}

/// A state that a screen rule or a title rule found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleMatch {
    /// The state that the rule gives.
    pub shows: Shows,
    /// The name of the rule that matched.
    pub rule: String,
    /// Words from the screen that the person should see, such as an error and its reset time.
    pub detail: Option<String>,
}

/// The state that one source of evidence shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shows {
    /// A turn is running, with this activity.
    Working(Activity),
    /// A dialog is open that the agent opened, and not the person.
    NeedsYou,
    /// No turn is running.
    Rest,
    /// No turn is running, and the last one ended on the person's Esc or refusal.
    Interrupted,
    /// No turn is running, and the last one ended on this kind of error.
    Error(FailureCause),
}

impl Shows {
    /// Returns the light's state for this evidence. Evidence alone never gives `done`.
    pub fn state(self) -> State {
        match self {
            Self::Working(_) => State::Working,
            Self::NeedsYou => State::NeedsYou,
            Self::Rest | Self::Interrupted => State::Idle,
            Self::Error(_) => State::Error,
        }
    }
}

/// What has the keyboard in a pane.
#[derive(Clone, Debug, Default, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Input {
    /// The input box has the keyboard, and is empty.
    Empty,
    /// The input box holds this visible text: a line for each row, without the prompt mark and borders.
    Draft(String),
    /// The box holds exactly one paste placeholder, and no other text.
    #[strum(serialize = "draft")]
    Pasted {
        /// How many blank rows the box has below the placeholder.
        blank_rows: usize,
    },
    /// A picker, search, help or shell mode has the keyboard.
    Picker,
    /// A permission prompt, question or menu has the keyboard, whoever opened it.
    Dialog,
    /// No rule recognises what has the keyboard.
    #[default]
    Unrecognised,
}

impl Input {
    /// Whether the input box holds a draft or a paste.
    pub fn has_text(&self) -> bool {
        matches!(self, Self::Draft(_) | Self::Pasted { .. })
    }

    /// Returns how many blank rows the box has below its text. Each newline at the text's end adds one.
    pub fn blank_rows(&self) -> usize {
        match self {
            Self::Draft(text) => text[text.trim_end().len()..].matches('\n').count(),
            Self::Pasted { blank_rows } => *blank_rows,
            _ => 0,
        }
    }

    /// Returns the name that commands print for this kind of input.
    pub fn word(&self) -> &'static str {
        self.into()
    }
}
