//! Finds every command that a shell script runs, also through wrappers such as `sudo` and in nested scripts.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use super::arguments::{Arguments, Operand, is_assignment};
use super::programs::{self, Role};
use super::syntax::{self, Budget, Command};

/// How deep scripts may nest in scripts, and how many steps of a pipeline are looked back at.
const MAX_DEPTH: usize = 8;
/// How many programs one command may start through its wrappers.
const MAX_PROGRAMS: usize = 64;
/// The calls by which code in another language may run a command.
const SPAWN_CALLS: [&str; 5] = ["subprocess", "child_process", "system(", "popen(", "execSync("];
/// The programs that run their command on another machine, or in a container.
const REMOTE: &str = "ssh docker docker-compose podman kubectl oc";

/// Everything that is run by one call of a shell tool.
#[derive(Default)]
pub struct Script {
    pub steps: Vec<Step>,
    /// The shell text that could not be parsed. Any of its words may start a command.
    pub unparsed: Vec<String>,
    /// The code in other languages that starts processes.
    pub code: Vec<String>,
    /// The values that the script gives each variable, in order.
    variables: HashMap<String, Vec<String>>,
}

/// A simple command, with the places in its words at which a program starts.
pub struct Step {
    pub command: Command,
    /// The words of each program that the command starts. `sudo git push` has two: itself, and `git push`.
    pub starts: Vec<Range<usize>>,
    /// The words of each unknown program, which may be a wrapper.
    pub unknown: Vec<Range<usize>>,
    /// Whether the command runs on another machine or in a container, as under `ssh`.
    pub is_remote: bool,
}

impl Step {
    /// Returns the words of each program that the command starts.
    pub fn programs(&self) -> impl Iterator<Item = &[String]> {
        self.starts.iter().map(|start| &self.command.words[start.clone()])
    }
}

impl Script {
    /// Parses a script, and each script that it passes to a shell.
    pub fn read(text: &str) -> Self {
        let mut reader = Reader { script: Self::default(), budget: Budget::new(text), files: HashMap::new() };
        reader.read(text, &Context { folder: Path::new(""), input: "", depth: 0, is_remote: false });
        reader.script
    }

    /// Returns each expansion of a word that starts with one of the script's own variables, the latest first.
    pub fn expansions(&self, word: &str) -> impl Iterator<Item = String> {
        let (name, rest) = match word.strip_prefix('$').map(|rest| (rest.strip_prefix('{'), rest)) {
            Some((Some(braced), _)) => braced.split_once('}').unwrap_or_default(),
            Some((None, rest)) => rest.split_at(rest.find(['/', '.', '-']).unwrap_or(rest.len())),
            None => ("", ""),
        };
        let values = self.variables.get(name.trim_end_matches("[@]")).into_iter().flatten();
        values.rev().take(MAX_PROGRAMS).map(move |value| format!("{value}{rest}"))
    }

    /// Returns the indexes of the steps that are piped into this one, the nearest first.
    pub fn upstream(&self, index: usize) -> impl Iterator<Item = usize> {
        let before = |index: &usize| self.steps[*index].command.piped_from;
        std::iter::successors(before(&index), before).take(MAX_DEPTH)
    }

    /// Returns the text that the script itself feeds to a step, by a here-document or a pipe from `echo`.
    pub fn input(&self, index: usize) -> String {
        let piped = self.upstream(index).map(|index| printed_text(&self.steps[index].command));
        let texts = piped.chain([self.steps[index].command.input.clone()]).filter(|text| !text.is_empty());
        texts.collect::<Vec<_>>().join("\n")
    }
}

/// Returns what a command prints, as far as its own text shows.
fn printed_text(command: &Command) -> String {
    let words: Vec<&str> = command.words.iter().map(String::as_str).collect();
    match &words[..] {
        ["echo", "-e" | "-n", text @ ..] | ["echo" | "which", text @ ..] | ["command", "-v", text @ ..] => {
            text.join(" ").replace("\\n", "\n")
        }
        ["printf", text @ ..] => text.join("\n").replace("\\n", "\n"),
        _ => command.input.clone(),
    }
}

/// What a nested script inherits from the command that runs it.
struct Context<'a> {
    folder: &'a Path,
    input: &'a str,
    depth: usize,
    is_remote: bool,
}

/// What a program does with its arguments.
enum Action {
    /// The program runs the command in this range of its words.
    Start(Range<usize>),
    /// The program runs this text as a shell script.
    Script(String),
    /// The program runs its input as a shell script.
    Input,
    /// The program runs this text as code in another language.
    Code(String),
    /// The program runs its input as code in another language.
    CodeInput,
    /// The program may run any of its arguments as a command.
    Unknown,
}

/// Builds a [`Script`], one command at a time.
struct Reader {
    script: Script,
    budget: Budget,
    /// The text that the script has written to each file, by the file's name.
    files: HashMap<String, String>,
}

impl Reader {
    /// Adds a script's commands, and keeps its text as unparsed if not all of them can be analysed.
    fn read(&mut self, text: &str, context: &Context) {
        let outcome = self.try_read(text, context);
        if outcome.is_none() {
            self.script.unparsed.extend([text, context.input].map(str::to_owned));
        }
    }

    fn try_read(&mut self, text: &str, context: &Context) -> Option<()> {
        if context.depth >= MAX_DEPTH {
            return None;
        }
        let mut indexes = Vec::new();
        for mut command in syntax::parse(text, context.folder, &self.budget)? {
            command.piped_from = command.piped_from.map(|index| indexes[index]);
            indexes.push(self.script.steps.len());
            self.add(command, context)?;
        }
        Some(())
    }

    /// Adds a command and whatever it runs, and returns `None` if that exceeds the budget.
    fn add(&mut self, command: Command, outer: &Context) -> Option<()> {
        let index = self.script.steps.len();
        let words = command.words.clone();
        let folder = command.folder.clone();
        self.script.steps.push(Step {
            command,
            starts: Vec::new(),
            unknown: Vec::new(),
            is_remote: outer.is_remote,
        });
        let input = Some(self.script.input(index)).filter(|input| !input.is_empty());
        let input = input.as_deref().unwrap_or(outer.input);
        self.budget.spend(input.len())?;
        self.record_writes(index, input);
        let mut context = Context { folder: &folder, input, depth: outer.depth + 1, ..*outer };
        let mut pending = Vec::from_iter(Some(0..words.len()));
        while let Some(range) = pending.pop() {
            let starts = &mut self.script.steps[index].starts;
            if range.is_empty() || starts.contains(&range) {
                continue;
            }
            starts.push(range.clone());
            self.budget.spend(if starts.len() > MAX_PROGRAMS { usize::MAX } else { range.len() })?;
            context.is_remote |= programs::has_word(REMOTE, programs::name(&words[range.start]));
            self.script.steps[index].is_remote = context.is_remote;
            for action in self.actions(&words[range.clone()], &context) {
                match action {
                    Action::Start(inner) => pending.push(range.start + inner.start..range.start + inner.end),
                    Action::Script(text) => self.read(&text, &context),
                    Action::Input if input.is_empty() => {}
                    Action::Input => self.read(input, &Context { input: "", ..context }),
                    Action::Code(code) => self.add_code(&code),
                    Action::CodeInput => self.add_code(input),
                    Action::Unknown => self.script.steps[index].unknown.push(range.clone()),
                }
                // Stops if a nested script has used up the budget.
                self.budget.spend(0)?;
            }
        }
        Some(())
    }

    /// Keeps code in another language, if it may start a process.
    fn add_code(&mut self, code: &str) {
        if SPAWN_CALLS.iter().any(|call| code.contains(call)) {
            self.script.code.push(code.to_owned());
        }
    }

    /// Keeps the text that a step puts into a variable or a file, in case a later step runs it.
    fn record_writes(&mut self, index: usize, input: &str) {
        let command = &self.script.steps[index].command;
        let assignments = command.words.iter().filter(|word| is_assignment(word));
        for (name, value) in assignments.filter_map(|word| word.split_once('=')) {
            self.script.variables.entry(name.to_owned()).or_default().push(value.to_owned());
        }
        let output = command.redirects.iter().find(|it| matches!(&*it.operator, ">" | ">>"));
        let (file, text) = match (&command.words[..], output) {
            ([tee, .., file], _) if tee == "tee" => (file, input.to_owned()),
            (_, Some(redirect)) => (&redirect.target, printed_text(command)),
            _ => return,
        };
        self.files.entry(programs::name(file).to_owned()).or_default().push_str(&(text + "\n"));
    }

    /// Returns what running a file does, if the script has written that file.
    /// With `is_shell`, the file is read as a shell script unless its `#!` line names another language.
    fn file_action(&self, path: &str, is_shell: bool) -> Option<Action> {
        let text = self.files.get(programs::name(path))?.clone();
        self.budget.spend(text.len())?;
        let is_other_language =
            text.lines().next().is_some_and(|first| first.starts_with("#!") && !first.contains("sh"));
        Some(if is_shell && !is_other_language { Action::Script(text) } else { Action::Code(text) })
    }

    /// Returns the text that a variable or a substitution stands for, if the script itself gives it.
    fn expand(&self, word: &str, context: &Context) -> Option<String> {
        let between = |(open, close)| word.strip_prefix::<&str>(open)?.strip_suffix::<&str>(close);
        match [("$(", ")"), ("<(", ")"), ("`", "`")].into_iter().find_map(between) {
            Some(inner) => syntax::parse(inner, context.folder, &self.budget)?.first().map(printed_text),
            None => self.script.expansions(word).next(),
        }
    }

    /// Returns what a command's words run. The first may be an assignment, a variable or a program.
    fn actions(&self, words: &[String], context: &Context) -> Vec<Action> {
        let first = &words[0];
        let rest = Action::Start(1..words.len());
        if is_assignment(first) {
            return vec![rest];
        }
        if let Some(text) = self.expand(first, context).filter(|text| !text.is_empty()) {
            let quoted = words[1..].iter().map(|word| format!(" '{}'", word.replace('\'', r"'\''")));
            return vec![Action::Script(text.trim_end().to_owned() + &quoted.collect::<String>())];
        }
        if first.starts_with('$') && !first.contains('/') {
            // A variable such as `$SUDO` may be empty, or a wrapper.
            return vec![rest];
        }
        let mut actions = self.actions_of_program(words);
        // A file that is run by its path counts as a shell script, unless its `#!` line says otherwise.
        actions.extend(first.contains('/').then(|| self.file_action(first, true)).flatten());
        actions
    }

    fn actions_of_program(&self, words: &[String]) -> Vec<Action> {
        let arguments = Arguments::new(words);
        let program = arguments.program;
        let count = words.len();
        // For a program that runs another, how many operands it takes for itself first, as `timeout 5 CMD` takes one.
        let leading = match program.role {
            Role::Wrapper(leading) | Role::ScriptWrapper(leading) => Some(leading),
            Role::Shell | Role::Interpreter => Some(0),
            _ => None,
        };
        let inner = leading.map_or(Vec::new(), |leading| inner_starts(arguments.own_operands(), leading));
        // The options that follow the inner command's name are that command's.
        let mut certain = arguments.own_operands().iter().filter(|operand| !operand.doubtful);
        let end = leading.and_then(|leading| certain.nth(leading)).map_or(count, |operand| operand.at);
        let flags = |list| arguments.flags_in(list).filter(move |flag| flag.at < end);
        let has = |list| flags(list).next().is_some();
        if has(program.runs_nothing) {
            return Vec::new();
        }
        let script = if program.role == Role::Interpreter { Action::Code } else { Action::Script };
        let mut actions: Vec<_> =
            flags(program.scripts).filter_map(|flag| Some(script(flag.value?.to_owned()))).collect();
        actions.extend(flags(program.commands).take(MAX_PROGRAMS + 1).map(|flag| {
            let last = (flag.at..count).find(|at| matches!(&*words[*at], ";" | "+")).unwrap_or(count);
            Action::Start(flag.at + 1..last)
        }));
        let start = |operand: &&Operand| Action::Start(operand.at..count);
        match program.role {
            Role::Subcommands | Role::Data => {}
            Role::Shell if has("-c") => {
                actions.extend(inner.iter().map(|it| Action::Script(it.text.to_owned())));
                // The script may run the arguments that follow it, as `"$@"`.
                actions.push(Action::Unknown);
            }
            Role::Shell | Role::Interpreter if actions.is_empty() => {
                let is_shell = program.role == Role::Shell;
                if has("-s") || inner.first().is_none_or(|file| matches!(file.text, "-" | "/dev/stdin")) {
                    actions.push(if is_shell { Action::Input } else { Action::CodeInput });
                } else {
                    actions.extend(inner.iter().map(start));
                    actions.extend(inner.iter().filter_map(|file| self.file_action(file.text, is_shell)));
                }
            }
            Role::Shell | Role::Interpreter => {}
            Role::Wrapper(_) | Role::ScriptWrapper(_) if inner.is_empty() => actions.push(Action::Input),
            Role::Wrapper(_) => actions.extend(inner.iter().map(start)),
            Role::ScriptWrapper(_) => {
                actions.extend(inner.iter().map(|it| Action::Script(words[it.at..].join(" "))))
            }
            Role::Scripts => {
                let scripts = words[1..].iter().filter(|word| word.contains(' '));
                actions.extend(scripts.cloned().map(Action::Script).chain([Action::Unknown]));
            }
            Role::Unknown => {
                let is_shell =
                    |word: &str| word != "." && programs::find(word).is_some_and(|it| it.role == Role::Shell);
                let is_start = |at: &usize| words[at - 1] == "--" || is_shell(&words[*at]);
                actions
                    .extend((1..count.min(MAX_PROGRAMS)).find(is_start).map(|at| Action::Start(at..count)));
                actions.push(Action::Unknown);
            }
        }
        actions
    }
}

/// Returns each operand that may be the first after the `leading` operands that a wrapper takes for itself.
fn inner_starts<'a, 'b>(operands: &'a [Operand<'b>], leading: usize) -> Vec<&'a Operand<'b>> {
    let mut certain = (0..operands.len()).filter(|index| !operands[*index].doubtful);
    let end = certain.nth(leading).map_or(operands.len(), |index| index + 1);
    operands[..end].iter().skip(leading).take(MAX_PROGRAMS + 1).collect()
}

/// Splits one line of text that could not be parsed into words, with no regard for quotes.
pub fn loose_words(line: &str) -> Vec<&str> {
    let words = line.split(|character: char| character.is_whitespace() || ";&|()`<>[],".contains(character));
    words.filter(|word| !word.is_empty()).collect()
}

/// Removes quotes, backslashes and line continuations from shell text.
pub fn unquoted(text: &str) -> String {
    let mut bytes = text.replace("\\\n", "").into_bytes();
    bytes.retain(|byte| !matches!(byte, b'\\' | b'"' | b'\''));
    String::from_utf8_lossy(&bytes).into_owned()
}
