//! The main job in a real tmux, with no sandbox, so that it runs on macOS too.
//!
//! The agent is the manual's imaginary `acme`. It and the tmux server have a scratch HOME, and no variable but PATH.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::home::finish;
use crate::support::{Machine, until};

const MANUAL: &str = include_str!("../../docs/harness-files.md");
const ACME: &str = include_str!("../lab/acme/acme.py");

/// A tmux server of the test's own, which is ended when this is dropped.
struct Tmux {
    machine: Machine,
    /// The folder of the server's socket, whose path must be short.
    sockets: tempfile::TempDir,
}

impl Tmux {
    /// Starts the server, with one shell in a folder named `api`.
    fn start() -> Self {
        let tmux = Self { machine: Machine::new(), sockets: tempfile::tempdir_in("/tmp").unwrap() };
        let home = &tmux.machine.home;
        let (_, example) = MANUAL.split_once("## An example").unwrap().1.split_once("```toml\n").unwrap();
        home.write(".config/muxhive/harnesses/acme.toml", example.split_once("```").unwrap().0);
        home.write("two words/acme", ACME);
        fs::create_dir(home.path("api")).unwrap();
        tmux.run(&["new-session", "-d", "-x", "120", "-y", "40", "cd api && exec /bin/sh"]);
        tmux
    }

    fn command(&self) -> Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_muxhive")).parent().unwrap();
        let path = OsString::from_iter([binaries.into(), ":".into(), std::env::var_os("PATH").unwrap()]);
        let mut command = self.machine.home.command("tmux");
        command.env("PATH", path).env("SHELL", "/bin/sh");
        command.args(["-u", "-f", "/dev/null", "-S"]).arg(self.sockets.path().join("tmux"));
        command
    }

    #[track_caller]
    fn run(&self, arguments: &[&str]) -> String {
        let output = finish(self.command().args(arguments), b"");
        assert!(output.status.success(), "{arguments:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn enter(&self, line: &str) {
        self.run(&["send-keys", "-l", line]);
        self.run(&["send-keys", "Enter"]);
    }

    fn screen(&self) -> String {
        self.run(&["capture-pane", "-p", "-J"])
    }

    #[track_caller]
    fn shows(&self, text: &str) {
        until(text, || self.screen().contains(text));
    }

    #[track_caller]
    fn muxhive(&self, arguments: &[&str]) -> Value {
        self.machine.json(arguments)
    }

    fn agent(&self) -> Value {
        self.muxhive(&["status"])["agents"].get(0).cloned().unwrap_or_default()
    }

    #[track_caller]
    fn await_state(&self, states: &[&str]) {
        until(&format!("{states:?}"), || states.iter().any(|state| self.agent()["state"] == *state));
    }

    fn has_file(&self, name: &str) -> bool {
        self.machine.home.path("api").join(name).exists()
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let screen = finish(self.command().args(["capture-pane", "-p"]), b"").stdout;
            let log = fs::read_to_string(self.machine.home.path(".local/state/muxhive/sidecar.log"));
            let status = self.machine.run(&["status", "--json"]).1;
            eprintln!("{}\n{status}\n{}", String::from_utf8_lossy(&screen), log.unwrap_or_default());
        }
        finish(self.command().arg("kill-server"), b"");
    }
}

fn main_job(launcher: &str) {
    let tmux = Tmux::start();
    let rest = ["idle", "done"];
    tmux.enter(&format!("muxhive up && {launcher} python3 ../'two words'/acme"));
    tmux.shows("acme is ready");
    tmux.await_state(&rest);
    let agent = tmux.agent();
    let folder = tmux.machine.home.path("api").canonicalize().unwrap();
    assert_eq!([&agent["name"], &agent["harness"], &agent["cwd"]], ["api", "acme", folder.to_str().unwrap()]);

    tmux.enter("run until [ -e go ]; do sleep 0.1; done");
    tmux.await_state(&["working"]);
    tmux.machine.home.write("api/go", "");
    tmux.await_state(&["done"]);
    until("the bar", || tmux.run(&["show", "-gqv", "@muxhive"]).contains('1'));

    tmux.muxhive(&["gate", "api", "Bash(touch gated*)"]);
    tmux.enter("run touch gated");
    tmux.shows("did run touch gated");
    assert!(!tmux.has_file("gated"));

    tmux.enter("run muxhive ungate api 'Bash(touch gated*)'");
    tmux.shows("only the operator can");
    tmux.shows("did run muxhive ungate");

    tmux.muxhive(&["pause", "api"]);
    tmux.enter("run touch paused");
    until("the pause", || tmux.agent()["control"] == "paused");
    tmux.machine.kill_sidecar();
    until("the next sidecar to hold the tool", || tmux.agent()["control"] == "paused");
    assert!(!tmux.has_file("paused"));
    tmux.muxhive(&["resume", "api"]);
    tmux.shows("did run touch paused");
    assert!(tmux.has_file("paused"));

    // `acme` has no screen rules, so its message waits until it is forced.
    tmux.await_state(&rest);
    let message = tmux.muxhive(&["send", "api", "hello"]);
    tmux.muxhive(&["queue", "force", &message["id"].to_string(), "--yes"]);
    tmux.shows("did hello");
    until("the receipt", || tmux.agent()["queued"] == 0);
    assert_eq!(tmux.screen().matches("did hello").count(), 1);

    tmux.run(&["send-keys", "C-z"]);
    until("the suspension", || tmux.agent()["evidence"]["source"] == "process");
    assert_ne!(tmux.agent()["state"], "gone");
    tmux.enter("fg");
    until("the return", || tmux.agent()["evidence"]["source"] != "process");
    tmux.run(&["send-keys", "C-d"]);
    tmux.await_state(&["gone"]);
}

#[test]
#[ignore = "needs tmux and python3"]
fn an_agent_is_watched_restrained_and_sent_a_message() {
    main_job("");
}

#[test]
#[ignore = "needs tmux and python3"]
fn a_wrapped_agent_is_watched_restrained_and_sent_a_message() {
    main_job("muxhive run --");
}
