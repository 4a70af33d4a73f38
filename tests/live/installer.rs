//! The release in `MUXHIVE_RELEASE`, installed on a machine with no Rust. tests/installed builds it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Instant;

use crate::lifecycle::binary;
use crate::rig::{
    HOME, Journey, MuxKind, OTHER_BUILD, PLUGIN_QUESTION, PROJECT, Rig, Tier, step, until, write_file,
};

pub fn journeys() -> Vec<Journey> {
    let in_mux = |mux| {
        let name = format!("installer::{mux}::takes_an_archive_to_a_live_floor");
        Journey::new(name, Tier::OnlyByName, move || archive_leads_to_a_live_floor(mux))
    };
    let plugin = Journey::new("installer::tmux::plugin_installs_it", Tier::OnlyByName, plugin_installs_it);
    vec![in_mux(MuxKind::Tmux), in_mux(MuxKind::Zellij), plugin]
}

/// Removes the binaries that every journey is given.
fn remove_muxhive() {
    for name in ["muxhive", "muxhive-hook"] {
        fs::remove_file(binary().with_file_name(name)).unwrap();
    }
}

/// Writes the installer where a clone in `~/plugin` has it.
fn write_installer() {
    write_file("plugin/scripts/installer.sh", include_str!("../../scripts/installer.sh"));
}

fn archive_leads_to_a_live_floor(mux: MuxKind) {
    remove_muxhive();
    write_installer();
    let rig = Rig::new(mux);
    let (person, shell) = (&rig.person, rig.shell());
    shell.run("command -v cargo rustc rustup muxhive || echo $((6 * 7))none");
    person.sees("42none");

    step("the installer, and the first run");
    let started = Instant::now();
    shell.run(&format!("sh ~/plugin/scripts/installer.sh --from {OTHER_BUILD} && muxhive"));
    person.sees("Go ahead?");
    person.press(&["Enter"]);
    if mux == MuxKind::Zellij {
        person.sees(PLUGIN_QUESTION);
        person.press(&["M-f", "y"]);
        person.no_longer_sees("┌ muxhive");
        person.press(&["Enter"]);
    }
    person.sees("No agents yet");
    step(&format!("the floor is open, {:.1?} after the installer was started", started.elapsed()));

    step("the floor is live");
    let agent = rig.open(&Path::new(PROJECT).join("billing"));
    shell.visit();
    agent.reports("needs_you");
    person.sees("billing · needs you");
}

fn plugin_installs_it() {
    remove_muxhive();
    write_installer();
    let script =
        write_file("plugin/tmux-scripts/muxhive.tmux", include_str!("../../tmux-scripts/muxhive.tmux"));
    let link = Path::new(HOME).join("plugin/muxhive.tmux");
    symlink(script, &link).unwrap();
    let run = format!("sh {}", link.display());
    let rig = Rig::configured(MuxKind::Tmux, "set -g display-time 0\nset -g @muxhive-from /nowhere\n");

    step("a failure shows on the status line");
    rig.mux.command(&["run-shell", &run]);
    rig.person.sees("muxhive is not up:");
    assert!(!binary().exists());

    step("with a release to take, it installs muxhive and brings it up");
    rig.mux.command(&["set", "-g", "@muxhive-from", OTHER_BUILD, ";", "run-shell", &run]);
    rig.person.sees("muxhive is installed");
    rig.person.press(&["Enter"]);
    until("the bar", || rig.mux.command(&["show", "-gv", "status-right"]).contains("@muxhive"));
    rig.open(&Path::new(PROJECT).join("billing")).reports("needs_you");
    rig.person.sees("billing needs you");
}
