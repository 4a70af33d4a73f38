//! Links between two scratch machines, whose transport is `env` with the other's HOME.
//!
//! The near machine is declared last, so that it ends first. Its link would start a far sidecar again.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::home::{finish, start};
use crate::support::{Machine, until};

const MUXHIVE: &str = env!("CARGO_BIN_EXE_muxhive");

/// Runs `host add NAME` on one machine with a command that leads to another, and returns how that ends.
fn add(near: &Machine, name: &str, far: &Machine) -> (i32, String) {
    let home = format!("HOME={}", far.home.path("x").parent().unwrap().display());
    let path = format!("PATH={}", Path::new(MUXHIVE).parent().unwrap().display());
    near.run(&["host", "add", name, "--", "/usr/bin/env", "-i", &home, &path])
}

#[track_caller]
fn join(near: &Machine, name: &str, far: &Machine) {
    let (code, printed) = add(near, name, far);
    assert_eq!(code, 0, "{printed}");
}

fn hosts(machine: &Machine) -> Value {
    machine.json(&["host", "list"])["hosts"].take()
}

fn until_connected(machine: &Machine) {
    until("the host to be connected", || hosts(machine)[0]["state"] == "connected");
}

fn notices(machine: &Machine) -> Vec<String> {
    let shown = machine.json(&["status"])["notices"].take();
    let line = |notice: &Value| {
        format!("{}: {}", notice["agent"].as_str().unwrap_or("-"), notice["text"].as_str().unwrap())
    };
    shown.as_array().unwrap().iter().map(line).collect()
}

fn sidecar(machine: &Machine) -> Pid {
    Pid::from_raw(machine.json(&["ping"])["pid"].as_i64().unwrap() as i32)
}

/// Returns a machine whose `ssh` is a script, which first notes its arguments and its agent's socket in `ssh.log`.
fn with_ssh(script: &str) -> Machine {
    let mut machine = Machine::new();
    machine
        .home
        .write("bin/ssh", format!("#!/bin/sh\necho \"$SSH_AUTH_SOCK $*\" >>\"$HOME/ssh.log\"\n{script}\n"));
    std::fs::set_permissions(machine.home.path("bin/ssh"), PermissionsExt::from_mode(0o755)).unwrap();
    machine.home.set("PATH", "bin");
    machine
}

#[test]
fn a_link_comes_back_after_either_sidecar_is_killed_and_ends_with_remove() {
    let (far, near) = (Machine::new(), Machine::new());
    join(&near, "gpu", &far);
    assert_eq!(hosts(&near), json!([{"name": "gpu", "state": "connected", "reason": null}]));
    far.kill_sidecar();
    until("a request to reach a new far sidecar", || {
        near.run(&["explain", "api@gpu"]).1.contains("gpu: no agent named")
    });
    near.kill_sidecar();
    until_connected(&near);
    near.json(&["host", "remove", "gpu"]);
    near.kill_sidecar();
    assert_eq!(hosts(&near), json!([]));
}

#[test]
fn a_machine_is_not_its_own_host_nor_two_hosts() {
    let (far, near) = (Machine::new(), Machine::new());
    assert!(add(&near, "me", &near).1.contains("it is this machine"));
    join(&near, "gpu", &far);
    assert!(add(&near, "again", &far).1.contains("on the floor as gpu"));
    assert_eq!(hosts(&near).as_array().unwrap().len(), 1);
}

#[test]
fn two_machines_that_add_each_other_pass_no_notice_back() {
    let (one, other) = (Machine::new(), Machine::new());
    join(&one, "other", &other);
    join(&other, "one", &one);
    for (from, to, text) in [(&one, &other, "first"), (&other, &one, "second")] {
        from.json(&["notify", text]);
        until("the notice to cross", || notices(to).iter().any(|line| line.ends_with(text)));
    }
    assert_eq!(notices(&one), ["@other: second", "-: first"]);
    one.json(&["host", "remove", "other"]);
}

#[test]
fn the_fate_of_a_send_is_told_after_the_sidecar_that_sent_it_was_killed() {
    let (far, near) = (Machine::new(), Machine::new());
    join(&near, "gpu", &far);
    let far_sidecar = sidecar(&far);
    kill(far_sidecar, Signal::SIGSTOP).unwrap();
    let mut send = start(&mut near.home.muxhive(&["send", "api@gpu", "hello"]), b"");
    let count =
        || near.store().query_row("SELECT count(*) FROM unsettled_sends", [], |row| row.get::<_, u32>(0));
    until("the send to be stored", || count() == Ok(1));
    near.kill_sidecar();
    kill(far_sidecar, Signal::SIGCONT).unwrap();
    assert!(!send.wait().unwrap().success());
    until("the notice", || {
        notices(&near) == ["api@gpu: your message \"hello\" was not queued; send it again"]
    });
    until("the send to be forgotten", || count() == Ok(0));
}

#[test]
fn a_host_with_another_store_is_not_believed_that_a_send_was_not_queued() {
    let (far, successor, near) = (Machine::new(), Machine::new(), Machine::new());
    join(&near, "gpu", &far);
    let far_sidecar = sidecar(&far);
    kill(far_sidecar, Signal::SIGSTOP).unwrap();
    let mut send = start(&mut near.home.muxhive(&["send", "api@gpu", "hello"]), b"");
    let count =
        || near.store().query_row("SELECT count(*) FROM unsettled_sends", [], |row| row.get::<_, u32>(0));
    until("the send to be stored", || count() == Ok(1));
    join(&near, "gpu", &successor);
    kill(far_sidecar, Signal::SIGCONT).unwrap();
    assert!(!send.wait().unwrap().success());
    let notice = "api@gpu: your message \"hello\" may or may not have arrived: gpu has another store now";
    until("the notice", || notices(&near) == [notice]);
}

#[test]
fn a_list_names_a_host_that_hangs() {
    let (far, near) = (Machine::new(), Machine::new());
    join(&near, "gpu", &far);
    let far_sidecar = sidecar(&far);
    kill(far_sidecar, Signal::SIGSTOP).unwrap();
    let (code, printed) = near.run(&["queue", "list"]);
    kill(far_sidecar, Signal::SIGCONT).unwrap();
    assert!(code == 0 && printed.contains("so its agents are left out"), "{printed}");
}

#[test]
fn a_command_that_begins_with_ssh_neither_prompts_nor_forwards_the_agent() {
    let near = with_ssh("exit 255");
    near.run(&["host", "add", "gpu", "--", "ssh", "-p", "2222", "me@gpu"]);
    let ran = near.home.read("ssh.log");
    assert!(ran.contains(" -T -a -x -o BatchMode=yes "), "{ran}");
    assert!(ran.contains(" -o ClearAllForwardings=yes "), "{ran}");
    assert!(ran.ends_with(" -p 2222 me@gpu muxhive bridge\n"), "{ran}");
}

#[test]
fn ssh_runs_only_for_a_host_with_the_agent_of_whoever_adds_it_and_weakens_no_check() {
    let mut near = with_ssh("echo 'Host key verification failed.' >&2; exit 255");
    for args in
        [&["status"][..], &["approvals"], &["pause", "--all"], &["history"], &["send", "api@gpu", "hi"]]
    {
        near.run(args);
    }
    assert!(!near.home.path("ssh.log").exists());

    near.home.set("SSH_AUTH_SOCK", "agent");
    let (code, printed) = near.run(&["host", "add", "gpu"]);
    assert!(code == 1 && printed.contains("its host key is unknown"), "{printed}");
    assert_eq!(hosts(&near), json!([]));
    let ran = near.home.read("ssh.log");
    assert!(
        ran.starts_with(&format!("{} -T -a -x -o BatchMode=yes", near.home.path("agent").display())),
        "{ran}"
    );
    assert!(ran.ends_with(" -- gpu muxhive bridge\n") && !ran.contains("Host"), "{ran}");
}

#[test]
fn a_command_that_does_not_lead_to_a_bridge_is_diagnosed() {
    let (far, near) = (Machine::new(), Machine::new());
    let home = far.home.path("x").parent().unwrap().display().to_string();
    let home = muxhive_os::shell::quoted(&home);
    let without_input = format!("/usr/bin/env -i HOME={home} '{MUXHIVE}' bridge </dev/null");
    for (command, words) in [
        (&["/usr/bin/env", "PATH=/no/such/folder"][..], "no muxhive is on its PATH"),
        (&["/no/such/program"], "cannot run /no/such/program"),
        (&["no-such-program exec -i box"], "without quotes"),
        (&[MUXHIVE], "leave your `muxhive` out"),
        (&[MUXHIVE, "bridge"], "leave your `muxhive` out"),
        (&["/bin/sh", "-c", &without_input], "passes input on"),
        (&["/bin/sh", "-c", "echo \"error: unrecognized subcommand '$1'\" >&2; exit 2"], "too old"),
        (&["/bin/sh", "-c", "while echo noise; do :; done"], "floods"),
    ] {
        let (code, printed) = near.run(&[&["host", "add", "gpu", "--"], command].concat());
        assert!(code == 1 && printed.contains(words), "{command:?}: {printed}");
    }
}

#[test]
fn an_agent_cannot_open_a_bridge() {
    let machine = Machine::new();
    machine.json(&["ping"]);
    symlink("/bin/bash", machine.home.path("claude")).unwrap();
    let script = format!("'{MUXHIVE}' bridge </dev/null; :\n");
    let output = finish(&mut machine.home.command(machine.home.path("claude")), script.as_bytes());
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("\"frame\":\"refused\"") && printed.contains("only the operator"), "{printed}");
}

/// Returns the sender and the first line of each mail in the operator's inbox, once the last is `last`.
fn inbox_ending_with(machine: &Machine, last: &str) -> Vec<String> {
    let inbox = || -> Vec<String> {
        let mails = machine.json(&["mail", "list", "operator"])["mail"].take();
        let line = |mail: &Value| {
            let first_line = mail["body"].as_str().unwrap().lines().next().unwrap();
            format!("{}: {first_line}", mail["from"].as_str().unwrap())
        };
        mails.as_array().unwrap().iter().map(line).collect()
    };
    until("the last mail", || inbox().last().is_some_and(|line| line.ends_with(last)));
    inbox()
}

#[test]
fn mail_crosses_once_around_a_removed_host_and_a_restart_of_both_sidecars() {
    let (far, near) = (Machine::new(), Machine::new());
    far.json(&["mail", "send", "operator", "before the link"]);
    join(&near, "gpu", &far);
    inbox_ending_with(&near, "before the link");
    let address = format!("operator@{}", far.json(&["roster"])["hosts"][0]["name"].as_str().unwrap());
    near.json(&["mail", "send", "operator@gpu", "down"]);
    near.json(&["host", "remove", "gpu"]);
    far.json(&["mail", "send", &address, "up"]);
    near.kill_sidecar();
    far.kill_sidecar();
    join(&near, "gpu", &far);
    inbox_ending_with(&near, "up");
    near.json(&["mail", "send", "nobody@gpu", "astray"]);
    let bounce = "muxhive: nobody@gpu cannot be reached: no member on gpu has that name.";
    assert_eq!(
        inbox_ending_with(&near, bounce),
        ["operator@gpu: before the link", "operator@gpu: up", bounce]
    );
    assert_eq!(inbox_ending_with(&far, "down"), ["operator: before the link", "operator: down"]);
}
