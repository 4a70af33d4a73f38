//! muxhive's one view: state and keys in, cells and actions out.
//!
//! It has no I/O and no clock, so the same code draws in a terminal and inside zellij's plugin runtime.

mod bar;
mod card;
pub mod change;
mod drafts;
mod editor;
mod frame;
mod group;
mod keys;
pub mod link;
mod list;
mod look;
mod office;
mod row;
mod sheet;
mod text;
mod view;

pub use bar::{Segment, bar, bar_line, message_line};
pub use drafts::{Draft, DraftRequest};
pub use keys::Input;
pub use look::{ansi, glyph, plain, word};
pub use text::{context, dollars, mail_state, membership, message, printable, span, task_state, width};
pub use view::{Action, LOST_AFTER, View};
