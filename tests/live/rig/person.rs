//! The person's terminal: a tmux server of its own, in whose one pane the real client runs.

use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::time::Instant;

use super::{PROJECT, process, stdout, until, until_some};

pub struct Person {
    /// The socket name of the tmux server that is the person's terminal.
    terminal: &'static str,
    /// The flag with which the person's terminal pastes control bytes as they are, if it needs one.
    pub raw_paste: Option<&'static str>,
    /// The pane that the rig last took the person to. It misses muxhive's own jumps: ask the multiplexer
    /// about those.
    pane: Mutex<Option<String>>,
}

impl Person {
    pub(super) fn open_terminal(terminal: &'static str) -> Self {
        let mut person = Self { terminal, raw_paste: None, pane: Mutex::default() };
        let options = "set -g status off ; set -g remain-on-exit on ; set -g default-terminal xterm-256color";
        stdout(person.terminal().args(options.split(' ')).args("; new -d -x 120 -y 40 cat".split(' ')));
        // With no client attached, tmux 3.2a ignores the size that a session is started with.
        stdout(person.terminal().args("resize-window -x 120 -y 40".split(' ')));
        let usage = stdout(person.terminal().args(["list-commands", "paste-buffer"]));
        // Only a tmux whose `paste-buffer` lists the flag `-S` needs it.
        person.raw_paste = usage.contains('S').then_some("-S");
        person
    }

    /// Replaces what runs in the terminal with the command `client`.
    pub fn run(&self, client: &str) {
        let outside_tmux =
            format!("exec env -u TMUX -u TMUX_PANE -u TERM_PROGRAM -u TERM_PROGRAM_VERSION {client}");
        stdout(self.terminal().args(["respawn-pane", "-k", "-c", PROJECT, &outside_tmux]));
    }

    /// Ends the client, as closing the terminal would. The terminal stays, for the next [`Self::run`].
    pub fn close_terminal(&self) {
        self.run("cat");
        *self.pane.lock().unwrap() = None;
    }

    pub(super) fn set_current_pane(&self, pane: &str) {
        *self.pane.lock().unwrap() = Some(pane.to_owned());
    }

    pub(super) fn was_taken_to(&self, pane: &str) -> bool {
        self.pane.lock().unwrap().as_deref() == Some(pane)
    }

    pub fn resizes_to(&self, columns: u16) {
        stdout(self.terminal().args(["resize-window", "-x", &columns.to_string()]));
    }

    /// Returns everything on the person's screen, with bars, frames and popups.
    pub fn screen(&self) -> String {
        stdout(self.terminal().args(["capture-pane", "-p"]))
    }

    #[track_caller]
    pub fn sees(&self, text: &str) -> Instant {
        until(&format!("the person to see {text:?}"), || self.screen().contains(text))
    }

    #[track_caller]
    pub fn no_longer_sees(&self, text: &str) -> Instant {
        until(&format!("{text:?} to leave the person's screen"), || !self.screen().contains(text))
    }

    /// Clicks on the last place where the person sees this text.
    #[track_caller]
    pub fn clicks(&self, text: &str) {
        let (column, row) = until_some(&format!("{text:?} to click on"), || {
            let screen = self.screen();
            let places = screen
                .lines()
                .zip(1..)
                .filter_map(|(line, row)| Some((line[..line.rfind(text)?].chars().count() + 1, row)));
            places.last()
        });
        // In a terminal's mouse report, `M` ends a press and `m` a release.
        for end in ['M', 'm'] {
            // The delay is the pace of a person's click. A press draws nothing that the release could wait
            // on.
            std::thread::sleep(std::time::Duration::from_millis(250));
            self.types(&format!("\x1b[<0;{column};{row}{end}"));
        }
    }

    /// Copies everything that the person's terminal is sent from now on into a file.
    pub fn records_to(&self, file: &Path) {
        std::fs::write(file, "").unwrap();
        stdout(self.terminal().args(["pipe-pane", &format!("cat >>{}", file.display())]));
    }

    /// Presses keys, named as tmux names them, at a person's pace. Returns the moment of the last.
    pub fn press(&self, keys: &[&str]) -> Instant {
        let mut last = Instant::now();
        for key in keys {
            // Codex and Gemini take an Enter that closely follows other input as part of a paste, and show no
            // sign of when that time is over.
            std::thread::sleep(std::time::Duration::from_millis(250));
            last = Instant::now();
            stdout(self.terminal().args(["send-keys", key]));
        }
        last
    }

    pub fn types(&self, text: &str) {
        self.input(text, &[]);
    }

    pub fn pastes(&self, text: &str) {
        self.input(text, &["-p"]);
    }

    fn input(&self, text: &str, flags: &[&str]) {
        let mut command = self.terminal();
        command.args(["load-buffer", "-", ";", "paste-buffer", "-d"]).args(flags).args(self.raw_paste);
        let output = process::run_to_end(&mut command, text.as_bytes());
        assert!(output.code == Some(0), "the person's terminal took no input: {output}");
    }

    fn terminal(&self) -> Command {
        let mut command = Command::new("tmux");
        command.args(["-L", self.terminal, "-f", "/dev/null", "start-server", ";"]);
        command
    }
}
