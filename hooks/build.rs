//! Embeds each folder of `harnesses`, so that a harness made of data alone needs no code.
//! The replay page uses this build script too.

#[path = "src/harness/merge.rs"]
mod merge;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use toml::{Table, Value};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const HARNESSES_FOLDER: &str = "../hooks/harnesses";
const DATA_FILES: [&str; 3] = ["profile.toml", "screen.toml", "hooks.toml"];

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed={HARNESSES_FOLDER}");
    let mut profiles = String::new();
    let mut built_in = String::new();
    let mut tools = BTreeMap::new();
    for folder in list(Path::new(HARNESSES_FOLDER))?.iter().filter(|it| it.join("profile.toml").exists()) {
        let id = name_of(folder);
        let mut profile = load(id)?;
        let mut hooks = profile.remove("hooks");
        let install = hooks.as_mut().and_then(|hooks| hooks.as_table_mut()?.remove("install"));
        let events = take_entries(&mut hooks, "events")?;
        let replies = take_entries(&mut hooks, "replies")?;
        for (theirs, ours) in hooks.iter().flat_map(tool_names) {
            tools.entry(theirs).or_insert(ours);
        }
        write!(profiles, "({id:?}, {:?}),", profile.to_string())?;
        // A hook parses JSON several times faster than TOML.
        let json = |value: Option<&Value>| value.map(serde_json::to_string).transpose();
        write!(
            built_in,
            "BuiltIn {{ id: {id:?}, name: {:?}, program: {:?}, process: {:?}, hooks: {:?}, \
             events: &{events:?}, replies: &{replies:?}, install: {:?}, files: &{:?} }},",
            profile.get("name").and_then(Value::as_str).unwrap_or(id),
            profile.get("start").and_then(|start| start.get("command")?.get(0)?.as_str()),
            json(profile.get("process"))?,
            json(hooks.as_ref())?,
            json(install.as_ref())?,
            other_files(folder)?,
        )?;
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("profiles.rs"), format!("&[{profiles}]"))?;
    fs::write(out.join("built_in.rs"), format!("&[{built_in}]"))?;
    Ok(fs::write(out.join("tool_names.rs"), format!("&{:?}", Vec::from_iter(tools)))?)
}

/// Returns all of a harness's data, with what it takes from the harness that it is like.
fn load(id: &str) -> Result<Table> {
    let folder = Path::new(HARNESSES_FOLDER).join(id);
    let mut table = Table::new();
    for file in DATA_FILES.map(|name| folder.join(name)).iter().filter(|file| file.exists()) {
        let parsed = fs::read_to_string(file)?.parse::<Table>();
        table.extend(parsed.map_err(|error| format!("{}: {error}", file.display()))?);
    }
    let hooks = table.remove("hooks").map(Value::try_into::<Table>).transpose()?;
    let mut table = merge::profile(Table::new(), table, load)?;
    if let Some(hooks) = hooks {
        let hooks_of = |id: &str| -> Result<Table> {
            Ok(load(id)?.remove("hooks").ok_or(format!("{id} has no hooks to be like"))?.try_into()?)
        };
        table.insert("hooks".into(), merge::hooks(Table::new(), hooks, hooks_of)?.into());
    }
    Ok(table)
}

/// Takes a table out of `[hooks]`, and returns each of its keys with its value in JSON.
fn take_entries(hooks: &mut Option<Value>, name: &str) -> Result<Vec<(String, String)>> {
    let table = hooks.as_mut().and_then(|hooks| hooks.as_table_mut()?.remove(name));
    let table: Table = table.map(Value::try_into).transpose()?.unwrap_or_default();
    table.into_iter().map(|(key, value)| Ok((key, serde_json::to_string(&value)?))).collect()
}

/// Returns each of a harness's names for a tool, paired with muxhive's name for it.
fn tool_names(hooks: &Value) -> Vec<(String, String)> {
    let mut names = Vec::new();
    for (ours, theirs) in hooks.get("tools").and_then(Value::as_table).into_iter().flatten() {
        let theirs = theirs.as_array().map_or(std::slice::from_ref(theirs), Vec::as_slice);
        names.extend(theirs.iter().filter_map(Value::as_str).map(|name| (name.to_owned(), ours.clone())));
    }
    names
}

/// Returns the name and the text of each plugin or script in a harness's folder.
fn other_files(folder: &Path) -> Result<Vec<(String, String)>> {
    let is_other = |name: &str| !DATA_FILES.contains(&name) && !name.starts_with('.');
    let files = list(folder)?.into_iter().filter(|file| file.is_file() && is_other(name_of(file)));
    files.map(|file| Ok((name_of(&file).to_owned(), fs::read_to_string(file)?))).collect()
}

fn list(folder: &Path) -> Result<BTreeSet<PathBuf>> {
    Ok(fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect())
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
