//! The patterns of `Read(…)`, `Write(…)` and `Edit(…)` gates.

use std::path::{Component, Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobSet};
use muxhive_os::{case, paths};

/// A path pattern, tied to the folders of one agent. A pattern that names a folder covers all that is in it.
pub struct PathPattern {
    as_written: Matcher,
    /// The same in lower case, for a file system that ignores case.
    in_lower_case: Matcher,
}

/// One spelling of a [`PathPattern`].
struct Matcher {
    /// The folders that the pattern starts from. With none, it matches in any folder.
    bases: Vec<PathBuf>,
    /// The compiled pattern, or `None` for one that is too large to compile, which then covers everything.
    globs: Option<GlobSet>,
    /// The agent's git repository.
    repository: Option<PathBuf>,
}

impl PathPattern {
    /// Reads a pattern for an agent that works in `cwd`, and whose harness may name its `project` folder.
    pub fn new(pattern: &str, cwd: &Path, project: Option<PathBuf>) -> Self {
        let repository = cwd.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned);
        let roots = || [Some(cwd.to_owned()), repository.clone(), project.clone()].into_iter().flatten();
        let in_home = below_home(pattern);
        let (parents, rest) = normalize(Path::new(in_home.unwrap_or(pattern).trim_start_matches('/')));
        let rest = rest.to_string_lossy();
        let bases: Vec<PathBuf> = match pattern {
            _ if in_home.is_some() => vec![paths::home()],
            _ if pattern.starts_with("//") => vec!["/".into()],
            _ if pattern.starts_with('/') => roots().chain(["/".into()]).collect(),
            _ if parents > 0 || rest.is_empty() => roots().collect(),
            _ => Vec::new(),
        };
        let bases = bases.iter().map(|base| base.ancestors().nth(parents).unwrap_or(Path::new("/")));
        let bases: Vec<PathBuf> = bases.map(Path::to_owned).collect();
        // The links in a pattern's own folders are followed too: on macOS, /tmp and /etc are in /private.
        let (folders, rest) = if bases.is_empty() { ("", &*rest) } else { split_plain_names(&rest) };
        let bases = bases.iter().map(|base| base.join(folders));
        let bases: Vec<PathBuf> = bases.flat_map(|base| [follow_links(&base), base]).collect();
        let rest = if rest.is_empty() { "**" } else { rest.trim_end_matches("/**") };
        let glob = if bases.is_empty() { format!("**/{rest}") } else { rest.to_owned() };
        let (globs, lower_glob) = (compile_globs(&glob), glob.to_lowercase());
        let in_lower_case = Matcher {
            bases: bases.iter().map(|base| lower_case(base)).collect(),
            globs: if lower_glob == glob { globs.clone() } else { compile_globs(&lower_glob) },
            repository: repository.as_deref().map(lower_case),
        };
        Self { as_written: Matcher { bases, globs, repository }, in_lower_case }
    }

    /// Whether the pattern covers an absolute path, as it is written or through its symbolic links.
    pub fn covers(&self, path: &Path) -> bool {
        self.covers_as_written(path) || self.covers_as_written(&follow_links(path))
    }

    /// Whether the pattern covers an absolute path, without following its links.
    pub fn covers_as_written(&self, path: &Path) -> bool {
        let path = Path::new("/").join(normalize(path).1);
        self.as_written.matches(&path)
            || self.in_lower_case.matches(&lower_case(&path)) && case::is_ignored_at(&path)
    }
}

impl Matcher {
    fn matches(&self, path: &Path) -> bool {
        let Some(globs) = &self.globs else { return true };
        let matches_below = |base: &Path| path.strip_prefix(base).is_ok_and(|rest| globs.is_match(rest));
        if !self.bases.is_empty() {
            return self.bases.iter().any(|base| matches_below(base));
        }
        // `src/**` does not mean the whole of a repository that is kept in `~/src`.
        let above = self.repository.as_deref().filter(|root| path.starts_with(root)).and_then(Path::parent);
        matches_below(above.filter(|above| globs.is_match(above)).unwrap_or(Path::new("/")))
    }
}

fn lower_case(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

/// Splits a relative pattern into its first names, which have no special character, and the rest.
fn split_plain_names(pattern: &str) -> (&str, &str) {
    let Some(special) = pattern.find(['*', '?', '[', '{', '\\']) else { return (pattern, "") };
    pattern.split_at(pattern[..special].rfind('/').map_or(0, |slash| slash + 1))
}

/// Compiles a glob in which `*` stands for any text, and which may have `?`, `[a-z]` and `{a,b}`.
pub fn glob(pattern: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(pattern).empty_alternates(true).build()
}

/// Compiles a pattern both as a glob and with only `*` special, since a file may be named `[id].tsx`.
fn compile_globs(pattern: &str) -> Option<GlobSet> {
    let escape = |character| "?[]{}\\".contains(character).then_some('\\').into_iter().chain([character]);
    let mut readings = vec![pattern.to_owned(), pattern.chars().flat_map(escape).collect()];
    readings.dedup();
    let globs = readings.iter().flat_map(|reading| [glob(reading), glob(&format!("{reading}/**"))]);
    GlobSet::new(globs.flatten()).ok()
}

/// Returns the rest of a path that starts at the home folder.
pub fn below_home(path: &str) -> Option<&str> {
    strip_folder(&["~", "$HOME", "${HOME}"], path)
}

/// Returns the rest of a path that starts at a folder which is written in one of these ways.
fn strip_folder<'a>(folders: &[&str], path: &'a str) -> Option<&'a str> {
    let rest = folders.iter().find_map(|folder| path.strip_prefix(folder))?;
    rest.strip_prefix('/').or(rest.is_empty().then_some(rest))
}

/// Returns where a path leads from a folder, with `~`, `$HOME` and `$PWD` expanded.
///
/// `$(git rev-parse --show-toplevel)` is taken to be `folder` if that is absolute, and otherwise `.`, which a
/// relative `folder` also starts from.
/// `$OTHER/…` and `$(mktemp …)` cannot be known, and are taken to lie outside `folder`.
pub fn join(folder: &Path, path: &str) -> PathBuf {
    if let Some(rest) = below_home(path) {
        paths::home().join(rest)
    } else if let Some(rest) = strip_folder(&["$PWD", "${PWD}", "$(pwd)"], path) {
        folder.join(rest)
    } else if let Some(rest) = strip_folder(&["$(git rev-parse --show-toplevel)"], path) {
        if folder.is_relative() { rest.into() } else { folder.join(rest) }
    } else if path.starts_with('$') && (path.contains('/') || path.starts_with("$(mktemp")) {
        Path::new("/").join(path)
    } else {
        folder.join(path)
    }
}

/// Follows the symbolic links in as much of a path as exists.
pub fn follow_links(path: &Path) -> PathBuf {
    let resolve_from = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().take(32).find_map(resolve_from).unwrap_or_else(|| path.to_owned())
}

/// Removes `.`, `..` and the root from a path.
/// Returns how many `..` lead out of the path's start, and the rest.
fn normalize(path: &Path) -> (usize, PathBuf) {
    let mut parents = 0;
    let mut rest = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => rest.push(name),
            Component::ParentDir => parents += usize::from(!rest.pop()),
            _ => {}
        }
    }
    (parents, rest)
}
