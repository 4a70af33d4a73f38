//! What the commands print about another host, which is a second scratch HOME that `env` leads to.

use std::path::Path;

use serde_json::json;

use crate::support::{Machine, until};

/// Adds `far` as the host `gpu`, by a script in the near HOME that the test can break.
fn join(near: &Machine, far: &Machine) -> String {
    near.home.write("reach", "exec /usr/bin/env \"$@\"");
    let script = near.home.path("reach");
    let home = format!("HOME={}", far.home.path("").to_str().unwrap().trim_end_matches('/'));
    let path = format!("PATH={}", Path::new(env!("CARGO_BIN_EXE_muxhive")).parent().unwrap().display());
    let (code, printed) =
        near.run(&["host", "add", "gpu", "--", "/bin/sh", script.to_str().unwrap(), &home, &path]);
    assert_eq!(code, 0, "{printed}");
    printed
}

#[test]
fn a_host_is_added_listed_and_removed() {
    let (far, near) = (Machine::new(), Machine::new());
    assert!(near.run(&["host"]).1.starts_with("No hosts."));
    assert!(join(&near, &far).starts_with("gpu is connected.\n\nIt has no agents yet."));
    assert_eq!(
        near.json(&["host", "list"]),
        json!({"hosts": [{"name": "gpu", "state": "connected", "reason": null}]})
    );
    assert!(near.run(&["doctor"]).1.contains("ok    host gpu: connected"));
    assert!(near.run(&["host", "remove", "gpu"]).1.starts_with("gpu is off this floor."));
    assert_eq!(near.json(&["host", "list"]), json!({"hosts": []}));
    assert!(near.json(&["status"]).get("hosts").is_none());
}

#[test]
fn each_list_says_that_a_host_is_cut_off() {
    let (far, near) = (Machine::new(), Machine::new());
    join(&near, &far);
    near.home.write("reach", "echo the cable is out >&2; exit 1");
    far.kill_sidecar();
    until("the host to be unreachable", || {
        near.json(&["host", "list"])["hosts"][0]["state"] == "unreachable"
    });
    for command in [&["status"][..], &["host", "list"], &["doctor"], &["jump", "api@gpu"]] {
        let (_, printed) = near.run(command);
        assert!(
            printed.contains("unreachable") && printed.contains("the cable is out"),
            "{command:?}: {printed}"
        );
    }
    for command in ["approvals", "queue", "history", "schedule", "next"] {
        let (code, printed) = near.run(&[command]);
        assert!(code == 0 && printed.contains("gpu is unreachable, so its agents are left out"), "{printed}");
    }
    for control in [&["pause", "@worker"][..], &["queue", "hold", "--all"], &["queue", "release", "--all"]] {
        let (code, printed) = near.run(control);
        assert!(code == 1 && printed.contains("gpu is not reached"), "{control:?}: {printed}");
    }
    assert!(near.run(&["wait", "@all"]).1.contains("gpu is unreachable, so its agents are left out"));
    assert!(near.run(&["memory", "list", "api@gpu"]).1.contains("memory stays on its host"));
    assert!(near.run(&["uninstall"]).1.contains("Host gpu keeps its own muxhive"));
}

#[test]
fn spawn_is_answered_by_its_host() {
    let (far, near) = (Machine::new(), Machine::new());
    join(&near, &far);
    let (code, printed) = near.run(&["spawn", "api", "--host", "gpu", "--cwd", "shop"]);
    assert!(code == 1 && printed.contains("gpu: no tmux or zellij is watched there"), "{printed}");
}
