//! The handlers of the requests about agents and panes. The daemon's router has checked each request's `access()`.

pub mod allow;
pub mod approvals;
pub mod attach;
pub mod attention;
pub mod controls;
mod enforceable;
pub mod evidence;
mod far_wait;
pub mod focus;
pub mod handoff;
pub mod identity;
mod interrupt;
pub mod lanes;
pub mod panes;
pub mod queue;
pub mod quota;
pub mod records;
pub mod resources;
pub mod restore;
pub mod session;
pub mod sleep;
pub mod status;
pub mod stop;
