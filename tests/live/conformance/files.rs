//! `setup` and `setup --remove` leave a CLI's files as they were.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use muxhive_core::profile::Ability;

use super::subject::Bench;
use crate::rig::HOME;

/// What belongs to muxhive, the multiplexer or the rig, under HOME.
const LEFT_OUT: [&str; 9] = [
    ".local/bin",
    ".local/share/muxhive",
    ".local/state/muxhive",
    ".cache/zellij",
    ".local/share/zellij",
    ".shells",
    "tmp",
    "journey.log",
    "model.jsonl",
];

/// The mode and the contents of each file, link and folder.
type Snapshot = BTreeMap<PathBuf, (u32, Vec<u8>)>;

fn snapshot() -> Snapshot {
    let mut found = Snapshot::new();
    let mut folders = vec![PathBuf::from(HOME)];
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if LEFT_OUT.iter().any(|name| path == Path::new(HOME).join(name)) {
                continue;
            }
            let metadata = path.symlink_metadata().unwrap();
            let contents = if metadata.is_dir() {
                folders.push(path.clone());
                Vec::new()
            } else if metadata.is_symlink() {
                fs::read_link(&path).unwrap().into_os_string().into_vec()
            } else {
                // A socket has no contents.
                fs::read(&path).unwrap_or_default()
            };
            found.insert(path, (metadata.mode(), contents));
        }
    }
    // muxhive makes the folders above its own.
    found.retain(|path, _| !LEFT_OUT.iter().any(|name| Path::new(HOME).join(name).starts_with(path)));
    found
}

/// Returns the paths that have been added, changed or removed since `before`.
fn changes_since(before: &Snapshot) -> Vec<PathBuf> {
    let now = snapshot();
    let paths = before.keys().chain(now.keys().filter(|path| !before.contains_key(*path)));
    paths.filter(|path| before.get(*path) != now.get(*path)).cloned().collect()
}

pub fn setup_is_undone_to_the_byte(bench: &Bench) {
    let (muxhive, harness) = (&bench.rig.muxhive, bench.harness);
    let before = snapshot();
    if !bench.profile.can(Ability::Hook) {
        let said = muxhive.ok(&["setup", harness.id, "--yes"]);
        assert!(said.contains(&format!("{}: needs no setup", harness.id)), "{said}");
        return assert_eq!(changes_since(&before), [""; 0].map(PathBuf::from), "setup changed files");
    }
    bench.install_hooks();
    let written = changes_since(&before);
    assert!(!written.is_empty(), "setup has written nothing");
    bench.remove_hooks();
    let left = changes_since(&before);
    assert!(left.is_empty(), "setup --remove has left these changed: {left:?}");

    if harness.is_alone_on_path() {
        muxhive.ok(&[&["setup", "--yes"], &harness.setup_flags[..]].concat());
        assert_eq!(changes_since(&before), written, "setup should find this CLI, and touch no other's files");
        muxhive.ok(&["setup", "--remove", "--yes"]);
        let left = changes_since(&before);
        assert!(left.is_empty(), "setup --remove has left these changed: {left:?}");
    }
}
