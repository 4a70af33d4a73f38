//! Tests the marks of a refused command and of a shared file, and allowing that command.

use muxhive_protocol::*;

use crate::fixtures::*;

#[test]
fn a_refused_command_is_shown_and_is_allowed_only_as_it_was_seen() {
    let with_refusal = |id| {
        let mut floor = busy_floor();
        let harm = "destroy uncommitted edits of the agent web (a.rs)".to_owned();
        floor.agents[0].refused =
            Some(RefusedCommand { id, command: "git stash".into(), harm, allowed: false });
        floor.agents[0].shared_files = vec![SharedFile { path: "a.rs".into(), with: "web".into() }];
        floor
    };
    assert_eq!(press(&mut view_of(busy_floor()), "Ay"), None);
    let mut view = view_of(with_refusal(7));
    let shown = screen(&mut view, 240, 30, 0);
    for text in
        ["[refused] [same file]", "the agent web (a.rs) → A allows it once", "also edited: a.rs by web"]
    {
        assert!(shown.contains(text), "{text}\n{shown}");
    }
    press(&mut view, "A");
    view.update(with_refusal(8), 0);
    assert!(screen(&mut view, 120, 30, 0).contains("(a.rs). The command is: git stash"));
    assert_eq!(press(&mut view, "y"), sends(request::Allow { target: "api".into(), id: Some(7) }));
}
