//! Gates: which tool calls an agent may not make.

mod access;
mod arguments;
mod check;
pub mod hazard;
mod here_documents;
mod path;
mod programs;
mod script;
mod shell;
mod syntax;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use muxhive_protocol::{Call, Error, error, fail};

use self::access::{Access, PathGate};
use self::path::PathPattern;
use self::script::Script;
use crate::{harness, tool};

/// A rule that refuses tool calls: `TOOL` or `TOOL(PATTERN)`, with `*` for any text.
///
/// A call that cannot be understood is refused if it might match.
/// Parsing takes any tool and pattern, so that a stored gate always applies. [`Gate::check`] validates a new one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gate {
    tool: String,
    pattern: Option<String>,
}

impl FromStr for Gate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let fix = "write a tool such as WebFetch, or one with a pattern such as 'Bash(git push*)'";
        let malformed = || error!(Invalid, "{text:?} is not a gate; {fix}");
        let (name, pattern) = match text.trim().split_once('(') {
            Some((name, rest)) => (name.trim(), Some(rest.strip_suffix(')').ok_or_else(malformed)?.trim())),
            None => (text.trim(), None),
        };
        let is_allowed = |character: char| character.is_alphanumeric() || "_-.:*".contains(character);
        if name.is_empty() || !name.chars().all(is_allowed) || pattern == Some("") {
            return Err(malformed());
        }
        let known = tool_names().find(|(alias, _)| alias.eq_ignore_ascii_case(name));
        let tool = known.map_or(name, |(_, canonical)| canonical);
        // Claude Code's rules spell a prefix `git push:*`.
        let pattern = pattern.map(|pattern| match pattern.strip_suffix(":*") {
            Some(prefix) if tool == "Bash" => format!("{}*", prefix.trim_end_matches(':')),
            _ => pattern.to_owned(),
        });
        Ok(Self { tool: tool.to_owned(), pattern: pattern.filter(|pattern| pattern != "*") })
    }
}

impl<'de> serde::Deserialize<'de> for Gate {
    fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        // A visitor is used because only an error raised inside one reports the string's line in the file.
        struct GateVisitor;
        impl serde::de::Visitor<'_> for GateVisitor {
            type Value = Gate;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a gate, such as \"Bash(git push*)\"")
            }

            fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Gate, E> {
                text.parse().map_err(E::custom)
            }
        }
        source.deserialize_str(GateVisitor)
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pattern {
            Some(pattern) => write!(f, "{}({pattern})", self.tool),
            None => f.write_str(&self.tool),
        }
    }
}

/// A tool call with its full text, to match gates against. Its script is parsed at most once for all gates.
pub(crate) struct ParsedCall<'a> {
    call: &'a Call,
    cwd: &'a Path,
    /// Whether this is a hook's process, which has the harness's environment and may walk folders.
    in_hook: bool,
    script: OnceCell<Script>,
    unquoted: OnceCell<String>,
}

impl<'a> ParsedCall<'a> {
    /// Prepares a call in its hook's own process. Its relative paths start from `cwd`.
    pub(crate) fn in_hook(call: &'a Call, cwd: Option<&'a str>) -> Self {
        let cwd = Path::new(cwd.unwrap_or("/"));
        Self { call, cwd, in_hook: true, script: OnceCell::new(), unquoted: OnceCell::new() }
    }

    fn script(&self) -> &Script {
        self.script.get_or_init(|| Script::read(&self.call.summary))
    }

    fn unquoted(&self) -> &str {
        self.unquoted.get_or_init(|| script::unquoted(&self.call.summary))
    }
}

impl Gate {
    /// Whether a harness is known to have this tool. Any other name matches only a tool of just that name.
    pub fn is_known(&self) -> bool {
        self.tool.contains('*')
            || self.tool.starts_with("mcp_")
            || tool_names().any(|(_, canonical)| canonical == self.tool)
    }

    /// Whether the gate is on only some calls of its tool.
    pub fn has_pattern(&self) -> bool {
        self.pattern.is_some()
    }

    /// Refuses a gate that cannot match what it seems to mean, with the cause and the fix.
    pub fn check(&self) -> Result<(), Error> {
        if let Some(meant) = check::misspelt_tool(self) {
            fail!(Invalid, "no tool is named {:?}; did you mean {meant:?}?", self.tool);
        }
        let Some(reason) = check::never_matches(self) else { return Ok(()) };
        fail!(Invalid, "the gate {self} cannot match as written: {reason}")
    }

    /// Whether the gate refuses a call, given with its full text, whose relative paths start from `cwd`.
    ///
    /// Call it in the hook's own process: it reads the harness's environment, and may walk a searched folder.
    pub fn matches(&self, call: &Call, cwd: Option<&str>) -> bool {
        self.refuses(&ParsedCall::in_hook(call, cwd))
    }

    /// Like [`Gate::matches`], but for use outside the hook's process: it goes by the paths that the call names,
    /// and does not look into a searched folder.
    pub fn matches_by_name(&self, call: &Call, cwd: Option<&str>) -> bool {
        self.refuses(&ParsedCall { in_hook: false, ..ParsedCall::in_hook(call, cwd) })
    }

    /// Whether the gate refuses a parsed call, which several gates can share.
    pub(crate) fn refuses(&self, parsed: &ParsedCall) -> bool {
        let ParsedCall { call, cwd, in_hook, .. } = *parsed;
        let access = |tool: &str| match tool {
            "Read" => Some(Access::Read),
            // A patch both writes and edits, so a gate on either covers both.
            "Write" | "Edit" => Some(Access::Change),
            _ => None,
        };
        let Some(pattern) = &self.pattern else {
            return match (access(&self.tool), call.tool.as_str()) {
                (Some(Access::Read), "Grep") | (Some(Access::Change), "Write" | "Edit") => true,
                (Some(Access::Change), "Bash") => {
                    call.summary.contains("apply_patch")
                        && tool::patched_paths(&call.summary).next().is_some()
                }
                _ => self.is_on_tool(&call.tool),
            };
        };
        let is_on_tool = self.is_on_tool(&call.tool);
        if let Some(access) = access(if is_on_tool { &call.tool } else { &self.tool }) {
            // Claude Code's `cwd` follows the agent's `cd`, and `CLAUDE_PROJECT_DIR` does not.
            let project = std::env::var_os("CLAUDE_PROJECT_DIR").filter(|_| in_hook).map(PathBuf::from);
            let pattern = PathPattern::new(pattern, cwd, project);
            return PathGate { pattern, access, cwd, lists_folders: in_hook }.matches(parsed);
        }
        match call.tool.as_str() {
            _ if !is_on_tool => false,
            "Bash" => shell::runs(pattern, parsed),
            "WebFetch" => call.summary.split_whitespace().any(|url| url_matches(pattern, url)),
            _ => {
                let lines = call.detail.iter().flat_map(|detail| detail.lines());
                let mut values = lines.map(|line| line.split_once(": ").map_or(line, |(_, value)| value));
                wildcard(pattern, &call.summary) || values.any(|value| wildcard(pattern, value))
            }
        }
    }

    /// Whether the gate is on this tool. Harnesses spell one MCP tool `mcp__server__tool`, `mcp_server_tool`
    /// and `server_tool`, and most turn the punctuation in those names into `_`.
    fn is_on_tool(&self, tool: &str) -> bool {
        let is_punctuation = |character: char| !character.is_ascii_alphanumeric() && character != '*';
        let plain = |name: &str| name.to_lowercase().replace(is_punctuation, "_");
        let gate = plain(&self.tool);
        let tool = plain(tool);
        let short = tool.replace("__", "_");
        let server = gate.strip_prefix("mcp__").or(gate.strip_prefix("mcp_"));
        // Where a harness does not say which part of a name is the server's, any start of it may be.
        let is_of_server = |server| match tool.strip_prefix("mcp__") {
            Some(name) => wildcard(&format!("{server}__*"), name),
            None => wildcard(&format!("{server}_*"), short.trim_start_matches("mcp_")),
        };
        server
            .is_some_and(|server| is_of_server(server) && (!server.contains('*') || tool.starts_with("mcp_")))
            || [&tool, &short, short.trim_start_matches("mcp_")].iter().any(|name| wildcard(&gate, name))
    }
}

/// Returns every known name for a tool, each paired with muxhive's name for that tool.
fn tool_names() -> impl Iterator<Item = (&'static str, &'static str)> {
    let aliases = harness::built_in::TOOL_NAMES.iter().copied();
    tool::KNOWN.iter().map(|(name, ..)| (*name, *name)).chain(aliases)
}

fn url_matches(pattern: &str, url: &str) -> bool {
    let bare = url.split_once("://").map_or(url, |(_, rest)| rest);
    let authority = bare.split(['/', '?', '#']).next().unwrap_or(bare);
    let host = authority.rsplit('@').next().and_then(|host| host.split(':').next()).unwrap_or(authority);
    let domain = pattern.trim_start_matches("domain:").to_lowercase();
    let below = format!("{}/*", pattern.trim_end_matches('/'));
    let is_in_domain = |host: &str| wildcard(&format!("*.{domain}"), &format!(".{}", host.to_lowercase()));
    [pattern, &below].iter().any(|pattern| wildcard(pattern, url) || wildcard(pattern, bare))
        || is_in_domain(host)
        || is_in_domain(authority)
}

/// Whether a text fits a pattern in which `*` stands for any text, and nothing else is special.
fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(between) = text.strip_prefix(first).and_then(|text| text.strip_suffix(last)) else {
        return false;
    };
    middle.split('*').try_fold(between, |text, part| Some(text.split_once(part)?.1)).is_some()
}
