//! Writes and edits the person's files, by their path under HOME, and their repositories.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::HOME;

pub fn write_file(name: &str, text: &str) -> PathBuf {
    let file = Path::new(HOME).join(name);
    fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(&file, text)).unwrap();
    file
}

pub fn edit_json(name: &str, edit: impl FnOnce(&mut Value)) {
    let mut value = serde_json::from_str(&fs::read_to_string(Path::new(HOME).join(name)).unwrap()).unwrap();
    edit(&mut value);
    write_file(name, &format!("{value:#}\n"));
}

/// Runs git in `dir` with the words of `line`, and returns what it printed.
pub fn git_output(dir: &Path, line: &str) -> String {
    let output = Command::new("git").args(line.split(' ')).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "git {line}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Runs git in `dir` with the words of `line`, and asserts that it succeeds.
pub fn git(dir: &Path, line: &str) {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=dev", "-c", "user.email=dev@example.com"])
        .args(line.split(' '))
        .current_dir(dir);
    assert!(git.status().unwrap().success(), "git {line}");
}
