//! Odd names stay names.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use muxhive_git::{MergeOutcome, NewWorktree, Scope, Strategy, create, quote};

use crate::support::*;

/// Returns those of some names that the file system allows. That of macOS allows only UTF-8.
fn allowed(names: &[&'static [u8]]) -> Vec<&'static OsStr> {
    let names = names.iter().map(|name| OsStr::from_bytes(name));
    names.filter(|name| cfg!(target_os = "linux") || name.to_str().is_some()).collect()
}

#[test]
fn odd_files_are_copied_shown_undone_and_merged() {
    with_shop(|shop| {
        let names = allowed(&[
            b"-rf",
            b"--help",
            b"it's \"so\"",
            b"a\nb\n",
            b"a\tb",
            b"\xff\xfe",
            b":(top)x",
            b"*",
            b"$(id)",
        ]);
        let write_all = |dir: &std::path::Path, text| names.iter().for_each(|name| write(dir, name, text));
        write_all(&shop.main.join("build"), "ignored\n");
        commit(&shop.main, ".worktreeinclude", "build/\n");
        let api = shop.spawn("api");
        assert!(names.iter().all(|name| read(&api.path.join("build"), name) == "ignored\n"));
        api.snapshot(LONG).unwrap();
        write_all(&api.path, "ours\n");
        let files = api.diff(Scope::Branch, 1 << 20).unwrap().files;
        let expected: BTreeSet<_> = names.iter().copied().collect();
        assert_eq!(files.iter().map(|file| file.path.as_os_str()).collect::<BTreeSet<_>>(), expected);
        assert!(files.iter().all(|file| file.patch.ends_with(b"\n+ours\n") && file.added == 1));
        api.undo(None).unwrap();
        assert_eq!(git(&api.path, "status --porcelain"), "");
        api.undo(None).unwrap();
        commit(&api.path, "api.txt", "api\n");

        write_all(&shop.main, "theirs\n");
        commit(&shop.main, "theirs.txt", "theirs\n");
        let MergeOutcome::Conflict { files, .. } = api.merge(Strategy::Merge, None).unwrap() else {
            panic!()
        };
        assert_eq!(files.iter().map(|file| file.as_os_str()).collect::<BTreeSet<_>>(), expected);
        git(&shop.main, "reset -q --hard HEAD^");
        api.merge(Strategy::Squash, None).unwrap();
        api.remove(false).unwrap();
        assert!(names.iter().all(|name| read(&shop.main, name) == "ours\n"));
        shop.assert_nothing_is_left();
    });
}

#[test]
fn where_case_is_ignored_a_branch_is_not_taken_under_another_spelling() {
    with_shop(|shop| {
        git(&shop.main, "config core.ignoreCase true");
        git(&shop.main, "branch muxhive/api");
        let main = Some("Main".as_ref());
        for (name, branch, base) in [("API", None, None), ("web", main, None), ("web", None, main)] {
            assert_refused(create(&shop.main, &NewWorktree { name, branch, base }), "cannot tell");
        }
        let exact = NewWorktree { name: "api", branch: None, base: Some("main".as_ref()) };
        assert!(create(&shop.main, &exact).unwrap().reused_branch);
    });
}

#[test]
fn odd_branches_are_made_landed_on_and_deleted() {
    with_shop(|shop| {
        let names = allowed(&[b"-D", b"--force", b"-", b"it's\"so\"", b"\xff\xfe", b"$(id);x", b"a.txt"]);
        for (round, pair) in names.windows(2).enumerate() {
            let new =
                |name, branch, base| create(&shop.main, &NewWorktree { name, branch: Some(branch), base });
            let lead = new("-lead\n'", pair[0], None).unwrap().worktree;
            let api = new("api", pair[1], Some(pair[0])).unwrap().worktree;
            assert_eq!(
                (api.branch().unwrap().unwrap(), api.base().unwrap().unwrap()),
                (pair[1].into(), pair[0].into())
            );
            commit(&api.path, "api.txt", &round.to_string());
            commit(&lead.path, "lead.txt", &round.to_string());
            for worktree in [&api, &api.repository.find("-lead\n'").unwrap()] {
                let branch = worktree.branch().unwrap();
                worktree.merge(Strategy::Merge, None).unwrap();
                assert_eq!(worktree.remove(false).unwrap().deleted_branch, branch);
            }
            assert_eq!(read(&shop.main, "api.txt"), round.to_string());
        }
        for branch in ["a\nb", "a b", "HEAD", "", "@{-1}", "../x"] {
            let new = NewWorktree { name: "api", branch: Some(branch.as_ref()), base: None };
            assert_refused(create(&shop.main, &new), "git allows no branch");
        }
        assert_eq!(git(&shop.main, "branch"), "* main");
        shop.assert_nothing_is_left();
    });
}

#[test]
fn a_name_is_shown_on_one_line_without_control_characters() {
    assert_eq!(quote("src/it's é.rs"), "src/it's é.rs");
    assert_eq!(quote(OsStr::from_bytes(b"a\n\x1b[2J\xff")), r#""a\n\u{1b}[2J\xFF""#);
}
