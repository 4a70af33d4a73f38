//! Reads processes on Linux, from `/proc`.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use muxhive_protocol::{Millis, ProcessKey};
use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::sys::statfs::statfs;
use nix::unistd::Pid;

use crate::owner::Owner;
use crate::{Process, folder};

#[path = "linux_activity.rs"]
mod activity;
#[path = "linux_exits.rs"]
mod exits;

pub use activity::TerminalActivity;
pub use exits::{ExitQueue, ExitWatch};

/// Whether programs on Linux honour `XDG_RUNTIME_DIR`.
pub const HAS_RUNTIME_DIR: bool = true;

/// zellij's cache folder under HOME, on a system where zellij does not follow XDG.
pub const ZELLIJ_CACHE: Option<&str> = None;

// The bits of a dying process in `/proc/PID/stat`: two of its flags, and one of its pending signals.
const PF_EXITING: u64 = 0x4;
const PF_SIGNALED: u64 = 0x400;
const SIGKILL_PENDING: u64 = 1 << 8;

/// Returns the process with a pid above 0, or `None` if it has exited or is exiting.
pub fn read_process(pid: i32) -> io::Result<Option<Process>> {
    // One read gives the whole file, where `fs::read` would make six calls.
    let mut stat = [0; 2048];
    let length = match fs::File::open(format!("/proc/{pid}/stat")).and_then(|mut file| file.read(&mut stat)) {
        Ok(length) => length,
        // A process that takes the null signal is there, and only `/proc` does not show it.
        Err(error) if is_missing(&error) && kill(Pid::from_raw(pid), None).is_err() => return Ok(None),
        Err(error) => return Err(error),
    };
    let parsed = parse_stat(pid.cast_unsigned(), &String::from_utf8_lossy(&stat[..length]));
    let (process, is_exiting) = parsed.ok_or(ErrorKind::InvalidData)?;
    Ok((!is_exiting).then_some(process))
}

/// Whether an error from a file of `/proc` says that its process or thread is not there.
fn is_missing(error: &io::Error) -> bool {
    error.kind() == ErrorKind::NotFound || error.raw_os_error() == Some(Errno::ESRCH as i32)
}

/// Parses `/proc/PID/stat` into the process, and whether it has exited or is exiting.
fn parse_stat(pid: u32, stat: &str) -> Option<(Process, bool)> {
    // The name may hold spaces and brackets of its own.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    // Index 0 is the state, which proc(5) numbers as field 3.
    let fields: Vec<&str> = rest.split(' ').take(29).collect();
    let state = *fields.first()?;
    // A large process takes a while to die, and what is typed meanwhile goes to its shell.
    let has_bits = |field: usize, bits: u64| {
        fields.get(field).and_then(|mask| mask.parse::<u64>().ok()).is_some_and(|mask| mask & bits != 0)
    };
    let is_exiting =
        matches!(state, "Z" | "X") || has_bits(6, PF_EXITING | PF_SIGNALED) || has_bits(28, SIGKILL_PENDING);
    let process = Process {
        key: ProcessKey { pid, started: fields.get(19)?.parse().ok()? },
        parent: fields.get(1)?.parse().ok()?,
        // A process that is being reaped has the group -1.
        group: fields.get(2)?.parse::<i32>().ok()?.cast_unsigned(),
        foreground: fields.get(5)?.parse().ok(),
        stopped: state == "T",
        name: name.to_owned(),
    };
    Some((process, is_exiting))
}

/// Whether the path is on a file system that other machines may have mounted too.
pub fn is_on_network(path: &Path) -> bool {
    // NFS, SMB, SMB2, CIFS, OpenAFS, kAFS, Ceph, Lustre, GPFS and BeeGFS.
    const NETWORK_KINDS: [u32; 10] = [
        0x6969,
        0x517b,
        0xfe53_4d42,
        0xff53_4d42,
        0x5346_414f,
        0x6b41_4653,
        0x00c3_6400,
        0x0bd0_0bd0,
        0x4750_4653,
        0x1983_0326,
    ];
    statfs(path).is_ok_and(|metadata| NETWORK_KINDS.contains(&(metadata.filesystem_type().0 as u32)))
}

/// Returns how long ago the process started.
pub fn age(process: ProcessKey) -> Option<Millis> {
    // `/proc` counts 100 ticks to the second, whatever the kernel's own rate.
    let uptime: f64 = fs::read_to_string("/proc/uptime").ok()?.split(' ').next()?.parse().ok()?;
    Some(((uptime * 1000.0) as Millis).saturating_sub(process.started * 10))
}

/// Returns the pid of every process.
pub fn all_pids() -> io::Result<Vec<u32>> {
    let entries = fs::read_dir("/proc")?.flatten();
    Ok(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
}

/// Returns the names by which `pkill` and `killall` may know a process.
pub fn names(process: &Process) -> Vec<String> {
    vec![process.name.clone()]
}

/// Returns whom a process runs as.
pub fn owner(pid: u32) -> Option<Owner> {
    let status = String::from_utf8_lossy(&read_whole(pid, "status")).into_owned();
    let id = |line: &str, index| status.split_once(line)?.1.split_whitespace().nth(index)?.parse().ok();
    Some(Owner { user: id("\nUid:", 0)?, effective_user: id("\nUid:", 1)?, group: id("\nGid:", 0)? })
}

/// Returns the pids of a process's direct children.
pub fn read_children(pid: u32) -> io::Result<Vec<u32>> {
    if !fs::exists("/proc/thread-self/children")? {
        let is_child = |other: &u32| crate::process(*other).is_some_and(|other| other.parent == pid);
        return Ok(all_pids()?.into_iter().filter(is_child).collect());
    }
    let mut children = Vec::new();
    for thread in fs::read_dir(format!("/proc/{pid}/task"))? {
        match fs::read_to_string(thread?.path().join("children")) {
            Ok(list) => children.extend(list.split(' ').filter_map(|child| child.parse::<u32>().ok())),
            Err(error) if is_missing(&error) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(children)
}

/// Returns the words of a process's command line, as the kernel has them.
pub fn read_arguments(pid: u32) -> Vec<String> {
    let bytes = read_whole(pid, "cmdline");
    let words = bytes.strip_suffix(b"\0").unwrap_or(&bytes).split(|byte| *byte == 0);
    words.map(|word| String::from_utf8_lossy(word).into_owned()).collect()
}

/// Returns the `NAME=value` entries of the environment that the process started with, with a NUL between them.
pub fn read_environment(pid: u32) -> Vec<u8> {
    read_whole(pid, "environ")
}

/// Returns a process's memory in bytes. A page that several processes share is divided among them.
pub fn memory(pid: u32) -> Option<u64> {
    let totals = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
    let kibibytes: u64 = totals.split_once("\nPss:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024)
}

/// Returns the processor time that a process has used, with that of the children that it has waited for.
pub fn cpu_time(pid: u32) -> Option<Millis> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // These are utime, stime, cutime and cstime, in hundredths of a second.
    let times = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(4);
    times.map(|ticks| Some(ticks.parse::<Millis>().ok()? * 10)).sum()
}

/// Returns a process's working directory.
pub fn cwd(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

/// Returns the path of the file that a process runs.
pub fn executable(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

/// Returns the path of a process's terminal device.
pub fn terminal(pid: u32) -> Option<PathBuf> {
    let mut streams = (0..3).filter_map(|fd| fs::read_link(format!("/proc/{pid}/fd/{fd}")).ok());
    streams.find(|path| path.starts_with("/dev/pts"))
}

/// Returns the pid of the process at the other end of a socket.
pub fn peer_pid(stream: &UnixStream) -> Option<u32> {
    peer(stream).ok()?.1
}

/// Returns the user at the other end of a socket, and that process's pid unless it is in another sandbox.
pub fn peer(socket: &impl AsFd) -> io::Result<(u32, Option<u32>)> {
    let peer = getsockopt(socket, PeerCredentials)?;
    // The kernel gives 0 for a peer outside this process's pid namespace.
    Ok((peer.uid(), u32::try_from(peer.pid()).ok().filter(|pid| *pid != 0)))
}

/// Returns the TCP ports on which these processes listen.
pub fn listening_ports(pids: &[u32]) -> Vec<u16> {
    const LISTEN: &str = "0A";
    let files = pids.iter().flat_map(|pid| folder::list(format!("/proc/{pid}/fd")));
    let inode = |link: PathBuf| Some(link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.to_owned());
    let sockets: Vec<String> = files.filter_map(|file| inode(fs::read_link(file).ok()?)).collect();
    let tables = ["tcp", "tcp6"].iter().filter(|_| !sockets.is_empty());
    let tables: String = tables.flat_map(|table| fs::read_to_string(format!("/proc/net/{table}"))).collect();
    let port = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTEN, _, _, _, _, _, inode, ..] if sockets.iter().any(|socket| socket == inode) => {
            u16::from_str_radix(local.rsplit(':').next()?, 16).ok()
        }
        _ => None,
    };
    tables.lines().filter_map(port).collect()
}

/// Returns the command that shows a notice on the desktop.
pub fn desktop_notice(text: &str) -> Command {
    // The body is markup, and has backslash escapes.
    let body = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\\', "\\\\");
    let mut command = Command::new("notify-send");
    command.args(["--app-name=muxhive", "--", "muxhive", &body]);
    command
}

/// Reads a file of `/proc/PID`, which is empty if it cannot be read.
fn read_whole(pid: u32, file: &str) -> Vec<u8> {
    // These files report no size, so `take` keeps `read_to_end` from asking for one.
    let mut bytes = Vec::with_capacity(4096);
    _ = fs::File::open(format!("/proc/{pid}/{file}"))
        .and_then(|file| file.take(u64::MAX).read_to_end(&mut bytes));
    bytes
}
