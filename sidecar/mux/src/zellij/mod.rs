//! The zellij adapter, which uses the session's socket and muxhive's plugin. zellij's CLI loses calls.

mod connection;
mod contract;
mod corner;
pub mod grant;
mod input;
mod listing;
mod pids;
mod plugin;
mod popup;
mod requests;
mod session;
mod tab_lights;
mod version;
mod visits;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::{Duration, Instant};

use muxhive_core::delivery::guard::Permit;
use muxhive_core::delivery::{PaneWriter, WriteError};
use muxhive_core::pane::Pane;
use muxhive_core::screen::Capture;
use muxhive_floor::Sequence;
use muxhive_floor::link::{Instance, ToPlugin};
use muxhive_os as os;
use muxhive_protocol::{Attachment, Floor, Keys, Split, error, fail, require};

use self::connection::{Connection, call};
use self::contract::{Action, Call, FirstPane, Focus, OpenInPlace, OpenTab, OpenTiled, PaneId, RunCommand};
use self::listing::{PaneInfo, terminal_number};
use self::plugin::Plugins;
use self::popup::{PROMPT_TIMEOUT, Popup};
use self::session::{NewFloor, Session};
use crate::multiplexer::{Mux, NewWindow, RequestHandler, Result, key_conflict, purpose};
use crate::request_threads::RequestThreads;

/// The greatest age of the list of panes from which a capture may take its cursor.
const MAX_LIST_AGE: Duration = Duration::from_millis(50);

/// How long `up` waits for the plugin to start or to ask for its permissions.
const UP_TIMEOUT: Duration = Duration::from_secs(4);
const UP_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// One zellij session, with the facts about its server that can be read without the lock.
struct Zellij {
    server: u32,
    version: String,
    session: Mutex<Session>,
    new_floor: NewFloor,
}

/// Connects to the zellij session at `socket`, and starts the thread that serves the plugin's requests.
/// `module` is the plugin's WebAssembly.
pub fn connect(socket: &Path, handler: RequestHandler, module: &'static [u8]) -> Result<Arc<dyn Mux>> {
    if !socket.exists() {
        version::of_old_socket(socket).as_deref().map_or(Ok(()), version::require_supported)?;
    }
    let (request_sender, plugin_requests) = mpsc::channel();
    let connection = Connection::open(socket, request_sender)?;
    let server = connection.server;
    let version = version::of_server(server).unwrap_or_else(|| "unknown".into());
    version::require_supported(&version)?;
    let session = Session::new(connection, Plugins::new(module), version::has_no_focus(&version));
    let new_floor = session.new_floor.clone();
    let zellij = Arc::new(Zellij { server, version, session: Mutex::new(session), new_floor });
    let weak = Arc::downgrade(&zellij);
    connection::spawn("zellij-plugin", move || {
        let mut threads = RequestThreads::default();
        for request in plugin_requests {
            let Some(zellij) = weak.upgrade() else { return };
            let sequence = requests::sequence(&request);
            let handler = handler.clone();
            let serve = move || {
                if let Err(error) = requests::serve(&zellij.session, &handler, request) {
                    tracing::warn!("cannot answer the zellij plugin: {error}");
                }
            };
            if sequence == Some(Sequence::Local) {
                serve();
            } else if let Err(error) = threads.run(sequence, serve) {
                tracing::warn!("cannot serve the zellij plugin: {error}");
            }
        }
    })?;
    Ok(zellij)
}

impl Zellij {
    fn session(&self) -> MutexGuard<'_, Session> {
        os::lock(&self.session)
    }

    /// Installs the plugin and marks the popup as wanted, after closing a popup of another version.
    fn request_popup(&self) -> Result<()> {
        let session = &mut *self.session();
        session.relist()?;
        let changed = session.plugins.install()?;
        if changed || session.plugins.is_outdated() {
            session.popup = session.popup.remove(&mut session.connection, &session.plugins)?;
        }
        if session.popup == Popup::Absent {
            session.popup = Popup::Wanted;
        }
        Ok(())
    }

    /// Polls the session until the popup (the plugin's floating pane) runs, waits for the person to grant its
    /// permissions, or has failed to start.
    fn await_popup(&self) -> Result<()> {
        let deadline = Instant::now() + UP_TIMEOUT;
        loop {
            let mut session = self.session();
            session.poll()?;
            // `taken`, the keys that the person uses for something else, is set once the plugin has bound the rest.
            let has_bound_keys = session.plugins.clients.values().any(|state| state.taken.is_some());
            let is_ready = match session.popup {
                Popup::Starting { .. } => false,
                Popup::Serving => has_bound_keys || session.listing.clients.is_empty(),
                _ => true,
            };
            if is_ready || Instant::now() > deadline {
                return Ok(());
            }
            drop(session);
            std::thread::sleep(UP_POLL_INTERVAL);
        }
    }
}

impl PaneWriter for Zellij {
    /// Types into a pane, unless a new poll shows that its process has changed or a person has used it.
    fn write(&self, permit: Permit) -> Result<(), WriteError> {
        let keys = permit.spend();
        let pane = pane_number(&keys.pane).map_err(|error| WriteError::Refused(error.message))?;
        let session = &mut *self.session();
        let input_before = session.input.last_input(pane);
        session.poll().map_err(|error| WriteError::Refused(error.message))?;
        if session.pids.of(pane) != Some(keys.pane_pid) {
            return Err(WriteError::Refused("the pane's process has exited".into()));
        }
        if session.input.is_scrolled(pane) || session.input.last_input(pane) != input_before {
            return Err(WriteError::Refused("a person has just used the pane".into()));
        }
        session.plugins.write(&mut session.connection, pane, keys.text)
    }
}

impl Mux for Zellij {
    fn server_pid(&self) -> u32 {
        self.server
    }

    fn version(&self) -> String {
        self.version.clone()
    }

    fn panes(&self) -> Result<Vec<Pane>> {
        let mut session = self.session();
        session.poll()?;
        let Session { connection, listing, pids, input, visits, .. } = &*session;
        let pane = |info: &PaneInfo| Pane {
            id: format!("terminal_{}", info.id),
            pid: pids.of(info.id),
            position: format!("{}:{}", session_name(&connection.socket), info.own_tab_name()),
            focused: listing
                .clients
                .iter()
                .any(|(&client, &pane)| pane == Some(info.id) && !visits.has_client(client)),
            last_input: input.last_input(info.id),
            input_is_guessed: input.is_guessed(info.id),
            scrolled: input.is_scrolled(info.id),
            rerun_command: info.terminal_command.clone().filter(|_| !info.is_running()),
            ..Pane::default()
        };
        Ok(listing.terminals().map(pane).collect())
    }

    fn capture(&self, panes: &[&Pane]) -> Result<Vec<Option<Capture>>> {
        let Session { connection, listing, .. } = &mut *self.session();
        if !panes.is_empty() && listing.panes_listed_at.is_none_or(|at| at.elapsed() > MAX_LIST_AGE) {
            listing.refresh_panes(connection)?;
        }
        let mut capture = |id| listing.capture(connection, id);
        panes.iter().map(|pane| terminal_number(&pane.id).map_or(Ok(None), &mut capture)).collect()
    }

    fn focus(&self, pane: &str, from: Option<&str>) -> Result<()> {
        let focus = call(Action::Focus(Focus { pane: PaneId::of_terminal(pane_number(pane)?) }));
        let mut session = self.session();
        session.relist()?;
        let Some(&first_client) = session.listing.clients.keys().next() else {
            let name = session_name(&session.connection.socket);
            fail!(Refused, "nobody is attached to this zellij session; run `zellij attach {name}`")
        };
        let requester = session.requester(from.and_then(terminal_number));
        let client = Some(requester.unwrap_or(first_client).into());
        match session.connection.run(Call { client, as_last_active: requester.is_none(), ..focus })? {
            // zellij's errors have no code, so only its wording shows that the pane has the focus already.
            Some(error) if !error.message.contains("already focused") => Err(error),
            _ => Ok(()),
        }
    }

    fn up(&self) -> Result<Vec<String>> {
        self.request_popup()?;
        self.await_popup()?;
        let session = self.session();
        let mode_key = session.plugins.clients.values().find_map(|client| client.mode_key.clone());
        let prefix = mode_key.unwrap_or_else(|| format!("In {} mode", session.plugins.keys.zellij_mode));
        let keys = session.plugins.keys.all().map(|(shortcut, key)| (purpose(shortcut), key.in_zellij()));
        let free = keys.filter(|(_, key)| !session.plugins.is_key_taken(key));
        let mut notes: Vec<_> = free.map(|(purpose, key)| format!("{prefix}, {key} {purpose}")).collect();
        if session.listing.clients.is_empty() {
            notes.push("Nobody is attached: the floor and its keys are added when you attach.".into());
        } else {
            notes.extend(diagnostics(&session));
        }
        notes.extend(version::limits(&self.version));
        Ok(notes)
    }

    fn down(&self) -> Result<()> {
        let session = &mut *self.session();
        session.relist()?;
        session.popup = session.popup.remove(&mut session.connection, &session.plugins)?;
        // The floor is forgotten, or a popup that has yet to close would keep the tabs' lights.
        session.floor = None;
        session.arrange_corners().and(session.arrange_tab_lights())
    }

    fn show(&self, floor: &Floor) -> Result<()> {
        *os::lock(&self.new_floor) = Some(floor.clone());
        self.session().show_and_keep_alive()
    }

    fn needs_poll(&self) -> bool {
        self.session().needs_poll()
    }

    fn diagnostics(&self) -> Vec<String> {
        diagnostics(&self.session())
    }

    fn bind(&self, keys: &Keys) -> Result<()> {
        let session = &mut *self.session();
        session.relist()?;
        session.plugins.keys.clone_from(keys);
        // The sidecar's greeting carries the keys, so the popup is greeted again.
        let hello = session.plugins.hello(&session.connection);
        session.plugins.send_to_popup(&mut session.connection, &hello)
    }

    fn show_message(&self, text: &str, _: Option<&str>) -> Result<()> {
        let mut session = self.session();
        session.notice = Some((text.to_owned(), Instant::now()));
        session.plugins.needs_push = true;
        session.poll()
    }

    /// Returns one pane's terminal, from which zellij passes notifications on to the person's.
    ///
    /// It prefers a shell's pane, which is the least likely to be halfway through an escape sequence.
    fn terminals(&self) -> Result<Vec<PathBuf>> {
        let session = self.session();
        let processes = session.listing.running().filter_map(|pane| os::process(session.pids.of(pane)?));
        let best = processes.min_by_key(|process| !(process.has_keyboard() && process.name.ends_with("sh")));
        Ok(Vec::from_iter(best.and_then(|process| os::terminal(process.key.pid))))
    }

    /// Moves the client that made the request to `pane` of the session at `socket`. Only the plugin can, so this
    /// returns false without it, or if that client is not known.
    fn switch(&self, socket: &Path, pane: &str, from: Option<&str>) -> Result<bool> {
        require!(socket.exists(), NotFound, "that session has been renamed; run `muxhive up` in it");
        let pane = pane_number(pane)?;
        let session = &mut *self.session();
        session.relist()?;
        let clients = &session.listing.clients;
        let only_client = clients.keys().next().copied().filter(|_| clients.len() == 1);
        let client = session.requester(from.and_then(terminal_number)).or(only_client);
        let Some((client, popup)) = client.zip(session.plugins.popup()) else { return Ok(false) };
        let to = Instance { plugin: popup.id, client };
        let switch = ToPlugin::Switch { to, session: session_name(socket), pane };
        session.plugins.send(&mut session.connection, to, &switch).map(|()| true)
    }

    fn begin_visit(&self, pane: &str, _: u32) -> Result<Attachment> {
        let session = &mut *self.session();
        session.poll()?;
        session.visits.expect(pane_number(pane)?);
        Ok(visits::attachment(self.server, &session.connection.socket))
    }

    fn reveal(&self, pane: &str) -> Result<bool> {
        let session = &mut *self.session();
        session.poll()?;
        session.visits.reveal(&mut session.connection, pane_number(pane)?)
    }

    fn split(&self, pane: &str, Split { down, cwd, command }: &Split) -> Result<String> {
        let pane = pane_number(pane)?;
        let mut session = self.session();
        let shell = || os::variable(self.server, "SHELL").unwrap_or("/bin/sh".into());
        // With no command, zellij takes its own shell, and the folder of the pane that is split.
        let command = (cwd.is_some() || !command.is_empty()).then(|| {
            let cwd = cwd.clone().or_else(|| Some(os::cwd(session.pids.of(pane)?)?.to_str()?.to_owned()));
            let program = command.first().cloned().unwrap_or_else(shell);
            run_command(program, command.get(1..).unwrap_or_default(), cwd)
        });
        let direction = Some(if *down { OpenTiled::DOWN } else { OpenTiled::RIGHT });
        let direction = direction.filter(|_| version::has_no_focus(&self.version));
        let open =
            call(Action::OpenTiled(OpenTiled { direction, command, near_caller: true, no_focus: true }));
        session.add_pane(Call { terminal: Some(pane), ..open })
    }

    fn open(&self, NewWindow { title, cwd, command, instead_of, .. }: &NewWindow) -> Result<String> {
        let instead_of = instead_of.as_deref().map(pane_number).transpose()?;
        let [program, arguments @ ..] = &command[..] else { fail!(Invalid, "there is no command") };
        let command = Some(run_command(program.clone(), arguments, Some(cwd.clone())));
        let open = if let Some(pane) = instead_of.map(PaneId::of_terminal) {
            Action::OpenInPlace(OpenInPlace {
                command,
                at_pane: true,
                pane,
                close_replaced: true,
                no_focus: true,
            })
        } else {
            let first_panes = vec![FirstPane { command }];
            Action::OpenTab(OpenTab { name: Some(title.clone()), cwd: Some(cwd.clone()), first_panes })
        };
        self.session().add_pane(call(open))
    }

    fn close(&self, pane: &str) -> Result<()> {
        self.session().connection.run_checked(call(Action::CloseTerminal(pane_number(pane)?)))
    }
}

/// Returns a warning if the plugin is not serving, and one for each key that could not be bound.
fn diagnostics(session: &Session) -> Vec<String> {
    let plugin = plugin_warning(session).filter(|_| !session.listing.clients.is_empty());
    let keys = session.plugins.keys.all().map(|(shortcut, key)| (shortcut, key.in_zellij()));
    let conflicts = keys.filter(|(_, key)| session.plugins.is_key_taken(key));
    plugin.into_iter().chain(conflicts.map(|(shortcut, key)| key_conflict(&key, shortcut))).collect()
}

/// Returns why the plugin is not serving, and the fix.
fn plugin_warning(session: &Session) -> Option<String> {
    let absent = "muxhive's zellij plugin is not loaded, so there is no floor and a message scrolls your pane \
                  to the bottom: run `muxhive up` and allow it.";
    let outdated = "the loaded plugin is from another version of muxhive; run `muxhive up`";
    let minutes = PROMPT_TIMEOUT.as_secs() / 60;
    match session.popup {
        Popup::Absent => Some(absent.into()),
        Popup::Starting { .. } | Popup::Asking { .. } => Some(format!(
            "zellij asks whether to allow muxhive's plugin: press Alt f (or click its pane), then y. \
             The question goes away after {minutes} minutes; `muxhive up` brings it back."
        )),
        Popup::Serving if session.plugins.is_outdated() => Some(outdated.into()),
        Popup::Wanted | Popup::Serving => None,
    }
}

fn run_command(program: String, arguments: &[String], cwd: Option<String>) -> RunCommand {
    RunCommand { program, arguments: arguments.to_vec(), cwd, use_terminal_title: true }
}

fn session_name(socket: &Path) -> String {
    socket.file_name().unwrap_or_default().to_string_lossy().into()
}

fn pane_number(pane: &str) -> Result<u32> {
    terminal_number(pane).ok_or_else(|| error!(Invalid, "{pane:?} is not a zellij pane, such as terminal_3"))
}
