//! The floor as a zellij plugin, and the sidecar's senses and hand inside the session.

mod keys;

use std::io::Write;
use std::time::{SystemTime, UNIX_EPOCH};

use muxhive_floor::link::{Configuration, Instance, News, ORDER, Order, Role, Senses};
use muxhive_floor::{Action, Input, LOST_AFTER, Palette, View, ansi};
use muxhive_protocol::{Millis, Request};
use zellij_tile::prelude::*;

use keys::Keys;

const PERMISSIONS: [PermissionType; 5] = [
    PermissionType::ReadApplicationState,
    PermissionType::ChangeApplicationState,
    PermissionType::WriteToStdin,
    PermissionType::ReadCliPipes,
    PermissionType::Reconfigure,
];

const TICK_SECONDS: f64 = 1.0;
const LOST: &str = " ✗ sidecar lost ";

/// The person cannot close a bar in the corner, so it goes by itself after this much silence.
const CORNER_LINGERS: Millis = 20_000;

struct Plugin {
    me: Instance,
    configuration: Configuration,
    role: Role,
    granted: bool,
    /// Where news goes.
    pipe: Option<String>,
    /// When the sidecar last spoke.
    heard: Millis,
    senses: Senses,
    keys: Keys,
    last_write: Option<u64>,
    view: View,
    bar: String,
    shown: bool,
    ticking: bool,
    /// The tab whose floating panes were hidden until the popup opened in it.
    uncovered: Option<usize>,
}

impl Default for Plugin {
    fn default() -> Self {
        Self {
            me: Instance::default(),
            configuration: Configuration::new(),
            role: Role::default(),
            granted: false,
            pipe: None,
            heard: now(),
            senses: Senses::default(),
            keys: Keys::default(),
            last_write: None,
            view: View::new(now()),
            bar: String::new(),
            shown: true,
            ticking: false,
            uncovered: None,
        }
    }
}

register_plugin!(Plugin);

impl ZellijPlugin for Plugin {
    fn load(&mut self, configuration: Configuration) {
        let ids = get_plugin_ids();
        self.me = Instance { plugin: ids.plugin_id, client: ids.client_id };
        self.role = Role::of(&configuration);
        self.configuration = configuration;
        request_permission(&PERMISSIONS);
    }

    fn update(&mut self, event: Event) -> bool {
        match event {
            Event::PermissionRequestResult(PermissionStatus::Granted) => self.start(),
            Event::PermissionRequestResult(PermissionStatus::Denied) => close_self(),
            Event::InputReceived => self.senses.last_input = Some(now()),
            Event::ModeUpdate(info) => {
                self.senses.scrolling =
                    matches!(info.mode, InputMode::Scroll | InputMode::Search | InputMode::EnterSearch);
            }
            Event::InitialKeybinds(table) => self.senses.taken = Some(self.keys.learn(&table)),
            Event::BeforeClose => self.keys.unbind(),
            Event::Timer(_) if self.role == Role::Corner && now() > self.heard + CORNER_LINGERS => {
                close_self()
            }
            Event::Timer(_) => {
                self.ticking = false;
                return self.shown;
            }
            other => return input(&other).is_some_and(|input| self.press(input)),
        }
        false
    }

    fn pipe(&mut self, message: PipeMessage) -> bool {
        match (message.name.as_str(), message.payload) {
            (ORDER, Some(json)) => match serde_json::from_str(&json) {
                Ok(order) => return self.obey(order),
                Err(error) => {
                    eprintln!("muxhive: the sidecar is of another version; run `muxhive up`: {error}")
                }
            },
            (keys::BEFORE_FLOOR, _) => self.note_floating_panes(),
            (keys::FLOOR, _) => return self.open(),
            (keys::NEXT, _) if self.is_lost() => {}
            (keys::NEXT, _) => self.tell(News::Ask(Request::Next)),
            _ => {}
        }
        false
    }

    fn render(&mut self, rows: usize, cols: usize) {
        // Commands to zellij go through stdout too, so they come before the drawing, and none of it is left behind.
        if self.shown && !std::mem::replace(&mut self.ticking, true) {
            set_timeout(TICK_SECONDS);
        }
        let drawing = match self.role {
            Role::Bar | Role::Corner if self.is_lost() => format!("\x1b[31;1m{LOST:.cols$}\x1b[0m"),
            Role::Bar | Role::Corner => self.bar.clone(),
            Role::Popup | Role::Docked => {
                let lines = self.view.draw(cols, rows, now());
                lines.iter().map(|line| ansi(line, Palette::Terminal)).collect::<Vec<_>>().join("\r\n")
            }
        };
        let mut out = std::io::stdout();
        if let Err(error) = out.write_all(drawing.as_bytes()).and_then(|()| out.flush()) {
            eprintln!("muxhive: cannot draw: {error}");
        }
    }
}

impl Plugin {
    fn start(&mut self) {
        self.granted = true;
        let mut events = vec![EventType::Timer, EventType::Key, EventType::Mouse];
        match self.role {
            Role::Popup => events.extend([
                EventType::InputReceived,
                EventType::ModeUpdate,
                EventType::InitialKeybinds,
                EventType::BeforeClose,
            ]),
            Role::Bar | Role::Corner => set_selectable(false),
            Role::Docked => {}
        }
        subscribe(&events);
        self.tell(News::Hello(self.configuration.clone()));
    }

    /// Whether to draw again.
    fn obey(&mut self, order: Order) -> bool {
        self.heard = now();
        match order {
            Order::Hello { pipe, url } => {
                self.pipe = Some(pipe);
                self.keys.aim(self.me.plugin, &url, &self.configuration);
                if !self.granted {
                    // zellij tells only the instance of the client who answered, but it remembers the answer.
                    request_permission(&PERMISSIONS);
                }
                self.tell(News::Hello(self.configuration.clone()));
            }
            _ if !self.granted => {}
            Order::Sense { id, attached, pid_of } if attached.contains(&self.me.client) => {
                self.keys.bind(now());
                let pid = pid_of.and_then(|pane| get_pane_pid(PaneId::Terminal(pane)).ok()?.try_into().ok());
                self.tell(News::Sensed { id, senses: self.senses.clone(), pid });
            }
            Order::Write { id, hand, until, pane, text }
                if hand == self.me && self.last_write != Some(id) =>
            {
                self.last_write = Some(id);
                let in_time = now() <= until;
                if in_time {
                    write_chars_to_pane_id(&text, PaneId::Terminal(pane));
                }
                self.tell(News::Wrote { id, in_time });
            }
            Order::Floor(floor) => {
                self.view.update(floor, now());
                self.shown = true;
                return true;
            }
            Order::Bar(line) => {
                self.bar = line;
                return true;
            }
            Order::Hide => self.hide(),
            Order::Answer { to, error: None } if to == self.me => {
                // A jump within the tab has shown or hidden its floating panes as it needs them.
                self.uncovered.take_if(|tab| get_focused_pane_info().is_ok_and(|(now_in, _)| now_in == *tab));
                self.hide();
            }
            Order::Answer { to, error: Some(why) } if to == self.me => {
                self.view.fail(why);
                return self.shown;
            }
            Order::Sense { .. } | Order::Write { .. } | Order::Answer { .. } => {}
        }
        false
    }

    fn press(&mut self, input: Input) -> bool {
        match self.view.input(input) {
            Some(Action::Ask(request)) => self.tell(News::Ask(request)),
            Some(Action::Close) => self.hide(),
            None => {}
        }
        true
    }

    /// Opening the popup shows all of a tab's floating panes, one of which would get the keyboard when it closes.
    fn note_floating_panes(&mut self) {
        let Ok((tab, focused)) = get_focused_pane_info() else { return };
        if focused != PaneId::Plugin(self.me.plugin) {
            self.uncovered = get_tab_info(tab).filter(|info| !info.are_floating_panes_visible).map(|_| tab);
        }
    }

    /// The key has brought the popup to the person's tab.
    fn open(&mut self) -> bool {
        let place = FloatingPaneCoordinates::default().with_x_percent(10).with_y_percent(15);
        let place = place.with_width_percent(80).with_height_percent(70);
        let place = FloatingPaneCoordinates { pinned: Some(false), ..place };
        change_floating_panes_coordinates(vec![(PaneId::Plugin(self.me.plugin), place)]);
        self.view = View::new(now());
        self.shown = true;
        if self.is_lost() {
            self.view.lose();
        } else {
            self.tell(News::Opened);
        }
        true
    }

    fn hide(&mut self) {
        if self.role == Role::Popup {
            self.shown = false;
            if let Some(Err(error)) = self.uncovered.take().map(|tab| hide_floating_panes(Some(tab))) {
                eprintln!("muxhive: cannot hide the floating panes again: {error}");
            }
            hide_self();
        }
    }

    fn is_lost(&self) -> bool {
        now().saturating_sub(self.heard) > LOST_AFTER
    }

    fn tell(&self, news: News) {
        if let (true, Some(pipe), Ok(json)) =
            (self.granted, &self.pipe, serde_json::to_string(&(self.me, news)))
        {
            cli_pipe_output(pipe, &json);
        }
    }
}

fn input(event: &Event) -> Option<Input> {
    Some(match event {
        Event::Key(key) => match key.bare_key {
            BareKey::Char('c') if key.has_modifiers(&[KeyModifier::Ctrl]) => Input::Esc,
            BareKey::Char(c) if key.has_no_modifiers() => Input::Char(c),
            BareKey::Char(c) if key.has_only_modifiers(&[KeyModifier::Shift]) => {
                Input::Char(c.to_ascii_uppercase())
            }
            BareKey::Up => Input::Up,
            BareKey::Down => Input::Down,
            BareKey::PageUp => Input::PageUp,
            BareKey::PageDown => Input::PageDown,
            BareKey::Home => Input::Home,
            BareKey::End => Input::End,
            BareKey::Enter => Input::Enter,
            BareKey::Esc => Input::Esc,
            _ => return None,
        },
        // On release, so that the release does not land in the pane that we jump to.
        Event::Mouse(Mouse::Release(row, _)) => Input::Click((*row).try_into().ok()?),
        Event::Mouse(Mouse::ScrollUp(_)) => Input::Up,
        Event::Mouse(Mouse::ScrollDown(_)) => Input::Down,
        _ => return None,
    })
}

fn now() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis)
}
