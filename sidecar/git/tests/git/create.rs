//! Branches, bases, copied files, and failures half way.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use muxhive_git::{Created, NewWorktree, Result, create};

use crate::support::*;

fn make(shop: &Shop, branch: Option<&str>, base: Option<&str>) -> Result<Created> {
    create(
        &shop.main,
        &NewWorktree { name: "api", branch: branch.map(AsRef::as_ref), base: base.map(AsRef::as_ref) },
    )
}

#[test]
fn included_files_are_copied_however_the_list_was_saved() {
    with_shop(|shop| {
        write(
            &shop.main,
            ".worktreeinclude",
            "\u{feff}.env\r\n# outputs\r\nbuild/*\r\n!*.log\r\nnotes.txt\r\n",
        );
        write_script(&shop.main, "build/bin/tool", "true");
        write(&shop.main, "build/a.log", "log");
        write(&shop.main, "notes.txt", "not ignored");
        symlink("bin/tool", shop.main.join("build/link")).unwrap();
        create(&shop.main, &NewWorktree { name: "other", ..NewWorktree::default() }).unwrap();
        let Created { worktree, copied, warnings, .. } = make(shop, None, None).unwrap();
        let path = &worktree.path;
        assert_eq!((copied, read(path, ".env").as_str()), (3, "KEY=1\n"));
        assert_eq!(fs::metadata(path.join("build/bin/tool")).unwrap().permissions().mode() & 0o777, 0o755);
        assert!(path.join("build/link").is_symlink());
        assert!(["build/a.log", "notes.txt", ".muxhive"].iter().all(|name| !path.join(name).exists()));
        assert!(warnings[0].ends_with("notes.txt"), "{warnings:?}");
        write(path, ".env", "KEY=2\n");
        assert_eq!(read(&shop.main, ".env"), "KEY=1\n");
    });
}

#[test]
fn an_existing_branch_is_reused_and_outlives_the_worktree() {
    with_shop(|shop| {
        git(&shop.main, "checkout -q -b mine");
        commit(&shop.main, "mine.txt", "mine\n");
        assert_refused(make(shop, Some("mine"), None), "is checked out in");
        git(&shop.main, "checkout -q main");
        git(&shop.main, "tag mine");
        let created = make(shop, Some("mine"), None).unwrap();
        assert!(created.reused_branch);
        assert_eq!(read(&created.worktree.path, "mine.txt"), "mine\n");
        assert_eq!(created.worktree.changes().unwrap().ahead, 1);
        assert_eq!(created.worktree.remove(false).unwrap().deleted_branch, None);
        git(&shop.main, "branch -m mine muxhive/api");
        make(shop, None, None).unwrap().worktree.discard().unwrap();
        assert_eq!(git(&shop.main, "show muxhive/api:mine.txt"), "mine");
    });
}

#[test]
fn the_base_is_a_branch_a_remote_branch_or_a_commit() {
    with_shop(|shop| {
        git(&shop.main, "branch release");
        git(&shop.main, "update-ref refs/remotes/origin/release HEAD");
        commit(&shop.main, "later.txt", "later\n");
        for (base, lands_on) in [("release", "release"), ("origin/release", "release"), ("main~1", "main")] {
            let worktree = make(shop, None, Some(base)).unwrap().worktree;
            assert!(!worktree.path.join("later.txt").exists());
            assert_eq!(worktree.base().unwrap().unwrap(), lands_on);
            worktree.remove(false).unwrap();
        }
        for base in ["nowhere", "--all", ""] {
            assert_refused(make(shop, None, Some(base)), "is no branch, tag or commit");
        }
        shop.assert_nothing_is_left();
    });
}

#[test]
fn a_failure_half_way_leaves_nothing() {
    with_shop(|shop| {
        write_script(&shop.main, ".git/hooks/post-checkout", "touch half-made; echo no-lfs-here >&2; exit 2");
        assert_refused(make(shop, None, None), "no-lfs-here");
        shop.assert_nothing_is_left();
        fs::remove_file(shop.main.join(".git/hooks/post-checkout")).unwrap();
        git(&shop.main, "branch taken");
        assert_refused(make(shop, Some("taken/below"), None), "nothing of it is left");
        shop.spawn("api").discard().unwrap();
        shop.assert_nothing_is_left();
    });
}

#[test]
fn a_worktree_in_use_is_neither_replaced_nor_discarded() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        write(&api.path, "work.txt", "work");
        assert_refused(make(shop, Some("another"), None), "exists already");
        assert_refused(api.discard(), "uncommitted");
        assert_eq!(read(&api.path, "work.txt"), "work");
    });
}
