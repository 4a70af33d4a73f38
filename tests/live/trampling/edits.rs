//! One agent's git commands, and another's edits.

use std::path::Path;

use muxhive_protocol::SharedFile;

use super::{assert_names, calls, rig_in_a_repository, runs, text_of};
use crate::rig::{CLAUDE, CODEX, GEMINI, OPENCODE, PROJECT, git, step, write_file};

const RESET: &str = "git reset --hard";

pub fn reset_is_refused_until_allowed() {
    let rig = rig_in_a_repository(&["claude", "codex"]);
    let api = rig.start(&CLAUDE, "api");
    step("an agent that is alone resets as it likes, and then edits through its shell and through a tool");
    let steps = [
        "DO[run echo lost >b.txt]".to_owned(),
        format!("DO[run {RESET}]"),
        "DO[run echo api >a.txt]".to_owned(),
        format!("DO[write {PROJECT}/api/new.txt]"),
    ];
    assert_eq!(calls(&api, &steps), [None, None, None, None]);
    api.settles();
    assert_eq!([text_of("api/a.txt"), text_of("api/b.txt")], ["api\n", "old\n"]);
    let written = text_of("api/new.txt");

    step("a second agent may discard its own edits and the person's, and not the first's");
    let web = rig.start(&CODEX, "web");
    write_file("project/notes.txt", "the person's\n");
    let commands =
        ["sed -i s/old/web/ w.txt", RESET, "git clean -fd ..", "git checkout .", "git restore ../notes.txt"];
    let [_, reset, clean, own, persons] = runs(&web, commands);
    assert_names(&reset, &["the agent api (api/a.txt)"]);
    assert_names(&clean, &["the agent api (api/new.txt)"]);
    assert_eq!([own, persons], [None, None]);
    assert_eq!(["api/a.txt", "web/w.txt", "notes.txt"].map(text_of), ["api\n", "old\n", "old\n"]);
    assert_eq!(text_of("api/new.txt"), written);

    step("both edit one file, and are marked, also by a new sidecar");
    runs(&web, ["sed -i 1iweb ../api/new.txt"]);
    let shared = |with: &str| vec![SharedFile { path: "api/new.txt".into(), with: with.into() }];
    api.status_when("the mark", |status| status.shared_files == shared("web"));
    rig.kill_sidecar();
    web.status_when("the mark", |status| status.shared_files == shared("api"));
    assert_names(&runs(&web, [RESET])[0], &["the agent api (api/a.txt)"]);
    assert_eq!(text_of("api/a.txt"), "api\n");

    step("the person allows it from the floor, and the agent is told");
    rig.shell().visit();
    rig.shortcut(&rig.person, "F");
    rig.person.sees("[refused]");
    rig.person.press(&["/", "w", "e", "b", "Enter"]);
    rig.person.sees("A allow once");
    rig.person.press(&["A"]);
    rig.person.sees("Allow web's command once?");
    eprintln!("{}", rig.person.screen());
    rig.person.press(&["y"]);
    rig.person.sees("web may run it once");
    rig.person.press(&["q"]);
    rig.person.no_longer_sees("[same file]");
    rig.model.receives("is now allowed, once", 0);
    web.settles();
    assert_eq!(runs(&web, [RESET]), [None]);
    assert_eq!(text_of("api/a.txt"), "old\n");

    step(
        "it was allowed only once; a stashed edit stays its agent's; and a commit ends the refusals and the marks",
    );
    runs(&api, ["echo again >a.txt"]);
    assert_names(&runs(&web, [RESET])[0], &["the agent api (api/a.txt)"]);
    assert!(runs(&web, ["git stash"])[0].is_some());
    rig.muxhive.ok(&["allow", "web"]);
    crate::rig::until("web to be told again", || rig.model.prompts_with("is now allowed, once").len() == 2);
    web.settles();
    assert_eq!(runs(&web, ["git stash"]), [None]);
    assert_eq!(web.status().unwrap().refused, None);
    assert_eq!(text_of("api/a.txt"), "old\n");
    let [_, checkout] = runs(&web, ["git stash pop", "git checkout .."]);
    assert_names(&checkout, &["the agent api (api/a.txt)"]);
    for line in ["add .", "commit -q -m second"] {
        git(Path::new(PROJECT), line);
    }
    assert_eq!(runs(&web, [RESET]), [None]);
    api.status_when("no mark", |status| status.shared_files.is_empty());
    web.status_when("no mark", |status| status.shared_files.is_empty());
}

pub fn edits_outlive_the_sidecar() {
    let rig = rig_in_a_repository(&["gemini", "opencode"]);
    let api = rig.start(&GEMINI, "api");
    step("an agent edits through its shell while it is alone, and the sidecar is killed");
    runs(&api, ["sed -i s/old/api/ a.txt"]);
    rig.kill_sidecar();
    rig.up();
    let web = rig.start(&OPENCODE, "web");
    assert_names(&runs(&web, ["git stash"])[0], &["the agent api", "api/a.txt"]);

    step("with no sidecar nobody is hindered, and the next one protects what was edited meanwhile");
    rig.kill_sidecar();
    let steps = ["DO[run git restore ../api/a.txt]", "DO[run sed -i s/old/web/ w.txt]"].map(str::to_owned);
    assert_eq!(calls(&web, &steps), [None, None]);
    web.settles();
    assert_names(&runs(&api, [RESET])[0], &["the agent web", "web/w.txt"]);
    assert_eq!(["api/a.txt", "web/w.txt"].map(text_of), ["old\n", "web\n"]);

    step("the edits of an agent that has ended are nobody's");
    rig.muxhive.ok(&["pane", "close", "web", "--force"]);
    crate::rig::until("web to end", || {
        web.status().is_none_or(|it| it.state == muxhive_protocol::State::Gone)
    });
    assert_eq!(runs(&api, [RESET]), [None]);
    assert_eq!(text_of("web/w.txt"), "old\n");
}
