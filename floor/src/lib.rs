//! muxhive's one view: state and keys in, cells and actions out.
//!
//! It has no I/O and no clock, so the same code draws in a terminal and inside zellij's plugin runtime.

mod bar;
mod card;
pub mod link;
mod list;
mod look;
mod text;
mod view;

pub use bar::{Segment, bar, bar_line};
pub use look::{Palette, ansi, glyph, word};
pub use text::{context, dollars, printable, span, width};
pub use view::{Action, Input, LOST_AFTER, View};
