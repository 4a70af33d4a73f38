//! The light beside the name of each tmux window and zellij tab.

use std::path::Path;
use std::process::Command;

use crate::rig::{Journey, MuxKind, PROJECT, Pane, Rig, Tier, stays, step, until, write_file};

const CONFIG: &str = ".config/muxhive/config.toml";
const LIGHTS_ON: &str = "floor.tab_lights = true\nfloor.corner = false\nnotices.via = []";

pub fn journeys() -> Vec<Journey> {
    let in_tmux = |release| {
        Journey::new(format!("tmux-{release}::window_lights_show_expire_and_go"), Tier::Full, window_lights)
    };
    let in_zellij = Journey::new("zellij::tab_lights_keep_the_persons_names", Tier::Full, tab_lights);
    vec![in_tmux("3.2a"), in_tmux("3.3a"), in_tmux("3.7c"), in_zellij]
}

fn open<'a>(rig: &'a Rig, name: &str) -> Pane<'a> {
    rig.open(&Path::new(PROJECT).join(name))
}

fn window_lights() {
    let rig = Rig::new(MuxKind::Tmux);
    let api = open(&rig, "api");
    let beside = rig.mux.command(&["split-window", "-d", "-P", "-F", "#{pane_id}"]);
    let beside = rig.pane(beside.trim());
    rig.mux.command(&["rename-window", "api", ";", "set", "-g", "status-interval", "1"]);
    rig.mux.command(&["rename-window", "-t", "@0", "own"]);
    let settings = || [&["show", "-gw"][..], &["show", "-w", "-t", "@1"]].map(|args| rig.mux.command(args));
    let before = settings();

    step("by default nothing of a window changes");
    rig.up();
    api.reports("working");
    rig.person.sees("working");
    assert_eq!(settings(), before);

    step("a window shows its most urgent light, and one with no agent none");
    write_file(CONFIG, LIGHTS_ON);
    rig.person.sees("0:own- 1:api*●");
    beside.reports("needs_you");
    rig.person.sees("1:api*▲");
    assert_eq!(rig.mux.command(&["display", "-p", "#{window_name}"]), "api\n");

    step("a light that no sidecar confirms becomes unknown");
    rig.kill_sidecar();
    rig.person.sees("1:api*?");
    beside.reports("error");
    rig.person.sees("1:api*✗");

    step("the config and down each take them out");
    write_file(CONFIG, "");
    until("the options to be as they were", || settings() == before);
    write_file(CONFIG, LIGHTS_ON);
    rig.person.sees("1:api*✗");
    rig.muxhive.ok(&["down"]);
    assert_eq!(settings(), before);

    step("the person's own format places the light");
    let own_format = "<#{T:@muxhive_light}#W>";
    rig.mux.command(&["set", "-g", "window-status-current-format", own_format]);
    rig.up();
    rig.person.sees("<✗api>");
    assert_eq!(rig.mux.command(&["show", "-gv", "window-status-current-format"]).trim(), own_format);

    step("doctor names each session that hides the bar");
    rig.mux.command(&["new-session", "-d", "-s", "bare", ";", "set", "-t", "bare:", "status", "off"]);
    rig.mux.command(&["set", "-t", "work:", "status-right", "mine"]);
    let report = rig.muxhive.run(&["doctor"], b"").stdout;
    assert!(
        report.contains("bare has no status line") && report.contains("work has a status-right"),
        "{report}"
    );
}

fn tab_lights() {
    let rig = Rig::new(MuxKind::Zellij);
    write_file(CONFIG, LIGHTS_ON);
    rig.up();
    let names_are = |names: &[&str]| {
        until(&format!("the tabs {names:?}"), || {
            rig.mux.command(&["query-tab-names"]).lines().eq(names.iter().copied())
        });
    };
    let tab_bar_shows = |text: &str| {
        let tab_bar =
            || rig.person.screen().lines().next().unwrap_or_default().replace(['\u{a0}', '\u{202f}'], " ");
        until(&format!("{text:?} in the tab bar"), || tab_bar().contains(text));
    };

    step("an unnamed tab goes on showing its pane's title");
    // zellij 0.44 shows a title in the pane's frame, and never in the tab bar.
    let version = Command::new("zellij").arg("--version").output().unwrap().stdout;
    let shown = |title| if version.starts_with(b"zellij 0.44.") { "Tab #2" } else { title };
    let web = open(&rig, "web");
    web.reports("working");
    for title in ["first", "second"] {
        web.run(&format!(r"PROMPT_COMMAND=; printf '\e]0;{title}\a'"));
        tab_bar_shows(&format!("{} ●", shown(title)));
    }

    step("a named tab keeps its name, also one that is typed while its light changes");
    let api = open(&rig, "api");
    // Without a tab's id this is two actions, after which zellij's CLI has been seen to hang.
    rig.mux.command(&["rename-tab", "--tab-id", "2", "api"]);
    api.reports("needs_you");
    tab_bar_shows("api ▲");
    rig.person.press(&["C-t", "r", "b", "i"]);
    tab_bar_shows("bi");
    api.reports("error");
    stays("the name is left alone", || {
        rig.mux.command(&["query-tab-names"]).lines().last().is_none_or(|name| name == "bi")
    });
    rig.person.press(&["l", "l", "Enter"]);
    tab_bar_shows("bill ✗");
    assert!(rig.muxhive.agents().iter().any(|agent| agent.position == "work:bill"));

    step("the plugin takes out the lights of a dead sidecar");
    let own_names = ["Tab #1", "Tab #2", "bill"];
    rig.kill_sidecar();
    names_are(&own_names);
    api.reports("needs_you");
    tab_bar_shows("bill ▲");

    step("a detached session has its own names, and the lights come back with the person");
    rig.detach();
    names_are(&own_names);
    rig.attach();
    tab_bar_shows("bill ▲");

    step("down takes them out");
    rig.muxhive.ok(&["down"]);
    names_are(&own_names);
    tab_bar_shows(shown("second"));

    step("`sidebar` names the layout");
    let refusal = rig.muxhive.run(&["sidebar", "on"], b"");
    assert!(refusal.code == Some(1) && refusal.stderr.contains("layouts/sidebar.kdl"), "{refusal}");
}
