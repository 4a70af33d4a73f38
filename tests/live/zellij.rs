//! What `muxhive up` adds to a running zellij, and `down` takes away.

use std::fs;

use muxhive_protocol::State;
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::rig::{
    CLAUDE, HOME, Journey, MuxKind, PLUGIN_QUESTION, Pass, Rig, signal, stays, step, until, until_some,
};

const FLOOR: &str = "q close";
const CONFIG: &str = "/home/dev/.config/zellij/config.kdl";

pub fn journeys() -> Vec<Journey> {
    vec![
        Journey::new("zellij::up_adds_a_floor_that_jumps_and_down_removes_it", Pass::Quick, up_and_down),
        Journey::new("zellij::floor_outlasts_a_reattach_its_pane_and_the_sidecar", Pass::Full, lasting),
        Journey::new("zellij::question_can_be_refused_or_ignored_and_asked_again", Pass::Full, unanswered),
        Journey::new("zellij::own_key_stays_the_persons", Pass::Full, own_key),
        Journey::new("zellij::layout_has_a_bar_in_every_tab", Pass::Full, layout),
        Journey::new("zellij::quit_still_quits", Pass::Quick, quit),
    ]
}

fn panes(rig: &Rig) -> Vec<Value> {
    until_some("zellij's panes", || {
        serde_json::from_str(&rig.mux.command(&["list-panes", "--all", "--json"])).ok()
    })
}

fn our_panes(rig: &Rig) -> Vec<Value> {
    let is_ours = |pane: &Value| pane["plugin_url"].as_str().is_some_and(|url| url.ends_with("muxhive.wasm"));
    panes(rig).into_iter().filter(is_ours).collect()
}

/// The pid of the server, which is the parent of every pane's shell.
pub fn server(rig: &Rig) -> i32 {
    let (shell, file) = (rig.shell(), format!("{HOME}/server"));
    shell.run(&format!("echo $PPID >{file}"));
    until_some("the server's pid", || fs::read_to_string(&file).ok()?.trim().parse().ok())
}

/// Presses the key until it works, as it is bound a moment after a client attaches.
fn open_floor(rig: &Rig, showing: &str) {
    until("the floor to open", || {
        rig.person.press(&["M-a"]);
        rig.person.screen().contains(showing)
    });
}

fn close_floor(rig: &Rig) {
    rig.person.press(&["q"]);
    until("the floor to close", || !rig.person.screen().contains("muxhive (Alt a)"));
}

/// Whether Alt a and Alt g reach the pane that the person is in.
fn keys_reach_the_shell(rig: &Rig) {
    let shell = rig.shell();
    shell.run("clear; cat -v");
    shell.press(&["M-a", "M-g"]);
    shell.shows("^[a^[g");
    shell.press(&["C-c"]);
}

fn up_and_down() {
    let rig = Rig::new(MuxKind::Zellij);
    let config = fs::read(CONFIG).unwrap();

    step("an agent that needs the person, in another tab, from before `up`");
    let agent = rig.launch(&CLAUDE, "billing");
    agent.ready();
    agent.prompt("DO[run touch x]");
    agent.shows(CLAUDE.permission.shows);
    let shell = rig.shell();
    shell.visit();
    let places = || {
        let terminals = panes(&rig).into_iter().filter(|pane| pane["is_plugin"] == false);
        let place = |pane: Value| {
            ["id", "tab_id", "pane_x", "pane_y", "pane_rows", "pane_columns"].map(|it| pane[it].clone())
        };
        terminals.map(place).collect::<Vec<_>>()
    };
    let before = places();

    step("up, twice, asks once and leaves the keyboard where it was");
    rig.muxhive.ok(&["up"]);
    let printed = rig.muxhive.ok(&["up"]);
    assert!(printed.contains("Alt f") && printed.contains("Alt a"), "{printed}");
    rig.person.sees(PLUGIN_QUESTION);
    eprintln!("{}", rig.person.screen());
    assert_eq!(our_panes(&rig).len(), 1);
    assert_eq!(rig.mux.focused().as_ref(), Some(&shell.id), "the person's focus moved");

    step("once allowed, it gets out of the way");
    rig.person.press(&["M-f", "y"]);
    until("the plugin to hide", || our_panes(&rig).iter().all(|pane| pane["is_suppressed"] == true));
    let printed = rig.muxhive.ok(&["up"]);
    assert!(!printed.contains("Alt f"), "{printed}");
    assert_eq!(our_panes(&rig).len(), 1);
    assert_eq!((rig.mux.focused(), places()), (Some(shell.id.clone()), before.clone()));
    agent.is(&[State::NeedsYou]);

    step("the floor opens, and Enter jumps");
    rig.person.press(&["M-a"]);
    rig.person.sees("needs you");
    eprintln!("{}", rig.person.screen());
    assert!(rig.person.screen().contains("billing"));
    rig.person.press(&["Enter"]);
    until("the jump", || rig.mux.focused().as_ref() == Some(&agent.id));
    rig.person.sees(CLAUDE.permission.shows);

    step("it opens in this tab too, and q closes it");
    rig.person.press(&["M-a"]);
    rig.person.sees(FLOOR);
    close_floor(&rig);
    assert_eq!(rig.mux.focused().as_ref(), Some(&agent.id));

    step("the key for next jumps, and so does the command");
    shell.visit();
    rig.person.press(&["M-g"]);
    until("the jump", || rig.mux.focused().as_ref() == Some(&agent.id));
    shell.visit();
    rig.muxhive.ok(&["next"]);
    until("the jump", || rig.mux.focused().as_ref() == Some(&agent.id));
    assert!(!agent.dir.join("x").exists(), "the floor's Enter reached the agent");

    step("down takes out the pane and the keys");
    shell.visit();
    rig.muxhive.ok(&["down"]);
    assert_eq!(our_panes(&rig), Vec::<Value>::new());
    keys_reach_the_shell(&rig);
    assert_eq!((places(), fs::read(CONFIG).unwrap()), (before, config));

    step("a later up asks nothing");
    let printed = rig.muxhive.ok(&["up"]);
    assert!(!printed.contains("Alt f"), "{printed}");
    open_floor(&rig, "needs you");
}

fn lasting() {
    let rig = Rig::new(MuxKind::Zellij);
    rig.up();
    open_floor(&rig, "No agents yet");
    close_floor(&rig);

    step("after attaching again");
    rig.detach();
    rig.attach();
    open_floor(&rig, "No agents yet");

    step("after its pane was closed like any other");
    let first = our_panes(&rig)[0]["id"].clone();
    rig.person.press(&["C-p", "x"]);
    until(
        "a new hidden pane",
        || matches!(&our_panes(&rig)[..], [pane] if pane["id"] != first && pane["is_suppressed"] == true),
    );
    open_floor(&rig, "No agents yet");

    step("it says when the sidecar is lost, and follows the next one");
    signal(rig.muxhive.sidecar(), Signal::SIGKILL);
    rig.person.sees("sidecar lost");
    rig.muxhive.ok(&["up"]);
    open_floor(&rig, "No agents yet");
    assert_eq!(our_panes(&rig).len(), 1);
    close_floor(&rig);

    step("a later sidecar takes out what an earlier one added");
    signal(rig.muxhive.sidecar(), Signal::SIGKILL);
    rig.muxhive.ok(&["down"]);
    assert_eq!(our_panes(&rig), Vec::<Value>::new());
    keys_reach_the_shell(&rig);

    step("up with nobody attached takes effect on attaching");
    rig.detach();
    assert!(rig.muxhive.ok(&["up"]).contains("Nobody is attached"));
    rig.attach();
    open_floor(&rig, "No agents yet");
}

fn unanswered() {
    let rig = Rig::new(MuxKind::Zellij);
    let goes = || {
        until("the pane to go", || our_panes(&rig).is_empty());
        stays("it stays away", || our_panes(&rig).is_empty());
        assert_eq!(rig.mux.focused(), Some(rig.shell().id));
    };
    let asks = || {
        rig.muxhive.ok(&["up"]);
        rig.person.sees(PLUGIN_QUESTION);
    };
    for (name, keys) in [("refused", &["M-f", "n"][..]), ("closed", &["M-f", "C-p", "x"])] {
        step(name);
        asks();
        rig.person.press(keys);
        goes();
    }

    step("taken down");
    asks();
    rig.muxhive.ok(&["down"]);
    goes();

    step("ignored");
    asks();
    // It lasts two minutes, which is longer than a wait does.
    std::thread::sleep(std::time::Duration::from_secs(90));
    goes();

    step("allowed at last");
    rig.up();
    open_floor(&rig, "No agents yet");
}

fn own_key() {
    let rig = Rig::new(MuxKind::Zellij);
    let mine = "keybinds {\n normal {\n bind \"Alt g\" { WriteChars \"my-own-key\"; }\n }\n}\n";
    fs::write(CONFIG, fs::read_to_string(CONFIG).unwrap() + mine).unwrap();
    let is_mine = || {
        rig.person.press(&["C-u"]);
        until("an empty line", || !rig.person.screen().contains("my-own-key"));
        until("the person's key to work", || {
            rig.person.press(&["M-g"]);
            rig.person.screen().contains("my-own-key")
        });
    };
    is_mine();
    rig.up();
    let printed = rig.muxhive.ok(&["up"]);
    assert!(printed.contains("Alt g is bound already"), "{printed}");
    open_floor(&rig, "No agents yet");
    close_floor(&rig);
    is_mine();
    rig.muxhive.ok(&["down"]);
    is_mine();
}

fn layout() {
    let rig = Rig::new(MuxKind::Zellij);
    rig.up();
    let file = format!("{HOME}/muxhive.kdl");
    fs::write(&file, include_str!("../../layouts/muxhive.kdl")).unwrap();

    step("a new session with the layout");
    let second =
        crate::zellij_hand::Terminal::open(&format!("zellij --new-session-with-layout {file} -s bars"));
    second.sees("dev$");
    second.press(&["muxhive up", "Enter"]);
    second.sees("muxhive: no agents");

    step("an agent of the other session, and a new tab");
    let agent = rig.start(&CLAUDE, "billing");
    agent.prompt("DO[run touch x]");
    second.sees("billing needs you");
    second.press(&["C-t", "n"]);
    until("a tab with a shell and the bar", || {
        let screen = second.screen();
        !screen.contains("muxhive up") && screen.contains("dev$") && screen.contains("billing needs you")
    });
    eprintln!("{}", second.screen());

    step("the sidecar dies");
    signal(rig.muxhive.sidecar(), Signal::SIGKILL);
    second.sees("sidecar lost");
}

fn quit() {
    let rig = Rig::new(MuxKind::Zellij);
    rig.up();
    let server = server(&rig);
    rig.person.press(&["C-q"]);
    let has_ended =
        || fs::read_to_string(format!("/proc/{server}/stat")).map_or(true, |stat| stat.contains(") Z "));
    until("the server to end", has_ended);
    assert!(rig.muxhive.agents().is_empty());
}
