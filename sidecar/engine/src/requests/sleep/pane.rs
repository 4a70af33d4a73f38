//! Gives an agent's pane to a sleeper, if that ends nothing but the agent and an idle shell.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use muxhive_core::profile::{Ability, LaunchMode, SHELL};
use muxhive_hooks::profiles::Profiles;
use muxhive_mux::NewWindow;
use muxhive_os::{self as os, Process, paths};
use muxhive_protocol::{MuxKind, ProcessKey, error, fail};
use muxhive_pty::{SLEEPER, SleeperFile};
use tokio::time::{Instant, sleep};

use super::launch::Subject;
use crate::multiplexers::{FIRST_POLL_TIMEOUT, Multiplexer};
use crate::processes::surroundings;

/// How long a sleeper may take to start.
const START_TIMEOUT: Duration = Duration::from_secs(30);

/// The time between two polls for a sleeper that is starting.
const START_INTERVAL: Duration = Duration::from_millis(50);

/// Runs its arguments as a job. No shell could resume a job that Ctrl-Z has stopped, so the script does.
/// It has no loop, since bash, which is `sh` on macOS, leaves every loop when a job stops.
const RUN_AS_JOB: &str =
    r#"resume() { [ $? -gt 128 ] || return; fg >/dev/null 2>&1; resume; }; trap : INT; "$@"; resume"#;

/// Fails if ending the processes of the agent's pane would cut short anything but the agent's rest. It blocks.
pub fn check_processes(subject: &Subject, pane_pid: u32, profiles: &Profiles) -> Result<()> {
    let (name, process) = (&subject.identity.name, subject.identity.process);
    if let Some(port) = surroundings::of(process, profiles).ports.first() {
        fail!(Refused, "{name} has started a program that listens on port {port}; end that first");
    }
    let is_shell =
        |job: &Process| profiles.recognise(job.key.pid).is_some_and(|(harness, _)| harness == SHELL);
    if !subject.profile.can(Ability::Background) && os::try_children(process.pid)?.iter().any(is_shell) {
        fail!(Refused, "{name} has work running in the background; end that first");
    }
    let mut child = process.pid;
    let mut parents = os::ancestry(child).skip(1);
    while child != pane_pid {
        let parent = parents.next().ok_or_else(|| error!(Refused, "{name} does not run in its pane"))?;
        if !is_shell_or_wrapper(&parent, profiles) {
            fail!(
                Refused,
                "{name} runs under {}, and would be resumed without it; start it directly",
                parent.name
            );
        }
        let other = os::try_children(parent.key.pid)?.into_iter().find(|job| job.key.pid != child);
        if let Some(Process { name: job, key, .. }) = other {
            fail!(
                Refused,
                "the pane of {name} also runs {job} (pid {}), which would be ended; end that first",
                key.pid
            );
        }
        child = parent.key.pid;
    }
    Ok(())
}

/// Whether a process is `muxhive run`, or a shell that runs no script file, which may have more to do.
fn is_shell_or_wrapper(process: &Process, profiles: &Profiles) -> bool {
    let is_command_flag =
        |word: &String| word.starts_with('-') && !word.starts_with("--") && word.ends_with('c');
    match profiles.recognise(process.key.pid) {
        Some((SHELL, LaunchMode::Interactive)) => true,
        Some((SHELL, _)) => os::arguments(process.key.pid).iter().any(is_command_flag),
        _ => process.name == "muxhive",
    }
}

/// The file that tells a sleeper how to resume its agent. It may hold secrets, so dropping this deletes it.
pub struct Handover(PathBuf);

impl Handover {
    /// Writes the file. It blocks.
    pub fn write(contents: &SleeperFile) -> Result<Self> {
        static WRITTEN: AtomicU64 = AtomicU64::new(0);
        let number = WRITTEN.fetch_add(1, Ordering::Relaxed);
        let path = paths::run_dir().join(format!("sleeper-{}-{number}", contents.resume.earlier.pid));
        os::atomic::write_private(&path, &serde_json::to_vec(contents)?)?;
        Ok(Self(path))
    }

    /// Replaces what runs in a pane by a sleeper in `folder`, and returns the pane's id and the sleeper's process.
    /// The person's shell follows when the sleeper, or the CLI that it becomes, has ended.
    pub async fn start_sleeper(
        &self,
        mux: &Multiplexer,
        pane: &str,
        folder: String,
    ) -> Result<(String, ProcessKey)> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let file = text(&self.0);
        let shell = os::variable(mux.server.pid, "SHELL").unwrap_or("/bin/sh".into());
        // The hook's binary takes less memory, but an installation may lack it.
        let own = os::binary()?;
        let program = Some(own.with_file_name("muxhive-hook")).filter(|path| path.exists()).unwrap_or(own);
        let login = if mux.kind == MuxKind::Tmux { " -l" } else { "" };
        let script = format!("{RUN_AS_JOB}; exec \"$0\"{login}");
        let command = ["/bin/sh", "-m", "-c", &script, &shell, &text(&program), SLEEPER, &file];
        let command = command.map(str::to_owned).into();
        let window = NewWindow {
            title: String::new(),
            cwd: folder,
            command,
            near: None,
            instead_of: Some(pane.to_owned()),
        };
        let pane = mux.call(move |adapter| adapter.open(&window)).await?;
        let began = Instant::now();
        while began.elapsed() < START_TIMEOUT {
            mux.poll(FIRST_POLL_TIMEOUT).await;
            let root = mux.pane(&pane).ok().and_then(|pane| pane.pid);
            let root = root.filter(|pid| !self.0.exists() && os::arguments(*pid).contains(&file));
            if let Some(sleeper) = root.and_then(|pid| os::children(pid).into_iter().find_map(os::process)) {
                return Ok((pane, sleeper.key));
            }
            sleep(START_INTERVAL).await;
        }
        fail!(Failed, "nothing has taken the agent's place in {pane}; `muxhive restore NAME` starts it again")
    }
}

impl Drop for Handover {
    fn drop(&mut self) {
        _ = std::fs::remove_file(&self.0);
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_job_that_stops_again_and_again_is_resumed_by_sh_and_by_bash() {
        for shell in ["/bin/sh", "bash"] {
            let terminal = nix::pty::openpty(None, None).unwrap();
            let job = "for round in 1 2 3; do kill -TSTP $$; done; echo job";
            let mut command = Command::new(shell);
            command.arg0("sh").args([
                "-m",
                "-c",
                &format!("{RUN_AS_JOB}; echo shell"),
                "sh",
                "sh",
                "-c",
                job,
            ]);
            command.stdin(terminal.slave.try_clone().unwrap()).stderr(terminal.slave);
            let take_terminal = || {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
            };
            #[expect(unsafe_code, reason = "both system calls are safe after a fork")]
            unsafe {
                command.pre_exec(take_terminal);
            }
            // On macOS a process cannot exit until its terminal's output has been read.
            let mut screen = std::fs::File::from(terminal.master);
            std::thread::spawn(move || std::io::copy(&mut screen, &mut std::io::sink()));
            assert_eq!(
                String::from_utf8(command.output().unwrap().stdout).unwrap(),
                "job\nshell\n",
                "{shell}"
            );
        }
    }
}
