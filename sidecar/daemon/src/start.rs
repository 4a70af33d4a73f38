//! `muxhive sidecar`: starting up, running until there is a reason to stop, and stopping.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use muxhive_engine::{Caller, Engine, System, leash_file};
use muxhive_hooks::profiles::Profiles;
use muxhive_mux::Mux;
use muxhive_os::{self as os, folder, paths};
use muxhive_protocol::{Millis, MuxKind, Place, Response, error};
use muxhive_state::FloorState;
use muxhive_store as store;
use tokio::runtime::{self, Handle};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;

use crate::features::{Features, SECRET_VARIABLES};
use crate::fingerprint::Fingerprint;
use crate::server::Listener;
use crate::{allocator, log, pace, router, state_folder, upgrade};

/// The seconds between two checks of the config file, the socket, the state folder and the store.
const CHECK_SECONDS: u64 = 1;

/// After this many checks the config is read although its file looks the same, so that a smaller bound comes due.
const CHECKS_PER_RELOAD: u32 = 30;

/// How long a message that is between its paste and its Enter gets to finish as the sidecar stops.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

/// The engine's access to the real clock and the real multiplexers.
struct RealSystem {
    zellij_plugin: &'static [u8],
    /// The features that answer a multiplexer's requests. They are set once they have been loaded.
    features: OnceLock<Weak<Features>>,
}

impl System for RealSystem {
    fn now(&self) -> Millis {
        os::now()
    }

    fn connect(&self, kind: MuxKind, socket: &Path) -> Result<Arc<dyn Mux>> {
        let features = self.features.get().cloned().unwrap_or_default();
        let place = Place { mux: kind, socket: socket.to_string_lossy().into_owned(), pane: None };
        let runtime = Handle::current();
        // A view inside the multiplexer (the zellij plugin) acts for the person. The adapter calls this handler on its own thread.
        let handler = move |request| {
            let stopping = Response::Error(error!(Unavailable, "the sidecar is stopping"));
            let Some(features) = features.upgrade() else { return stopping };
            let caller = Caller::operator(features.engine.clone(), place.clone());
            let task = runtime.spawn(async move { router::answer(&features, &caller, request).await });
            runtime.block_on(task).unwrap_or(stopping)
        };
        Ok(muxhive_mux::connect(kind, socket, Arc::new(handler), self.zellij_plugin)?)
    }

    fn secret_variables(&self) -> &[&str] {
        SECRET_VARIABLES
    }
}

/// Runs the sidecar until it is stopped, or a new binary takes over. `zellij_plugin` is the Zellij plugin's WebAssembly.
pub fn run(zellij_plugin: &'static [u8]) -> Result<()> {
    allocator::share_one_heap();
    let folder_lock = Listener::lock_folder()?;
    let (_state_lock, home_notice) = state_folder::lock()?;
    log::start();
    let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
    let system = RealSystem { zellij_plugin, features: OnceLock::new() };
    let served = runtime.block_on(serve(system, folder_lock, home_notice));
    // A call to a multiplexer that hangs must not keep the sidecar, and so its locks, alive.
    runtime.shutdown_background();
    let served = served.and_then(|new_binary| new_binary.map_or(Ok(()), |path| Err(upgrade::exec(&path))));
    served.inspect_err(|error| tracing::error!("stopped: {error:#}"))
}

/// Opens the store, rebuilds the floor and the features from it, and starts their tasks.
/// `home_notice` is the notice, if any, that another machine shares this HOME.
async fn start(system: Arc<RealSystem>, home_notice: Option<String>) -> Result<Arc<Features>> {
    let path = store::file::path();
    let restrained = leash_file::read_restrained_agents();
    let damage = store::file::salvage_if_damaged(&path, &restrained)?;
    let db = store::open(&path)?;
    folder::close_to_others(&paths::state_dir());
    let unreadable =
        || format!("cannot read {}; upgrade muxhive, or move it away to start empty", path.display());
    let engine = Engine::restore(db, Profiles::load(None), system.clone()).with_context(unreadable)?;
    let features = Arc::new(Features::load(engine.clone()).await.with_context(unreadable)?);
    system.features.get_or_init(|| Arc::downgrade(&features));
    features.reload_config().await?;
    // This updates the hooks that another version of muxhive installed.
    muxhive_setup::refresh();
    muxhive_engine::start(&engine, restrained).await?;
    features.start();
    engine.command(|change| damage.into_iter().chain(home_notice).for_each(|text| change.notify(None, text)));
    engine.supervise("the reading of the config", features.clone(), keep_reloading);
    engine.supervise("the sweeping of the store", engine.store().clone(), store::erase::keep_sweeping);
    Ok(features)
}

/// Reloads the config when its file has changed. A file's times are coarse, so it is read at the next check too.
async fn keep_reloading(features: Arc<Features>) {
    let path = paths::config_file();
    let mut checks = pace::every(CHECK_SECONDS);
    let mut last = Fingerprint::of(&path);
    let mut checks_left = 1;
    loop {
        checks.tick().await;
        checks_left -= 1;
        let current = Fingerprint::of(&path);
        if current == last && checks_left > 0 {
            continue;
        }
        checks_left = if current == last { CHECKS_PER_RELOAD } else { 1 };
        last = current;
        features.reload_config().await.unwrap_or_else(|error| tracing::error!("cannot reload: {error:#}"));
    }
}

/// Starts up, shows `notice` if there is one, and serves the socket until there is a reason to stop.
/// Returns the binary that is to take over, if there is one.
async fn serve(system: RealSystem, folder_lock: File, notice: Option<String>) -> Result<Option<PathBuf>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), pid = std::process::id(), "started");
    let features = start(Arc::new(system), notice).await?;
    let engine = &features.engine;
    let mut listener = Listener::bind(folder_lock)?;
    let mut checks = pace::every(CHECK_SECONDS);
    let state_dir = paths::state_dir();
    let mut upgraded = std::pin::pin!(upgrade::wait_for_new_binary(engine));
    let new_binary = loop {
        tokio::select! {
            () = listener.accept(&features) => {}
            _ = checks.tick() => {
                ensure!(state_dir.exists(), "its state folder was removed");
                ensure!(!engine.store().has_stopped(), "a bug stopped the store's thread");
                // A damaged store is salvaged at start-up, so the sidecar restarts itself.
                if engine.store().take_damage_flag() && store::file::damage(&store::file::path()).is_some() {
                    break Some(os::binary()?);
                }
                listener.rebind_if_removed()?;
            }
            why = engine.wait_for_failure() => bail!("{why}; the next command starts the sidecar again"),
            new_binary = &mut upgraded => break Some(new_binary),
            _ = terminate.recv() => break None,
            _ = interrupt.recv() => break None,
        }
    };
    let is_idle = |state: &FloorState| state.on_floor().all(|entry| entry.agent.queue.sending().is_none());
    _ = timeout(STOP_TIMEOUT, engine.until(|state, _| is_idle(state).then_some(()))).await;
    tracing::info!("stopping");
    // If the store cannot be folded into one file, its write-ahead log serves as well.
    engine.store().checkpoint().await.unwrap_or_else(|error| tracing::warn!("{error:#}"));
    fs::remove_file(paths::socket())?;
    Ok(new_binary)
}
