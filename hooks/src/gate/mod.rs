//! Gates: which tool calls an agent may not make.

mod shell;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use muxhive_protocol::Call;

use crate::{harness, paths, tool};

/// `TOOL` or `TOOL(PATTERN)`, where `*` stands for any text. When in doubt, it matches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gate {
    tool: String,
    pattern: Option<String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum GateError {
    #[error(
        "{0:?} is not a gate; write a tool such as WebFetch, or one with a pattern such as 'Bash(git push*)'"
    )]
    Malformed(String),
    #[error("no tool is named {name:?}; did you mean {meant:?}?")]
    Misspelt { name: String, meant: &'static str },
}

impl FromStr for Gate {
    type Err = GateError;

    fn from_str(text: &str) -> Result<Self, GateError> {
        let malformed = || GateError::Malformed(text.to_owned());
        let (name, pattern) = match text.trim().split_once('(') {
            Some((name, rest)) => (name.trim(), Some(rest.strip_suffix(')').ok_or_else(malformed)?.trim())),
            None => (text.trim(), None),
        };
        let spelt = name.chars().all(|letter| letter.is_alphanumeric() || "_-.:*".contains(letter));
        if name.is_empty() || !spelt || pattern == Some("") {
            return Err(malformed());
        }
        let lower = name.to_lowercase();
        let within =
            |edits| names().find(|(own, _)| strsim::osa_distance(&own.to_lowercase(), &lower) <= edits);
        let tool = match names().find(|(own, _)| own.eq_ignore_ascii_case(name)) {
            Some((_, ours)) => ours,
            None => match within(1).filter(|_| !name.contains('*')) {
                Some((_, meant)) => return Err(GateError::Misspelt { name: name.to_owned(), meant }),
                None => name,
            },
        };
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
        // Only an error from inside a visitor is given the string's own line.
        struct Text;
        impl serde::de::Visitor<'_> for Text {
            type Value = Gate;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a gate, such as \"Bash(git push*)\"")
            }

            fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Gate, E> {
                text.parse().map_err(E::custom)
            }
        }
        source.deserialize_str(Text)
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

impl Gate {
    /// False for a name that no harness is known to use: it matches only a tool of just that name.
    pub fn is_known(&self) -> bool {
        self.tool.contains('*') || self.tool.starts_with("mcp_") || names().any(|(_, ours)| ours == self.tool)
    }

    /// `call` has to be whole; `cwd` is what its relative paths start from.
    pub fn matches(&self, call: &Call, cwd: Option<&str>) -> bool {
        // A patch both writes and edits, so a gate on either covers both.
        let changes_files = |tool: &str| matches!(tool, "Write" | "Edit");
        let path = |path: &str| self.pattern.as_ref().is_none_or(|pattern| path_matches(pattern, path, cwd));
        if changes_files(&self.tool) && call.tool == "Bash" {
            return call.summary.contains("apply_patch") && tool::patched_paths(&call.summary).any(path);
        }
        if !(self.names(&call.tool) || changes_files(&self.tool) && changes_files(&call.tool)) {
            return false;
        }
        let Some(pattern) = &self.pattern else { return true };
        match call.tool.as_str() {
            "Bash" => shell::runs(pattern, &call.summary),
            "Read" | "Write" | "Edit" => call.summary.lines().any(path),
            "WebFetch" => call.summary.split_whitespace().any(|url| url_matches(pattern, url)),
            _ => {
                let lines = call.detail.iter().flat_map(|detail| detail.lines());
                let mut values = lines.map(|line| line.split_once(": ").map_or(line, |(_, value)| value));
                glob(pattern, &call.summary) || values.any(|value| glob(pattern, value))
            }
        }
    }

    /// Harnesses spell one MCP tool `mcp__server__tool`, `mcp_server_tool` and `server_tool`.
    fn names(&self, tool: &str) -> bool {
        let (gate, tool) = (self.tool.to_lowercase(), tool.to_lowercase());
        let short = tool.replace("__", "_");
        let whole_server = gate.starts_with("mcp__") && glob(&format!("{gate}__*"), &tool);
        whole_server || [&tool, &short, short.trim_start_matches("mcp_")].iter().any(|name| glob(&gate, name))
    }
}

/// Every name for a tool, with muxhive's own.
fn names() -> impl Iterator<Item = (&'static str, &'static str)> {
    let theirs = harness::ALL.iter().flat_map(|(_, harness)| harness.tools().iter().copied());
    tool::KNOWN.iter().map(|(name, ..)| (*name, *name)).chain(theirs)
}

/// A relative pattern matches in any folder, and one that names a folder matches all that is in it.
fn path_matches(pattern: &str, path: &str, cwd: Option<&str>) -> bool {
    let expand =
        |path: &str| path.strip_prefix("~/").map_or_else(|| path.into(), |rest| paths::home().join(rest));
    let pattern = resolve(&expand(&pattern.replace("**/", "*")));
    let pattern = Path::new("*/").join(pattern);
    let path = Path::new(cwd.unwrap_or("/")).join(expand(path));
    [Some(resolve(&path)), path.canonicalize().ok()]
        .iter()
        .flatten()
        .any(|path| path.ancestors().any(|path| glob(&pattern.to_string_lossy(), &path.to_string_lossy())))
}

fn resolve(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = resolved.pop(),
            other => resolved.push(other),
        }
    }
    resolved
}

fn url_matches(pattern: &str, url: &str) -> bool {
    let bare = url.split_once("://").map_or(url, |(_, rest)| rest);
    let authority = bare.split(['/', '?', '#']).next().unwrap_or(bare);
    let host = authority.rsplit('@').next().and_then(|host| host.split(':').next()).unwrap_or(authority);
    let domain = pattern.trim_start_matches("domain:").to_lowercase();
    glob(pattern, url)
        || glob(pattern, bare)
        || glob(&format!("*.{domain}"), &format!(".{}", host.to_lowercase()))
}

fn glob(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    between.is_some_and(|text| {
        middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1)).is_some()
    })
}
