//! Messages and interrupts reach a CLI whose keys the person has rebound.

use std::fs;
use std::path::Path;

use muxhive_protocol::{Hold, MessageState, State};

use crate::rig::{
    CLAUDE, CODEX, HOME, Harness, Journey, Latch, MuxKind, OPENCODE, PI, REST, Rig, Tier, each_harness,
    each_mux, stays, step, until, write_file,
};

pub fn journeys() -> Vec<Journey> {
    let mut journeys = each_harness("rebound_submit_key_is_pressed", &[], presses_the_rebound_submit_key);
    journeys.push(Journey::new(
        "pi::tmux::rebound_submit_key_is_pressed",
        Tier::Full,
        presses_the_rebound_submit_key_in_pi,
    ));
    journeys.extend(each_mux(
        "claude::MUX::rebound_keys_that_cannot_be_sent_hold_the_queue",
        &[],
        unsendable_keys_hold_the_queue,
    ));
    journeys.push(Journey::new(
        "codex::tmux::rebound_interrupt_key_is_pressed",
        Tier::Full,
        presses_the_rebound_interrupt_key,
    ));
    journeys.push(Journey::new(
        "codex::tmux::swallowed_enter_is_no_delivery",
        Tier::Full,
        swallowed_enter_is_no_delivery,
    ));
    journeys.push(Journey::new(
        "opencode::tmux::interrupt_keys_work_when_read_together",
        Tier::Full,
        interrupt_keys_work_when_read_together,
    ));
    journeys
}

fn interrupt_keys_work_when_read_together() {
    let rig = Rig::with_hooks(&OPENCODE, MuxKind::Tmux);
    let agent = rig.start(&OPENCODE, "api");
    agent.prompt(&Latch::new().thinking());
    agent.shows("esc interrupt");
    let keys = muxhive_hooks::profiles::load("opencode").unwrap().typing.interrupt.concat();
    rig.mux.command(&["send-keys", "-t", &agent.id, "-l", &keys]);
    agent.await_state(REST);
}

fn bind_in_claude(bindings: &str) {
    let settings = format!(r#"{{"bindings": [{{"context": "Chat", "bindings": {{{bindings}}}}}]}}"#);
    write_file(".claude/keybindings.json", &settings);
}

fn bind_in_codex(keymap: &str) {
    let config = fs::read_to_string(Path::new(HOME).join(".codex/config.toml")).unwrap();
    write_file(".codex/config.toml", &format!("{config}\n[tui.keymap]\n{keymap}\n"));
}

fn presses_the_rebound_submit_key(harness: &'static Harness) {
    let rig = Rig::with_hooks(harness, MuxKind::Tmux);
    match harness.id {
        "claude" => bind_in_claude(r#""enter": "chat:newline", "alt+enter": "chat:submit""#),
        "codex" => bind_in_codex("composer.submit = 'ctrl-enter'\neditor.insert_newline = 'enter'"),
        "gemini" => drop(write_file(
            ".gemini/keybindings.json",
            r#"[{"command": "-input.submit", "key": "enter"}, {"command": "input.newline", "key": "enter"},
                {"command": "input.submit", "keys": ["alt+enter", "ctrl+q"]}]"#,
        )),
        _ => drop(write_file(
            ".config/opencode/tui.json",
            r#"{"keybinds": {"input_submit": "ctrl+return", "input_newline": "return"}}"#,
        )),
    }
    let agent = rig.start(harness, "api");
    agent.deliver("with a reboundkey");
    agent.deliver("severallines one\ntwo\nthree\nfour");
}

fn presses_the_rebound_submit_key_in_pi() {
    let rig = Rig::new(MuxKind::Tmux);
    rig.up();
    write_file(
        ".pi/agent/keybindings.json",
        r#"{"tui.input.submit": "ctrl+enter", "tui.input.newLine": "enter"}"#,
    );
    let agent = rig.start(&PI, "api");
    agent.arrives_without_receipt(&agent.send("with a reboundkey"));
}

/// Codex keeps the keys that it started with. Once its settings are edited, muxhive presses Enter to submit,
/// which for the running Codex still starts a new line.
fn swallowed_enter_is_no_delivery() {
    let rig = Rig::with_hooks(&CODEX, MuxKind::Tmux);
    bind_in_codex("composer.submit = 'ctrl-enter'\neditor.insert_newline = 'enter'");
    let agent = rig.start(&CODEX, "api");
    let config = fs::read_to_string(Path::new(HOME).join(".codex/config.toml")).unwrap();
    write_file(".codex/config.toml", &config.replace("composer.submit = 'ctrl-enter'", ""));
    let message = agent.send("swallowedenter");
    let is_unconfirmed = || rig.muxhive.message(message.id).state == MessageState::Unconfirmed;
    until("muxhive to stop waiting", is_unconfirmed);
    stays("it is in the box once", || agent.screen().matches(&message.text).count() == 1);
    assert!(is_unconfirmed() && !rig.model.has_seen(&message.text));
}

fn unsendable_keys_hold_the_queue(mux: MuxKind) {
    let rig = Rig::with_hooks(&CLAUDE, mux);
    bind_in_claude(r#""enter": "chat:newline", "ctrl+x enter": null, "cmd+enter": "chat:submit""#);
    let agent = rig.start(&CLAUDE, "api");

    step("no key that muxhive can press submits");
    let message = agent.send("afterrebinding");
    agent.assert_stays_held(&message, Hold::Keys);

    step("the person gives Claude Code's own chord back, while it runs");
    // Ctrl-X Enter, which is no longer unbound, submits by default.
    bind_in_claude(r#""enter": "chat:newline""#);
    agent.receives(&message);
}

fn presses_the_rebound_interrupt_key() {
    let rig = Rig::with_hooks(&CODEX, MuxKind::Tmux);
    bind_in_codex("chat.interrupt_turn = 'ctrl-q'");
    // Without its daemon, Codex can be interrupted only by a key.
    let agent = rig.launch_by("codex --no-daemon", &CODEX, "api");
    agent.ready();
    let thought = Latch::new();
    agent.deliver(&format!("{} DO[run mark ran] interruptedturn", thought.thinking()));
    agent.await_state(&[State::Working]);
    rig.muxhive.ok(&["halt", "api"]);
    thought.open();
    agent.shows("Conversation interrupted");
    agent.await_state(REST);
}
