//! The figures of docs/performance.md; tests/benchmark runs them. They are printed, and no time is asserted.

mod extras;
mod floor;
mod history;
mod hosts;
mod lanes;
mod load;
pub mod meters;
mod sleep;
pub mod stand_in;
pub mod stand_ins;
mod worktrees;

use crate::rig::{Journey, MuxKind, Tier};

pub fn journeys() -> Vec<Journey> {
    let mut journeys = vec![
        Journey::new("benchmark::tmux::load", Tier::OnlyByName, load::measure_load),
        Journey::new("benchmark::tmux::lanes", Tier::OnlyByName, lanes::measure_hooks),
        Journey::new("benchmark::tmux::million", Tier::OnlyByName, load::measure_million_events),
        Journey::new("benchmark::tmux::history", Tier::OnlyByName, history::measure_search),
        Journey::new("benchmark::tmux::sleep", Tier::OnlyByName, sleep::measure_memory),
        Journey::new("benchmark::tmux::worktrees", Tier::OnlyByName, worktrees::measure_git),
        Journey::new("benchmark::tmux::hosts", Tier::OnlyByName, hosts::measure_hosts),
        Journey::new("benchmark::tmux::floor", Tier::OnlyByName, || floor::measure_floor(MuxKind::Tmux)),
        Journey::new("benchmark::zellij::floor", Tier::OnlyByName, || floor::measure_floor(MuxKind::Zellij)),
    ];
    journeys.extend(extras::journeys());
    journeys
}
