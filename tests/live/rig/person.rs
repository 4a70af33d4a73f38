//! The person's terminal: a tmux server of its own, in whose one pane the real client runs.

use std::process::Command;
use std::sync::Mutex;

use super::{Moment, PROJECT, process, stdout, until};

pub struct Person {
    /// Where the rig last took them. muxhive's own jumps do not show here: ask the multiplexer about those.
    pane: Mutex<Option<String>>,
}

impl Person {
    pub(super) fn sit_down() -> Self {
        let options = "set -g status off ; set -g remain-on-exit on ; set -g default-terminal xterm-256color";
        stdout(terminal().args(options.split(' ')).args("; new -d -x 120 -y 40 cat".split(' ')));
        Self { pane: Mutex::default() }
    }

    pub(super) fn run(&self, client: &str) {
        let outside_tmux =
            format!("exec env -u TMUX -u TMUX_PANE -u TERM_PROGRAM -u TERM_PROGRAM_VERSION {client}");
        stdout(terminal().args(["respawn-pane", "-k", "-c", PROJECT, &outside_tmux]));
    }

    pub(super) fn close_terminal(&self) {
        self.run("cat");
        *self.pane.lock().unwrap() = None;
    }

    pub(super) fn is_in(&self, pane: &str) {
        *self.pane.lock().unwrap() = Some(pane.to_owned());
    }

    pub(super) fn was_taken_to(&self, pane: &str) -> bool {
        self.pane.lock().unwrap().as_deref() == Some(pane)
    }

    pub fn resizes_to(&self, columns: u16) {
        stdout(terminal().args(["resize-window", "-x", &columns.to_string()]));
    }

    /// Everything on their screen, with bars, frames and popups.
    pub fn screen(&self) -> String {
        stdout(terminal().args(["capture-pane", "-p"]))
    }

    #[track_caller]
    pub fn sees(&self, text: &str) -> Moment {
        until(&format!("the person to see {text:?}"), || self.screen().contains(text))
    }

    /// Presses keys, named as tmux names them, at a person's pace. Returns the moment of the last.
    pub fn press(&self, keys: &[&str]) -> Moment {
        let mut last = Moment::now();
        for key in keys {
            // Codex and Gemini take an Enter that closely follows other input as part of a paste.
            std::thread::sleep(std::time::Duration::from_millis(250));
            last = Moment::now();
            stdout(terminal().args(["send-keys", key]));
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
        let mut command = terminal();
        command.args(["load-buffer", "-", ";", "paste-buffer", "-d"]).args(flags);
        let output = process::finish(&mut command, text.as_bytes());
        assert!(output.code == Some(0), "the person's terminal took no input: {output}");
    }
}

fn terminal() -> Command {
    let mut command = Command::new("tmux");
    command.args(["-L", "person", "-f", "/dev/null", "start-server", ";"]);
    command
}
