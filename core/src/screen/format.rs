//! The `[screen]` table as it is written. Everything is a named table, so that a merge can change one rule.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Screen {
    pub parts: BTreeMap<String, String>,
    /// What a CLI paints over blank cells. It is read as spaces.
    pub decoration: Option<String>,
    pub faults: Faults,
    pub titles: BTreeMap<String, Title>,
    pub panels: BTreeMap<String, Panel>,
    pub rules: BTreeMap<String, Rule>,
}

/// What tells the kinds of error apart, matched against an error's detail.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Faults {
    pub limit: Option<String>,
    pub login: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Title {
    pub order: i32,
    pub enabled: Option<bool>,
    pub title: String,
    pub shows: Option<Verdict>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Panel {
    pub order: i32,
    pub enabled: Option<bool>,
    /// The name by which rules know it, where that is not its own: one box can be drawn in several ways.
    pub kind: Option<String>,
    pub frame: String,
    pub below: Option<String>,
    #[serde(default)]
    pub indent: u16,
    /// Columns at the pane's right edge that hold scroll marks, not text.
    #[serde(default)]
    pub margin: u16,
    /// For a box whose top border is also drawn elsewhere on the screen.
    #[serde(default)]
    pub shortest: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub order: i32,
    pub enabled: Option<bool>,
    pub panel: Option<String>,
    #[serde(default)]
    pub when: BTreeMap<Region, String>,
    #[serde(default)]
    pub unless: BTreeMap<Region, String>,
    pub caret: Option<Vec<Caret>>,
    pub cursor: Option<Cursor>,
    /// One of these rules gave the input at the look before.
    pub after: Option<Vec<String>>,
    pub shows: Option<Verdict>,
    pub input: Option<Keyboard>,
}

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cursor {
    Visible,
    Hidden,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Thinking,
    Tool,
    Retrying,
    Compacting,
    Waiting,
    NeedsYou,
    Rest,
    Interrupted,
    Error,
    /// No sign, and no later rule gives one.
    Unknown,
}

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
