//! The format of a profile, which describes one harness as data.

use std::collections::BTreeMap;

use muxhive_protocol::Millis;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::light::Kind;
pub use crate::process::{LaunchMode, ProcessRules};
use crate::screen;

/// The id of the profile for a shell, into which nothing is ever typed.
pub const SHELL: &str = "shell";

/// The id of the profile for a program that no other profile recognises.
pub const GENERIC: &str = "generic";

/// The id of the harness that `spawn` starts if nothing names another.
pub const DEFAULT_HARNESS: &str = "claude";

/// Everything that muxhive's rules know about one harness.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// The profile's version, which is raised whenever a built-in rule changes.
    pub version: u32,
    /// The harness's name, as it is shown to the person.
    pub name: String,
    /// The harness's version against which `can` was verified live.
    pub verified: Option<String>,
    /// What the harness supports.
    pub can: Vec<Ability>,
    /// What the harness supports only in part, or by other means than `can` stands for. Only `harness list` uses it.
    pub partly: Vec<Ability>,
    /// How to recognise the harness's process.
    pub process: ProcessRules,
    /// How to start and resume the harness.
    pub start: StartRules,
    /// How to end the harness.
    pub stop: StopRules,
    /// How to weigh the sources of the light.
    pub light: LightRules,
    /// How to type into the harness.
    pub typing: Typing,
    /// The person's figures for context sizes and prices.
    pub usage: UsageRules,
    /// How the proxy recognises the requests that belong to a turn.
    pub proxy: ProxyRules,
    /// How to read the harness's screen and title.
    pub screen: screen::Rules,
}

impl Profile {
    /// Whether the harness supports `ability`.
    pub fn can(&self, ability: Ability) -> bool {
        self.can.contains(&ability)
    }
}

/// Something that a harness may or may not support.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Ability {
    /// The harness runs muxhive's hooks.
    Hook,
    /// The harness reports each submitted prompt, which confirms a message.
    Receipt,
    /// The transcript gives receipts where no hook does.
    Transcript,
    /// A hook can refuse a tool call.
    Deny,
    /// A hook can keep a tool call waiting, which a pause needs.
    Hold,
    /// A hook can end the turn.
    Halt,
    /// A hook can add to the model's context during a turn.
    Steer,
    /// A permission request can be answered from outside the pane.
    Approve,
    /// The harness picks up new hooks while it runs.
    ReloadHooks,
    /// A hook fires as soon as the harness has started.
    #[serde(rename = "tell_start")]
    #[strum(serialize = "tell_start")]
    ReportStart,
    /// A hook fires when the context is compacted.
    #[serde(rename = "tell_compaction")]
    #[strum(serialize = "tell_compaction")]
    ReportCompaction,
    /// Hooks say whether a command failed.
    #[serde(rename = "tell_errors")]
    #[strum(serialize = "tell_errors")]
    ReportErrors,
    /// The harness runs a slash command that is pasted.
    Command,
    /// The agent can run `muxhive mail read`.
    FetchMail,
    /// Hooks or the transcript tell the answer that ends a turn.
    Answer,
    /// Hooks or the transcript tell how many tokens the agent has used.
    Usage,
    /// `restore` brings the agent back with its conversation.
    Restore,
    /// The harness tells of the tasks that it runs in the background.
    Background,
    /// The harness tells of its subagents.
    Subagents,
    /// The harness tells of its to-do list.
    Todo,
}

/// The `[start]` table, which says how `spawn` and `restore` start a harness.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StartRules {
    /// The program and the arguments that start the harness.
    pub command: Vec<String>,
    /// The arguments that come before the id of a session to resume.
    pub resume: Vec<String>,
    /// Whether the harness takes prompts before it has loaded a resumed session, which only its first hook shows.
    pub resumes_late: bool,
    /// The options without a value that a restore passes again.
    flags: Vec<String>,
    /// The options with one value that a restore passes again.
    options: Vec<String>,
    /// The options that a restore passes again with every value up to the next option.
    lists: Vec<String>,
    /// The options besides `resume` that only choose the first conversation or prompt, and so may be left out.
    once: Vec<String>,
    /// How an agent that has slept is put back in the permission mode that it was in.
    pub modes: Modes,
    /// The environment variables that a restore sets again, since they say where sessions are stored.
    pub variables: Vec<String>,
}

impl StartRules {
    /// Whether the harness is known to take `--model`.
    pub fn takes_model(&self) -> bool {
        self.options.iter().any(|option| option == "--model")
    }

    /// Returns the name of the first option in `arguments` that a resumed agent would lack, although it may matter.
    pub fn lost_option<'a>(&self, arguments: &'a [String]) -> Option<&'a str> {
        let known = [&self.resume, &self.flags, &self.options, &self.lists, &self.once];
        let mut words = arguments.iter().take_while(|word| *word != "--");
        while let Some(word) = words.next() {
            let name = word.split_once('=').map_or(word.as_str(), |(name, _)| name);
            if self.options.contains(word) {
                words.next();
            } else if name.starts_with('-') && !known.into_iter().flatten().any(|option| option == name) {
                return Some(name);
            }
        }
        None
    }

    /// Returns the arguments that a restore passes again. Any other may be a prompt, which must not run
    /// twice.
    pub fn kept_arguments(&self, arguments: &[String]) -> Vec<String> {
        let mut kept = Vec::new();
        let mut words = arguments.iter().take_while(|word| *word != "--").peekable();
        while let Some(word) = words.next() {
            let is_joined = |option: &String| word.split_once('=').is_some_and(|(name, _)| name == option);
            if self.flags.contains(word) || self.options.iter().chain(&self.lists).any(is_joined) {
                kept.push(word.clone());
            } else if self.lists.contains(word) {
                kept.push(word.clone());
                kept.extend(std::iter::from_fn(|| words.next_if(|value| !value.starts_with('-'))).cloned());
            } else if self.options.contains(word) {
                kept.extend(words.next().into_iter().flat_map(|value| [word.clone(), value.clone()]));
            }
        }
        kept
    }
}

/// The `[start.modes]` table, for a harness whose permission mode the person can change while it runs.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Modes {
    /// The option whose value is the mode to start in.
    option: String,
    /// Each value of the option, with the pattern of a screen in that mode.
    shows: BTreeMap<String, Pattern>,
    /// Each flag that would overrule the option, with the flag that takes its place.
    flags: BTreeMap<String, String>,
}

impl Modes {
    /// Returns the mode that a screen's text shows, unless it shows none or several.
    pub fn shown_in(&self, screen: &str) -> Option<String> {
        let mut shown = self.shows.iter().filter(|(_, pattern)| pattern.0.is_match(screen));
        shown.next().filter(|_| shown.next().is_none()).map(|(mode, _)| mode.clone())
    }

    /// Changes a launch's arguments so that they start the harness in `mode`. It returns `None` if they choose a mode
    /// and the present one is unknown, since the person may have left theirs for a stricter one.
    pub fn set(&self, arguments: Vec<String>, mode: Option<&str>) -> Option<Vec<String>> {
        let is_option =
            |word: &str| !self.option.is_empty() && word.split('=').next() == Some(self.option.as_str());
        let Some(mode) = mode else {
            let chooses = arguments.iter().any(|word| is_option(word) || self.flags.contains_key(word));
            return (!chooses).then_some(arguments);
        };
        let mut changed = vec![self.option.clone(), mode.to_owned()];
        let mut words = arguments.into_iter();
        while let Some(word) = words.next() {
            if word == self.option {
                words.next();
            } else if !is_option(&word) {
                changed.push(self.flags.get(&word).cloned().unwrap_or(word));
            }
        }
        Some(changed)
    }
}

/// The `[stop]` table, which says what `stop` has to do besides sending SIGTERM.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StopRules {
    /// Whether the terminal has to be reset, because the harness does not do that when a signal ends it.
    pub reset_terminal: bool,
    /// Matches a screen whose input box is empty although the harness keeps a draft, which a sleep would lose.
    pub hidden_draft: Option<Pattern>,
}

/// The `[light]` table, which says how the sources of the light are weighed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LightRules {
    /// The changes of state that a higher source does not report, as (from, to).
    pub silent: Vec<(Kind, Kind)>,
    /// How long the screen may still show rest after a prompt's hook, before that counts against the hook.
    pub start_ms: Millis,
    /// Whether a screen that keeps changing counts as work.
    pub output_is_work: bool,
    /// The ends of a turn that no hook reports, in a harness whose hooks cover only a part of it.
    pub no_hook_for: Vec<TurnEdge>,
    /// Whether a permission is asked for before the hook that precedes its tool, so that this hook means a yes.
    pub asks_first: bool,
    /// Whether the harness prints only to its standard streams, and not to `/dev/tty`, where output goes unnoticed.
    pub writes_to_stdout: bool,
}

/// The start or the end of a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnEdge {
    /// A prompt is submitted.
    TurnStart,
    /// The model has finished.
    TurnEnd,
}

impl LightRules {
    /// Whether a hook fires at this end of a turn.
    pub fn has_hook_for(&self, edge: TurnEdge) -> bool {
        !self.no_hook_for.contains(&edge)
    }
}

/// The `[typing]` table, which says how text is typed into a harness.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Typing {
    /// Rewrites that make the harness take special characters, such as a leading `!`, literally.
    pub triggers: BTreeMap<String, Trigger>,
    /// Whether invisible characters are removed from a message before it is typed.
    pub strip_invisible: bool,
    /// Whether a message is typed as one short line, without the codes of a bracketed paste.
    pub one_line: bool,
    /// How long the paste must have been on screen before Enter.
    pub enter_delay_ms: u64,
    /// How many more Enters may follow if the box shows that the harness took the last one for a newline.
    pub extra_enters: u8,
    /// How long the harness may appear to rest, with an empty box, after the person has submitted a prompt.
    pub submit_ms: u64,
    /// Whether the harness may add text of its own after the prompt that it reports.
    pub receipt_has_suffix: bool,
    /// The keys that interrupt a turn, one write each.
    pub interrupt: Vec<String>,
    /// The command that compacts the conversation.
    pub compact: Option<String>,
    /// The slash commands that take arguments. A plain message that starts with one is refused.
    pub commands_with_arguments: Vec<String>,
}

/// The `[usage]` table: the person's figures for what the harness does not report, whose results are shown as
/// estimated, and what the harness shows at a usage limit.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UsageRules {
    /// The possible context sizes in tokens, ascending. The first that holds the conversation is assumed.
    pub context_sizes: Vec<u64>,
    /// The prices, keyed by a part of the model's name. The longest matching key is used.
    pub prices: BTreeMap<String, Price>,
    /// Matches a screen which says that the CLI will go on by itself when its usage limit has reset.
    pub own_timer: Option<Pattern>,
    /// Matches a screen with the menu that the CLI opens at a usage limit, and that Esc closes with no effect.
    pub limit_menu: Option<Pattern>,
}

/// The `[proxy]` table, which identifies the requests that belong to no turn, such as those for a title.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProxyRules {
    /// Whether every request of a turn offers tools. If false, the proxy assumes so once one request has.
    pub offers_tools: bool,
    /// Matches the JSON of a request that offers tools but belongs to no turn.
    pub aside: Option<Pattern>,
}

/// A model's prices, in US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// The price of input that no cache is involved in.
    pub input: f64,
    /// The price of input that is read from a cache.
    pub cache_read: f64,
    /// The price of output.
    pub output: f64,
    /// The price of input that is written to a cache. It is 1.25 times `input` unless it is given.
    pub cache_write: Option<f64>,
    /// The price of input that is written to a cache for an hour. It is twice `input` unless it is given.
    pub cache_write_1h: Option<f64>,
}

impl UsageRules {
    /// Returns the price whose key is the longest part of the model's name.
    pub fn price(&self, model: Option<&str>) -> Option<Price> {
        let fitting = self.prices.iter().filter(|(part, _)| model.is_some_and(|model| model.contains(*part)));
        fitting.max_by_key(|(part, _)| part.len()).map(|(_, price)| *price)
    }
}

/// A rewrite that keeps a harness from acting on a special character in a message.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trigger {
    /// Matches the text that the harness would act on.
    pub find: Pattern,
    /// The replacement, which may refer to the groups of `find`.
    pub replace: String,
    /// Whether every match is replaced, and not only the first.
    #[serde(default)]
    pub all: bool,
}

/// A regular expression that is compiled when it is deserialized.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(source: String) -> Result<Self, regex::Error> {
        Regex::new(&source).map(Self)
    }
}
