//! A pane with a shell in it, and the person's input to it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use muxhive_protocol::Floor;
use nix::sys::signal::Signal;

use super::{HOME, MuxKind, Rig, process, until, until_some};

pub const PROMPT: &str = "dev$";
/// The folder in which each pane's shell saves its environment, under its pid.
const SHELLS_DIR: &str = "/home/dev/.shells";

/// Writes a bash profile that runs `exports`, and makes each pane's first shell save its environment.
pub fn write_shell_profile(exports: &str) {
    fs::create_dir_all(SHELLS_DIR).unwrap();
    let profile = format!(
        "{exports}\nPS1='{PROMPT} '\n\
         if [[ $- = *i* && -t 0 && -z $IN_PANE ]]; then\n\
           env -0 >{SHELLS_DIR}/$$.new && mv {SHELLS_DIR}/$$.new {SHELLS_DIR}/$$\n\
           export IN_PANE=1\n\
         fi\n"
    );
    for file in [".bashrc", ".bash_profile"] {
        fs::write(Path::new(HOME).join(file), &profile).unwrap();
    }
}

/// A pane's shell, as known from the environment that it saved in [`SHELLS_DIR`].
#[derive(Clone)]
pub struct Shell {
    pid: i32,
    pub pane: String,
    pub environment: BTreeMap<String, String>,
}

impl Shell {
    pub fn all() -> Vec<Self> {
        fs::read_dir(SHELLS_DIR).unwrap().flatten().filter_map(|entry| Self::read(&entry.path())).collect()
    }

    pub fn forget_all() {
        fs::remove_dir_all(SHELLS_DIR).and_then(|()| fs::create_dir(SHELLS_DIR)).unwrap();
    }

    pub fn pids() -> Vec<i32> {
        Self::all().iter().map(|shell| shell.pid).collect()
    }

    /// Waits for a shell in `dir` whose pid is not in `known`, and returns it.
    pub fn started_in(dir: &Path, known: &[i32]) -> Self {
        until_some(&format!("a shell in {}", dir.display()), || {
            Self::all()
                .into_iter()
                .find(|shell| *dir == shell.environment["PWD"] && !known.contains(&shell.pid))
        })
    }

    fn read(file: &Path) -> Option<Self> {
        let pid = file.file_name()?.to_str()?.parse().ok()?;
        let text = fs::read_to_string(file).ok()?;
        let pairs = text.split('\0').filter_map(|pair| pair.split_once('='));
        let environment: BTreeMap<_, _> =
            pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let in_zellij = environment.get("ZELLIJ_PANE_ID").map(|id| format!("terminal_{id}"));
        Some(Self { pid, pane: in_zellij.or_else(|| environment.get("TMUX_PANE").cloned())?, environment })
    }
}

/// A pane under test. A method that returns an `Instant` returns when its action or condition happened.
pub struct Pane<'a> {
    pub rig: &'a Rig,
    /// The multiplexer's id for the pane, such as `%3` or `terminal_3`.
    pub id: String,
    pub dir: PathBuf,
    shell_pid: i32,
}

impl<'a> Pane<'a> {
    pub(super) fn new(rig: &'a Rig, shell: Shell) -> Self {
        Self { rig, dir: PathBuf::from(&shell.environment["PWD"]), id: shell.pane, shell_pid: shell.pid }
    }

    /// Takes the person to this pane, so that their keys go to it.
    #[track_caller]
    pub fn visit(&self) {
        until(&format!("the person to be in {}", self.id), || {
            let is_there = self.rig.mux.focused().as_ref() == Some(&self.id);
            if !is_there {
                self.rig.mux.focus(&self.id);
            }
            is_there
        });
        self.rig.person.set_current_pane(&self.id);
    }

    /// Returns the pane's width, as its programs are told it.
    pub fn columns(&self) -> u16 {
        let terminal = format!("/proc/{}/fd/0", self.shell_pid);
        let size = super::stdout(Command::new("stty").args(["size", "-F", &terminal]));
        size.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    pub fn screen(&self) -> String {
        // zellij's CLI is slow and counts as input, so the person's screen is read where that is enough.
        if self.rig.mux.kind == MuxKind::Zellij && self.rig.person.was_taken_to(&self.id) {
            self.rig.person.screen()
        } else {
            until_some("the pane's contents", || {
                Some(self.rig.mux.read(&self.id)).filter(|text| !text.is_empty())
            })
        }
    }

    #[track_caller]
    pub fn shows(&self, text: &str) -> Instant {
        until(&format!("{} to show {text:?}", self.id), || self.screen().contains(text))
    }

    #[track_caller]
    pub fn no_longer_shows(&self, text: &str) -> Instant {
        until(&format!("{text:?} to leave {}", self.id), || !self.screen().contains(text))
    }

    pub fn press(&self, keys: &[&str]) -> Instant {
        self.ensure_focused();
        self.rig.person.press(keys)
    }

    pub fn types(&self, text: &str) {
        self.ensure_focused();
        self.rig.person.types(text);
    }

    pub fn pastes(&self, text: &str) {
        self.ensure_focused();
        self.rig.person.pastes(text);
    }

    /// Types a command at the shell.
    pub fn run(&self, command: &str) -> Instant {
        self.types(command);
        self.press(&["Enter"])
    }

    /// Waits until the shell has the keyboard again.
    #[track_caller]
    pub fn returns_to_shell(&self) -> Instant {
        until("the shell to have the keyboard", || {
            process::foreground_group(self.shell_pid) == self.shell_pid
        })
    }

    /// Kills what the shell is running with SIGKILL.
    pub fn kill_foreground(&self) -> Instant {
        self.signal_foreground(Signal::SIGKILL)
    }

    pub fn signal_foreground(&self, signal: Signal) -> Instant {
        let group = process::foreground_group(self.shell_pid);
        assert_ne!(group, self.shell_pid, "nothing runs in {}", self.id);
        process::signal(-group, signal);
        Instant::now()
    }

    /// Puts the pane on the floor in this state with `muxhive report`, as a script would.
    pub fn reports(&self, state: &str) {
        self.rig.muxhive.ok(&["report", state, "--target", &self.id]);
    }

    /// Puts the pane on the floor under this name, with a program in it for which messages are queued and wait.
    pub fn runs_unknown_cli(&self, name: &str) {
        self.run("python3 -q");
        until("the program to be found", || {
            let floor = self.rig.muxhive.json::<Floor>(&["status", &self.id]);
            floor.agents.iter().any(|agent| agent.harness == "generic")
        });
        self.rig.muxhive.ok(&["name", &self.id, name]);
        self.reports("idle");
    }

    fn ensure_focused(&self) {
        if !self.rig.person.was_taken_to(&self.id) {
            self.visit();
        }
    }
}
