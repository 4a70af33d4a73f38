//! Journeys through real multiplexers and real agent CLIs, against the scripted model. See docs/testing.md.

mod attach;
mod benchmark;
mod claude;
mod cli_updates;
mod codex;
mod colours;
mod conformance;
mod failures;
mod floor;
mod guard;
mod harness_check;
mod history;
mod hive;
mod hooks;
mod hosts;
mod identity;
mod installer;
mod key_settings;
mod lanes;
mod leash;
mod lifecycle;
mod light;
mod limits;
mod newcomer;
mod old_multiplexers;
mod old_muxhive;
mod own_harness;
mod panes;
mod proxy;
mod quota;
mod replay;
mod rest;
mod rig;
mod schedule;
mod send;
mod sidebar;
mod slack;
mod sleep;
mod store;
mod stress;
mod tab_lights;
mod tmux;
mod tmux_releases;
mod trampling;
mod worktrees;
mod wrapper;
mod zellij;
mod zellij_writes;

fn main() -> std::process::ExitCode {
    benchmark::stand_in::run_if_stand_in();
    let journeys = [
        light::journeys(),
        conformance::journeys(),
        own_harness::journeys(),
        send::journeys(),
        key_settings::journeys(),
        schedule::journeys(),
        slack::journeys(),
        sleep::journeys(),
        guard::journeys(),
        failures::journeys(),
        store::journeys(),
        worktrees::journeys(),
        trampling::journeys(),
        wrapper::journeys(),
        proxy::journeys(),
        quota::journeys(),
        replay::journeys(),
        rest::journeys(),
        stress::journeys(),
        newcomer::journeys(),
        panes::journeys(),
        lanes::journeys(),
        leash::journeys(),
        floor::journeys(),
        cli_updates::journeys(),
        lifecycle::journeys(),
        attach::journeys(),
        benchmark::journeys(),
        limits::journeys(),
        claude::journeys(),
        codex::journeys(),
        harness_check::journeys(),
        history::journeys(),
        hive::journeys(),
        hooks::journeys(),
        hosts::journeys(),
        identity::journeys(),
        colours::journeys(),
        sidebar::journeys(),
        tab_lights::journeys(),
        tmux::journeys(),
        tmux_releases::journeys(),
        zellij::journeys(),
        zellij_writes::journeys(),
        old_multiplexers::journeys(),
        old_muxhive::journeys(),
        installer::journeys(),
    ];
    rig::run(journeys.into_iter().flatten().collect())
}
