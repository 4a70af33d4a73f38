//! `config.toml`, which is optional and reloaded as it changes.

mod values;

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow};
use muxhive_hooks::gate::Gate;
use muxhive_os::{paths, text};
use muxhive_protocol::{Keys, Layout, Limits, Style};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

pub use values::Values;

/// The most edits by which a known key may differ from an unknown one, and still be suggested for it.
const MAX_TYPO_EDITS: usize = 2;

/// The contents of `config.toml`. Tests keep `docs/config.md` and `docs/config.schema.json` in step with it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The gates on every agent.
    pub gates: Vec<Gate>,
    lanes: muxhive_engine::lanes::Lanes,
    #[serde(deserialize_with = "deserialize_limits")]
    breaker: Limits,
    /// How the floor is drawn.
    #[serde(with = "StrictStyle")]
    pub floor: Style,
    /// The keys of the shortcuts.
    #[serde(deserialize_with = "deserialize_keys")]
    pub keys: Keys,
    pub(crate) notices: crate::notices::Settings,
    pub(crate) hive: muxhive_core::hive::Rules,
    pub(crate) history: crate::history::Settings,
    compaction: Compaction,
    pub(crate) sleep: crate::sleep::Settings,
    #[serde(with = "Quota")]
    quota: muxhive_state::QuotaSettings,
    trampling: Trampling,
    pub(crate) worktrees: crate::worktrees::Settings,
    pub(crate) slack: Option<crate::slack::Settings>,
}

impl Config {
    /// Whether the history keeps any turns.
    pub fn keeps_history(&self) -> bool {
        self.history.bounds().turns > 0
    }

    /// Returns the parts of the config that the engine uses.
    pub(crate) fn for_engine(&self) -> muxhive_engine::Settings {
        let state = muxhive_state::Settings {
            limits: self.breaker,
            lane_sizes: self.lanes.sizes(),
            style: self.floor,
            notify_on: self.notices.on.clone(),
            away_seconds: self.notices.away_seconds,
            quota: self.quota,
            compact_at: self.compaction.at,
        };
        let log_lines = Some(self.hive.keep.get());
        muxhive_engine::Settings {
            gates: self.gates.clone(),
            lanes: self.lanes.clone(),
            keys: self.keys.clone(),
            refuses_trampling: self.trampling.refuse,
            log_lines,
            history: self.history.bounds(),
            state,
        }
    }
}

/// The config's `[compaction]` table.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Compaction {
    /// How full a context is when it is compacted, in percent. Without this key, muxhive compacts no context.
    #[serde(deserialize_with = "deserialize_percent")]
    at: Option<u8>,
}

/// Reads the config's `[quota]` table.
#[derive(Deserialize)]
#[serde(
    remote = "muxhive_state::QuotaSettings",
    default = "muxhive_state::QuotaSettings::default",
    deny_unknown_fields
)]
struct Quota {
    resume: bool,
    #[serde(deserialize_with = "deserialize_percent")]
    reserve: Option<u8>,
}

/// The config's `[trampling]` table.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Trampling {
    /// Whether a command that would harm another agent is refused, and agents that edit one file are marked.
    refuse: bool,
}

impl Default for Trampling {
    fn default() -> Self {
        Self { refuse: true }
    }
}

/// Reads a `Style` and rejects unknown keys, which `Style` itself accepts because it also crosses the socket.
#[derive(Deserialize)]
#[serde(remote = "Style", default = "Style::default", deny_unknown_fields)]
struct StrictStyle {
    view: Layout,
    #[serde(alias = "color")]
    colour: bool,
    ascii: bool,
    reduced_motion: bool,
    corner: bool,
    tab_lights: bool,
    resources: bool,
}

fn deserialize_percent<'de, D: Deserializer<'de>>(source: D) -> Result<Option<u8>, D::Error> {
    let percent = u8::deserialize(source).ok().filter(|percent| (1..=99).contains(percent));
    percent.map(Some).ok_or_else(|| D::Error::custom("give a whole percentage from 1 to 99, such as 80"))
}

fn deserialize_keys<'de, D: Deserializer<'de>>(source: D) -> Result<Keys, D::Error> {
    let keys = Keys::deserialize(source)?;
    for (_, key) in keys.all() {
        if keys.all().filter(|(_, other)| *other == key).count() > 1 {
            return Err(D::Error::custom(format!("{} is given to two shortcuts", key.in_tmux())));
        }
    }
    Ok(keys)
}

fn deserialize_limits<'de, D: Deserializer<'de>>(source: D) -> Result<Limits, D::Error> {
    let limits = Limits::deserialize(source)?;
    limits.check().map(|()| limits).map_err(D::Error::custom)
}

/// The result of reading the config file.
#[derive(Clone, PartialEq)]
pub struct Loaded {
    /// The file's config, or the last good one if the file cannot be used.
    pub config: Config,
    /// What is wrong with the file, if anything is.
    pub error: Option<String>,
    /// The text that `config` was parsed from.
    text: String,
}

impl Loaded {
    /// Whether the config is missing or empty.
    pub(crate) fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// Returns every key with the value that is in force.
    pub fn values(&self) -> Result<Values> {
        let is_switch =
            |table: &str| parse(&format!("[{table}]")).is_ok_and(|with| with != Config::default());
        Values::new(&self.text, is_switch)
    }
}

/// Reads the config file. With `save_copy`, which only the sidecar passes, a good file is copied to the state folder.
/// That copy stands in for a broken file, so that a mistake lifts no gate even when the sidecar restarts.
pub fn load(save_copy: bool) -> Loaded {
    let path = paths::config_file();
    let copy = paths::state_dir().join("config.good.toml");
    let last_good = read(&copy).unwrap_or_default();
    let text = read_past_a_save(|| read(&path), save_copy && !last_good.trim().is_empty());
    match text.and_then(|text| Ok((parse(&text)?, text))) {
        Ok((config, text)) => {
            if save_copy && text != last_good {
                muxhive_os::atomic::write(&copy, &text)
                    .unwrap_or_else(|error| tracing::debug!("cannot keep a copy of the config: {error}"));
            }
            let describe = |error| format!("{error}. The rest of {} is in force", path.display());
            let error = check_gates(&text).and_then(|()| config.lanes.check()).err().map(describe);
            Loaded { config, error, text }
        }
        Err(error) => {
            let error = format!("{error} Until {} is fixed, the last good config stays", path.display());
            let (config, text) = parse(&last_good).map(|config| (config, last_good)).unwrap_or_default();
            Loaded { config, error: Some(error), text }
        }
    }
}

/// Reads a file that an editor may be saving, and so have emptied or moved away. If it `had_text`, it counts as
/// blank only when it stays so.
fn read_past_a_save(mut read: impl FnMut() -> Result<String>, had_text: bool) -> Result<String> {
    const LONGEST_SAVE: Duration = Duration::from_millis(300);
    match read()? {
        text if had_text && text.trim().is_empty() => {
            std::thread::sleep(LONGEST_SAVE);
            read()
        }
        text => Ok(text),
    }
}

/// Reads a config file's text. A missing file reads as empty.
fn read(path: &Path) -> Result<String> {
    match text::read(path, text::CONFIG_LIMIT_MIB) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => text.map_err(|error| anyhow!("cannot read config.toml: {error}; correct that.")),
    }
}

/// Parses a config. An error is a sentence that names the line, the mistake and the fix.
fn parse(text: &str) -> Result<Config> {
    toml::from_str(text).map_err(|error| {
        let line = describe_line(text, error.span().map_or(0, |span| span.start));
        match unknown_key(error.message()) {
            Some((key, known)) => anyhow!("{line} has the unknown key {key:?}; {}", suggest(key, &known)),
            None => anyhow!("{line}: {}; correct that.", error.message().replace("; ", ", ")),
        }
    })
}

/// Names the line of the config that has the byte at `offset`.
fn describe_line(text: &str, offset: usize) -> String {
    format!("line {} of config.toml", text.get(..offset).unwrap_or_default().matches('\n').count() + 1)
}

/// Returns the key that serde rejected as unknown, and those that it expected. `toml` keeps them only in its message.
fn unknown_key(message: &str) -> Option<(&str, Vec<&str>)> {
    let (key, expected) = message.strip_prefix("unknown field `")?.rsplit_once("`, expected")?;
    Some((key, expected.split('`').skip(1).step_by(2).collect()))
}

/// Suggests the known key that is nearest to an unknown one, or lists them all if none is near.
fn suggest(key: &str, known: &[&str]) -> String {
    match known.iter().map(|other| (strsim::osa_distance(key, other), other)).min() {
        Some((..=MAX_TYPO_EDITS, nearest)) => format!("did you mean {nearest:?}?"),
        _ => format!("use one of: {}.", known.join(", ")),
    }
}

/// Fails on the first gate that no call can match. It is apart from `parse`, so that the other gates stay in force.
fn check_gates(text: &str) -> Result<()> {
    #[derive(Deserialize)]
    struct Gates {
        #[serde(default)]
        gates: Vec<toml::Spanned<Gate>>,
    }
    toml::from_str::<Gates>(text)?.gates.iter().try_for_each(|gate| {
        gate.get_ref().check().map_err(|error| anyhow!("{}: {error}", describe_line(text, gate.span().start)))
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::Value;

    use super::values::SCHEMA;
    use super::*;

    const REFERENCE: &str = include_str!("../../../docs/config.md");

    /// Returns each table's header with its schema. The top level comes first, and has an empty header.
    fn tables() -> Vec<(String, Value)> {
        let root: Value = serde_json::from_str(SCHEMA).unwrap();
        let properties = root["properties"].as_object().unwrap().iter();
        let nested = properties.filter(|(_, schema)| schema["type"] == "object");
        let nested = nested.map(|(name, schema)| match &schema["additionalProperties"] {
            named @ Value::Object(_) => (format!("[{name}.NAME]"), named.clone()),
            _ => (format!("[{name}]"), schema.clone()),
        });
        std::iter::once((String::new(), root.clone())).chain(nested).collect()
    }

    /// Returns the keys of a table that are not tables themselves, each with its schema.
    fn settings(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
        table["properties"].as_object().unwrap().iter().filter(|(_, schema)| schema["type"] != "object")
    }

    fn serde_error(text: &str) -> String {
        toml::from_str::<Config>(text).unwrap_err().message().to_owned()
    }

    fn in_backticks(text: &str) -> BTreeSet<&str> {
        text.split('`').skip(1).step_by(2).collect()
    }

    #[test]
    fn the_schema_has_exactly_the_keys_that_the_config_takes() {
        for (header, table) in tables() {
            let error = serde_error(&format!("{header}\nno_such_key = 1"));
            let accepted = BTreeSet::from_iter(unknown_key(&error).unwrap().1);
            let listed = table["properties"].as_object().unwrap().keys().map(String::as_str).collect();
            assert_eq!(accepted, listed, "{header}");
            assert_eq!(table["additionalProperties"], false, "{header}");
        }
    }

    #[test]
    fn the_schema_has_the_real_defaults_and_choices() {
        for (header, table) in tables() {
            let empty = parse(&header).unwrap();
            for (key, schema) in settings(&table) {
                // The JSON of a scalar or of a list is TOML too.
                let with = |value: &Value| format!("{header}\n{key} = {value}");
                match schema.get("default") {
                    Some(default) => assert_eq!(parse(&with(default)).unwrap(), empty, "{header} {key}"),
                    None => {
                        assert!(
                            format!("{empty:?}").contains(&format!(" {key}: None")),
                            "{key} has a default"
                        );
                        assert_ne!(parse(&with(&schema["examples"][0])).unwrap(), empty, "{header} {key}");
                    }
                }
                let is_list = schema["type"] == "array";
                let choices = if is_list { &schema["items"]["enum"] } else { &schema["enum"] };
                let Some(choices) = choices.as_array() else { continue };
                let choose = |word: &str| with(&if is_list { vec![word].into() } else { word.into() });
                let listed: BTreeSet<_> = choices.iter().map(|choice| choice.as_str().unwrap()).collect();
                listed.iter().for_each(|word| drop(parse(&choose(word)).unwrap()));
                if let Some((_, accepted)) = serde_error(&choose("no_such_word")).split_once("expected") {
                    assert_eq!(in_backticks(accepted), listed, "{header} {key}");
                }
            }
        }
    }

    #[test]
    fn the_reference_has_exactly_the_keys_and_defaults_of_the_schema() {
        let tables = tables();
        assert_eq!(REFERENCE.matches("\n## `").count(), tables.len());
        for (header, table) in tables {
            let title = if header.is_empty() { "`gates`".to_owned() } else { format!("`{header}`") };
            let section = REFERENCE.split("\n## ").find(|section| section.starts_with(&title)).expect(&title);
            let mut documented = BTreeSet::new();
            for row in section.lines().filter(|line| line.starts_with("| `")) {
                let cells: Vec<_> = row.split(" | ").collect();
                let default = in_backticks(cells[2]).first().map(|json| json.parse::<Value>().unwrap());
                for key in in_backticks(cells[0]) {
                    assert_eq!(default.as_ref(), table["properties"][key].get("default"), "{header} {key}");
                    documented.insert(key);
                }
            }
            assert_eq!(documented, settings(&table).map(|(key, _)| key.as_str()).collect(), "{header}");
        }
    }

    #[test]
    fn a_mistake_names_its_line() {
        for (text, start) in [
            (
                "gates = [\n  'WebFetch',\n  'Bash(rm*',\n]",
                "line 3 of config.toml: \"Bash(rm*\" is not a gate",
            ),
            (
                "[breaker]\ncalls = 8\ntoken = 5",
                r#"line 3 of config.toml has the unknown key "token"; did you mean "tokens"?"#,
            ),
            ("\n[breaker]\ncost = -1", "line 2 of config.toml: a limit must be above 0"),
            (
                "[floor]\ncolours = true",
                r#"line 2 of config.toml has the unknown key "colours"; did you mean "colour"?"#,
            ),
            (
                "[compaction]\nwhen = 8",
                r#"line 2 of config.toml has the unknown key "when"; use one of: at."#,
            ),
            ("\n[flor]", r#"line 2 of config.toml has the unknown key "flor"; did you mean "floor"?"#),
            ("[keys]\nfloor = 'Ctrl+f'", "line 2 of config.toml: \"Ctrl+f\" is not a key"),
            ("[keys]\nfloor = 'N'", "line 1 of config.toml: N is given to two"),
            ("[notices]\non = ['idle']", "line 2 of config.toml: notices are for"),
            ("[compaction]\nat = 0.8", "line 2 of config.toml: give a whole percentage"),
            ("[lanes.tests]\nmax = 0", "line 2 of config.toml: max must be 1 or more"),
            (
                "[lanes.tests]\ncalls = ['make*  test']",
                "line 2 of config.toml: \"make*  test\" is no pattern",
            ),
            ("[lanes.tests]\ncalls = ['Bsah(make*)']", "line 2 of config.toml: no tool is named"),
            (
                "[lanes]\nmax = 2",
                "line 2 of config.toml: invalid type: integer `2`, expected a table such as",
            ),
            ("\n\n\ngates = 'x", "line 4 of config.toml: "),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.starts_with(start), "{error}");
        }
        let misspelt = check_gates("gates = [\n  'Bsah(rm*)',\n]").unwrap_err().to_string();
        assert!(misspelt.starts_with("line 2 of config.toml: no tool is named"), "{misspelt}");
    }

    #[test]
    fn fuzzed_configs_are_taken_or_refused_with_a_line() {
        let config = "gates = ['Bash(rm*)']\n[breaker]\ncost = 1.5\n[keys]\nfloor = 'Alt f'\n[notices]\non = ['done']\n";
        muxhive_fuzz::fuzz_text(&[config, "keys.floor = 'G'"], |text, _| {
            assert!(parse(text).err().is_none_or(|error| error.to_string().starts_with("line ")));
        });
    }

    #[test]
    fn a_config_that_is_blank_only_while_it_is_saved_keeps_its_text() {
        for (reads, had_text, expected) in
            [(["", "a"], true, "a"), (["", ""], true, ""), (["", "a"], false, "")]
        {
            let mut reads = reads.into_iter();
            assert_eq!(read_past_a_save(|| Ok(reads.next().unwrap().into()), had_text).unwrap(), expected);
        }
    }
}
