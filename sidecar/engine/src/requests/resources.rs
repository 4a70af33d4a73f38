//! Measures the memory and the processor time of each agent's processes, for `status --resources` and the floor.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use muxhive_core::stored::Identity;
use muxhive_os as os;
use muxhive_protocol::{AgentId, Floor, Millis, ProcessKey, request};
use muxhive_state::Resources;

use crate::blocking::blocking;
use crate::caller::Caller;
use crate::engine::Engine;
use crate::processes::ending::own_tree;

/// The time over which `status --resources` measures processor time.
const SPAN: Duration = Duration::from_millis(500);

/// Measures agents' processes, and remembers how much processor time each had used.
#[derive(Default)]
pub struct Sampler(BTreeMap<ProcessKey, (Instant, Millis)>);

impl Sampler {
    /// Returns what each agent on this machine uses. Its processor time is that since the last call, if there was one.
    pub async fn sample(&mut self, engine: &Engine) -> Result<BTreeMap<AgentId, Resources>> {
        let agents: Vec<Identity> = engine.query(|state, _| {
            state.running().filter(|entry| entry.is_local()).map(|entry| entry.identity.clone()).collect()
        });
        let earlier = std::mem::take(&mut self.0);
        let mut found = BTreeMap::new();
        for agent in agents {
            let processes = own_tree(engine, &agent, vec![agent.process]).await?;
            let (at, cpu_ms, bytes) = blocking(move || {
                let total = |read: fn(u32) -> Option<u64>| {
                    processes.iter().filter_map(|process| read(process.pid)).reduce(|sum, more| sum + more)
                };
                Ok((Instant::now(), total(os::cpu_time), total(os::memory)))
            })
            .await?;
            let Some(cpu_ms) = cpu_ms else { continue };
            self.0.insert(agent.process, (at, cpu_ms));
            let cpu_percent = earlier.get(&agent.process).map(|(then, used_ms)| {
                let used = Duration::from_millis(cpu_ms.saturating_sub(*used_ms));
                (100.0 * used.div_duration_f64(at - *then)).round() as u32
            });
            let memory_mb = bytes.map(|bytes| bytes.div_ceil(1_000_000) as u32);
            found.insert(agent.id, Resources { memory_mb, cpu_percent });
        }
        Ok(found)
    }
}

/// Returns what `status` does, with each agent's memory and processor time measured afresh.
pub async fn status(caller: &Caller, request::Resources { target }: request::Resources) -> Result<Floor> {
    let mut floor = super::status::status(caller, request::Status { target }).await?;
    let mut sampler = Sampler::default();
    sampler.sample(&caller.engine).await?;
    tokio::time::sleep(SPAN).await;
    let measured = sampler.sample(&caller.engine).await?;
    for agent in &mut floor.agents {
        let resources = measured.get(&agent.id).copied().unwrap_or_default();
        agent.memory_mb = resources.memory_mb;
        agent.cpu_percent = resources.cpu_percent;
    }
    Ok(floor)
}
