//! What a test needs from the operating system: a process with a scratch HOME, and a process to be the agent.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs, mem, thread};

use muxhive_os::{folder, paths};
use nix::unistd::{Pid, setsid, tcsetpgrp};

/// The variable that marks a test's own process. Its value is the scratch HOME.
const SCRATCH_HOME_VARIABLE: &str = "MUXHIVE_SCRATCH_HOME";

/// The folders that the sidecar needs. The one that is outside HOME is removed when this is dropped.
pub struct Folders {
    run_dir: PathBuf,
}

impl Folders {
    /// Makes the folders, or returns `None` if this process does not have a scratch HOME.
    pub fn create() -> Option<Self> {
        env::var_os(SCRATCH_HOME_VARIABLE).filter(|home| *home == paths::home())?;
        fs::create_dir_all(paths::state_dir()).unwrap();
        Some(Self { run_dir: folder::ensure_private(paths::run_dir()).unwrap() })
    }
}

impl Drop for Folders {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.run_dir);
    }
}

/// Runs the current test again with a scratch HOME, in a new process, since muxhive's paths come from the environment.
pub fn rerun_current_test() {
    let home = tempfile::Builder::new().prefix("muxhive-in-process-").tempdir().unwrap();
    let output = Command::new(env::current_exe().unwrap())
        .args([
            "--include-ignored",
            "--exact",
            thread::current().name().expect("a test's thread is named after the test"),
        ])
        .env_clear()
        .env("PATH", format!("{}/bin:/usr/bin:/bin", home.path().display()))
        .env("HOME", home.path())
        .env(SCRATCH_HOME_VARIABLE, home.path())
        .current_dir(home.path())
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && printed.contains(" 1 passed"), "{}\n{printed}", output.status);
}

/// A `cat` that the engine takes for Claude Code, because it has that name and is a terminal's foreground process.
pub struct AgentProcess(Child);

impl AgentProcess {
    /// Starts the process in a folder, which gives the agent its name. A test can start only one.
    pub fn start(folder: &Path, holds_terminal: bool) -> Self {
        let terminal = nix::pty::openpty(None, None).unwrap();
        // The test's process takes the terminal as its controlling one, so that it can set the foreground job.
        setsid().unwrap();
        rustix::process::ioctl_tiocsctty(&terminal.slave).unwrap();
        // If one of its streams is the terminal, the engine sees a silent pane and stops reading its screen.
        let stderr = if holds_terminal { terminal.slave.try_clone().unwrap().into() } else { Stdio::null() };
        let child = Command::new("cat")
            .arg0("claude")
            .current_dir(folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(stderr)
            .spawn()
            .unwrap();
        let agent = Self(child);
        tcsetpgrp(&terminal.slave, Pid::from_raw(agent.pid().try_into().unwrap())).unwrap();
        // Closing the terminal would end the test's process with SIGHUP.
        mem::forget(terminal);
        agent
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }
}

impl Drop for AgentProcess {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
