//! Hooks as they arrive: finding each one's agent, holding it while its leash says so, and replying.

mod connection;
mod dialog;
mod diff;
mod exchange;
mod intake;
mod lane_command;
mod lanes;
mod model_request;
mod resumed;

pub use connection::HookConnection;
pub use intake::answer;
