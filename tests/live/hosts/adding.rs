//! `host add` against the real ssh: what it says is missing, and what it takes from the person's config.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use muxhive_protocol::{LINK_VERSION, State};
use serde_json::Value;

use super::{assert_refused, await_connected, await_state, listed_hosts, near_rig};
use crate::rig::{HOME, Host, KEY_FILE, MuxKind, Rig, append, make_key, stays, step, until, write_file};

/// Writes a shell script that anyone may run, and returns its path.
fn write_script(name: &str, lines: &str) -> String {
    let file = write_file(name, &format!("#!/bin/sh\n{lines}\n"));
    fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
    file.to_str().unwrap().to_owned()
}

fn read(name: &str) -> String {
    fs::read_to_string(Path::new(HOME).join(name)).unwrap_or_default()
}

fn running_ssh_count() -> usize {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    processes.filter(|entry| fs::read(entry.path().join("comm")).is_ok_and(|name| name == b"ssh\n")).count()
}

/// Starts a host with one row, `job`, that a script has reported as working.
fn host_with_a_job(name: &str) -> Host {
    let host = Host::start(name).with_tmux();
    host.muxhive.ok(&["report", "working", "--target", "%0"]);
    host.muxhive.ok(&["name", "%0", "job"]);
    host
}

pub fn no_ssh_runs_without_a_host() {
    // This script is first on PATH, notes each run, and then runs the real ssh.
    write_script(".local/bin/ssh", "echo ran >>~/ssh-runs\nPATH=${PATH#*.local/bin:} exec ssh \"$@\"");
    let gpu = host_with_a_job("gpu");
    let rig = near_rig(MuxKind::Tmux);
    let use_muxhive = || {
        rig.shell().reports("needs_you");
        for line in
            ["up", "status", "next", "pause --all", "resume --all", "approvals", "queue list", "history"]
        {
            rig.muxhive.ok(&line.split(' ').collect::<Vec<_>>());
        }
        rig.muxhive.run(&["doctor"], b"");
        for command in [&["send", "job@gpu", "x"][..], &["jump", "job@gpu"], &["spawn", "x", "--host", "gpu"]]
        {
            assert_refused(&rig.muxhive, command, &["gpu"]);
        }
        assert_eq!(listed_hosts(&rig), [] as [Value; 0]);
    };

    step("a host that is only in the ssh config is never called");
    use_muxhive();
    assert_eq!(rig.muxhive.json::<Value>(&["status"])["agents"][0].get("host"), Some(&Value::Null));
    stays("no ssh has run", || read("ssh-runs").is_empty() && gpu.relay.bytes() == 0);

    step("an added host has one ssh, which ends with the sidecar and starts with the next");
    rig.muxhive.ok(&["host", "add", "gpu"]);
    await_state(&rig, "job@gpu", &[State::Working]);
    assert!(!read("ssh-runs").is_empty());
    until("one ssh to run", || running_ssh_count() == 1);
    rig.kill_sidecar();
    until("its ssh to end", || running_ssh_count() == 0);
    await_state(&rig, "job@gpu", &[State::Working]);

    step("once the host is removed, its rows and its ssh are gone for good");
    rig.muxhive.ok(&["host", "remove", "gpu"]);
    until("its ssh to end", || running_ssh_count() == 0);
    assert!(rig.muxhive.agents().iter().all(|agent| agent.host.is_none()));
    let runs = read("ssh-runs");
    rig.kill_sidecar();
    use_muxhive();
    stays("no more ssh has run", || read("ssh-runs") == runs);
}

pub fn say_what_is_missing() {
    let (rig, gpu) = (near_rig(MuxKind::Tmux), Host::start("gpu"));
    // With these variables, an ssh that wanted to ask for anything would run the script.
    let askpass = write_script("askpass", "echo \"$1\" >>~/asked");
    let muxhive =
        rig.muxhive.with_variable("SSH_ASKPASS", &askpass).with_variable("SSH_ASKPASS_REQUIRE", "force");
    rig.kill_sidecar();
    let refuses_with = |file: &Path, contents: Option<&str>, words: &[&str]| {
        let kept = file.with_file_name("kept");
        fs::rename(file, &kept).unwrap();
        contents.inspect(|text| fs::write(file, text).unwrap());
        assert_refused(&muxhive, &["host", "add", "gpu"], words);
        assert_eq!(fs::read_to_string(file).ok().as_deref(), contents, "{} has changed", file.display());
        assert_eq!(listed_hosts(&rig), [] as [Value; 0]);
        fs::rename(kept, file).unwrap();
    };
    let [config, known_hosts] = ["config", "known_hosts"].map(|name| Path::new(HOME).join(".ssh").join(name));

    step("a closed port");
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    refuses_with(&config, Some(&format!("HostName 127.0.0.1\nPort {closed}\n")), &["no route", "refused"]);

    step("no key, where the server would take a password");
    refuses_with(KEY_FILE.as_ref(), None, &["key", "ssh-add"]);

    step("an unknown host key, and a changed one");
    refuses_with(&known_hosts, Some(""), &["host key", "unknown", "ssh gpu"]);
    let other_key = make_key(&Path::new(HOME).join("other-key"));
    refuses_with(&known_hosts, Some(&format!("gpu {other_key}")), &["host key", "changed"]);
    assert_eq!(gpu.logins(), 0);

    step("no muxhive, one that has no `bridge`, and one of a later version");
    let far_muxhive = gpu.home.join(".local/bin/muxhive");
    refuses_with(&far_muxhive, None, &["muxhive", "PATH"]);
    fs::rename(&far_muxhive, far_muxhive.with_extension("real")).unwrap();
    write_script("hosts/gpu/.local/bin/muxhive", "echo \"error: unrecognized subcommand '$1'\" >&2; exit 2");
    assert_refused(&muxhive, &["host", "add", "gpu"], &["too old"]);
    write_file("hosts/gpu/greeting", &super::misbehaving::greeting(LINK_VERSION + 1));
    write_script("hosts/gpu/.local/bin/muxhive", "exec cat greeting -");
    assert_refused(&muxhive, &["host", "add", "gpu"], &["99.0.0", "upgrade it here"]);
    fs::rename(far_muxhive.with_extension("real"), &far_muxhive).unwrap();

    step("a host that never answers");
    gpu.relay.set_silent(true);
    assert_refused(&muxhive, &["host", "add", "gpu"], &["no route", "timed out"]);
    gpu.relay.set_silent(false);
    until("every ssh to end", || running_ssh_count() == 0);

    step("with nothing missing, it starts the far sidecar");
    muxhive.ok(&["host", "add", "gpu"]);
    assert!(gpu.home.join(".local/state/muxhive/sidecar.log").exists());
    assert_eq!(read("asked"), "");
}

pub fn use_the_persons_ssh() {
    let rig = near_rig(MuxKind::Tmux);
    let (gpu, bastion) = (host_with_a_job("gpu"), Host::start("bastion"));

    step("a jump host, a key that only an ssh-agent has, and a config that is meant for working by hand");
    let socket = format!("{HOME}/agent.sock");
    assert!(Command::new("ssh-agent").args(["-a", &socket]).output().unwrap().status.success());
    assert!(Command::new("ssh-add").env("SSH_AUTH_SOCK", &socket).status().unwrap().success());
    fs::remove_file(KEY_FILE).unwrap();
    let forwarded = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let port = gpu.port;
    append(
        ".ssh/config",
        &format!(
            "Host inner\nHostName 127.0.0.1\nPort {port}\nHostKeyAlias gpu\nProxyJump bastion\nRequestTTY force\n\
             RemoteCommand tmux attach\nForwardAgent yes\nRemoteForward {forwarded} 127.0.0.1:{port}\n"
        ),
    );
    append(
        gpu.home.join(".bashrc"),
        "[ -z \"$SSH_CONNECTION\" ] || echo \"agent=$SSH_AUTH_SOCK\" >~/login\n",
    );
    assert_refused(&rig.muxhive, &["host", "add", "inner"], &["key"]);
    rig.muxhive.with_variable("SSH_AUTH_SOCK", &socket).ok(&["host", "add", "inner"]);
    await_state(&rig, "job@inner", &[State::Working]);
    assert!(bastion.logins() > 0 && gpu.relay.bytes() == 0, "the link went round the jump host");

    step("the far host gets neither the person's agent nor a forwarded port");
    assert_eq!(read("hosts/gpu/login"), "agent=\n");
    TcpListener::bind(forwarded).expect("the port has been forwarded");

    step("a sidecar that starts with no agent in its environment connects again");
    rig.kill_sidecar();
    await_connected(&rig, "inner");
    rig.muxhive.ok(&["host", "remove", "inner"]);
    until("ssh and its jump to end", || running_ssh_count() == 0);

    check_a_command_in_place_of_ssh(&rig, &gpu);
    check_a_shared_connection(&rig, &gpu, &socket);
}

fn check_a_shared_connection(rig: &Rig, gpu: &Host, agent_socket: &str) {
    step(
        "with no key of its own, the link uses the connection that the person has opened, and leaves it open",
    );
    append(".ssh/config", "Host gpu\nControlMaster auto\nControlPath ~/shared\n");
    let ssh =
        |args: &[&str]| Command::new("ssh").env("SSH_AUTH_SOCK", agent_socket).args(args).status().unwrap();
    assert!(ssh(&["-N", "-f", "gpu"]).success());
    let logins = gpu.logins();
    rig.muxhive.ok(&["host", "add", "gpu"]);
    await_state(rig, "job@gpu", &[State::Error]);
    assert_eq!(gpu.logins(), logins);
    rig.muxhive.ok(&["host", "remove", "gpu"]);
    assert!(ssh(&["-O", "check", "gpu"]).success());
}

fn check_a_command_in_place_of_ssh(rig: &Rig, gpu: &Host) {
    step("a command in place of ssh, as for a container");
    let words = gpu.exec_words();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    rig.muxhive.ok(&[&["host", "add", "box", "--"], &words[..]].concat());
    await_state(rig, "job@box", &[State::Working]);
    gpu.muxhive.ok(&["report", "error", "--target", "%0"]);
    await_state(rig, "job@box", &[State::Error]);
    assert_eq!(running_ssh_count(), 0);
    rig.muxhive.ok(&["host", "remove", "box"]);
}
