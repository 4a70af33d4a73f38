//! `record`: saves an agent's screen and light, and with `--for` records the light for a while.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use muxhive_core::light::TimedEvent;
use muxhive_core::screen::Capture;
use muxhive_core::secrets::masked;
use muxhive_os::shell::quoted;
use muxhive_protocol::{Recording, request, units};
use serde_json::{Value, json};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::out::{Out, sanitize};
use crate::client::Client;

/// The size limit of a recording, in bytes of JSON. The replay page accepts twice this size.
const MAX_RECORDING: usize = 32 << 20;

#[derive(clap::Args)]
pub struct Args {
    target: String,
    /// The folder to save the two files in
    #[arg(long, value_name = "DIR", default_value = ".")]
    out: PathBuf,
    /// Go on recording all that goes into the agent's light, for this long
    #[arg(long = "for", value_name = "SPAN", value_parser = units::span)]
    span: Option<Duration>,
}

pub fn run(args: Args, out: Out) -> Result<()> {
    let recorded = Recorded::take(&args.target)?;
    let harness = &recorded.0.explanation.agent.harness;
    let stem = format!("{harness}-{}", jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S%.3f"));
    create_folder(&args.out)?;
    let files = recorded.save_screen(&args.out, &stem)?;
    let events = match args.span {
        Some(span) => {
            record_events(&args.target, span).inspect_err(|_| _ = fs::remove_file(&files.screen))?
        }
        None => recorded.0.events,
    };
    files.finish(&events)?;
    eprintln!("muxhive: only secrets of a known shape are masked; read both files before you share them");
    let Files { screen, about, replay, facts } = files;
    out.print(&facts, |_| {
        let (screen, about) = (screen.display(), about.display());
        format!("Saved {screen} and {about}, which replay.html plays. To read the screen again:\n  {replay}")
    })
}

/// An agent's screen and light at one moment. Its secrets are masked only when it is saved.
pub struct Recorded(pub Recording<Capture, TimedEvent>);

impl Recorded {
    /// Has the sidecar read the agent's pane now.
    pub fn take(target: &str) -> Result<Self> {
        Ok(Self(Client::start()?.call_any(request::Record { target: target.to_owned() }.into())?))
    }

    /// Saves the screen as `STEM.ansi`. [`Files::finish`] saves the rest.
    pub fn save_screen(&self, folder: &Path, stem: &str) -> Result<Files> {
        let Recording { capture, explanation, .. } = masked(&self.0)?;
        let agent = &explanation.agent;
        let screen = folder.join(format!("{stem}.ansi"));
        let about = folder.join(format!("{stem}.json"));
        let mut replay = format!(
            "muxhive explain --screen {} --harness {} --cols {} --rows {} --title {}",
            quoted(&screen.to_string_lossy()),
            quoted(&agent.harness),
            capture.cols,
            capture.rows,
            quoted(&capture.title),
        );
        replay.extend(capture.cursor.map(|(x, y)| format!(" --cursor {x},{y}")));
        replay.extend((!capture.cursor_visible).then_some(" --cursor-hidden"));
        let facts = json!({
            "file": screen, "about": about, "harness": agent.harness, "mux": agent.mux,
            "cols": capture.cols, "rows": capture.rows, "title": capture.title,
            "cursor": capture.cursor, "cursor_visible": capture.cursor_visible,
            "state": agent.state, "input": explanation.input, "safe_to_type": explanation.safe_to_type,
            "sources": explanation.sources, "muxhive": env!("CARGO_PKG_VERSION"), "replay": replay,
        });
        save(&screen, &capture.ansi)?;
        Ok(Files { screen, about, replay, facts })
    }
}

/// The two files of a recording.
pub struct Files {
    screen: PathBuf,
    /// The file that has the facts about the screen, and the light's events under the key `tape`.
    about: PathBuf,
    /// The command that reads the saved screen again.
    replay: String,
    facts: Value,
}

impl Files {
    /// Saves the facts about the screen, with these events of the light.
    pub fn finish(&self, events: &[TimedEvent]) -> Result<()> {
        // Each event gets one line: pretty-printed like the rest, the events would be several times as long.
        let line = |event| Ok(serde_json::to_string(&masked(event)?)?);
        let events = events.iter().map(line).collect::<Result<Vec<_>>>()?.join(",\n    ");
        let head = format!("{:#}", self.facts);
        let head = head.trim_end_matches("\n}");
        save(&self.about, &format!("{head},\n  \"tape\": [\n    {events}\n  ]\n}}\n"))
    }
}

/// Makes the folder that `--out` names.
pub fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))
}

/// Writes a new file that only the person can read.
pub fn save(path: &Path, text: &str) -> Result<()> {
    let written = muxhive_os::atomic::create_private(path, text.as_bytes());
    written.with_context(|| format!("cannot write {}; choose another folder with --out", path.display()))
}

/// Records the events of an agent's light for `span`. A recording that is cut short returns the events so far.
fn record_events(target: &str, span: Duration) -> Result<Vec<TimedEvent>> {
    let mut client = Client::start()?;
    let stopped = Arc::new(AtomicBool::new(false));
    let mut events: Vec<TimedEvent> =
        client.call_any(request::RecordEvents { target: target.to_owned() }.into())?;
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, stopped.clone())?;
    }
    eprintln!("muxhive: recording; Ctrl-C ends it early");
    let began = Instant::now();
    let mut size = 0;
    while began.elapsed() < span && !stopped.load(Ordering::Relaxed) {
        let received = client.receive::<Vec<TimedEvent>>().and_then(|batch| {
            size += serde_json::to_vec(&batch)?.len();
            anyhow::ensure!(size <= MAX_RECORDING, "a recording is limited to {} MiB", MAX_RECORDING >> 20);
            events.extend(batch);
            Ok(())
        });
        if let Err(error) = received {
            eprintln!("muxhive: the recording ends early: {}", sanitize(&format!("{error:#}")));
            break;
        }
    }
    Ok(events)
}
