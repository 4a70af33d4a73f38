//! `muxhive`, run as the operator: outside any agent, with the environment of a shell pane.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use muxhive_protocol::{Agent, Floor, Message, MessageId, State};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::feed::Feed;
use super::process::{self, Output};

pub struct Operator {
    environment: BTreeMap<String, String>,
    /// The pid of the sshd of the host that the commands run on, if that is a far one.
    sshd_pid: Option<i32>,
}

impl Operator {
    pub(super) fn new(environment: &BTreeMap<String, String>) -> Self {
        Self { environment: environment.clone(), sshd_pid: None }
    }

    pub(super) fn on_host(environment: &BTreeMap<String, String>, sshd_pid: i32) -> Self {
        Self { sshd_pid: Some(sshd_pid), ..Self::new(environment) }
    }

    /// Returns an operator whose shell also has this variable.
    pub fn with_variable(&self, name: &str, value: &str) -> Self {
        let mut environment = self.environment.clone();
        environment.insert(name.to_owned(), value.to_owned());
        Self { environment, sshd_pid: self.sshd_pid }
    }

    fn command(&self) -> Command {
        let mut command =
            self.sshd_pid.map_or_else(|| Command::new("muxhive"), |pid| super::host::enter(pid, "muxhive"));
        command.env_clear().envs(&self.environment);
        command
    }

    pub fn watch(&self) -> Feed {
        Feed::open(self.command())
    }

    /// Runs a command, and returns its output whether or not it succeeds.
    pub fn run(&self, args: &[&str], input: &[u8]) -> Output {
        process::run_to_end(self.command().args(args), input)
    }

    /// Runs a command that must succeed, and returns what it printed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        succeeded(args, self.run(args, b""))
    }

    /// Runs a command that must succeed with `--json`, and parses what it printed.
    #[track_caller]
    pub fn json<T: DeserializeOwned>(&self, args: &[&str]) -> T {
        parse(&self.ok(&[&["--json"], args].concat()))
    }

    #[track_caller]
    pub fn agents(&self) -> Vec<Agent> {
        self.json::<Floor>(&["status"]).agents
    }

    #[track_caller]
    pub fn send(&self, target: &str, text: &str) -> Message {
        let args = ["send", target, "-", "--json"];
        parse(&succeeded(&args, self.run(&args, text.as_bytes())))
    }

    #[track_caller]
    pub fn messages(&self) -> Vec<Message> {
        serde_json::from_value(self.json::<Value>(&["queue", "list"])["messages"].take()).unwrap()
    }

    #[track_caller]
    pub fn message(&self, id: MessageId) -> Message {
        self.messages()
            .into_iter()
            .find(|message| message.id == id)
            .expect("`queue list` has lost the message")
    }

    /// Returns the sidecar's pid. Like any command, this starts a sidecar if none runs.
    #[track_caller]
    pub fn sidecar_pid(&self) -> i32 {
        serde_json::from_value(self.json::<Value>(&["ping"])["pid"].take()).unwrap()
    }

    /// Prints the end of the sidecar's log, the floor, the queue and each agent's `explain`, for a failed journey.
    pub(super) fn print_evidence(&self) {
        let log = fs::read_to_string("/home/dev/.local/state/muxhive/sidecar.log").unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        eprintln!("--- the end of sidecar.log\n{}", lines[lines.len().saturating_sub(30)..].join("\n"));
        let print = |args: &[&str]| eprintln!("--- muxhive {}: {}", args.join(" "), self.run(args, b""));
        print(&["status"]);
        print(&["queue", "list"]);
        print(&["log", "-n", "8"]);
        for agent in self.agents().into_iter().filter(|agent| agent.state != State::Gone) {
            print(&["explain", &agent.name]);
        }
    }
}

#[track_caller]
fn succeeded(args: &[&str], output: Output) -> String {
    assert!(output.code == Some(0), "muxhive {} failed: {output}", args.join(" "));
    output.stdout
}

#[track_caller]
pub(super) fn parse<T: DeserializeOwned>(printed: &str) -> T {
    serde_json::from_str(printed).unwrap_or_else(|error| panic!("unexpected JSON ({error}): {printed}"))
}
