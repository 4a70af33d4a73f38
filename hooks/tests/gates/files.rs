//! Gates on paths.

use std::fs;

use muxhive_os::paths;
use serde_json::json;
use tempfile::TempDir;

use crate::{PROJECT, refuses};

fn refuses_edit(pattern: &str, path: &str, cwd: &str) -> bool {
    refuses(&format!("Edit({pattern})"), "claude", "Write", json!({"file_path": path}), cwd)
}

/// Makes a git repository at `src/app` in a scratch folder, and returns the folder and the repository's path.
fn repository(files: &[(&str, &str)]) -> (TempDir, String) {
    let folder = TempDir::new().unwrap();
    let root = folder.path().join("src/app");
    for (name, text) in [&[(".git/HEAD", "")], files].concat() {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), text).unwrap();
    }
    (folder, root.to_str().unwrap().to_owned())
}

#[test]
fn each_form_of_path_pattern_matches_what_it_names_and_no_more() {
    let key = paths::home().join(".ssh/id");
    let key = key.to_str().unwrap();
    let mut wrong = Vec::new();
    for (pattern, refused, allowed) in [
        ("/src/**", "/home/dev/project/src/a/b.rs", "web/src/a.rs"),
        ("/src/**", "src/a.rs", "/home/dev/other/src/a.rs"),
        ("/src", "src/a.rs", "srcs/a.rs"),
        ("/etc/**", "/etc/hosts", "web/etc/hosts"),
        ("//etc/**", "/etc/hosts", "etc/hosts"),
        ("~/.ssh/**", key, ".ssh/id"),
        ("$HOME/.ssh", "~/.ssh/id", ".ssh/id"),
        ("~", key, "/nowhere/a"),
        ("src/*.{ts,js}", "src/a.js", "src/a.rs"),
        ("src/*.{ts,js}", "web/src/deep/a.ts", "lib/a.ts"),
        (".env{,.local}", ".env", ".env.example"),
        ("src/**/test.rs", "src/test.rs", "src/latest.rs"),
        ("**/.env", "web/.env", "web/prod.env"),
        ("v?/[a-c].sql", "v1/b.sql", "v1/d.sql"),
        ("app/[id]/*.tsx", "app/[id]/page.tsx", "app/new/page.tsx"),
        ("../shared/**", "/home/dev/shared/a", "shared/a"),
        ("./conf/", "web/../conf/a", "conf/../a"),
        ("a/../conf", "conf/a", "a/b"),
        (".", "a.rs", "/tmp/a.rs"),
        ("My Notes/*.md", "My Notes/a.md", "Notes/a.md"),
        ("a{b", "a{b", "ab"),
    ] {
        if !refuses_edit(pattern, refused, PROJECT) || refuses_edit(pattern, allowed, PROJECT) {
            wrong.push((pattern, refused, allowed));
        }
    }
    assert_eq!(wrong, []);
}

#[test]
fn a_pattern_whose_own_folder_is_a_link_covers_the_real_files() {
    let (_folder, root) = repository(&[("private/etc/hosts", "")]);
    std::os::unix::fs::symlink("private/etc", format!("{root}/etc")).unwrap();
    for pattern in [format!("/{root}/etc/**"), format!("{root}/etc/hosts"), "/etc/h*".to_owned()] {
        assert!(refuses_edit(&pattern, "private/etc/hosts", &root), "{pattern}");
        assert!(!refuses_edit(&pattern, "private/hosts", &root), "{pattern}");
    }
}

#[test]
fn case_counts_in_a_pattern_only_where_it_does_to_the_file_system() {
    let (_folder, root) = repository(&[("conf/a", "")]);
    let other_spelling = std::path::Path::new(&root).join("CONF");
    let cases = [(".env", "conf/.ENV"), ("*.PEM", "conf/new.pem"), ("/Conf/É*", "conf/été")];
    let refusals = || cases.map(|(pattern, path)| refuses_edit(pattern, path, &root));
    assert_eq!(refusals(), [other_spelling.exists(); 3]);
    // Where case counts, a link makes the folder look as it does on macOS.
    _ = std::os::unix::fs::symlink("conf", other_spelling);
    assert_eq!(refusals(), [true; 3]);
    assert!(!refuses_edit(".env", "conf/.ENVY", &root));
}

#[test]
fn a_pattern_is_relative_to_the_repository_whatever_the_agents_working_directory() {
    let (_folder, root) = repository(&[("src/a.rs", ""), ("docs/a.md", "")]);
    assert!(refuses_edit("/src/**", "../src/a.rs", &format!("{root}/docs")));
    assert!(refuses_edit("src/**", "src/a.rs", &root) && refuses_edit("src/app/docs", "docs/a.md", &root));
    assert!(!refuses_edit("src/**", "docs/a.md", &root), "a folder above the repository counted");
    std::os::unix::fs::symlink("src", format!("{root}/link")).unwrap();
    assert!(refuses_edit("/src/**", "link/new.rs", &root));
}

#[test]
fn removing_a_folder_counts_as_editing_the_files_in_it() {
    let (_folder, root) = repository(&[("lib/gen/a.rs", ""), ("docs/a.md", "")]);
    let is_refused =
        |command| refuses("Edit(lib/gen/**)", "claude", "Bash", json!({"command": command}), &root);
    assert_eq!(["rm -rf lib", "mv lib old", "git rm -r lib"].map(is_refused), [true; 3]);
    assert_eq!(["rm -rf docs", "mv docs lib", "rm -rf \"$TMP\" ''"].map(is_refused), [false; 3]);
}

#[test]
fn a_gate_on_reading_binds_each_search_that_names_the_file() {
    for (harness, tool, input) in [
        ("claude", "Grep", json!({"pattern": "KEY", "path": "FILE"})),
        ("claude", "Grep", json!({"pattern": "KEY", "glob": "**/FILE*"})),
        ("claude", "Glob", json!({"pattern": "**/FILE"})),
        ("gemini", "grep_search", json!({"pattern": "KEY", "dir_path": "web", "include_pattern": "FILE"})),
        ("gemini", "read_many_files", json!({"include": ["README.md", "FILE*"]})),
        ("opencode", "grep", json!({"pattern": "KEY", "path": "/home/dev/project/FILE"})),
        ("opencode", "grep", json!({"pattern": "KEY", "include": "FILE"})),
        ("codex", "Bash", json!({"command": "rg KEY FILE"})),
    ] {
        for (file, expected) in [(".env", true), ("a.rs", false)] {
            let input = serde_json::from_str(&input.to_string().replace("FILE", file)).unwrap();
            assert_eq!(
                refuses("Read(.env)", harness, tool, input, PROJECT),
                expected,
                "{harness} {tool} {file}"
            );
        }
    }
    assert!(!refuses("Read(.env)", "claude", "Grep", json!({"pattern": ".env"}), PROJECT));
    let in_folder = json!({"command": "cat key", "dir_path": "secrets"});
    assert!(refuses("Read(/secrets/**)", "gemini", "run_shell_command", in_folder, PROJECT));
}

#[test]
fn a_search_of_a_folder_is_refused_only_if_it_would_read_a_gated_file() {
    let (_folder, root) = repository(&[("web/.env", "KEY=1"), ("src/a.rs", "")]);
    let grep = |input| refuses("Read(.env)", "claude", "Grep", input, &root);
    assert!(grep(json!({"pattern": "KEY"})) && grep(json!({"pattern": "KEY", "path": "web"})));
    assert!(grep(json!({"pattern": "KEY", "glob": "*.{rs,env}"})));
    for (key, value) in [("path", "src"), ("glob", "*.rs"), ("glob", "!.env"), ("type", "rust")] {
        assert!(!grep(json!({"pattern": "KEY", key: value})), "{key}: {value}");
    }
    let shell = |command| refuses("Read(.env)", "codex", "Bash", json!({"command": command}), &root);
    assert!(shell("cat web/.e*") && !shell("cat web/*"));

    fs::write(format!("{root}/.gitignore"), ".env\n").unwrap();
    assert!(!grep(json!({"pattern": "KEY"})));
    assert!(grep(json!({"pattern": "KEY", "glob": "*"})), "a glob brings ignored files back in");
}

#[test]
fn a_path_is_gated_in_whichever_shape_it_comes() {
    for (gate, harness, tool, input) in [
        ("Read(.env)", "cline", "read_files", json!({"files": [{"path": "a"}, ".env"]})),
        ("Read(.env)", "cline", "read_files", json!({"files": [{"file_path": ".env", "start_line": 1}]})),
        ("Read(.env)", "cline", "read_files", json!({"path": ".env"})),
        ("Read(.env)", "cline", "read_files", json!([".env"])),
        ("Edit(.env)", "cline", "apply_patch", json!("*** Update File: .env\n")),
        ("Read(secrets/**)", "copilot", "grep", json!({"pattern": "KEY", "paths": ["src", "secrets/a"]})),
    ] {
        assert!(refuses(gate, harness, tool, input.clone(), PROJECT), "{input}");
        assert!(!refuses(&gate.replace('(', "(other"), harness, tool, input.clone(), PROJECT), "{input}");
    }
}
