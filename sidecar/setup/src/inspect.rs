//! Checks whether a harness's hooks are installed and would run, and updates them after an upgrade.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::SystemTime;

use muxhive_hooks::harness::Invocation;
use muxhive_hooks::install::{self, Diagnostic, Installer};
use muxhive_protocol::{Error, ProcessKey, error};

use crate::content::FileState;
use crate::link;
use crate::manifest::Manifest;
use crate::plan::Plan;
use crate::text::display_path;

/// The state of one harness's hooks on disk.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inspection {
    /// Whether the harness is on PATH, or has left its files on this machine.
    pub present: bool,
    /// Whether the harness's files have muxhive's hooks in them. `findings` may still keep them from running.
    pub installed: bool,
    /// Everything that keeps the hooks from running, including `switches`.
    pub findings: Vec<Diagnostic>,
    /// The flags and variables that turn the hooks off, wherever the hooks are installed.
    pub switches: Vec<Diagnostic>,
    /// When the file with the hooks was last written.
    pub written: Option<SystemTime>,
}

impl Inspection {
    /// Inspects the hooks that a running agent reads. An adopted agent's config folder is unknown, so
    /// hooks in any folder that was set up count for it.
    pub fn of_agent(id: &str, process: ProcessKey, adopted: bool) -> Self {
        inspect_launch(id, &Invocation::of(process), adopted)
    }

    /// Returns each harness id and config folder that has hooks, among the known folders and `others`.
    pub fn installed_folders(others: BTreeSet<(String, PathBuf)>) -> BTreeSet<(String, PathBuf)> {
        let manifest = Manifest::load();
        let mut found = BTreeSet::new();
        for installer in Installer::all() {
            let id = installer.id;
            let mut candidates = existing_folders(installer, &manifest);
            candidates
                .extend(others.iter().filter(|(owner, _)| owner == id).map(|(_, folder)| folder.clone()));
            candidates.retain(|folder| Plan::to_inspect(id, folder, &manifest).found_hooks());
            found.extend(candidates.into_iter().map(|folder| (id.to_owned(), folder)));
        }
        found
    }
}

/// Inspects the hooks that an agent would read if it were started in this process's environment.
pub fn inspect(id: &str) -> Inspection {
    inspect_launch(id, &Invocation::current(), /* any_folder */ false)
}

/// Returns the advice to run `muxhive setup`, with the variables that move the agent's config folder.
fn setup_advice(installer: Installer, invocation: &Invocation) -> String {
    let assignment =
        |name: &str| Some(format!("{name}={} ", muxhive_os::shell::quoted(&invocation.variable(name)?)));
    let variables: String = installer.data.folder_variables().filter_map(assignment).collect();
    format!("run `{variables}muxhive setup {}`", installer.id)
}

/// Inspects the hooks for an agent's flags and environment. A harness without hooks has no findings.
///
/// With `any_folder`, hooks in any folder that was set up count too.
fn inspect_launch(id: &str, invocation: &Invocation, any_folder: bool) -> Inspection {
    let Some(installer) = Installer::find(id) else { return Inspection::default() };
    let manifest = Manifest::load();
    let plan_for = |folder: PathBuf| Plan::to_inspect(id, &folder, &manifest);
    let mut folders = installer.data.folders(invocation);
    folders.extend(manifest.folders_of(id).filter(|_| any_folder));
    let with_hooks = folders.iter().cloned().map(plan_for).find(Plan::found_hooks);
    let plan = with_hooks.unwrap_or_else(|| plan_for(folders[0].clone()));
    let installed = plan.found_hooks();
    let run_setup = setup_advice(installer, invocation);
    let switches = installer.hooks_off(invocation);
    let diagnostic = |problem: String, fix: &str| Diagnostic { problem, fix: fix.to_owned() };
    let mut findings = Vec::new();
    for (path, error) in &plan.errors {
        let problem = format!("{} cannot be used: {error}", display_path(path));
        findings.push(diagnostic(problem, &format!("fix it, then {run_setup}")));
    }
    if installed {
        if !link::works() {
            let problem = format!("hooks call {}, which leads nowhere", display_path(&install::link()));
            findings.push(diagnostic(problem, &run_setup));
        }
        for change in plan.pending() {
            let problem = match change.state {
                FileState::Outdated => "is from another version of muxhive",
                FileState::Edited => "differs from what muxhive installs",
                FileState::Obsolete => "has hooks of muxhive's that are no longer wanted",
                _ => "lacks something that muxhive installs",
            };
            findings.push(diagnostic(format!("{} {problem}", display_path(&change.path)), &run_setup));
        }
        findings.extend(installer.diagnostics(&plan.folder));
    } else if findings.is_empty() {
        let problem = format!("its hooks are not installed in {}", display_path(&plan.folder));
        findings.push(diagnostic(problem, &run_setup));
    }
    findings.extend(switches.iter().cloned());
    let file = plan.changes.iter().find(|change| change.has_hooks);
    let written = file.and_then(|file| file.path.metadata().ok()?.modified().ok());
    Inspection { present: installer.is_present(), installed, findings, switches, written }
}

/// Updates the unedited parts that another version installed, and points the link that hooks call at this
/// binary.
///
/// Nothing new is installed, so what the user has taken out stays out. Errors are logged.
pub fn refresh() {
    let loaded = Manifest::load();
    let mut manifest = loaded.clone();
    let warn = |error: Error| tracing::warn!("cannot refresh the hooks: {error}");
    for installer in Installer::all() {
        for folder in existing_folders(installer, &loaded) {
            let plan = Plan::to_inspect(installer.id, &folder, &loaded);
            if plan.found_hooks() {
                link::update(&mut manifest).unwrap_or_else(warn);
            }
            for change in plan.pending().filter(|change| change.state == FileState::Outdated) {
                let file = display_path(&change.path);
                tracing::info!("refreshing {file}");
                change.apply(&mut manifest).unwrap_or_else(|error| warn(error!(Failed, "{file}: {error}")));
            }
        }
    }
    if manifest != loaded {
        manifest.save().unwrap_or_else(warn);
    }
}

/// Returns the config folders that may have a harness's hooks: this environment's, and any that was set up.
fn existing_folders(installer: Installer, manifest: &Manifest) -> BTreeSet<PathBuf> {
    let current = Some(installer.folder()).filter(|folder| folder.is_dir());
    manifest.folders_of(installer.id).chain(current).collect()
}
