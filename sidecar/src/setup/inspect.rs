//! Whether a harness's hooks are in place, and keeping them so across upgrades.

use std::path::PathBuf;
use std::time::SystemTime;

use muxhive_hooks::harness::{self, Harness};
use muxhive_hooks::install;

use super::ledger::Ledger;
use super::plan::{Goal, Plan, Standing};
use super::{disk, link};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inspection {
    /// The harness is on PATH, or has a config folder.
    pub present: bool,
    /// Its files hold our hooks. The findings say what may still keep them from running.
    pub installed: bool,
    /// Each a problem and its mend.
    pub findings: Vec<(String, String)>,
    /// When the file that holds the hooks was last written.
    pub written: Option<SystemTime>,
}

/// A harness that has no hooks to install has no findings.
pub fn inspect(id: &str) -> Inspection {
    let Some((id, harness)) = harness::ALL.iter().copied().find(|(name, _)| *name == id) else {
        return Inspection::default();
    };
    let ledger = Ledger::load();
    let plan = |folder: PathBuf| Plan::new(id, harness, &folder, Goal::Install, &ledger);
    // The sidecar may have started without the variable that moves the folder.
    let plan = folders(id, harness, &ledger)
        .into_iter()
        .map(plan)
        .find(Plan::found_hooks)
        .unwrap_or_else(|| plan(harness.folder()));
    let installed = plan.found_hooks();
    let setup = format!("run `muxhive setup {id}`");
    let mut findings = Vec::new();
    for (path, why) in &plan.refusals {
        findings
            .push((format!("{} cannot be used: {why}", disk::shown(path)), format!("mend it, then {setup}")));
    }
    if installed {
        if !link::works() {
            let problem = format!("hooks call {}, which leads nowhere", disk::shown(&install::link()));
            findings.push((problem, setup.clone()));
        }
        for change in plan.pending() {
            let fault = match change.standing {
                Standing::Outdated => "is from another version of muxhive",
                Standing::Edited => "differs from what muxhive installs",
                _ => "lacks something that muxhive installs",
            };
            findings.push((format!("{} {fault}", disk::shown(&change.path)), setup.clone()));
        }
        findings.extend(harness.obstacles(&plan.folder).into_iter().map(|found| (found.problem, found.mend)));
    } else if findings.is_empty() {
        findings.push(("its hooks are not installed".to_owned(), setup));
    }
    let file = plan.changes.iter().find(|change| change.essential);
    let written = file.and_then(|file| file.path.metadata().ok()?.modified().ok());
    Inspection { present: is_present(harness), installed, findings, written }
}

/// Brings our own unedited files up to this version, and points the link at this binary. It installs nothing
/// new, so what the person has taken out stays out.
pub fn refresh() {
    let loaded = Ledger::load();
    let mut ledger = loaded.clone();
    let mut results = Vec::new();
    for &(id, harness) in harness::ALL {
        for folder in folders(id, harness, &loaded) {
            let plan = Plan::new(id, harness, &folder, Goal::Install, &loaded);
            if plan.found_hooks() {
                results.push(link::make(&mut ledger));
            }
            for change in plan.pending().filter(|change| change.standing == Standing::Outdated) {
                let file = disk::shown(&change.path);
                tracing::info!("refreshing {file}");
                results.push(change.apply(&mut ledger).map_err(|error| error.context(file)));
            }
        }
    }
    if ledger != loaded {
        results.push(ledger.save());
    }
    for error in results.into_iter().filter_map(Result::err) {
        tracing::warn!("cannot refresh the hooks: {error:#}");
    }
}

/// The config folder of this environment, then any other that was set up.
pub fn folders(id: &str, harness: &dyn Harness, ledger: &Ledger) -> Vec<PathBuf> {
    let own = harness.folder();
    let others = ledger.folders_of(id).filter(|folder| *folder != own);
    std::iter::once(own.clone()).chain(others).collect()
}

pub fn is_present(harness: &dyn Harness) -> bool {
    let folder = harness.folder();
    let program = harness.installation(&folder).program;
    let path = std::env::var_os("PATH").unwrap_or_default();
    folder.is_dir() || std::env::split_paths(&path).any(|bin| bin.join(program).is_file())
}
