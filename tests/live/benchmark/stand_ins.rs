//! Starts stand-ins in panes, and sends them actions. A stand-in is this test binary, posing as Claude Code.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use muxhive_os::paths;
use muxhive_protocol::{Frame, Request, Response};
use serde_json::json;

use super::stand_in::{self, Action, PROMPT, STOP};
use crate::rig::{HOME, Host, MuxKind, Operator, PROJECT, REST, Rig, until, until_some, write_file};

/// A connection to one running stand-in.
pub struct StandIn {
    pub name: String,
    socket: BufReader<UnixStream>,
    prompt_log: PathBuf,
}

impl StandIn {
    /// Waits for the stand-in of this name to start, and connects to it.
    pub fn connect(name: String) -> Self {
        Self::connect_in(&stand_in::folder(), name)
    }

    fn connect_in(folder: &Path, name: String) -> Self {
        let socket = until_some(&name, || UnixStream::connect(folder.join(&name)).ok());
        socket.set_read_timeout(Some(Duration::from_secs(600))).unwrap();
        Self {
            prompt_log: folder.join(&name).with_extension("prompts"),
            name,
            socket: BufReader::new(socket),
        }
    }

    /// Returns each prompt that has been submitted in the stand-in's pane.
    pub fn prompts(&self) -> Vec<String> {
        fs::read_to_string(&self.prompt_log).unwrap().lines().map(str::to_owned).collect()
    }

    /// Tells the stand-in to start an action, without waiting for it.
    pub fn begin(&mut self, action: Action) {
        self.socket.get_mut().write_all(format!("{}\n", json!(action)).as_bytes()).unwrap();
    }

    /// Waits for the started action, and returns how long it took.
    pub fn finish(&mut self) -> Duration {
        let mut took = String::new();
        self.socket.read_line(&mut took).unwrap();
        serde_json::from_str(&took).unwrap_or_else(|_| panic!("the stand-in {} has ended", self.name))
    }

    pub fn act(&mut self, action: Action) -> Duration {
        self.begin(action);
        self.finish()
    }

    pub fn hook(&mut self, event: &str) -> Duration {
        self.act(Action::Hook(event.into()))
    }

    /// Begins or ends a turn, with its hook and then on screen.
    pub fn set_working(&mut self, working: bool) {
        self.hook(if working { PROMPT } else { STOP });
        self.act(Action::Show { working });
    }
}

/// Starts a multiplexer in which no sidecar has run yet. Notices are off, since they would cover the bar.
pub fn start_rig(mux: MuxKind) -> Rig {
    // zellij saves its session once a minute, which would fall into one measurement and not into its baseline.
    let rig = Rig::configured(mux, if mux == MuxKind::Zellij { "session_serialization false\n" } else { "" });
    write_file(".config/muxhive/config.toml", "notices.via = []\nhive.keep = 5000");
    rig.muxhive.ok(&["setup", "claude", "--yes"]);
    install(Path::new(HOME));
    rig
}

/// Makes this binary a `claude` in the stand-ins' folder of a HOME, and returns that folder.
fn install(home: &Path) -> PathBuf {
    let folder = home.join(stand_in::folder().file_name().unwrap());
    fs::create_dir_all(home.join(".claude/sessions")).unwrap();
    fs::create_dir(&folder).unwrap();
    symlink(std::env::current_exe().unwrap(), folder.join("claude")).unwrap();
    folder
}

/// Starts the stand-ins of a far host, and waits until they have had a turn and are at rest.
pub fn start_on(host: &Host, count: usize) -> Vec<StandIn> {
    let folder = install(&host.home);
    let names: Vec<String> = (0..count).map(|number| format!("a{number}")).collect();
    for name in &names {
        host.launch(name, &format!("{}/claude {name}", stand_in::folder().display()));
    }
    let mut stand_ins: Vec<_> = names.into_iter().map(|name| StandIn::connect_in(&folder, name)).collect();
    warm_up_on(&host.muxhive, &mut stand_ins);
    stand_ins
}

/// Adds stand-ins until there are `count`: one to a window in tmux, two to a tab in zellij.
pub fn grow(rig: &Rig, stand_ins: &mut Vec<StandIn>, count: usize) {
    let names: Vec<String> = (stand_ins.len()..count).map(|number| format!("a{number}")).collect();
    let script = |name: &String| {
        format!(
            "mkdir {PROJECT}/{name}; cd {PROJECT}/{name}; {}/claude {name}; :",
            stand_in::folder().display()
        )
    };
    let pane = |name| format!("pane command=\"sh\" {{ args \"-c\" \"{}\"; }};", script(name));
    for names in names.chunks(if rig.mux.kind == MuxKind::Tmux { 1 } else { 2 }) {
        let panes: String = names.iter().map(pane).collect();
        let layout = format!("layout {{ pane split_direction=\"vertical\" {{ {panes} }}; }}");
        match rig.mux.kind {
            MuxKind::Tmux => rig.mux.command(&["new-window", "sh", "-c", &script(&names[0])]),
            _ => rig.mux.command(&["new-tab", "--layout-string", &layout]),
        };
    }
    stand_ins.extend(names.into_iter().map(StandIn::connect));
}

/// Waits until every stand-in is on the floor, has had a turn with hooks, and is at rest.
pub fn warm_up(rig: &Rig, stand_ins: &mut [StandIn]) {
    warm_up_on(&rig.muxhive, stand_ins);
}

fn warm_up_on(muxhive: &Operator, stand_ins: &mut [StandIn]) {
    let count = stand_ins.len();
    let all_at_rest = || muxhive.agents().iter().filter(|agent| REST.contains(&agent.state)).count() == count;
    until("every stand-in to be on the floor", all_at_rest);
    for stand_in in stand_ins {
        stand_in.act(Action::Show { working: false });
        stand_in.hook(PROMPT);
        stand_in.hook(STOP);
    }
    until("every stand-in to rest", all_at_rest);
    assert!(muxhive.agents().iter().all(|agent| agent.degraded.is_empty()));
}

/// Makes a request as the operator over the socket, which avoids the start-up time of a command.
pub fn send_request(request: Request) {
    let mut socket = UnixStream::connect(paths::socket()).unwrap();
    socket.write_all(format!("{}\n", json!(Frame::new(request, Vec::new()))).as_bytes()).unwrap();
    let answer = BufReader::new(socket).lines().next().unwrap().unwrap();
    assert!(matches!(serde_json::from_str(&answer), Ok(Response::Ok(_))), "{answer}");
}
