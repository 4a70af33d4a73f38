//! Tests against the real git on `PATH`.

mod changes;
mod create;
mod kills;
mod layouts;
mod merge;
mod names;
mod remove;
mod support;
mod uncommitted;
mod undo;
