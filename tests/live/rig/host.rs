//! Another machine: a real sshd on loopback, with a HOME, a /tmp and a host name of its own.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU16, Ordering};

use super::operator::Operator;
use super::relay::Relay;
use super::tools::on_path;
use super::{HOME, PROJECT, model, stdout, until_some};

/// The person's private key, which every host accepts.
pub const KEY_FILE: &str = "/home/dev/.ssh/id_ed25519";

/// What a login prints before its command runs: colours, bytes that are no text, JSON, and half a line.
const LOGIN_NOISE: &str =
    r#"printf '\033[32mWelcome\033[0m \377\n{"hello":1}\nno newline'; echo 'You have mail.' >&2"#;

/// A far machine that `ssh NAME` reaches, through a relay. If the journey fails, dropping it prints its logs.
///
/// Inside it, its HOME is `/home/dev` too, so a far path that is used on the near side names the wrong file.
pub struct Host {
    pub name: String,
    /// The host's HOME, as the journey sees it.
    pub home: PathBuf,
    /// The port of the sshd itself, behind the relay.
    pub port: u16,
    pub relay: Relay,
    /// `muxhive` as the person would run it on the host itself, without ssh.
    pub muxhive: Operator,
    sshd_pid: i32,
    environment: BTreeMap<String, String>,
}

impl Host {
    /// Starts a host that has muxhive, a banner and a noisy rc file, and adds it to the person's ssh config
    /// and known hosts. Nothing of muxhive has run there yet.
    pub fn start(name: &str) -> Self {
        static NEXT_PORT: AtomicU16 = AtomicU16::new(2200);
        let (home, port) =
            (Path::new(HOME).join("hosts").join(name), NEXT_PORT.fetch_add(1, Ordering::Relaxed));
        fill_home(&home, port);
        // sshd starts itself again for each connection, so it must be given its whole path.
        #[expect(clippy::zombie_processes, reason = "it ends with the seal")]
        Command::new("bwrap")
            .args(["--dev-bind", "/", "/", "--unshare-uts", "--hostname", name, "--bind"])
            .args([&home, Path::new(HOME), Path::new("--bind"), &home.join("tmp"), Path::new("/tmp")])
            .arg(on_path("sshd").unwrap())
            .args(["-D", "-f", "/home/dev/sshd_config", "-E", "/home/dev/sshd.log"])
            .spawn()
            .unwrap();
        let read_pid = || fs::read_to_string(home.join("sshd.pid")).ok()?.trim().parse().ok();
        let (sshd_pid, relay) = (until_some("sshd to listen", read_pid), Relay::to(port));
        append(
            ".ssh/config",
            &format!("Host {name}\nHostName 127.0.0.1\nPort {}\nHostKeyAlias {name}\n", relay.port),
        );
        append(".ssh/known_hosts", &format!("{name} {}", read(&home.join(".ssh/host_key.pub"))));
        let names = ["HOME", "USER", "SHELL", "LANG", "TERM", "PATH"];
        let environment = names.map(|name| (name.to_owned(), std::env::var(name).unwrap())).into();
        let muxhive = Operator::on_host(&environment, sshd_pid);
        Self { name: name.to_owned(), home, port, relay, muxhive, sshd_pid, environment }
    }

    /// Starts tmux on the host, with no client, Claude Code's hooks installed, and muxhive up.
    pub fn with_tmux(mut self) -> Self {
        stdout(self.command("/opt/lab/profiles/claude.sh").arg(model::PORT.to_string()));
        self.tmux(&["new-session", "-d", "-s", "far", "-x", "120", "-y", "40"]);
        let server = self.tmux(&["display", "-p", "#{socket_path},#{pid},0"]);
        self.set_variable("TMUX", server.trim());
        self.set_variable("TMUX_PANE", "%0");
        self.muxhive.ok(&["setup", "claude", "--mcp", "--yes"]);
        self.muxhive.ok(&["up"]);
        self
    }

    fn set_variable(&mut self, name: &str, value: &str) {
        self.environment.insert(name.to_owned(), value.to_owned());
        self.muxhive = Operator::on_host(&self.environment, self.sshd_pid);
    }

    /// Returns a command that runs in the host's project folder, without ssh.
    pub fn command(&self, program: &str) -> Command {
        let mut command = enter(self.sshd_pid, program);
        command.env_clear().envs(&self.environment);
        command
    }

    /// Returns the words that run a command on the host as `docker exec` would run it in a container.
    pub fn exec_words(&self) -> Vec<String> {
        let command = enter(self.sshd_pid, "env");
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        words.map(|word| word.to_str().unwrap().to_owned()).collect()
    }

    /// Runs `tmux ARGS` on the host, and returns what it printed.
    #[track_caller]
    pub fn tmux(&self, args: &[&str]) -> String {
        stdout(self.command("tmux").args(args))
    }

    /// Runs a shell line in a new window, in the project's folder `name`, and returns the pane's id.
    pub fn launch(&self, name: &str, line: &str) -> String {
        fs::create_dir_all(self.home.join("project").join(name)).unwrap();
        let (dir, line) = (format!("{PROJECT}/{name}"), format!("{line}; :"));
        self.tmux(&["new-window", "-d", "-P", "-F", "#{pane_id}", "-c", &dir, "sh", "-c", &line])
            .trim()
            .to_owned()
    }

    pub fn screen(&self, pane: &str) -> String {
        self.tmux(&["capture-pane", "-p", "-t", pane])
    }

    /// Returns how often an agent on the host has run `mark NAME`.
    pub fn run_count(&self, name: &str) -> usize {
        read(&self.home.join("marks").join(name)).lines().count()
    }

    /// Returns how many logins the sshd has accepted.
    pub fn logins(&self) -> usize {
        read(&self.home.join("sshd.log")).matches("Accepted publickey").count()
    }

    /// Returns how many processes on the host have just these words as their command line.
    pub fn count_processes(&self, words: &[&str]) -> usize {
        let namespace = |process: &Path| fs::read_link(process.join("ns/uts")).ok();
        let (own, line) = (namespace(format!("/proc/{}", self.sshd_pid).as_ref()), words.join("\0") + "\0");
        let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        processes
            .filter(|process| namespace(process) == own && read(&process.join("cmdline")) == line)
            .count()
    }

    fn print_evidence(&self) {
        for file in ["sshd.log", ".local/state/muxhive/sidecar.log"] {
            let log = read(&self.home.join(file));
            let lines: Vec<_> = log.lines().collect();
            let end = lines[lines.len().saturating_sub(15)..].join("\n");
            eprintln!("--- the end of {file} on {}\n{end}", self.name);
        }
        if self.environment.contains_key("TMUX") {
            for pane in self.tmux(&["list-panes", "-a", "-F", "#{pane_id}"]).lines().take(4) {
                eprintln!("--- pane {pane} on {}\n{}", self.name, self.screen(pane).trim_end());
            }
            eprintln!("--- muxhive status on {}: {}", self.name, self.muxhive.run(&["status"], b""));
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if std::thread::panicking() {
            // The evidence is printed on another thread, since a second panic on this one would abort.
            std::thread::scope(|scope| drop(scope.spawn(|| self.print_evidence()).join()));
        }
    }
}

/// Returns a command that runs `program` in the namespaces of a host's sshd.
pub(super) fn enter(sshd_pid: i32, program: &str) -> Command {
    let mut command = Command::new("nsenter");
    command.args(["--target", &sshd_pid.to_string(), "--user", "--mount", "--uts", "--preserve-credentials"]);
    command.args(["env", "-C", PROJECT, program]);
    command
}

/// Makes a key pair with no passphrase, and returns its public half.
pub fn make_key(file: &Path) -> String {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    stdout(Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(file));
    read(&file.with_extension("pub"))
}

/// Adds text to a file, whose path is under HOME or absolute.
pub fn append(file: impl AsRef<Path>, text: &str) {
    let file = fs::File::options().create(true).append(true).open(Path::new(HOME).join(file));
    file.unwrap().write_all(text.as_bytes()).unwrap();
}

fn read(file: &Path) -> String {
    fs::read_to_string(file).unwrap_or_default()
}

fn fill_home(home: &Path, port: u16) {
    for folder in ["project", "tmp", ".local/bin"] {
        fs::create_dir_all(home.join(folder)).unwrap();
    }
    for program in ["muxhive", "muxhive-hook", "live"].map(|name| Path::new(".local/bin").join(name)) {
        if Path::new(HOME).join(&program).exists() {
            fs::hard_link(Path::new(HOME).join(&program), home.join(&program)).unwrap();
        }
    }
    if !Path::new(KEY_FILE).exists() {
        make_key(KEY_FILE.as_ref());
    }
    make_key(&home.join(".ssh/host_key"));
    // With penalties, sshd would turn the journey away after a few of the failures that it provokes.
    let config = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {HOME}/.ssh/host_key\nPidFile {HOME}/sshd.pid\n\
         Banner {HOME}/banner\nPerSourcePenalties no\n"
    );
    let path = std::env::var("PATH").unwrap();
    let rc =
        format!("export PATH={path} LANG=C.UTF-8\nif [ -n \"$SSH_CONNECTION\" ]; then {LOGIN_NOISE}; fi\n");
    for (file, text) in [
        ("sshd_config", &*config),
        ("banner", "For authorised use only.\nPermission denied to all others.\n"),
        (".bashrc", &rc),
        (".bash_profile", ". ~/.bashrc\n"),
        (".ssh/authorized_keys", &read(&Path::new(KEY_FILE).with_extension("pub"))),
    ] {
        fs::write(home.join(file), text).unwrap();
    }
}
