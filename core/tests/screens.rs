//! Replays captures of the real CLIs against their rules. `--nocapture` shows the figures.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use muxhive_core::screen::{Capture, Reading, Rules};
use muxhive_protocol::State;
use serde::Deserialize;

/// A line of an `index.jsonl`. The labels are model-made.
#[derive(Clone, Deserialize)]
struct Label {
    file: String,
    cols: u16,
    rows: u16,
    title: String,
    cursor: Option<(u16, u16)>,
    cursor_visible: bool,
    state: State,
    safe_to_type: bool,
    #[serde(default)]
    needs_more_than_screen: bool,
}

struct Recording {
    /// `harness/batch`.
    batch: String,
    label: Label,
    cursor: Cursor,
    reading: Reading,
}

impl Recording {
    fn describe(&self) -> String {
        let Reading { input, input_rule, .. } = &self.reading;
        format!("{}/{}: {:?}, {input:?} by {input_rule:?}", self.batch, self.label.file, self.reading.sign())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cursor {
    Given,
    Withheld,
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn folders(path: &Path) -> Vec<String> {
    let entries = fs::read_dir(path).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_dir());
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn rules(harness: &str) -> Rules {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct File {
        screen: Rules,
    }
    let text = fs::read_to_string(root().join(format!("hooks/src/harness/{harness}/screen.toml"))).unwrap();
    toml::from_str::<File>(&text).unwrap_or_else(|error| panic!("{harness}: {}", error.message())).screen
}

fn captures(harness: &str) -> Vec<(String, Label, Capture)> {
    let folder = root().join("tests/recordings/screens").join(harness);
    let mut captures = Vec::new();
    for batch in folders(&folder) {
        for line in fs::read_to_string(folder.join(&batch).join("index.jsonl")).unwrap().lines() {
            let label: Label = serde_json::from_str(line).unwrap();
            let capture = Capture {
                ansi: fs::read_to_string(folder.join(&batch).join(&label.file)).unwrap(),
                cols: label.cols,
                rows: label.rows,
                title: label.title.clone(),
                cursor: label.cursor,
                cursor_visible: label.cursor_visible,
            };
            captures.push((format!("{harness}/{batch}"), label, capture));
        }
    }
    captures
}

fn harnesses() -> Vec<String> {
    folders(&root().join("tests/recordings/screens"))
}

static RECORDINGS: LazyLock<Vec<Recording>> = LazyLock::new(|| {
    let mut recordings = Vec::new();
    for harness in harnesses() {
        let rules = rules(&harness);
        for (batch, label, capture) in captures(&harness) {
            if label.needs_more_than_screen {
                continue;
            }
            for (cursor, position) in [(Cursor::Given, capture.cursor), (Cursor::Withheld, None)] {
                let reading = rules.read(&Capture { cursor: position, ..capture.clone() });
                recordings.push(Recording { batch: batch.clone(), label: label.clone(), cursor, reading });
            }
        }
    }
    recordings
});

#[derive(Debug, Default)]
struct Score {
    screens: usize,
    states_right: usize,
    safe: usize,
    safe_right: usize,
    falsely_safe: usize,
    falsely_needs_you: usize,
}

impl Score {
    /// Returns whether the screen was read right.
    fn add(&mut self, Recording { label, reading, .. }: &Recording) -> bool {
        // A screen cannot tell whether the person has seen it.
        let state = if label.state == State::Done { State::Idle } else { label.state };
        let safe = reading.safe_to_type();
        self.screens += 1;
        self.states_right += usize::from(reading.state() == state);
        self.safe += usize::from(label.safe_to_type);
        self.safe_right += usize::from(label.safe_to_type && safe);
        self.falsely_safe += usize::from(!label.safe_to_type && safe);
        self.falsely_needs_you += usize::from(reading.state() == State::NeedsYou && state != State::NeedsYou);
        reading.state() == state && safe == label.safe_to_type
    }
}

fn assert_read_right(cursor: Cursor) {
    let mut scores = BTreeMap::<String, Score>::new();
    let mut report = String::new();
    for recording in RECORDINGS.iter().filter(|recording| recording.cursor == cursor) {
        let harness = recording.batch.split('/').next().unwrap();
        scores.entry("all".into()).or_default().add(recording);
        scores.entry(harness.into()).or_default().add(recording);
        if !scores.entry(recording.batch.clone()).or_default().add(recording) {
            report += &format!("{cursor:?} misread {}\n", recording.describe());
        }
    }
    for (name, score) in &scores {
        let Score { screens, states_right, safe, safe_right, falsely_safe, falsely_needs_you } = score;
        report += &format!(
            "{cursor:?} {name:28} states {states_right}/{screens}, safe {safe_right}/{safe}, \
             falsely safe {falsely_safe}, falsely needs_you {falsely_needs_you}\n"
        );
    }
    println!("{report}");
    for (name, score) in scores.iter().filter(|(name, _)| !name.contains('/')) {
        assert_eq!((score.falsely_safe, score.falsely_needs_you), (0, 0), "{name}");
        assert!(score.states_right * 100 >= score.screens * 98, "{name}: {score:?}");
        assert!(score.safe > 0 && score.safe_right * 100 >= score.safe * 98, "{name}: {score:?}");
    }
}

#[test]
fn recorded_screens_are_read_right() {
    assert_read_right(Cursor::Given);
}

#[test]
fn recorded_screens_are_read_right_without_the_cursors_position() {
    assert_read_right(Cursor::Withheld);
}
