//! A repository's `.muxhive.toml`: reading it, whether the person has allowed it, and running its commands.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use muxhive_core::secrets;
use muxhive_os::subprocess::{self, REPOSITORY_COMMAND};
use muxhive_os::text;
use muxhive_protocol::{PORT_VARIABLE, RepositoryCommands, error, fail, require};
use muxhive_store::{Connection, query};
use serde::Deserialize;
use sha2::{Digest, Sha256};

/// The name of the file, at the top of a checkout.
pub const FILE: &str = ".muxhive.toml";

/// How long a check or a teardown may run.
const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// How many bytes a command may have. A setup has to fit in the multiplexer's command line.
const MAX_COMMAND_BYTES: usize = 4000;

/// How many lines of the end of a command's output are kept.
const KEPT_LINES: usize = 60;

/// How many characters of each such line are kept.
const KEPT_LINE_CHARS: usize = 400;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    worktree: Table,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    setup: Option<String>,
    check: Option<String>,
    teardown: Option<String>,
}

/// Reads the file of the first of these checkouts that has one. It is not yet known to be allowed.
pub fn read(checkouts: &[PathBuf]) -> Result<Option<RepositoryCommands>> {
    for path in checkouts.iter().map(|checkout| checkout.join(FILE)) {
        match text::read(&path, text::CONFIG_LIMIT_MIB) {
            Ok(text) => return parse(&path, &text).map(Some),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => fail!(Invalid, "cannot read {}: {error}; correct that", path.display()),
        }
    }
    Ok(None)
}

fn parse(path: &Path, text: &str) -> Result<RepositoryCommands> {
    let path = path.display().to_string();
    let text = text.replace("\r\n", "\n");
    let File { worktree: Table { setup, check, teardown } } = toml::from_str(&text).map_err(|error| {
        let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
        error!(
            Invalid,
            "line {} of {path}: {}; correct that",
            before.matches('\n').count() + 1,
            error.message()
        )
    })?;
    let commands = [setup, check, teardown].map(|command| command.filter(|it| !it.trim().is_empty()));
    let fits = commands.iter().flatten().all(|command| command.len() <= MAX_COMMAND_BYTES);
    require!(fits, Limit, "a command in {path} has over {MAX_COMMAND_BYTES} bytes; move it into a script");
    let [setup, check, teardown] = commands;
    let digest = Sha256::digest(&text).iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(RepositoryCommands { path, setup, check, teardown, digest, allowed: false })
}

/// Returns the sentence that says why a file's commands do not run, and how to change that.
pub fn not_allowed(commands: &RepositoryCommands) -> String {
    let path = &commands.path;
    format!(
        "{path} is new or has changed; the person can allow it with `muxhive worktree allow` in that folder"
    )
}

/// Whether the person has allowed the file with this digest in a repository.
pub fn is_allowed(db: &Connection, repository: &str, digest: &str) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT 1 FROM allowed_commands WHERE repository = ? AND digest = ?)";
    query::value(db, sql, [repository, digest])
}

/// Allows the file with this digest in a repository, in place of any other.
pub fn allow(db: &Connection, repository: &str, digest: &str) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO allowed_commands (repository, digest) VALUES (?, ?)";
    query::execute(db, sql, [repository, digest])
}

/// One run of a check or a teardown.
pub struct Run {
    /// The command's key in the file.
    pub key: &'static str,
    /// The line for the shell.
    pub command: String,
    /// The worktree that the command runs in.
    pub folder: PathBuf,
    /// The first of the worktree's ports.
    pub port: u16,
    /// The PATH of the worktree's agent, which has the person's tools on it even if the sidecar's has not.
    pub search_path: Option<String>,
}

/// How a command has ended.
#[derive(Clone)]
pub struct Ending {
    /// Whether the command's exit status was 0.
    pub has_succeeded: bool,
    /// The end of what the command printed, with secrets masked.
    pub output: String,
}

impl Run {
    /// Runs the command, and blocks until it has ended.
    pub fn wait(self) -> Ending {
        let mut shell = Command::new("/bin/sh");
        // The outer shell stays, so that the marker is among the ancestors of all that the command starts.
        shell.args(["-c", r#"/bin/sh -c "$1" 2>&1; exit $?"#, "sh", &self.command]).current_dir(&self.folder);
        shell.env(REPOSITORY_COMMAND, self.key).env(PORT_VARIABLE, self.port.to_string());
        shell.envs(self.search_path.map(|path| ("PATH", path)));
        // The sidecar may have been started from inside a git hook of another repository.
        for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            shell.env_remove(variable);
        }
        match subprocess::output(&mut shell, None, TIMEOUT) {
            Ok(ended) => Ending { has_succeeded: ended.status.success(), output: end_of(&ended.stdout) },
            Err(error) => Ending { has_succeeded: false, output: format!("muxhive: {error}") },
        }
    }
}

/// Returns the last lines of some output, without colours or secrets.
fn end_of(output: &[u8]) -> String {
    // More than is kept is masked, since a secret such as a private key spans lines.
    const MASKED_BYTES: usize = 256 * 1024;
    let end = &output[output.len().saturating_sub(MASKED_BYTES)..];
    let text = secrets::mask(&without_escapes(end));
    let lines: Vec<_> = text.trim_end().lines().collect();
    let kept = lines[lines.len().saturating_sub(KEPT_LINES)..].iter();
    Vec::from_iter(kept.map(|line| String::from_iter(line.chars().take(KEPT_LINE_CHARS)))).join("\n")
}

/// Returns the text of some output, without its escape sequences and control characters.
fn without_escapes(output: &[u8]) -> String {
    struct Text(String);
    impl vte::Perform for Text {
        fn print(&mut self, c: char) {
            self.0.push(c);
        }

        fn execute(&mut self, byte: u8) {
            self.0.extend(matches!(byte, b'\n' | b'\t').then_some(char::from(byte)));
        }
    }
    let mut text = Text(String::new());
    vte::Parser::new().advance(&mut text, output);
    text.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_text(text: &str) -> Result<RepositoryCommands> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(FILE), text).unwrap();
        let commands = read(&[folder.path().join("absent"), folder.path().into()])?.unwrap();
        Ok(RepositoryCommands { path: String::new(), ..commands })
    }

    #[test]
    fn a_file_from_windows_is_the_same_file() {
        let text = "# ours\n[worktree]\nsetup = '''\na\nb'''\ncheck = ' '\n";
        let commands = read_text(text).unwrap();
        assert_eq!((commands.setup.as_deref(), commands.check.as_deref()), (Some("a\nb"), None));
        assert_eq!(read_text(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap(), commands);
        assert_ne!(read_text(&format!("{text}#")).unwrap().digest, commands.digest);
    }

    #[test]
    fn a_mistake_names_its_line() {
        let error = read_text("[worktree]\nchek = 'make'").unwrap_err().to_string();
        assert!(error.starts_with("line 2 of ") && error.contains("`check`"), "{error}");
    }

    #[test]
    fn only_the_end_of_the_output_is_kept_as_plain_text() {
        let output = "early\n".to_owned() + &"\x1b[31mFAILED\x1b[0m\r\n".repeat(KEPT_LINES);
        assert_eq!(end_of(output.as_bytes()), ["FAILED"; KEPT_LINES].join("\n"));
    }
}
