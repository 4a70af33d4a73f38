//! Starting the engine, and its periodic work.

use std::collections::BTreeSet;
use std::iter::repeat;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use muxhive_core::stored::{AgentRow, Identity};
use muxhive_hooks::harness;
use muxhive_hooks::profiles::Profiles;

use muxhive_setup::Inspection;
use muxhive_state::{AgentEntry, Cause, FloorState};
use muxhive_store::muxes::{Mode, MuxRow};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::agent_files::{read_key_settings, read_surroundings};
use crate::blocking::blocking;
use crate::engine::Engine;
use crate::poll::pace;
use crate::{processes, watch, writer};

/// The longest time between two rounds of chores, unless every multiplexer rests.
const INTERVAL: Duration = Duration::from_secs(1);

/// The time between two readings of settings files, branches and ports.
const READ_INTERVAL: Duration = Duration::from_secs(5);

/// The time between two such readings while every multiplexer is idle.
const IDLE_READ_INTERVAL: Duration = Duration::from_secs(30);

/// The time between two such readings while every multiplexer rests.
const RESTING_READ_INTERVAL: Duration = Duration::from_secs(120);

/// Adds `restrained`, the leash file's rows, to the floor, connects to the stored multiplexers, and starts the tasks.
///
/// It waits briefly for the first polls, so that the sidecar's first answer is about the live panes.
pub async fn start(engine: &Arc<Engine>, restrained: Vec<AgentRow>) -> Result<()> {
    engine.set_profiles(engine.profiles());
    engine.command(|change| {
        change.merge_leash_file(restrained);
        for id in change.ids(|_| true) {
            let mut agent = change.agent(id)?;
            agent.set_config_folders(processes::config_folders(&agent.identity));
            // A damaged store may have lost the agent's multiplexer.
            let Identity { mux: kind, mux_socket: socket, server, .. } = agent.identity.clone();
            engine.muxes.add_unreached(MuxRow { socket, kind, server, mode: Mode::Seen });
        }
        anyhow::Ok(())
    })?;
    crate::trampling::note_downtime(engine);
    crate::trampling::start(engine);
    reload(engine, /* hook_folders */ true).await?;
    let mut first_polls = JoinSet::new();
    for place in engine.muxes.prune_and_list_unreached(engine.store()) {
        let engine = engine.clone();
        first_polls.spawn(async move {
            if let Ok(mux) = watch::connect(&engine, &place).await {
                mux.poll(INTERVAL).await;
            }
        });
    }
    _ = timeout(INTERVAL, async { while first_polls.join_next().await.is_some() {} }).await;
    first_polls.detach_all();
    tick(engine);
    engine.sync_leash_file().await.unwrap_or_else(|error| tracing::error!("{error:#}"));
    // Each text names its task if that panics.
    engine.supervise("the writing of the leash file", engine.clone(), keep_leash_file_synced);
    engine.supervise("the sidecar's chores", engine.clone(), keep_doing_chores);
    engine.supervise("the halting of retries", engine.clone(), keep_ending_retries);
    engine.supervise(
        "the closing of menus at a usage limit",
        engine.clone(),
        crate::limit_menu::keep_closing,
    );
    Ok(())
}

/// Advances the state's timers, and tells the state which multiplexers have ended.
pub(crate) fn tick(engine: &Engine) {
    let mut ended: BTreeSet<_> =
        engine.query(|state, _| state.watched().map(|it| it.identity.server).collect());
    ended.retain(|server| muxhive_os::has_ended(*server));
    let resting =
        Vec::from_iter(engine.muxes.all().iter().filter(|mux| mux.is_resting()).map(|mux| mux.server));
    engine.command(|change| {
        resting.into_iter().for_each(|server| change.pass_time_unpolled(server));
        change.tick(&ended)
    });
}

async fn keep_doing_chores(engine: Arc<Engine>) {
    let mut all_read_at: Option<Instant> = None;
    loop {
        await_next_round(&engine).await;
        for place in engine.muxes.prune_and_list_unreached(engine.store()) {
            watch::connect_soon(&engine, place);
        }
        engine.leash_file.invalidate_if_changed().await;
        tick(&engine);
        let read_all = all_read_at.is_none_or(|at| at.elapsed() >= read_interval(&engine));
        if read_all {
            all_read_at = Some(Instant::now());
        }
        let reloaded = reload(&engine, read_all).await;
        let needs_keys =
            |it: &AgentEntry| read_all || !it.agent.has_key_settings() || it.agent.queue.open_count() > 0;
        let keys = read_key_settings(&engine, needs_keys).await;
        let surroundings = read_surroundings(&engine, |it| read_all || it.surroundings.cwd.is_none()).await;
        if let Err(error) = reloaded.and(keys).and(surroundings) {
            tracing::error!("cannot reload: {error:#}");
        }
    }
}

async fn await_next_round(engine: &Engine) {
    let until_deadline = engine.query(|state, now| Some(state.next_deadline(now)? - now));
    let at_most = |longest| until_deadline.map_or(longest, Duration::from_millis).min(longest);
    if engine.is_resting() {
        _ = timeout(at_most(pace::IDLE_INTERVAL), engine.muxes.rest_ended.notified()).await;
    } else {
        sleep(at_most(INTERVAL)).await;
    }
}

fn read_interval(engine: &Engine) -> Duration {
    if engine.is_resting() {
        RESTING_READ_INTERVAL
    } else if engine.muxes.are_idle() {
        IDLE_READ_INTERVAL
    } else {
        READ_INTERVAL
    }
}

/// Reloads the profiles if their files have changed. With `hook_folders`, it also checks where hooks are installed.
pub async fn reload(engine: &Engine, hook_folders: bool) -> Result<()> {
    let last = engine.profiles();
    let folders_of = |it: &AgentEntry| repeat(it.identity.harness.clone()).zip(it.config_folders.clone());
    let in_use =
        hook_folders.then(|| engine.query(|state, _| state.on_floor().flat_map(folders_of).collect()));
    let (profiles, installed) = blocking(move || {
        let profiles = last.are_stale().then(|| Profiles::load(Some(&last)));
        Ok((profiles, in_use.map(Inspection::installed_folders)))
    })
    .await?;
    if let Some(profiles) = profiles {
        tracing::info!("reloaded the profiles");
        engine.set_profiles(Arc::new(profiles));
        engine.request_poll();
    }
    if let Some(folders) = installed.filter(|new| engine.query(|state, _| state.hook_folders() != new)) {
        engine.command(|change| change.set_hook_folders(folders));
    }
    Ok(())
}

/// Writes the leash file after the changes that no request makes: a runaway agent's stop by the breaker, a new
/// config, or a new session id.
async fn keep_leash_file_synced(engine: Arc<Engine>) {
    const UNWRITABLE: Cause = Cause::External("leash file", 0);
    let mut changes = engine.changes();
    let mut failing = false;
    while changes.changed().await.is_ok() {
        let synced = engine.sync_leash_file().await;
        match (&synced, failing) {
            (Err(why), false) => engine.command(|it| it.notify_while(UNWRITABLE, None, format!("{why:#}"))),
            (Ok(()), true) => engine.command(|change| change.withdraw_notices(UNWRITABLE)),
            _ => {}
        }
        failing = synced.is_err();
        if failing {
            sleep(INTERVAL).await;
        }
    }
}

/// Ends each halted turn that is retrying a failed request. Claude Code fires no hook for an attempt, and the other
/// harnesses may wait minutes for the next one.
async fn keep_ending_retries(engine: Arc<Engine>) {
    let retrying = |state: &FloorState, now| {
        let halted = state.on_floor().filter(|entry| entry.agent.leash.halts()).filter(|entry| {
            let hides_retries =
                harness::find(&entry.identity.harness).is_some_and(|it| it.data().hides_retries);
            entry.agent.is_halting_a_retry(hides_retries, now)
        });
        Some(halted.map(AgentEntry::id).collect::<Vec<_>>()).filter(|ids| !ids.is_empty())
    };
    loop {
        let agents = engine.until(retrying).await;
        let interrupts = agents.into_iter().map(|id| writer::try_interrupt(engine.clone(), id));
        JoinSet::from_iter(interrupts).join_all().await;
        // The pane has to show the effect of one interrupt before the next is sent.
        sleep(INTERVAL).await;
    }
}
