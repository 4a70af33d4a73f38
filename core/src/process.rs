//! Recognises a harness's process by its command line.

use std::sync::OnceLock;

use regex::Regex;
use regex_syntax::hir::literal::{Extractor, Literal};
use serde::Deserialize;

/// The `[process]` table, which recognises a harness by its command line.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProcessRules {
    /// Matches the program, or the script that an interpreter runs.
    program: Option<LazyPattern>,
    /// Must also match the real path of the script or executable, for a CLI whose name other programs have too.
    file: Option<LazyPattern>,
    /// Matches the arguments, joined by spaces, of a process that has no input box.
    headless: Option<LazyPattern>,
    /// Matches the arguments of a daemon that runs hooks for several panes.
    daemon: Option<LazyPattern>,
}

/// How a harness's program was started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchMode {
    /// The program has an input box for a person.
    Interactive,
    /// The program runs without an input box.
    Headless,
    /// The program is a service that runs hooks for several panes.
    Daemon,
}

impl ProcessRules {
    /// Whether the harness can run as a daemon.
    pub fn has_daemon(&self) -> bool {
        self.daemon.is_some()
    }

    /// Whether a program with the harness's name, at this real path, is the harness and not a namesake.
    fn accepts_file(&self, path: &str) -> bool {
        // Linux marks the path of a running program that an upgrade has replaced.
        let path = path.strip_suffix(" (deleted)").unwrap_or(path);
        self.file.as_ref().is_none_or(|file| file.is_match(path))
    }

    /// Returns how a command line starts the harness, or `None` if it is another program's. It goes by names alone.
    pub fn recognise(&self, command: &[String], executable: Option<&str>) -> Option<LaunchMode> {
        self.program_index(command, executable).map(|index| self.launch_mode(&command[index + 1..]))
    }

    /// Returns how a running process was started, or `None` if it is another program, even one of the same name.
    /// `real_path` follows the links in the path of a script.
    pub fn recognise_running(
        &self,
        command: &[String],
        executable: Option<&str>,
        real_path: impl FnOnce(&str) -> Option<String>,
    ) -> Option<LaunchMode> {
        let index = self.program_index(command, executable)?;
        if self.file.is_some() {
            let file = if index == 0 { executable.map(str::to_owned) } else { real_path(&command[index]) };
            if !self.accepts_file(file.as_ref().unwrap_or(&command[index])) {
                return None;
            }
        }
        Some(self.launch_mode(&command[index + 1..]))
    }

    /// Returns the index of the word that is the harness's program or script.
    pub fn program_index(&self, command: &[String], executable: Option<&str>) -> Option<usize> {
        let is_program = |path: &str| matches(&self.program, path);
        let (first, rest) = command.split_first()?;
        if is_program(first) || executable.is_some_and(is_program) {
            return Some(0);
        }
        let script = rest.iter().position(|word| !word.starts_with('-')).filter(|_| is_interpreter(first))?;
        is_program(&rest[script]).then_some(script + 1)
    }

    fn launch_mode(&self, arguments: &[String]) -> LaunchMode {
        // An argument with a space in it is a prompt, whatever options it mentions.
        let words = arguments.iter().filter(|word| !word.is_empty());
        let words: Vec<&str> = words.map(|word| if word.contains(' ') { "_" } else { word }).collect();
        let arguments = words.join(" ");
        if matches(&self.daemon, &arguments) {
            LaunchMode::Daemon
        } else if matches(&self.headless, &arguments) {
            LaunchMode::Headless
        } else {
            LaunchMode::Interactive
        }
    }
}

fn matches(pattern: &Option<LazyPattern>, text: &str) -> bool {
    pattern.as_ref().is_some_and(|pattern| pattern.is_match(text))
}

fn is_interpreter(path: &str) -> bool {
    let name =
        path.rsplit('/').next().unwrap_or(path).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    matches!(name, "node" | "nodejs" | "bun" | "deno" | "python" | "Python" | "ruby")
}

/// A regular expression that is compiled only once a text may match it, since most harnesses never run on a machine.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct LazyPattern {
    source: String,
    /// Every match starts with one of these texts.
    prefixes: Vec<Box<str>>,
    /// The compiled pattern, which is `None` if it is too large to compile.
    regex: OnceLock<Option<Regex>>,
}

impl LazyPattern {
    fn is_match(&self, text: &str) -> bool {
        let regex = || self.regex.get_or_init(|| Regex::new(&self.source).ok()).as_ref();
        self.prefixes.iter().any(|prefix| text.contains(&**prefix))
            && regex().is_some_and(|regex| regex.is_match(text))
    }
}

impl TryFrom<String> for LazyPattern {
    type Error = Box<regex_syntax::Error>;

    fn try_from(source: String) -> Result<Self, Self::Error> {
        let mut literals = Extractor::new().extract(&regex_syntax::parse(&source)?);
        literals.minimize_by_preference();
        // A long literal may have been cut inside a character.
        let text = |it: &Literal| it.as_bytes().utf8_chunks().next().map_or("", |chunk| chunk.valid()).into();
        // If the prefixes are too many to list, the empty one stands for them all.
        let prefixes = literals.literals().map_or(vec!["".into()], |all| all.iter().map(text).collect());
        Ok(Self { source, prefixes, regex: OnceLock::new() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(source: &str) -> LazyPattern {
        source.to_owned().try_into().unwrap()
    }

    #[test]
    fn a_pattern_is_not_compiled_for_the_commands_of_other_programs() {
        let program = pattern(r"(^|/)claude(\.exe)?$|/@anthropic-ai/claude-code/");
        assert!(!["bash", "/usr/bin/vim", "node"].iter().any(|text| program.is_match(text)));
        assert!(program.regex.get().is_none());
        assert!(program.is_match("/usr/bin/claude"));
    }

    #[test]
    fn a_lazy_pattern_matches_what_its_regex_matches() {
        let texts = ["", "-p x", "x -p", "/opt/ÄGENT", "-bash", "/a/pi", "api", "é.js"];
        for source in
            ["", "^$", r"(^| )-p( |$)", "(?i)ägent$", r"(^-?|/)(ba|z)?sh$", r"\bpi$", r"\w+\.js", "^[^-]"]
        {
            let regex = Regex::new(source).unwrap();
            assert_eq!(texts.map(|it| pattern(source).is_match(it)), texts.map(|it| regex.is_match(it)));
        }
        assert!(LazyPattern::try_from("(".to_owned()).is_err());
    }

    #[test]
    fn a_program_that_only_shares_the_name_is_not_the_harness() {
        let rules: ProcessRules = toml::from_str("program = '(^|/)amp$'\nfile = '/@acme/amp/'").unwrap();
        let is_harness = |command: &str, executable, script: &str| {
            let command = Vec::from_iter(command.split(' ').map(str::to_owned));
            rules.recognise_running(&command, Some(executable), |_| Some(script.to_owned())).is_some()
        };
        assert!(is_harness("node /usr/bin/amp", "/usr/bin/node", "/usr/lib/@acme/amp/main.js"));
        assert!(is_harness("amp", "/usr/lib/@acme/amp/amp (deleted)", ""));
        assert!(!is_harness("node /usr/bin/amp", "/usr/bin/node", "/usr/lib/other/main.js"));
        assert!(!is_harness("amp /usr/lib/@acme/amp/notes", "/usr/bin/amp", ""));
    }
}
