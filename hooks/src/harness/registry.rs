//! Finds a harness by its id. Each is loaded on first use, so a hook pays for no harness but its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use muxhive_protocol::Error;

use super::data::{Data, Module};
use super::{Harness, built_in, claude, codex, gemini, load, opencode, own_files};
use crate::install::Install;

/// One harness's data, as it stood when it was loaded.
pub struct Loaded {
    pub(super) id: &'static str,
    pub(super) data: Data,
    /// The built-in `[hooks.install]`, which a hook seldom needs.
    built_in_install: OnceLock<Option<Install>>,
}

impl Loaded {
    /// Returns the name of a built-in harness as it is shown to the person, or else its id.
    pub(super) fn name(&self) -> &'static str {
        built_in::find(self.id).map_or(self.id, |built_in| built_in.name)
    }

    pub(super) fn install(&self) -> Option<&Install> {
        let parse = || serde_json::from_str(built_in::find(self.id)?.install?).ok();
        self.data.install.as_ref().or_else(|| self.built_in_install.get_or_init(parse).as_ref())
    }
}

/// A harness that is nothing but data.
struct DataOnly(Loaded);

impl Harness for DataOnly {
    fn loaded(&self) -> &Loaded {
        &self.0
    }
}

#[derive(Clone)]
struct Entry {
    harness: Option<&'static dyn Harness>,
    error: Option<Error>,
    /// Whether the entry depends on the person's files.
    is_own: bool,
}

fn entries() -> MutexGuard<'static, BTreeMap<String, Entry>> {
    static ENTRIES: Mutex<BTreeMap<String, Entry>> = Mutex::new(BTreeMap::new());
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn entry(id: &str) -> Option<Entry> {
    if let Some(entry) = entries().get(id) {
        return Some(entry.clone());
    }
    let load::Outcome { data, error, is_own } = own_files::is_id(id).then(|| load::load(id))?;
    let entry = Entry { harness: data.map(|data| with_code(id, data)), error, is_own };
    entries().insert(id.to_owned(), entry.clone());
    Some(entry)
}

/// Joins a harness's data to the code that it names. The result is never freed, since a hook that is held may
/// use it for hours. That costs a few kilobytes each time that the person saves a harness file.
pub(super) fn with_code(id: &str, data: Data) -> &'static dyn Harness {
    let code = data.code;
    let loaded = Loaded { id: id.to_owned().leak(), data, built_in_install: OnceLock::new() };
    Box::leak::<'static>(match code {
        None => Box::new(DataOnly(loaded)) as Box<dyn Harness>,
        Some(Module::Claude) => Box::new(claude::Claude(loaded)),
        Some(Module::Codex) => Box::new(codex::Codex(loaded)),
        Some(Module::Gemini) => Box::new(gemini::Gemini(loaded)),
        Some(Module::OpenCode) => Box::new(opencode::OpenCode(loaded)),
    })
}

/// Returns a harness that has hooks, or `None` for one that has only a profile.
pub fn find(id: &str) -> Option<&'static dyn Harness> {
    entry(id)?.harness
}

/// Returns why the person's `[hooks]` for a harness are not in force.
pub fn error(id: &str) -> Option<Error> {
    entry(id)?.error
}

/// Returns every harness that has hooks, with its id. It loads them all, so no hook calls it.
pub fn all() -> Vec<(&'static str, &'static dyn Harness)> {
    ids().iter().filter_map(|id| find(id)).map(|harness| (harness.id(), harness)).collect()
}

/// Returns the id of each harness that is built in or has a file of the person's, with hooks or without.
pub fn ids() -> BTreeSet<String> {
    let own = own_files::list().into_iter().map(|(id, _)| id);
    built_in::ALL.iter().map(|built_in| built_in.id.to_owned()).chain(own).collect()
}

/// Makes [`find`] read the person's files again. `own_ids` are the harnesses that have such files now.
pub(crate) fn reload(own_ids: &BTreeSet<&str>) {
    entries().retain(|id, entry| !entry.is_own && !own_ids.contains(id.as_str()));
}
