//! The sidebar in tmux, on the oldest and the newest release, with each layout compared before and after.

use std::path::Path;

use muxhive_protocol::{Panes, SidebarState, State};

use crate::rig::{HOME, Journey, MuxKind, PROJECT, Rig, Tier, stays, step, until, until_some};

/// A person's config, with a hook of their own where the sidebar needs one.
const CONFIG: &str = r##"
set -g pane-base-index 1
set -g remain-on-exit failed
set-hook -g session-window-changed 'set -gF @visited "#{window_id}"'
"##;

pub fn journeys() -> Vec<Journey> {
    let journey = |release: &str, behaviour: &str, tier, body: fn(&Rig)| {
        let run = move || body(&Rig::configured(MuxKind::Tmux, CONFIG));
        Journey::new(format!("tmux-{release}::sidebar_{behaviour}"), tier, run)
    };
    let on_release = |(release, tier)| {
        [
            journey(release, "follows_the_person_and_leaves_layouts_as_they_were", tier, follows),
            journey(release, "goes_cleanly_however_it_is_ended", Tier::Full, goes_cleanly),
        ]
    };
    [("3.2a", Tier::Full), ("3.3a", Tier::Full), ("3.7c", Tier::Quick)]
        .into_iter()
        .flat_map(on_release)
        .collect()
}

/// Runs a tmux command whose words have no spaces in them.
fn tmux(rig: &Rig, command: &str) -> String {
    rig.mux.command(&Vec::from_iter(command.split(' '))).trim().to_owned()
}

/// Returns a window's layout and zoom, with each pane's number and whether it is the active or the last one.
fn arrangement(rig: &Rig, window: &str) -> String {
    let panes = "#{P:#{pane_id}=#{pane_index}:#{pane_active}#{pane_last};}";
    tmux(rig, &format!("display -p -t {window} #{{window_layout}}/#{{window_zoomed_flag}}/{panes}"))
}

#[track_caller]
fn returns_to(rig: &Rig, window: &str, before: &str) {
    until(&format!("{window} to be {before} again"), || arrangement(rig, window) == before);
}

/// Returns the window and the pane of each sidebar.
fn sidebars(rig: &Rig) -> Vec<(String, String)> {
    let listing = tmux(rig, "list-panes -a -F #{window_id}/#{pane_id}/#{pane_start_command}");
    let lines = listing.lines().filter(|line| line.ends_with("--sidebar"));
    let rows = lines.map(|line| Vec::from_iter(line.split('/').map(str::to_owned)));
    rows.map(|row| (row[0].clone(), row[1].clone())).collect()
}

/// Waits until the only sidebar is at the side of this window, and returns its pane.
#[track_caller]
fn sidebar_in(rig: &Rig, window: &str) -> String {
    until_some(&format!("the sidebar at the side of {window}"), || {
        let [(found, pane)] = &sidebars(rig)[..] else { return None };
        let format = "#{pane_at_top}#{pane_at_right}#{pane_at_bottom}:#{pane_width}";
        (found == window && tmux(rig, &format!("display -p -t {pane} {format}")) == "111:36")
            .then(|| pane.clone())
    })
}

/// Waits until a pane has drawn something, and returns the first line of that.
fn first_line(rig: &Rig, pane: &str) -> String {
    let screen = || tmux(rig, &format!("capture-pane -p -t {pane}"));
    until_some(&format!("{pane} to draw"), || screen().lines().next().map(str::to_owned))
}

/// Lists the options and hooks that the sidebar could leave behind.
fn settings(rig: &Rig) -> [String; 5] {
    ["show-hooks -g", "show-hooks -gw", "show-hooks -t work:", "show -t work:", "show -w -t @0"]
        .map(|it| tmux(rig, it))
}

/// Gives the first window four panes of uneven sizes.
fn split_unevenly(rig: &Rig) {
    tmux(rig, "split-window -h -l 83 -t @0 ; split-window -v -l 11 -t @0 ; split-window -h -l 30 -t @0");
}

fn follows(rig: &Rig) {
    split_unevenly(rig);
    let api = rig.open(&Path::new(PROJECT).join("api"));
    tmux(rig, "split-window -h -l 47 ; new-window -d ; split-window -d -t @2 ; resize-pane -Z -t @2");
    tmux(rig, "select-window -t @0 ; set -w -t @0 synchronize-panes on");
    api.reports("done");
    let [first, second, zoomed] = ["@0", "@1", "@2"].map(|window| arrangement(rig, window));
    let panes = |arrangement: &str| arrangement.rsplit('/').next().unwrap().to_owned();

    step("on, twice, adds one pane, and changes no pane's number or focus");
    for _ in 0..2 {
        assert!(rig.muxhive.json::<SidebarState>(&["sidebar", "on"]).on);
    }
    let sidebar = sidebar_in(rig, "@0");
    assert_eq!(panes(&arrangement(rig, "@0")), format!("{}{sidebar}=5:00;", panes(&first)));
    until("the sidebar to list the agent", || {
        rig.mux.command(&["capture-pane", "-p", "-t", &sidebar]).contains("api")
    });

    step("it is no pane of muxhive's, and keys for all panes pass it by");
    assert!(rig.muxhive.json::<Panes>(&["pane", "tree"]).panes.iter().all(|pane| pane.pane != sidebar));
    assert_eq!(rig.muxhive.run(&["pane", "split", &sidebar], b"").code, Some(1));
    rig.person.types("qq");
    rig.person.sees("qq");

    step("it follows the person, whose own hook still runs");
    rig.person.press(&["C-b", "1"]);
    assert_eq!(sidebar_in(rig, "@1"), sidebar);
    returns_to(rig, "@0", &first);
    assert_eq!(tmux(rig, "show -gv @visited"), "@1");

    step("it stays out of a zoomed window, and a window that it leaves stays zoomed");
    tmux(rig, "resize-pane -Z -t @1 ; select-window -t @2");
    stays("the zoom stays", || arrangement(rig, "@2") == zoomed);
    assert_eq!(rig.muxhive.agents()[0].state, State::Done);
    tmux(rig, "resize-pane -Z -t @2");
    sidebar_in(rig, "@2");
    returns_to(rig, "@1", &second.replace("/0/", "/1/"));
    tmux(rig, "resize-pane -Z -t @1");

    step("fast switching, with the sidecar dead, loses nothing");
    rig.kill_sidecar();
    for window in ["@0", "@1", "@2"].iter().cycle().take(31) {
        tmux(rig, &format!("select-window -t {window}"));
    }
    assert_eq!(sidebar_in(rig, "@0"), sidebar);
    returns_to(rig, "@1", &second);
    returns_to(rig, "@2", &zoomed.replace("/1/", "/0/"));

    step("a split made meanwhile is kept, and the other panes get their widths back");
    tmux(rig, "split-window -d -h -t %1 ; select-window -t @1");
    sidebar_in(rig, "@1");
    let widths = tmux(rig, "list-panes -t @0 -F #{pane_width}");
    let widths = Vec::from_iter(widths.lines().map(|width| width.parse::<u32>().unwrap()));
    assert_eq!([widths[0], widths[1] + 1 + widths[2], widths[3], widths[4]], [36, 83, 52, 30]);

    step("it goes back to the side after a rotation, a split of its own pane, and one of tmux's layouts");
    tmux(rig, "rotate-window -t @1");
    sidebar_in(rig, "@1");
    let new = tmux(rig, &format!("split-window -v -t {sidebar} -P -F #{{pane_id}}"));
    sidebar_in(rig, "@1");
    assert_eq!(tmux(rig, &format!("display -p -t {new} #{{pane_width}}")), "25");
    tmux(rig, &format!("kill-pane -t {new}"));
    tmux(rig, "select-layout -t @1 even-vertical");
    sidebar_in(rig, "@1");
    rig.muxhive.ok(&["sidebar", "off"]);
    assert_eq!(tmux(rig, "list-panes -t @1 -F #{pane_width}"), "120\n120");
}

fn goes_cleanly(rig: &Rig) {
    split_unevenly(rig);
    tmux(rig, "set-hook -t work: session-window-changed refresh-client");
    let first = arrangement(rig, "@0");
    let before = settings(rig);
    let switch_on = || {
        rig.muxhive.ok(&["sidebar", "on"]);
        sidebar_in(rig, "@0")
    };
    let is_gone = || {
        returns_to(rig, "@0", &first);
        until("the options and hooks to be as they were", || settings(rig) == before);
        assert_eq!(sidebars(rig), []);
    };

    step("off, the bare command and down each take it out");
    for command in [&["sidebar", "off"][..], &["sidebar"], &["down"]] {
        switch_on();
        rig.muxhive.ok(command);
        is_gone();
    }

    step("killing its pane switches it off, even with the sidecar dead");
    let sidebar = switch_on();
    rig.person.sees(&first_line(rig, &sidebar));
    rig.kill_sidecar();
    tmux(rig, &format!("kill-pane -t {sidebar}"));
    is_gone();

    step("it keeps no window open, and outlasts one that is killed");
    switch_on();
    for end in ["kill-pane", "kill-window"] {
        let shell = rig.open(&Path::new(HOME).join("brief"));
        sidebar_in(rig, &tmux(rig, &format!("display -p -t {} #{{window_id}}", shell.id)));
        tmux(rig, &format!("{end} -t {}", shell.id));
        sidebar_in(rig, "@0");
        assert_eq!(tmux(rig, "list-windows -F #{window_id}"), "@0");
    }

    step("each session has its own, and a second client shares its session's");
    let second = rig.second_person(None);
    second.sees(&first_line(rig, &sidebar_in(rig, "@0")));
    let far = tmux(rig, "new-session -d -s far -x 120 -y 40 -P -F #{pane_id}");
    assert_eq!(sidebars(rig).len(), 1);
    tmux(rig, &format!("send-keys -t {far} muxhive Space sidebar Space on Enter"));
    until("a second sidebar", || sidebars(rig).len() == 2);
    tmux(rig, &format!("kill-pane -t {far}"));
    until("that session to end", || tmux(rig, "list-sessions -F #{session_name}") == "work");
    second.close_terminal();

    step("uninstall takes it out");
    rig.muxhive.ok(&["uninstall"]);
    is_gone();

    step("it leaves a window that is too narrow, and comes back");
    switch_on();
    rig.person.resizes_to(60);
    until("the sidebar to go", || sidebars(rig).is_empty());
    rig.person.resizes_to(140);
    sidebar_in(rig, "@0");
    rig.muxhive.ok(&["sidebar", "off"]);
    rig.person.resizes_to(60);
    until("the window to shrink", || tmux(rig, "display -p -t @0 #{window_width}") == "60");
    let refusal = rig.muxhive.run(&["sidebar", "on"], b"");
    assert!(refusal.code == Some(1) && refusal.stderr.contains("needs 72"), "{refusal}");
    assert_eq!(settings(rig), before);
}
