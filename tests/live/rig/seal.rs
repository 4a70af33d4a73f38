//! Runs one journey in the sandbox tests/lab/sealed, where its HOME, /tmp, loopback and pids are its own.

use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::tools::{Tools, has_hosts, on_path};
use super::{HOME, latency};

/// The variable that lists, in the sandbox, the ids of the CLIs that are mounted.
pub const CLIS_VARIABLE: &str = "JOURNEY_CLIS";
const BUILT_PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/replay/replay.html");
const JOURNEY_FLAG: &str = "--sealed-journey";
/// The longest that a journey may run. It is a last resort, as every wait has a timeout of its own.
const LIMIT_SECS: &str = "900";
const LONG_LIMIT_SECS: &str = "3600";

/// The binaries under test, by name. They are kept open, so that a build during a long run changes nothing.
static BINARIES: LazyLock<Vec<(&str, fs::File)>> = LazyLock::new(|| {
    let path = env::var_os("MUXHIVE_BINARY").unwrap_or(env!("CARGO_BIN_EXE_muxhive").into());
    let open = |path: &Path| fs::File::open(path).expect("MUXHIVE_BINARY must name a muxhive binary");
    let hook = muxhive_hooks::install::hook_binary(path.as_ref()).map(|hook| ("muxhive-hook", open(&hook)));
    [("muxhive", open(path.as_ref()))].into_iter().chain(hook).collect()
});

/// When what a journey prints is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    Shown,
    OnFailure,
}

/// Whether this process runs in the sandbox.
pub fn is_inside() -> bool {
    env::var("HOME").is_ok_and(|home| home == HOME) && Path::new("/opt/lab/sealed").exists()
}

/// Returns the folder `tests/lab`: that of the checkout in which the tests are run, or else were built.
pub fn scripts() -> PathBuf {
    if is_inside() {
        return "/opt/lab".into();
    }
    let here = env::current_dir().unwrap_or_default();
    let mut folders = here.ancestors().map(|folder| folder.join("tests/lab"));
    let built_in = || concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/lab").into();
    folders.find(|folder| folder.join("sealed").exists()).unwrap_or_else(built_in)
}

pub fn journey_to_run() -> Option<String> {
    env::args().skip_while(|arg| arg != JOURNEY_FLAG).nth(1)
}

pub fn run(journey: &str, output: Output) -> Result<(), String> {
    run_in_scratch_home(journey, output).map_err(|error| format!("{error:#}"))
}

fn run_in_scratch_home(journey: &str, output: Output) -> Result<()> {
    let tools = Tools::of(journey)?;
    let home = tempfile::Builder::new().prefix("muxhive-live-").tempdir()?;
    let bin = home.path().join(".local/bin");
    fs::create_dir_all(&bin)?;
    for (name, file) in &*BINARIES {
        fs::copy(format!("/proc/self/fd/{}", file.as_raw_fd()), bin.join(name))?;
    }
    fs::copy("/proc/self/exe", bin.join("live"))?;
    copy_harness_data(tools.clis[0], home.path())?;

    if let Some(folder) = &tools.other_build {
        let status =
            Command::new("cp").arg("-RL").arg(folder).arg(home.path().join("other-build")).status()?;
        ensure!(status.success(), "cannot copy {}", folder.display());
    }
    if journey.contains("replay") {
        on_path("chromium")?;
        fs::copy(BUILT_PAGE, home.path().join("replay.html"))
            .context("there is no page: run scripts/replay-page")?;
    }

    let log = home.path().join("journey.log");
    let sandbox = scripts().join("sealed");
    let mut command = Command::new(&sandbox);
    let limit = if journey.starts_with("stress") || journey.ends_with("conformance") {
        LONG_LIMIT_SECS
    } else {
        LIMIT_SECS
    };
    // The sandbox mounts a disk of this many bytes at /small, for the journey to fill.
    command.envs(journey.contains("full_disk").then_some(("SMALL_DISK", "4194304")));
    command.envs(has_hosts(journey).then_some(("AS_DEV", "1")));
    command.arg(home.path()).args(["env", &format!("{CLIS_VARIABLE}={}", tools.clis.join(","))]);
    command.args(env::var("MUXHIVE_STEPS").map(|steps| format!("MUXHIVE_STEPS={steps}")));
    command.args(["timeout", limit, "live", JOURNEY_FLAG, journey]);
    command.env("TOOLS", env::join_paths(tools.folders)?).stdin(Stdio::null());
    if output == Output::OnFailure {
        let file = fs::File::create(&log)?;
        command.stdout(file.try_clone()?).stderr(file);
    }
    let status = command.status().with_context(|| format!("cannot run {}", sandbox.display()))?;
    latency::collect(home.path())?;
    let screenshot = home.path().join("replay.png");
    if screenshot.exists() {
        fs::copy(screenshot, Path::new(BUILT_PAGE).with_extension("png"))?;
    }
    if status.success() {
        return Ok(());
    }
    let printed = if output == Output::OnFailure { fs::read_to_string(log)? } else { String::new() };
    anyhow::bail!("{printed}\n{status}; its HOME is kept in {}", home.keep().display())
}

/// Copies the data of a journey's CLI from `MUXHIVE_HARNESSES`, if that is set, to the person's own harnesses.
fn copy_harness_data(id: &str, home: &Path) -> Result<()> {
    let Some(from) = env::var_os("MUXHIVE_HARNESSES") else { return Ok(()) };
    let (from, to) = (Path::new(&from).join(id), home.join(".config/muxhive/harnesses"));
    fs::create_dir_all(&to)?;
    let status = Command::new("cp").arg("-RL").args([&from, &to]).status()?;
    ensure!(status.success(), "MUXHIVE_HARNESSES should name a folder that holds {id}/");
    Ok(())
}
