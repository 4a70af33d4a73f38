//! Reads processes on macOS, from libproc and sysctl.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use libproc::bsd_info::BSDInfo;
use libproc::file_info::{ListFDs, ProcFDType};
use libproc::net_info::TcpSIState;
use libproc::pid_rusage::{RUsageInfoV2, pidrusage};
use libproc::proc_pid::{kproc_info_raw, listpidinfo, pidinfo, pidpath};
use libproc::processes::{ProcFilter, pids_by_type};
use muxhive_protocol::{Millis, ProcessKey};
use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::sys::socket::{getsockopt, sockopt::LocalPeerPid};
use nix::unistd::{Pid, getpeereid};

use crate::Process;
use crate::macos_formats::{self as formats, Kinfo, Launch};
use crate::owner::Owner;

#[path = "macos_calls.rs"]
mod calls;
#[path = "macos_exits.rs"]
mod exits;

pub use exits::{ExitQueue, ExitWatch};

/// Whether programs on macOS honour `XDG_RUNTIME_DIR`.
pub const HAS_RUNTIME_DIR: bool = false;

/// zellij's cache folder under HOME, on a system where zellij does not follow XDG.
pub const ZELLIJ_CACHE: Option<&str> = Some("Library/Caches/org.Zellij-Contributors.Zellij");

/// Whether the path is on a file system that other machines may have mounted too.
pub fn is_on_network(path: &Path) -> bool {
    let metadata = nix::sys::statfs::statfs(path);
    metadata.is_ok_and(|metadata| matches!(metadata.filesystem_type_name(), "nfs" | "smbfs" | "afpfs"))
}

/// Returns the process with a pid above 0, or `None` if it has exited or is exiting.
pub fn read_process(pid: i32) -> io::Result<Option<Process>> {
    // Unlike `proc_pidinfo`, this also describes another user's process, such as the `login` above each shell.
    let record = match kproc_info_raw(pid) {
        Ok(record) => record,
        // libproc's errors are only text, so the null signal is asked whether the process is there.
        Err(_) if kill(Pid::from_raw(pid), None) == Err(Errno::ESRCH) => return Ok(None),
        Err(error) => return Err(io::Error::other(error)),
    };
    let kinfo = Kinfo {
        pid,
        parent: record.kp_eproc.e_ppid,
        group: record.kp_eproc.e_pgid,
        terminal_group: record.kp_eproc.e_tpgid,
        started_secs: record.kp_proc.p_un.tv_sec,
        status: record.kp_proc.p_stat,
        flags: record.kp_proc.p_flag,
        name: record.kp_proc.p_comm,
    };
    Ok(kinfo.process())
}

/// Returns how long ago the process started, which is known to the second.
pub fn age(process: ProcessKey) -> Option<Millis> {
    Some(crate::now().saturating_sub(process.started * 1000))
}

/// Returns the pid of every process.
pub fn all_pids() -> io::Result<Vec<u32>> {
    pids_by_type(ProcFilter::All)
}

/// Returns the names by which `pkill` and `killall` may know a process: that of its file, and the one it was run by.
pub fn names(process: &Process) -> Vec<String> {
    let command = crate::arguments(process.key.pid);
    let run_by = command.first().and_then(|program| program.rsplit('/').next());
    run_by.into_iter().chain([&*process.name]).map(str::to_owned).collect()
}

/// Returns whom a process runs as.
pub fn owner(pid: u32) -> Option<Owner> {
    let record = kproc_info_raw(pid.cast_signed()).ok()?.kp_eproc;
    let effective_user = record.e_ucred.cr_uid;
    Some(Owner { user: record.e_pcred.p_ruid, effective_user, group: record.e_pcred.p_rgid })
}

/// Returns the pids of a process's direct children.
pub fn read_children(pid: u32) -> io::Result<Vec<u32>> {
    // libproc takes an empty list for an error if `errno` is still set from an earlier call.
    Errno::clear();
    pids_by_type(ProcFilter::ByParentProcess { ppid: pid })
}

/// Returns the words of a process's command line, as the kernel has them.
pub fn read_arguments(pid: u32) -> Vec<String> {
    let bytes = launch(pid);
    Launch::parse(&bytes).arguments.iter().map(|word| String::from_utf8_lossy(word).into_owned()).collect()
}

/// Returns the `NAME=value` entries of the environment that the process started with, with a NUL between them.
pub fn read_environment(pid: u32) -> Vec<u8> {
    Launch::parse(&launch(pid)).environment.join(&0)
}

/// Returns a process's memory in bytes, as Activity Monitor counts it.
pub fn memory(pid: u32) -> Option<u64> {
    Some(pidrusage::<RUsageInfoV2>(pid.cast_signed()).ok()?.ri_phys_footprint)
}

/// Returns the processor time that a process has used, with that of the children that it has waited for.
pub fn cpu_time(pid: u32) -> Option<Millis> {
    let used = pidrusage::<RUsageInfoV2>(pid.cast_signed()).ok()?;
    let ticks = used.ri_user_time + used.ri_system_time + used.ri_child_user_time + used.ri_child_system_time;
    let (numerator, denominator) = calls::tick_length();
    formats::ticks_to_millis(ticks, numerator, denominator)
}

/// Returns a process's working directory.
pub fn cwd(pid: u32) -> Option<PathBuf> {
    let calls::Folders(folders) = pidinfo(pid.cast_signed(), 0).ok()?;
    let path = formats::c_string(folders.pvi_cdir.vip_path.as_flattened());
    (!path.is_empty()).then(|| OsString::from_vec(path).into())
}

/// Returns the path of the file that a process runs. As on Linux, that of a file which is gone ends in ` (deleted)`.
pub fn executable(pid: u32) -> Option<PathBuf> {
    match pidpath(pid.cast_signed()) {
        Ok(path) => Some(path.into()),
        Err(_) if Errno::last() == Errno::ENOENT => {
            let bytes = launch(pid);
            let program = Some(Launch::parse(&bytes).program).filter(|path| !path.is_empty())?;
            Some(OsString::from_vec([program, b" (deleted)"].concat()).into())
        }
        Err(_) => None,
    }
}

/// Returns the path of a process's terminal device.
pub fn terminal(pid: u32) -> Option<PathBuf> {
    let device = kproc_info_raw(pid.cast_signed()).ok()?.kp_eproc.e_tdev;
    Some(formats::pty_path(device)).filter(|path| path.metadata().is_ok_and(|it| it.rdev() as i32 == device))
}

/// Returns the pid of the process at the other end of a socket, for as long as that end is open.
pub fn peer_pid(stream: &UnixStream) -> Option<u32> {
    u32::try_from(getsockopt(stream, LocalPeerPid).ok()?).ok()
}

/// Returns the user at the other end of a socket, and that process's pid.
///
/// macOS forgets the pid of a peer that has hung up. It is then given as 0, which counts as a process that has ended.
pub fn peer(socket: &impl AsFd) -> io::Result<(u32, Option<u32>)> {
    let (user, _) = getpeereid(socket)?;
    Ok((user.as_raw(), Some(getsockopt(socket, LocalPeerPid).unwrap_or(0).cast_unsigned())))
}

/// Returns the TCP ports on which these processes listen.
pub fn listening_ports(pids: &[u32]) -> Vec<u16> {
    let sockets_of = |pid: i32| {
        let capacity = pidinfo::<BSDInfo>(pid, 0).ok()?.pbi_nfiles as usize;
        let files = listpidinfo::<ListFDs>(pid, capacity).ok()?.into_iter();
        let sockets = files.filter(|file| matches!(file.proc_fdtype.into(), ProcFDType::Socket));
        Some(sockets.filter_map(move |socket| calls::tcp_socket(pid, socket.proc_fd)))
    };
    let sockets = pids.iter().filter_map(|pid| sockets_of(pid.cast_signed())).flatten();
    let listeners = sockets.filter(|socket| matches!(socket.tcpsi_state.into(), TcpSIState::Listen));
    listeners.map(|socket| formats::port(socket.tcpsi_ini.insi_lport)).collect()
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

    /// Returns a descriptor that is readable once a watched terminal has been used.
    pub fn descriptor(&self) -> Option<std::os::fd::OwnedFd> {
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

/// Returns what a process was started with, which is nothing if that cannot be read.
fn launch(pid: u32) -> Vec<u8> {
    calls::launch(pid.cast_signed()).unwrap_or_default()
}
