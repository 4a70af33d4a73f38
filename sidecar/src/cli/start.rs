//! `up`, `down` and `ping`: the commands that add muxhive to a multiplexer, remove it, and reach the sidecar.

use std::time::Duration;

use anyhow::Result;
use muxhive_hooks::install::Installer;
use muxhive_os::{self as os, place};
use muxhive_protocol::{Pong, request, require};
use muxhive_store::file as store;

use super::out::Out;
use super::status;
use crate::client::{Client, call_once};

/// The cause in the error of a command that needs a multiplexer and has none.
pub const NO_MUX: &str = "this terminal is not inside tmux or zellij";

pub fn up(out: Out) -> Result<()> {
    let is_inside = !place::from_environment().is_empty();
    require!(is_inside, Unavailable, "{NO_MUX}; start one, and run `muxhive up` there");
    stop_outdated_sidecar()?;
    let mut client = Client::start()?;
    client.set_timeout(Duration::from_secs(60));
    let mut report = client.call(request::Up {})?;
    let lacks_hooks = |id: &&str| {
        let inspection = muxhive_setup::inspect(id);
        let is_running = report.agents.iter().any(|agent| agent.harness == *id && agent.host.is_none());
        !inspection.installed && (inspection.present || is_running)
    };
    let lacking =
        Vec::from_iter(Installer::all().map(|installer| installer.id).filter(lacks_hooks)).join(", ");
    if !lacking.is_empty() {
        let note =
            format!("no hooks for {lacking} yet, so their lights come from the screen: `muxhive setup`");
        report.notes.push(note);
    }
    out.print(&report, |report| {
        let notes: String = report.notes.iter().map(|note| format!("  {note}\n")).collect();
        let if_empty = "No agents yet. Start one in any pane, and it appears by itself.";
        let agents = status::agents_table(&report.agents, if_empty);
        format!("muxhive is up in this {}.\n{notes}\n{agents}", report.mux)
    })
}

/// Stops a sidecar that runs another version or a deleted binary. A sidecar upgrades by itself only if its
/// own file is replaced.
fn stop_outdated_sidecar() -> Result<()> {
    let Ok(mut client) = Client::connect() else { return Ok(()) };
    let Pong { pid, version } = client.call(request::Ping {})?;
    let binary_is_gone = os::executable(pid).is_some_and(|path| !path.exists());
    if binary_is_gone || version != env!("CARGO_PKG_VERSION") {
        // A store from a newer muxhive is refused first, or the stopped sidecar could not be replaced.
        store::check_version(&store::path())?;
        client.stop()?;
    }
    Ok(())
}

pub fn down(out: Out) -> Result<()> {
    require!(!place::from_environment().is_empty(), Unavailable, "{NO_MUX}; run this in one");
    out.print(&call_once(request::Down {})?, |down| {
        let kept = |what, count| if count > 0 { format!(" {what}: {count}.") } else { String::new() };
        let queued = kept("Messages that are still to be typed", down.queued);
        let leashed = kept("Agents still on the leash", down.leashed);
        format!("muxhive's bar and keys are out of this {}.{queued}{leashed}", down.mux)
    })
}

pub fn ping(out: Out) -> Result<()> {
    out.print(&call_once(request::Ping {})?, |pong| format!("sidecar {}, pid {}", pong.version, pong.pid))
}
