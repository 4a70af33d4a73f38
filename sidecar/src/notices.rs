//! Sending notices to the person: by the multiplexer, the terminal, the desktop, or a command of theirs.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use muxhive_floor::printable;
use muxhive_hooks::os;
use nix::fcntl::OFlag;

use crate::config::{Channel, Notices};
use crate::mux::Mux;
use crate::process;
use crate::sidecar::{Sidecar, blocking};
use crate::store::muxes::Mode;

/// A longer notice is cut, in characters.
const LONGEST: usize = 300;

/// How long a program has to show one.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Announcement {
    pub agent: Option<String>,
    /// A state's word, or `notice`.
    pub event: &'static str,
    pub text: String,
    pub pane: Option<String>,
}

/// One at a time, in order.
pub async fn keep_sending(sidecar: Arc<Sidecar>) {
    loop {
        sidecar.until(|roster, _| (!roster.unsent.is_empty()).then_some(())).await;
        let (unsent, config) =
            sidecar.update(|roster, _| (std::mem::take(&mut roster.unsent), roster.config.clone()));
        unsent.iter().for_each(|announcement| crate::slack::announce(&sidecar, announcement));
        let up = sidecar.muxes.all().into_iter().filter(|it| sidecar.muxes.mode(it.server) == Some(Mode::Up));
        let muxes: Vec<_> =
            up.filter(|watched| !watched.hangs()).map(|watched| watched.mux.clone()).collect();
        let send = move || {
            Ok(unsent.iter().flat_map(|it| send(it, &config.config.notices, &muxes)).collect::<Vec<_>>())
        };
        let faults = blocking(send).await.unwrap_or_else(|panic| vec![panic]);
        faults.iter().for_each(|fault| tracing::warn!("cannot send a notice: {fault:#}"));
        sidecar.update(|roster, _| roster.notice_fault = faults.first().map(|fault| format!("{fault:#}")));
    }
}

/// Returns what went wrong. One channel's fault stops no other.
fn send(announcement: &Announcement, notices: &Notices, muxes: &[Arc<dyn Mux>]) -> Vec<anyhow::Error> {
    let text = printable(&announcement.text.chars().take(LONGEST).collect::<String>());
    let mut results = Vec::new();
    for channel in &notices.via {
        match channel {
            Channel::Multiplexer => results.extend(muxes.iter().map(|mux| mux.say(&text, None))),
            Channel::Terminal => results.extend(
                muxes
                    .iter()
                    .map(|mux| mux.terminals()?.iter().try_for_each(|terminal| ring(terminal, &text))),
            ),
            Channel::Desktop => results.push(run(&mut os::desktop_notice(&text))),
        }
    }
    if let Some(command) = &notices.command {
        let facts = [
            ("MUXHIVE_EVENT", announcement.event),
            ("MUXHIVE_TEXT", &text),
            ("MUXHIVE_AGENT", announcement.agent.as_deref().unwrap_or_default()),
            ("MUXHIVE_PANE", announcement.pane.as_deref().unwrap_or_default()),
        ];
        results
            .push(run(Command::new("/bin/sh").args(["-c", command]).envs(facts)).context("notices.command"));
    }
    results.into_iter().filter_map(Result::err).collect()
}

/// OSC 9 and the bell, which also pass through ssh. Text that began with a number would be read as a command.
fn ring(terminal: &Path, text: &str) -> Result<()> {
    let file =
        File::options().write(true).custom_flags((OFlag::O_NOCTTY | OFlag::O_NONBLOCK).bits()).open(terminal);
    let written =
        file.and_then(|mut file| file.write_all(format!("\x1b]9;muxhive: {text}\x07\x07").as_bytes()));
    written.with_context(|| format!("cannot write to {}", terminal.display()))
}

fn run(command: &mut Command) -> Result<()> {
    let output = process::output(command, None, PATIENCE)?;
    let said = printable(String::from_utf8_lossy(&output.stderr).trim());
    ensure!(output.status.success(), "{}: {} {said:.200}", command.get_program().display(), output.status);
    Ok(())
}
