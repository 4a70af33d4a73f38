//! Works out whether a tool call reads or changes a file that a path pattern covers.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use globset::GlobSet;
use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use ignore::types::TypesBuilder;

use super::arguments::Arguments;
use super::path::{self, PathPattern};
use super::script::{loose_words, unquoted};
use super::{ParsedCall, programs};
use crate::tool;

/// The programs that print or load each of their operands.
const READERS: &str = "cat|tac|nl|head|tail|less|more|bat|cut|sort|uniq|paste|column|strings|xxd|od|hexdump|base64|diff|source|.";
/// The programs that take a pattern or a script, and then the files to read.
const SEARCHERS: &str = "grep|egrep|fgrep|git grep|rg|ag|sed|gsed|awk|gawk|jq|yq";
/// The programs that read each operand but the last, and write to the last.
const COPIERS: &str = "cp|mv|scp|rsync|install|ln";
/// The programs that change each of their operands.
const WRITERS: &str = "tee|rm|unlink|shred|truncate|touch|mv|git rm|git mv";

/// How many of the folders and names in one `find` are checked.
const MAX_FIND_TARGETS: usize = 256;

/// The kind of access to a file that a gate forbids.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Change,
}

/// A gate on paths, as it applies to one call.
pub struct PathGate<'a> {
    pub pattern: PathPattern,
    pub access: Access,
    pub cwd: &'a Path,
    /// Whether folders may be listed, to learn which files a search or a glob reaches.
    pub lists_folders: bool,
}

impl PathGate<'_> {
    /// Whether the call reads or changes, as the gate forbids, a file that the pattern covers.
    pub fn matches(&self, parsed: &ParsedCall) -> bool {
        let call = parsed.call;
        let argument = |names: &[&str]| {
            let mut arguments = call.detail.as_deref()?.lines().filter_map(|line| line.split_once(": "));
            arguments.find(|(name, value)| names.contains(name) && *value != "null").map(|(_, value)| value)
        };
        // Copilot CLI searches a list of folders.
        let named = argument(&["path", "dir_path", "workdir"]).unwrap_or_default();
        let listed = serde_json::from_str::<Vec<String>>(named).ok().filter(|list| !list.is_empty());
        let named = listed.unwrap_or_else(|| vec![named.to_owned()]);
        let mut folders = named.iter().map(|folder| path::join(self.cwd, folder));
        match (call.tool.as_str(), self.access) {
            ("Bash", _) => folders.any(|folder| self.covers_script(parsed, &folder)),
            ("Write" | "Edit", Access::Change) => {
                call.summary.lines().any(|file| self.pattern.covers(&path::join(self.cwd, file)))
            }
            // Gemini CLI's `read_many_files` takes globs and folders.
            ("Read", Access::Read) => call.summary.lines().any(|file| {
                self.covers_name(self.cwd, file)
                    || file.contains(['*', '{']) && self.covers_search(self.cwd, &[file], None)
                    || file.ends_with('/') && self.covers_search(&path::join(self.cwd, file), &[], None)
            }),
            ("Glob", Access::Read) => folders.any(|folder| self.covers_name(&folder, &call.summary)),
            ("Grep", Access::Read) => {
                let globs = argument(&["glob", "include", "include_pattern"]).unwrap_or_default();
                let is_separator = |character| character == ' ' || character == ',' && !globs.contains('{');
                let globs: Vec<&str> = globs.split(is_separator).filter(|glob| !glob.is_empty()).collect();
                folders.any(|folder| {
                    self.pattern.covers(&folder)
                        || globs.iter().any(|glob| self.covers_name(&folder, glob))
                        || self.covers_search(&folder, &globs, argument(&["type"]))
                })
            }
            _ => false,
        }
    }

    /// Whether a path is covered, or a glob spells out a covered name, as `**/.env*` does.
    fn covers_name(&self, folder: &Path, name: &str) -> bool {
        let covers = |name: &str| self.pattern.covers(&path::join(folder, name));
        // Each `*` is dropped, and a folder that is only stars becomes `.`: `**/.env*` is tried as `./.env`.
        covers(name) || name.contains('*') && covers(&name.replace("*/", "*./").replace('*', ""))
    }

    /// Whether a search of a folder reads a covered file. Ignored files count only if a glob names them.
    fn covers_search(&self, folder: &Path, globs: &[&str], file_type: Option<&str>) -> bool {
        if !self.lists_folders {
            return false;
        }
        let folder = path::follow_links(folder);
        let mut walk = WalkBuilder::new(&folder);
        let mut overrides = OverrideBuilder::new(&folder);
        for glob in globs {
            // A glob with a slash may start at the agent's folder as well as at the searched one.
            let from_cwd =
                folder.strip_prefix(self.cwd).ok().and_then(|dir| Path::new(glob).strip_prefix(dir).ok());
            for glob in [Some(*glob), from_cwd.and_then(Path::to_str)].into_iter().flatten() {
                // A glob or a type that is not valid filters nothing out.
                _ = overrides.add(glob);
            }
        }
        if let Ok(overrides) = overrides.build() {
            walk.overrides(overrides);
        }
        let types = file_type.map(|name| TypesBuilder::new().add_defaults().select(name).build());
        if let Some(Ok(types)) = types {
            walk.types(types);
        }
        let entries = walk.hidden(false).filter_entry(|entry| entry.file_name() != ".git").build().flatten();
        let mut files = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
        files.any(|file| self.pattern.covers_as_written(file.path()))
    }

    /// Whether a word of a shell command is a covered file, or a glob that the shell expands to one.
    fn covers_operand(&self, folder: &Path, word: &str) -> bool {
        let path = path::join(folder, word);
        let expands = || {
            let name = path.file_name()?.to_str().filter(|name| name.contains(['*', '?', '[', '{']))?;
            let glob = GlobSet::new([path::glob(name).ok()?]).ok()?;
            let mut files = path.parent()?.read_dir().ok()?.flatten().filter(|file| {
                let is_hidden = file.file_name().as_encoded_bytes().starts_with(b".");
                glob.is_match(file.file_name()) && !(is_hidden && name.starts_with(['*', '?', '[']))
            });
            files.find(|file| self.pattern.covers(&file.path()))
        };
        !word.is_empty() && self.covers_name(folder, word) || self.lists_folders && expands().is_some()
    }

    /// Whether a shell call that starts in the folder `start` reads or changes a covered file.
    fn covers_script(&self, parsed: &ParsedCall, start: &Path) -> bool {
        let text = &parsed.call.summary;
        let mut patched = tool::patched_paths(text).map(|file| path::join(start, file));
        if self.access == Access::Change
            && text.contains("apply_patch")
            && patched.any(|file| self.pattern.covers(&file))
        {
            return true;
        }
        let script = parsed.script();
        let operators: &[&str] =
            if self.access == Access::Read { &["<"] } else { &[">", ">>", ">|", "&>", "&>>"] };
        let covers_word = |folder: &Path, word: &str| {
            self.covers_operand(folder, word)
                || script.expansions(word).any(|word| self.covers_operand(folder, &word))
        };
        let covers_step = script.steps.iter().any(|step| {
            let command = &step.command;
            let folder = start.join(&command.folder);
            let mut redirects =
                command.redirects.iter().filter(|redirect| operators.contains(&&*redirect.operator));
            let found: Vec<PathBuf> = step.programs().flat_map(find_targets).collect();
            let named = step.programs().flat_map(|words| self.accessed_files(words));
            // `find -exec` puts each file that it finds in place of `{}`.
            let mut files =
                named.flat_map(|file| if file == Path::new("{}") { found.clone() } else { vec![file] });
            let mut removed =
                step.programs().filter(|_| self.access == Access::Change).flat_map(removed_folders);
            redirects.any(|to| to.target != "/dev/null" && covers_word(&start.join(&to.folder), &to.target))
                || files.any(|file| covers_word(&folder, &file.to_string_lossy()))
                || removed.any(|tree| self.covers_search(&path::join(&folder, tree), &[], None))
        });
        covers_step
            || script.unparsed.iter().map(|text| unquoted(text)).any(|text| {
                let words: HashSet<&str> = loose_words(&text).into_iter().collect();
                words.iter().any(|word| self.pattern.covers_as_written(&path::join(start, word)))
            })
    }

    /// Returns the files that one program reads or changes, as its arguments name them.
    fn accessed_files(&self, words: &[String]) -> Vec<PathBuf> {
        let arguments = Arguments::new(words);
        let is_program = |names: &str| names.split('|').any(|name| name == arguments.name);
        let has_flag = |options| arguments.flags_in(options).next().is_some();
        // macOS's `sed -i ''` has an empty operand.
        let operands = arguments.own_operands().iter().filter(|it| !it.text.is_empty() || !is_program("sed"));
        let operands: Vec<PathBuf> = operands.map(|it| it.text.into()).collect();
        let has_pattern_flag = has_flag(if is_program("jq|yq") { "-f --from-file" } else { "-e -f" });
        let after_pattern = operands.get(usize::from(!has_pattern_flag)..).unwrap_or_default();
        let values = |options| arguments.flags_in(options).filter_map(|flag| flag.value);
        match (self.access, &operands[..]) {
            (Access::Read, _) if is_program(READERS) => operands,
            (Access::Read, _) if is_program("rg") && has_flag("--files") => Vec::new(),
            (Access::Read, _) if is_program(SEARCHERS) => {
                let globs = values("--include -g --iglob").filter(|glob| !glob.starts_with('!'));
                globs.map(PathBuf::from).chain(after_pattern.iter().cloned()).collect()
            }
            (Access::Read, [sources @ .., _]) if is_program(COPIERS) => sources.to_vec(),
            (Access::Change, _) if is_program("sed|gsed|perl") && has_flag("-i") => after_pattern.to_vec(),
            (Access::Change, [sources @ .., target]) if is_program(COPIERS) => {
                let inside = sources.iter().filter_map(|source| Some(target.join(source.file_name()?)));
                let is_folder = target.to_string_lossy().ends_with(['/', '.']) || sources.len() > 1;
                let moved = sources.iter().filter(|_| is_program(WRITERS)).cloned();
                inside.filter(|_| is_folder).chain(moved).chain([target.clone()]).collect()
            }
            (Access::Change, _) if is_program(WRITERS) => operands,
            (Access::Change, _) if is_program("git restore") && !has_flag("--staged -S") => operands,
            (Access::Change, _) if is_program("find") && has_flag("-delete") => find_targets(words),
            (Access::Change, _) if is_program("curl") => values("-o").map(PathBuf::from).collect(),
            (Access::Change, [verb, ..]) if is_program("git") && verb == Path::new("checkout") => {
                words.iter().skip_while(|word| *word != "--").skip(1).map(PathBuf::from).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// Returns the paths that a `find` command spells out: its folders, and each `-name` within each of them.
fn find_targets(words: &[String]) -> Vec<PathBuf> {
    let [program, rest @ ..] = words else { return Vec::new() };
    if programs::name(program) != "find" {
        return Vec::new();
    }
    let folders = rest.iter().take_while(|word| !word.starts_with(['-', '!', '('])).map(PathBuf::from);
    let names = words.array_windows().filter_map(|[before, test, name]| {
        (matches!(&**test, "-name" | "-iname") && !matches!(&**before, "!" | "-not")).then_some(name)
    });
    let named = folders.clone().flat_map(|folder| names.clone().map(move |name| folder.join(name)));
    folders.chain(named).take(MAX_FIND_TARGETS).collect()
}

/// Returns the folders that a command removes or moves away, with all that is in them.
fn removed_folders(words: &[String]) -> Vec<&str> {
    let arguments = Arguments::new(words);
    let mut operands: Vec<&str> = arguments.own_operands().iter().map(|operand| operand.text).collect();
    match &*arguments.name {
        "rm" | "git rm" if arguments.flags_in("-r").next().is_some() => {}
        // The last operand is the destination.
        "mv" | "git mv" => drop(operands.pop()),
        _ => operands.clear(),
    }
    operands.retain(|operand| !operand.is_empty());
    operands
}
