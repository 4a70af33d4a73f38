//! Gives one launch of a CLI its hooks, with no change to its settings files.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::Installer;
use super::data::{File, ListInVariable};

/// The hooks for one launch of a CLI: a file to write, and what makes the CLI read it.
pub struct Launch {
    /// The path to write `text` to.
    pub file: PathBuf,
    /// The contents of `file`.
    pub text: String,
    /// The arguments to put first on the CLI's command line.
    pub arguments: Vec<String>,
    /// A variable to set for the CLI, with its value.
    pub variable: Option<(String, String)>,
}

impl Installer {
    /// Returns how a launch with these arguments gets its hooks from a file in `folder`, if it can.
    pub fn launch(&self, folder: &Path, arguments: &[String]) -> Option<Launch> {
        let launch = self.data.launch.as_ref()?;
        let is_given = |flag: &String| arguments.iter().any(|word| word.split('=').next() == Some(flag));
        if launch.unless.iter().any(is_given) {
            return None;
        }
        let text = match self.data.files.first()? {
            File::Json(file) => self.json_hooks(file).ok()?.whole_file(),
            File::Text(file) => self.text(file).ok()?,
            _ => return None,
        };
        let file = folder.join(Path::new(&launch.file).file_name()?);
        let with_file = |template: &String| template.replace("@file@", &file.to_string_lossy());
        let arguments = launch.argument.iter().map(with_file).collect();
        let variable = match &launch.variable {
            Some(variable) => Some((variable.name.clone(), variable.with_item(&with_file(&variable.item))?)),
            None => None,
        };
        Some(Launch { file, text, arguments, variable })
    }
}

impl ListInVariable {
    /// Returns the variable's JSON with the item last in its list, or `None` if the person's value has no room.
    fn with_item(&self, item: &str) -> Option<String> {
        let current = std::env::var(&self.name).unwrap_or_else(|_| "{}".into());
        let mut config: Map<String, Value> = serde_json::from_str(&current).ok()?;
        let list = config.entry(&self.list).or_insert(json!([])).as_array_mut()?;
        list.retain(|other| other != item);
        list.push(item.into());
        Some(Value::Object(config).to_string())
    }
}
