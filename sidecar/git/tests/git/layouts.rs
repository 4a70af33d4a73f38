//! The whole cycle in each layout of a repository.

use std::fs;
use std::path::{Path, PathBuf};

use muxhive_git::{MergeOutcome, NewWorktree, Repository, Scope, Strategy, Worktree, create};

use crate::support::*;

/// Spawns from `dir`, and checks that the worktree is under `home` and that its work lands in `checkout`.
#[track_caller]
fn cycle(dir: &Path, home: &Path, checkout: &Path) {
    let api = spawn(dir, "api");
    assert_eq!(api.path, home.join(".muxhive/worktrees/api"));
    assert_eq!(Worktree::open(api.path.join("src")).unwrap(), api);
    assert_eq!(Repository::discover(dir).unwrap().find("api").unwrap().path, api.path);
    api.snapshot(LONG).unwrap();
    write(&api.path, "mistake.txt", "mistake\n");
    api.undo(None).unwrap();
    commit(&api.path, "api.txt", "api\n");
    commit(checkout, "meanwhile.txt", "meanwhile\n");
    assert_eq!(api.changes().unwrap().files, 1);
    assert!(matches!(api.merge(Strategy::Squash, None).unwrap(), MergeOutcome::Merged { .. }));
    assert_eq!(api.remove(false).unwrap().deleted_branch.unwrap(), "muxhive/api");
    assert_eq!(read(checkout, "api.txt"), "api\n");
    assert_eq!(git(checkout, "status --porcelain"), "");
    assert!(!api.path.exists());
}

/// Adds a submodule `lib`, and returns its checkout.
pub fn add_submodule(shop: &Shop) -> PathBuf {
    git_with(&shop.root, &["clone", "-q", "my shop", "library"]);
    git(&shop.main, "submodule add -q ../library lib");
    git(&shop.main, "commit -q -m lib");
    shop.main.join("lib")
}

#[test]
fn from_a_subfolder() {
    with_shop(|shop| {
        cycle(&shop.main.join("src"), &shop.main, &shop.main);
        shop.assert_nothing_is_left();
        let created =
            create(shop.main.join("src"), &NewWorktree { name: "b", ..Default::default() }).unwrap();
        assert_eq!(created.cwd, created.worktree.path.join("src"));
    });
}

#[test]
fn from_inside_a_worktree() {
    with_shop(|shop| {
        let lead = shop.spawn("lead");
        cycle(&lead.path, &shop.main, &lead.path);
        assert!(!shop.main.join("api.txt").exists());
    });
}

#[test]
fn a_bare_repository_with_worktrees_beside_it() {
    with_shop(|shop| {
        git_with(&shop.root, &["clone", "-q", "--bare", "my shop", "shop.git"]);
        let (bare, trunk) = (shop.root.join("shop.git"), shop.root.join("trunk"));
        git(&bare, "worktree add -q ../trunk main");
        cycle(&trunk, &shop.root, &trunk);
        git(&trunk, "reset -q --hard HEAD~2");
        cycle(&bare, &shop.root, &trunk);
        git(&trunk, "reset -q --hard HEAD~2");
        write(&shop.root, ".git", "gitdir: shop.git\n");
        cycle(&shop.root, &shop.root, &trunk);
    });
}

#[test]
fn a_separate_git_folder() {
    with_shop(|shop| {
        git(&shop.main, "init -q --separate-git-dir ../elsewhere");
        cycle(&shop.main, &shop.main, &shop.main);
    });
}

#[test]
fn inside_a_submodule() {
    with_shop(|shop| {
        let lib = add_submodule(shop);
        cycle(&lib, &lib, &lib);
    });
}

#[test]
fn a_repository_with_a_submodule_whose_commit_was_never_pushed() {
    with_shop(|shop| {
        let lib = add_submodule(shop);
        commit(&lib, "local.txt", "local\n");
        git(&shop.main, "commit -q -a -m bump");
        let config = read(&shop.main, ".git/config");
        cycle(&shop.main, &shop.main, &shop.main);
        let copy = shop.spawn("api").path.join("lib");
        assert_eq!(read(&copy, "local.txt"), "local\n");
        assert_eq!(git(&copy, "remote get-url origin"), git(&lib, "remote get-url origin"));
        assert_eq!(read(&shop.main, ".git/config"), config);
    });
}

#[test]
fn a_sparse_checkout() {
    with_shop(|shop| {
        commit(&shop.main, "far/away.txt", "far\n");
        git(&shop.main, "sparse-checkout init --cone");
        git(&shop.main, "sparse-checkout set src");
        cycle(&shop.main, &shop.main, &shop.main);
        assert_eq!(git(&shop.main, "show HEAD:far/away.txt"), "far");
    });
}

#[test]
fn a_detached_head() {
    with_shop(|shop| {
        git(&shop.main, "checkout -q --detach");
        commit(&shop.main, "detached.txt", "detached\n");
        shop.spawn("unused").remove(false).unwrap();
        let api = shop.spawn("api");
        commit(&api.path, "api.txt", "api\n");
        assert_eq!(api.changes().unwrap().files, 1);
        assert_refused(api.merge(Strategy::Merge, None), "no branch to land on");
        git(&shop.main, "checkout -q main");
        api.merge(Strategy::Merge, None).unwrap();
        assert_eq!(read(&shop.main, "api.txt"), "api\n");
    });
}

#[test]
fn no_commit_yet_and_no_repository() {
    with_shop(|shop| {
        let new = NewWorktree { name: "api", ..Default::default() };
        assert_refused(create(&shop.root, &new), "needs a git repository");
        git(&shop.root, "init -q empty");
        let empty = shop.root.join("empty");
        assert_refused(create(&empty, &new), "git commit --allow-empty");
        write(&empty, "first.txt", "first\n");
        let checkout = Worktree::open(&empty).unwrap();
        assert_eq!(checkout.diff(Scope::Branch, 1000).unwrap().files[0].added, 1);
        assert!(checkout.changes().unwrap().dirty);
        assert!(!empty.join(".muxhive").exists());
    });
}

#[test]
fn a_worktree_of_the_person_is_reviewed_but_never_pruned() {
    with_shop(|shop| {
        git(&shop.main, "worktree add -q -b mine ../mine");
        let mine = Worktree::open(shop.root.join("mine")).unwrap();
        commit(&mine.path, "mine.txt", "mine\n");
        assert_eq!(mine.changes().unwrap().ahead, 1);
        assert_refused(mine.snapshot(LONG), "that muxhive made");
        mine.merge(Strategy::Merge, None).unwrap();
        assert!(mine.is_merged().unwrap() && !mine.is_prunable().unwrap());
        fs::rename(&mine.path, shop.root.join("unmounted")).unwrap();
        mine.repository.prune_leftovers().unwrap();
        fs::rename(shop.root.join("unmounted"), &mine.path).unwrap();
        assert_eq!(mine.remove(false).unwrap().deleted_branch, None);
        assert_refused(Worktree::open(&shop.main).unwrap().remove(true), "main checkout");
    });
}

#[test]
#[ignore = "needs git-lfs, which tests/run installs"]
fn large_file_storage() {
    with_shop(|shop| {
        git(&shop.main, "lfs install");
        git(&shop.main, "lfs track *.bin");
        commit(&shop.main, "model.bin", "weights\n");
        let api = shop.spawn("api");
        assert_eq!(read(&api.path, "model.bin"), "weights\n");
        api.snapshot(LONG).unwrap();
        write(&api.path, "model.bin", "spoilt\n");
        api.undo(None).unwrap();
        assert_eq!(read(&api.path, "model.bin"), "weights\n");
        commit(&api.path, "model.bin", "better weights\n");
        commit(&shop.main, "meanwhile.txt", "meanwhile\n");
        api.merge(Strategy::Rebase, None).unwrap();
        api.remove(false).unwrap();
        assert_eq!(read(&shop.main, "model.bin"), "better weights\n");
        assert!(git(&shop.main, "show HEAD:model.bin").starts_with("version https://git-lfs"));
    });
}
