//! Finds the gates that cannot match what their author meant, and says how to write them.

use super::script::unquoted;
use super::{Gate, path, tool_names};

/// The length from which a harness's own name for a tool is taken for what a near miss meant.
const MIN_ALIAS_CHARS: usize = 5;

/// Returns the known tool whose name is one edit away from the gate's unknown one.
pub fn misspelt_tool(gate: &Gate) -> Option<&'static str> {
    let name = gate.tool.to_lowercase();
    let mut names = tool_names().filter(|(alias, ours)| alias == ours || alias.len() >= MIN_ALIAS_CHARS);
    let near = names.find(|(alias, _)| strsim::osa_distance(&alias.to_lowercase(), &name) <= 1);
    near.filter(|_| !gate.is_known()).map(|(_, meant)| meant)
}

/// Returns the cause and the fix, if the gate cannot work.
pub fn never_matches(Gate { tool, pattern }: &Gate) -> Option<String> {
    if tool.starts_with("mcp_") && tool.ends_with('_') {
        return Some("a name is missing at its end; write mcp__SERVER or mcp__SERVER__TOOL".into());
    }
    let pattern = pattern.as_deref()?;
    match tool.as_str() {
        "Bash" => command_error(pattern).map(Into::into),
        "Read" | "Write" | "Edit" => path_error(pattern),
        "WebFetch" => url_error(pattern).map(Into::into),
        _ => None,
    }
}

const NOT_A_REGEX: &str = "a pattern is no regular expression; write the text itself, with `*` for any text";

fn command_error(pattern: &str) -> Option<&'static str> {
    let plain = unquoted(pattern);
    let words: Vec<&str> =
        plain.split([' ', '\t', '\n', ';', '&', '|']).filter(|word| !word.is_empty()).collect();
    let Some(program) = words.first() else {
        return Some("it names no command; write one, such as Bash(git push*)");
    };
    let has_alternatives =
        |word: &str| word.split_once('{').is_some_and(|(_, rest)| rest.contains(',') && rest.contains('}'));
    let in_parentheses =
        plain.split_once(" (").and_then(|(_, rest)| rest.split_once(')')).map(|(inside, _)| inside);
    let has_space_class = pattern.contains("\\s+") || pattern.contains("\\s*");
    if pattern.starts_with('^') || pattern.starts_with(".*") || has_space_class {
        Some(NOT_A_REGEX)
    } else if program.starts_with('-') {
        Some("no command starts with an option; put the program or `*` first, as in Bash(git push --force*)")
    } else if program.starts_with("command:") || program.ends_with([',', ':']) && program.len() > 1 {
        Some("the pattern is one command and nothing else, as in Bash(git push*)")
    } else if words.iter().take(2).any(|word| has_alternatives(word))
        || plain.contains("*,")
        || in_parentheses.is_some_and(|inside| inside.contains('|') && !inside.contains(' '))
    {
        Some("a command pattern has no alternatives; add one gate for each")
    } else if !pattern.starts_with('*')
        && words.len() > 2
        && words[..2].iter().any(|word| word.ends_with(":*"))
    {
        Some("`:*` counts only at the end; write `*` in its place")
    } else {
        None
    }
}

fn path_error(pattern: &str) -> Option<String> {
    if let Err(error) = path::glob(pattern) {
        return Some(format!("{}; fix the glob, or write `?` for that character", error.kind()));
    }
    let mut escaped = pattern.split('\\').skip(1).filter_map(|rest| rest.chars().next());
    let reason = if pattern.starts_with('^') || pattern.ends_with('$') || pattern.contains("\\.") {
        NOT_A_REGEX
    } else if escaped.any(char::is_alphanumeric) {
        "folders are separated by `/`; write that in place of `\\`"
    } else if pattern.starts_with('!') {
        "a gate has no exceptions; name the paths to refuse"
    } else if pattern.starts_with(['"', '\'']) {
        "the quotes would be part of the file's name; leave them out"
    } else if pattern.starts_with(['$', '~']) && pattern.contains('/') && path::below_home(pattern).is_none()
    {
        "only `~/` and `$HOME/` are expanded; write the folder out, or start with `/` for the project's"
    } else if pattern.contains(['|', '\n']) || pattern.contains(", ") {
        "it lists several paths; write them as {a,b} with no space, or add one gate for each"
    } else if pattern.ends_with(":*") || pattern.starts_with("path:") || pattern.starts_with("file_path:") {
        "the pattern is a path and nothing else, as in Edit(src/**)"
    } else {
        return None;
    };
    Some(reason.to_owned())
}

fn url_error(pattern: &str) -> Option<&'static str> {
    if pattern.contains(char::is_whitespace) || pattern.contains('|') {
        return Some("it holds a space or a list; add one gate for each URL or domain");
    }
    if pattern.starts_with('^') || pattern.contains('\\') {
        return Some(NOT_A_REGEX);
    }
    let domain = pattern.strip_prefix("domain:")?;
    (domain.is_empty() || domain.contains(['/', ','])).then_some(
        "`domain:` takes one host name; write WebFetch(domain:example.com), or a URL without `domain:`",
    )
}
