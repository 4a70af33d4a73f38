//! A far agent's question to the person, who answers it on the near floor.

use muxhive_protocol::{OPERATOR, State};

use super::{await_mail, await_state, near_rig};
use crate::rig::{CLAUDE, Host, MuxKind, REST, step, until};

const FAR: &str = "api@gpu";

pub fn is_answered_here() {
    let rig = near_rig(MuxKind::Tmux);
    let gpu = Host::start("gpu").with_tmux();
    gpu.launch("api", CLAUDE.command);
    rig.muxhive.ok(&["host", "add", "gpu"]);
    await_state(&rig, FAR, REST);

    step("the question lights the floor, and `a` answers it as the operator");
    rig.muxhive.send(FAR, "DO[run muxhive ask 'Postgres or SQLite?']");
    await_state(&rig, FAR, &[State::NeedsYou]);
    assert_eq!(await_mail(&rig.muxhive, OPERATOR, "Postgres or SQLite?").from, FAR);
    let person = &rig.person;
    rig.shortcut(person, "F");
    person.sees("asks: Postgres or SQLite?");
    person.press(&["a"]);
    person.sees("api@gpu → operator");
    person.types("Postgres");
    person.press(&["Enter"]);
    until("the model to get the answer", || rig.model.has_seen("> Postgres"));
    assert!(rig.model.has_seen("from the operator to api"));
    await_state(&rig, FAR, REST);
    assert!(rig.muxhive.ok(&["roster"]).contains(FAR));

    step("a far agent can wait for its answer");
    rig.muxhive.send(FAR, "DO[run muxhive ask waited --wait 50]");
    let question = await_mail(&rig.muxhive, OPERATOR, "waited");
    rig.muxhive.ok(&["mail", "reply", &question.id.to_string(), "at-once"]);
    until("the command to print the answer", || rig.model.has_seen("at-once"));
    assert!(!rig.model.has_seen("> at-once"), "the answer came by a nudge");
}
