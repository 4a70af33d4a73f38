//! Finds the commands of a shell call that could harm another agent: those that discard edits, and those that kill.
//!
//! This reads the call alone. Whether anybody would be harmed is for the sidecar to find out.

mod git;
mod kill;
mod options;

use std::path::{Path, PathBuf};

use muxhive_protocol::Call;

pub use self::git::{Discard, Untracked};
pub use self::kill::Victims;
use super::access::{Access, PathGate};
use super::path::{self, PathPattern};
use super::script::{Script, Step, unquoted};
use super::{ParsedCall, programs};

/// How many hazards are looked for in one call, since each costs a run of git or pgrep.
const MAX_HAZARDS: usize = 64;

/// Something that a shell call does, and that could harm another agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hazard {
    /// The call has git discard uncommitted changes.
    Discard(Discard),
    /// The call sends processes a signal that ends or stops them.
    Signal(Victims),
}

/// Whether a call has the words that every hazard needs. Most calls do not, and so are never parsed.
pub fn may_have_hazards(call: &Call) -> bool {
    let text = &call.summary;
    call.tool == "Bash"
        && (text.contains("kill")
            || text.contains("git") && git::VERBS.iter().any(|verb| text.contains(verb)))
}

/// Returns the hazards of a shell call whose agent works in `cwd`, each once.
pub fn hazards(call: &Call, cwd: &Path) -> Vec<Hazard> {
    let mut arguments = call.detail.iter().flat_map(|detail| detail.lines());
    let named = arguments.find_map(|line| line.strip_prefix("workdir: ").or(line.strip_prefix("dir_path: ")));
    let start = path::join(cwd, named.filter(|folder| *folder != "null").unwrap_or_default());
    let script = Script::read(&call.summary);
    // Of a script that cannot be parsed as a whole, each piece that may be a hazard is read by itself.
    let unparsed = Vec::from_iter(script.unparsed.iter().map(|text| unquoted(text)));
    let pieces = unparsed.iter().flat_map(|text| text.split(['\n', ';', '&', '|']));
    let pieces = pieces.filter(|piece| piece.contains("git ") || piece.contains("kill"));
    let mut found = Vec::new();
    for script in std::iter::once(script).chain(pieces.take(MAX_HAZARDS).map(Script::read)) {
        for hazard in of_script(&script, &start, outlives_failed_cd(&call.summary)) {
            if found.len() < MAX_HAZARDS && !found.contains(&hazard) {
                found.push(hazard);
            }
        }
    }
    found
}

/// Whether a script goes on after a `cd` that fails, and does not seem to make a folder for that `cd`.
fn outlives_failed_cd(text: &str) -> bool {
    const EXCUSES: [&str; 9] =
        ["set -e", "mkdir", "mktemp", "git clone", "git init", "worktree", "cp ", "tar ", "unzip"];
    let ends_in_cd = |list: &str| {
        let last = list.rsplit("&&").next().unwrap_or(list).trim_start_matches([' ', '\t', '(']);
        last.starts_with("cd ") && !last.contains(['|', '$', '`'])
    };
    text.split([';', '\n']).any(ends_in_cd) && !EXCUSES.iter().any(|word| text.contains(word))
}

fn of_script(script: &Script, start: &Path, outlives_failed_cd: bool) -> Vec<Hazard> {
    let mut found = Vec::new();
    let mut has_staged = false;
    for (index, step) in script.steps.iter().enumerate().filter(|(_, step)| !step.is_remote) {
        let is_fed = step.programs().any(|words| programs::name(&words[0]) == "xargs");
        for words in step.programs() {
            if programs::name(&words[0]) == "git" {
                let folder_of = |step: &Step| expand_folder(script, start, &step.command.folder);
                let tried =
                    script.steps[..=index].iter().rev().take(if outlives_failed_cd { usize::MAX } else { 0 });
                let folder =
                    tried.map(folder_of).find(|folder| folder.is_dir()).unwrap_or_else(|| folder_of(step));
                let Some(command) = git::Command::parse(script, folder, &words[1..]) else { continue };
                has_staged |= command.stages_everything();
                found.extend(command.discard(is_fed, has_staged).map(Hazard::Discard));
            } else {
                let piped_into = is_fed.then_some(index);
                found.extend(kill::victims(script, words, piped_into).into_iter().map(Hazard::Signal));
            }
        }
    }
    found
}

/// Returns where a folder of a script is. One that goes through a variable of the script's starts at its value.
fn expand_folder(script: &Script, start: &Path, folder: &Path) -> PathBuf {
    let text = folder.to_string_lossy();
    let value = text.rfind('$').and_then(|at| script.expansions(&text[at..]).next());
    value.map_or_else(|| start.join(folder), |value| path::join(start, &value))
}

/// Whether a call's own text shows that it changes this file, as an edit tool's or `sed -i`'s does.
pub fn writes(call: &Call, cwd: &Path, file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    call.summary.contains(&*name) && {
        let pattern = PathPattern::new(&format!("/{}", file.display()), cwd, None);
        let parsed = ParsedCall { in_hook: false, ..ParsedCall::in_hook(call, cwd.to_str()) };
        PathGate { pattern, access: Access::Change, cwd, lists_folders: false }.matches(&parsed)
    }
}
