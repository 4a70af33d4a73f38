//! The `[screen]` table as it is written. Each rule is a named table, so that an override can change just it.

use std::collections::BTreeMap;

use serde::Deserialize;

/// The whole `[screen]` table.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Screen {
    /// The named pieces of patterns, which a pattern includes as `{{name}}`.
    pub parts: BTreeMap<String, String>,
    /// Matches what a CLI paints over blank cells, which is then read as spaces.
    pub decoration: Option<String>,
    #[serde(rename = "faults")]
    pub errors: ErrorPatterns,
    pub titles: BTreeMap<String, Title>,
    pub panels: BTreeMap<String, Panel>,
    pub rules: BTreeMap<String, Rule>,
}

/// The patterns that recognise each kind of error. They are matched against an error's detail.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ErrorPatterns {
    /// Matches an error that says a usage limit has been reached.
    pub limit: Option<String>,
    /// Matches an error that says the person has to log in.
    pub login: Option<String>,
}

/// A rule that matches the pane's title.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Title {
    /// The place in the order of matching. A lower number is tried first.
    pub order: i32,
    /// `false` turns this table off.
    pub enabled: Option<bool>,
    /// The pattern that the pane's title must match.
    pub title: String,
    pub shows: Option<RuleState>,
}

/// The shape of an input box or a dialog.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Panel {
    /// The place in the order of matching. A lower number is tried first.
    pub order: i32,
    /// `false` turns this table off.
    pub enabled: Option<bool>,
    /// The name that rules use for the panel, if not the table's own. One box can be drawn in several ways.
    pub kind: Option<String>,
    /// Matches the panel from the start of its first row.
    pub frame: String,
    /// A pattern that must match below the frame.
    pub below: Option<String>,
    /// How many columns at the left of the `text` group are not text.
    #[serde(default)]
    pub indent: u16,
    /// How many columns at the pane's right edge hold scroll marks, and not text.
    #[serde(default)]
    pub margin: u16,
    /// Whether the shortest match wins, for a box whose top border is also drawn elsewhere on the screen.
    #[serde(default)]
    pub shortest: bool,
}

/// A rule that matches the screen, and gives the agent's state, what has the keyboard, or both.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// The place in the order of matching. A lower number is tried first.
    pub order: i32,
    /// `false` turns this table off.
    pub enabled: Option<bool>,
    /// The name of the panel that must be on the screen.
    pub panel: Option<String>,
    /// The patterns that must all match, each in its region.
    #[serde(default)]
    pub when: BTreeMap<Region, String>,
    /// The patterns of which none may match, each in its region.
    #[serde(default)]
    pub unless: BTreeMap<Region, String>,
    /// The rule matches only if typing would go to one of these places.
    pub caret: Option<Vec<Caret>>,
    pub cursor: Option<Cursor>,
    /// The rule matches only if one of these rules was the latest to say what had the keyboard.
    pub after: Option<Vec<String>>,
    pub shows: Option<RuleState>,
    pub input: Option<Keyboard>,
    /// What the number in the rule's `detail` group counts.
    pub counts: Option<Counted>,
    /// Whether a match means that the conversation has had no prompt yet.
    #[serde(default)]
    pub new_conversation: bool,
}

/// The values of `counts`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Counted {
    /// The commands and tasks that run in the background.
    Background,
}

/// The part of the screen that a pattern is matched against. All but `Screen` are relative to the panel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Region {
    Text,
    Frame,
    Below,
    Above,
    Screen,
}

/// Where typing would go, relative to a panel's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caret {
    Start,
    Inside,
    Outside,
    Unknown,
}

/// Whether the terminal's cursor is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cursor {
    Visible,
    Hidden,
}

/// The values of `shows`: the state that a matching rule gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RuleState {
    Thinking,
    Tool,
    Retrying,
    Compacting,
    Waiting,
    NeedsYou,
    Rest,
    Interrupted,
    Error,
    /// The rule gives no state, and keeps later rules from giving one.
    Unknown,
}

/// The values of `input`: what a matching rule says has the keyboard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keyboard {
    Empty,
    Draft,
    Pasted,
    Picker,
    Dialog,
    Unrecognised,
}
