//! The compiled rules of one harness, and how they read a capture.

use std::collections::BTreeMap;

use muxhive_protocol::{Activity, Error, FailureCause, error};

use super::cells::Cells;
use super::format::{self, Caret, Counted, Cursor, Keyboard, Region, RuleState};
use super::panel::{Layout, Panel};
use super::pattern::{Parts, Pattern};
use super::{Capture, Input, Reading, RuleMatch, Shows};

const MAX_DETAIL_CHARS: usize = 300;

/// The compiled `[screen]` table of a profile.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(try_from = "format::Screen")]
pub struct Rules {
    decoration: Option<Pattern>,
    /// The patterns that recognise the cause of an error from its detail.
    errors: Vec<(FailureCause, Pattern)>,
    titles: Vec<Title>,
    panels: Vec<Panel>,
    rules: Vec<Rule>,
}

/// A title rule with its pattern compiled.
#[derive(Clone, Debug)]
struct Title {
    name: String,
    pattern: Pattern,
    shows: Option<RuleState>,
}

/// A screen rule with its patterns compiled.
#[derive(Clone, Debug)]
struct Rule {
    name: String,
    when: Vec<(Region, Pattern)>,
    unless: Vec<(Region, Pattern)>,
    /// The rule as the profile wrote it.
    table: format::Rule,
}

/// Everything about one capture that a rule can test.
struct View<'a> {
    screen: &'a Cells,
    layout: Option<Layout<'a>>,
    cursor: Cursor,
    /// The latest rule that said what had the keyboard, before this capture.
    last_rule: Option<&'a String>,
}

impl Rules {
    /// Whether any rule gives a state.
    pub fn tells_state(&self) -> bool {
        self.rules.iter().any(|rule| rule.table.shows.is_some())
            || self.titles.iter().any(|title| title.shows.is_some())
    }

    /// Whether any rule recognises an empty input box, which is the only place where a message is typed.
    pub fn tells_empty_input(&self) -> bool {
        self.rules.iter().any(|rule| matches!(rule.table.input, Some(Keyboard::Empty)))
    }

    /// Reads a capture with no earlier reading to go by.
    pub fn read(&self, capture: &Capture) -> Reading {
        self.read_after(None, capture)
    }

    /// Reads a capture. `last` is the same pane's reading at the previous poll.
    pub fn read_after(&self, last: Option<&Reading>, capture: &Capture) -> Reading {
        let screen =
            self.decoration.iter().fold(Cells::parse(capture), |cells, pattern| pattern.erase(cells));
        let view = View {
            screen: &screen,
            layout: self.panels.iter().find_map(|panel| panel.find(&screen, capture)),
            cursor: if capture.cursor_visible { Cursor::Visible } else { Cursor::Hidden },
            last_rule: last.and_then(|last| last.latest_input_rule.as_ref()),
        };
        let mut reading = self.read_title(capture.title.trim());
        let shown =
            self.rules.iter().find_map(|rule| Some((rule, rule.table.shows?, rule.try_match(&view)?)));
        reading.screen = shown.and_then(|(rule, state, detail)| self.rule_match(&rule.name, state, &detail));
        let input_rule =
            self.rules.iter().find(|rule| rule.table.input.is_some() && rule.try_match(&view).is_some());
        reading.input_rule = input_rule.map(|rule| rule.name.clone());
        reading.latest_input_rule = reading.input_rule.as_ref().or(view.last_rule).cloned();
        let counters = self.rules.iter().filter(|rule| rule.table.counts == Some(Counted::Background));
        let counts = counters.filter_map(|rule| Some(rule.try_match(&view)?.parse().unwrap_or(1)));
        reading.background = counts.fold(0, u32::saturating_add);
        reading.is_new_conversation =
            self.rules.iter().any(|rule| rule.table.new_conversation && rule.try_match(&view).is_some());
        let draft = Input::Draft(view.layout.map(|layout| layout.text.text).unwrap_or_default());
        reading.input = match input_rule.and_then(|rule| rule.table.input) {
            Some(Keyboard::Empty) => Input::Empty,
            Some(Keyboard::Draft) => draft,
            Some(Keyboard::Pasted) => Input::Pasted { blank_rows: draft.blank_rows() },
            Some(Keyboard::Picker) => Input::Picker,
            Some(Keyboard::Dialog) => Input::Dialog,
            Some(Keyboard::Unrecognised) | None => Input::Unrecognised,
        };
        // A title says "ready" during dialogs and after errors too, so it yields to a screen that says more.
        if reading.screen.as_ref().is_some_and(|rule_match| rule_match.shows != Shows::Rest) {
            reading.title.take_if(|rule_match| rule_match.shows == Shows::Rest);
        }
        reading.text = screen.text;
        reading
    }

    fn read_title(&self, title: &str) -> Reading {
        let found: Vec<_> =
            self.titles.iter().filter_map(|rule| Some((rule, rule.pattern.regex.captures(title)?))).collect();
        let group = |name| {
            let words = found.iter().find_map(|(_, groups)| groups.name(name))?.as_str().trim();
            (!words.is_empty()).then(|| words.to_owned())
        };
        let shown = found.iter().find_map(|(rule, _)| Some((rule, rule.shows?)));
        Reading {
            title: shown.and_then(|(rule, state)| self.rule_match(&rule.name, state, "")),
            topic: group("topic"),
            session: group("session"),
            ..Reading::default()
        }
    }

    fn rule_match(&self, rule: &str, state: RuleState, detail: &str) -> Option<RuleMatch> {
        let shows = match state {
            RuleState::Thinking => Shows::Working(Activity::Thinking),
            RuleState::Tool => Shows::Working(Activity::Tool),
            RuleState::Retrying => Shows::Working(Activity::Retrying),
            RuleState::Compacting => Shows::Working(Activity::Compacting),
            RuleState::Waiting => Shows::Working(Activity::Waiting),
            RuleState::NeedsYou => Shows::NeedsYou,
            RuleState::Rest => Shows::Rest,
            RuleState::Interrupted => Shows::Interrupted,
            RuleState::Error => {
                let known = self.errors.iter().find(|(_, pattern)| pattern.regex.is_match(detail));
                Shows::Error(known.map_or(FailureCause::Other, |&(cause, _)| cause))
            }
            RuleState::Unknown => return None,
        };
        let detail = (!detail.is_empty()).then(|| crate::secrets::mask_and_cut(detail, MAX_DETAIL_CHARS));
        Some(RuleMatch { shows, rule: rule.to_owned(), detail })
    }
}

impl View<'_> {
    fn region(&self, region: Region) -> Option<&Cells> {
        let layout = self.layout.as_ref();
        Some(match region {
            Region::Screen => self.screen,
            Region::Above => &layout?.above,
            Region::Frame => &layout?.frame,
            Region::Text => &layout?.text,
            Region::Below => &layout?.below,
        })
    }
}

impl Rule {
    /// Returns the text of the rule's `detail` group, which may be empty, or `None` if the rule does not
    /// match.
    fn try_match(&self, view: &View) -> Option<String> {
        let layout = view.layout.as_ref();
        let format::Rule { panel, caret, cursor, after, .. } = &self.table;
        let shown_caret = layout.map_or(Caret::Unknown, |layout| layout.caret);
        let applies = panel.as_ref().is_none_or(|kind| layout.is_some_and(|layout| layout.kind == kind))
            && caret.as_ref().is_none_or(|allowed| allowed.contains(&shown_caret))
            && cursor.is_none_or(|cursor| cursor == view.cursor)
            && after.as_ref().is_none_or(|rules| view.last_rule.is_some_and(|last| rules.contains(last)));
        if !applies {
            return None;
        }
        let mut words = Vec::new();
        for (region, pattern) in &self.when {
            let detail = pattern.find(view.region(*region)?)?.name("detail");
            words.extend(detail.map_or("", |detail| detail.as_str()).split_whitespace());
        }
        let finds = |region, pattern: &Pattern| view.region(region).and_then(|cells| pattern.find(cells));
        let is_excluded = self.unless.iter().any(|(region, pattern)| finds(*region, pattern).is_some());
        // A detail that spans rows includes the rows' borders.
        words.retain(|word| !word.chars().all(|char| ('\u{2500}'..='\u{259f}').contains(&char)));
        (!is_excluded).then(|| words.join(" "))
    }

    fn compile(name: &str, rule: &format::Rule, screen: &format::Screen) -> Result<Self, Error> {
        let fail = |cause: &str| Err(error!(Invalid, "screen.rules.{name}: {cause}"));
        if rule.shows.is_none() && rule.input.is_none() && rule.counts.is_none() && !rule.new_conversation {
            return fail("it says nothing; give it `shows` or `input`");
        }
        if rule.panel.is_none() && rule.when.is_empty() {
            return fail("it would match every screen; give it `panel` or `when`");
        }
        let kinds: Vec<_> =
            screen.panels.iter().map(|(name, panel)| panel.kind.as_ref().unwrap_or(name).clone()).collect();
        if let Some(kind) = rule.panel.as_ref().filter(|kind| !kinds.contains(kind)) {
            return fail(&format!("no panel {kind:?} in [screen.panels]; there are {kinds:?}"));
        }
        if kinds.is_empty() && rule.when.keys().any(|&region| region != Region::Screen) {
            return fail("its regions need a panel; add one to [screen.panels], or use `when.screen`");
        }
        let compile = |table: &str, patterns: &BTreeMap<Region, String>| {
            // The person's override of a profile cannot remove a key, so it empties a condition to lift it.
            let patterns = patterns.iter().filter(|(_, source)| !source.is_empty());
            let compiled = patterns.map(|(&region, source)| {
                let key = format!("rules.{name}.{table}.{}", format!("{region:?}").to_lowercase());
                Ok((region, Parts(&screen.parts).compile(&key, source, &["detail"])?))
            });
            compiled.collect::<Result<_, Error>>()
        };
        let when = compile("when", &rule.when)?;
        let unless = compile("unless", &rule.unless)?;
        Ok(Self { name: name.to_owned(), when, unless, table: rule.clone() })
    }
}

impl TryFrom<format::Screen> for Rules {
    type Error = Error;

    fn try_from(screen: format::Screen) -> Result<Self, Error> {
        let parts = Parts(&screen.parts);
        let decoration = screen.decoration.as_ref().map(|source| parts.compile("decoration", source, &[]));
        let mut rules = Self { decoration: decoration.transpose()?, ..Self::default() };
        let format::ErrorPatterns { limit, login } = &screen.errors;
        for (cause, source) in [(FailureCause::Limit, limit), (FailureCause::Login, login)] {
            if let Some(source) = source {
                rules.errors.push((cause, parts.compile(&format!("faults.{cause}"), source, &[])?));
            }
        }
        for (name, title) in enabled(&screen.titles, |title| (title.order, title.enabled)) {
            let pattern =
                parts.compile(&format!("titles.{name}.title"), &title.title, &["topic", "session"])?;
            rules.titles.push(Title { name: name.clone(), pattern, shows: title.shows });
        }
        for (name, panel) in enabled(&screen.panels, |panel| (panel.order, panel.enabled)) {
            rules.panels.push(Panel::compile(name, panel, &parts)?);
        }
        for (name, rule) in enabled(&screen.rules, |rule| (rule.order, rule.enabled)) {
            rules.rules.push(Rule::compile(name, rule, &screen)?);
        }
        Ok(rules)
    }
}

/// Returns the enabled tables, sorted by `order` and then by name. `key` reads a table's `order` and
/// `enabled`.
fn enabled<T>(tables: &BTreeMap<String, T>, key: fn(&T) -> (i32, Option<bool>)) -> Vec<(&String, &T)> {
    let mut tables: Vec<_> = tables.iter().filter(|(_, table)| key(table).1 != Some(false)).collect();
    tables.sort_by_key(|(_, table)| key(table).0);
    tables
}
