//! Installs each harness's hooks in its config files, and removes them again byte for byte.
//!
//! [`Setup::plan`] reads the files and works out each change, and [`Setup::apply`] makes the changes. In
//! between, the caller can show them and drop some. [`inspect`] says whether the installed hooks would run.
//! Nothing here prints or asks.

mod change;
mod content;
mod disk;
mod handlers;
mod inspect;
mod json;
mod link;
mod manifest;
mod mcp_edits;
mod plan;
mod setting;
mod status_line;
#[cfg(test)]
mod tests;
mod text;
mod toml_hooks;

use std::collections::BTreeSet;
use std::path::PathBuf;

pub use muxhive_hooks::install::Diagnostic;
use muxhive_hooks::install::Installer;
use muxhive_protocol::Error;

pub use self::change::Change;
pub use self::inspect::{Inspection, inspect, refresh};
pub use self::manifest::Direction;
use self::manifest::Manifest;
pub use self::plan::Plan;
pub use self::text::display_path;

/// What one call of `muxhive setup` should do.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The ids of the harnesses to change. An empty list means every harness on this machine.
    pub harnesses: Vec<String>,
    /// Whether to install or to remove.
    pub direction: Direction,
    /// Whether to wrap Claude Code's status line too.
    pub status_line: bool,
    /// Whether to register the hive's MCP server and skill too.
    pub mcp: bool,
}

impl Options {
    /// Returns each harness id and config folder to plan for.
    fn folders(&self, manifest: &Manifest) -> BTreeSet<(String, PathBuf)> {
        let is_removal = self.direction == Direction::Remove;
        let is_named = |id: &str| self.harnesses.iter().any(|name| name == id);
        let is_chosen = |installer: &Installer| {
            if self.harnesses.is_empty() {
                is_removal || installer.is_present()
            } else {
                is_named(installer.id)
            }
        };
        let chosen = Installer::all().filter(is_chosen);
        let mut folders =
            BTreeSet::from_iter(chosen.map(|installer| (installer.id.to_owned(), installer.folder())));
        // Only this environment's folder is installed in, while removal covers every folder that was set up.
        for id in
            manifest.harnesses.keys().filter(|id| is_removal && (self.harnesses.is_empty() || is_named(id)))
        {
            folders.extend(manifest.folders_of(id).map(|folder| (id.clone(), folder)));
        }
        folders
    }
}

/// The planned changes of one call of `muxhive setup`.
pub struct Setup {
    /// One plan for each config folder of each chosen harness.
    pub plans: Vec<Plan>,
    direction: Direction,
    /// The record of what setup has written so far, from which it can be undone.
    manifest: Manifest,
}

impl Setup {
    /// Reads the harnesses' files and plans their changes, writing nothing.
    pub fn plan(options: &Options) -> Self {
        let Options { harnesses: named, direction, .. } = options;
        let manifest = Manifest::load();
        let mut plans = Vec::new();
        for (id, folder) in options.folders(&manifest) {
            let mut plan = Plan::new(&id, &folder, *direction, options.mcp, &manifest);
            if options.status_line && id == "claude" {
                plan.wrap_status_line();
            }
            plan.drop_impossible_changes(*direction, !named.is_empty());
            plans.push(plan);
        }
        if *direction == Direction::Remove && named.is_empty() {
            // Every harness has been searched for hooks. One that is not on this machine is not worth a word.
            plans.retain(|plan| {
                let was_set_up = manifest.harnesses.contains_key(&plan.id);
                let is_present = || Installer::find(&plan.id).is_some_and(|installer| installer.is_present());
                was_set_up || plan.pending().next().is_some() || !plan.errors.is_empty() || is_present()
            });
        }
        Self { plans, direction: *direction, manifest }
    }

    /// Whether [`Self::apply`] would create or replace the link to muxhive's binary, which the installed hooks call.
    pub fn changes_link(&self) -> bool {
        self.installs_any() && !link::is_current()
    }

    fn installs_any(&self) -> bool {
        self.direction == Direction::Install && self.plans.iter().any(|plan| plan.errors.is_empty())
    }

    /// Makes the planned changes. A file that fails is added to its plan's errors, and stops no other.
    pub fn apply(&mut self) -> Result<(), Error> {
        if self.installs_any() {
            link::update(&mut self.manifest)?;
        }
        for plan in &mut self.plans {
            for change in &plan.changes {
                if let Err(error) = change.apply(&mut self.manifest) {
                    plan.errors.push((change.path.clone(), error));
                }
            }
            let folders = self.manifest.harnesses.entry(plan.id.clone()).or_default();
            match self.direction {
                Direction::Install if !plan.changes.is_empty() => _ = folders.insert(plan.folder.clone()),
                Direction::Remove if plan.errors.is_empty() => _ = folders.remove(&plan.folder),
                _ => {}
            }
        }
        self.manifest.harnesses.retain(|_, folders| !folders.is_empty());
        if self.manifest.harnesses.is_empty() && Inspection::installed_folders(BTreeSet::new()).is_empty() {
            self.manifest.files.clear();
            link::remove()?;
        }
        self.manifest.save()
    }
}

/// Returns the id of each harness that has been set up, even if its data has been deleted since.
pub fn harnesses_set_up() -> Vec<String> {
    Manifest::load().harnesses.into_keys().collect()
}

/// Returns whether a harness needs its hooks passed at launch, and if so creates the link that they call.
pub fn prepare_launch(harness: &str) -> Result<bool, Error> {
    let needs_hooks = !inspect(harness).installed;
    // A working link to another installation is left alone.
    if needs_hooks && !link::works() {
        let mut manifest = Manifest::load();
        link::update(&mut manifest)?;
        manifest.save()?;
    }
    Ok(needs_hooks)
}
