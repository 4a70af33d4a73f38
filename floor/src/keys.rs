//! The table of keys. The floor and its panels act on commands and never on keys, so a key has one meaning.

use crate::input::Input::{self, Char};

/// What a key means, wherever it is pressed outside a text box.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Command {
    Down,
    Up,
    First,
    Last,
    ScrollDown,
    ScrollUp,
    PageDown,
    PageUp,
    NextTab,
    PreviousTab,
    ShowScreen,
    ShowQueue,
    Zoom,
    Fold,
    Filter,
    Office,
    /// Goes ahead with what is selected: jumps to a pane, opens a mail, or sends a choice.
    Enter,
    JumpToNext,
    SelectNext,
    Answer,
    /// Lets the agent run the command that it was refused, once.
    Allow,
    /// Picks the choice with this number.
    Pick(u32),
    Message,
    Steer,
    Handoff,
    WriteMail,
    Newline,
    Edit,
    Mark,
    MarkAll,
    Pause,
    Halt,
    HaltNow,
    /// Switches whether the agent is told to go on when its usage limit has reset.
    GoOn,
    Spawn,
    NextHarness,
    Worktree,
    Stop,
    Rename,
    Snooze,
    MarkRead,
    Unread,
    Yes,
    ShowMail,
    ShowTasks,
    MoveFirst,
    Cancel,
    Retry,
    Hold,
    Release,
    Unblock,
    ShowDiff,
    NextFile,
    PreviousFile,
    /// Switches the diff between the whole branch and the last turn.
    BranchOrTurn,
    Comment,
    SendComments,
    Check,
    SendFailure,
    Undo,
    Merge,
    Help,
    Back,
    Close,
}

/// A command, its keys with the one that hints show first, and its line in the help.
pub(crate) type Binding = (Command, &'static [Input], &'static str);

/// A command, and the label that the last line of the screen gives it.
pub(crate) type Hint = (Command, &'static str);

/// Every key of the floor, under the headings of the help.
pub(crate) static KEYS: [(&str, &[Binding]); 6] = [
    (
        "Answer and write",
        &[
            (Command::Answer, &[Char('a')], "answer its request or mail"),
            (Command::Pick(1), &[Char('1')], "pick a choice, by any digit"),
            (Command::Allow, &[Char('A')], "allow its refused command once"),
            (Command::Message, &[Char('m')], "message it, or the marked"),
            (Command::Steer, &[Char('s')], "steer its turn"),
            (Command::Handoff, &[Char('>')], "hand its answer to another"),
            (Command::WriteMail, &[Char('w')], "write it a mail"),
            (Command::Newline, &[Input::Newline], "start a line in a text"),
            (Command::Edit, &[Input::Control('g')], "edit a text in $EDITOR"),
        ],
    ),
    (
        "Direct",
        &[
            (Command::Mark, &[Char(' ')], "mark it, or a whole project"),
            (Command::MarkAll, &[Char('*')], "mark all, or none"),
            (Command::Pause, &[Char('p')], "pause or resume"),
            (Command::Halt, &[Char('H')], "halt"),
            (Command::HaltNow, &[Char('!')], "halt, and interrupt its tool"),
            (Command::GoOn, &[Char('O')], "go on after its usage limit"),
            (Command::Spawn, &[Char('S')], "start an agent"),
            (Command::NextHarness, &[Input::Control('r')], "start it in the next harness"),
            (Command::Worktree, &[Input::Control('x')], "start it in a worktree"),
            (Command::Stop, &[Char('X')], "stop its process"),
            (Command::Yes, &[Char('y')], "confirm what the floor asks"),
            (Command::Rename, &[Char('r')], "rename it"),
            (Command::Snooze, &[Char('z')], "snooze it, or wake it"),
            (Command::MarkRead, &[Char('d')], "mark it read; select the next"),
            (Command::Unread, &[Char('u')], "mark it unread"),
        ],
    ),
    (
        "Queue, mail and tasks",
        &[
            (Command::ShowQueue, &[Char('Q')], "see and reorder its queue"),
            (Command::ShowMail, &[Char('M')], "see the hive's mail"),
            (Command::ShowTasks, &[Char('T')], "see the hive's tasks"),
            (Command::MoveFirst, &[Char('f')], "move a message first"),
            (Command::Cancel, &[Char('x')], "cancel a message or task"),
            (Command::Retry, &[Char('t')], "try a message again"),
            (Command::Hold, &[Char('h')], "hold the queue"),
            (Command::Release, &[Char('R')], "release the queue, or a task"),
            (Command::Unblock, &[Char('U')], "unblock a task"),
        ],
    ),
    (
        "Move",
        &[
            (Command::Down, &[Char('j'), Input::Down], "down; so do arrows and wheel"),
            (Command::Up, &[Char('k'), Input::Up], "up"),
            (Command::First, &[Char('g'), Input::Home], "to the top"),
            (Command::Last, &[Char('G'), Input::End], "to the bottom"),
            (Command::SelectNext, &[Char('N')], "select who needs you next"),
            (Command::JumpToNext, &[Char('n')], "jump to who needs you next"),
            (Command::Enter, &[Input::Enter], "jump to its pane; open; send"),
            (Command::Fold, &[Char('-')], "fold or unfold a project"),
            (Command::Filter, &[Char('/')], "filter"),
            (Command::Office, &[Char('o')], "switch list and office"),
            (Command::Help, &[Char('?')], "list the keys"),
            (Command::Back, &[Input::Esc], "go back; unmark"),
            (Command::Close, &[Char('q')], "close"),
        ],
    ),
    (
        "Read",
        &[
            (Command::NextTab, &[Input::Tab, Input::Right], "next tab or field"),
            (Command::PreviousTab, &[Input::BackTab, Input::Left], "previous tab or field"),
            (Command::ShowScreen, &[Char('v')], "see its screen, live"),
            (Command::ScrollDown, &[Char('J')], "scroll the tab down"),
            (Command::ScrollUp, &[Char('K')], "scroll the tab up"),
            (Command::PageDown, &[Input::PageDown], "a page down"),
            (Command::PageUp, &[Input::PageUp], "a page up"),
            (Command::Zoom, &[Char('+')], "zoom the tab"),
        ],
    ),
    (
        "Review and merge",
        &[
            (Command::ShowDiff, &[Char('D')], "see its files and their diff"),
            (Command::NextFile, &[Char(']')], "next file"),
            (Command::PreviousFile, &[Char('[')], "previous file"),
            (Command::BranchOrTurn, &[Char('b')], "its branch, or its last turn"),
            (Command::Comment, &[Char('c')], "comment on the line"),
            (Command::SendComments, &[Char('C')], "see and send the comments"),
            (Command::Check, &[Char('V')], "run its check"),
            // A letter could be the start of a word, and this key sends a message without asking.
            (Command::SendFailure, &[Input::Control('f')], "have it fix a check or conflict"),
            (Command::Undo, &[Char('Z')], "undo its last turn"),
            (Command::Merge, &[Char('L')], "merge its branch"),
        ],
    ),
];

fn bindings() -> impl Iterator<Item = &'static Binding> {
    KEYS.iter().flat_map(|(_, bindings)| *bindings)
}

impl Command {
    /// Returns what a key means, if it is one of the floor's.
    pub fn of(input: &Input) -> Option<Self> {
        match input {
            Char(digit @ '0'..='9') => digit.to_digit(10).map(Self::Pick),
            _ => bindings().find(|(_, keys, _)| keys.contains(input)).map(|(command, ..)| *command),
        }
    }

    /// Returns the name of the command's key, as the hints and the help show it.
    pub fn key_name(self) -> String {
        match self.key() {
            None => String::new(),
            Some(Char(' ')) => "space".into(),
            Some(Char(c)) => c.to_string(),
            Some(Input::Control(c)) => format!("ctrl-{c}"),
            Some(Input::Newline) => "alt-enter".into(),
            Some(Input::BackTab) => "shift-tab".into(),
            Some(other) => format!("{other:?}").to_lowercase(),
        }
    }

    /// Returns the key that a click on the command's hint presses.
    pub fn key(self) -> Option<Input> {
        match self {
            Self::Pick(number) => char::from_digit(number, 10).map(Char),
            _ => bindings().find(|(command, ..)| *command == self)?.1.first().cloned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_has_one_meaning_and_each_command_one_line_of_help() {
        for (command, keys, _) in bindings() {
            assert_eq!(bindings().filter(|(other, ..)| other == command).count(), 1, "{command:?}");
            for key in *keys {
                assert_eq!(bindings().filter(|(_, keys, _)| keys.contains(key)).count(), 1, "{key:?}");
                assert_eq!(Command::of(key), Some(*command));
            }
        }
    }

    #[test]
    fn the_manual_lists_every_key() {
        let manual = include_str!("../../docs/floor.md");
        for (command, ..) in bindings() {
            assert!(manual.contains(&format!("`{}`", command.key_name())), "{command:?}");
        }
    }
}
