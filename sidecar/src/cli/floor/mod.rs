//! `muxhive floor` and `muxhive demo`: the floor in this terminal.

mod editor;
mod host;
mod keys;
mod requests;
mod screen;

use std::io::{self, IsTerminal};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use muxhive_daemon::config;
use muxhive_demo::{BANNER, Simulation};
use muxhive_floor::{View, is_slow, runs_repository_command};
use muxhive_os::{lock, now};
use muxhive_protocol::{Layout, Request, require};

use super::out::Out;
use crate::client::{Client, SLOW_REPLY_TIMEOUT};
use host::{Surface, Update};

const RECONNECT_DELAY: Duration = Duration::from_millis(500);
/// How long a reply may take that waits for a repository's commands, each of which has 30 minutes.
const REPOSITORY_COMMAND_TIMEOUT: Duration = Duration::from_secs(65 * 60);
const DEMO_TICK: Duration = Duration::from_millis(250);

#[derive(clap::Args, Default)]
pub struct ViewArgs {
    /// The view to open on: list or office
    #[arg(long = "view", value_name = "VIEW")]
    layout: Option<Layout>,
    /// Draw with ASCII alone
    #[arg(long)]
    ascii: bool,
}

#[derive(clap::Args, Default)]
pub struct Args {
    #[command(flatten)]
    view: ViewArgs,
    /// Close after a jump
    #[arg(long)]
    popup: bool,
    /// Open on a steer for this agent, and close after it
    #[arg(long, value_name = "TARGET")]
    steer: Option<String>,
    /// Draw the list alone, as the pane that `muxhive sidebar on` opens
    #[arg(long, hide = true, conflicts_with_all = ["popup", "steer"])]
    sidebar: bool,
}

#[derive(clap::Args)]
pub struct DemoArgs {
    #[command(flatten)]
    view: ViewArgs,
    /// How many agents to simulate, up to 200
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u8).range(0..=200))]
    agents: u8,
}

impl ViewArgs {
    fn new_view(&self) -> View {
        let mut view = View::new(now());
        view.layout = self.layout;
        view
    }
}

pub fn run(args: Args) -> Result<()> {
    let is_terminal = io::stdout().is_terminal();
    require!(is_terminal, Refused, "the floor needs a terminal; `muxhive status` prints the same list");
    let client = Client::start()?;
    let mut view = args.view.new_view();
    if args.sidebar {
        view.list_only = true;
        view.layout = Some(Layout::List);
    }
    let surface = match (args.popup, args.sidebar) {
        (true, _) => Surface::Popup,
        (_, true) => Surface::Sidebar,
        _ => Surface::Pane,
    };
    let action = args.steer.map(|target| view.steer(target));
    let answer = |request| {
        let mut client = Client::connect()?;
        if runs_repository_command(&request) {
            client.set_timeout(REPOSITORY_COMMAND_TIMEOUT);
        } else if is_slow(&request) || request.is_far() {
            client.set_timeout(SLOW_REPLY_TIMEOUT);
        }
        client.call_any(request)
    };
    host::run(view, action, surface, args.view.ascii, |updates| watch(client, updates), answer)
}

pub fn demo(DemoArgs { view, agents }: DemoArgs, out: Out) -> Result<()> {
    // `false`: only the sidecar saves a copy of a good config.
    let style = config::load(false).config.floor;
    let simulation = Arc::new(Mutex::new(Simulation::new(agents.into(), style, now())));
    if out.json {
        return out.print_json(&lock(&simulation).floor(now()));
    }
    let is_terminal = io::stdout().is_terminal();
    require!(is_terminal, Refused, "the demo needs a terminal; with --json it prints its floor");
    let ticking = simulation.clone();
    let send_floors = move |updates: &Sender<Update>| {
        while updates.send(Update::Floor(lock(&ticking).floor(now()))).is_ok() {
            thread::sleep(DEMO_TICK);
        }
    };
    let answer = move |request: Request| Ok(lock(&simulation).answer(&request, now())?);
    let mut demo_view = view.new_view();
    demo_view.banner = Some(BANNER);
    host::run(demo_view, None, Surface::Demo, view.ascii, send_floors, answer)
}

/// Forwards each floor from the sidecar. A lost sidecar is waited for, not started: it may have been stopped on purpose.
fn watch(client: Client, updates: &Sender<Update>) {
    let mut connected = Ok(client);
    loop {
        _ = connected.and_then(|client| client.watch(|floor| Ok(updates.send(Update::Floor(floor))?)));
        if updates.send(Update::Disconnected).is_err() {
            return;
        }
        thread::sleep(RECONNECT_DELAY);
        connected = Client::connect();
    }
}
