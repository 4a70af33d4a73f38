//! muxhive's zellij plugin.
//!
//! It draws the floor or the bar. As the hidden popup it also binds the shortcut keys, reports the person's
//! input to the sidecar, and types into panes on the sidecar's behalf.

#![allow(missing_docs, reason = "zellij's `register_plugin!` exports functions that have none")]

mod input;
mod keys;
mod popup;
mod sidecar;
mod tab_lights;

use std::collections::BTreeMap;
use std::io::Write;
use std::time::{SystemTime, UNIX_EPOCH};

use muxhive_floor::link::{ClientState, Configuration, FromPlugin, Instance, MESSAGE_NAME, Role};
use muxhive_floor::{Action, Input, LOST_AFTER_MS, View, ansi};
use muxhive_protocol::{Millis, Request, Response, Shortcut, error};
use zellij_tile::prelude::*;

use keys::Bindings;

const PERMISSIONS: [PermissionType; 5] = [
    PermissionType::ReadApplicationState,
    PermissionType::ChangeApplicationState,
    PermissionType::WriteToStdin,
    PermissionType::ReadCliPipes,
    PermissionType::Reconfigure,
];

/// How early a timer may fire and still count as due.
const TIMER_SLACK_MS: Millis = 30;
/// How late a timer may be before it counts as lost, as one is that fires before the permissions are granted.
const TIMER_LOST_MS: Millis = 1000;
/// How long to wait after the sidecar's `Hello` before asking for the permissions again.
const PERMISSION_RETRY_MS: Millis = 150;
/// How long the sidecar may be silent after a shortcut before it is shown as lost.
const SHORTCUT_TIMEOUT_MS: Millis = 4000;
/// How long the sidecar may be silent before a floating bar closes itself, since the person cannot.
const CORNER_TIMEOUT_MS: Millis = 20_000;

const LOST_TEXT: &str = " ✗ sidecar lost ";
const OUTDATED_TEXT: &str = "muxhive was upgraded: run `muxhive up`, and open this pane anew";

/// One instance of the plugin, for one pane and one client.
#[derive(Default)]
struct Plugin {
    instance: Instance,
    configuration: Configuration,
    role: Role,
    has_permissions: bool,
    /// The id of the pipe that carries messages to the sidecar.
    pipe: Option<String>,
    /// When the sidecar's last message arrived.
    last_message_at: Millis,
    /// When a shortcut's request was sent, if the sidecar has been silent since.
    shortcut_sent_at: Option<Millis>,
    client: ClientState,
    keys: Bindings,
    /// The id of the last `Write` that the sidecar sent, so that a repeat of it types nothing.
    last_write: Option<u64>,
    view: View,
    /// The sequence number of the floor that the view has.
    floor_number: Option<u64>,
    /// The view's requests that have no response yet, by id.
    pending: BTreeMap<u64, Request>,
    /// The terminal pane that the person was in before the popup opened.
    previous_pane: Option<String>,
    /// The bar's line, as the sidecar drew it.
    bar: String,
    /// Whether the popup has hidden itself.
    hidden: bool,
    /// Whether a message from the sidecar could not be parsed, and no whole floor or bar has come since.
    outdated: bool,
    /// When the next redraw timer is due.
    timer_due: Option<Millis>,
    /// The tab whose floating panes were hidden until the popup opened in it.
    tab_with_hidden_floats: Option<usize>,
    tab_lights: tab_lights::TabLights,
    /// The row and column over which the pointer last moved.
    pointer: Option<(usize, usize)>,
}

register_plugin!(Plugin);

impl ZellijPlugin for Plugin {
    fn load(&mut self, configuration: Configuration) {
        let ids = get_plugin_ids();
        self.instance = Instance { plugin: ids.plugin_id, client: ids.client_id };
        self.role = Role::of(&configuration);
        self.configuration = configuration;
        self.last_message_at = now();
        self.view = View::new(now());
        // zellij queues events during its permission prompt, and then delivers only those subscribed to.
        subscribe(&[EventType::PermissionRequestResult, EventType::Timer]);
        request_permission(&PERMISSIONS);
    }

    fn update(&mut self, event: Event) -> bool {
        match event {
            Event::PermissionRequestResult(PermissionStatus::Granted) => self.start(),
            Event::PermissionRequestResult(PermissionStatus::Denied) => close_self(),
            Event::Timer(_) => {
                self.tab_lights.on_timer();
                return self.on_timer();
            }
            Event::InputReceived => self.client.last_input = Some(now()),
            Event::ModeUpdate(info) => {
                self.client.scrolling =
                    matches!(info.mode, InputMode::Scroll | InputMode::Search | InputMode::EnterSearch);
                self.client.renaming_tab = info.mode == InputMode::RenameTab;
                self.keys.base = info.base_mode;
            }
            Event::InitialKeybinds(table) => self.keys.table = Some(table),
            Event::Visible(visible) if self.role == Role::Docked => {
                self.view.hidden = !visible;
                return visible;
            }
            Event::BeforeClose => self.keys.unbind(),
            Event::Mouse(Mouse::Hover(row, column)) => self.pointer = row.try_into().ok().zip(Some(column)),
            other => return input::from_event(other, self.pointer).is_some_and(|input| self.on_input(input)),
        }
        false
    }

    fn pipe(&mut self, message: PipeMessage) -> bool {
        match (message.name.as_str(), message.payload) {
            (MESSAGE_NAME, Some(json)) => match serde_json::from_str(&json) {
                Ok(message) => {
                    let redraw = self.on_message(message);
                    self.sync_drafts();
                    return redraw;
                }
                Err(error) => {
                    eprintln!("muxhive: the sidecar is of another version; run `muxhive up`: {error}");
                    self.outdated = true;
                    return true;
                }
            },
            (keys::BEFORE_POPUP, _) => self.remember_focus(),
            (keys::SHORTCUT, Some(word)) => {
                return word.parse().is_ok_and(|shortcut| self.on_shortcut(shortcut));
            }
            _ => {}
        }
        false
    }

    fn render(&mut self, rows: usize, cols: usize) {
        let drawing = match self.role {
            _ if self.outdated => OUTDATED_TEXT.to_owned(),
            Role::Bar | Role::Corner if self.is_lost() => format!("\x1b[31;1m{LOST_TEXT:.cols$}\x1b[0m"),
            Role::Bar | Role::Corner => self.bar.clone(),
            Role::Popup | Role::Docked => {
                let lines = self.view.draw(cols, rows, now());
                let style = self.view.style();
                lines.iter().map(|line| ansi(line, &style)).collect::<Vec<_>>().join("\r\n")
            }
        };
        // Commands to zellij go through stdout too, so they come before the drawing.
        self.keep_timer();
        let mut out = std::io::stdout();
        if let Err(error) = out.write_all(drawing.as_bytes()).and_then(|()| out.flush()) {
            eprintln!("muxhive: cannot draw: {error}");
        }
    }
}

impl Plugin {
    /// Subscribes to the events of this role and greets the sidecar, once the permissions are granted.
    fn start(&mut self) {
        self.has_permissions = true;
        let mut events = vec![EventType::Timer, EventType::Key, EventType::Mouse, EventType::PastedText];
        match self.role {
            Role::Popup => events.extend([
                EventType::InputReceived,
                EventType::ModeUpdate,
                EventType::InitialKeybinds,
                EventType::BeforeClose,
            ]),
            Role::Bar | Role::Corner => set_selectable(false),
            Role::Docked => events.push(EventType::Visible),
        }
        subscribe(&events);
        self.send(FromPlugin::Hello(self.configuration.clone()));
    }

    /// Sets the timer for the next drawing, unless one is due soon enough.
    fn keep_timer(&mut self) {
        let interval = if self.is_current_bar() {
            (self.last_message_at + LOST_AFTER_MS).saturating_sub(now()) + TIMER_SLACK_MS
        } else {
            self.view.redraw_interval(now())
        };
        let is_coming = |due: Millis| due <= now() + interval && now() <= due + interval.min(TIMER_LOST_MS);
        if self.is_visible() && !self.timer_due.is_some_and(is_coming) {
            self.timer_due = Some(now() + interval);
            set_timer(interval);
        }
    }

    /// Whether this is a bar that shows the sidecar's line, which time changes only once the sidecar is lost.
    fn is_current_bar(&self) -> bool {
        matches!(self.role, Role::Bar | Role::Corner) && !self.is_lost()
    }

    /// Handles a timer, of which zellij does not say which one has fired. Returns true to draw again.
    fn on_timer(&mut self) -> bool {
        let is_due = |at: Millis| now() + TIMER_SLACK_MS >= at;
        if !self.has_permissions {
            // Only the client that answered zellij's permission prompt gets its result. The others must ask again.
            if is_due(self.last_message_at + PERMISSION_RETRY_MS) {
                request_permission(&PERMISSIONS);
            }
        } else if self.role == Role::Corner && now() > self.last_message_at + CORNER_TIMEOUT_MS {
            close_self();
        } else if self.shortcut_sent_at.is_some_and(|at| is_due(at + SHORTCUT_TIMEOUT_MS)) {
            return self.show_lost();
        } else {
            // A timer that has been superseded leaves `timer_due` set, so that no second timer is set.
            self.timer_due.take_if(|due| is_due(*due));
            if self.is_current_bar() {
                self.keep_timer();
                return false;
            }
            let action = self.view.tick(now()).filter(|_| !self.hidden);
            self.run_action(action);
            return self.is_visible();
        }
        false
    }

    /// Handles a key or a click in the plugin's pane. Returns whether to draw again.
    fn on_input(&mut self, input: Input) -> bool {
        match self.role {
            Role::Popup | Role::Docked => {
                let action = self.view.input(input);
                self.run_action(action);
                true
            }
            Role::Bar | Role::Corner => matches!(input, Input::Click(..)) && self.on_shortcut(Shortcut::Next),
        }
    }

    /// Does what the view has asked for.
    fn run_action(&mut self, action: Option<Action>) {
        if self.is_lost() {
            self.fail_pending();
        }
        match action {
            Some(Action::Send(request)) if self.is_lost() => {
                let response = Response::Error(error!(Unavailable, "the sidecar is lost"));
                self.view.answer(&request, response, now());
            }
            Some(Action::Send(request)) => {
                let id = self.pending.last_key_value().map_or(0, |(id, _)| id + 1).max(now());
                self.send(FromPlugin::Request(id, request.clone()));
                self.pending.insert(id, request);
            }
            Some(Action::Jumped) => {
                // A jump within the tab has set its floating panes as it needs them, so they are left alone.
                self.tab_with_hidden_floats
                    .take_if(|tab| get_focused_pane_info().is_ok_and(|(focused_tab, _)| focused_tab == *tab));
                self.hide();
            }
            Some(Action::Close) if self.role == Role::Docked => close_self(),
            Some(Action::Close) => self.hide(),
            Some(Action::Edit(_)) | None => {}
        }
        self.sync_drafts();
    }

    fn is_visible(&self) -> bool {
        !self.hidden && !self.view.hidden
    }
}

fn set_timer(delay: Millis) {
    set_timeout(delay as f64 / 1000.0);
}

fn now() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)
}
