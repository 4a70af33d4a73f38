//! Snapshots and undo.

use std::fs;
use std::time::Duration;

use muxhive_git::{KEPT_SNAPSHOTS, Scope};

use crate::support::*;

#[test]
fn an_undo_restores_files_index_and_branch_and_can_be_undone() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        let dir = &api.path;
        let state = || {
            ["rev-parse HEAD", "status --porcelain", "diff", "diff --cached", "stash list"]
                .map(|it| git(dir, it))
        };
        write(dir, "a.txt", "staged\n");
        git(dir, "add a.txt");
        write(dir, "a.txt", "unstaged\n");
        write(dir, "untracked.txt", "untracked\n");
        let before = state();
        api.snapshot(LONG).unwrap();
        assert_eq!(state(), before);

        fs::remove_file(dir.join("untracked.txt")).unwrap();
        commit(dir, "turn.txt", "turn\n");
        write(dir, "deep/new.txt", "new\n");
        let after = state();
        git(&shop.main, "gc -q --prune=now");
        let plan = api.plan_undo().unwrap();
        assert_eq!((plan.files.len(), plan.commits_dropped, plan.is_redo), (3, 1, false));
        assert_eq!(state(), after);
        assert_eq!(api.undo(Some(&plan.token)).unwrap(), plan);
        assert_eq!(state(), before);
        assert_eq!(read(dir, "untracked.txt"), "untracked\n");

        git(&shop.main, "reflog expire --expire=now --all");
        git(&shop.main, "gc -q --prune=now");
        assert!(api.undo(None).unwrap().is_redo);
        assert_eq!(state(), after);
        assert_eq!(read(dir, "deep/new.txt"), "new\n");
    });
}

#[test]
fn an_undo_does_only_what_was_shown() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        api.snapshot(LONG).unwrap();
        assert_refused(api.plan_undo(), "nothing to undo");
        write(&api.path, "turn.txt", "turn\n");
        let plan = api.plan_undo().unwrap();
        write(&api.path, "person.txt", "person\n");
        assert_refused(api.undo(Some(&plan.token)), "has changed since");
        assert!(api.path.join("turn.txt").exists());
    });
}

#[test]
fn a_file_that_was_ignored_before_the_turn_is_not_deleted() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        write(&api.path, "build/notes.txt", "notes\n");
        api.snapshot(LONG).unwrap();
        git(&api.path, "add --force .env");
        write(&api.path, ".gitignore", ".env\n");
        api.undo(None).unwrap();
        assert_eq!(read(&api.path, ".env") + &read(&api.path, "build/notes.txt"), "KEY=1\nnotes\n");
        assert_eq!(git(&api.path, "status --porcelain"), "");
    });
}

#[test]
fn what_git_does_not_show_is_saved_before_it_is_overwritten() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        let dir = &api.path;
        write(dir, "draft.txt", "old\n");
        write(dir, "thing", "a file\n");
        api.snapshot(LONG).unwrap();
        write(dir, ".gitignore", ".env\ndraft.txt\nthing\n");
        write(dir, "draft.txt", "new\n");
        fs::remove_file(dir.join("thing")).unwrap();
        write(dir, "thing/inner.txt", "inner\n");
        git(dir, "update-index --assume-unchanged a.txt");
        write(dir, "a.txt", "hidden\n");
        api.undo(None).unwrap();
        assert_eq!(["draft.txt", "thing", "a.txt"].map(|it| read(dir, it)), ["old\n", "a file\n", LINES]);
        api.undo(None).unwrap();
        assert_eq!(
            ["draft.txt", "thing/inner.txt", "a.txt"].map(|it| read(dir, it)),
            ["new\n", "inner\n", "hidden\n"]
        );
    });
}

#[test]
fn a_nested_repository_and_another_branch_are_left_alone() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        write(&api.path, "nested", "a file\n");
        api.snapshot(LONG).unwrap();
        fs::remove_file(api.path.join("nested")).unwrap();
        git(&api.path, "checkout -q -b other");
        commit(&api.path, "other.txt", "other\n");
        git(&api.path, "init -q nested");
        commit(&api.path.join("nested"), "inner.txt", "inner\n");
        assert_eq!(api.undo(None).unwrap().commits_dropped, 0);
        assert_eq!(git(&api.path.join("nested"), "show HEAD:inner.txt"), "inner");
        assert_eq!(git(&api.path, "show other:other.txt"), "other");
        assert!(!api.path.join("other.txt").exists());
        assert_eq!(git(&api.path, "status --porcelain --branch"), "## muxhive/api\n?? nested/");
        assert_eq!(api.undo(None).unwrap().checks_out.unwrap(), "other");
        git(&api.path, "branch -f muxhive/api");
        assert_refused(api.undo(None), "has left the branch muxhive/api");
    });
}

#[test]
fn a_turn_that_changed_nothing_is_passed_over() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        api.snapshot(LONG).unwrap();
        write(&api.path, "turn.txt", "turn\n");
        api.snapshot(LONG).unwrap();
        api.undo(None).unwrap();
        assert!(!api.path.join("turn.txt").exists());
        api.snapshot(LONG).unwrap();
        assert_refused(api.undo(None), "nothing to undo");
    });
}

#[test]
fn a_turn_without_a_snapshot_is_not_undone_to_an_older_one() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        api.snapshot(LONG).unwrap();
        write(&api.path, "first.txt", "first\n");
        assert_refused(api.snapshot(Duration::ZERO), "too long");
        assert_refused(api.undo(None), "has no snapshot");
        assert_refused(api.diff(Scope::Turn, 0), "has no snapshot");
        api.snapshot(LONG).unwrap();
        assert_eq!(api.diff(Scope::Turn, 0).unwrap().files, []);
    });
}

#[test]
fn old_snapshots_are_dropped_and_none_needs_an_identity_or_a_key() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        git(&shop.main, "config --global --remove-section user");
        git(&shop.main, "config commit.gpgSign true");
        for turn in 0..KEPT_SNAPSHOTS + 2 {
            api.snapshot(LONG).unwrap();
            write(&api.path, "turn.txt", &turn.to_string());
        }
        assert_eq!(git(&shop.main, "for-each-ref refs/muxhive").lines().count(), KEPT_SNAPSHOTS);
        api.undo(None).unwrap();
        assert_eq!(read(&api.path, "turn.txt"), KEPT_SNAPSHOTS.to_string());
    });
}
