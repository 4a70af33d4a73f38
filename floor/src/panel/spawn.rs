//! The form that starts an agent.

use muxhive_protocol::request::hive::Spawn;
use muxhive_protocol::{Host, error};

use super::outcome::{Outcome, send_and_close};
use crate::border::Size;
use crate::editor::Editor;
use crate::input::Input;
use crate::keys::Command;
use crate::row::{Body, Row};
use crate::target::ClickTarget;
use crate::theme::{BOLD, DIM, PLAIN, REVERSED};
use crate::width;

const LABEL_WIDTH: usize = "First prompt ".len();

/// A field of the form.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Name,
    Prompt,
    Harness,
    Folder,
    Worktree,
    Host,
}

/// The fields from top to bottom, with their labels. Those that have no default come first.
const FIELDS: [(Field, &str); 6] = [
    (Field::Name, "Name"),
    (Field::Prompt, "First prompt"),
    (Field::Harness, "Harness"),
    (Field::Folder, "Folder"),
    (Field::Worktree, "Worktree"),
    (Field::Host, "Host"),
];

/// The option of the host's field that means this machine.
const HERE: &str = "this machine";

/// What the person has filled in.
pub(crate) struct SpawnForm {
    /// The index of the field that takes the keys.
    focus: usize,
    pub prompt: Editor,
    name: Editor,
    folder: Editor,
    /// The ids of the harnesses that the form offers.
    harnesses: Vec<String>,
    /// The index of the chosen harness.
    harness: usize,
    worktree: bool,
    /// The options of the host's field: this machine, and then each host.
    hosts: Vec<String>,
    /// The index of the chosen host.
    host: usize,
}

impl SpawnForm {
    /// Returns the rows that the form takes while its prompt has one line. With no host, it lacks the last field.
    pub fn rows(&self) -> usize {
        FIELDS.len() - usize::from(self.hosts.len() == 1)
    }

    /// Makes a form that offers `harnesses`. The first is chosen, unless `harness` is among them.
    pub fn new(
        harnesses: &[String],
        name: &str,
        harness: Option<&str>,
        folder: &str,
        worktree: bool,
    ) -> Self {
        Self {
            focus: 0,
            prompt: Editor::default(),
            name: Editor::with_text(name),
            folder: Editor::with_text(folder),
            harness: harnesses.iter().position(|known| Some(known.as_str()) == harness).unwrap_or(0),
            harnesses: harnesses.to_vec(),
            worktree,
            hosts: vec![HERE.to_owned()],
            host: 0,
        }
    }

    /// Offers these hosts too, and chooses the one with this name.
    pub fn with_hosts(mut self, hosts: &[Host], chosen: Option<&str>) -> Self {
        self.hosts.extend(hosts.iter().map(|host| host.name.clone()));
        self.host = self.hosts.iter().position(|name| Some(name.as_str()) == chosen).unwrap_or(0);
        self
    }

    /// Gives the keys to the field with this index, or to the last if there is no such field.
    pub fn focus_on(&mut self, index: usize) {
        self.focus = index.min(self.rows() - 1);
    }

    pub fn input<Panel>(&mut self, input: Input) -> Outcome<Panel> {
        let count = self.rows();
        let choices = self.harnesses.len().max(1);
        // A field's own key changes it from any other field, as the right arrow does in it.
        let (field, input) = match Command::of(&input) {
            Some(Command::NextHarness) => (Field::Harness, Input::Right),
            Some(Command::Worktree) => (Field::Worktree, Input::Right),
            _ => (FIELDS[self.focus].0, input),
        };
        match (field, input) {
            (_, Input::Esc) => return Outcome::Close,
            (_, Input::Enter) => return self.submit(),
            (Field::Prompt, input @ (Input::Up | Input::Down)) if self.prompt.text().contains('\n') => {
                return self.prompt.input(input).into();
            }
            (_, Input::Tab | Input::Down) => self.focus = (self.focus + 1) % count,
            (_, Input::BackTab | Input::Up) => self.focus = (self.focus + count - 1) % count,
            (Field::Prompt, input) => return self.prompt.input(input).into(),
            (_, Input::Newline | Input::Control('j')) => {}
            (Field::Name, input) => return self.name.input(input).into(),
            (Field::Folder, input) => return self.folder.input(input).into(),
            (Field::Harness, Input::Left) => self.harness = (self.harness + choices - 1) % choices,
            (Field::Harness, Input::Right) => self.harness = (self.harness + 1) % choices,
            (Field::Worktree, Input::Left | Input::Right) => self.worktree = !self.worktree,
            (Field::Host, Input::Left) => self.host = (self.host + self.hosts.len() - 1) % self.hosts.len(),
            (Field::Host, Input::Right) => self.host = (self.host + 1) % self.hosts.len(),
            (Field::Harness | Field::Worktree | Field::Host, _) => {}
        }
        Outcome::Stay
    }

    fn submit<Panel>(&self) -> Outcome<Panel> {
        let name = self.name.text().trim().to_owned();
        let cwd = self.folder.text().trim().to_owned();
        if name.is_empty() {
            return Outcome::Fail(error!(Invalid, "the agent needs a name"));
        }
        let host = (self.host > 0).then(|| self.hosts[self.host].clone());
        if host.is_none() && !cwd.starts_with('/') {
            return Outcome::Fail(error!(Invalid, "the folder must be a full path, which starts with /"));
        }
        send_and_close(Spawn {
            name,
            harness: self.harnesses.get(self.harness).cloned(),
            role: None,
            prompt: Some(self.prompt.text()).filter(|prompt| !prompt.trim().is_empty()),
            cwd,
            worktree: self.worktree,
            branch: None,
            base: None,
            model: None,
            no_join: false,
            command: Vec::new(),
            host,
        })
    }

    pub fn draw(&self, Size { cols, rows: height }: Size) -> Body {
        let room = cols.saturating_sub(LABEL_WIDTH + 1);
        let mut rows = Vec::new();
        let mut focus_end = 0;
        let harnesses = Vec::from_iter(self.harnesses.iter().map(String::as_str));
        let hosts = Vec::from_iter(self.hosts.iter().map(String::as_str));
        for (index, (field, label)) in FIELDS.into_iter().take(self.rows()).enumerate() {
            let focused = index == self.focus;
            let text = |editor: &Editor, rows: usize| match focused {
                true => editor.draw(room, rows),
                false => vec![Row::new(room).gap(1).put(&editor.text(), PLAIN)],
            };
            let values = match field {
                Field::Name => text(&self.name, 1),
                Field::Prompt => text(&self.prompt, height.saturating_sub(self.rows()) + 1),
                Field::Folder => text(&self.folder, 1),
                Field::Harness => vec![options(&harnesses, self.harness, focused, room)],
                Field::Host => vec![options(&hosts, self.host, focused, room)],
                Field::Worktree => vec![options(&["no", "yes"], self.worktree.into(), focused, room)],
            };
            for (line, value) in values.into_iter().enumerate() {
                let label = if line == 0 { label } else { "" };
                let row = Row::selectable(cols, focused, ClickTarget::Entry(index));
                rows.push(row.field(label, LABEL_WIDTH, if focused { BOLD } else { DIM }).append(value));
            }
            if focused {
                focus_end = rows.len();
            }
        }
        rows.split_off(focus_end.saturating_sub(height)).into()
    }
}

/// Draws the chosen option of a field, and while the field takes the keys as many of the others as fit.
fn options(all: &[&str], chosen: usize, focused: bool, cols: usize) -> Row {
    const ARROWS: &str = "← →";
    let row = Row::new(cols).gap(1);
    if !focused {
        return row.put(all.get(chosen).unwrap_or(&""), PLAIN);
    }
    let fits = |options: &[&str]| {
        options.iter().map(|option| width(option) + 2).sum::<usize>() + width(ARROWS) <= row.remaining
    };
    // The options scroll only as far as it takes to show the chosen one.
    let first = (0..chosen).find(|first| fits(&all[*first..=chosen])).unwrap_or(chosen);
    let shown = (first..all.len()).take_while(|last| *last == chosen || fits(&all[first..=*last]));
    let put =
        |row: Row, index: usize| row.put(all[index], if index == chosen { REVERSED } else { DIM }).gap(2);
    Vec::from_iter(shown).into_iter().fold(row, put).put(ARROWS, BOLD)
}
