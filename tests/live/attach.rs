//! `muxhive attach` in tmux, which is what a jump runs on another host: whoever is attached there keeps their place.

use std::path::Path;

use muxhive_protocol::State;

use crate::rig::{Journey, MuxKind, PROJECT, Rig, Tier, step, until};

pub fn journeys() -> Vec<Journey> {
    let journey = |release| {
        Journey::new(
            format!("tmux-{release}::attach_leaves_the_person_where_they_are"),
            Tier::Full,
            leaves_the_person,
        )
    };
    ["3.2a", "3.3a", "3.7c"].map(journey).into()
}

fn leaves_the_person() {
    let rig = Rig::new(MuxKind::Tmux);
    rig.up();
    let job = rig.open(Path::new(PROJECT));
    job.reports("working");
    rig.muxhive.ok(&["name", &job.id, "job"]);
    rig.shell().visit();
    let tmux = |line: &str| rig.mux.command(&Vec::from_iter(line.split(' ')));
    let sessions = || tmux("list-sessions -F #{session_name}");
    let own_session = sessions();
    let size = || tmux(&format!("display -p -t {} #{{window_width}}x#{{window_height}}", job.id));
    let size_before = size();
    let attach = || {
        tmux("-L visitor new-session -d -x 50 -y 15 env -u TMUX muxhive attach job");
        until("the visitor to be in the pane", || rig.mux.focused_panes().contains(&job.id));
    };

    step("a small terminal attaches and types, and the person's window and the pane's size stay");
    attach();
    tmux("-L visitor send-keys typed-by-visitor");
    job.shows("typed-by-visitor");
    assert!(rig.mux.focused_panes().contains(&rig.shell().id));
    assert_eq!(size(), size_before);

    step("the visitor may be out of sight, so its pane does not count as watched");
    job.reports("done");
    let panes: muxhive_protocol::Panes = rig.muxhive.json(&["pane", "tree"]);
    assert!(panes.panes.iter().all(|pane| pane.focused != (pane.pane == job.id)), "{panes:?}");
    assert_eq!(rig.muxhive.agents()[0].state, State::Done);

    step("a jump keeps the person in their own session");
    rig.muxhive.ok(&["jump", "job"]);
    assert_eq!(tmux(&format!("list-clients -t {} -F #{{pane_id}}", own_session.trim())).trim(), job.id);
    rig.shell().visit();

    step("the visit's session goes with its terminal, and the pane stays");
    tmux("-L visitor kill-server");
    until("the visit's session to go", || sessions() == own_session);
    job.shows("typed-by-visitor");

    step("the visit ends with the pane");
    attach();
    tmux(&format!("kill-pane -t {}", job.id));
    until("the visitor to leave", || rig.mux.focused_panes() == [rig.shell().id.clone()]);
    assert_eq!(sessions(), own_session);
}
