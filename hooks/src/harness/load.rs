//! Loads one harness's `[hooks]` table: the built-in one, with the person's own files laid over it.
//!
//! The last version of those files that worked is saved in HOME. So a file that is half edited does not free a
//! paused agent, and a hook finds the files even if its CLI has removed `XDG_CONFIG_HOME`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use muxhive_os::{self as os, paths};
use muxhive_protocol::Error;
use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::data::Data;
use super::own_files::{self, HOOK_FILES, OwnFiles};
use super::{built_in, merge};

/// The result of loading a harness's hooks.
#[derive(Default)]
pub(crate) struct Outcome {
    /// The data that is in force, if the harness has hooks.
    pub data: Option<Data>,
    /// Why the person's files are not in force.
    pub error: Option<Error>,
    /// Whether the person has, or had, files that bear on the hooks.
    pub is_own: bool,
}

/// The person's `[hooks]` tables for one harness, and the folder that they were read from.
#[derive(PartialEq, Serialize, Deserialize)]
struct Saved {
    folder: PathBuf,
    tables: Vec<Value>,
}

/// Loads a harness's hooks. With none of the person's files, it costs three failed system calls and some JSON.
pub(crate) fn load(id: &str) -> Outcome {
    let copy = paths::harness_copies_dir().join(format!("{id}.json"));
    let saved: Option<Saved> = fs::read(&copy).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let mut folder = own_files::folder();
    let mut own = read(&folder, id);
    if let Some(saved) = saved.as_ref().filter(|saved| saved.folder != folder)
        && matches!(own, Ok(None))
        && env::var_os("XDG_CONFIG_HOME").is_none()
    {
        folder.clone_from(&saved.folder);
        own = read(&folder, id);
    }
    let built_in = || Data::built_in(built_in::find(id)?);
    match own {
        Ok(Some((data, tables))) => {
            let current = Saved { folder, tables };
            if saved.as_ref() != Some(&current) {
                // Without the copy, the files still work for as long as they are right.
                _ = save(&copy, &current);
            }
            Outcome { data: Some(data), error: None, is_own: true }
        }
        Ok(None) => match (built_in(), saved.filter(|saved| saved.folder == folder)) {
            // An editor empties or moves a file while it saves. Hooks that are installed go on working.
            (None, Some(saved)) => {
                let data = compile(id, &saved.tables).ok().map(Data::without_install);
                Outcome { data, error: None, is_own: true }
            }
            (data, saved) => {
                _ = saved.map(|_| fs::remove_file(copy));
                Outcome { data, ..Outcome::default() }
            }
        },
        Err(error) => {
            let last = saved.and_then(|saved| compile(id, &saved.tables).ok());
            Outcome { data: last.or_else(built_in), error: Some(error), is_own: true }
        }
    }
}

/// Returns the data that the person's files in `folder` make, and their `[hooks]` tables, if they have any.
fn read(folder: &Path, id: &str) -> Result<Option<(Data, Vec<Value>)>, Error> {
    let files = OwnFiles::read(folder, id, HOOK_FILES)?;
    let tables = Vec::from_iter(files.tables().filter_map(|table| table.get("hooks").cloned()));
    if tables.is_empty() {
        return Ok(None);
    }
    let data = compile(id, &tables).map_err(|error| files.locate::<Data>(&error, own_files::hooks_part))?;
    Ok(Some((data, tables)))
}

/// Lays the person's tables over the built-in one, and checks the whole.
pub(crate) fn compile(id: &str, tables: &[Value]) -> Result<Data, toml::de::Error> {
    let hooks_of = |like: &str| {
        let mistake = || format!("hooks.like is {like:?}, which is no built-in harness with hooks");
        built_in_table(like).ok_or_else(|| toml::de::Error::custom(mistake()))
    };
    let mut merged = built_in_table(id).unwrap_or_default();
    for table in tables {
        merged = merge::hooks(merged, table.clone().try_into()?, hooks_of)?;
    }
    let data: Data = merged.try_into()?;
    data.check().map_err(toml::de::Error::custom)?;
    Ok(data)
}

fn built_in_table(id: &str) -> Option<Table> {
    let built_in = built_in::find(id)?;
    let mut table: Table = serde_json::from_str(built_in.hooks?).ok()?;
    for (name, entries) in [("events", built_in.events), ("replies", built_in.replies)] {
        let entries = entries
            .iter()
            .map(|(key, json)| Some(((*key).to_owned(), serde_json::from_str::<Value>(json).ok()?)));
        table.insert(name.into(), entries.collect::<Option<Table>>()?.into());
    }
    if let Some(install) = built_in.install {
        table.insert("install".into(), serde_json::from_str(install).ok()?);
    }
    Some(table)
}

fn save(path: &Path, saved: &Saved) -> std::io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    os::atomic::write_private(path, &serde_json::to_vec(saved)?)
}
