//! The tmux adapter, which runs tmux's commands: the frequent ones on its socket, and the rest through its binary.
//!
//! Control mode is not used, since it counts as a client: it changes where `tmux attach` goes, and stops
//! applications from getting focus events.

mod bar;
mod capabilities;
mod client;
mod escapes;
mod keys;
mod notice;
mod panes;
mod server;
mod sidebar;
mod visits;
mod window_lights;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use muxhive_core::delivery::guard::Permit;
use muxhive_core::delivery::{PaneWriter, WriteError};
use muxhive_core::pane::Pane;
use muxhive_core::screen::Capture;
use muxhive_os::{self as os, lock};
use muxhive_protocol::{Attachment, Error, Floor, Keys, Split};

use self::bar::SentBar;
use self::server::Server;
use self::window_lights::SentLights;
use crate::lights;
use crate::multiplexer::{Mux, NewWindow, Result};

/// One tmux server, and what the adapter remembers about it between calls.
#[derive(Default)]
struct Tmux {
    server: Server,
    /// The number of writes so far, which gives each paste buffer a unique name.
    writes: AtomicU64,
    input: Mutex<panes::InputTracker>,
    /// The window of each pane at the last poll.
    windows: Mutex<panes::Windows>,
    sent_bar: Mutex<SentBar>,
    sent_lights: Mutex<SentLights>,
    /// The notices that are still showing, each with its time, newest first.
    notices: Mutex<Vec<(String, u64)>>,
    /// A note for the person on each shortcut: which key has it, or why none does.
    key_notes: Mutex<Vec<String>>,
}

/// Connects to the tmux server at `socket`.
pub fn connect(socket: &Path) -> Result<Arc<dyn Mux>> {
    Ok(Arc::new(Tmux { server: Server::connect(socket)?, ..Tmux::default() }))
}

/// Moves each sidebar of the tmux server at `socket` to its session's current window. tmux's hooks have this run.
pub fn follow_with_sidebar(socket: &Path) -> Result<()> {
    sidebar::follow(&Server::connect(socket)?)
}

impl PaneWriter for Tmux {
    /// Pastes the text, since `send-keys` would reach other panes under `synchronize-panes`.
    fn write(&self, permit: Permit) -> Result<(), WriteError> {
        let keys = permit.spend();
        let number = self.writes.fetch_add(1, Ordering::Relaxed);
        let buffer = format!("muxhive-{}-{number}", std::process::id());
        let pane = &keys.pane;
        let deadline = os::now() / 1000 + 2;
        // A server that hung may run the paste long after the guard allowed it.
        let in_time = format!("#{{e|<=:#{{T:@muxhive_clock}},{deadline}}}");
        // A paste into a dead pane crashes tmux 3.3a.
        let takes_input = "#{==:#{pane_dead}#{pane_in_mode}#{pane_input_off},000}";
        let same_process = format!("#{{==:#{{pane_pid}},{}}}", keys.pane_pid);
        let ready = format!("#{{&&:{same_process},#{{&&:{in_time},{takes_input}}}}}");
        // `-S` keeps tmux from escaping control bytes.
        let raw_flag = if self.server.capabilities.escapes_pastes { "-S" } else { "" };
        let paste = format!("paste-buffer {raw_flag} -r -d -b {buffer} -t {pane} ; display -p sent");
        let refuse = format!("delete-buffer -b {buffer} ; display -p refused");
        let commands: [&[&str]; 4] = [
            &["load-buffer", "-b", &buffer, "-"],
            // `in_time` expands this option as a time format, which gives the server's clock in seconds.
            &["set", "-s", "@muxhive_clock", "%s"],
            &["if", "-F", "-t", pane, &ready, &paste, &refuse],
            &["set", "-su", "@muxhive_clock"],
        ];
        let unsure = |error: Error| WriteError::Unsure(error.message);
        let (printed, outcome) =
            self.server.run_raw(&commands, Some(keys.text.as_bytes())).map_err(unsure)?;
        match printed.trim() {
            "sent" => Ok(()),
            "refused" => Err(WriteError::Refused("the pane has changed, or is in copy mode".into())),
            _ => Err(outcome.map_or_else(unsure, |()| WriteError::Unsure(format!("tmux said {printed:?}")))),
        }
    }
}

impl Mux for Tmux {
    fn server_pid(&self) -> u32 {
        self.server.pid
    }

    fn version(&self) -> String {
        self.server.version.clone()
    }

    fn panes(&self) -> Result<Vec<Pane>> {
        let (panes, windows) = panes::list(&self.server, &self.input)?;
        *lock(&self.windows) = windows;
        Ok(panes)
    }

    fn capture(&self, panes: &[&Pane]) -> Result<Vec<Option<Capture>>> {
        panes::capture(&self.server, panes)
    }

    fn focus(&self, pane: &str, from: Option<&str>) -> Result<()> {
        let mut clients = panes::clients(&self.server)?;
        clients.retain(|client| !client.is_visitor);
        let pane = &format!("{}:.{pane}", visits::home_session(&self.server, Some(pane))?);
        // The client to move is one in the pane `from`, or else the one that was used last.
        let moved = match clients.iter().max_by_key(|client| (Some(&*client.pane) == from, client.activity)) {
            Some(client) => self.server.run(&[&["switch-client", "-c", &client.name, "-t", pane]]),
            None => self.server.run(&[&["select-window", "-t", pane], &["select-pane", "-t", pane]]),
        };
        moved.map(drop)
    }

    fn up(&self) -> Result<Vec<String>> {
        notice::up(&self.server)?;
        bar::up(&self.server)?;
        *lock(&self.sent_bar) = SentBar::default();
        *lock(&self.sent_lights) = SentLights::default();
        let warnings = bar::diagnostics(&self.server)?;
        Ok([lock(&self.key_notes).clone(), warnings].concat())
    }

    fn down(&self) -> Result<()> {
        let parts = [keys::unbind, bar::down, notice::down, window_lights::down, sidebar::down];
        // Each part is taken out even if another cannot be.
        parts.map(|remove| remove(&self.server)).into_iter().collect()
    }

    fn show(&self, floor: &Floor) -> Result<()> {
        let lights =
            lights::most_urgent(floor, &self.server.socket, |pane| lock(&self.windows).get(pane).cloned());
        // The lights go first, since the bar's time also makes those of an earlier sidecar count as current.
        let shown = window_lights::show(&self.server, &lights, &floor.style, &mut lock(&self.sent_lights));
        shown.and(bar::show(&self.server, floor, &mut lock(&self.sent_bar)))
    }

    fn needs_poll(&self) -> bool {
        let clients = lock(&self.sent_bar).clients.take();
        clients.is_some_and(|clients| !lock(&self.input).has_seen(&clients))
    }

    fn diagnostics(&self) -> Vec<String> {
        let warnings = || Ok([bar::diagnostics(&self.server)?, sidebar::diagnostics(&self.server)?].concat());
        warnings().unwrap_or_else(|error: Error| vec![format!("{error}; see whether it hangs")])
    }

    fn bind(&self, keys: &Keys) -> Result<()> {
        keys::bind(&self.server, keys).map(|notes| *lock(&self.key_notes) = notes)
    }

    fn show_message(&self, text: &str, pane: Option<&str>) -> Result<()> {
        let text = if pane.is_some() { text } else { &notice::join_recent(&mut lock(&self.notices), text) };
        notice::show(&self.server, text, pane)
    }

    fn terminals(&self) -> Result<Vec<PathBuf>> {
        let listing =
            self.server.run(&[&["list-clients", "-F", "#{?client_control_mode,,#{client_tty}}"]])?;
        Ok(listing.lines().filter(|tty| !tty.is_empty()).map(Into::into).collect())
    }

    fn sidebar(&self, pane: Option<&str>, on: Option<bool>) -> Result<bool> {
        sidebar::switch(&self.server, pane, on)
    }

    fn begin_visit(&self, pane: &str, visitor: u32) -> Result<Attachment> {
        visits::begin(&self.server, pane, visitor)
    }

    fn reveal(&self, pane: &str) -> Result<bool> {
        visits::reveal(&self.server, pane)
    }

    fn end_visit(&self, visitor: u32) -> Result<()> {
        visits::end(&self.server, visitor)
    }

    fn split(&self, pane: &str, Split { down, cwd, command }: &Split) -> Result<String> {
        // `split-window` would expand `#{pane_current_path}` for the session's active pane.
        let cwd = cwd.clone().map_or_else(|| self.server.folder_of(pane), Ok)?;
        let cwd = escapes::format(&cwd);
        let mut split = vec!["split-window", "-d", if *down { "-v" } else { "-h" }, "-t", pane, "-c", &cwd];
        split.extend(["-P", "-F", "#{pane_id}", "--"]);
        // tmux gives a command of one word to a shell.
        split.extend((command.len() == 1).then_some("env"));
        split.extend(command.iter().map(String::as_str));
        Ok(self.server.run(&[&split])?.trim().to_owned())
    }

    fn open(&self, NewWindow { title, cwd, command, near, instead_of }: &NewWindow) -> Result<String> {
        let cwd = escapes::format(cwd);
        let last_args = ["-c", &cwd, "--"].into_iter().chain(command.iter().map(String::as_str));
        if let Some(pane) = instead_of {
            let respawn: Vec<&str> =
                ["respawn-pane", "-k", "-t", pane].into_iter().chain(last_args).collect();
            return self.server.run(&[&respawn]).map(|_| pane.clone());
        }
        let session = format!("{}:", visits::home_session(&self.server, near.as_deref())?);
        let open = ["new-window", "-d", "-t", &session, "-n", title, "-P", "-F", "#{pane_id}"];
        Ok(self.server.run(&[&open.into_iter().chain(last_args).collect::<Vec<_>>()])?.trim().to_owned())
    }

    fn close(&self, pane: &str) -> Result<()> {
        self.server.run(&[&["kill-pane", "-t", pane]]).map(drop)
    }
}
