//! Works out one file's new text for each kind of content, and how the file compares with it now.

use muxhive_hooks::install::{self, Content, JsonHooks, Setting, TomlHooks};
use muxhive_protocol::{Error, require};

use crate::manifest::{Direction, FileRecord};
use crate::{handlers, mcp_edits, setting, status_line, text, toml_hooks};

/// How muxhive's entries in a file compare with what this version installs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileState {
    Absent,
    /// The user has taken out some of muxhive's hooks.
    Partial,
    Current,
    /// muxhive's entries in the file were written by another version.
    Outdated,
    /// The user has changed muxhive's entries in the file.
    Edited,
    /// The harness's data no longer names the file.
    Obsolete,
}

/// A file's state as it was found, and its new text, which is `None` if it should not exist.
type Outcome = (FileState, Option<String>);

/// One file that is being planned.
pub struct Edit<'a> {
    pub direction: Direction,
    /// The file's text as it was read, or `None` if it does not exist.
    pub before: Option<&'a str>,
    /// The text to edit: `before` without its byte-order mark, and without any MCP edits that are being removed.
    pub body: &'a str,
    /// The digest of what setup last wrote, if the manifest knows the file.
    pub last_digest: Option<&'a str>,
    /// The file's record, which the edit brings up to date.
    pub record: &'a mut FileRecord,
}

impl Edit<'_> {
    /// Adds or removes `content`. With none, the file has only MCP edits.
    pub fn apply(&mut self, content: Option<&Content>) -> Result<Outcome, Error> {
        let is_removal = self.direction == Direction::Remove;
        Ok(match content {
            // Removing the MCP edits may have left only an empty object in a file that setup created.
            None if is_removal && self.record.created && self.body.trim() == "{}" => {
                (FileState::Current, None)
            }
            None => (FileState::Current, self.file_text(self.body)),
            Some(Content::Json(hooks)) => self.json(hooks)?,
            Some(Content::Toml(hooks)) => self.toml(hooks)?,
            Some(Content::Setting(key)) => self.setting(key)?,
            Some(Content::File(wanted)) => self.whole_file(wanted)?,
            Some(Content::Script(wanted)) => self.script(wanted)?,
            Some(Content::InitialFile { text, unless_exists }) => {
                self.record.seed = Some(text.clone());
                let state = if unless_exists.exists() { FileState::Current } else { FileState::Absent };
                let after = match self.direction {
                    Direction::Install if state == FileState::Absent => Some(text.as_str()),
                    Direction::Remove if self.record.created && self.before == Some(text) => None,
                    _ => self.before,
                };
                (state, after.map(str::to_owned))
            }
        })
    }

    fn json(&mut self, hooks: &JsonHooks) -> Result<Outcome, Error> {
        let found = handlers::find(self.body, hooks)?;
        let pairs = Vec::from_iter(found.iter().map(|found| (found.event.clone(), found.handler.clone())));
        let state = self.state_of(&pairs, &hooks.handlers, &handlers::digest(&found));
        if state == FileState::Absent {
            self.record.existing_containers = handlers::existing_containers(self.body)?;
            self.record.created = self.before.is_none();
        } else if self.last_digest.is_none() {
            self.record.existing_containers = handlers::presumed_existing_containers();
        }
        let FileRecord { existing_containers: keep, added, .. } = &mut *self.record;
        let body = match self.direction {
            Direction::Install => {
                mcp_edits::add_top_keys(handlers::install(self.body, hooks, keep)?, &hooks.top, added)?
            }
            Direction::Remove => {
                let body = status_line::remove(self.body)?;
                let bare =
                    handlers::remove(&mcp_edits::remove_top_keys(&body, &hooks.top, added)?, hooks, keep)?;
                // Hooks that the person has added since need those keys too.
                if handlers::has_new_hooks(&bare, keep)? {
                    handlers::remove(&body, hooks, keep)?
                } else {
                    bare
                }
            }
        };
        self.record.digest = handlers::digest(&handlers::find(&body, hooks)?);
        Ok((state, self.file_text(&body)))
    }

    fn toml(&mut self, hooks: &TomlHooks) -> Result<Outcome, Error> {
        let found = toml_hooks::find(self.body, &hooks.array)?;
        let wanted = toml_hooks::wanted(hooks)?;
        let state = self.state_of(&found, &wanted, &toml_hooks::digest(&found));
        if state == FileState::Absent {
            self.record.created = self.before.is_none();
        }
        let body = match self.direction {
            Direction::Install => toml_hooks::install(self.body, hooks)?,
            Direction::Remove => toml_hooks::remove(self.body, &hooks.array)?,
        };
        self.record.digest = toml_hooks::digest(&wanted);
        Ok((state, self.file_text(&body)))
    }

    fn setting(&self, key: &Setting) -> Result<Outcome, Error> {
        let body = match self.direction {
            Direction::Install => setting::install(self.body, key)?,
            Direction::Remove => setting::remove(self.body, key)?,
        };
        let state = if body == self.body { FileState::Current } else { FileState::Absent };
        Ok((state, self.file_text(&body)))
    }

    /// Plans a file that is all muxhive's. One that setup never wrote is the user's, unless it names muxhive.
    fn whole_file(&mut self, wanted: &str) -> Result<Outcome, Error> {
        self.record.digest = text::digest(wanted);
        let state = match self.before.map(text::digest) {
            None => FileState::Absent,
            Some(digest) if digest == self.record.digest => FileState::Current,
            Some(digest) if self.last_digest == Some(&digest) => FileState::Outdated,
            Some(_) if self.last_digest.is_none() && !self.body.contains("muxhive") => {
                return self.users_own();
            }
            Some(_) => FileState::Edited,
        };
        let after = match self.direction {
            Direction::Install if state == FileState::Current => self.before,
            Direction::Install => Some(wanted),
            Direction::Remove => None,
        };
        Ok((state, after.map(str::to_owned)))
    }

    fn script(&mut self, wanted: &str) -> Result<Outcome, Error> {
        // The user may have put a hook of their own where setup once had its script.
        if self.before.is_some_and(|text| !install::is_ours(text)) {
            return self.users_own();
        }
        Ok(match self.whole_file(wanted)? {
            // Unlike other files, a script does not work with a byte-order mark or CRLF.
            (FileState::Current, Some(text)) if text != wanted => {
                (FileState::Outdated, Some(wanted.to_owned()))
            }
            outcome => outcome,
        })
    }

    /// Refuses to install over a file of the user's, and leaves it alone in a removal.
    fn users_own(&self) -> Result<Outcome, Error> {
        require!(
            self.direction == Direction::Remove,
            Refused,
            "it is a file of your own, and muxhive needs its name"
        );
        Ok((FileState::Absent, self.before.map(str::to_owned)))
    }

    /// Compares muxhive's entries in a file, whose digest is `digest`, with the wanted ones.
    fn state_of<T: PartialEq>(&self, found: &[T], wanted: &[T], digest: &str) -> FileState {
        let all_known = found.iter().all(|entry| wanted.contains(entry));
        let all_present = wanted.iter().all(|entry| found.contains(entry));
        match (all_known, all_present) {
            _ if found.is_empty() => FileState::Absent,
            (true, true) if found.len() == wanted.len() => FileState::Current,
            _ if self.last_digest == Some(digest) => FileState::Outdated,
            (true, false) => FileState::Partial,
            _ => FileState::Edited,
        }
    }

    /// Returns a shared file's whole text. One that setup created goes again, unless the user has put something in it.
    fn file_text(&self, body: &str) -> Option<String> {
        let is_unused = body.is_empty() && (self.record.created || self.before.is_none());
        (!is_unused).then(|| [text::split_bom(self.before.unwrap_or_default()).0, body].concat())
    }
}
