//! Reads processes on macOS, with `ps`, `pgrep` and `lsof`. No live test has run this code.

use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use muxhive_protocol::{Millis, ProcessKey};
use nix::sys::socket::{getsockopt, sockopt::LocalPeerPid};

use super::Process;

/// Whether programs on macOS honour `XDG_RUNTIME_DIR`.
pub const HAS_RUNTIME_DIR: bool = false;

/// zellij's cache folder under HOME, on a system where zellij does not follow XDG.
pub const ZELLIJ_CACHE: Option<&str> = Some("Library/Caches/org.Zellij-Contributors.Zellij");

/// Whether the path is on a file system that other machines may have mounted too.
pub fn is_on_network(path: &Path) -> bool {
    let metadata = nix::sys::statfs::statfs(path);
    metadata.is_ok_and(|metadata| matches!(metadata.filesystem_type_name(), "nfs" | "smbfs" | "afpfs"))
}

/// Returns the process with this pid, unless it has exited.
pub fn process(pid: u32) -> Option<Process> {
    let line = ps(pid, &["-o", "ppid=,pgid=,tpgid=,state=,lstart=,ucomm="])?;
    let fields: Vec<&str> = line.split_whitespace().collect();
    let state = fields.get(3).filter(|state| !state.starts_with('Z'))?;
    let started =
        jiff::civil::DateTime::strptime("%a %b %d %H:%M:%S %Y", fields.get(4..9)?.join(" ")).ok()?;
    let started = jiff::tz::Offset::UTC.to_timestamp(started).ok()?.as_second();
    Some(Process {
        key: ProcessKey { pid, started: started.try_into().ok()? },
        parent: fields.first()?.parse().ok()?,
        group: fields.get(1)?.parse().ok()?,
        foreground: fields.get(2)?.parse().ok().filter(|group| *group != 0),
        stopped: state.starts_with('T'),
        name: fields.get(9..)?.join(" "),
    })
}

/// Returns how long ago the process started.
pub fn age(process: ProcessKey) -> Option<Millis> {
    Some(super::now().saturating_sub(process.started * 1000))
}

/// Returns the pids of a process's direct children.
pub fn children(pid: u32) -> Vec<u32> {
    let list = output("/usr/bin/pgrep", &["-a", "-P", &pid.to_string()]).unwrap_or_default();
    list.lines().filter_map(|child| child.parse().ok()).collect()
}

/// Returns a process's command line, split at spaces, with the program first.
pub fn arguments(pid: u32) -> Vec<String> {
    ps(pid, &["-o", "args="]).unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

/// Returns a variable of the environment that the process started with.
pub fn variable(pid: u32, name: &str) -> Option<String> {
    let line = ps(pid, &["-E", "-o", "command="])?;
    let value = line.split_once(&format!(" {name}="))?.1.trim_end();
    Some(value.split(' ').take_while(|word| !word.contains('=')).collect::<Vec<_>>().join(" "))
}

/// Returns the names and values of the environment that the process started with. `ps` joins them with spaces, so a
/// value that holds ` NAME=` is cut there.
pub fn environment(pid: u32) -> Vec<(OsString, OsString)> {
    let arguments = ps(pid, &["-o", "command="]).unwrap_or_default();
    let line = ps(pid, &["-E", "-o", "command="]).unwrap_or_default();
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let mut pairs: Vec<(OsString, OsString)> = Vec::new();
    for word in line.strip_prefix(arguments.trim_end()).unwrap_or_default().trim().split(' ') {
        if let Some((name, value)) = word.split_once('=').filter(|(name, _)| is_name(name)) {
            pairs.push((name.into(), value.into()));
        } else if let Some((_, value)) = pairs.last_mut() {
            value.push(format!(" {word}"));
        }
    }
    pairs
}

/// Returns a process's resident memory in bytes.
pub fn memory(pid: u32) -> Option<u64> {
    Some(ps(pid, &["-o", "rss="])?.trim().parse::<u64>().ok()? * 1024)
}

/// Returns the processor time that a process has used, with that of the children that it has waited for.
pub fn cpu_time(pid: u32) -> Option<Millis> {
    let time = ps(pid, &["-S", "-o", "time="])?;
    let add = |seconds: f64, part: &str| Some(seconds * 60.0 + part.parse::<f64>().ok()?);
    Some((time.trim().split(':').try_fold(0.0, add)? * 1000.0) as Millis)
}

/// Returns a process's working directory.
pub fn cwd(pid: u32) -> Option<PathBuf> {
    let list = output("/usr/sbin/lsof", &["-a", "-d", "cwd", "-Fn", "-p", &pid.to_string()])?;
    list.lines().find_map(|line| line.strip_prefix('n')).map(PathBuf::from)
}

/// Returns the path of the file that a process runs.
pub fn executable(pid: u32) -> Option<PathBuf> {
    Some(PathBuf::from(ps(pid, &["-o", "comm="])?.trim()))
}

/// Returns the path of a process's terminal device.
pub fn terminal(pid: u32) -> Option<PathBuf> {
    Some(PathBuf::from("/dev").join(ps(pid, &["-o", "tty="])?.trim()))
}

/// Returns the pid of the process at the other end of a socket.
pub fn peer_pid(stream: &UnixStream) -> Option<u32> {
    u32::try_from(getsockopt(stream, LocalPeerPid).ok()?).ok()
}

/// Returns the TCP ports on which these processes listen.
pub fn listening_ports(pids: &[u32]) -> Vec<u16> {
    let joined = pids.iter().map(u32::to_string).reduce(|all, pid| format!("{all},{pid}"));
    let Some(pids) = joined else { return Vec::new() };
    let list = output("/usr/sbin/lsof", &["-a", "-nP", "-iTCP", "-sTCP:LISTEN", "-Fn", "-p", &pids])
        .unwrap_or_default();
    list.lines().filter_map(|line| line.strip_prefix('n')?.rsplit(':').next()?.parse().ok()).collect()
}

/// Returns the command that shows a notice on the desktop.
pub fn desktop_notice(text: &str) -> Command {
    let script = "on run argv\ndisplay notification (item 1 of argv) with title \"muxhive\"\nend run";
    let mut command = Command::new("/usr/bin/osascript");
    command.args(["-e", script, "--", text]);
    command
}

/// A watcher of terminals, which cannot exist on macOS. Without one, each poll reads every pane.
pub enum TerminalActivity {}

impl TerminalActivity {
    /// Returns `None`, since macOS does not report whether a terminal has been used.
    pub fn new() -> Option<Self> {
        None
    }

    /// Starts to watch the terminals of `panes`.
    pub fn listen(&mut self, _panes: &[&Path], _now: Millis) {
        match *self {}
    }

    /// Whether a watched terminal has been used.
    pub fn has_activity(&mut self) -> bool {
        match *self {}
    }

    /// Returns since when a pane's terminal has printed nothing.
    pub fn quiet_since(&self, _pane: &Path) -> Option<Millis> {
        match *self {}
    }
}

fn ps(pid: u32, options: &[&str]) -> Option<String> {
    output("/bin/ps", &[&["-ww", "-p", &pid.to_string()], options].concat())
}

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new(program);
    command.args(arguments).env("LC_ALL", "C").env("TZ", "UTC").stdin(std::process::Stdio::null());
    let output = crate::subprocess::run(&mut command, std::time::Duration::from_secs(5)).ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}
