//! Counts and diffs.

use std::fs;
use std::os::unix::fs::symlink;

use muxhive_git::{Changes, FileStatus, Scope};

use crate::support::*;

#[test]
fn committed_uncommitted_and_new_files_count_and_the_bases_do_not() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        commit(&api.path, "committed.txt", "one\ntwo\n");
        commit(&shop.main, "theirs.txt", "theirs\n");
        assert!(!api.changes().unwrap().dirty);
        write(&api.path, "a.txt", &LINES.replace("5\n", "five\n"));
        write(&api.path, "new/file.txt", "new\n");
        write(&api.path, "build/ignored.txt", "ignored\n");
        let fingerprint = api.fingerprint().unwrap();
        let expected =
            Changes { files: 3, added: 4, removed: 1, ahead: 1, behind: 1, dirty: true, fingerprint };
        assert_eq!(api.changes().unwrap(), expected);
        commit(&api.path, "new/file.txt", "new\n");
        assert_eq!(api.changes().unwrap(), Changes { ahead: 2, dirty: false, ..expected.clone() });
        write(&api.path, "new/file.txt", "wen\n");
        assert_ne!(api.fingerprint().unwrap(), expected.fingerprint);
    });
}

#[test]
fn each_file_gets_its_own_patch_whatever_the_persons_settings() {
    with_shop(|shop| {
        for setting in ["diff.noprefix true", "color.ui always", "diff.external false", "diff.renames false"]
        {
            git(&shop.main, &format!("config {setting}"));
        }
        let api = shop.spawn("api");
        fs::rename(api.path.join("a.txt"), api.path.join("b.txt")).unwrap();
        write(&api.path, "c.bin", "\0\0");
        fs::remove_file(api.path.join("src/lib.txt")).unwrap();
        symlink("elsewhere", api.path.join("src/lib.txt")).unwrap();
        write(&api.path, "z.txt", "diff --git a/x b/x\n");
        let diff = api.diff(Scope::Branch, 1 << 20).unwrap();
        let kinds: Vec<_> =
            diff.files.iter().map(|it| (it.path.to_str().unwrap(), it.status, it.is_binary)).collect();
        let expected = [
            ("b.txt", FileStatus::Renamed, false),
            ("c.bin", FileStatus::Added, true),
            ("src/lib.txt", FileStatus::Modified, false),
            ("z.txt", FileStatus::Added, false),
        ];
        assert_eq!(kinds, expected);
        assert!(diff.files[3].patch.starts_with(b"diff --git a/z.txt b/z.txt\n"));
        assert!(diff.files[3].patch.ends_with(b"\n+diff --git a/x b/x\n") && !diff.is_truncated);
        let cut = api.diff(Scope::Branch, 60).unwrap();
        assert!(cut.is_truncated && cut.files[3].patch.is_empty() && cut.files[3].added == 1);
    });
}

#[test]
fn reading_needs_no_lock_and_writes_nothing() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        write(&api.path, "new.txt", "new\n");
        write(&api.path, "a.txt", LINES);
        git(&api.path, "init -q nested-without-a-commit");
        let git_dir = shop.main.join(".git/worktrees/api");
        // A filter runs while git is reading the files, which is when it would hold the lock.
        write(&shop.main, ".git/info/attributes", "*.txt filter=watch\n");
        let watch = "ls \"$(git rev-parse --git-dir)\" >>\"$HOME/seen\"; cat";
        git_with(&shop.main, &["config", "filter.watch.clean", watch]);
        let state = || (fs::read(git_dir.join("index")).unwrap(), git(&shop.main, "count-objects"));
        let before = state();
        assert_eq!(api.changes().unwrap().files, 1);
        assert_eq!(api.diff(Scope::Branch, 1000).unwrap().files.len(), 1);
        assert_eq!(state(), before);
        api.snapshot(LONG).unwrap();
        assert_eq!(state().0, before.0);
        let seen = read(&std::env::home_dir().unwrap(), "seen");
        assert!(seen.contains("index\n") && !seen.contains("index.lock"), "{seen}");
        write(&git_dir, "index.lock", "");
        assert_eq!(api.changes().unwrap().files, 1);
        api.snapshot(LONG).unwrap();
    });
}

#[test]
fn a_turns_diff_has_only_that_turn() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        assert_refused(api.diff(Scope::Turn, 0), "no turn yet");
        write(&api.path, "first.txt", "first\n");
        api.snapshot(LONG).unwrap();
        commit(&api.path, "second.txt", "second\n");
        let files = api.diff(Scope::Turn, 0).unwrap().files;
        assert_eq!(files.iter().map(|it| it.path.to_str().unwrap()).collect::<Vec<_>>(), ["second.txt"]);
    });
}

#[test]
fn a_folder_that_has_lost_its_git_file_is_not_taken_for_the_main_checkout() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        fs::remove_file(api.path.join(".git")).unwrap();
        assert_refused(api.changes(), "is gone");
        assert_refused(muxhive_git::Worktree::open(&api.path), "no longer a worktree");
        assert_refused(api.remove(false), "no longer a checkout");
        api.remove(true).unwrap();
        shop.assert_nothing_is_left();
    });
}
