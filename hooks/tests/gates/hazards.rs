//! Which commands could harm another agent. The commands are model-written and model-labelled, and none is run.

use std::path::Path;

use muxhive_hooks::gate::hazard::{self, Hazard, Untracked, Victims};
use muxhive_protocol::Call;

const CWD: &str = "/work/shop";

fn call(tool: &str, summary: &str) -> Call {
    Call { tool: tool.into(), summary: summary.into(), ..Call::default() }
}

/// Describes a call's hazards: what is discarded, in which paths and where; or who is signalled.
fn describe(call: &Call) -> String {
    let describe = |hazard: Hazard| match hazard {
        Hazard::Discard(discard) => {
            let words = [
                discard.tracked.then_some("tracked"),
                discard.is_staged_only.then_some("staged"),
                (discard.untracked == Untracked::Loose).then_some("loose"),
                (discard.untracked == Untracked::All).then_some("untracked"),
                discard.may_be_branch.then_some("unless-branch"),
            ];
            let words = words.into_iter().flatten().map(str::to_owned).chain(discard.paths);
            let place =
                (discard.folder != Path::new(CWD)).then(|| format!("in {}", discard.folder.display()));
            Vec::from_iter(words.chain(place)).join(" ")
        }
        Hazard::Signal(Victims::Matching(searches)) => {
            Vec::from_iter(searches.iter().map(|search| search.join(" "))).join(" & ")
        }
        Hazard::Signal(victims) => format!("{victims:?}"),
    };
    let found = hazard::hazards(call, Path::new(CWD));
    assert!(found.is_empty() || hazard::may_have_hazards(call), "{}", call.summary);
    Vec::from_iter(found.into_iter().map(describe)).join("; ")
}

#[track_caller]
fn assert_hazards(table: &[(&str, &str)]) {
    let found = table.iter().map(|(command, expected)| (command, expected, describe(&call("Bash", command))));
    let wrong = Vec::from_iter(found.filter(|(_, expected, found)| found != **expected));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn git_commands_discard_what_their_arguments_say() {
    assert_hazards(&[
        ("git reset --hard", "tracked"),
        ("git fetch && git reset -q --hard origin/main", "tracked"),
        ("bash -lc 'timeout 9 /usr/bin/git -c a.b=c --no-pager reset --hard'", "tracked"),
        ("cd web && git -C src reset --hard", "tracked in /work/shop/web/src"),
        ("R=/srv/app; cd \"$R\"; git reset --hard", "tracked in /srv/app"),
        ("git checkout .", "tracked unless-branch ."),
        ("git checkout main", "tracked unless-branch main"),
        ("git checkout HEAD~1 -- a.rs 'b c.rs'", "tracked a.rs b c.rs"),
        ("git checkout -f main", "tracked"),
        ("git switch --discard-changes main", "tracked"),
        ("git restore -s HEAD -SW src/{a,b}.rs", "tracked src/a.rs src/b.rs"),
        ("for f in a b; do git restore \"$f\"; done", "tracked b a"),
        ("git checkout -- $(git diff --name-only)", "tracked :/"),
        ("git diff --name-only | xargs git checkout --", "tracked"),
        ("git clean -f", "loose ."),
        ("git clean -fdx", "untracked ."),
        ("git clean -fd -e keep", "untracked . :(exclude,glob)**/keep :(exclude,glob)**/keep/**"),
        ("git stash && npm test; git stash pop", "tracked"),
        ("git stash push -m 'try it' -- a.rs", "tracked a.rs"),
        ("git stash --staged; git reset --merge", "tracked staged"),
        ("git rm -rf src", "tracked src"),
        ("cd /usr; cd no-such-folder\ngit stash", "tracked in /usr"),
        ("cd /usr && cd no-such-folder && git stash", "tracked in /usr/no-such-folder"),
        ("git stash -u", "tracked untracked"),
        ("git add -A && git stash", "tracked untracked"),
        ("echo 'never closed\ngit reset --hard", "tracked"),
    ]);
    let elsewhere = Call { detail: Some("workdir: /srv/app".into()), ..call("Bash", "git stash") };
    assert_eq!(describe(&elsewhere).trim_end_matches('/'), "tracked in /srv/app");
}

#[test]
fn kills_name_their_victims() {
    assert_hazards(&[
        ("kill 12 34", "Process(12); Process(34)"),
        ("sudo kill -s KILL -- -12", "Group(12)"),
        ("kill -9 -1", "All"),
        ("pkill -9 -ef 'node .*cli'", "-f -- node .*cli"),
        ("pkill --signal TERM -P 7 -x node", "-P 7 -x -- node"),
        ("killall -KILL node a.out", r"-- ^node$; -- ^a\.out$"),
        ("kill $(pgrep -fl claude)", "-f -- claude"),
        ("pids=`pidof tmux`; for p in $pids; do kill $p; done", "-f ^([^ ]*/)?(tmux)( |$)"),
        ("pgrep codex | while read -r p; do kill \"$p\"; done", "-- codex"),
        ("ps ax | awk '/claude/ {print $1}' | xargs kill", "-f -- claude"),
        ("pgrep codex | xargs -r kill -9", "-- codex"),
        (
            "ps aux | grep -i node | grep -v grep | awk '{print $2}' | xargs kill",
            "-v -f -- grep & -i -f -- node",
        ),
    ]);
}

#[test]
fn what_only_looks_like_a_hazard_is_none() {
    let commands = [
        "git reset",
        "git reset --soft HEAD~1",
        "git reset --keep main",
        "git reset --hard --help",
        "git restore --staged .",
        "git checkout -b fix origin/main",
        "git checkout \"$BRANCH\"",
        "git switch -c fix",
        "git clean -ndx",
        "git clean -fX",
        "git stash list",
        "git stash pop",
        "git commit -m 'undo the git reset --hard'",
        "echo git stash # kill 1",
        "cat >notes <<'EOF'\ngit reset --hard\npkill node\nEOF",
        "ssh host 'cd app && git reset --hard && pkill node'",
        "docker exec box pkill node",
        "docker kill box",
        "kill -0 12",
        "kill -l 9",
        "pkill -CONT node",
        "sleep 9 & kill $! %1",
        "lsof -ti:3000 | xargs kill",
    ];
    assert_hazards(&commands.map(|command| (command, "")));
}

#[test]
fn a_call_shows_which_file_it_writes() {
    let writes = |tool, summary| {
        hazard::writes(&call(tool, summary), Path::new(CWD), Path::new("/work/shop/src/a.rs"))
    };
    assert!(writes("Edit", "src/a.rs") && writes("Bash", "cd src && sed -i s/x/y/ a.rs"));
    assert!(!writes("Edit", "lib/a.rs") && !writes("Bash", "rustc src/a.rs"));
}
