//! Runs the view in this terminal: gives it floors and keys, draws it, and carries out its actions.

use std::io;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossterm::event::{self, Event};
use muxhive_floor::{Action, Input, View, is_poll};
use muxhive_mux::drafts;
use muxhive_os::{now, subprocess};
use muxhive_protocol::{Floor, Millis, Request, Response, error, request};

use super::requests::Requests;
use super::screen::Screen;
use super::{editor, keys};
use crate::cli::failure;

const TMUX_TIMEOUT: Duration = Duration::from_millis(500);
/// How long a floor that is closing waits for the answers to its requests.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);
/// How long it waits instead if none of them has a text to lose. The sidecar goes on with what it has received.
const TEXTLESS_CLOSE_TIMEOUT: Duration = Duration::from_millis(300);

/// Where the floor is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Surface {
    /// A pane or a terminal of its own.
    Pane,
    /// tmux's popup, which closes after a jump.
    Popup,
    /// tmux's sidebar, which is switched off when it closes.
    Sidebar,
    /// The demo, which stores no drafts.
    Demo,
}

/// An event that another thread sends to the thread that draws.
pub enum Update {
    Floor(Floor),
    Disconnected,
    Terminal(io::Result<Event>),
    Answer(Request, Response),
    /// The person's editor has ended, with this text or this error.
    Edited(Result<String>),
}

/// The view, with the terminal and the threads that serve it.
struct Host {
    view: View,
    surface: Surface,
    screen: Screen,
    requests: Requests,
    updates: Sender<Update>,
    inbox: Receiver<Update>,
    /// Lets the thread that reads the terminal read one more event.
    next_event: Sender<()>,
    /// Whether that thread waits to be let. It reads nothing meanwhile, so an editor gets every key.
    is_reader_waiting: bool,
}

/// Draws the floors that `send_floors` sends until the person leaves. `answer` handles the view's requests,
/// starting with `action`.
pub fn run(
    view: View,
    mut action: Option<Action>,
    surface: Surface,
    ascii: bool,
    send_floors: impl FnOnce(&Sender<Update>) + Send + 'static,
    answer: impl Fn(Request) -> Result<serde_json::Value> + Send + Sync + 'static,
) -> Result<()> {
    let (updates, inbox) = mpsc::channel();
    let floors = updates.clone();
    thread::spawn(move || send_floors(&floors));
    let screen = Screen::enter(ascii).context("cannot take over the terminal")?;
    let (next_event, wanted_events) = mpsc::channel();
    let events = updates.clone();
    thread::spawn(move || {
        wanted_events.iter().try_for_each(|()| events.send(Update::Terminal(event::read())).ok())
    });
    let answers = updates.clone();
    let requests = Requests::start(move |request| {
        let result = answer(request.clone()).map_err(|error| failure::classify(&error).0);
        _ = answers.send(Update::Answer(request, Response::from(result)));
    });
    let mut host =
        Host { view, surface, screen, requests, updates, inbox, next_event, is_reader_waiting: true };
    host.view.can_edit = true;
    loop {
        host.sync_drafts();
        match action {
            Some(Action::Send(request)) => host.requests.send(request)?,
            Some(Action::Edit(text)) => host.edit(text)?,
            Some(Action::Jumped) if surface != Surface::Popup => {}
            Some(Action::Jumped | Action::Close) => break,
            None => {}
        }
        host.screen.draw(&mut host.view)?;
        action = host.next_action()?;
    }
    if surface == Surface::Sidebar {
        host.requests.send(request::Sidebar { on: Some(false) }.into())?;
    }
    host.finish_requests();
    Ok(())
}

impl Host {
    /// Waits for an update or for the next drawing, and returns what the view then asks for.
    fn next_action(&mut self) -> Result<Option<Action>> {
        if std::mem::take(&mut self.is_reader_waiting) {
            self.next_event.send(())?;
        }
        let view = &mut self.view;
        Ok(match self.inbox.recv_timeout(Duration::from_millis(view.redraw_interval(now()))) {
            Ok(Update::Floor(floor)) => {
                view.update(floor, now());
                view.hidden =
                    matches!(self.surface, Surface::Pane | Surface::Sidebar) && view.is_live() && is_hidden();
                view.tick(now())
            }
            Ok(Update::Disconnected) => {
                view.mark_lost();
                None
            }
            Ok(Update::Terminal(event)) => self.on_event(event.context("cannot read the terminal")?),
            Ok(Update::Answer(request, response)) => {
                self.requests.answered(&request);
                view.answer(&request, response, now())
            }
            Ok(Update::Edited(_)) | Err(_) => view.tick(now()),
        })
    }

    /// Waits for the requests that are being made, since they end with this process. The text of each that fails
    /// or gets no answer becomes a draft again.
    fn finish_requests(&mut self) {
        let is_textless =
            |request: &Request| is_poll(request) || matches!(request, Request::Check(_) | Request::Merge(_));
        let all_textless = self.requests.unanswered.iter().all(is_textless);
        let deadline = Instant::now() + if all_textless { TEXTLESS_CLOSE_TIMEOUT } else { CLOSE_TIMEOUT };
        while !self.requests.unanswered.is_empty()
            && let Ok(update) = self.inbox.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            if let Update::Answer(request, response) = update {
                self.requests.answered(&request);
                self.view.answer(&request, response, now());
            }
        }
        for request in self.requests.unanswered.drain(..).rev() {
            let response = Response::Error(error!(Unavailable, "the sidecar has not answered"));
            self.view.answer(&request, response, now());
        }
        self.sync_drafts();
    }

    fn on_event(&mut self, event: Event) -> Option<Action> {
        self.is_reader_waiting = true;
        self.view.hidden = false;
        if let Event::Resize(..) = event {
            self.screen.shown.clear();
        }
        let input = keys::input(event)?;
        // One Esc too many must not switch the sidebar off.
        let stays_open = self.surface == Surface::Sidebar && input == Input::Esc;
        self.view.input(input).filter(|action| !(stays_open && *action == Action::Close))
    }

    /// Gives the terminal to the person's editor until it ends, and then gives the view its text.
    fn edit(&mut self, text: String) -> Result<()> {
        self.screen.leave();
        let updates = self.updates.clone();
        thread::spawn(move || _ = updates.send(Update::Edited(editor::edit(&editor::command(), &text))));
        // The view learns of nothing meanwhile, since a change could close the text box that is being edited.
        let mut latest_floor: Option<(Floor, Millis)> = None;
        let mut postponed = Vec::new();
        let mut was_disconnected = false;
        let edited = loop {
            match self.inbox.recv()? {
                Update::Edited(edited) => break edited,
                Update::Floor(floor) => latest_floor = Some((floor, now())),
                Update::Disconnected => {
                    latest_floor = None;
                    was_disconnected = true;
                }
                other => postponed.push(other),
            }
        };
        self.view.edited(edited.map_err(|error| format!("{error:#}")));
        self.sync_drafts();
        match latest_floor {
            Some((floor, arrived_at)) => self.view.update(floor, arrived_at),
            None if was_disconnected => self.view.mark_lost(),
            None => {}
        }
        for update in postponed {
            _ = self.updates.send(update);
        }
        self.screen.take_over().context("cannot take over the terminal again")?;
        // Keys that are waiting were meant for the editor, and an Enter among them would send the text unseen.
        while event::poll(Duration::ZERO)? {
            event::read()?;
        }
        Ok(())
    }

    /// Loads and saves the unsent text of the floor's prompts. It runs before each drawing, so that whatever the
    /// person has seen outlives even a kill.
    fn sync_drafts(&mut self) {
        if self.surface == Surface::Demo {
            return;
        }
        for request in self.view.take_draft_requests() {
            match drafts::serve(request) {
                Ok(Some(draft)) => self.view.draft_loaded(&draft),
                Ok(None) => {}
                Err(error) => self.view.draft_failed(&format!("{error:#}")),
            }
        }
    }
}

/// Whether this is a pane of tmux that no client shows.
fn is_hidden() -> bool {
    let Ok(pane) = std::env::var("TMUX_PANE") else { return false };
    let mut tmux = Command::new("tmux");
    tmux.args(["display", "-p", "-t", &pane, "#{window_active_clients}"]);
    subprocess::output(&mut tmux, None, TMUX_TIMEOUT).is_ok_and(|output| output.stdout == b"0\n")
}
