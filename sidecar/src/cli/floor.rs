//! `muxhive floor`: the floor in this terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers, MouseButton, MouseEventKind};
use crossterm::{cursor, execute, queue, style, terminal};
use muxhive_floor::{Action, Input, Palette, View, ansi};
use muxhive_hooks::os::now;
use muxhive_protocol::{Floor, Request};

use crate::client::Client;

const TICK: Duration = Duration::from_millis(500);

enum News {
    Floor(Floor),
    Lost,
    Terminal(io::Result<Event>),
    Answer(Request, Result<()>),
}

pub fn run() -> Result<()> {
    ensure!(io::stdout().is_terminal(), "the floor needs a terminal; `muxhive status` prints the same list");
    let client = Client::start()?;
    let mut screen = Screen::enter().context("cannot take over the terminal")?;
    let (news, inbox) = mpsc::channel();
    let (floors, keys) = (news.clone(), news.clone());
    thread::spawn(move || watch(client, &floors));
    thread::spawn(move || while keys.send(News::Terminal(event::read())).is_ok() {});

    let mut view = View::new(now());
    loop {
        match inbox.recv_timeout(TICK) {
            Ok(News::Floor(floor)) => view.update(floor, now()),
            Ok(News::Lost) => view.lose(),
            Ok(News::Terminal(event)) => {
                let event = event.context("cannot read the terminal")?;
                if let Event::Resize(..) = event {
                    screen.shown.clear();
                }
                match input(&event).and_then(|input| view.input(input)) {
                    Some(Action::Close) => return Ok(()),
                    Some(Action::Ask(request)) => ask(request, news.clone()),
                    None => {}
                }
            }
            Ok(News::Answer(Request::Jump { .. }, Ok(()))) | Err(RecvTimeoutError::Disconnected) => {
                return Ok(());
            }
            Ok(News::Answer(_, Err(error))) => view.fail(format!("{error:#}")),
            Ok(News::Answer(_, Ok(()))) | Err(RecvTimeoutError::Timeout) => {}
        }
        screen.draw(&mut view)?;
    }
}

/// Follows the sidecar, and waits for it to come back without starting it: it may have been stopped on purpose.
fn watch(client: Client, news: &Sender<News>) {
    let follow = |mut client: Client| -> Result<()> {
        client.send(Request::Watch)?;
        while news.send(News::Floor(client.receive()?)).is_ok() {}
        Ok(())
    };
    let mut client = Ok(client);
    while client.and_then(follow).is_err() && news.send(News::Lost).is_ok() {
        thread::sleep(TICK);
        client = Client::connect();
    }
}

/// On a thread of its own, so that a stuck sidecar cannot trap the person in the popup.
fn ask(request: Request, news: Sender<News>) {
    thread::spawn(move || {
        let answer = Client::connect().and_then(|mut it| it.call::<serde_json::Value>(request.clone()));
        news.send(News::Answer(request, answer.map(drop))).is_ok()
    });
}

fn input(event: &Event) -> Option<Input> {
    Some(match event {
        Event::Key(key) if key.kind != KeyEventKind::Release => match key.code {
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => Input::Esc,
            KeyCode::Char(c) if (key.modifiers - KeyModifiers::SHIFT).is_empty() => Input::Char(c),
            KeyCode::Up => Input::Up,
            KeyCode::Down => Input::Down,
            KeyCode::PageUp => Input::PageUp,
            KeyCode::PageDown => Input::PageDown,
            KeyCode::Home => Input::Home,
            KeyCode::End => Input::End,
            KeyCode::Enter => Input::Enter,
            KeyCode::Esc => Input::Esc,
            _ => return None,
        },
        Event::Mouse(mouse) => match mouse.kind {
            // On release, so that the release does not land in the pane that we jump to.
            MouseEventKind::Up(MouseButton::Left) => Input::Click(mouse.row.into()),
            MouseEventKind::ScrollUp => Input::Up,
            MouseEventKind::ScrollDown => Input::Down,
            _ => return None,
        },
        _ => return None,
    })
}

/// The terminal, until this is dropped or the program panics.
struct Screen {
    palette: Palette,
    shown: Vec<String>,
}

impl Screen {
    fn enter() -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
        }));
        let palette = Palette::from_no_color(std::env::var("NO_COLOR").ok().as_deref());
        let screen = Self { palette, shown: Vec::new() };
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), terminal::EnterAlternateScreen, terminal::DisableLineWrap)?;
        execute!(io::stdout(), cursor::Hide, event::EnableMouseCapture)?;
        Ok(screen)
    }

    fn draw(&mut self, view: &mut View) -> io::Result<()> {
        let (cols, rows) = terminal::size()?;
        let lines = view.draw(cols.into(), rows.into(), now());
        let lines: Vec<String> = lines.iter().map(|line| ansi(line, self.palette)).collect();
        let mut out = io::BufWriter::new(io::stdout());
        for (row, line) in (0..rows).zip(&lines) {
            if self.shown.get(usize::from(row)) != Some(line) {
                let clear = terminal::Clear(terminal::ClearType::CurrentLine);
                queue!(out, cursor::MoveTo(0, row), clear, style::Print(line))?;
            }
        }
        self.shown = lines;
        out.flush()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

fn restore() {
    let (mouse, wrap) = (event::DisableMouseCapture, terminal::EnableLineWrap);
    let left = execute!(io::stdout(), mouse, cursor::Show, wrap, terminal::LeaveAlternateScreen);
    if let Err(error) = terminal::disable_raw_mode().and(left) {
        tracing::warn!("cannot restore the terminal: {error}");
    }
}
