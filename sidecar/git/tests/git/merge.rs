//! Landing, and what prevents it.

use std::fs;

use muxhive_git::{MergeOutcome, NewWorktree, Strategy, create};

use crate::layouts::add_submodule;
use crate::support::*;

const STRATEGIES: [Strategy; 3] = [Strategy::Merge, Strategy::Squash, Strategy::Rebase];

#[test]
fn each_strategy_lands_and_leaves_nothing() {
    isolated(|| {
        let histories = [
            "Merge branch 'muxhive/api' into main\nWrite a.txt\nWrite a.txt",
            "Write a.txt\nWrite a.txt\nWrite a.txt",
            "Write src/b.txt\nWrite a.txt\nWrite a.txt\nWrite a.txt",
        ];
        for (strategy, history) in STRATEGIES.into_iter().zip(histories) {
            let shop = Shop::new();
            let api = shop.spawn("api");
            commit(&api.path, "a.txt", &LINES.replace("2\n", "two\n"));
            commit(&api.path, "src/b.txt", "b\n");
            commit(&shop.main, "a.txt", &LINES.replace("9\n", "nine\n"));
            assert!(matches!(api.check_merge(strategy).unwrap(), MergeOutcome::Merged { .. }));
            assert!(!api.is_merged().unwrap());
            api.merge(strategy, Some(&api.fingerprint().unwrap())).unwrap();
            assert_eq!(read(&shop.main, "a.txt"), LINES.replace("2\n", "two\n").replace("9\n", "nine\n"));
            assert_eq!(git(&shop.main, "log --first-parent --format=%s"), history);
            assert_eq!(git(&shop.main, "log -1 --format=%an,%cn"), "Person,Person");
            assert!(api.is_merged().unwrap());
            assert_eq!(
                api.merge(strategy, None).unwrap(),
                MergeOutcome::AlreadyMerged { base: "main".into() }
            );
            api.remove(false).unwrap();
            shop.assert_nothing_is_left();
        }
    });
}

#[test]
fn a_conflict_changes_nothing_and_lands_once_it_is_resolved() {
    isolated(|| {
        for strategy in STRATEGIES {
            let shop = Shop::new();
            let api = shop.spawn("api");
            commit(&api.path, "src/lib.txt", "ours\n");
            commit(&shop.main, "src/lib.txt", "theirs\n");
            let state =
                || ["for-each-ref", "worktree list", "status --porcelain"].map(|it| git(&shop.main, it));
            let before = state();
            let conflict = MergeOutcome::Conflict { base: "main".into(), files: vec!["src/lib.txt".into()] };
            assert_eq!(api.merge(strategy, None).unwrap(), conflict);
            assert_eq!(state(), before);
            git(&api.path, "merge -q --no-commit -s ours main");
            assert_refused(api.merge(strategy, None), "a git merge is unfinished");
            commit(&api.path, "src/lib.txt", "both\n");
            api.merge(strategy, None).unwrap();
            assert_eq!(read(&shop.main, "src/lib.txt"), "both\n");
        }
    });
}

#[test]
fn work_on_either_side_prevents_a_merge() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        git(&shop.main, "config merge.autoStash true");
        git(&shop.main, "config status.showUntrackedFiles no");
        let checked = api.fingerprint().unwrap();
        write(&api.path, "new.txt", "new\n");
        assert_refused(api.merge(Strategy::Merge, None), "api has uncommitted work in new.txt");
        git(&api.path, "add --force .env");
        commit(&api.path, ".env", "KEY=agent\n");
        assert_refused(api.merge(Strategy::Merge, Some(&checked)), "since its check");
        write(&shop.main, "a.txt", "edited\n");
        assert_refused(api.merge(Strategy::Merge, None), "main has uncommitted changes to a.txt");
        git(&shop.main, "checkout a.txt");
        assert_refused(api.merge(Strategy::Merge, None), ".env");
        assert_eq!(read(&shop.main, ".env"), "KEY=1\n");
        fs::remove_file(shop.main.join(".env")).unwrap();
        write(&shop.main, "new.txt", "the person's\n");
        assert_refused(api.merge(Strategy::Merge, None), "new.txt");
        assert_eq!(read(&shop.main, "new.txt"), "the person's\n");
        assert!(!api.is_merged().unwrap());
    });
}

#[test]
fn a_base_that_is_not_checked_out_moves_alone() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        commit(&api.path, "api.txt", "api\n");
        git(&shop.main, "checkout -q -b elsewhere");
        write(&shop.main, "a.txt", "edited\n");
        api.merge(Strategy::Merge, None).unwrap();
        assert_eq!(git(&shop.main, "rev-parse main"), git(&api.path, "rev-parse HEAD"));
        assert_eq!(git(&shop.main, "status --porcelain"), " M a.txt");
    });
}

#[test]
fn a_kept_worktree_lands_only_its_new_work() {
    isolated(|| {
        for strategy in STRATEGIES {
            let shop = Shop::new();
            let api = shop.spawn("api");
            commit(&shop.main, "theirs.txt", "theirs\n");
            for text in ["first\n", "second\n", "third\n"] {
                commit(&api.path, "src/lib.txt", text);
                assert_eq!(api.changes().unwrap().ahead, 1);
                assert!(matches!(api.merge(strategy, None).unwrap(), MergeOutcome::Merged { .. }));
                assert_eq!(read(&shop.main, "src/lib.txt"), text);
                assert_eq!(api.changes().unwrap().files, 0);
            }
            assert!(!git(&shop.main, "log --format=%an").contains("muxhive"));
        }
    });
}

#[test]
fn a_rebase_never_drops_what_a_merge_commit_changed() {
    with_shop(|shop| {
        let api = shop.spawn("api");
        commit(&api.path, "api.txt", "api\n");
        commit(&shop.main, "one.txt", "one\n");
        git(&api.path, "merge -q --no-commit main");
        commit(&api.path, "fix.txt", "made in the merge\n");
        commit(&shop.main, "two.txt", "two\n");
        assert_refused(api.merge(Strategy::Rebase, None), "would drop changes");
    });
}

#[test]
fn merges_take_turns() {
    with_shop(|shop| {
        let worktrees = ["a1", "a2", "a3", "a4"].map(|name| shop.spawn(name));
        std::thread::scope(|scope| {
            for worktree in &worktrees {
                commit(&worktree.path, &worktree.name, "work\n");
            }
            for worktree in &worktrees {
                scope.spawn(move || {
                    worktree.merge(Strategy::Squash, None).unwrap();
                    worktree.remove(false).unwrap();
                });
            }
        });
        assert!(worktrees.iter().all(|it| shop.main.join(&it.name).exists()));
        shop.assert_nothing_is_left();
    });
}

#[test]
fn a_branch_or_a_base_that_only_a_remote_has_is_followed() {
    with_shop(|shop| {
        for branch in ["release", "feat"] {
            git(&shop.main, &format!("checkout -q -b {branch}"));
            commit(&shop.main, branch, "work\n");
        }
        git_with(&shop.root, &["clone", "-q", "--branch=main", "my shop", "clone"]);
        let clone = shop.root.join("clone");
        let new = NewWorktree { name: "api", branch: Some("feat".as_ref()), base: Some("release".as_ref()) };
        let api = create(&clone, &new).unwrap().worktree;
        assert_eq!(api.changes().unwrap().ahead, 1);
        api.merge(Strategy::Merge, None).unwrap();
        assert_eq!(git(&clone, "rev-parse --abbrev-ref feat@{u} release@{u}"), "origin/feat\norigin/release");
        assert_eq!(git(&clone, "rev-parse release main"), git(&clone, "rev-parse feat origin/main"));
    });
}

#[test]
fn a_base_that_is_gone_gives_way_only_once_it_is_merged() {
    with_shop(|shop| {
        git(&shop.main, "checkout -q -b topic");
        commit(&shop.main, "topic.txt", "unfinished\n");
        let api = shop.spawn("api");
        commit(&api.path, "api.txt", "api\n");
        git(&shop.main, "branch -m renamed");
        git(&shop.main, "checkout -q main");
        assert_refused(api.merge(Strategy::Merge, None), "its base topic is gone");
        git(&shop.main, "merge -q renamed");
        api.merge(Strategy::Merge, None).unwrap();
        assert_eq!(read(&shop.main, "api.txt"), "api\n");
    });
}

#[test]
fn a_worktree_lands_after_the_one_that_it_was_spawned_from() {
    isolated(|| {
        for strategy in STRATEGIES {
            let shop = Shop::new();
            let lead = shop.spawn("lead");
            commit(&lead.path, "a.txt", "first\n");
            let api = spawn(&lead.path, "api");
            commit(&api.path, "a.txt", "second\n");
            commit(&lead.path, "later.txt", "later\n");
            lead.merge(Strategy::Squash, None).unwrap();
            lead.remove(false).unwrap();
            api.merge(strategy, None).unwrap();
            assert_eq!(read(&shop.main, "a.txt") + &read(&shop.main, "later.txt"), "second\nlater\n");
        }
    });
}

#[test]
fn the_base_never_points_at_a_submodules_commit_that_only_the_worktree_has() {
    with_shop(|shop| {
        add_submodule(shop);
        let api = shop.spawn("api");
        commit(&api.path.join("lib"), "new.txt", "new\n");
        git(&api.path, "commit -qam bump");
        assert_refused(api.merge(Strategy::Merge, None), "push them first");
        git(&api.path.join("lib"), "push -q origin HEAD:refs/heads/new");
        api.merge(Strategy::Merge, None).unwrap();
    });
}
