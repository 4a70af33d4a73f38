//! The harness profiles: those that are built in, with the person's overrides merged in.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use muxhive_core::profile::{LaunchMode, ProcessRules, Profile};
use muxhive_os as os;
use muxhive_protocol::{Error, ErrorCode, error};
use toml::Table;

use crate::PROFILES;
use crate::harness::own_files::{self, OwnFiles, PROFILE_FILES};
use crate::harness::{self, built_in, merge, registry};

pub use crate::harness::own_files::folder;
pub use muxhive_core::profile::{GENERIC, SHELL};

type Result<T> = std::result::Result<T, Error>;

/// The profile of every harness, as the files stood when they were loaded.
#[derive(Default)]
pub struct Profiles {
    by_id: BTreeMap<String, Entry>,
    /// One message for each override file that is not in force, which says why.
    pub errors: Vec<String>,
    file_versions: FileVersions,
}

/// One harness's profile. A built-in one is compiled on first use, since its rules take about a megabyte.
#[derive(Clone)]
struct Entry {
    process: ProcessRules,
    /// The first word of `start.command`.
    program: Option<String>,
    compiled: OnceLock<Result<Arc<Profile>>>,
}

impl Entry {
    fn built_in(id: &str) -> Result<Self> {
        let built_in = built_in::find(id).ok_or_else(|| no_such_harness(id))?;
        let process = built_in.process.map(serde_json::from_str).transpose().map_err(invalid)?;
        let program = built_in.program.map(str::to_owned);
        Ok(Self { process: process.unwrap_or_default(), program, compiled: OnceLock::new() })
    }

    fn own(id: &str) -> Result<Self> {
        let profile = Arc::new(load(id)?);
        let program = profile.start.command.first().cloned();
        Ok(Self { process: profile.process.clone(), program, compiled: Ok(profile).into() })
    }
}

/// The harness's id, the path, the modification time and the size of each of the person's files.
type FileVersions = Vec<(String, PathBuf, Option<(SystemTime, u64)>)>;

impl Profiles {
    /// Loads every profile, and makes the harnesses' hooks follow the same files. A broken override keeps its
    /// profile from the `last` load, or else the built-in.
    pub fn load(last: Option<&Profiles>) -> Self {
        let file_versions = file_versions();
        let own_ids = BTreeSet::from_iter(file_versions.iter().map(|(id, ..)| id.as_str()));
        registry::reload(&own_ids);
        let mut by_id = BTreeMap::new();
        let mut errors = Vec::new();
        for id in harness::ids() {
            let is_own = own_ids.contains(id.as_str());
            let profile = if is_own { Entry::own(&id) } else { Entry::built_in(&id) }.or_else(|error| {
                errors.push(error.message);
                let last = last.and_then(|last| last.by_id.get(&id).cloned());
                last.map_or_else(|| Entry::built_in(&id), Ok)
            });
            if is_own {
                errors.extend(harness::error(&id).map(|error| error.message));
            }
            by_id.extend(profile.ok().map(|profile| (id, profile)));
        }
        // A file that is no TOML fails as a profile and as hooks alike.
        errors.dedup();
        Self { by_id, errors, file_versions }
    }

    /// Whether an override file has been added, edited or removed since the profiles were loaded.
    pub fn are_stale(&self) -> bool {
        self.file_versions != file_versions()
    }

    /// Returns a harness's profile, or an error that lists the harnesses there are.
    pub fn get(&self, id: &str) -> Result<Arc<Profile>> {
        let entry = self.by_id.get(id).ok_or_else(|| no_such_harness(id))?;
        entry.compiled.get_or_init(|| compile(built_in(id)?).map(Arc::new)).clone()
    }

    /// Returns each harness's id, with the rules that recognise its process.
    pub fn processes(&self) -> impl Iterator<Item = (&str, &ProcessRules)> {
        self.by_id.iter().map(|(id, entry)| (id.as_str(), &entry.process))
    }

    /// Returns the ids of the agent CLIs, which are all harnesses but the generic one and the shell.
    pub fn agent_clis(&self) -> impl Iterator<Item = &str> {
        self.by_id.keys().map(String::as_str).filter(|id| ![GENERIC, SHELL].contains(id))
    }

    /// Returns the commands by which a person starts each agent CLI.
    pub fn commands(&self) -> BTreeSet<&str> {
        let commands = self.by_id.iter().filter(|(id, _)| *id != SHELL).filter_map(|(id, entry)| {
            let id_is_program =
                entry.process.recognise(std::slice::from_ref(id), None) == Some(LaunchMode::Interactive);
            // `start.command` may begin with a launcher such as `env`, so it counts only if it has the harness's name.
            let is_own = |program: &&str| {
                *program == id.as_str() || entry.process.recognise(&[(*program).to_owned()], None).is_some()
            };
            if id_is_program { Some(id.as_str()) } else { entry.program.as_deref().filter(is_own) }
        });
        commands.collect()
    }

    /// Returns the id of the harness or shell that a process runs, and how it is run.
    pub fn recognise(&self, pid: u32) -> Option<(&str, LaunchMode)> {
        let command = os::arguments(pid);
        let executable = os::executable(pid);
        let executable = executable.as_deref().and_then(Path::to_str);
        let real_path = |script: &str| Some(os::cwd(pid)?.join(script).canonicalize().ok()?.to_str()?.into());
        let mode = |process: &ProcessRules| process.recognise_running(&command, executable, real_path);
        self.processes().find_map(|(id, process)| Some((id, mode(process)?)))
    }
}

/// Returns the file in which the person changes a harness's profile.
pub fn own_file(id: &str) -> PathBuf {
    let in_folder = folder().join(id).join("profile.toml");
    if in_folder.exists() { in_folder } else { folder().join(format!("{id}.toml")) }
}

/// Loads one harness's profile, with the person's files merged in.
pub fn load(id: &str) -> Result<Profile> {
    if !own_files::is_id(id) {
        return Err(no_such_harness(id));
    }
    let files = OwnFiles::read(&folder(), id, PROFILE_FILES)?;
    if files.is_empty() {
        return compile(built_in(id)?);
    }
    let mut table = built_in(id).unwrap_or_default();
    let profile_of = |like: &str| built_in(like).map_err(|_| not_built_in(like));
    for mut overrides in files.tables().cloned() {
        overrides.remove("hooks");
        table = merge::profile(table, overrides, profile_of).map_err(|error| files.error(error))?;
    }
    table.try_into().map_err(|error| files.locate::<Profile>(&error, own_files::profile_part))
}

/// Returns a harness's built-in profile as TOML, not yet compiled.
fn built_in(id: &str) -> Result<Table> {
    let (_, text) = PROFILES.iter().find(|(name, _)| *name == id).ok_or_else(|| no_such_harness(id))?;
    text.parse().map_err(invalid)
}

fn compile(table: Table) -> Result<Profile> {
    table.try_into().map_err(invalid)
}

fn invalid(error: impl std::fmt::Display) -> Error {
    ErrorCode::Invalid.error(error)
}

fn no_such_harness(id: &str) -> Error {
    error!(NotFound, "no harness named {id:?}; there are: {}", Vec::from_iter(harness::ids()).join(", "))
}

fn not_built_in(like: &str) -> Error {
    let ids = Vec::from_iter(PROFILES.iter().map(|(id, _)| *id)).join(", ");
    error!(Invalid, "like is {like:?}, which is no built-in harness; there are: {ids}")
}

fn file_versions() -> FileVersions {
    let version = |path: &Path| path.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok();
    own_files::list().into_iter().map(|(id, path)| (id, path.clone(), version(&path))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cli_whose_command_is_not_its_id_has_that_command() {
        let by_id = ["claude", "cursor", GENERIC, SHELL]
            .map(|id| (id.to_owned(), Entry::built_in(id).unwrap()))
            .into();
        assert_eq!(Profiles { by_id, ..Profiles::default() }.commands(), ["claude", "cursor-agent"].into());
    }

    #[test]
    fn every_built_in_profile_compiles() {
        PROFILES.iter().for_each(|(id, _)| drop(compile(built_in(id).unwrap()).unwrap()));
    }

    #[test]
    fn a_trigger_replaces_every_match_if_it_says_so() {
        let typing = compile(built_in("copilot").unwrap()).unwrap().typing;
        assert_eq!(muxhive_core::delivery::text::typed("a├─b│c", &typing), "a  b c");
    }

    #[test]
    fn an_override_changes_one_rule_and_keeps_the_rest() {
        let mut table = built_in("claude").unwrap();
        merge::key_by_key(&mut table, "[typing.triggers.shell]\nreplace = 'x'".parse().unwrap());
        let typing = compile(table).unwrap().typing;
        assert_eq!(typing.triggers["shell"].replace, "x");
        assert!(typing.triggers["shell"].find.0.is_match("!ls"));
        assert!(typing.triggers.contains_key("command"));
    }
}
