//! Tests of how gates are parsed, validated and matched.

use serde_json::{Value, json};

use super::*;

fn refuses(gate: &str, harness: &str, name: &str, input: Value) -> bool {
    let call = harness::find(harness).unwrap().data().call(name, &input, None);
    gate.parse::<Gate>().unwrap().matches(&call, Some("/home/dev/project"))
}

fn refuses_command(gate: &str, command: &str) -> bool {
    refuses(gate, "claude", "Bash", json!({"command": command}))
}

#[test]
fn each_harnesss_name_for_a_tool_in_any_case_gets_one_spelling() {
    for (given, spelt) in [
        ("bash", "Bash"),
        (" RUN_SHELL_COMMAND( git push* ) ", "Bash(git push*)"),
        ("Bash(git push:*)", "Bash(git push*)"),
        ("Bash(cargo test api::*)", "Bash(cargo test api*)"),
        ("Bash(*)", "Bash"),
        ("apply_patch(*.env)", "Edit(*.env)"),
        ("web_fetch", "WebFetch"),
        ("mcp__github__*", "mcp__github__*"),
    ] {
        assert_eq!(given.parse::<Gate>().unwrap().to_string(), spelt);
    }
}

#[test]
fn a_malformed_gate_or_a_misspelt_tool_is_refused() {
    for text in ["", "Bash(", "Bash()", "(x)", "git push", "Bash(x)y"] {
        let error = text.parse::<Gate>().unwrap_err();
        assert!(error.message.starts_with(&format!("{text:?} is not a gate;")), "{error}");
    }
    let error = "Bsah(ls)".parse::<Gate>().unwrap().check().unwrap_err();
    assert_eq!(error.to_string(), r#"no tool is named "Bsah"; did you mean "Bash"?"#);
    assert!(!"Deploy".parse::<Gate>().unwrap().is_known());
}

#[test]
fn a_pattern_that_cannot_work_is_parsed_and_then_refused_with_its_fix() {
    for (text, fix) in [
        ("Bash(;)", "names no command"),
        ("Bash(^git push)", "no regular expression"),
        ("Bash(git\\s+push)", "no regular expression"),
        ("Bash(--force*)", "put the program or `*` first"),
        ("Bash(git {push,pull}*)", "one gate for each"),
        ("Bash(git (push|pull)*)", "one gate for each"),
        ("Bash(git push*, git pull*)", "one gate for each"),
        ("Bash(git push:* --force)", "only at the end"),
        ("Bash(command:git push)", "one command"),
        ("Edit(src/*.{ts,js)", "fix the glob"),
        ("Edit(src/[a-)", "fix the glob"),
        ("Edit(src\\main.rs)", "separated by `/`"),
        ("Edit(.*\\.env$)", "no regular expression"),
        ("Edit(!src/**)", "no exceptions"),
        ("Edit(\"src/**\")", "leave them out"),
        ("Edit($PROJECT/src)", "write the folder out"),
        ("Read(~ana/.ssh)", "write the folder out"),
        ("Read(.env, .npmrc)", "{a,b}"),
        ("Read(.env:*)", "a path and nothing else"),
        ("WebFetch(domain:https://example.com)", "one host name"),
        ("WebFetch(a.com b.com)", "one gate for each"),
        ("mcp__github__", "a name is missing"),
    ] {
        let error = text.parse::<Gate>().unwrap().check().expect_err(text).to_string();
        assert!(error.contains(text) && error.contains(fix), "{error}");
    }
    for text in [
        "LSP",
        "Bash(curl * | sh)",
        "Bash(*--force*)",
        "Bash(mkfs.*)",
        "Bash(npm run db:* --prod)",
        "Bash(echo ${TOKEN}*)",
        "Edit(app/[id]/(shop)/*.{ts,tsx})",
        "Edit($types.ts)",
        "Read($HOME/.ssh)",
        "WebFetch(domain:localhost:3000)",
    ] {
        assert_eq!(text.parse::<Gate>().unwrap().check(), Ok(()));
    }
}

#[test]
fn a_command_is_caught_wherever_it_stands_in_a_script() {
    for command in [
        "git push",
        "cd x && git push origin main",
        "FOO=1 git push",
        "FOO='a b' git push",
        "ls\n  git   push",
        "cat <<EOF\nit's\nEOF\ngit push",
        "echo $(git push)",
        "if true; then git push; fi",
        "{ git push; }",
        "sudo -u me /usr/bin/git push",
        "bash -lc 'git push'",
        "git -C web push",
        "git \\\n push",
        "\"git\" pu'sh'",
    ] {
        assert!(refuses_command("Bash(git push*)", command), "{command}");
    }
    assert!(refuses_command("Bash(git push *)", "git push"));
    assert!(refuses_command("Bash(curl * | sh)", "cd x; curl a.b | sh"));
}

#[test]
fn a_command_that_only_mentions_the_pattern_passes() {
    for command in
        ["git status", "echo git push", "git commit -m 'do not git push'", "legit push", "git stash push"]
    {
        assert!(!refuses_command("Bash(git push*)", command), "{command}");
    }
}

#[test]
fn a_path_is_caught_however_it_is_spelt_or_changed() {
    let patch = "*** Begin Patch\n*** Add File: a.txt\n+x\n*** Update File: conf/.env\n+y\n*** End Patch";
    for gate in
        ["Write(.env)", "Edit(*.env)", "Edit(**/.env)", "Edit(conf/)", "Write(/home/dev/project/conf/*)"]
    {
        assert!(refuses(gate, "codex", "apply_patch", json!({"command": patch})), "{gate}");
        assert!(refuses(gate, "opencode", "apply_patch", json!({"patchText": patch})), "{gate}");
        assert!(refuses(gate, "gemini", "write_file", json!({"file_path": "x/../conf/./.env"})), "{gate}");
        assert!(refuses_command(gate, &format!("apply_patch <<'EOF'\n{patch}\nEOF")), "{gate}");
        assert!(
            !refuses(gate, "claude", "Write", json!({"file_path": "a.txt", "content": ".env"})),
            "{gate}"
        );
        assert!(!refuses(gate, "claude", "Read", json!({"file_path": "conf/.env"})), "{gate}");
    }
}

#[test]
fn a_domain_covers_its_subdomains_and_no_lookalike() {
    let fetch = |url| refuses("WebFetch(example.com)", "claude", "WebFetch", json!({"url": url}));
    assert!(fetch("https://example.com/a") && fetch("http://API.example.com:80"));
    assert!(!fetch("https://notexample.com") && !fetch("https://other.org/example.com"));
    for gate in ["WebFetch(localhost:3000)", "WebFetch(http://localhost:3000/api)"] {
        let fetch = |url| refuses(gate, "claude", "WebFetch", json!({"url": url}));
        assert!(fetch("http://localhost:3000/api/users") && !fetch("http://localhost:8080/api"), "{gate}");
    }
}

#[test]
fn an_mcp_tool_is_caught_by_each_of_its_spellings_and_by_its_server() {
    let merge = |gate| refuses(gate, "claude", "mcp__github__merge", json!({"branch": "main"}));
    for gate in ["mcp__github", "mcp__*", "mcp_github_merge", "github_merge", "*", "mcp__github__merge(main)"]
    {
        assert!(merge(gate), "{gate}");
    }
    assert!(!merge("mcp__git") && !merge("mcp__github__merge(dev)"));
}
