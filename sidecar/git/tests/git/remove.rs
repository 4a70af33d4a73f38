//! Removing and pruning.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use muxhive_git::KEPT_SNAPSHOTS;

use crate::layouts::add_submodule;
use crate::support::*;

/// Something that an agent does in its worktree.
type Work = fn(&Path);

#[test]
fn work_that_exists_nowhere_else_needs_force() {
    with_shop(|shop| {
        add_submodule(shop);
        git(&shop.main, "config status.showUntrackedFiles no");
        let cases: [(&str, Work); 14] = [
            ("uncommitted work in new.txt", |dir| write(dir, "new.txt", "new")),
            ("uncommitted work in a.txt", |dir| {
                git(dir, "update-index --skip-worktree a.txt");
                write(dir, "a.txt", "hidden");
            }),
            ("uncommitted work in a.txt", |dir| {
                write(dir, "a.txt", "only staged");
                git(dir, "add a.txt");
                write(dir, "a.txt", LINES);
            }),
            ("not merged", |dir| commit(dir, "new.txt", "new")),
            ("not merged", |dir| {
                commit(dir, "new.txt", "new");
                git(dir, "revert --no-edit HEAD");
            }),
            ("not merged", |dir| {
                git(dir, "checkout -q --detach");
                commit(dir, "new.txt", "new");
            }),
            ("is on no branch", |dir| {
                git(dir, "checkout -q --detach");
                commit(dir, "new.txt", "new");
                git(dir, "checkout -q muxhive/api");
            }),
            ("nowhere else: .env", |dir| write(dir, ".env", "KEY=2\n")),
            ("nowhere else: new/build/deep/notes", |dir| write(dir, "new/build/deep/notes", "notes")),
            ("nowhere else: build/clone/", |dir| drop(git(dir, "init -q build/clone"))),
            ("uncommitted work in lib", |dir| write(dir, "lib/new.txt", "new")),
            ("nowhere else: lib/.env", |dir| write(dir, "lib/.env", "KEY=3\n")),
            ("submodule lib has commits", |dir| {
                write(dir, "lib/a.txt", "stashed");
                git(&dir.join("lib"), "stash -q");
            }),
            ("uncommitted work in lib", |dir| fs::remove_dir_all(dir.join("lib/.git")).unwrap()),
        ];
        for (reason, work) in cases {
            let api = shop.spawn("api");
            work(&api.path);
            assert!(!api.is_prunable().unwrap(), "{reason}");
            assert_refused(api.remove(false), reason);
            assert!(api.remove(true).unwrap().rescue.is_some());
            shop.assert_nothing_is_left();
        }
    });
}

#[test]
fn commits_of_a_submodule_that_git_checked_out_and_put_away_are_kept() {
    with_shop(|shop| {
        add_submodule(shop);
        git(&shop.main, "worktree add -q ../mine");
        let mine = muxhive_git::Worktree::open(shop.root.join("mine")).unwrap();
        git(&mine.path, "submodule update -q --init");
        assert_eq!(mine.unsaved_work().unwrap(), None);
        commit(&mine.path.join("lib"), "new.txt", "new");
        git(&mine.path, "submodule deinit -q -f lib");
        assert_refused(mine.remove(false), "submodule lib has commits");
    });
}

#[test]
fn a_forced_removal_names_a_commit_with_the_work() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        commit(&api.path, "committed.txt", "committed");
        write(&api.path, "new.txt", "new");
        let rescue = api.remove(true).unwrap().rescue.unwrap();
        assert_eq!(
            git(&shop.main, &format!("show {rescue}:new.txt {rescue}^:committed.txt")),
            "newcommitted"
        );
    });
}

#[test]
fn the_output_of_the_repositorys_commands_is_no_work_until_it_is_edited() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        let run_setup = |files: &[&str]| {
            let before = api.ignored_files().unwrap();
            files.iter().for_each(|file| write(&api.path, file, "generated"));
            api.mark_generated(&before).unwrap();
        };
        write(&api.path, ".env", "KEY=1\nPORT=20000\n");
        api.mark_installed().unwrap();
        run_setup(&["build/out"]);
        write(&api.path, "build/__pycache__/b.pyc", "compiled");
        run_setup(&["build/more"]);
        write(&api.path, "build/cache/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n");
        assert_eq!(api.unsaved_work().unwrap(), None);
        write(&api.path, "build/out", "edited by hand");
        run_setup(&["build/more"]);
        assert_refused(api.remove(false), "nowhere else: build/out;");
    });
}

#[test]
fn a_copy_that_is_edited_during_a_check_is_work() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        let before = api.ignored_files().unwrap();
        write(&api.path, ".env", "KEY=2\n");
        api.mark_generated(&before).unwrap();
        assert_refused(api.remove(false), "nowhere else: .env;");
    });
}

#[test]
fn a_file_that_appeared_during_a_check_is_saved_in_a_commit() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        let before = api.ignored_files().unwrap();
        write(&api.path, "build/notes", "by hand");
        api.mark_generated(&before).unwrap();
        let commit = api.remove(false).unwrap().generated.unwrap();
        assert_eq!(git(&shop.main, &format!("show {commit}:build/notes")), "by hand");
    });
}

#[test]
fn only_an_untouched_copy_of_a_dependency_may_differ_from_its_original() {
    with_shop(|shop| {
        commit(&shop.main, ".worktreeinclude", ".env\nbuild/\n");
        write(&shop.main, "build/node_modules/a.js", "1.0");
        let api = shop.spawn("api");
        write(&shop.main, "build/node_modules/a.js", "2.0");
        assert_eq!(api.unsaved_work().unwrap(), None);
        write(&shop.main, ".env", "");
        assert_refused(api.remove(false), "nowhere else: .env;");
        write(&api.path, "build/node_modules/a.js", "patched");
        assert_refused(api.remove(false), "a.js");
    });
}

#[test]
fn a_pushed_worktree_can_be_removed_and_its_branch_stays() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        commit(&api.path, "new.txt", "new");
        git(&api.path, "update-ref refs/remotes/origin/api HEAD");
        assert!(!api.is_prunable().unwrap());
        assert_eq!(api.remove(false).unwrap().deleted_branch, None);
    });
}

#[test]
fn what_a_checkout_hook_makes_is_no_work() {
    with_shop(|shop| {
        write_script(&shop.main, ".git/hooks/post-checkout", "mkdir build; echo installed >build/module");
        shop.spawn("api").remove(false).unwrap();
        shop.assert_nothing_is_left();
    });
}

#[test]
fn what_was_undone_outlasts_the_snapshots_and_is_named_by_the_removal() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        api.snapshot(LONG).unwrap();
        write(&api.path, "undone.txt", "undone");
        api.undo(None).unwrap();
        (0..=KEPT_SNAPSHOTS).for_each(|_| api.snapshot(LONG).unwrap());
        git(&shop.main, "gc -q --prune=now");
        let [undone] = &api.remove(false).unwrap().undone[..] else { panic!("one undo has one commit") };
        assert_eq!(git(&shop.main, &format!("show {undone}:undone.txt")), "undone");
        shop.assert_nothing_is_left();
    });
}

#[test]
fn a_file_is_not_its_own_original() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        write(&api.path, "build/data", "data");
        symlink(api.path.join("build"), shop.main.join("build")).unwrap();
        assert_refused(api.remove(false), "build/data");
    });
}

#[test]
fn a_branch_that_someone_else_squashed_is_merged() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        assert!(!api.is_merged().unwrap() && api.is_prunable().unwrap());
        commit(&api.path, "a.txt", &LINES.replace("2\n", "two\n"));
        commit(&api.path, "b.py", "pass\n");
        commit(&shop.main, "a.txt", &LINES.replace("4\n", "four\n"));
        assert!(!api.is_merged().unwrap());
        git(&shop.main, "merge -q --squash muxhive/api");
        git(&shop.main, "commit -q -m squashed");
        assert!(api.is_merged().unwrap());
        commit(&shop.main, "a.txt", "rewritten since\n");
        assert!(api.is_merged().unwrap() && api.is_prunable().unwrap());
        commit(&api.path, "b.py", "  pass\n");
        assert!(!api.is_merged().unwrap());
        git(&api.path, "reset -q --hard HEAD^");
        api.remove(false).unwrap();
        shop.assert_nothing_is_left();
    });
}

#[test]
fn a_lock_or_a_worktree_inside_prevents_even_a_forced_removal() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        git(&api.path, "worktree lock .");
        assert_refused(api.remove(true), "git worktree unlock");
        git(&api.path, "worktree unlock .");
        git(&api.path, "worktree add -q build/inner");
        assert_refused(api.remove(true), "holds the checkout");
    });
}

#[test]
fn what_was_removed_by_hand_is_cleared_up_but_for_unmerged_branches() {
    with_shop(|shop| {
        let [deleted, merged, unmerged] = ["deleted", "merged", "unmerged"].map(|name| shop.spawn(name));
        commit(&unmerged.path, "work.txt", "work");
        for worktree in [&merged, &unmerged] {
            worktree.snapshot(LONG).unwrap();
            git(&shop.main, &format!("worktree remove {}", worktree.name));
        }
        fs::remove_dir_all(&deleted.path).unwrap();
        assert_eq!(deleted.repository.prune_leftovers().unwrap(), ["muxhive/merged"]);
        assert!(deleted.is_prunable().unwrap());
        deleted.remove(false).unwrap();
        git(&shop.main, "branch -D muxhive/unmerged");
        shop.assert_nothing_is_left();
    });
}
