//! What the benchmark measures with, and how it prints.

use std::fmt;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use muxhive_os as os;

use crate::rig::{HOME, MuxKind, Rig};

/// Prints a row of the table of results, which tests/benchmark sorts by `position`.
pub fn print_row(
    position: u8,
    what: &str,
    measured: impl fmt::Display,
    baseline: impl fmt::Display,
    goal: &str,
    met: bool,
) {
    eprintln!(
        "\nrow {position} | {what} | {measured} | {baseline} | {goal} | {} |",
        if met { "yes" } else { "**no**" }
    );
}

/// Measured durations in milliseconds, in ascending order.
pub struct Times(Vec<f64>);

impl FromIterator<Duration> for Times {
    fn from_iter<T: IntoIterator<Item = Duration>>(times: T) -> Self {
        let mut times: Vec<f64> = times.into_iter().map(|time| time.as_secs_f64() * 1000.0).collect();
        times.sort_by(f64::total_cmp);
        Self(times)
    }
}

impl Times {
    pub fn median(&self) -> f64 {
        self.0[self.0.len() / 2]
    }

    /// Returns the 99th percentile, which is the worst of fewer than 100 samples.
    pub fn p99(&self) -> f64 {
        self.0[(self.0.len() * 99).div_ceil(100) - 1]
    }
}

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tail = if self.0.len() < 100 { format!("worst of {}", self.0.len()) } else { "p99".into() };
        let digits = if self.median() < 10.0 { 2 } else { 0 };
        write!(f, "median {:.digits$} ms, {tail} {:.digits$} ms", self.median(), self.p99())
    }
}

/// Sleeps for a random `least` to `most` milliseconds, so that samples stay out of step with the polls.
pub fn sleep_randomly(least: u64, most: u64) {
    sleep(Duration::from_millis(fastrand::u64(least..most)));
}

/// Returns the pid of the multiplexer's server.
pub fn server_pid(rig: &Rig) -> u32 {
    match rig.mux.kind {
        MuxKind::Tmux => rig.mux.command(&["display", "-p", "#{pid}"]).trim().parse().unwrap(),
        _ => {
            let socket = format!("/tmp/zellij-{}/contract_version_1/work", nix::unistd::getuid());
            os::peer_pid(&UnixStream::connect(socket).unwrap()).unwrap()
        }
    }
}

/// Returns the CPU that each process uses during `span`, including the children that it has waited for.
pub fn percent_of_a_core<const N: usize>(pids: [u32; N], span: Duration) -> [f64; N] {
    // The sum of utime, stime, cutime and cstime, in hundredths of a second.
    let hundredths = |pid: u32| -> f64 {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(4).map(|n| n.parse::<f64>().unwrap()).sum()
    };
    let before = pids.map(hundredths);
    // The sleep is the span that is measured.
    sleep(span);
    std::array::from_fn(|index| (hundredths(pids[index]) - before[index]) / span.as_secs_f64())
}

/// Counts the processes that some others start, however briefly those run.
pub struct ProcessCounter<const N: usize> {
    parents: [u32; N],
    traces: [(Vec<u32>, String); N],
    last_pid: u32,
}

impl<const N: usize> ProcessCounter<N> {
    pub fn start(parents: [u32; N]) -> Self {
        Self { parents, traces: parents.map(traces_of_children), last_pid: last_pid() }
    }

    /// Returns 0 if none was started, and else how many processes and threads have begun in the whole sandbox.
    pub fn at_most(&self) -> u32 {
        if self.parents.map(traces_of_children) == self.traces {
            0
        } else {
            last_pid().abs_diff(self.last_pid).max(1)
        }
    }
}

/// Returns a process's children, and the page faults of those that it has waited for. Every child has some.
fn traces_of_children(pid: u32) -> (Vec<u32>, String) {
    let mut children = os::children(pid);
    children.sort();
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    (children, stat.rsplit(") ").next().unwrap().split(' ').nth(8).unwrap().to_owned())
}

fn last_pid() -> u32 {
    fs::read_to_string("/proc/loadavg").unwrap().split_whitespace().last().unwrap().parse().unwrap()
}

/// Returns a process's resident memory, including the pages of its binary and libraries.
pub fn resident_megabytes(pid: u32) -> f64 {
    memory(pid, "VmRSS:")
}

/// Returns the part of a process's resident memory that no file backs.
pub fn unshared_megabytes(pid: u32) -> f64 {
    memory(pid, "RssAnon:")
}

fn memory(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kibibytes = status.split_once(field).unwrap().1.split_whitespace().next().unwrap();
    kibibytes.parse::<f64>().unwrap() * 1024.0 / 1e6
}

/// A recording of everything that the person's terminal is sent.
pub struct TerminalOutput(File);

impl TerminalOutput {
    pub fn record(rig: &Rig) -> Self {
        let recording = Path::new(HOME).join("terminal");
        rig.person.records_to(&recording);
        Self(File::open(recording).unwrap())
    }

    /// Returns the time from the start of `cause` until the terminal is sent `text`.
    pub fn time_until(&mut self, text: &str, cause: impl FnOnce()) -> Duration {
        let mut sent = Vec::new();
        self.0.read_to_end(&mut sent).unwrap();
        let began = Instant::now();
        cause();
        sent.clear();
        while !String::from_utf8_lossy(&sent).contains(text) {
            assert!(began.elapsed() < Duration::from_secs(30), "{text} never showed");
            sleep(Duration::from_micros(500));
            self.0.read_to_end(&mut sent).unwrap();
        }
        began.elapsed()
    }
}
