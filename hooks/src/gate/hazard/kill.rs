//! Which processes a `kill`, `pkill` or `killall` is aimed at.

use super::options::Options;
use crate::gate::programs::{self, has_word};
use crate::gate::script::Script;

/// The signals that leave a process running.
const HARMLESS: &str = "0 CONT WINCH CHLD URG";

/// The other signals that commands give by name.
const HARMFUL: &str = "HUP INT QUIT ABRT KILL USR1 USR2 SEGV PIPE ALRM TERM STOP TSTP";

/// The options of `pgrep` and `pkill` that choose processes by a value.
const CRITERIA: &str = "-g -G -P -s -t -u -U -F -O -r --pgroup --group --parent --session --terminal --euid --uid \
                        --pidfile --older --runstates";

/// The options of `pgrep` and `pkill` that choose processes, and take no value.
const SWITCHES: &str = "-f -i -n -o -v -x --full --ignore-case --newest --oldest --inverse --exact";

/// How many bytes of a program's name Linux keeps for its process.
const NAME_BYTES: usize = 15;

/// The processes that a command signals.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Victims {
    /// The process with this id.
    Process(u32),
    /// The process group with this id.
    Group(u32),
    /// Every process of the user's, as in `kill -9 -1`.
    All,
    /// The processes that `pgrep` lists for every one of these lists of arguments.
    Matching(Vec<Vec<String>>),
}

/// Returns whom one program of a script signals. If `xargs` runs it, `piped_into` is the index of its step.
pub fn victims(script: &Script, words: &[String], piped_into: Option<usize>) -> Vec<Victims> {
    let name = programs::name(&words[0]);
    if !has_word("kill pkill killall", name) {
        return Vec::new();
    }
    let (signal, arguments) = take_signal(name, &words[1..]);
    if has_word(HARMLESS, &signal) {
        return Vec::new();
    }
    let expand = |word: &String| script.expansions(word).next().unwrap_or_else(|| word.clone());
    match name {
        "pkill" => {
            vec![Victims::Matching(vec![pgrep_arguments(&Vec::from_iter(arguments.iter().map(expand)))])]
        }
        "killall" => killall_victims(&Vec::from_iter(arguments.iter().map(expand))),
        _ if arguments.first().is_some_and(|first| has_word("-l -L --list --table", first)) => Vec::new(),
        _ => {
            // The depth lets a loop's variable stand for another that holds a substitution.
            let named = arguments.iter().flat_map(|word| named_by(script, word, /* depth */ 2));
            named.chain(piped_into.and_then(|index| listed_by(script, script.upstream(index)))).collect()
        }
    }
}

/// Returns the signal that a command names, in capitals and without `SIG`, and its other arguments.
fn take_signal(program: &str, arguments: &[String]) -> (String, Vec<String>) {
    let plain = |name: &str| name.to_uppercase().trim_start_matches("SIG").to_owned();
    let options = if program == "pkill" { "--signal" } else { "--signal -s" };
    // For `kill`, a later `-1` is a process group.
    let places = if program == "kill" { 1 } else { arguments.len() };
    for (at, word) in arguments.iter().enumerate().take(places) {
        let (signal, length) = match (arguments.get(at + 1), word.strip_prefix('-')) {
            (Some(next), _) if has_word(options, word) => (plain(next), 2),
            (_, Some(rest)) => (plain(rest.trim_start_matches("-signal=")), 1),
            _ => continue,
        };
        if length == 2
            || signal.parse::<u8>().is_ok()
            || has_word(HARMLESS, &signal)
            || has_word(HARMFUL, &signal)
        {
            return (signal, [&arguments[..at], &arguments[at + length..]].concat());
        }
    }
    ("TERM".to_owned(), arguments.to_vec())
}

/// Returns the processes that one argument of `kill` stands for, as far as the script says.
fn named_by(script: &Script, word: &str, depth: u8) -> Vec<Victims> {
    match word.parse::<i32>() {
        Ok(-1) => return vec![Victims::All],
        Ok(id @ ..0) => return vec![Victims::Group(id.unsigned_abs())],
        Ok(id) => return vec![Victims::Process(id.unsigned_abs())],
        Err(_) => {}
    }
    let inside = |(open, close)| word.strip_prefix::<&str>(open)?.strip_suffix::<&str>(close);
    if let Some(inner) = [("$(", ")"), ("`", "`")].into_iter().find_map(inside) {
        let inner = Script::read(inner);
        return Vec::from_iter(listed_by(&inner, (0..inner.steps.len()).rev()));
    }
    let values = script.expansions(word).filter(|_| depth > 0);
    let name = word.strip_prefix('$').map(|name| name.trim_matches(['{', '}']));
    let reads_it =
        |words: &[String]| words[0] == "read" && words[1..].iter().any(|word| Some(&**word) == name);
    let readers = (0..script.steps.len()).filter(|index| script.steps[*index].programs().any(reads_it));
    let read = readers.filter_map(|index| listed_by(script, script.upstream(index)));
    values.flat_map(|value| named_by(script, &value, depth - 1)).chain(read).collect()
}

/// Returns the processes whose ids a pipeline prints, given its steps from the last to the first.
fn listed_by(script: &Script, steps: impl Iterator<Item = usize>) -> Option<Victims> {
    let mut searches: Vec<Vec<String>> = Vec::new();
    for words in steps.flat_map(|index| script.steps[index].programs()) {
        let arguments = &words[1..];
        match programs::name(&words[0]) {
            "pgrep" => return Some(Victims::Matching(vec![pgrep_arguments(arguments)])),
            "pidof" => {
                let names = Vec::from_iter(Options::parse(arguments, "-o").operands.into_iter().map(escape));
                let pattern = format!("^([^ ]*/)?({})( |$)", names.join("|"));
                return Some(Victims::Matching(vec![vec!["-f".into(), pattern]]));
            }
            "grep" | "egrep" => {
                let options = Options::parse(arguments, "-e");
                let pattern =
                    options.values("-e").into_iter().chain(options.operands.iter().copied()).next()?;
                let switches = ["-v", "-i"].into_iter().filter(|switch| options.has(switch));
                let search = switches.chain(["-f", "--"]).map(str::to_owned);
                searches.push(Vec::from_iter(search.chain([pattern.replace("\\|", "|")])));
            }
            "awk" => {
                let pattern =
                    arguments.iter().find_map(|word| word.trim_start().strip_prefix('/')?.split_once('/'));
                searches
                    .extend(pattern.map(|(pattern, _)| ["-f", "--", pattern].map(str::to_owned).to_vec()));
            }
            // With no search that picks processes out, something else does so that is not understood.
            "ps" if searches.iter().any(|search| search[0] != "-v") => {
                return Some(Victims::Matching(searches));
            }
            _ => {}
        }
    }
    None
}

/// Returns the arguments with which `pgrep` prints the ids, and nothing else, of what `pkill` or `pgrep` chooses.
fn pgrep_arguments(arguments: &[String]) -> Vec<String> {
    let options = Options::parse(arguments, &format!("{CRITERIA} -d --delimiter"));
    let mut kept = Vec::new();
    for (name, value) in &options.given {
        match value {
            Some(value) if has_word("-u -U --euid --uid", name) => kept.extend([name.clone(), user(value)]),
            Some(value) if has_word(CRITERIA, name) => kept.extend([name.clone(), (*value).to_owned()]),
            None if has_word(SWITCHES, name) => kept.push(name.clone()),
            _ => {}
        }
    }
    kept.extend(["--"].iter().chain(&options.operands).map(|word| (*word).to_owned()));
    kept
}

fn killall_victims(arguments: &[String]) -> Vec<Victims> {
    let options = Options::parse(arguments, "-u --user -o --older-than -y --younger-than");
    let mut common = Vec::from_iter(options.has("-I --ignore-case").then(|| "-i".to_owned()));
    common.extend(options.values("-u --user").into_iter().flat_map(|name| ["-u".to_owned(), user(name)]));
    let search = |name: &&str| {
        let name = programs::name(name);
        let pattern = match options.has("-r --regexp -m") {
            true => name.to_owned(),
            false if name.len() >= NAME_BYTES => {
                format!("^{}", escape(&name[..name.floor_char_boundary(NAME_BYTES)]))
            }
            false => format!("^{}$", escape(name)),
        };
        Victims::Matching(vec![[&common[..], &["--".to_owned(), pattern]].concat()])
    };
    match &options.operands[..] {
        [] if options.has("-u --user") => vec![Victims::Matching(vec![common.clone()])],
        names => names.iter().map(search).collect(),
    }
}

/// Returns the user that a word names. `$USER` and `$(whoami)` are the present one.
fn user(word: &str) -> String {
    if word.starts_with(['$', '`']) { nix::unistd::getuid().to_string() } else { word.to_owned() }
}

/// Returns the extended regular expression that matches just this text.
fn escape(text: &str) -> String {
    let escape =
        |character| r"\.[]()*+?{}|^$".contains(character).then_some('\\').into_iter().chain([character]);
    text.chars().flat_map(escape).collect()
}
