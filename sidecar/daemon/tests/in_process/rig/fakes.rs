//! The fake clock and the fake multiplexer.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use muxhive_core::delivery::guard::Permit;
use muxhive_core::delivery::{PaneWriter, WriteError};
use muxhive_core::screen::Capture;
use muxhive_engine::System;
use muxhive_mux::{Mux, NewWindow, Pane};
use muxhive_os::lock;
use muxhive_protocol::{Error, Floor, Keys, Millis, MuxKind, Split};

/// The id of the fake multiplexer's only pane.
pub const PANE: &str = "%1";

/// The id that the fake multiplexer gives the pane of each new window.
pub const NEW_PANE: &str = "%2";

/// The keys that submit a prompt.
pub const ENTER: &str = "\r";

const PASTE_START: &str = "\x1b[200~";
const PASTE_END: &str = "\x1b[201~";
const COLUMNS: u16 = 80;

/// Returns the keys that paste this text.
pub fn paste(text: &str) -> String {
    format!("{PASTE_START}{text}{PASTE_END}")
}

/// A system whose clock moves only when a test moves it, and whose only multiplexer is the fake one.
pub struct FakeSystem {
    pub clock: AtomicU64,
    pub mux: Arc<FakeMux>,
}

impl System for FakeSystem {
    fn now(&self) -> Millis {
        self.clock.load(Ordering::SeqCst)
    }

    fn connect(&self, _: MuxKind, _: &Path) -> anyhow::Result<Arc<dyn Mux>> {
        Ok(self.mux.clone())
    }
}

/// What the agent's pane shows.
#[derive(Clone, Default)]
pub enum Screen {
    /// An empty input box.
    #[default]
    AtRest,
    /// An input box with this text in it.
    Draft(String),
    /// A spinner above an empty input box.
    Working,
    /// A permission prompt.
    Dialog,
}

impl Screen {
    /// Draws the screen as Claude Code does, so that the real screen rules read it.
    fn capture(&self) -> Capture {
        let rule = "─".repeat(COLUMNS.into());
        let input_box =
            |text: &str| format!("{rule}\n❯\u{a0}{text}\n{rule}\n  ⏸ manual mode on · ? for shortcuts\n");
        let ansi = match self {
            Self::AtRest => input_box(""),
            Self::Draft(text) => input_box(text),
            Self::Working => format!("✻ Thinking…\n\n{}", input_box("")),
            Self::Dialog => format!("{rule}\n Do you want to proceed?\n ❯ 1. Yes\n   2. No\n"),
        };
        Capture { ansi, cols: COLUMNS, rows: 24, ..Capture::default() }
    }
}

/// The fake pane: what a test sets in it, and what the engine has done to it.
#[derive(Default)]
pub struct FakePane {
    pub screen: Screen,
    /// The screen that the next paste brings up, in place of an input box with the pasted text.
    pub screen_after_paste: Option<Screen>,
    /// When a person last pressed a key in the pane.
    pub last_input: Option<Millis>,
    /// How many of the next listings of the panes panic.
    pub listings_that_panic: u32,
    /// Whether a write to the pane is refused.
    pub refuses_writes: bool,
    /// Whether a write reaches the pane without being acknowledged.
    pub loses_acknowledgements: bool,
    /// The keys of each write that has reached the pane.
    pub writes: Vec<String>,
    /// How many writes have been refused.
    pub refused_writes: u32,
    /// How often the screen has been captured.
    pub captures: u32,
    /// How many of the next bindings of keys fail.
    pub bindings_that_fail: u32,
    /// The keys that were last bound.
    pub bound_keys: Option<Keys>,
    /// Whether the pane has been closed.
    pub is_closed: bool,
    /// The command of each window that has been opened.
    pub opened: Vec<Vec<String>>,
    /// Each pane that has been given the focus.
    pub focused: Vec<String>,
}

/// A multiplexer with one pane, in which a paste fills the input box and Enter empties it.
pub struct FakeMux {
    agent_pid: u32,
    pane: Mutex<FakePane>,
}

impl FakeMux {
    pub fn new(agent_pid: u32) -> Self {
        Self { agent_pid, pane: Mutex::default() }
    }

    pub fn pane(&self) -> MutexGuard<'_, FakePane> {
        lock(&self.pane)
    }
}

impl PaneWriter for FakeMux {
    fn write(&self, permit: Permit) -> Result<(), WriteError> {
        let keys = permit.spend();
        let mut pane = self.pane();
        if pane.refuses_writes || keys.pane != PANE || keys.pane_pid != self.agent_pid {
            pane.refused_writes += 1;
            return Err(WriteError::Refused("the fake pane refuses it".into()));
        }
        if let Some(text) = keys.text.strip_prefix(PASTE_START).and_then(|rest| rest.strip_suffix(PASTE_END))
        {
            pane.screen = pane.screen_after_paste.take().unwrap_or(Screen::Draft(text.into()));
        } else if keys.text == ENTER {
            pane.screen = Screen::AtRest;
        }
        pane.writes.push(keys.text);
        if pane.loses_acknowledgements {
            return Err(WriteError::Unsure("the fake pane does not answer".into()));
        }
        Ok(())
    }
}

impl Mux for FakeMux {
    fn server_pid(&self) -> u32 {
        std::process::id()
    }

    fn version(&self) -> String {
        "fake".into()
    }

    fn panes(&self) -> Result<Vec<Pane>, Error> {
        let mut pane = self.pane();
        if pane.listings_that_panic > 0 {
            pane.listings_that_panic -= 1;
            drop(pane);
            panic!("the test has asked for this panic");
        }
        if pane.is_closed {
            return Ok(Vec::new());
        }
        let pid = Some(self.agent_pid);
        Ok(vec![Pane { id: PANE.into(), pid, last_input: pane.last_input, ..Pane::default() }])
    }

    fn capture(&self, panes: &[&Pane]) -> Result<Vec<Option<Capture>>, Error> {
        let mut pane = self.pane();
        pane.captures += 1;
        Ok(vec![Some(pane.screen.capture()); panes.len()])
    }

    fn up(&self) -> Result<Vec<String>, Error> {
        Ok(Vec::new())
    }

    fn down(&self) -> Result<(), Error> {
        Ok(())
    }

    fn show(&self, _: &Floor) -> Result<(), Error> {
        Ok(())
    }

    fn diagnostics(&self) -> Vec<String> {
        Vec::new()
    }

    fn bind(&self, keys: &Keys) -> Result<(), Error> {
        let mut pane = self.pane();
        if pane.bindings_that_fail > 0 {
            pane.bindings_that_fail -= 1;
            muxhive_protocol::fail!(Unavailable, "the fake multiplexer does not answer");
        }
        pane.bound_keys = Some(keys.clone());
        Ok(())
    }

    fn show_message(&self, _: &str, _: Option<&str>) -> Result<(), Error> {
        Ok(())
    }

    fn terminals(&self) -> Result<Vec<PathBuf>, Error> {
        Ok(Vec::new())
    }

    fn focus(&self, pane: &str, _: Option<&str>) -> Result<(), Error> {
        self.pane().focused.push(pane.to_owned());
        Ok(())
    }

    fn split(&self, _: &str, _: &Split) -> Result<String, Error> {
        unimplemented!("no test splits a pane")
    }

    fn open(&self, window: &NewWindow) -> Result<String, Error> {
        self.pane().opened.push(window.command.clone());
        Ok(NEW_PANE.into())
    }

    fn close(&self, _: &str) -> Result<(), Error> {
        self.pane().is_closed = true;
        Ok(())
    }
}
