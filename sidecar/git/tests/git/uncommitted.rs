//! Listing the uncommitted files of a working tree.

use std::fs;

use muxhive_git::WorkingTree;

use crate::support::{LONG, git, with_shop, write};

#[test]
fn changed_files_are_listed_as_gits_pathspecs_match_them() {
    with_shop(|shop| {
        let began = muxhive_os::now();
        write(&shop.main, "src/lib.txt", "changed\n");
        write(&shop.main, "src/new/a \"b\"\n.txt", "new\n");
        write(&shop.main, "build/out", "ignored\n");
        fs::remove_file(shop.main.join("a.txt")).unwrap();
        let tree = WorkingTree::around(&shop.main.join("src/no such file")).unwrap();
        let all = tree.uncommitted(LONG).unwrap();
        let kinds =
            Vec::from_iter(all.iter().map(|it| (it.path.to_str().unwrap(), it.is_tracked, it.is_deleted)));
        assert_eq!(
            kinds,
            [("a.txt", true, true), ("src/lib.txt", true, false), ("src/new/a \"b\"\n.txt", false, false)]
        );
        assert!(all.iter().all(|file| (began - 1000..=muxhive_os::now()).contains(&file.changed_at)));

        let count =
            |enters| tree.matching(&shop.main.join("src"), &[".".into()], enters, LONG).unwrap().len();
        assert_eq!([count(true), count(false)], [2, 1]);
        assert_eq!(
            ["main", "src", "."].map(|word| tree.has_revision(word, LONG).unwrap()),
            [true, false, false]
        );
    });
}

#[test]
fn listing_runs_no_program_that_the_repository_names() {
    with_shop(|shop| {
        let config = fs::read_to_string(shop.main.join(".git/config")).unwrap();
        let programs =
            "[core]\nfsmonitor = touch ran\n[filter \"a=b\"]\nclean = touch ran\nrequired = true\n";
        write(&shop.main, ".git/config", &(config + programs));
        write(&shop.main, ".git/info/attributes", "*.txt filter=a=b\n");
        // git runs the filter on a file that has changed and kept its size.
        write(&shop.main, "src/lib.txt", "LIB\n");
        assert_eq!(WorkingTree::around(&shop.main).unwrap().uncommitted(LONG).unwrap().len(), 1);
        assert!(!shop.main.join("ran").exists());
        git(&shop.main, "-c core.fsmonitor=false status --porcelain");
        assert!(shop.main.join("ran").exists(), "plain git does run the filter");
    });
}
