//! Scans each shared working tree after its agents' tools, so that a later edit of a file does not hide an earlier one.
//!
//! git never runs for an agent that is alone in its tree, nor while agents rest, unless two of them are marked.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use muxhive_git::WorkingTree;
use muxhive_os::lock;
use muxhive_protocol::{AgentId, Millis};
use muxhive_state::{AgentEntry, Event};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::trees::{self, Editor};
use crate::blocking::blocking;
use crate::engine::Engine;

/// The shortest time between two rounds of scans.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);

/// Scans take at most one part in this many of the time.
const SHARE: u32 = 10;

/// How often the tree of marked agents is scanned, since the person may commit their file.
const MARKED_INTERVAL: Duration = Duration::from_secs(15);

/// The agents whose trees are due for a scan.
#[derive(Default)]
struct Due {
    agents: Mutex<BTreeSet<AgentId>>,
    wake: Notify,
}

/// Notes that each restored agent may have worked since the last sidecar was last known to run.
pub fn note_downtime(engine: &Engine) {
    let last_watched = |entry: &AgentEntry| entry.footprint.edits.last_watched();
    let Some(since) = engine.query(|state, _| state.protected().filter_map(last_watched).max()) else {
        return;
    };
    let agents: Vec<_> = engine
        .query(|state, _| state.protected().map(|it| (it.id(), it.identity.transcript.clone())).collect());
    for (id, transcript) in agents {
        // An agent that has a transcript has done nothing since that was last written.
        let written = transcript.and_then(|path| path.metadata().ok()?.modified().ok());
        let written = written.and_then(|at| at.duration_since(UNIX_EPOCH).ok());
        let until = written.map_or(engine.now(), |at| at.as_millis() as Millis);
        _ = engine.change_agent(id, |agent| agent.add_unwatched_time(since, until));
    }
}

/// Subscribes to the agents' tools and turns, and starts the task that scans their trees.
pub fn start(engine: &Arc<Engine>) {
    let due = Arc::new(Due::default());
    lock(&due.agents).extend(engine.query(|state, _| Vec::from_iter(state.protected().map(AgentEntry::id))));
    let subscriber = due.clone();
    engine.subscribe(move |event| {
        if let Event::MayHaveEdited(id) | Event::TurnBegan(id) | Event::Rests(id) = event {
            lock(&subscriber.agents).insert(*id);
            subscriber.wake.notify_one();
        }
    });
    engine.supervise("the watching of shared working trees", (engine.clone(), due), keep_scanning);
}

async fn keep_scanning((engine, due): (Arc<Engine>, Arc<Due>)) {
    let marked = || -> Vec<AgentId> {
        engine.query(|state, _| {
            state.watched().filter(|it| it.footprint.shares_files()).map(AgentEntry::id).collect()
        })
    };
    loop {
        let began = Instant::now();
        let agents = std::mem::take(&mut *lock(&due.agents));
        let is_on = engine.settings().refuses_trampling;
        if !marked().is_empty() {
            engine.command(|change| change.prune_shared_files(/* all */ !is_on));
        }
        if is_on {
            scan_trees_of(&engine, agents).await;
        }
        sleep(SHORTEST_PAUSE.max(began.elapsed() * SHARE)).await;
        if marked().is_empty() {
            due.wake.notified().await;
        } else if timeout(MARKED_INTERVAL, due.wake.notified()).await.is_err() {
            let marked = marked();
            lock(&due.agents).extend(marked);
        }
    }
}

async fn scan_trees_of(engine: &Engine, agents: BTreeSet<AgentId>) {
    let editors = trees::editors(engine);
    if editors.len() < 2 || agents.is_empty() {
        return;
    }
    for tree in blocking(move || Ok(shared_trees(&editors, &agents))).await.unwrap_or_default() {
        if let Err(error) = trees::scan(engine, &tree).await {
            tracing::debug!("cannot list the changes in {:?}: {error:#}", tree.top);
        }
    }
}

/// Returns the trees in which one of these agents works together with any other, or is marked.
fn shared_trees(editors: &[Editor], agents: &BTreeSet<AgentId>) -> Vec<WorkingTree> {
    let mut by_tree: BTreeMap<WorkingTree, BTreeSet<AgentId>> = BTreeMap::new();
    for editor in editors {
        editor.trees().for_each(|tree| _ = by_tree.entry(tree).or_default().insert(editor.worker.id));
    }
    let marked = BTreeSet::from_iter(editors.iter().filter(|it| it.is_marked).map(|it| it.worker.id));
    by_tree.retain(|_, inside| {
        (inside.len() > 1 || !inside.is_disjoint(&marked)) && !inside.is_disjoint(agents)
    });
    by_tree.into_keys().collect()
}
