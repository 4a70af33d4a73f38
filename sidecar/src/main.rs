//! The one binary: the command line, the hook shim and the sidecar.

mod cli;
mod client;
mod config;
mod drafts;
#[cfg(test)]
#[path = "../../tests/fuzz/mod.rs"]
mod fuzz;
mod hive;
mod hooks;
mod key_settings;
mod leash;
mod mux;
mod notices;
mod process;
mod profiles;
mod proxy;
mod quote;
mod requests;
mod roster;
mod server;
mod setup;
mod sidecar;
mod slack;
mod store;
mod upgrade;
mod watch;
mod wrapper;
mod writer;

use std::process::ExitCode;

fn main() -> ExitCode {
    // A hook runs at every tool call, so it starts nothing that it does not need.
    let mut words = std::env::args_os().skip(1).map(|word| word.into_string().unwrap_or_default());
    match (words.next().as_deref(), words.next()) {
        (Some("hook"), Some(harness)) if !harness.starts_with('-') => muxhive_hooks::shim::run(&harness),
        (Some(wrapper::LEADER), _) => wrapper::lead(),
        _ => {
            #[expect(unsafe_code, reason = "no thread has been started yet")]
            unsafe {
                slack::tokens::take_from_environment();
            }
            cli::run()
        }
    }
}
