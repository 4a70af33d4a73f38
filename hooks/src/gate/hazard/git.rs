//! Which uncommitted changes a git command discards.

use std::path::PathBuf;

use super::options::Options;
use crate::gate::path;
use crate::gate::script::Script;

/// The subcommands that can discard changes.
pub const VERBS: [&str; 7] = [" rm ", "reset", "checkout", "switch", "restore", "clean", "stash"];

/// The pathspec of a whole working tree.
const EVERYTHING: &str = ":/";

/// Which untracked files a command removes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Untracked {
    /// It removes none.
    Kept,
    /// It removes those that are not in an untracked folder.
    Loose,
    /// It removes all of them.
    All,
}

/// The uncommitted changes that one git command discards.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Discard {
    /// The folder that git runs in.
    pub folder: PathBuf,
    /// The pathspecs that the command is limited to. With none, it covers the whole working tree.
    pub paths: Vec<String>,
    /// Whether the only path may be a branch instead, in which case nothing is discarded.
    pub may_be_branch: bool,
    /// Whether changes to tracked files are discarded.
    pub tracked: bool,
    /// Whether only files with staged changes are affected.
    pub is_staged_only: bool,
    /// Which untracked files are removed.
    pub untracked: Untracked,
}

/// One run of git in a script.
pub struct Command<'a> {
    script: &'a Script,
    folder: PathBuf,
    verb: &'a str,
    arguments: &'a [String],
}

impl<'a> Command<'a> {
    /// Reads the words that follow `git`. Returns `None` if they have no subcommand.
    pub fn parse(script: &'a Script, mut folder: PathBuf, words: &'a [String]) -> Option<Self> {
        let mut words = words.iter();
        loop {
            let word = words.next()?.as_str();
            let target = match word {
                "-C" | "--work-tree" => words.next().map(String::as_str),
                "-c" | "--git-dir" | "--namespace" => words.next().and(None),
                _ if word.starts_with('-') => word.strip_prefix("--work-tree="),
                verb => return Some(Self { script, folder, verb, arguments: words.as_slice() }),
            };
            if let Some(target) = target {
                folder = path::join(&folder, &script.expansions(target).next().unwrap_or(target.to_owned()));
            }
        }
    }

    /// Whether the command makes every untracked file a tracked one, for a later command to discard.
    pub fn stages_everything(&self) -> bool {
        self.verb == "add" && self.arguments.iter().any(|word| matches!(&**word, "." | "-A" | "--all"))
    }

    /// Returns what the command discards. `is_fed` says that `xargs` adds to its arguments, and `has_staged` that the
    /// script has added every untracked file.
    pub fn discard(&self, is_fed: bool, has_staged: bool) -> Option<Discard> {
        let with_value = match self.verb {
            "checkout" => "-b -B --orphan --pathspec-from-file",
            "switch" => "-c -C --create --force-create --orphan",
            "restore" => "-s --source --pathspec-from-file",
            "clean" => "-e --exclude",
            "stash" => "-m --message --pathspec-from-file",
            _ => "",
        };
        let options = Options::parse(self.arguments, with_value);
        if options.has("-h --help") {
            return None;
        }
        let has_hidden_paths = is_fed || options.has("--pathspec-from-file");
        let untracked = if has_staged { Untracked::All } else { Untracked::Kept };
        let folder = self.folder.clone();
        let all = Discard {
            folder,
            paths: Vec::new(),
            may_be_branch: false,
            tracked: true,
            is_staged_only: false,
            untracked,
        };
        let only = |paths: &[&str]| match has_hidden_paths {
            true => all.clone(),
            false => {
                Discard { paths: paths.iter().flat_map(|it| self.pathspecs(it)).collect(), ..all.clone() }
            }
        };
        let operands = &options.operands[..];
        match self.verb {
            "reset" if options.has("--merge") => Some(Discard { is_staged_only: !has_staged, ..all }),
            "reset" => options.has("--hard").then_some(all),
            "rm" => {
                (options.has("-f --force") && !options.has("--cached -n --dry-run")).then(|| only(operands))
            }
            "switch" => options.has("-f --force --discard-changes").then_some(all),
            "checkout" => {
                let is_forced = options.has("-f --force");
                match (options.dashes_at, operands) {
                    (Some(at), _) if has_hidden_paths || at < operands.len() => Some(only(&operands[at..])),
                    (None, [_, _, ..]) if self.is_known(operands[0]) => Some(only(operands)),
                    (None, [_, paths @ ..]) if !paths.is_empty() => Some(only(paths)),
                    (None, [one]) if is_forced && self.folder.join(one).exists() => Some(only(operands)),
                    _ if is_forced
                        || options.has("-p --patch --pathspec-from-file") && operands.is_empty() =>
                    {
                        Some(all)
                    }
                    _ if options.has("-b -B --orphan -t --track -d --detach") => None,
                    (None, [one]) if self.is_known(one) => {
                        Some(Discard { may_be_branch: true, ..only(operands) })
                    }
                    // Any other word that is known only at run time is taken for a branch.
                    (None, [one]) => (one.contains("--name-only") || one.contains("ls-files")).then_some(all),
                    _ => None,
                }
            }
            "restore" if options.has("-S --staged") && !options.has("-W --worktree") => None,
            "restore" => {
                (has_hidden_paths || !operands.is_empty() || options.has("-p")).then(|| only(operands))
            }
            // With -X it removes only what is ignored, which counts as nobody's edit.
            "clean" if options.has("-n --dry-run -X") => None,
            "clean" => {
                let mut discard = only(if operands.is_empty() { &["."] } else { operands });
                let kept = options.values("-e --exclude").into_iter().map(|it| it.trim_matches('/'));
                discard.paths.extend(
                    kept.flat_map(|it| ["", "/**"].map(|end| format!(":(exclude,glob)**/{it}{end}"))),
                );
                let is_recursive = options.has("-d") || !operands.is_empty() || has_hidden_paths;
                let untracked = if is_recursive { Untracked::All } else { Untracked::Loose };
                Some(Discard { tracked: false, untracked, ..discard })
            }
            "stash" => {
                let discard = match self.arguments.first().map(String::as_str) {
                    Some("push") => only(&operands[1..]),
                    Some("save") | None => all,
                    Some(first) if first.starts_with('-') => only(operands),
                    Some(_) => return None,
                };
                let takes_untracked = options.has("-u --include-untracked -a --all");
                Some(Discard {
                    untracked: if takes_untracked { Untracked::All } else { untracked },
                    is_staged_only: options.has("-S --staged") && !has_staged,
                    ..discard
                })
            }
            _ => None,
        }
    }

    /// Whether the script itself says what a word stands for.
    fn is_known(&self, word: &str) -> bool {
        word == EVERYTHING || self.pathspecs(word).iter().all(|path| path != EVERYTHING)
    }

    /// Returns the pathspecs that the shell makes of a word. One that is known only at run time may be any file.
    fn pathspecs(&self, word: &str) -> Vec<String> {
        let mut values = Vec::from_iter(self.script.expansions(word));
        if values.is_empty() {
            values.push(word.to_owned());
        }
        let pathspec = |word: String| {
            let is_absolute = path::below_home(&word).is_some() || word.starts_with("$PWD");
            let word = if is_absolute { path::join(&self.folder, &word).display().to_string() } else { word };
            // A file may really be named `$id.tsx`.
            let is_unknown = word.contains(['$', '`', '{']) && !self.folder.join(&word).exists();
            if is_unknown { EVERYTHING.to_owned() } else { word }
        };
        values.iter().flat_map(|value| alternatives(value)).map(pathspec).collect()
    }
}

/// Expands the first `{a,b}` of a word.
fn alternatives(word: &str) -> Vec<String> {
    let parts = word.split_once('{').and_then(|(start, rest)| Some((start, rest.split_once('}')?)));
    match parts {
        Some((start, (list, end))) if list.contains(',') => {
            list.split(',').map(|one| [start, one, end].concat()).collect()
        }
        _ => vec![word.to_owned()],
    }
}
