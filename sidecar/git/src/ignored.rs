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
use crate::submodules;
use crate::worktree::Worktree;

/// The file that lists what the repository's commands made, as pairs of a path and its stamp.
const GENERATED: &str = "muxhive-generated";

/// How a `CACHEDIR.TAG` begins, by which cargo, pytest and others say that they can make a folder again.
const CACHE_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// The names of what Python and the Finder write by themselves, and mark with no such tag.
const CACHE_NAMES: [&str; 2] = ["__pycache__", ".DS_Store"];

/// The stamp of each file, by its path from the top of the worktree. A stamp changes with every write.
type Stamps = BTreeMap<PathBuf, String>;

/// The ignored files of a worktree that no command has made, at one moment. The default has none.
#[derive(Clone, Debug, Default)]
pub struct IgnoredFiles(Stamps);

impl Worktree {
    /// Notes the ignored files before one of the repository's commands runs, for [`Worktree::mark_generated`].
    pub fn ignored_files(&self) -> Result<IgnoredFiles> {
        let list = fs::read(self.git_dir.join(GENERATED)).unwrap_or_default();
        let fields: Vec<_> = split_nul(&list).collect();
        let generated: BTreeMap<_, _> =
            fields.chunks_exact(2).map(|pair| (as_path(pair[0]), pair[1])).collect();
        let mut files = self.ignored_stamps()?;
        files.retain(|path, stamp| generated.get(path.as_path()) != Some(&stamp.as_bytes()));
        Ok(IgnoredFiles(files))
    }

    /// Records that the ignored files which `before` lacks are a command's output.
    ///
    /// They do not keep the worktree from being removed, until they change again. Call this only if no agent
    /// wrote to the worktree meanwhile.
    pub fn mark_generated(&self, before: &IgnoredFiles) -> Result<()> {
        let mut generated = self.ignored_stamps()?;
        let originals = self.originals();
        generated.retain(|path, _| !before.0.contains_key(path) && !self.has_original(path, &originals));
        let fields = generated.iter().flat_map(|(path, stamp)| [path.as_os_str(), OsStr::new(stamp)]);
        let list = self.git_dir.join(GENERATED);
        atomic::write_private(&list, &join_nul(fields)).at(&list)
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
