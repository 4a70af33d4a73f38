//! Ignored files, and which of them exist nowhere else. git itself deletes them all without a word.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use muxhive_os::atomic;
use walkdir::{DirEntry, WalkDir};

use crate::command::Git;
use crate::error::{At, Result};
use crate::files::is_copy;
use crate::names::{as_path, join_nul, split_nul};
use crate::staging::Staging;
use crate::submodules;
use crate::worktree::Worktree;

/// The file that lists what a worktree had when its agent started, as pairs of a path and its stamp.
const INSTALLED: &str = "muxhive-installed";

/// The file that lists what appeared during a check or a teardown, in the same form as [`INSTALLED`].
const GENERATED: &str = "muxhive-generated";

/// The folders that package managers fill, in which an original changes with every install.
const DEPENDENCIES: [&str; 2] = ["node_modules", ".venv"];

/// How many generated files a removal saves, those nearest to the top first.
const MAX_SAVED_FILES: usize = 1000;

/// The size above which a removal does not save a generated file.
const MAX_SAVED_BYTES: u64 = 1 << 20;

/// How a `CACHEDIR.TAG` begins, by which cargo, pytest and others say that they can make a folder again.
const CACHE_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// The names of what Python and the Finder write by themselves, and mark with no such tag.
const CACHE_NAMES: [&str; 2] = ["__pycache__", ".DS_Store"];

/// The stamp of each file, by its path from the top of the worktree. A stamp changes with every write.
type Stamps = BTreeMap<PathBuf, String>;

/// The ignored files of a worktree that no command has made, at one moment.
#[derive(Clone, Debug)]
pub struct IgnoredFiles(Stamps);

impl Worktree {
    /// Records the ignored files of a new worktree, so that they do not count as work until they change.
    ///
    /// A copy is left out, unless it is of a dependency: it counts once it differs from its original.
    pub fn mark_installed(&self) -> Result<()> {
        let originals = self.originals();
        let is_dependency = |path: &Path| path.iter().any(|part| DEPENDENCIES.iter().any(|it| part == *it));
        let mut installed = self.ignored_stamps()?;
        installed.retain(|path, _| is_dependency(path) || !self.has_original(path, &originals));
        self.write_list(INSTALLED, &installed)
    }

    /// Notes the ignored files before a check or a teardown runs, for [`Worktree::mark_generated`].
    pub fn ignored_files(&self) -> Result<IgnoredFiles> {
        Ok(IgnoredFiles(self.not_listed(GENERATED, self.not_listed(INSTALLED, self.ignored_stamps()?))))
    }

    /// Records that the ignored files which `before` lacks are a command's output.
    ///
    /// They do not keep the worktree from being removed, until they change again. Call this only if no agent
    /// wrote to the worktree meanwhile.
    pub fn mark_generated(&self, before: &IgnoredFiles) -> Result<()> {
        let mut generated = self.not_listed(INSTALLED, self.ignored_stamps()?);
        generated.retain(|path, _| !before.0.contains_key(path));
        self.write_list(GENERATED, &generated)
    }

    /// Returns a commit of what a check or a teardown seems to have written, since a person may have written some.
    pub(crate) fn save_generated(&self) -> Result<Option<String>> {
        let originals = self.originals();
        let is_small =
            |path: &Path| self.path.join(path).symlink_metadata().is_ok_and(|it| it.len() <= MAX_SAVED_BYTES);
        let mut files = Vec::from_iter(self.read_list(GENERATED).into_keys());
        files.retain(|path| is_small(path) && !self.has_original(path, &originals));
        if files.is_empty() {
            return Ok(None);
        }
        files.sort_by_key(|path| path.iter().count());
        let staging = Staging::empty(self.git(), &self.git_dir)?;
        let add = staging.git.run(&["update-index", "--add", "--remove", "-z", "--stdin"]);
        add.input(join_nul(files.iter().take(MAX_SAVED_FILES))).done()?;
        let message = format!("Ignored files of the removed worktree {}", self.name);
        staging.git.private_commit(&staging.write_tree()?, &[], &message).map(Some)
    }

    /// Returns those of some files that a list does not have with the same stamp.
    fn not_listed(&self, list: &str, mut files: Stamps) -> Stamps {
        let listed = self.read_list(list);
        files.retain(|path, stamp| listed.get(path) != Some(stamp));
        files
    }

    fn read_list(&self, list: &str) -> Stamps {
        let bytes = fs::read(self.git_dir.join(list)).unwrap_or_default();
        let fields: Vec<_> = split_nul(&bytes).collect();
        let entry = |pair: &[&[u8]]| (as_path(pair[0]).into(), String::from_utf8_lossy(pair[1]).into());
        fields.chunks_exact(2).map(entry).collect()
    }

    fn write_list(&self, list: &str, files: &Stamps) -> Result<()> {
        let fields = files.iter().flat_map(|(path, stamp)| [path.as_os_str(), OsStr::new(stamp)]);
        let path = self.git_dir.join(list);
        atomic::write_private(&path, &join_nul(fields)).at(&path)
    }

    /// Returns the ignored files that are neither a command's output nor the same as their original.
    pub(crate) fn unique_ignored_files(&self) -> Result<Stamps> {
        let originals = self.originals();
        let IgnoredFiles(mut files) = self.ignored_files()?;
        files.retain(|path, _| !self.has_original(path, &originals));
        Ok(files)
    }

    /// Returns the other checkouts that may hold the original of a file.
    pub(crate) fn originals(&self) -> BTreeSet<PathBuf> {
        self.source().into_iter().chain(self.repository.main.clone()).filter(|it| *it != self.path).collect()
    }

    fn has_original(&self, path: &Path, originals: &BTreeSet<PathBuf>) -> bool {
        originals.iter().any(|top| is_copy(&self.path.join(path), &top.join(path)).unwrap_or(false))
    }

    /// Stamps the ignored files of the worktree and its submodules, but for those in caches.
    fn ignored_stamps(&self) -> Result<Stamps> {
        let mut stamps = Stamps::new();
        for inner in std::iter::once(PathBuf::new()).chain(submodules::checked_out(&self.path)?) {
            let top = self.path.join(inner);
            // `ls-files --directory` would miss the ignored files in a folder that is new.
            let options = ["status", "--porcelain", "-z", "--no-renames", "--ignored=matching", "-unormal"];
            let listing = Git::checkout(&top).run(&options).bytes()?;
            for ignored in split_nul(&listing).filter_map(|entry| entry.strip_prefix(b"!! ")) {
                let root = top.join(as_path(ignored));
                let walk = WalkDir::new(&root).follow_root_links(false).into_iter();
                for entry in walk.filter_entry(|entry| !is_cache(entry)) {
                    let entry = entry.at(&root)?;
                    if entry.file_type().is_file() || entry.file_type().is_symlink() {
                        let path = entry.path().strip_prefix(&self.path).unwrap_or(entry.path());
                        stamps.insert(path.to_owned(), stamp(&entry.metadata().at(entry.path())?));
                    }
                }
            }
        }
        Ok(stamps)
    }
}

fn stamp(file: &Metadata) -> String {
    format!("{} {} {}.{}", file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

fn is_cache(entry: &DirEntry) -> bool {
    let tag = entry.path().join("CACHEDIR.TAG");
    let has_tag = || tag.is_file() && fs::read(&tag).is_ok_and(|it| it.starts_with(CACHE_SIGNATURE));
    CACHE_NAMES.iter().any(|name| entry.file_name() == *name) || entry.file_type().is_dir() && has_tag()
}

/// Returns those of some paths that a checkout's rules ignore. The files need not exist.
pub(crate) fn ignored_among<'a>(
    git: &Git,
    paths: impl Iterator<Item = &'a Path>,
) -> Result<BTreeSet<PathBuf>> {
    // With `./` in front, a name that starts with a colon is not taken for a pathspec's magic.
    let input = join_nul(paths.map(|path| Path::new(".").join(path)));
    let listing = git.run(&["check-ignore", "--no-index", "-z", "--stdin"]).input(input).optional()?;
    let listing = listing.unwrap_or_default();
    Ok(split_nul(&listing).map(|path| as_path(path.strip_prefix(b"./").unwrap_or(path)).to_owned()).collect())
}
