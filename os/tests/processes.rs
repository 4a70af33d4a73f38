//! What the os crate says of real processes, which is to be the same on every system.

use std::io::{BufRead, BufReader, Read};
use std::net::TcpListener;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use muxhive_os as os;
use muxhive_protocol::ProcessKey;

/// The variable that tells a copy of this program to play the child.
const ROLE: &str = "MUXHIVE_TEST_CHILD";

/// Returns a command that runs one test of this program as the child. On macOS, `sleep` would hide its environment.
fn copy_running(test: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", "--nocapture", test])
        .env(ROLE, "a B=c")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    command
}

fn is_child() -> bool {
    std::env::var_os(ROLE).is_some()
}

/// Says that the child is ready, and waits until its input is closed.
fn stay() {
    println!("ready");
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
}

fn start(command: &mut Command) -> Child {
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("ready")));
    child
}

#[test]
fn a_child_is_found_with_its_arguments_and_environment_until_it_dies() {
    if is_child() {
        return stay();
    }
    let folder = tempfile::Builder::new().prefix("two words").tempdir().unwrap();
    let mut command = copy_running("a_child_is_found_with_its_arguments_and_environment_until_it_dies");
    let mut child = start(command.args(["two words", "", "A=b", ""]).current_dir(&folder));
    let (pid, own) = (child.id(), os::process(std::process::id()).unwrap());
    let found = os::process(pid).unwrap();
    let key = found.key;

    assert_eq!((found.parent, found.group, found.stopped), (own.key.pid, own.group, false));
    assert!(found.name.starts_with("processes"), "{found:?}");
    assert!(os::children(own.key.pid).contains(&pid));
    assert_eq!(os::try_children(pid).unwrap(), []);
    let ancestors = os::try_ancestry(pid).collect::<Result<Vec<_>, _>>().unwrap();
    assert_eq!((ancestors[1].key, ancestors.last().unwrap().parent), (own.key, 0));
    assert_eq!(os::arguments(pid)[4..], ["two words", "", "A=b", ""]);
    assert_eq!(os::variable(pid, ROLE).as_deref(), Some("a B=c"));
    assert_eq!(os::environment(pid).len(), std::env::vars_os().count() + 1);
    assert_eq!(os::cwd(pid), folder.path().canonicalize().ok());
    assert_eq!(os::executable(pid), std::env::current_exe().unwrap().canonicalize().ok());
    assert!(os::age(key).unwrap() <= os::age(own.key).unwrap());
    assert!((100_000..1 << 30).contains(&os::memory(pid).unwrap()));
    assert!(!os::has_ended(key) && os::has_ended(ProcessKey { started: key.started + 1, ..key }));

    child.kill().unwrap();
    assert!(!cfg!(target_os = "linux") || os::has_ended(key), "it counts as alive while it dies");
    child.wait().unwrap();
    assert!(os::has_ended(key));
}

#[test]
fn a_process_that_cannot_be_read_has_not_ended() {
    let test = "a_process_that_cannot_be_read_has_not_ended";
    if !is_child() {
        return assert!(copy_running(test).output().unwrap().status.success());
    }
    let key = os::process(std::process::id()).unwrap().key;
    nix::sys::resource::setrlimit(nix::sys::resource::Resource::RLIMIT_NOFILE, 3, 3).unwrap();
    assert!(!os::has_ended(key));
    // Only Linux needs a descriptor to read a process.
    let failures = [os::try_find(key).is_err(), os::try_children(key.pid).is_err()];
    assert_eq!(failures, [cfg!(target_os = "linux"); 2]);
    assert_eq!(os::try_ancestry(key.pid).any(|ancestor| ancestor.is_err()), cfg!(target_os = "linux"));
}

#[test]
fn a_terminal_is_found_with_its_foreground_job_and_its_mode() {
    use nix::sys::termios::{SetArg, cfmakeraw, tcgetattr, tcsetattr};
    if is_child() {
        nix::unistd::setsid().unwrap();
        rustix::process::ioctl_tiocsctty(std::io::stderr()).unwrap();
        return stay();
    }
    let pty = nix::pty::openpty(None, None).unwrap();
    let mut command = copy_running("a_terminal_is_found_with_its_foreground_job_and_its_mode");
    let mut child = start(command.stderr(pty.slave.try_clone().unwrap()));
    assert_eq!(os::terminal(child.id()), nix::unistd::ttyname(&pty.slave).ok());
    assert!(os::process(child.id()).unwrap().has_keyboard() && !os::reads_keys(child.id()));
    let mut modes = tcgetattr(&pty.slave).unwrap();
    cfmakeraw(&mut modes);
    tcsetattr(&pty.slave, SetArg::TCSANOW, &modes).unwrap();
    assert!(os::reads_keys(child.id()));
    child.wait().unwrap();
}

#[test]
fn listening_ports_and_the_peer_of_a_socket_are_found() {
    let pid = std::process::id();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let _connection = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    assert_eq!(os::listening_ports(&[pid]), [listener.local_addr().unwrap().port()]);
    let (near, far) = UnixStream::pair().unwrap();
    assert_eq!(os::peer_pid(&near), Some(pid));
    drop(far);
    let (user, peer) = os::peer(&near).unwrap();
    assert!(
        user == nix::unistd::getuid().as_raw() && peer.is_some(),
        "a peer that has hung up is no stranger"
    );
}

#[test]
fn processor_time_is_in_milliseconds() {
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::sys::time::TimeValLike;
    let began = Instant::now();
    while os::cpu_time(std::process::id()).unwrap() < 50 {
        assert!(began.elapsed() < Duration::from_secs(60));
    }
    let used_ms =
        |who| getrusage(who).map(|it| (it.user_time() + it.system_time()).num_milliseconds()).unwrap();
    let both_ms = || (used_ms(UsageWho::RUSAGE_SELF) + used_ms(UsageWho::RUSAGE_CHILDREN)).cast_unsigned();
    let [before, measured, after] = [both_ms(), os::cpu_time(std::process::id()).unwrap(), both_ms()];
    // Linux rounds each of four times down to 10 ms.
    assert!(before <= measured + 40 && measured <= after + 10, "{before} {measured} {after}");
}
