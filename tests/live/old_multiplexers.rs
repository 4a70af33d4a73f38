//! The oldest tmux and zellij that muxhive works in, and the releases before them, which it refuses.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::rig::{HOME, Journey, MuxKind, PROJECT, Rig, Tier, step, until};
use crate::{floor, hive, lifecycle, sleep, tab_lights, zellij, zellij_writes};

/// The journeys that run on tmux 3.2a, besides those that run on every release.
const IN_TMUX: [&str; 5] = [
    "claude::tmux::does_the_main_job_and_uninstalls",
    "claude::tmux::floor_keys_act_once_with_two_clients_and_after_a_reattach",
    "claude::tmux::floor_panes_are_listed_read_split_focused_typed_into_and_closed",
    "tmux::floor_notice_comes_when_the_terminal_has_lost_the_focus",
    "tmux::floor_shows_hostile_text_as_text",
];

/// The journeys that run on zellij 0.44. Together they use every action that muxhive sends to zellij.
const IN_ZELLIJ: [&str; 12] = [
    "claude::zellij::does_the_main_job_and_uninstalls",
    "claude::zellij::floor_keys_act_once_with_two_clients_and_after_a_reattach",
    "claude::zellij::floor_panes_are_listed_read_split_focused_typed_into_and_closed",
    "claude::zellij::hive_caps_what_agents_spawn",
    "claude::zellij::sleeps_wakes_and_restarts_in_its_pane",
    "zellij::floor_outlasts_a_reattach_its_pane_and_the_sidecar",
    "zellij::layouts_show_the_floor_and_next_crosses_sessions",
    "zellij::quit_still_quits",
    "zellij::status_and_send_work_without_the_plugin",
    "zellij::tab_lights_keep_the_persons_names",
    "zellij::up_adds_a_floor_that_jumps_and_down_removes_it",
    "zellij::write_scrolls_nobody_and_lands_once_with_two_clients",
];

pub fn journeys() -> Vec<Journey> {
    let mut journeys = vec![
        Journey::new("tmux-3.1::up_is_refused_with_the_version_needed", Tier::Full, old_tmux_is_refused),
        Journey::new(
            "zellij-0.43.1::up_is_refused_with_the_version_needed",
            Tier::Compiled,
            old_zellij_is_refused,
        ),
        Journey::new("zellij-0.44.3::up_names_what_it_cannot_do", Tier::Compiled, zellij_limits_are_named),
        Journey::new(
            "zellij::of_unknown_version_is_driven_like_the_oldest",
            Tier::Full,
            unknown_zellij_works,
        ),
    ];
    journeys.extend(Journey::on_release("tmux-3.2a", Tier::Full, on_newest(), &IN_TMUX));
    journeys.extend(Journey::on_release("zellij-0.44.3", Tier::Compiled, on_newest(), &IN_ZELLIJ));
    journeys
}

/// Returns the journeys from which those for an old release are chosen.
fn on_newest() -> Vec<Journey> {
    let all = [
        floor::journeys,
        hive::journeys,
        lifecycle::journeys,
        sleep::journeys,
        tab_lights::journeys,
        zellij::journeys,
        zellij_writes::journeys,
    ];
    all.into_iter().flat_map(|journeys| journeys()).collect()
}

#[track_caller]
fn assert_up_is_refused(rig: &Rig, why: &str) {
    let refused = rig.muxhive.run(&["up"], b"");
    assert!(refused.code == Some(1) && refused.stderr.contains(why), "{refused}");
}

fn old_tmux_is_refused() {
    let rig = Rig::new(MuxKind::Tmux);
    let settings = || rig.mux.command(&["show", "-g", ";", "show-hooks", "-g", ";", "list-keys"]);
    let before = settings();
    assert_up_is_refused(&rig, "this tmux is 3.1, and muxhive needs 3.2a or later");
    assert_eq!(settings(), before);
}

fn old_zellij_is_refused() {
    assert_up_is_refused(
        &Rig::new(MuxKind::Zellij),
        "zellij 0.43.1 is too old: muxhive needs 0.44.1 or later",
    );
}

fn zellij_limits_are_named() {
    let rig = Rig::new(MuxKind::Zellij);
    rig.up();
    let printed = rig.muxhive.ok(&["up"]);
    assert!(printed.contains("cannot choose the side") && printed.contains("version is 0.44.3"), "{printed}");
}

fn unknown_zellij_works() {
    let copy = Path::new(HOME).join(".local/bin/zellij");
    let copied = Command::new("sh").args(["-c", r#"cp "$(command -v zellij)" "$0""#]).arg(&copy).status();
    assert!(copied.unwrap().success());
    let rig = Rig::new(MuxKind::Zellij);
    // The server's binary is gone, as after an upgrade of zellij.
    fs::remove_file(copy).unwrap();
    rig.up();
    assert!(rig.muxhive.ok(&["up"]).contains("version is unknown"));

    step("the bar comes and goes, and takes no focus");
    let (shell, agent) = (rig.shell(), rig.open(&Path::new(PROJECT).join("billing")));
    shell.visit();
    for _ in 0..2 {
        agent.reports("needs_you");
        until("the bar, in the first row of the pane", || {
            rig.person.screen().lines().nth(1).is_some_and(|row| row.contains("billing needs you"))
        });
        assert_eq!(rig.mux.focused().as_ref(), Some(&shell.id));
        agent.reports("working");
        until("the bar to close", || !rig.mux.command(&["list-panes", "--all"]).contains("muxhive bar"));
    }

    step("a split opens in its pane's tab, and takes no focus");
    let new = rig.muxhive.ok(&["pane", "split", &agent.id, "--down"]);
    assert_eq!(rig.mux.focused(), Some(shell.id));
    rig.pane(new.trim()).visit();
    until("both shells", || rig.person.screen().matches("dev$").count() == 2);
}
