//! The sandboxed set-up of one journey: the scripted model, a multiplexer, a person attached to it, and
//! muxhive.

mod agent;
mod browser;
mod feed;
mod files;
mod harness;
mod host;
mod journey;
pub mod latency;
mod model;
mod mux;
mod operator;
mod pane;
mod person;
mod process;
mod relay;
mod seal;
mod tools;
mod wait;

use std::fs;
use std::path::Path;
use std::process::Command;

pub use agent::{Agent, REST};
pub use browser::Browser;
pub use files::{edit_json, git, git_output, write_file};
pub use harness::{CLAUDE, CODEX, GEMINI, Harness, OPENCODE, PI, main_harnesses};
pub use host::{Host, KEY_FILE, append, make_key};
pub use journey::{Journey, Tier, each_harness, each_mux, matrix, run, step};
pub use model::{Latch, run_count};
pub use muxhive_protocol::MuxKind;
pub use operator::Operator;
pub use pane::Pane;
pub use person::Person;
pub use process::{pid_by_last_args, signal};
pub use relay::{Cut, Direction, Fate};
pub use wait::{poll_slowly, stays, until, until_some, within};

pub const HOME: &str = "/home/dev";
/// The project's folder. Every harness trusts it, and the folders in it.
pub const PROJECT: &str = "/home/dev/project";

/// Where the replay page is copied to, for each journey with `replay` in its name.
pub const REPLAY_PAGE: &str = "/home/dev/replay.html";

/// Where another build of muxhive is copied to: an old commit's for `muxhive-COMMIT::`, or a release for `installer::`.
pub const OTHER_BUILD: &str = "/home/dev/other-build";

/// The text with which zellij asks whether to allow a plugin.
pub const PLUGIN_QUESTION: &str = "Allow? (y/n)";

/// A text that zellij's status bar shows only in the mode that has muxhive's keys.
const SESSION_MODE_HINT: &str = "Detach";

/// How often the plugin binds its keys again.
const REBIND_INTERVAL: std::time::Duration = std::time::Duration::from_secs(5);

/// Everything that a journey drives. If the journey fails, dropping the rig prints the screens and logs.
pub struct Rig {
    pub model: model::Model,
    pub mux: mux::Mux,
    pub person: person::Person,
    pub muxhive: operator::Operator,
    /// The session's first pane, which holds a plain shell.
    shell: pane::Shell,
}

impl Rig {
    /// Starts an attached session with one shell. Nothing of muxhive has run yet.
    pub fn new(kind: MuxKind) -> Self {
        Self::configured(kind, "")
    }

    /// Starts an attached session with one shell, with `config` added to the multiplexer's config.
    pub fn configured(kind: MuxKind, config: &str) -> Self {
        assert!(seal::is_inside(), "the rig overwrites files in HOME, so it only runs sealed");
        let model = model::Model::start();
        pane::write_shell_profile(&model.write_profiles());
        let mux = mux::Mux::configure(kind, config);
        let person = person::Person::open_terminal("person");
        person.run(mux.attach_command());
        let shell = pane::Shell::started_in(Path::new(PROJECT), &[]);
        let rig = Self { model, mux, person, muxhive: operator::Operator::new(&shell.environment), shell };
        rig.person.sees(pane::PROMPT);
        rig
    }

    /// Starts a session in which the harness's hooks are installed and muxhive is up.
    pub fn with_hooks(harness: &Harness, kind: MuxKind) -> Self {
        let rig = Self::new(kind);
        rig.muxhive.ok(&["setup", harness.id, "--yes"]);
        rig.up();
        rig
    }

    /// Runs `muxhive up` and, in zellij, allows its plugin.
    pub fn up(&self) {
        // Until the plugin is allowed, `up` mentions Alt f, the key that focuses zellij's permission prompt.
        if self.muxhive.ok(&["up"]).contains("Alt f") {
            self.person.sees(PLUGIN_QUESTION);
            self.person.press(&["M-f", "y"]);
            until("the plugin to be allowed", || !self.muxhive.ok(&["up"]).contains("Alt f"));
            until("the plugin to hide", || {
                self.mux.focused().is_some_and(|pane| pane.starts_with("terminal"))
            });
        }
    }

    /// Returns the first pane. muxhive's commands run with its environment.
    pub fn shell(&self) -> Pane<'_> {
        Pane::new(self, self.shell.clone())
    }

    /// Waits for the shell of a pane that the rig did not open, and returns that pane.
    pub fn pane(&self, id: &str) -> Pane<'_> {
        let find = || pane::Shell::all().into_iter().find(|shell| shell.pane == id);
        Pane::new(self, until_some(&format!("a shell in {id}"), find))
    }

    /// Kills the sidecar with SIGKILL, and waits until its process is gone.
    #[track_caller]
    pub fn kill_sidecar(&self) {
        let sidecar = self.muxhive.sidecar_pid();
        signal(sidecar, nix::sys::signal::Signal::SIGKILL);
        until("the sidecar to end", || muxhive_os::process(sidecar as u32).is_none());
    }

    /// Kills everything but the model and the person's terminal at once, and attaches the person to a new
    /// server.
    pub fn reboot(&mut self) {
        process::kill_all_but(&["bwrap", "timeout", "live", "/opt/lab/model/serve.py", "person"]);
        pane::Shell::forget_all();
        self.person.close_terminal();
        self.person.run(self.mux.attach_command());
        self.shell = pane::Shell::started_in(Path::new(PROJECT), &[]);
        self.muxhive = operator::Operator::new(&self.shell.environment);
        until("the client to attach", || self.mux.focused().is_some());
    }

    /// Opens a shell in a new window or tab, and takes the person there.
    pub fn open(&self, dir: &Path) -> Pane<'_> {
        fs::create_dir_all(dir).unwrap();
        let known = pane::Shell::pids();
        self.mux.open_tab(dir);
        let pane = Pane::new(self, pane::Shell::started_in(dir, &known));
        pane.visit();
        pane.shows(pane::PROMPT);
        pane
    }

    /// Types the harness's command in a new folder that it has not been told to trust.
    pub fn launch_untrusted(&self, harness: &'static Harness, name: &str) -> Agent<'_> {
        let dir = Path::new(HOME).join(name);
        // Codex asks only about a repository.
        stdout(Command::new("git").args(["init", "--quiet"]).arg(&dir));
        let agent = Agent::new(harness, self.open(&dir));
        agent.run(harness.id);
        agent
    }

    /// Types the harness's command in a new, trusted folder called `name`, and does not wait for it.
    pub fn launch(&self, harness: &'static Harness, name: &str) -> Agent<'_> {
        self.launch_by(harness.id, harness, name)
    }

    /// Types `command`, which starts the harness, in a new, trusted folder called `name`.
    pub fn launch_by(&self, command: &str, harness: &'static Harness, name: &str) -> Agent<'_> {
        let dir = Path::new(PROJECT).join(name);
        harness.trust_folder(&dir);
        let agent = Agent::new(harness, self.open(&dir));
        agent.run(command);
        agent
    }

    /// Launches the harness, and waits for its input box and for its light.
    pub fn start(&self, harness: &'static Harness, name: &str) -> Agent<'_> {
        let agent = self.launch(harness, name);
        agent.time_state(REST, "start", agent.ready());
        // Codex puts its session in its title a moment after it shows its box.
        agent.status_when("its hooks to be tied", |status| {
            !status.degraded.contains(&muxhive_protocol::Degraded::Untied)
        });
        agent
    }

    /// Opens another terminal that runs `client`, or with `None` attaches it to the same session.
    pub fn second_person(&self, client: Option<&str>) -> Person {
        let second = Person::open_terminal("second");
        second.run(client.unwrap_or(self.mux.reattach_command()));
        // Each text is part of the multiplexer's own bar, and so shows that the client has attached.
        second.sees(if self.mux.kind == MuxKind::Tmux { "[work]" } else { "Zellij (" });
        second
    }

    /// Presses one of muxhive's keys, after tmux's prefix or the key for zellij's session mode.
    pub fn shortcut(&self, person: &Person, key: &str) {
        person.press(&[if self.mux.kind == MuxKind::Tmux { "C-b" } else { "C-o" }, key]);
    }

    /// Presses one of muxhive's keys at a client that may not have it yet, as after an attach.
    ///
    /// zellij does not report when the plugin's keys are bound. An unbound key leaves it in session mode, and
    /// each of muxhive's keys ends that mode. So the key is pressed until the mode's hints disappear.
    #[track_caller]
    pub fn shortcut_once_bound(&self, person: &Person, key: &str) {
        if self.mux.kind == MuxKind::Tmux {
            return self.shortcut(person, key);
        }
        person.press(&["C-o"]);
        person.sees(SESSION_MODE_HINT);
        let mut pressed = person.press(&[key]);
        until(&format!("zellij to take the key {key}"), || {
            let is_taken = !person.screen().contains(SESSION_MODE_HINT);
            if !is_taken && pressed.elapsed() > REBIND_INTERVAL {
                pressed = person.press(&[key]);
            }
            is_taken
        });
    }

    pub fn detach(&self) {
        self.person.close_terminal();
        until("the client to leave", || self.mux.focused().is_none());
    }

    pub fn attach(&self) {
        self.person.run(self.mux.reattach_command());
        until("the client to attach", || self.mux.focused().is_some());
    }

    /// Prints the screens, the requests to the model, and what muxhive says of each agent.
    pub fn print_evidence(&self) {
        eprintln!("--- what the person sees\n{}", self.person.screen().trim_end());
        for shell in pane::Shell::all() {
            eprintln!("--- pane {}\n{}", shell.pane, self.mux.read(&shell.pane).trim_end());
        }
        self.model.print_requests();
        self.muxhive.print_evidence();
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            // The evidence is printed on another thread, since a second panic on this one would abort.
            std::thread::scope(|scope| drop(scope.spawn(|| self.print_evidence()).join()));
        }
    }
}

/// Runs a command that must succeed, and returns its standard output.
fn stdout(command: &mut Command) -> String {
    let output = process::run_to_end(command, b"");
    assert!(output.code == Some(0), "{command:?} failed: {output}");
    output.stdout
}
