//! Adapters for tmux and zellij, behind the [`Mux`] trait.
//!
//! [`connect`] returns the adapter for one server. It lists and captures panes, types what a `Permit` allows,
//! and adds or removes muxhive's bar and keys. It knows nothing of agents beyond the `Floor` that it shows.

pub mod drafts;
mod lights;
mod multiplexer;
mod request_threads;
mod tmux;
mod zellij;

use std::path::Path;
use std::sync::Arc;

use muxhive_protocol::{Error, MuxKind};

pub use multiplexer::{Mux, NewWindow, RequestHandler};
pub use muxhive_core::pane::Pane;
pub use request_threads::RequestThreads;
pub use tmux::follow_with_sidebar;
pub use zellij::grant::revoke as revoke_zellij_grant;

/// Connects to the tmux server or zellij session at `socket`, and fails if its version is too old.
///
/// Only zellij uses `plugin`, the plugin's WebAssembly module, and `handler`, which takes that plugin's
/// requests.
pub fn connect(
    kind: MuxKind,
    socket: &Path,
    handler: RequestHandler,
    plugin: &'static [u8],
) -> Result<Arc<dyn Mux>, Error> {
    match kind {
        MuxKind::Tmux => tmux::connect(socket),
        MuxKind::Zellij => zellij::connect(socket, handler, plugin),
        MuxKind::Unknown => muxhive_protocol::fail!(Refused, "that multiplexer is not supported"),
    }
}
