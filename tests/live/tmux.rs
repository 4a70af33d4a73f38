//! What `muxhive up` adds to a running tmux, and `down` takes away.

use std::path::Path;

use muxhive_protocol::State;

use crate::rig::{CLAUDE, Journey, MuxKind, PROJECT, Rig, Tier, step, until, write_file};

pub fn journeys() -> Vec<Journey> {
    vec![
        Journey::new(
            "tmux::up_adds_a_bar_and_a_floor_that_jumps_and_down_removes_them",
            Tier::Quick,
            down_removes_what_up_adds,
        ),
        Journey::new("tmux::plugin_brings_it_up_with_the_server", Tier::Full, plugin_starts_with_the_server),
        Journey::new(
            "tmux::snippets_place_the_bar_and_keys_and_next_crosses_sessions",
            Tier::Full,
            snippets_place_the_bar_and_keys,
        ),
    ]
}

fn plugin_starts_with_the_server() {
    let script = write_file("muxhive.tmux", include_str!("../../tmux-scripts/muxhive.tmux"));
    let rig = Rig::configured(MuxKind::Tmux, &format!("run-shell 'sh {}'\n", script.display()));
    rig.open(&Path::new(PROJECT).join("billing")).reports("needs_you");
    rig.person.sees("billing needs you");
}

fn snippets_place_the_bar_and_keys() {
    let config =
        [include_str!("../../tmux-scripts/status.conf"), include_str!("../../tmux-scripts/keys.conf")];
    let rig = Rig::configured(MuxKind::Tmux, &config.concat());
    let far_pane = rig.mux.command(&["new-session", "-d", "-s", "far", "-P", "-F", "#{pane_id}"]);
    rig.muxhive.ok(&["report", "needs_you", "--target", far_pane.trim()]);
    until("the bar on the left", || {
        rig.person.screen().lines().last().is_some_and(|bar| bar.starts_with("[work] ▲ project"))
    });
    assert_eq!(rig.person.screen().matches("needs you").count(), 1);
    rig.person.press(&["M-N"]);
    rig.person.sees("[far]");
    for (key, shows) in
        [("M-P", "refuses `pause`"), ("M-H", "`halt`: it is a shell"), ("M-S", "Steer project")]
    {
        rig.person.press(&[key]);
        rig.person.sees(shows);
    }
    rig.person.press(&["Escape", "M-F"]);
    rig.person.sees("q close");
}

fn down_removes_what_up_adds() {
    let rig = Rig::new(MuxKind::Tmux);
    rig.mux.command(&["set", "-g", "status-right", "mine #{session_name} \"%Y\" #[bold]too"]);
    rig.mux.command(&["bind", "P", "display", "my own key"]);
    let tmux_settings = || {
        let listings: [&[&str]; 4] = [&["show", "-g"], &["show"], &["show-hooks", "-g"], &["list-keys"]];
        listings.map(|args| rig.mux.command(args))
    };
    let before = tmux_settings();
    let bar = || rig.person.screen().lines().last().unwrap_or_default().to_owned();
    // Window names come and go on the left, so only what follows the last of them is compared.
    let right_of_bar =
        || bar().split_once("    ").map(|(_, right)| right.trim().to_owned()).unwrap_or_default();
    rig.person.sees("mine work");
    let plain_bar = right_of_bar();

    step("an agent that needs the person, from before `up`");
    let agent = rig.launch(&CLAUDE, "billing");
    agent.ready();
    agent.prompt("DO[run touch x]");
    agent.shows(CLAUDE.permission.shows);
    let shell = rig.shell();
    shell.visit();

    step("up, twice, adds a segment to the person's own bar");
    rig.up();
    rig.up();
    agent.await_state(&[State::NeedsYou]);
    until("the segment", || right_of_bar() != plain_bar && right_of_bar().contains(&plain_bar));
    assert_eq!(rig.mux.focused().as_ref(), Some(&shell.id), "the person's focus moved");

    step("the floor opens in a popup, and Enter jumps");
    let above_bar = || rig.person.screen().trim_end().rsplit_once('\n').unwrap_or_default().0.to_owned();
    until("the shell", || !above_bar().contains("billing"));
    rig.person.press(&["C-b", "F"]);
    until("the floor", || above_bar().contains("billing"));
    rig.person.press(&["Enter"]);
    until("the jump", || rig.mux.focused().as_ref() == Some(&agent.id));
    rig.person.sees(CLAUDE.permission.shows);

    step("next jumps");
    shell.visit();
    rig.muxhive.ok(&["next"]);
    until("the jump", || rig.mux.focused().as_ref() == Some(&agent.id));
    assert!(!agent.dir.join("x").exists(), "the floor's Enter reached the agent");

    step("down gives back options, hooks and keys exactly");
    rig.muxhive.ok(&["down"]);
    assert_eq!(tmux_settings(), before);
    until("the plain bar", || right_of_bar() == plain_bar);
}
