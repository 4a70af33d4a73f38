//! The two tasks of each multiplexer: one polls its panes and starts deliveries, and one draws its bar.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use muxhive_core::rate::Rate;
use muxhive_mux::Mux;
use muxhive_os::{self as os, lock};
use muxhive_protocol::{AgentId, Place, error};
use muxhive_store::muxes::Mode;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use crate::blocking::blocking;
use crate::engine::Engine;
use crate::feed::Feed;
use crate::multiplexers::{FAST_INTERVAL, Multiplexer};
use crate::poll::{self, Alarms, Plan, Poller, pace};
use crate::writer;

/// The least time between two polls, however many are asked for.
const MIN_INTERVAL: Duration = Duration::from_millis(15);

/// How long after a sign of life a rest ends. A key has had its effect by then, and a new pane has its program.
const WAKE_DELAY: Duration = Duration::from_millis(100);

/// How often the bar may be drawn. tmux redraws the whole screen each time.
const DRAW_RATE: Rate = Rate { burst: 40, per_second: 10 };

/// Returns the multiplexer at this place, connecting to it and starting its tasks if it is not watched yet.
pub async fn connect(engine: &Arc<Engine>, place: &Place) -> Result<Arc<Multiplexer>> {
    let muxes = &engine.muxes;
    let _socket_lock = muxes.lock_socket(&place.socket).await;
    if let Some(mux) = muxes.at_socket(&place.socket) {
        return Ok(mux);
    }
    let Place { mux: kind, socket, .. } = place.clone();
    let system = engine.system.clone();
    let adapter = blocking(move || system.connect(kind, socket.as_ref())).await?;
    let server = os::try_process(adapter.server_pid())?;
    let server = server.ok_or_else(|| error!(Unavailable, "{kind}'s server has ended"))?.key;
    muxes.add_alias(&place.socket, server);
    if let Ok(mux) = muxes.get(server) {
        return Ok(mux);
    }
    tracing::info!(socket = place.socket, version = adapter.version(), "watching {kind}");
    let mux = Arc::new(Multiplexer::new(place, server, adapter));
    muxes.set(&mux, if muxes.is_up(server) { Mode::Up } else { Mode::Seen }, engine.store());
    engine.supervise("the polling of panes", (engine.clone(), mux.clone()), keep_polling);
    engine.supervise("the drawing of the bar", (engine.clone(), mux.clone()), keep_drawing);
    Ok(mux)
}

/// Connects to a multiplexer in the background, unless it is watched already or an attempt has just failed.
pub fn connect_soon(engine: &Arc<Engine>, place: Place) {
    if engine.muxes.at_socket(&place.socket).is_some() || !engine.muxes.begin_attempt(&place.socket) {
        return;
    }
    let connecting = engine.clone();
    engine.spawn("a connection to a multiplexer", async move {
        match connect(&connecting, &place).await {
            Ok(_) => connecting.muxes.end_attempt(&place.socket),
            Err(error) => tracing::warn!(socket = place.socket, "cannot watch it: {error:#}"),
        }
    });
}

async fn keep_polling((engine, mux): (Arc<Engine>, Arc<Multiplexer>)) {
    let polling = &mux.polling;
    let mut poller = Poller::default();
    let mut polls_all = true;
    let mut all_polled_at = Instant::now();
    while engine.muxes.is_current(&mux) {
        let began = Instant::now();
        lock(&polling.unanswered_since).get_or_insert(began);
        let waiters = std::mem::take(&mut *lock(&polling.agents_requested));
        let only: Option<Vec<AgentId>> = (!polls_all).then(|| waiters.iter().map(|(id, _)| *id).collect());
        if polls_all {
            polling.hook_arrived.store(false, Ordering::Relaxed);
        }
        let plan = engine.query(|state, now| Plan::new(state, engine.profiles(), mux.server, only, now));
        // This fails only when the runtime is shutting down.
        let Ok((found, returned)) = mux.call(move |mux| Ok((poller.poll(mux, &plan), poller))).await else {
            return;
        };
        // The poller was moved to the blocking thread, which has handed it back.
        poller = returned;
        if !engine.muxes.is_current(&mux) {
            return;
        }
        if let (Err(error), None) = (&found.panes, mux.error()) {
            tracing::warn!(socket = mux.socket, "cannot list the panes: {error}");
        }
        *lock(&polling.panes) = Some(found.panes.clone());
        lock(&polling.unanswered_since).take_if(|_| found.panes.is_ok());
        let deliveries = engine.command(|change| poll::apply(change, &mux, found));
        // Dropping their senders tells the callers that their agents have been polled.
        drop(waiters);
        if polls_all {
            polling.last_began.send_replace(Some(began));
            all_polled_at = Instant::now();
        }
        for (agent, delivery) in deliveries {
            let task = writer::deliver(engine.clone(), mux.clone(), agent, delivery);
            engine.spawn_vital("the typing of a message", task);
        }
        sleep(MIN_INTERVAL).await;
        polls_all = await_next_poll(&engine, &mux, &mut poller, all_polled_at).await;
    }
}

/// Waits until a poll is due or requested. Returns whether it is to read every pane, and not single agents.
///
/// `last` is when every pane was last read.
async fn await_next_poll(engine: &Engine, mux: &Multiplexer, poller: &mut Poller, last: Instant) -> bool {
    let polling = &mux.polling;
    let mut changes = engine.changes();
    // They are set up at most once between two polls, since only a poll changes what there is to watch.
    let alarms = OnceLock::new();
    loop {
        poller.activity.record_activity(engine.now());
        changes.mark_unchanged();
        let interval = match polling.hook_arrived.load(Ordering::Relaxed) {
            true => FAST_INTERVAL,
            false => engine.query(|state, now| pace::interval(state, mux.server, &poller.activity, now)),
        };
        let is_idle = interval == pace::IDLE_INTERVAL;
        let may_rest = is_idle && mux.error().is_none();
        let resting =
            may_rest.then(|| engine.query(|state, _| pace::resting_processes(state, mux.server))).flatten();
        let alarms =
            resting.and_then(|it| alarms.get_or_init(|| Alarms::new(&poller.activity, &it)).as_ref());
        polling.is_idle.store(is_idle, Ordering::Relaxed);
        polling.is_resting.store(alarms.is_some(), Ordering::Relaxed);
        if alarms.is_none() {
            engine.muxes.rest_ended.notify_waiters();
        }
        let due = last + if alarms.is_some() { pace::RESTING_INTERVAL } else { interval };
        if Instant::now() >= due {
            return true;
        }
        // A hook that closely follows a poll wakes nothing, so the alarms are relied on only after that time.
        let alarms = alarms.filter(|_| last.elapsed() >= FAST_INTERVAL);
        tokio::select! {
            biased;
            () = polling.all_requested.notified() => return true,
            () = polling.agent_requested.notified() => if !lock(&polling.agents_requested).is_empty() {
                return false;
            },
            () = sleep_until(due) => {}
            has_exited = await_news(alarms, &mut changes) => if has_exited {
                return true;
            },
        }
    }
}

/// Waits until it is worth working out again whether a poll is due. Returns whether a process has exited.
async fn await_news(alarms: Option<&Alarms>, changes: &mut watch::Receiver<()>) -> bool {
    let Some(alarms) = alarms else {
        // Working that out costs far less than a poll, so it is done at the fast interval.
        sleep(FAST_INTERVAL).await;
        return false;
    };
    tokio::select! {
        () = alarms.exit() => return true,
        () = alarms.activity() => {}
        _ = changes.changed() => {}
    }
    sleep(WAKE_DELAY).await;
    false
}

/// Draws the floor in a multiplexer that is up. It is a task of its own, so that a slow bar delays no light.
async fn keep_drawing((engine, mux): (Arc<Engine>, Arc<Multiplexer>)) {
    let mut feed = Feed::new(&engine).at_most(DRAW_RATE);
    let mut bound_keys = None;
    let mut failing = false;
    while engine.muxes.is_current(&mux) {
        let floor = mux.styled(feed.next(&engine).await);
        let _socket_lock = engine.muxes.lock_socket(&mux.socket).await;
        if !engine.muxes.is_up(mux.server) || !engine.muxes.is_current(&mux) {
            continue;
        }
        let keys = engine.settings().keys.clone();
        let keys_changed = bound_keys.replace(keys.clone()).as_ref() != Some(&keys);
        let draw = move |adapter: &dyn Mux| {
            let bound = if keys_changed { adapter.bind(&keys) } else { Ok(()) };
            bound.and(adapter.show(&floor)).map(|()| adapter.needs_poll())
        };
        let drawn = mux.call(draw).await;
        // A multiplexer that rests is found to hang only by a poll.
        if drawn.as_ref().map_or(mux.is_resting(), |needs_poll| *needs_poll) {
            mux.request_poll_after_hook();
        }
        if let (Err(error), false) = (&drawn, failing) {
            tracing::warn!(socket = mux.socket, "cannot show the floor: {error:#}");
        }
        failing = drawn.is_err();
        // Keys that could not be bound are tried again at the next drawing.
        bound_keys.take_if(|_| failing && keys_changed);
    }
}
