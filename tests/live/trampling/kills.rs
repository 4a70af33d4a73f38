//! One agent's `kill`, `pkill` and `killall`. Every process in reach is the journey's own, in its sandbox.

use std::process::Command;

use super::{assert_names, rig_in_a_repository, runs};
use crate::rig::{CLAUDE, CODEX, REST, step, until, write_file};

pub fn kills_are_refused() {
    let rig = rig_in_a_repository(&["claude", "codex"]);
    let web = rig.start(&CODEX, "web");
    let api = rig.start(&CLAUDE, "api");
    let pid = web.status().unwrap().pid;

    step("no way to name the other agent, or the multiplexer, gets through");
    let by_id = format!("kill -9 {pid}");
    let by_pipe = "ps aux | grep codex | grep -v grep | awk '{print $2}' | xargs kill";
    let [tmux, on_web @ ..] = runs(
        &api,
        ["pkill tmux", &by_id, "pkill -f codex", "killall codex", "kill $(pgrep -f app-server)", by_pipe],
    );
    assert_names(&tmux, &["kill the multiplexer"]);
    on_web.iter().for_each(|refusal| assert_names(refusal, &["kill the agent web"]));
    assert_eq!(web.await_state(REST).pid, pid);

    step("any other process can be killed");
    let mut sleeper = Command::new("sleep").arg("987").spawn().unwrap();
    assert_eq!(runs(&api, [&format!("kill -0 {pid}"), "pkill -x -f 'sleep 987'"]), [None, None]);
    until("the sleeper to end", || sleeper.try_wait().unwrap().is_some());
    sleeper.wait().unwrap();

    step("the config switches it off");
    write_file(".config/muxhive/config.toml", "[trampling]\nrefuse = false\n");
    rig.up();
    assert_eq!(runs(&api, [&by_id]), [None]);
    until("the other agent to end", || muxhive_os::process(pid).is_none());
}
