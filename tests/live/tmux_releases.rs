//! Each tmux release that people run, with a config that has its own prefix, keys and status line.

use std::fs;
use std::path::Path;

use muxhive_protocol::{Control, State};

use crate::benchmark::meters::ProcessCounter;
use crate::rig::{CLAUDE, HOME, Journey, Latch, MuxKind, PROJECT, REST, Rig, Tier, step, until, until_some};

/// The releases that tests/lab/install-tmux installs.
const RELEASES: [(&str, Tier); 6] = [
    ("3.2a", Tier::Full),
    ("3.3a", Tier::Quick),
    ("3.4", Tier::Full),
    ("3.5a", Tier::Full),
    ("3.6a", Tier::Full),
    ("3.7c", Tier::Quick),
];

/// A person's config. Its `status-right` has what some releases print escaped: `$`, a backslash and a control
/// character.
const CONFIG: &str = r##"
set -g prefix C-a
unbind C-b
bind H send-keys my-own-key
bind -r L resize-pane -R 5
set -g base-index 1
set -g status-position top
set -g status-justify absolute-centre
set -g status-right-length 60
set -g status-right '#(echo $HOME; : "${USER}" \$x \\$y) #[fg=red,bold]mine'
set -ga status-right "#(: \e)"
"##;

pub fn journeys() -> Vec<Journey> {
    let mut journeys = Vec::new();
    for (release, tier) in RELEASES {
        let name = format!("claude::tmux-{release}::light_send_and_pause_work_between_up_and_down");
        journeys.push(Journey::new(name, tier, move || light_send_and_pause_work(&rig_for(release))));
        let short_journeys = [
            ("up_and_down_keep_the_persons_keys", keeps_the_persons_keys as fn(&Rig)),
            ("up_and_down_keep_the_persons_status_line", keeps_the_persons_status_line),
            ("split_opens_in_the_panes_folder_whatever_its_name", split_opens_in_the_panes_folder),
            ("panes_redraw_during_a_notice", panes_redraw_during_a_notice),
            ("a_poll_starts_no_process", a_poll_starts_no_process),
        ];
        for (behaviour, body) in short_journeys {
            let name = format!("tmux-{release}::{behaviour}");
            journeys.push(Journey::new(name, Tier::Full, move || body(&rig_for(release))));
        }
    }
    journeys
}

fn rig_for(release: &str) -> Rig {
    let rig = Rig::configured(MuxKind::Tmux, CONFIG);
    assert_eq!(rig.mux.command(&["display", "-p", "#{version}"]).trim(), release);
    rig.person.sees("/home/dev mine");
    rig
}

fn a_poll_starts_no_process(rig: &Rig) {
    rig.up();
    let shell = rig.shell();
    shell.run("echo é$((6 * 7))");
    shell.shows("é42");
    // `up` may still be binding its keys at first.
    until("a poll with no process", || {
        let processes = ProcessCounter::start([rig.muxhive.sidecar_pid() as u32]);
        assert!(rig.muxhive.ok(&["pane", "read", &shell.id]).contains("é42"));
        processes.at_most() == 0
    });
}

/// Lists every option, hook, key and buffer.
fn settings(rig: &Rig) -> Vec<String> {
    let listings = ["show -s", "show -g", "show -gw", "show", "show-hooks -g", "list-keys", "list-buffers"];
    let list = |listing: &str| rig.mux.command(&listing.split(' ').collect::<Vec<_>>());
    listings.map(list).concat().lines().map(str::to_owned).collect()
}

#[track_caller]
fn assert_settings_are(rig: &Rig, before: &[String]) {
    let now = settings(rig);
    let lost: Vec<_> = before.iter().filter(|line| !now.contains(line)).collect();
    let gained: Vec<_> = now.iter().filter(|line| !before.contains(line)).collect();
    assert!(now == before, "lost {lost:#?}\ngained {gained:#?}");
}

fn status_row(rig: &Rig) -> String {
    rig.person.screen().lines().next().unwrap_or_default().to_owned()
}

/// Counts the runs of `mark resumed`, the command that the pause holds back. Each adds a line to its file.
fn tool_runs() -> usize {
    fs::read_to_string(Path::new(HOME).join("marks/resumed")).map_or(0, |marks| marks.lines().count())
}

fn light_send_and_pause_work(rig: &Rig) {
    let before = settings(rig);
    rig.muxhive.ok(&["setup", "claude", "--yes"]);
    rig.up();
    let agent = rig.start(&CLAUDE, "api");

    step("the light follows a turn with a dialog");
    let thought = Latch::new();
    agent.timed_prompt(&format!("{} DO[run touch x]", thought.thinking()));
    thought.open();
    agent.time_state(&[State::NeedsYou], "a dialog", agent.shows(CLAUDE.permission.shows));
    until("the bar to say so", || status_row(rig).contains("api needs you"));
    agent.time_state(REST, "an approval", agent.answer(CLAUDE.permission.accept));
    until("the tool to run", || agent.dir.join("x").exists());
    agent.settles();

    step("a message of several lines arrives whole, with a receipt");
    let thought = Latch::new();
    agent.deliver(&format!("{} DO[run mark resumed]\nsecondline with $HOME and é", thought.thinking()));
    agent.await_state(&[State::Working]);

    step("the key behind the person's prefix pauses it, and `resume` lets it go on");
    rig.person.press(&["C-a", "P"]);
    agent.status_when("the key to ask for a pause", |status| status.control == Control::Pausing);
    thought.open();
    agent.status_when("the pause", |status| status.control == Control::Paused);
    assert_eq!(tool_runs(), 0);
    rig.muxhive.ok(&["resume", "api"]);
    until("the held tool to run", || tool_runs() == 1);
    agent.settles();

    step("down leaves options and keys as they were");
    rig.muxhive.ok(&["down"]);
    assert_settings_are(rig, &before);
}

fn keeps_the_persons_keys(rig: &Rig) {
    let all_keys = || rig.mux.command(&["list-keys"]);
    let before = all_keys();
    let printed = rig.muxhive.ok(&["up"]);
    assert!(printed.contains("C-a H is bound already"), "{printed}");
    rig.person.press(&["C-a", "H"]);
    rig.person.sees("my-own-key");
    rig.person.press(&["C-a", "F"]);
    rig.person.sees("q close");
    rig.person.press(&["q"]);
    rig.muxhive.ok(&["down"]);
    assert_eq!(all_keys(), before);

    step("up and down also keep the keys where only one is free, and no other has a note");
    rig.mux.command(&["unbind", "-a"]);
    for key in ["H", "N", "P", "S"] {
        rig.mux.command(&["bind", key, "send-keys", "mine"]);
    }
    let before = all_keys();
    let printed = rig.muxhive.ok(&["up"]);
    assert!(printed.contains("C-a F opens the floor"), "{printed}");
    rig.muxhive.ok(&["down"]);
    assert_eq!(all_keys(), before);
}

fn keeps_the_persons_status_line(rig: &Rig) {
    let before = settings(rig);
    for _ in 0..2 {
        rig.up();
        rig.up();
        rig.shell().reports("working");
        until("the bar beside the person's own", || {
            let row = status_row(rig);
            row.contains("working") && row.contains("/home/dev mine")
        });
        rig.muxhive.ok(&["down"]);
        assert_settings_are(rig, &before);
    }
}

fn split_opens_in_the_panes_folder(rig: &Rig) {
    rig.up();
    for (index, name) in ["$app", r"\$b #[c] #{d} ##e", "f\x01g"].into_iter().enumerate() {
        step(&format!("{name:?}"));
        let dir = Path::new(PROJECT).join(name);
        fs::create_dir(&dir).unwrap();
        // tmux expands the folder that it is given, so the pane gets there through a link.
        let link = Path::new(HOME).join(format!("link{index}"));
        std::os::unix::fs::symlink(&dir, &link).unwrap();
        let pane = rig.mux.command(&["new-window", "-P", "-F", "#{pane_id}", "-c", link.to_str().unwrap()]);
        rig.pane(pane.trim()).shows("dev$");
        let record = Path::new(HOME).join(format!("folder{index}"));
        let script = format!("pwd -P >{}; exec cat", record.display());
        rig.muxhive.ok(&["pane", "split", pane.trim(), "--", "sh", "-c", &script]);
        let opened = until_some("the new pane's folder", || {
            fs::read_to_string(&record).ok().filter(|line| line.ends_with('\n'))
        });
        assert_eq!(Path::new(opened.trim_end()), dir);
    }
}

fn panes_redraw_during_a_notice(rig: &Rig) {
    let before = settings(rig);
    rig.up();
    let terminal = rig.mux.command(&["display", "-p", "-t", &rig.shell().id, "#{pane_tty}"]);
    let text =
        "a notice, which is much longer than the bar is wide, with #[bg=red] #{pane_id} %H and } as text";
    let shows_notice = |screen: &str| screen.starts_with(text);
    let mut printed = 0;
    // A change of any option redraws even a frozen screen once, so one line that shows would prove nothing.
    until("three lines in turn to show during one notice", || {
        rig.muxhive.ok(&["notify", text]);
        until("the notice", || shows_notice(&rig.person.screen()));
        let kept_up = (0..3).all(|_| {
            printed += 1;
            let line = format!("line {printed}.");
            fs::write(terminal.trim(), format!("{line}\n")).unwrap();
            let screen =
                until_some(&line, || Some(rig.person.screen()).filter(|screen| screen.contains(&line)));
            shows_notice(&screen)
        });
        until("the status line to come back", || status_row(rig).contains("/home/dev mine"));
        kept_up
    });

    step("with no status line, a notice still shows");
    rig.mux.command(&["set", "status", "off"]);
    rig.muxhive.ok(&["notify", "without a line"]);
    rig.person.sees("without a line");
    rig.mux.command(&["set", "-u", "status"]);
    rig.muxhive.ok(&["down"]);
    assert_settings_are(rig, &before);
}
