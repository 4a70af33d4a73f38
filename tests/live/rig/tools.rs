//! Finds the installed programs that a journey needs.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Harness;
use super::harness::main_harnesses;

const INSTALL_HINT: &str = "run tests/install-tools";

/// The CLIs and other programs of one journey.
pub struct Tools {
    /// The ids of the CLIs that are pointed at the scripted model.
    pub clis: Vec<&'static str>,
    /// The folders that the sandbox mounts, in the order of its `PATH`.
    pub folders: Vec<PathBuf>,
    /// A folder with another build of muxhive, which is copied to [`super::OTHER_BUILD`].
    pub other_build: Option<PathBuf>,
}

/// Returns the folder of an old release, such as `zellij-0.44.3`, which only the full matrix installs.
fn old_program(lab: &Path, release: &str) -> Result<PathBuf> {
    let folder = lab.join(release);
    ensure!(
        folder.join("bin").exists(),
        "{} is missing: run tests/lab/install-old {release}",
        folder.display()
    );
    Ok(folder)
}

impl Tools {
    /// Returns what a journey needs, going by its name: the CLI that the name begins with, and the four main
    /// ones unless it is a conformance journey.
    pub fn of(journey: &str) -> Result<Self> {
        let home = env::home_dir().context("HOME is not set")?;
        let lab = env::var_os("MUXHIVE_LAB").map_or_else(|| home.join(".cache/muxhive-lab"), PathBuf::from);
        // tests/drift installs the newest releases in a folder of its own.
        let cli_root = env::var_os("MUXHIVE_CLIS").map_or_else(|| lab.clone(), PathBuf::from);
        let named = Harness::ids().into_iter().find(|id| journey.starts_with(&format!("{id}::")));
        let named = named.map(|id| Harness::load(&id)).transpose()?;
        let mut harnesses = Vec::from_iter(&named);
        if named.is_none() || !journey.ends_with("::conformance") {
            harnesses.extend(main_harnesses());
        }

        let mut tools = Self { clis: Vec::new(), folders: Vec::new(), other_build: None };
        for harness in harnesses {
            if !tools.clis.contains(&harness.id) {
                tools.clis.push(harness.id);
            }
            if harness.install.runtime.as_deref() == Some("node") {
                tools.add(lab.join("node"), "bin/node", harness.id)?;
            }
            tools.add(cli_root.join(harness.folder()), "", harness.id)?;
        }
        let first_part = journey.split("::").next().unwrap_or_default();
        if first_part.starts_with("muxhive-") {
            tools.other_build = Some(old_program(&lab, first_part)?);
        } else if first_part == "installer" {
            let folder =
                env::var_os("MUXHIVE_RELEASE").context("MUXHIVE_RELEASE is not set: run tests/installed")?;
            tools.other_build = Some(folder.into());
        }
        if first_part.starts_with("zellij-") {
            tools.folders.push(old_program(&lab, first_part)?);
        } else if journey.contains("zellij") {
            tools.add(lab.join("zellij"), "bin/zellij", "")?;
        }
        if let Some(release) = journey.split("::").find(|part| part.starts_with("tmux-")) {
            tools.add(lab.join("tmux").join(release), "bin/tmux", "")?;
        }
        if has_hosts(journey) {
            tools.add(lab.join("openssh"), "bin/sshd", "")?;
        }
        if journey.contains("slack_sdk") {
            tools.add(lab.join("slack"), "slack_sdk", "")?;
        }
        ensure!(Path::new("/usr/bin/python3").exists(), "/usr/bin/python3 is missing: {INSTALL_HINT}");
        on_path("bwrap")?;
        for program in ["tmux", "node"] {
            let program = on_path(program)?;
            let prefix = program.ancestors().nth(2).filter(|prefix| *prefix != "/usr");
            tools.folders.extend(prefix.map(Path::to_owned));
        }
        Ok(tools)
    }

    /// Adds a folder that must hold `file`, and that the installer fills when it is given `argument`.
    fn add(&mut self, folder: PathBuf, file: &str, argument: &str) -> Result<()> {
        let file = folder.join(file);
        ensure!(file.exists(), "{} is missing: {INSTALL_HINT} {argument}", file.display());
        if !self.folders.contains(&folder) {
            self.folders.push(folder);
        }
        Ok(())
    }
}

/// Whether a journey starts other machines, going by its name.
pub fn has_hosts(journey: &str) -> bool {
    journey.contains("::hosts")
}

pub fn on_path(program: &str) -> Result<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .find_map(|dir| dir.join(program).canonicalize().ok())
        .with_context(|| format!("{program} is not on PATH: {INSTALL_HINT}"))
}
